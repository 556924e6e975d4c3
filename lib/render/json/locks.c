#include "render/json/locks.h"

#include "analysis/calls/names.h"
#include "analysis/findings/lock_words.h"
#include "render/json/findings.h"

static json_t *function_name(const struct dfp_profile *p, uint32_t function)
{
    return function ? dfp_json_string(dfp_function_label(p, function)) : json_null();
}

static json_t *user_json(const struct dfp_profile *p, const struct dfp_lock_user *user)
{
    const struct dfp_thread *thread = &p->threads.items[user->thread];

    return json_pack("{so ss? so so so so so so ss? ss?}", "scope", dfp_json_id(user->scope), "path",
                     user->scope ? user->name : NULL, "thread", dfp_json_text(p, thread->name), "tid",
                     dfp_json_if(user->thread, (int64_t)thread->tid), "function", dfp_json_id(user->function),
                     "name", function_name(p, user->function), "from", function_name(p, user->from), "callee",
                     function_name(p, user->callee), "state", user->state, "waiting_for", user->lock);
}

static json_t *holder_json(const struct dfp_profile *p, const struct dfp_lock_holder *holder)
{
    struct dfp_arena arena = {0};
    struct dfp_finding words = {.kind = "holder", .arena = &arena};

    dfp_say_holder(&words, p, &holder->chain);
    json_t *json = json_pack(
        "{sI so so so}", "time_ns", holder->time_ns, "share", dfp_json_number(holder->share), "chain",
        dfp_json_list(user, &holder->chain, user_json(p, user)), "words", dfp_json_finding(&words));
    dfp_arena_free(&arena);
    return json;
}

static json_t *lock_json(const struct dfp_profile *p, const struct dfp_contended_lock *lock)
{
    return json_pack("{ss? sI so sI sI sI so so so}", "name", lock->name, "time_ns", lock->time_ns, "share",
                     dfp_json_number(lock->share), "waits", lock->waits, "longest_ns", lock->longest_ns,
                     "unknown_ns", lock->unknown_ns, "unknown_share", dfp_json_number(lock->unknown_share),
                     "waiter", user_json(p, &lock->waiter), "holders",
                     dfp_json_list(holder, &lock->holders, holder_json(p, holder)));
}

json_t *dfp_json_contention(const struct dfp_profile *p, const struct dfp_contention *contention)
{
    if (!contention)
        return json_null();
    return json_pack("{sI sI so sI so}", "time_ns", contention->time_ns, "unknown_ns", contention->unknown_ns,
                     "uncaught_ns", dfp_json_measured(contention->uncaught_ns), "of", contention->count,
                     "rows", dfp_json_list(lock, &contention->locks, lock_json(p, lock)));
}

static json_t *deadlock_json(const struct dfp_profile *p, const struct dfp_deadlock *deadlock)
{
    return json_pack("{sI sI sb so}", "start_ns", deadlock->start_ns, "duration_ns", deadlock->duration_ns,
                     "lasted", deadlock->lasted, "cycle",
                     dfp_json_list(user, &deadlock->cycle, user_json(p, user)));
}

json_t *dfp_json_deadlocks(const struct dfp_profile *p, const dfp_deadlocks *deadlocks)
{
    return dfp_json_list(deadlock, deadlocks, deadlock_json(p, deadlock));
}
