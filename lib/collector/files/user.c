/* The kernel keeps these ids for each thread. libc's wrappers would change all threads, so they are not used.
 */
#include "collector/files/user.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Root gains nothing by acting as the collector's own user. */
static bool is_other_user(const struct dfp_output_plan *plan)
{
    return plan->user != geteuid() && plan->user != 0;
}

/* A user namespace may forbid the call even where there is nothing to drop. */
static bool drop_groups(void)
{
    return syscall(SYS_setgroups, 0, NULL) == 0 || getgroups(0, NULL) == 0;
}

/* These calls report no failure. Asked for an id that cannot be, they give the present one. */
static bool set_file_group(gid_t group)
{
    setfsgid(group);
    return (gid_t)setfsgid((gid_t)-1) == group;
}

static bool set_file_user(uid_t user)
{
    setfsuid(user);
    return (uid_t)setfsuid((uid_t)-1) == user;
}

/* What is left serves to start children as the user, and to end them. */
static bool drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    if (syscall(SYS_capget, &header, sets) < 0)
        return false;
    sets[0].effective &= 1u << CAP_SETUID | 1u << CAP_SETGID | 1u << CAP_KILL;
    sets[0].inheritable = sets[1].inheritable = sets[1].effective = 0;
    return syscall(SYS_capset, &header, sets) == 0;
}

int dfp_act_as_user(const struct dfp_output_plan *plan, struct dfp_error *err)
{
    if (!is_other_user(plan)) {
        set_file_group(plan->group); /* if this is refused, the files only get the same user's other group */
        return 0;
    }
    if (drop_groups() && set_file_group(plan->group) && set_file_user(plan->user) && drop_capabilities())
        return 0;
    return dfp_fail(err, -EPERM, "start the capture as that user, or with CAP_SETUID and CAP_SETGID",
                    "the collector may not write files as user %u", plan->user);
}

bool dfp_become_user(const struct dfp_output_plan *plan)
{
    return !is_other_user(plan) || (syscall(SYS_setresgid, plan->group, plan->group, plan->group) == 0 &&
                                    syscall(SYS_setresuid, plan->user, plan->user, plan->user) == 0);
}
