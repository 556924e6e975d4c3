"""Measuring a slowdown of half a point on a machine whose speed wanders by ten.

A round starts one copy of a job under each profiler, all stopped. They then run one at a time, in short turns
and in a random order, until each has finished. The machine's changes of speed so fall on all alike. Every
round has new processes, because a process keeps the luck of its memory layout for life, and the interval
comes from the differences between rounds. A profiler's start and end fall outside the turns."""

import os
import random
import select
import signal
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Dict, List, Mapping, Sequence

from harness import SCRATCH, Word
from workloads import HOSTS, reap_collectors

TURN_S = 0.02
RESAMPLES = 2000
CPUS = sorted(os.sched_getaffinity(0))


@dataclass
class Job:
    """Each copy runs in a folder of its own."""

    command: Sequence[Word]
    client: Sequence[Word] = ()  # loads a server, unprofiled, and then ends it
    one_cpu: bool = True  # it then stays on one, and leaves the others to the profilers


@dataclass
class Profiler:
    before: Sequence[Word] = ()  # one with processes of its own
    inside: Sequence[Word] = ()  # one that works in the host
    added_s: float = 0  # a known cost


@dataclass
class Times:
    wall_s: float  # the sum of its turns
    cpu_s: float


def await_stop(pid_file: Path) -> int:
    give_up = time.monotonic() + 60
    while time.monotonic() < give_up:
        pid = pid_file.read_text().strip() if pid_file.exists() else ""
        if pid and Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("T"):
            pid_file.unlink()
            return int(pid)
        time.sleep(0.002)
    sys.exit(f"a job did not start: {(pid_file.parent / 'errors').read_text()}")


class Copy:
    def __init__(self, folder: Path, job: Job, profiler: Profiler) -> None:
        self.folder, self.wall_s = folder, 0.0
        if not folder.exists():
            folder.mkdir()
            # Until this is read the profiler's command lives on, so its ending spoils nobody's turn.
            os.mkfifo(folder / "times")
        paused: List[Word] = [HOSTS / "paused", "pid", round(profiler.added_s * 1e6)]
        self.started = [
            self.start([*profiler.before, HOSTS / "timed", "times", *paused, *profiler.inside, *job.command])
        ]
        self.groups = [await_stop(folder / "pid")]
        if job.one_cpu:
            os.sched_setaffinity(self.groups[0], CPUS[-1:])
        if job.client:
            self.started.append(self.start([HOSTS / "paused", "pid", 0, *job.client]))
            self.groups.append(await_stop(folder / "pid"))
        self.exited = os.pidfd_open(self.groups[0])

    def start(self, command: Sequence[Word]) -> "subprocess.Popen[bytes]":
        with open(self.folder / "errors", "ab") as errors:
            return subprocess.Popen([str(word) for word in command], cwd=self.folder, stderr=errors,
                                    stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)

    def signal(self, number: int) -> None:
        for group in self.groups:
            try:
                os.killpg(group, number)
            except ProcessLookupError:
                continue

    def take_turn(self) -> bool:
        """Whether it has more to do."""
        start = time.perf_counter()
        self.signal(signal.SIGCONT)
        finished = select.select([self.exited], [], [], TURN_S)[0]
        if not finished:
            self.signal(signal.SIGSTOP)
        self.wall_s += time.perf_counter() - start
        return not finished

    def finish(self) -> Times:
        self.signal(signal.SIGCONT)
        os.close(self.exited)
        cpu_s = float((self.folder / "times").read_text().split()[1])
        if any([child.wait() for child in self.started]):
            sys.exit(f"a job failed: {(self.folder / 'errors').read_text()}")
        return Times(self.wall_s, cpu_s)


def run_round(job: Job, profilers: Mapping[str, Profiler], order: random.Random) -> Dict[str, Times]:
    names = order.sample(list(profilers), len(profilers))
    copies = {name: Copy(SCRATCH / f"copy{n}", job, profilers[name]) for n, name in enumerate(names)}
    running = list(copies.values())
    os.sched_setaffinity(0, CPUS[:1])
    try:
        while running:
            running = [copy for copy in order.sample(running, len(running)) if copy.take_turn()]
    finally:
        os.sched_setaffinity(0, CPUS)
        times = {name: copy.finish() for name, copy in copies.items()}
    reap_collectors()
    return times


@dataclass
class Estimate:
    """With its 95 % confidence interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f})"


def trimmed_mean(values: Sequence[float]) -> float:
    """Without the tenth at each end: rounds in which something else took the CPU from one copy."""
    cut = len(values) // 10
    return statistics.fmean(sorted(values)[cut:len(values) - cut])


def estimate(values: Sequence[float]) -> Estimate:
    """By the bootstrap, over values that are independent of each other."""
    draw = random.Random(0)
    means = sorted(trimmed_mean(draw.choices(values, k=len(values))) for _ in range(RESAMPLES))
    return Estimate(trimmed_mean(values), means[RESAMPLES // 40], means[-1 - RESAMPLES // 40])


def difference(rounds: Sequence[Mapping[str, Times]], clock: Callable[[Times], float], name: str,
               against: str) -> List[float]:
    """For each round, in percent."""
    return [100 * (clock(each[name]) / clock(each[against]) - 1) for each in rounds]
