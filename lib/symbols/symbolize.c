#include "symbols/symbolize.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbols/catalog.h"
#include "symbols/guard.h"

#include <errno.h>

/* The files that the user named for one module. */
struct given {
    const char *binary, *debug_file;
};

/* What takes a frame's place: a run of `job.frames`. With none, the frame stays. */
struct replacement {
    uint32_t first, count;
};

struct job {
    struct dfp_profile *profile;
    const struct dfp_symbol_options *options;
    struct given *given;              /* by module */
    dfp_u32_array *module_frames;     /* by module */
    struct replacement *replacements; /* by old frame */
    dfp_u32_array frames;
    struct dfp_symbolize_counts counts;
};

static bool is_unresolved(const struct dfp_profile *profile, uint32_t frame)
{
    return profile->functions.items[profile->frames.items[frame].function].flags & DFP_FUNCTION_UNRESOLVED;
}

/* ---- Which file is which module ---- */

static bool is_named_after(const char *path, const char *module_path)
{
    const char *name = dfp_basename(path), *wanted = dfp_basename(module_path);
    size_t len = strlen(wanted);

    return len && !strncmp(name, wanted, len) && (!name[len] || !strcmp(name + len, ".debug"));
}

static bool is_module(const struct dfp_profile *profile, const struct dfp_module *module,
                      const struct dfp_image *image)
{
    bool id_unknown = module->symbols == DFP_SYMBOLS_UNKNOWN || module->symbols >= DFP_SYMBOLS_MISSING;

    if (module->build_id)
        return dfp_build_id_matches(dfp_text(profile, module->build_id), image->build_id.hex);
    return (id_unknown || !*image->build_id.hex) &&
           is_named_after(image->path, dfp_text(profile, module->path));
}

static int refuse(const struct dfp_profile *profile, const struct dfp_image *image, struct dfp_error *err)
{
    const char *id = *image->build_id.hex ? image->build_id.hex : "none";

    dfp_each_row (module, &profile->modules)
        if (is_named_after(image->path, dfp_text(profile, module->path)))
            return dfp_fail(err, -ESTALE, "give the very build that was profiled, or its debug file",
                            "%s is another build: its build id is %s, and that of the profiled %s is %s",
                            image->path, id, dfp_text(profile, module->path),
                            module->build_id ? dfp_text(profile, module->build_id) : "none");
    return dfp_fail(err, -ESTALE, "'dfprof libs' lists the profile's binaries and their build ids",
                    "%s (build id %s) is none of the binaries in this profile", image->path, id);
}

static int assign(struct job *job, const char *path, struct dfp_error *err)
{
    const struct dfp_profile *profile = job->profile;
    struct dfp_image image;
    bool wanted = false;
    int rc = dfp_image_open(&image, path);

    if (rc)
        return dfp_fail(err, rc, NULL, "cannot read %s: %s", path, dfp_image_strerror(rc));
    for (uint32_t i = 1; i < profile->modules.len; i++) {
        if (!is_module(profile, &profile->modules.items[i], &image))
            continue;
        wanted = true;
        if (dfp_image_has_code(&image))
            job->given[i].binary = path;
        if (!dfp_image_has_code(&image) || dfp_image_section(&image, ".symtab", NULL))
            job->given[i].debug_file = path;
    }
    rc = wanted ? 0 : refuse(profile, &image, err);
    dfp_image_close(&image);
    return rc;
}

/* Leaves the image closed when no file can be trusted; a debug file may still be found by build id. */
static void open_module(const struct job *job, const struct given *given, const char *path,
                        const char *build_id, struct dfp_image *image)
{
    if (given->binary && !dfp_image_open(image, given->binary))
        return;
    if (!dfp_binary_file_find(job->options, path, build_id, image) && given->debug_file)
        dfp_image_open(image, given->debug_file);
}

/* ---- New frames ---- */

static uint64_t elf_address(const struct dfp_frame *frame, const struct dfp_image *image)
{
    const GElf_Phdr *first = dfp_image_segment(image, PT_LOAD);
    uint64_t shift = 0;

    if (frame->flags & DFP_FRAME_FILE_OFFSET)
        dfp_image_code_shift(image, frame->address, 1, &shift);
    else if (frame->flags & DFP_FRAME_IMAGE_OFFSET && first)
        shift = first->p_vaddr - first->p_offset;
    return frame->address + shift;
}

static void rename_frames(struct job *job, uint32_t id, struct dfp_catalog *catalog)
{
    struct dfp_profile *profile = job->profile;
    struct dfp_module *module = &profile->modules.items[id];
    enum dfp_symbol_status status = dfp_catalog_status(catalog);
    /* Statuses run from best to worst.  */
    bool better = status < module->symbols || module->symbols == DFP_SYMBOLS_UNKNOWN;
    uint32_t named_before = job->counts.named;

    dfp_each (old, &job->module_frames[id]) {
        bool was_unresolved = is_unresolved(profile, *old);
        uint64_t address = elf_address(&profile->frames.items[*old], dfp_catalog_image(catalog));
        uint32_t first = job->frames.len;
        if (!was_unresolved && !better)
            continue;
        dfp_catalog_frames(catalog, id, address, DFP_AS_CAPTURED, &job->frames);
        bool named = !is_unresolved(profile, job->frames.items[first]);
        if (named || was_unresolved)
            job->replacements[*old] = (struct replacement){first, job->frames.len - first};
        job->counts.named += named && was_unresolved;
    }
    if (better) {
        module->symbols = status;
        module->note = dfp_profile_text(profile, dfp_catalog_note(catalog));
    }
    job->counts.modules += (better && status < DFP_SYMBOLS_EXPORTED) || job->counts.named > named_before;
}

static int symbolize_module(struct job *job, uint32_t id, struct dfp_error *err)
{
    const struct dfp_module *module = &job->profile->modules.items[id];
    const struct given *given = &job->given[id];
    struct dfp_image image = {0};
    struct dfp_catalog_request request = {.options = job->options,
                                          .path = dfp_text(job->profile, module->path),
                                          .build_id = dfp_text(job->profile, module->build_id),
                                          .image = &image,
                                          .debug_path = given->debug_file};
    bool has_file_offsets =
        job->profile->frames.items[job->module_frames[id].items[0]].flags & DFP_FRAME_FILE_OFFSET;
    int rc = 0;

    open_module(job, given, request.path, request.build_id, &image);
    struct dfp_catalog *catalog = dfp_catalog_open(&request, job->profile);
    if (dfp_catalog_status(catalog) != DFP_SYMBOLS_MISSING &&
        (!has_file_offsets || dfp_image_has_code(dfp_catalog_image(catalog))))
        rename_frames(job, id, catalog);
    else if (given->debug_file)
        rc = dfp_fail(err, -ENOENT, "give the binary as well, stripped or not, with another --binary",
                      "the profile has only file offsets for %s, which a debug file alone cannot name",
                      request.path);
    dfp_catalog_close(catalog);
    dfp_image_close(&image);
    return rc;
}

/* ---- New stacks ---- */

static void renumber_stacks(struct dfp_profile *profile, const uint32_t *new_ids)
{
    dfp_each (series, &profile->series)
        dfp_each (sample, &series->samples)
            sample->stack = new_ids[sample->stack];
    dfp_each (block, &profile->blocks)
        block->sample.stack = new_ids[block->sample.stack];
    dfp_each (transition, &profile->goroutine_transitions) {
        transition->stack = new_ids[transition->stack];
        transition->origin.stack = new_ids[transition->origin.stack];
    }
    dfp_each (transition, &profile->processor_transitions) {
        transition->stack = new_ids[transition->stack];
        transition->origin.stack = new_ids[transition->origin.stack];
    }
    dfp_each (metric, &profile->go_metrics)
        metric->origin.stack = new_ids[metric->origin.stack];
}

static void rebuild_stacks(struct job *job)
{
    struct dfp_profile *profile = job->profile;
    struct dfp_stack *old = profile->stacks.items;
    uint32_t count = profile->stacks.len, *new_ids = dfp_alloc(count, sizeof *new_ids);

    profile->stacks.items = NULL;
    dfp_array_free(&profile->stacks);
    dfp_resize(&profile->stacks, 1);
    dfp_row_index_free(&profile->stack_index);
    for (uint32_t i = 1; i < count; i++) {
        struct replacement with = job->replacements[old[i].frame];
        uint32_t stack = new_ids[old[i].parent];
        for (uint32_t k = 0; k < with.count; k++)
            stack = dfp_profile_stack(profile, stack, job->frames.items[with.first + k]);
        new_ids[i] = with.count ? stack : dfp_profile_stack(profile, stack, old[i].frame);
    }
    renumber_stacks(profile, new_ids);
    dfp_each_row (scope, &profile->scopes) {
        struct replacement with = job->replacements[scope->site];
        scope->site = with.count ? job->frames.items[with.first + with.count - 1] : scope->site;
    }
    free(new_ids);
    free(old);
}

/* An import's other addresses are run-time ones, which say nothing without the mappings. */
static bool can_gain(const struct dfp_profile *profile, uint32_t id, const struct dfp_module *module)
{
    const struct dfp_frame *frame = &profile->frames.items[id];

    if (frame->flags & (DFP_FRAME_FILE_OFFSET | DFP_FRAME_IMAGE_OFFSET))
        return is_unresolved(profile, id);
    return profile->capture.sampler != DFP_SAMPLER_IMPORTED && module->symbols != DFP_SYMBOLS_UNKNOWN &&
           frame->address && (is_unresolved(profile, id) || module->symbols != DFP_SYMBOLS_DEBUG);
}

static void list_frames(struct job *job)
{
    const struct dfp_profile *profile = job->profile;

    for (uint32_t i = 1; i < profile->frames.len; i++) {
        uint32_t module = profile->functions.items[profile->frames.items[i].function].module;
        job->counts.unresolved += is_unresolved(profile, i);
        if (module && can_gain(profile, i, &profile->modules.items[module]))
            dfp_push(&job->module_frames[module], i);
    }
}

static int check_folders(const dfp_text_array *folders, struct dfp_error *err)
{
    struct stat status;

    dfp_each (folder, folders) {
        int error = stat(*folder, &status) ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
        if (error)
            return dfp_fail(err, -error, NULL, "cannot search %s for symbols: %s", *folder, strerror(error));
    }
    return 0;
}

int dfp_symbolize(struct dfp_profile *profile, const dfp_text_array *binaries,
                  const struct dfp_symbol_options *options, struct dfp_symbolize_counts *counts,
                  struct dfp_error *err)
{
    struct job job = {.profile = profile,
                      .options = options,
                      .given = dfp_alloc(profile->modules.len, sizeof *job.given),
                      .module_frames = dfp_alloc(profile->modules.len, sizeof *job.module_frames),
                      .replacements = dfp_alloc(profile->frames.len, sizeof *job.replacements)};
    int rc = check_folders(&options->symbol_dirs, err);

    dfp_guard_begin();
    dfp_each (path, binaries)
        rc = rc ? rc : assign(&job, *path, err);
    dfp_guard_end();
    list_frames(&job);
    for (uint32_t id = 1; id < profile->modules.len; id++) {
        if (!rc && job.module_frames[id].len)
            rc = symbolize_module(&job, id, err);
        dfp_array_free(&job.module_frames[id]);
    }
    if (job.frames.len) {
        rebuild_stacks(&job);
        dfp_profile_finish(profile);
    }
    job.counts.unresolved -= job.counts.named;
    if (counts)
        *counts = job.counts;
    dfp_array_free(&job.frames);
    free(job.replacements);
    free(job.module_frames);
    free(job.given);
    return rc;
}
