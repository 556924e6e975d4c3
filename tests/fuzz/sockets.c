/* The tables of /proc/PID/net, in which a program chooses the paths of its sockets. */
#include "sampler/sockets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (int is_unix = 0; size && is_unix < 2; is_unix++) {
        struct dfp_buffer address = {0};
        FILE *table = fmemopen((void *)data, size, "r");
        dfp_search_sockets(&address, table, 0, is_unix);
        fclose(table);
        dfp_buffer_free(&address);
    }
    return 0;
}
