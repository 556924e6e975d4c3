#include "record/python.h"

#include "base/memory.h"
#include "base/text.h"
#include "record/child.h"
#include "symbols/guard.h"
#include "symbols/image.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

/* Wrappers such as env and timeout put the real command among the first words. */
enum { WORDS_LOOKED_UP = 16, SCRIPT_START_BYTES = 16384 };

static bool is_in_a_name(char letter)
{
    return isalnum((unsigned char)letter) || (letter && strchr("_-/.", letter));
}

/* As in "python3.12", "/usr/bin/python" or "job.py", but not "python-tools/" or "bpython". */
static bool names_python(const char *text)
{
    for (const char *at = text; (at = strstr(at, "python")); at++) {
        const char *past = at + strlen("python");
        if ((at == text || at[-1] == '/' || !is_in_a_name(at[-1])) &&
            !is_in_a_name(past[strspn(past, "0123456789.")]))
            return true;
    }
    for (const char *at = text; (at = strstr(at, ".py")); at++)
        if (!is_in_a_name(at[strlen(".py")]))
            return true;
    return false;
}

static bool is_script_that_names_python(const char *path)
{
    char start[SCRIPT_START_BYTES + 1] = "";
    int fd = dfp_open_regular(path);

    if (fd < 0)
        return false;
    bool is_read = read(fd, start, SCRIPT_START_BYTES) > 0;
    close(fd);
    return is_read && (!strncmp(start, "#!", 2) || !fnmatch("*.sh", path, 0)) && names_python(start);
}

static bool holds(struct dfp_cursor bytes, const char *text)
{
    return bytes.len && memmem(bytes.data, bytes.len, text, strlen(text));
}

/* 1 when the program holds or links an interpreter; -1 when our library could not be loaded into it; else 0.
 */
static int judge_program(const char *path)
{
    struct dfp_image image = {0};
    int verdict = 0;

    dfp_guard_begin();
    if (dfp_image_open(&image, path) == 0) {
        struct dfp_cursor names = dfp_image_section_bytes(&image, ".dynstr");
        if (holds(names, "libpython3") || holds(names, "_PyEval_EvalFrameDefault"))
            verdict = holds(dfp_image_section_bytes(&image, ".interp"), "ld-linux-x86-64") ? 1 : -1;
    }
    dfp_image_close(&image);
    dfp_guard_end();
    return verdict;
}

/* A preload would make each rank start a capture of its own, and so change which files are written. */
static bool is_mpi_launcher(const char *word)
{
    const char *name = dfp_basename(word);

    return !fnmatch("mpirun*", name, 0) || !fnmatch("mpiexec*", name, 0) || !strcmp(name, "srun");
}

bool dfp_command_runs_python(const char *const *words)
{
    for (size_t i = 0; words[i] && !is_mpi_launcher(words[i]); i++) {
        bool looks_up = i < WORDS_LOOKED_UP && *words[i] != '-';
        char *program = looks_up ? dfp_find_program(words[i]) : NULL;
        int verdict = program ? judge_program(program) : 0;
        bool is_script = looks_up && is_script_that_names_python(program ? program : words[i]);
        free(program);
        if (verdict || is_script || names_python(words[i]))
            return verdict >= 0;
    }
    return false;
}
