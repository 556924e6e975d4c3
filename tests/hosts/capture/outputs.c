/* Opens and ends outputs as its arguments say. After each call it prints the result and the message. */
#include "host.h"

#include <dfprof.h>
#include <grp.h>

static _Atomic int stopping;

static void *work(void *unused)
{
    while (!stopping)
        beta(2);
    return unused;
}

static void say(int rc)
{
    dprintf(STDOUT_FILENO, "%d %s\n", rc, rc ? df_last_error() : "");
}

/* "PROFILE,REPORT", where the second may be left out. */
static struct df_options options_from(char *paths)
{
    struct df_options options = DF_OPTIONS_INIT;

    options.artifact_path = strsep(&paths, ",");
    options.report_path = paths;
    return options;
}

static void become(uid_t user)
{
    CHECK(setgroups(0, NULL) == 0 && setgid(user) == 0 && setuid(user) == 0);
}

SCENE(script)
{
    df_scope operation = 0;

    for (char **word = arguments; *word; word++) {
        char *value = *word, *verb = strsep(&value, "=");
        struct df_options options = options_from(value);
        if (!strcmp(verb, "start"))
            say(df_start(&options));
        else if (!strcmp(verb, "stop"))
            say(df_stop());
        else if (!strcmp(verb, "begin"))
            say(df_profile_begin("query", &options, &operation));
        else if (!strcmp(verb, "end"))
            say(df_profile_end(operation));
        else if (!strcmp(verb, "burn"))
            alpha(atof(value));
        else if (!strcmp(verb, "worker"))
            pthread_detach(start_thread(work, NULL));
        else if (!strcmp(verb, "become"))
            become(atoi(value));
        else if (!strcmp(verb, "meet"))
            meet_the_test();
        else
            CHECK(!"a known word");
    }
    stopping = 1;
}
