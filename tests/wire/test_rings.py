"""The shared memory: hosts that write over it, and the code at both its ends under the sanitizers."""

import subprocess

import pytest

from support import BUILD, ROOT, dfprof, host, info, run, scopes, stacks, weight
from support.capture import PROFILE, notices, record, scene
from support.machine import need_sanitizers

BOTH_ENDS = [*(path for path in (ROOT / "lib/client").glob("*.c") if path.stem != "preload"),
             *(ROOT / "lib/wire").glob("*.c"),
             *(ROOT / f"lib/sampler/{name}.c" for name in ("order", "proc", "ticks")),
             *(ROOT / "lib/sampler/shared").glob("*.c"),
             *(ROOT / f"lib/base/{name}.c" for name in ("array", "buffer", "error", "map", "memory"))]


def scribbler(name, *arguments):
    return scene(f"scribbler/{name}", *arguments, flags=(f"-I{ROOT}/lib",))


def assert_whole_with_earlier_work():
    dfprof("validate", PROFILE)
    assert info(PROFILE)["complete"]
    assert scopes(PROFILE)["before"]["total_ns"] >= 19e6


@pytest.mark.parametrize("seed", [1, 2])
def test_the_collector_survives_scribbles_everywhere(sampler, seed):
    record(scribbler("everywhere", seed))
    assert_whole_with_earlier_work()


def test_a_ring_that_was_written_over_is_reported_and_sampling_goes_on(sampler):
    record(scribbler("on_its_head"))
    assert_whole_with_earlier_work()
    assert "wrote over the shared memory" in notices()
    assert info(PROFILE)["scopes"]["lost_events"] == 1
    assert weight(stacks(PROFILE), "beta") > 0


@pytest.mark.parametrize("role", ["process", "thread"])
def test_a_pid_in_the_shared_memory_does_not_bring_a_stranger_in(sampler, role):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        record(scribbler("names_a_stranger", stranger.pid, role), "--rings", "thread")
        assert_whole_with_earlier_work()
        assert stranger.poll() is None
    tids = dfprof("sql", PROFILE, "--format", "csv", "SELECT tid FROM threads").stdout.split()
    assert len(tids) > 1 and str(stranger.pid) not in tids


def test_the_collector_adopts_no_memory_that_was_not_made_for_it():
    record(scribbler("offers_other_memory"))
    assert_whole_with_earlier_work()


def storm(sanitizers, play):
    need_sanitizers(sanitizers)
    program = host("capture/storm.c", "-O1", f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all",
                   "-Wl,--wrap=shmat",
                   f"-I{ROOT}/lib", f"-I{BUILD}/gen", '-DDFP_VERSION="0"', *BOTH_ENDS, link=False)
    result = run(program, play, env={"DFPROF_COLLECTOR": BUILD / "libexec/dfprof-collector"})
    assert "Sanitizer" not in result.stderr


@pytest.mark.unsanitized
@pytest.mark.parametrize("sanitizers", ["thread", "address,undefined"])
def test_producers_and_consumer_in_one_program(sanitizers):
    storm(sanitizers, "both_ends")


@pytest.mark.unsanitized
def test_captures_start_and_stop_under_busy_threads(sampler):
    storm("address,undefined", "restarts")
    for profile in (PROFILE, "one.dfprofile"):
        dfprof("validate", profile)
        assert info(profile)["scopes"]["total"] > 0
