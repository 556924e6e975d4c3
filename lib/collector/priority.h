/* Getting the CPU in time, beside a host with many busy threads. */
#pragma once

/* To be called before any thread is started. What the kernel refuses is done without. */
void dfp_ask_for_prompt_turns(void);
