/* The code symbols of a binary, by address. A zeroed table is empty. Names point into the images. */
#pragma once

#include "symbols/fde.h"

struct dfp_symbol {
    uint64_t start;
    const char *name;
    uint32_t size; /* for a symbol that states none, the rest of its section */
    uint8_t binding;
    bool sized, is_function, complete; /* complete: from a table that lists local symbols too */
};

struct dfp_symtab {
    DFP_ARRAY(struct dfp_symbol) symbols;
    bool sorted;
    bool of_variables; /* set it first, for a table of those instead */
};

/* Adds the image's SHT_SYMTAB or SHT_DYNSYM; false when it has none. */
bool dfp_symtab_add(struct dfp_symtab *table, const struct dfp_image *image, uint32_t section_type);
void dfp_symtab_deinit(struct dfp_symtab *table);

/* One of the symbols that an address is in, or NULL. */
const struct dfp_symbol *dfp_symtab_cover(struct dfp_symtab *table, uint64_t address,
                                          const struct dfp_fde *function);
/* Replaces *names with those of the code at an address, the best first; there may be none. `function` is the
 * FDE around the address, or NULL. Gives where the symbols start. */
uint64_t dfp_symtab_find(struct dfp_symtab *table, uint64_t address, const struct dfp_fde *function,
                         dfp_text_array *names);

/* The function that other binaries get for a name. False when there is none, or one for each of several
 * versions. With *indirect, the address is that of the IFUNC that chooses it. */
bool dfp_find_export(const struct dfp_image *image, const char *name, uint64_t *address, bool *indirect);
