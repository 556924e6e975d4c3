#include "symbols/go_table.h"

#include "base/memory.h"

/* The layouts are those of pcHeader, moduledata, _func and inlinedCall in Go's runtime package. */
#define MAGIC_1_18 "\xf0\xff\xff\xff\0\0\1\10"
#define MAGIC_1_20 "\xf1\xff\xff\xff\0\0\1\10"

enum {
    WORD = 8,
    MODULE_TEXT_FIELD = 22,
    FIRST_FUNCTION_DATA_FIELD = 38, /* releases add fields before it, without changing the magic */
    LAST_FUNCTION_DATA_FIELD = 48,
    CHECKED_FUNCTIONS = 256,
    INLINE_INDEX_TABLE = 2,
    INLINE_TREE_DATA = 3,
    MAX_INLINE_DEPTH = 128,
};

struct function {
    uint64_t entry, end;
    uint32_t name, start_line, unit;
    uint32_t frame_sizes, files, lines, inline_indexes; /* tables of values by address; 0 for none */
    uint32_t inline_tree;                               /* UINT32_MAX for none */
    uint8_t flags;
};

struct inlined_call {
    uint32_t name, start_line;
    uint32_t site; /* the offset of an instruction that has the call's file and line */
};

static struct dfp_cursor from(struct dfp_cursor bytes, uint64_t offset)
{
    dfp_cursor_bytes(&bytes, offset);
    return bytes;
}

static uint32_t u32_at(struct dfp_cursor bytes, uint64_t index, uint32_t otherwise)
{
    bytes = from(bytes, index * sizeof(uint32_t));
    uint32_t value = dfp_cursor_u32(&bytes);
    return bytes.bad ? otherwise : value;
}

static const char *text_at(struct dfp_cursor bytes, uint32_t offset)
{
    bytes = from(bytes, offset);
    return dfp_cursor_text(&bytes);
}

/* ---- Functions ---- */

/* The list has two numbers for each function, its entry and its record, and then the end of the last. */
static uint64_t entry_of(const struct dfp_go_table *table, uint64_t index)
{
    return table->text + u32_at(table->functions, 2 * index, UINT32_MAX);
}

static bool read_function(const struct dfp_go_table *table, uint64_t index, struct function *function)
{
    struct dfp_cursor c = from(table->functions, u32_at(table->functions, 2 * index + 1, UINT32_MAX));

    *function =
        (struct function){.entry = table->text + dfp_cursor_u32(&c), .end = entry_of(table, index + 1)};
    function->name = dfp_cursor_u32(&c);
    dfp_cursor_bytes(&c, 8); /* the size of its arguments, and its deferred return */
    function->frame_sizes = dfp_cursor_u32(&c);
    function->files = dfp_cursor_u32(&c);
    function->lines = dfp_cursor_u32(&c);
    uint32_t table_count = dfp_cursor_u32(&c);
    function->unit = dfp_cursor_u32(&c);
    function->start_line = table->has_start_lines ? dfp_cursor_u32(&c) : 0;
    dfp_cursor_bytes(&c, 1); /* which special function it is */
    function->flags = dfp_cursor_u8(&c);
    dfp_cursor_bytes(&c, 1);
    uint8_t data_count = dfp_cursor_u8(&c);
    struct dfp_cursor tables = dfp_cursor_slice(&c, (size_t)table_count * sizeof(uint32_t));
    function->inline_indexes = u32_at(tables, INLINE_INDEX_TABLE, 0);
    function->inline_tree =
        u32_at(dfp_cursor_slice(&c, data_count * sizeof(uint32_t)), INLINE_TREE_DATA, UINT32_MAX);
    return !c.bad && function->entry == entry_of(table, index);
}

static bool find_function(const struct dfp_go_table *table, uint64_t address, struct function *function)
{
    uint64_t low = 0, high = table->function_count;

    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (entry_of(table, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && read_function(table, low - 1, function) && address < function->end;
}

/* A table of values is pairs of a change in the value and the bytes of code that have it. -1 past its end. */
static int32_t value_at(const struct dfp_go_table *table, uint32_t values, uint64_t code_offset)
{
    struct dfp_cursor c = from(table->values, values);
    uint32_t value = UINT32_MAX;

    for (uint64_t end = 0; values;) {
        uint32_t change = (uint32_t)dfp_cursor_varint(&c);
        if (!change && end)
            break;
        value += change >> 1 ^ -(change & 1);
        end += dfp_cursor_varint(&c);
        if (c.bad)
            break;
        if (code_offset < end)
            return (int32_t)value;
    }
    return -1;
}

bool dfp_go_frame_at(const struct dfp_go_table *table, uint64_t address, struct dfp_go_frame *frame)
{
    struct function function;

    if (!find_function(table, address, &function))
        return false;
    int32_t bytes = value_at(table, function.frame_sizes, address - function.entry);
    *frame = (struct dfp_go_frame){text_at(table->names, function.name), function.entry, function.end,
                                   (uint32_t)bytes, function.flags};
    return bytes >= 0;
}

/* ---- Names and lines ---- */

/* False unless it names the start of a name and a site in the function. */
static bool read_inlined(const struct dfp_go_table *table, const struct function *function, uint32_t index,
                         struct inlined_call *call)
{
    uint64_t size = table->has_start_lines ? 16 : 20, name_field = table->has_start_lines ? 1 : 3;
    struct dfp_cursor c =
        dfp_image_at(table->image, table->function_data + function->inline_tree + index * size);

    *call = (struct inlined_call){.name = u32_at(c, name_field, 0),
                                  .site = u32_at(c, name_field + 1, UINT32_MAX),
                                  .start_line = table->has_start_lines ? u32_at(c, name_field + 2, 0) : 0};
    return function->inline_tree != UINT32_MAX && call->site < function->end - function->entry &&
           call->name && *text_at(table->names, call->name) && !*text_at(table->names, call->name - 1);
}

static struct dfp_level level_at(const struct dfp_go_table *table, const struct function *function,
                                 uint64_t code_offset, struct inlined_call who, struct dfp_profile *tables)
{
    int32_t file = value_at(table, function->files, code_offset);
    int32_t line = value_at(table, function->lines, code_offset);
    uint32_t path =
        file < 0 ? UINT32_MAX : u32_at(table->units, (uint64_t)function->unit + (uint32_t)file, UINT32_MAX);
    struct dfp_level level = {.file = dfp_profile_text(tables, text_at(table->files, path)),
                              .line = (uint32_t)DFP_MAX(line, 0)};

    level.function = (struct dfp_function){.name = dfp_profile_text(tables, text_at(table->names, who.name)),
                                           .file = level.file,
                                           .line = who.start_line};
    return level;
}

void dfp_go_levels(const struct dfp_go_table *table, uint64_t address, struct dfp_profile *tables,
                   dfp_level_array *levels)
{
    struct dfp_level inner_first[MAX_INLINE_DEPTH + 1];
    struct function function;
    struct inlined_call call;
    unsigned count = 0;

    levels->len = 0;
    if (!find_function(table, address, &function) ||
        value_at(table, function.frame_sizes, address - function.entry) < 0)
        return;
    uint64_t offset = address - function.entry;
    for (int32_t index; (index = value_at(table, function.inline_indexes, offset)) >= 0; offset = call.site) {
        if (count == MAX_INLINE_DEPTH || !read_inlined(table, &function, (uint32_t)index, &call)) {
            count = 0; /* the line would be that of another function, so give the one at its entry */
            offset = 0;
            break;
        }
        inner_first[count++] = level_at(table, &function, offset, call, tables);
    }
    call = (struct inlined_call){.name = function.name, .start_line = function.start_line};
    inner_first[count++] = level_at(table, &function, offset, call, tables);
    while (count)
        dfp_push(levels, inner_first[--count]);
}

/* ---- Finding the table ---- */

/* The first place in a section that holds these eight bytes, from `after` on; 0 when there is none. */
static uint64_t find_word(const struct dfp_image *image, const char *section, const void *word,
                          uint64_t after)
{
    GElf_Shdr header;

    if (!dfp_image_section(image, section, &header))
        return 0;
    uint64_t start = DFP_MAX(header.sh_addr, after);
    struct dfp_cursor bytes = dfp_image_at(image, start);
    size_t len =
        DFP_MIN(dfp_cursor_left(&bytes), header.sh_size - DFP_MIN(start - header.sh_addr, header.sh_size));
    const uint8_t *found = len ? memmem(bytes.data, len, word, WORD) : NULL;
    return found ? start + (uint64_t)(found - bytes.data) : 0;
}

/* Some linkers leave the pointers of a position-independent program only in its relocations. Finds the one at
 * *place, or when that is 0, the one that leads to *target. */
static bool find_relocation(const struct dfp_image *image, uint64_t *place, uint64_t *target)
{
    struct dfp_cursor c = dfp_image_section_bytes(image, ".rela.dyn");

    while (dfp_cursor_left(&c)) {
        uint64_t offset = dfp_cursor_u64(&c), info = dfp_cursor_u64(&c), addend = dfp_cursor_u64(&c);
        if (!GELF_R_SYM(info) && (*place ? offset == *place : addend == *target)) {
            *place = offset;
            *target = addend;
            return true;
        }
    }
    return false;
}

static uint64_t field_of(const struct dfp_image *image, uint64_t module, unsigned field)
{
    uint64_t place = module + field * WORD;
    struct dfp_cursor c = dfp_image_at(image, place);
    uint64_t pointer = dfp_cursor_u64(&c);

    if (!pointer)
        find_relocation(image, &place, &pointer);
    return pointer;
}

/* The runtime's description of the program starts with pointers to the table and to its names. */
static uint64_t find_module(const struct dfp_image *image, uint64_t header, uint64_t names)
{
    static const char *const sections[] = {".go.module", ".noptrdata", ".data"};
    uint64_t module = 0;

    for (size_t i = 0; i < DFP_COUNT(sections); i++)
        for (uint64_t after = 0; (module = find_word(image, sections[i], &header, after)); after = module + 1)
            if (field_of(image, module, 1) == names)
                return module;
    return find_relocation(image, &module, &header) && field_of(image, module, 1) == names ? module : 0;
}

static bool has_sound_inline_trees(const struct dfp_go_table *table)
{
    struct function function;
    struct inlined_call call;

    for (uint64_t i = 0; i < DFP_MIN(table->function_count, CHECKED_FUNCTIONS); i++)
        if (read_function(table, i, &function) && function.inline_tree != UINT32_MAX &&
            !read_inlined(table, &function, 0, &call))
            return false;
    return true;
}

static bool read_header(struct dfp_go_table *table, uint64_t address)
{
    struct dfp_cursor all = dfp_image_at(table->image, address), c = all;
    struct dfp_cursor *parts[] = {&table->names, &table->units, &table->files, &table->values,
                                  &table->functions};

    dfp_cursor_bytes(&c, WORD);
    uint64_t count = dfp_cursor_u64(&c);
    dfp_cursor_bytes(&c, 2 * WORD); /* the count of files, and a pointer that Go 1.26 dropped */
    for (size_t i = 0; i < DFP_COUNT(parts); i++)
        *parts[i] = from(all, dfp_cursor_u64(&c));
    if (c.bad || count > dfp_cursor_left(&table->functions) / WORD)
        return false;
    uint64_t module = find_module(table->image, address, address + table->names.pos);
    if (!module)
        return false;
    table->function_count = count;
    table->text = field_of(table->image, module, MODULE_TEXT_FIELD);
    for (unsigned field = FIRST_FUNCTION_DATA_FIELD; field <= LAST_FUNCTION_DATA_FIELD; field++) {
        table->function_data = field_of(table->image, module, field);
        if (has_sound_inline_trees(table))
            return true;
    }
    table->function_data = 0;
    return true;
}

bool dfp_go_table_init(struct dfp_go_table *table, const struct dfp_image *image)
{
    /* An external linker merges the table of a position-independent program into the last of these. */
    static const char *const sections[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    static const char *const magics[] = {MAGIC_1_18, MAGIC_1_20};

    *table = (struct dfp_go_table){.image = image};
    if (!dfp_image_section(image, ".noptrdata", NULL)) /* which only Go's linker makes */
        return false;
    for (size_t i = 0; i < DFP_COUNT(sections); i++)
        for (size_t version = 0; version < DFP_COUNT(magics); version++) {
            table->has_start_lines = version;
            for (uint64_t at = 0; (at = find_word(image, sections[i], magics[version], at)); at++)
                if (read_header(table, at))
                    return true;
        }
    return false;
}
