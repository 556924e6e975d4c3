#include "symbols/interpreted.h"

#include "base/buffer.h"

#include <string.h>

/* A copy is the two numbers, then the two strings. */
uint64_t dfp_interpreted_address(struct dfp_interner *copies, const struct dfp_interpreted_line *line)
{
    uint32_t numbers[] = {line->first_line, line->line};
    struct dfp_buffer copy = {0};

    dfp_buffer_append(&copy, numbers, sizeof numbers);
    dfp_buffer_printf(&copy, "%s%c%s", line->function, '\0', line->file);
    uint32_t id = dfp_intern(copies, copy.data, copy.len);
    dfp_buffer_free(&copy);
    return (uintptr_t)dfp_interned(copies, id).text;
}

struct dfp_interpreted_line dfp_interpreted_line_at(uint64_t address)
{
    uint32_t numbers[2];
    const char *copy = (const char *)address, *function = copy + sizeof numbers;

    memcpy(numbers, copy, sizeof numbers);
    return (struct dfp_interpreted_line){function, function + strlen(function) + 1, numbers[0], numbers[1]};
}
