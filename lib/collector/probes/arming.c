#include "collector/probes/arming.h"

#include "collector/probes/tags.h"
#include "probes/check.h"
#include "sampler/proc.h"
#include "symbols/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

enum { UPROBE_LIMIT = 256, SEMAPHORE_RETRIES = 50, COMPARED_BYTES = 16 };

static const char *name_of(const struct dfp_arming *a, const struct dfp_live_process *process)
{
    return dfp_interned(&a->emitter->texts, process->name).text;
}

const struct dfp_armed_site *dfp_armed_at(const struct dfp_probed_process *process, uint64_t runtime_addr)
{
    dfp_each (armed, &process->armed)
        if ((*armed)->runtime_addr == runtime_addr)
            return *armed;
    return NULL;
}

/* ---- One trigger ---- */

static void count_losses_of(struct dfp_arming *a, struct dfp_armed_site *armed)
{
    uint64_t lost = a->may_have_lost ? dfp_perf_lost_hits(&armed->descriptors) : 0;

    if (lost <= armed->lost_told)
        return;
    a->lost_hits += lost - armed->lost_told;
    a->lost_begins +=
        (lost - armed->lost_told) * (uint64_t)__builtin_popcount(armed->site->begins & a->wanted);
    armed->lost_told = lost;
}

void dfp_arming_count_losses(struct dfp_arming *a)
{
    dfp_each (armed, &a->all)
        count_losses_of(a, *armed);
}

static void close_all(dfp_u32_array *descriptors)
{
    dfp_each (fd, descriptors)
        close((int)*fd);
    dfp_array_free(descriptors);
}

static void release(struct dfp_arming *a, struct dfp_armed_site *armed)
{
    if (--armed->references)
        return;
    count_losses_of(a, armed);
    close_all(&armed->descriptors);
    for (uint32_t i = a->all.len; i--;)
        if (a->all.items[i] == armed)
            a->all.items[i] = a->all.items[--a->all.len];
    free(armed);
}

/* A uprobe changes the code of the file that it names, so that must be the very file that was decoded. */
static int open_mapped_file(pid_t pid, const struct dfp_placed_site *placed, uint64_t offset)
{
    const struct dfp_image *image = placed->site->file->code.image;
    char *path = dfp_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, dfp_proc_running_thread(pid),
                            placed->mapping_start, placed->mapping_end);
    int fd = open(path, O_RDONLY | O_CLOEXEC), rc = fd < 0 ? -ESRCH : fd;
    uint8_t code[COMPARED_BYTES];
    ssize_t len = fd < 0 ? 0 : pread(fd, code, sizeof code, (off_t)offset);

    free(path);
    dfp_guard_begin();
    bool same =
        len > 0 && offset + (size_t)len <= image->size && !memcmp(code, image->data + offset, (size_t)len);
    if ((dfp_guard_end() && same) || fd < 0)
        return rc;
    close(fd);
    return -ESTALE;
}

/* Copies of a file, as in two containers, are one file to us and two to the kernel. */
static int64_t need_uprobe(struct dfp_arming *a, pid_t pid, const struct dfp_placed_site *placed)
{
    struct dfp_probe_site *site = placed->site;
    const struct dfp_code_file *code = &site->file->code;
    uint64_t offset = dfp_code_file_offset(code, site->address);
    struct dfp_buffer fetches = {0};
    int64_t id = dfp_map_get(&a->uprobe_ids, (uintptr_t)site, placed->inode);
    int file = id ? -1 : open_mapped_file(pid, placed, offset);

    if (file < 0)
        return id ? id : file;
    dfp_site_fetches(site, &fetches);
    id = dfp_uprobe_define(&a->triggers.uprobes, file, offset,
                           site->semaphore ? dfp_code_file_offset(code, site->semaphore) : 0,
                           dfp_buffer_text(&fetches));
    *dfp_map_slot(&a->uprobe_ids, (uintptr_t)site, placed->inode) = (uint32_t)DFP_MAX(id, 0);
    dfp_buffer_free(&fetches);
    close(file);
    return id;
}

static uint64_t trap_requests(const struct dfp_probed_process *probed, const struct dfp_probe_site *site)
{
    return probed->takes_traps ? dfp_site_trap_requests(site) : 0;
}

static int arm(struct dfp_arming *a, struct dfp_live_process *process, const struct dfp_placed_site *placed)
{
    struct dfp_perf_trigger trigger =
        dfp_breakpoint_trigger(placed->runtime_addr, trap_requests(process->probed, placed->site));

    if (a->triggers.mechanism == DFP_BY_UPROBES) {
        int64_t id = need_uprobe(a, process->pid, placed);
        if (id < 0)
            return (int)id;
        trigger = dfp_uprobe_trigger(id);
    }
    trigger.stack_bytes = dfp_site_stack_bytes(placed->site);

    struct dfp_armed_site *armed = dfp_alloc(1, sizeof *armed);
    *armed = (struct dfp_armed_site){.site = placed->site,
                                     .runtime_addr = placed->runtime_addr,
                                     .traps = trigger.signal_data,
                                     .references = 1};
    dfp_push(&a->all, armed);
    int rc = dfp_perf_set_trigger(a->capture->perf, process->pid, &trigger, &armed->descriptors);
    armed->since_ns = dfp_capture_ns(a->capture, dfp_now_ns());
    if (rc < 0)
        release(a, armed);
    else
        dfp_push(&process->probed->armed, armed);
    return rc;
}

static void warn_of_refusal(struct dfp_arming *a, const struct dfp_live_process *process, int code)
{
    if (code == -ENOSPC)
        dfp_warn(a->emitter,
                 "%s cannot be probed, since a debugger or another recording holds its debug registers; end "
                 "that, or "
                 "run dfprof as root, for uprobes",
                 name_of(a, process));
    else if (code != -ESRCH)
        dfp_warn(a->emitter, "%s cannot be probed: %s; %s", name_of(a, process), strerror(-code),
                 code == -EMFILE ? "raise the hard limit, 'ulimit -Hn'" : "see 'dfprof doctor'");
}

/* ---- Semaphores ---- */

static struct dfp_semaphore semaphore_of(const struct dfp_placed_site *placed)
{
    const struct dfp_probe_site *site = placed->site;

    return (struct dfp_semaphore){placed->runtime_addr - site->address + site->semaphore, placed->inode,
                                  dfp_code_file_offset(&site->file->code, site->semaphore)};
}

/* A library's code is mapped a moment before its data, so this may have to be tried again. */
static void raise_semaphore(struct dfp_arming *a, struct dfp_live_process *process,
                            struct dfp_semaphore semaphore)
{
    struct dfp_probed_process *probed = process->probed;

    dfp_each (raised, &probed->raised)
        if (raised->semaphore.runtime_addr == semaphore.runtime_addr)
            return;
    int rc = dfp_semaphore_add(process->pid, &semaphore, 1);
    if (rc == 0)
        dfp_push(&probed->raised,
                 (struct dfp_raised_semaphore){semaphore, dfp_capture_ns(a->capture, dfp_now_ns())});
    else if (rc == -EAGAIN && probed->retries++ < SEMAPHORE_RETRIES)
        dfp_arming_mark_stale(a, process);
    else if (rc != -ESRCH)
        dfp_warn(
            a->emitter,
            "the memory of %s may not be written, so it skips any static probe that it first checks for a "
            "listener; run dfprof as root, or see kernel.yama.ptrace_scope",
            name_of(a, process));
}

static void lower_unchosen_semaphores(const struct dfp_live_process *process)
{
    struct dfp_probed_process *probed = process->probed;

    for (uint32_t i = probed->raised.len; i--;) {
        const struct dfp_semaphore *semaphore = &probed->raised.items[i].semaphore;
        bool chosen = false;
        dfp_each (placed, &probed->next.chosen)
            chosen |= placed->site->semaphore && semaphore_of(placed).runtime_addr == semaphore->runtime_addr;
        if (chosen)
            continue;
        dfp_semaphore_add(process->pid, semaphore, -1);
        probed->raised.items[i] = probed->raised.items[--probed->raised.len];
    }
}

/* ---- One process ---- */

struct survey {
    struct dfp_arming *arming;
    const struct dfp_space *space;
    dfp_placed_sites mapped;
    struct dfp_placed_site courier;
    bool has_code;
};

/* The kernel reports no unmapping, so /proc says what is still there. The space, which is only as new as the
 * events that have been taken, says what it is. */
static void survey_mapping(const struct dfp_mapping *mapping, bool executable, void *context)
{
    struct survey *survey = context;
    struct dfp_location start = dfp_space_locate(survey->space, mapping->start);
    struct dfp_probed_file *file =
        executable && mapping->inode ? dfp_sites_in(&survey->arming->sites, start.binary) : NULL;

    survey->has_code |= file != NULL;
    for (uint32_t i = 0; file && i < file->sites.len; i++) {
        uint64_t at = file->sites.items[i]->address - start.address;
        struct dfp_placed_site placed = {file->sites.items[i], mapping->start + at, mapping->start,
                                         mapping->start + mapping->len, mapping->inode};
        if (at < mapping->len && placed.site->is_courier)
            survey->courier = placed;
        else if (at < mapping->len)
            dfp_push(&survey->mapped, placed);
    }
}

/* False for a process that has just ended or run another program, whose last hits are still to be taken. */
static bool choose(struct dfp_arming *a, struct dfp_live_process *process)
{
    struct dfp_probed_process *probed = process->probed;
    struct survey survey = {.arming = a, .space = process->space};
    bool by_uprobes = a->triggers.mechanism == DFP_BY_UPROBES, reads_text = false;

    if (a->wanted)
        dfp_maps_visit(dfp_proc_running_thread(process->pid), survey_mapping, &survey);
    if (a->wanted && !survey.has_code)
        return false;
    dfp_each (placed, &survey.mapped)
        reads_text |= placed->site->begins & a->wanted && dfp_site_trap_requests(placed->site);
    /* The library's constructor installs the handler, and then comes to the gate. */
    probed->takes_traps = reads_text && survey.courier.site && !by_uprobes &&
                          dfp_proc_status(process->pid, "SigCgt", 16) >> (SIGTRAP - 1) & 1;
    uint32_t triggers =
        by_uprobes ? UPROBE_LIMIT : DFP_DEBUG_REGISTERS - (reads_text && survey.courier.site ? 1u : 0u);
    probed->next = dfp_choose_sites(&survey.mapped, a->wanted, a->sites.functions, triggers);
    if (probed->takes_traps)
        dfp_push(&probed->next.chosen, survey.courier);
    dfp_each_spec(spec, probed->next.left_out) dfp_warn(
        a->emitter, "'%s' is not measured in %s, which has no more %s for it; probe less at a time%s",
        a->sites.specs->items[spec].name, name_of(a, process), dfp_mechanism_names[a->triggers.mechanism],
        by_uprobes ? "" : ", or run dfprof as root");
    dfp_array_free(&survey.mapped);
    return true;
}

static void disarm_unchosen(struct dfp_arming *a, const struct dfp_live_process *process)
{
    struct dfp_probed_process *probed = process->probed;

    for (uint32_t i = probed->armed.len; i--;) {
        struct dfp_armed_site *armed = probed->armed.items[i];
        bool chosen = false;
        dfp_each (placed, &probed->next.chosen)
            chosen |= placed->site == armed->site && placed->runtime_addr == armed->runtime_addr &&
                      armed->traps == (trap_requests(probed, armed->site) != 0);
        if (chosen && !probed->may_be_swapped)
            continue;
        probed->armed.items[i] = probed->armed.items[--probed->armed.len];
        release(a, armed);
    }
    lower_unchosen_semaphores(process);
}

static void arm_chosen(struct dfp_arming *a, struct dfp_live_process *process)
{
    struct dfp_probed_process *probed = process->probed;

    if (probed->next.chosen.len && !probed->anchored_ns) {
        dfp_perf_keep_forks_apart(a->capture->perf, process->pid, &probed->anchors);
        probed->anchored_ns = dfp_capture_ns(a->capture, dfp_now_ns());
    }
    probed->may_be_swapped = false;
    probed->specs = probed->next.specs;
    probed->by_returns = probed->next.by_returns;
    dfp_each (placed, &probed->next.chosen) {
        const struct dfp_probe_site *site = placed->site;
        bool has_use = site->is_courier ||
                       (site->begins | site->ends | site->returns | site->returned_to) & probed->specs;
        int rc = !has_use || dfp_armed_at(probed, placed->runtime_addr) ? 0 : arm(a, process, placed);
        if (rc < 0) {
            warn_of_refusal(a, process, rc);
            probed->specs &= ~(site->begins | site->ends | (site->returns & probed->by_returns));
        } else if (has_use && site->semaphore && a->triggers.mechanism == DFP_BY_BREAKPOINTS) {
            raise_semaphore(a, process, semaphore_of(placed));
        }
    }
    a->learns |= (probed->specs & a->sites.functions & ~probed->by_returns) != 0;
    dfp_array_free(&probed->next.chosen);
}

/* ---- All processes ---- */

void dfp_arming_mark_stale(struct dfp_arming *a, struct dfp_live_process *process)
{
    a->has_stale = true;
    if (process && process->probed)
        process->probed->is_stale = true;
    for (uint32_t i = 0; !process && i < a->tasks->processes.len; i++)
        dfp_arming_mark_stale(a, a->tasks->processes.items[i]);
}

/* All give up their triggers before any takes new ones, since a shared trigger holds its debug register in
 * each process until the last has released it. */
void dfp_arming_update(struct dfp_arming *a)
{
    DFP_ARRAY(struct dfp_live_process *) stale = {0};

    a->has_stale = false;
    dfp_each (each, &a->tasks->processes) {
        struct dfp_live_process *process = *each;
        if (process->awaits_exec || (process->probed && !process->probed->is_stale))
            continue;
        process->probed = process->probed ? process->probed : dfp_alloc(1, sizeof *process->probed);
        process->probed->is_stale = false;
        if (!choose(a, process))
            continue;
        disarm_unchosen(a, process);
        dfp_push(&stale, process);
    }
    dfp_each (process, &stale)
        arm_chosen(a, *process);
    dfp_array_free(&stale);
}

void dfp_arming_fork(struct dfp_arming *a, const struct dfp_live_process *parent,
                     struct dfp_live_process *child)
{
    struct dfp_probed_process *from = parent->probed;

    if (!from)
        return;
    struct dfp_probed_process *probed = child->probed = dfp_alloc(1, sizeof *probed);
    dfp_each (armed, &from->armed) {
        if ((*armed)->since_ns < child->start_ns) {
            (*armed)->references++;
            dfp_push(&probed->armed, *armed);
        }
    }
    dfp_each (raised, &from->raised)
        if (raised->since_ns < child->start_ns)
            dfp_push(&probed->raised, *raised);
    probed->specs = probed->armed.len == from->armed.len ? from->specs : 0;
    probed->by_returns = from->by_returns;
    probed->takes_traps = from->takes_traps;
    /* Uprobes of their own make up for that. Breakpoints still fire, and there are none to spare. */
    if (probed->armed.len && a->triggers.mechanism == DFP_BY_UPROBES &&
        (!from->anchored_ns || from->anchored_ns > child->start_ns))
        from->is_stale = from->may_be_swapped = probed->may_be_swapped = true;
    if (from->is_stale || from->armed.len)
        dfp_arming_mark_stale(a, child);
}

void dfp_arming_forget(struct dfp_arming *a, struct dfp_live_process *process)
{
    if (!process->probed)
        return;
    dfp_each (armed, &process->probed->armed)
        release(a, *armed);
    close_all(&process->probed->anchors);
    dfp_array_free(&process->probed->armed);
    dfp_array_free(&process->probed->raised);
    free(process->probed);
    process->probed = NULL;
}

void dfp_arming_withdraw(struct dfp_arming *a)
{
    dfp_each (process, &a->tasks->processes) {
        if ((*process)->probed)
            lower_unchosen_semaphores(*process);
        dfp_arming_forget(a, *process);
    }
    a->wanted = 0;
    dfp_triggers_close(&a->triggers);
}

void dfp_arming_deinit(struct dfp_arming *a)
{
    dfp_arming_withdraw(a);
    dfp_array_free(&a->all);
    dfp_map_free(&a->uprobe_ids);
    dfp_sites_deinit(&a->sites);
}
