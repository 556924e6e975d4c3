"""Python frames: what they cost call-heavy code, beside py-spy, and how often they match the native stack."""

import shutil
import statistics
from typing import Dict, List, Sequence, Tuple

from harness import DFPROF, ROOT, SCRATCH, Word, figure, heading, measure
from workloads import PROFILE, dfprof_record, reap_collectors, repeats

PYTHON = "/usr/bin/python3"

# It times itself, so that no profiler's start or end is counted.
CALLS = """
import time
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
wall, cpu = time.perf_counter(), time.thread_time()
fib(32)
print("took", time.perf_counter() - wall, time.thread_time() - cpu)
"""


def seconds(profiler: Sequence[Word]) -> Tuple[float, float]:
    """Of wall-clock time, and of the thread's CPU time."""
    said = measure([*profiler, PYTHON, "-c", CALLS]).stdout
    reap_collectors()
    wall, cpu = said[said.index("took"):].split()[1:3]
    return float(wall), float(cpu)


def slowdown() -> None:
    heading("Call-heavy Python at 1000 Hz: the median slowdown against the bare run of the same round")
    profilers: Dict[str, List[Word]] = {
        "bare": [], "dfprof": dfprof_record(),
        "dfprof, native frames only": dfprof_record("--no-interpreter-frames")}
    if shutil.which("py-spy"):
        # It sometimes fails after the program has ended, when it finds no child to wait for.
        profilers["py-spy"] = ["sh", "-c", '"$@"; true', "sh",
                               "py-spy", "record", "-r", 1000, "-f", "raw", "-o", "spy.txt", "--"]
    else:
        print("  py-spy is not installed (conda-forge and PyPI have it)")
    rounds = [{name: seconds(words) for name, words in profilers.items()} for _ in range(repeats(11))]
    for name in list(profilers)[1:]:
        wall, cpu = (100 * statistics.median(one[name][clock] / one["bare"][clock] - 1 for one in rounds)
                     for clock in (0, 1))
        figure(name, wall, "%", at_most=10 if name == "dfprof" else None)
        figure(f"{name}, in the thread's CPU time", cpu, "%")


def pairs() -> None:
    heading("Two Python functions take turns every 200 µs, each calling a native function of its own")
    scenes = ROOT / "tests/hosts/python"
    measure(["cc", "-O2", "-shared", "-fPIC", scenes / "native.c", "-o", "native.so"])
    measure([*dfprof_record("--iteration-count", 10), PYTHON, scenes / "scenes.py", "alternates",
             SCRATCH / "native.so"])
    total = right = wrong = 0
    for line in measure([DFPROF, "export", PROFILE, "--format", "folded"]).stdout.splitlines():
        stack, count = line.rsplit(" ", 1)
        frames = stack.split(";")
        for own, other in ("left", "right"), ("right", "left"):
            if f"native_{own}" in frames:
                total += int(count)
                right += int(count) * (own in frames)
                wrong += int(count) * (other in frames)
    figure(f"the right pair, of {total:,} samples", 100 * right / total, "%", at_least=97)
    figure("a wrong pair", 100 * wrong / total, "%", at_most=0.5)


if __name__ == "__main__":
    slowdown()
    pairs()
