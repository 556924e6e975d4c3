#include "collector/hosts/invite.h"

#include "symbols/image.h"
#include "symbols/maps.h"
#include "wire/rendezvous.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define NO_MARKERS "process %d links libdfprof, but its markers are not recorded: "

struct search {
    DFP_ARRAY(struct dfp_mapping) code; /* without their paths */
    uint64_t address;                   /* of the rendezvous that leads */
    struct dfp_rendezvous rendezvous;
    bool linked;
    int error;
};

static int transfer(pid_t pid, void *local, uint64_t remote, size_t len, bool write)
{
    struct iovec here = {local, len}, there = {(void *)remote, len};
    ssize_t moved = (write ? process_vm_writev : process_vm_readv)(pid, &here, 1, &there, 1, 0);

    return moved == (ssize_t)len ? 0 : moved < 0 ? -errno : -EFAULT;
}

static void note_code(const struct dfp_mapping *mapping, bool executable, void *context)
{
    struct search *search = context;

    if (executable)
        dfp_push(&search->code, (struct dfp_mapping){.start = mapping->start, .len = mapping->len});
}

/* A file that is only mapped as data, as by a debugger or a linker, has no code where its header says. */
static bool is_loaded(const struct search *search, uint64_t bias, const Elf64_Phdr *parts, size_t count)
{
    for (const Elf64_Phdr *part = parts; part < parts + count; part++)
        dfp_each (code, &search->code)
            if (part->p_type == PT_LOAD && part->p_flags & PF_X &&
                bias + part->p_vaddr - code->start < code->len)
                return true;
    return false;
}

/* The rendezvous's distance from the file's first byte in memory, or 0. */
static uint64_t rendezvous_in_memory(const struct dfp_mapping *mapping, struct search *search)
{
    Elf64_Ehdr header;
    Elf64_Phdr parts[64];
    char notes[1024];
    uint64_t base = UINT64_MAX;
    int rc = transfer(mapping->pid, &header, mapping->start, sizeof header, false);

    search->error = rc == -EPERM || rc == -ENOSYS ? rc : search->error;
    if (rc < 0 || memcmp(header.e_ident, ELFMAG "\2", SELFMAG + 1) != 0 ||
        header.e_phnum > DFP_COUNT(parts) ||
        transfer(mapping->pid, parts, mapping->start + header.e_phoff, header.e_phnum * sizeof *parts,
                 false) < 0)
        return 0;
    for (const Elf64_Phdr *part = parts; part < parts + header.e_phnum; part++)
        base = part->p_type == PT_LOAD ? DFP_MIN(base, part->p_vaddr - part->p_offset) : base;
    for (const Elf64_Phdr *part = parts; part < parts + header.e_phnum; part++) {
        size_t len = DFP_MIN(part->p_memsz, sizeof notes);
        if (part->p_type != PT_NOTE ||
            transfer(mapping->pid, notes, mapping->start + part->p_vaddr - base, len, false) < 0)
            continue;
        int64_t distance = dfp_rendezvous_distance(notes, len, part->p_align);
        if (distance && is_loaded(search, mapping->start - base, parts, header.e_phnum))
            return part->p_vaddr - base + (uint64_t)distance;
    }
    return 0;
}

static bool file_has_rendezvous(const struct dfp_mapping *mapping)
{
    struct dfp_image image = {0};
    bool found =
        dfp_image_open(&image, mapping->path) == 0 && dfp_image_section(&image, ".note.dfprof", NULL);

    dfp_image_close(&image);
    return found;
}

static void look_for_rendezvous(const struct dfp_mapping *mapping, bool executable, void *context)
{
    struct search *search = context;
    struct dfp_rendezvous rendezvous;

    if (mapping->path[0] != '/' || !strncmp(mapping->path, "/dev/", 5))
        return;
    uint64_t offset = mapping->file_offset ? 0 : rendezvous_in_memory(mapping, search);
    search->linked |= offset || (search->error && executable && file_has_rendezvous(mapping));
    if (offset &&
        transfer(mapping->pid, &rendezvous, mapping->start + offset, sizeof rendezvous, false) == 0 &&
        rendezvous.leads) {
        search->address = mapping->start + offset;
        memcpy(&search->rendezvous, &rendezvous, sizeof rendezvous);
    }
}

/* A collector listens until its capture ends. */
static bool is_in_a_capture(const struct dfp_rendezvous *rendezvous)
{
    struct sockaddr_un name;
    socklen_t len = dfp_socket_address(&name, rendezvous->capture.token);

    if (rendezvous->gate < DFP_GATE_INVITED)
        return false;
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool answers = connect(fd, (struct sockaddr *)&name, len) == 0 || errno == EAGAIN;
    close(fd);
    return answers;
}

bool dfp_shares_ipc_namespace(pid_t pid)
{
    char path[32];
    struct stat theirs, ours;

    snprintf(path, sizeof path, "/proc/%d/ns/ipc", pid);
    return stat(path, &theirs) < 0 || stat("/proc/self/ns/ipc", &ours) < 0 || theirs.st_ino == ours.st_ino;
}

static int write_invitation(struct dfp_hosts *hosts, pid_t pid, const struct search *search)
{
    char path[32];
    struct stat owner;
    struct dfp_address address = dfp_hosts_address(hosts, search->rendezvous.version);
    uint64_t gate = DFP_GATE_INVITED;

    snprintf(path, sizeof path, "/proc/%d", pid);
    if (stat(path, &owner) == 0 && owner.st_uid != geteuid())
        dfp_hosts_admit(hosts, owner.st_uid, search->rendezvous.version);
    int rc = transfer(pid, &address, search->address + offsetof(struct dfp_rendezvous, capture),
                      sizeof address, true);
    return rc < 0 ? rc
                  : transfer(pid, &gate, search->address + offsetof(struct dfp_rendezvous, gate), sizeof gate,
                             true);
}

static void search_process(struct search *search, pid_t pid)
{
    dfp_maps_visit(pid, note_code, search);
    dfp_maps_visit(pid, look_for_rendezvous, search);
    dfp_array_free(&search->code);
}

/* Why a process cannot safely join, or NULL. */
static const char *barrier_of(const struct dfp_hosts *hosts, pid_t pid)
{
    if (!dfp_shares_ipc_namespace(pid))
        return "it is in another IPC namespace; run dfprof in that one, as with 'nsenter --ipc'";
    if (dfp_is_confined(&hosts->pool, pid))
        return "it has a seccomp filter that dfprof has not; if that allows the calls listed in man 7 "
               "dfprof, set "
               "DFPROF_TRUST_SECCOMP=1";
    return NULL;
}

static const char *try_to_invite(struct dfp_hosts *hosts, pid_t pid, const struct search *search)
{
    const char *barrier = barrier_of(hosts, pid);

    if (search->address && !dfp_hosts_speak(search->rendezvous.version))
        return "its library is of a later release; use the dfprof of that release";
    if (search->address && is_in_a_capture(&search->rendezvous))
        return "they go to another capture that it is in; attach when that has ended";
    if (barrier)
        return barrier;
    if (!search->address || write_invitation(hosts, pid, search) < 0)
        return "its memory may not be written; run dfprof as root, or see kernel.yama.ptrace_scope";
    return NULL;
}

void dfp_invite(struct dfp_hosts *hosts, pid_t pid)
{
    struct search search = {0};

    search_process(&search, pid);
    const char *failure = search.linked ? try_to_invite(hosts, pid, &search) : NULL;
    if (failure)
        dfp_warn(hosts->emitter, NO_MARKERS "%s", pid, failure);
}

enum dfp_attendance dfp_look_for_client(struct dfp_hosts *hosts, pid_t pid)
{
    const char *barrier = barrier_of(hosts, pid);
    struct search search = {0};

    if (!barrier || !dfp_hosts_exclude(hosts, pid))
        return DFP_FREE_TO_JOIN;
    search_process(&search, pid);
    if (search.linked)
        dfp_warn(hosts->emitter, NO_MARKERS "%s", pid, barrier);
    return search.linked ? DFP_ABSENT : DFP_NO_CLIENT_YET;
}
