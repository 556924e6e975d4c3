DEMO := $(BUILD)/demo/dfprof-demo

all: $(DEMO)

$(DEMO): tools/demo/indexer.c include/dfprof.h $(BUILD)/lib/libdfprof.so
	$(call say,CC) $(COMPILE) -g -pthread $(LDFLAGS) $< -L$(BUILD)/lib -ldfprof -Wl,-rpath,'$$ORIGIN/../lib' -o $@

demo: all
	$(DEMO) $(BUILD)/demo/demo.dfprofile $(BUILD)/demo/demo.html
	$(DFPROF) inspect $(BUILD)/demo/demo.dfprofile
	@echo; echo 'The report: $(abspath $(BUILD)/demo/demo.html)'
