"""What the benchmarks share: running a command for its cost, and printing a figure beside its target."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Mapping, Optional, Sequence, Union

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("DFPROF_BUILD", ROOT / "build"))
DFPROF = BUILD / "bin/dfprof"

_scratch = tempfile.TemporaryDirectory(prefix="dfprof-bench-")
SCRATCH = Path(_scratch.name)
# Each benchmark starts with an empty cache, and leaves the user's alone.
CACHE = SCRATCH / "cache"
os.environ["DFPROF_CACHE"] = str(CACHE)

Word = Union[str, int, Path]


@dataclass
class Cost:
    """Of a command and the descendants that it waited for."""

    wall_s: float
    cpu_s: float
    peak_mb: float
    stdout: str
    stderr: str


def measure(command: Sequence[Word], env: Optional[Mapping[str, str]] = None) -> Cost:
    """Runs a command in the scratch folder. A failure ends the benchmark."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        child = subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL, stdout=out,
                                 stderr=errors, cwd=SCRATCH, env={**os.environ, **(env or {})})
        _, status, usage = os.wait4(child.pid, 0)
        wall_s = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        stderr = errors.read().decode(errors="replace")
        if child.returncode:
            sys.exit(f"{command} failed: {stderr}")
        out.seek(0)
        return Cost(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024,
                    out.read().decode(errors="replace"), stderr)


def median_cost(command: Sequence[Word], repeats: int = 3) -> Cost:
    """The run with the median wall time."""
    return sorted((measure(command) for _ in range(repeats)), key=lambda cost: cost.wall_s)[repeats // 2]


def spread(values: Iterable[float]) -> str:
    """The median, with the quartiles."""
    low, median, high = statistics.quantiles(values, n=4, method="inclusive")
    return f"{median:.1f} ({low:.1f} to {high:.1f})"


def heading(title: str) -> None:
    print(f"\n{title}", flush=True)


def figure(name: str, value: float, unit: str, at_most: Optional[float] = None,
           at_least: Optional[float] = None) -> None:
    """Prints a figure, and whether it meets its target."""
    verdict = ""
    if at_most is not None:
        verdict = f"at most {at_most:,.10g}: {'met' if value <= at_most else 'MISSED'}"
    elif at_least is not None:
        verdict = f"at least {at_least:,.10g}: {'met' if value >= at_least else 'MISSED'}"
    decimals = 0 if abs(value) >= 1000 else 1 if abs(value) >= 10 else 2
    print(f"  {name:<62} {value:>12,.{decimals}f} {unit:<9} {verdict}".rstrip(), flush=True)
