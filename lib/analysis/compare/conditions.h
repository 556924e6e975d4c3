/* What else the machine was doing during a run, as far as its profile tells. */
#pragma once

#include "profile/profile.h"

/* Figures that the profile does not have are 0, which is no evidence against the machine, unless said. */
struct dfp_conditions {
    double others_cpus;     /* the mean number of CPUs that other programs, or a hypervisor, kept busy */
    double busy_cpus, cpus; /* the same with the program itself, and how many the machine has */
    double stolen_share;    /* of the busy time. It passes for the program's own CPU time */
    double throttled_share; /* of the wall time: stopped by a cgroup's quota */
    double runnable_share;  /* of the wall time, summed over threads; NAN when waits were not recorded */
};

struct dfp_conditions dfp_conditions_of(const struct dfp_profile *profile, uint32_t ranks);
