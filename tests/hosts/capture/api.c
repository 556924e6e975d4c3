/* Scenes that start and stop their own captures. */
#include "host.h"

#include <dfprof.h>
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/prctl.h>

static struct df_options to(const char *path)
{
    struct df_options options = DF_OPTIONS_INIT;
    options.artifact_path = path;
    return options;
}

static void start(const char *path, unsigned flags)
{
    struct df_options options = to(path);

    options.flags = flags;
    if (df_start(&options) != 0) {
        fprintf(stderr, "%s\n", df_last_error());
        exit(97);
    }
}

static void refused(const struct df_options *options, int code)
{
    df_scope operation = 1;

    CHECK(df_start(options) == code);
    puts(df_last_error());
    CHECK(df_profile_begin("never", options, &operation) == code && operation == 0);
    CHECK(df_operation_begin("never") == 0);
}

SCENE(refusals)
{
    struct {
        struct df_options known;
        long later;
    } grown = {to("grown.dfprofile"), 1};
    struct df_options options = to(NULL);

    CHECK(*df_last_error() == '\0');
    refused(NULL, -EINVAL);
    refused(&options, -EINVAL);
    options = to("x.dfprofile"), options.size = 4;
    refused(&options, -EINVAL);
    options = to("x.dfprofile"), options.flags = 1 << 20;
    refused(&options, -EINVAL);
    options = to("x.dfprofile"), options.sample_hz = 99999;
    refused(&options, -EINVAL);
    options = to("/dev/null/x.dfprofile");
    refused(&options, -ENOTDIR);
    options = to("earlier.dfprofile"), options.report_path = "/dev/null/x.html";
    refused(&options, -ENOTDIR);
    grown.known.size = sizeof grown;
    refused(&grown.known, -E2BIG);
    CHECK(df_stop() == -EINVAL && df_profile_end(7) == -EINVAL && df_profile_end(0) == 0);

    grown.later = 0;
    CHECK(df_start(&grown.known) == 0);
    CHECK(df_start(&grown.known) == -EBUSY && df_stop() == 0);
    options = to("small.dfprofile"), options.size = offsetof(struct df_options, report_path),
    options.sample_hz = 99999;
    CHECK(df_start(&options) == 0 && df_stop() == 0);
}

SCENE(whole)
{
    df_scope before = df_operation_begin("before");

    start("x.dfprofile", (unsigned)atoi(arguments[0]));
    df_operation_end(before);
    df_scope operation = df_operation_begin("work");
    alpha(150);
    df_operation_end(operation);
    if (df_stop() != 0)
        puts(df_last_error());
}

SCENE(marked_child)
{
    DF_OPERATION("child");
    beta(40);
}

SCENE(spawns)
{
    char command[4200];

    start("x.dfprofile", (unsigned)atoi(arguments[0]));
    snprintf(command, sizeof command, "env -i '%s' marked_child; true", program);
    CHECK(system(command) == 0); /* NOLINT(cert-env33-c) */
    CHECK(df_stop() == 0);
}

static atomic_bool done;

static void *mark_until_done(void *unused)
{
    while (!done) {
        DF_OPERATION("busy");
        spin(500);
    }
    return unused;
}

static int entries_in(const char *folder)
{
    DIR *listing = opendir(folder);
    int count = 0;

    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

static int lines_in(const char *path, const char *word)
{
    FILE *file = fopen(path, "r");
    char line[512];
    int count = 0;

    while (fgets(line, sizeof line, file))
        count += strstr(line, word) != NULL;
    fclose(file);
    return count;
}

SCENE(restarts)
{
    pthread_t threads[] = {start_thread(mark_until_done, NULL), start_thread(mark_until_done, NULL)};
    int descriptors = entries_in("/proc/self/fd"), tasks = entries_in("/proc/self/task");
    df_scope stale = 0;

    for (int i = 0; i < 5; i++) {
        start("x.dfprofile", 0);
        CHECK(entries_in("/proc/self/fd") == descriptors);
        df_scope operation = df_operation_begin("main");
        CHECK(operation != stale);
        df_operation_end(stale);
        alpha(10);
        df_operation_end(stale = operation);
        CHECK(df_stop() == 0);
    }
    usleep(20000); /* a joined thread stays listed for a moment */
    CHECK(lines_in("/proc/self/maps", "SYSV") == 0 && entries_in("/proc/self/task") == tasks);
    done = true;
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

static void *profile_beta(void *unused)
{
    struct df_options options = to("beta.dfprofile");
    df_scope operation;

    CHECK(df_profile_begin("beta", &options, &operation) == 0);
    beta(100);
    CHECK(df_profile_end(operation) == 0);
    return unused;
}

SCENE(profiles)
{
    struct df_options options = to("alpha.dfprofile");
    df_scope operation;

    CHECK(df_profile_begin("alpha", &options, &operation) == 0);
    pthread_t other = start_thread(profile_beta, NULL);
    df_scope phase = df_phase_begin("inside");
    alpha(100);
    df_phase_end(phase);
    start("rest.dfprofile", 0);
    CHECK(df_profile_end(operation) == 0);
    CHECK(df_profile_end(operation) == -EINVAL);
    pthread_join(other, NULL);
    operation = df_operation_begin("later");
    gamma_(50);
    df_operation_end(operation);
    CHECK(df_stop() == 0);
}

static void *helper(void *unused)
{
    beta(80);
    return unused;
}

SCENE(report_only)
{
    struct df_options options = to(NULL);
    df_scope operation;

    options.report_path = "pages/%e-%%.html";
    CHECK(df_profile_begin("reported", &options, &operation) == 0);
    in_thread(helper, NULL);
    CHECK(df_profile_end(operation) == 0 && access("pages/api-%.html", R_OK) == 0);
}

static volatile sig_atomic_t child_signals;

static void count_child(int signal)
{
    child_signals += signal == SIGCHLD;
}

SCENE(waits_for_children)
{
    int ends[2], children = 0;
    char byte;

    if (arguments[0])
        CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0);
    signal(SIGCHLD, count_child);
    CHECK(pipe(ends) == 0);
    start("x.dfprofile", 0);
    close(ends[1]);
    CHECK(fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 && read(ends[0], &byte, 1) == 0);
    if (fork() == 0)
        _exit(0);
    while (wait(NULL) > 0)
        children++;
    CHECK(errno == ECHILD && children == 1);
    alpha(30);
    CHECK(df_stop() == 0);
    CHECK(waitpid(-1, NULL, __WALL | WNOHANG) < 0 && errno == ECHILD && child_signals == 1);
}

/* The test kills the collector at the meeting. */
SCENE(loses_its_collector)
{
    start("x.dfprofile", 0);
    DF_OPERATION("open");
    alpha(100);
    meet_the_test();
    for (int i = 0; i < 100000; i++)
        df_phase_end(df_phase_begin("unheard"));
    CHECK(df_stop() == -EPIPE);
    puts(df_last_error());
    start("again.dfprofile", 0);
    CHECK(df_stop() == 0);
}

/* The test kills the first collector at the meeting. */
SCENE(outlives_a_capture)
{
    struct df_options options = to("second.dfprofile");
    df_scope operation;

    start("x.dfprofile", DF_MARKERS_ONLY);
    meet_the_test();
    CHECK(df_profile_begin("second", &options, &operation) == 0);
    CHECK(df_stop() == -EPIPE);
    CHECK(df_profile_end(operation) == 0);
}

SCENE(reaps_and_dies)
{
    CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0);
    start("x.dfprofile", DF_MARKERS_ONLY);
    _exit(0);
}

SCENE(leaves_a_child)
{
    start("x.dfprofile", 0);
    if (fork() == 0)
        pause();
}

SCENE(reuses_stderr)
{
    close(STDERR_FILENO);
    CHECK(open("own", O_WRONLY | O_CREAT, 0600) == STDERR_FILENO);
    start("x.dfprofile", 0);
}

static void *print_handles(void *count)
{
    for (long i = 0; i < (long)count; i++) {
        df_scope operation = df_operation_begin("numbered");
        printf("%lx\n", operation);
        df_operation_end(operation);
    }
    return NULL;
}

SCENE(numbers_its_scopes)
{
    for (int capture = 0; capture < 2; capture++) {
        start("x.dfprofile", DF_MARKERS_ONLY);
        in_thread(print_handles, (void *)50);
        in_thread(print_handles, (void *)1);
        CHECK(df_stop() == 0);
    }
}

/* This copy is static. The plugin has a static one of its own, and the test preloads a third. */
SCENE(copies)
{
    void *plugin = dlopen(arguments[0], RTLD_NOW);
    CHECK(plugin);
    df_scope (*work)(df_scope) = (df_scope(*)(df_scope))dlsym(plugin, "plugin_work");
    df_scope operation = df_operation_begin("in the program"), phase = work(operation);

    CHECK(phase && df_scope_current() == phase);
    dlclose(plugin);
    df_phase_end(phase);
    df_operation_end(operation);
}
