#include "symbols/fde.h"

#include <dwarf.h>

enum { FORMAT_BITS = 0x0f, BASE_BITS = 0x70 };

/* A DW_EH_PE pointer; `origin` is the address of the cursor's first byte. */
static uint64_t read_pointer(struct dfp_cursor *c, uint8_t encoding, uint64_t origin)
{
    uint64_t base = (encoding & BASE_BITS) == DW_EH_PE_pcrel ? origin + c->pos : 0;

    switch (encoding & FORMAT_BITS) {
    case DW_EH_PE_udata4:
        return base + dfp_cursor_u32(c);
    case DW_EH_PE_sdata4:
        return base + (uint64_t)(int32_t)dfp_cursor_u32(c);
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return base + dfp_cursor_u64(c);
    default:
        c->bad = true;
        return 0;
    }
}

/* How the FDEs of a CIE encode their addresses. */
static uint8_t address_encoding(struct dfp_cursor cie)
{
    dfp_cursor_bytes(&cie, 9); /* length, id, version */
    const char *augmentation = dfp_cursor_text(&cie);
    if (*augmentation != 'z')
        return cie.bad ? DW_EH_PE_omit : DW_EH_PE_absptr;
    for (int field = 0; field < 4; field++) /* two alignments, return register, augmentation length */
        dfp_cursor_varint(&cie);
    while (*++augmentation && !cie.bad) {
        if (*augmentation == 'R')
            return dfp_cursor_u8(&cie);
        if (*augmentation == 'P')
            read_pointer(&cie, dfp_cursor_u8(&cie), 0);
        else if (*augmentation == 'L')
            dfp_cursor_bytes(&cie, 1);
    }
    return cie.bad ? DW_EH_PE_omit : DW_EH_PE_absptr;
}

static bool read_fde(const struct dfp_image *image, uint64_t record, struct dfp_fde *fde)
{
    struct dfp_cursor c = dfp_image_at(image, record);

    dfp_cursor_bytes(&c, 4);
    uint32_t back_to_cie = dfp_cursor_u32(&c);
    if (!back_to_cie)
        return false;
    uint8_t encoding = address_encoding(dfp_image_at(image, record + 4 - back_to_cie));
    fde->record = record;
    fde->start = read_pointer(&c, encoding, record);
    fde->end = fde->start + read_pointer(&c, encoding & FORMAT_BITS, 0);
    return !c.bad;
}

static bool use_search_table(struct dfp_fde_table *table)
{
    const GElf_Phdr *segment = dfp_image_segment(table->image, PT_GNU_EH_FRAME);
    if (!segment)
        return false;

    struct dfp_cursor c = dfp_image_at(table->image, segment->p_vaddr);
    uint8_t version = dfp_cursor_u8(&c), section_encoding = dfp_cursor_u8(&c);
    uint8_t count_encoding = dfp_cursor_u8(&c), row_encoding = dfp_cursor_u8(&c);
    read_pointer(&c, section_encoding, 0);
    uint64_t count = read_pointer(&c, count_encoding, 0);
    if (c.bad || version != 1 || row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        count > dfp_cursor_left(&c) / sizeof(struct dfp_fde_row))
        return false;
    table->base = segment->p_vaddr;
    table->rows = c.data + c.pos;
    table->count = count;
    return true;
}

static int by_start(const void *a, const void *b)
{
    return DFP_ORDER(((const struct dfp_fde_row *)a)->start, ((const struct dfp_fde_row *)b)->start);
}

static void scan_section(struct dfp_fde_table *table)
{
    GElf_Shdr header;
    struct dfp_fde fde;

    if (!dfp_image_section(table->image, ".eh_frame", &header))
        return;
    struct dfp_cursor c = dfp_image_at(table->image, header.sh_addr);
    table->base = header.sh_addr;
    while (!c.bad && c.pos < header.sh_size) {
        size_t offset = c.pos;
        uint32_t len = dfp_cursor_u32(&c);
        if (dfp_cursor_bytes(&c, len) && len && read_fde(table->image, table->base + offset, &fde))
            dfp_push(&table->scanned,
                     (struct dfp_fde_row){(int32_t)(fde.start - table->base), (int32_t)offset});
    }
    dfp_sort(&table->scanned, by_start);
    table->rows = table->scanned.items;
    table->count = table->scanned.len;
}

void dfp_fde_table_init(struct dfp_fde_table *table, const struct dfp_image *image)
{
    *table = (struct dfp_fde_table){.image = image};
    if (!use_search_table(table))
        scan_section(table);
}

void dfp_fde_table_deinit(struct dfp_fde_table *table)
{
    dfp_array_free(&table->scanned);
}

static struct dfp_fde_row row_at(const struct dfp_fde_table *table, size_t index)
{
    struct dfp_fde_row row;
    memcpy(&row, (const char *)table->rows + index * sizeof row, sizeof row);
    return row;
}

bool dfp_fde_find(const struct dfp_fde_table *table, uint64_t address, struct dfp_fde *fde)
{
    size_t low = 0, high = table->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (row_at(table, middle).start <= (int64_t)(address - table->base))
            low = middle + 1;
        else
            high = middle;
    }
    return low && read_fde(table->image, table->base + (uint64_t)row_at(table, low - 1).record, fde) &&
           address >= fde->start && address < fde->end;
}
