"""--operation, --phase and --probe-tag. The `user` fixture makes root use uprobes, and others breakpoints."""

import os
import shutil
import signal

import pytest

from support import ROOT, dfprof, host, info, need, run, scopes, stacks, weight
from support.capture import PROFILE, Running, await_true, collector_of, notices
from support.machine import need_breakpoints, need_to_read_strangers, need_uprobes
from support.probes import await_probes, calls, server, tags

ORDER = "order=usdt:shop:order__start..usdt:shop:order__done"


@pytest.fixture
def prober(user):
    user.by_uprobes = not user.drops and os.geteuid() == 0
    (need_uprobes if user.by_uprobes else need_breakpoints)()
    return user


@pytest.fixture
def ordinary(unprivileged):
    need_breakpoints()
    return unprivileged


def test_a_function_and_its_phase_are_ordinary_scopes(prober):
    prober.record(server("serve", 40), "--operation", "handle", "--phase", "parsing=parse",
                  "--probe-tag", "handle:number=arg0")
    assert calls("handle") == calls("handle/parsing") == (40, 0)
    assert tags("number") == [str(-i) for i in range(40)]
    folded = stacks(PROFILE, "--scopes")
    assert weight(folded, "scope:parsing", "parse") > 0.9 * weight(folded, "parse") > 10
    assert "parsing" in dfprof("inspect", PROFILE).stdout
    about = info(PROFILE)
    assert about["meta"]["probe_mechanism"] == ("uprobes" if prober.by_uprobes else "breakpoints")
    assert about["stats"]["probe_hits"] == 160 and about["stats"]["probe_cost_ns"] > 0
    assert about["meta"]["probe_mechanism"] in dfprof("info", PROFILE).stdout and notices() == ""


def test_a_sample_inside_a_uprobe_is_not_given_to_the_next_function():
    need_uprobes()
    dfprof("record", "-o", PROFILE, "--operation", "tiny", "--probe-limit", 100, "--",
           host("probes/adjacent.c", link=False))
    folded = stacks(PROFILE)
    assert weight(folded, "tiny") > 10 and weight(folded, "never_called") == 0


@pytest.mark.patient
def test_durations_agree_with_the_hosts_clock(prober):
    measured = int(prober.record(server("timed"), "--operation", "handle").stdout)
    assert 0.97 * measured <= scopes(PROFILE)["handle"]["total_ns"] <= measured


def test_threads_forks_and_execs(prober):
    """On one CPU, where the kernel is keenest to swap the events of a process and its fork."""
    prober.record(server("family"), "--operation", "handle", "--phase", "parse",
                  preexec_fn=lambda: os.sched_setaffinity(0, {min(os.sched_getaffinity(0))}))
    assert calls("handle") == calls("handle/parse") == (30, 0)


@pytest.mark.parametrize("flags",
                         [("-no-pie",), ("-static",), ("-static-pie",), ("-rdynamic", "-s"), ("-O0",)],
                         ids=" ".join)
@pytest.mark.unsanitized
def test_kinds_of_program(ordinary, flags):
    ordinary.record(server("serve", 3, flags=flags), "--operation", "handle")
    assert calls("handle") == (3, 0)


def test_a_stripped_program_with_a_debug_file(ordinary):
    program = shutil.copy(server("serve")[0], "stripped")
    run("objcopy", "--only-keep-debug", program, "stripped.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=stripped.debug", program)
    ordinary.record(["sh", "-c", "./stripped serve 3"], "--operation", "handle@stripped")
    assert calls("handle") == (3, 0)


def test_a_library_that_is_loaded_twice_with_its_constructor(prober):
    plugin, = prober.reachable([host("probes/plugin.c", "-shared", "-fPIC", link=False)])
    prober.record(server("plugin", plugin), "--operation", "plugin_work@plugin")
    assert calls("plugin_work") == (10, 0)


@pytest.mark.parametrize("scene, function", [
    ("recursion", "descend"), ("mutual", "is_even"), ("tail", "forward"), ("pointer", "dispatch"),
    ("empty", "empty")])
def test_each_outermost_call_counts_once(prober, scene, function):
    prober.record(server(scene, 9), "--operation", function)
    assert calls(function) == (9, 0)


def test_a_tail_call_is_inside_its_caller(ordinary):
    ordinary.record(server("tail", 9), "--operation", "forward", "--phase", "parse")
    assert calls("forward") == calls("forward/parse") == (9, 0)


def test_a_return_site_is_learnt_and_the_calls_before_that_are_counted(prober):
    result = prober.record(server("hidden", 60), "--operation", "dispatch")
    timed, unclosed = calls("dispatch")
    assert timed + info(PROFILE)["scopes"]["dropped"] == 60 and timed > 20 and unclosed == 0
    assert "were not timed" in result.stderr


@pytest.mark.patient
@pytest.mark.parametrize("name", ["plugin_rest", "plugin_other_name"])
def test_a_call_from_another_file_is_timed_whether_foreseen_or_not(ordinary, name):
    plugin = host("probes/plugin.c", "-shared", "-fPIC", "-Wl,-soname,plugin", link=False)
    shutil.copy(plugin, "plugin")
    ordinary.record(server("linked", 1, flags=("-Wl,--no-as-needed", plugin)),
                    "--operation", f"plugin_rest={name}", env={"LD_LIBRARY_PATH": "."})
    assert calls("plugin_rest") == (1, 0) and scopes(PROFILE)["plugin_rest"]["total_ns"] > 300e6


def test_a_call_that_longjmp_leaves_is_unclosed_and_owns_no_later_samples(prober):
    prober.record(server("jumps"), "--operation", "risky")
    assert calls("risky") == (8, 4)
    assert scopes(PROFILE)["risky"]["inclusive_samples"] < info(PROFILE)["samples"]["total"] / 4


def test_exceptions_and_cxx_names(prober):
    program = [host("probes/shapes.cc", link=False)]
    prober.record(program, "--operation", "Parser::parse", "--operation", "text=http::send(char const*)")
    assert calls("Parser::parse") == (9, 3) and calls("text") == (3, 0)
    prober.record(program, "--operation", "show=http::show")
    assert calls("show") == (12, 0)


@pytest.mark.unsanitized
def test_rust_names():
    need_breakpoints()
    run(need("rustc"), "-O", "-o", "shapes", ROOT / "tests/hosts/probes/shapes.rs")
    dfprof("record", "-o", PROFILE, "--operation", "a=web::Server::call",
           "--phase", "b=<shapes::web::Server as shapes::web::Service>::call", "--", "./shapes")
    assert calls("a") == calls("a/b") == (9, 0)


def test_probes_and_markers_nest(prober):
    prober.record([host("probes/mixed.c")], "--phase", "lookup")
    assert calls("request/lookup") == calls("request/lookup/inner") == (7, 0)


def test_static_probes_with_semaphores_arguments_and_a_missing_end(prober):
    prober.record(server("orders", 10), "--operation", ORDER, "--probe-tag", "order:number=arg0",
                  "--probe-tag", "order:item=str(arg1)")
    assert calls("order") == (8, 2)
    assert tags("number") == [str(-i) for i in range(10)] and tags("item") == ["jam", "tea"] * 5


def test_a_pair_of_functions(ordinary):
    ordinary.record(server("serve", 5), "--operation", "before=handle..parse")
    assert calls("before") == (5, 0)


def test_text_is_read_at_the_call_and_can_be_redacted(prober):
    prober.record(server("serve", 12), "--operation", "handle", "--probe-tag", "handle:path=str(arg1)")
    assert tags("path") == [f"/page/{i}" for i in range(12)]
    assert "/page/" in dfprof("export", PROFILE, "--format", "semantic", "-o", "-").stdout
    assert "/page/" not in dfprof("export", PROFILE, "--format", "semantic", "-o", "-", "--redact").stdout


def test_long_text_bad_pointers_and_a_host_with_signals_of_its_own(prober):
    prober.record(server("texts"), "--operation", "handle", "--probe-tag", "handle:path=str(arg1)")
    assert calls("handle") == (3, 0) and tags("path") == ["x" * 256]


def attached(prober, process, *options):
    recording = Running(prober.dfprof, "record", "-o", PROFILE, "--pid", process.pid, *options,
                        **prober.settings)
    await_probes(recording)
    return recording


def definitions():
    listing = "mount -t tracefs none /sys/kernel/tracing && cat /sys/kernel/tracing/uprobe_events"
    return run("unshare", "--mount", "sh", "-c", listing).stdout


def test_attaching_counts_no_call_in_progress_and_leaves_nothing_behind(prober):
    need_to_read_strangers()
    with Running(*prober.reachable(server("attached")), **prober.settings) as process:
        process.arrives()
        with attached(prober, process, "--operation", "long_call", "--operation", ORDER) as recording:
            collector = collector_of()
            process.go_on()
            process.arrives()
            recording.send_signal(signal.SIGINT)
            recording.finishes()
        assert not prober.by_uprobes or f"_{collector}/" not in definitions()
        process.go_on()
        process.finishes()
    assert process.output == "0\n", "the semaphores are back at zero"
    assert calls("order") == (6, 0) and calls("long_call") == (0, 0)
    assert "'long_call' was never reached" in recording.errors


def test_killing_dfprof_leaves_the_host_running(prober):
    with Running(prober.dfprof, "record", "-o", PROFILE, "--operation", "handle", "--probe-tag",
                 "handle:path=str(arg1)", "--", *prober.reachable(server("attached")),
                 **prober.settings) as process:
        process.arrives()
        collector = collector_of()
        os.kill(collector, signal.SIGKILL)
        process.kill()
        process.go_on()
        process.arrives()
        process.go_on()
        assert process.stdout.read() == "0\n"
    if prober.by_uprobes:
        await_true(lambda: prober.record(server("serve", 1), "--operation", "handle")
                   and f"_{collector}/" not in definitions())


def test_lost_hits_are_counted_and_pair_nothing(ordinary):
    with Running(ordinary.dfprof, "record", "-o", PROFILE, "--operation", "empty", "--probe-limit", 100, "--",
                 *ordinary.reachable(server("flood")), **ordinary.settings) as process:
        process.arrives()
        process.goes_on_with_the_collector_stopped()
        await_true(lambda: "hits of probes were lost" in notices())
        process.go_on()
        process.finishes()
    counts = info(PROFILE)["scopes"]
    assert counts["lost_events"] > 0
    if os.uname().release >= "6":  # from then on, the kernel tells whose hits they were
        assert sum(calls("empty")) + counts["dropped"] == 20100


def test_a_point_that_is_too_hot_is_switched_off(ordinary):
    result = ordinary.record(server("empty", 2000000), "--operation", "empty", "--probe-limit", 1)
    assert "'empty' was switched off" in result.stderr and "--probe-limit" in notices()
    assert 0 < calls("empty")[0] < 200000


def test_a_profile_without_operations_suggests_a_pair():
    dfprof("record", "-o", PROFILE, "--", *server("orders", 50))
    assert f"--operation {ORDER}" in dfprof("summary", PROFILE).stdout.replace("\\", "")
