/* What the reports of one run and of several share. */
#include "report.h"

#include "base/file.h"
#include "base/memory.h"
#include "profile/redact.h"
#include "render/page/page.h"

#include <string.h>

void report_apply_privacy(const struct report_options *options, struct dfp_profile *profile)
{
    if (options->redact)
        dfp_profile_redact(profile);
}

bool report_lists_key(const struct report_options *options, const char *key)
{
    const char *word = options->metadata_keys;

    for (size_t len; word && *(word += strspn(word, ", ")); word += len) {
        len = strcspn(word, ", ");
        if (len == strlen(key) && !strncmp(word, key, len))
            return true;
    }
    return !options->metadata_keys;
}

int report_write(const struct report_options *options, const char *entry, const json_t *data,
                 struct dfp_error *err)
{
    struct dfp_output out;
    int rc = dfp_output_open(&out, options->output, options->no_clobber, err);

    if (rc < 0)
        return rc;
    if (options->json) {
        json_dumpf(data, out.stream, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
        fputc('\n', out.stream);
    } else {
        dfp_page_write(out.stream, entry, data);
    }
    return dfp_output_close(&out, 0, err);
}
