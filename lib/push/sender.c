#include "push/sender.h"

#include "base/file.h"
#include "base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <libdeflate.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_TOKEN = 16 << 10, GZIP_LEVEL = 6 };

/* A line break would let a value add headers of its own. */
static bool fits_a_header(const char *text)
{
    for (; *text; text++)
        if (iscntrl((unsigned char)*text))
            return false;
    return true;
}

/* ---- Setting up ---- */

/* The messages leave the URL out, since it may hold what should not have been in it. */
static int set_endpoint(struct dfp_sender *s, struct dfp_error *err)
{
    const char *url = s->to.url, *path = s->to.protocol->path;
    size_t scheme_len = !strncasecmp(url, "https://", 8)  ? 8
                        : !strncasecmp(url, "http://", 7) ? 7
                                                          : 0,
           len = strlen(url);

    if (!scheme_len || !url[scheme_len] || url[scheme_len] == '/' || !fits_a_header(url))
        return dfp_fail(
            err, -EINVAL, NULL,
            "the store's URL must be http://HOST or https://HOST, with a port and a path if need be");
    if (memchr(url + scheme_len, '@', strcspn(url + scheme_len, "/")) || strpbrk(url, "?#"))
        return dfp_fail(err, -EINVAL,
                        "give credentials with --token-file or " DFP_TOKEN_VARIABLE ", and --user",
                        "the store's URL may hold neither credentials nor a query: anyone can read a "
                        "command's arguments");
    while (url[len - 1] == '/')
        len--;
    bool has_path =
        len >= scheme_len + strlen(path) && !strncmp(url + len - strlen(path), path, strlen(path));
    s->endpoint = dfp_arena_format(&s->arena, "%.*s%s", (int)len, url, has_path ? "" : path);
    return 0;
}

static const char *trim(struct dfp_buffer *text)
{
    while (text->len && isspace(text->data[text->len - 1]))
        text->len--;
    const char *start = dfp_buffer_text(text);
    return start + strspn(start, " \t\r\n");
}

/* "KEY=VALUE,KEY=VALUE", with values escaped as in a URL. */
static int add_listed_headers(struct dfp_sender *s, const char *variable, struct dfp_error *err)
{
    const char *list = variable ? getenv(variable) : NULL;

    for (size_t len; list && *(list += strspn(list, ", ")); list += len) {
        size_t key_len = strcspn(list, "=, :");
        const char *equals = list + key_len + strspn(list + key_len, " ");
        struct dfp_buffer unescaped = {0};
        len = strcspn(list, ",");
        if (*equals == '=')
            dfp_http_unescape(s->http, &unescaped, equals + 1, (size_t)(list + len - equals - 1));
        const char *value = dfp_arena_format(&s->arena, "%s", trim(&unescaped));
        const char *header = dfp_arena_format(&s->arena, "%.*s: %s", (int)key_len, list, value);
        dfp_buffer_free(&unescaped);
        if (!key_len || !*value || !fits_a_header(header))
            return dfp_fail(err, -EINVAL, NULL, "%s must be KEY=VALUE pairs, parted by commas", variable);
        dfp_add(&s->arena, &s->headers, header);
        dfp_add(&s->arena, &s->secrets, value + (strchr(value, ' ') ? strcspn(value, " ") + 1 : 0));
    }
    return 0;
}

/* On failure the token stays as it was. */
static int read_token(struct dfp_sender *s, struct dfp_error *err)
{
    struct dfp_buffer text = {0};
    const char *source = s->to.token_file ? s->to.token_file : DFP_TOKEN_VARIABLE;
    int rc = s->to.token_file ? dfp_read_file(source, LONGEST_TOKEN, &text, err) : 0;

    if (!s->to.token_file && getenv(source))
        dfp_buffer_printf(&text, "%s", getenv(source));
    const char *token = trim(&text);
    token += strncmp(token, "\xef\xbb\xbf", 3) ? 0 : 3;
    if (rc == 0 && (!fits_a_header(token) || (!*token && s->to.token_file)))
        rc = dfp_fail(err, -EINVAL, NULL, "%s must hold a token or a password, on one line", source);
    if (rc == 0) {
        s->token.len = 0;
        dfp_buffer_printf(&s->token, "%s", token);
    }
    dfp_buffer_free(&text);
    return rc;
}

int dfp_sender_open(struct dfp_sender *s, const struct dfp_destination *to, struct dfp_error *err)
{
    *s = (struct dfp_sender){.to = *to};
    if (set_endpoint(s, err) < 0 || read_token(s, err) < 0)
        return err->code;
    if (to->user && (!s->token.len || strchr(to->user, ':')))
        return dfp_fail(err, -EINVAL, "give the password with --token-file or " DFP_TOKEN_VARIABLE,
                        "--user takes a name alone, and needs a password");
    if (to->tenant && (!*to->tenant || !fits_a_header(to->tenant)))
        return dfp_fail(err, -EINVAL, NULL, "--tenant takes an id, on one line");
    if (to->ca_file && access(to->ca_file, R_OK) != 0)
        return dfp_fail(err, -errno, NULL, "cannot read %s: %s", to->ca_file, strerror(errno));
    if (!(s->http = dfp_http_open(to->ca_file, err)))
        return err->code;
    for (const char *const *header = to->protocol->headers; *header; header++)
        dfp_add(&s->arena, &s->headers, *header);
    if (to->tenant)
        dfp_add(&s->arena, &s->headers, dfp_arena_format(&s->arena, "X-Scope-OrgID: %s", to->tenant));
    return add_listed_headers(s, to->protocol->headers_variable, err);
}

void dfp_sender_close(struct dfp_sender *s)
{
    dfp_http_close(s->http);
    dfp_arena_free(&s->arena);
    dfp_buffer_free(&s->token);
}

/* ---- Sending ---- */

static struct dfp_buffer gzip(const char *bytes, size_t len)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
    struct dfp_buffer packed = {0};

    if (!compressor)
        dfp_out_of_memory();
    size_t room = libdeflate_gzip_compress_bound(compressor, len);
    packed.len = libdeflate_gzip_compress(compressor, bytes, len, dfp_buffer_room(&packed, room), room);
    libdeflate_free_compressor(compressor);
    return packed;
}

/* Takes fewer rows until they fit. */
static struct dfp_buffer pack(const struct dfp_protocol *protocol, struct dfp_store_part *part)
{
    const struct dfp_store_row *rows = part->whole->rows.items;

    part->end = part->first + 1;
    while (part->end < part->whole->rows.len && part->end - part->first < protocol->most_rows &&
           (!protocol->one_weight_a_part || rows[part->end].weight == rows[part->first].weight))
        part->end++;
    for (;;) {
        char *bytes = NULL;
        size_t len = 0;
        FILE *out = open_memstream(&bytes, &len);
        if (out)
            protocol->write(out, part);
        if (!out || fclose(out) != 0)
            dfp_out_of_memory();
        uint32_t count = part->end - part->first;
        struct dfp_buffer body =
            len <= protocol->most_bytes || count == 1 ? gzip(bytes, len) : (struct dfp_buffer){0};
        free(bytes);
        if (body.len)
            return body;
        part->end = part->first + DFP_MAX((uint32_t)(count * protocol->most_bytes / len * 3 / 4), 1);
    }
}

static size_t secret_at(struct dfp_sender *s, const char *text)
{
    if (s->token.len && !strncmp(text, dfp_buffer_text(&s->token), s->token.len))
        return s->token.len;
    dfp_each (secret, &s->secrets)
        if (!strncmp(text, *secret, strlen(*secret)))
            return strlen(*secret);
    /* A password as it was sent, in base64. */
    return s->to.user && !strncmp(text, "Basic ", 6) ? 6 + strcspn(text + 6, " \"'\r\n") : 0;
}

/* A server may repeat the credentials that it refuses. */
static void set_words(struct dfp_sender *s, struct dfp_delivery *delivery, long status, const char *words)
{
    struct dfp_buffer line = {0};

    if (status && status / 100 != 2)
        dfp_buffer_printf(&line, "HTTP %ld%s", status, *words ? ": " : "");
    for (const char *c = words; *c && line.len < sizeof delivery->words;) {
        size_t secret = secret_at(s, c), spaces = strspn(c, " \t\r\n");
        if (secret)
            dfp_buffer_printf(&line, "[secret]");
        else
            dfp_buffer_append(&line, spaces ? " " : c, 1);
        c += secret ? secret : spaces ? spaces : 1;
    }
    snprintf(delivery->words, sizeof delivery->words, "%s", trim(&line));
    dfp_buffer_free(&line);
}

static struct dfp_http_reply post(struct dfp_sender *s, const struct dfp_store_profile *store,
                                  const struct dfp_buffer *body)
{
    struct dfp_http_request request = {.body = body, .user = s->to.user};
    struct dfp_buffer url = {0};
    struct dfp_error unchanged;

    read_token(s, &unchanged); /* a file that is being replaced may be missing for a moment */
    char *bearer = dfp_format("Authorization: Bearer %s", dfp_buffer_text(&s->token));
    dfp_each (header, &s->headers)
        dfp_push(&request.headers, *header);
    if (s->to.user)
        request.password = dfp_buffer_text(&s->token);
    else if (s->token.len)
        dfp_push(&request.headers, bearer);
    dfp_buffer_printf(&url, "%s", s->endpoint);
    if (s->to.protocol->add_query)
        s->to.protocol->add_query(s->http, &url, store);
    request.url = dfp_buffer_text(&url);
    struct dfp_http_reply reply = dfp_http_post(s->http, &request);
    dfp_array_free(&request.headers);
    dfp_buffer_free(&url);
    free(bearer);
    return reply;
}

struct dfp_delivery dfp_send_part(struct dfp_sender *s, struct dfp_store_part *part)
{
    struct dfp_buffer body = pack(s->to.protocol, part), words = {0};
    struct dfp_http_reply reply = post(s, part->whole, &body);
    struct dfp_delivery delivery = {.outcome =
                                        reply.status ? s->to.protocol->judge(&reply, &words) : DFP_TRY_LATER,
                                    .hopeless = reply.hopeless,
                                    .retry_after_s = reply.retry_after_s,
                                    .bytes = body.len};

    set_words(s, &delivery, reply.status, reply.status ? dfp_buffer_text(&words) : reply.failure);
    dfp_buffer_free(&words);
    dfp_buffer_free(&reply.body);
    dfp_buffer_free(&body);
    return delivery;
}
