#include "symbols/jit_map.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/intern.h"
#include "base/memory.h"
#include "symbols/image.h"

#include <ctype.h>
#include <unistd.h>

enum {
    MAX_CODE_BYTES = 64 << 20,
    MAX_LINE_BYTES = 64 << 10,
    MAX_STATUS_BYTES = 1 << 20,
    START_TIME_FIELD = 22, /* of /proc/PID/stat */
    CLOCK_SLACK_SECONDS = 2,
    MIN_BLOCK_BITS = 10,
    BLOCK_BITS_STEP = 4,
    MAX_BLOCK_BITS = 26,
};

/* Each entry is chained to the one or two blocks that it touches, of the smallest size that it fits in. */
struct entry {
    uint64_t start;
    uint32_t size, name;
    uint32_t earlier; /* in the same block */
};

struct dfp_jit_map {
    char *path, *path_from_outside;
    uid_t owner;
    time_t started; /* a file older than the process is another's with the same pid */
    off_t read_bytes;

    DFP_ARRAY(struct entry) entries; /* from 1 */
    struct dfp_map latest;           /* (block, bits) to an entry */
    struct dfp_interner names;
};

static const char *read_proc(pid_t pid, const char *name, struct dfp_buffer *text)
{
    char *path = dfp_format("/proc/%d/%s", pid, name);
    struct dfp_error ignored;

    text->len = 0;
    dfp_read_file(path, MAX_STATUS_BYTES, text, &ignored);
    free(path);
    return dfp_buffer_text(text);
}

/* The last number on a line of /proc/PID/status. */
static long last_number(const char *status, const char *key, long otherwise)
{
    const char *line = strstr(status, key);
    const char *tab = line ? memrchr(line + 1, '\t', strcspn(line + 1, "\n")) : NULL;
    return tab ? strtol(tab, NULL, 10) : otherwise;
}

static time_t start_time(const char *stat)
{
    const char *field = strrchr(stat, ')');
    time_t boot = time(NULL) - (time_t)(dfp_clock_ns(CLOCK_BOOTTIME) / DFP_SECOND);

    for (int number = 2; field && number < START_TIME_FIELD; number++)
        field = strchr(field + 1, ' ');
    return boot + (field ? strtol(field, NULL, 10) / sysconf(_SC_CLK_TCK) : 0);
}

struct dfp_jit_map *dfp_jit_map_open(pid_t pid)
{
    struct dfp_jit_map *map = dfp_alloc(1, sizeof *map);
    struct dfp_buffer text = {0};
    const char *status = read_proc(pid, "status", &text);
    long own_pid = last_number(status, "\nNSpid:", pid);

    map->path = dfp_format("/tmp/perf-%ld.map", own_pid);
    map->path_from_outside = dfp_format("/proc/%d/root%s", pid, map->path);
    map->owner = (uid_t)last_number(status, "\nUid:", geteuid());
    map->started = start_time(read_proc(*status ? pid : getpid(), "stat", &text));
    dfp_resize(&map->entries, 1);
    dfp_buffer_free(&text);
    return map;
}

void dfp_jit_map_close(struct dfp_jit_map *map)
{
    if (!map)
        return;
    free(map->path);
    free(map->path_from_outside);
    dfp_array_free(&map->entries);
    dfp_map_free(&map->latest);
    dfp_interner_free(&map->names);
    free(map);
}

const char *dfp_jit_map_path(const struct dfp_jit_map *map)
{
    return map->path;
}

static void add_entry(struct dfp_jit_map *map, struct entry entry)
{
    unsigned bits = MIN_BLOCK_BITS;

    while (entry.size > UINT32_C(1) << bits)
        bits += BLOCK_BITS_STEP;
    for (uint64_t block = entry.start >> bits; block <= (entry.start + entry.size - 1) >> bits; block++) {
        uint32_t *latest = dfp_map_slot(&map->latest, block, bits);
        entry.earlier = *latest;
        *latest = dfp_push(&map->entries, entry);
    }
}

static bool read_hex(char **text, uint64_t *number)
{
    if (!isxdigit((unsigned char)**text))
        return false;
    *number = strtoull(*text, text, 16);
    size_t blanks = strspn(*text, " \t");
    *text += blanks;
    return blanks;
}

static void add_line(struct dfp_jit_map *map, char *line)
{
    uint64_t start, size;

    if (!read_hex(&line, &start) || !read_hex(&line, &size) || !size || size > MAX_CODE_BYTES ||
        start + size < start)
        return;
    uint32_t name = dfp_intern(&map->names, line, strcspn(line, "\r\n"));
    if (name)
        add_entry(map, (struct entry){.start = start, .size = (uint32_t)size, .name = name});
}

/* A last line with no end is still being written, and is read again next time. */
static void read_lines(struct dfp_jit_map *map, FILE *file)
{
    char *line = dfp_alloc(MAX_LINE_BYTES, 1);
    bool at_line_start = true;

    fseeko(file, map->read_bytes, SEEK_SET);
    while (fgets(line, MAX_LINE_BYTES, file)) {
        bool ended = strchr(line, '\n');
        if (ended && at_line_start)
            add_line(map, line);
        if (ended)
            map->read_bytes = ftello(file);
        at_line_start = ended || strlen(line) < MAX_LINE_BYTES - 1;
    }
    free(line);
}

/* Anyone can write to /tmp, so the file must be the process's own, ours or root's. */
static void catch_up(struct dfp_jit_map *map)
{
    int fd = dfp_open_regular(map->path_from_outside);
    struct stat status;

    fd = fd < 0 ? dfp_open_regular(map->path) : fd;
    if (fd < 0)
        return;
    bool has_news = !fstat(fd, &status) && status.st_size != map->read_bytes &&
                    status.st_mtime + CLOCK_SLACK_SECONDS >= map->started &&
                    (status.st_uid == map->owner || status.st_uid == geteuid() || !status.st_uid);
    FILE *file = has_news ? fdopen(fd, "r") : NULL;
    if (!file) {
        close(fd);
        return;
    }
    if (status.st_size < map->read_bytes) /* begun again */
        map->read_bytes = 0;
    read_lines(map, file);
    fclose(file);
}

const char *dfp_jit_map_find(struct dfp_jit_map *map, uint64_t runtime_addr)
{
    uint32_t best = 0;

    catch_up(map);
    const struct entry *entries = map->entries.items;
    for (unsigned bits = MIN_BLOCK_BITS; bits <= MAX_BLOCK_BITS; bits += BLOCK_BITS_STEP)
        for (uint32_t id = dfp_map_get(&map->latest, runtime_addr >> bits, bits); id > best;
             id = entries[id].earlier)
            if (runtime_addr - entries[id].start < entries[id].size)
                best = id;
    return best ? dfp_interned(&map->names, entries[best].name).text : NULL;
}
