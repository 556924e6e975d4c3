# Programs that tests run, built like dfprof's own.
TEST_HELPERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/programs/*.c))

test-programs: $(TEST_HELPERS)

$(BUILD)/tests/programs/%: $(BUILD)/obj/tests/programs/%.o $(CORE)
	$(call say,LINK) $(LINK) $^ $(LIBS) -o $@

# tests/test_unwind.py holds the unwinder against libunwind with the benchmark's program.
test-programs: $(BUILD)/bench/unwind
