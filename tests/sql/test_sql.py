"""dfprof sql on small files whose answers are known exactly."""

import csv
import io
import json
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support import DFPROF, dfprof, run
from support.sql import DUCKDB, MANUAL, each_engine, needs_duckdb, results, rows
from support.terminal import on_terminal

AWKWARD_NAMES = ["it's", 'say "x", y', "=1+1", "@cell", "-x", "a\nb", "cr\r\nlf", "\x1b[31mred", "NULL", "12",
                 "'); DROP TABLE scopes; --", ".quit", "back\\slash", "日本語", "done"]


@pytest.fixture(autouse=True)
def profiles(scratch_directory):
    Path("a.folded").write_text("main;parse;lex 5\nmain;walk;walk 3\nmain 2\n")
    Path("b.folded").write_text("start;parse 7\n")
    events = [{"ph": "X", "name": name, "pid": 1, "tid": 1, "ts": 10 * i, "dur": 5}
              for i, name in enumerate(AWKWARD_NAMES)]
    Path("names.trace").write_text(json.dumps({"traceEvents": events}))


@each_engine
def test_totals_stacks_and_macros(engine):
    totals, ends, holders, empty = results(engine, """
        SELECT name, self, inclusive FROM function_totals;
        SELECT leaf_func(stack_id), root_func(stack_id), funcs(stack_id) = funcs AND stack(stack_id) = funcs
          FROM stacks ORDER BY 1;
        SELECT sum(value) FROM stack_samples
          WHERE type = 'samples/count' AND list_contains(stack_funcs(src_stack_id), 'parse');
        SELECT funcs(NULL), leaf_func(99), labels(NULL), meta_json()""", "a.folded")
    assert totals == [("lex", 5, 5), ("walk", 3, 3), ("main", 2, 10), ("parse", 0, 5)]
    assert ends == [("lex", "main", True), ("main", "main", True), ("walk", "main", True)]
    assert holders == [(5,)]
    assert empty == [(None,) * 4]


@pytest.mark.parametrize("query, expected", [
    ("SELECT rowid, weight FROM samples WHERE weight < '4'", [(2, 3), (3, 2)]),
    ("SELECT count(*) FROM main.samples", [(3,)]),
    ("SELECT count(*) FROM json_each('[1, 2]') CROSS JOIN main.samples", [(6,)]),
    ("SELECT count(*) FROM samples a, samples b", [(9,)]),
    ("SELECT count(*), max((SELECT sum(self) FROM function_totals)) FROM samples", [(3, 10)]),
    ("SELECT sum(weight) FROM samples; SELECT sum(self) FROM function_totals", [(10,)]),
    ("DELETE FROM samples WHERE weight = 5; SELECT sum(weight) FROM samples", [(5,)]),
    ("BEGIN; DELETE FROM samples; ROLLBACK; SELECT sum(weight) FROM samples", [(10,)]),
])
def test_samples_that_sqlite_has_not_stored_yet_are_like_any_others(query, expected):
    assert results("sqlite", query, "a.folded")[-1] == expected


@each_engine
@pytest.mark.parametrize("count", [1, 1000])
def test_every_row_arrives(engine, count):
    Path("many.folded").write_text("".join(f"main;leaf_{i} {i + 1}\n" for i in range(count)))
    query = "SELECT leaf_func(src_stack_id), value FROM stack_samples ORDER BY value"
    assert rows(engine, query, "many.folded") == [(f"leaf_{i}", i + 1) for i in range(count)]


@each_engine
def test_a_macro_sees_changed_rows(engine):
    answers = results(engine, """SELECT DISTINCT root_func(stack_id) FROM samples;
                                 UPDATE functions SET name = upper(name);
                                 SELECT DISTINCT root_func(stack_id) FROM samples""", "a.folded")
    assert (answers[0], answers[-1]) == ([("main",)], [("MAIN",)])


@each_engine
def test_what_a_file_does_not_say_is_null(engine):
    assert results(engine, """
        SELECT DISTINCT time_ns, scope_id FROM samples;
        SELECT DISTINCT address, line FROM frames;
        SELECT sample_hz, to_ns FROM profiles""", "a.folded") == [[(None, None)]] * 3


@each_engine
def test_files_load_side_by_side_with_their_metadata(engine):
    Path("a.folded.json").write_text('\ufeff{"region":\r\n "it\'s north"}\r\n')
    joined, regions = results(engine, """
        SELECT s.profile_id, name, weight FROM samples s JOIN functions USING (function_id)
          WHERE weight > 4 ORDER BY 1;
        SELECT source, meta_json(profile_id) ->> '$.region' FROM profiles ORDER BY profile_id""",
                              "a.folded", "a.folded.json", "b.folded")
    assert joined == [(1, "lex", 5), (2, "parse", 7)]
    assert regions == [("a.folded", "it's north"), ("b.folded", None)]
    assert rows(engine, "SELECT custom_meta() ->> '$.region'", "a.folded") == [("it's north",)]
    dfprof("sql", "a.folded", "b.folded", "--engine", engine, "SELECT meta_json()", status=2)


def test_bad_metadata_stops_only_the_queries_that_need_it():
    Path("a.folded.json").write_text('{\n"region": }')
    failed = dfprof("sql", "a.folded", "SELECT meta_json()", status=2)
    assert "a.folded.json is not JSON: line 2" in failed.stderr
    assert rows("sqlite", "SELECT sum(weight) FROM samples", "a.folded") == [(10,)]


@each_engine
def test_text_stays_text(engine):
    query = "SELECT name FROM scopes ORDER BY start_ns"
    assert rows(engine, query, "names.trace") == [(name,) for name in AWKWARD_NAMES]

    printed = dfprof("sql", "names.trace", query, "--engine", engine, "--format", "csv", text=False).stdout
    fields = [field for (field,) in csv.reader(io.StringIO(printed.decode(), newline=""))]
    assert fields == ["name"] + ["'" + name if name[0] in "=@-" else name for name in AWKWARD_NAMES]

    table = dfprof("sql", "names.trace", query, "--engine", engine).stdout
    assert "\x1b" not in table and len(table.splitlines()) == len(AWKWARD_NAMES) + 1


@each_engine
def test_formats_keep_types_apart(engine):
    query = "SELECT -1 AS a, '' AS a, NULL AS b, 0.5 AS c, '7' AS d; SELECT 1 AS none WHERE 1 = 0"

    def printed(form):
        return dfprof("sql", "a.folded", query, "--engine", engine, "--format", form).stdout

    assert printed("csv") == 'a,a,b,c,d\n-1,"",,0.5,7\nnone\n'
    assert printed("json") == '[{"a": -1, "a_1": "", "b": null, "c": 0.5, "d": "7"}]\n[]\n'
    assert printed("table").split() == "a a b c d -1 NULL 0.5 7 none".split()


@each_engine
def test_a_script_on_stdin(engine):
    script = ("\ufeff-- it's a comment\r\n.mode csv\r\n\r\nCREATE TEMP VIEW heavy AS\r\n"
              "  SELECT * FROM samples WHERE weight > 2; SELECT ';\r\n.quit' AS text;\r\n"
              "SELECT count(*) AS n FROM samples;\r\nSELECT sum(weight) AS total FROM heavy")
    printed = dfprof("sql", "a.folded", "--engine", engine, input=script).stdout
    assert printed == 'text\n";\n.quit"\nn\n3\ntotal\n8\n'

    failed = dfprof("sql", "a.folded", "--engine", engine, input="SELECT nowhere;\nSELECT 77;\n", status=2)
    assert "nowhere" in failed.stderr and "77" not in failed.stdout


@each_engine
def test_the_manual_lists_every_column(engine):
    documented = {}
    for table, lines in re.findall(r"^\.It Sy (\w+).*\n((?:\.Va .*\n)+)", MANUAL, re.M):
        documented[table] = re.findall(r"\b[a-z_]+\b", lines) + ["profile_id"]
    tables, columns = results(engine, ".tables\n.schema", "a.folded")
    listed = {name: [column for table, column, _ in columns if table == name] for name, _ in tables}
    assert listed == documented


@each_engine
def test_a_kept_database_is_whole_and_private(engine):
    keep = ("sql", "a.folded", "b.folded", "--engine", engine, "-o", "kept.db")
    Path("kept.db").write_text("older")
    dfprof(*keep, "SELECT * FROM nowhere", status=2)
    assert Path("kept.db").read_text() == "older"

    dfprof(*keep, "CREATE TABLE mine AS SELECT 100 AS n")
    assert Path("kept.db").stat().st_mode & 0o777 == 0o600
    query = "SELECT sum(self) + (SELECT n FROM mine) FROM function_totals"
    if engine == "sqlite":
        with closing(sqlite3.connect("kept.db")) as database:
            assert database.execute(query).fetchall() == [(117,)]
    else:
        printed = run(DUCKDB, "-csv", "-noheader", "kept.db", f"{query}; SELECT root_func(1)").stdout
        assert printed.split() == ["117", "main"]


@pytest.mark.parametrize("arguments, message", [
    (["a.folded", "-o", "./a.folded"], "is one of the inputs"),
    (["a.folded", "missing.folded"], "missing.folded"),
    (["SELECT 1"], "no profile was given"),
    (["a.folded", "SELECT height FROM samples"], "no such column: height; '.tables'"),
    (["a.folded", "SELECT 1_000 // 2"], "--engine duckdb"),
    (["a.folded", ".shell ls"], "there is no command .shell"),
    (["a.folded", "--engine", "duckdb"], "duckdb-cli"),
])
def test_errors_name_the_cause(arguments, message):
    failed = dfprof("sql", *arguments, status=2, env={"PATH": "/nonexistent", "DFPROF_DUCKDB": ""})
    assert message in failed.stderr
    assert Path("a.folded").read_text().startswith("main")


def test_a_program_that_is_not_duckdb_is_reported():
    failed = dfprof("sql", "a.folded", "--engine", "duckdb", status=2, env={"DFPROF_DUCKDB": "false"})
    assert "duckdb stopped" in failed.stderr


@needs_duckdb
def test_duckdb_has_nowhere_to_fetch_from_and_leaves_no_files():
    Path("home").mkdir()
    Path("home/.duckdbrc").write_text("CREATE TABLE samples (x INT);")
    Path("it's temporary").mkdir()
    query = """SELECT current_setting('autoinstall_known_extensions'),
                      current_setting('custom_extension_repository')"""
    printed = dfprof("sql", "a.folded", "--engine", "duckdb", "--format", "csv", "-o", "kept.db", query,
                     env={"HOME": Path("home").resolve(), "TMPDIR": Path("it's temporary").resolve()}).stdout
    assert printed.splitlines()[1] == "false,/nonexistent"
    assert not list(Path("it's temporary").iterdir())


@needs_duckdb
def test_duckdbs_own_strings_and_statements():
    query = r"""SELECT E'a\';''b', $$;$$, $x$;$$;$x$, CASE WHEN false THEN '' ELSE'\' END /* ; */;
                DESCRIBE tags; show tags -- a comment"""
    strings, described, shown = results("duckdb", query, "a.folded")
    assert strings == [("a';'b", ";", ";$$;", "\\")]
    assert [row[0] for row in described] == ["scope_id", "key", "value", "profile_id"] and shown == described
    assert "x1b" not in dfprof("sql", "a.folded", "--engine", "duckdb", "/**/ DESCRIBE tags").stdout


@needs_duckdb
def test_is_std_knows_go_packages():
    names = {"runtime.mallocgc": True, "net/http.(*conn).serve": True, "slices.Sort[example.com/x.T]": True,
             "main.main": False, "go.uber.org/zap.New": False, "myapp/io.Copy": False, "net/http": False}
    query = "SELECT " + ", ".join(f"is_std('{name}')" for name in names)
    assert rows("duckdb", query, "a.folded") == [tuple(names.values())]


@needs_duckdb
def test_parquet_holds_the_same_tables():
    dfprof("export", "a.folded", "b.folded", "names.trace", "--format", "parquet", "-o", "out/it's")
    tables = [name for name, kind in rows("sqlite", ".tables", "a.folded") if kind == "table"]
    assert sorted(path.stem for path in Path("out/it's").iterdir()) == tables

    inputs = ("a.folded", "b.folded", "names.trace")
    exported = results("duckdb", "".join(f"FROM 'out/it''s/{table}.parquet';" for table in tables), *inputs)
    loaded = results("sqlite", "".join(f"SELECT * FROM {table};" for table in tables), *inputs)
    assert [set(table) for table in exported] == [set(table) for table in loaded]


@needs_duckdb
def test_parquet_honours_redact_and_no_clobber():
    Path("a.folded.json").write_text('{"owner": "private"}')
    export = ("export", Path("a.folded").resolve(), "--format", "parquet", "-o", "out")
    dfprof(*export, "--redact")
    assert "already exists" in dfprof(*export, "--no-clobber", status=2).stderr
    exported = rows("duckdb", "SELECT source, custom_json FROM 'out/profiles.parquet'", "b.folded")
    assert exported == [("a.folded", None)]


def test_a_session_on_a_terminal():
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n;\n"
    env = {**os.environ, "TERM": "xterm", "HOME": "."}
    with on_terminal(DFPROF, "sql", "a.folded", env=env) as (child, press):
        for keys, reply in [("", ""), (".tables\n", "thread_transitions"), ("SELECT x;\n", "no such column"),
                            ("SELECT sum(weight) * 111 FROM samples;\n", "1110"), ("\x10\n", "1110"),
                            (".mode csv\n", "\n")]:
            press(keys, f"{reply}.*sql> ")
        press(endless, "\n500\r")
        press("\x03", "interrupted.*sql> ")
        press(".quit\n", "")
        assert child.wait(60) == 0


@needs_duckdb
def test_duckdbs_own_shell_on_a_terminal():
    command = (DFPROF, "sql", "a.folded", "--engine", "duckdb", "--format", "csv")
    with on_terminal(*command, env={**os.environ, "TERM": "dumb", "HOME": "."}) as (child, press):
        press("", " D ")
        press("SELECT root_func(1) || sum(weight) FROM samples;\n", "main10")
        press(".quit\n", "")
        assert child.wait(60) == 0
