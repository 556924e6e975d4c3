/* Names for generated code, from the /tmp/perf-PID.map to which a JIT appends "START SIZE name" lines. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct dfp_jit_map;

/* Open it while the process lives, to learn which /tmp and which pid it has. The file need not exist yet. */
struct dfp_jit_map *dfp_jit_map_open(pid_t pid);
void dfp_jit_map_close(struct dfp_jit_map *map);
/* As the process sees it. */
const char *dfp_jit_map_path(const struct dfp_jit_map *map);
/* Reads what has been added, and gives the latest name for the address or NULL. It lasts as long as the map.
 */
const char *dfp_jit_map_find(struct dfp_jit_map *map, uint64_t runtime_addr);
