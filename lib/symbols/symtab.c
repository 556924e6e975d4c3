#include "symbols/symtab.h"

#include "base/memory.h"
#include "symbols/demangle.h"
#include "symbols/sorted.h"

/* How many symbols back to look for one that encloses the labels inside it. */
enum { MAX_NESTED_SYMBOLS = 32, MAX_ALIASES = 64 };

static void add_symbol(struct dfp_symtab *table, const struct dfp_image *image, const GElf_Sym *symbol,
                       const char *name, bool complete)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    uint64_t size = symbol->st_size;
    GElf_Shdr home;

    bool wanted = table->of_variables ? type == STT_OBJECT && size
                                      : type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
    if (!wanted || symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
        return;
    if (!size || type == STT_NOTYPE) {
        if (!gelf_getshdr(elf_getscn(image->elf, symbol->st_shndx), &home) ||
            !(home.sh_flags & SHF_EXECINSTR) || symbol->st_value - home.sh_addr >= home.sh_size)
            return;
        size = size ? size : home.sh_addr + home.sh_size - symbol->st_value;
    }
    dfp_push(&table->symbols, (struct dfp_symbol){.start = symbol->st_value,
                                                  .name = name,
                                                  .size = (uint32_t)DFP_MIN(size, UINT32_MAX),
                                                  .binding = GELF_ST_BIND(symbol->st_info),
                                                  .sized = symbol->st_size,
                                                  .is_function = type != STT_NOTYPE,
                                                  .complete = complete});
}

/* The symbols of a table, and their names. One check of the names' end spares a visit to each. */
static Elf_Data *open_table(const struct dfp_image *image, uint32_t section_type, struct dfp_cursor *names)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;

    while ((section = elf_nextscn(image->elf, section)))
        if (gelf_getshdr(section, &header) && header.sh_type == section_type)
            break;
    Elf_Data *strings = section ? elf_getdata(elf_getscn(image->elf, header.sh_link), NULL) : NULL;
    if (!strings || !strings->d_size || !strings->d_buf || ((char *)strings->d_buf)[strings->d_size - 1])
        return NULL;
    *names = (struct dfp_cursor){.data = strings->d_buf, .len = strings->d_size};
    return elf_getdata(section, NULL);
}

bool dfp_symtab_add(struct dfp_symtab *table, const struct dfp_image *image, uint32_t section_type)
{
    struct dfp_cursor names;
    Elf_Data *symbols = open_table(image, section_type, &names);
    GElf_Sym symbol;

    if (!symbols)
        return false;
    for (int i = 1; gelf_getsym(symbols, i, &symbol); i++)
        if (symbol.st_name && symbol.st_name < names.len)
            add_symbol(table, image, &symbol, (const char *)names.data + symbol.st_name,
                       section_type == SHT_SYMTAB);
    dfp_image_release(image, symbols->d_buf, symbols->d_size);
    table->sorted = false;
    return true;
}

/* The run of exports that could have a name, by .gnu.hash. Without that table, it is all of them. */
static void narrow_exports(const struct dfp_image *image, const char *name, uint32_t *first, uint32_t *last)
{
    struct dfp_cursor table = dfp_image_section_bytes(image, ".gnu.hash");
    uint32_t buckets = dfp_cursor_u32(&table), first_hashed = dfp_cursor_u32(&table), hash = 5381;
    uint64_t filter_words = dfp_cursor_u32(&table);

    dfp_cursor_bytes(&table,
                     sizeof(uint32_t) + filter_words * gelf_fsize(image->elf, ELF_T_ADDR, 1, EV_CURRENT));
    struct dfp_cursor bucket = dfp_cursor_slice(&table, buckets * sizeof(uint32_t));
    if (table.bad || !buckets)
        return;
    for (; *name; name++)
        hash = hash * 33 + (uint8_t)*name;
    dfp_cursor_bytes(&bucket, hash % buckets * sizeof(uint32_t));
    *first = *last = dfp_cursor_u32(&bucket);
    dfp_cursor_bytes(&table, (*first - first_hashed) * sizeof(uint32_t));
    while (*first && !(dfp_cursor_u32(&table) & 1) && !table.bad) /* the lowest bit ends a chain */
        ++*last;
}

bool dfp_find_export(const struct dfp_image *image, const char *name, uint64_t *address, bool *indirect)
{
    struct dfp_cursor names;
    Elf_Data *symbols = open_table(image, SHT_DYNSYM, &names);
    GElf_Sym symbol;
    uint32_t first = 1, last = INT32_MAX;

    *address = 0;
    narrow_exports(image, name, &first, &last);
    for (uint32_t i = first; symbols && i <= last && gelf_getsym(symbols, (int)i, &symbol); i++) {
        if (symbol.st_shndx == SHN_UNDEF || symbol.st_name >= names.len ||
            strcmp((const char *)names.data + symbol.st_name, name) != 0)
            continue;
        bool is_ifunc = GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC;
        if (*address && *address != symbol.st_value && !is_ifunc && !*indirect)
            return false;
        *indirect = is_ifunc || (*address && *indirect);
        *address = symbol.st_value;
    }
    return *address;
}

void dfp_symtab_deinit(struct dfp_symtab *table)
{
    dfp_array_free(&table->symbols);
}

/* A radix sort: on a large program, qsort would take most of the time that naming does. */
static void sort_by_start(struct dfp_symtab *table)
{
    enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };
    struct dfp_symbol *sorted = dfp_alloc(table->symbols.len + 1, sizeof *sorted);
    uint64_t differing = 0;

    dfp_each (symbol, &table->symbols)
        differing |= symbol->start ^ table->symbols.items[0].start;
    for (unsigned shift = 0; shift < 64 && differing >> shift; shift += DIGIT_BITS) {
        uint32_t next[DIGITS + 1] = {0};
        dfp_each (symbol, &table->symbols)
            next[(symbol->start >> shift) % DIGITS + 1]++;
        for (int digit = 1; digit < DIGITS; digit++)
            next[digit] += next[digit - 1];
        dfp_each (symbol, &table->symbols)
            sorted[next[(symbol->start >> shift) % DIGITS]++] = *symbol;
        memcpy(table->symbols.items, sorted, table->symbols.len * sizeof *sorted);
    }
    free(sorted);
    table->sorted = true;
}

static uint32_t count_starting_by(const struct dfp_symtab *table, uint64_t address)
{
    return dfp_count_up_to(&table->symbols, start, address);
}

static size_t reserved_prefix(const char *name)
{
    return dfp_is_mangled(name) ? 0 : strspn(name, "_");
}

/* "cfree@GLIBC_2.2.5" is kept for old programs; "free@@GLIBC_2.2.5" and "free" are current. */
static bool is_old_version(const char *name)
{
    const char *version = strchr(name, '@');
    return version && version[1] != '@';
}

/* The name that a programmer would have written comes first: malloc before __libc_malloc. */
static int by_merit(const void *left, const void *right)
{
    const struct dfp_symbol *a = left, *b = right;
    int order = DFP_ORDER(b->is_function, a->is_function);

    order = order ? order : DFP_ORDER(reserved_prefix(a->name), reserved_prefix(b->name));
    order = order ? order : DFP_ORDER(a->binding == STB_LOCAL, b->binding == STB_LOCAL);
    order = order ? order : DFP_ORDER(is_old_version(a->name), is_old_version(b->name));
    order = order ? order : DFP_ORDER(dfp_symbol_stem(a->name), dfp_symbol_stem(b->name));
    return order ? order : strcmp(a->name, b->name);
}

/* A label with no size may be followed by code whose own symbol was stripped. */
static bool label_reaches(const struct dfp_symbol *label, uint64_t address, const struct dfp_fde *function)
{
    if (function)
        return label->start >= function->start;
    return label->complete || label->start == address;
}

const struct dfp_symbol *dfp_symtab_cover(struct dfp_symtab *table, uint64_t address,
                                          const struct dfp_fde *function)
{
    if (!table->sorted)
        sort_by_start(table);
    const struct dfp_symbol *symbols = table->symbols.items, *label = NULL;
    uint32_t count = count_starting_by(table, address);
    bool nearest_has_size = false;

    for (uint32_t i = count; i-- && count - i <= MAX_NESTED_SYMBOLS;) {
        bool nearest = symbols[i].start == symbols[count - 1].start;
        bool covers = address - symbols[i].start < symbols[i].size;
        if (symbols[i].sized && covers)
            return &symbols[i];
        nearest_has_size |= nearest && symbols[i].sized;
        if (nearest && covers && label_reaches(&symbols[i], address, function))
            label = &symbols[i];
    }
    return nearest_has_size ? NULL : label;
}

uint64_t dfp_symtab_find(struct dfp_symtab *table, uint64_t address, const struct dfp_fde *function,
                         dfp_text_array *names)
{
    struct dfp_symbol aliases[MAX_ALIASES];
    size_t count = 0;

    names->len = 0;
    const struct dfp_symbol *cover = dfp_symtab_cover(table, address, function);
    if (!cover)
        return 0;
    for (uint32_t i = count_starting_by(table, cover->start); i-- && count < MAX_ALIASES;) {
        const struct dfp_symbol *symbol = &table->symbols.items[i];
        if (symbol->start != cover->start)
            break;
        if (symbol->sized == cover->sized && address - symbol->start < symbol->size)
            aliases[count++] = *symbol;
    }
    qsort(aliases, count, sizeof *aliases, by_merit);
    for (size_t i = 0; i < count; i++)
        dfp_push(names, aliases[i].name);
    return cover->start;
}
