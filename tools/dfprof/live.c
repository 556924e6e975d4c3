/* The live view's options, and its loop: look for more of the capture, show it, and wait for a key. */
#include "live.h"

#include "base/clock.h"
#include "base/memory.h"
#include "input.h"
#include "live_recorder.h"
#include "live_session.h"
#include "load/latest.h"
#include "profile/code.h"
#include "render/text/screen.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TICK_MS = 50,
    QUIET_MS = 850,    /* after a refresh, as the capture writes once a second */
    SHORTEST_MS = 500, /* a capture starts with a chunk too short to give rates */
    STALE_MS = 3000,   /* with nothing new */
    REST_RATIO = 10,   /* refreshes slow down rather than take over a tenth of a core */
    SCREEN_ROWS = 1000,
    SCREEN_FUNCTIONS = 100,
    PRINTED_ROWS = 20,
    PRINTED_FUNCTIONS = 10,
};

/* The filters that make sense on a stretch that moves. */
static const char FILTERS[] =
    "scope|tag|result|thread|include|exclude|own-code|own|not-own|fold-inlined|weight";
/* The view decides these of record's options. */
static const char REFUSED[] = "--report|--rotate|--keep|--on-rotate";

static const char about[] =
    "Shows operations with their rate, p50, p99 and running and blocked time, and the hot functions under\n"
    "the selected one, refreshed each second. Without a terminal it prints one frame after another.\n"
    "It also takes the options of 'dfprof record', such as --rate and --operation. A FOLDER is one that a\n"
    "running 'record --rotate' writes to.\n";

struct live {
    struct live_session session;
    struct live_recorder recorder; /* without a folder when one is followed */
    dfp_text_array recorded;       /* the arguments for record */
    enum live_output output;
    uint64_t duration_ns, limit;
    bool as_json, no_waits;
    uint64_t version, changed_ns, next_look_ns;
};

static volatile sig_atomic_t ending_signal;

/* ---- Options ---- */

bool cli_wants_live(int argc, char **argv)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (!strcmp(argv[i], "--live"))
            return true;
    return false;
}

/* How many arguments, from this one on, are an option of the table with its value. */
static int option_length(const struct cli_option *table, const char *argument)
{
    for (const struct cli_option *option = table; option->name; option++) {
        size_t len = strlen(option->name);
        bool by_name = !strncmp(argument, "--", 2) && !strncmp(argument + 2, option->name, len) &&
                       strchr("=", argument[2 + len]);
        if (by_name || (option->letter && argument[0] == '-' && argument[1] == option->letter))
            return option->kind == CLI_FLAG || argument[by_name ? 2 + len : 2] ? 1 : 2;
    }
    return !strcmp(argument, "--help") || !strcmp(argument, "-h");
}

/* Parses the view's own options, and leaves the others, in their order, for record. */
static void parse(struct live *live, struct cli_input *input, int argc, char **argv)
{
    struct live_session *session = &live->session;
    const char *filter = "";
    int order = 0;
    bool flag;
    DFP_ARRAY(struct cli_option) options = {0};
    dfp_text_array own = {0}, operands = {0};
    const struct cli_option fixed[] = {
        {"live", 0, CLI_FLAG, &flag, NULL, "watch a running program"},
        {"duration", 'd', CLI_DURATION, &live->duration_ns, "TIME",
         "end the view, and a command that it started, after this long"},
        {"window", 0, CLI_DURATION, &session->window_ns, "TIME",
         "the time that the figures cover, 1s to 60s (up to 5s)"},
        {"output", 'o', CLI_TEXT, &session->save_path, "FILE",
         "save the last minute here when the view ends"},
        {"no-waits", 0, CLI_FLAG, &live->no_waits, NULL, "do not split time into running and blocked"},
        {"json", 0, CLI_FLAG, &live->as_json, NULL, "print a line of JSON for each refresh"},
        {"limit", 'n', CLI_COUNT, &live->limit, "N",
         "the most operations in a printed frame (20); 0 prints all"},
        {"sort", 0, CLI_CHOICE, &order, DFP_LIVE_ORDER_CHOICES, "the order of the operations"},
        {"filter", 0, CLI_TEXT, &filter, "TEXT", "only operations whose name holds this"}};

    for (size_t i = 0; i < DFP_COUNT(fixed); i++)
        dfp_push(&options, fixed[i]);
    for (const struct cli_option *option = cli_input_init(input); option->name; option++)
        if (dfp_name_is_one_of(option->name, FILTERS))
            dfp_push(&options, *option);
    dfp_push(&options, (struct cli_option){0});
    dfp_push(&own, "top --live");
    for (int i = 1, owed = 0, past_options = 0; i<argc; i++, owed -= owed> 0) {
        past_options |= !owed && !strcmp(argv[i], "--");
        owed = owed || past_options ? owed : option_length(options.items, argv[i]);
        dfp_push(owed ? &own : &live->recorded, argv[i]);
    }
    cli_parse(
        &(struct cli_syntax){
            .usage = "top --live [options] (-- COMMAND... | --pid N | --cgroup PATH | --all | FOLDER)",
            .about = about,
            .options = {options.items}},
        (int)own.len, (char **)own.items, &operands);
    session->load = input->load;
    session->request.order = (enum dfp_live_order)order;
    snprintf(session->filter, sizeof session->filter, "%s", filter);
    dfp_array_free(&options);
    dfp_array_free(&own);
    dfp_array_free(&operands);
}

/* Sets the session's folder, if that is what there is to watch. */
static int check_target(struct live *live, struct dfp_error *err)
{
    const char *first = live->recorded.len ? live->recorded.items[0] : "";
    bool attaches = false;
    struct stat info;

    if ((live->session.window_ns && live->session.window_ns < DFP_SECOND) ||
        live->session.window_ns > LIVE_KEPT_S * DFP_SECOND)
        return dfp_fail(err, -EINVAL, NULL, "--window takes a time from 1s to %ds", LIVE_KEPT_S);
    if (live->session.save_path && (!*live->session.save_path || !strcmp(live->session.save_path, "-")))
        return dfp_fail(err, -EINVAL, NULL, "--output takes a file, as the view has the standard output");
    if (live->recorded.len == 1 && stat(first, &info) == 0 && S_ISDIR(info.st_mode)) {
        live->session.folder = first;
        return dfp_latest_file(first).version ? 0
                                              : dfp_fail(err, -ENOENT, "start 'dfprof record --rotate' first",
                                                         "there is no profile to follow in %s", first);
    }
    dfp_each (argument, &live->recorded) {
        char *name = dfp_format("%.*s", (int)strcspn(*argument, "="), *argument);
        bool refused = dfp_name_is_one_of(name, REFUSED), command = !strcmp(name, "--");
        attaches |= dfp_name_is_one_of(name, "--pid|-p*|--cgroup|--all");
        free(name);
        if (refused)
            return dfp_fail(err, -EINVAL, "run 'dfprof record --rotate', and follow its folder",
                            "the live view does not take %s", *argument);
        if (command)
            return 0;
    }
    return attaches ? 0
                    : dfp_fail(err, -EINVAL, "see 'dfprof top --live --help'",
                               "give a command after --, a process with --pid, or one folder to follow");
}

/* ---- The loop ---- */

static void on_ending_signal(int signal)
{
    ending_signal = signal;
}

/* Without SA_RESTART, so that they also end a write to a reader that has stalled. */
static void catch_ending_signals(void)
{
    static const int signals[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT, SIGPIPE,
                                  SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGXFSZ};

    for (size_t i = 0; i < DFP_COUNT(signals); i++) {
        struct sigaction before;
        sigaction(signals[i], NULL, &before);
        if (before.sa_handler != SIG_IGN)
            sigaction(signals[i], &(struct sigaction){.sa_handler = on_ending_signal}, NULL);
    }
    signal(SIGCHLD, SIG_DFL);
}

static void set_output(struct live *live, enum live_output output)
{
    struct dfp_live_request *request = &live->session.request;

    live->output = output;
    request->most_rows = output == LIVE_SCREEN                     ? SCREEN_ROWS
                         : live->limit && live->limit < UINT32_MAX ? (uint32_t)live->limit
                                                                   : UINT32_MAX;
    request->most_functions = output == LIVE_SCREEN ? SCREEN_FUNCTIONS : PRINTED_FUNCTIONS;
}

static uint64_t own_cpu_ns(void)
{
    struct timespec time;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * DFP_SECOND + (uint64_t)time.tv_nsec;
}

static void show(const struct live *live)
{
    uint64_t still_ns = dfp_now_ns() - live->changed_ns;
    char status[64] = "";

    if (still_ns > STALE_MS * DFP_MS)
        snprintf(status, sizeof status, "NOTHING NEW FOR %llu s  ",
                 (unsigned long long)(still_ns / DFP_SECOND));
    live_show(&live->session, live->output, status);
}

/* Shows whatever is new. Gives 1 once a followed capture has ended. */
static int look(struct live *live, struct dfp_error *err)
{
    uint64_t now_ns = dfp_now_ns(), cpu_ns = own_cpu_ns();
    struct dfp_latest_file file = dfp_latest_file(live->session.folder);
    int rc = file.version == live->version ? 0 : live_refresh(&live->session, SHORTEST_MS * DFP_MS, err);

    live->changed_ns = file.version == live->version ? live->changed_ns : now_ns;
    live->version = file.version;
    bool stale = now_ns - live->changed_ns > STALE_MS * DFP_MS;
    if (rc > 0 || (stale && live->output == LIVE_SCREEN))
        show(live);
    live->next_look_ns = now_ns + DFP_MAX((rc > 0 || stale ? QUIET_MS : TICK_MS) * DFP_MS,
                                          (own_cpu_ns() - cpu_ns) * REST_RATIO);
    return rc < 0 ? rc : stale && !live->recorder.folder && !file.being_written;
}

/* False when a key ends the view. */
static bool wait_a_tick(struct live *live)
{
    if (live->output != LIVE_SCREEN) {
        usleep(TICK_MS * 1000);
        return true;
    }
    int key = dfp_screen_key(TICK_MS);
    if (key == DFP_KEY_NONE)
        return true;
    bool goes_on = live_press(&live->session, key);
    show(live);
    return goes_on;
}

/* Gives 1 when the capture has ended by itself, and 0 when the view was ended. */
static int watch(struct live *live, struct dfp_error *err)
{
    uint64_t start_ns = live->changed_ns = dfp_now_ns();
    int rc = 0;

    if (live->output == LIVE_SCREEN)
        show(live);
    while (rc == 0 && !ending_signal && !ferror(stdout) &&
           (!live->duration_ns || dfp_now_ns() - start_ns < live->duration_ns)) {
        if (live->recorder.folder && live_recorder_has_ended(&live->recorder))
            return 1;
        if (!live->session.paused && dfp_now_ns() >= live->next_look_ns)
            rc = look(live, err);
        if (rc == 0 && !wait_a_tick(live))
            break;
    }
    return rc;
}

/* A screen leaves its last frame behind as text. Otherwise the last frame is of the capture's very end. */
static int conclude(struct live *live, bool was_on_screen, bool ended_by_itself, struct dfp_error *err)
{
    struct live_session *session = &live->session;
    bool up_to_date = ended_by_itself || !session->loaded || !(was_on_screen || ending_signal);
    int rc = up_to_date ? live_refresh(session, 0, err) : 0;

    if (session->loaded && (rc > 0 || was_on_screen))
        live_show(session, live->output, NULL);
    if (rc < 0 || !session->save_path || !session->loaded)
        return DFP_MIN(rc, 0);
    if ((rc = live_save(session, err)) == 0)
        cli_warn("%s", session->message);
    return rc;
}

static int run(struct live *live, struct dfp_error *err)
{
    bool on_screen = !live->as_json && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    int rc = 0;

    catch_ending_signals();
    if (on_screen && !(on_screen = dfp_screen_open(err) == 0))
        cli_warn("%s, so frames are printed one after another; %s", err->cause, err->remedy);
    set_output(live, on_screen ? LIVE_SCREEN : live->as_json ? LIVE_JSON : LIVE_PLAIN);
    if (!live->session.folder) {
        rc = live_recorder_start(&live->recorder, &live->recorded, !live->no_waits, on_screen, err);
        live->session.folder = live->recorder.folder;
    }
    rc = rc < 0 ? rc : watch(live, err);
    if (on_screen) {
        dfp_screen_close();
        set_output(live, LIVE_PLAIN);
    }
    live_recorder_stop(&live->recorder);
    rc = rc < 0 ? rc : conclude(live, on_screen, rc > 0, err);
    live_recorder_close(&live->recorder);
    return rc;
}

int cli_live(int argc, char **argv)
{
    struct live live = {.limit = PRINTED_ROWS};
    struct cli_input input;
    struct dfp_error err;

    parse(&live, &input, argc, argv);
    int rc = check_target(&live, &err);
    rc = rc < 0 ? rc : run(&live, &err);
    live_session_deinit(&live.session);
    cli_input_deinit(&input);
    dfp_array_free(&live.recorded);
    if (rc < 0)
        return cli_fail(&err);
    return ending_signal && ending_signal != SIGINT ? 128 + ending_signal : live.recorder.exit_status;
}
