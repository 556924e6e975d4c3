#include "render/json/probes.h"

#include "render/json/values.h"

static json_t *probe_json(const struct dfp_listed_probe *probe)
{
    return json_pack("{so so so sI sb}", "point", dfp_json_repaired(probe->point), "file",
                     dfp_json_repaired(probe->file), "arguments",
                     dfp_json_list(type, &probe->arguments, json_string(*type)), "places",
                     (json_int_t)probe->places, "semaphore", probe->has_semaphore);
}

static json_t *function_json(const struct dfp_listed_function *function)
{
    return json_pack("{so so so sI}", "point", dfp_json_repaired(function->point), "name",
                     dfp_json_repaired(function->name), "file", dfp_json_repaired(function->file), "address",
                     (json_int_t)function->address);
}

void dfp_json_print_probes(FILE *out, const struct dfp_probe_listing *listing, const char *command)
{
    json_t *answer = json_pack("{si so so so so}", "version", 1, "probes",
                               dfp_json_list(probe, &listing->probes, probe_json(probe)), "pairs",
                               dfp_json_list(pair, &listing->pairs, dfp_json_repaired(*pair)), "functions",
                               dfp_json_list(function, &listing->functions, function_json(function)),
                               "command", command ? dfp_json_repaired(command) : json_null());

    dfp_json_print(out, answer);
    json_decref(answer);
}
