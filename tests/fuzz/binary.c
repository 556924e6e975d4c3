/* Takes the input for a mapped program, and unwinds and names addresses all over its code. Any small program
 * with debug data is a seed, and so is a Go program. The second half of the input is also the
 * program's .dwp package. */
#include "symbols/binary.h"
#include "base/memory.h"
#include "symbols/namer.h"
#include "symbols/unit_view.h"
#include "unwind/unwind.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LOAD_ADDR = 0x400000, ADDRESSES = 48, STACK_WORDS = 64, CALLER_BYTES = 512 };

static void sample_everywhere(struct dfp_binaries *binaries, struct dfp_space *space, uint64_t start,
                              uint64_t len)
{
    struct dfp_unwinder *unwinder = dfp_unwinder_open(binaries);
    dfp_u32_array locations = {0}, frames = {0};
    uint64_t stack[STACK_WORDS];
    struct dfp_profile tables;

    for (uint64_t i = 0; i < STACK_WORDS; i++)
        stack[i] = start + i * 37 % len;
    for (uint64_t i = 0; i < ADDRESSES; i++) {
        struct dfp_snapshot snapshot = {
            .registers = {[DFP_RSP] = 0x1000, [DFP_RBP] = 0x1040, [DFP_RIP] = start + len / ADDRESSES * i},
            .known = i % 2 ? UINT32_MAX : 1 << DFP_RSP | 1 << DFP_RIP,
            .stack = (const uint8_t *)stack,
            .stack_bytes = sizeof stack};
        dfp_unwind(unwinder, space, &snapshot, &locations);
    }

    dfp_profile_init(&tables);
    struct dfp_namer *namer = dfp_namer_open(binaries, &tables);
    for (uint32_t id = 1; id <= dfp_unwinder_locations(unwinder); id++)
        dfp_namer_frames(namer, dfp_unwinder_location(unwinder, id), &frames);
    /* Only the last byte of a call can have made a tail call. */
    for (uint64_t at = start; at < start + DFP_MIN(len, CALLER_BYTES); at++) {
        struct dfp_location caller = dfp_space_locate(space, at);
        for (uint32_t id = 1; id <= dfp_unwinder_locations(unwinder) && dfp_namer_call_target(namer, caller);
             id += 4)
            dfp_namer_tail_calls(namer, caller, dfp_unwinder_location(unwinder, id), &frames);
    }
    dfp_namer_close(namer);
    dfp_profile_deinit(&tables);
    dfp_array_free(&frames);
    dfp_array_free(&locations);
    dfp_unwinder_close(unwinder);
}

static int file_of(const uint8_t *data, size_t size, char path[32])
{
    int fd = memfd_create("input", 0);

    if (fd < 0 || write(fd, data, size) != (ssize_t)size)
        abort();
    snprintf(path, 32, "/proc/self/fd/%d", fd);
    return fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct dfp_symbol_options options;
    char folder[] = "/tmp/dfprof-fuzz-XXXXXX", path[64], package[64], targets[2][32];
    int fd = file_of(data, size, targets[0]),
        package_fd = file_of(data + size / 2, size - size / 2, targets[1]);

    if (!mkdtemp(folder))
        abort();
    snprintf(path, sizeof path, "%s/program", folder);
    snprintf(package, sizeof package, "%s/program.dwp", folder);
    if (symlink(targets[0], path) || symlink(targets[1], package))
        abort();

    struct dfp_binaries *binaries = dfp_binaries_open(&options);
    struct dfp_space *space = dfp_space_open(binaries);
    struct dfp_binary *binary = dfp_binaries_find(binaries, &(struct dfp_mapping){.path = path});
    dfp_space_map(space, LOAD_ADDR, size, 0, binary);
    dfp_each (segment, &binary->for_naming.segments)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && segment->p_filesz) {
            sample_everywhere(binaries, space, LOAD_ADDR + segment->p_offset, segment->p_filesz);
            break;
        }
    struct dfp_unit_view view;
    if (binary->for_naming.elf && dfp_unit_view_open(&view, &binary->for_naming, 0, NULL))
        dfp_unit_view_close(&view);
    dfp_space_close(space);
    dfp_binaries_close(binaries);
    close(fd);
    close(package_fd);
    unlink(path);
    unlink(package);
    rmdir(folder);
    return 0;
}
