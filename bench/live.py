"""`dfprof top --live` on a terminal: how soon it shows figures, its cost, and whether its memory is flat.

LIVE_MINUTES=30 watches the memory for that long.
"""

import os
import pty
import select
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from harness import BUILD, DFPROF, SCRATCH, figure, heading

WARM_UP_S = 7  # until the view's window is full
MINUTES = float(os.environ.get("LIVE_MINUTES", "1"))


class View:
    def __init__(self, terminal: int, pid: int) -> None:
        self.terminal, self.pid = terminal, pid

    def watch(self, seconds: float, until: bytes = b"\0") -> None:
        deadline, seen = time.monotonic() + seconds, b""
        while until not in seen and (left := deadline - time.monotonic()) > 0:
            if select.select([self.terminal], [], [], left)[0]:
                seen = seen[-len(until):] + os.read(self.terminal, 65536)

    def processes(self) -> list[Path]:
        """The view, its recorder, and the collector, which has a file open in the view's folder."""
        found = [self.pid, *Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()]
        for descriptor in Path("/proc").glob("[0-9]*/fd/*"):
            try:
                target = Path(os.readlink(descriptor))
            except OSError:
                continue
            if target.is_relative_to(SCRATCH) and target.suffix == ".dfprofile":
                found.append(descriptor.parts[2])
        return sorted({Path(f"/proc/{pid}") for pid in found})


@contextmanager
def live_view(requests_a_ms: int, busy_percent: int) -> Iterator[View]:
    terminal, far_end = pty.openpty()
    command = [DFPROF, "top", "--live", "--", BUILD / "bench/hosts/paced", requests_a_ms, busy_percent]
    with subprocess.Popen([str(word) for word in command], stdin=far_end, stdout=far_end, stderr=far_end,
                          env={**os.environ, "TERM": "xterm", "TMPDIR": str(SCRATCH)}) as child:
        view = View(terminal, child.pid)
        try:
            yield view
        finally:
            child.terminate()
            while child.poll() is None:
                view.watch(0.1)
    os.close(terminal)
    os.close(far_end)


def cpu_s(processes: list[Path]) -> float:
    threads = [thread for process in processes for thread in process.glob("task/*/schedstat")]
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def resident_mb(processes: list[Path]) -> float:
    pages = sum(int((process / "statm").read_text().split()[1]) for process in processes)
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def cost(requests_a_ms: int) -> None:
    heading(f"The live view of {requests_a_ms * 1000:,} requests a second, three scopes each, on half a core")
    start = time.monotonic()
    with live_view(requests_a_ms, 50) as view:
        view.watch(30, until=b"request")
        figure("first figures", time.monotonic() - start, "s", at_most=2)
        view.watch(WARM_UP_S)
        processes, own = view.processes(), [Path(f"/proc/{view.pid}")]
        before, own_before = cpu_s(processes), cpu_s(own)
        view.watch(10)
        figure("CPU of the view and the collector", (cpu_s(processes) - before) * 10, "% core", at_most=5)
        figure("  of which the view", (cpu_s(own) - own_before) * 10, "% core")


def memory() -> None:
    heading(f"The memory of the view and the collector over {MINUTES:g} minutes")
    with live_view(1, 2) as view:
        view.watch(2 * WARM_UP_S)
        processes, sizes = view.processes(), []
        for _ in range(10):
            view.watch(MINUTES * 6)
            sizes.append(resident_mb(processes))
    figure("resident in the first half", max(sizes[:5]), "MB")
    figure("second half against the first", max(sizes[5:]) / max(sizes[:5]), "times", at_most=1.1)


if __name__ == "__main__":
    cost(1)
    cost(10)
    memory()
