# The report's page, embedded in dfprof. Node is needed only to lint and test it.
.PHONY: setup-js lint-js format-js

REPORT_FILES := $(sort $(shell find tools/report -name '*.js' -o -name '*.css'))
JS_TOOLS := tests/browser/node_modules
PRETTIER = $(JS_TOOLS)/.bin/prettier --print-width 110 --single-quote --object-wrap collapse --log-level warn \
	$(filter %.js,$(REPORT_FILES)) $(wildcard tests/browser/*.js)

$(BUILD)/gen/report_shell.html: tools/report/embed.sh tools/report/shell.html $(REPORT_FILES)
	$(call say,EMBED) cd tools/report && sh embed.sh $(REPORT_FILES:tools/report/%=%) >$(abspath $@)

PAGE_OBJECTS := $(addsuffix /lib/render/page/page.o,$(BUILD)/obj $(BUILD)/fuzz/obj)
$(PAGE_OBJECTS): $(BUILD)/gen/report_shell.html
$(PAGE_OBJECTS): INCLUDES += -Wa,-I$(BUILD)/gen

$(DFPROF): LIBS += -lresolv

# The browser tests take their larger profiles from it.
test-programs: $(BUILD)/bench/synthetic

# By content, not by date: a checkout renews the lock file's date, and npm ci starts by deleting everything.
setup-js:
	@cmp -s tests/browser/package-lock.json $(JS_TOOLS)/.installed || { cd tests/browser && \
		npm ci --no-audit --no-fund --ignore-scripts && cp package-lock.json node_modules/.installed; }

format-js: setup-js
	$(PRETTIER) --write

lint-js: setup-js
	$(PRETTIER) --check
	$(JS_TOOLS)/.bin/eslint --config tests/browser/eslint.config.js --max-warnings 0 tools/report tests/browser tests/interop/viewers
	$(JS_TOOLS)/.bin/tsc --project tests/browser/tsconfig.json
