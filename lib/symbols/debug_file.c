#include "symbols/debug_file.h"

#include "base/memory.h"
#include "base/text.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <unistd.h>
#include <zlib.h>

enum { MAX_UNPACKED_BYTES = 256 << 20, UNPACK_STEP_BYTES = 64 << 10 };

/* The best of the files considered so far. */
struct choice {
    const struct dfp_debug_search *search;
    const char *build_id;
    const GElf_Word *crc; /* from .gnu_debuglink, or NULL */
    struct dfp_image *best;
    int best_worth;
};

enum { WORTH_NOTHING, WORTH_SYMBOLS, WORTH_DWARF };

static int worth(const struct dfp_image *image)
{
    /* A file from dwz may hold strings alone. */
    if (dfp_image_section(image, ".debug_info", NULL) || dfp_image_section(image, ".debug_frame", NULL) ||
        dfp_image_section(image, ".debug_str", NULL))
        return WORTH_DWARF;
    return dfp_image_section(image, ".symtab", NULL) ? WORTH_SYMBOLS : WORTH_NOTHING;
}

static bool belongs(const struct choice *choice, const struct dfp_image *image)
{
    if (*choice->build_id)
        return dfp_build_id_matches(choice->build_id, image->build_id.hex);
    return choice->crc && crc32_z(0, image->data, image->size) == *choice->crc;
}

static void remark(const struct choice *choice, const char *path, const char *what)
{
    struct dfp_buffer *remarks = choice->search->remarks;

    if (remarks && !strstr(dfp_buffer_text(remarks), path))
        dfp_buffer_printf(remarks, "; %s %s", path, what);
}

/* Takes the path. */
static void consider(struct choice *choice, char *path)
{
    struct dfp_image image;

    if (choice->best_worth < WORTH_DWARF && !dfp_image_open(&image, path)) {
        int offered = worth(&image);
        if (offered > choice->best_worth && belongs(choice, &image)) {
            struct dfp_image beaten = *choice->best;
            *choice->best = image;
            choice->best_worth = offered;
            image = beaten;
        } else if (offered > choice->best_worth) {
            remark(choice, path, "is from another build");
        }
        dfp_image_close(&image);
    }
    free(path);
}

static void consider_by_id(struct choice *choice, const char *folder)
{
    const char *id = choice->build_id;

    if (strlen(id) <= 2 || id[strspn(id, "0123456789abcdef")])
        return;
    consider(choice, dfp_format("%s/.build-id/%.2s/%s.debug", folder, id, id + 2));
    consider(choice, dfp_format("%s/.build-id/%.2s/%s", folder, id, id + 2));
    consider(choice, dfp_format("%s/%s/debuginfo", folder, id)); /* as in debuginfod's cache */
}

static int folder_len(const char *path)
{
    return (int)(dfp_basename(path) - path);
}

/* The places where gdb looks. */
static void consider_system(struct choice *choice, const char *root, const char *link)
{
    const char *path = choice->search->path;
    char *folder = dfp_format("%s" DFP_SYSTEM_DEBUG_DIR, root);

    consider_by_id(choice, folder);
    if (link) {
        consider(choice, dfp_format("%s%.*s%s", root, folder_len(path), path, link));
        consider(choice, dfp_format("%s%.*s.debug/%s", root, folder_len(path), path, link));
        consider(choice, dfp_format("%s%.*s%s", folder, folder_len(path), path, link));
    }
    free(folder);
}

static void consider_symbol_dir(struct choice *choice, const char *folder, const char *link)
{
    const char *path = choice->search->path;

    consider_by_id(choice, folder);
    if (link) {
        consider(choice, dfp_format("%s/%s", folder, link));
        consider(choice, dfp_format("%s/%.*s%s", folder, folder_len(path), path, link));
    }
    consider(choice, dfp_format("%s/%s.debug", folder, dfp_basename(path)));
    consider(choice, dfp_format("%s/%s", folder, dfp_basename(path)));
    consider(choice, dfp_format("%s/%s.debug", folder, path));
    consider(choice, dfp_format("%s/%s", folder, path));
}

/* libdebuginfod brings in curl and TLS, which take longer to load than a short capture lasts. */
static void consider_download(struct choice *choice)
{
    const struct dfp_debug_search *search = choice->search;
    char *path = NULL;

    if (choice->best_worth == WORTH_DWARF || !search->may_download || !search->options->debuginfod ||
        !*choice->build_id)
        return;
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!library) {
        remark(choice, "libdebuginfod.so.1", "is not installed");
        return;
    }
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    int (*find)(void *, const char *, int, char **) = dlsym(library, "debuginfod_find_debuginfo");
    void (*end)(void *) = dlsym(library, "debuginfod_end");
    void *client = begin && find && end ? begin() : NULL;
    int fd = client ? find(client, choice->build_id, 0, &path) : -1;
    if (fd >= 0) {
        close(fd);
        consider(choice, path);
    } else {
        remark(choice, "debuginfod", "did not supply it");
    }
    if (client)
        end(client);
    dlclose(library);
}

bool dfp_debug_file_find(const struct dfp_debug_search *search, struct dfp_image *found)
{
    GElf_Word crc;
    const char *link = search->image->elf ? dwelf_elf_gnu_debuglink(search->image->elf, &crc) : NULL;
    struct choice choice = {search, search->build_id, link ? &crc : NULL, found, WORTH_NOTHING};

    *found = (struct dfp_image){0};
    if (search->debug_path)
        consider(&choice, dfp_format("%s", search->debug_path));
    dfp_each (folder, &search->options->symbol_dirs)
        consider_symbol_dir(&choice, *folder, link);
    consider_system(&choice, "", link);
    if (search->pid && !found->elf) {
        char *root = dfp_format("/proc/%d/root", search->pid);
        consider_system(&choice, root, link);
        free(root);
    }
    consider_download(&choice);
    if (link && !found->elf)
        remark(&choice, link, "was not found");
    return found->elf;
}

bool dfp_debug_file_find_shared(const struct dfp_debug_search *search, const struct dfp_image *debug,
                                const char *name, const char *build_id, struct dfp_image *found)
{
    struct choice choice = {search, build_id, NULL, found, WORTH_NOTHING};
    char *real_path = realpath(debug->path, NULL);
    const char *beside = real_path ? real_path : debug->path;

    *found = (struct dfp_image){0};
    consider(&choice, dfp_format("%.*s%s", name[0] == '/' ? 0 : folder_len(beside), beside, name));
    consider(&choice, dfp_format("%.*s%s", folder_len(beside), beside, dfp_basename(name)));
    free(real_path);
    dfp_each (folder, &search->options->symbol_dirs) {
        const char *in_package = strstr(name, "/.dwz/");
        consider_by_id(&choice, *folder);
        consider(&choice, dfp_format("%s/%s", *folder, in_package ? in_package : dfp_basename(name)));
    }
    consider_by_id(&choice, DFP_SYSTEM_DEBUG_DIR);
    if (search->pid)
        consider(&choice, dfp_format("/proc/%d/root/%s", search->pid, name));
    consider_download(&choice);
    if (!found->elf)
        remark(&choice, name, "was not found");
    return found->elf;
}

static bool open_by_id(struct dfp_image *image, const char *path, const char *build_id)
{
    if (!dfp_image_open(image, path) && dfp_build_id_matches(build_id, image->build_id.hex) &&
        dfp_image_has_code(image))
        return true;
    dfp_image_close(image);
    return false;
}

bool dfp_binary_file_find(const struct dfp_symbol_options *options, const char *path, const char *build_id,
                          struct dfp_image *found)
{
    dfp_each (folder, &options->symbol_dirs) {
        char *beside = dfp_format("%s/%s", *folder, dfp_basename(path));
        char *below = dfp_format("%s/%s", *folder, path);
        bool opened = open_by_id(found, beside, build_id) || open_by_id(found, below, build_id);
        free(beside);
        free(below);
        if (opened)
            return true;
    }
    return open_by_id(found, path, build_id);
}

bool dfp_debug_file_unpack(const struct dfp_image *image, struct dfp_image *found)
{
    struct dfp_cursor packed = dfp_image_section_bytes(image, ".gnu_debugdata");
    lzma_stream stream = {.next_in = packed.data, .avail_in = packed.len};
    struct dfp_buffer elf = {0};

    *found = (struct dfp_image){0};
    if (packed.bad)
        return false;
    lzma_ret rc = lzma_stream_decoder(&stream, MAX_UNPACKED_BYTES, 0);
    while (rc == LZMA_OK && elf.len < MAX_UNPACKED_BYTES) {
        stream.next_out = dfp_buffer_room(&elf, UNPACK_STEP_BYTES);
        stream.avail_out = UNPACK_STEP_BYTES;
        rc = lzma_code(&stream, LZMA_FINISH);
        elf.len = stream.total_out;
    }
    if (rc == LZMA_STREAM_END)
        dfp_image_open_bytes(found, elf.data, elf.len);
    lzma_end(&stream);
    dfp_buffer_free(&elf);
    return found->elf;
}
