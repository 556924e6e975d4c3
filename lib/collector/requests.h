/* Acts on requests, whatever has carried them here. */
#pragma once

#include "collector/collector.h"
#include "collector/hosts/exchange.h"

/* Takes the exchange over, and finishes it now or once the files that it is about are written. */
void dfp_serve(struct dfp_collector *c, struct dfp_exchange *exchange);
/* Call it on each turn of the loop. It answers the requests whose files are ready or have stalled, and moves
 * the counter that waiting hosts watch: always when no request waits, and otherwise only on progress. */
void dfp_serve_waiting(struct dfp_collector *c);
/* Once no output is open: stops the capture, and waits until every request has been answered. */
void dfp_serve_to_the_end(struct dfp_collector *c);
