"""The holders of locks and the kinds of waiting, from hosts whose holders are known."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import pytest

from support import BUILD, DFPROF, dfprof, dfprof_json, host, run, scopes, stacks, weight
from support.browser import open_page
from support.capture import PROFILE, Running, need_namespaces, need_perf, record
from support.machine import need_to_read_strangers

MS = 1_000_000
WAIT_MS = 60
TYPES = {  # the waiting operation, and its lock
    "normal": "stripes",
    "timed": "stripes",
    "retaken": "stripes",
    "recursive": "stripes+0x28",
    "checked": "stripes+0x50",
    "adaptive": "stripes+0x78",
    "robust": "stripes+0xa0",
    "inheriting": "0x",
    "reading": "cache_lock",
    "writing": "cache_lock",
}


def locks(scene, ms=WAIT_MS):
    return [host("locks.c"), scene, str(ms)]


@pytest.fixture(autouse=True)
def with_perf():
    need_perf(unprivileged=True)


def rows(query, profile=PROFILE):
    return json.loads(dfprof("sql", profile, query, "--format", "json").stdout)


def holders(entry):
    """Nanoseconds by the holder's path, without the unknown."""
    return {"/".join(each["path"]): each["ns"] for each in entry["waited_for"] if each["path"]}


def check_holder(entry, holder):
    assert sum(entry["blocked_by"].values()) == entry["blocked_ns"]
    waited_ns = sum(each["ns"] for each in entry["waited_for"])
    assert waited_ns == pytest.approx(entry["blocked_by"]["lock"], rel=0.01)
    assert set(holders(entry)) == {holder}
    assert holders(entry)[holder] > 0.5 * WAIT_MS * MS


def findings(*arguments):
    found = dfprof_json("inspect", *(arguments or [PROFILE]))["findings"]
    return [(each["kind"], "".join(part["text"] for part in each["parts"])) for each in found]


def said(kind, *arguments):
    return " ".join(text for each, text in findings(*arguments) if each == kind)


@pytest.mark.patient
def test_every_type_of_lock_has_its_name_and_holder(user):
    user.record(locks("types"), "--waits")
    entries = scopes(PROFILE)
    named = rows(
        "SELECT name, lock, holder_state, leaf_func(holder_stack_id) AS leaf, max(w.duration_ns) "
        "FROM lock_waits w JOIN scopes USING (scope_id) GROUP BY name"
    )
    named = {row["name"]: row for row in named}
    for waiter, lock in TYPES.items():
        check_holder(entries[waiter], f"has_{waiter}")
        assert named[waiter]["lock"] == lock or named[waiter]["lock"].startswith(lock) and lock == "0x"
        assert named[waiter]["holder_state"] == "blocked"
    holding = stacks(PROFILE, "--weight", "holding", "--scopes")
    assert weight(holding, "scope:has_writing", "hold_rwlock", "nap") > 500 * WAIT_MS


@pytest.mark.patient
def test_a_word_that_records_no_owner_has_an_unknown_holder(user):
    user.record(locks("decoys"), "--waits")
    entries = scopes(PROFILE)
    for name in ("forged", "semaphore", "stream", "read_locked", "orphaned"):
        assert entries[name]["blocked_by"]["lock"] > 0.5 * WAIT_MS * MS
        assert [each["path"] for each in entries[name]["waited_for"]] == [[]]
    assert entries["condition"]["blocked_by"]["other"] > 0.5 * WAIT_MS * MS
    assert "for table_lock, whose holder is unknown" in said("blocked", PROFILE, "--scope", "orphaned")


@pytest.mark.patient
def test_a_lock_may_change_hands_during_one_wait_or_belong_to_another_process(user):
    user.record(locks("relay", 100), "--waits")
    entries = scopes(PROFILE)
    last = holders(entries["last"])
    assert set(last) == {"first", "second"} and set(holders(entries["second"])) == {"first"}
    assert last["second"] == pytest.approx(entries["second"]["blocked_by"]["sleep"], rel=0.15)
    assert 20 * MS < last["first"] < 0.4 * last["second"]

    Path(PROFILE).rename("earlier.dfprofile")
    user.record(locks("shared"), "--waits")
    merged = scopes(PROFILE, "earlier.dfprofile")
    assert holders(merged["last"]) == last
    check_holder(merged["child"], "parent")
    assert rows("SELECT lock FROM locks")[0]["lock"].startswith("[shared memory ")


@pytest.mark.patient
@pytest.mark.unsanitized
def test_the_locks_of_cpp_in_a_static_program():
    libraries = ("-static", f"-L{BUILD}/lib", "-ldfprof")
    record([host("locks.cc", *libraries, link=False)], "--waits")
    entries = scopes(PROFILE)
    check_holder(entries["insert"], "flush")
    check_holder(entries["select"], "flush")
    assert {row["lock"] for row in rows("SELECT lock FROM locks")} >= {"db::journal", "db::catalog"}


@pytest.mark.patient
@pytest.mark.parametrize(
    "scene, waiter, holder", [("relay", "second", "first"), ("shared", "child", "parent")]
)
def test_owners_in_another_pid_namespace_are_translated(scene, waiter, holder):
    need_namespaces("--pid", "--fork")
    record(["unshare", "--pid", "--fork", *locks(scene)], "--waits")
    check_holder(scopes(PROFILE)[waiter], holder)


@pytest.mark.patient
def test_without_perf_events_holders_are_sampled(unprivileged):
    unprivileged.record(locks("relay", 100), "--waits", "--sampler", "timer")
    last = holders(scopes(PROFILE)["last"])
    assert set(last) == {"first", "second"} and last["second"] == pytest.approx(200 * MS, rel=0.3)


@pytest.mark.patient
def test_a_chain_of_holders_is_followed(unprivileged):
    unprivileged.record(locks("chain", 100), "--waits")
    check_holder(scopes(PROFILE)["query"], "insert")
    assert (
        "for table_lock, held by insert in lock_both, which waited for index_lock, held by reindex in "
        "spin, from rewrite_table" in said("blocked")
    )
    assert not said("deadlock")


def check_deadlock(*profiles):
    (deadlock,) = dfprof_json("inspect", *profiles)["deadlocks"]
    assert deadlock["lasted"] and deadlock["duration_ns"] > 100 * MS
    cycle = {user["thread"]: user["waiting_for"] for user in deadlock["cycle"]}
    assert cycle == {"deposit": "index_lock", "refund": "table_lock"}
    assert findings(*profiles)[0][0] == "deadlock"


@pytest.mark.patient
def test_a_deadlock_is_reported_when_the_program_is_attached_to_or_killed():
    need_to_read_strangers()
    command = ("sh", "-c", 'echo $$ >pid; exec "$@"', "-", *locks("deadlock"))
    options = ("--waits", "--rotate", "300ms", "-o", "r.dfprofile")
    with Running(DFPROF, "record", *options, "--", *command) as recording:
        recording.arrives()
        pid = int(Path("pid").read_text())
        dfprof("record", "--waits", "-o", PROFILE, "--pid", pid, "--duration", "0.4")
        time.sleep(0.3)
        os.kill(pid, signal.SIGKILL)
        recording.finishes(128 + signal.SIGKILL)
    check_deadlock(PROFILE)
    pieces = sorted(Path().glob("r.*.dfprofile"))
    check_deadlock(*pieces)
    check_deadlock(pieces[1])


@pytest.mark.patient
def test_slow_calls_name_the_holder_and_idle_threads_are_left_out(unprivileged):
    unprivileged.record(locks("service", 40), "--waits")
    assert " for table_lock, held " in said("slow_calls")
    assert "by compact in spin, from rewrite_table" in said("slow_calls")
    query = scopes(PROFILE)["query"]
    waited_us = holders(query)["compact"] / 1000
    assert waited_us > 0.7 * query["blocked_ns"] / 1000

    for only in ("--scope=query", "--scope=compact", "--thread=locks", "--slower-than=20ms"):
        holding = stacks(PROFILE, "--weight", "holding", only)
        assert weight(holding) == pytest.approx(waited_us, rel=0.01)
        assert weight(holding, "rewrite_table") > 0.8 * waited_us
    assert scopes(PROFILE, "--scope", "query")["query"]["waited_for"] == query["waited_for"]

    top = dfprof_json("top", PROFILE, "--weight", "blocked", "--limit", "0")
    idlers = {"await_work", "await_events", "await_clients"}
    assert not idlers & {row["name"] for row in top["rows"]}
    assert top["series"][top["weight"]]["name"] == "blocked"
    assert top["blocked_by"]["idle"] > 2.5 * query["total_ns"]
    (lock,) = (row for row in top["locks"]["rows"] if row["share"] > 0.5)
    assert (lock["name"], lock["waits"], lock["waiter"]["name"]) == ("table_lock", 3, "look_up")
    assert lock["holders"][0]["chain"][0]["thread"] == "compactor"
    idle = dfprof_json("top", PROFILE, "--weight", "idle", "--limit", "0")
    assert idlers <= {row["name"] for row in idle["rows"]}
    assert weight(stacks(PROFILE, "--weight", "blocked"), "await_events") > 0
    assert "Idle" in dfprof("inspect", PROFILE).stdout


def test_a_program_with_no_markers_that_only_idles_has_no_finding_of_blocking():
    record([sys.executable, "-c", "import select; select.epoll().poll(0.4)"], "--waits")
    (entry,) = scopes(PROFILE).values()
    assert entry["blocked_by"]["idle"] > 350 * MS
    assert "epoll" not in said("blocked")
    for command in ("summary", "inspect", "top", "tree", "threads"):
        dfprof(command, PROFILE, "--weight", "holding")
        dfprof(command, PROFILE, "--weight", "blocked", "--include", "epoll_wait")


@pytest.mark.patient
@pytest.mark.unsanitized
def test_pythons_lock_is_a_lock_and_its_queue_is_idle():
    script = """
import queue, threading
lock = threading.Lock()
lock.acquire()
threading.Thread(target=queue.Queue().get, daemon=True).start()
lock.acquire(timeout=0.3)
"""
    record([sys.executable, "-c", script], "--waits")
    (entry,) = scopes(PROFILE).values()
    assert min(entry["blocked_by"]["lock"], entry["blocked_by"]["idle"]) > 250 * MS


@pytest.mark.patient
def test_io_names_its_socket_or_file_until_it_is_redacted(user):
    port = user.record(locks("io", 250), "--waits").stdout.strip()
    query = "SELECT name, coalesce(file, socket) AS target, max(w.duration_ns) FROM waits w "
    query += "JOIN scopes USING (scope_id) WHERE category = 'io' GROUP BY name"
    targets = {row["name"]: row["target"] for row in rows(query)}
    assert targets == {"call": f"tcp to 127.0.0.1:{port}", "consume": str(Path("queue.fifo").resolve())}
    assert f"on tcp to 127.0.0.1:{port}" in said("blocked", PROFILE, "--scope", "call")
    run(DFPROF, "export", PROFILE, "--format", "dfprofile", "--redact", "-o", "r.dfprofile")
    assert {row["target"] for row in rows(query, "r.dfprofile")} == {"tcp", "queue.fifo"}


@pytest.mark.patient
@pytest.mark.unsanitized
def test_the_page_lists_locks_and_keeps_idle_waits_apart():
    record(locks("service", 30), "--waits")
    dfprof("report", PROFILE, "-o", "x.html")
    with open_page("x.html", "tab=locks") as page:
        side = page.text("aside")
        assert "table_lock" in side and "Held by compact in spin, from rewrite_table" in side
        page.go("tab=waits")
        assert "idle" in page.text("aside") and "With idle" in page.text()
