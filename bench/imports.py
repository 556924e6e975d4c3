"""Reading other tools' profiles: a large pprof against Go's pprof, and a 100 MB Firefox profile."""

import json
import random
import shutil
from typing import Any, Dict, List

from harness import BUILD, DFPROF, SCRATCH, figure, heading, measure, median_cost

PPROF, FIREFOX = SCRATCH / "large.pprof", SCRATCH / "large.json"
FUNCTIONS, FRAMES, STACKS, SAMPLES, MARKERS = 10_000, 30_000, 150_000, 60_000, 10_000  # on each thread


def table(**columns: List[Any]) -> Dict[str, Any]:
    return {"length": len(next(iter(columns.values()))), **columns}


def firefox_thread(number: int) -> Dict[str, Any]:
    """With tables of its own, as samply writes them."""
    rng = random.Random(number)

    def below(limit: int, count: int) -> List[int]:
        return rng.choices(range(limit), k=count)

    return {
        "name": f"worker {number}", "pid": "1", "tid": str(number + 1),
        "stringArray": [f"engine::part{n % 97}::Stage{n}::run(Batch const&)" for n in range(FUNCTIONS)],
        "resourceTable": table(lib=[0], name=[0]),
        "funcTable": table(name=list(range(FUNCTIONS)), resource=[0] * FUNCTIONS, isJS=[False] * FUNCTIONS),
        "frameTable": table(func=below(FUNCTIONS, FRAMES), address=below(1 << 24, FRAMES),
                            line=below(2000, FRAMES), inlineDepth=[0] * FRAMES),
        "stackTable": table(frame=below(FRAMES, STACKS),
                            prefix=[None, *(rng.randrange(n * 2 // 3, n) for n in range(1, STACKS))]),
        "samples": table(stack=below(STACKS, SAMPLES), weight=[1] * SAMPLES,
                         time=[round(n + rng.random(), 6) for n in range(SAMPLES)]),
        "markers": table(name=below(20, MARKERS), phase=[1] * MARKERS, data=[{"type": "Text"}] * MARKERS,
                         startTime=[6 * n for n in range(MARKERS)],
                         endTime=[6 * n + 4.5 for n in range(MARKERS)]),
    }


def write_firefox(size: int) -> None:
    """A thread at a time, since this process's memory would count in its children's peak."""
    with FIREFOX.open("w") as out:
        out.write('{"meta":{"preprocessedProfileVersion":49,"interval":1},"libs":[{"path":"/bin/engine"}],')
        number = 0
        while out.tell() < size:
            out.write("," if number else '"threads":[')
            out.write(json.dumps(firefox_thread(number), separators=(",", ":")))
            number += 1
        out.write("]}")


def bench_pprof() -> None:
    measure([BUILD / "bench/synthetic", "--samples", 200_000, "--scopes", 1000, "--stacks", 80_000,
             "-o", "large.dfprofile"])
    measure([DFPROF, "export", "large.dfprofile", "--format", "pprof", "-o", PPROF])
    heading(f"top on a pprof of about 200,000 samples ({PPROF.stat().st_size / 1e6:.1f} MB gzipped)")
    ours = median_cost([DFPROF, "top", PPROF])
    figure("dfprof top", ours.wall_s, "s")
    if not shutil.which("go"):
        print("  go is not installed")
        return
    theirs = median_cost(["go", "tool", "pprof", "-symbolize=none", "-top", PPROF])
    figure("go tool pprof -top", theirs.wall_s, "s")
    figure("speed against Go's", theirs.wall_s / ours.wall_s, "times", at_least=3)


def bench_firefox() -> None:
    write_firefox(100_000_000)
    heading(f"top on a Firefox profile of {FIREFOX.stat().st_size / 1e6:.0f} MB")
    cost = median_cost([DFPROF, "top", FIREFOX])
    figure("time", cost.wall_s, "s", at_most=5)
    figure("peak memory", cost.peak_mb, "MB", at_most=1500)


if __name__ == "__main__":
    bench_pprof()
    bench_firefox()
