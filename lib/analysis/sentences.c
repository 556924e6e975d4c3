#include "analysis/findings.h"

#include "analysis/values.h"
#include "base/memory.h"

#include <stdarg.h>

static json_t *add_finding(json_t *list, const char *kind, const char *severity, const char *remedy)
{
    json_t *finding =
        json_pack("{ss ss s[] ss?}", "kind", kind, "severity", severity, "parts", "remedy", remedy);

    json_array_append_new(list, finding);
    return finding;
}

json_t *dfp_add_warning(json_t *list, const char *kind, const char *remedy)
{
    return add_finding(list, kind, "warning", remedy);
}

json_t *dfp_add_note(json_t *list, const char *kind, const char *remedy)
{
    return add_finding(list, kind, "note", remedy);
}

void dfp_say(json_t *finding, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    json_array_append_new(json_object_get(finding, "parts"),
                          json_pack("{so}", "text", json_vsprintf(format, args)));
    va_end(args);
}

void dfp_say_link(json_t *finding, const char *link, json_t *target, json_t *text)
{
    json_array_append_new(json_object_get(finding, "parts"),
                          json_pack("{so so}", "text", text, link, target));
}

char *dfp_finding_text(const json_t *finding)
{
    struct dfp_buffer text = {0};

    dfp_json_each (part, json_object_get(finding, "parts"))
        dfp_buffer_printf(&text, "%s", dfp_get_text(part, "text"));
    char *copy = dfp_format("%s", dfp_buffer_text(&text));
    dfp_buffer_free(&text);
    return copy;
}

struct dfp_counted dfp_counted(int64_t count, const char *noun)
{
    struct dfp_counted out;

    snprintf(out.text, sizeof out.text, "%s %s%s", dfp_count_text(count).text, noun, count == 1 ? "" : "s");
    return out;
}
