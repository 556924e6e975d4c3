#include "wire/request.h"

#include "base/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

socklen_t dfp_socket_address(struct sockaddr_un *name, uint64_t token)
{
    *name = (struct sockaddr_un){.sun_family = AF_UNIX};
    int len = snprintf(name->sun_path + 1, sizeof name->sun_path - 1, "dfprof-%016" PRIx64, token);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)len);
}

int dfp_reply_fail(struct dfp_reply *reply, int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reply->message, sizeof reply->message, format, arguments);
    va_end(arguments);
    return reply->code = code;
}

static bool await_reply(int fd, const _Atomic uint32_t *heartbeat, int patience_ms)
{
    uint32_t beat = heartbeat ? *heartbeat : 0;

    for (uint64_t since_ns = dfp_now_ns(); poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 250) <= 0;) {
        if (heartbeat && *heartbeat != beat) {
            beat = *heartbeat;
            since_ns = dfp_now_ns();
        } else if (patience_ms >= 0 && dfp_now_ns() - since_ns > (uint64_t)patience_ms * DFP_MS) {
            return false;
        }
    }
    return true;
}

int dfp_request_on(int fd, struct dfp_request *request, struct dfp_reply *reply,
                   const _Atomic uint32_t *heartbeat, int patience_ms)
{
    request->version = DFP_WIRE_VERSION;
    ssize_t len = TEMP_FAILURE_RETRY(send(fd, request, sizeof *request, MSG_NOSIGNAL));
    if (len > 0 && !await_reply(fd, heartbeat, patience_ms))
        return dfp_reply_fail(reply, -ETIMEDOUT,
                              "dfprof-collector does not answer; if it is stopped, "
                              "continue it and it will finish its file");
    len = len > 0 ? TEMP_FAILURE_RETRY(recv(fd, reply, sizeof *reply, 0)) : len;
    if (len <= 0)
        return dfp_reply_fail(reply, -EPIPE, DFP_COLLECTOR_GONE);
    if (len != sizeof *reply)
        return dfp_reply_fail(reply, -EPROTO,
                              "dfprof-collector is of another release; install both from one");
    return reply->code;
}

int dfp_request_send(uint64_t token, struct dfp_request *request, struct dfp_reply *reply,
                     const _Atomic uint32_t *heartbeat, int patience_ms)
{
    struct sockaddr_un name;
    socklen_t name_len = dfp_socket_address(&name, token);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), rc;

    if (fd >= 0 && connect(fd, (struct sockaddr *)&name, name_len) == 0)
        rc = dfp_request_on(fd, request, reply, heartbeat, patience_ms);
    else if (errno == ECONNREFUSED)
        rc = dfp_reply_fail(reply, -EPIPE, DFP_COLLECTOR_GONE);
    else
        rc = dfp_reply_fail(reply, -errno, "cannot reach dfprof-collector: %m");
    if (fd >= 0)
        close(fd);
    return rc;
}

void dfp_usage_add(struct dfp_usage *usage, int who)
{
    struct rusage used = {0};

    getrusage(who, &used);
    usage->user_ns += (uint64_t)used.ru_utime.tv_sec * DFP_SECOND + (uint64_t)used.ru_utime.tv_usec * DFP_US;
    usage->system_ns +=
        (uint64_t)used.ru_stime.tv_sec * DFP_SECOND + (uint64_t)used.ru_stime.tv_usec * DFP_US;
}
