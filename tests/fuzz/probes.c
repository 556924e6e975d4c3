/* Takes the input for specs, for a static probe's arguments, and for a program whose probes and functions are
 * listed and decoded. Any small program with static probes is a seed. */
#include "base/memory.h"
#include "probes/arguments.h"
#include "probes/exits.h"
#include "probes/functions.h"
#include "probes/listing.h"

enum { FUNCTIONS_DECODED = 8, TEXT_BYTES = 512 };

static void read_as_text(const char *text)
{
    struct dfp_probe_specs specs;
    struct dfp_error err;

    dfp_probe_specs_parse(&specs, text, NULL, strrchr(text, '\n'), &err);
    dfp_probe_specs_free(&specs);
    dfp_function_name_fits(text, text + strlen(text) / 2);
    for (uint32_t i = 0; i < DFP_PROBE_ARGUMENT_LIMIT; i++)
        dfp_probe_argument(text, i);
}

static void read_as_program(const uint8_t *data, size_t size)
{
    static const struct dfp_symbol_options options;
    struct dfp_program_file file = {.code = {.path = "program", .image = &file.image, .options = &options}};
    struct dfp_program program = {.options = &options};
    struct dfp_arena arena = {0};
    dfp_u64_array addresses = {0};

    if (dfp_image_open_bytes(&file.image, data, size) < 0)
        return;
    dfp_code_file_init(&file.code);
    dfp_push(&program.files, &file);
    dfp_list_probes(&arena, &program, "*");
    dfp_match_functions(&arena, &file.code, "main");
    for (uint32_t i = 0; i < DFP_MIN(file.code.functions.len, FUNCTIONS_DECODED); i++) {
        free(dfp_find_returns(&file.code, file.code.functions.items[i].start).addresses.items);
        dfp_find_return_sites(&file.code, file.code.functions.items[i].start, 64, &addresses);
    }
    dfp_array_free(&addresses);
    dfp_arena_free(&arena);
    dfp_array_free(&program.files);
    dfp_code_file_deinit(&file.code);
    dfp_image_close(&file.image);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = dfp_format("%.*s", (int)DFP_MIN(size, TEXT_BYTES), (const char *)data);

    read_as_text(text);
    free(text);
    read_as_program(data, size);
    return 0;
}
