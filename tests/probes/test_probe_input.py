"""`dfprof probes`, and what `record` says of probes that cannot be had."""

import errno
import os
import shlex
import signal

import pytest

from support import DFPROF, dfprof, dfprof_json, host, run
from support.capture import PROFILE, Running, notices, refusing
from support.machine import need_breakpoints
from support.probes import await_probes, calls, server

ORDER = "order=usdt:shop:order__start..usdt:shop:order__done"


def refusal(command, *options):
    result = dfprof("record", "-o", PROFILE, "--probe-with", "breakpoints", *options, "--", *command,
                    status=125)
    assert os.listdir() == []
    return result.stderr


@pytest.mark.parametrize("options, message", [
    (["--operation", "handel"], "the nearest names are handle"),
    (["--operation", "nothing@server"], "there is no function 'nothing@server'"),
    (["--operation", "o=usdt:shop:order__strat..usdt:shop:order__done"], "are usdt:shop:order__start"),
    (["--operation", "vanishes"], "exists only inlined"),
    (["--operation", "strlen@libc"], "several versions"),
    (["--operation", "handle", "--phase", "parse", "--phase", "risky"], "only the first 2 fit"),
    (["--operation", "usdt:shop:order__start"], "has no end"),
    (["--operation", "handle..parse"], "needs a name"),
    (["--operation", "x=handle.."], "cannot be"),
    (["--operation", ""], "cannot be"),
    (["--operation", "handle", "--operation", "handle"], "given twice"),
    (["--operation", "handle", "--probe-tag", "other:key=arg0"], "no such scope"),
    (["--operation", "handle", "--probe-tag", "handle:key=arg"], "--probe-tag cannot be"),
    (["--probe-tag", "handle:key=arg0"], "no such scope"),
    (["--operation", ORDER, "--probe-tag", "order:key=arg2"], "has 2 arguments"),
    (["--operation", "handle", "--probe-limit", "0"], "--probe-limit"),
    (["--operation", "handle", "--sampler", "timer"], "need perf events"),
])
def test_refused_before_the_program_starts(options, message):
    assert message in refusal(server("serve", 1), *options)


def test_an_unknown_name_is_refused_where_nothing_can_bring_it_later():
    assert "no function 'zebra'" in refusal([host("probes/shapes.cc", link=False)], "--operation", "zebra")


def test_a_name_that_may_come_later_is_reported_if_it_never_does():
    need_breakpoints()
    result = dfprof("record", "-o", PROFILE, "--operation", "zebra", "--operation", "okapi@libzoo", "--",
                    *server("serve", 1))
    for name in ("zebra", "okapi@libzoo"):
        assert f"'{name}' was never found" in result.stderr and f"'{name}' was never found" in notices()


def test_an_ambiguous_name_lists_its_candidates():
    message = refusal([host("probes/shapes.cc", link=False)], "--operation", "http::send")
    assert "'http::send(int)'" in message and "'http::send(char const*)'" in message


def test_a_partly_inlined_function_says_so():
    need_breakpoints()
    result = dfprof("record", "-o", PROFILE, "--phase", "partly", "--", host("probes/mixed.c"))
    assert "partly inlined" in result.stderr and "partly inlined" in notices()
    assert calls("request/partly") == (7, 0)


def test_refused_perf_events_do_not_fall_back_to_a_capture_without_probes():
    result = run(*refusing(errno.EPERM), DFPROF, "record", "--operation", "handle", "--", *server("serve", 1),
                 status=125)
    assert "need perf events" in result.stderr and "docker run" in result.stderr


def test_text_from_an_attached_process_needs_privilege():
    with Running(*server("attached")) as process:
        process.arrives()
        result = dfprof("record", "--pid", process.pid, "--probe-with", "breakpoints",
                        "--operation", "handle", "--probe-tag", "handle:path=str(arg1)", status=125)
    assert "run dfprof as root" in result.stderr


def test_a_process_that_is_gone_does_not_keep_the_others_from_being_probed():
    need_breakpoints()
    with Running(*server("attached")) as process:
        process.arrives()
        result = dfprof("record", "-o", PROFILE, "-d", "0.1", "--pid", f"{process.pid},99999999",
                        "--probe-with", "breakpoints", "--operation", "handle")
    assert "99999999: there is no such process" in result.stderr and "never reached" in result.stderr


def test_debug_registers_that_another_holds():
    need_breakpoints()
    with Running(*server("attached")) as process:
        process.arrives()
        options = ["--pid", process.pid, "--probe-with", "breakpoints",
                   "--operation", "handle", "--phase", "parse"]
        with Running(DFPROF, "record", "-o", "first", *options) as first:
            await_probes(first, "first")
            second = dfprof("record", "-o", PROFILE, "-d", "0.1", *options)
            first.send_signal(signal.SIGINT)
            first.finishes()
    assert second.stderr.count("holds its debug registers") == 1


def test_the_listing_has_probes_with_their_arguments_and_a_line_that_works():
    need_breakpoints()
    program = server("orders")[0]
    listing = dfprof_json("probes", program, "order")
    assert [(probe["point"], probe["arguments"]) for probe in listing["probes"]] == \
        [("usdt:shop:order__done", []), ("usdt:shop:order__start", ["int32", "uint64"])]
    assert listing["pairs"] == [ORDER] and listing["functions"][0]["point"] == "order"
    line = dfprof("probes", program).stdout.splitlines()[-1]
    run(DFPROF, *shlex.split(line)[1:], "orders", 4, env={"DFPROF_OUTPUT": PROFILE})
    assert calls("order") == (4, 0)


def test_the_listing_of_a_process_has_its_libraries_and_takes_a_glob():
    with Running(*server("attached")) as process:
        process.arrives()
        listing = dfprof_json("probes", "--pid", process.pid, "getpp?d")
    assert [function["point"] for function in listing["functions"]] == ["getppid@libc.so.6"]


@pytest.mark.parametrize("arguments, message", [([], "give a program"), (["/etc/passwd"], "cannot read"),
                                                (["--pid", "99999999"], "no process")])
def test_what_cannot_be_listed(arguments, message):
    assert message in dfprof("probes", *arguments, status=2).stderr
