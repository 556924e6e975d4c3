/* An ELF file in memory. It holds no descriptor and belongs to one thread. Read it inside a guard (guard.h).
 * A zeroed image is closed, and has no segments or sections. */
#pragma once

#include "base/array.h"
#include "base/cursor.h"
#include "symbols/cache.h"

#include <elfutils/libdw.h>
#include <gelf.h>
#include <sys/stat.h>

enum { DFP_BUILD_ID_MAX = 64 };

struct dfp_build_id {
    char hex[2 * DFP_BUILD_ID_MAX + 1]; /* "" when there is none */
};

/* The contents of a compressed section. */
struct dfp_inflated {
    GElf_Chdr packing;
    struct dfp_cursor packed;
    uint8_t *contents;
    struct dfp_cache_entry cached; /* if open, it owns the contents */
    char *cache_name;              /* NULL unless parts may still have to be fetched */
};

struct dfp_image {
    Elf *elf;
    const uint8_t *data;
    size_t size;
    bool is_mapped; /* and not a copy, which libelf makes of a file that cannot be mapped */
    GElf_Ehdr header;
    DFP_ARRAY(GElf_Phdr) segments;
    struct dfp_build_id build_id;
    DFP_ARRAY(struct dfp_inflated) inflated;
    const char *cache_folder;

    /* To tell whether the file has been written over. */
    char *path;
    struct stat status;
    size_t build_id_offset, build_id_len;
    uint64_t fingerprint;
    bool damaged;
};

struct dfp_build_id dfp_build_id_of(const void *bytes, size_t len);
/* The kernel and some formats keep only the first 20 bytes of an id. No id matches nothing. */
bool dfp_build_id_matches(const char *hex, const char *other_hex);

/* A descriptor for reading, or -errno. Devices and pipes are never opened. */
int dfp_open_regular(const char *path);

/* These give 0 or -errno; -ENOEXEC is a file that is not ELF. The descriptor stays the caller's. */
int dfp_image_open(struct dfp_image *image, const char *path);
int dfp_image_open_fd(struct dfp_image *image, int fd, const char *path);
int dfp_image_open_bytes(struct dfp_image *image, const void *bytes, size_t len);
/* An image that has only these sections. Their bytes are not copied, and must outlive it. */
int dfp_image_open_sections(struct dfp_image *image, const char *const *names,
                            const struct dfp_cursor *contents, size_t count);
void dfp_image_close(struct dfp_image *image);
const char *dfp_image_strerror(int rc);

/* Whether it is open and still holds what it held then. */
bool dfp_image_intact(const struct dfp_image *image);

/* The first of that type, or NULL. */
const GElf_Phdr *dfp_image_segment(const struct dfp_image *image, uint32_t type);
/* What to add to a file offset in this range of code to get its address. False when it holds no code. */
bool dfp_image_code_shift(const struct dfp_image *image, uint64_t file_offset, uint64_t len, uint64_t *shift);
/* False for a debug file, whose program headers no longer have the binary's file offsets. */
bool dfp_image_has_code(const struct dfp_image *image);
/* The bytes from an address to the end of its segment; a bad cursor when the file has none. */
struct dfp_cursor dfp_image_at(const struct dfp_image *image, uint64_t address);
/* Gives back the memory of a part of the file that will hardly be read again. */
void dfp_image_release(const struct dfp_image *image, const void *bytes, size_t len);

const char *dfp_image_section_name(const struct dfp_image *image, const GElf_Shdr *header);
/* NULL when there is none with contents. ".debug_x" also finds ".zdebug_x". `header` may be NULL. */
Elf_Scn *dfp_image_section(const struct dfp_image *image, const char *name, GElf_Shdr *header);
struct dfp_cursor dfp_image_section_bytes(const struct dfp_image *image, const char *name);
/* The same, inflated first if the section is compressed. */
struct dfp_cursor dfp_image_contents(struct dfp_image *image, const char *name);

/* From now on, large compressed sections come from the cache in this folder, which may be NULL and must
 * outlive the image. No byte of their contents may be read before it is fetched. */
void dfp_image_use_cache(struct dfp_image *image, const char *folder);
/* Takes any part of any section's contents. If the part cannot be had at all, the image is damaged. */
void dfp_image_fetch(struct dfp_image *image, struct dfp_cursor part);
/* Whether there is nothing to fetch. */
bool dfp_image_is_fetched(const struct dfp_image *image);
void dfp_image_fetch_all(struct dfp_image *image);

#define DFP_SHARED_LINK_SECTION ".gnu_debugaltlink"

/* Opens the DWARF with only the sections named in a NULL-terminated list, since libdw would inflate them all.
 * The others are hidden for good, and so is the link to a shared file, which libdw would follow without
 * checking the build id. The caller ends it before closing the image. */
Dwarf *dfp_image_dwarf(struct dfp_image *image, const char *const *sections);
