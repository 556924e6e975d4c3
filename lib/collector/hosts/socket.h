/* Carries requests and replies over a socket, with a connection for each.
 *
 * Any user on the machine can connect. So connections that send nothing are kept only up to a number, and
 * cost nothing while they are. */
#pragma once

#include "base/error.h"
#include "collector/hosts/exchange.h"

enum { DFP_IDLE_CONNECTION_LIMIT = 32 };

struct dfp_socket {
    int epoll; /* is readable when dfp_socket_next may give something */
    int listener;
    int spare; /* closed to make room for a connection when descriptors have run out */
    uint32_t idle_count;
    struct dfp_idle_connection {
        int fd;
        struct ucred peer;
    } idle[DFP_IDLE_CONNECTION_LIMIT]; /* the oldest first */
};

void dfp_socket_init(struct dfp_socket *server);
void dfp_socket_deinit(struct dfp_socket *server);
int dfp_socket_listen(struct dfp_socket *server, uint64_t token, struct dfp_error *err);
void dfp_socket_stop_listening(struct dfp_socket *server);

/* Takes over a connection. It gives its request, or NULL when there is none yet. */
struct dfp_exchange *dfp_socket_add(struct dfp_socket *server, int fd);
/* Deals with one thing that is ready, without waiting. */
struct dfp_exchange *dfp_socket_next(struct dfp_socket *server);
