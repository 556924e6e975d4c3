#include "record/doctor.h"

#include "base/memory.h"
#include "cli.h"
#include "render/json/values.h"
#include "render/text/table.h"

static void print_json(const struct dfp_diagnosis *diagnosis)
{
    json_t *checks = dfp_json_list(check, &diagnosis->checks,
                                   json_pack("{ss sb so ss?}", "name", check->name, "works", check->works,
                                             "detail", dfp_json_repaired(check->detail), "fix", check->fix));
    json_t *answer =
        json_pack("{si sb so}", "version", 1, "can_record", diagnosis->can_record, "checks", checks);

    dfp_json_print(stdout, answer);
    json_decref(answer);
}

static void print_text(const struct dfp_diagnosis *diagnosis)
{
    dfp_each (check, &diagnosis->checks) {
        char *lead = dfp_format("%-3s %-18s", check->works ? "ok" : "no", check->name);
        dfp_print_wrapped(stdout, check->works ? DFP_PLAIN : DFP_YELLOW, lead, check->detail);
        if (check->fix)
            printf("%22sfix: %s\n", "", check->fix);
        free(lead);
    }
    printf("\ndfprof %s record here.\n", diagnosis->can_record ? "can" : "cannot");
}

int cli_doctor(int argc, char **argv)
{
    bool as_json = false;
    const struct cli_option options[] = {{"json", 0, CLI_FLAG, &as_json, NULL, "print JSON"}, {0}};
    dfp_text_array operands = {0};
    struct dfp_arena arena = {0};

    cli_parse(
        &(struct cli_syntax){
            "doctor [--json]",
            "Says what works on this machine, what does not, and what would fix it. It changes nothing.\n",
            .options = {options}},
        argc, argv, &operands);
    if (operands.len) {
        dfp_array_free(&operands);
        cli_warn("doctor takes no file; 'dfprof info FILE' describes a profile");
        return CLI_FAILED;
    }
    struct dfp_diagnosis diagnosis = dfp_diagnose(&arena);
    (as_json ? print_json : print_text)(&diagnosis);
    dfp_arena_free(&arena);
    return diagnosis.can_record ? CLI_DONE : CLI_CHECK_FAILED;
}
