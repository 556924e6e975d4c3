# Installing, packages and the ABI check.
.PHONY: dist deb abi-check abi-baseline

INSTALLER = VERSION=$(VERSION) SONAME=$(SONAME) BUILD='$(BUILD)' PREFIX='$(PREFIX)' DESTDIR='$(DESTDIR)' \
	sh tools/package/install.sh

install: all
	@$(INSTALLER) install

uninstall:
	@$(INSTALLER) uninstall

# ---- Packages ----

TARBALL := $(BUILD)/dfprof-$(VERSION).tar.gz
DEB := $(BUILD)/dfprof_$(VERSION)_amd64.deb
DEB_ROOT := $(BUILD)/deb/debian/dfprof

dist:
	$(if $(wildcard .git),,$(error 'make dist' packs the last commit, so it needs a git checkout))
	@mkdir -p $(BUILD)
	@git diff --quiet HEAD || echo 'The tarball holds the last commit, without your uncommitted changes.' >&2
	git archive --prefix=dfprof-$(VERSION)/ -o $(TARBALL) HEAD

deb:
	rm -rf $(BUILD)/deb
	$(MAKE) install PREFIX=/usr DESTDIR=$(DEB_ROOT)
	sh tools/package/deb.sh $(VERSION) $(DEB_ROOT) $(DEB)

# ---- The ABI ----

ABI_BASELINE := tools/package/libdfprof.abi
ABI_LIBRARY := $(BUILD)/lib/$(SONAME)
ABI_ADVICE := The ABI may only grow: by new functions, and by fields at the end of struct df_options. \
	If that is all that changed, run 'make abi-baseline' and commit the result.

# Without debug information abidiff would compare names alone, and pass a changed type.
abi-check: $(ABI_LIBRARY)
	@readelf -S $< | grep -q debug_info || { echo '$< has no debug info; add -g to CFLAGS' >&2; exit 1; }
	@abidiff --no-default-suppression --exported-interfaces-only $(ABI_BASELINE) $< || \
		{ echo "$(ABI_ADVICE)" >&2; exit 1; }

abi-baseline: $(ABI_LIBRARY)
	abidw --exported-interfaces-only --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed \
		--no-parameter-names --type-id-style hash --out-file $(ABI_BASELINE) $<
