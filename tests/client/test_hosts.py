"""Programs that know nothing of dfprof are unharmed, and their profiles are whole and true."""

import os
import resource
import signal
from pathlib import Path

import pytest
from pytest import approx

from support.capture import (
    PROFILE,
    Running,
    await_true,
    collector_of,
    cpu_ms,
    in_one_scheduling_group,
    need_namespaces,
    need_perf,
    need_root,
    notices,
    preloaded,
    record,
    scene,
)
from support import DFPROF, PRELOAD, dfprof, dfprof_json, host, info, need, run, scopes, stacks, weight
from support.clocks import burnt_ms
from support.machine import may_raise_priority, need_sanitizers

QUERY = (
    "with recursive n(i) as (select 1 union all select i + 1 from n where i < 400000) "
    "select count(distinct i * i % 9973) from n"
)
REAL_PROGRAMS = {
    "sqlite3": ["sqlite3", ":memory:", QUERY],
    "zstd": ["sh", "-c", "seq 700000 | zstd -T2 -9 | cksum"],
    "python3": [
        "/usr/bin/python3",
        "-c",
        "import json; print(len(json.dumps([{'a': [i]} for i in range(200000)])))",
    ],
    "g++": [
        "sh",
        "-c",
        "echo '#include <map>\n#include <iostream>\nstd::map<int, int> m{{1, 2}};' | g++ -O2 -xc++ -S -o - -",
    ],
}


def ms_in(function):
    return cpu_ms(weight(stacks(PROFILE), function))


def limit(which, soft, hard=None):
    return lambda: resource.setrlimit(which, (soft, soft if hard is None else hard))


@pytest.mark.parametrize("way", ["record", "preloaded"])
@pytest.mark.parametrize("program", REAL_PROGRAMS)
def test_real_programs(unprivileged, program, way):
    need_perf()
    need(program)
    command = REAL_PROGRAMS[program]
    assert getattr(unprivileged, way)(command).stdout == run(*command).stdout
    about = info(PROFILE)
    samples = about["samples"]
    assert about["complete"] and about["sampler"] == "perf" and samples["total"] > 50 and samples["lost"] == 0
    assert samples["truncated"] <= 0.01 * samples["total"] + 2
    assert max(scopes(PROFILE).values(), key=lambda entry: entry["self_samples"])["path"] == [
        program.replace("g++", "cc1plus")
    ]


@pytest.mark.parametrize("how, status", [("_exit", 3), (6, -6), (9, -9), (11, -11), (15, -15)])
def test_however_the_host_ends_the_profile_is_complete(sampler, how, status):
    program = scene("plain/ends_by", how)
    Path("host").write_bytes(program[0].read_bytes())
    os.chmod("host", 0o755)
    preloaded(["./host", *program[1:]], status=status, preexec_fn=limit(resource.RLIMIT_CORE, 0))
    os.unlink("host")
    dfprof("validate", PROFILE)
    assert ms_in("alpha") == burnt_ms(200, rel=0.15)


@pytest.mark.parametrize(
    "target, number", [("group", signal.SIGINT), ("record", signal.SIGTERM), ("group", signal.SIGKILL)]
)
def test_a_signal_to_record_ends_the_command_and_leaves_a_complete_profile(target, number):
    with Running(DFPROF, "record", "-o", PROFILE, "--", *scene("plain/waits_for_a_signal")) as recording:
        recording.arrives()
        (os.killpg if target == "group" else os.kill)(recording.pid, number)
        recording.finishes(-9 if number == 9 else 128 + number)
    dfprof("validate", PROFILE)
    assert ms_in("alpha") == burnt_ms(200, rel=0.15)


@pytest.mark.parametrize(
    "name, arguments",
    [
        ("sleeps", ()),
        ("forks_when_large", (128,)),
        ("execs", (100,)),
        ("profiles_itself", ()),
        ("locks", (500,)),
        ("outlives_main", (1, 100)),
        ("resets_and_blocks_every_signal", ()),
        ("forks_with_data_on_another_stack", ()),
    ],
)
def test_the_host_notices_nothing(sampler, name, arguments):
    assert preloaded(scene(f"plain/{name}", *arguments)).stderr == ""
    dfprof("validate", PROFILE)
    assert info(PROFILE)["samples"]["total"] > 0 or (sampler, name) in (
        ("timer", "execs"),
        ("perf", "forks_when_large"),
    )


def test_closing_every_descriptor_ends_nothing(sampler):
    preloaded(scene("plain/closes_everything"))
    assert Path("own").read_text() == "x" * 8
    assert info(PROFILE)["complete"] and ms_in("alpha") == burnt_ms(150, rel=0.15)


def test_many_calls_of_seteuid_end_nothing(sampler):
    record(scene("plain/sets_its_user_often"))
    assert ms_in("alpha") == burnt_ms(100, rel=0.2)


def test_few_descriptors_and_many_threads(sampler):
    preloaded(
        scene("plain/many_idle_threads", 200, 100), input="\n", preexec_fn=limit(resource.RLIMIT_NOFILE, 64)
    )
    assert ms_in("beta") > 30


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_sanitized_hosts(sampler, sanitizer):
    command = scene("plain/threads", 2, 60, flags=(f"-fsanitize={sanitizer}",))
    need_sanitizers(sanitizer)
    errors = record(command, "-q", env={"ASAN_OPTIONS": ""}).stderr
    if (sampler, sanitizer) == ("timer", "thread"):
        assert errors.count("\n") == 1 and "only the first thread" in errors
    else:
        assert errors == "" and ms_in("beta") > 30


def test_a_static_program_is_sampled_from_outside_or_the_reason_is_given(sampler):
    errors = record(scene("plain/burn", 100, flags=("-static",))).stderr
    if sampler == "perf":
        assert ms_in("alpha") == burnt_ms(100, rel=0.15)
    else:
        assert "static" in errors and "static" in notices()


@pytest.mark.patient
def test_workers_that_give_up_root_stay_sampled(sampler):
    need_root()
    preloaded(scene("plain/drops_privileges", 0, 40))
    assert ms_in("beta") > 0.7 * 20 * 40
    assert sampler == "timer" or info(PROFILE)["samples"]["lost"] == 0


def test_a_host_may_keep_and_drop_capabilities_in_its_one_thread(sampler):
    need_root()
    preloaded(scene("plain/keeps_capabilities_for_a_while"))


@pytest.mark.parametrize("way", [record, preloaded])
def test_a_daemon_is_recorded_after_its_parent_has_returned(sampler, way):
    way(scene("plain/becomes_a_daemon"))
    assert collector_of() is not None
    Path("go").touch()
    await_true(lambda: collector_of() is None)
    assert info(PROFILE)["complete"] and ms_in("beta") == burnt_ms(150, rel=0.2)


def test_a_script_of_many_commands_gives_one_profile(sampler):
    burn = " ".join(map(str, scene("plain/burn", 100)))
    run("bash", "-c", f"for i in $(seq 50); do /bin/true; done; {burn} | cat", env={"LD_PRELOAD": PRELOAD})
    (profile,) = os.listdir()
    found = scopes(profile)
    assert found["true"]["calls"] == 50 and {"bash", "seq", "cat"} < set(found)
    assert cpu_ms(found["plain"]["self_samples"], profile) == burnt_ms(100, rel=0.2)


def test_a_small_file_size_limit_is_reported_and_does_not_signal_the_host():
    result = preloaded(scene("plain/burn", 300), preexec_fn=limit(resource.RLIMIT_FSIZE, 900))
    assert "File too large" in result.stderr
    assert not info(PROFILE)["complete"]


def test_a_full_disk_is_reported_and_what_came_before_is_readable():
    need_namespaces("--mount")
    os.mkdir("disk")
    flood = " ".join(map(str, scene("markers/shares", 0.01)))
    script = (
        f"mount -t tmpfs -o size=64k none disk && {DFPROF} record -o disk/x -- "
        f"sh -c 'until [ -s disk/x ]; do sleep 0.1; done; sleep 0.2; cat /dev/zero >disk/filler; "
        f"for i in $(seq 40); do {flood}; done >/dev/null'; "
        f"echo $?; cp disk/x {PROFILE}"
    )
    result = run("unshare", "--mount", "sh", "-c", script)
    assert result.stdout == "125\n" and "cannot write" in result.stderr
    assert not info(PROFILE)["complete"]


@pytest.mark.patient
def test_kernel_time_is_charged_to_its_caller_or_shown_as_unsampled(user, sampler):
    user.record(scene("plain/half_in_the_kernel"))
    about = info(PROFILE)
    elsewhere = cpu_ms(about["samples"]["total"]) - ms_in("alpha") + about["cpu"]["unsampled_ns"] / 1e6
    assert ms_in("alpha") == burnt_ms(300, rel=0.15) and elsewhere == burnt_ms(300, rel=0.25)


def test_threads_too_short_to_sample_show_as_unsampled_time(sampler):
    record(scene("plain/threads_in_turn", 500, 0.5))
    assert ms_in("beta") + info(PROFILE)["cpu"]["unsampled_ns"] / 1e6 > 200
    assert "no samples" in dfprof("inspect", PROFILE).stdout


@pytest.mark.patient
def test_a_periodic_loop_does_not_lock_onto_the_period():
    """Samples move through the cycle slowly, so a thread that is often preempted gets an uneven share."""
    need_perf()
    share = float(record(scene("plain/periodic", 1000, 1400)).stdout)
    assert ms_in("one_tenth") / (ms_in("one_tenth") + ms_in("nine_tenths")) == approx(share, abs=0.04)


@pytest.mark.patient
@pytest.mark.parametrize("crowd, group", [("threads", "own"), ("threads", "shared"), ("sessions", "own")])
def test_many_busy_threads_lose_few_samples(crowd, group):
    need_perf()
    prefix = in_one_scheduling_group() if group == "shared" else []
    run(*prefix, DFPROF, "record", "-o", PROFILE, "--", *scene(f"plain/{crowd}", 64, 20))
    samples = info(PROFILE)["samples"]
    assert samples["total"] + samples["lost"] > 1000
    if may_raise_priority():  # otherwise the collector gets only one thread's share of the CPU
        assert samples["lost"] < 0.05 * samples["total"]


def test_the_collector_asks_for_its_share_of_the_cpu_and_leaves_the_hosts_priority():
    def nice_of_threads(pid):
        return {os.getpriority(os.PRIO_PROCESS, int(tid)) for tid in os.listdir(f"/proc/{pid}/task")}

    variables = {"LD_PRELOAD": PRELOAD, "DFPROF_OUTPUT": PROFILE}
    with Running(*scene("plain/waits_for_a_signal"), env=variables) as program:
        program.arrives()
        collector, ours = collector_of(), os.nice(0)
        assert os.getsid(collector) != os.getsid(program.pid)
        assert nice_of_threads(collector) == {max(ours - 10, -20) if may_raise_priority() else ours}
        assert nice_of_threads(program.pid) == {ours}
    await_true(lambda: not collector_of())


@pytest.mark.parametrize("group", ["own", "shared"])
def test_the_collector_raises_a_scheduling_group_only_if_it_is_its_own(group):
    def group_of(pid):
        """Its name and nice value."""
        return Path(f"/proc/{pid}/autogroup").read_text().split()[::2]

    if not Path("/proc/self/autogroup").exists():
        pytest.skip("this kernel has no autogroups")
    need_root()
    prefix = in_one_scheduling_group() if group == "shared" else []
    variables = [f"LD_PRELOAD={PRELOAD}", f"DFPROF_OUTPUT={PROFILE}"]
    with Running(*prefix, "env", *variables, *scene("plain/waits_for_a_signal")) as program:
        program.arrives()
        collector = collector_of()
        (hosts, hosts_nice), (its, its_nice) = group_of(program.pid), group_of(collector)
        assert hosts_nice == "0" and (its == hosts) == (group == "shared")
        if group == "own":
            assert int(its_nice) == min(os.getpriority(os.PRIO_PROCESS, collector), 0)
    await_true(lambda: not collector_of())


@pytest.mark.parametrize("next_cpu", [0, 1])
def test_a_stopped_collector_leaves_a_counted_gap(next_cpu):
    need_perf()
    with Running(DFPROF, "record", "-o", PROFILE, "--", *scene("plain/gap", next_cpu)) as recording:
        recording.arrives()
        recording.goes_on_with_the_collector_stopped()
        recording.go_on()
        recording.finishes()
    about = info(PROFILE)
    assert about["samples"]["lost"] + weight(stacks(PROFILE), "beta") == burnt_ms(300, rel=0.15)
    assert about["samples"]["lost"] > 100 and notices().count("lost here") == 1
    assert "late" in dfprof("threads", PROFILE).stdout
    assert "libm" in str(dfprof_json("top", PROFILE, "--by", "library"))


def test_a_child_in_a_pid_namespace_gives_its_markers():
    need_perf()
    need_namespaces("--pid", "--fork")
    record(["unshare", "--pid", "--fork", host("capture/markers.c"), "long_operation"])
    assert cpu_ms(scopes(PROFILE)["long/step"]["self_samples"]) == burnt_ms(700, rel=0.15)
