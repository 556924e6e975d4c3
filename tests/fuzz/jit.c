/* Takes the input for a perf map and for a jitdump, each of which arrives in two parts. */
#include "symbols/jitdump.h"
#include "symbols/perf_map.h"

static void look_everywhere(struct dfp_jit_code *code)
{
    dfp_each (piece, &code->pieces) {
        uint64_t last = piece->start + piece->size - 1;
        uint32_t found = dfp_jit_code_find(code, last, UINT64_MAX);
        if (!found || found == DFP_JIT_CONTESTED)
            abort();
        dfp_jit_code_line(code, &code->pieces.items[found - 1], last);
        dfp_jit_code_find(code, piece->start, piece->when.after_ns);
    }
    dfp_jit_code_deinit(code);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dfp_jit_code from_map = {0}, from_dump = {0};
    struct dfp_jitdump dump = {0};
    size_t map_used = 0, dump_used = 0;

    for (size_t part = 1; part <= 2; part++) {
        size_t end = size * part / 2;
        struct dfp_interval when = {(part - 1) << 62, part << 62};
        map_used +=
            dfp_perf_map_read((struct dfp_cursor){data + map_used, .len = end - map_used}, when, &from_map);
        dump_used += dfp_jitdump_read(&dump, (struct dfp_cursor){data + dump_used, .len = end - dump_used},
                                      when, &from_dump);
    }
    look_everywhere(&from_map);
    look_everywhere(&from_dump);
    return 0;
}
