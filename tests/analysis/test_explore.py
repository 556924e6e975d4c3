"""top, tree, threads, libs, annotate and summary, and the filters that all commands share."""

import re
from pathlib import Path

import pytest
from support import dfprof, dfprof_json
from support.scripted import (COUNTER, ESTIMATE, MISSING, MS, WAITS, events, phase, profile, scope, thread,
                              wait, work)

COMMANDS = ("inspect", "top", "tree", "threads", "libs", "annotate", "summary")


@pytest.fixture
def program():
    """100 samples: 60 in the first call of sort, 15 on a helper, then 25 in the second call."""
    return profile(
        "program",
        scope(
            "sort",
            work(30, "sort:10", "sort:10", "compare:20"),
            work(20, "sort:11"),
            work(10, "sort:12", "memcpy@/lib/libc.so.6"),
            tags={"size": "large"},
            result="ok",
        ),
        scope("load", thread("helper", work(15, "load:30", "compare:21"), enters=True)),
        scope("sort", work(25, "libz.so+0x1a40@/lib/libz.so"), tags={"size": "small"}, result="error"),
    )


def top(path, *options):
    return {row["name"]: (row["self"], row["total"]) for row in dfprof_json("top", path, *options)["rows"]}


def tree(path, *options):
    return [
        (" " * row["depth"] + row["name"], row["total"])
        for row in dfprof_json("tree", path, *options)["rows"]
    ]


def test_top_ranks_by_self_and_counts_recursion_once(program):
    assert list(top(program).items()) == [
        ("compare", (45, 45)),
        ("libz.so+0x1a40", (25, 25)),
        ("sort", (20, 60)),
        ("memcpy", (10, 10)),
        ("main", (0, 100)),
        ("load", (0, 15)),
    ]
    assert list(top(program, "--sort", "total", "--limit", "2")) == ["main", "sort"]
    text = dfprof("top", program, "-n", "3").stdout
    assert re.search(r"^ +20 +20\.0 +60 +60\.0 +program +sort$", text, re.M) and "3 of 6 functions" in text


def test_top_by_library_file_and_line(program):
    assert top(program, "--by", "library") == {
        "program": (65, 100),
        "libz.so": (25, 25),
        "libc.so.6": (10, 10),
    }
    assert top(program, "--by", "file")["/src/program.c"] == (65, 75)
    lines = {
        row["line"]: (row["self"], row["total"])
        for row in dfprof_json("top", program, "--by", "line")["rows"]
    }
    assert (lines[20], lines[21], lines[10]) == ((30, 30), (15, 15), (0, 30))


def test_callers_and_callees(program):
    assert top(program, "--callers", "compare") == {"sort": (30, 30), "load": (15, 15)}
    assert top(program, "--callees", "sort") == {"compare": (30, 30), "sort": (0, 30), "memcpy": (10, 10)}
    assert (
        "no sampled function matches 'nope'" in dfprof("top", program, "--callers", "nope", status=2).stderr
    )


def test_tree_goes_down_or_up(program):
    assert tree(program, "--min-pct", "20") == [
        ("main", 100),
        (" sort", 60),
        ("  sort", 30),
        ("   compare", 30),
        (" libz.so+0x1a40", 25),
    ]
    assert [name for name, _ in tree(program, "--depth", "1")] == [
        "main",
        " sort",
        " libz.so+0x1a40",
        " load",
    ]
    assert tree(program, "--invert", "--depth", "1")[:3] == [("compare", 45), (" sort", 30), (" load", 15)]
    assert "--min-pct 20 hides 2 branches" in dfprof("tree", program, "--min-pct", "20").stdout


def test_tree_can_merge_recursion(program):
    assert tree(program, "--merge-recursion")[:3] == [("main", 100), (" sort", 60), ("  compare", 30)]


def test_threads_are_ranked(program):
    threads = dfprof_json("threads", program)["threads"]
    assert [(each["name"], each["tid"], each["weight"]) for each in threads] == [
        ("program", 101, 85),
        ("helper", 102, 15),
    ]
    assert re.search(r"102 +helper .* 15\.0 ms +15 +15\.0 +compare 100 %", dfprof("threads", program).stdout)


def test_a_narrow_column_loses_whole_shares_and_no_digits():
    steps = thread("a_long_thread_name" * 4, work(64, "first_function"), work(36, "second_one"))
    shown = dfprof("threads", profile("long", steps, program="long_program_name" * 3)).stdout
    assert re.search(r"first_function 64 %$", shown, re.MULTILINE)


def test_libs_say_whose_names_are_missing(program):
    modules = {each["name"]: each for each in dfprof_json("libs", program)["modules"]}
    assert (
        modules["libz.so"]["unresolved_share"] == 0.25 and "dfprof symbolize" in modules["libz.so"]["remedy"]
    )
    assert modules["program"]["remedy"] is None
    assert "25 % of the samples are in functions that have no name" in dfprof("top", program).stderr


def test_annotate_lists_sampled_lines_without_the_source(program):
    function = dfprof_json("annotate", program, "sort")["functions"][0]
    assert (function["source"], function["hottest"]) == ("missing", 10)
    assert [(line["line"], line["self"], line["total"]) for line in function["lines"]] == [
        (10, 0, 30),
        (11, 20, 20),
        (12, 0, 10),
    ]
    assert dfprof_json("annotate", program)["functions"][0]["name"] == "compare"
    assert "no line numbers" in dfprof("annotate", program, "memcpy").stdout


@pytest.mark.parametrize("start, ending", [("", "\n"), ("\ufeff", "\r\n")])
def test_annotate_finds_moved_source(program, start, ending):
    Path("program.c").write_text(
        start + "".join(f"\tline {n} \033[31m{ending}" for n in range(1, 40)), newline=""
    )
    text = dfprof("annotate", program, "compare", "--source-dir", ".").stdout
    assert re.search(r"^ +30 +30 +66\.7 +> 20 {10}line 20 \\x1b\[31m$", text, re.M)
    assert "no checksum" in text
    Path("program.c").write_text("too short\n")
    assert (
        dfprof_json("annotate", program, "compare", "--source-dir", ".")["functions"][0]["source"]
        == "changed"
    )


def test_summary_has_every_section(program):
    text = dfprof("summary", program).stdout
    for heading in (
        "Capture",
        "Settings",
        "Symbol status",
        "Main bottleneck",
        "Hottest chain",
        "Hot functions",
        "Findings",
        "What to measure next",
    ):
        assert f"\n## {heading}\n" in text
    assert "sort takes 85.0 ms, 85 % of the time. Its heaviest function is compare (35 %)." in text
    chain = dfprof_json("summary", program)["hottest_chain"]
    assert [(row["name"], row["total"]) for row in chain] == [("main", 100), ("sort", 60), ("compare", 30)]


@pytest.mark.parametrize(
    "options, samples",
    [
        (("--scope", "load"), 15),
        (("--tag", "size"), 85),
        (("--tag", "size=small"), 25),
        (("--result", "ok"), 60),
        (("--slower-than", "20ms"), 85),
        (("--thread", "helper"), 15),
        (("--thread", "102"), 15),
        (("--thread", "hottest"), 85),
        (("--pid", "101"), 100),
        (("--from", "50ms"), 50),
        (("--from", "10ms", "--to", "40ms"), 30),
        (("--include", "compare"), 45),
        (("--exclude", "s*t"), 40),
        (("--scope", "sort", "--include", "compare"), 30),
    ],
)
def test_filters_keep_the_right_samples(program, options, samples):
    assert top(program, *options)["main"] == (0, samples)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_takes_the_filters(program, command):
    assert dfprof_json(command, program, "--thread", "helper")["quality"]["total"] == 15
    assert "no scope matches --scope 'nope'" in dfprof(command, program, "--scope", "nope", status=2).stderr
    assert "cannot open absent" in dfprof(command, "absent", status=2).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_profiles_with_little_in_them(command):
    markers = dfprof(command, profile("markers", phase("op", 5), hz=0), status=None)
    if command in ("inspect", "threads", "summary"):
        assert markers.returncode == 0
    else:
        assert markers.returncode == 2 and "only markers" in markers.stderr
    empty = dfprof(command, profile("empty"), status=2 if command == "annotate" else 0)
    assert "nan" not in empty.stdout


# ---- Waits and counters ----


@pytest.fixture
def waiting():
    fsync = wait("blocked", 82, "wal_flush", "fsync@/lib/libc.so.6", syscall="fsync", kind="file")
    return profile(
        "waiting",
        scope(
            "txn",
            scope("commit", work(18, "encode"), fsync),
            scope("index", work(25, "build"), wait("runnable", 25, "build")),
        ),
        series=WAITS,
        waits="switches",
        kernel_samples="no",
    )


def test_waits_split_each_scope(waiting):
    rows = {row["name"]: row for row in dfprof_json("inspect", waiting)["rows"]}
    assert [
        [rows[name]["waits"][f"{state}_ns"] // MS for state in ("running", "runnable", "blocked")]
        for name in ("commit", "index", "txn")
    ] == [[18, 0, 82], [25, 25, 0], [43, 25, 82]]
    text = dfprof("inspect", waiting).stdout
    assert "txn/commit spends 82 % blocked in fsync, from wal_flush." in text
    assert "txn/index spends 50 % waiting for a CPU." in text and "counts as" in text
    assert re.search(
        r"82\.0 ms +82\.0 +file +fsync +fsync, from wal_flush",
        dfprof("inspect", waiting, "--semantic", "commit").stdout,
    )
    assert re.search(r"43\.0 ms +25\.0 ms( +82\.0 ms){2} +fsync", dfprof("threads", waiting).stdout)
    assert "it is blocked in fsync, from wal_flush" in dfprof("summary", waiting).stdout


def test_weights_rank_waiting(waiting, program):
    assert top(waiting, "--weight", "blocked")["fsync"] == (82 * MS, 82 * MS)
    assert tree(waiting, "--weight", "wall", "--depth", "1") == [
        ("main", 150 * MS),
        (" wal_flush", 82 * MS),
        (" build", 50 * MS),
        (" encode", 18 * MS),
    ]
    assert dfprof_json("top", waiting, "--weight", "blocked")["blocking"][0]["kind"] == "file"
    assert "(estimated)" in dfprof("top", waiting, "--weight", "wall").stdout
    assert "record with --waits" in dfprof("top", program, "--weight", "blocked", status=2).stderr


def test_a_wait_is_ranked_by_its_user_function():
    deep = wait("blocked", 30, "read", "sys_read@[kernel]", "schedule@[kernel]")
    short = {**wait("blocked", 10), "stack": ["[no stack caught]"]}
    path = profile("deep", scope("op", deep, short), series=WAITS, waits="privileged")
    assert list(top(path, "--weight", "blocked"))[:2] == ["read", "[no stack caught]"]
    assert tree(path, "--weight", "blocked")[3] == ("   schedule", 30 * MS)
    assert "25.0  waits too short to catch a stack" in dfprof("inspect", path, "--semantic", "op").stdout


def test_a_filter_that_cuts_waits_leaves_running_unknown(waiting):
    view = dfprof_json("inspect", waiting, "--to", "50ms", "--semantic", "commit")
    assert view["opened"]["waits"]["running_ns"] is None


def test_counters_are_labelled_and_never_made_up(program):
    series = {
        "cycles": COUNTER | ESTIMATE,
        "instructions": COUNTER | ESTIMATE,
        "cache-misses": COUNTER | MISSING,
    }
    path = profile(
        "counted",
        scope("op", work(5), scope("inner", events("cycles", 4000), events("instructions", 6000))),
        series=series,
    )
    row = dfprof_json("inspect", path)["rows"][0]
    assert (row["events"], row["ipc"]) == ({"cycles": 4000, "instructions": 6000, "cache-misses": None}, 1.5)
    for command in ("inspect", "threads"):
        text = dfprof(command, path).stdout
        assert "cycles (estimate)" in text and re.search(r"4,000 +6,000 +missing +1\.50", text)
        assert not re.search("Counters|Blocked|IPC", dfprof(command, program).stdout)
    assert "missing" in dfprof("inspect", path, "--columns", "cache-misses", "--filter", "op").stdout
    assert "could not count it" in dfprof("top", path, "--weight", "cache-misses", status=2).stderr


# ---- Names stay text ----

EVIL = "\033]0;x\007\033[2J\x9b\u202e\r\n-- end --\n</script><img src=x onerror=alert(1)> [a](b) | `%n%s`"


@pytest.fixture
def hostile():
    def call(ms):
        return scope(
            EVIL,
            scope(
                EVIL,
                work(ms, f"{EVIL}:3"),
                work(1, f"{EVIL}@/lib/{EVIL}"),
                events(EVIL, 1),
                wait("blocked", 9, EVIL, syscall=EVIL, kind=EVIL, waker=EVIL),
            ),
            tags={EVIL: EVIL + str(ms)},
            result="error" + EVIL,
            **{EVIL + "!": 1},
        )

    return profile(
        "hostile",
        *(call(40 if i < 2 else 1) for i in range(40)),
        program=EVIL,
        command=EVIL,
        kernel=EVIL,
        waits=EVIL,
        custom={EVIL: EVIL},
        series={**WAITS, EVIL: COUNTER},
    )


@pytest.mark.parametrize(
    "arguments",
    [
        *([command] for command in COMMANDS),
        ["inspect", "--semantic", "1"],
        ["inspect", "--slowest", "1:1"],
        ["inspect", "--function", "2:3"],
        ["inspect", "--sort", EVIL, "--weight", EVIL, "--filter", EVIL],
        ["top", "--callers", EVIL],
        ["top", "--by", "library", "--weight", "blocked"],
        ["top", "--json"],
    ],
)
def test_names_cannot_command_the_terminal(hostile, arguments):
    result = dfprof(arguments[0], hostile, *arguments[1:], text=False)
    text = (result.stdout + result.stderr).decode()
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text)
    assert "-- end --" not in text.splitlines()
    assert "x1b" in text or "u001B" in text


def test_names_are_not_markdown(hostile):
    text = dfprof("summary", hostile).stdout
    assert "img src" in text and not re.search(r"(?<!\\)[<\[`]", text)
    for name, escaped in (
        ("- item", r"\- item"),
        ("1. item", r"1\. item"),
        ("    code", "code"),
        ("# h", r"\# h"),
    ):
        assert f"\n{escaped} takes" in dfprof("summary", profile("block", phase(name, 5))).stdout
