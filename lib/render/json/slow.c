#include "render/json/slow.h"

static json_t *cause_json(const struct dfp_slow_cause *cause)
{
    json_t *json = cause->scope
                       ? json_pack("{sI ss sb}", "scope", (json_int_t)cause->scope, "name", cause->name,
                                   "own", cause->own)
                       : json_pack("{so ss so ss? sb sb}", "function", dfp_json_id(cause->function), "name",
                                   cause->name, "from_function", dfp_json_id(cause->from), "from",
                                   cause->from_name, "blocked", cause->blocked, "runnable", cause->runnable);

    dfp_json_set(json, "slow_ns", json_integer(cause->slow_ns));
    dfp_json_set(json, "typical_ns", json_integer(cause->typical_ns));
    dfp_json_set(json, "share", dfp_json_number(cause->share));
    return json;
}

static json_t *tag_json(const struct dfp_slow_tag *tag)
{
    return json_pack("{ss ss so so}", "key", tag->key, "value", tag->value, "slow_share",
                     dfp_json_number(tag->slow_share), "typical_share", dfp_json_number(tag->typical_share));
}

json_t *dfp_json_slow_calls(const struct dfp_slow_calls *slow)
{
    if (!slow)
        return json_null();
    return json_pack("{sI sI sI sI so so so}", "slow_calls", slow->slow_calls, "typical_calls",
                     slow->typical_calls, "slow_ns", slow->slow_ns, "typical_ns", slow->typical_ns, "phases",
                     dfp_json_list(phase, &slow->phases, cause_json(phase)), "functions",
                     dfp_json_list(function, &slow->functions, cause_json(function)), "tags",
                     dfp_json_list(tag, &slow->tags, tag_json(tag)));
}
