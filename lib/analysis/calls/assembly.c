#include "analysis/calls/assembly.h"

#include "base/memory.h"

#include <errno.h>
#include <string.h>

struct sampled {
    uint64_t address;
    int64_t self, total;
};

typedef DFP_ARRAY(struct sampled) sampled_array;

/* A sentence that says why no binary has the function's code; NULL when one should. */
static const char *why_in_no_binary(const struct dfp_profile *p, uint32_t id)
{
    const struct dfp_function *function = &p->functions.items[id];

    if (p->capture.sampler == DFP_SAMPLER_IMPORTED)
        return "An imported profile does not place its samples in a binary.";
    if (function->flags & DFP_FUNCTION_INTERPRETED)
        return "An interpreter ran it, so it has lines but no instructions.";
    if (function->flags & DFP_FUNCTION_JIT)
        return "Its code was generated while the program ran, and is in no file.";
    if (function->flags & (DFP_FUNCTION_KERNEL | DFP_FUNCTION_SYNTHETIC) ||
        *dfp_text(p, p->modules.items[function->module].path) != '/')
        return "Its code is in no file that dfprof can read.";
    return NULL;
}

static int by_address(const void *a, const void *b)
{
    return DFP_ORDER(((const struct sampled *)a)->address, ((const struct sampled *)b)->address);
}

/* A restored frame with no line has only its function's address. */
static bool has_exact_address(const struct dfp_frame *frame)
{
    return !(frame->flags & (DFP_FRAME_FILE_OFFSET | DFP_FRAME_IMAGE_OFFSET)) &&
           (frame->line || !(frame->flags & DFP_FRAME_RESTORED));
}

static sampled_array weigh_addresses(const struct dfp_profile *p, const int64_t *weights, uint32_t function)
{
    uint32_t *keys = dfp_alloc(p->stacks.len, sizeof *keys);
    struct dfp_map first_frames = {0};
    sampled_array sampled = {0};

    for (uint32_t i = 1; i < p->stacks.len; i++) {
        struct dfp_stack stack = p->stacks.items[i];
        const struct dfp_frame *frame = &p->frames.items[stack.frame];
        if (frame->function == function && has_exact_address(frame)) {
            uint32_t *first = dfp_map_slot(&first_frames, frame->address, 0);
            keys[i] = *first = *first ? *first : stack.frame;
        } else if (frame->flags & DFP_FRAME_INLINED) {
            keys[i] = keys[stack.parent];
        }
    }
    dfp_ranking ranking = dfp_rank_keys(p, weights, keys, p->frames.len);
    dfp_each (rank, &ranking)
        if (rank->key)
            dfp_push(&sampled, (struct sampled){p->frames.items[rank->key].address, rank->self, rank->total});
    dfp_sort(&sampled, by_address);
    dfp_array_free(&ranking);
    dfp_map_free(&first_frames);
    free(keys);
    return sampled;
}

static bool same_line(const struct dfp_instruction *a, const struct dfp_instruction *b)
{
    return a->line == b->line && a->file && b->file && !strcmp(a->file, b->file);
}

/* A caller's address is the last byte of its call, so an instruction takes all that fall within it. */
static void add_rows(struct dfp_arena *arena, struct dfp_assembly *assembly,
                     const struct dfp_machine_code *code, const sampled_array *sampled)
{
    int64_t most = 0;
    uint32_t next = 0;

    dfp_each (instruction, &code->instructions) {
        const struct dfp_instruction *before =
            instruction > code->instructions.items ? instruction - 1 : NULL;
        struct dfp_assembly_row row = {
            *instruction, .follows_gap = before && before->address + before->size != instruction->address};
        row.starts_line =
            instruction->file && (!before || row.follows_gap || !same_line(before, instruction));
        for (; next < sampled->len && sampled->items[next].address < instruction->address + instruction->size;
             next++) {
            bool within = sampled->items[next].address >= instruction->address;
            row.self += within ? sampled->items[next].self : 0;
            row.total += within ? sampled->items[next].total : 0;
        }
        assembly->hottest = row.total > most ? instruction->address : assembly->hottest;
        most = DFP_MAX(most, row.total);
        dfp_add(arena, &assembly->rows, row);
    }
}

/* Each file is read once, for all the rows from the first that names it. */
static void add_source(struct dfp_arena *arena, const struct dfp_profile *p, struct dfp_assembly *assembly,
                       dfp_source_reader *read_source)
{
    struct dfp_interner files = {0};

    dfp_each (first, &assembly->rows) {
        const char *file = first->instruction.file;
        if (!file || dfp_intern_find(&files, file, strlen(file)))
            continue;
        dfp_intern(&files, file, strlen(file));
        struct dfp_source_text source = dfp_source_text_of(p, file, 0, read_source);
        for (struct dfp_assembly_row *row = first; row <= dfp_last(&assembly->rows); row++)
            if (row->starts_line && !strcmp(row->instruction.file, file))
                row->source = dfp_source_line(arena, &source, row->instruction.line);
        if (source.status == DFP_SOURCE_CHANGED && !assembly->problem)
            assembly->problem = "Some of its source has changed since the capture, and is left out.";
        dfp_source_text_free(&source);
    }
    dfp_interner_free(&files);
}

static struct dfp_assembly assembly_of(struct dfp_arena *arena, const struct dfp_profile *p,
                                       struct dfp_function_row row, struct dfp_code_reader *reader,
                                       dfp_source_reader *read_source)
{
    struct dfp_assembly assembly = {row, .problem = why_in_no_binary(p, row.function)};
    dfp_u64_array addresses = {0};

    if (assembly.problem)
        return assembly;
    int64_t *weights = dfp_stack_weights(p, dfp_weight_series(p));
    sampled_array sampled = weigh_addresses(p, weights, row.function);
    dfp_each (each, &sampled)
        dfp_push(&addresses, each->address);
    struct dfp_machine_code code =
        addresses.len ? reader->read(reader, arena, p, row.function, &addresses)
                      : (struct dfp_machine_code){.problem = "The profile has no exact address in it."};
    assembly.problem = code.problem;
    add_rows(arena, &assembly, &code, &sampled);
    add_source(arena, p, &assembly, read_source);
    dfp_array_free(&addresses);
    dfp_array_free(&sampled);
    free(weights);
    return assembly;
}

static dfp_function_rows hottest_in_binaries(struct dfp_arena *arena, const struct dfp_profile *p,
                                             uint64_t limit)
{
    dfp_function_rows all = dfp_hot_functions(arena, p, 0), rows = {0};

    dfp_each (row, &all)
        if (rows.len < limit && row->weight.self && !why_in_no_binary(p, row->function))
            dfp_add(arena, &rows, *row);
    return rows;
}

static const struct dfp_assemblies *assemble(struct dfp_arena *arena, const struct dfp_profile *p,
                                             const dfp_function_rows *rows, uint64_t limit,
                                             struct dfp_code_reader *code, dfp_source_reader *read_source)
{
    struct dfp_assemblies *assemblies = dfp_keep(arena, (struct dfp_assemblies){.count = rows->len});

    for (uint32_t i = 0; i < rows->len && (i < limit || !limit); i++)
        dfp_add(arena, &assemblies->functions, assembly_of(arena, p, rows->items[i], code, read_source));
    return assemblies;
}

const struct dfp_assemblies *dfp_hottest_assemblies(struct dfp_arena *arena, const struct dfp_profile *p,
                                                    uint64_t limit, struct dfp_code_reader *code,
                                                    dfp_source_reader *read_source)
{
    dfp_function_rows rows = hottest_in_binaries(arena, p, limit);
    return assemble(arena, p, &rows, 0, code, read_source);
}

const struct dfp_assemblies *dfp_assemblies_of(struct dfp_arena *arena, const struct dfp_profile *p,
                                               const char *name, uint64_t limit, struct dfp_code_reader *code,
                                               dfp_source_reader *read_source, struct dfp_error *err)
{
    dfp_function_rows rows = name ? (dfp_function_rows){0} : hottest_in_binaries(arena, p, 1);

    if (name && dfp_find_functions(arena, p, name, &rows, err) < 0)
        return NULL;
    const struct dfp_assemblies *assemblies = assemble(arena, p, &rows, limit, code, read_source);
    dfp_each (assembly, &assemblies->functions)
        if (assembly->rows.len)
            return assemblies;
    dfp_fail(err, -ENOENT, NULL, "there are no instructions to show. %s",
             assemblies->functions.len ? assemblies->functions.items->problem
                                       : "No sample of this profile is placed in a binary.");
    return NULL;
}
