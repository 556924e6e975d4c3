"""For tests that make real captures: the ways to start one, other users, and the collector's process."""

import functools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support import BUILD, DFPROF, PRELOAD, dfprof, host, info, run, stacks
from support.machine import NOBODY, need_namespaces, need_perf, need_root  # noqa: F401

PROFILE = "x.dfprofile"


def scene(name, *arguments, flags=()):
    """The command for "source/scene" of tests/hosts/capture."""
    source, play = name.split("/")
    return [host(f"capture/{source}.c", *flags, link=source != "plain"), play, *map(str, arguments)]


def refusing(errno):
    """A command prefix under which perf_event_open fails."""
    return [host("capture/refuse.c", link=False), str(errno)]


def in_one_scheduling_group():
    """A command prefix under which a collector competes with each thread of its host, as in a container."""
    return refusing("setsid")


def record(command, *options, **settings):
    return dfprof("record", "-o", PROFILE, *options, "--", *command, **settings)


def preloaded(command, env=None, **settings):
    return run(*command, env={"LD_PRELOAD": PRELOAD, "DFPROF_OUTPUT": PROFILE, **(env or {})}, **settings)


def cpu_ms(samples, profile=PROFILE):
    """The CPU time that this many samples stand for."""
    return samples * info(profile)["series"][0]["period_ns"] / 1e6


def owners(function, profile=PROFILE):
    """The scope paths that a function's samples went to."""
    return {
        "/".join(frame[6:] for frame in stack if frame.startswith("scope:"))
        for stack, _ in stacks(profile, "--scopes")
        if function in stack
    }


def notices(profile=PROFILE):
    return " ".join(notice["text"] for notice in info(profile)["notices"])


def await_true(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.01)
    return result


def collector_of(profile=PROFILE):
    """The pid of the collector that holds this test's file, or None."""
    wanted = str(Path(profile).resolve())
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if (folder / "comm").read_text().startswith("dfprof-collect"):
                if any(os.readlink(fd) == wanted for fd in (folder / "fd").iterdir()):
                    return int(folder.name)
        except OSError:
            continue
    return None


def has_stopped(pid):
    """Whether all of its threads have. They run on until one of them has taken the signal."""
    try:
        return all("State:\tT" in status.read_text() for status in Path(f"/proc/{pid}/task").glob("*/status"))
    except OSError:
        return False


class Running(subprocess.Popen):
    """A command in a session of its own, which talks through meet_the_test()."""

    def __init__(self, *command, env=None, **options):
        super().__init__(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            env={**os.environ, **{key: str(value) for key, value in (env or {}).items()}},
            **options,
        )

    def arrives(self):
        assert self.stdout.readline() == "here\n", self.stderr.read()

    def go_on(self):
        self.stdin.write("\n")
        self.stdin.flush()

    def goes_on_with_the_collector_stopped(self):
        """Up to the next meeting. Gives the collector's pid."""
        collector = await_true(collector_of)
        os.kill(collector, signal.SIGSTOP)
        try:
            await_true(lambda: has_stopped(collector))
            self.go_on()
            self.arrives()
        finally:
            os.kill(collector, signal.SIGCONT)
        return collector

    def finishes(self, status=0):
        self.output, self.errors = self.communicate(timeout=60)
        if self.returncode != status:
            pytest.fail(f"{self.returncode}\n{self.errors}")

    def __exit__(self, *details):
        if self.poll() is None:
            os.killpg(self.pid, 9)
        super().__exit__(*details)


_public = tempfile.TemporaryDirectory(prefix="dfprof-public-")


@functools.lru_cache(maxsize=None)
def _public_prefix():
    """A copy of the build that any user can reach, wherever the checkout is."""
    prefix = Path(_public.name)
    prefix.chmod(0o755)
    for folder in ("bin", "lib", "libexec"):
        shutil.copytree(BUILD / folder, prefix / folder, symlinks=True)
    return prefix


class User:
    """Runs dfprof and hosts as whoever runs the tests, or unprivileged, in a folder that it may write to."""

    def __init__(self, unprivileged, monkeypatch):
        self.drops = unprivileged and os.geteuid() == 0
        self.dfprof, self.preload, self.settings = DFPROF, PRELOAD, {}
        if self.drops:
            prefix = _public_prefix()
            self.folder = Path(tempfile.mkdtemp(dir=prefix))
            os.chown(self.folder, NOBODY, NOBODY)
            monkeypatch.chdir(self.folder)
            monkeypatch.setenv("LD_LIBRARY_PATH", str(prefix / "lib"))
            monkeypatch.setenv("HOME", str(self.folder))
            self.dfprof, self.preload = prefix / "bin/dfprof", prefix / "lib" / PRELOAD.name
            self.settings = {"user": NOBODY, "group": NOBODY, "extra_groups": []}

    def reachable(self, command):
        is_host = self.drops and "dfprof-hosts-" in str(command[0])
        return [shutil.copy(command[0], self.folder), *command[1:]] if is_host else list(command)

    def record(self, command, *options, **settings):
        return run(
            self.dfprof,
            "record",
            "-o",
            PROFILE,
            *options,
            "--",
            *self.reachable(command),
            **self.settings,
            **settings,
        )

    def preloaded(self, command, **settings):
        return preloaded(
            self.reachable(command), env={"LD_PRELOAD": self.preload}, **self.settings, **settings
        )
