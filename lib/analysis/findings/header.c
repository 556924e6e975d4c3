#include "analysis/findings/header.h"

#include "analysis/findings/quality.h"

static struct dfp_series_sum sum_series(const struct dfp_header *header, const struct dfp_series *series)
{
    bool counted = !(series->flags & DFP_SERIES_MISSING);
    int64_t sum =
        series == header->totals.series ? header->totals.samples.total : dfp_series_totals(series).total;

    return (struct dfp_series_sum){.series = series,
                                   .name = dfp_text(header->profile, series->name),
                                   .unit = dfp_text(header->profile, series->unit),
                                   .sum = dfp_amount_if(counted, sum),
                                   .total = dfp_amount_if(counted, series->total >= 0 ? series->total : sum)};
}

const struct dfp_header *dfp_header_of(struct dfp_arena *arena, const struct dfp_profile *p)
{
    struct dfp_header *header = dfp_keep(
        arena, (struct dfp_header){.profile = p, .totals = dfp_profile_totals(p), .warnings.arena = arena});

    dfp_each (series, &p->series)
        dfp_add(arena, &header->series, sum_series(header, series));
    header->weight = p->series.len ? &header->series.items[p->default_series] : NULL;
    dfp_check_quality(&header->warnings, p, &header->totals);
    return header;
}
