VERSION := 0.1.0
SONAME := libdfprof.so.0

PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
PYTHON ?= /usr/bin/python3
BUILD ?= build$(if $(SANITIZE),/sanitize)

MAKEFLAGS += --no-builtin-rules $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc))
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all test test-extra test-interop test-programs lint format bench demo setup setup-dev setup-extra install uninstall clean FORCE
all:

# ---- System packages ----

# `make setup GOAL` installs before it builds.
$(BUILD)/gen/packages: | $(filter setup setup-dev,$(MAKECMDGOALS))
	@mkdir -p $(@D); CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' sh tools/setup/packages.sh check && touch $@

# What only the tests need is a large download, so it comes with `make setup test`.
TESTING := $(filter test test-extra test-kernel,$(MAKECMDGOALS))

setup:
	@sh tools/setup/packages.sh install build $(if $(TESTING),test) $(if $(filter test-kernel,$(TESTING)),kernel)
	@$(if $(TESTING),$(MAKE) --no-print-directory --silent setup-js)

setup-dev:
	@sh tools/setup/packages.sh install build test dev
	@$(MAKE) --no-print-directory --silent setup-js

# ---- Flags ----

WARNINGS := -Wall -Wextra -Wconversion $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-O1 -fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
INCLUDES := -D_GNU_SOURCE -DDFP_VERSION='"$(VERSION)"' -Iinclude -Ilib -I$(BUILD)/gen
COMPILE = $(CC) -std=gnu11 $(INCLUDES) $(WARNINGS) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -pthread -Wl,--as-needed
LIBS := -ldw -lelf -lunwind-x86_64 -liberty -ldeflate -llzma -lzstd -lz -ljansson -lyajl -lprotobuf-c -lsqlite3 \
	-lm $(LDLIBS)

say = $(if $(V),,@echo '  $(1) $@';)mkdir -p $(@D);
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

# ---- dfprof's own programs ----

CORE_SOURCES := $(filter-out lib/client/%,$(wildcard lib/*/*.c lib/*/*/*.c))
GENERATED := $(patsubst lib/formats/%.proto,$(BUILD)/gen/%.pb-c.c,$(wildcard lib/formats/*.proto))
CORE := $(BUILD)/obj/core.a
DFPROF := $(BUILD)/bin/dfprof
COLLECTOR := $(BUILD)/libexec/dfprof-collector

all: $(DFPROF) $(COLLECTOR)

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	$(call say,CC) $(COMPILE) $(SANITIZERS) -MMD -MP -c $< -o $@

$(BUILD)/gen/%.pb-c.c: lib/formats/%.proto | $(BUILD)/gen/packages
	$(call say,PROTOC) protoc-c -Ilib/formats --c_out=$(@D) $<

$(BUILD)/gen/%.o: $(BUILD)/gen/%.c
	$(call say,CC) $(CC) $(CPPFLAGS) $(CFLAGS) $(SANITIZERS) -c $< -o $@

$(CORE): $(call objects,$(CORE_SOURCES)) $(GENERATED:.c=.o)
	$(call say,AR) rm -f $@; $(AR) qcs $@ $^

$(DFPROF): $(call objects,$(wildcard tools/dfprof/*.c)) $(CORE)
	$(call say,LINK) $(LINK) $^ $(LIBS) -o $@

$(COLLECTOR): $(call objects,tools/collector/main.c) $(CORE)
	$(call say,LINK) $(LINK) $^ $(LIBS) -o $@

# ---- The library, which goes into other people's programs and so is never sanitized ----

CLIENT_SOURCES := $(filter-out %/preload.c,$(wildcard lib/client/*.c)) $(wildcard lib/wire/*.c)
CLIENT_OBJECTS := $(patsubst %.c,$(BUILD)/obj/client/%.o,$(CLIENT_SOURCES))
LINK_CLIENT = $(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread -Wl,--version-script=$(filter %.map,$^) \
	-Wl,-soname,$(@F),-z,defs,-z,now,-z,nodelete $(filter %.o,$^) -Wl,--as-needed -ldl -o $@

all: $(addprefix $(BUILD)/lib/,libdfprof.so libdfprof.a libdfprof-preload.so libdfprof-heap.so)

$(BUILD)/obj/client/%.o: %.c | $(GENERATED)
	$(call say,CC) $(COMPILE) -fPIC -fvisibility=hidden -fno-plt -fno-lto -MMD -MP -c $< -o $@

$(BUILD)/lib/$(SONAME): $(CLIENT_OBJECTS) lib/client/dfprof.map
	$(call say,LINK) $(LINK_CLIENT)

$(BUILD)/lib/libdfprof.so: $(BUILD)/lib/$(SONAME)
	@ln -sf $(SONAME) $@

$(BUILD)/lib/libdfprof-preload.so: $(CLIENT_OBJECTS) $(BUILD)/obj/client/lib/client/preload.o lib/client/dfprof.map
	$(call say,LINK) $(LINK_CLIENT)

# Its malloc must have no version, to stand in for that of any library.
$(BUILD)/gen/heap.map: lib/client/dfprof.map
	@mkdir -p $(@D); sed '/local:/,+1d' $< >$@

INTERPOSERS := $(patsubst %.c,$(BUILD)/obj/client/%.o,$(wildcard lib/client/interpose/*.c))

$(INTERPOSERS): COMPILE += -fno-builtin -fasynchronous-unwind-tables -falign-functions=64

$(BUILD)/lib/libdfprof-heap.so: $(CLIENT_OBJECTS) $(INTERPOSERS) $(BUILD)/gen/heap.map
	$(call say,LINK) $(LINK_CLIENT)

# One object, so that the constructor always comes along and only df_* is visible.
$(BUILD)/lib/libdfprof.a: $(CLIENT_OBJECTS)
	$(call say,AR) $(LD) -r $^ -o $(BUILD)/obj/dfprof.o && objcopy --localize-hidden $(BUILD)/obj/dfprof.o && \
		rm -f $@ && $(AR) qcs $@ $(BUILD)/obj/dfprof.o

# The prefix is compiled in, for static programs. This header changes only when the prefix does.
$(BUILD)/gen/prefix.h: FORCE
	@mkdir -p $(@D); line='#define DFP_PREFIX "$(if $(filter /%,$(firstword $(PREFIX))),,$(CURDIR)/)$(PREFIX)"'; \
		[ "$$line" = "$$(cat $@ 2>/dev/null)" ] || echo "$$line" >$@

$(addsuffix /lib/wire/launch.o,$(BUILD)/obj $(BUILD)/obj/client $(BUILD)/fuzz/obj): $(BUILD)/gen/prefix.h

# ---- Tests ----

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/*/*_test.c))
BENCH_PROGRAMS := $(patsubst bench/%.c,$(BUILD)/bench/%,$(wildcard bench/*.c))
PYTEST = DFPROF_BUILD=$(abspath $(BUILD)) DFPROF_TEST_SANITIZE=$(SANITIZE) CC='$(CC)' \
	$(PYTHON) -B -m pytest -q -rs -p no:cacheprovider

$(BUILD)/obj/tests/%.o: WARNINGS += -Wno-conversion

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(CORE)
	$(call say,LINK) $(LINK) $^ $(LIBS) -lcmocka -o $@

$(BUILD)/bench/%: $(BUILD)/obj/bench/%.o $(CORE)
	$(call say,LINK) $(LINK) $^ $(LIBS) -o $@

test-programs: all $(UNIT_TESTS) | $(filter setup setup-dev,$(MAKECMDGOALS))

test: test-programs
	$(PYTEST) $(or $(TESTS),tests --ignore=tests/interop -n 2 -m 'not extra')

# The tests that need programs which Debian lacks.
EXTRA := $(abspath build/extra)

setup-extra:
	@sh tools/setup/extra.sh $(EXTRA)

test-extra: test-programs setup-extra
	PATH="$(EXTRA)/bin:$$PATH" $(PYTEST) $(or $(TESTS),tests --ignore=tests/interop -n 2) -m extra

test-interop: all
	$(PYTEST) tests/interop

# `make build/fuzz/NAME` builds tests/fuzz/NAME.c for libFuzzer.
FUZZ_CC := clang -std=gnu11 -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

$(BUILD)/fuzz/obj/%.o: %.c | $(GENERATED)
	$(call say,CC) $(FUZZ_CC) $(INCLUDES) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

$(BUILD)/fuzz/core.a: $(patsubst %.c,$(BUILD)/fuzz/obj/%.o,$(CORE_SOURCES) $(GENERATED))
	$(call say,AR) rm -f $@; $(AR) qcs $@ $^

$(BUILD)/fuzz/%: $(BUILD)/fuzz/obj/tests/fuzz/%.o $(BUILD)/fuzz/core.a
	$(call say,LINK) $(FUZZ_CC) -fsanitize=fuzzer $^ $(LIBS) -o $@

clean:
	rm -rf build

-include $(wildcard lib/*/rules.mk tools/*/rules.mk tests/rules.mk bench/rules.mk)
-include $(shell find $(BUILD)/obj $(BUILD)/fuzz -name '*.d' 2>/dev/null)
