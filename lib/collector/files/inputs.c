#include "collector/files/inputs.h"

#include "base/file.h"
#include "base/memory.h"
#include "sampler/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static void add_path(const char *folder, const char *path, struct dfp_map *inputs)
{
    char *whole = dfp_format("%s/%s", *path == '/' ? "" : folder, path);

    dfp_add_input(inputs, whole);
    free(whole);
}

/* Undoes dfp_quote_command for one word, and gives the rest. */
static const char *take_word(const char *at, struct dfp_buffer *word)
{
    word->len = 0;
    for (bool quoted = false; *at && (quoted || *at != ' '); at++) {
        if (*at == '\'') {
            quoted = !quoted;
            continue;
        }
        at += !quoted && *at == '\\' && at[1];
        dfp_buffer_append(word, at, 1);
    }
    return at + (*at == ' ');
}

static void add_words(const char *command, const char *folder, struct dfp_map *inputs)
{
    struct dfp_buffer word = {0};

    while (command && *command) {
        command = take_word(command, &word);
        const char *text = dfp_buffer_text(&word), *equals = strchr(text, '=');
        add_path(folder, text, inputs);
        if (*text == '-' && equals)
            add_path(folder, equals + 1, inputs);
    }
    dfp_buffer_free(&word);
}

/* The mode of each link in this folder is that of the descriptor. */
static void add_open_files(const char *folder, struct dfp_map *inputs)
{
    DIR *descriptors = opendir(folder);
    struct stat link;

    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));)
        if (fstatat(dirfd(descriptors), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISLNK(link.st_mode) && !(link.st_mode & S_IWUSR))
            add_path(folder, entry->d_name, inputs);
    if (descriptors)
        closedir(descriptors);
}

void dfp_find_inputs(const struct dfp_output_plan *plan, struct dfp_map *inputs)
{
    char *running = *plan->command ? NULL : dfp_proc_command(plan->pid);
    char *folder = dfp_format("/proc/%d/cwd", plan->pid), *descriptors = dfp_format("/proc/%d/fd", plan->pid);

    add_words(running ? running : plan->command, running ? folder : plan->directory, inputs);
    add_open_files(descriptors, inputs);
    free(descriptors);
    free(folder);
    free(running);
}
