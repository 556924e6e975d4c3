# Programs that tests run, built like dfprof's own.
TEST_HELPERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/support/*.c))

test-programs: $(TEST_HELPERS)

$(BUILD)/tests/support/%: $(BUILD)/obj/tests/support/%.o $(CORE)
	$(call say,LINK) $(LINK) $^ $(LIBS) -o $@

# tests/unwind/test_unwind.py holds the unwinder against libunwind with the benchmark's program.
test-programs: $(BUILD)/bench/unwind

.PHONY: test-kernel

test-kernel: export PYTEST := $(PYTEST)
test-kernel: test-programs
	@BUILD='$(abspath $(BUILD))' sh tests/kernel/run.sh
