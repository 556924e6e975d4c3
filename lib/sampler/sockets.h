/* What /proc/PID/net says of a socket. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* Appends the protocol, which is "tcp", "udp", "unix" or another, and where it is known the address that
 * tells most: "tcp to 10.0.0.5:5432", "tcp on 0.0.0.0:80", "tcp from a client of port 80", "unix
 * /run/db.sock". The socket is looked for in the network namespace of the thread `tid`. It can take
 * milliseconds. */
void dfp_describe_socket(struct dfp_buffer *out, pid_t tid, uint64_t inode, const char *protocol);
/* Appends the address alone, from one of the tables; false when that lacks the socket. */
bool dfp_search_sockets(struct dfp_buffer *out, FILE *table, uint64_t inode, bool is_unix);
