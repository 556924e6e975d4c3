"""A bad reference costs the samples that depend on it, and a name is never taken for syntax."""

import json
import random
from pathlib import Path

import pytest

from support import dfprof, dfprof_json, need, run, scopes, stacks
from support.foreign import (FILES, GO_STATUS, PROC_STATUS, delta_funnel, folded, go_generation, message,
                             pprof, self_weights)
from support.sql import rows


def changed(name, old, new):
    content = (FILES / name).read_bytes()
    assert old.encode() in content
    return content.replace(old.encode(), new.encode(), 1)


def saved(content):
    Path("p").write_bytes(content if isinstance(content, bytes) else content.encode())
    return "p"


def pprof_with(*fields):
    """Five samples in f, and the fields."""
    return pprof((5, message((1, 1), (2, 3))), (4, message((1, 1), (4, message((1, 1))))),
                 (2, message((1, 1), (2, 5))), *fields, strings=["f"])


IN_LOCATION_2 = (2, message((1, 2), (1, 1), (2, 1)))
FIREFOX, SPEEDSCOPE = "firefox/per-thread-v49.json", "speedscope/mixed.json"
GO = b"go 1.23 trace\0\0\0" + go_generation(
    1, 1000, {100: [(PROC_STATUS, 1, 0, 1), (GO_STATUS, 1, 1, 100, 2)]},
    [(1050, 100, 0, 1, 2), (1060, 100, 0, 1, 9)])
BAD = {
    "location 2": (pprof_with(IN_LOCATION_2), {"f": 5}),
    "function 9": (pprof_with(IN_LOCATION_2, (4, message((1, 2), (4, message((1, 9)))))), {"f": 5}),
    "mapping 9": (pprof_with(IN_LOCATION_2, (4, message((1, 2), (2, 9)))), {"f": 5}),
    "string 99": (pprof_with((2, message((1, 1), (2, 1), (3, message((1, 99)))))), {"f": 5}),
    "stack 2": (changed(FIREFOX, "[null, 0, 1, 0]", "[null, 2, 1, 0]"), {"0x1a40": 2}),
    "frame '7'": (changed(SPEEDSCOPE, "[0, 2]]", "[0, 7]]"), {"main": 40, "parse": 310}),
    "which is its own caller": (changed("chrome/samples.json", '{"name": "main"}',
                                        '{"name": "main", "parent": "b"}'), {"draw": 3}),
    "node 77": (changed("cpuprofile/small.cpuprofile", "[7, 7,", "[7, 77,"),
                {"serve": 1, "(anonymous):4": 2}),
    "stack 9": (GO, {"main.work": 1}),
}


@pytest.mark.parametrize("cause", BAD)
def test_the_other_samples_are_kept(cause):
    content, kept = BAD[cause]
    assert self_weights(saved(content)) == kept
    told = dfprof("top", "p").stderr
    assert "were left out" in told and cause in told


def test_what_can_stay_without_a_name_does():
    assert self_weights(saved("events: Ir\nfn=(1) main\n1 5\nfn=(8)\n1 2\n")) == {"main": 5, "[unknown]": 2}
    assert "function (8) in line 4" in dfprof("top", "p").stderr
    assert sum(folded(saved(changed(SPEEDSCOPE, '"O", "frame": 1', '"O", "frame": 9'))).values()) == 2350
    saved(delta_funnel([(1, None, "a", 0, 1, 5)], [(1, 1, None, "f", 3), (1, 2, 7, "g", 2)]))
    assert folded("p") == {"f": 3, "[no stack]": 2}


@pytest.mark.parametrize("fields", ["fields", "data"])
def test_marker_fields_follow_the_schema_and_their_own_threads_strings(fields):
    def thread(table, **more):
        return {"stringArray": ["query", table], "samples": {},
                "markers": {"name": [0], "startTime": [1], "endTime": [2], "phase": [1],
                            "data": [{"type": "Query", "table": 1, "rows": 1, **more}]}}

    formats = {"table": "unique-string", "rows": "integer", "flow": "flow-id", "keys": "list"}
    schema = [{"name": "Query", fields: [{"key": key, "format": kind} for key, kind in formats.items()]}]
    saved(json.dumps({"meta": {"preprocessedProfileVersion": 49, "markerSchema": schema},
                      "threads": [thread("users", flow=0, keys=["a", 2]), thread("orders", flow=99)]}))
    assert scopes("p")["query"]["tags"] == {"type": {"Query": 2}, "table": {"users": 1, "orders": 1},
                                            "rows": {"1": 2}, "flow": {"query": 1}, "keys": {"a, 2": 1}}
    assert "string 99" in dfprof("info", "p").stderr


# ---- Names in text ----

THREADS = ["#1", "# main", "a 1 2.5: b", '{"a"}', "[]", "events: x", "PERFILE2", "ab\ncd", "a\rb",
           "dead beef", "x [001]", "1/2", "heap profile:", "a;b 3"]
FUNCTIONS = ["job 12 3.5: run", "#hash", "get: value", "a\rb", "f (x)", "1 2.000000: cycles:"]


@pytest.mark.parametrize("first", range(len(THREADS)))
def test_any_thread_or_function_in_perf_script(first):
    threads = THREADS[first:] + THREADS[:first]
    if "\n" in threads[0]:  # what comes before the first sample may as well be a title
        threads.reverse()
    saved("".join(f"{name} {n + 1} 7.00000{n % 10}: 1 cycles: \n"
                  f"\t  10 {FUNCTIONS[n % len(FUNCTIONS)]}+0x1 (/app)\n"
                  "\t  20 main+0x2 (/app)\n\n" for n, name in enumerate(threads)))
    assert rows("sqlite", "SELECT threads.name, functions.name, (SELECT count(*) FROM stack_frames f WHERE "
                "f.stack_id = samples.stack_id) FROM samples JOIN threads USING (thread_id) JOIN functions "
                "USING (function_id) ORDER BY tid", "p") == \
        [(name, FUNCTIONS[n % len(FUNCTIONS)], 2) for n, name in enumerate(threads)]
    assert "skipped" not in dfprof("info", "p").stderr


@pytest.mark.parametrize("root",
                         ["# main", "// x", '{"a"}', "[]", "events: x", "a 1 2.5: b", "PERFILE2", "a\rb"])
def test_any_root_in_folded_stacks(root):
    saved(f"# made by a tool; version 2\n{root};f 3\nmain;g 1\n".split("\n", root == "PERFILE2")[-1])
    assert rows("sqlite", "SELECT name FROM functions", "p") == [(root,), ("f",), ("main",), ("g",)]


def of_stacks(all_stacks):
    """A profile in which stack n weighs n + 1."""
    names = sorted({name for stack in all_stacks for name in stack})
    return saved(json.dumps({"shared": {"frames": [{"name": name} for name in names]}, "profiles": [{
        "type": "sampled", "samples": [[names.index(name) for name in stack] for stack in all_stacks],
        "weights": list(range(1, len(all_stacks) + 1))}]}))


@pytest.mark.parametrize("name", ["folded", "callgrind"])
def test_written_names_never_join(name):
    chance = random.Random(2)
    parts = ["a", ";", ":", " ", "#", "_", "\n", "\\x0a", "1", "(2)", "//", "\t", "\\x20"]
    names = sorted({"".join(chance.choices(parts, k=chance.randint(1, 3))) for _ in range(1500)})
    dfprof("export", of_stacks([[name] for name in names] + [["main", "f"]]), "-f", name, "-o", "written")
    found = dfprof_json("top", "written", "-n", 0)["rows"]
    assert sorted(row["self"] for row in found if row["self"]) == list(range(1, len(names) + 2))


def test_flamegraph_pl_takes_no_name_for_a_count():
    dfprof("export", of_stacks([["pool 2", "worker 12"], ["pool 2", "a;b"]]), "-o", "out.folded")
    assert stacks("out.folded") == [(["pool 2", "a:b"], 2), (["pool 2", "worker_12"], 1)]
    drawn = run(need("perl"), "/usr/share/perl5/Devel/NYTProf/flamegraph.pl", "out.folded")
    assert "all (3 samples" in drawn.stdout
