/* A machine can slow a program in two ways. Other programs can take its CPU, which adds time off the CPU, and
 * no more than they used. Or they can share its cores and caches, which adds CPU time. Each rule below finds
 * a part of a change that neither can account for, and the largest such part counts as proven. */
#include "analysis/compare/confidence.h"

#include "analysis/figures.h"
#include "base/memory.h"

#define CALM_DELAY 0.05       /* of the wall time */
#define EQUAL_LOAD_CPUS 0.1   /* or a twentieth of the load */
#define LIGHT_LOAD_CPUS 0.5   /* up to here, one run a side is enough to show that loads are equal */
#define BUSIER_CPUS 0.25      /* or a twentieth of the machine */
#define SATURATED 0.85        /* of the machine; past it, more neighbours no longer raise the load */
#define UNEVEN_INFLATION 1.5  /* neighbours slow one phase up to this many times as much as the rest */
#define MOST_INFLATION 2.5    /* and a whole program up to this many times */
#define MOST_DRIFT 0.10       /* in a machine's speed, from one minute to the next */
#define MOST_MODEL_CHANGE 1.0 /* between two models of CPU */
enum { USUAL_RUNS = 5, MOST_RUNS = 1000 };

/* A change seen from its quicker side, so that one set of rules serves "slower" and "faster". */
struct slowdown {
    const struct dfp_conditions *quick, *slow;
    bool repeated;
    double from_ns, to_ns, size_ns;
    double cpu_from_ns, cpu_size_ns, cpu_noise_ns; /* NAN when unknown */
    double rest_ratio; /* of the CPU time outside the scope; NAN with too little */
};

static struct slowdown orient(const struct dfp_circumstances *c, const struct dfp_change *time,
                              const struct dfp_change *cpu, int slow)
{
    double ns[] = {time->before, time->after}, cpu_ns[] = {cpu ? cpu->before : NAN, cpu ? cpu->after : NAN};
    double rest_ns = c->cpu_ns[!slow] - cpu_ns[!slow];

    return (struct slowdown){
        .quick = &c->sides[!slow],
        .slow = &c->sides[slow],
        .repeated = c->runs[DFP_BASE] > 1 && c->runs[DFP_NEXT] > 1,
        .from_ns = ns[!slow],
        .to_ns = ns[slow],
        .size_ns = ns[slow] - ns[!slow],
        .cpu_from_ns = cpu_ns[!slow],
        .cpu_size_ns = cpu_ns[slow] - cpu_ns[!slow],
        .cpu_noise_ns = cpu ? cpu->noise : NAN,
        .rest_ratio = rest_ns > 0.1 * c->cpu_ns[!slow] ? (c->cpu_ns[slow] - cpu_ns[slow]) / rest_ns : NAN};
}

/* ---- The machine ---- */

/* The largest share of a run's time that can have gone into waiting for a CPU. */
static double most_delay(const struct dfp_conditions *side)
{
    return fmin(side->others_cpus + side->throttled_share, 1);
}

static bool is_saturated(const struct dfp_conditions *side)
{
    return side->cpus > 0 && side->busy_cpus > SATURATED * side->cpus;
}

static bool equally_loaded(const struct slowdown *s)
{
    double load = fmax(s->quick->others_cpus, s->slow->others_cpus);

    return fabs(s->slow->others_cpus - s->quick->others_cpus) <= fmax(EQUAL_LOAD_CPUS, load / 20) &&
           fabs(s->slow->throttled_share - s->quick->throttled_share) <= CALM_DELAY &&
           (s->repeated || load < LIGHT_LOAD_CPUS);
}

/* Whether more cores were at work on one side, so that CPU time itself may differ. Neighbours that only take
 * turns with the program on its CPU leave its CPU time alone. */
static bool is_busier(const struct dfp_conditions *side, const struct dfp_conditions *than)
{
    return fmin(side->others_cpus - than->others_cpus, side->busy_cpus - than->busy_cpus) >
           fmax(BUSIER_CPUS, side->cpus / 20);
}

/* ---- Slower and faster ---- */

/* A scope that shares its CPU takes longer than its CPU time, and so does work that is added to it. */
static double stretch_of_cpu_time(const struct slowdown *s)
{
    return fmax(fmin(s->from_ns / s->cpu_from_ns, 1 / (1 - fmin(most_delay(s->quick), 0.8))), 1);
}

/* The growth in CPU time that can be relied on. The durations have shown a change, so CPU time that accounts
 * for most of it need not prove it again. Any other is a witness alone, and counts only beyond its own noise.
 */
static double cpu_growth_ns(const struct slowdown *s)
{
    bool borne_out =
        s->cpu_size_ns > s->cpu_noise_ns / 2 && s->cpu_size_ns * stretch_of_cpu_time(s) >= 0.7 * s->size_ns;

    return borne_out ? s->cpu_size_ns : fmax(s->cpu_size_ns - s->cpu_noise_ns, 0);
}

static double proven_by_cpu_time(const struct slowdown *s)
{
    double inflation = isnan(s->rest_ratio) ? MOST_INFLATION : UNEVEN_INFLATION * fmax(s->rest_ratio, 1);
    double excused_ns = is_busier(s->slow, s->quick) ? (inflation - 1) * s->cpu_from_ns : 0;

    return (cpu_growth_ns(s) - excused_ns) * stretch_of_cpu_time(s);
}

/* fmax passes over a rule that gives NAN for want of samples or waits. */
static double proven_ns(const struct slowdown *s)
{
    double stolen_ns = fmax(s->slow->stolen_share - s->quick->stolen_share, 0) * s->to_ns;
    double beyond_any_delay = s->size_ns - most_delay(s->slow) * s->to_ns;
    double under_equal_load = equally_loaded(s) && !is_saturated(s->slow) ? s->size_ns : 0;
    double blocked_longer =
        s->size_ns - s->slow->runnable_share * s->to_ns - (s->cpu_size_ns < 0 ? 0 : s->cpu_size_ns);
    double own_ns = fmax(fmax(under_equal_load, blocked_longer), proven_by_cpu_time(s)) - stolen_ns;

    return fmin(fmax(fmax(beyond_any_delay, own_ns), 0), s->size_ns);
}

/* A change in the machine's own speed leaves no trace in the load. It shows only in that everything moves. */
static enum dfp_doubt doubt_of_speed(const struct dfp_circumstances *c, const struct dfp_change *time,
                                     const struct slowdown *s)
{
    double times_common = dfp_change_size(time) / time->before / c->common_change;

    if (!(times_common > 0 && times_common <= 2) || s->cpu_size_ns < s->size_ns / 2)
        return DFP_DOUBT_NONE;
    if (c->other_cpu_model && c->common_change < MOST_MODEL_CHANGE)
        return DFP_DOUBT_MACHINE;
    return c->phases > 1 && !c->took_turns && fabs(c->common_change) < MOST_DRIFT ? DFP_DOUBT_DRIFT
                                                                                  : DFP_DOUBT_NONE;
}

static void judge_change(const struct dfp_circumstances *c, const struct dfp_change *time,
                         const struct slowdown *s, struct dfp_confidence *confidence)
{
    confidence->doubt = doubt_of_speed(c, time, s);
    if (confidence->doubt)
        return;
    confidence->proven_ns = proven_ns(s);
    confidence->sure = confidence->proven_ns >= fmin(s->size_ns / 2, DFP_SAME_WITHIN * s->from_ns) &&
                       confidence->proven_ns > 0;
    if (confidence->proven_ns < 0.8 * s->size_ns)
        confidence->doubt =
            cpu_growth_ns(s) > 0 && is_busier(s->slow, s->quick) ? DFP_DOUBT_NEIGHBOURS : DFP_DOUBT_DELAY;
}

/* ---- The same ---- */

/* Here `quick` is the base. What slowed it down could make up for a slower program. */
static bool could_be_masked(const struct slowdown *s)
{
    double cpu_ns = isnan(s->cpu_from_ns) ? 0 : s->cpu_from_ns, matters_ns = DFP_SAME_WITHIN * s->from_ns;
    bool was_delayed = s->from_ns - cpu_ns > matters_ns && !(s->quick->runnable_share < CALM_DELAY);

    if (most_delay(s->quick) <= CALM_DELAY)
        return false;
    return s->cpu_size_ns * stretch_of_cpu_time(s) > matters_ns ||
           (cpu_ns > matters_ns && is_busier(s->quick, s->slow)) || (was_delayed && !equally_loaded(s));
}

/* Neighbours make durations vary much more than CPU time. A scope that runs in parallel can use more CPU time
 * and be no slower, so the durations must at least lean the same way. */
static bool is_slower_by_cpu_time(const struct slowdown *s)
{
    double growth_ns = s->cpu_size_ns * stretch_of_cpu_time(s);

    return most_delay(s->slow) > BUSIER_CPUS && !is_busier(s->slow, s->quick) && s->repeated &&
           s->cpu_size_ns > s->cpu_noise_ns && growth_ns > DFP_SAME_WITHIN * s->from_ns &&
           s->size_ns > growth_ns / 2;
}

/* The noise falls with the square root of the runs, and with Student's t. */
static uint32_t runs_for_less_noise(const struct dfp_circumstances *c, struct dfp_judge *judge,
                                    const struct dfp_change *time)
{
    uint32_t base = c->runs[DFP_BASE], next = c->runs[DFP_NEXT],
             runs = DFP_MAX(DFP_MAX(base, next) + 1, USUAL_RUNS);
    double spread = time->noise / dfp_t_value(&judge->many, base + next - 2) / sqrt(1.0 / base + 1.0 / next);

    while (base + next > 2 && runs < MOST_RUNS &&
           spread * dfp_t_value(&judge->many, 2 * runs - 2) * sqrt(2.0 / runs) >
               DFP_SAME_WITHIN / 2 * time->before)
        runs++;
    return runs;
}

void dfp_withdraw_confidence(const struct dfp_circumstances *c, struct dfp_confidence *confidence)
{
    confidence->sure = false;
    confidence->runs_needed = DFP_MAX(DFP_MAX(c->runs[DFP_BASE], c->runs[DFP_NEXT]), USUAL_RUNS);
}

struct dfp_confidence dfp_judge_confidence(const struct dfp_circumstances *c, struct dfp_judge *judge,
                                           struct dfp_change *time, const struct dfp_change *cpu)
{
    struct dfp_confidence confidence = {.cpu_share =
                                            cpu ? dfp_ratio(dfp_change_size(cpu), cpu->before) : NAN};
    struct slowdown s = orient(c, time, cpu, time->verdict == DFP_FASTER ? DFP_BASE : DFP_NEXT);
    bool too_noisy = fabs(s.size_ns) + time->noise > DFP_SAME_WITHIN * time->before * (1 + 1e-9);

    confidence.by_cpu_time = !c->flaw && time->verdict == DFP_SAME && too_noisy && is_slower_by_cpu_time(&s);
    if (confidence.by_cpu_time)
        time->verdict = DFP_SLOWER;
    if (c->flaw) {
        confidence.doubt = DFP_DOUBT_FLAW;
    } else if (time->verdict == DFP_SLOWER || time->verdict == DFP_FASTER) {
        judge_change(c, time, &s, &confidence);
    } else {
        if (time->verdict == DFP_SAME)
            confidence.doubt = too_noisy             ? DFP_DOUBT_NOISE
                               : could_be_masked(&s) ? DFP_DOUBT_MASKED
                                                     : DFP_DOUBT_NONE;
        confidence.sure = !confidence.doubt;
    }
    if (!confidence.sure)
        dfp_withdraw_confidence(c, &confidence);
    if (confidence.doubt == DFP_DOUBT_NOISE)
        confidence.runs_needed = runs_for_less_noise(c, judge, time);
    return confidence;
}

/* ---- Reasons ---- */

static const char *describe_machine(struct dfp_arena *arena, const struct dfp_circumstances *c)
{
    const struct dfp_conditions *base = &c->sides[DFP_BASE], *next = &c->sides[DFP_NEXT];

    if (fmax(base->throttled_share, next->throttled_share) > fmax(base->others_cpus, next->others_cpus))
        return dfp_arena_format(
            arena, "a cgroup's quota stopped the base runs for %s of their time, and the new ones for %s",
            dfp_percent_text(base->throttled_share).text, dfp_percent_text(next->throttled_share).text);
    return dfp_arena_format(
        arena, "%s kept %.2f CPUs busy during the base runs, and %.2f during the new ones",
        fmax(base->stolen_share, next->stolen_share) > CALM_DELAY ? "other programs and a hypervisor"
                                                                  : "other programs",
        base->others_cpus, next->others_cpus);
}

static const char *describe_doubt(struct dfp_arena *arena, const struct dfp_circumstances *c,
                                  const struct dfp_change *change, const struct dfp_confidence *confidence)
{
    const char *cpu = isnan(confidence->cpu_share)
                          ? ""
                          : dfp_arena_format(arena, " Its CPU time changed by %+.0f %%.",
                                             round(100 * confidence->cpu_share) + 0.0);

    switch (confidence->doubt) {
    case DFP_DOUBT_DELAY:
        return dfp_arena_format(arena, "The difference may be time spent waiting for a CPU: %s.%s",
                                describe_machine(arena, c), cpu);
    case DFP_DOUBT_NEIGHBOURS:
        return dfp_arena_format(arena, "Shared cores and caches may account for it: %s.%s",
                                describe_machine(arena, c), cpu);
    case DFP_DOUBT_MASKED:
        return dfp_arena_format(arena, "A busy machine could hide a slowdown: %s.%s",
                                describe_machine(arena, c), cpu);
    case DFP_DOUBT_DRIFT:
        return dfp_arena_format(
            arena, "Every phase moved alike, by about %+.0f %%, as when the machine's speed drifts.",
            100 * c->common_change);
    case DFP_DOUBT_MACHINE:
        return dfp_arena_format(arena,
                                "Everything moved alike, by about %+.0f %%, and the model of CPU differs.",
                                100 * c->common_change);
    default:
        return dfp_arena_format(arena, "The noise of %s could hide a change of over %g %%.",
                                dfp_noise_percent_text(change).text, 100 * DFP_SAME_WITHIN);
    }
}

static const char *describe_remedy(struct dfp_arena *arena, const struct dfp_circumstances *c,
                                   const struct dfp_confidence *confidence)
{
    bool busy = fmax(most_delay(&c->sides[DFP_BASE]), most_delay(&c->sides[DFP_NEXT])) > BUSIER_CPUS;
    bool of_speed = confidence->doubt == DFP_DOUBT_DRIFT || confidence->doubt == DFP_DOUBT_MACHINE;

    if (confidence->doubt != DFP_DOUBT_NOISE)
        return dfp_arena_format(arena, "About %u runs a side, taking turns on %s machine, would settle it.",
                                confidence->runs_needed, of_speed ? "one" : "a calm");
    return dfp_arena_format(arena, "%s %s runs a side would settle it, or fewer %s.",
                            confidence->runs_needed < MOST_RUNS ? "About" : "Over",
                            dfp_count_text(confidence->runs_needed).text,
                            busy ? "on a calm machine" : "if they are longer");
}

const char *dfp_confidence_reason(struct dfp_arena *arena, const struct dfp_circumstances *c,
                                  const struct dfp_change *change, const struct dfp_confidence *confidence)
{
    if (confidence->doubt == DFP_DOUBT_FLAW)
        return c->flaw;
    if (confidence->sure && confidence->by_cpu_time)
        return dfp_arena_format(
            arena, "The machine was busy and its durations vary, but its CPU time grew by %.0f %%.",
            100 * confidence->cpu_share);
    if (confidence->sure)
        return change->verdict == DFP_SAME ? "The noise is too small to hide a change that matters."
               : change->verdict == DFP_NEW || change->verdict == DFP_GONE
                   ? "It ran on one side only."
                   : "The change is beyond the noise, and the machine does not account for it.";
    return dfp_arena_format(arena, "%s %s", describe_doubt(arena, c, change, confidence),
                            describe_remedy(arena, c, confidence));
}
