#include "probes/code_file.h"

#include "base/memory.h"
#include "symbols/debug_file.h"
#include "symbols/guard.h"

enum { NOTE_STAPSDT = 3 };

static bool is_code(const struct dfp_image *image, uint64_t address)
{
    dfp_each (segment, &image->segments)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            address - segment->p_vaddr < segment->p_filesz)
            return true;
    return false;
}

/* A note holds the probe's address, that of the section .stapsdt.base, and the semaphore's, and then three
 * strings. If the section is elsewhere now, the file was moved by prelink, and the probe with it. */
static void read_probe(struct dfp_code_file *file, struct dfp_cursor note)
{
    GElf_Shdr base;
    struct dfp_static_probe probe = {.address = dfp_cursor_u64(&note)};
    uint64_t linked_base = dfp_cursor_u64(&note);
    uint64_t moved = dfp_image_section(file->image, ".stapsdt.base", &base) && linked_base
                         ? base.sh_addr - linked_base
                         : 0;

    probe.address += moved;
    probe.semaphore = dfp_cursor_u64(&note);
    probe.semaphore += probe.semaphore ? moved : 0;
    probe.provider = dfp_cursor_text(&note);
    probe.name = dfp_cursor_text(&note);
    probe.arguments = dfp_cursor_text(&note);
    if (!note.bad && is_code(file->image, probe.address))
        dfp_push(&file->probes, probe);
}

void dfp_code_file_init(struct dfp_code_file *file)
{
    dfp_guard_begin();
    struct dfp_cursor notes = dfp_image_section_bytes(file->image, ".note.stapsdt");
    while (!notes.bad && notes.pos < notes.len && file->image->header.e_machine == EM_X86_64) {
        uint64_t name_len = dfp_cursor_u32(&notes), len = dfp_cursor_u32(&notes),
                 type = dfp_cursor_u32(&notes);
        dfp_cursor_bytes(&notes, (name_len + 3) & ~UINT64_C(3));
        struct dfp_cursor note = dfp_cursor_slice(&notes, (len + 3) & ~UINT64_C(3));
        if (type == NOTE_STAPSDT)
            read_probe(file, note);
    }
    file->probes.len = dfp_guard_end() ? file->probes.len : 0;
}

void dfp_code_file_deinit(struct dfp_code_file *file)
{
    dfp_array_free(&file->probes);
    dfp_array_free(&file->functions);
    dfp_array_free(&file->imports);
    dfp_fde_table_deinit(&file->bounds);
    dfp_image_close(&file->debug_file);
    dfp_image_close(&file->packed_symbols);
}

static bool runs_other_code(const char *import)
{
    static const char *const starts[] = {"dlopen",  "dlmopen",     "execl", "execv",
                                         "fexecve", "posix_spawn", "popen"};

    for (size_t i = 0; i < DFP_COUNT(starts); i++)
        if (!strncmp(import, starts[i], strlen(starts[i])))
            return true;
    return !strcmp(import, "system");
}

static bool add_functions(struct dfp_code_file *file, const struct dfp_image *image, uint32_t table_type)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    GElf_Sym symbol;

    while (image->elf && (section = elf_nextscn(image->elf, section)))
        if (gelf_getshdr(section, &header) && header.sh_type == table_type)
            break;
    Elf_Data *symbols = section ? elf_getdata(section, NULL) : NULL;
    for (int i = 1; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        const char *name = type == STT_FUNC || type == STT_GNU_IFUNC
                               ? elf_strptr(image->elf, header.sh_link, symbol.st_name)
                               : NULL;
        if (name && symbol.st_shndx == SHN_UNDEF && table_type == SHT_DYNSYM)
            dfp_push(&file->imports, name);
        else if (name && *name && symbol.st_shndx != SHN_UNDEF && is_code(file->image, symbol.st_value))
            dfp_push(&file->functions, (struct dfp_function_symbol){name, symbol.st_value, symbol.st_size,
                                                                    GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
                                                                    type == STT_GNU_IFUNC});
    }
    return symbols;
}

void dfp_code_file_read_functions(struct dfp_code_file *file)
{
    const struct dfp_image *image = file->image;
    struct dfp_debug_search search = {.options = file->options,
                                      .path = file->path,
                                      .build_id = image->build_id.hex,
                                      .image = image,
                                      .pid = file->pid};

    if (file->has_read_functions || image->header.e_machine != EM_X86_64)
        return;
    file->has_read_functions = true;
    dfp_guard_begin();
    dfp_fde_table_init(&file->bounds, image);
    if (!dfp_image_section(image, ".debug_info", NULL))
        dfp_debug_file_find(&search, &file->debug_file);
    add_functions(file, image, SHT_DYNSYM);
    file->has_local_names = add_functions(file, image, SHT_SYMTAB) ||
                            add_functions(file, &file->debug_file, SHT_SYMTAB) ||
                            (dfp_debug_file_unpack(image, &file->packed_symbols) &&
                             add_functions(file, &file->packed_symbols, SHT_SYMTAB));
    file->functions.len = dfp_guard_end() ? file->functions.len : 0;
}

bool dfp_code_file_runs_other_code(struct dfp_code_file *file)
{
    dfp_code_file_read_functions(file);
    dfp_each (import, &file->imports)
        if (runs_other_code(*import))
            return true;
    return false;
}

bool dfp_code_file_function_at(const struct dfp_code_file *file, uint64_t address, struct dfp_fde *bounds)
{
    if (file->has_read_functions && dfp_fde_find(&file->bounds, address, bounds))
        return true;
    dfp_each (function, &file->functions) {
        if (address - function->start < function->size) {
            *bounds = (struct dfp_fde){.start = function->start, .end = function->start + function->size};
            return true;
        }
    }
    return false;
}

uint64_t dfp_code_file_offset(const struct dfp_code_file *file, uint64_t address)
{
    dfp_each (segment, &file->image->segments)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return address - segment->p_vaddr + segment->p_offset;
    return 0;
}

bool dfp_point_names_probe(const struct dfp_point *point, const struct dfp_static_probe *probe)
{
    const char *written = point->probe, *name = probe->name;

    if (!written || strcmp(point->provider, probe->provider) != 0)
        return false;
    for (; *written && (*written == *name || (*written == '-' && !strncmp(name, "__", 2))); written++)
        name += *written == *name ? 1 : 2;
    return !*written && !*name;
}
