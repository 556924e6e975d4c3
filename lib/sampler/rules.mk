# `make check-oldest-system` compiles everything against Linux 4.18's headers and glibc 2.28, and links what goes
# into a host against that glibc. The other libraries' headers are still this machine's.
.PHONY: check-oldest-system

OLDEST_PREFIX ?= $(abspath $(BUILD))/oldest/prefix
OLDEST_ROOT = $(OLDEST_PREFIX)/x86_64-conda-linux-gnu/sysroot
OLDEST_CC = $(CC) --sysroot=$(OLDEST_ROOT) -B$(OLDEST_ROOT)/usr/lib64 -L$(OLDEST_ROOT)/usr/lib64 \
	-idirafter /usr/include -idirafter /usr/include/x86_64-linux-gnu
OLDEST_GOALS = obj/core.a $(patsubst %.c,obj/%.o,$(wildcard tools/dfprof/*.c tools/collector/*.c)) \
	lib/libdfprof.so lib/libdfprof-preload.so lib/libdfprof-heap.so

$(OLDEST_ROOT):
	micromamba create --quiet --yes --prefix $(OLDEST_PREFIX) --channel conda-forge \
		sysroot_linux-64=2.28 kernel-headers_linux-64=4.18

check-oldest-system: | $(OLDEST_ROOT)
	$(MAKE) -j$(shell nproc) BUILD=$(BUILD)/oldest CC='$(OLDEST_CC)' CFLAGS=-O0 WERROR=1 \
		$(addprefix $(BUILD)/oldest/,$(OLDEST_GOALS))
