/* Gets the markers of a process that is attached to.
 *
 * A process that links the library has a rendezvous. The collector writes its address there, and the next
 * marker joins the capture. Nothing else in the process is touched, and it is never stopped. */
#pragma once

#include "collector/hosts/hosts.h"

void dfp_invite(struct dfp_hosts *hosts, pid_t pid);

enum dfp_attendance { DFP_FREE_TO_JOIN, DFP_NO_CLIENT_YET, DFP_ABSENT };

/* For a program that was started inside the capture. It warns of one that links the library but cannot join.
 */
enum dfp_attendance dfp_look_for_client(struct dfp_hosts *hosts, pid_t pid);
/* True also when it cannot be told. */
bool dfp_shares_ipc_namespace(pid_t pid);
