/* A report as one HTML file: the JavaScript and styles of tools/report, then the report's data. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* Writes the page that hands `data` to main() in `entry`, a module under tools/report. */
void dfp_page_write(FILE *out, const char *entry, const json_t *data);

/* Whether a file is a page that dfp_page_write made. */
bool dfp_is_page(const char *path);
