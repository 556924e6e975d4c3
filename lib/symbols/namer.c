#include "symbols/namer.h"

#include "base/clock.h"
#include "base/memory.h"
#include "symbols/catalog.h"
#include "symbols/demangle.h"
#include "symbols/guard.h"
#include "symbols/jit_names.h"
#include "symbols/kallsyms.h"
#include "symbols/tail_calls.h"
#include "symbols/x86_calls.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>

enum { MAX_SOURCE_BYTES = 64 << 20, SMALL_IMAGE_BYTES = 4 << 20 };

#define RELEASE_EVERY_NS (90 * DFP_MS)

/* What has been read for one binary. */
struct reading {
    uint32_t module;
    struct dfp_catalog *catalog;
    struct dfp_jit_names *jit;
    bool was_read; /* since its pages were last released */
};

struct dfp_namer {
    const struct dfp_binaries *binaries;
    struct dfp_profile *tables;
    DFP_ARRAY(struct reading) readings; /* by binary id */
    DFP_ARRAY(struct dfp_jit_names *) jits;
    uint32_t frames_noted; /* the sources of the frames before this one have been noted */
    struct dfp_kallsyms *kallsyms;
    struct dfp_map seen_sources;
    uint64_t next_release_ns;
};

struct dfp_namer *dfp_namer_open(struct dfp_binaries *binaries, struct dfp_profile *tables)
{
    struct dfp_namer *namer = dfp_alloc(1, sizeof *namer);

    namer->binaries = binaries;
    namer->tables = tables;
    return namer;
}

void dfp_namer_close(struct dfp_namer *namer)
{
    if (!namer)
        return;
    dfp_each (reading, &namer->readings) {
        dfp_catalog_close(reading->catalog);
        dfp_jit_names_close(reading->jit);
    }
    dfp_array_free(&namer->readings);
    dfp_array_free(&namer->jits);
    dfp_kallsyms_close(namer->kallsyms);
    dfp_map_free(&namer->seen_sources);
    free(namer);
}

static uint32_t add_module(struct dfp_profile *tables, const char *path, const char *build_id,
                           enum dfp_symbol_status status, const char *note)
{
    struct dfp_module module = {.path = dfp_profile_text(tables, path), .symbols = status};

    module.build_id = dfp_profile_text(tables, build_id);
    module.note = dfp_profile_text(tables, note);
    return dfp_profile_module(tables, module);
}

static uint32_t add_frame(struct dfp_profile *tables, uint32_t module, const char *name, uint32_t flags,
                          uint64_t address)
{
    struct dfp_function function = {.name = dfp_profile_text(tables, name), .module = module, .flags = flags};

    return dfp_profile_frame(
        tables, (struct dfp_frame){.address = address, .function = dfp_profile_function(tables, function)});
}

/* The address is left out: it would give away the kernel's layout to whoever is sent the profile. */
static uint32_t kernel_frame(struct dfp_namer *namer, uint64_t address)
{
    if (!namer->kallsyms) {
        namer->kallsyms = dfp_kallsyms_open("/proc/kallsyms");
        dfp_kallsyms_use_cache(namer->kallsyms, dfp_binaries_options(namer->binaries)->cache_folder);
    }
    const char *symbol = dfp_kallsyms_find(namer->kallsyms, address);
    if (!symbol)
        return dfp_profile_synthetic_frame(namer->tables, DFP_KERNEL_NAME);

    struct dfp_buffer name = {0};
    uint32_t module =
        add_module(namer->tables, DFP_KERNEL_NAME, "", DFP_SYMBOLS_TABLE, "symbols from /proc/kallsyms");
    dfp_demangle(symbol, &name);
    uint32_t frame = add_frame(namer->tables, module, dfp_buffer_text(&name), DFP_FUNCTION_KERNEL, 0);
    dfp_buffer_free(&name);
    return frame;
}

static bool is_intact(const struct dfp_image *image)
{
    dfp_guard_begin();
    bool intact = dfp_image_intact(image);
    return dfp_guard_end() && intact;
}

static uint32_t add_lost_module(struct dfp_profile *tables, const struct dfp_binary *binary)
{
    if (binary->error == -ESTALE)
        return add_module(tables, binary->path, binary->build_id.hex, DFP_SYMBOLS_MISMATCH,
                          "another file had taken its place");
    char *note = dfp_format("could not be read: %s", dfp_image_strerror(binary->error));
    uint32_t module = add_module(tables, binary->path, binary->build_id.hex, DFP_SYMBOLS_MISSING, note);
    free(note);
    return module;
}

static void read_file(struct dfp_namer *namer, struct dfp_binary *binary, struct reading *reading)
{
    static struct dfp_image no_image;
    bool overwritten = !binary->error && !is_intact(&binary->for_naming);
    struct dfp_catalog_request request = {.options = dfp_binaries_options(namer->binaries),
                                          .path = binary->path,
                                          .build_id = binary->build_id.hex,
                                          .image = overwritten ? &no_image : &binary->for_naming,
                                          .pid = binary->pid};
    struct dfp_catalog *catalog = dfp_catalog_open(&request, namer->tables);

    /* File offsets can be turned into addresses only with a copy of the binary; a debug file will not do. */
    if (binary->error && !dfp_image_has_code(dfp_catalog_image(catalog))) {
        dfp_catalog_close(catalog);
        reading->module = add_lost_module(namer->tables, binary);
        return;
    }
    reading->catalog = catalog;
    if (dfp_catalog_status(catalog) == DFP_SYMBOLS_MISSING)
        reading->module = add_module(namer->tables, binary->path, binary->build_id.hex, DFP_SYMBOLS_EXPORTED,
                                     "written over before its names were read");
    else
        reading->module = add_module(namer->tables, binary->path, binary->build_id.hex,
                                     dfp_catalog_status(catalog), dfp_catalog_note(catalog));
}

static bool checksum(int fd, struct dfp_source *source)
{
    uint8_t block[1 << 16];
    ssize_t len;

    while ((len = read(fd, block, sizeof block)) > 0 && source->size < MAX_SOURCE_BYTES) {
        source->crc32 = (uint32_t)crc32_z(source->crc32, block, (size_t)len);
        source->size += (size_t)len;
    }
    return !len;
}

static void note_source(struct dfp_namer *namer, uint32_t file)
{
    uint32_t *seen = dfp_map_slot(&namer->seen_sources, file, 0);
    const char *path = dfp_text(namer->tables, file);
    struct dfp_source source = {.file = file};
    struct stat status;

    /* The files of /proc claim to be empty, and reading some of them has effects. */
    int fd = *seen || path[0] != '/' || stat(path, &status) || !status.st_size ? -1 : dfp_open_regular(path);
    *seen = true;
    if (fd < 0)
        return;
    if (checksum(fd, &source))
        dfp_push(&namer->tables->sources, source);
    close(fd);
}

static uint32_t interpreted_frame(struct dfp_namer *namer, struct dfp_location location)
{
    struct dfp_profile *tables = namer->tables;
    struct dfp_interpreted_line line = dfp_interpreted_line_at(location.address);
    struct dfp_function function = {.line = line.first_line, .flags = DFP_FUNCTION_INTERPRETED};

    function.module = add_module(tables, location.binary->path, "", DFP_SYMBOLS_DEBUG,
                                 "names and lines from the interpreter");
    function.name = dfp_profile_text(tables, line.function);
    function.file = dfp_profile_text(tables, line.file);
    return dfp_profile_frame(tables, (struct dfp_frame){.function = dfp_profile_function(tables, function),
                                                        .file = function.file,
                                                        .line = line.line});
}

static void note_new_sources(struct dfp_namer *namer)
{
    const struct dfp_profile *tables = namer->tables;

    for (; namer->frames_noted < tables->frames.len; namer->frames_noted++) {
        const struct dfp_frame *frame = &tables->frames.items[namer->frames_noted];
        note_source(namer, frame->file);
        note_source(namer, tables->functions.items[frame->function].file);
    }
}

/* The pointer lasts until the next call. */
static struct reading *reading_of(struct dfp_namer *namer, const struct dfp_binary *binary)
{
    if (binary->id >= namer->readings.len)
        dfp_resize(&namer->readings, binary->id + 1);
    return &namer->readings.items[binary->id];
}

/* The kernel maps 64 KB around each byte that is read, so a few names make all of a library resident. A large
 * program would take too many faults to get its pages back. */
static void release_pages(struct dfp_namer *namer)
{
    uint64_t now_ns = dfp_now_ns();

    if (now_ns < namer->next_release_ns)
        return;
    namer->next_release_ns = now_ns + RELEASE_EVERY_NS;
    dfp_each (reading, &namer->readings) {
        const struct dfp_image *image = reading->was_read ? dfp_catalog_image(reading->catalog) : NULL;
        if (image && image->size <= SMALL_IMAGE_BYTES)
            dfp_image_release(image, image->data, image->size);
        reading->was_read = false;
    }
}

/* It has no catalog unless the location is in a file that can be read. */
static struct dfp_code_address code_at(struct dfp_namer *namer, struct dfp_location location)
{
    uint64_t shift = 0;

    if (!location.binary ||
        (location.binary->kind != DFP_BINARY_FILE && location.binary->kind != DFP_BINARY_VDSO))
        return (struct dfp_code_address){0};
    struct reading *reading = reading_of(namer, location.binary);
    if (!reading->module)
        read_file(namer, location.binary, reading);
    reading->was_read = reading->catalog;
    if (reading->catalog && location.binary->error)
        dfp_image_code_shift(dfp_catalog_image(reading->catalog), location.address, 1, &shift);
    return (struct dfp_code_address){reading->catalog, reading->module, location.address + shift};
}

static void file_frames(struct dfp_namer *namer, struct dfp_location location, dfp_u32_array *frames)
{
    struct dfp_profile *tables = namer->tables;
    struct dfp_code_address code = code_at(namer, location);
    struct dfp_frame lost = {.address = location.address, .flags = DFP_FRAME_FILE_OFFSET};

    if (code.catalog) {
        dfp_catalog_frames(code.catalog, code.module, code.address,
                           location.kind == DFP_KIND_RESTORED ? DFP_AS_RESTORED_FUNCTION : DFP_AS_CAPTURED,
                           frames);
        return;
    }
    lost.function =
        dfp_profile_function(tables, dfp_unresolved_function(tables, code.module, location.address));
    dfp_push(frames, dfp_profile_frame(tables, lost));
}

uint32_t dfp_namer_variable(struct dfp_namer *namer, struct dfp_location location)
{
    struct dfp_code_address code = code_at(namer, location);
    struct dfp_buffer name = {0};
    uint32_t text = code.catalog && dfp_catalog_variable(code.catalog, code.address, &name)
                        ? dfp_profile_text(namer->tables, dfp_buffer_text(&name))
                        : dfp_unresolved_function(namer->tables, code.module, code.address).name;

    dfp_buffer_free(&name);
    return text;
}

static struct dfp_jit_names *jit_of(struct dfp_namer *namer, const struct dfp_binary *binary)
{
    if (!reading_of(namer, binary)->jit) {
        struct dfp_jit_names *parent = binary->parent ? jit_of(namer, binary->parent) : NULL;
        dfp_push(&namer->jits,
                 dfp_jit_names_open(binary->jit_files, parent, binary->forked_ns, namer->tables));
        reading_of(namer, binary)->jit = *dfp_last(&namer->jits);
    }
    return reading_of(namer, binary)->jit;
}

uint32_t dfp_namer_jit_frame(struct dfp_namer *namer, struct dfp_location location, uint64_t time_ns)
{
    return dfp_jit_names_frame(jit_of(namer, location.binary), location.address,
                               dfp_binaries_origin(namer->binaries) + time_ns);
}

void dfp_namer_frames(struct dfp_namer *namer, struct dfp_location location, dfp_u32_array *frames)
{
    if (!location.binary) {
        dfp_push(frames, add_frame(namer->tables, 0, "[unknown]", DFP_FUNCTION_UNRESOLVED, location.address));
        return;
    }
    switch (location.binary->kind) {
    case DFP_BINARY_FILE:
    case DFP_BINARY_VDSO:
        release_pages(namer);
        file_frames(namer, location, frames);
        break;
    case DFP_BINARY_JIT:
        dfp_push(frames, dfp_jit_names_frame(jit_of(namer, location.binary), location.address, dfp_now_ns()));
        break;
    case DFP_BINARY_KERNEL:
        dfp_push(frames, kernel_frame(namer, location.address));
        break;
    case DFP_BINARY_INTERPRETED:
        dfp_push(frames, interpreted_frame(namer, location));
        break;
    }
    note_new_sources(namer);
}

void dfp_namer_catch_up(struct dfp_namer *namer)
{
    dfp_each (jit, &namer->jits)
        dfp_jit_names_catch_up(*jit);
    note_new_sources(namer);
}

uint64_t dfp_namer_function_start(struct dfp_namer *namer, struct dfp_location location)
{
    struct dfp_code_address code = code_at(namer, location);

    if (!code.catalog || location.kind != DFP_KIND_NATIVE)
        return 0;
    dfp_guard_begin();
    uint64_t start = dfp_catalog_start(code.catalog, code.address);
    return dfp_guard_end() ? start : 0;
}

uint64_t dfp_namer_call_target(struct dfp_namer *namer, struct dfp_location location)
{
    struct dfp_code_address code = code_at(namer, location);

    if (!code.catalog || location.kind != DFP_KIND_NATIVE)
        return 0;
    dfp_guard_begin();
    uint64_t target = dfp_call_before(dfp_catalog_image(code.catalog), code.address + 1).target;
    return dfp_guard_end() ? target : 0;
}

void dfp_namer_tail_calls(struct dfp_namer *namer, struct dfp_location caller, struct dfp_location callee,
                          dfp_u32_array *frames)
{
    struct dfp_code_address called = code_at(namer, caller), running = code_at(namer, callee);

    called.address = dfp_namer_call_target(namer, caller);
    if (called.address && running.catalog)
        dfp_restore_tail_calls(called, running, frames);
}
