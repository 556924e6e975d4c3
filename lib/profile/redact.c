#include "profile/redact.h"

#include "base/memory.h"
#include "base/text.h"
#include "profile/code.h"
#include "profile/waits.h"

#include <ctype.h>
#include <string.h>

/* What a text is decides what is taken out of it. */
enum kind {
    CODE,    /* a symbol or a key: directories */
    OURS,    /* a sentence or setting of dfprof's: also the host and the user */
    THEIRS,  /* a name or value that the program chose: also its arguments */
    PATH,    /* all but the base name */
    COMMAND, /* all but the program's base name */
    KINDS
};

#define REMOVED "[removed]"
#define SEPARATORS " \t\n\"'`,;=()[]<>"
/* Shorter arguments, such as "-c" or "2", say nothing and turn up in other text by chance. */
enum { SHORTEST_ARGUMENT = 4 };

struct redactor {
    struct dfp_profile *profile;
    struct dfp_interner old_strings, directories, arguments, programs;
    const char *host, *user;
    const char *text_keys;  /* of tags that a probe has filled with the program's data, with colons between */
    uint32_t *new_ids;      /* by old id and kind */
    struct dfp_map origins; /* a new id and kind -> how many texts became it */
    struct dfp_buffer text;
};

static const char *old_text(const struct redactor *r, uint32_t id)
{
    return dfp_interned(&r->old_strings, id).text;
}

/* ---- Learning what is private ---- */

static void learn_directories(struct redactor *r, const char *path, size_t len)
{
    for (const char *slash; (slash = memrchr(path, '/', len)) && slash > path;) {
        len = (size_t)(slash - path);
        if (dfp_intern_find(&r->directories, path, len))
            break;
        dfp_intern(&r->directories, path, len);
    }
}

static void learn_path(struct redactor *r, const char *path)
{
    learn_directories(r, path, strlen(path));
}

static void learn_command(struct redactor *r, const char *command)
{
    for (const char *word = command; *(word += strspn(word, SEPARATORS));) {
        size_t len = strcspn(word, SEPARATORS);
        learn_directories(r, word, len);
        if (word != command && len >= SHORTEST_ARGUMENT && !dfp_intern_find(&r->programs, word, len))
            dfp_intern(&r->arguments, word, len);
        word += len;
    }
}

static void learn(struct redactor *r)
{
    /* Elsewhere a leading slash may be a route, as in an operation named "GET /users/new". */
    static const char *const usual[] = {"~/",    "/home/", "/root/", "/tmp/",     "/var/",   "/usr/",
                                        "/opt/", "/etc/",  "/mnt/",  "/media/",   "/srv/",   "/run/",
                                        "/nix/", "/data/", "/dev/",  "/scratch/", "/Users/", "/proc/"};
    const struct dfp_profile *p = r->profile;
    const char *cwd = dfp_profile_meta(p, "cwd", false), *command = dfp_profile_meta(p, "command", false);

    r->host = dfp_profile_meta(p, "host", false);
    r->text_keys = dfp_profile_meta(p, "probe_text_keys", false);
    r->user = dfp_profile_meta(p, "user", false);
    for (size_t i = 0; i < DFP_COUNT(usual); i++)
        learn_path(r, usual[i]);
    if (cwd) {
        learn_path(r, cwd);
        dfp_intern(&r->directories, cwd, strlen(cwd));
    }
    dfp_each_row (module, &p->modules)
        learn_path(r, dfp_text(p, module->path));
    dfp_each_row (function, &p->functions)
        learn_path(r, dfp_text(p, function->file));
    dfp_each_row (frame, &p->frames)
        learn_path(r, dfp_text(p, frame->file));
    dfp_each_row (process, &p->processes)
        dfp_intern(&r->programs, dfp_text(p, process->name), strlen(dfp_text(p, process->name)));
    dfp_each_row (process, &p->processes)
        learn_command(r, dfp_text(p, process->command));
    if (command)
        learn_command(r, command);
}

/* ---- Rewriting one text. Each take_ function writes a replacement and gives the length replaced, or 0. ----
 */

static bool in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static size_t replace(struct redactor *r, size_t len, const char *replacement)
{
    dfp_buffer_append(&r->text, replacement, strlen(replacement));
    return len;
}

/* The length of the longest known directory that the text starts with. It may hold spaces. */
static size_t known_directory(const struct redactor *r, const char *text, size_t word_len)
{
    size_t known = 0;

    if (!memchr(text, '/', word_len))
        return 0;
    for (size_t len = 1;; len++) {
        bool slash = text[len] == '/';
        if (!slash && !strchr(SEPARATORS, text[len]))
            continue;
        bool found = dfp_intern_find(&r->directories, text, len);
        known = found ? len : known;
        if (!text[len] || (slash && !found) || len > known + 255)
            return known;
    }
}

static size_t take_directory(struct redactor *r, const char *text, size_t word_len, enum kind kind)
{
    size_t known = known_directory(r, text, word_len);

    if (!known && !(kind == OURS && *text == '/'))
        return 0;
    if (known && text[known] != '/')
        return replace(r, known, "[path]");
    const char *slash = memrchr(text, '/', known + strcspn(text + known, SEPARATORS));
    return slash > text ? (size_t)(slash + 1 - text) : 0;
}

static size_t take_name(struct redactor *r, const char *text, const char *name, size_t len, const char *label)
{
    return len && !strncmp(text, name, len) && !in_word(text[len]) ? replace(r, len, label) : 0;
}

static size_t take_identity(struct redactor *r, const char *text)
{
    const char *host = r->host ? r->host : "", *user = r->user ? r->user : "";
    size_t len = take_name(r, text, host, strlen(host), "[host]");

    len = len ? len : take_name(r, text, host, strcspn(host, "."), "[host]");
    return len ? len : take_name(r, text, user, strlen(user), "[user]");
}

static size_t take_word(struct redactor *r, const char *text, enum kind kind)
{
    size_t len = strcspn(text, SEPARATORS);

    if (kind == THEIRS && dfp_intern_find(&r->arguments, text, len))
        return replace(r, len, "[argument]");
    return take_directory(r, text, len, kind);
}

static void scrub(struct redactor *r, const char *text, enum kind kind)
{
    for (const char *at = text; *at;) {
        char before = at > text ? at[-1] : ' ';
        size_t taken = 0;
        /* A path also starts after "file://" and "py::run:". */
        if (strchr(SEPARATORS, before) || (*at == '/' && strchr(":/@*~", before) && at[1] != '/'))
            taken = take_word(r, at, kind);
        if (!taken && kind != CODE && !in_word(before))
            taken = take_identity(r, at);
        if (!taken)
            dfp_buffer_append(&r->text, at, taken = 1);
        at += taken;
    }
}

static void write_redacted(struct redactor *r, const char *text, enum kind kind)
{
    if (kind == COMMAND) {
        bool quoted = *text == '\'' || *text == '"';
        size_t len = quoted ? strcspn(text + 1, "'\"") : strcspn(text, " \t\n");
        size_t known = known_directory(r, text + quoted, len);
        len = DFP_MAX(len, known + strcspn(text + quoted + known, SEPARATORS));
        char *program = dfp_format("%.*s", (int)len, text + quoted);
        scrub(r, dfp_basename(program), OURS);
        free(program);
    } else if (kind == PATH) {
        const char *backslash = strrchr(text, '\\'); /* an import from Windows */
        scrub(r, dfp_basename(backslash ? backslash + 1 : text), OURS);
    } else {
        scrub(r, text, kind);
    }
}

/* Texts that differed stay different, so that two files named util.c, or two scopes, do not become one. */
static uint32_t intern_distinct(struct redactor *r, enum kind kind)
{
    uint32_t id = dfp_intern(&r->profile->strings, r->text.data, r->text.len);
    uint32_t *earlier = dfp_map_slot(&r->origins, id, kind);

    if (kind == COMMAND || ++*earlier == 1)
        return id;
    dfp_buffer_printf(&r->text, " (%u)", *earlier);
    return dfp_intern(&r->profile->strings, r->text.data, r->text.len);
}

static void redact(struct redactor *r, uint32_t *field, enum kind kind)
{
    uint32_t *new_id = &r->new_ids[(size_t)*field * KINDS + kind];

    if (*field && !*new_id) {
        r->text.len = 0;
        write_redacted(r, old_text(r, *field), kind);
        *new_id = intern_distinct(r, kind);
    }
    *field = *new_id;
}

/* ---- The tables ---- */

static bool is_one_of(const char *text, const char *const *list)
{
    while (*list && strcmp(text, *list) != 0)
        list++;
    return *list;
}

static void redact_capture(struct redactor *r, struct dfp_profile *p)
{
    static const char *const removed[] = {"host", "user", "cwd", "job", "comment", NULL};
    uint32_t kept = 0;

    dfp_each (meta, &p->meta) {
        const char *key = old_text(r, meta->key);
        if (is_one_of(key, removed))
            continue;
        bool theirs = meta->custom || !strcmp(key, "name");
        redact(r, &meta->value, !strcmp(key, "command") ? COMMAND : theirs ? THEIRS : OURS);
        redact(r, &meta->key, CODE);
        p->meta.items[kept++] = *meta;
    }
    p->meta.len = kept;
    dfp_each (notice, &p->notices)
        redact(r, &notice->text, OURS);
    dfp_each_row (process, &p->processes) {
        redact(r, &process->name, THEIRS);
        redact(r, &process->command, COMMAND);
    }
    dfp_each_row (thread, &p->threads)
        redact(r, &thread->name, THEIRS);
}

static void redact_code(struct redactor *r, struct dfp_profile *p)
{
    dfp_each_row (module, &p->modules) {
        redact(r, &module->path, PATH);
        redact(r, &module->build_id, CODE);
        redact(r, &module->note, OURS);
    }
    dfp_each_row (function, &p->functions) {
        redact(r, &function->name, CODE);
        redact(r, &function->symbol, CODE);
        redact(r, &function->aliases, CODE);
        redact(r, &function->file, PATH);
    }
    dfp_each_row (frame, &p->frames)
        redact(r, &frame->file, PATH);
    dfp_each (source, &p->sources)
        redact(r, &source->file, PATH);
}

static bool is_probed_text(const struct redactor *r, const char *key)
{
    for (const char *at = r->text_keys; at && *at; at += strcspn(at, ":"), at += *at == ':')
        if (strcspn(at, ":") == strlen(key) && !strncmp(at, key, strlen(key)))
            return true;
    return false;
}

static void redact_scopes(struct redactor *r, struct dfp_profile *p)
{
    dfp_each_row (path, &p->paths)
        redact(r, &path->name, THEIRS);
    dfp_each_row (scope, &p->scopes) {
        redact(r, &scope->name, THEIRS);
        redact(r, &scope->result, OURS);
    }
    dfp_each (tag, &p->tags) {
        if (is_probed_text(r, old_text(r, tag->key)))
            tag->value = dfp_intern(&p->strings, REMOVED, strlen(REMOVED));
        else
            redact(r, &tag->value, THEIRS);
        redact(r, &tag->key, CODE);
    }
    dfp_each (counter, &p->counters)
        redact(r, &counter->name, CODE);
}

static void redact_series(struct redactor *r, struct dfp_profile *p)
{
    static const char *const of_waits[] = {"syscall", "kind", DFP_LABEL_OBJECT, NULL};

    dfp_each (wait, &p->lock_waits)
        redact(r, &wait->lock, THEIRS);
    dfp_each (holder, &p->holders)
        redact(r, &holder->lock, THEIRS);
    dfp_each_row (label, &p->labels) {
        const char *key = old_text(r, label->key), *text = old_text(r, label->text);
        if (!strcmp(key, DFP_LABEL_SOCKET)) /* only its protocol stays */
            label->text = dfp_intern(&p->strings, text, strcspn(text, " "));
        else
            redact(r, &label->text,
                   !strcmp(key, DFP_LABEL_FILE) ? PATH
                   : is_one_of(key, of_waits)   ? CODE
                                                : THEIRS);
        redact(r, &label->key, CODE);
        redact(r, &label->unit, CODE);
    }
    dfp_each (series, &p->series) {
        redact(r, &series->name, CODE);
        redact(r, &series->unit, CODE);
    }
    dfp_each (metric, &p->go_metrics)
        redact(r, &metric->name, CODE);
}

static void redact_transition(struct redactor *r, struct dfp_go_transition *transition)
{
    redact(r, &transition->from, CODE);
    redact(r, &transition->to, CODE);
    redact(r, &transition->reason, CODE);
}

/* Their keys are text ids. They are built again when next used. */
static void forget_indexes(struct dfp_profile *p)
{
    struct dfp_row_index *indexes[] = {&p->module_index, &p->function_index, &p->frame_index, &p->label_index,
                                       &p->path_index};

    for (size_t i = 0; i < DFP_COUNT(indexes); i++)
        dfp_row_index_free(indexes[i]);
}

void dfp_profile_redact(struct dfp_profile *profile)
{
    struct redactor r = {.profile = profile};

    learn(&r);
    /* A new table of strings, so that a writer that copies the table whole has nothing old to copy. */
    r.old_strings = profile->strings;
    profile->strings = (struct dfp_interner){0};
    r.new_ids = dfp_alloc(((size_t)r.old_strings.entries.len + 1) * KINDS, sizeof *r.new_ids);
    redact_scopes(&r, profile);
    redact_capture(&r, profile);
    redact_code(&r, profile);
    redact_series(&r, profile);
    dfp_each (transition, &profile->goroutine_transitions)
        redact_transition(&r, transition);
    dfp_each (transition, &profile->processor_transitions)
        redact_transition(&r, transition);
    forget_indexes(profile);
    dfp_profile_shorten_names(profile);

    dfp_interner_free(&r.old_strings);
    dfp_interner_free(&r.directories);
    dfp_interner_free(&r.arguments);
    dfp_interner_free(&r.programs);
    dfp_map_free(&r.origins);
    dfp_buffer_free(&r.text);
    free(r.new_ids);
}
