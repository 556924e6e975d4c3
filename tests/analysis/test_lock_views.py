"""What readers derive from waits for locks, on files whose every figure is known."""

import json

import pytest

from support import dfprof, dfprof_json, scopes, stacks, weight
from support.crafted import MS, compute, recording, scope

BLOCKED, MAIN, READER, WRITER = 1, 1, 2, 3
TIDS = {MAIN: 100, READER: 101, WRITER: 102}


def with_waits():
    file = recording(waits="switches")
    file.add("series", name="blocked", unit="nanoseconds", flags=3, period_ns=1, total=-1)
    file.add("process", id=1, pid=100, name="app", end_ns=1000 * MS, rank=-1)
    for thread, name in ((MAIN, "main"), (READER, "reader"), (WRITER, "writer")):
        file.add("thread", id=thread, process=1, tid=TIDS[thread], name=name, end_ns=1000 * MS)
    return file


def block(file, thread, from_ms, to_ms, in_scope, /, *names, **labels):
    node = 0
    for key, value in labels.items():
        column = "text" if isinstance(value, str) else "number"
        node = file.find("label", parent=node, key=key, **{column: value})
    row = {"time_ns": from_ms * MS, "weight": (to_ms - from_ms) * MS, "thread": thread, "scope": in_scope}
    file.add("sample", series=BLOCKED, stack=file.stack(*names), labels=node, **row)


def want(file, thread, from_ms, to_ms, in_scope, lock, holder=None, *path):
    labels = {"holder_pid": 100, "holder_tid": TIDS[holder]} if holder else {}
    labels |= {f"holder_scope_{depth}": name for depth, name in enumerate(path)}
    labels |= {"kind": "lock", "syscall": "futex", "object": "mutex", "lock": lock}
    block(file, thread, from_ms, to_ms, in_scope, "serve", "look_up", **labels)


@pytest.fixture
def held():
    """From 100 ms, compact/rewrite computes for 30 ms and syncs for 20, while two others wait."""
    file = with_waits()
    compact = scope(file, "compact", 50, 200, self_active_ns=100 * MS)
    rewrite = scope(file, "rewrite", 100, 150, parent=compact, self_active_ns=50 * MS)
    query = scope(file, "query", 90, 160, READER, self_active_ns=10 * MS)
    fetch = scope(file, "fetch", 90, 150, READER, parent=query, self_active_ns=60 * MS)
    insert = scope(file, "insert", 120, 150, WRITER, self_active_ns=30 * MS)
    compute(file, 50, 100, "main", "plan", scope=compact)
    compute(file, 100, 130, "main", "merge", scope=rewrite)
    compute(file, 150, 200, "main", "tidy", scope=compact)
    block(file, MAIN, 130, 150, rewrite, "main", "flush", kind="file", syscall="fsync", file="/home/ada/t.db")
    want(file, READER, 90, 100, fetch, "<b>table</b>")
    want(file, READER, 100, 150, fetch, "<b>table</b>", MAIN, "compact", "rewrite")
    want(file, WRITER, 120, 150, insert, "<b>table</b>", MAIN, "compact", "rewrite")
    return file.save()


def holding_ms(profile, *filters):
    folded = stacks(profile, "--weight", "holding", *filters)
    return [weight(folded, *frames) / 1000 for frames in (["merge"], ["flush"], [])]


def test_holding_counts_each_waiter_and_follows_the_filters(held):
    assert holding_ms(held) == holding_ms(held, "--scope=rewrite") == [40, 40, 80]
    assert holding_ms(held, "--scope=query") == holding_ms(held, "--thread=reader") == [30, 20, 50]
    assert holding_ms(held, "--from=125ms", "--to=140ms") == [10, 20, 30]
    assert holding_ms(held, "--exclude=flush") == [40, 0, 40]
    scoped = stacks(held, "--weight", "holding", "--scopes")
    assert weight(scoped, "scope:compact", "scope:rewrite") == 80_000


def test_a_scope_waited_for_what_its_phases_did(held):
    entries = scopes(held)
    expected = [{"path": ["compact", "rewrite"], "ns": 50 * MS}, {"path": [], "ns": 10 * MS}]
    assert entries["query"]["waited_for"] == entries["query/fetch"]["waited_for"] == expected
    assert entries["compact"]["blocked_by"] == {"lock": 0, "io": 20 * MS, "sleep": 0, "idle": 0, "other": 0}
    assert entries["compact"]["waited_for"] == []


def test_the_table_of_locks_is_the_same_everywhere(held):
    dfprof("export", held, "--format", "dfprofile", "--redact", "-o", "copy.dfprofile")
    for profile in (held, "copy.dfprofile"):
        (lock,) = dfprof_json("inspect", profile)["locks"]["rows"]
        figures = [lock[key] for key in ("name", "time_ns", "waits", "longest_ns", "unknown_ns")]
        assert figures == ["<b>table</b>", 90 * MS, 2, 60 * MS, 10 * MS]
        assert [holder["chain"][0]["path"] for holder in lock["holders"]] == ["compact/rewrite"]
    (row,) = json.loads(dfprof("sql", held, "SELECT * FROM locks", "--format", "json").stdout)
    assert [row[key] for key in ("waited_ns", "unknown_ns", "waiting_threads")] == [90 * MS, 10 * MS, 2]
    text = " ".join(dfprof("inspect", held).stdout.split())
    assert "held 83 % of that time by compact/rewrite in merge, from main; for 17 % the holder" in text
    assert "/home/ada" not in dfprof("report", held, "--redact", "--json", "-o", "-").stdout


@pytest.mark.parametrize("to_ms, lasted", [(120, []), (400, [False]), (1000, [True])])
def test_only_a_cycle_that_stays_is_a_deadlock(to_ms, lasted):
    file = with_waits()
    want(file, READER, 50, to_ms, 0, "left", WRITER)
    want(file, WRITER, 100, to_ms, 0, "right", READER)
    want(file, MAIN, 100, to_ms, 0, "left", WRITER)
    deadlocks = dfprof_json("inspect", file.save())["deadlocks"]
    assert [deadlock["lasted"] for deadlock in deadlocks] == lasted
    for deadlock in deadlocks:
        assert (deadlock["start_ns"], deadlock["duration_ns"]) == (100 * MS, (to_ms - 100) * MS)
        assert sorted(user["thread"] for user in deadlock["cycle"]) == ["reader", "writer"]
