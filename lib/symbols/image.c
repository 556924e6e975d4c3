#include "symbols/image.h"

#include "base/buffer.h"
#include "base/map.h"
#include "base/memory.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/user.h>
#include <unistd.h>
#include <zstd.h>

enum {
    KERNEL_BUILD_ID_DIGITS = 40,
    COMPRESSED_WITH_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    MAX_INFLATION = 1024,
    LEAST_CACHED_BYTES = 64 << 10,
};

struct dfp_build_id dfp_build_id_of(const void *bytes, size_t len)
{
    struct dfp_build_id id = {""};

    for (size_t i = 0; i < DFP_MIN(len, DFP_BUILD_ID_MAX); i++)
        snprintf(id.hex + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
    return id;
}

bool dfp_build_id_matches(const char *hex, const char *other_hex)
{
    return *hex && !strncasecmp(hex, other_hex, KERNEL_BUILD_ID_DIGITS);
}

int dfp_open_regular(const char *path)
{
    struct stat status;

    if (stat(path, &status))
        return -errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? -EISDIR : -ENOEXEC;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return fd < 0 ? -errno : fd;
}

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static uint64_t fingerprint(const struct dfp_image *image)
{
    return dfp_hash_pair(dfp_hash_bytes(image->data, DFP_MIN(image->size, sizeof(Elf64_Ehdr))),
                         dfp_hash_bytes(image->data + image->build_id_offset, image->build_id_len));
}

static void read_build_id(struct dfp_image *image)
{
    const void *id;
    ssize_t len = dwelf_elf_gnu_build_id(image->elf, &id);

    if (len <= 0)
        return;
    image->build_id = dfp_build_id_of(id, (size_t)len);
    size_t offset = (uintptr_t)id - (uintptr_t)image->data;
    if (offset < image->size && (size_t)len <= image->size - offset) {
        image->build_id_offset = offset;
        image->build_id_len = (size_t)len;
    }
}

int dfp_image_open_fd(struct dfp_image *image, int fd, const char *path)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    size_t segments = 0;
    GElf_Phdr segment;

    pthread_once(&once, start_libelf);
    *image = (struct dfp_image){.elf = elf_begin(fd, ELF_C_READ_MMAP, NULL)};
    if (elf_kind(image->elf) == ELF_K_ELF && gelf_getehdr(image->elf, &image->header)) {
        /* Only a mapped file has its bytes at hand before they are asked for. */
        const char *identity = elf_getident(image->elf, NULL);
        image->data = (const uint8_t *)elf_rawfile(image->elf, &image->size);
        image->is_mapped = (const uint8_t *)identity == image->data;
    }
    if (!image->data || fstat(fd, &image->status)) {
        dfp_image_close(image);
        return -ENOEXEC;
    }
    elf_cntl(image->elf, ELF_C_FDDONE);
    elf_getphdrnum(image->elf, &segments);
    for (size_t i = 0; i < segments && gelf_getphdr(image->elf, (int)i, &segment); i++)
        dfp_push(&image->segments, segment);
    read_build_id(image);
    image->path = dfp_format("%s", path);
    image->fingerprint = fingerprint(image);
    /* The kernel has mapped far more than was read, and most libraries are never sampled. */
    dfp_image_release(image, image->data, image->size);
    return 0;
}

int dfp_image_open(struct dfp_image *image, const char *path)
{
    int fd = dfp_open_regular(path);

    *image = (struct dfp_image){0};
    if (fd < 0)
        return fd;
    int rc = dfp_image_open_fd(image, fd, path);
    close(fd);
    return rc;
}

/* elf_memory would let libelf write into the bytes; a file of their own makes every image alike. */
int dfp_image_open_bytes(struct dfp_image *image, const void *bytes, size_t len)
{
    int fd = memfd_create("dfprof-image", MFD_CLOEXEC);

    *image = (struct dfp_image){0};
    if (fd < 0)
        return -errno;
    int rc = write(fd, bytes, len) == (ssize_t)len ? dfp_image_open_fd(image, fd, "") : -EIO;
    close(fd);
    return rc;
}

void dfp_image_close(struct dfp_image *image)
{
    elf_end(image->elf);
    dfp_each (section, &image->inflated) {
        if (!section->cached.data)
            free(section->contents);
        dfp_cache_close(&section->cached);
        free(section->cache_name);
    }
    dfp_array_free(&image->inflated);
    dfp_array_free(&image->segments);
    free(image->path);
    *image = (struct dfp_image){0};
}

const char *dfp_image_strerror(int rc)
{
    return rc == -ENOEXEC ? "not an ELF file" : strerror(-rc);
}

bool dfp_image_intact(const struct dfp_image *image)
{
    const struct stat *then = &image->status;
    struct stat now;

    if (!image->elf || image->damaged || fingerprint(image) != image->fingerprint)
        return false;
    if (image->build_id_len || stat(image->path, &now) || now.st_ino != then->st_ino ||
        now.st_dev != then->st_dev)
        return true;
    return now.st_size == then->st_size && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

const GElf_Phdr *dfp_image_segment(const struct dfp_image *image, uint32_t type)
{
    dfp_each (segment, &image->segments)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

/* lld and mold let segments share a page of the file, so the offset alone does not tell the segment. */
bool dfp_image_code_shift(const struct dfp_image *image, uint64_t file_offset, uint64_t len, uint64_t *shift)
{
    uint64_t most_shared = 0;

    dfp_each (segment, &image->segments) {
        uint64_t from = DFP_MAX(file_offset, segment->p_offset);
        uint64_t to = DFP_MIN(file_offset + len, segment->p_offset + segment->p_filesz);
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && to > from && to - from > most_shared) {
            most_shared = to - from;
            *shift = segment->p_vaddr - segment->p_offset;
        }
    }
    return most_shared;
}

bool dfp_image_has_code(const struct dfp_image *image)
{
    return dfp_image_section(image, ".text", NULL);
}

struct dfp_cursor dfp_image_at(const struct dfp_image *image, uint64_t address)
{
    dfp_each (segment, &image->segments) {
        uint64_t skip = address - segment->p_vaddr;
        if (segment->p_type != PT_LOAD || segment->p_offset >= image->size)
            continue;
        uint64_t held = DFP_MIN(segment->p_filesz, image->size - segment->p_offset);
        if (skip < held)
            return (struct dfp_cursor){.data = image->data + segment->p_offset + skip, .len = held - skip};
    }
    return (struct dfp_cursor){.bad = true};
}

const char *dfp_image_section_name(const struct dfp_image *image, const GElf_Shdr *header)
{
    size_t names;
    const char *name =
        elf_getshdrstrndx(image->elf, &names) ? NULL : elf_strptr(image->elf, names, header->sh_name);
    return name ? name : "";
}

static bool is_section(const char *name, const char *wanted)
{
    return !strcmp(name, wanted) || (!strncmp(name, ".zdebug", 7) && !strcmp(name + 2, wanted + 1));
}

Elf_Scn *dfp_image_section(const struct dfp_image *image, const char *name, GElf_Shdr *header)
{
    GElf_Shdr unwanted;

    header = header ? header : &unwanted;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS && header->sh_size &&
            is_section(dfp_image_section_name(image, header), name))
            return section;
    return NULL;
}

struct dfp_cursor dfp_image_section_bytes(const struct dfp_image *image, const char *name)
{
    Elf_Data *data = elf_getdata(dfp_image_section(image, name, NULL), NULL);

    if (!data || !data->d_buf)
        return (struct dfp_cursor){.bad = true};
    return (struct dfp_cursor){.data = data->d_buf, .len = data->d_size};
}

/* libelf would take three times as long over zlib, and knows zstd only from 0.189 and when built for it. */
static bool unpack(const struct dfp_image *image, const struct dfp_inflated *section)
{
    struct dfp_cursor packed = section->packed;
    size_t len = section->packing.ch_size;
    bool unpacked = false;

    if (section->packing.ch_type == COMPRESSED_WITH_ZSTD) {
        unpacked = ZSTD_decompress(section->contents, len, packed.data, packed.len) == len;
    } else if (section->packing.ch_type == ELFCOMPRESS_ZLIB) {
        struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
        unpacked = inflater && !libdeflate_zlib_decompress(inflater, packed.data, packed.len,
                                                           section->contents, len, NULL);
        libdeflate_free_decompressor(inflater);
    }
    dfp_image_release(image, packed.data, packed.len);
    return unpacked;
}

void dfp_image_release(const struct dfp_image *image, const void *bytes, size_t len)
{
    uintptr_t start = ((uintptr_t)bytes + PAGE_SIZE - 1) & PAGE_MASK,
              end = ((uintptr_t)bytes + len) & PAGE_MASK;

    if (image->is_mapped && start < end && start >= (uintptr_t)image->data &&
        end <= (uintptr_t)image->data + image->size)
        madvise((void *)start, end - start, MADV_DONTNEED);
}

static void replace_contents(Elf_Scn *section, const void *contents, size_t len)
{
    Elf_Data *data = elf_getdata(section, NULL);
    Elf_Data *raw = elf_rawdata(section, NULL); /* what newer versions of libdw read */

    if (!data)
        return;
    data->d_buf = (void *)contents;
    data->d_size = len;
    data->d_type = ELF_T_BYTE;
    if (raw)
        *raw = *data;
}

/* Files with one build id can differ in their debug data, as before and after dwz, so the file counts too. */
static char *cache_name_of(const struct dfp_image *image, Elf_Scn *section)
{
    const struct stat *file = &image->status;

    return dfp_format("%.40s-%jx-%jx-%jx-%jx.%lx-%zu", image->build_id.hex, (uintmax_t)file->st_dev,
                      (uintmax_t)file->st_ino, (uintmax_t)file->st_size, (uintmax_t)file->st_ctim.tv_sec,
                      file->st_ctim.tv_nsec, elf_ndxscn(section));
}

static bool open_cached(const struct dfp_image *image, struct dfp_inflated *section)
{
    if (dfp_cache_open(&section->cached, image->cache_folder, section->cache_name) &&
        section->cached.len == section->packing.ch_size) {
        free(section->contents);
        section->contents = section->cached.data;
    } else {
        dfp_cache_close(&section->cached);
    }
    return section->cached.data;
}

static bool get_contents(const struct dfp_image *image, struct dfp_inflated *section)
{
    size_t len = section->packing.ch_size;

    if (section->cache_name && open_cached(image, section))
        return true;
    if (!(section->contents = malloc(len)) || !unpack(image, section))
        return false;
    /* Little of it will be read, so the memory is given up for the new entry. */
    if (section->cache_name &&
        dfp_cache_store(image->cache_folder, section->cache_name, section->contents, len))
        open_cached(image, section);
    return true;
}

static void inflate(struct dfp_image *image, Elf_Scn *section, GElf_Shdr *header)
{
    size_t skip = gelf_fsize(image->elf, ELF_T_CHDR, 1, EV_CURRENT);
    struct dfp_inflated inflated = {0};

    if (!gelf_getchdr(section, &inflated.packing))
        return;
    Elf_Data *data = elf_getdata(section, NULL);
    size_t len = inflated.packing.ch_size;
    inflated.packed = (struct dfp_cursor){.data = (uint8_t *)data->d_buf + skip, .len = data->d_size - skip};
    if (image->cache_folder && image->build_id_len && len >= LEAST_CACHED_BYTES)
        inflated.cache_name = cache_name_of(image, section);
    bool has_contents = len / MAX_INFLATION < data->d_size && get_contents(image, &inflated);
    if (!inflated.cached.data) {
        free(inflated.cache_name);
        inflated.cache_name = NULL;
    }
    if (!has_contents) {
        free(inflated.contents);
        return;
    }
    dfp_push(&image->inflated, inflated);
    replace_contents(section, inflated.contents, len);
    header->sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
}

void dfp_image_use_cache(struct dfp_image *image, const char *folder)
{
    image->cache_folder = folder;
}

static void fetch(struct dfp_image *image, struct dfp_inflated *section, size_t offset, size_t len)
{
    if (!section->cache_name || dfp_cache_load(&section->cached, offset, len))
        return;
    if (unpack(image, section))
        dfp_cache_store(image->cache_folder, section->cache_name, section->contents, section->cached.len);
    else
        image->damaged = true;
    free(section->cache_name);
    section->cache_name = NULL;
}

void dfp_image_fetch(struct dfp_image *image, struct dfp_cursor part)
{
    dfp_each (section, &image->inflated) {
        size_t offset = (uintptr_t)part.data + part.pos - (uintptr_t)section->contents;
        if (offset < section->cached.len)
            fetch(image, section, offset, DFP_MIN(dfp_cursor_left(&part), section->cached.len - offset));
    }
}

bool dfp_image_is_fetched(const struct dfp_image *image)
{
    dfp_each (section, &image->inflated)
        if (section->cache_name)
            return false;
    return true;
}

void dfp_image_fetch_all(struct dfp_image *image)
{
    dfp_each (section, &image->inflated) {
        fetch(image, section, 0, section->cached.len);
        free(section->cache_name);
        section->cache_name = NULL;
    }
}

struct dfp_cursor dfp_image_contents(struct dfp_image *image, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = dfp_image_section(image, name, &header);

    if (section && header.sh_flags & SHF_COMPRESSED) {
        inflate(image, section, &header);
        gelf_update_shdr(section, &header);
    }
    return dfp_image_section_bytes(image, name);
}

/* The file gives each section one byte, which its contents then replace. */
int dfp_image_open_sections(struct dfp_image *image, const char *const *names,
                            const struct dfp_cursor *contents, size_t count)
{
    enum { NAMES = 1, FIRST };
    Elf64_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                         .e_version = EV_CURRENT,
                         .e_shoff = sizeof header,
                         .e_shentsize = sizeof(Elf64_Shdr),
                         .e_shnum = (Elf64_Half)(FIRST + count),
                         .e_shstrndx = NAMES};
    size_t table_bytes = header.e_shnum * sizeof(Elf64_Shdr);
    Elf64_Shdr *sections = dfp_alloc(table_bytes, 1);
    struct dfp_buffer file = {0}, strings = {0};

    dfp_buffer_append(&strings, "", 1);
    for (size_t i = 0; i < count; i++) {
        sections[FIRST + i] = (Elf64_Shdr){(Elf64_Word)strings.len, SHT_PROGBITS, .sh_size = 1};
        dfp_buffer_append(&strings, names[i], strlen(names[i]) + 1);
    }
    sections[NAMES] =
        (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = sizeof header + table_bytes, .sh_size = strings.len};
    dfp_buffer_append(&file, &header, sizeof header);
    dfp_buffer_append(&file, sections, table_bytes);
    dfp_buffer_append(&file, strings.data, strings.len);
    int rc = dfp_image_open_bytes(image, file.data, file.len);
    for (size_t i = 0; !rc && i < count; i++)
        replace_contents(elf_getscn(image->elf, FIRST + i), contents[i].data, dfp_cursor_left(&contents[i]));
    dfp_buffer_free(&file);
    dfp_buffer_free(&strings);
    free(sections);
    return rc;
}

Dwarf *dfp_image_dwarf(struct dfp_image *image, const char *const *sections)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        const char *name = gelf_getshdr(section, &header) ? dfp_image_section_name(image, &header) : "";
        const char *const *wanted = sections;
        if (!strstr(name, "debug_") && strcmp(name, DFP_SHARED_LINK_SECTION) != 0)
            continue;
        while (*wanted && !is_section(name, *wanted))
            wanted++;
        if (*wanted)
            inflate(image, section, &header);
        else
            header.sh_type = SHT_NOBITS;
        gelf_update_shdr(section, &header);
    }
    return dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
}
