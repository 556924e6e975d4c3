/* Acts on requests, whatever has carried them here. */
#pragma once

#include "collector/collector.h"
#include "collector/hosts/exchange.h"

/* Takes the exchange over, and finishes it now or once the files that it is about are written. */
void dfp_serve(struct dfp_collector *c, struct dfp_exchange *exchange);
