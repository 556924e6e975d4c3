#include "push/http.h"

#include "base/memory.h"

#define CURL_DISABLE_TYPECHECK /* its macros have the names of the functions */
#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

enum { CONNECT_SECONDS = 10, REQUEST_SECONDS = 60, LONGEST_REPLY = 4 << 20 };

#define LIBRARY "libcurl.so.4"
/* clang-format off */
#define FUNCTIONS(X)                                                                                         \
    X(easy_init)                                                                                             \
    X(easy_setopt) X(easy_perform) X(easy_getinfo) X(easy_cleanup) X(easy_strerror) X(easy_escape)           \
    X(easy_unescape) X(free) X(slist_append) X(slist_free_all)
/* clang-format on */

struct dfp_http {
#define X(name) __typeof__(curl_##name) *name; // NOLINT(bugprone-macro-parentheses)
    FUNCTIONS(X)
#undef X
    CURL *handle;
    char failure[CURL_ERROR_SIZE];
};

static size_t keep_reply(char *bytes, size_t size, size_t count, void *buffer)
{
    struct dfp_buffer *body = buffer;

    if (body->len + size * count > LONGEST_REPLY)
        return 0;
    dfp_buffer_append(body, bytes, size * count);
    return size * count;
}

static bool load(struct dfp_http *http)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    bool found = library;

#define X(name) found = found && (http->name = dlsym(library, "curl_" #name));
    FUNCTIONS(X)
#undef X
    return found;
}

struct dfp_http *dfp_http_open(const char *ca_file, struct dfp_error *err)
{
    struct dfp_http *http = dfp_alloc(1, sizeof *http);
    bool loaded = load(http);

    if (!loaded || !(http->handle = http->easy_init())) {
        dfp_fail(err, -ENOENT, "install libcurl (libcurl4 on Debian and Ubuntu)",
                 "cannot use " LIBRARY ": %s", loaded ? "it did not start" : dlerror());
        free(http);
        return NULL;
    }
    http->easy_setopt(http->handle, CURLOPT_ERRORBUFFER, http->failure);
    http->easy_setopt(http->handle, CURLOPT_WRITEFUNCTION, keep_reply);
    http->easy_setopt(http->handle, CURLOPT_USERAGENT, "dfprof/" DFP_VERSION);
    http->easy_setopt(http->handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    http->easy_setopt(http->handle, CURLOPT_TIMEOUT, (long)REQUEST_SECONDS);
    if (ca_file) {
        http->easy_setopt(http->handle, CURLOPT_CAINFO, ca_file);
        http->easy_setopt(http->handle, CURLOPT_CAPATH, NULL);
    }
    return http;
}

void dfp_http_close(struct dfp_http *http)
{
    if (http)
        http->easy_cleanup(http->handle);
    free(http);
}

static bool is_hopeless(CURLcode code)
{
    return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
           code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL;
}

struct dfp_http_reply dfp_http_post(struct dfp_http *http, const struct dfp_http_request *request)
{
    struct dfp_http_reply reply = {0};
    struct curl_slist *headers = http->slist_append(NULL, "Expect:");
    curl_off_t retry_after_s = 0;

    dfp_each (header, &request->headers)
        headers = http->slist_append(headers, *header);
    http->easy_setopt(http->handle, CURLOPT_URL, request->url);
    http->easy_setopt(http->handle, CURLOPT_HTTPHEADER, headers);
    http->easy_setopt(http->handle, CURLOPT_USERNAME, request->user);
    http->easy_setopt(http->handle, CURLOPT_PASSWORD, request->password);
    http->easy_setopt(http->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body->len);
    http->easy_setopt(http->handle, CURLOPT_POSTFIELDS, request->body->data);
    http->easy_setopt(http->handle, CURLOPT_WRITEDATA, &reply.body);
    *http->failure = '\0';
    CURLcode code = http->easy_perform(http->handle);

    /* A reply that was too long to keep still has its status. */
    if (code == CURLE_OK || code == CURLE_WRITE_ERROR) {
        http->easy_getinfo(http->handle, CURLINFO_RESPONSE_CODE, &reply.status);
        http->easy_getinfo(http->handle, CURLINFO_RETRY_AFTER, &retry_after_s);
        reply.retry_after_s = (uint64_t)DFP_MAX(retry_after_s, 0);
    } else {
        snprintf(reply.failure, sizeof reply.failure, "%s",
                 *http->failure ? http->failure : http->easy_strerror(code));
        reply.hopeless = is_hopeless(code);
    }
    http->slist_free_all(headers);
    return reply;
}

static void take(struct dfp_http *http, struct dfp_buffer *out, char *text)
{
    if (!text)
        dfp_out_of_memory();
    dfp_buffer_printf(out, "%s", text);
    http->free(text);
}

void dfp_http_escape(struct dfp_http *http, struct dfp_buffer *out, const char *text)
{
    take(http, out, http->easy_escape(http->handle, text, 0));
}

void dfp_http_unescape(struct dfp_http *http, struct dfp_buffer *out, const char *text, size_t len)
{
    if (len) /* libcurl takes 0 for "up to the NUL" */
        take(http, out, http->easy_unescape(http->handle, text, (int)len, NULL));
}
