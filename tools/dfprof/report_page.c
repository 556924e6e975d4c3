/* Joins the embedded shell and a report's data into one file. */
#include "report.h"

#include "base/file.h"
#include "base/memory.h"
#include "profile/redact.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Made by tools/report/rules.mk. */
__asm__(".pushsection .rodata\n"
        "report_shell: .incbin \"report_shell.html\"\n"
        ".byte 0\n"
        ".popsection");
extern const char report_shell[] __attribute__((visibility("hidden")));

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

bool report_is_page(const char *path)
{
    char start[256] = "";
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0)
        return false;
    bool is_page =
        read(fd, start, sizeof start - 1) > 0 && strstr(start, "name=\"generator\" content=\"dfprof\"");
    close(fd);
    return is_page;
}

/* Without a "<", no text can end the element or open a comment. JSON has one only inside a string. */
static int write_escaped(const char *json, size_t len, void *out)
{
    const char *end = json + len;

    for (const char *bracket; (bracket = memchr(json, '<', (size_t)(end - json))); json = bracket + 1) {
        fwrite_unlocked(json, 1, (size_t)(bracket - json), out);
        fputs_unlocked("\\u003c", out);
    }
    fwrite_unlocked(json, 1, (size_t)(end - json), out);
    return 0;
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
        fprintf(out.stream, "%s<script type=\"application/json\" id=\"data\" data-entry=\"%s\">",
                report_shell, entry);
        json_dump_callback(data, write_escaped, out.stream, JSON_COMPACT | JSON_REAL_PRECISION(12));
        fputs("</script>\n</body>\n</html>\n", out.stream);
    }
    return dfp_output_close(&out, 0, err);
}
