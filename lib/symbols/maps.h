/* /proc/PID/maps. */
#pragma once

#include "symbols/space.h"

/* The mapping's path lasts until the visit returns. */
typedef void dfp_mapping_visitor(const struct dfp_mapping *mapping, bool executable, void *context);

/* Visits the mappings from the lowest address up; 0 or -errno. */
int dfp_maps_visit(pid_t pid, dfp_mapping_visitor *visit, void *context);
