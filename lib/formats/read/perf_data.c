/* perf.data, which only perf can name: it goes through `perf script`. The bytes may have been gzipped or come
 * from a pipe, so perf gets them in a file in memory. */
#include "base/file.h"
#include "formats/read/formats.h"
#include "formats/read/reader.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { INPUT, OUTPUT, MESSAGES, FILES }; /* perf's descriptors 0, 1 and 2 */

static const char BY_HAND[] =
    "run 'perf script -i FILE > FILE.txt' where it was recorded, and give dfprof the text";

bool dfp_is_perf_data(struct dfp_slice file)
{
    return dfp_slice_starts(file, "PERFILE2") || dfp_slice_starts(file, "2ELIFREP");
}

/* perf would otherwise ask debuginfod servers for names. */
static void offline_environment(dfp_text_array *variables)
{
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "DEBUGINFOD_URLS=", strlen("DEBUGINFOD_URLS=")) != 0)
            dfp_push(variables, *variable);
    dfp_push(variables, NULL);
}

/* The wait status, or -errno. */
static int run_perf(FILE *const files[FILES])
{
    char *const command[] = {
        "perf", "script", "-i", "/proc/self/fd/0", "--ns", "-F", "comm,pid,tid,time,period,event,ip,sym,dso",
        NULL};
    posix_spawn_file_actions_t actions;
    dfp_text_array variables = {0};
    pid_t perf;
    int status = 0;

    offline_environment(&variables);
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd < FILES; fd++)
        posix_spawn_file_actions_adddup2(&actions, fileno(files[fd]), fd);
    int failure = posix_spawnp(&perf, command[0], &actions, NULL, command, (char *const *)variables.items);
    posix_spawn_file_actions_destroy(&actions);
    dfp_array_free(&variables);
    while (!failure && waitpid(perf, &status, 0) < 0)
        failure = errno == EINTR ? 0 : errno;
    return failure ? -failure : status;
}

static void read_back(struct dfp_reader *in, FILE *file, struct dfp_buffer *text)
{
    lseek(fileno(file), 0, SEEK_SET);
    if (!in->failed &&
        dfp_read_fd(fileno(file), "perf script's output", DFP_IMPORT_MAX_BYTES, text, in->err) < 0)
        in->failed = true;
}

static const char *as_one_line(struct dfp_buffer *text)
{
    size_t len = 0;

    for (size_t i = 0; i < text->len; i++)
        if (text->data[i] > ' ' || (len && text->data[len - 1] != ' '))
            text->data[len++] = DFP_MAX(text->data[i], ' ');
    text->len = len - (len && text->data[len - 1] == ' ');
    return dfp_buffer_text(text);
}

static void convert(struct dfp_reader *in, FILE *const files[FILES])
{
    struct dfp_buffer script = {0}, messages = {0};
    int status = run_perf(files);

    read_back(in, files[OUTPUT], &script);
    read_back(in, files[MESSAGES], &messages);
    const char *said = as_one_line(&messages);
    if (status < 0)
        dfp_reader_fail(in, status,
                        "install perf (linux-perf on Debian), or give dfprof the output of 'perf script'",
                        "only perf can read it, and perf cannot be run: %s", strerror(-status));
    else if (status || !script.len)
        dfp_reader_fail(in, -EBADMSG,
                        strstr(said, "TIME attribute") ? "record it with perf record -T" : BY_HAND,
                        "perf script %s: %s", status ? "failed" : "found no samples",
                        *said ? said : "the file may be cut short");
    else
        dfp_read_perf_script(in, (struct dfp_slice){(const char *)script.data, script.len});
    if (*said)
        dfp_reader_notice(in, "perf script said: %s", said);
    dfp_buffer_free(&script);
    dfp_buffer_free(&messages);
}

void dfp_read_perf_data(struct dfp_reader *in, struct dfp_slice file)
{
    FILE *files[FILES] = {0};
    bool ready = true;

    for (int i = 0; i < FILES && ready; i++) {
        int fd = memfd_create("dfprof-perf", MFD_CLOEXEC);
        files[i] = fd < 0 ? NULL : fdopen(fd, "w");
        ready = files[i];
    }
    if (ready && fwrite(file.text, 1, file.len, files[INPUT]) == file.len && fflush(files[INPUT]) == 0)
        convert(in, files);
    else
        dfp_reader_fail(in, -errno, BY_HAND, "it cannot be handed to perf: %s", strerror(errno));
    for (int i = 0; i < FILES && files[i]; i++)
        fclose(files[i]);
}
