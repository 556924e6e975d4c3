.PHONY: lint-includes lint-c lint-python lint-shell lint-man

sources = $(sort $(shell find $(1) -name node_modules -prune -o -type f -name '$(2)' -print))
CODE := include lib tools tests bench
C_FILES = $(call sources,$(CODE),*.[ch]) $(call sources,$(CODE),*.cc)
TIDIED := $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c %.cc,$(C_FILES)))

lint: lint-includes lint-c lint-python lint-shell lint-man lint-js

format:
	clang-format -i $(C_FILES)

lint-includes:
	$(PYTHON) -B tools/lint/includes.py

lint-c: $(TIDIED)
	@clang-format --dry-run -Werror $(C_FILES)

$(BUILD)/tidy/%.ok: % .clang-tidy $(filter %.h,$(C_FILES)) $(BUILD)/gen/prefix.h | $(GENERATED)
	$(call say,TIDY) clang-tidy --quiet $< -- -std=$(if $(filter %.c,$<),gnu11,c++17) $(INCLUDES) \
		$(shell pkg-config --silence-errors --cflags-only-I ompi) >$@.log 2>&1 && mv $@.log $@ || { cat $@.log; exit 1; }

lint-python:
	$(PYTHON) -m flake8 $(CODE)
	$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy $(call sources,lib tools bench,*.py)

lint-shell:
	shellcheck .ci/run $(call sources,$(CODE),*.sh) $(call sources,$(CODE),*.bash)

lint-man:
	mandoc -Tlint -Wwarning man/*
