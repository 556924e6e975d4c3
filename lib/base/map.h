/* A hash map from a pair of 64-bit words to a 32-bit id, where 0 means absent. A zeroed map is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct dfp_map_entry {
    uint64_t a, b;
    uint32_t value;
    bool used;
};

struct dfp_map {
    struct dfp_map_entry *entries;
    size_t len, cap;
};

static inline uint64_t dfp_hash_pair(uint64_t a, uint64_t b)
{
    uint64_t h = (a ^ (a >> 32)) * 0x9e3779b97f4a7c15u + (b ^ (b >> 32)) * 0xc2b2ae3d27d4eb4fu;
    h = (h ^ (h >> 32)) * 0xd6e8feb86659fd93u;
    return h ^ (h >> 32);
}

uint64_t dfp_hash_bytes(const void *data, size_t len);

uint32_t dfp_map_get(const struct dfp_map *map, uint64_t a, uint64_t b);
/* The key's value, added as 0 when new. The pointer lasts until the map next changes. */
uint32_t *dfp_map_slot(struct dfp_map *map, uint64_t a, uint64_t b);
void dfp_map_remove(struct dfp_map *map, uint64_t a, uint64_t b);
void dfp_map_free(struct dfp_map *map);
