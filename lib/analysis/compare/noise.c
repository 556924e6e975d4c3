#include "analysis/compare/noise.h"

#include "base/array.h"
#include "base/memory.h"

#include <math.h>

#define MEDIAN_PENALTY 1.25 /* a median's standard error over a mean's */
#define TRIMMED_MEDIAN_PENALTY 1.15
#define FAMILY_CHANCE 0.05

const char *const dfp_noise_source_names[] = {"assumed", "runs", "calls", "samples"};
const char *const dfp_verdict_names[] = {"same", "slower", "faster", "new", "gone"};

/* ---- Student's t ---- */

/* P(|T| < t), where angle = atan(t / sqrt(degrees)). For whole degrees it is a finite series in the cosine.
 */
static double t_inside(double angle, uint32_t degrees)
{
    double term = degrees % 2 ? cos(angle) : 1, sum = 0;

    for (uint32_t power = degrees % 2; power + 2 <= degrees; power += 2) {
        sum += term;
        term *= cos(angle) * cos(angle) * (power + 1) / (power + 2);
    }
    return degrees % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

/* One degree would ask for 64 standard errors, and make two measurements worse than one. */
double dfp_t_value(struct dfp_t_table *table, uint32_t degrees)
{
    degrees = DFP_MAX(2, DFP_MIN(degrees, (uint32_t)DFP_COUNT(table->values) - 1));
    if (table->values[degrees] == 0) {
        double low = 0, high = M_PI_2;
        for (int step = 0; step < 50; step++) {
            double middle = (low + high) / 2;
            *(t_inside(middle, degrees) < 1 - table->chance ? &low : &high) = middle;
        }
        table->values[degrees] = sqrt(degrees) * tan(high);
    }
    return table->values[degrees];
}

/* ---- From repeated runs ---- */

static int ascending(const void *a, const void *b)
{
    return DFP_ORDER(*(const double *)a, *(const double *)b);
}

double dfp_median(double *values, uint32_t count)
{
    qsort(values, count, sizeof *values, ascending);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* The sum of squared deviations, with the `cut` values at each end pulled in to their neighbours. */
static double winsorised_squares(const struct dfp_side *side, uint32_t cut)
{
    double low = side->values[cut], high = side->values[side->runs - 1 - cut], mean = 0, squares = 0;

    for (uint32_t i = 0; i < side->runs; i++)
        mean += fmin(fmax(side->values[i], low), high) / side->runs;
    for (uint32_t i = 0; i < side->runs; i++)
        squares += pow(fmin(fmax(side->values[i], low), high) - mean, 2);
    return squares;
}

/* The pooled two-sample t interval; with trimming, Yuen and Dixon's. */
static double t_interval(struct dfp_t_table *t, const struct dfp_side *base, const struct dfp_side *next,
                         double trim)
{
    uint32_t base_cut = (uint32_t)(base->runs * trim), next_cut = (uint32_t)(next->runs * trim);
    uint32_t base_kept = base->runs - 2 * base_cut, next_kept = next->runs - 2 * next_cut;
    uint32_t degrees = base_kept + next_kept - 2;
    double variance = (winsorised_squares(base, base_cut) + winsorised_squares(next, next_cut)) / degrees;
    double penalty = base_cut && next_cut ? TRIMMED_MEDIAN_PENALTY : degrees > 2 ? MEDIAN_PENALTY : 1;

    return dfp_t_value(t, degrees) * penalty * sqrt(variance * (1.0 / base_kept + 1.0 / next_kept));
}

/* The plain interval is the sharper on a steady machine, and the trimmed one when a run was disturbed. */
static double noise_of_runs(struct dfp_t_table *t, const struct dfp_side *base, const struct dfp_side *next)
{
    return fmin(t_interval(t, base, next, 0), t_interval(t, base, next, DFP_TRIM));
}

/* ---- From repeated calls ---- */

struct ratio {
    double log, weight;
};

static int by_log(const void *a, const void *b)
{
    return DFP_ORDER(((const struct ratio *)a)->log, ((const struct ratio *)b)->log);
}

/* Like stretches are set against each other, so a workload that changes as it goes is not taken for noise. A
 * stretch weighs what it took on its calmer side. Gives the number of stretches that the weights amount to.
 */
static double pair_stretches(const struct dfp_stretches *base, const struct dfp_stretches *next,
                             struct ratio *ratios)
{
    double sum = 0, squares = 0;

    for (int i = 0; i < DFP_STRETCHES; i++) {
        double weight = fmin(base->share[i], next->share[i]);
        ratios[i] = (struct ratio){weight > 0 ? log((double)next->share[i] / base->share[i]) : 0, weight};
        sum += weight;
    }
    if (!(sum > 0))
        return 0;
    for (int i = 0; i < DFP_STRETCHES; i++) {
        ratios[i].weight /= sum;
        squares += ratios[i].weight * ratios[i].weight;
    }
    qsort(ratios, DFP_STRETCHES, sizeof *ratios, by_log);
    return round(DFP_MIN(base->count, next->count) / (squares * DFP_STRETCHES));
}

/* As a share of the new time: the part of the change that only odd stretches have, and the t interval of the
 * rest. */
static double noise_of_calls(struct dfp_t_table *t, const struct dfp_stretches *base,
                             const struct dfp_stretches *next)
{
    struct ratio ratios[DFP_STRETCHES];
    double count = pair_stretches(base, next, ratios), trim = count * DFP_TRIM >= 1 ? DFP_TRIM : 0;
    double below = 0, typical = 0, low = INFINITY, high = -INFINITY, mean = 0, variance = 0;

    if (count < 2)
        return 0;
    for (int i = 0; i < DFP_STRETCHES; i++) {
        double kept = fmin(below + ratios[i].weight, 1 - trim) - fmax(below, trim);
        below += ratios[i].weight;
        if (kept > 0.01) {
            low = fmin(low, ratios[i].log);
            high = fmax(high, ratios[i].log);
        }
        typical += fmax(kept, 0) * ratios[i].log / (1 - 2 * trim);
    }
    for (int i = 0; i < DFP_STRETCHES; i++)
        mean += ratios[i].weight * fmin(fmax(ratios[i].log, low), high);
    for (int i = 0; i < DFP_STRETCHES; i++)
        variance += ratios[i].weight * pow(fmin(fmax(ratios[i].log, low), high) - mean, 2);
    double error = sqrt(variance / (count - 1)) / (1 - 2 * trim);
    uint32_t degrees = (uint32_t)round(count * (1 - 2 * trim)) - 1;
    return fabs(expm1(typical)) + exp(typical) * -expm1(-dfp_t_value(t, degrees) * error);
}

/* ---- Verdicts ---- */

void dfp_judge_init(struct dfp_judge *judge, uint32_t scopes, double base_wall_ns)
{
    *judge =
        (struct dfp_judge){.many.chance = fmin(DFP_CHANCE, FAMILY_CHANCE / DFP_MAX(scopes, 1)),
                           .alone.chance = DFP_CHANCE,
                           .pause_ns = fmin(DFP_ASSUMED_PAUSE_NS, base_wall_ns * DFP_ASSUMED_PAUSE_SHARE)};
}

static void widen(struct dfp_change *change, enum dfp_noise_source source, double noise)
{
    if (noise > change->noise) {
        change->noise = noise;
        change->source = source;
    }
}

static bool is_repeated(const struct dfp_side *base, const struct dfp_side *next)
{
    return base->runs + next->runs > 2;
}

static struct dfp_change measure(struct dfp_t_table *t, struct dfp_side *base, struct dfp_side *next)
{
    struct dfp_change change = {.before = dfp_median(base->values, base->runs),
                                .after = dfp_median(next->values, next->runs),
                                .source = is_repeated(base, next) ? DFP_NOISE_RUNS : DFP_NOISE_ASSUMED};

    change.noise = is_repeated(base, next) ? noise_of_runs(t, base, next) : DFP_ASSUMED_DRIFT * change.before;
    return change;
}

static enum dfp_verdict verdict(const struct dfp_change *change)
{
    double size = dfp_change_size(change);

    if (fabs(size) < DFP_SMALLEST_CHANGE * change->before || fabs(size) <= change->noise)
        return DFP_SAME;
    return size > 0 ? DFP_SLOWER : DFP_FASTER;
}

struct dfp_change dfp_judge_time(struct dfp_judge *judge, struct dfp_side *base, struct dfp_side *next)
{
    struct dfp_change change = measure(&judge->many, base, next);

    if (!is_repeated(base, next)) {
        widen(&change, DFP_NOISE_ASSUMED, judge->pause_ns);
        if (base->stretches && next->stretches)
            widen(&change, DFP_NOISE_CALLS,
                  fmin(change.after * noise_of_calls(&judge->alone, base->stretches, next->stretches),
                       fmax(DFP_CALLS_LIMIT_SHARE * change.before, DFP_CALLS_LIMIT_NS)));
    }
    change.verdict = verdict(&change);
    return change;
}

/* A function that a few samples hit on one side only is not news. */
struct dfp_change dfp_judge_samples(struct dfp_judge *judge, struct dfp_side *base, struct dfp_side *next)
{
    struct dfp_change change = measure(&judge->alone, base, next);
    double variance = base->variance / pow(base->runs, 2) + next->variance / pow(next->runs, 2);

    widen(&change, DFP_NOISE_SAMPLES, DFP_SAMPLE_ERRORS * sqrt(variance));
    change.verdict = verdict(&change);
    if (change.verdict == DFP_SLOWER && base->values[base->runs - 1] == 0)
        change.verdict = DFP_NEW;
    if (change.verdict == DFP_FASTER && next->values[next->runs - 1] == 0)
        change.verdict = DFP_GONE;
    return change;
}

static struct dfp_short_text percent_text(const char *sign, double part, double whole)
{
    struct dfp_short_text out = {"-"};
    double percent = whole > 0 ? 100 * part / whole : 0;

    if (whole > 0)
        snprintf(out.text, sizeof out.text, "%s%.*f %%", sign, percent < 99.95, percent);
    return out;
}

struct dfp_short_text dfp_change_percent_text(const struct dfp_change *change)
{
    double size = dfp_change_size(change);
    return percent_text(size < 0 ? "-" : size > 0 ? "+" : "", fabs(size), change->before);
}

struct dfp_short_text dfp_noise_percent_text(const struct dfp_change *change)
{
    return percent_text("±", change->noise, change->before);
}
