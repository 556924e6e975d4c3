/* A file holds the length, a CRC-32 for each block, and the bytes. Each sum also covers the entry's name and
 * length and the block's place, so a block is good nowhere else. */
#include "symbols/cache.h"

#include "base/array.h"
#include "base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* It changes with the layout. Files without the suffix are never removed. */
#define SUFFIX ".dfcache"
#define FILE_NAME "%s.1" SUFFIX
#define UNFINISHED "unfinished" SUFFIX

enum { BLOCK_BYTES = 4096, LEAST_FREE_BYTES = 1 << 30, FRESH_SECONDS = 3600 };

char *dfp_cache_default_folder(void)
{
    const char *base = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");

    if (base && *base == '/')
        return dfp_format("%s/dfprof", base);
    return home && *home == '/' ? dfp_format("%s/.cache/dfprof", home) : NULL;
}

/* Under sudo, HOME may still be the user's, who could not remove what root made there. */
static void make_folder(const char *path, int parents)
{
    char *parent = dfp_format("%s", path), *slash = strrchr(parent, '/');
    struct stat status;

    if (slash) {
        slash[slash == parent] = '\0';
        if (parents && access(parent, F_OK) < 0)
            make_folder(parent, parents - 1);
        if (stat(parent, &status) == 0 && (status.st_uid == geteuid() || status.st_mode & S_ISVTX))
            mkdir(path, 0700);
    }
    free(parent);
}

static int open_private(int folder, const char *name, mode_t type, struct stat *status)
{
    int fd =
        openat(folder, name,
               O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | (type == S_IFDIR ? O_DIRECTORY : O_NOFOLLOW));

    if (fd < 0 || (fstat(fd, status) == 0 && (status->st_mode & S_IFMT) == type &&
                   status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH))))
        return fd;
    close(fd);
    return -1;
}

static int open_folder(const char *path)
{
    struct stat status;
    return path ? open_private(AT_FDCWD, path, S_IFDIR, &status) : -1;
}

static size_t blocks_in(size_t len)
{
    return (len + BLOCK_BYTES - 1) / BLOCK_BYTES;
}

static size_t head_bytes(size_t len)
{
    return sizeof(uint64_t) + blocks_in(len) * sizeof(uint32_t);
}

static uint32_t seed_of(const char *name, size_t len)
{
    return libdeflate_crc32((uint32_t)len, name, strlen(name));
}

static uint32_t sum_of(uint32_t seed, const uint8_t *data, size_t len, size_t block)
{
    return libdeflate_crc32(seed + (uint32_t)block, data + block * BLOCK_BYTES,
                            DFP_MIN(len - block * BLOCK_BYTES, BLOCK_BYTES));
}

static bool read_at(int fd, void *bytes, size_t len, size_t offset)
{
    return pread(fd, bytes, len, (off_t)offset) == (ssize_t)len;
}

/* ---- Reading ---- */

static bool read_head(struct dfp_cache_entry *entry, const char *name, const struct stat *status)
{
    uint64_t len;

    if (!read_at(entry->fd, &len, sizeof len, 0) || !len || len > DFP_CACHE_ENTRY_LIMIT_BYTES ||
        (uint64_t)status->st_size != head_bytes(len) + len)
        return false;
    void *data = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return false;
    madvise(data, len, MADV_NOHUGEPAGE);
    *entry = (struct dfp_cache_entry){data,
                                      len,
                                      entry->fd,
                                      seed_of(name, len),
                                      dfp_alloc(blocks_in(len), sizeof *entry->sums),
                                      dfp_alloc(blocks_in(len), sizeof *entry->loaded)};
    /* Sums that cannot be read stay zero, and fail like damaged ones. */
    read_at(entry->fd, entry->sums, blocks_in(len) * sizeof *entry->sums, sizeof len);
    return true;
}

bool dfp_cache_open(struct dfp_cache_entry *entry, const char *folder_path, const char *name)
{
    int folder = open_folder(folder_path);
    struct stat status;

    *entry = (struct dfp_cache_entry){0};
    if (folder < 0)
        return false;
    char *file = dfp_format(FILE_NAME, name);
    entry->fd = open_private(folder, file, S_IFREG, &status);
    free(file);
    close(folder);
    if (entry->fd < 0)
        return false;
    if (!read_head(entry, name, &status))
        close(entry->fd);
    else if (time(NULL) - status.st_mtime > FRESH_SECONDS)
        futimens(entry->fd, NULL);
    return entry->data;
}

bool dfp_cache_load(struct dfp_cache_entry *entry, size_t offset, size_t len)
{
    if (offset > entry->len || len > entry->len - offset)
        return false;
    for (size_t block = offset / BLOCK_BYTES, end = blocks_in(offset + len); block < end; block++) {
        size_t past = block, start = block * BLOCK_BYTES;
        while (past < end && !entry->loaded[past])
            past++;
        if (past > block &&
            !read_at(entry->fd, entry->data + start, DFP_MIN(past * BLOCK_BYTES, entry->len) - start,
                     head_bytes(entry->len) + start))
            return false;
        for (; block < past; block++) {
            if (sum_of(entry->seed, entry->data, entry->len, block) != entry->sums[block])
                return false;
            entry->loaded[block] = true;
        }
    }
    return true;
}

void dfp_cache_close(struct dfp_cache_entry *entry)
{
    if (entry->data) {
        munmap(entry->data, entry->len);
        close(entry->fd);
    }
    free(entry->sums);
    free(entry->loaded);
    *entry = (struct dfp_cache_entry){0};
}

/* ---- Writing ---- */

struct stored {
    char name[NAME_MAX + 1];
    time_t used;
    uint64_t bytes;
};

static int by_last_use(const void *left, const void *right)
{
    const struct stored *a = left, *b = right;
    return DFP_ORDER(b->used, a->used);
}

static bool make_room(DIR *folder, uint64_t bytes)
{
    DFP_ARRAY(struct stored) files = {0};
    struct statvfs disk;
    struct stat status;
    bool made = true;

    /* The last of a disk's room is the host's. */
    if (fstatvfs(dirfd(folder), &disk) < 0 || disk.f_bavail * disk.f_frsize < LEAST_FREE_BYTES + bytes)
        return false;
    for (const struct dirent *file; (file = readdir(folder));) {
        const char *dot = strrchr(file->d_name, '.');
        if (!dot || strcmp(dot, SUFFIX) != 0 ||
            fstatat(dirfd(folder), file->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        dfp_push(&files, (struct stored){.used = status.st_mtime, .bytes = (uint64_t)status.st_size});
        snprintf(dfp_last(&files)->name, sizeof files.items->name, "%s", file->d_name);
    }
    dfp_sort(&files, by_last_use);
    dfp_each (file, &files)
        if ((bytes += file->bytes) > DFP_CACHE_LIMIT_BYTES)
            made &= unlinkat(dirfd(folder), file->name, 0) == 0 || errno == ENOENT;
    dfp_array_free(&files);
    return made;
}

/* There is no fsync: after a crash, the sums tell what did not reach the disk. */
static bool write_entry(int folder, const char *name, const uint8_t *bytes, uint64_t len)
{
    int fd = openat(folder, UNFINISHED, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;

    uint32_t *sums = dfp_alloc(blocks_in(len), sizeof *sums), seed = seed_of(name, len);
    for (size_t block = 0; block < blocks_in(len); block++)
        sums[block] = sum_of(seed, bytes, len, block);
    struct iovec parts[] = {{&len, sizeof len}, {sums, blocks_in(len) * sizeof *sums}, {(void *)bytes, len}};
    char *file = dfp_format(FILE_NAME, name);
    bool written = writev(fd, parts, DFP_COUNT(parts)) == (ssize_t)(head_bytes(len) + len);
    written = close(fd) == 0 && written && renameat(folder, UNFINISHED, folder, file) == 0;
    if (!written)
        unlinkat(folder, UNFINISHED, 0);
    free(file);
    free(sums);
    return written;
}

bool dfp_cache_store(const char *folder_path, const char *name, const void *bytes, size_t len)
{
    if (!folder_path || !len || len > DFP_CACHE_ENTRY_LIMIT_BYTES)
        return false;
    make_folder(folder_path, 1);
    int fd = open_folder(folder_path);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    /* One writes at a time, and the others do without, as when all the ranks of a job start at once. */
    bool stored = folder && flock(fd, LOCK_EX | LOCK_NB) == 0;

    if (stored) {
        unlinkat(fd, UNFINISHED, 0);
        stored = make_room(folder, head_bytes(len) + len) && write_entry(fd, name, bytes, len);
    }
    if (folder)
        closedir(folder);
    else if (fd >= 0)
        close(fd);
    return stored;
}
