#include "render/json/assembly.h"

#include "base/text.h"
#include "profile/code.h"

static json_t *row_json(const struct dfp_assembly_row *row)
{
    const struct dfp_instruction *instruction = &row->instruction;

    return json_pack("{sI ss ss? sI sI ss? so ss? ss? sb sb}", "address", (json_int_t)instruction->address,
                     "text", instruction->text, "target", instruction->target, "self", (json_int_t)row->self,
                     "total", (json_int_t)row->total, "file",
                     instruction->file ? dfp_basename(instruction->file) : NULL, "line",
                     dfp_json_id(instruction->line), "inlined", instruction->inlined, "source", row->source,
                     "starts_line", row->starts_line, "follows_gap", row->follows_gap);
}

static json_t *assembly_json(const struct dfp_profile *p, const struct dfp_assembly *assembly)
{
    struct dfp_function_row row = assembly->row;

    return json_pack("{sI ss sI sI so ss? so}", "function", (json_int_t)row.function, "name",
                     dfp_function_name(p, row.function), "self", (json_int_t)row.weight.self, "total",
                     (json_int_t)row.weight.total, "hottest",
                     dfp_json_if(assembly->hottest, (int64_t)assembly->hottest), "problem", assembly->problem,
                     "instructions", dfp_json_list(each, &assembly->rows, row_json(each)));
}

json_t *dfp_json_assemblies(const struct dfp_profile *p, const struct dfp_assemblies *assemblies)
{
    return dfp_json_list(assembly, &assemblies->functions, assembly_json(p, assembly));
}

void dfp_json_set_assemblies(json_t *answer, const struct dfp_profile *p,
                             const struct dfp_assemblies *assemblies)
{
    dfp_json_set(answer, "of", json_integer(assemblies->count));
    dfp_json_set(answer, "shown", json_integer(assemblies->functions.len));
    dfp_json_set(answer, "functions", dfp_json_assemblies(p, assemblies));
}
