#include "render/page/page.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Made by tools/report/rules.mk. */
__asm__(".pushsection .rodata\n"
        "dfp_page_shell: .incbin \"report_shell.html\"\n"
        ".byte 0\n"
        ".popsection");
extern const char dfp_page_shell[] __attribute__((visibility("hidden")));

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

/* A browser keeps ASCII text at a byte a character, and parses it sooner. */
void dfp_page_write(FILE *out, const char *entry, const json_t *data)
{
    fprintf(out, "%s<script type=\"application/json\" id=\"data\" data-entry=\"%s\">", dfp_page_shell, entry);
    json_dump_callback(data, write_escaped, out, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    fputs("</script>\n</body>\n</html>\n", out);
}

bool dfp_is_page(const char *path)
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
