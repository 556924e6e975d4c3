"""Which blocks count as allocated, live and at the peak, under every filter and merge. The blocks here stand
only for themselves, so every figure is exact."""

import os
import random
from collections import Counter
from pathlib import Path

import pytest

from support import dfprof, dfprof_json, dfprofile, info, scopes, stacks
from support.crafted import MS, compute, recording
from support.heap_profiles import MB, UNKNOWN, Heap


def megabytes(path, name, *options):
    """{leaf: MB}"""
    found = Counter()
    for stack, size in stacks(path, "--weight", name, *options):
        found[stack[-1]] += size / MB
    return found


def weights(path, *options):
    return tuple(megabytes(path, name, *options) for name in ("allocated", "live", "peak"))


def story(path="story.dfprofile", **options):
    """The sizes are powers of two. The heap is highest from 300 to 400 ms."""
    heap = Heap(user="ada", host="hal9000")
    worker = heap.file.add("thread", process=1, tid=101, name="worker")
    load, query = heap.scope("load", 0, 100), heap.scope("query", 200, 600)
    heap.file.add("tag", scope=query, key="table", value="users")
    sort = heap.scope("sort", 250, 450, parent=query)
    heap.block("main cache", 1 * MB, 10, scope=load)
    heap.block("main scratch", 2 * MB, 20, 90, scope=load)
    rows = heap.block("main query rows", 4 * MB, 210, scope=query)
    heap.block("main query buffer", 32 * MB, 300, 400, scope=sort)
    heap.file.flush()
    heap.block("work result", 8 * MB, 500, scope=query, thread=worker)
    heap.block("main late", 16 * MB, 700, 800)
    heap.end(rows, 550)
    heap.end(999, 560)  # of a block that the file lacks
    return heap.save(path, **options)


STORY = ({"cache": 1, "scratch": 2, "rows": 4, "buffer": 32, "result": 8, "late": 16},
         {"cache": 1, "result": 8}, {"cache": 1, "rows": 4, "buffer": 32})


@pytest.mark.parametrize("options, expected", [
    ((), STORY),
    (("--to", "350ms"), ({"cache": 1, "scratch": 2, "rows": 4, "buffer": 32}, STORY[2], STORY[2])),
    (("--from", "450ms"), ({"result": 8, "late": 16}, STORY[1], {"cache": 1, "result": 8, "late": 16})),
    (("--from", "410ms", "--to", "490ms"), ({}, {"cache": 1, "rows": 4}, {"cache": 1, "rows": 4})),
    (("--scope", "load"), ({"cache": 1, "scratch": 2}, {"cache": 1}, {"cache": 1, "scratch": 2})),
    (("--tag", "table=users", "--from", "520ms"), ({}, {"result": 8}, {"rows": 4, "result": 8})),
    (("--thread", "worker"), ({"result": 8},) * 3),
    (("--exclude", "query", "--exclude", "late"),
     ({"cache": 1, "scratch": 2, "result": 8}, STORY[1], STORY[1])),
])
def test_the_three_weights_under_a_filter_and_once_that_is_exported(options, expected):
    assert weights(story(), *options) == expected
    dfprof("export", "story.dfprofile", "-o", "narrowed.dfprofile", *options)
    assert weights("narrowed.dfprofile") == expected


@pytest.mark.parametrize("seed", range(4))
def test_random_blocks_and_windows_against_a_plain_count(seed):
    dice, heap = random.Random(seed), Heap()
    blocks = [(dice.randrange(1, 99) * MB, at, dice.choice([None, at, dice.randrange(at, 100)]))
              for at in dice.choices(range(100), k=60)]
    for serial, (size, at, freed) in zip(dice.sample(range(1, 2**40), 60), blocks):
        heap.block("f", size, at, freed, serial=serial)
    start, end = sorted(dice.sample(range(1, 100), 2))

    def held(ms):
        return sum(size for size, at, freed in blocks if at <= ms and (freed is None or ms < freed))

    totals = dfprof_json("info", heap.save(), "--from", f"{start}ms", "--to", f"{end - 0.5}ms")["heap"]
    assert [totals[name]["bytes"] for name in ("allocated", "live", "peak")] == [
        sum(size for size, at, _ in blocks if start <= at < end), held(end - 1),
        max(map(held, range(start, end)))]


def test_senseless_rows_are_read_without_harm():
    dice, heap = random.Random(1), Heap(from_ms=100)
    heap.file.add("series", name="live", unit="nanoseconds", flags=3, period_ns=2**40)
    threads, owners = [0, 1, heap.process(7, 900, 50, forked=True)], [0, heap.scope("query", 0, 2000)]
    for _ in range(200):
        size, weight, time, end, serial = (dice.choice([0, 1, 3, 2**29, 2**55]) for _ in range(5))
        heap.file.add("block", serial=serial, time_ns=time, end_ns=time + end, fate=dice.randrange(5),
                      size=size,
                      weight=weight, thread=dice.choice(threads), scope=dice.choice(owners),
                      carried=dice.randrange(2), labels=dice.choice([0, heap.path("a", "b")]))
        heap.file.add("block_end", serial=serial, time_ns=end, fate=dice.randrange(5))
        heap.file.add("resident", process=dice.randrange(3), time_ns=time, bytes=size, file_bytes=weight)
    path = heap.save()
    for command in (["summary"], ["inspect", "--from", "200ms"], ["report", "-o", "x.html"], ["diff", path],
                    ["export", "-o", "x.pprof"], ["threads", "--json"]):
        dfprof(*command, path, "--weight", "live")
    assert dfprof_json("info", path)["heap"]["live"]["bytes"] == sum(size for _,
                                                                     size in stacks(path, "--weight", "live"))


def test_memory_stays_with_a_scope_that_ended_before_the_window():
    late = scopes(story(), "--from", "700ms")
    assert {path: (entry["calls"], entry["allocated_bytes"], entry["live_bytes"])
            for path, entry in late.items()} == {
        "load": (0, 0, MB), "query": (0, 0, 8 * MB)}
    assert dfprof_json("info", "story.dfprofile", "--from", "700ms")["scopes"]["total"] == 0


def test_semantic_entries_include_their_phases_and_are_null_without_a_heap():
    query = scopes(story())["query"]
    assert [query[f"{name}_bytes"] / MB for name in ("allocated", "live", "peak")] == [44, 8, 36]
    file = recording()
    compute(file, 0, 5, "main")
    assert [(entry["allocated_bytes"], entry["live_bytes"])
            for entry in scopes(file.save()).values()] == [(None, None)]
    assert info("crafted.dfprofile")["heap"] is None
    assert "record with --heap" in dfprof("top", "crafted.dfprofile", "--weight", "peak", status=2).stderr


def test_redaction_and_folding_keep_the_bytes():
    dfprof("export", story(), "--redact", "-o", "redacted.dfprofile")
    assert weights("redacted.dfprofile") == STORY
    assert not any("ada" in text
                   for text in dfprofile.Profile(Path("redacted.dfprofile").read_bytes()).rows("text"))
    assert megabytes("story.dfprofile", "live", "--own-code", "--not-own", "cache") == {"main": 1,
                                                                                        "result": 8}


def test_a_cut_file_has_the_heap_as_it_then_was():
    data = Path(story()).read_bytes()
    Path("cut.dfprofile").write_bytes(data[:[offset for offset, _, _ in dfprofile.chunks(data)][1] + 20])
    assert megabytes("cut.dfprofile", "live") == {"cache": 1, "rows": 4}


def test_a_block_of_unknown_fate_is_not_live():
    heap = Heap()
    heap.block("main doubtful", 2 * MB, 100, 500, fate=UNKNOWN)
    heap.block("main kept", MB, 200)
    both = {"doubtful": 2, "kept": 1}
    assert weights(heap.save()) == (both, {"kept": 1}, both)
    assert megabytes("heap.dfprofile", "live", "--to", "400ms") == both
    assert "not known whether 2.00 MB was freed" in dfprof("top", "heap.dfprofile", "--weight", "live").stderr


def test_exit_exec_and_fork():
    heap = Heap()
    heap.block("main exits", 1 * MB, 110, thread=heap.process(201, 100, 200))
    before_exec = heap.process(202, 300, 400)
    heap.process(202, 400, parent=before_exec)
    heap.block("main execs", 2 * MB, 310, thread=before_exec)
    launcher = heap.process(203, 500, 600)
    heap.process(204, 550, parent=launcher, forked=True)
    heap.block("main inherited", 4 * MB, 510, thread=launcher)
    heap.block("main after_fork", 8 * MB, 560, thread=launcher)
    master = heap.process(206, 700, 750)
    heap.process(207, 720, 760, parent=master, forked=True)
    heap.block("main master", 3 * MB, 710, thread=master)
    heap.block("main runs", 16 * MB, 900, thread=heap.process(205, 800, 1000))
    _, live, peak = weights(heap.save())
    assert (live, peak) == ({"exits": 1, "after_fork": 8, "master": 3, "runs": 16}, {"runs": 16})
    totals = info("heap.dfprofile")["heap"]
    assert (totals["exited"]["bytes"], totals["unknown"]["bytes"], totals["peak_ns"]) == (12 * MB, 4 * MB,
                                                                                          900 * MS)
    assert megabytes("heap.dfprofile", "live", "--from", "250ms", "--to", "350ms") == {"execs": 2}
    assert weights("heap.dfprofile", "--pid", "203")[2] == {"inherited": 4, "after_fork": 8}


def pieces():
    """Three of 100 ms. The first allocates three blocks: one is freed in the second, and one in the third."""
    os.mkdir("pieces")
    for piece in range(3):
        heap = Heap(100 * piece, 100 * piece + 100, capture_id="c1", piece=piece)
        query = heap.scope("query", 100 * piece, 100 * piece + 50, id=10 * piece + 1)
        parse = heap.scope("parse", 100 * piece, 100 * piece + 40, id=10 * piece + 2, parent=query)
        origin = {"carried": 1, "labels": heap.path("query", "parse")} if piece else {"scope": parse}
        heap.block("main kept", 1 * MB, 10, serial=1, **origin)
        heap.block("main long", 2 * MB, 10, 250 if piece == 2 else None, serial=2, **origin)
        if piece < 2:
            heap.block("main short", 4 * MB, 10, 150 if piece else None, serial=3, **origin)
        heap.block("main own", 8 * MB * (1 + piece), 100 * piece + 20, 100 * piece + 30, serial=4 + piece,
                   scope=query)
        heap.save(f"pieces/run.{piece}.dfprofile")
    return sorted(Path("pieces").iterdir())


def test_carried_blocks_are_live_in_a_piece_and_count_once_in_the_whole():
    paths = pieces()
    carried = {"kept": 1, "long": 2, "short": 4}
    assert weights(paths[1]) == ({"own": 16}, {"kept": 1, "long": 2}, {**carried, "own": 16})
    parse = scopes(paths[1])["query/parse"]
    assert (parse["calls"], parse["allocated_bytes"], parse["live_bytes"]) == (1, 0, 3 * MB)
    assert weights("pieces") == ({**carried, "own": 48}, {"kept": 1}, {"kept": 1, "long": 2, "own": 24})
    assert [(entry["calls"], entry["live_bytes"])
            for entry in scopes("pieces").values()] == [(3, MB), (3, MB)]
    assert weights("pieces", "--from", "100ms", "--to", "200ms") == weights(paths[1])
    assert megabytes(paths[2], "live", "--scope", "query/parse") == {"kept": 1}


def test_a_free_in_a_missing_piece_is_no_leak():
    pieces()[1].unlink()
    assert megabytes("pieces", "live") == {"kept": 1}
    assert info("pieces")["heap"]["unknown"]["bytes"] == 4 * MB


def test_captures_add_up_unless_one_has_no_heap():
    doubled = tuple({leaf: 2 * size for leaf, size in weight.items()} for weight in STORY)
    assert weights(story("a.dfprofile"), story("b.dfprofile")) == doubled
    result = dfprof("top", "a.dfprofile", recording().save(), "--weight", "live", status=2)
    assert "the heap is left out" in result.stderr


def test_the_heap_adds_only_what_a_reader_of_version_1_skips():
    dfprof("export", story(), "--weight", "live", "-o", "written.dfprofile")
    written = dfprofile.Profile(Path("written.dfprofile").read_bytes())
    assert [series["name"] for series in written.rows("series")] == ["cpu"]
    assert (written.rows("capture")[-1]["default_series"], len(written.rows("block"))) == (0, 6)


def test_blocks_whose_bytes_overflow_are_refused():
    heap = Heap()
    for _ in range(2):
        heap.block("main", 2**62, 1)
    assert "63 bits" in dfprof("validate", heap.save(), status=1).stderr
