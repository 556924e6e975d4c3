/* How a new program finds the capture that it was started in. It may have inherited a seccomp filter, so all
 * of this makes only the system calls of the dynamic loader until that is ruled out. */
#pragma once

#include "wire/control.h"

#define DFP_CAPTURE_VARIABLE "DFPROF_CAPTURE"

/* Its value is TOKEN:V1_CONTROL:RANK:CONTROL:FILTERS, of which a client of version 1 reads the first three. A
 * program with more than FILTERS seccomp filters does not join. */
void dfp_variable_print(char text[DFP_VARIABLE_BYTES], struct dfp_address address, int v1_control,
                        int allowed_filters);

/* False when this process is in no capture. The address's segment is -1 for one that it cannot join. */
bool dfp_find_capture(struct dfp_address *address);

/* How many seccomp filters a thread has, or -1 when that cannot be read. Before Linux 5.9 it is at most 1. */
int dfp_seccomp_filters(const char *status_path);
/* How many a thread of a capture may have, and still make any system call. The collector has inherited those
 * that were there when the capture was asked for, which have let it start. */
int dfp_allowed_filters(pid_t collector);

/* The identity of this process's pid namespace; 0 when unknown. */
uint64_t dfp_pid_namespace(void);
/* This process's MPI rank, by its launcher's variables; -1 when it has none. */
int32_t dfp_mpi_rank(void);
