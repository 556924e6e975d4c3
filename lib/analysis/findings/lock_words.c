#include "analysis/findings/lock_words.h"

#include "analysis/findings/phrases.h"
#include "base/memory.h"

#include <string.h>

enum { HOLDERS_SAID = 2, DEADLOCKS_SAID = 3 };

static const double NEARLY_ALL = 0.9, LEAST_SAID = 0.1;

static const char *name_of(const char *lock)
{
    return lock ? lock : DFP_UNNAMED_LOCK;
}

static bool is_in_state(const struct dfp_lock_user *user, const char *state)
{
    return user->state && !strcmp(user->state, state);
}

static void say_function(struct dfp_finding *finding, const char *lead, const struct dfp_profile *p,
                         const struct dfp_lock_user *user, uint32_t function)
{
    if (is_in_state(user, "blocked"))
        dfp_say_waiting_function(finding, lead, p, function);
    else
        dfp_say_function(finding, lead, p, function);
}

void dfp_say_lock_user(struct dfp_finding *finding, const struct dfp_profile *p,
                       const struct dfp_lock_user *user)
{
    if (user->scope)
        dfp_say_link(finding, DFP_LINK_SCOPE, user->scope, user->name);
    else
        dfp_say(finding, "%s", user->name);
    say_function(finding, " in ", p, user, user->function);
}

static void say_activity(struct dfp_finding *finding, const struct dfp_profile *p,
                         const struct dfp_lock_user *user)
{
    say_function(finding, ", from ", p, user, user->from);
    if (is_in_state(user, "runnable")) {
        dfp_say(finding, " (mostly " DFP_RUNNABLE_LABEL ")");
    } else if (is_in_state(user, "blocked") || user->callee) {
        dfp_say(finding, " (%s", user->state);
        say_function(finding, " in ", p, user, user->callee);
        dfp_say(finding, ")");
    }
}

void dfp_say_chain_link(struct dfp_finding *finding, const struct dfp_profile *p, const dfp_lock_chain *chain,
                        uint32_t link)
{
    const struct dfp_lock_user *user = &chain->items[link];

    dfp_say_lock_user(finding, p, user);
    if (user->lock || link + 1 < chain->len)
        dfp_say(finding, ", which waited for %s", name_of(user->lock));
    else
        say_activity(finding, p, user);
}

void dfp_say_holder(struct dfp_finding *finding, const struct dfp_profile *p, const dfp_lock_chain *chain)
{
    for (uint32_t link = 0; link < chain->len; link++) {
        if (link)
            dfp_say(finding, ", held by ");
        dfp_say_chain_link(finding, p, chain, link);
    }
}

void dfp_say_lock(struct dfp_finding *finding, const struct dfp_profile *p,
                  const struct dfp_contended_lock *lock)
{
    uint32_t said = 0;

    dfp_say(finding, " for %s", name_of(lock->name));
    dfp_each (holder, &lock->holders) {
        if (said == HOLDERS_SAID || holder->share < LEAST_SAID)
            break;
        if (holder->share >= NEARLY_ALL)
            dfp_say(finding, ", held by ");
        else
            dfp_say(finding, said ? ", and %s by " : ", held %s of that time by ",
                    dfp_percent_text(holder->share).text);
        dfp_say_holder(finding, p, &holder->chain);
        said++;
    }
    if (!lock->holders.len)
        dfp_say(finding, ", whose holder is unknown");
    else if (lock->unknown_share > LEAST_SAID)
        dfp_say(finding, "; for %s the holder is unknown", dfp_percent_text(lock->unknown_share).text);
}

static void say_thread(struct dfp_finding *finding, const struct dfp_profile *p,
                       const struct dfp_lock_user *user)
{
    const struct dfp_thread *thread = &p->threads.items[user->thread];

    dfp_say_lock_user(finding, p, user);
    dfp_say(finding, " (%s%s%stid %llu)", user->scope ? "thread " : "",
            user->scope ? dfp_text(p, thread->name) : "", user->scope ? ", " : "",
            (unsigned long long)thread->tid);
}

void dfp_find_deadlocks(struct dfp_findings *list, const struct dfp_rollup *s)
{
    dfp_deadlocks deadlocks = dfp_deadlocks_of(list->arena, s);

    for (uint32_t i = 0; i < DFP_MIN(deadlocks.len, DEADLOCKS_SAID); i++) {
        const struct dfp_deadlock *deadlock = &deadlocks.items[i];
        struct dfp_finding *finding = dfp_add_warning(
            list, "deadlock",
            deadlock->cycle.len > 1 ? "Take these locks in one order everywhere."
                                    : "Release the lock before taking it again, or make it recursive.");
        dfp_say(finding,
                "A deadlock began at %s and lasted %s, until %s: ", dfp_time_text(deadlock->start_ns).text,
                dfp_time_text(deadlock->duration_ns).text, deadlock->lasted ? "the end" : "a wait gave up");
        dfp_each (user, &deadlock->cycle) {
            say_thread(finding, s->profile, user);
            dfp_say(finding, "%s waited for %s, held by ", user > deadlock->cycle.items ? ", which" : "",
                    name_of(user->lock));
        }
        dfp_say(finding, deadlock->cycle.len > 1 ? "the first." : "itself.");
    }
}
