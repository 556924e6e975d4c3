#include "collector/hosts/socket.h"

#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct connection {
    struct dfp_exchange exchange;
    int fd;
};

int dfp_socket_listen(uint64_t token, struct dfp_error *err)
{
    struct sockaddr_un name;
    socklen_t len = dfp_socket_address(&name, token);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd >= 0 && bind(fd, (struct sockaddr *)&name, len) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    dfp_fail(err, -errno, "check 'ulimit -n'", "the collector cannot listen on a socket: %s",
             strerror(errno));
    if (fd >= 0)
        close(fd);
    return err->code;
}

static void send_reply(struct dfp_exchange *exchange)
{
    struct connection *connection = (struct connection *)exchange;

    send(connection->fd, &exchange->reply, sizeof exchange->reply, MSG_NOSIGNAL | MSG_DONTWAIT);
    close(connection->fd);
    free(connection);
}

bool dfp_socket_receive(int fd, struct dfp_exchange **exchange)
{
    struct connection *connection = dfp_alloc(1, sizeof *connection);
    struct dfp_exchange *x = &connection->exchange;
    ssize_t len = recv(fd, &x->request, sizeof x->request, 0);
    bool waits = len < 0 && errno == EAGAIN;

    *exchange = NULL;
    if (len > 0 && getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &x->peer, &(socklen_t){sizeof x->peer}) == 0) {
        connection->fd = fd;
        x->finish = send_reply;
        *exchange = x;
        return true;
    }
    free(connection);
    if (!waits)
        close(fd);
    return !waits;
}
