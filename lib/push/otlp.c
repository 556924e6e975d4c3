/* OTLP over HTTP, with binary protobuf. */
#include "push/protocol.h"

#include "base/text.h"
#include "otlp.pb-c.h"

#include <inttypes.h>

static enum dfp_outcome judge_success(const struct dfp_buffer *body, struct dfp_buffer *words)
{
    Otlp__Response *response = body->len ? otlp__response__unpack(NULL, body->len, body->data) : NULL;
    const Otlp__PartialSuccess *partial = response ? response->partial_success : NULL;
    enum dfp_outcome outcome = partial && partial->rejected_profiles > 0 ? DFP_PARTLY_REJECTED : DFP_ACCEPTED;

    if (outcome == DFP_PARTLY_REJECTED)
        dfp_buffer_printf(words, "rejected profiles: %" PRId64 "; ", partial->rejected_profiles);
    if (partial)
        dfp_buffer_printf(words, "%s", partial->error_message);
    /* A web server's own page, say, does not mean that a store has the data. */
    if (body->len && !response && *body->data == '<') {
        dfp_buffer_printf(words, "the reply is a web page, and not OTLP");
        outcome = DFP_REFUSED;
    }
    otlp__response__free_unpacked(response, NULL);
    return outcome;
}

/* The specification lists the four statuses that may be tried again. A proxy's failure has text for a body,
 * and not a Status. */
static enum dfp_outcome judge(const struct dfp_http_reply *reply, struct dfp_buffer *words)
{
    if (reply->status / 100 == 2)
        return judge_success(&reply->body, words);
    Otlp__Status *status =
        reply->body.len ? otlp__status__unpack(NULL, reply->body.len, reply->body.data) : NULL;

    if (status && *status->message)
        dfp_buffer_printf(words, "%s", status->message);
    else
        dfp_text_repair(words, (const char *)reply->body.data, reply->body.len);
    otlp__status__free_unpacked(status, NULL);
    return reply->status == 429 || (reply->status >= 502 && reply->status <= 504) ? DFP_TRY_LATER
                                                                                  : DFP_REFUSED;
}

const struct dfp_protocol dfp_otlp = {
    .path = "/v1development/profiles",
    .headers = (const char *const[]){"Content-Type: application/x-protobuf", "Content-Encoding: gzip", NULL},
    .headers_variable = "OTEL_EXPORTER_OTLP_HEADERS",
    .most_rows = UINT32_MAX,
    .most_bytes = 3 << 20, /* a collector that passes it on over gRPC has a limit of 4 MB */
    .write = dfp_otlp_write_part,
    .judge = judge,
};
