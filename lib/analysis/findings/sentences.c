#include "analysis/findings/findings.h"

#include "analysis/values.h"
#include "base/memory.h"

#include <stdarg.h>
#include <string.h>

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

void dfp_say_scope(json_t *finding, const struct dfp_rollup *s, uint32_t row)
{
    dfp_say_link(finding, "scope", json_integer(row), dfp_row_path(s, row));
}

void dfp_say_function(json_t *finding, const char *lead, const json_t *object, const char *id,
                      const char *name)
{
    if (!dfp_has(object, id))
        return;
    dfp_say(finding, "%s", lead);
    dfp_say_link(finding, "function", json_incref(json_object_get(object, id)),
                 json_incref(json_object_get(object, name)));
}

void dfp_say_wait_place(json_t *finding, const json_t *place)
{
    bool caught = strcmp(dfp_get_text(place, "name"), DFP_NO_STACK_NAME) != 0;

    if (dfp_has(place, "syscall"))
        dfp_say(finding, " in %s", dfp_get_text(place, "syscall"));
    else if (caught)
        dfp_say_function(finding, " in ", place, "function", "name");
    else
        dfp_say(finding, " in waits too short to catch a stack");
    dfp_say_function(finding, ", from ", place, "from_function", "from");
    if (dfp_has(place, "other"))
        dfp_say(finding, ", woken by %s", dfp_get_text(place, "other"));
}

char *dfp_finding_text(const json_t *finding, const json_t *next)
{
    struct dfp_buffer text = {0};

    dfp_json_each (part, json_object_get(finding, "parts"))
        dfp_buffer_printf(&text, "%s", dfp_get_text(part, "text"));
    if (dfp_has(finding, "remedy") &&
        strcmp(dfp_get_text(finding, "remedy"), dfp_get_text(next, "remedy")) != 0)
        dfp_buffer_printf(&text, " %s", dfp_get_text(finding, "remedy"));
    char *copy = dfp_format("%s", dfp_buffer_text(&text));
    dfp_buffer_free(&text);
    return copy;
}
