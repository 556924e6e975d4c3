"""Instructions on the hottest paths, counted by callgrind, so that a regression shows on a noisy machine.

The budgets are about a tenth above what gcc 12 gives at -O2. Lower one when its path gets shorter."""

import json
import re
import shlex
import shutil
from typing import List, Optional

from harness import BUILD, DFPROF, SCRATCH, figure, heading, measure
from markers import mark
from workloads import PROFILE

COUNTS = SCRATCH / "callgrind.out"
SCOPES = 30_000  # they fit a ring, so none is summed however slow the collector is
SAMPLES = 50_000
SCRIPT = "import json; [json.loads(json.dumps(sorted(map(str, range(50000))))) for _ in range(4)]"


def callgrind(function: Optional[str] = None) -> List[str]:
    """A command prefix. It counts all threads, or only inside one function."""
    inside = [f"--toggle-collect={function}"] if function else []
    return ["valgrind", "--quiet", "--tool=callgrind", f"--callgrind-out-file={COUNTS}", *inside]


def counted() -> int:
    found = re.search(r"^totals: (\d+)", COUNTS.read_text(), re.MULTILINE)
    COUNTS.unlink()
    if not found or not int(found[1]):
        raise SystemExit("callgrind counted nothing")
    return int(found[1])


def scope_in_host(summed: bool) -> float:
    """With the loop and the macro around its two calls."""
    mark(callgrind("marked_phases"), SCOPES, summed)
    return counted() / SCOPES


def scope_in_collector() -> float:
    """From the ring to the compressed file. A run with few scopes takes the fixed work out."""
    wrapper = SCRATCH / "collector"
    collector = shlex.join([*callgrind(), str(BUILD / "libexec/dfprof-collector")])
    wrapper.write_text(f'#!/bin/sh\nexec {collector} "$@"\n')
    wrapper.chmod(0o755)
    counts = []
    for scopes in (1, 1, 1 + SCOPES):  # the first fills any cache
        mark([], scopes, env={"DFPROF_COLLECTOR": str(wrapper)})
        counts.append(counted())
    return (counts[2] - counts[1]) / SCOPES


def unwound_frame() -> float:
    """On stacks of python3, once their rules are cached."""
    run = measure([*callgrind("unwind_kept"), BUILD / "bench/unwind", "timed", "python3", "-c", SCRIPT])
    return counted() / int(json.loads(run.stdout)["frames"])


def inspected_sample() -> float:
    """With a scope for every 10 samples and a stack for every 20, as in explore.py."""
    counts = []
    for samples in (SAMPLES, 2 * SAMPLES):
        measure([BUILD / "bench/synthetic", "-o", PROFILE, "--samples", samples, "--scopes", samples // 10,
                 "--stacks", samples // 20])
        measure([*callgrind(), DFPROF, "inspect", PROFILE])
        counts.append(counted())
    return (counts[1] - counts[0]) / SAMPLES


def main() -> None:
    heading("Instructions")
    if not shutil.which("valgrind"):
        print("  valgrind is not installed")
        return
    figure("a scope in the host, begin and end", scope_in_host(False), "", at_most=140)
    figure("a scope that the host sums", scope_in_host(True), "", at_most=540)
    figure("a scope in the collector", scope_in_collector(), "", at_most=1140)
    figure("an unwound frame", unwound_frame(), "", at_most=220)
    figure("a sample read by inspect", inspected_sample(), "", at_most=1300)


if __name__ == "__main__":
    main()
