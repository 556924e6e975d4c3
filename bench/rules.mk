# `make bench` runs every benchmark but the soak; `make bench BENCHES='markers startup'` runs those.
BENCHES ?= $(filter-out harness turns workloads soak,$(basename $(notdir $(wildcard bench/*.py))))
BENCH_HOSTS := $(patsubst %.c,$(BUILD)/%,$(wildcard bench/hosts/*.c))

.PHONY: bench-programs
bench-programs: all $(BENCH_PROGRAMS) $(BENCH_HOSTS)

bench: bench-programs
	@status=0; for name in $(sort $(BENCHES)); do \
		DFPROF_BUILD=$(abspath $(BUILD)) $(PYTHON) -B bench/$$name.py || status=1; done; exit $$status

# Hosts are built as a user's program would be, and link the library only if they call it.
$(BUILD)/bench/hosts/%: bench/hosts/%.c include/dfprof.h $(BUILD)/lib/libdfprof.so
	$(call say,CC) $(COMPILE) $(LDFLAGS) $< -pthread -Wl,--as-needed -L$(BUILD)/lib -ldfprof \
		-Wl,-rpath,'$$ORIGIN/../../lib' -o $@
