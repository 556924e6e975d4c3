/* Instruction profiles as JSON. */
#pragma once

#include "analysis/calls/assembly.h"
#include "render/json/values.h"

/* Files are given without their folders, so the list holds nothing that redaction removes. */
json_t *dfp_json_assemblies(const struct dfp_profile *profile, const struct dfp_assemblies *assemblies);
void dfp_json_set_assemblies(json_t *answer, const struct dfp_profile *profile,
                             const struct dfp_assemblies *assemblies);
