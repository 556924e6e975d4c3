#include "probes/debug_data.h"

#include "probes/functions.h"
#include "symbols/demangle.h"
#include "symbols/guard.h"

#include <dwarf.h>

enum { NESTING_LIMIT = 200, ORIGIN_LIMIT = 8 };

/* Opening DWARF changes an image, so this has one of its own. */
struct debug_data {
    struct dfp_image image;
    Dwarf *dwarf;
};

static Dwarf *open_debug_data(struct debug_data *data, struct dfp_code_file *file)
{
    static const char *const sections[] = {
        ".debug_info",   ".debug_abbrev",   ".debug_str",     ".debug_str_offsets", ".debug_addr",
        ".debug_ranges", ".debug_rnglists", ".debug_aranges", ".debug_line_str",    NULL};

    dfp_code_file_read_functions(file);
    const struct dfp_image *holder = file->debug_file.elf ? &file->debug_file : file->image;
    dfp_guard_begin();
    if (holder->path && dfp_image_section(holder, ".debug_info", NULL) &&
        dfp_image_open(&data->image, holder->path) == 0 && data->image.size == holder->size &&
        !strcmp(data->image.build_id.hex, holder->build_id.hex))
        data->dwarf = dfp_image_dwarf(&data->image, sections);
    return data->dwarf;
}

static void close_debug_data(struct debug_data *data)
{
    dwarf_end(data->dwarf);
    dfp_image_close(&data->image);
    dfp_guard_end();
}

/* ---- Inlining ---- */

static bool has_name(Dwarf_Die *call, const char *written)
{
    const char *name = dwarf_diename(call);
    Dwarf_Attribute attribute;
    struct dfp_buffer full_name = {0};

    if (!name || !memmem(written, strlen(written), name, strcspn(name, "<")))
        return false;
    const char *symbol = dwarf_formstring(dwarf_attr_integrate(call, DW_AT_linkage_name, &attribute));
    dfp_demangle(symbol ? symbol : name, &full_name);
    /* A C++ function that is private to its file may have no symbol, and so only its last name. */
    bool fits = dfp_function_name_fits(dfp_buffer_text(&full_name), written) ||
                (!symbol && dfp_function_name_fits(written, name));
    dfp_buffer_free(&full_name);
    return fits;
}

/* A function that is inlined only into itself is still entered by every outermost call. */
static bool has_inlined_call(Dwarf_Die *parent, const char *name, int depth)
{
    Dwarf_Die die;

    for (int rc = dwarf_child(parent, &die); rc == 0 && depth < NESTING_LIMIT;
         rc = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine && has_name(&die, name))
            return true;
        bool holds_code = tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
                          tag == DW_TAG_namespace || (tag == DW_TAG_subprogram && !has_name(&die, name));
        if (holds_code && has_inlined_call(&die, name, depth + 1))
            return true;
    }
    return false;
}

bool dfp_is_inlined_somewhere(struct dfp_code_file *file, const char *name)
{
    struct debug_data data = {0};
    Dwarf *dwarf = open_debug_data(&data, file);
    bool found = false;
    Dwarf_Die root;

    for (Dwarf_CU *unit = NULL;
         dwarf && !found && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;)
        found = has_inlined_call(&root, name, 0);
    close_debug_data(&data);
    return found;
}

/* ---- Types ---- */

enum passing { AS_INTEGER, AS_FLOAT, AS_NOTHING, IN_ANOTHER_WAY };

static enum passing describe_type(Dwarf_Die *typed, struct dfp_argument *argument)
{
    Dwarf_Attribute attribute;
    Dwarf_Word encoding = DW_ATE_signed;
    Dwarf_Die type;

    if (!dwarf_attr_integrate(typed, DW_AT_type, &attribute))
        return AS_NOTHING;
    if (!dwarf_formref_die(&attribute, &type) || dwarf_peel_type(&type, &type) != 0)
        return IN_ANOTHER_WAY;
    int tag = dwarf_tag(&type), bytes = dwarf_bytesize(&type);
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type) {
        argument->bytes = 8;
        argument->is_signed = false;
        return AS_INTEGER;
    }
    if ((tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type) || bytes < 1 || bytes > 8)
        return IN_ANOTHER_WAY;
    dwarf_formudata(dwarf_attr_integrate(&type, DW_AT_encoding, &attribute), &encoding);
    argument->bytes = (uint8_t)bytes;
    argument->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    return encoding == DW_ATE_float || encoding == DW_ATE_complex_float ? AS_FLOAT : AS_INTEGER;
}

/* Floating-point arguments have registers of their own, and are not counted. A structure that is passed or
 * returned may take any number of registers, and then the rest cannot be told apart. */
static void find_type(Dwarf_Die *function, uint32_t index, struct dfp_argument *argument)
{
    struct dfp_argument typed = *argument;
    Dwarf_Attribute attribute;
    Dwarf_Die die, origin = *function;

    /* A concrete instance may list the parameters in another order than its origin. */
    for (int i = 0; i < ORIGIN_LIMIT && dwarf_attr(&origin, DW_AT_abstract_origin, &attribute); i++)
        if (!dwarf_formref_die(&attribute, &origin))
            return;
    if (describe_type(&origin, &typed) == IN_ANOTHER_WAY)
        return;
    for (int rc = dwarf_child(&origin, &die); rc == 0; rc = dwarf_siblingof(&die, &die)) {
        enum passing passing =
            dwarf_tag(&die) == DW_TAG_formal_parameter ? describe_type(&die, &typed) : AS_NOTHING;
        if (passing == AS_INTEGER && !index--)
            *argument = typed;
        if (passing == IN_ANOTHER_WAY || index == UINT32_MAX)
            return;
    }
}

struct function_search {
    uint64_t entry;
    Dwarf_Die found;
};

static int check_function(Dwarf_Die *function, void *context)
{
    struct function_search *search = context;

    search->found = *function;
    return dwarf_haspc(function, search->entry) > 0 ? DWARF_CB_ABORT : DWARF_CB_OK;
}

struct dfp_argument dfp_typed_function_argument(struct dfp_code_file *file, uint64_t entry, uint32_t index)
{
    struct dfp_argument argument = dfp_function_argument(index);
    struct function_search search = {.entry = entry};
    struct debug_data data = {0};
    Dwarf *dwarf = open_debug_data(&data, file);
    Dwarf_Die root;

    for (Dwarf_CU *unit = NULL; dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;) {
        if (dwarf_haspc(&root, entry) > 0 && dwarf_getfuncs(&root, check_function, &search, 0) > 0) {
            find_type(&search.found, index, &argument);
            break;
        }
    }
    close_debug_data(&data);
    return argument;
}
