/* The columns are those of proc_net(5). */
#include "sampler/sockets.h"

#include "base/memory.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

enum { LOCAL = 1, REMOTE, STATE, INODE = 9, UNIX_INODE = 6, UNIX_PATH, COLUMNS = 10 };
enum { LISTENING = 10, WORD_DIGITS = 8, MOST_LINES = 100000 };

static unsigned port_of(const char *address)
{
    const char *colon = strchr(address, ':');
    return colon ? (uint16_t)strtoul(colon + 1, NULL, 16) : 0;
}

/* The kernel prints an address as 32-bit words of the host's order. */
static void append_address(struct dfp_buffer *out, const char *lead, const char *address)
{
    uint32_t words[4] = {0};
    size_t count = DFP_MIN(strcspn(address, ":") / WORD_DIGITS, DFP_COUNT(words));
    char text[INET6_ADDRSTRLEN] = "";

    for (size_t i = 0; i < count; i++) {
        char digits[WORD_DIGITS + 1] = "";
        words[i] = (uint32_t)strtoul(memcpy(digits, address + i * WORD_DIGITS, WORD_DIGITS), NULL, 16);
    }
    inet_ntop(count > 1 ? AF_INET6 : AF_INET, words, text, sizeof text);
    dfp_buffer_printf(out, count > 1 ? " %s [%s]:%u" : " %s %s:%u", lead, text, port_of(address));
}

/* Listening sockets come first. A client's own port is chance, so its connection goes by the server's. */
bool dfp_search_sockets(struct dfp_buffer *out, FILE *table, uint64_t inode, bool is_unix)
{
    uint8_t listening[(UINT16_MAX + 1) / 8] = {0};
    char line[512];

    for (int lines = 0; lines < MOST_LINES && fgets(line, sizeof line, table); lines++) {
        char *columns[COLUMNS] = {0}, *rest = NULL;
        for (size_t i = 0; i < COLUMNS; i++)
            columns[i] = strtok_r(i ? NULL : line, is_unix && i == UNIX_PATH ? "\n" : " \n", &rest);
        const char *number = columns[is_unix ? UNIX_INODE : INODE];
        if (!number)
            continue;
        unsigned port = is_unix ? 0 : port_of(columns[LOCAL]);
        if (!is_unix && strtoul(columns[STATE], NULL, 16) == LISTENING)
            listening[port / 8] |= (uint8_t)(1 << port % 8);
        if (strtoull(number, NULL, 10) != inode)
            continue;
        if (is_unix && columns[UNIX_PATH])
            dfp_buffer_printf(out, " %s", columns[UNIX_PATH]);
        else if (!is_unix && !port_of(columns[REMOTE]))
            append_address(out, "on", columns[LOCAL]);
        else if (!is_unix && listening[port / 8] >> port % 8 & 1)
            dfp_buffer_printf(out, " from a client of port %u", port);
        else if (!is_unix)
            append_address(out, "to", columns[REMOTE]);
        return true;
    }
    return false;
}

void dfp_describe_socket(struct dfp_buffer *out, pid_t tid, uint64_t inode, const char *protocol)
{
    bool is_unix = !strcmp(protocol, "unix"), found = false;

    dfp_buffer_printf(out, "%s", protocol);
    if (!is_unix && strcmp(protocol, "tcp") != 0 && strcmp(protocol, "udp") != 0)
        return;
    for (int six = 0; six <= !is_unix && !found; six++) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/net/%s%s", tid, protocol, six ? "6" : "");
        FILE *table = fopen(path, "re");
        found = table && dfp_search_sockets(out, table, inode, is_unix);
        if (table)
            fclose(table);
    }
}
