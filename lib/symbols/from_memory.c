#include "symbols/from_memory.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

enum { MAX_FILE_BYTES = 256 << 20, COMPARED_PLACES = 8, COMPARED_BYTES = 256 };

size_t dfp_read_memory(pid_t pid, uint64_t runtime_addr, void *bytes, size_t len)
{
    struct iovec ours = {bytes, len}, theirs = {(void *)runtime_addr, len};
    ssize_t count = process_vm_readv(pid, &ours, 1, &theirs, 1, 0);

    return count > 0 ? (size_t)count : 0;
}

/* A debugger or a probe may have patched a few instructions, so most places are enough. */
enum dfp_likeness dfp_compare_code(pid_t pid, uint64_t start, uint64_t end, const struct dfp_image *image,
                                   uint64_t bias)
{
    unsigned same = 0, other = 0, unreadable = 0;
    uint8_t bytes[COMPARED_BYTES];

    for (uint64_t place = 0; place < COMPARED_PLACES; place++) {
        uint64_t at = start + (end - start) / COMPARED_PLACES * place;
        struct dfp_cursor file = dfp_image_at(image, at - bias);
        size_t len = DFP_MIN(DFP_MIN(dfp_cursor_left(&file), end - at), sizeof bytes);
        if (!len || !memcmp(file.data, file.data + 1, len - 1)) /* padding would match any fresh page */
            continue;
        if (dfp_read_memory(pid, at, bytes, len) < len)
            unreadable++;
        else
            ++*(memcmp(bytes, file.data, len) ? &other : &same);
    }
    return same > 2 * other ? DFP_SAME_CODE : unreadable && !other ? DFP_UNREADABLE_CODE : DFP_OTHER_CODE;
}

/* ---- A file from its mappings ---- */

/* The run of mappings that make up one loaded file. */
struct loaded {
    const struct dfp_mapping *code;
    DFP_ARRAY(struct dfp_mapping) parts;
    bool holds_code, ended;
};

static void gather(const struct dfp_mapping *mapping, bool executable, void *context)
{
    struct loaded *loaded = context;
    const struct dfp_mapping *code = loaded->code;
    bool same_file = loaded->parts.len && mapping->inode == loaded->parts.items[0].inode &&
                     mapping->device == loaded->parts.items[0].device;

    if (loaded->ended || !mapping->inode)
        return;
    if (!same_file && loaded->holds_code) {
        loaded->ended = true;
        return;
    }
    if (!same_file)
        loaded->parts.len = 0;
    dfp_push(&loaded->parts, *mapping);
    loaded->holds_code |= executable && code->start - mapping->start < mapping->len &&
                          (!code->inode || code->inode == mapping->inode);
}

/* Backwards, so that where segments share a page of the file, the copy that was never written to is kept. */
static bool copy_parts(const struct loaded *loaded, struct dfp_buffer *elf)
{
    char *path = dfp_format("/proc/%d/mem", loaded->code->pid);
    int memory = open(path, O_RDONLY | O_CLOEXEC);
    uint64_t size = 0;

    free(path);
    dfp_each (part, &loaded->parts)
        size = DFP_MAX(size, part->file_offset + part->len);
    bool copied = memory >= 0 && size <= MAX_FILE_BYTES;
    if (copied) {
        memset(dfp_buffer_room(elf, size), 0, size);
        elf->len = size;
    }
    for (uint32_t i = loaded->parts.len; copied && i--;) {
        const struct dfp_mapping *part = &loaded->parts.items[i];
        /* The gaps between segments are mapped too, and may lie past the end of the file. */
        copied = pread(memory, elf->data + part->file_offset, part->len, (off_t)part->start) > 0 || i;
    }
    if (memory >= 0)
        close(memory);
    return copied;
}

/* Describes the dynamic symbols as sections. Their table is taken to end where the next one starts. */
static void find_exports(const struct dfp_image *image, uint64_t load_addr, Elf64_Shdr *symbols,
                         Elf64_Shdr *strings)
{
    const GElf_Phdr *dynamic = dfp_image_segment(image, PT_DYNAMIC);
    struct dfp_cursor entries = dfp_image_at(image, dynamic ? dynamic->p_vaddr : UINT64_MAX);
    uint64_t bias = image->header.e_type == ET_DYN ? load_addr : 0;
    dfp_u64_array tables = {0};

    for (uint64_t tag; (tag = dfp_cursor_u64(&entries)) != DT_NULL;) {
        uint64_t value = dfp_cursor_u64(&entries);
        /* glibc turns some of the addresses into run-time ones. */
        struct dfp_cursor table = dfp_image_at(image, value >= bias ? value - bias : value);
        uint64_t offset = table.bad ? 0 : (uint64_t)(table.data - image->data);
        if (tag == DT_STRSZ)
            strings->sh_size = value;
        if (tag == DT_SYMTAB)
            symbols->sh_offset = offset;
        if (tag == DT_STRTAB)
            strings->sh_offset = offset;
        if (tag == DT_STRTAB || tag == DT_VERSYM || tag == DT_GNU_HASH || tag == DT_HASH)
            dfp_push(&tables, offset);
    }
    dfp_each (offset, &tables)
        if (*offset > symbols->sh_offset &&
            (!symbols->sh_size || *offset - symbols->sh_offset < symbols->sh_size))
            symbols->sh_size = *offset - symbols->sh_offset;
    symbols->sh_size -= symbols->sh_size % sizeof(Elf64_Sym);
    dfp_array_free(&tables);
}

/* The file's own section headers are never loaded. */
static bool replace_sections(struct dfp_buffer *elf, uint64_t load_addr)
{
    enum { SYMBOLS = 1, STRINGS, NOTES, COUNT };
    Elf64_Shdr sections[COUNT] = {
        [SYMBOLS] = {.sh_type = SHT_DYNSYM, .sh_link = STRINGS, .sh_entsize = sizeof(Elf64_Sym)},
        [STRINGS] = {.sh_type = SHT_STRTAB}};
    Elf64_Ehdr *header = (Elf64_Ehdr *)elf->data;
    struct dfp_image image;

    if (elf->len < sizeof *header || header->e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    if (dfp_image_open_bytes(&image, elf->data, elf->len))
        return false;
    find_exports(&image, load_addr, &sections[SYMBOLS], &sections[STRINGS]);
    if (image.build_id_len) {
        size_t before_id = sizeof(Elf64_Nhdr) + sizeof ELF_NOTE_GNU;
        sections[NOTES] = (Elf64_Shdr){.sh_type = SHT_NOTE,
                                       .sh_offset = image.build_id_offset - before_id,
                                       .sh_size = before_id + image.build_id_len,
                                       .sh_addralign = 4};
    }
    dfp_image_close(&image);
    header->e_shoff = elf->len;
    header->e_shnum = COUNT;
    dfp_buffer_append(elf, sections, sizeof sections);
    return true;
}

static int rebuild(const struct loaded *loaded, struct dfp_buffer *elf)
{
    const struct dfp_mapping *first = loaded->parts.items;
    char magic[SELFMAG];

    if (!loaded->holds_code || dfp_read_memory(first->pid, first->start, magic, sizeof magic) < sizeof magic)
        return -EIO;
    if (first->file_offset || memcmp(magic, ELFMAG, sizeof magic) != 0)
        return -ENOEXEC;
    return copy_parts(loaded, elf) && replace_sections(elf, first->start) ? 0 : -EIO;
}

int dfp_elf_from_memory(const struct dfp_mapping *code, struct dfp_buffer *elf)
{
    struct loaded loaded = {.code = code};

    elf->len = 0;
    dfp_maps_visit(code->pid, gather, &loaded);
    int rc = rebuild(&loaded, elf);
    dfp_array_free(&loaded.parts);
    return rc;
}
