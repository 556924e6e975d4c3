"""Attaching to more than one process."""

import contextlib
import json
import os
from pathlib import Path

import pytest

from support import DFPROF, dfprof, host, info, run, stacks, weight
from support.capture import PROFILE, Running, await_true, notices
from support.machine import need_namespaces, need_perf, need_root


@pytest.fixture(autouse=True)
def with_perf():
    need_perf()


def titles(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return {b"".join(path.read_bytes() for path in Path(f"/proc/{child}/task").glob("*/cmdline"))
            .split(b"\0")[0].decode(): int(child) for child in children}


@contextlib.contextmanager
def service(*workers, user=None):
    program = [host("sampler/service.c", link=False)]
    with Running(*(user.reachable(program) if user else program), *workers,
                 **(user.settings if user else {})) as server:
        server.arrives()
        await_true(lambda: set(titles(server.pid)) == {f"svc: {word}" for word in workers})
        yield server


def attach(*options, **settings):
    return dfprof("record", "-o", PROFILE, "-d", "0.4", *options, **settings)


def sampled_commands():
    query = "SELECT DISTINCT p.command FROM samples s JOIN threads t USING (thread_id) " \
            "JOIN processes p USING (process_id)"
    rows = json.loads(dfprof("sql", PROFILE, query, "--format", "json").stdout)
    return {row["command"] for row in rows}


def test_existing_children_are_sampled_and_known_by_their_titles():
    with service("one", "two") as server:
        attach("--pid", server.pid)
    assert sampled_commands() >= {"svc: one", "svc: two"}


def test_workers_forked_during_the_capture_are_known_by_their_titles():
    program = host("sampler/service.c", link=False)
    dfprof("record", "-o", PROFILE, "--", "sh", "-c", f"sleep 0.6 | {program} one two")
    assert sampled_commands() >= {"svc: one", "svc: two"}


def test_children_can_be_left_out():
    with service("one") as server:
        attach("--pid", server.pid, "--no-children")
    assert "svc: one" not in sampled_commands()


@pytest.mark.parametrize("spelling", ["--pid {} --pid {}", "--pid {},{}", "--pid {0},{1} -p {0}"])
def test_several_processes(spelling):
    with service("one", "two", "three") as server:
        pids = titles(server.pid)
        attach(*spelling.format(pids["svc: one"], pids["svc: three"]).split())
    assert sampled_commands() == {"svc: one", "svc: three"}


def test_a_process_whose_first_thread_has_exited():
    with service("headless") as server:
        pid = titles(server.pid)["svc: headless"]
        await_true(lambda: "State:\tZ" in Path(f"/proc/{pid}/status").read_text())
        attach("--pid", pid)
    assert weight(stacks(PROFILE), "serve") > 0.8 * info(PROFILE)["samples"]["total"] > 0
    assert sampled_commands() == {"svc: headless"}


def test_each_process_that_refuses_is_named_with_the_reason(unprivileged):
    with service("one", "secret", user=unprivileged) as server:
        secret = titles(server.pid)["svc: secret"]
        await_true(lambda: Path(f"/proc/{secret}/maps").stat().st_uid == 0)
        result = run(unprivileged.dfprof, "record", "-o", PROFILE, "-d", "0.3",
                     "--pid", f"{server.pid},99999999", **unprivileged.settings)
    for told in (result.stderr, notices()):
        assert f"{secret} (service): it is another user's, or is not dumpable" in told
        assert "99999999: there is no such process" in told
    assert "svc: one" in sampled_commands()


@pytest.fixture
def cgroup():
    need_root()
    trees = [tree for tree in map(Path, ("/sys/fs/cgroup", "/sys/fs/cgroup/unified"))
             if (tree / "cgroup.controllers").exists() and os.access(tree, os.W_OK)]
    if not trees:
        pytest.skip("no cgroup can be made here")
    top = trees[0] / f"dfprof-test-{os.getpid()}"
    (top / "inner").mkdir(parents=True)
    yield top
    await_true(lambda: "populated 0" in (top / "cgroup.events").read_text())
    (top / "inner").rmdir()
    top.rmdir()


def test_a_cgroup_with_those_below_it_and_those_that_join_later(cgroup):
    with service("inside", "below", "later", "outside") as server:
        pids = titles(server.pid)
        (cgroup / "cgroup.procs").write_text(str(pids["svc: inside"]))
        (cgroup / "inner/cgroup.procs").write_text(str(pids["svc: below"]))
        with Running(DFPROF, "record", "-o", PROFILE, "-d", "1", "--cgroup", f"/{cgroup.name}") as recording:
            await_true(Path(PROFILE).exists)
            (cgroup / "cgroup.procs").write_text(str(pids["svc: later"]))
            recording.finishes()
    assert sampled_commands() == {"svc: inside", "svc: below", "svc: later"}


def test_all_is_every_process_in_sight():
    need_namespaces("--pid", "--fork", "--mount-proc")
    script = 'sleep 9 | "$0" one & sleep 9 | "$0" two & sleep 0.2; "$1" record -o "$2" --all -d 0.5'
    run("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script,
        host("sampler/service.c", link=False), DFPROF, PROFILE)
    assert sampled_commands() >= {"svc: one", "svc: two"}


@pytest.mark.parametrize("options, message", [
    (["--all"], "needs the privilege"),
    (["--cgroup", "no-such.service"], "no cgroup 'no-such.service'"),
    (["--pid", "12,x"], "not 'x'"),
    (["--pid", ""], "is empty"),
    (["--pid", "1", "--all"], "give one of"),
    (["--no-children", "--", "true"], "goes with --pid"),
])
def test_bad_targets_are_refused(unprivileged, options, message):
    assert message in run(unprivileged.dfprof, "record", *options, status=125, **unprivileged.settings).stderr
    assert os.listdir() == []
