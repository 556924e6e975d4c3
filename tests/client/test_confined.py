"""Hosts that confine themselves, lock their memory, or change who and where they are. They live as they would
with no capture, and every scope is kept or counted."""

import os
import re
import resource
import signal
import socket
import time
from pathlib import Path

import pytest

from support import DFPROF, ROOT, dfprof, info, need, run, scopes, stacks, weight
from support.capture import (PROFILE, Running, await_true, collector_of, cpu_ms, has_stopped, notices, record,
                             scene)
from support.machine import (need_breakpoints, need_namespaces, need_perf, need_ptrace, need_root,
                             need_sanitizers)
from support.probes import calls, server

CALLS = 10
RING_KB = 932
NAMESPACES = dict(net=1 << 30, pid=1 << 29, user=1 << 28, ipc=1 << 27, mount=1 << 17, time=1 << 7)


def confined(name, *arguments, **options):
    return scene(f"confined/{name}", *arguments, **options)


def kept_and_dropped():
    dfprof("validate", PROFILE)
    return scopes(PROFILE).get("request", {}).get("calls", 0), info(PROFILE)["scopes"]["dropped"]


@pytest.mark.parametrize("ending", ["stop", "exit"])
def test_a_host_that_adds_an_allow_list_lives_and_its_scopes_are_kept_or_counted(sampler, ending):
    run(*confined("confines_itself", ending))
    kept, dropped = kept_and_dropped()
    assert kept >= CALLS and dropped > 0 and kept + dropped == 10 * CALLS
    assert "seccomp" in notices()


def test_a_confined_host_outlives_its_collector(sampler):
    with Running(*confined("confines_itself_and_loses_its_collector")) as host:
        host.arrives()
        os.kill(collector_of(), signal.SIGKILL)
        host.go_on()
        host.finishes()


@pytest.mark.unsanitized
def test_a_filter_on_all_threads_need_not_let_the_timers_helper_end():
    run(*confined("confines_its_only_thread"), env={"DFPROF_SAMPLER": "timer"})
    assert kept_and_dropped() == (CALLS, 0)


def test_a_confined_helper_does_not_keep_its_host_alive():
    run(*confined("confines_itself_and_ends_its_last_thread"), env={"DFPROF_SAMPLER": "timer"})
    assert info(PROFILE)["complete"]


@pytest.mark.patient
def test_a_host_may_confine_itself_on_a_fiber():
    run(*confined("confines_itself_on_a_fiber"), env={"DFPROF_SAMPLER": "timer"})
    assert weight(stacks(PROFILE), "beta") > 0


def ends_the_capture_behind_the_back_of(host):
    """The timer's helper then wakes when nobody answers any more."""
    collector = collector_of()
    host.send_signal(signal.SIGSTOP)
    await_true(lambda: has_stopped(host.pid))
    os.kill(collector, signal.SIGTERM)
    await_true(lambda: not collector_of())
    host.send_signal(signal.SIGCONT)


def timers_of(host):
    """Those that signal its first thread."""
    return Path(f"/proc/{host.pid}/timers").read_text().count(f"/tid.{host.pid}\n")


def test_a_confined_helper_that_wakes_after_the_collectors_end_makes_no_call():
    with Running(*confined("confines_itself_when_told"), env={"DFPROF_SAMPLER": "timer"}) as host:
        host.arrives()
        host.go_on()
        host.arrives()
        ends_the_capture_behind_the_back_of(host)
        host.go_on()
        host.finishes()


def test_any_other_helper_that_wakes_so_late_leaves_nothing_behind():
    with Running(*confined("stays_until_told"), env={"DFPROF_SAMPLER": "timer"}) as host:
        host.arrives()
        assert timers_of(host) == 1
        ends_the_capture_behind_the_back_of(host)
        await_true(lambda: len(os.listdir(f"/proc/{host.pid}/task")) == 1)
        assert timers_of(host) == 0


def test_a_host_may_confine_itself_while_the_collector_stands_still():
    with Running(*confined("confines_itself_when_told"), env={"DFPROF_SAMPLER": "timer"}) as host:
        host.arrives()
        collector = collector_of()
        os.kill(collector, signal.SIGSTOP)
        try:
            await_true(lambda: has_stopped(collector))
            time.sleep(0.1)  # for an answer that was just given to be used
            host.go_on()
            host.arrives()
            time.sleep(1.6)  # the helper wakes each second
        finally:
            os.kill(collector, signal.SIGCONT)
        host.go_on()
        host.finishes()


def test_a_timer_that_a_filter_kept_does_not_sample_twice_in_the_next_capture():
    with Running(*confined("keeps_its_timers_and_starts_again"), env={"DFPROF_SAMPLER": "timer"}) as host:
        host.arrives()
        assert timers_of(host) == 1
        host.go_on()
        host.finishes()


def test_a_filter_that_allows_the_listed_calls_can_be_trusted(sampler):
    run(*confined("allows_what_is_listed"), env={"DFPROF_TRUST_SECCOMP": 1})
    assert kept_and_dropped() == (10 * CALLS, 0)


def test_the_manual_lists_every_system_call_of_the_client(sampler):
    def traced(*command):
        run(need("strace"), "-f", "-b", "execve", "-o", "calls", *command)
        return set(re.findall(r"^\d+ +(\w+)\(", Path("calls").read_text(), re.M))

    need_ptrace()
    section = (ROOT / "man/dfprof.7").read_text().split(".Ss Seccomp filters")[1].split(".Ss ")[0]
    listed = set(re.findall(r"\w+", " ".join(re.findall(r"^\.Sy (.*)", section, re.M))))
    own = traced(*confined("works_in_a_thread_and_a_child")) | {"seccomp", "restart_syscall"}
    made = traced("-E", "DFPROF_TRUST_SECCOMP=1", "-E", "DFPROF_WAITS=1", *confined("allows_what_is_listed"))
    assert "shmget" in made and made - own - listed == set()


@pytest.mark.parametrize("unset", [[], ["DFPROF_CAPTURE"]])
def test_a_program_that_inherits_a_filter_stays_out_and_the_profile_says_so(unset):
    record(confined("execs_without_ipc", *unset))
    assert "markers are not recorded: it has a seccomp filter" in notices()


@pytest.mark.parametrize("options", [[], ["--probe-tag", "handle:path=str(arg1)"]], ids=["plain", "text"])
def test_a_probed_program_that_inherits_a_filter_lives(unprivileged, options):
    need_breakpoints()
    probed = unprivileged.reachable(server("serve", 200))
    command = confined("execs_without_sockets", *probed)
    unprivileged.record(command, "--operation", f"handle@{probed[0]}", *options)
    assert scopes(PROFILE)["handle"]["calls"] > 0


def test_a_thread_that_was_refused_a_ring_has_one_in_the_next_capture():
    run(*confined("starts_again_under_its_filter"), env={"DFPROF_SAMPLER": "none"})
    assert kept_and_dropped() == (CALLS, 0)


def test_with_no_capture_a_linked_program_makes_no_call_that_a_filter_might_forbid():
    run(*confined("execs_without_ipc"))


def test_a_host_that_locks_its_memory_pays_about_a_ring_for_each_thread():
    need_root()
    assert int(run(*confined("locks_its_memory", 40)).stdout) < 40 * 1.3 * RING_KB
    assert kept_and_dropped() == (40 * CALLS, 0)


def test_a_small_host_fits_the_usual_lock_limit(unprivileged):
    limit = min(8 << 20, resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] % 2**63)
    locked = run(
        *unprivileged.reachable(confined("locks_its_memory", 0)),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (limit, limit)),
        **unprivileged.settings,
    )
    assert int(locked.stdout) < 5 * RING_KB and kept_and_dropped() == (CALLS, 0)


@pytest.mark.parametrize("way", ["fork", "clone"])
def test_a_worker_of_another_user_cannot_read_its_parents_rings(way):
    need_root()
    run(*confined("keeps_a_secret_from_its_worker", way))
    assert kept_and_dropped() == (2 * CALLS, 0)


@pytest.mark.unsanitized
def test_a_child_that_is_forked_while_rings_are_made_cannot_read_them():
    run(*scene("overtaken/while_rings_are_made"), env={"DFPROF_SAMPLER": "none"})
    assert scopes(PROFILE)["secret"]["calls"] == 1


@pytest.mark.unsanitized
def test_a_child_that_is_forked_during_df_stop_keeps_its_own_memory():
    run(*scene("overtaken/while_a_capture_is_left"), env={"DFPROF_SAMPLER": "none"})
    assert info("child.dfprofile")["complete"]


@pytest.mark.parametrize("what", ["uid", "root", "descriptors", "net", "pid", "user", "mount", "time"])
def test_markers_and_df_stop_survive_a_change_of(what):
    need_namespaces(f"--{what}", "--fork") if what in NAMESPACES else need_root()
    run(*confined("changes", NAMESPACES.get(what, what)))
    assert kept_and_dropped() == (18 * CALLS, 0)


def test_what_a_new_ipc_namespace_costs_is_counted():
    need_namespaces("--ipc")
    run(*confined("changes", NAMESPACES["ipc"]))
    kept, dropped = kept_and_dropped()
    assert kept >= CALLS and kept + dropped == 18 * CALLS and "IPC namespace" in notices()


def test_even_a_brief_program_that_cannot_join_is_told_of():
    need_perf()
    need_namespaces("--ipc")
    record(["sh", "-c", 'unshare --ipc "$@"; true', "sh", *confined("marks")])
    assert "markers are not recorded" in notices()


def test_a_command_that_moves_to_another_ipc_namespace_is_told_of():
    need_namespaces("--ipc")
    record(confined("moves_and_works"), "--sampler", "none")
    assert "moved to another IPC namespace" in notices()


def test_the_timers_helper_changes_its_user_with_busy_threads():
    need_root()
    run(*confined("changes_its_user_beside_busy_threads"), env={"DFPROF_SAMPLER": "timer"})
    assert info(PROFILE)["complete"] and weight(stacks(PROFILE), "beta") > 0


def test_a_program_of_another_user_joins_with_no_variable(sampler, unprivileged):
    need_root()
    run(*unprivileged.reachable(confined("execs_as_another_user")))
    assert kept_and_dropped() == (CALLS, 0)


def test_a_stopped_collector_holds_up_first_markers_once_and_rings_come_back_with_it():
    with Running(*confined("needs_rings_from_a_stopped_collector")) as host:
        host.arrives()
        host.goes_on_with_the_collector_stopped()
        host.go_on()
        host.finishes()
    kept, dropped = kept_and_dropped()
    assert kept >= 9 * CALLS and dropped > 0 and kept + dropped == 17 * CALLS
    assert "held up" in notices()


@pytest.mark.parametrize("thread", ["completes", "works"])
def test_a_thread_that_once_found_no_ring_gets_one_at_a_later_marker_of_any_kind(thread):
    with Running(*confined("gets_a_ring_late", thread), env={"DFPROF_SAMPLER": "none"}) as host:
        host.arrives()
        host.goes_on_with_the_collector_stopped()
        host.go_on()
        host.finishes()
    assert calls("request") == (CALLS, 0) and "held up" in notices()


def test_the_timer_outlasts_a_stalled_collector():
    with Running(*confined("starts_a_thread_later"), env={"DFPROF_SAMPLER": "timer"}) as host:
        host.arrives()
        collector = collector_of()
        os.kill(collector, signal.SIGSTOP)
        time.sleep(float(os.environ.get("DFPROF_TEST_STALL_SECONDS", 2.5)))
        host.go_on()
        host.arrives()
        os.kill(collector, signal.SIGCONT)
        host.go_on()
        host.finishes()
    assert cpu_ms(weight(stacks(PROFILE), "beta")) > 100


def test_the_timers_helper_does_not_keep_a_host_alive_for_a_stopped_collector():
    with Running(*confined("ends_its_last_thread"), env={"DFPROF_SAMPLER": "timer"}) as host:
        host.arrives()
        collector = collector_of()
        os.kill(collector, signal.SIGSTOP)
        try:
            host.go_on()
            host.finishes()
        finally:
            os.kill(collector, signal.SIGCONT)
    assert "makes no progress" in host.errors
    await_true(lambda: info(PROFILE)["complete"])


def test_record_gives_up_on_a_stopped_collector_which_finishes_the_file_later():
    with Running(DFPROF, "record", "-o", PROFILE, "--", "sh", "-c", "echo here; read x") as recording:
        recording.arrives()
        collector = await_true(collector_of)
        os.kill(collector, signal.SIGSTOP)
        try:
            recording.go_on()
            recording.finishes(125)
        finally:
            os.kill(collector, signal.SIGCONT)
    assert "makes no progress" in recording.errors
    await_true(lambda: not collector_of())
    assert info(PROFILE)["complete"]


def test_idle_connections_are_closed_and_hold_nothing_up():
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128 + 8 * os.cpu_count(),) * 2)

    with Running(*confined("stays_until_told"), preexec_fn=few_descriptors) as host:
        host.arrives()
        descriptors = Path(f"/proc/{collector_of()}/fd")
        own = {os.readlink(fd) for fd in descriptors.iterdir()}
        rows = [line.split() for line in Path("/proc/net/unix").read_text().splitlines()]
        (name,) = [row[7] for row in rows if len(row) > 7 and f"socket:[{row[6]}]" in own]
        connections = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(300)]
        for connection in connections:
            connection.settimeout(30)
            connection.connect(name.replace("@", "\0", 1))
        assert connections[250].recv(1) == b""
        host.go_on()
        host.finishes()
        for connection in connections:
            connection.close()
    assert host.errors == "" and info(PROFILE)["complete"]


def test_a_signal_handler_may_fork_inside_a_marker(sampler):
    run(*confined("forks_inside_markers"))
    assert kept_and_dropped()[0] == 30 * CALLS


def test_a_child_of_a_thread_sanitized_host_may_start_threads(sampler):
    need_sanitizers("thread")
    command = confined("forks_and_starts_threads", flags=("-fsanitize=thread",))
    assert "ThreadSanitizer:" not in run(*command).stderr
    assert kept_and_dropped() == (4 * CALLS, 0)


@pytest.mark.unsanitized
def test_valgrind_finds_nothing_in_the_client(sampler):
    valgrind = [need("valgrind"), "-q", "--error-exitcode=9"]
    result = record(valgrind + confined("works_in_a_thread_and_a_child"), "-q")
    assert result.stderr == "" and kept_and_dropped() == (2 * CALLS, 0)
