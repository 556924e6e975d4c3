#include "symbols/code_reader.h"

#include "base/memory.h"
#include "base/text.h"
#include "profile/code.h"
#include "profile/short_names.h"
#include "symbols/catalog.h"
#include "symbols/guard.h"
#include "symbols/x86_disassembly.h"

#include <inttypes.h>

/* A piece of code up to the first size is shown whole; of a longer one, what is near a sampled address. */
enum { WHOLE_BYTES = 2048, NEAR_BYTES = 96 };

struct reader {
    struct dfp_code_reader interface;
    const dfp_text_array *binaries;
    struct dfp_symbol_options options;

    uint32_t module; /* that is open, or 0 */
    struct dfp_image image;
    struct dfp_catalog *catalog;
    struct dfp_profile names; /* what the catalog adds, which must not change the profile */
    uint32_t named_module;
    dfp_u32_array frames;
};

struct job {
    struct reader *reader;
    struct dfp_arena *arena;
    const char *function;
    const dfp_u64_array *addresses;
    struct dfp_machine_code code;
};

/* ---- The binary ---- */

static void close_binary(struct reader *r)
{
    dfp_catalog_close(r->catalog);
    r->catalog = NULL;
    r->module = 0;
    dfp_image_close(&r->image);
}

/* With no build id in the profile, a file of the right name and with no id is taken, and checked later. */
static bool try_file(struct reader *r, const char *file, const char *path, const char *build_id)
{
    if (!dfp_image_open(&r->image, file) && dfp_image_has_code(&r->image) &&
        r->image.header.e_machine == EM_X86_64 &&
        (*build_id ? dfp_build_id_matches(build_id, r->image.build_id.hex)
                   : !*r->image.build_id.hex && !strcmp(dfp_basename(file), dfp_basename(path))))
        return true;
    dfp_image_close(&r->image);
    return false;
}

static bool find_binary(struct reader *r, const char *path, const char *build_id)
{
    dfp_each (file, r->binaries)
        if (try_file(r, *file, path, build_id))
            return true;
    return dfp_binary_file_find(&r->options, path, build_id, &r->image) || try_file(r, path, path, build_id);
}

static bool open_binary(struct reader *r, const struct dfp_profile *p, uint32_t module)
{
    struct dfp_catalog_request request = {.options = &r->options,
                                          .path = dfp_text(p, p->modules.items[module].path),
                                          .build_id = dfp_text(p, p->modules.items[module].build_id),
                                          .image = &r->image};

    if (module == r->module)
        return r->catalog;
    close_binary(r);
    r->module = module;
    if (!find_binary(r, request.path, request.build_id))
        return false;
    dfp_each (file, r->binaries) {
        struct dfp_image given;
        if (!dfp_image_open(&given, *file) && dfp_build_id_matches(request.build_id, given.build_id.hex) &&
            dfp_image_section(&given, ".debug_info", NULL))
            request.debug_path = *file;
        dfp_image_close(&given);
    }
    r->catalog = dfp_catalog_open(&request, &r->names);
    r->named_module =
        dfp_profile_module(&r->names, (struct dfp_module){.path = dfp_profile_text(&r->names, request.path)});
    return true;
}

/* ---- Instructions ---- */

static const char *name_of(const struct reader *r, uint32_t function)
{
    return dfp_text(&r->names, r->names.functions.items[function].name);
}

/* Leaves the address's frames in the reader, and tells whether the job's function is one of them. */
static bool is_in_function(const struct job *job, uint64_t address)
{
    struct reader *r = job->reader;

    r->frames.len = 0;
    dfp_catalog_frames(r->catalog, r->named_module, address, DFP_AS_CAPTURED, &r->frames);
    dfp_each (frame, &r->frames)
        if (!strcmp(name_of(r, r->names.frames.items[*frame].function), job->function))
            return true;
    return false;
}

static const char *short_name(const struct job *job, uint32_t function)
{
    const char *name = dfp_arena_format(job->arena, "%s", name_of(job->reader, function));
    return *dfp_short_names(job->arena, &name, 1);
}

static const char *target_name(const struct job *job, uint64_t target)
{
    struct reader *r = job->reader;
    uint32_t function = dfp_catalog_function(r->catalog, r->named_module, target);
    uint64_t offset = target - dfp_catalog_bounds(r->catalog, target).start;
    const char *name = short_name(job, function);

    return offset && !strstr(name, "@plt") ? dfp_arena_format(job->arena, "%s+0x%" PRIx64, name, offset)
                                           : name;
}

static void add_instruction(struct job *job, uint64_t address, const struct dfp_decoded *decoded)
{
    const struct reader *r = job->reader;
    struct dfp_frame innermost = r->names.frames.items[*dfp_last(&r->frames)];
    struct dfp_instruction instruction = {address, decoded->size,
                                          .text = dfp_arena_format(job->arena, "%s", decoded->text)};

    if (strcmp(name_of(r, innermost.function), job->function) != 0)
        instruction.inlined = short_name(job, innermost.function);
    if (innermost.file && innermost.line) {
        instruction.file = dfp_arena_format(job->arena, "%s", dfp_text(&r->names, innermost.file));
        instruction.line = innermost.line;
    }
    if (decoded->target)
        instruction.target = target_name(job, decoded->target);
    dfp_add(job->arena, &job->code.instructions, instruction);
}

/* `next` is the first sampled address that may still be near, and only moves on. */
static bool is_near_a_sample(const struct job *job, uint64_t address, uint32_t *next)
{
    while (*next < job->addresses->len && job->addresses->items[*next] + NEAR_BYTES < address)
        ++*next;
    return *next < job->addresses->len && job->addresses->items[*next] <= address + NEAR_BYTES;
}

/* Instructions differ in length, so decoding must start where the piece does. */
static void add_piece(struct job *job, struct dfp_code_bounds piece)
{
    struct dfp_cursor code = dfp_image_at(&job->reader->image, piece.start);
    bool whole = piece.end - piece.start <= WHOLE_BYTES;
    uint32_t next = 0;

    for (uint64_t address; dfp_cursor_left(&code) && (address = piece.start + code.pos) < piece.end;) {
        struct dfp_decoded decoded = dfp_disassemble(code, address);
        if ((whole || is_near_a_sample(job, address, &next)) && is_in_function(job, address))
            add_instruction(job, address, &decoded);
        dfp_cursor_bytes(&code, decoded.size);
    }
}

/* False when the file names a sampled address otherwise than the profile does. */
static bool add_pieces(struct job *job)
{
    uint64_t done = 0;

    dfp_each (address, job->addresses) {
        if (!is_in_function(job, *address))
            return false;
        if (*address < done)
            continue;
        struct dfp_code_bounds piece = dfp_catalog_bounds(job->reader->catalog, *address);
        add_piece(job, piece);
        done = piece.end;
    }
    return true;
}

static const char *read_pieces(struct job *job, const struct dfp_profile *p, uint32_t module)
{
    const char *path = dfp_text(p, p->modules.items[module].path);
    const char *build_id = dfp_text(p, p->modules.items[module].build_id);

    if (!open_binary(job->reader, p, module))
        return dfp_arena_format(job->arena,
                                "%s is missing or from another build; give the one%s%s with --binary.",
                                dfp_basename(path), *build_id ? " with build id " : " that ran", build_id);
    if (add_pieces(job))
        return *build_id ? NULL : "The binary has no build id, so it may have changed since the capture.";
    job->code.instructions.len = 0;
    return dfp_arena_format(job->arena,
                            "%s does not have this function at the sampled addresses. If its debug data is "
                            "elsewhere, give that with --binary or --symbol-dir.",
                            dfp_basename(path));
}

static struct dfp_machine_code read_code(struct dfp_code_reader *reader, struct dfp_arena *arena,
                                         const struct dfp_profile *p, uint32_t function,
                                         const dfp_u64_array *addresses)
{
    struct job job = {(struct reader *)reader, arena, dfp_function_name(p, function), addresses,
                      .code.problem = dfp_disassembly_load()};

    if (job.code.problem)
        return job.code;
    dfp_guard_begin();
    job.code.problem = read_pieces(&job, p, p->functions.items[function].module);
    return dfp_guard_end() ? job.code
                           : (struct dfp_machine_code){.problem = "The binary changed while it was read."};
}

struct dfp_code_reader *dfp_code_reader_open(const dfp_text_array *binaries, const dfp_text_array *folders)
{
    struct reader *r = dfp_alloc(1, sizeof *r);

    *r = (struct reader){{read_code}, binaries, .options.symbol_dirs = *folders};
    dfp_profile_init(&r->names);
    return &r->interface;
}

void dfp_code_reader_close(struct dfp_code_reader *reader)
{
    struct reader *r = (struct reader *)reader;

    close_binary(r);
    dfp_profile_deinit(&r->names);
    dfp_array_free(&r->frames);
    free(r);
}
