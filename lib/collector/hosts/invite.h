/* Gets the markers of a process that is attached to.
 *
 * A process that links the library has a rendezvous. The collector writes its address there, and the next
 * marker joins the capture. Nothing else in the process is touched, and it is never stopped. */
#pragma once

#include "collector/hosts/hosts.h"

void dfp_invite(struct dfp_hosts *hosts, pid_t pid);
/* For a program that was started inside the capture: warns if it links the library but cannot join. False
 * when it could not join and has not loaded the library so far. */
bool dfp_check_joined(struct dfp_hosts *hosts, pid_t pid);
/* Warns if the first process has moved to where its children cannot join, however briefly they run. */
void dfp_check_root_namespace(struct dfp_hosts *hosts);
