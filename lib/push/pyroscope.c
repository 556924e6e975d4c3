/* Pyroscope's POST /ingest, with a gzipped pprof profile. The service and the labels of the whole profile go
 * in the query, as name=SERVICE{KEY=VALUE,...}, which has no escapes. */
#include "push/protocol.h"

#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define KEY_CHARACTERS LETTERS "0123456789."
#define SERVICE_CHARACTERS KEY_CHARACTERS "-/"
#define NOT_IN_A_VALUE ",{}"

/* A series may have 30, and the server and dfprof add some of their own. */
enum { MOST_LABELS = 20 };

static int check(const struct dfp_store_options *options, struct dfp_error *err)
{
    if (options->service && options->service[strspn(options->service, SERVICE_CHARACTERS)])
        return dfp_fail(err, -EINVAL, "use letters, digits and _ . - /",
                        "Pyroscope does not take the service name '%s'", options->service);
    if (options->labels.len + options->tags.len > MOST_LABELS)
        return dfp_fail(err, -E2BIG, NULL, "Pyroscope has room for %d labels and tags", MOST_LABELS);
    dfp_each (label, &options->labels) {
        const char *equals = *label + strspn(*label, KEY_CHARACTERS);
        if (*equals != '=' || !strchr(LETTERS, **label) || !strncmp(*label, "__", 2) ||
            strpbrk(equals, NOT_IN_A_VALUE))
            return dfp_fail(err, -EINVAL,
                            "a key is letters, digits, _ and ., and starts with neither a digit nor __; a "
                            "value has no , { or }",
                            "Pyroscope does not take the label '%s'", *label);
    }
    return 0;
}

/* What comes from the profile, and so has not been checked, gets '_' for each character that is not allowed.
 */
static void add_label(struct dfp_buffer *name, const char *key, const char *value)
{
    dfp_buffer_printf(name, "%s%s=", name->data[name->len - 1] == '{' ? "" : ",", key);
    for (; *value; value++)
        dfp_buffer_append(name, strchr(NOT_IN_A_VALUE, *value) ? "_" : value, 1);
}

static void add_query(struct dfp_http *http, struct dfp_buffer *url, const struct dfp_store_profile *store)
{
    struct dfp_buffer name = {0};
    uint64_t from_ns = (uint64_t)store->unix_ns;
    bool has_host = false;

    for (const char *c = store->service; *c; c++)
        dfp_buffer_append(&name, strchr(SERVICE_CHARACTERS, *c) ? c : "_", 1);
    dfp_buffer_printf(&name, "{");
    dfp_each (label, &store->labels) {
        add_label(&name, label->key, label->value);
        has_host |= !strcmp(label->key, "host");
    }
    if (store->host && !has_host)
        add_label(&name, "host", store->host);
    dfp_buffer_printf(&name, "}");
    dfp_buffer_printf(url, "?name=");
    dfp_http_escape(http, url, dfp_buffer_text(&name));
    dfp_buffer_printf(url, "&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=dfprof",
                      from_ns / DFP_SECOND, (from_ns + store->duration_ns) / DFP_SECOND + 1);
    dfp_buffer_free(&name);
}

/* The handler answers 408 when it could not read the body, 429 at a rate limit, and 5xx for faults of its
 * own. */
static enum dfp_outcome judge(const struct dfp_http_reply *reply, struct dfp_buffer *words)
{
    if (reply->status / 100 == 2)
        return DFP_ACCEPTED;
    dfp_text_repair(words, (const char *)reply->body.data, reply->body.len);
    return reply->status == 408 || reply->status == 429 || (reply->status >= 500 && reply->status != 501)
               ? DFP_TRY_LATER
               : DFP_REFUSED;
}

const struct dfp_protocol dfp_pyroscope = {
    .path = "/ingest",
    .headers = (const char *const[]){"Content-Type: application/octet-stream", NULL},
    .most_rows = 16000,
    .most_bytes = 3 << 19, /* under its burst limit of 2 MB, past which it answers 429 for ever */
    .one_weight_a_part = true,
    .check = check,
    .write = dfp_pprof_write_part,
    .add_query = add_query,
    .judge = judge,
};
