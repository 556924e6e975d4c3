"""record --waits and --counters, held against the hosts' own clocks and counts."""

import json
import os
import resource
import time
from pathlib import Path

import pytest

from support.capture import (
    PROFILE,
    Running,
    await_true,
    need_namespaces,
    need_perf,
    need_root,
    notices,
    record,
    refusing,
)
from support import DFPROF, dfprof, dfprof_json, host, info, need, run, scopes, stacks, weight
from support.clocks import between, burnt_ms, stolen_ns
from support.machine import need_a_disk_that_syncs, need_to_read_strangers, setting

MS = 1_000_000
NO_STACK = "[no stack caught]"
PLACES = {  # phase: the function that blocks, its system call, and the kind
    "sleep": ("take_nap", "clock_nanosleep", "sleep"),
    "mutex": ("take_mutex", "futex", "lock"),
    "pipe": ("read_slowly", "read", "pipe"),
    "socket": ("read_slowly", "read", "network"),
    "child": ("await_child", "wait4", "child"),
}


def waits(mode, amount):
    return [host("waits.c"), mode, str(amount)]


@pytest.fixture
def nobody(unprivileged):
    need_perf(unprivileged=True)
    return unprivileged


@pytest.fixture
def root():
    need_root()
    need_perf()


def mounting(*mounts):
    """A command prefix that has these mounts, in a namespace of its own."""
    need_namespaces("--mount")
    prefix = [
        "unshare",
        "--mount",
        "sh",
        "-ec",
        "".join(f"mount {mount}; " for mount in mounts) + 'exec "$@"',
        "-",
    ]
    if run(*prefix, "true", status=None).returncode:
        pytest.skip(f"cannot mount {mounts}")
    return prefix


def record_traced(command, *wrapper):
    prefix = mounting("-t tmpfs none /sys/kernel", "--mkdir -t tracefs none /sys/kernel/tracing")
    run(*prefix, *wrapper, DFPROF, "record", "--waits", "-o", PROFILE, "--", *command)


def own_clocks():
    """By phase, summed over its calls: wall, CPU and run-queue nanoseconds."""
    sums = {}
    for name, *numbers in (line.split() for line in Path("clocks").read_text().splitlines()):
        sums[name] = [sum(pair) for pair in zip(map(int, numbers), sums.get(name, [0, 0, 0]))]
    return sums


def rows(query, profile=PROFILE):
    return json.loads(dfprof("sql", profile, query, "--format", "json").stdout)


def blocked_in(phase, columns="syscall, kind"):
    """The waits of a phase's own thread, longest first."""
    return rows(
        f"""SELECT {columns}, sum(w.duration_ns) AS ns FROM waits w JOIN scopes s USING (scope_id)
                    WHERE s.name = '{phase}' AND w.thread_id = s.thread_id AND state = 'blocked'
                    GROUP BY {columns} ORDER BY ns DESC"""
    )


def labelled(key):
    """The nanoseconds of waiting, by the value of a label."""
    found = rows(
        f"""SELECT str_val AS value, sum(duration_ns) AS ns
                     FROM waits JOIN label_sets USING (label_set_id) WHERE key = '{key}' GROUP BY value"""
    )
    return {row["value"]: row["ns"] for row in found}


def level():
    return info(PROFILE)["meta"]["waits"]


def findings():
    return " ".join(
        "".join(part["text"] for part in finding["parts"])
        for finding in dfprof_json("inspect", PROFILE)["findings"]
    )


def check_split(entry, clocks, share, sees_wakeups):
    wall, cpu, queued = clocks
    room, stolen = share * wall, stolen_ns()
    assert (
        entry["running_ns"] + entry["runnable_ns"] + entry["blocked_ns"]
        == entry["active_ns"]
        == entry["total_ns"]
    )
    assert entry["running_ns"] == between(cpu - room, cpu + room + stolen)
    assert entry["runnable_ns"] == between((queued if sees_wakeups else 0) - room, queued + room + stolen)


def check_phases(share, sees_wakeups=False):
    entries, clocks = scopes(PROFILE), own_clocks()
    blocked = stacks(PROFILE, "--weight", "blocked", "--scopes")
    check_split(entries["spin"], clocks["spin"], share, True)
    assert entries["spin"]["blocked_ns"] <= share * clocks["spin"][0] + stolen_ns()
    for phase, (function, syscall, kind) in PLACES.items():
        check_split(entries[phase], clocks[phase], share, sees_wakeups)
        top = blocked_in(phase)[0]
        assert (top["syscall"], top["kind"]) == (syscall, kind)
        assert (
            weight(blocked, f"scope:{phase}", "_start", "main", function) * 1000
            > 0.9 * entries[phase]["blocked_ns"]
        )
    return blocked


# ---- Without privilege ----


@pytest.mark.patient
def test_each_phase_is_split_as_its_own_clocks_say(nobody):
    nobody.record(waits("phases", 120), "--waits")
    check_phases(0.05)
    assert any(f"blocked in {call}, from {caller}" in findings() for caller, call, _ in PLACES.values())
    assert level() in ("switches", "privileged")
    if info(PROFILE)["meta"]["kernel_samples"] == "no":
        assert level() == "switches"
        assert "getting a CPU counts as" in dfprof("inspect", PROFILE).stdout


@pytest.mark.parametrize("choice", ["timer", "none"])
@pytest.mark.patient
def test_without_perf_events_the_split_is_polled(unprivileged, choice):
    unprivileged.record(waits("phases", 150), "--waits", "--sampler", choice)
    check_phases(0.1)
    assert level() == "polled"
    assert all(series["estimate"] for series in info(PROFILE)["series"] if series["name"] != "cpu")


def test_two_spinners_on_one_cpu_are_runnable_half_the_time(unprivileged, sampler):
    unprivileged.record(waits("spinners", 300), "--waits")
    entries, clocks = scopes(PROFILE), own_clocks()
    for name in ("left", "right"):
        check_split(entries[name], clocks[name], 0.05 if sampler == "perf" else 0.1, True)
        assert entries[name]["runnable_ns"] > 0.4 * entries[name]["total_ns"]  # more on a busy machine


@pytest.mark.patient
def test_a_short_wait_gets_its_own_stack_or_none(nobody):
    nobody.record(waits("alternate", 200), "--waits")
    entries, clocks = scopes(PROFILE), own_clocks()
    blocked = stacks(PROFILE, "--weight", "blocked", "--scopes")
    for phase, own, other in (
        ("nap", "nap_briefly", "poll_briefly"),
        ("poll", "poll_briefly", "nap_briefly"),
    ):
        wall, cpu, _ = clocks[phase]
        assert entries[phase]["running_ns"] == between(cpu - 0.05 * wall, cpu + 0.05 * wall + stolen_ns())
        assert weight(blocked, f"scope:{phase}", own) > 0
        assert weight(blocked, f"scope:{phase}", other) == 0
        assert weight(blocked, f"scope:{phase}") == pytest.approx(
            entries[phase]["blocked_ns"] / 1000, rel=0.01
        )
    assert entries["spin"]["blocked_ns"] < 0.05 * entries["spin"]["total_ns"]


@pytest.mark.patient
@pytest.mark.unsanitized
def test_polling_keeps_short_phases_apart():
    """A sanitized collector is too slow to see a thread within waits this short."""
    record(waits("alternate", 300), "--waits", "--sampler", "none")
    entries, clocks = scopes(PROFILE), own_clocks()
    expected = sum(wall - cpu - queued for wall, cpu, queued in (clocks["nap"], clocks["poll"]))
    assert entries["nap"]["blocked_ns"] + entries["poll"]["blocked_ns"] == pytest.approx(expected, rel=0.25)
    assert entries["spin"]["blocked_ns"] < 0.1 * expected + stolen_ns()


@pytest.mark.patient
def test_polling_counts_waits_that_are_too_short_to_catch():
    record(waits("doze", 20000), "--waits", "--sampler", "none")
    wall, cpu, queued = own_clocks()["doze"]
    assert scopes(PROFILE)["doze"]["blocked_ns"] == pytest.approx(wall - cpu - queued, rel=0.25)


def test_sqlite_commits_wait_for_the_disk(nobody):
    need_a_disk_that_syncs()
    script = "CREATE TABLE t(a);\n" + "INSERT INTO t VALUES (1);\n" * 120
    nobody.record([need("sqlite3"), "t.db"], "--waits", input=script)
    # On some disks, removing the journal takes longer than syncing it.
    top = next(place for place in blocked_in("sqlite3") if place["syscall"] not in (None, "", "unlink"))
    assert top["syscall"] in ("fsync", "fdatasync") and top["kind"] == "file"
    assert weight(stacks(PROFILE, "--weight", "blocked"), "sqlite3_step", top["syscall"]) > 0


def test_blocking_calls_never_return_early(unprivileged, sampler):
    unprivileged.record(waits("unbroken", 40), "--waits")
    assert scopes(PROFILE)["waits"]["blocked_ns"] > 120 * MS


def test_a_program_that_cannot_be_read_keeps_its_split_and_says_why_it_has_no_stacks(nobody):
    if setting("perf_event_paranoid") < 2:
        pytest.skip("everyone has privilege here")
    nobody.record(waits("private", 150), "--waits")
    assert weight(stacks(PROFILE, "--weight", "blocked", "--scopes"), "scope:sleep", NO_STACK) > 145_000
    assert "may not be read" in notices()


def test_a_sandbox_that_hides_stacks_leaves_the_system_call():
    run(*refusing(-1), DFPROF, "record", "--waits", "-o", PROFILE, "--", *waits("nap", 200))
    assert blocked_in("sleep")[0]["syscall"] == "clock_nanosleep"
    assert "may not be read" in notices()


# ---- The edges of a capture ----


def test_a_long_wait_is_one_row_and_pieces_add_up_to_it():
    need_perf()
    with Running(
        DFPROF, "record", "--waits", "--rotate", "400ms", "-o", "r.dfprofile", "--", *waits("nap", 1100)
    ) as rotated:
        record(waits("nap", 1100), "--waits")
        rotated.finishes()
    assert rows("SELECT max(duration_ns) AS ns FROM waits")[0]["ns"] > 1090 * MS

    pieces = sorted(Path().glob("r.*.dfprofile"))
    whole = scopes(pieces[0], *pieces[1:])["sleep"]
    parts = [scopes(piece).get("sleep") for piece in pieces]
    parts = [part for part in parts if part]
    assert whole["blocked_ns"] == sum(part["blocked_ns"] for part in parts) > 1090 * MS
    assert whole["running_ns"] < 50 * MS + stolen_ns()
    assert parts[0]["running_ns"] < 50 * MS + stolen_ns() and parts[-1]["running_ns"] is None


@pytest.mark.parametrize(
    "env, expected",
    [({}, {"switches", "privileged"}),
     pytest.param({"MARKERS_ONLY": 1}, {"polled"}, marks=pytest.mark.patient)],
)
def test_the_api_records_waits(env, expected):
    need_perf()
    run(*waits("inside", 100), env={"ARTIFACT": PROFILE, **env})
    assert level() in expected
    check_split(scopes(PROFILE)["inner/sleep"], own_clocks()["sleep"], 0.1, False)
    if not env:  # a thread that was blocked before, and never woke
        assert weight(stacks(PROFILE, "--weight", "blocked"), "sleep_on") > 190_000


def test_attaching_finds_threads_that_are_blocked_already():
    need_perf()
    need_to_read_strangers()
    with Running(*waits("sleepers", 50)) as sleepers:
        sleepers.arrives()
        dfprof("record", "--waits", "-o", PROFILE, "--pid", sleepers.pid, "--duration", "0.3")
    lifetime_us = rows("SELECT max(end_ns - start_ns) AS ns FROM threads")[0]["ns"] / 1000
    assert weight(stacks(PROFILE, "--weight", "blocked"), "sleep_on") == pytest.approx(
        50 * lifetime_us, rel=0.05
    )


def test_lost_switches_are_counted_and_later_waits_are_right():
    need_perf()
    with Running(
        DFPROF,
        "record",
        "--waits",
        "--counters",
        "context-switches",
        "-o",
        PROFILE,
        "--",
        *waits("volley", 30_000),
    ) as recording:
        recording.arrives()
        collector = recording.goes_on_with_the_collector_stopped()
        await_true(lambda: Path(f"/proc/{collector}/wchan").read_text() in ("ep_poll", "do_epoll_wait"))
        recording.go_on()
        recording.finishes()
    summary = info(PROFILE)
    seen = next(series["total"] for series in summary["series"] if series["name"] == "context-switches")
    lost = summary["stats"]["lost_switches"]
    assert lost > 0 and seen + lost / 2 == pytest.approx(own_clocks()["switches"][0], rel=0.02)
    assert "context switches were lost here" in notices()
    assert scopes(PROFILE)["sleep"]["blocked_ns"] > 195 * MS
    if level() == "privileged":
        assert "recorded as without privilege" in notices()


def test_a_cgroups_throttling_is_a_finding():
    Path("cgroup/cpu").mkdir(parents=True)
    version_1 = any(
        "cpu" in line.split(":")[1].split(",") for line in Path("/proc/self/cgroup").read_text().splitlines()
    )
    stat, line = (
        ("cpu/cpu.stat", "throttled_time {}000000") if version_1 else ("cpu.stat", "throttled_usec {}000")
    )
    Path("cgroup", stat).write_text(f"nr_periods 1\n{line.format(100)}\n")
    run(
        *mounting("--bind cgroup /sys/fs/cgroup"),
        DFPROF,
        "record",
        "--waits",
        "-o",
        PROFILE,
        "--",
        "sh",
        "-c",
        f"printf 'nr_periods 9\\n{line.format(350)}\\n' >cgroup/{stat}",
    )
    assert info(PROFILE)["stats"]["cgroup_throttled_ns"] == 250 * MS
    assert "throttled for 250 ms" in findings()


def test_time_that_a_hypervisor_took_is_said():
    Path("stat").write_text("cpu  100 0 100 5000 50 0 0 700 0 0\n")
    later = "echo 'cpu  140 5 110 9000 90 3 2 740 0 0' >stat"
    run(*mounting("--bind stat /proc/stat"), DFPROF, "record", "-o", PROFILE, "--", "sh", "-c", later)
    stats = info(PROFILE)["stats"]
    assert (stats["machine_busy_ns"], stats["machine_stolen_ns"]) == (1000 * MS, 400 * MS)
    assert "A hypervisor took 40 %" in dfprof("inspect", PROFILE).stdout
    assert "40 % of its machine's CPU time" in dfprof("diff", PROFILE, PROFILE).stdout


# ---- With privilege ----


def test_with_privilege_every_wait_has_its_stack_and_kernel_frames(root):
    record(waits("phases", 100), "--waits")
    blocked = check_phases(0.05)
    assert level() == "privileged"
    assert weight(blocked, "take_mutex", "do_syscall_64", "schedule") > 0

    record(waits("alternate", 50), "--waits")
    blocked = stacks(PROFILE, "--weight", "blocked", "--scopes")
    assert weight(blocked, "scope:nap", "nap_briefly") == weight(blocked, "scope:nap") > 20_000
    assert blocked_in("poll")[0]["syscall"] == "ppoll"


@pytest.mark.parametrize(
    "wrapper", [(), ("unshare", "--pid", "--fork", "--mount-proc")], ids=["plain", "container"]
)
def test_tracepoints_tell_the_wake_up_delay_and_the_waker(root, wrapper):
    record_traced(waits("phases", 80), *wrapper)
    check_phases(0.05, sees_wakeups=True)
    assert info(PROFILE)["meta"]["wakeups"] == "yes"
    wakers = labelled("waker")
    assert wakers["holder"] > 50 * MS and wakers["writer"] > 100 * MS and wakers["[interrupt]"] > 75 * MS


@pytest.mark.patient
def test_tracepoints_tell_who_took_the_cpu_and_what_went_to_disk(root):
    record_traced(waits("yielders", 300))
    assert {"left", "right"} <= set(labelled("preempted_by"))

    if not Path(run("df", "--output=source", ".").stdout.split()[-1]).is_block_device():
        pytest.skip("the temporary folder is not on a disk")
    record_traced(waits("flush", 10))
    assert 10 * 65536 <= events()["flush"]["disk-writes"] < 40 * 65536


# ---- Counters ----


def events():
    return {
        row["name"]: row["events"] for row in dfprof_json("inspect", PROFILE)["rows"] if row.get("events")
    }


def test_counters_fall_to_their_scopes(nobody):
    nobody.record(
        waits("events", 3000),
        "--counters",
        "page-faults,context-switches",
        "--counters",
        "migrations,task-clock",
    )
    counted, series = events(), {series["name"]: series for series in info(PROFILE)["series"]}
    assert 3000 <= counted["touch"]["page-faults"] < 3020 and counted["naps"]["page-faults"] < 20
    assert 50 <= counted["naps"]["context-switches"] < 100
    assert counted["hop"]["cpu-migrations"] == (20 if len(os.sched_getaffinity(0)) > 1 else 0)
    assert counted["naps"]["cpu-migrations"] == 0
    assert counted["spin"]["task-clock"] / MS == burnt_ms(own_clocks()["spin"][1] / MS, rel=0.15)
    assert series["task-clock"]["estimate"] and not series["page-faults"]["estimate"]
    assert 3000 < series["page-faults"]["total"] < 4000
    assert weight(stacks(PROFILE, "--weight", "page-faults"), "touch_pages") >= 3000
    assert "blocked" not in series and scopes(PROFILE)["naps"].get("blocked_ns") is None


def test_a_counter_is_counted_or_missing_but_never_zero(nobody):
    said = nobody.record(waits("events", 1), "--counters", "cycles,instructions").stderr
    cycles = events()["spin"]["cycles"]
    assert "cycles is not counted: this CPU" in said if cycles is None else cycles > 10_000_000

    said = nobody.record(waits("nap", 1), "--counters", "page-faults", "--sampler", "timer").stderr
    assert events()["sleep"]["page-faults"] is None and "need perf events" in said


def test_an_unknown_counter_is_refused_before_the_command_runs():
    said = record(["touch", "ran"], "--counters", "page-faults,cycels", status=125).stderr
    assert "cycels" in said and "branch-misses" in said and not Path("ran").exists()


@pytest.mark.patient
def test_waits_need_few_descriptors(nobody):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))

    descriptors = 100 + 12 * os.cpu_count()
    with Running(
        nobody.dfprof,
        "record",
        "--waits",
        "-o",
        PROFILE,
        "--",
        *nobody.reachable(waits("sleepers", 300)),
        preexec_fn=limit,
        **nobody.settings,
    ) as recording:
        recording.arrives()
        time.sleep(0.5)
        recording.finishes()
    caught = rows("SELECT count(DISTINCT thread_id) AS n FROM waits WHERE syscall = 'clock_nanosleep'")
    assert caught[0]["n"] > 100
