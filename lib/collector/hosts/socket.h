/* Carries requests and replies over a socket, with a connection for each. */
#pragma once

#include "base/error.h"
#include "collector/hosts/exchange.h"

/* Gives the listening descriptor, or -errno. */
int dfp_socket_listen(uint64_t token, struct dfp_error *err);
/* False when nothing has come yet. Otherwise the descriptor is taken over, and *exchange is NULL if the peer
 * sent no request. */
bool dfp_socket_receive(int fd, struct dfp_exchange **exchange);
