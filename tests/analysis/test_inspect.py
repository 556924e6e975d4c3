"""dfprof inspect, on profiles whose every figure is known."""

import json
import os
import pty
import random
import select
import subprocess

import pytest
from support import BUILD, DFPROF, dfprof, dfprof_json, run, scopes, stacks
from support.scripted import MS, phase, profile, scope, sleep, thread, work

END = "-- end --\n"


def query(scan_ms=20, **options):
    return scope(
        "query",
        scope("parse", work(6, "lex", "next_token"), work(4, "lex")),
        scope("execute", scope("scan", work(scan_ms, "scan", "read_page"), rows=100), work(5, "plan")),
        scope("commit", sleep(8)),
        work(2, "log"),
        **options,
    )


@pytest.fixture
def server():
    """Two queries of 45 and 65 ms, a backup of 50 ms, and 10 ms outside them."""
    return profile(
        "server",
        query(result="ok"),
        work(10, "idle"),
        phase("backup", 50, rows=7),
        query(40, result="error", tags={"cache": "miss"}),
    )


def inspect(path, *options):
    return dfprof_json("inspect", path, *options)


def outline(view):
    return [" " * row["depth"] + row["name"] for row in view["rows"]]


def named(view, name):
    return next(row for row in view["rows"] if row["name"] == name)


def converse(path, *commands, options=("--json",)):
    """The first view, and then each command's response."""
    out = dfprof(
        "inspect", path, "--interactive", *options, input="".join(f"{line}\n" for line in commands)
    ).stdout
    assert out.endswith(END)
    responses = out.split(END)[:-1]
    return [json.loads(text) if text and "--json" in options else text for text in responses]


def test_ranks_operations_then_phases_then_functions(server):
    view = inspect(server)
    assert outline(view) == [
        "query",
        " execute",
        "  scan",
        "   read_page",
        "  (own)",
        "   plan",
        " parse",
        "  lex",
        "   next_token",
        " commit",
        " (own)",
        "  log",
        "backup",
        " do_backup",
        "(unattributed)",
        " idle",
    ]
    assert view["shown"] == view["of"] == 16
    row = named(view, "query")
    assert (row["calls"], row["total_ns"], row["own_ns"]) == (2, 110 * MS, 4 * MS)
    assert (row["min_ns"], row["p50_ns"], row["max_ns"]) == (45 * MS, 45 * MS, 65 * MS)
    assert (row["self"], row["inclusive"]) == (4, 94)
    assert (named(view, "lex")["self"], named(view, "lex")["inclusive"]) == (8, 20)
    assert named(view, "(unattributed)")["total_ns"] is None


def test_text_has_the_same_rows_and_says_how_many(server):
    lines = dfprof("inspect", server, "--limit", "5").stdout.splitlines()
    ids = [line.split()[0] for line in lines if line.startswith(("semantic:", "function:"))]
    assert ids == [row["id"] for row in inspect(server, "--limit", "5")["rows"]]
    assert any(line.startswith("Showing 5 of 16 rows") for line in lines)
    assert next(line for line in lines if line.startswith("semantic:1 ")).split()[1:3] == ["110", "ms"]


def test_a_scope_without_samples_is_not_called_idle(server):
    assert named(inspect(server), "commit")["remarks"] == ["No native samples"]
    assert "commit [No native samples]" in dfprof("inspect", server).stdout


def test_every_id_opens_its_own_row(server):
    for row in inspect(server, "--all-frames")["rows"]:
        kind, number = row["id"].split(":", 1)
        opened = inspect(server, f"--{kind}", number)["opened"]
        assert [opened[key] for key in ("id", "name", "inclusive")] == [
            row["id"],
            row["name"],
            row["inclusive"],
        ]


def test_ids_survive_filters_and_sorting(server):
    ids = {row["name"]: row["id"] for row in inspect(server)["rows"] if row["name"] != "(own)"}
    for options in (("--sort", "name"), ("--result", "error"), ("--scope", "scan"), ("--filter", "page")):
        rows = [row for row in inspect(server, *options)["rows"] if row["name"] != "(own)"]
        assert rows and all(row["id"] == ids[row["name"]] for row in rows)


def test_a_scope_opens_by_name(server):
    assert inspect(server, "--semantic", "execute/scan")["path"] == "query/execute/scan"
    twins = profile("twins", scope("a", phase("x", 1)), scope("b", phase("x", 1)))
    assert (
        "semantic:2 (a/x), semantic:4 (b/x)" in dfprof("inspect", twins, "--semantic", "x", status=2).stderr
    )
    assert converse(twins, "open b", "open x")[2]["path"] == "b/x"


def test_chains_fold_unless_all_frames(server):
    folded = named(inspect(server), "read_page")
    assert folded["folded"] == 2
    assert outline(inspect(server, "--semantic", "scan", "--all-frames")) == [
        " main",
        "  scan",
        "   read_page",
    ]


def test_recursion_is_one_row_unless_all_frames():
    steps = (work(4, "f", "f", "f", "g"), work(2, "f", "g"), work(1, "f", "f"), work(3, "f", "f", "h", "f"))
    path = profile("recursive", scope("op", *steps))
    view = inspect(path, "--semantic", "op")
    assert [(row["depth"], row["name"], row["self"], row["inclusive"]) for row in view["rows"]] == [
        (1, "f", 1, 10),
        (2, "g", 6, 6),
        (2, "f", 3, 3),
    ]
    frames = inspect(path, "--semantic", "op", "--all-frames")["rows"]
    assert len(frames) == 8
    for row in frames:
        assert inspect(path, "--function", row["id"])["opened"]["name"] == row["name"]


def test_the_first_view_leaves_out_small_functions_unless_given_a_limit():
    path = profile("small", scope("op", work(99, "hot"), work(1, "cold")), phase("tiny", 1))
    assert outline(inspect(path)) == ["op", " main", "  hot", "tiny"]
    assert inspect(path)["of"] == inspect(path, "--limit", "30")["shown"] == 6
    assert [view["shown"] for view in converse(path, "open op", "root", "limit 30")] == [4, 3, 4, 6]


def test_depth_and_limit_bound_the_view(server):
    assert outline(inspect(server, "--depth", "0")) == ["query", "backup", "(unattributed)"]
    assert outline(inspect(server, "--semantic", "1", "--depth", "1")) == [
        " execute",
        " parse",
        " commit",
        " (own)",
    ]
    view = inspect(server, "--limit", "5")
    assert outline(view) == ["query", " execute", "  scan", "backup", "(unattributed)"]
    assert [row["hidden_children"] for row in view["rows"]] == [3, 1, 1, 1, 1]


@pytest.mark.parametrize(
    "key, order",
    [
        ("duration", "dcab"),
        ("inclusive-cpu", "cabd"),
        ("self-cpu", "abcd"),
        ("name", "abcd"),
        ("start", "cdab"),
        ("calls", "bcda"),
        ("rows", "dacb"),
    ],
)
def test_sorts_and_breaks_ties_by_id(key, order):
    path = profile(
        "sorts",
        scope("c", work(3), phase("inner", 17)),
        scope("d", sleep(30), rows=9),
        phase("a", 10, rows=1),
        phase("b", 5),
        phase("b", 5),
    )
    assert "".join(outline(inspect(path, "--depth", "0", "--sort", key))) == order
    assert "".join(outline(inspect(path, "--limit", "2", "--sort", key))) == order[:2]


def test_a_filter_keeps_the_path_to_each_match(server):
    assert outline(inspect(server, "--filter", "PAGE")) == ["query", " execute", "  scan", "   read_page"]
    assert outline(inspect(server, "--filter", "comm*")) == ["query", " commit"]
    assert inspect(server, "--filter", "nothing")["of"] == 0
    assert inspect(server, "--filter", os.fsdecode(b"\xff"))["filter"] == "\ufffd"


def test_a_match_shows_among_many_scopes():
    path = profile(
        "many", *(scope(f"op{i}", work(2, "outer", "needle"), work(1, "outer")) for i in range(40))
    )
    assert " needle" in outline(inspect(path, "--filter", "needle"))


def test_long_names_are_compacted():
    name = "std::vector<int> db::Table<std::pair<int, long> >::find<int>(char const*, int) const"
    path = profile("long", phase("op", 1), scope("find", work(5, name)))
    assert " db::Table<…>::find<…>" in outline(inspect(path))
    assert name in dfprof("inspect", path, "--full-symbols").stdout


def test_compacting_never_makes_another_name():
    names = {
        "non-virtual thunk to Foo::bar()": "non-virtual thunk to Foo::bar",
        "(anonymous namespace)::run(int)": "run",
        "void (anonymous namespace)::each<int>(int)": "each<…>",
        "decltype (f(1)) n::apply<F>(F&&)": "n::apply<…>",
        "bool std::operator< <char>(A, B)": "std::operator< <…>",
        "operator new(unsigned long)": "operator new",
        "Foo::operator()(int) const": "Foo::operator()",
        "main::{lambda(int)#1}::operator()(int) const": "main::{lambda(int)#1}::operator()",
        "<alloc::vec::Vec<T> as core::ops::Drop>::drop": "<alloc::vec::Vec<T> as core::ops::Drop>::drop",
        "net/http.(*conn).serve": "net/http.(*conn).serve",
        "example.org/shop/cart.(*Cart).Add": "cart.(*Cart).Add",
        "render:/srv/app/view.js": "render:/srv/app/view.js",
        "py::load config:/srv/my app/main.py": "py::load config:/srv/my app/main.py",
        "parse (lib/parser.js)": "parse (lib/parser.js)",
    }
    path = profile("names", *(work(20 - i, name) for i, name in enumerate(names)))
    assert [row["name"] for row in inspect(path, "--semantic", "1")["rows"][1:]] == list(names.values())


def test_columns_are_chosen_or_added(server):
    def headings(columns):
        return (
            dfprof("inspect", server, "--filter", "scan", "--columns", columns).stdout.splitlines()[0].split()
        )

    assert headings("p99,active,rows") == ["ID", "p99", "Active", "rows", "Name"]
    assert headings("+max")[1] == "Time" and headings("+max")[-2] == "Max"


def test_an_opened_scope_has_its_detail(server):
    detail = inspect(server, "--semantic", "query")["opened"]["detail"]
    assert {(each["result"], each["calls"]) for each in detail["results"]} == {("ok", 1), ("error", 1)}
    assert detail["tags"] == [{"key": "cache", "distinct": 1, "values": [{"value": "miss", "calls": 1}]}]
    assert [call["duration_ns"] for call in detail["slowest"]] == [65 * MS, 45 * MS]
    assert (
        sum(bar["count"] for bar in detail["histogram"])
        == sum(step["calls"] for step in detail["trend"])
        == 2
    )
    text = dfprof("inspect", server, "--semantic", "scan").stdout
    assert "rows 200 (3,333 a second)" in text and "slowest:4:1" in text


def test_a_slow_call_opens_with_its_own_phases_and_stacks(server):
    for place, scan_ms in ((1, 40), (2, 20)):
        view = inspect(server, "--slowest", f"1:{place}")
        assert view["opened"]["calls"] == 1
        assert named(view, "scan")["total_ns"] == scan_ms * MS
        assert named(view, "read_page")["inclusive"] == scan_ms


def test_percentiles_are_real_calls_and_leave_out_unclosed_ones():
    durations = list(range(1, 201))
    random.Random(1).shuffle(durations)
    path = profile(
        "spread", *(scope("op", sleep(ms)) for ms in durations), scope("op", sleep(999), unclosed=True)
    )
    row = inspect(path)["rows"][0]
    assert [row[f"{key}_ns"] // MS for key in ("min", "p50", "p95", "p99", "max")] == [1, 100, 190, 198, 200]
    assert (row["calls"], row["unclosed"]) == (201, 1) and "1 unclosed" in row["remarks"]


def test_a_program_without_markers_shows_its_functions():
    view = inspect(profile("plain", work(30, "hot"), work(10, "cold")))
    assert outline(view) == ["program", " main", "  hot", "  cold"]
    assert view["functions"][0]["name"] == "hot"


def test_markers_alone_have_times_and_no_sample_counts():
    path = profile("markers", query(), hz=0)
    assert [(row["self"], row["inclusive"]) for row in inspect(path)["rows"]] == [(None, None)] * 7
    assert "Samples" not in dfprof("inspect", path).stdout


def test_a_foreign_file_has_functions_at_the_top(tmp_path):
    (tmp_path / "x.folded").write_text("a;b 3\na;c 5\nd 1\n")
    view = inspect("x.folded")
    assert outline(view) == ["a", " c", " b", "d"]
    assert outline(converse("x.folded", f"open {named(view, 'c')['id']}", "up", "up")[3]) == outline(view)


@pytest.mark.parametrize(
    "options, cause",
    [
        (("--semantic", "99"), "no row semantic:99"),
        (("--function", "1:9999"), "no row function:1:9999"),
        (("--function", "7"), "neither an id"),
        (("--semantic", "99999999999"), "neither an id"),
        (("--slowest", "1:3"), "no call slowest:1:3"),
        (("--slowest", "1:0"), "no call"),
        (("--slowest", "1:1", "--semantic", "backup"), "not inside the call"),
        (("--semantic", "1", "--function", "1:2"), "cannot be combined"),
        (("--sort", "size"), "choose from duration"),
        (("--columns", "calls,"), "no column is called ''"),
        (("--limit", "-1"), "a whole number"),
        (("-", "--interactive"), "standard input"),
    ],
)
def test_bad_options_name_the_cause(server, options, cause):
    result = dfprof("inspect", server, *options, status=2)
    assert cause in result.stderr and not result.stdout


def random_steps(rng, depth):
    def step():
        kind = rng.random()
        if kind < 0.45 and depth < 3:
            return scope(rng.choice("abc"), *random_steps(rng, depth + 1))
        if kind < 0.55 and 0 < depth < 3:
            return thread("helper", *random_steps(rng, 3), enters=True)
        return work(rng.randint(1, 9), *rng.choices("fgh", k=rng.randint(0, 4)))

    return [step() for _ in range(rng.randint(3, 6))]


@pytest.mark.parametrize("seed", range(5))
def test_any_tree_adds_up_and_agrees_with_the_exports(seed):
    path = profile("random", scope("a", *random_steps(random.Random(seed), 1)), work(3, "f"))
    whole, exported = inspect(path, "--limit", "0", "--all-frames"), scopes(path)
    names = {None: []}
    for row in whole["rows"]:
        names[row["id"]] = names[row["parent"]] + [row["name"]]
        below = [child for child in whole["rows"] if child["parent"] == row["id"]]
        own = row["self"] if row["kind"] == "function" else 0
        assert row["inclusive"] == own + sum(child["inclusive"] for child in below)
        if row["kind"] in ("operation", "phase"):
            entry = exported["/".join(names[row["id"]])]
            assert all(row[key] == entry[key] for key in ("calls", "total_ns", "own_ns", "active_ns"))
    assert sum(row["self"] for row in whole["rows"] if row["kind"] == "function") == sum(
        n for _, n in stacks(path)
    )
    for limit in (1, 7, 20):
        view = inspect(path, "--limit", limit, "--all-frames")
        shown = {None, *(row["id"] for row in view["rows"])}
        assert (view["shown"], view["of"]) == (min(limit, whole["of"]), whole["of"])
        assert [row["id"] for row in view["rows"]] == [
            row["id"] for row in whole["rows"] if row["id"] in shown
        ]
        assert all(row["parent"] in shown for row in view["rows"])


def test_very_deep_stacks_stay_bounded(tmp_path):
    (tmp_path / "deep.folded").write_text(
        "".join(f"{';'.join('fg' * depth)} 1\n" for depth in range(1, 500, 5))
    )
    lines = dfprof("inspect", "deep.folded").stdout.splitlines()
    assert len(lines) < 50 and max(map(len, lines)) <= 120


# ---- --interactive ----


def test_a_session_moves_down_and_up(server):
    token = named(inspect(server), "next_token")["id"]
    views = converse(server, f"open {token}", "up", "up", "up", "up", "up", "open 1", "root")
    assert [view["opened"] and view["opened"]["name"] for view in views[:6]] == [
        None,
        "next_token",
        "lex",
        "parse",
        "query",
        None,
    ]
    assert [caller["name"] for caller in views[1]["callers"]] == ["lex", "main"]
    assert "root already" in views[6]["error"]
    assert views[8] == views[0]


def test_a_session_stays_in_one_call_until_it_leaves(server):
    views = converse(
        server, "open slowest:1:2", "open scan", "up", "up", "up", "open slowest:1:1", "open backup"
    )
    assert [(view["opened"]["name"], view["opened"]["total_ns"] // MS) for view in views[1:]] == [
        ("query", 45),
        ("scan", 20),
        ("execute", 25),
        ("query", 45),
        ("query", 110),
        ("query", 65),
        ("backup", 50),
    ]


def test_settings_last_until_changed(server):
    views = converse(
        server, "sort name", "limit 2", "filter page", "limit 0", "clear", "depth 0", "depth all"
    )
    assert outline(views[2]) == ["(unattributed)", "backup"]
    assert outline(views[4])[-1] == "   read_page"
    assert [views[i]["shown"] for i in (5, 6, 7)] == [16, 3, 16]


def test_a_bad_command_changes_nothing(server):
    bad = [
        "open 99",
        "open 1:9999",
        "open slowest:1:9",
        "open",
        "sort size",
        "limit x",
        "limit -1",
        "up 2",
        "filter",
        "frobnicate",
        "open " + "x" * 100_000,
    ]
    views = converse(server, "open query", "filter scan", *bad, "limit 30")
    assert all(set(view) == {"error", "remedy"} for view in views[3:-1])
    assert views[-1] == views[2]


def test_every_line_gets_an_ending_and_quit_stops(server):
    responses = converse(server, "help\r", "", "  bogus ", "quit", "help", options=())
    assert len(responses) == 5
    assert all(
        word in responses[1] for word in ("open", "up", "root", "sort", "filter", "clear", "limit", "quit")
    )
    assert responses[3].startswith("error: there is no command 'bogus'")


def read_until(descriptor, ending):
    text = b""
    while ending not in text:
        assert select.select([descriptor], [], [], 60)[0], text
        text += os.read(descriptor, 65536)
    return text.decode()


def test_each_response_is_flushed(server):
    with subprocess.Popen(
        [DFPROF, "inspect", server, "-i"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as child:
        read_until(child.stdout.fileno(), END.encode())
        child.stdin.write(b"open backup\n")
        assert "do_backup" in read_until(child.stdout.fileno(), END.encode())
    assert child.returncode == 0


def test_a_terminal_gets_colour_editing_and_history(server):
    leader, follower = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", "EDITRC": os.devnull}
    with subprocess.Popen(
        [DFPROF, "inspect", server, "-i"], stdin=follower, stdout=follower, env=environment
    ) as child:
        try:
            assert "\033[1m" in read_until(leader, b"dfprof> ")
            for keys in (b"pen backup\x01o\n", b"\x10\n"):  # Ctrl-A goes to the start, Ctrl-P back a line
                os.write(leader, keys)
                assert "do_backup" in read_until(leader, b"-- end --\r\ndfprof> ")
            os.write(leader, b"quit\n")
            assert child.wait(60) == 0
        finally:
            child.kill()
    os.close(leader)
    os.close(follower)


def test_rows_that_do_not_show_are_counted_as_if_they_did():
    run(BUILD / "bench/synthetic", "-o", "named.dfprofile", "--samples=3000", "--scopes=400", "--names=20")
    with open("cut.folded", "w") as out:
        out.write("[truncated];a;b 3\nmain;a;b;c 2\nmain;a;b;d 1\nmain;a;b 1\nmain;e;e;f 4\n")
    for path in ("named.dfprofile", "cut.folded"):
        whole = inspect(path, "--limit", "0")
        children = [row["parent"] for row in whole["rows"]]
        view = inspect(path, "--limit", "1")
        assert view["of"] == whole["shown"]
        assert view["rows"][0]["hidden_children"] == children.count(view["rows"][0]["id"])


@pytest.mark.unsanitized
def test_a_large_run_whose_samples_are_summed_gives_the_same_answer():
    run(BUILD / "bench/synthetic", "-o", "large.dfprofile", "--samples=6000000", "--scopes=4000",
        "--stacks=50000", "--waits=1")
    assert os.path.getsize("large.dfprofile") >= 16 << 20
    with open("large.dfprofile", "rb") as unsized:  # standard input is never summed
        assert dfprof_json("inspect", "-", stdin=unsized) == dfprof_json("inspect", "large.dfprofile")
