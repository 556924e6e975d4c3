"""One selection drives every tile, table and panel of the page, and lives in its URL."""

import re
from pathlib import Path

import pytest
from support import BUILD, dfprof, dfprof_json, host, need, run
from support.browser import open_page
from support.machine import need_perf
from support.page import bars, every_tab, facts, names, number, queries, report, rows, tiles
from support.scripted import job, phase, profile, scope, work

pytestmark = pytest.mark.unsanitized

SELECTED = "[aria-selected=true] .name > .clip"
FOCUS = "[document.activeElement.tagName, document.activeElement.innerText]"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    return report(queries(tmp_path_factory.mktemp("queries") / "queries"))


@pytest.fixture(scope="module")
def lookups(tmp_path_factory):
    need_perf()
    path = tmp_path_factory.mktemp("lookups") / "lookups.dfprofile"
    dfprof("record", "--waits", "-o", path, "--", host("lookups.c"))
    return path


def folded(**weights):
    Path("stacks.folded").write_text("".join(f"main;{name} {weight}\n" for name, weight in weights.items()))
    return report("stacks.folded")


def click_frame(page, share, depth):
    canvas = page.box("canvas")
    page.mouse("click", canvas["left"] + canvas["width"] * share, canvas["top"] + 10 + 20 * depth)


def test_one_call_has_its_own_tiles_waits_and_ledger(served):
    with open_page(served, "scope=1") as page:
        page.click("a:text('At 100 ms')")
        assert tiles(page) == {"TIME": "302 ms", "RUNNING": "302 ms", "RUNNABLE": "0 ns", "BLOCKED": "0 ns",
                               "SAMPLES": "302"}
        assert page.text(".tile.selected").split("\n")[1:] == ["query", "One call, 302 ms"]
        assert "Running 302 ms" in page.evaluate("document.querySelector('.line .waits').ariaLabel")
        assert bars(page, "Why was this call slow?")["rebuild_index"] == "+300 ms100.0%"
        page.back()
        page.click("a:text('At 540 ms')")
        assert (tiles(page)["RUNNING"], tiles(page)["BLOCKED"]) == ("2.00 ms", "500 ms")
        assert bars(page, "Why was this call slow?")["futex_wait, from take_lock"] == "+500 ms100.0%"
        assert page.text(".ledger .legend") == "Blocked 100.0%"
        assert bars(page, "Running and waiting") == {"futex_wait from take_lock lock: futex": "500 ms99.6%"}
        page.click(".ledger a:has-text('take_lock')")
        assert facts(page)["Total"] == "500 ms, 100.0%" and "One call, 502 ms" in page.texts(".chip span")


def test_slow_calls_have_a_ledger_for_each_cause_and_the_hotspot_is_the_model_s(served):
    with open_page(served) as page:
        assert "futex_wait, from take_lock" in page.text(".card:has(h2:text-is('Hotspots')) li >> nth=0")
        page.go("scope=1")
        assert page.texts(".ledger .legend") == ["Blocked 100.0%", "Running 100.0%"]
        page.click("text=Open this call")
        assert tiles(page)["TIME"] == "502 ms"


def test_an_ordinary_call_from_the_timeline_has_its_tags_result_and_counters(served):
    with open_page(served, "tab=timeline&from=1190000000&to=1200000000") as page:
        canvas = page.box("canvas")
        page.mouse("click", canvas["right"] - 40, canvas["top"] + 30)
        page.press("1")
        shown = facts(page)
        assert (shown["id"], shown["table"], shown["Result"]) == ("199", "orders", "error")
        assert shown["rows"].startswith("199 ") and page.texts(".side .badge.bad") == ["error"]
        assert bars(page, "Where its time went")["query/scan"] == "2.00 ms100.0%"


def test_a_range_narrows_the_tiles_tags_durations_waits_and_threads(served):
    with open_page(served, "scope=1&from=1000&to=19000000") as page:
        assert (tiles(page)["CALLS"], tiles(page)["BLOCKED"], tiles(page)["SAMPLES"]) == ("10", "0 ns", "19")
        assert facts(page)["Results"].split() == ["ok", "10"] and facts(page)["rows"].startswith("45 ")
        assert set(bars(page, "Slowest calls").values()) == {"2.00 ms"}
        texts = every_tab(page)
        assert "CALLS\n10\n" in texts["Durations"] and "10 calls" in texts["Durations"]
        assert "500 ms" not in texts["Waits"] + texts["Threads"] and "\t19\t" in texts["Threads"]


def test_a_rank_narrows_the_page():
    ranks = job("job", [scope("step", phase("solve", ms)) for ms in (10, 30, 20)])
    with open_page(report(ranks), "scope=1") as page:
        assert tiles(page)["SAMPLES"] == "60"
        for rank, samples in enumerate(["10", "30"]):
            page.go(f"scope=1&rank={rank}")
            assert tiles(page) == {"TIME": f"{samples}.0 ms", "SAMPLES": samples}
            assert page.texts(".chip span") == [f"rank {rank}"]


def test_zooming_out_from_a_call_stops_at_the_whole_capture(served):
    with open_page(served, "scope=1") as page:
        page.click("a:text('At 540 ms')")
        page.press("3")
        widths = []
        for _ in range(5):
            page.click("[aria-label^='Zoom out']")
            widths.append(page.evaluate("parseFloat(document.querySelector('.place i').style.width)"))
        assert widths[0] < 100 and widths[1:] == [100] * 4
        assert page.texts(".chip span") == ["One call, 502 ms"]


def test_the_selected_row_and_the_panel_agree(served):
    with open_page(served) as page:
        page.click(".line:has(:text-is('scan_rows'))")
        assert page.text(SELECTED) == page.text(".side h2 >> nth=0") == "scan_rows"
        page.click("text=Callers and callees")
        page.click(".list a:text-is('main')")
        page.press("1")
        assert page.text(SELECTED) == page.text(".side h2 >> nth=0") == "main"
        page.click(".line:has(:text-is('(own)')) .number")
        assert (page.text(SELECTED), page.text(".side h2 >> nth=0")) == ("(own)", "query (own)")
        assert tiles(page) == {"OWN TIME": "800 ms", "RUNNING": "300 ms", "RUNNABLE": "0 ns",
                               "BLOCKED": "500 ms", "SAMPLES": "300"}
        assert list(bars(page, "Hottest functions")) == ["rebuild_index"]
        page.press("2")
        assert page.text(".status").startswith("query (own)\n300 samples")


def test_a_finding_about_waits_opens_in_the_blocked_weight_with_its_lines(lookups):
    with open_page(report(lookups)) as page:
        page.evaluate("document.querySelector('details')?.setAttribute('open', '')")
        page.evaluate("[...document.querySelectorAll('.findings a')]"
                      ".find((link) => link.innerText.includes('wal_flush')).focus()")
        page.press("Enter")
        assert page.evaluate("document.activeElement.closest('main') !== null")
        assert page.evaluate("document.querySelector('[aria-label=Weight]').value") == "blocked"
        assert 390 <= float(facts(page)["Total"].split(" ms")[0]) < 1000
        page.click("text=Source lines")
        assert len(rows(page, ".source tbody tr")) == 1
        page.select("[aria-label=Weight]", "cpu")
        assert "-g" not in page.text()


def test_a_function_outside_the_weight_says_where_it_is(served):
    with open_page(served, "tab=calls&weight=blocked") as page:
        page.click(".list a:text-is('take_lock')")
        page.select("[aria-label=Weight]", "cpu")
        page.click("text=Source lines")
        assert page.text(".empty") == "It is in no “cpu” stack of this selection. It has 500 ms blocked."


def test_a_phase_of_a_call_shows_its_own_start():
    steps = [scope("lookup", phase("parse", 3), phase("fetch", ms)) for ms in (1, 200, 1)]
    with open_page(report(profile("lookups", *steps)), "scope=1") as page:
        page.click("a:text('At 4 ms')")
        assert facts(page)["Began"].startswith("4.000 ms")
        page.click(".line:has(:text-is('fetch')) .number")
        assert facts(page)["Began"].startswith("7.000 ms") and tiles(page)["TIME"] == "200 ms"


def test_back_undoes_a_zoom_and_the_other_views_follow_the_frame():
    with open_page(folded(hot=70, warm=30)) as page:
        page.press("2")
        click_frame(page, 0.9, 2)
        assert page.text(".status strong") == "warm"
        page.press("1")
        assert page.text(SELECTED) == "warm"
        page.back()
        page.back()
        assert page.text("[aria-current]") == "Flame graph" and page.text(".status strong") == "All samples"


def test_frames_too_small_to_draw_share_a_box_that_opens():
    with open_page(folded(hot=13400, **{f"tiny{i}": 1 for i in range(4000)}),
                   "tab=flame&mode=inverted") as page:
        click_frame(page, 0.995, 1)
        assert page.text(".status").startswith("4,000 small frames\n23.0%")
        click_frame(page, 0.995, 2)
        click_frame(page, 0.995, 3)
        assert re.match(r"tiny\d+\n1 sample", page.text(".status"))


def test_a_name_is_found_as_it_is_shown():
    whole_name = "void std::__unguarded_partition<int*, Less>(int*, int*)"
    with open_page(folded(**{whole_name: 30, "other": 70})) as page:
        shown = next(name for name in names(page) if "partition" in name)
        assert "…" in shown
        page.fill("[type=search]", shown)
        assert page.texts("mark") == [shown]
        page.go("tab=flame")
        page.fill("[type=search]", shown)
        assert page.text(".matched") == "30.0% matches"
        page.go("tab=calls")
        page.fill("[type=search]", shown)
        assert page.texts(".list a") == [shown]


def test_the_list_of_functions_keeps_its_order_length_place_and_focus():
    with open_page(folded(**{f"f{i}": 1000 - i for i in range(300)}), "tab=calls") as page:
        page.click("th button:text('Total')")
        page.click("text=Show more")
        before = page.texts(".list a")
        assert before[:2] == ["main", "f0"] and len(before) == 301
        page.evaluate("[...document.querySelectorAll('.list a')][200].focus()")
        top = page.evaluate("document.querySelector('.list .table').scrollTop")
        page.press("Enter")
        assert page.texts(".list a") == before and page.text(".side h2 >> nth=0") == "f199"
        assert page.evaluate("document.querySelector('.list .table').scrollTop") == top > 0
        assert page.evaluate(FOCUS) == ["A", "f199"]


def test_the_whole_graph_joins_own_code_across_a_library():
    need("dot")
    path = profile("sorts", work(50, "rank", "qsort@/usr/lib/libc.so.6", "compare"))
    with open_page(report(path), "tab=calls&graph=whole&own-code=1") as page:
        count = "document.querySelectorAll('.graph {}').length".format
        assert (page.evaluate(count("a")), page.evaluate(count("path"))) == (3, 2)


def test_the_switches_give_what_the_terminal_s_options_give():
    need_perf()
    run(BUILD / "demo/dfprof-demo", "demo.dfprofile", "demo.html")
    seen = []
    with open_page("demo.html", "tab=calls&function-rows=1000") as page:
        for switch, options in [("Own code", ["--own-code"]),
                                ("Fold inlined", ["--own-code", "--fold-inlined"]),
                                ("Own code", ["--fold-inlined"])]:
            page.click(f"[role=switch]:text('{switch}')")
            shown = page.evaluate(
                "[...document.querySelectorAll('.list tbody tr')].map(({cells}) => "
                "[cells[0].innerText, cells[1].firstChild.title, cells[2].firstChild.title])")
            top = dfprof_json("top", "demo.dfprofile", "--limit", 0, *options)["rows"]
            seen.append(sorted((row["name"], row["self"], row["total"]) for row in top))
            assert sorted((name, number(own), number(total)) for name, own, total in shown) == seen[-1]
    assert seen[0] != seen[1] != seen[2]
