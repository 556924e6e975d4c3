#include "formats/write/writer.h"

#include "analysis/figures.h"
#include "base/text.h"
#include "profile/totals.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <protobuf-c/protobuf-c.h>
#include <stdarg.h>
#include <string.h>

const struct dfp_series *dfp_export_series(const struct dfp_profile *profile, enum dfp_weight_signs weights,
                                           struct dfp_error *err)
{
    if (!profile->series.len) {
        dfp_fail(err, -ENODATA, "export it as semantic, chrome, pftrace or firefox",
                 "this format holds samples, and the profile has only markers");
        return NULL;
    }
    const struct dfp_series *series = dfp_weight_series(profile);
    dfp_each (sample, &series->samples) {
        if (sample->weight < 0 && weights == DFP_NO_NEGATIVE_WEIGHTS) {
            dfp_fail(err, -EDOM, "export it as pprof or folded",
                     "some '%s' samples have a negative weight, which this format cannot hold",
                     dfp_text(profile, series->name));
            return NULL;
        }
    }
    return series;
}

const char *dfp_export_title(const struct dfp_profile *profile, const struct dfp_export_options *options)
{
    const char *candidates[] = {options->title, dfp_profile_meta(profile, "name", false),
                                dfp_profile_meta(profile, "command", false)};

    for (size_t i = 0; i < DFP_COUNT(candidates); i++)
        if (candidates[i] && *candidates[i])
            return candidates[i];
    return "profile";
}

char *dfp_export_subtitle(const struct dfp_profile *profile, const struct dfp_series *series)
{
    const char *name = dfp_text(profile, series->name), *unit = dfp_text(profile, series->unit);
    struct dfp_short_text total = dfp_amount_text((double)dfp_series_totals(series).total, unit);
    bool needs_unit =
        !strchr(total.text, ' ') && strcmp(unit, name) != 0 && strcmp(unit, DFP_UNIT_COUNT) != 0;

    return dfp_format("%s: %s%s%s in all%s", name, total.text, needs_unit ? " " : "", needs_unit ? unit : "",
                      series->flags & DFP_SERIES_ESTIMATE ? ", estimated" : "");
}

void dfp_export_note(const struct dfp_export_options *options, const char *format, ...)
{
    char line[400];
    va_list args;

    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    if (options->notes)
        dfp_buffer_printf(options->notes, "%s\n", line);
}

const char *dfp_process_name(const struct dfp_profile *profile, uint32_t process)
{
    const char *label = dfp_process_label(profile, process);
    return label ? label : "unnamed";
}

const char *dfp_thread_name(const struct dfp_profile *profile, uint32_t thread)
{
    const struct dfp_thread *row = &profile->threads.items[thread];
    uint32_t name = row->name ? row->name : profile->processes.items[row->process].name;
    return name ? dfp_text(profile, name) : "unnamed";
}

static int by_thread_and_time(const void *a, const void *b, void *samples)
{
    uint32_t i = *(const uint32_t *)a, j = *(const uint32_t *)b;
    const struct dfp_sample *x = (const struct dfp_sample *)samples + i;
    const struct dfp_sample *y = (const struct dfp_sample *)samples + j;

    return x->thread != y->thread     ? DFP_ORDER(x->thread, y->thread)
           : x->time_ns != y->time_ns ? DFP_ORDER(x->time_ns, y->time_ns)
                                      : DFP_ORDER(i, j);
}

dfp_u32_array dfp_samples_by_thread(const struct dfp_series *series)
{
    dfp_u32_array places = {0};

    dfp_reserve(&places, series->samples.len);
    for (uint32_t i = 0; i < series->samples.len; i++)
        if (series->samples.items[i].weight)
            dfp_push(&places, i);
    qsort_r(places.items, places.len, sizeof *places.items, by_thread_and_time, series->samples.items);
    return places;
}

void dfp_export_plain_name(struct dfp_buffer *out, const char *name)
{
    bool leading = *name == ' ';

    dfp_buffer_printf(out, "%s", leading ? "\\x20" : "");
    dfp_text_printable(out, name + leading);
    if (name[leading] && out->data[out->len - 1] == ' ') {
        out->len--;
        dfp_buffer_printf(out, "\\x20");
    }
}

char *dfp_export_label(const char *text, size_t most_bytes)
{
    struct dfp_buffer label = {0};

    dfp_text_printable(&label, text);
    if (label.len > most_bytes) {
        label.len = most_bytes;
        while ((label.data[label.len] & 0xc0) == 0x80) /* within a character */
            label.len--;
        dfp_buffer_printf(&label, "...");
    }
    return (char *)dfp_buffer_text(&label);
}

void dfp_put_json_text(FILE *out, const char *before, const char *text)
{
    json_t *string = json_string(text);

    fputs(before, out);
    json_dumpf(string, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(string);
}

void dfp_put_decimal(FILE *out, const char *before, int64_t value, uint64_t scale)
{
    uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value, fraction = size % scale;

    fprintf(out, "%s%s%" PRIu64 "%s", before, value < 0 ? "-" : "", size / scale, fraction ? "." : "");
    for (; fraction; fraction %= scale) {
        scale /= 10;
        fputc((int)('0' + fraction / scale), out);
    }
}

void dfp_put_message(FILE *out, const void *message)
{
    uint8_t *bytes = dfp_alloc(protobuf_c_message_get_packed_size(message), 1);

    fwrite(bytes, 1, protobuf_c_message_pack(message, bytes), out);
    free(bytes);
}
