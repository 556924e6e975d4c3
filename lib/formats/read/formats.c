/* Which format some bytes are in. */
#include "formats/read/formats.h"

#include "formats/read/json.h"
#include "formats/read/reader.h"

static const char FORMATS_REMEDY[] = "dfprof reads .dfprofile, pprof, Firefox Profiler, speedscope, Chrome "
                                     "trace, V8, folded, callgrind, perf, gperftools and "
                                     "Go trace files; see man 7 dfprof-formats";

struct format {
    const char *name, *title;
    bool (*matches)(struct dfp_slice file);
    void (*read)(struct dfp_reader *in, struct dfp_slice file);
};

static void set_format(struct dfp_reader *in, const char *name, const char *title)
{
    dfp_profile_set_meta(in->profile, "format", name, false);
    in->title = title;
}

static void read_json(struct dfp_reader *in, struct dfp_slice file)
{
    struct dfp_json *root = dfp_json_parse(in, file);

    if (dfp_is_speedscope(root)) {
        set_format(in, "speedscope", "speedscope profile");
        dfp_read_speedscope(in, root);
    } else if (dfp_is_firefox(root)) {
        set_format(in, "firefox", "Firefox profile");
        dfp_read_firefox(in, root);
    } else if (dfp_is_chrome(root)) {
        set_format(in, "chrome", "Chrome trace");
        dfp_read_chrome(in, root);
    } else if (dfp_is_cpuprofile(root)) {
        set_format(in, "cpuprofile", "V8 profile");
        dfp_read_cpuprofile(in, root);
    } else {
        dfp_reader_fail(in, -EBADMSG, FORMATS_REMEDY,
                        "it is not a Firefox or speedscope profile, nor a Chrome trace or a V8 .cpuprofile");
    }
    free(root);
}

/* In each table, the surer tests come first. The first is for text that starts with a thread's or a
 * function's name, which may look like the start of any other format. */
static const struct format named_text_formats[] = {
    {"perf-script", "perf script text", dfp_is_surely_perf_script, dfp_read_perf_script},
    {"folded", "folded stacks", dfp_is_surely_folded, dfp_read_folded},
    {0},
};

static const struct format binary_formats[] = {
    {"deltafunnel", "Delta Funnel profile", dfp_is_delta_funnel, dfp_read_delta_funnel},
    {"gotrace", "Go trace", dfp_is_go_trace, dfp_read_go_trace},
    {"perf-data", "perf.data", dfp_is_perf_data, dfp_read_perf_data},
    {"gperftools-cpu", "gperftools CPU profile", dfp_is_gperftools_cpu, dfp_read_gperftools_cpu},
    {"pprof", "pprof profile", dfp_is_pprof, dfp_read_pprof},
    {0},
};

static const struct format text_formats[] = {
    {"json", "JSON", dfp_is_json, read_json},
    {"gperftools-heap", "gperftools heap profile", dfp_is_gperftools_heap, dfp_read_gperftools_heap},
    {"callgrind", "callgrind profile", dfp_is_callgrind, dfp_read_callgrind},
    {"perf-script", "perf script text", dfp_is_perf_script, dfp_read_perf_script},
    {"folded", "folded stacks", dfp_is_folded, dfp_read_folded},
    {0},
};

static const struct format *find_format(const struct format *format, struct dfp_slice file)
{
    while (format->name && !format->matches(file))
        format++;
    return format->name ? format : NULL;
}

/* Takes a byte order mark off text. */
static const struct format *detect(struct dfp_slice *file)
{
    struct dfp_slice text = dfp_slice_from(*file, dfp_slice_starts(*file, "\xef\xbb\xbf") ? 3 : 0);
    bool is_text = !memchr(text.text, 0, text.len);
    const struct format *named = is_text ? find_format(named_text_formats, text) : NULL;
    const struct format *binary = named ? NULL : find_format(binary_formats, *file);

    if (binary || !is_text)
        return binary;
    *file = text;
    return named ? named : find_format(text_formats, text);
}

static int explain_refusal(struct dfp_slice file, struct dfp_error *err)
{
    static const char TO_UTF8[] = "convert it: iconv -f UTF-16 -t UTF-8 FILE",
                      UNPACK[] = "unpack it first; only gzip is read directly";
    static const struct {
        const char *magic, *kind, *remedy;
    } mistakes[] = {
        {"\xff\xfe", "UTF-16 text", TO_UTF8},
        {"\xfe\xff", "UTF-16 text", TO_UTF8},
        {"\x28\xb5\x2f\xfd", "compressed with zstd", UNPACK},
        {"\3757zXZ", "compressed with xz", UNPACK},
        {"BZh", "compressed with bzip2", UNPACK},
        {"PK\3\4", "a zip archive", UNPACK},
        {"\177ELF", "a program, not a profile",
         "record it with 'dfprof record -- PROGRAM', or name it after --binary"},
        {"<", "HTML, SVG or XML, not a profile", "give dfprof the profile that it was made from"},
    };

    for (size_t i = 0; i < DFP_COUNT(mistakes); i++)
        if (dfp_slice_starts(file, mistakes[i].magic))
            return dfp_fail(err, -EBADMSG, mistakes[i].remedy, "it is %s", mistakes[i].kind);
    if (find_format(text_formats, file))
        return dfp_fail(err, -EBADMSG, "copy the file again, or remove its NULs: tr -d '\\0' < FILE",
                        "it looks like text, but has a NUL byte at byte %zu", strnlen(file.text, file.len));
    if (!file.len)
        return dfp_fail(err, -EBADMSG, "check that the program that wrote it ran to its end", "it is empty");
    return dfp_fail(err, -EBADMSG, FORMATS_REMEDY, "it is not a profile in any format that dfprof knows");
}

int dfp_import(const uint8_t *data, size_t len, struct dfp_profile *profile, struct dfp_error *err)
{
    struct dfp_slice file = {len ? (const char *)data : "", len};
    struct dfp_reader in = {.profile = profile, .err = err, .zero_unix_ns = DFP_UNMEASURED};

    if (len > DFP_IMPORT_MAX_BYTES)
        return dfp_fail(err, -E2BIG, "record for a shorter time",
                        "it is larger than the limit of 2 GB for an import");
    const struct format *format = detect(&file);
    if (!format)
        return explain_refusal(file, err);

    profile->capture.sampler = DFP_SAMPLER_IMPORTED;
    profile->capture.complete = true;
    set_format(&in, format->name, format->title);
    format->read(&in, file);
    dfp_reader_finish(&in);
    dfp_reader_deinit(&in);
    return in.failed ? err->code : 0;
}
