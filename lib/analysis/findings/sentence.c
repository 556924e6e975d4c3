#include "analysis/findings/sentence.h"

#include <string.h>

static struct dfp_finding *add(struct dfp_findings *list, const char *kind, enum dfp_severity severity,
                               const char *remedy)
{
    return dfp_add(
        list->arena, list,
        (struct dfp_finding){.kind = kind, .severity = severity, .remedy = remedy, .arena = list->arena});
}

struct dfp_finding *dfp_add_warning(struct dfp_findings *list, const char *kind, const char *remedy)
{
    return add(list, kind, DFP_WARNING, remedy);
}

struct dfp_finding *dfp_add_note(struct dfp_findings *list, const char *kind, const char *remedy)
{
    return add(list, kind, DFP_NOTE, remedy);
}

const struct dfp_finding *dfp_finding_of_kind(const struct dfp_findings *list, const char *kind)
{
    dfp_each (finding, list)
        if (!strcmp(finding->kind, kind))
            return finding;
    return NULL;
}

void dfp_say(struct dfp_finding *finding, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    dfp_add(finding->arena, &finding->parts,
            (struct dfp_phrase){.text = dfp_arena_vformat(finding->arena, format, args)});
    va_end(args);
}

void dfp_say_link(struct dfp_finding *finding, enum dfp_link link, uint32_t id, const char *text)
{
    dfp_say(finding, "%s", text);
    dfp_last(&finding->parts)->link = link;
    dfp_last(&finding->parts)->id = id;
}

void dfp_say_section(struct dfp_finding *finding, const char *section, const char *text)
{
    dfp_say_link(finding, DFP_LINK_SECTION, 0, text);
    dfp_last(&finding->parts)->section = section;
}
