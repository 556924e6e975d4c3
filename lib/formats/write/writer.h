/* What the writers of foreign formats share. */
#pragma once

#include "base/memory.h"
#include "formats/write/export.h"
#include "profile/series.h"

enum dfp_weight_signs { DFP_ANY_WEIGHTS, DFP_NO_NEGATIVE_WEIGHTS };

/* The default series; NULL, with *err set, when the profile has none or the format cannot hold it. */
const struct dfp_series *dfp_export_series(const struct dfp_profile *profile, enum dfp_weight_signs weights,
                                           struct dfp_error *err);
const char *dfp_export_title(const struct dfp_profile *profile, const struct dfp_export_options *options);
/* A new string such as "cpu: 1,204 samples in all". */
char *dfp_export_subtitle(const struct dfp_profile *profile, const struct dfp_series *series);
void dfp_export_note(const struct dfp_export_options *options, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Never empty. */
const char *dfp_process_name(const struct dfp_profile *profile, uint32_t process);
const char *dfp_thread_name(const struct dfp_profile *profile, uint32_t thread);

/* For a table that is grouped by scope: a new array in which a scope's rows run from [scope] to [scope + 1].
 */
#define dfp_first_rows(profile, table)                                                                       \
    __extension__({                                                                                          \
        uint32_t *first_ = dfp_alloc((size_t)(profile)->scopes.len + 1, sizeof *first_);                     \
        dfp_each (row_, table)                                                                               \
            first_[row_->scope + 1]++;                                                                       \
        for (uint32_t i_ = 0; i_ < (profile)->scopes.len; i_++)                                              \
            first_[i_ + 1] += first_[i_];                                                                    \
        first_;                                                                                              \
    })

/* The places of a series' samples, by thread and then time. Those that weigh nothing are left out. */
dfp_u32_array dfp_samples_by_thread(const struct dfp_series *series);

/* Appends a name for a line of text: printable, and with a space at either end as \x20, since readers trim.
 */
void dfp_export_plain_name(struct dfp_buffer *out, const char *name);
/* A new string that is safe for a terminal, and ends in "..." where it was cut to about this length. */
char *dfp_export_label(const char *text, size_t most_bytes);
/* Prints `before` as it is, then the text as a JSON string. */
void dfp_put_json_text(FILE *out, const char *before, const char *text);
/* Prints `before`, then exactly value / scale, where the scale is a power of ten. */
void dfp_put_decimal(FILE *out, const char *before, int64_t value, uint64_t scale);
/* Appends a protobuf-c message. Messages of one type that follow each other read as one. */
void dfp_put_message(FILE *out, const void *message);
