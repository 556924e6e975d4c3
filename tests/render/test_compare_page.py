"""The page for several runs, in Chromium, held against what the C code says."""

import random
import re
from pathlib import Path

import pytest

from support import dfprof, dfprof_json
from support.browser import open_page
from support.scripted import job, phase, profile, scope, script, sleep, thread, work, write

UNITS_NS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}


def page_of(*runs, fragment=""):
    dfprof("report", *runs, "-o", "runs.html")
    return open_page("runs.html", fragment)


def rows(page, table="main table"):
    return page.evaluate(f"[...document.querySelectorAll('{table} tbody tr')]"
                         ".map((row) => [...row.cells].map((cell) => cell.innerText))")


def shown_ns(text):
    """What a cell of three significant digits can stand for."""
    if text == "–":
        return None
    number, unit = text.replace("−", "-").split()
    return pytest.approx(float(number) * UNITS_NS[unit], rel=0.0051, abs=1)


def shown_percent(text):
    number = float(re.sub("[±+,%]", "", text).replace("−", "-"))
    return pytest.approx(number, abs=0.51 if abs(number) >= 100 else 0.06)


def random_rank(rng, speeds):
    """Scopes with one call to many, steady and uneven, some interrupted, absent or never ended."""
    def calls(i, speed):
        for _ in range((1, 2, 4, 7, 10, 33)[i % 6]):
            ms = speed * (3 + i) * rng.gauss(1, 0.15 if i % 2 else 0.01) * (6 if rng.random() < 0.03 else 1)
            yield scope(f"p{i}", work(ms * 0.7, f"f{i}"), work(ms * 0.3, f"f{i}", "shared"),
                        scope("inner", sleep(i / 50)), unclosed=speed == 0.9)

    return scope("all", *(call for i, speed in enumerate(speeds) if speed for call in calls(i, speed)))


def marked(row):
    return row["verdict"] + ("" if row["confidence"] == "sure" else "?")


def check_scopes(page, expected):
    shown = {cells[0].split("\n")[0]: cells for cells in rows(page)}
    assert [abs(row["change_ns"]) for row in expected] == [
        shown_ns(cells[3].lstrip("−")) for cells in shown.values()]
    for row in expected:
        name, base, new, change, percent, noise, verdict, own, *_ = shown["/".join(row["path"])]
        assert (row["base_ns"], row["new_ns"], row["change_ns"], marked(row), row["own"]["change_ns"]) == (
            shown_ns(base), shown_ns(new), shown_ns(change), verdict, shown_ns(own)), name
        if row["base_ns"] and row["new_ns"]:
            assert row["change_percent"] == shown_percent(percent), name
            assert 100 * row["noise_ns"] / row["base_ns"] == shown_percent(noise), name
        below = name.split("\n")[1:]
        assert row["confidence"] == "sure" or below.pop() == row["reason"]
        assert [cause["change_ns"] for cause in row["functions"]] == [
            shown_ns(line.split(" in ")[0]) for line in below], name


def check_functions(page, expected):
    shown = {cells[0]: cells for cells in rows(page)}
    expected = [row for row in expected
                if row["own"]["base"] or row["own"]["new"] or row["verdict"] != "same"]
    assert sorted(shown) == sorted(row["name"] for row in expected)
    for row in expected:
        _, _, _, change, _, noise, verdict, totals, total_verdict = shown[row["name"]]
        own = row["own"]
        assert (own["change"], own["verdict"], row["verdict"]) == (shown_ns(change), verdict, total_verdict)
        assert [row["base"], row["new"]] == [shown_ns(total) for total in totals.split(" → ")]
        assert noise == "–" or 100 * own["noise"] / own["base"] == shown_percent(noise)


def test_the_browsers_figures_are_the_c_models():
    rng = random.Random(6)
    runs, verdicts, sources = [], set(), set()
    for number, (ranks, hz) in enumerate([(1, 1000), (1, 100), (3, 1000), (2, 1000)]):
        speeds = [rng.choice([0, 0.5, 0.9, 1, 1, 1, 1, 1.04, 1.08, 1.2, 1.2, 3]) for _ in range(24)]
        runs.append(job(f"run{number}", [random_rank(rng, speeds) for _ in range(ranks)], hz=hz))
    with page_of(*runs) as page:
        for base, new in (1, 2), (3, 1), (3, 4), (2, 4):
            expected = dfprof_json("diff", runs[base - 1], runs[new - 1])
            page.go(f"tab=scopes&base={base}&new={new}")
            check_scopes(page, expected["scopes"])
            page.go(f"tab=functions&base={base}&new={new}")
            check_functions(page, expected["functions"])
            page.go(f"base={base}&new={new}")
            assert page.texts(".halves .card:first-child .moved strong") == [
                "/".join(path) for way in ("slower", "faster") for path in expected["largest"][way]["scopes"]]
            verdicts |= {row["verdict"] for row in expected["scopes"]}
            sources |= {row["noise_from"] for row in expected["scopes"]}
    assert len(verdicts) == 5 and {"calls", "assumed"} <= sources


def test_groups_have_the_verdicts_of_diff():
    rng = random.Random(7)
    speeds = [[1] * 12, [rng.choice([0, 0.5, 1, 1, 1.08, 1.2]) for _ in range(12)]]
    for side, speed in zip(("old", "new"), speeds):
        write(script(f"{side}/{n}.dfprofile", random_rank(rng, speed)) for n in range(5))
    expected = dfprof_json("diff", "old", "--vs", "new")
    assert {"slower", "faster", "same", "same?", "gone"} <= {marked(row) for row in expected["scopes"]}
    with page_of("old", "--vs", "new") as page:
        assert page.text("h1") == "5 base runs against 5 new"
        assert page.texts(".runs .side") == ["base"] * 5 + ["new"] * 5
        assert "One run a side" not in page.text() and not page.texts("select")
        page.go("tab=scopes")
        check_scopes(page, expected["scopes"])
        page.go("tab=functions")
        check_functions(page, expected["functions"])


def test_one_run_against_one_has_the_caveat_of_diff():
    runs = profile("a", phase("p", 1000)), profile("b", phase("p", 1052))
    caveat = "One run a side cannot show how runs vary, so at least 5 % is taken as noise."
    assert caveat in dfprof("diff", *runs).stdout
    with page_of(*runs) as page:
        for tab in "overview", "scopes", "functions", "flame":
            page.go(f"tab={tab}")
            assert caveat in page.text(".notice")


def test_an_inconclusive_change_is_not_red():
    base = profile("a", phase("p", 1000), stats={"user_ns": 10**9, "machine_busy_ns": 10**9})
    new = profile("b", scope("p", work(1000, "do_p"), sleep(500)),
                  stats={"user_ns": 10**9, "machine_busy_ns": 3 * 10**9})
    with page_of(base, new) as page:
        assert "Inconclusive. " + dfprof_json("diff", base, new)["reason"] in page.text(".notice")
        assert "slower?" in page.text(".tiles") and not page.texts("main .bad")


def test_figures_of_ranks_say_whose_they_are():
    two = job("two", [phase("solve", 100)] * 2)
    four = job("four", [phase("solve", ms) for ms in (150, 40, 40, 40)])
    with page_of(two, four) as page:
        assert page.texts(".halves h2") == ["Scopes that moved, on the slowest rank",
                                            "Functions that moved, mean over the ranks"]
        assert [line.split()[1] for line in page.texts(".moved .row")] == ["+50.0%", "−32.5%"]
        page.go("tab=scopes")
        assert (page.texts("th")[-1], rows(page)[0][-1]) == ("Mean over the ranks", "100 ms → 67.5 ms")


def three_runs():
    return [profile(name, scope("query", phase("parse", 100), phase("execute", ms)), custom={"commit": name})
            for name, ms in (("a", 200), ("b", 300), ("c", 100))]


def test_any_two_runs_can_be_picked():
    with page_of(*three_runs()) as page:
        assert rows(page, ".matrix") == [["query", "300 ms", "+33.3%", "−33.3%"],
                                         ["query/execute", "200 ms", "+50.0%", "−50.0%"],
                                         ["query/parse", "100 ms", "0.0%", "0.0%"]]
        assert [cells[-1] for cells in rows(page, ".runs")] == ["a", "b", "c"]
        assert "300 ms → 200 ms" in page.text(".tiles")
        page.select("[aria-label='Base run']", "#2 b.dfprofile")
        assert "400 ms → 200 ms" in page.text(".tiles")
        page.click("[aria-label=Swap]")
        assert "200 ms → 400 ms" in page.text(".tiles")
        page.click(".matrix td.choice")
        assert "200 ms → 300 ms" in page.text(".tiles")


def test_the_flame_graph_is_coloured_by_absolute_change():
    def colour(page, across, depth):
        red, _, blue, _ = page.evaluate(f"""{{
            const graph = document.querySelector('.flame canvas');
            const pen = new OffscreenCanvas(1, 1).getContext('2d');
            pen.drawImage(graph, -graph.width * {across}, -{depth} * 20 - 2);
            [...pen.getImageData(0, 0, 1, 1).data];
        }}""")
        return "red" if red > blue + 40 else "blue" if blue > red + 40 else "grey"

    with page_of(*three_runs(), fragment="tab=flame&new=2") as page:
        assert [colour(page, across, 4) for across in (0.3, 0.9)] == ["red", "grey"]
        page.go("tab=flame&new=3")
        assert [colour(page, across, 4) for across in (0.3, 0.9)] == ["blue", "grey"]
        box = page.box(".flame canvas")
        page.mouse("move", box["left"] + 100, box["top"] + 90)
        assert page.text(".tip").startswith("do_execute\n200 ms → 100 ms: −100 ms (−50.0%), faster")


def test_scaling():
    runs = [job(f"run{i}", [phase("solve", ms)] * ranks, custom={"cells": ranks * 50, "grid": "fine"})
            for i, (ranks, ms) in enumerate([(2, 400), (4, 240), (4, 250), (4, 900), (16, 100)])]
    runs.append(job("broken", [phase("solve", 1), None, phase("solve", 1)]))
    with page_of(*runs, fragment="tab=scaling") as page:
        assert page.texts("[aria-label=Axis] button") == ["Ranks", "Threads", "cells"]
        assert rows(page)[:3] == [["Wall time", "2", "1", "400 ms", "1×", "100.0%"],
                                  ["Wall time", "4", "3", "250 ms", "1.6×", "80.0%"],
                                  ["Wall time", "16", "1", "100 ms", "4×", "50.0%"]]
        page.click("button:text-is('cells')")
        page.click("button:text-is('Weak')")
        assert rows(page)[1] == ["Wall time", "200", "3", "250 ms", "3.2×", "160.0%"]
        assert len(page.evaluate("[...document.querySelectorAll('.scaling .ideal')].map(() => 1)")) == 2


def test_scaling_keeps_a_phase_that_one_rank_lacks_and_shows_equal_curves():
    runs = [job(f"n{n}", [scope("step", phase("solve", 400 / n), *[phase("exchange", 20 * n)] * (n > 1))] * n)
            for n in (1, 2, 4)]
    with page_of(*runs, fragment="tab=scaling") as page:
        assert [cells[1:5] for cells in rows(page) if cells[0] == "step/exchange"] == [
            ["2", "1", "40.0 ms", "1×"], ["4", "1", "80.0 ms", "0.5×"]]
        assert "step/exchange is absent at ranks = 1" in page.text(".notice")
        lines = page.evaluate("""[...document.querySelector('.scaling').querySelectorAll('.curve polyline')]
            .map((line) => ['points', 'stroke-dasharray', 'stroke-dashoffset']
                .map((key) => line.getAttribute(key)))""")
        step, wall = lines[-2:]
        assert step[:2] == wall[:2] and wall[1] == "9 9" and (step[2], wall[2]) == ("-9", "0")


def test_a_missing_rank_is_said_wherever_it_matters():
    broken = job("broken", [phase("solve", 100), phase("solve", 100), None, phase("solve", 100)])
    with page_of(broken, fragment="tab=balance") as page:
        assert "missing rank 2, so these figures cover only the others" in page.text(".notice")
        page.go("")
        assert "1 warning" in page.text(".tiles")
    assert "missing rank 2, so these figures" in dfprof("inspect", broken).stdout
    whole = [job(f"n{n}", [phase("solve", 400 / n)] * n) for n in (1, 2)]
    with page_of(*whole, broken) as page:
        assert "broken is missing rank 2" in page.text(".notice") and not page.texts(".halves .good")
        page.go("tab=scaling")
        assert "broken is left out: it is missing rank 2" in page.text(".notice")


def test_a_click_on_a_rank_narrows_the_page_to_it():
    with page_of(job("run", [phase("solve", ms) for ms in (40, 50, 90, 60)]), fragment="tab=balance") as page:
        for target, rank, samples in (".matrix thead a", 0, 40), (".matrix td >> nth=2", 2, 90):
            page.go("tab=balance")
            page.click(target)
            assert f"rank {rank}" in page.text(".chip") and f"SAMPLES\n{samples}\n" in page.text(".tiles")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_pages_are_accessible(theme):
    runs = [job(f"n{len(times)}", [scope("step", phase("solve", ms), phase("mix", 300 - ms)) for ms in times])
            for times in ([200], [20, 30], [10, 10, 290, 10])]
    with page_of(*runs) as page:
        for tab in "overview", "scopes", "functions", "flame", "scaling":
            page.go(f"tab={tab}&theme={theme}")
            assert page.axe() == [], tab
    with page_of(runs[-1], fragment=f"tab=balance&theme={theme}") as page:
        assert page.axe() == []


def test_the_threads_axis_counts_those_that_work_side_by_side():
    runs = [profile(f"j{count}", work(2, "setup"), *[thread("worker", work(600 / count, "kernel"))] * count)
            for count in (1, 2, 4)]
    axes = dfprof_json("report", *runs)["scaling"]
    assert [(axis["name"], [point["x"] for point in axis["curves"][0]["points"]]) for axis in axes] == [
        ("threads", [1, 2, 4])]


def test_odd_runs_and_names_open_in_every_tab():
    name = "</script><img src=x onerror=alert(1)>"
    Path("counts.folded").write_text("main;f 3\n")
    runs = [profile(f"<b>{n}", phase(name, 50 * n), custom={name: n}, command=name * n) for n in (1, 2)]
    runs += [profile("markers", phase("p", 5), hz=0, complete=False), "counts.folded"]
    with page_of(*runs) as page:
        for base, new in (1, 2), (1, 3), (3, 3), (4, 1), (4, 4), (99, "x"):
            for tab in "overview", "scopes", "functions", "flame":
                page.go(f"tab={tab}&base={base}&new={new}")
                assert page.text() and not re.search("NaN|undefined|Infinity", page.text())
        page.go("tab=scaling")
        assert name in page.text() and not page.texts("main img, main b")
        page.go("new=3")
        assert "markers.dfprofile is incomplete" in page.text(".notice")


def test_privacy_options_reach_every_run():
    runs = [profile(f"secret-folder/{n}", phase("p", 5), host="secret-host", command="db secret-argument",
                    custom={"size": n}) for n in (1, 2)]
    assert "secret" not in dfprof("report", *runs, "--redact", "-o", "-").stdout
    listed = dfprof("report", *runs, "--metadata-keys", "size", "--json").stdout
    assert '"size"' in listed and "secret-host" not in listed and "secret-argument" not in listed


def test_a_page_holds_up_to_100_runs():
    runs = write(script(f"{n}.dfprofile", phase("p", 10 + n)) for n in range(101))
    assert "at most 100 runs" in dfprof("report", *runs, "-o", "runs.html", status=2).stderr
    with page_of(*runs[:100]) as page:
        assert "the base is always the first" in page.text()
        assert len(rows(page, ".runs")) == len(rows(page, ".matrix")[0]) - 1 == 100


@pytest.mark.parametrize("ranks", [4, 300])
def test_the_balance_of_one_job(ranks):
    times = [80 if rank == 2 else 40 for rank in range(ranks)]
    folder = job("run", [scope("step", scope("solve", work(ms, "relax:12"), cells=ms),
                               scope("exchange", work(90 - ms, "MPI_Barrier"))) for ms in times])
    with page_of(folder) as page:
        page.click("a:text-is('imbalanced')")
        assert {"Time imbalance", "Share in MPI", "Work imbalance"} <= set(page.texts(".runs th"))
        solve = next(cells for cells in rows(page, ".runs") if cells[0].strip() == "step/solve")
        assert (solve[3], solve[5]) == ("80.0 ms", "rank 2")
        assert 100 * (80 * ranks / sum(times) - 1) == shown_percent(solve[4])
        page.click(".runs a:text-is('step/solve')")
        left, top = page.evaluate(f"""{{
            const row = [...document.querySelectorAll('.card:last-child .matrix tr')]
                .find((each) => each.innerText.includes('relax'));
            row.scrollIntoView({{block: 'center'}});
            const box = row.cells[{3 if ranks == 4 else 1}].getBoundingClientRect();
            [box.left + box.width / 2, box.top + box.height / 2];
        }}""")
        page.mouse("move", left, top)
        assert page.text(".tip").startswith("program.c:12 relax, rank 2\n80: +")
        page.press("1")
        assert page.texts(".moved li")[0].split() == ["rank", "2", "80.0", "ms"]
