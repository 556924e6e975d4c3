"""The page for one run, in Chromium. Its figures are held against known ones, and against the terminal's."""

import shutil
import sys
from pathlib import Path

import pytest
from support import BUILD, ROOT, dfprof, dfprof_json, need, run
from support.browser import open_page
from support.capture import need_perf
from support.page import bars, every_tab, names, number, report, rows
from support.scripted import phase, profile, scope, sleep, thread, work
from test_report import with_source

HOSTILE = ["</script><img src=x onerror=alert(1)>", "<!-- \"a' & \\", "two\nlines", "\x1b[2J\u202eend",
           "__proto__"]
SCOPES = ".ranking .body .line:not(.function)"
SHOWN = [*HOSTILE[:2], "two\\x0alines", "\\x1b[2J\\u202eend", "__proto__"]


def synthetic(path, **sizes):
    run(BUILD / "bench/synthetic", "-o", path, *(f"--{name}={size}" for name, size in sizes.items()))
    return path


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    """40 queries of 10 ms, but for the last two, which spill for 30 ms more; then a backup on two threads."""
    def query(spill_ms):
        steps = work(4, "walk:10", "walk:11", "compare:20"), work(3, "walk:12"), work(spill_ms, "spill")
        return scope("query", phase("parse", 2), work(1, "glue"), scope("run", *steps), rows=5)

    backup = scope("backup", thread("copier", work(20, "copy"), enters=True), scope("wait", sleep(40)))
    path = tmp_path_factory.mktemp("known") / "known"
    return report(profile(path, *[query(0)] * 38, *[query(30)] * 2, backup))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    path = tmp_path_factory.mktemp("server") / "server"
    return synthetic(path, samples=20000, scopes=2000, stacks=500, waits=1)


def test_the_first_screen_has_quality_filter_sort_and_exact_figures(known):
    with open_page(known) as page:
        assert rows(page, SCOPES) == [
            ["query", "460 ms", "40.0 ms", "40", "10.0 ms", "40.0 ms", "460", "40"],
            ["run", "340 ms", "340 ms", "40", "7.00 ms", "37.0 ms", "340", "340"],
            ["parse", "80.0 ms", "80.0 ms", "40", "2.00 ms", "2.00 ms", "80", "80"],
            ["(own)", "40.0 ms", "40.0 ms", "", "", "", "40", "40"],
            ["backup", "40.0 ms", "0 ns", "1", "40.0 ms", "40.0 ms", "20", "20"],
            ["wait No native samples", "40.0 ms", "40.0 ms", "1", "40.0 ms", "40.0 ms", "0", "0"],
            ["(own)", "0 ns", "0 ns", "", "", "", "20", "20"]]
        for part in (".quality", "[type=search]", "[aria-label=Sort]", ".ranking"):
            box = page.box(part)
            assert 0 < box["top"] < box["bottom"] <= 720 and box["right"] <= 1280
        assert "100.0% attributed" in page.text(".quality")
        page.go("columns=Counters&sort=name")
        assert [row[0::3] for row in rows(page, ".line.scope.operation")] == [
            ["backup", "–"], ["query", "200"]]


def test_rows_open_by_keyboard_and_a_filter_keeps_the_path_and_a_link_keeps_both(known):
    with open_page(known) as page:
        assert names(page)[:5] == ["query", "run", "main", "walk", "spill"]
        page.click(".line:has(:text-is('main')) .toggle")
        page.click(".line:has(:text-is('run')) .toggle")
        assert names(page)[:3] == ["query", "run", "parse"]
        page.evaluate("document.querySelector('.ranking').focus()")
        for key in ("ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight", "Enter", "ArrowDown"):
            page.press(key)
        assert names(page)[:4] == ["query", "run", "main", "walk"]
        assert page.text("[aria-selected=true] .clip") == "walk"
        assert bars(page, "Callees")["compare"].startswith("160")
        page.press("/")
        page.fill(":focus", "COMPARE")
        assert names(page) == ["query", "run", "main", "walk", "compare"]
        assert page.texts("mark") == ["compare"]
        link = page.evaluate("location.hash.slice(1)")
    with open_page(known, link) as page:
        assert page.texts("mark") == ["compare"] and page.text("[aria-selected=true] .clip") == "walk"
        page.fill("[type=search]", "no such name")
        assert "Nothing matches" in page.text(".ranking")


def test_a_slow_call_is_explained_and_opens_with_its_own_phases_and_stacks(known):
    with open_page(known, "scope=1") as page:
        assert bars(page, "Why are the slow ones slow?") == {
            "spill": "+30.0 ms100.0%", "query/run": "+30.0 ms100.0%"}
        page.click("a:text('At 380 ms')")
        assert [[row[0], row[1], row[3], row[6]] for row in rows(page, SCOPES)] == [
            ["query", "40.0 ms", "1", "40"], ["run", "37.0 ms", "1", "37"], ["parse", "2.00 ms", "1", "2"],
            ["(own)", "1.00 ms", "", "1"]]
        assert bars(page, "Hottest functions")["spill"].startswith("30")
        page.back()
        assert rows(page)[0][1] == "460 ms"


def test_the_flame_graph_follows_the_scope_and_zooms_searches_and_inverts(known):
    with open_page(known, "tab=flame") as page:
        page.select("[aria-label=Scope]", "query / run")
        assert "340 samples" in page.text(".status")
        page.fill("[type=search]", "walk")
        assert page.text(".matched") == "82.4% matches"
        canvas = page.box("canvas")
        page.mouse("click", canvas["left"] + 5, canvas["top"] + 50)
        assert page.text(".status").startswith("walk\n280 samples, 82.4%; self 120 samples")
        page.click("text=Inverted")
        page.mouse("click", canvas["left"] + 5, canvas["top"] + 30)
        assert page.text(".status").startswith("compare\n160 samples")
        page.press("ArrowDown")
        assert page.text(".status").startswith("walk\n160 samples")
        page.press("Escape")
        assert page.text(".status").startswith("query / run")


def test_a_dragged_range_and_a_thread_give_what_the_terminal_gives(server):
    def check(page, *filters):
        model = dfprof_json("report", server, *filters)
        operations = {row[0]: (number(row[3]), number(row[6])) for row in rows(page, ".line.scope.operation")}
        assert operations == {row["name"]: (row["calls"], row["inclusive"])
                              for row in model["scopes"] if row["kind"] == "operation"}
        return model

    with open_page(report(server), "tab=timeline") as page:
        canvas = page.box("canvas")
        y = canvas["top"] + 30
        for step in (("move", 500, y), ("down",), ("move", 800, y), ("up",)):
            page.mouse(*step)
        chosen = dict(pair.split("=") for pair in page.evaluate("location.hash.slice(1)").split("&"))
        page.press("1")
        part = check(page, "--from", f"{chosen['from']}ns", "--to", f"{chosen['to']}ns")
        page.click(".chip")
        whole = check(page)
        assert 0.2 < part["quality"]["total"] / whole["quality"]["total"] < 0.4
        page.go("tab=threads")
        page.click("a:has-text('worker-3')")
        check(page, "--thread", "worker-3")


def test_the_timeline_opens_a_call_and_answers_to_keys_and_the_wheel(known):
    with open_page(known, "tab=timeline") as page:
        canvas = page.box("canvas")
        at_400_ms = canvas["left"] + 168 + (canvas["width"] - 168) * 400 / 500
        page.mouse("move", at_400_ms, canvas["top"] + 47)
        assert page.text(".tip").startswith("query / run\n37.0 ms")
        page.mouse("click", at_400_ms, canvas["top"] + 30)
        assert page.texts(".chip span") == ["One call, 40.0 ms"]
        page.click(".chip")
        page.evaluate("document.querySelector('.canvas').focus()")
        for key, shown in {"+": "125 ms – 375 ms", "ArrowRight": "188 ms – 438 ms", "Escape": ""}.items():
            page.press(key)
            assert page.text(".chip span") == shown
        page.press("+")
        page.mouse("move", at_400_ms, canvas["top"] + 30)
        page.mouse("wheel", -5000, 0)
        page.click(".chip:has-text('0 ms – 250 ms')")


def test_functions_callers_and_lines_are_the_terminal_s(server):
    model = dfprof_json("report", server)
    hottest, listing = model["functions"][0], model["lines"][0]
    callers = dfprof_json("top", server, "--callers", hottest["name"], "--limit", 5)["rows"]
    with open_page(report(server), "tab=calls") as page:
        assert f"Self\n{hottest['self']:,} samples" in page.text()
        assert f"Total\n{hottest['total']:,}" in page.text()
        shown = bars(page, "Callers")
        assert all(shown[row["name"]].startswith(f"{row['total']:,}") for row in callers)
        assert len(callers) == 5
        page.click("text=Source lines")
        lines = rows(page, ".source tbody tr")
        assert [(number(row[3]), number(row[0] or "0"), number(row[1])) for row in lines] == [
            (line["line"], line["self"], line["total"]) for line in listing["lines"]]
        assert rows(page, ".hottest")[0][3] == str(listing["hottest"]) and "--source" in page.text(".notice")


def test_source_text_is_highlighted_and_stays_text():
    with open_page(report(with_source("src"), "--source"), "tab=source") as page:
        assert page.text(".hottest .code") == "    return secret_sum(); /* <b> */hottest"
        assert page.texts(".hottest [class^=token]") == ["return", "secret_sum", "/* <b> */"]


def test_the_whole_graph_needs_graphviz_and_follows_the_scope(known):
    need("dot")
    with open_page(known, "tab=calls&graph=whole") as page:
        assert page.evaluate("document.querySelectorAll('.graph a').length") == 7
        page.select("[aria-label=Scope]", "query / parse")
        assert page.evaluate("[...document.querySelectorAll('.graph a')].map((box) => box.textContent)") == [
            "main0.0% self · 100.0%", "do_parse100.0% self · 100.0%"]
    without_dot = report(profile("small", phase("a", 5)), env={"PATH": "/nowhere"})
    with open_page(without_dot, "tab=calls&graph=whole") as page:
        assert "needs Graphviz" in page.text()


def test_waits_have_bars_a_flame_graph_and_thread_states(server):
    model = dfprof_json("report", server)
    commit = next(row for row in model["scopes"] if row["name"] == "commit")
    blocked = commit["waits"]["blocked_ns"]
    with open_page(report(server), f"scope={commit['id']}") as page:
        label = page.evaluate("document.querySelector('[aria-selected=true] .waits').ariaLabel")
        assert f"Blocked {blocked / 1e9:.2f} s ({100 * blocked / commit['active_ns']:.1f}%)" in label
        page.go(f"scope={commit['id']}&tab=waits&search=file: fsync")
        assert f"{blocked / 1e9:.2f} s" in page.text(".status") and page.text(".matched") == "100.0% matches"
        slowest = commit["detail"]["slowest"][0]
        page.go(f"tab=timeline&call={slowest['instance']}&thread={slowest['thread']}")
        canvas = page.box("canvas")
        page.mouse("move", canvas["right"] - 200, canvas["top"] + 10)
        assert "Blocked for" in page.text(".tip")


def test_hostile_names_stay_text_in_every_view():
    steps = [scope(name, thread(name, work(5, f"{name}:3"), enters=True), **{name: 1}) for name in HOSTILE]
    path = profile("hostile", *steps * 2, program=HOSTILE[0], command=HOSTILE[0],
                   custom={HOSTILE[0]: HOSTILE[1]})
    assert [row["name"] for row in dfprof_json("report", path)["scopes"]] == HOSTILE
    with open_page(report(path), "columns=Counters") as page:
        assert page.texts(".line.scope .clip") == SHOWN
        texts = every_tab(page)
        for tab in ("Call graph", "Source", "Durations", "Threads"):
            assert all(name in texts[tab] for name in SHOWN[1:]) and "</script><" in texts[tab], tab
        assert page.evaluate("document.querySelectorAll('img').length") == 0
    Path("bytes.folded").write_bytes(b"main;bad\xff\xfename 3\n")
    with open_page(report("bytes.folded")) as page:
        assert names(page) == ["bad\ufffd\ufffdname"]


def test_a_large_profile_is_thinned_says_so_and_keeps_exact_totals():
    path = synthetic("large", samples=450000, scopes=130000, stacks=200, threads=2)
    with open_page(report(path)) as page:
        model = page.evaluate("JSON.parse(document.getElementById('data').textContent).model.scopes")
        assert Path("large.html").stat().st_size < 10e6
        assert {row[0]: number(row[6]) for row in rows(page, ".line.scope.operation")} == {
            row["name"]: row["inclusive"] for row in model if row["kind"] == "operation"}
        page.go("from=1000000000&to=90000000000")
        assert "estimates" in page.text() and rows(page)[0][1] == "–"
        slowest = model[0]["detail"]["slowest"][0]
        page.go(f"call={slowest['instance']}")
        assert number(rows(page)[0][6]) == slowest["weight"] and "estimates" not in page.text()


def test_too_many_deep_stacks_are_merged_with_a_notice_and_exact_totals():
    deep = ";".join(["a", "b"] * 1000)
    Path("deep.folded").write_text(f"main;{deep};hot 1000000\n" + "".join(
        f"main;rare{i};{deep};hot 1\n" for i in range(220)))
    with open_page(report("deep.folded"), "tab=calls") as page:
        assert "[rare calls, merged]" in page.text(".notice") and "Self\n1,000,220 samples" in page.text()
        page.go("tab=flame&search=hot")
        assert "1,000,220 samples" in page.text(".status") and page.text(".matched") == "100.0% matches"


def test_scopes_past_the_model_s_limit_share_a_row_and_the_ranking_draws_only_what_is_in_sight():
    phases = [phase(f"p{i}", 2 if i < 1999 else 1) for i in range(2100)]
    path = profile("many", scope("all", *phases, work(7)))
    with open_page(report(path)) as page:
        assert len(names(page)) < 60
        page.evaluate("document.querySelector('.ranking').scrollTop = 1e6")
        assert rows(page, SCOPES)[-1][0::6] == ["(smaller scopes)", "101"]


@pytest.mark.parametrize("make", [
    lambda: profile("markers", phase("a", 5), phase("a", 7), hz=0),
    lambda: profile("unmarked", work(20, "f", "g"), complete=False),
    lambda: profile("empty"),
    lambda: shutil.copy(ROOT / "tests/data/imports/pprof/small.pprof", "."),
], ids=["markers", "unmarked", "empty", "pprof"])
def test_every_view_opens_on_a_sparse_profile_whatever_the_link_says(make):
    nonsense = "scope=77&call=x&fn=-1&zoom=%&weight=no&from=9&to=1&sort=?&theme=dark"
    with open_page(report(make()), nonsense) as page:
        assert "Capture quality" in every_tab(page)["Capture"]


def test_the_demo_s_own_report_opens_in_every_view():
    run(BUILD / "demo/dfprof-demo", "demo.dfprofile", "demo.html")
    operation = dfprof_json("report", "demo.dfprofile")["scopes"][0]
    with open_page("demo.html") as page:
        assert rows(page, ".line.scope.operation .name")[0][1] == operation["name"]
        assert {"Flame graph", "Timeline", "Call graph", "Source", "Durations"} <= every_tab(page).keys()


def test_recorded_counters_have_columns_and_a_missing_one_is_not_zero():
    need_perf()
    dfprof("record", "-o", "a.dfprofile", "--report", "a.html", "--waits", "--counters", "page-faults,cycles",
           "--", sys.executable, "-c", "bytearray(30_000_000)")
    model = dfprof_json("report", "a.dfprofile")
    with open_page("a.html", "columns=Counters") as page:
        shown = dict(zip(page.texts("[role=columnheader]"), rows(page, SCOPES)[0]))
        for name, events in model["scopes"][0]["events"].items():
            assert shown[name].lstrip("≈") == ("missing" if events is None else f"{events:,}")
        assert number(shown["page-faults"].lstrip("≈")) > 0 and "cycles" in shown
        texts = every_tab(page)
        assert "page-faults" in texts["Threads"] and "page-faults" in texts["Capture"]


def test_the_theme_and_the_help_answer_to_keys(known):
    background = "getComputedStyle(document.body).backgroundColor"
    with open_page(known) as page:
        light = page.evaluate(background)
        page.press("t")
        assert page.evaluate(background) != light and page.evaluate("location.hash") == "#theme=dark"
        page.press("?")
        assert "Recursion counts once" in page.text("dialog[open]")


def test_a_cut_page_says_so(known):
    Path("cut.html").write_text(Path(known).read_text()[:-500])
    with open_page(known) as page:
        with pytest.raises(AssertionError, match="JSON"):
            page.open(Path("cut.html").resolve().as_uri())
        assert "It needs a whole file" in page.text("body")
