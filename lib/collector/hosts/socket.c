#include "collector/hosts/socket.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

struct connection {
    struct dfp_exchange exchange;
    int fd;
};

static void close_once(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* An event comes once, so one that cannot be dealt with does not come back at once and for ever. */
static void watch(const struct dfp_socket *server, int operation, int fd)
{
    epoll_ctl(server->epoll, operation, fd, &(struct epoll_event){EPOLLIN | EPOLLET, {.fd = fd}});
}

void dfp_socket_init(struct dfp_socket *server)
{
    *server = (struct dfp_socket){.epoll = epoll_create1(EPOLL_CLOEXEC), .listener = -1, .spare = -1};
}

void dfp_socket_stop_listening(struct dfp_socket *server)
{
    close_once(&server->listener);
    close_once(&server->spare);
    while (server->idle_count)
        close(server->idle[--server->idle_count].fd);
}

void dfp_socket_deinit(struct dfp_socket *server)
{
    dfp_socket_stop_listening(server);
    close_once(&server->epoll);
}

int dfp_socket_listen(struct dfp_socket *server, uint64_t token, struct dfp_error *err)
{
    struct sockaddr_un name;
    socklen_t len = dfp_socket_address(&name, token);

    server->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (server->epoll < 0 || server->listener < 0 ||
        bind(server->listener, (struct sockaddr *)&name, len) < 0 || listen(server->listener, SOMAXCONN) < 0)
        return dfp_fail(err, -errno, "check 'ulimit -n'", "the collector cannot listen on a socket: %s",
                        strerror(errno));
    watch(server, EPOLL_CTL_ADD, server->listener);
    server->spare = fcntl(server->epoll, F_DUPFD_CLOEXEC, 0);
    return 0;
}

/* ---- Connections that have sent nothing yet ---- */

static struct dfp_idle_connection remove_idle(struct dfp_socket *server, uint32_t place)
{
    struct dfp_idle_connection removed = server->idle[place];

    memmove(server->idle + place, server->idle + place + 1, (--server->idle_count - place) * sizeof removed);
    epoll_ctl(server->epoll, EPOLL_CTL_DEL, removed.fd, NULL);
    return removed;
}

/* The oldest of the user who has the most, so that one user cannot push out another's. */
static void close_an_idle_one(struct dfp_socket *server)
{
    uint32_t chosen = 0, most = 0;

    for (uint32_t i = 0; i < server->idle_count; i++) {
        uint32_t count = 0;
        for (uint32_t later = i; later < server->idle_count; later++)
            count += server->idle[later].peer.uid == server->idle[i].peer.uid;
        chosen = count > most ? i : chosen;
        most = DFP_MAX(most, count);
    }
    close(remove_idle(server, chosen).fd);
}

static void keep_idle(struct dfp_socket *server, struct dfp_idle_connection connection)
{
    if (server->idle_count == DFP_IDLE_CONNECTION_LIMIT)
        close_an_idle_one(server);
    server->idle[server->idle_count++] = connection;
    watch(server, EPOLL_CTL_ADD, connection.fd);
}

/* ---- Requests ---- */

static void send_reply(struct dfp_exchange *exchange)
{
    struct connection *connection = (struct connection *)exchange;

    send(connection->fd, &exchange->reply, sizeof exchange->reply, MSG_NOSIGNAL | MSG_DONTWAIT);
    close(connection->fd);
    free(connection);
}

static struct dfp_exchange *receive(struct dfp_socket *server, struct dfp_idle_connection from)
{
    struct connection *connection = dfp_alloc(1, sizeof *connection);
    ssize_t len = recv(from.fd, &connection->exchange.request, sizeof connection->exchange.request, 0);

    if (len > 0) {
        connection->fd = from.fd;
        connection->exchange.peer = from.peer;
        connection->exchange.finish = send_reply;
        return &connection->exchange;
    }
    if (len < 0 && errno == EAGAIN)
        keep_idle(server, from);
    else
        close(from.fd);
    free(connection);
    return NULL;
}

struct dfp_exchange *dfp_socket_add(struct dfp_socket *server, int fd)
{
    struct dfp_idle_connection connection = {.fd = fd};

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &connection.peer, &(socklen_t){sizeof connection.peer}) == 0)
        return receive(server, connection);
    close(fd);
    return NULL;
}

static int accept_one(struct dfp_socket *server)
{
    if (server->spare < 0)
        server->spare = fcntl(server->epoll, F_DUPFD_CLOEXEC, 0);

    int fd = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0 && errno == EMFILE) {
        if (server->idle_count)
            close_an_idle_one(server);
        else
            close_once(&server->spare);
        fd = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    }
    if (fd >= 0) /* more may be waiting */
        watch(server, EPOLL_CTL_MOD, server->listener);
    return fd;
}

struct dfp_exchange *dfp_socket_next(struct dfp_socket *server)
{
    struct epoll_event event;

    if (epoll_wait(server->epoll, &event, 1, 0) < 1)
        return NULL;
    for (uint32_t i = 0; i < server->idle_count; i++)
        if (server->idle[i].fd == event.data.fd)
            return receive(server, remove_idle(server, i));

    int fd = accept_one(server);
    return fd < 0 ? NULL : dfp_socket_add(server, fd);
}
