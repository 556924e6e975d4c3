#include "symbols/binary.h"

#include "base/clock.h"
#include "base/intern.h"
#include "base/memory.h"
#include "base/text.h"
#include "symbols/from_memory.h"
#include "symbols/guard.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <unistd.h>

#define DELETED_SUFFIX " (deleted)"

struct dfp_binaries {
    const struct dfp_symbol_options *options;
    const uint64_t *origin_ns;
    DFP_ARRAY(struct dfp_binary *) all;
    struct dfp_interner keys;
    DFP_ARRAY(struct dfp_binary *) by_key;
    DFP_ARRAY(struct dfp_binary *) fileless; /* the kernel, the vDSOs and the languages */
    struct dfp_map live_jits;                /* by pid: the id, plus 1 */
    DFP_ARRAY(struct dfp_binary *) spare_jits;
    struct dfp_interner interpreted_lines;
};

struct dfp_binaries *dfp_binaries_open(const struct dfp_symbol_options *options)
{
    struct dfp_binaries *binaries = dfp_alloc(1, sizeof *binaries);
    binaries->options = options;
    return binaries;
}

static void close_images(struct dfp_binary *binary)
{
    dfp_image_close(&binary->for_unwinding);
    dfp_image_close(&binary->for_naming);
}

static void free_binary(struct dfp_binary *binary)
{
    close_images(binary);
    dfp_jit_files_close(binary->jit_files);
    free(binary->path);
    free(binary);
}

void dfp_binaries_close(struct dfp_binaries *binaries)
{
    if (!binaries)
        return;
    dfp_each (binary, &binaries->all)
        free_binary(*binary);
    dfp_array_free(&binaries->all);
    dfp_array_free(&binaries->by_key);
    dfp_array_free(&binaries->fileless);
    dfp_interner_free(&binaries->keys);
    dfp_interner_free(&binaries->interpreted_lines);
    dfp_map_free(&binaries->live_jits);
    dfp_array_free(&binaries->spare_jits);
    free(binaries);
}

const struct dfp_symbol_options *dfp_binaries_options(const struct dfp_binaries *binaries)
{
    return binaries->options;
}

void dfp_binaries_set_origin(struct dfp_binaries *binaries, const uint64_t *origin_ns)
{
    binaries->origin_ns = origin_ns;
}

uint64_t dfp_binaries_origin(const struct dfp_binaries *binaries)
{
    return binaries->origin_ns ? *binaries->origin_ns : 0;
}

/* Takes the key. The slot lasts until the next call. */
static struct dfp_binary **slot_for(struct dfp_binaries *binaries, char *key)
{
    uint32_t id = dfp_intern(&binaries->keys, key, strlen(key));

    free(key);
    if (id >= binaries->by_key.len)
        dfp_resize(&binaries->by_key, id + 1);
    return &binaries->by_key.items[id];
}

static struct dfp_binary *new_binary(enum dfp_binary_kind kind, const char *path, pid_t pid)
{
    struct dfp_binary *binary = dfp_alloc(1, sizeof *binary);
    size_t len = strlen(path), suffix = strlen(DELETED_SUFFIX);

    if (len > suffix && !strcmp(path + len - suffix, DELETED_SUFFIX))
        len -= suffix;
    *binary = (struct dfp_binary){.kind = kind, .path = dfp_format("%.*s", (int)len, path), .pid = pid};
    return binary;
}

static struct dfp_binary *keep(struct dfp_binaries *binaries, struct dfp_binary *binary)
{
    binary->id = dfp_push(&binaries->all, binary);
    return binary;
}

static struct dfp_binary *find_fileless(struct dfp_binaries *binaries, enum dfp_binary_kind kind,
                                        const char *name)
{
    dfp_each (binary, &binaries->fileless)
        if ((*binary)->kind == kind && !strcmp((*binary)->path, name))
            return *binary;
    dfp_push(&binaries->fileless, keep(binaries, new_binary(kind, name, 0)));
    return *dfp_last(&binaries->fileless);
}

struct dfp_binary *dfp_binaries_kernel(struct dfp_binaries *binaries)
{
    return find_fileless(binaries, DFP_BINARY_KERNEL, "[kernel]");
}

struct dfp_location dfp_binaries_interpreted(struct dfp_binaries *binaries, const char *language,
                                             const struct dfp_interpreted_line *line)
{
    return (struct dfp_location){.binary = find_fileless(binaries, DFP_BINARY_INTERPRETED, language),
                                 .address = dfp_interpreted_address(&binaries->interpreted_lines, line),
                                 .kind = DFP_KIND_INTERPRETED};
}

static int open_bytes(struct dfp_binary *binary, const void *bytes, size_t len)
{
    int rc = dfp_image_open_bytes(&binary->for_unwinding, bytes, len);

    rc = rc ? rc : dfp_image_open_bytes(&binary->for_naming, bytes, len);
    if (rc)
        close_images(binary);
    else
        binary->build_id = binary->for_naming.build_id;
    return rc;
}

/* Every 64-bit process has the same vDSO, so ours stands for theirs. */
static struct dfp_binary *find_vdso(struct dfp_binaries *binaries, const struct dfp_mapping *mapping)
{
    const Elf64_Ehdr *ours = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    bool is_64_bit = mapping->start > UINT32_MAX;
    struct dfp_binary *vdso = find_fileless(binaries, DFP_BINARY_VDSO, is_64_bit ? "[vdso]" : "[vdso32]");

    if (vdso->error || vdso->for_unwinding.elf)
        return vdso;
    if (ours && is_64_bit)
        vdso->error = open_bytes(vdso, ours, ours->e_shoff + (size_t)ours->e_shnum * ours->e_shentsize);
    else
        vdso->error = -ENOENT;
    return vdso;
}

/* Device numbers are not compared: overlayfs and btrfs give stat() other ones than they give mappings. */
static bool is_mapped_file(const struct dfp_binary *binary, const struct dfp_mapping *mapping)
{
    const struct dfp_image *image = &binary->for_unwinding;

    if (mapping->build_id_len)
        return dfp_build_id_matches(binary->build_id.hex, image->build_id.hex);
    return !mapping->inode || image->status.st_ino == mapping->inode;
}

static int open_candidate(struct dfp_binary *binary, const struct dfp_mapping *mapping, const char *path)
{
    int fd = dfp_open_regular(path);
    if (fd < 0)
        return fd;

    int rc = dfp_image_open_fd(&binary->for_unwinding, fd, binary->path);
    if (!rc)
        rc = is_mapped_file(binary, mapping) ? dfp_image_open_fd(&binary->for_naming, fd, binary->path)
                                             : -ESTALE;
    close(fd);
    if (rc)
        close_images(binary);
    else
        binary->build_id = binary->for_naming.build_id;
    return rc;
}

static int open_from_memory(struct dfp_binary *binary, const struct dfp_mapping *mapping)
{
    struct dfp_build_id expected = binary->build_id;
    struct dfp_buffer elf = {0};
    int rc = dfp_elf_from_memory(mapping, &elf);

    rc = rc ? rc : open_bytes(binary, elf.data, elf.len);
    dfp_buffer_free(&elf);
    if (rc || !mapping->build_id_len || dfp_build_id_matches(expected.hex, binary->build_id.hex))
        return rc;
    close_images(binary);
    binary->build_id = expected;
    return -ESTALE;
}

/* A memfd has no path, but the process may still hold its descriptor. */
static int open_from_descriptors(struct dfp_binary *binary, const struct dfp_mapping *mapping)
{
    char *folder_path = dfp_format("/proc/%d/fd", mapping->pid), target[PATH_MAX];
    DIR *folder = opendir(folder_path);
    size_t len = strlen(binary->path);
    int error = -ENOENT;

    for (const struct dirent *entry; error && folder && (entry = readdir(folder));) {
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target) < (ssize_t)len ||
            memcmp(target, binary->path, len) != 0)
            continue;
        char *path = dfp_format("%s/%s", folder_path, entry->d_name);
        error = open_candidate(binary, mapping, path);
        free(path);
    }
    if (folder)
        closedir(folder);
    free(folder_path);
    return error;
}

/* The error is that of the plain path, which is the one that a user can act on, or else -ENOEXEC. */
static int open_file(struct dfp_binary *binary, const struct dfp_mapping *mapping)
{
    int error = open_candidate(binary, mapping, binary->path);
    if (!error || (!mapping->build_id_len && !mapping->inode)) /* no other file could be checked */
        return error;

    char *others[] = {dfp_format("/proc/%d/root%s", mapping->pid, binary->path),
                      dfp_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, mapping->pid, mapping->start,
                                 mapping->start + mapping->len),
                      dfp_format("/proc/%d/exe", mapping->pid)};
    for (size_t i = 0; i < DFP_COUNT(others); i++) {
        if (error && !open_candidate(binary, mapping, others[i]))
            error = 0;
        free(others[i]);
    }
    if (!error || (error == -ENOENT && !open_from_descriptors(binary, mapping)))
        return 0;
    int rc = error == -ENOEXEC ? error : open_from_memory(binary, mapping);
    return !rc || (rc == -ENOEXEC && !mapping->build_id_len) ? rc : error;
}

static struct dfp_binary *find_file(struct dfp_binaries *binaries, const struct dfp_mapping *mapping)
{
    struct dfp_binary *binary = new_binary(DFP_BINARY_FILE, mapping->path, mapping->pid);

    binary->build_id = dfp_build_id_of(mapping->build_id, DFP_MIN(mapping->build_id_len, 20));
    struct dfp_binary **slot =
        slot_for(binaries, mapping->build_id_len ? dfp_format("%s %s", binary->build_id.hex, binary->path)
                                                 : dfp_format("%ju:%ju %s", (uintmax_t)mapping->device,
                                                              (uintmax_t)mapping->inode, binary->path));
    struct dfp_binary *known = *slot;
    /* A JIT may map its file thousands of times, and it will not turn into an ELF file. */
    if (!known || (known->error != -ENOEXEC && !dfp_image_intact(&known->for_unwinding))) {
        binary->error = open_file(binary, mapping);
        if (!known || !binary->error || !known->error)
            return *slot = keep(binaries, binary);
    }
    free_binary(binary);
    return known;
}

static bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

static bool has_file(const char *path)
{
    return path[0] == '/' && !starts_with(path, "//") && !starts_with(path, "/dev/zero") &&
           !starts_with(path, "/anon_hugepage") && !starts_with(path, "/SYSV");
}

/* A pid's generated code is another binary after an exec, or once the pid has gone to another process. */
static struct dfp_binary *new_jit(struct dfp_binaries *binaries, pid_t pid)
{
    struct dfp_binary *jit = binaries->spare_jits.len ? binaries->spare_jits.items[--binaries->spare_jits.len]
                                                      : keep(binaries, new_binary(DFP_BINARY_JIT, "", pid));

    dfp_jit_files_close(jit->jit_files);
    *jit = (struct dfp_binary){jit->id, DFP_BINARY_JIT, jit->path, .pid = pid,
                               .jit_files = dfp_jit_files_open(pid)};
    *dfp_map_slot(&binaries->live_jits, (uint64_t)pid, 0) = jit->id + 1;
    return jit;
}

static struct dfp_binary *find_jit(struct dfp_binaries *binaries, pid_t pid)
{
    uint32_t place = dfp_map_get(&binaries->live_jits, (uint64_t)pid, 0);
    return place ? binaries->all.items[place - 1] : new_jit(binaries, pid);
}

struct dfp_binary *dfp_binaries_fork_jit(struct dfp_binaries *binaries, struct dfp_binary *parent, pid_t pid)
{
    struct dfp_binary *child = new_jit(binaries, pid);

    parent->in_use = true;
    child->parent = parent;
    child->forked_ns = dfp_now_ns();
    return child;
}

void dfp_binaries_end_jit(struct dfp_binaries *binaries, struct dfp_binary *jit)
{
    bool was_live = dfp_map_get(&binaries->live_jits, (uint64_t)jit->pid, 0) == jit->id + 1;

    if (was_live)
        dfp_map_remove(&binaries->live_jits, (uint64_t)jit->pid, 0);
    if (jit->in_use)
        dfp_jit_files_end(jit->jit_files);
    else if (was_live)
        dfp_push(&binaries->spare_jits, jit);
}

/* NULL when no file stands behind the mapping. */
static struct dfp_binary *find_mapped(struct dfp_binaries *binaries, const struct dfp_mapping *mapping)
{
    struct dfp_binary *binary = NULL;

    dfp_guard_begin();
    if (!strcmp(mapping->path, "[vdso]"))
        binary = find_vdso(binaries, mapping);
    else if (has_file(mapping->path))
        binary = find_file(binaries, mapping);
    dfp_guard_end();
    return binary;
}

struct dfp_binary *dfp_binaries_find_elf(struct dfp_binaries *binaries, const struct dfp_mapping *mapping)
{
    struct dfp_binary *binary = find_mapped(binaries, mapping);
    return binary && binary->kind == DFP_BINARY_FILE && !binary->error ? binary : NULL;
}

/* Runtimes put their code in files of their own, in shared memory, and even in a program's data. */
static bool holds_generated_code(const struct dfp_binary *binary, const struct dfp_mapping *mapping)
{
    uint64_t shift;

    if (binary->kind != DFP_BINARY_FILE)
        return false;
    if (!binary->error)
        return mapping->len &&
               !dfp_image_code_shift(&binary->for_unwinding, mapping->file_offset, mapping->len, &shift);
    return !mapping->build_id_len && (binary->error == -ENOEXEC || starts_with(mapping->path, "/memfd:") ||
                                      starts_with(mapping->path, "/dev/shm/"));
}

struct dfp_binary *dfp_binaries_find(struct dfp_binaries *binaries, const struct dfp_mapping *mapping)
{
    bool is_dump = dfp_is_jitdump(mapping->path);
    struct dfp_binary *binary = is_dump ? NULL : find_mapped(binaries, mapping);

    if (binary && !holds_generated_code(binary, mapping))
        return binary;
    binary = find_jit(binaries, mapping->pid);
    if (is_dump)
        dfp_jit_files_set_dump(binary->jit_files, mapping->path);
    return binary;
}
