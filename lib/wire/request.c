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

int dfp_request_on(int fd, struct dfp_request *request, struct dfp_reply *reply, struct dfp_deadline deadline)
{
    request->version = DFP_WIRE_VERSION;
    ssize_t len = TEMP_FAILURE_RETRY(send(fd, request, sizeof *request, MSG_NOSIGNAL));
    while (len > 0 && poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, DFP_WAIT_STEP_MS) <= 0)
        if (dfp_deadline_passed(&deadline))
            return dfp_reply_fail(reply, -ETIMEDOUT, DFP_COLLECTOR_STALLED);
    len = len > 0 ? TEMP_FAILURE_RETRY(recv(fd, reply, sizeof *reply, 0)) : len;
    if (len <= 0)
        return dfp_reply_fail(reply, -EPIPE, DFP_COLLECTOR_GONE);
    if (len != sizeof *reply)
        return dfp_reply_fail(reply, -EPROTO, "dfprof-collector is older than this library; upgrade it");
    return reply->code;
}

/* The backlog can be full for a moment, since any user may connect. */
static int connect_patiently(int fd, uint64_t token, struct dfp_deadline deadline)
{
    struct sockaddr_un name;
    socklen_t name_len = dfp_socket_address(&name, token);

    deadline.progress = NULL;
    while (connect(fd, (struct sockaddr *)&name, name_len) < 0) {
        if (errno != EAGAIN || dfp_deadline_passed(&deadline))
            return -errno;
        dfp_pause(DFP_MS);
    }
    return 0;
}

int dfp_request_send(uint64_t token, struct dfp_request *request, struct dfp_reply *reply,
                     struct dfp_deadline deadline)
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int rc = fd < 0 ? -errno : connect_patiently(fd, token, deadline);

    if (rc == 0)
        rc = dfp_request_on(fd, request, reply, deadline);
    else if (rc == -ECONNREFUSED)
        rc = dfp_reply_fail(reply, -EPIPE, DFP_COLLECTOR_GONE);
    else
        dfp_reply_fail(reply, rc, "cannot reach dfprof-collector: %s", strerror(-rc));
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
