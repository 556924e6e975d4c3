/* An input is an interpreter's memory, which is walked as each known version; and it is also the frames that
 * a host has sent. No stack may grow past the limit, or change when nothing is added. */
#include "wire/python.h"
#include "base/memory.h"
#include "collector/samples/interpreted.h"

/* Addresses are offsets in the input, so the low numbers that a fuzzer likes are good ones. */
enum { CODE_TYPE = 0, NATIVE_FRAMES = 8, ROOM_BYTES = 4096 };

struct input_memory {
    struct dfp_python_memory memory;
    const uint8_t *data;
    size_t size;
};

static bool read_input(struct dfp_python_memory *memory, void *to, uint64_t address, size_t len)
{
    const struct input_memory *input = (struct input_memory *)memory;

    if (!address || address > input->size || len > input->size - address)
        return false;
    memcpy(to, input->data + address, len);
    return true;
}

static void interleave(const uint8_t *items, size_t bytes, bool is_whole)
{
    struct dfp_symbol_options options = {0};
    struct dfp_binaries *binaries = dfp_binaries_open(&options);
    dfp_u32_array locations = {0};
    dfp_u64_array pointers = {0};
    struct dfp_interleaving stack = {binaries, dfp_unwinder_open(binaries), &locations, &pointers, is_whole};

    for (uint64_t i = 0; i < NATIVE_FRAMES; i++) {
        dfp_push(&locations, dfp_unwinder_intern(stack.unwinder, (struct dfp_location){.address = i}));
        dfp_push(&pointers, i * 64);
    }
    bool added = dfp_interleave_python(&stack, items, bytes);
    if (added ? locations.len > DFP_MAX_FRAMES + NATIVE_FRAMES : locations.len != NATIVE_FRAMES)
        abort();
    dfp_array_free(&locations);
    dfp_array_free(&pointers);
    dfp_unwinder_close(stack.unwinder);
    dfp_binaries_close(binaries);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *out = dfp_alloc(ROOM_BYTES, 1);

    for (uint64_t minor = 10; dfp_python_layout(0x030000f0 | minor << 16); minor++) {
        struct input_memory input = {
            {dfp_python_layout(0x030000f0 | minor << 16), CODE_TYPE, read_input}, data, size};
        size_t bytes = dfp_python_read_frames(&input.memory, 8, out, ROOM_BYTES);
        if (bytes)
            interleave(out, bytes, size % 2);
    }
    interleave(data, size, size % 2);
    free(out);
    return 0;
}
