/* Keeps the capabilities of the timer's helper in step with the host's.
 *
 * glibc repeats setuid() and its kin in every thread, and aborts if the results differ. A program that thinks
 * it has one thread keeps or drops capabilities there alone, so the helper must follow. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The host's threads, as far as the helper knows them. Some may have ended. */
struct dfp_known_threads {
    const pid_t *tids;
    uint32_t count;
};

/* In the helper's signal handler, just before it repeats such a call. */
void dfp_match_capabilities(struct dfp_known_threads known);
/* At any other time: gives up what no thread of the host has any more. False when nothing is left. */
bool dfp_shed_capabilities(struct dfp_known_threads known);

/* Of this process; 0 when /proc is out of reach. */
uint32_t dfp_count_threads(void);
