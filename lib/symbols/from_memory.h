/* Only root can open a library that was deleted while in use, as happens to every daemon in an upgrade. What
 * the process has loaded of it still holds the build id, the code, .eh_frame and the exported names. */
#pragma once

#include "base/buffer.h"
#include "symbols/maps.h"

/* Replaces *elf with an ELF file made from the process's memory. */
bool dfp_elf_from_memory(const struct dfp_mapping *code, struct dfp_buffer *elf);
