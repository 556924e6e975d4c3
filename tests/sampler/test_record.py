"""dfprof record: its options, the fallback, attaching and long runs."""

import errno
import fcntl
import functools
import os
import pty
import resource
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest
from pytest import approx

from support.capture import (
    PROFILE,
    Running,
    await_true,
    collector_of,
    cpu_ms,
    need_namespaces,
    need_perf,
    need_root,
    notices,
    record,
    refusing,
    scene,
)
from support import DFPROF, PRELOAD, dfprof, dfprof_json, info, run, scopes, stacks, weight
from support.clocks import burnt_ms
from support.machine import perf_refusal


def test_the_command_keeps_its_streams_and_status():
    result = record(
        ["sh", "-c", "cat; echo $$; ls /proc/$$/fd; echo oops >&2; exit 7"],
        "-o",
        "%p.dfprofile",
        "--profile-name",
        "nightly",
        "--meta",
        "commit=a=b",
        input="in\n",
        status=7,
    )
    _, pid, *descriptors = result.stdout.split()
    assert result.stdout.startswith("in\n") and descriptors == ["0", "1", "2"]
    said = result.stderr.partition("\n")[2] if perf_refusal() else result.stderr  # after the fallback's line
    assert said.startswith("oops\n") and f"dfprof inspect {pid}.dfprofile" in said
    about = info(f"{pid}.dfprofile")
    assert (about["meta"]["name"], about["meta"]["exit_status"], about["custom_meta"]) == (
        "nightly",
        "7",
        {"commit": "a=b"},
    )


@pytest.mark.parametrize(
    "arguments, status, word",
    [
        (["--rate", "99999", "--", "touch", "ran"], 125, "99999"),
        (["--rate", "0", "--", "touch", "ran"], 125, "--rate"),
        (["--stack-size", "70000", "--", "touch", "ran"], 125, "65528"),
        (["--meta", "bare", "--", "touch", "ran"], 125, "KEY=VALUE"),
        (["--keep", "3", "--", "touch", "ran"], 125, "--rotate"),
        (["--report", "/dev/null/x", "--", "touch", "ran"], 125, "/dev/null/x"),
        (["--report", PROFILE, "--", "touch", "ran"], 125, "overwrite"),
        (["-o", ".", "--", "touch", "ran"], 125, "directory"),
        (["--pid", "2000000000"], 125, "no process"),
        ([], 125, "command"),
        (["--", "./missing"], 127, "./missing"),
        (["--", "/dev/null"], 126, "/dev/null"),
    ],
)
def test_what_cannot_start_leaves_an_earlier_profile_alone(arguments, status, word):
    Path(PROFILE).write_text("earlier")
    assert word in dfprof("record", "-o", PROFILE, *arguments, status=status).stderr
    assert os.listdir() == [PROFILE] and Path(PROFILE).read_text() == "earlier"


def test_two_captures_never_share_a_file():
    assert "another capture" in record([DFPROF, "record", "-o", PROFILE, "--", "true"], status=125).stderr
    dfprof("validate", PROFILE)


def test_a_profile_on_stdout():
    result = dfprof("record", "-o", "-", "--", "echo", "said", text=False)
    assert b"said" in result.stderr
    dfprof("validate", "-", input=result.stdout, text=False)


def test_an_exec_adds_no_process_and_no_thread(sampler):
    record(["sh", "-c", "env env cat | env cat; exec true"])
    assert (info(PROFILE)["processes"], info(PROFILE)["threads"]) == (3, 3)


def test_each_iteration_is_an_operation(sampler):
    record(scene("plain/burn", 50), "--iteration-count", "3", "--report", "r.html")
    runs = scopes(PROFILE)["plain"]
    assert (runs["calls"], runs["results"]) == (3, {"ok": 3})
    assert cpu_ms(runs["self_samples"]) == burnt_ms(150, rel=0.25)
    assert Path("r.html").exists()


@pytest.mark.parametrize("options", [(), ("--waits", "--counters", "page-faults")])
def test_every_iteration_is_sampled_when_it_shares_a_cpu_with_record(user, options):
    need_perf()
    one_cpu = functools.partial(os.sched_setaffinity, 0, [min(os.sched_getaffinity(0))])
    user.record(scene("plain/burn", 10), "--iteration-count", "25", *options, preexec_fn=one_cpu)
    assert sum(thread["weight"] > 0 for thread in dfprof_json("threads", PROFILE)["threads"]) == 25


def test_a_duration_ends_the_capture_and_not_the_command(sampler):
    record(["sh", "-c", "sleep 1; exit 4"], "--duration", "0.2", status=4)
    assert info(PROFILE)["complete"] and 0.2e9 <= info(PROFILE)["duration_ns"] < 0.9e9


def test_a_terminal_gets_a_status_line_and_is_left_as_it_was():
    leader, follower = pty.openpty()
    subprocess.run(
        [DFPROF, "record", "-o", PROFILE, "--", "sleep", "0.8"],
        stderr=follower,
        check=True,
        env={**os.environ, "TERM": "xterm"},
    )
    os.write(follower, b"the end")
    shown = b""
    while not shown.endswith(b"the end"):
        shown += os.read(leader, 65536)
    assert b"recording, " in shown and shown.rindex(b"\033[r") > shown.rindex(b"recording, ")


def test_a_hangup_reaches_the_command_when_record_leads_the_session():
    leader, follower = pty.openpty()
    take_terminal = functools.partial(fcntl.ioctl, follower, termios.TIOCSCTTY, 0)
    command = scene("plain/waits_for_a_signal")
    with Running(DFPROF, "record", "-o", PROFILE, "--", *command, preexec_fn=take_terminal) as recording:
        recording.arrives()
        os.close(leader)
        recording.finishes(128 + signal.SIGHUP)
    os.close(follower)


@pytest.mark.parametrize("closed", ["2>&-", "<&- >&- 2>&-"])
def test_closed_streams_stay_closed_and_get_no_socket_of_ours(closed):
    command = f"exec \"$0\" record -o {PROFILE} -- sh -c 'test ! -e /proc/$$/fd/2' {closed}"
    run(*refusing(errno.EACCES), "sh", "-c", command, DFPROF)
    assert info(PROFILE)["complete"]


def test_record_as_init_forwards_signals_and_reaps():
    need_namespaces("--pid", "--fork", "--mount-proc")
    script = "(sleep 0.01 &); sleep 0.3; grep -l zombie /proc/[0-9]*/status; echo here; exec sleep 60"
    with Running(
        "unshare",
        "--pid",
        "--fork",
        "--mount-proc",
        DFPROF,
        "record",
        "-o",
        PROFILE,
        "--",
        "sh",
        "-c",
        script,
    ) as running:
        running.arrives()
        os.kill(int(Path(f"/proc/{running.pid}/task/{running.pid}/children").read_text()), signal.SIGTERM)
        running.finishes(143)
    dfprof("validate", PROFILE)


@pytest.mark.parametrize(
    "number, word", [(errno.EACCES, "sysctl"), (errno.EPERM, "sandbox"), (-errno.ENOSYS, "sandbox")]
)
def test_where_perf_events_are_refused_timers_record_and_say_so_once(number, word):
    result = run(
        *refusing(number), DFPROF, "record", "-q", "-o", PROFILE, "--", *scene("markers/shares", 0.6)
    )
    assert result.stderr.count("\n") == 1 and word in result.stderr and "perf_event_paranoid" in result.stderr
    about, found = info(PROFILE), scopes(PROFILE)
    assert about["sampler"] == "timer" and word in notices() and about["samples"]["truncated"] == 0
    assert about["effective_hz"] == approx(1e9 / about["series"][0]["period_ns"], rel=0.1)
    assert found["query/parse"]["self_samples"] / about["samples"]["total"] == approx(0.6, abs=0.1)
    assert weight(stacks(PROFILE), "_start", "main", "alpha") > 0


def test_asking_for_perf_where_it_is_refused_is_an_error():
    result = run(
        *refusing(errno.EACCES), DFPROF, "record", "--sampler", "perf", "--", "touch", "ran", status=125
    )
    assert "refused" in result.stderr and os.listdir() == []


def no_locked_memory():
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))


def test_with_no_locked_memory_rings_shrink_or_the_limit_is_named(unprivileged):
    need_perf()
    command = unprivileged.reachable(scene("plain/burn", 30))
    recordings = [
        Running(
            unprivileged.dfprof,
            "record",
            "-o",
            f"{i}.dfprofile",
            "--",
            *command,
            preexec_fn=no_locked_memory,
            **unprivileged.settings,
        )
        for i in range(8)
    ]
    for i, recording in enumerate(recordings):
        recording.finishes()
        about = info(f"{i}.dfprofile")
        assert about["samples"]["total"] > 0
        assert "locked-memory" in recording.errors or int(about["meta"]["ring_bytes"]) <= 512 * 1024


def test_thread_rings_past_the_lock_limit_say_so(unprivileged):
    need_perf()
    result = unprivileged.record(
        ["sh", "-c", f"for i in $(seq {8 * os.cpu_count()}); do sleep 0.5 & done; wait"],
        "--rings",
        "thread",
        preexec_fn=no_locked_memory,
    )
    assert "locked-memory" in result.stderr and "locked-memory" in notices()


def test_thread_rings_follow_new_threads_and_children():
    need_perf()
    record(["sh", "-c", " ".join(map(str, scene("plain/threads", 3, 150))) + "; true"], "--rings", "thread")
    assert info(PROFILE)["meta"]["rings"] == "thread"
    assert cpu_ms(weight(stacks(PROFILE), "beta")) == burnt_ms(450, rel=0.15)


def attach(pid, *options, **settings):
    return Running(DFPROF, "record", "-o", PROFILE, "--pid", pid, *options, **settings)


def has_begun():
    return os.path.exists(PROFILE) and os.path.getsize(PROFILE) > 0


@pytest.mark.parametrize("rings", ["cpu", "thread"])
def test_attaching_gives_markers_and_new_threads_again_and_again(rings):
    need_perf()
    with Running(*scene("markers/server")) as server:
        server.arrives()
        descriptors = os.listdir(f"/proc/{server.pid}/fd")
        for _ in range(2):
            with attach(server.pid, "--rings", rings) as recording:
                await_true(has_begun)
                server.go_on()
                size = os.path.getsize(PROFILE)
                await_true(lambda: os.path.getsize(PROFILE) > size)
                recording.send_signal(signal.SIGINT)
                recording.finishes()
            assert info(PROFILE)["complete"] and weight(stacks(PROFILE), "beta") > 50
            assert "may not be written" in notices() or scopes(PROFILE)["request"]["calls"] > 10
            os.unlink(PROFILE)
        assert os.listdir(f"/proc/{server.pid}/fd") == descriptors
        server.finishes()


def test_a_process_that_maps_the_library_as_data_does_not_link_it():
    need_perf()
    script = """import mmap, sys
file = open(sys.argv[1])
data = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
input("here\\n")"""
    with Running(sys.executable, "-uc", script, PRELOAD) as reader:
        reader.arrives()
        dfprof("record", "-o", PROFILE, "--pid", reader.pid, "--duration", "0.05")
    assert "libdfprof" not in notices()


def test_root_gets_the_markers_of_another_users_process(unprivileged):
    need_perf()
    need_root()
    with Running(*unprivileged.reachable(scene("markers/server")), **unprivileged.settings) as server:
        server.arrives()
        dfprof("record", "-o", PROFILE, "--pid", server.pid, "--duration", "0.3")
        server.finishes()
    assert scopes(PROFILE)["request"]["self_samples"] > 0


def test_attaching_to_another_users_process_is_refused(unprivileged):
    need_perf()
    need_root()
    with Running("cat") as ours:
        result = run(unprivileged.dfprof, "record", "--pid", ours.pid, status=125, **unprivileged.settings)
    assert "another user" in result.stderr and os.listdir() == []


def test_attaching_to_2000_threads_under_a_soft_limit_of_1024_descriptors():
    need_perf()
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < 4100 * os.cpu_count():
        pytest.skip("the hard limit on descriptors is too low")
    with Running(*scene("plain/many_idle_threads", 2000, 100)) as server:
        server.arrives()
        with attach(
            server.pid, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
        ) as recording:
            await_true(has_begun)
            server.go_on()
            server.finishes()
            recording.finishes()
    assert info(PROFILE)["threads"] == 2002 and cpu_ms(weight(stacks(PROFILE), "beta")) == burnt_ms(
        100, rel=0.15
    )


def test_an_attached_capture_ends_when_record_is_killed():
    need_perf()
    with Running(sys.executable, "-c", "input()") as server, attach(server.pid) as recording:
        await_true(has_begun)
        recording.kill()
        await_true(lambda: collector_of() is None)
    dfprof("validate", PROFILE)


def test_pieces_are_whole_alone_and_together(sampler):
    record(scene("markers/long_operation"), "-o", "run/x.dfprofile", "--rotate", "200ms")
    pieces = sorted(Path("run").iterdir())
    assert len(pieces) >= 3 and pieces[0].name == "x.000001.dfprofile"
    for piece in pieces:
        dfprof("validate", piece)
    whole, about = scopes("run"), info("run")
    assert (whole["long"]["calls"], whole["long/step"]["calls"], about["scopes"]["unclosed"]) == (1, 35, 0)
    assert whole["long"]["total_ns"] >= whole["long/step"]["total_ns"] >= 700e6
    assert about["samples"]["total"] == sum(info(piece)["samples"]["total"] for piece in pieces)
    assert cpu_ms(whole["long"]["inclusive_samples"], "run") == burnt_ms(700, rel=0.1)


def test_only_the_last_pieces_are_kept():
    run(
        *scene("markers/long_operation"),
        env={"DFPROF_OUTPUT": PROFILE, "DFPROF_ROTATE": "100ms", "DFPROF_KEEP": 2},
    )
    assert len(os.listdir()) == 2 and "x.000001.dfprofile" not in os.listdir()
    assert scopes(".")["long"]["total_ns"] >= 700e6


def test_fast_operations_keep_exact_totals_and_slow_ones_their_detail(sampler):
    record(scene("markers/mostly_fast"), "--keep-slower-than", "300ms")
    dfprof("validate", PROFILE)
    request, work = (scopes(PROFILE)[path] for path in ("request", "request/work"))
    assert (request["calls"], work["calls"], request["counters"]) == (300, 300, {"rows": 600})
    assert (request["results"], request["tags"]) == ({"ok": 200, "error": 100}, {"kind": {"slow": 2}})
    assert request["own_ns"] == request["total_ns"] - work["total_ns"] and work["total_ns"] >= 920e6
    assert cpu_ms(work["self_samples"]) > 60
    assert scopes(PROFILE, "--slower-than", "300ms")["request/work"]["calls"] == 2
