"""Random kills, stops, full disks, forks, execs and changes of identity, against a busy host.

A seed decides a round. DFPROF_TEST_ROUNDS is the number of rounds, and DFPROF_TEST_SEED the first one's seed:

    DFPROF_TEST_ROUNDS=1000 make test TESTS=tests/faults

A round as root has more kinds of step, and so differs from that of an ordinary user with the same seed."""

import functools
import os
import random
import resource
import select
import shutil
import signal
import struct
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import dfprof, dfprof_json, run
from support.capture import Running, await_true, scene
from support.machine import perf_refusal

FIRST_SEED = int(os.environ.get("DFPROF_TEST_SEED", 1))
ROUNDS = int(os.environ.get("DFPROF_TEST_ROUNDS", 12))
DEADLINE_S = 90
CAPTURE_FAILED = 125

STEPS = ["flood", "threads", "fork", "kill_child", "spawn", "exec", "close", "meet", "meet", "meet"]
STEPS_OF_ROOT = ["seteuid", "setuid", "chroot", "unshare"]
IMPOSSIBLE_AFTER = {"setuid": STEPS_OF_ROOT, "chroot": ["spawn", "exec"]}
OPTIONS = {"DFPROF_SAMPLER": "--sampler={}", "DFPROF_WAITS": "--waits", "DFPROF_ROTATE": "--rotate={}"}
FAULTS = ["stop_collector"] * 4 + ["stop_host"] * 2 + ["fill_disk", "kill_collector", "end_collector"]


@functools.lru_cache(maxsize=None)
def is_fully_root():
    refused = run("unshare", "--mount", "--ipc", "--net", "true", status=None).returncode
    return os.geteuid() == 0 and not refused


@dataclass
class Plan:
    way: str
    settings: dict
    steps: list  # of the host
    faults: list  # of the test: a name and a number of seconds, for each "meet" after the first

    @classmethod
    def of(cls, seed):
        draw = random.Random(seed)
        way = draw.choice(["record", "preload", "api"])
        sampler = draw.choice(["perf", "perf", "timer", "none"])
        settings = {"DFPROF_SAMPLER": "timer" if sampler == "perf" and perf_refusal() else sampler}
        if way != "api" and draw.random() < 0.25:
            settings["DFPROF_WAITS"] = 1
        if way != "api" and draw.random() < 0.2:
            settings["DFPROF_ROTATE"] = "100ms"

        steps, possible = ["meet"], STEPS + (STEPS_OF_ROOT if is_fully_root() else [])
        for _ in range(draw.randint(2, 7)):
            steps.append(draw.choice(possible))
            possible = [step for step in possible if step not in IMPOSSIBLE_AFTER.get(steps[-1], [])]
        faults = [(draw.choice(FAULTS), draw.uniform(0, 0.05)) for _ in range(steps.count("meet") - 1)]
        steps += draw.choice([[], [], ["_exit"], ["die"]])
        plan = cls(way, settings, ["start", *steps, "stop"] if way == "api" else steps, faults)
        if plan.starts_a_program_in_another_namespace():
            # The manual promises a notice only once the collector has had a tenth of a second to look.
            plan.steps.insert(plan.steps.index("unshare") + 1, "linger")
        return plan

    def has(self, *names):
        return any(name in names for name, _ in self.faults)

    def starts_a_program_in_another_namespace(self):
        """Such a program cannot reach the shared memory, so its markers cannot even be counted."""
        later = self.steps[self.steps.index("unshare"):] if "unshare" in self.steps else []
        return "exec" in later or "spawn" in later


def collector_writing_to(folder):
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "comm").read_text().startswith("dfprof-collect"):
                if any(os.readlink(fd).startswith(f"{folder}/") for fd in (process / "fd").iterdir()):
                    return int(process.name)
    return None


class Faults:
    """What the test does to a running capture. Each fault takes a number of seconds."""

    def __init__(self, group, cleanup):
        self.group, self.cleanup = group, cleanup

    def find_the_capture(self):
        self.collector_pid = await_true(lambda: collector_writing_to(Path("disk").resolve()))
        self.collector = self.held(os.pidfd_open(self.collector_pid))
        self.cleanup.callback(self.signal_collector, signal.SIGKILL)
        # The descriptor keeps a private mount readable after its namespace has gone.
        self.disk = Path(f"/proc/self/fd/{self.held(os.open(f'/proc/{self.group}/cwd/disk', os.O_RDONLY))}")

    def held(self, fd):
        self.cleanup.callback(os.close, fd)
        return fd

    def signal_collector(self, number):
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(self.collector, number)

    def stop_collector(self, seconds):
        self.signal_collector(signal.SIGSTOP)
        timer = threading.Timer(seconds, self.signal_collector, [signal.SIGCONT])
        timer.start()
        self.cleanup.callback(timer.join)

    def stop_host(self, seconds):
        os.killpg(self.group, signal.SIGSTOP)
        time.sleep(seconds)
        os.killpg(self.group, signal.SIGCONT)

    def kill_collector(self, _):
        self.signal_collector(signal.SIGKILL)

    def end_collector(self, _):
        self.signal_collector(signal.SIGTERM)

    def fill_disk(self, _):
        """Only root has a small disk of its own. A limit on the size of files stands in for one."""
        with suppress(OSError):
            if is_fully_root():
                with open(self.disk / "filler", "ab", buffering=0) as filler:
                    while filler.write(bytes(1 << 16)):
                        pass
            else:
                resource.prlimit(self.collector_pid, resource.RLIMIT_FSIZE, (1024, 1024))

    def await_the_collectors_end(self):
        assert select.select([self.collector], [], [], DEADLINE_S)[0], "the collector does not end"


def start_counting():
    Path("made").write_bytes(bytes(16))
    os.chmod("made", 0o666)


def profiled(plan, user, program):
    output = "disk/x.dfprofile"
    command, variables = {
        "record": ([user.dfprof, "record", "-q", "-o", output], {}),
        "preload": ([], {"LD_PRELOAD": user.preload, "DFPROF_OUTPUT": output}),
        "api": ([], {"ARTIFACT": output}),
    }[plan.way]
    if plan.way == "record":
        command += [*(OPTIONS[name].format(value) for name, value in plan.settings.items()), "--"]
    else:
        variables.update(plan.settings)
    small_disk = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs -o size=4m none disk; exec "$@"', "-"]
    return [*(small_disk if is_fully_root() else []), "env",
            *(f"{name}={value}" for name, value in variables.items()), *command, *program]


def converse(running, at_meeting):
    """Gives the exit status, the output and the errors."""
    watchdog = threading.Timer(DEADLINE_S, os.killpg, [running.pid, signal.SIGKILL])
    watchdog.start()
    try:
        output = ""
        for line in running.stdout:
            output += line
            if line == "here\n":
                at_meeting(output.count("here\n") - 1)
                running.go_on()
        errors, status = running.stderr.read(), running.wait()
        assert watchdog.is_alive(), f"it hung after:\n{output}"
        return status, output, errors
    finally:
        watchdog.cancel()


def play_bare(program):
    start_counting()
    with Running(*program) as running:
        return converse(running, lambda _: None)


def play(plan, command):
    """Leaves the profiles in this folder."""
    def at_meeting(number):
        if number == 0:
            faults.find_the_capture()
        else:
            name, seconds = plan.faults[number - 1]
            getattr(faults, name)(seconds)

    start_counting()
    os.mkdir("disk")
    with ExitStack() as cleanup, Running(*command) as running:
        faults = Faults(running.pid, cleanup)
        status, output, errors = converse(running, at_meeting)
        assert output, errors
        faults.await_the_collectors_end()
        for profile in faults.disk.glob("*.dfprofile"):
            shutil.copy(profile, ".")
    return status, output, errors


def is_whole(profile):
    """A file that does not validate must still open, and say that it is incomplete."""
    whole = dfprof("validate", profile, status=None).returncode == 0
    assert dfprof_json("info", profile)["complete"] == whole, profile
    return whole


def check_profiles(plan, failure_was_told):
    at_least, at_most = struct.unpack("QQ", Path("made").read_bytes())
    profiles = sorted(Path().glob("*.dfprofile"))
    written = [profile for profile in profiles if profile.stat().st_size]
    assert (written and written == profiles) or plan.has("kill_collector", "fill_disk")
    if not written:
        return
    whole = all([is_whole(profile) for profile in written]) and written == profiles
    about = dfprof_json("info", *written)
    scopes = about["scopes"]
    accounted = scopes["total"] - scopes["implicit"] + scopes["dropped"]
    assert accounted <= at_most and scopes["invalid"] == 0
    if plan.has("kill_collector", "end_collector") or (plan.has("fill_disk") and failure_was_told):
        return
    assert whole or plan.has("fill_disk")
    if whole and accounted < at_least:
        said = " ".join(notice["text"] for notice in about["notices"])
        assert plan.starts_a_program_in_another_namespace() and "markers" in said, (accounted, at_least)


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + ROUNDS))
def test_round(seed, unprivileged):
    """The fixture only puts the programs where a host that gives up root can still read them."""
    plan = Plan.of(seed)
    print(plan)
    program = unprivileged.reachable(scene("faults/steps", *plan.steps))
    bare_status, bare_output, bare_errors = play_bare(program)
    assert bare_errors == "" and bare_status in (0, 3, -signal.SIGKILL)

    status, output, errors = play(plan, profiled(plan, unprivileged, program))
    print(errors)
    assert output == bare_output
    if plan.way != "record":
        assert status == bare_status
    elif not (status == CAPTURE_FAILED and plan.has("kill_collector", "end_collector", "fill_disk")):
        assert status == (bare_status if bare_status >= 0 else 128 - bare_status)
    check_profiles(plan, failure_was_told="dfprof" in errors)
