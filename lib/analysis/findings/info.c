#include "analysis/findings/info.h"

#include "base/clock.h"
#include "profile/wall_clock.h"

const struct dfp_info *dfp_info_of(struct dfp_arena *arena, const struct dfp_header *header)
{
    const struct dfp_capture *capture = &header->profile->capture;
    const int64_t *stats = capture->stats;
    bool imported = capture->sampler == DFP_SAMPLER_IMPORTED;
    int64_t first_unix_ns = dfp_unix_ns_at(header->profile, capture->from_ns);
    struct dfp_info info = {
        .duration_ns =
            dfp_measured_if(capture->to_ns > capture->from_ns, (int64_t)(capture->to_ns - capture->from_ns)),
        .first_unix_s = dfp_measured_if(first_unix_ns >= 0, first_unix_ns / (int64_t)DFP_SECOND),
        .cpu_ns = dfp_measured_if(stats[DFP_STAT_USER_NS] >= 0 && stats[DFP_STAT_SYSTEM_NS] >= 0,
                                  dfp_add_saturating(stats[DFP_STAT_USER_NS], stats[DFP_STAT_SYSTEM_NS])),
        .unsampled_unknown =
            stats[DFP_STAT_UNSAMPLED_NS] < 0 && capture->sampler != DFP_SAMPLER_NONE && !imported};

    dfp_each (sum, &header->series)
        if ((sum->series != header->totals.series || imported) && !(sum->series->flags & DFP_SERIES_HEAP))
            dfp_add(arena, &info.other_weights, *sum)->total =
                header->profile->narrowed ? sum->sum : sum->total;
    return dfp_keep(arena, info);
}
