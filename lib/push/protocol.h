/* What differs between the stores: where a part goes, how it is written, and what a reply means. */
#pragma once

#include "formats/write/store.h"
#include "push/http.h"

enum dfp_outcome {
    DFP_ACCEPTED,
    DFP_PARTLY_REJECTED, /* the store kept what it could; it must not be sent again */
    DFP_REFUSED,         /* sending the same again would not help */
    DFP_TRY_LATER,
};

struct dfp_protocol {
    const char *path;             /* after the store's URL, unless that ends with it */
    const char *const *headers;   /* ends with NULL */
    const char *headers_variable; /* the environment variable for more of them; or NULL */
    /* A request stays within the store's default limits. The bytes are counted before gzip. */
    uint32_t most_rows;
    size_t most_bytes;
    bool one_weight_a_part;

    /* Refuses a service or label that the store would. It may be NULL. */
    int (*check)(const struct dfp_store_options *options, struct dfp_error *err);
    void (*write)(FILE *out, const struct dfp_store_part *part);
    /* Appends the URL's query. It may be NULL. */
    void (*add_query)(struct dfp_http *http, struct dfp_buffer *url, const struct dfp_store_profile *store);
    /* For a reply with a status. Appends what the server had to say, if anything. */
    enum dfp_outcome (*judge)(const struct dfp_http_reply *reply, struct dfp_buffer *words);
};

extern const struct dfp_protocol dfp_pyroscope, dfp_otlp;
