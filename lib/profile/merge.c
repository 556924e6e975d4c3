/* Two levels: pieces are joined into a capture, which is then finished, so that it gets its own implicit
 * operations; and captures are laid side by side on one clock. */
#include "profile/merge.h"

#include "base/memory.h"
#include "base/text.h"
#include "profile/append.h"
#include "profile/heap.h"
#include "profile/totals.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum { LISTED_META_BYTES = 200 };
#define LONGEST_RUN_NS (INT64_C(1) << 60)

/* Samples that came from one file, with the period that they had there. */
struct stretch {
    uint32_t series, first, count;
    uint64_t period_ns;
};

/* A profile that others are folded into. */
struct pile {
    struct dfp_profile profile;
    struct dfp_held held;
    DFP_ARRAY(struct stretch) stretches;
    uint32_t members, sampled_members, heap_members;
};

struct dfp_merge {
    struct dfp_part latest; /* waits to see whether a piece follows it; a lone file is never copied */
    char *latest_name, *first_name;
    struct pile pieces, captures;
    int64_t origin_unix_ns; /* time 0 of `captures`, until the end */
    int64_t earliest_ns;    /* the first capture's start, on that clock */
    struct dfp_buffer warnings;
};

void dfp_part_init(struct dfp_part *part)
{
    *part = (struct dfp_part){0};
    dfp_profile_init(&part->profile);
}

void dfp_part_deinit(struct dfp_part *part)
{
    dfp_profile_deinit(&part->profile);
    dfp_array_free(&part->serials);
}

static void move_profile(struct dfp_profile *to, struct dfp_profile *from)
{
    dfp_profile_deinit(to);
    *to = *from;
    dfp_profile_init(from);
}

static void pile_deinit(struct pile *pile)
{
    dfp_profile_deinit(&pile->profile);
    dfp_held_free(&pile->held);
    dfp_array_free(&pile->stretches);
    *pile = (struct pile){0};
}

struct dfp_merge *dfp_merge_open(void)
{
    struct dfp_merge *m = dfp_alloc(1, sizeof *m);

    m->origin_unix_ns = DFP_UNMEASURED;
    return m;
}

void dfp_merge_close(struct dfp_merge *m)
{
    dfp_part_deinit(&m->latest);
    pile_deinit(&m->pieces);
    pile_deinit(&m->captures);
    dfp_buffer_free(&m->warnings);
    free(m->latest_name);
    free(m->first_name);
    free(m);
}

/* Takes `text`. */
static void warn(struct dfp_merge *m, struct dfp_profile *p, uint64_t start_ns, uint64_t end_ns, char *text)
{
    dfp_push(&p->notices, (struct dfp_notice){start_ns, end_ns, dfp_profile_text(p, text)});
    dfp_buffer_printf(&m->warnings, "%s\n", text);
    free(text);
}

static bool meta_number(const struct dfp_profile *p, const char *key, uint64_t *number)
{
    const char *text = dfp_profile_meta(p, key, false);
    return text && dfp_parse_count(text, number);
}

/* ---- Series ---- */

static int cannot_add(const struct dfp_merge *m, const char *why, const char *series, struct dfp_error *err)
{
    return dfp_fail(err, -EINVAL, "read them one at a time, or compare them with 'dfprof diff'",
                    "%s and %s do not add up to one run: %s '%s'", m->first_name, m->latest_name, why,
                    series);
}

static int64_t add_measured(int64_t a, int64_t b)
{
    return a < 0 || b < 0 ? DFP_UNMEASURED : dfp_add_saturating(a, b);
}

/* Finds or adds the pile's series for each of the source's. */
static int match_series(const struct dfp_merge *m, struct pile *pile, const struct dfp_profile *source,
                        uint32_t *places, struct dfp_error *err)
{
    struct dfp_profile *p = &pile->profile;
    bool first = !p->series.len;

    dfp_each (from, &source->series) {
        const char *name = dfp_text(source, from->name), *unit = dfp_text(source, from->unit);
        struct dfp_series *to = dfp_profile_series(p, name);
        if (to != NULL && dfp_profile_series(source, name) != from)
            return cannot_add(m, "two kinds of samples are both called", name, err);
        if (!to) {
            dfp_profile_add_series(p, name, unit, from->period_ns, from->flags);
            to = dfp_last(&p->series);
            to->total = 0;
        }
        bool same_unit = !strcmp(dfp_text(p, to->unit), unit), both_time = to->period_ns && from->period_ns;
        if ((!same_unit && !both_time) || (to->flags ^ from->flags) & DFP_SERIES_INTERVAL)
            return cannot_add(m, "they have different units for", name, err);
        to->flags = ((to->flags | from->flags) & ~(uint32_t)DFP_SERIES_TIMED) | (to->flags & from->flags);
        to->total = add_measured(to->total, from->total);
        *places = (uint32_t)(to - p->series.items);
        dfp_push(&pile->stretches,
                 (struct stretch){*places++, to->samples.len, from->samples.len, from->period_ns});
    }
    if (first)
        p->default_series = source->default_series;
    else if (source->series.len &&
             !dfp_profile_series(source, dfp_text(p, p->series.items[p->default_series].name)))
        return cannot_add(m, "only one has", dfp_text(p, p->series.items[p->default_series].name), err);
    pile->sampled_members += source->series.len > 0;
    return 0;
}

/* Samples of different periods weigh the time that they stand for. Their counts go to a series of their own.
 */
static void weigh_by_time(struct pile *pile, uint32_t index)
{
    struct dfp_profile *p = &pile->profile;

    if (index == p->default_series && !dfp_series_of(p, DFP_WEIGHT_SAMPLES)) {
        struct dfp_series counts = p->series.items[index];
        counts.name = dfp_profile_text(p, dfp_weights[DFP_WEIGHT_SAMPLES].name);
        counts.period_ns = 0;
        counts.samples = (__typeof__(counts.samples)){0};
        dfp_each (sample, &p->series.items[index].samples)
            dfp_push(&counts.samples, *sample);
        dfp_push(&p->series, counts);
    }
    struct dfp_series *series = &p->series.items[index];
    dfp_each (stretch, &pile->stretches)
        for (uint32_t i = 0; stretch->series == index && i < stretch->count; i++)
            series->samples.items[stretch->first + i].weight *= (int64_t)stretch->period_ns;
    series->unit = dfp_profile_text(p, DFP_UNIT_NANOSECONDS);
    series->period_ns = 1;
    series->total = DFP_UNMEASURED;
}

static void settle_period(struct dfp_merge *m, struct pile *pile, uint32_t index)
{
    struct dfp_profile *p = &pile->profile;
    struct dfp_series *series = &p->series.items[index];
    const char *name = dfp_text(p, series->name);
    bool differ = false, all_known = true;

    dfp_each (stretch, &pile->stretches) {
        differ = differ || (stretch->series == index && stretch->period_ns != series->period_ns);
        all_known = all_known && (stretch->series != index || stretch->period_ns);
    }
    if (differ && all_known) {
        warn(
            m, p, 0, 0,
            dfp_format("the files were sampled at different rates, so '%s' is weighed in nanoseconds", name));
        weigh_by_time(pile, index);
    } else if (differ) {
        warn(m, p, 0, 0,
             dfp_format("some files do not say what time a sample of '%s' stands for, so all count alike",
                        name));
        series->period_ns = 0;
    }
}

/* Waits or counts from only some captures would pass for those of the whole run. */
static void drop_partial_series(struct dfp_merge *m, struct pile *pile)
{
    struct dfp_profile *p = &pile->profile;
    uint32_t *members = dfp_alloc(p->series.len, sizeof *members), kept = 0;

    dfp_each (stretch, &pile->stretches)
        members[stretch->series]++;
    for (uint32_t i = 0; i < p->series.len; i++) {
        struct dfp_series series = p->series.items[i];
        uint32_t needed = series.flags & DFP_SERIES_INTERVAL ? pile->members : pile->sampled_members;
        if (members[i] && members[i] < needed && i != p->default_series) {
            warn(m, p, 0, 0,
                 dfp_format("'%s' is left out, as not every file has it", dfp_text(p, series.name)));
            dfp_array_free(&series.samples);
            continue;
        }
        p->default_series = i == p->default_series ? kept : p->default_series;
        p->series.items[kept++] = series;
    }
    p->series.len = kept;
    free(members);
}

/* ---- Piles ---- */

static bool is_cpu_time(int stat)
{
    return stat == DFP_STAT_USER_NS || stat == DFP_STAT_SYSTEM_NS || stat == DFP_STAT_UNSAMPLED_NS ||
           stat == DFP_STAT_SAMPLED_CPU_NS;
}

/* Times are compared as signed, since a capture may lie before the pile's time 0. */
static void add_capture(struct dfp_capture *sum, const struct dfp_capture *more, bool is_piece)
{
    sum->complete = sum->complete && more->complete;
    sum->sample_hz = sum->sample_hz == more->sample_hz ? sum->sample_hz : 0;
    sum->sampler = DFP_MAX(sum->sampler, more->sampler); /* the one that promises least */
    sum->heap_sample_bytes = DFP_MAX(sum->heap_sample_bytes, more->heap_sample_bytes);
    sum->start_unix_ns = DFP_MIN(sum->start_unix_ns, more->start_unix_ns);
    sum->from_ns = (uint64_t)DFP_MIN((int64_t)sum->from_ns, (int64_t)more->from_ns);
    sum->to_ns = (uint64_t)DFP_MAX((int64_t)sum->to_ns, (int64_t)more->to_ns);
    for (int stat = 0; stat < DFP_STAT_COUNT; stat++) {
        int64_t both = add_measured(sum->stats[stat], more->stats[stat]);
        bool either_will_do = is_piece || !is_cpu_time(stat);
        sum->stats[stat] = both < 0 && either_will_do ? DFP_MAX(sum->stats[stat], more->stats[stat]) : both;
    }
}

static bool is_listed(const char *list, const char *value)
{
    size_t len = strlen(value);

    for (const char *at = list; len && (at = strstr(at, value)); at++)
        if ((at == list || at[-1] == ' ') && (!at[len] || at[len] == ','))
            return true;
    return !len;
}

/* A later piece knows better. Where captures disagree, the values are listed. */
static void add_meta(struct dfp_profile *sum, const struct dfp_profile *more, bool is_piece)
{
    dfp_each (meta, &more->meta) {
        const char *key = dfp_text(more, meta->key), *value = dfp_text(more, meta->value);
        const char *list = dfp_profile_meta(sum, key, meta->custom);
        bool of_one_file = !strcmp(key, "rank") || !strcmp(key, "piece") || !strcmp(key, "capture_id");
        if (!is_piece && of_one_file && !meta->custom)
            continue;
        if (is_piece || !list) {
            dfp_profile_set_meta(sum, key, value, meta->custom);
        } else if (!is_listed(list, value) && !is_listed(list, "...")) {
            char *longer = dfp_format("%s, %s", list, strlen(list) < LISTED_META_BYTES ? value : "...");
            dfp_profile_set_meta(sum, key, longer, meta->custom);
            free(longer);
        }
    }
}

/* `serials` makes it a piece of the pile's capture. */
static int pile_add(struct dfp_merge *m, struct pile *pile, const struct dfp_profile *source,
                    const uint64_t *serials, struct dfp_error *err)
{
    uint32_t *series = dfp_alloc(source->series.len, sizeof *series);

    if (pile->members++) {
        add_capture(&pile->profile.capture, &source->capture, serials);
    } else {
        dfp_profile_init(&pile->profile);
        pile->profile.capture = source->capture;
    }
    pile->profile.narrowed |= source->narrowed;
    pile->heap_members += dfp_has_heap(source);
    add_meta(&pile->profile, source, serials);
    int rc = match_series(m, pile, source, series, err);
    if (rc == 0)
        dfp_profile_append(&pile->profile, &pile->held, source, series, serials);
    free(series);
    return rc;
}

static void pile_settle(struct dfp_merge *m, struct pile *pile)
{
    for (uint32_t i = 0, count = pile->profile.series.len; i < count; i++)
        settle_period(m, pile, i);
}

static int finish(struct dfp_profile *p, const char *name, struct dfp_error *err)
{
    if (dfp_profile_check_sums(p, err) < 0)
        return dfp_fail(err, err->code, NULL, "%s: %s", name, err->cause);
    dfp_profile_finish(p);
    return 0;
}

/* ---- Pieces into a capture ---- */

static bool same_meta(const struct dfp_profile *a, const struct dfp_profile *b, const char *key)
{
    const char *x = dfp_profile_meta(a, key, false), *y = dfp_profile_meta(b, key, false);
    return x && y ? !strcmp(x, y) : x == y;
}

static bool are_pieces(const struct dfp_part *a, const struct dfp_part *b, uint64_t numbers[2])
{
    return a->serials.len && b->serials.len && meta_number(&a->profile, "piece", &numbers[0]) &&
           meta_number(&b->profile, "piece", &numbers[1]) &&
           dfp_profile_meta(&a->profile, "capture_id", false) &&
           same_meta(&a->profile, &b->profile, "capture_id") && same_meta(&a->profile, &b->profile, "rank");
}

static void report_gap(struct dfp_merge *m, const uint64_t numbers[2], uint64_t resumes_ns, const char *name)
{
    struct dfp_profile *p = &m->pieces.profile;
    uint64_t missing = numbers[1] - numbers[0] - 1, end_ns = DFP_MAX(resumes_ns, p->capture.to_ns);

    p->capture.complete = false;
    warn(m, p, p->capture.to_ns, end_ns,
         dfp_format("%" PRIu64 " piece%s missing between %s and %s, which leaves a gap of %s", missing,
                    missing == 1 ? " is" : "s are", dfp_basename(m->latest_name), dfp_basename(name),
                    dfp_duration_text((double)(end_ns - p->capture.to_ns)).text));
}

/* Leaves m->latest holding the whole of its capture, finished. */
static int end_capture(struct dfp_merge *m, struct dfp_error *err)
{
    struct dfp_profile *p = &m->latest.profile;
    uint64_t rank;

    if (m->pieces.members) {
        int rc = pile_add(m, &m->pieces, p, m->latest.serials.items, err);
        if (rc < 0)
            return rc;
        pile_settle(m, &m->pieces);
        move_profile(p, &m->pieces.profile);
        pile_deinit(&m->pieces);
    }
    if (meta_number(p, "rank", &rank) && rank <= INT32_MAX)
        dfp_each_row (process, &p->processes)
            process->rank = (int32_t)rank;
    return finish(p, m->latest_name, err);
}

/* ---- Captures into a run ---- */

static int add_latest_capture(struct dfp_merge *m, struct dfp_error *err)
{
    struct dfp_profile *p = &m->latest.profile;
    int64_t start_unix_ns = p->capture.start_unix_ns;

    /* What was open ends with its own capture, not with the run. */
    dfp_each_row (scope, &p->scopes)
        scope->flags &= ~(uint32_t)DFP_SCOPE_OPEN;
    dfp_each (series, &p->series)
        if (series->flags & DFP_SERIES_HEAP)
            dfp_array_free(&series->samples);
    dfp_heap_remove_series(p);
    if (start_unix_ns >= 0) {
        m->origin_unix_ns = m->origin_unix_ns < 0 ? start_unix_ns : m->origin_unix_ns;
        if (llabs(start_unix_ns - m->origin_unix_ns) > LONGEST_RUN_NS)
            return dfp_fail(err, -EINVAL, "read them one at a time", "%s and %s began decades apart",
                            m->first_name, m->latest_name);
        dfp_profile_shift(p, (uint64_t)(start_unix_ns - m->origin_unix_ns));
    }
    int rc = pile_add(m, &m->captures, p, NULL, err);
    if (start_unix_ns >= 0)
        m->earliest_ns = DFP_MIN(m->earliest_ns, start_unix_ns - m->origin_unix_ns);
    return rc;
}

int dfp_merge_add(struct dfp_merge *m, struct dfp_part *part, const char *name, struct dfp_error *err)
{
    uint64_t numbers[2];
    int rc = 0;

    if (!m->first_name) {
        m->first_name = dfp_format("%s", name);
    } else if (!are_pieces(&m->latest, part, numbers)) {
        rc = end_capture(m, err);
        rc = rc < 0 ? rc : add_latest_capture(m, err);
    } else if (numbers[1] <= numbers[0]) {
        rc = dfp_fail(err, -EINVAL, "name each piece once, in order",
                      "%s does not come after %s in their capture", name, m->latest_name);
    } else {
        rc = pile_add(m, &m->pieces, &m->latest.profile, m->latest.serials.items, err);
        if (numbers[1] > numbers[0] + 1)
            report_gap(m, numbers, part->profile.capture.from_ns, name);
    }
    dfp_part_deinit(&m->latest);
    m->latest = *part;
    dfp_part_init(part);
    free(m->latest_name);
    m->latest_name = dfp_format("%s", name);
    return rc;
}

static int end_run(struct dfp_merge *m, struct dfp_error *err)
{
    struct pile *pile = &m->captures;
    int rc = add_latest_capture(m, err);

    if (rc < 0)
        return rc;
    dfp_profile_shift(&pile->profile, (uint64_t)-m->earliest_ns);
    pile_settle(m, pile);
    drop_partial_series(m, pile);
    if (pile->heap_members && pile->heap_members < pile->members) {
        warn(m, &pile->profile, 0, 0, dfp_format("the heap is left out, as not every file has it"));
        pile->profile.capture.heap_sample_bytes = 0;
    }
    if (pile->sampled_members && pile->sampled_members < pile->members)
        warn(m, &pile->profile, 0, 0, dfp_format("some of the files hold markers only, and no samples"));
    move_profile(&m->latest.profile, &pile->profile);
    return finish(&m->latest.profile, "the files together", err);
}

int dfp_merge_finish(struct dfp_merge *m, struct dfp_profile *run, struct dfp_buffer *warnings,
                     struct dfp_error *err)
{
    int rc = end_capture(m, err);

    if (rc == 0 && m->captures.members)
        rc = end_run(m, err);
    if (rc == 0)
        move_profile(run, &m->latest.profile);
    dfp_buffer_append(warnings, m->warnings.data, m->warnings.len);
    return rc;
}
