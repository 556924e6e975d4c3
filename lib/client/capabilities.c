#include "client/capabilities.h"

#include "base/linux.h"
#include "client/member.h"

#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

struct capabilities {
    uint64_t effective, permitted, inheritable;
};

/* A folder has two links more than it has folders. */
uint32_t dfp_count_threads(void)
{
    struct stat folder;
    return stat("/proc/self/task", &folder) == 0 ? (uint32_t)folder.st_nlink - 2 : 0;
}

/* Adds those of a thread, or with 0 the caller's. False when it has ended. */
static bool add_those_of(pid_t tid, struct capabilities *sum)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, tid};
    struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3] = {0};

    if ((tid && dfp_tgkill(dfp_member.pid, tid, 0) < 0) || syscall(SYS_capget, &header, halves) < 0)
        return false;
    sum->effective |= (uint64_t)halves[1].effective << 32 | halves[0].effective;
    sum->permitted |= (uint64_t)halves[1].permitted << 32 | halves[0].permitted;
    sum->inheritable |= (uint64_t)halves[1].inheritable << 32 | halves[0].inheritable;
    return true;
}

static void take(struct capabilities wanted)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3];

    for (int i = 0; i < _LINUX_CAPABILITY_U32S_3; i++)
        halves[i] = (struct __user_cap_data_struct){(uint32_t)(wanted.effective >> 32 * i),
                                                    (uint32_t)(wanted.permitted >> 32 * i),
                                                    (uint32_t)(wanted.inheritable >> 32 * i)};
    syscall(SYS_capset, &header, halves);
}

/* During a call of setuid() the caller changes last, so the union over all threads has what the caller had. A
 * thread that is not known yet may be the caller, and is taken to have what the helper has.
 * False when the helper has none left, which is for good. */
static bool follow(struct dfp_known_threads known, bool effective_too)
{
    struct capabilities ours = {0}, anyones = {0};
    uint32_t alive = 0;

    if (!add_those_of(0, &ours) || !ours.permitted)
        return false;
    for (uint32_t i = 0; i < known.count; i++)
        alive += add_those_of(known.tids[i], &anyones);
    bool knows_all = alive && alive + 1 >= dfp_count_threads();
    if (!knows_all)
        add_those_of(0, &anyones);
    anyones.permitted &= ours.permitted;
    anyones.effective = (effective_too ? anyones.effective : ours.effective) & anyones.permitted;
    if (memcmp(&anyones, &ours, sizeof ours) != 0)
        take(anyones);
    /* The host's own setting cannot be read. What is kept in vain is shed later. */
    prctl(PR_SET_KEEPCAPS, knows_all && alive == 1, 0, 0, 0);
    return anyones.permitted;
}

void dfp_match_capabilities(struct dfp_known_threads known)
{
    follow(known, true);
}

/* A change of user in the middle would be undone. glibc's own function does not block its signal. */
bool dfp_shed_capabilities(struct dfp_known_threads known)
{
    uint64_t all = UINT64_MAX, before = 0;

    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    bool has_any = follow(known, false);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
    return has_any;
}
