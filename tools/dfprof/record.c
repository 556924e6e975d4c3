#include "base/memory.h"
#include "cli.h"
#include "record/messages.h"
#include "record_options.h"
#include "render/text/status_line.h"

#include <sys/stat.h>
#include <unistd.h>

static void warn(void *options, const char *line)
{
    (void)options;
    dfp_status_hide();
    cli_warn("%s", line);
}

static void show_progress(void *options, const struct dfp_progress *progress)
{
    const struct cli_record_options *o = options;

    if (!progress) {
        dfp_status_hide();
        return;
    }
    char *text = dfp_progress_text(progress);
    char *line = dfp_format("dfprof: recording, %s%s", text, o->plan.pid ? "; Ctrl-C ends it" : "");
    dfp_status_show(line);
    free(line);
    free(text);
}

static void summarise(void *options, const struct dfp_recorded *recorded)
{
    const struct cli_record_options *o = options;
    struct stat status;

    if (o->quiet)
        return;
    bool is_file = !o->plan.stdout_is_taken && stat(recorded->reply->artifact_path, &status) == 0 &&
                   S_ISREG(status.st_mode);
    char *text = dfp_recorded_text(recorded, is_file);
    char *next = is_file ? dfp_next_step_text(recorded, o->plan.rotates) : NULL;
    cli_warn("%s", text);
    if (next)
        cli_warn("next: %s", next);
    if (recorded->command_runs_on)
        cli_warn("the capture has ended, and the command runs on");
    free(next);
    free(text);
}

int cli_record(int argc, char **argv)
{
    struct cli_record_options o;
    int status = DFP_RECORD_FAILED;

    if (cli_record_parse(argc, argv, &o)) {
        bool shows_status = !o.quiet && isatty(STDERR_FILENO);
        status = dfp_record(&o.plan, &(struct dfp_recording_listener){
                                         warn, shows_status ? show_progress : NULL, summarise, &o});
    }
    cli_record_options_free(&o);
    return status;
}
