/* Gets the markers of a process that is attached to.
 *
 * A process that links the library has a rendezvous. The collector writes its address there, and the next
 * marker joins the capture. Nothing else in the process is touched, and it is never stopped. */
#pragma once

#include "collector/hosts/hosts.h"

void dfp_invite(struct dfp_hosts *hosts, pid_t pid);
