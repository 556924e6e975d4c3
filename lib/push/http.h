/* HTTP POST through libcurl. It is loaded only here, as it would take every other command milliseconds to
 * link. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"

#include <stdbool.h>

struct dfp_http_request {
    const char *url;
    dfp_text_array headers;      /* "Name: value" */
    const char *user, *password; /* for basic authentication; or NULL */
    const struct dfp_buffer *body;
};

struct dfp_http_reply {
    long status;            /* 0 when there was no whole reply */
    struct dfp_buffer body; /* the caller frees it */
    uint64_t retry_after_s; /* 0 when the server does not say */
    char failure[256];      /* why there was no reply */
    bool hopeless;          /* trying again soon would not help, as with a certificate that is not trusted */
};

struct dfp_http;

/* `ca_file` takes the place of the system's certificates, unless it is NULL. Gives NULL on failure. */
struct dfp_http *dfp_http_open(const char *ca_file, struct dfp_error *err);
void dfp_http_close(struct dfp_http *http);

/* It verifies TLS, follows no redirection, and keeps the connection for the next request. */
struct dfp_http_reply dfp_http_post(struct dfp_http *http, const struct dfp_http_request *request);
/* Appends the text as part of a URL; and the reverse. */
void dfp_http_escape(struct dfp_http *http, struct dfp_buffer *out, const char *text);
void dfp_http_unescape(struct dfp_http *http, struct dfp_buffer *out, const char *text, size_t len);
