/* dfprof never uses the network, so a link is answered with the command that fetches its profile. */
#include "formats/read/formats.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static const char VIEWER[] = "profiler.firefox.com/", FROM_URL[] = "from-url/";
static const char REMEDY[] = "download the profile, then give dfprof the file";

/* What follows the prefix; NULL when the text does not start with it. */
static const char *after(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static const char *after_scheme(const char *url)
{
    const char *rest = after(url, "https://");
    return rest ? rest : after(url, "http://");
}

/* The result goes between single quotes, so it must hold no quote (nor a backslash, for fish), and nothing
 * that a terminal acts on. Percent-encoding those leaves it the same address. */
static void append_address(struct dfp_buffer *out, const char *text, size_t len, bool decode)
{
    for (size_t i = 0; i < len; i++) {
        uint8_t byte = (uint8_t)text[i];
        if (decode && byte == '%' && i + 2 < len && isxdigit((uint8_t)text[i + 1]) &&
            isxdigit((uint8_t)text[i + 2])) {
            byte = (uint8_t)strtoul((char[]){text[i + 1], text[i + 2], 0}, NULL, 16);
            i += 2;
        }
        dfp_buffer_printf(out, byte <= ' ' || byte > '~' || strchr("'\\", byte) ? "%%%02X" : "%c", byte);
    }
}

/* The command is the remedy, so that nothing follows it on the line. Signed addresses are long. */
static int suggest_download(const char *address, struct dfp_error *err)
{
    static char command[2000]; /* a longer message would be cut when it is printed */

    if (!after_scheme(address))
        return dfp_fail(err, -EINVAL, REMEDY, "this link does not lead to an http or https address");
    int len = snprintf(command, sizeof command,
                       "run this, then give dfprof the file: curl -fLg -o downloaded.profile '%s'", address);
    return dfp_fail(err, -EINVAL, (size_t)len < sizeof command ? command : REMEDY,
                    "links are not downloaded");
}

int dfp_refuse_link(const char *argument, struct dfp_error *err)
{
    const char *host = after_scheme(argument);
    const char *page = after(host ? host : argument, VIEWER);
    const char *encoded = page ? after(page, FROM_URL) : NULL;
    struct dfp_buffer address = {0};

    if (!host && !encoded)
        return 0;
    if (page && !encoded)
        return dfp_fail(err, -EINVAL,
                        "open it in a browser, save the profile with Download, and give dfprof the file",
                        "this link is a page of the Firefox Profiler, not a file");
    if (encoded) {
        /* The viewer's own route follows the first plain slash, unless the address was never encoded. */
        append_address(&address, encoded, strcspn(encoded, after_scheme(encoded) ? "?#" : "/?#"), true);
    } else {
        append_address(&address, argument, strlen(argument), false);
    }
    int rc = suggest_download(dfp_buffer_text(&address), err);
    dfp_buffer_free(&address);
    return rc;
}
