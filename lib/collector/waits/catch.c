#include "collector/waits/catch.h"

#include "collector/waits/descriptors.h"
#include "sampler/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

/* Most stacks fit in the first copy. Each page costs, so later ones are as long as the thread has needed. */
enum { FIRST_COPY_BYTES = 8192, SPARE_BYTES = 256, NOT_IN_A_CALL = -1 };

int dfp_read_thread_file(struct dfp_waits *w, struct dfp_waiter *waiter, enum dfp_thread_file file,
                         char *text, size_t room)
{
    static const char *const names[DFP_THREAD_FILES] = {"syscall", "schedstat"};
    int fd = waiter->files[file];
    char path[64];

    *text = '\0';
    if (fd < 0) {
        snprintf(path, sizeof path, "/proc/%d/task/%d/%s", waiter->thread->process->pid, waiter->thread->tid,
                 names[file]);
        if ((fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
            return -errno;
        if (w->files_left) {
            waiter->files[file] = fd;
            w->files_left--;
        }
    }
    ssize_t len = pread(fd, text, room - 1, 0);
    int rc = len < 0 ? -errno : (int)len;
    if (fd != waiter->files[file])
        close(fd);
    text[DFP_MAX(rc, 0)] = '\0';
    return rc;
}

/* "NUMBER ARGUMENTS... RSP RIP", or "-1 RSP RIP" outside a call. */
static long parse_call(char *text, struct dfp_snapshot *snapshot)
{
    static const uint8_t registers[] = {DFP_RDI, DFP_RSI, DFP_RDX, DFP_R10, DFP_R8, DFP_R9, DFP_RSP, DFP_RIP};
    long number = strtol(text, &text, 10);

    for (size_t i = number < 0 ? DFP_COUNT(registers) - 2 : 0; i < DFP_COUNT(registers); i++) {
        snapshot->registers[registers[i]] = strtoull(text, &text, 16);
        snapshot->known |= 1u << registers[i];
    }
    return number;
}

static void name_call(struct dfp_waits *w, struct dfp_waiter *waiter, long number,
                      const struct dfp_snapshot *snapshot)
{
    const struct dfp_syscall *call = dfp_syscall_numbered(number);
    enum dfp_wait_kind kind = call ? call->kind : DFP_WAIT_OTHER;
    char unlisted[32];

    if (call && call->has_descriptor) {
        enum dfp_wait_kind open_on =
            dfp_name_descriptor(w, waiter->thread, (int)snapshot->registers[DFP_RDI], &waiter->caught);
        kind = kind == DFP_WAIT_BY_DESCRIPTOR ? open_on : kind;
    }
    if (!call)
        snprintf(unlisted, sizeof unlisted, "system call %ld", number);
    waiter->caught.syscall = number < 0 ? 0 : dfp_emit_text(w->emitter, call ? call->name : unlisted);
    waiter->caught.kind = w->kinds[kind];
}

static void warn_of_refusal(struct dfp_waits *w, const struct dfp_live_process *process)
{
    dfp_warn(w->emitter,
             "the waits of %s lack stacks, as its memory may not be read; record as root, or see DIAGNOSTICS "
             "in man 7 dfprof-waits",
             dfp_interned(&w->emitter->texts, process->name).text);
}

static void read_stack(struct dfp_waits *w, struct dfp_waiter *waiter, struct dfp_snapshot *snapshot,
                       size_t limit_bytes)
{
    uint8_t *copy = dfp_buffer_room(&w->stack, w->capture->settings.stack_bytes);
    struct dfp_sample_job row = {0};

    snapshot->stack = copy;
    for (size_t bytes = DFP_MIN(waiter->stack_bytes ? waiter->stack_bytes : FIRST_COPY_BYTES, limit_bytes);;
         bytes = limit_bytes) {
        struct iovec local = {copy, bytes}, remote = {.iov_len = bytes};
        memcpy(&remote.iov_base, &snapshot->registers[DFP_RSP], sizeof remote.iov_base);
        ssize_t got = process_vm_readv(waiter->thread->tid, &local, 1, &remote, 1, 0);
        if (got < 0 && (errno == EPERM || errno == ENOSYS))
            warn_of_refusal(w, waiter->thread->process);
        snapshot->stack_bytes = (size_t)DFP_MAX(got, 0);
        struct dfp_event event = {.sample.user = snapshot};
        if (dfp_unwind_sample(w->stacks, waiter->thread->process, &event, &row) == DFP_UNWIND_ROOT ||
            snapshot->stack_bytes < bytes || bytes == limit_bytes)
            break;
    }
    const dfp_u64_array *pointers = dfp_unwinder_stack_pointers(w->stacks->unwinder);
    if (pointers->len)
        waiter->stack_bytes =
            DFP_MAX(waiter->stack_bytes,
                    DFP_MIN(*dfp_last(pointers) - pointers->items[0], limit_bytes) + SPARE_BYTES);
    if (waiter->caught.syscall == w->futex)
        dfp_place_set_futex(w, waiter->thread, &waiter->caught, snapshot->registers);
    waiter->caught.has_python = dfp_python_add_blocked_frames(w->python, waiter->thread, snapshot, &row);
    if (waiter->caught.syscall == w->futex)
        dfp_python_name_futex(w->python, waiter->thread->process, snapshot->registers[DFP_RDI], 0, &row);
    dfp_place_set_stack(&waiter->caught, &row, w->stacks->locations.items);
}

/* Anyone may read this much. A thread that is exiting does not count: its other files have become root's. */
static bool is_asleep(const struct dfp_live_thread *thread)
{
    enum { FIELDS_TO_FLAGS = 6, PF_EXITING = 4 };
    char text[256];
    uint64_t flags = 0;

    dfp_proc_read(text, sizeof text, "/proc/%d/task/%d/stat", thread->process->pid, thread->tid);
    char *next = strrchr(text, ')');
    if (!next || strlen(next) < 4 || next[2] == 'R')
        return false;
    next += 3;
    for (int i = 0; i < FIELDS_TO_FLAGS; i++)
        flags = strtoull(next, &next, 10);
    return !(flags & PF_EXITING);
}

bool dfp_catch(struct dfp_waits *w, struct dfp_waiter *waiter)
{
    struct dfp_wait_place *place = &waiter->caught;
    struct dfp_snapshot snapshot = {0};
    uint64_t from_ns = dfp_capture_ns(w->capture, dfp_now_ns());
    char text[256];
    int rc = dfp_read_thread_file(w, waiter, DFP_SYSCALL_FILE, text, sizeof text);

    if (rc > 0 ? *text == 'r' : !is_asleep(waiter->thread)) {
        waiter->awake_from_ns = from_ns;
        waiter->awake_to_ns = rc > 0 ? dfp_capture_ns(w->capture, dfp_now_ns()) : DFP_NEVER;
        return false;
    }
    if (rc == -EPERM || rc == -EACCES)
        warn_of_refusal(w, waiter->thread->process);
    *place = (struct dfp_wait_place){.known = true, .from_ns = from_ns, .locations = place->locations};
    place->locations.len = 0;

    long number = rc > 0 ? parse_call(text, &snapshot) : NOT_IN_A_CALL;
    /* A 32-bit program has other numbers for its calls, and gets its leaf and no more. */
    bool native = (snapshot.registers[DFP_RSP] | snapshot.registers[DFP_RIP]) >> 32;
    if (native)
        name_call(w, waiter, number, &snapshot);
    bool has_stack = waiter->at_switch.known && !waiter->at_switch.lacks_python && place->target_key;
    if (snapshot.registers[DFP_RIP] && !has_stack)
        read_stack(w, waiter, &snapshot, native ? w->capture->settings.stack_bytes : 0);
    place->to_ns = dfp_capture_ns(w->capture, dfp_now_ns());
    return true;
}
