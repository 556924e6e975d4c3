/* Users' text, and quantities as people read and write them. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>
#include <stdio.h>

/* Appends the bytes as valid UTF-8, with U+FFFD for each NUL and each byte that is not. */
void dfp_text_repair(struct dfp_buffer *out, const char *text, size_t len);
/* Appends text that a terminal cannot take for a command: control characters become \xNN or \uNNNN. */
void dfp_text_printable(struct dfp_buffer *out, const char *text);
void dfp_text_print(FILE *out, const char *text);

/* A short string by value, to use inside one printf: dfp_duration_text(ns).text. */
struct dfp_short_text {
    char text[32];
};

/* Three significant digits: "412 ns", "1.25 ms", "73.0 s". */
struct dfp_short_text dfp_duration_text(double ns);
/* "1,234,567". */
struct dfp_short_text dfp_count_text(int64_t count);
/* "12.3 KB", in powers of 1024. */
struct dfp_short_text dfp_size_text(uint64_t bytes);

/* "200ms", "1.5s", "2m", "1h", "40us", "7ns"; a bare number is seconds. */
bool dfp_parse_duration(const char *text, uint64_t *ns);
/* Decimal digits and nothing else. */
bool dfp_parse_count(const char *text, uint64_t *count);
/* What follows the last slash. */
const char *dfp_basename(const char *path);
