/* The metadata that is the same for every output: the machine, the user, the rank and the settings. */
#pragma once

#include "collector/capture/capture.h"

void dfp_describe_capture(const struct dfp_live_capture *capture, struct dfp_emitter *emitter,
                          dfp_outputs outputs);
