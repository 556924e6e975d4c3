"""Machines that are unlike the usual one: in their CPUs, clocks and limits."""

import os
import resource
import shutil
from pathlib import Path

import pytest

from support import DFPROF, host, info, run, scopes
from support.capture import PROFILE, notices
from support.machine import need_namespaces, need_perf, need_root

RECORD = [DFPROF, "record", "-o", PROFILE, "--"]
MB = 1 << 20


def assert_samples_fell_in_their_phase():
    found, samples = scopes(PROFILE), info(PROFILE)["samples"]
    assert samples["lost"] == 0
    assert found["request/compute"]["self_samples"] > max(50, 0.8 * samples["total"])
    assert found["request/sleep"]["total_ns"] >= 50e6


@pytest.mark.parametrize("who, seconds", [("host", 1000), ("record", 1000), ("record", -5)])
def test_a_time_namespace_moves_no_sample(who, seconds):
    need_perf()
    need_namespaces("--time")
    shifted = ["unshare", "--time", f"--monotonic={seconds}", "--fork"]
    run(*(RECORD + shifted if who == "host" else shifted + RECORD), host("sampler/phases.c"))
    assert_samples_fell_in_their_phase()


def two_cpus():
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("this needs two CPUs")
    return cpus[0], cpus[-1]


def test_a_program_that_changes_its_affinity_is_still_sampled():
    need_perf()
    first, last = two_cpus()
    run(*RECORD, host("sampler/phases.c"), last, preexec_fn=lambda: os.sched_setaffinity(0, {first}))
    assert_samples_fell_in_their_phase()
    assert "CPUs" not in notices()


def test_a_cpu_that_the_online_list_hides_is_sampled():
    need_perf()
    need_namespaces("--mount")
    first, last = two_cpus()
    Path("online").write_text(f"{first}\n")
    hide = 'mount --bind online /sys/devices/system/cpu/online && exec "$@"'
    run("unshare", "--mount", "sh", "-c", hide, "sh", *RECORD, host("sampler/phases.c"), last)
    assert_samples_fell_in_their_phase()


def locking(limit):
    return lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (limit, limit))


@pytest.mark.parametrize("limit", [4 * MB, 1 * MB])
def test_the_rings_leave_the_hosts_io_uring_all_of_its_memory(unprivileged, limit):
    need_perf(unprivileged=True)
    need_root()  # for a user whose account no other test is using
    program = shutil.copy(host("sampler/uring.c", link=False), unprivileged.folder)
    unprivileged.folder.chmod(0o777)
    unprivileged.settings["user"] = 50000 + os.getpid() % 10000
    bare = int(run(program, preexec_fn=locking(limit), **unprivileged.settings).stdout)
    if bare < 0 or os.cpu_count() > 8:
        pytest.skip("this needs io_uring, and rings that fit a small limit")
    assert int(unprivileged.record([program], preexec_fn=locking(limit)).stdout) >= bare - 64
    assert info(PROFILE)["sampler"] == "perf"


def test_a_low_lock_limit_costs_stack_and_keeps_depth(unprivileged):
    need_perf(unprivileged=True)
    limit = os.cpu_count() * 200 * 1024
    if limit > resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]:
        need_root()
    result = unprivileged.record([host("sampler/uring.c", link=False)], preexec_fn=locking(limit))
    meta = info(PROFILE)["meta"]
    assert int(meta["ring_bytes"]) // int(meta["stack_bytes"]) >= 16
    assert int(meta["stack_bytes"]) < int(meta["stack_bytes_wanted"]) == 32768
    assert "ulimit -l" in result.stderr and "ulimit -l" in notices()
