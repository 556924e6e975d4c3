/* The views and macros. Those of sqlprof keep its names, columns and meanings. */
#include "sql/schema.h"

#define BASENAME(path) "substr(" path ", length(rtrim(" path ", replace(" path ", '/', ''))) + 1)"
#define PLACE(file) "coalesce(' (' || " file " || coalesce(':' || line, '') || ')', '')"
#define TERSE_FRAME "name || " PLACE(BASENAME("file"))
#define FULL_FRAME "name || CASE WHEN inlined THEN ' [inlined]' ELSE '' END || " PLACE("file")

/* A stack's frames as a list from the leaf. SQLite's lists are JSON arrays. */
#define SQLITE_LIST(frame, stack)                                                                            \
    "SELECT json_group_array(item) FROM (SELECT " frame " AS item FROM stack_functions "                     \
    "WHERE stack_id = " stack " ORDER BY position)"
#define DUCKDB_LIST(frame) "list(" frame " ORDER BY position)"
#define LIST_MACRO(name, frame)                                                                              \
    {                                                                                                        \
        name, 1, SQLITE_LIST(frame, "$a") " HAVING count(*)",                                                \
            "SELECT _list FROM (SELECT stack_id AS _stack, " DUCKDB_LIST(                                    \
                frame) " AS _list FROM stack_functions "                                                     \
                       "GROUP BY stack_id) WHERE _stack = $a"                                                \
    }
/* DuckDB pastes an argument into the macro, where a column of the same name would capture it. So no column
 * that is in view of $a has a name that a caller would use. */
#define END_MACRO(name, order, pick)                                                                         \
    {                                                                                                        \
        name, 1, "SELECT name FROM stack_functions WHERE stack_id = $a ORDER BY position " order " LIMIT 1", \
            "SELECT _name FROM (SELECT stack_id AS _stack, " pick                                            \
            "(name, position) AS _name FROM stack_functions "                                                \
            "GROUP BY stack_id) WHERE _stack = $a"                                                           \
    }
#define META_MACROS(name)                                                                                    \
    {name, 0, "SELECT json(custom_json) FROM profiles", NULL},                                               \
    {                                                                                                        \
        name, 1,                                                                                             \
            "SELECT json(_json) FROM (SELECT profile_id AS _profile, custom_json AS _json FROM profiles) "   \
            "WHERE _profile = $a",                                                                           \
            NULL                                                                                             \
    }

#define TIME_IN(state)                                                                                       \
    "CAST(sum(CASE from_state WHEN '" state "' THEN duration_ns ELSE 0 END) AS BIGINT) AS " state "_ns"
#define TOTALS "CAST(sum(duration_ns) AS BIGINT) AS total_ns, count(*) AS transitions"
#define SUM(column) "CAST(sum(" column ") AS BIGINT) AS " column

#define GO_STANDARD_ROOTS                                                                                    \
    "archive|bufio|bytes|cmp|compress|container|context|crypto|database|debug|embed|encoding|errors|expvar|" \
    "flag|fmt|go|hash|html|image|index|internal|io|iter|log|maps|math|mime|net|os|path|plugin|reflect|"      \
    "regexp|runtime|slices|sort|strconv|strings|structs|sync|syscall|testing|text|time|unicode|unique|"      \
    "unsafe|vendor|weak"

/* clang-format off */
const struct dfp_sql_definition dfp_sql_definitions[] = {
    {"stack_functions", DFP_SQL_VIEW,
     "SELECT stack_id, position, frame_id, function_id, name, line_file AS file, line, inlined, s.profile_id "
     "FROM stack_frames s JOIN frames USING (frame_id) JOIN functions USING (function_id)", NULL},

    {"stacks", DFP_SQL_VIEW,
     "SELECT stack_id, (" SQLITE_LIST("name", "leaf.stack_id") ") AS funcs, "
     "(" SQLITE_LIST(TERSE_FRAME, "leaf.stack_id") ") AS terse, "
     "(" SQLITE_LIST(FULL_FRAME, "leaf.stack_id") ") AS \"full\", profile_id "
     "FROM stack_frames leaf WHERE position = 0",
     "SELECT stack_id, " DUCKDB_LIST("name") " AS funcs, " DUCKDB_LIST(TERSE_FRAME) " AS terse, "
     DUCKDB_LIST(FULL_FRAME) " AS \"full\", profile_id "
     "FROM stack_functions GROUP BY stack_id, profile_id ORDER BY stack_id"},

    {"function_totals", DFP_SQL_VIEW,
     "WITH weights AS (SELECT stack_id, sum(weight) AS weight FROM samples GROUP BY stack_id), "
     "held AS (SELECT stack_id, function_id, min(position) = 0 AS leaf "
     "FROM stack_frames JOIN frames USING (frame_id) GROUP BY stack_id, function_id) "
     "SELECT function_id, name, CAST(sum(CASE WHEN leaf THEN weight ELSE 0 END) AS BIGINT) AS self, "
     "CAST(sum(weight) AS BIGINT) AS inclusive, profile_id "
     "FROM held JOIN weights USING (stack_id) JOIN functions USING (function_id) "
     "GROUP BY function_id, name, profile_id ORDER BY self DESC, inclusive DESC, function_id", NULL},

    {"locks", DFP_SQL_VIEW,
     "SELECT lock, CAST(sum(duration_ns) AS BIGINT) AS waited_ns, CAST(sum(CASE WHEN holder_stack_id IS NULL "
     "THEN duration_ns ELSE 0 END) AS BIGINT) AS unknown_ns, count(DISTINCT thread_id) AS waiting_threads, "
     "count(DISTINCT holder_thread_id) AS holding_threads, profile_id "
     "FROM lock_waits GROUP BY profile_id, lock ORDER BY waited_ns DESC, profile_id, lock", NULL},

    {"goroutines", DFP_SQL_VIEW,
     "WITH times AS (SELECT profile_id, g, max(reason = 'system goroutine wait') AS system_wait, "
     TIME_IN("running") ", " TIME_IN("runnable") ", " TIME_IN("syscall") ", " TIME_IN("waiting") ", " TOTALS
     " FROM g_transitions GROUP BY profile_id, g), "
     "seen AS (SELECT profile_id, g, coalesce(stack_id, src_stack_id) AS first_stack, row_number() OVER "
     "(PARTITION BY profile_id, g ORDER BY stack_id IS NULL, src_stack_id IS NULL AND stack_id IS NULL, "
     "end_time_ns) AS place FROM g_transitions), "
     "named AS (SELECT profile_id, g, (SELECT name FROM stack_functions WHERE stack_id = first_stack "
     "ORDER BY position DESC LIMIT 1) AS name FROM seen WHERE place = 1) "
     "SELECT g, name, system_wait OR substr(name, 1, 8) = 'runtime.' AS is_system_goroutine, running_ns, "
     "runnable_ns, syscall_ns, waiting_ns, total_ns, transitions, profile_id "
     "FROM times JOIN named USING (profile_id, g) ORDER BY running_ns DESC, profile_id, g", NULL},

    {"goroutine_groups", DFP_SQL_VIEW,
     "SELECT name, " SUM("running_ns") ", " SUM("runnable_ns") ", " SUM("syscall_ns") ", " SUM("waiting_ns") ", "
     SUM("total_ns") ", " SUM("transitions") ", count(*) AS count, profile_id "
     "FROM goroutines GROUP BY profile_id, name ORDER BY 2 DESC, profile_id, name", NULL},

    {"procs", DFP_SQL_VIEW,
     "SELECT p, " TIME_IN("running") ", " TIME_IN("idle") ", " TOTALS ", profile_id "
     "FROM p_transitions GROUP BY profile_id, p ORDER BY running_ns DESC, profile_id, p", NULL},

    LIST_MACRO("stack", "name"),
    LIST_MACRO("funcs", "name"),
    LIST_MACRO("stack_funcs", "name"),
    LIST_MACRO("stack_terse", TERSE_FRAME),
    LIST_MACRO("stack_full", FULL_FRAME),
    END_MACRO("leaf_func", "ASC", "arg_min"),
    END_MACRO("root_func", "DESC", "arg_max"),
    META_MACROS("meta_json"),
    META_MACROS("custom_meta"),

    {"list_contains", 2,
     "SELECT EXISTS (SELECT 1 FROM json_each($a) WHERE value = $b) WHERE $a IS NOT NULL", ""},

    {"labels", 1,
     "SELECT json_group_object(key, value) FROM (SELECT key, group_concat(coalesce(str_val, num_val)) AS value "
     "FROM label_sets WHERE label_set_id = $a GROUP BY key ORDER BY key) HAVING count(*)",
     "SELECT _map FROM (SELECT label_set_id AS _set, map(list(key ORDER BY key), list(value ORDER BY key)) AS _map "
     "FROM (SELECT label_set_id, key, string_agg(coalesce(str_val, CAST(num_val AS TEXT))) AS value "
     "FROM label_sets GROUP BY label_set_id, key) GROUP BY label_set_id) WHERE _set = $a"},

    {"rel_time_ns", 1,
     "SELECT $a - (SELECT min(from_ns) FROM profiles)", "$a - (SELECT min(from_ns) FROM profiles)"},

    /* A slash after the first dot shows a host name ("go.uber.org/zap.New"), unless it is in type arguments. */
    {"is_std", 1, NULL, "regexp_matches($a, '^(" GO_STANDARD_ROOTS ")(/[^.]*)?[.][^/[(]*($|[[(])')"},

    {0},
};
/* clang-format on */
