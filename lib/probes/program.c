#include "probes/program.h"

#include "base/file.h"
#include "base/memory.h"
#include "sampler/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

/* The x86_64 ABI fixes this path. A file's own choice of linker is not run, since it could be any program. */
#define DYNAMIC_LINKER "/lib64/ld-linux-x86-64.so.2"

enum { LISTING_LIMIT = 1 << 20 };

static struct dfp_program_file *add_code(struct dfp_program *program, struct dfp_program_file *file,
                                         const struct dfp_image *image, const char *path, pid_t pid)
{
    file->code =
        (struct dfp_code_file){.path = path, .image = image, .options = program->options, .pid = pid};
    dfp_code_file_init(&file->code);
    dfp_push(&program->files, file);
    return file;
}

static int add_path(struct dfp_program *program, const char *path)
{
    struct dfp_program_file *file = dfp_alloc(1, sizeof *file);
    char *real = realpath(path, NULL);
    int rc = real ? dfp_image_open(&file->image, real) : -errno;

    dfp_each (known, &program->files)
        rc = rc == 0 && !strcmp((*known)->code.path, file->image.path) ? 1 : rc;
    free(real);
    if (rc == 0) {
        add_code(program, file, &file->image, file->image.path, 0);
        return 0;
    }
    dfp_image_close(&file->image);
    free(file);
    return rc;
}

/* Each line is "NAME => PATH (ADDRESS)" or "PATH (ADDRESS)". */
static void add_listed(struct dfp_program *program, char *listing)
{
    for (char *line; (line = strsep(&listing, "\n"));) {
        char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
        char *path = arrow ? arrow + 4 : line + strspn(line, "\t");
        if (address && address > path && strchr(path, '/')) {
            address[-1] = '\0';
            add_path(program, path);
        }
    }
}

static void add_libraries(struct dfp_program *program, const char *path)
{
    posix_spawn_file_actions_t actions;
    struct dfp_buffer listing = {0};
    struct dfp_error ignored;
    int ends[2];
    pid_t linker;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    int rc = posix_spawn(&linker, DYNAMIC_LINKER, &actions, NULL,
                         (char *[]){DYNAMIC_LINKER, "--list", (char *)path, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (rc == 0 && dfp_read_fd(ends[0], DYNAMIC_LINKER, LISTING_LIMIT, &listing, &ignored) == 0)
        add_listed(program, (char *)dfp_buffer_text(&listing));
    close(ends[0]);
    if (rc == 0)
        waitpid(linker, NULL, 0);
    dfp_buffer_free(&listing);
}

int dfp_program_add_file(struct dfp_program *program, const char *path, bool libraries, struct dfp_error *err)
{
    char start[3];
    int rc = add_path(program, path);

    if (rc == -ENOEXEC && dfp_proc_read(start, sizeof start, "%s", path) > 0 && !strcmp(start, "#!")) {
        program->is_script = true;
        return 0;
    }
    if (rc < 0)
        return dfp_fail(err, rc, "give a program or a shared library", "cannot read %s: %s", path,
                        dfp_image_strerror(rc));
    if (rc > 0 || program->files.len > 1)
        return 0;
    struct dfp_program_file *file = program->files.items[0];
    file->is_main = true;
    program->is_static = !dfp_image_segment(&file->image, PT_INTERP);
    if (libraries && !program->is_static)
        add_libraries(program, file->image.path);
    return 0;
}

struct visit {
    struct dfp_program *program;
    char main_path[PATH_MAX];
};

static void add_mapping(const struct dfp_mapping *mapping, bool executable, void *context)
{
    struct visit *visit = context;
    const struct dfp_binary *binary =
        executable ? dfp_binaries_find(visit->program->binaries, mapping) : NULL;

    if (!binary || binary->kind != DFP_BINARY_FILE || !binary->for_unwinding.elf)
        return;
    dfp_each (known, &visit->program->files)
        if ((*known)->code.image == &binary->for_unwinding)
            return;
    add_code(visit->program, dfp_alloc(1, sizeof(struct dfp_program_file)), &binary->for_unwinding,
             binary->path, mapping->pid)
        ->is_main = !strcmp(mapping->path, visit->main_path);
}

int dfp_program_add_process(struct dfp_program *program, pid_t pid, struct dfp_error *err)
{
    struct visit visit = {.program = program};
    pid_t tid = dfp_proc_running_thread(pid);
    char link[32];

    snprintf(link, sizeof link, "/proc/%d/exe", tid);
    if (readlink(link, visit.main_path, sizeof visit.main_path - 1) < 0)
        *visit.main_path = '\0';
    if (!program->binaries)
        program->binaries = dfp_binaries_open(program->options);
    int rc = dfp_maps_visit(tid, add_mapping, &visit);
    if (rc == -ENOENT)
        return dfp_fail(err, -ESRCH, "check the number with ps", "there is no process %d", pid);
    return rc < 0 ? dfp_fail(err, rc, "run dfprof as root, or as that user if the process is dumpable",
                             "cannot read the mappings of process %d: %s", pid, strerror(-rc))
                  : 0;
}

void dfp_program_deinit(struct dfp_program *program)
{
    dfp_each (file, &program->files) {
        dfp_code_file_deinit(&(*file)->code);
        dfp_image_close(&(*file)->image);
        free(*file);
    }
    dfp_array_free(&program->files);
    if (program->binaries)
        dfp_binaries_close(program->binaries);
}

/* Libraries are not asked, since the C library itself can do all of it. */
bool dfp_program_may_grow(struct dfp_program *program)
{
    bool may = program->is_script;

    dfp_each (file, &program->files)
        may |= (*file)->is_main && dfp_code_file_runs_other_code(&(*file)->code);
    return may;
}
