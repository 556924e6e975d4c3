/* Sends profiles to a fleet's store. */
#include "push/push.h"

#include "analysis/figures.h"
#include "base/clock.h"
#include "cli.h"

#include <errno.h>

static volatile sig_atomic_t stop;

static void ask_to_stop(int number)
{
    (void)number;
    stop = 1;
}

static void print_totals(const struct dfp_push_totals *totals)
{
    const struct {
        uint64_t count;
        const char *what;
    } others[] = {{totals->sent_before, "sent before"},
                  {totals->failed, "failed"},
                  {totals->waiting, "waiting"},
                  {totals->being_written, "still being recorded"}};

    printf("Sent %s, in %s", dfp_counted((int64_t)totals->sent, "file").text,
           dfp_size_text(totals->bytes).text);
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (others[i].count)
            printf("; %s %s", dfp_count_text((int64_t)others[i].count).text, others[i].what);
    puts(".");
}

static int push(struct dfp_push_options *options, const char *pyroscope, const char *otlp,
                const dfp_text_array *operands)
{
    /* The first signal lets the request under way finish, so that its answer is remembered. */
    const struct sigaction stopping = {.sa_handler = ask_to_stop, .sa_flags = (int)SA_RESETHAND};
    struct dfp_push_totals totals;
    struct dfp_error err;

    if (!operands->len || !pyroscope == !otlp) {
        dfp_fail(&err, -EINVAL, "see 'dfprof push --help'",
                 "name files or folders, and one store with --pyroscope or --otlp");
        return cli_fail(&err);
    }
    options->to.protocol = otlp ? &dfp_otlp : &dfp_pyroscope;
    options->to.url = otlp ? otlp : pyroscope;
    sigaction(SIGINT, &stopping, NULL);
    sigaction(SIGTERM, &stopping, NULL);
    int rc = dfp_push_files(options, operands, &totals, &err);
    if (rc == 0 || totals.sent || totals.waiting)
        print_totals(&totals);
    if (rc < 0)
        return cli_fail(&err);
    return !options->follow && (totals.failed || totals.waiting) ? CLI_FAILED : CLI_DONE;
}

int cli_push(int argc, char **argv)
{
    struct dfp_push_options o = {.retry_for_ns = 30 * DFP_SECOND,
                                 .say = cli_warn,
                                 .stop = &stop,
                                 .to.ca_file = getenv("SSL_CERT_FILE")};
    const char *pyroscope = NULL, *otlp = NULL;
    const struct cli_option options[] = {
        {"pyroscope", 0, CLI_TEXT, &pyroscope, "URL", "send to this Pyroscope server"},
        {"otlp", 0, CLI_TEXT, &otlp, "URL", "send to this OTLP/HTTP receiver"},
        {"service", 0, CLI_TEXT, &o.labels.service, "NAME", "the service's name; else the program's"},
        {"label", 0, CLI_LIST, &o.labels.labels, "KEY=VALUE", "label every sample with this"},
        {"tag-label", 0, CLI_LIST, &o.labels.tags, "KEY", "make this tag of the scopes a label"},
        {"redact", 0, CLI_FLAG, &o.redact, NULL, "remove the host, user, folders and arguments"},
        {"follow", 0, CLI_FLAG, &o.follow, NULL, "keep watching the folders, and never give up"},
        {"retry-for", 0, CLI_DURATION, &o.retry_for_ns, "TIME", "otherwise, give up after this long (30s)"},
        {"state-dir", 0, CLI_TEXT, &o.state_dir, "DIR", "remember what was sent here, not in the folder"},
        {"token-file", 0, CLI_TEXT, &o.to.token_file, "FILE", "a bearer token; else $" DFP_TOKEN_VARIABLE},
        {"user", 0, CLI_TEXT, &o.to.user, "NAME", "use the token as this user's password"},
        {"tenant", 0, CLI_TEXT, &o.to.tenant, "ID", "send X-Scope-OrgID"},
        {"ca-file", 0, CLI_TEXT, &o.to.ca_file, "FILE", "trust these certificates, not the system's"},
        {0}};
    const struct cli_syntax syntax = {
        .usage = "push (FILE | FOLDER)... (--pyroscope URL | --otlp URL) [options]",
        .about =
            "Sends profiles to a store. Of a folder it sends each finished file once, and remembers which.\n",
        .options = {options}};
    dfp_text_array operands = {0};

    cli_parse(&syntax, argc, argv, &operands);
    int status = push(&o, pyroscope, otlp, &operands);
    dfp_array_free(&o.labels.labels);
    dfp_array_free(&o.labels.tags);
    dfp_array_free(&operands);
    return status;
}
