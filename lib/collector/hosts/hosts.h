/* The memory that the collector shares with its hosts. Outside this folder, nothing knows how it is laid out.
 */
#pragma once

#include "collector/capture/capture.h"
#include "collector/hosts/exchange.h"
#include "sampler/shared/answerer.h"
#include "sampler/shared/consumers.h"

struct dfp_hosts {
    struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;

    struct dfp_pool pool;
    struct dfp_answerer answerer;
    struct dfp_consumers consumers;
    uint64_t untold_losses;
};

/* Call it once the parts that it uses are set. The rings' events will go to `sink`. */
void dfp_hosts_init(struct dfp_hosts *hosts, struct dfp_sink sink);
/* Every exchange must have been finished. */
void dfp_hosts_deinit(struct dfp_hosts *hosts);
int dfp_hosts_open(struct dfp_hosts *hosts, struct dfp_error *err);
/* Tells the hosts how the capture samples, once that is settled, and begins to answer their questions. */
int dfp_hosts_announce(struct dfp_hosts *hosts, struct dfp_error *err);
/* Before they are dismissed: tells a timer's helper, which may wake only when nobody answers any more,
 * whether it may make the system calls with which it ends. */
void dfp_hosts_leave_clearance(struct dfp_hosts *hosts, struct dfp_consumer *orders, pid_t pid, pid_t tid);
/* Tells them that it is over. */
void dfp_hosts_dismiss(struct dfp_hosts *hosts);

/* Whether a client of this version of the wire can be served. */
bool dfp_hosts_speak(uint64_t version);
/* Where such a client finds the capture. */
struct dfp_address dfp_hosts_address(const struct dfp_hosts *hosts, uint64_t version);
/* A host that waits for a reply gives up when this stands still. */
_Atomic uint32_t *dfp_hosts_heartbeat(const struct dfp_hosts *hosts);

/* Whether a host wants its rings read. Silence it before reading them, so that a later wish is not lost. */
bool dfp_hosts_doorbell_rings(const struct dfp_hosts *hosts);
void dfp_hosts_silence_doorbell(struct dfp_hosts *hosts);
/* A request that has come through the mailbox, or NULL. It only ever ends the asker's outputs. */
struct dfp_exchange *dfp_hosts_next_exchange(struct dfp_hosts *hosts);

/* Lets in a host that has changed its user; the second, one of version 1 that could not ask. */
int dfp_hosts_admit(struct dfp_hosts *hosts, uid_t user, uint64_t version);
void dfp_hosts_admit_refused(struct dfp_hosts *hosts);
/* How many processes have joined. */
uint32_t dfp_hosts_attached(const struct dfp_hosts *hosts);
/* Whether this process has surely not. */
bool dfp_hosts_exclude(const struct dfp_hosts *hosts, pid_t pid);
/* Whether a host's pid namespace is known not to be ours. */
bool dfp_hosts_is_foreign(const struct dfp_hosts *hosts, uint64_t pid_namespace);

/* Whether markers of unknown scopes were lost, since this was last asked. */
bool dfp_hosts_lost_markers(struct dfp_hosts *hosts);
/* Brings what the hosts have counted up to date in the capture's figures. */
void dfp_hosts_read_losses(struct dfp_hosts *hosts);
