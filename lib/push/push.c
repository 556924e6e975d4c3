#include "push/push.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "load/load.h"
#include "profile/redact.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define FIRST_BACKOFF_NS (DFP_SECOND / 2)
#define LONGEST_BACKOFF_NS (30 * DFP_SECOND)
#define LONGEST_RETRY_AFTER_S UINT64_C(3600)
/* A folder is listed once a second, and less often the more files it has. */
#define SCAN_NS DFP_SECOND
#define SCAN_NS_A_FILE (5 * DFP_MS)
/* A file that has no end and no writer may be a copy under way, until it has been still for this long. */
#define SETTLING_NS (10 * DFP_SECOND)

struct push {
    const struct dfp_push_options *options;
    struct dfp_sender sender;
    DFP_ARRAY(struct dfp_queue) queues;
    struct dfp_push_totals *totals;
    struct dfp_delivery failure; /* the latest, while `backoff_ns` is not 0 */
    uint64_t backoff_ns, failing_since_ns, next_try_ns;
};

/* ---- Backing off ---- */

/* The jitter keeps a fleet from coming back all at once. */
static void back_off(struct push *p, const struct dfp_delivery *failure)
{
    uint64_t now_ns = dfp_now_ns();

    if (!p->backoff_ns || strncmp(failure->words, p->failure.words, strlen("HTTP 500")) != 0)
        if (p->options->follow || (p->options->retry_for_ns && !failure->hopeless))
            p->options->say("%s: %s; trying again", p->sender.endpoint, failure->words);
    p->failing_since_ns = p->backoff_ns ? p->failing_since_ns : now_ns;
    p->backoff_ns = p->backoff_ns ? DFP_MIN(2 * p->backoff_ns, LONGEST_BACKOFF_NS) : FIRST_BACKOFF_NS;
    uint64_t jittered_ns =
        p->backoff_ns / 2 + dfp_hash_pair(now_ns, (uint64_t)getpid()) % (p->backoff_ns / 2);
    p->next_try_ns =
        now_ns + DFP_MAX(jittered_ns, DFP_MIN(failure->retry_after_s, LONGEST_RETRY_AFTER_S) * DFP_SECOND);
    p->failure = *failure;
}

static void note_answer(struct push *p)
{
    if (p->backoff_ns)
        p->options->say("%s answers again, after %s", p->sender.endpoint,
                        dfp_duration_text((double)(dfp_now_ns() - p->failing_since_ns)).text);
    p->backoff_ns = p->next_try_ns = 0;
}

static bool gives_up(const struct push *p)
{
    return p->backoff_ns && !p->options->follow &&
           (p->failure.hopeless || p->next_try_ns - p->failing_since_ns > p->options->retry_for_ns);
}

/* ---- One file ---- */

static void set_aside(struct push *p, struct dfp_entry *entry)
{
    entry->state = DFP_SET_ASIDE;
    p->totals->failed++;
}

/* Sends the next request of a file, and moves its entry on. */
static int send_part(struct push *p, struct dfp_queue *queue, struct dfp_entry *entry,
                     const struct dfp_store_profile *store, struct dfp_error *err)
{
    struct dfp_store_part part = {store, entry->rows, .number = entry->parts};
    struct dfp_delivery delivery = dfp_send_part(&p->sender, &part);

    if (delivery.outcome == DFP_TRY_LATER) {
        back_off(p, &delivery);
        return 0;
    }
    note_answer(p);
    if (delivery.outcome == DFP_REFUSED) {
        p->options->say("%s was refused, and is kept: %s", entry->path, delivery.words);
        set_aside(p, entry);
        return 0;
    }
    if (*delivery.words)
        p->options->say("%s was accepted %s: %s", entry->path,
                        delivery.outcome == DFP_ACCEPTED ? "with a warning" : "only in part", delivery.words);
    p->totals->failed += delivery.outcome == DFP_PARTLY_REJECTED;
    p->totals->bytes += delivery.bytes;
    bool same_weight = part.end < store->rows.len &&
                       store->rows.items[part.end].weight == store->rows.items[part.first].weight;
    entry->rows = part.end;
    entry->parts = same_weight ? entry->parts + 1 : 0;
    return part.end < store->rows.len ? dfp_journal_note(&queue->journal, entry, true, err) : 0;
}

static bool can_send(const struct push *p)
{
    return !*p->options->stop && dfp_now_ns() >= p->next_try_ns;
}

static int send_profile(struct push *p, struct dfp_queue *queue, struct dfp_entry *entry,
                        const struct dfp_profile *profile, struct dfp_error *err)
{
    struct dfp_arena arena = {0};
    struct dfp_buffer notes = {0};
    struct dfp_store_profile *store = dfp_store_profile_of(
        &arena, profile, &(struct dfp_export_options){.store = p->options->labels, .notes = &notes});
    int rc = 0;

    if (!store->unix_ns) /* a store files everything under a time */
        store->unix_ns = (int64_t)(entry->mtime_ns - DFP_MIN(store->duration_ns, entry->mtime_ns));
    while (rc == 0 && entry->state == DFP_WAITING && entry->rows < store->rows.len && can_send(p))
        rc = send_part(p, queue, entry, store, err);
    if (rc == 0 && entry->rows >= store->rows.len) {
        if (notes.len)
            p->options->say("%s: %.*s", entry->path, (int)notes.len - 1, dfp_buffer_text(&notes));
        if (!profile->series.len)
            p->options->say("%s has only markers, and so nothing that a store takes", entry->path);
        else if (!profile->capture.complete)
            p->options->say("%s is incomplete; what it holds was sent", entry->path);
        entry->state = DFP_SENT;
        p->totals->sent++;
        rc = dfp_journal_note(&queue->journal, entry, true, err);
    }
    dfp_buffer_free(&notes);
    dfp_arena_free(&arena);
    return rc;
}

static int send_file(struct push *p, struct dfp_queue *queue, struct dfp_entry *entry, struct dfp_error *err)
{
    struct dfp_profile profile;
    struct dfp_error unreadable;
    dfp_warning_array warnings = {0};
    const char *path = entry->path;
    bool loaded = dfp_load(&(struct dfp_load_options){0}, &path, 1, &profile, &warnings, &unreadable) == 0;
    bool settling = p->options->follow && !(loaded && profile.capture.complete) &&
                    dfp_clock_ns(CLOCK_REALTIME) - entry->mtime_ns < SETTLING_NS;
    int rc = 0;

    if (loaded && !settling) {
        if (p->options->redact)
            dfp_profile_redact(&profile);
        rc = send_profile(p, queue, entry, &profile, err);
    } else if (!settling &&
               !(queue->folder && access(path, F_OK) != 0)) { /* else the next scan tells of it */
        p->options->say("%s", unreadable.cause);
        set_aside(p, entry);
    }
    dfp_warnings_free(&warnings);
    dfp_profile_deinit(&profile);
    return rc;
}

/* ---- All of them ---- */

/* Sends what it can. Gives how long the next round should wait for its folders, in *pause_ns. */
static int run_round(struct push *p, uint64_t *pause_ns, struct dfp_error *err)
{
    uint64_t sent = 0;
    int rc = 0;

    *pause_ns = SCAN_NS;
    p->totals->waiting = p->totals->being_written = 0;
    dfp_each (queue, &p->queues) {
        rc = rc < 0 ? rc : dfp_queue_scan(queue, p->options->say, err);
        dfp_each (entry, &queue->journal.entries) {
            if (rc == 0 && entry->state == DFP_WAITING && can_send(p))
                rc = send_file(p, queue, entry, err);
            p->totals->waiting += entry->state == DFP_WAITING;
            sent += entry->state == DFP_SENT && entry->path;
        }
        p->totals->being_written += queue->being_written;
        *pause_ns += queue->journal.entries.len * SCAN_NS_A_FILE;
    }
    p->totals->sent_before = sent - DFP_MIN(p->totals->sent, sent);
    return rc;
}

static int run(struct push *p, struct dfp_error *err)
{
    for (;;) {
        uint64_t pause_ns;
        int rc = run_round(p, &pause_ns, err);
        if (rc < 0 || *p->options->stop || (!p->options->follow && !p->totals->waiting))
            return rc;
        if (gives_up(p))
            return dfp_fail(err, -EHOSTUNREACH,
                            p->failure.hopeless
                                ? "check the URL; --ca-file names a private authority's certificate"
                                : "run it again later, or use --retry-for or --follow",
                            "cannot send to %s: %s", p->sender.endpoint, p->failure.words);
        uint64_t now_ns = dfp_now_ns();
        struct timespec pause =
            dfp_timespec(p->next_try_ns > now_ns ? DFP_MIN(p->next_try_ns - now_ns, pause_ns) : pause_ns);
        nanosleep(&pause, NULL);
    }
}

static int open_queues(struct push *p, const dfp_text_array *operands, struct dfp_error *err)
{
    const struct dfp_push_options *options = p->options;
    char *store = dfp_format("%s %s", p->sender.endpoint, options->to.tenant ? options->to.tenant : "");
    int rc = 0;

    for (uint32_t i = 0; i < operands->len && rc == 0; i++) {
        dfp_resize(&p->queues, (size_t)i + 1);
        rc = dfp_queue_open(&p->queues.items[i], operands->items[i], store, options->state_dir, err);
        if (rc == 0 && options->follow && !p->queues.items[i].folder)
            rc = dfp_fail(err, -EINVAL, "name the folder that it is in",
                          "--follow watches folders, and %s is not one", operands->items[i]);
    }
    free(store);
    return rc;
}

int dfp_push_files(const struct dfp_push_options *options, const dfp_text_array *operands,
                   struct dfp_push_totals *totals, struct dfp_error *err)
{
    struct push p = {.options = options, .totals = totals};
    int rc = dfp_store_check_labels(&options->labels, err);

    *totals = (struct dfp_push_totals){0};
    if (rc == 0 && options->to.protocol->check)
        rc = options->to.protocol->check(&options->labels, err);
    rc = rc < 0 ? rc : dfp_sender_open(&p.sender, &options->to, err);
    rc = rc < 0 ? rc : open_queues(&p, operands, err);
    rc = rc < 0 ? rc : run(&p, err);
    dfp_each (queue, &p.queues)
        dfp_queue_close(queue);
    dfp_array_free(&p.queues);
    dfp_sender_close(&p.sender);
    return rc;
}
