/* Times as users write them, and clock steps as files hold them. The input is up to four lines: --from, --to,
 * the steps and --last. */
#include "load/window.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const int64_t start_ns = INT64_C(1700000000000000000), end_ns = start_ns + INT64_C(100000000000000);
    char *text = strndup((const char *)data, size), *rest = text;
    const char *lines[4];
    struct dfp_window_request request;
    struct dfp_window window;
    struct dfp_error err;
    dfp_clock_spans spans = {0};
    dfp_warning_array warnings = {0};

    for (int i = 0; i < 4; i++) {
        lines[i] = strsep(&rest, "\n");
        lines[i] = lines[i] && *lines[i] ? lines[i] : NULL;
    }
    dfp_add_clock_spans(&spans, lines[2], start_ns, end_ns);
    if (spans.items[0].from_ns != start_ns || dfp_last(&spans)->to_ns != end_ns)
        abort();
    if (dfp_window_parse(&(struct dfp_window_options){lines[0], lines[1], lines[3]}, &request, &err) == 0 &&
        dfp_window_resolve(&request, &spans, start_ns, &window, &warnings, &err) == 0 &&
        dfp_window_uses_clock(&request) &&
        (window.from_ns >= window.to_ns || window.from_ns >= end_ns || window.to_ns <= start_ns))
        abort();
    dfp_warnings_free(&warnings);
    dfp_array_free(&spans);
    free(text);
    return 0;
}
