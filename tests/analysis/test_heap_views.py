"""The heap in each view and export, and what the findings say of it."""

import re
from pathlib import Path

import pytest

from support import dfprof, dfprof_json, info, need, run, scopes, stacks, weight
from support.crafted import MS
from support.heap_profiles import DISTANCE, KB, MB, Heap, service
from support.sql import each_engine, rows
from support.store import Store

LEAKED = 100 * 160 * KB


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    return service(tmp_path_factory.mktemp("heap") / "heap.dfprofile")


def findings(path, *options):
    """{kind: [sentence]}"""
    found = {}
    for finding in dfprof_json("inspect", path, *options)["findings"]:
        found.setdefault(finding["kind"], []).append("".join(part["text"] for part in finding["parts"]))
    return found


def named(table):
    return {row["name"]: row for row in table}


# ---- Margins ----

def test_every_view_gives_a_figure_the_same_margin(served):
    live = "--weight", "live"
    top = named(dfprof_json("top", served, *live)["rows"])["remember"]
    size, margin = top["total"], top["total_margin"]
    assert margin == pytest.approx(2 * (size * (DISTANCE - KB)) ** 0.5, rel=1e-3)
    assert abs(size - LEAKED) < margin
    figures = []
    for options in (), ("--invert",):
        branch = named(dfprof_json("tree", served, *live, *options)["rows"])["remember"]
        figures.append((branch["total"], branch["total_margin"]))
    line, = dfprof_json("annotate", served, "remember", *live)["functions"][0]["lines"]
    figures.append((line["total"], line["total_margin"]))
    ranked = dfprof_json("inspect", served, *live)["rows"]
    request = named(ranked)["request"]
    figures += [(row["inclusive"], row["inclusive_margin"])
                for row in ranked if row["scope"] == request["scope"]]
    figures.append((request["heap"]["live"]["bytes"], request["heap"]["live"]["margin"]))
    entry = scopes(served)["request"]
    figures.append((entry["live_bytes"], entry["margin_bytes"]["live"]))
    assert figures == [(size, pytest.approx(margin, rel=1e-3))] * 8
    thread, = dfprof_json("threads", served)["threads"]
    assert thread["heap"]["live"] == info(served)["heap"]["live"]
    shown = f"±{100 * margin / size:.0f} %"
    for view in ("top",), ("tree",), ("inspect",), ("annotate", "remember"), ("summary",):
        assert shown in dfprof(view[0], served, *view[1:], *live).stdout


def test_margins_hold_the_truth_19_times_in_20():
    heap = Heap()
    for site in range(200):
        heap.allocate(f"site{site}", 16 << site % 12, 30 * DISTANCE >> 4 + site % 12, 0, 900)
    table = dfprof_json("top", heap.save(), "--weight", "allocated", "--limit", "0")["rows"]
    assert len(table) == 200
    assert 180 <= sum(abs(row["self"] - 30 * DISTANCE) <= row["self_margin"] for row in table) < 200


def test_one_or_two_samples_are_rough_and_carry_no_finding():
    heap = Heap()
    for at in 100, 900:
        heap.block("main small", 16, at, weight=16 * DISTANCE)
    heap.block("main large", MB // 2, 500)
    shown = dfprof("top", heap.save(), "--weight", "live")
    assert re.search(r"2.00 MB +rough .* small\n.*512 KB +±0 % .* large", shown.stdout)
    assert "has 3 samples" in shown.stderr
    assert "roughly 2.50 MB live" in dfprof("info", "heap.dfprofile").stdout
    assert not [kind for kind in findings("heap.dfprofile") if kind.startswith("heap")]


def test_lost_samples_are_told():
    heap = Heap()
    heap.file.add("stat", name="lost_heap_samples", value=7)
    assert info(heap.save())["heap"]["lost"] == 7
    assert "7 heap samples did not fit" in dfprof("inspect", "heap.dfprofile").stdout


def test_inspect_sorts_by_the_heap(served):
    def operations(*options):
        return [row["name"]
                for row in dfprof_json("inspect", served, *options)["rows"] if row["kind"] == "operation"]

    assert operations("--sort", "peak") == ["export", "start-up", "request"]
    assert operations("--weight", "live") == ["start-up", "request", "export"]


# ---- Findings ----

def test_the_findings_of_a_service(served):
    found = findings(served)
    growth, = found["heap_growth"]
    assert "by request in xmalloc ← remember ← handle ← main grows steadily" in growth
    assert int(re.search(r"(\d+) KB for each of the 100 calls of request",
                         growth)[1]) == pytest.approx(160, rel=0.15)
    kept, = found["heap_kept"]
    assert "by start-up in xmalloc ← load_cache ← main" in kept and "has not grown since 99" in kept
    assert re.search(r"peaks at 24\d MB .* 8\d % is allocated by export in make_buffer",
                     found["heap_peak"][0])
    churn, = found["heap_churn"]
    assert churn.startswith("request/parse churns") and "about 64 B" in churn
    assert "in new_token ← parse" in churn
    assert re.search(r"They allocate more: 2\d\.\d MB .* against 2\.\d+ MB .* in sort_all",
                     found["slow_calls"][0])


def requests(allocate, load=None):
    """100 requests of 8 ms from 100 ms on. `allocate` gets each one's number, start and scope."""
    heap = Heap()
    if load:
        load(heap)
    for i in range(100):
        allocate(heap, i, 100 + 9 * i, heap.scope("request", 100 + 9 * i, 108 + 9 * i))
    return findings(heap.save())


def load_in_calls(heap):
    for ms in range(90):
        heap.block("main load", MB, ms + 0.5, scope=heap.scope("load one", ms, ms + 1))


@pytest.mark.parametrize("name, allocate, load", [
    ("a cache that fills", lambda heap, i, at, scope: i < 60 and heap.block("f", MB, at + 1, scope=scope),
     None),
    ("a cache that evicts", lambda heap, i, at, scope:
        heap.block("f", MB, at + 1, at + 181 if i < 80 else None, scope=scope), None),
    ("one large block", lambda heap, i, at,
     scope: i == 90 and heap.block("f", 99 * MB, at + 1, scope=scope), None),
    ("start-up in many calls", lambda *_: None, load_in_calls),
])
def test_what_is_not_a_leak(name, allocate, load):
    found = requests(allocate, load)
    assert "heap_growth" not in found and len(found["heap_kept"]) == 1, name
    assert ("1.00 MB for each of the 90 calls of load one" in found["heap_kept"][0]) == bool(load)


def test_a_leak_in_one_call_of_ten_behind_the_wrapper_of_a_larger_cache():
    def allocate(heap, i, at, scope):
        heap.block("main fill xmalloc" if i == 0 else "main use xmalloc", 500 * MB, at + 1,
                   at + 2 if i else None,
                   scope=scope)
        if i % 10 == 5:
            heap.block("main on_error xmalloc", MB, at + 3, scope=scope)

    growth, = requests(allocate)["heap_growth"]
    assert "xmalloc ← on_error" in growth and "by 10.0 MB" in growth
    assert "102 KB for each of the 100 calls" in growth


def test_a_leak_that_is_spread_over_many_places():
    def allocate(heap, i, at, scope):
        heap.block(f"main site{0 if i < 5 else i % 20}", 16, at + 1, weight=DISTANCE, scope=scope)

    growth, = requests(allocate)["heap_growth"]
    assert "by request in 20 places (most of all in site0 ← main) grows steadily, by 6.25 MB ±20 %" in growth


def test_growth_without_markers_goes_by_time_and_by_process():
    heap = Heap()
    heap.allocate("main cache", KB, 30000, 0, 300)
    heap.allocate("main leak", KB, 51200, 500, 1000)
    for i in range(20):
        heap.block("main compile", 8 * MB, 50 * i + 10, thread=heap.process(200 + i, 50 * i, 50 * i + 40))
    growth, = findings(heap.save())["heap_growth"]
    assert "in leak ← main" in growth
    assert float(re.search(r"([\d.]+) MB a second", growth)[1]) == pytest.approx(100, rel=0.1)


def test_growth_that_is_freed_at_the_exit_and_churn_beside_it():
    heap = Heap()
    heap.allocate("main log", KB, 51200, 0, 900, until=950)
    heap.allocate("main format", KB, 102400, 0, 900, life=0.01)
    heap.block("main spike", 100 * MB, 300, 400)
    found = findings(heap.save())
    growth, = found["heap_growth"]
    assert growth.startswith("Memory allocated in log ← main grows") and "freed by the end" in growth
    assert "100 % is in format ← main" in found["heap_churn"][0]


def test_slow_calls_that_allocate_no_more():
    heap = Heap(to_ms=2000)
    for i in range(40):
        heap.block("main f", MB, 50 * i, 50 * i + 1,
                   scope=heap.scope("query", 50 * i, 50 * i + (5 if i % 10 else 40)))
    assert "about the same or less: 1.00 MB each, against 1.00 MB" in findings(heap.save())["slow_calls"][0]


def test_what_the_heap_does_not_explain_of_the_resident_size():
    heap = Heap()
    heap.block("main f", 20 * MB, 100, scope=heap.scope("load", 0, 200))
    child = heap.process(200, 300, 600)
    for at, size, process in (50, 10, 1), (400, 70, child), (500, 130, 1), (700, 150, 1):
        heap.resident(at, size * MB, 5 * MB, process)
    assert info(heap.save())["heap"]["most_resident"] == {
        "time_ns": 500 * MS, "resident_bytes": 200 * MB, "heap_bytes": 20 * MB, "file_bytes": 10 * MB,
        "other_bytes": 170 * MB}
    assert "does not explain 180 MB (90 %)" in findings("heap.dfprofile")["heap_unexplained"][0]
    for options, expected in (("--pid", "100"), 125 * MB), (("--to", "450ms"),
                                                            50 * MB), (("--scope", "load"), None):
        assert dfprof_json("info", "heap.dfprofile",
                           *options)["heap"]["most_resident"]["other_bytes"] == expected


def test_memory_that_is_being_freed_at_the_exit_is_not_called_unexplained():
    heap = Heap()
    heap.block("main f", 90 * MB, 100, 950, scope=heap.scope("load", 0, 1000))
    heap.resident(900, 95 * MB, 5 * MB, 1)
    heap.resident(990, 96 * MB, 5 * MB, 1)
    assert info(heap.save())["heap"]["most_resident"]["other_bytes"] == MB
    assert "heap_unexplained" not in findings("heap.dfprofile")


# ---- Comparing ----

def test_a_budget_on_a_weight_of_the_heap_tests_bytes(served):
    leakier, again = service("leakier.dfprofile", 320 * KB, seed=2), service("again.dfprofile", seed=3)
    budget = "--fail-above", "20"
    diff = dfprof_json("diff", served, leakier, "--weight", "live", *budget, status=1)
    assert ["request"] in diff["gate"]["over"] and ["start-up"] not in diff["gate"]["over"]
    request = next(row for row in diff["heap"] if row["path"] == ["request"])
    assert (request["base"], request["verdict"]) == (scopes(served)["request"]["live_bytes"], "slower")
    assert named(diff["functions"])["remember"]["change"] == request["change"]
    assert re.search(r"request .* more\n", dfprof("diff", served, leakier, "--weight", "live").stdout)
    assert dfprof_json("diff", served, leakier, *budget)["heap"] is None
    dfprof("diff", served, leakier, "--weight", "live", "--scope", "start-up", *budget)
    for name in "allocated", "live", "peak":
        dfprof("diff", served, again, "--weight", name, *budget)
    dfprof("diff", served, again, "--weight", "live", "--fail-above", "3", "--strict", status=1)


def test_a_budget_catches_a_leak_from_nothing_but_not_one_sample():
    def leaking(path, *sizes):
        heap = Heap()
        query = heap.scope("query", 0, 500)
        for size in sizes:
            heap.block("main f", size, 100, weight=max(size, DISTANCE), scope=query)
        return heap.save(path)

    options = "--weight", "live", "--fail-above", "10"
    dfprof("diff", leaking("none.dfprofile"), leaking("large.dfprofile", 8 * MB), *options, status=1)
    assert dfprof_json("diff", "none.dfprofile", leaking("one.dfprofile", 16),
                       *options)["confidence"] == "inconclusive"


# ---- SQL and exports ----

@each_engine
def test_sql_has_the_blocks_and_the_resident_sizes(served, engine):
    totals = info(served)["heap"]
    sums = ", ".join(f"CAST(sum(weight) FILTER (WHERE {name}) AS BIGINT) AS {name}_bytes"
                     for name in ("allocated", "live", "peak"))
    assert rows(engine, f"SELECT {sums} FROM heap_blocks", served) == [
        tuple(totals[name]["bytes"] for name in ("allocated", "live", "peak"))]
    assert rows(engine, "SELECT path, leaf_func(stack_id), fate, b.end_ns - time_ns FROM heap_blocks b "
                        "JOIN scopes USING (scope_id) ORDER BY size DESC LIMIT 1", served) == [
        ("export", "make_buffer", "freed", 40 * MS)]
    assert rows(engine, "SELECT self FROM function_totals LIMIT 1", served, "--weight",
                "peak") == [(200 * MB,)]
    assert rows(engine, "SELECT max(bytes) FROM resident_sizes JOIN processes USING (process_id)",
                served) == [
        (290 * MB,)]


def test_pprof_has_the_four_sample_types_of_a_heap_profile(served):
    def pprof(*options):
        return run(need("go"), "tool", "pprof", *options, env={"HOME": Path.cwd()}).stdout

    def totals(path, *options):
        table = pprof("-top", "-nodefraction=0", *options, path)
        return {name: int(total)
                for total, name in re.findall(r"^ *\d+B? +\S+% +\S+% +(\d+)B? +\S+% +(.*)", table, re.M)}

    dfprof("export", served, "--weight", "live", "-o", "heap.pprof")
    dfprof("export", served, "-o", "all.pprof")
    assert "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes[dflt]\n" in pprof(
        "-raw", "heap.pprof")
    live, allocated = stacks(served, "--weight", "live"), stacks(served, "--weight", "allocated")
    assert totals("heap.pprof", "-unit=byte")["remember"] == weight(live, "remember")
    assert totals("all.pprof", "-unit=byte", "-alloc_space")["handle"] == weight(allocated, "handle")
    assert totals("all.pprof", "-inuse_objects")["remember"] == weight(live, "remember") // KB
    objects = totals("heap.pprof", "-alloc_objects")
    assert (objects["sort_all"], objects["new_token"]) == (4, weight(allocated, "new_token") // 64)
    assert stacks("all.pprof", "--weight", "peak") == stacks(served, "--weight", "peak")


@pytest.mark.parametrize("protocol", ["--pyroscope", "--otlp"])
def test_a_store_gets_allocated_and_live_bytes(served, protocol):
    Path("copy.dfprofile").write_bytes(served.read_bytes())
    with Store() as store:
        dfprof("push", "copy.dfprofile", protocol, store.url)
    totals = info(served)["heap"]
    assert {profile.type for profile in store.profiles if "bytes" in profile.type} == {
        "alloc_space/bytes", "inuse_space/bytes"}
    for kind, name in ("alloc_space/bytes", "allocated"), ("inuse_space/bytes", "live"):
        assert sum(store.weights(kind).values()) == totals[name]["bytes"]
