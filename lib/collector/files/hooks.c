#include "collector/files/hooks.h"

#include "base/clock.h"
#include "base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#define ABOUT "the --on-rotate command for %s "

enum { RUNNING_LIMIT = 16, WAITING_LIMIT = 10000, LIMIT_MINUTES = 10 };

/* The path is the shell's first parameter, so the shell never reads it as text. */
static int start_command(const struct dfp_output_plan *plan, struct dfp_hook *hook)
{
    int len = (int)strlen(plan->on_rotate);

    while (len && isspace((unsigned char)plan->on_rotate[len - 1]))
        len--;
    char *script = dfp_format("%.*s \"$@\"", len, plan->on_rotate);
    int rc = dfp_subprocess_start(&hook->child, plan,
                                  (const char *[]){"/bin/sh", "-c", script, "sh", hook->path, NULL}, -1);
    free(script);
    return rc;
}

static char *take_oldest(struct dfp_hooks *hooks)
{
    char *path = hooks->waiting.items[0];

    memmove(hooks->waiting.items, hooks->waiting.items + 1, --hooks->waiting.len * sizeof path);
    return path;
}

static void start_oldest(struct dfp_hooks *hooks)
{
    struct dfp_hook hook = {.path = take_oldest(hooks), .start_ns = dfp_now_ns()};
    bool is_gone = access(hook.path, F_OK) < 0 && errno == ENOENT;
    int rc = is_gone ? -ENOENT : start_command(hooks->plan, &hook);

    if (rc == 0) {
        dfp_push(&hooks->running, hook);
        return;
    }
    dfp_buffer_printf(hooks->warnings, ABOUT "was not run: %s\n", hook.path,
                      is_gone ? "the file was removed before its turn came" : strerror(-rc));
    free(hook.path);
}

static void tell_how_it_ended(struct dfp_hooks *hooks, const struct dfp_hook *hook)
{
    char *complaint = dfp_subprocess_complaint(&hook->child);

    if (hook->is_killed)
        dfp_buffer_printf(hooks->warnings, ABOUT "was killed after %d minutes\n", hook->path, LIMIT_MINUTES);
    else if (hook->child.status)
        dfp_buffer_printf(hooks->warnings, ABOUT "%s\n", hook->path, complaint);
    free(complaint);
}

uint32_t dfp_hooks_poll(struct dfp_hooks *hooks)
{
    for (uint32_t i = hooks->running.len; i--;) {
        struct dfp_hook *hook = &hooks->running.items[i];
        if (dfp_subprocess_has_ended(&hook->child, 0)) {
            tell_how_it_ended(hooks, hook);
            free(hook->path);
            *hook = hooks->running.items[--hooks->running.len];
        } else if (!hook->is_killed && dfp_now_ns() - hook->start_ns > 60 * DFP_SECOND * LIMIT_MINUTES) {
            dfp_subprocess_kill(&hook->child);
            hook->is_killed = true;
        }
    }
    while (hooks->waiting.len && hooks->running.len < RUNNING_LIMIT)
        start_oldest(hooks);
    return hooks->running.len + hooks->waiting.len;
}

void dfp_hooks_add(struct dfp_hooks *hooks, const char *path)
{
    if (!hooks->plan->on_rotate)
        return;
    dfp_hooks_poll(hooks);
    dfp_each (hook, &hooks->running) {
        /* The last file may follow the one before it at once. */
        if (hook->is_late || dfp_now_ns() - hook->start_ns < hooks->plan->rotate_ns * 3 / 4)
            continue;
        dfp_buffer_printf(hooks->warnings,
                          ABOUT "is slow: it was still running when the next file was finished\n",
                          hook->path);
        hook->is_late = true;
    }
    if (hooks->waiting.len == WAITING_LIMIT) {
        char *skipped = take_oldest(hooks);
        dfp_buffer_printf(hooks->warnings, ABOUT "was not run: %d files were waiting\n", skipped,
                          WAITING_LIMIT);
        free(skipped);
    }
    dfp_push(&hooks->waiting, dfp_format("%s", path));
    dfp_hooks_poll(hooks);
}

void dfp_hooks_deinit(struct dfp_hooks *hooks)
{
    dfp_array_free(&hooks->running);
    dfp_array_free(&hooks->waiting);
}
