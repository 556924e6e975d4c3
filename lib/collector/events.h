/* Hands each event, in time order, to the part that it is for. */
#pragma once

#include "collector/collector.h"

/* A struct dfp_sink's function. */
void dfp_take_event(void *collector, const struct dfp_event *event);
/* A round: takes every event that has happened up to now. */
void dfp_round(struct dfp_collector *c);
/* A round, and a sweep of every process, which ends those that are gone. */
void dfp_sweep(struct dfp_collector *c);
