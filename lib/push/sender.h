/* Sends the parts of a profile to one store, with its credentials. No secret leaves here but in a request. */
#pragma once

#include "push/protocol.h"

#define DFP_TOKEN_VARIABLE "DFPROF_PUSH_TOKEN"

struct dfp_destination {
    const struct dfp_protocol *protocol;
    const char *url;
    const char *tenant; /* these may be NULL */
    const char
        *token_file;  /* read for each request, so that a token can be replaced; else DFP_TOKEN_VARIABLE */
    const char *user; /* makes the token a password */
    const char *ca_file;
};

struct dfp_sender {
    struct dfp_destination to;
    struct dfp_http *http;
    struct dfp_arena arena;
    const char *endpoint;            /* the URL with the protocol's path */
    dfp_text_array headers, secrets; /* in the arena */
    struct dfp_buffer token;
};

/* Checks all that can be checked without a request. *sender must be closed whatever the result. */
int dfp_sender_open(struct dfp_sender *sender, const struct dfp_destination *to, struct dfp_error *err);
void dfp_sender_close(struct dfp_sender *sender);

struct dfp_delivery {
    enum dfp_outcome outcome;
    bool hopeless; /* as in dfp_http_reply */
    uint64_t retry_after_s;
    size_t bytes;
    char words[400]; /* the server's, on one line and with no secret; empty for a plain success */
};

/* Sends as many rows from part->first on as fit one request, and sets part->end to the row after them. */
struct dfp_delivery dfp_send_part(struct dfp_sender *sender, struct dfp_store_part *part);
