/* Code from the memory of a live process, for when no file has it. This needs the right to trace the process.
 */
#pragma once

#include "base/buffer.h"
#include "symbols/image.h"
#include "symbols/maps.h"

/* Gives how many bytes it could read from the address on. */
size_t dfp_read_memory(pid_t pid, uint64_t runtime_addr, void *bytes, size_t len);

enum dfp_likeness { DFP_SAME_CODE, DFP_OTHER_CODE, DFP_UNREADABLE_CODE };

/* Whether a range of memory holds what an image, loaded with this bias, has there. Call it inside a guard. */
enum dfp_likeness dfp_compare_code(pid_t pid, uint64_t start, uint64_t end, const struct dfp_image *image,
                                   uint64_t bias);

/* Only root can open a library that was deleted while in use, as happens to every daemon in an upgrade. What
 * the process has loaded of it still holds the build id, the code, .eh_frame and the exported names. This
 * replaces *elf with a file made of those, and gives 0; -ENOEXEC when the mapping is not of an ELF file; or
 * -EIO. */
int dfp_elf_from_memory(const struct dfp_mapping *code, struct dfp_buffer *elf);
