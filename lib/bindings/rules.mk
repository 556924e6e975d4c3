# The bindings are installed as source, and their users compile them. Only the linters build them here.
.PHONY: lint-rust lint-fortran

# Cargo takes the crate's dependencies from Debian's packages, and works on a copy, beside which it leaves a lock file.
CRATE := $(BUILD)/share/dfprof/rust
CARGO_OFFLINE := --offline --config 'source.crates-io.replace-with="debian"' \
	--config 'source.debian.directory="/usr/share/cargo/registry"'

lint: lint-rust lint-fortran

lint-rust: $(BUILD)/lib/libdfprof.a
	@rm -rf $(CRATE); mkdir -p $(dir $(CRATE)); cp -rp lib/bindings/rust $(CRATE)
	cd $(CRATE) && cargo fmt --check && \
		cargo clippy --quiet $(CARGO_OFFLINE) --all-targets --all-features --target-dir ../target -- -D warnings

lint-fortran:
	@mkdir -p $(BUILD)/fortran
	gfortran -std=f2008 -pedantic -Wall -Wextra -Werror -fopenmp -fsyntax-only -J$(BUILD)/fortran \
		lib/bindings/fortran/dfprof.f90 lib/bindings/fortran/example.f90
