/* A folder of bytes that are slow to make, such as inflated debug data. An entry's name says all that its
 * bytes depend on, so entries never go stale. They are read block by block as they are needed, and each block
 * is checked. Any failure only means that the caller makes the bytes again. It can block on the disk. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { DFP_CACHE_LIMIT_BYTES = 256 << 20, DFP_CACHE_ENTRY_LIMIT_BYTES = 64 << 20 };

/* A zeroed entry is closed. */
struct dfp_cache_entry {
    uint8_t *data; /* only what has been loaded is valid, or takes memory */
    size_t len;
    int fd;
    uint32_t seed, *sums;
    bool *loaded;
};

/* The usual folder, as a new string; NULL when the environment names none. */
char *dfp_cache_default_folder(void);

/* `folder` may be NULL. It is used only if it is this user's, and no one else can write to it. */
bool dfp_cache_open(struct dfp_cache_entry *entry, const char *folder, const char *name);
/* Makes a part of `data` valid. False when the part is damaged, or not within the entry. */
bool dfp_cache_load(struct dfp_cache_entry *entry, size_t offset, size_t len);
void dfp_cache_close(struct dfp_cache_entry *entry);

/* Adds or replaces an entry, and removes those that were used longest ago to make room for it. */
bool dfp_cache_store(const char *folder, const char *name, const void *bytes, size_t len);
