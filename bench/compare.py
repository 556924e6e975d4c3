"""Reports of many ranks and many runs, and how often diff is right about real programs."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Iterable, Sequence

from harness import BUILD, DFPROF, ROOT, SCRATCH, Word, figure, heading, measure

TRIES = 20
RUNS_A_SIDE = 5


def synthesise(files: Iterable[Sequence[Word]]) -> None:
    command: list[Word] = [BUILD / "bench/synthetic", "--samples", 10_000, "--scopes", 1000, "--stacks", 1000]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda options: measure([*command, *options]), files))


def report(title: str, folder: str, at_most_s: float) -> None:
    heading(title)
    cost = measure([DFPROF, "report", folder, "-o", "page.html"])
    figure("time", cost.wall_s, "s", at_most=at_most_s)
    figure("memory", cost.peak_mb, "MB", at_most=1024)
    figure("page", (SCRATCH / "page.html").stat().st_size / 2**20, "MB")


def speed() -> None:
    synthesise(["--threads", 1, "--rank", rank, "--ranks", 1000, "-o", f"job/{rank}.dfprofile"]
               for rank in range(1000))
    report("A report of 1,000 ranks of 10,000 samples each", "job", 10)
    synthesise(["--seed", seed, "-o", f"runs/{seed}.dfprofile"] for seed in range(100))
    report("A report of 100 runs of 10,000 samples each", "runs", 5)


def record_sides(folder: Path, percents: dict[str, int]) -> None:
    """The sides take turns, as the manual advises."""
    for run in range(RUNS_A_SIDE):
        for side, percent in percents.items():
            measure([DFPROF, "record", "-o", folder / f"{side}/{run}.dfprofile", "--", "./pipeline", percent])


def names_the_phase(base: Path, slower: Path) -> bool:
    result: dict[str, Any] = json.loads(measure([DFPROF, "diff", base, slower, "--json"]).stdout)
    rows = {row["path"][-1]: row for row in result["scopes"]}
    verdicts = [rows[name]["verdict"] for name in ("decode", "transform", "encode")]
    causes = [cause["name"] for cause in rows["transform"]["functions"]]
    return verdicts == ["same", "slower", "same"] and causes[:1] == ["transform_rows"]


def passes(base: Path, same: Path) -> bool:
    command = [str(DFPROF), "diff", str(base), str(same), "--fail-above", "5"]
    return subprocess.run(command, capture_output=True).returncode == 0


def trials() -> None:
    heading(f"Of {TRIES} tries, each on fresh recordings")
    measure(["cc", "-O2", "-g", f"-I{ROOT}/include", ROOT / "tests/hosts/pipeline.c", "-o", "pipeline",
             f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-ldfprof"])
    tries = [SCRATCH / f"try{number}" for number in range(TRIES)]
    for folder in tries:
        record_sides(folder, {"base": 0, "slower": 20, "same": 0})
    named = "a phase 20 % slower and its function named, the rest same"
    figure(f"{named}: 5 runs", sum(names_the_phase(at / "base", at / "slower") for at in tries), "tries",
           at_least=19)
    figure(f"{named}: 1 run",
           sum(names_the_phase(at / "base/0.dfprofile", at / "slower/0.dfprofile") for at in tries), "tries",
           at_least=19)
    figure("identical programs pass --fail-above 5: 5 runs",
           sum(passes(at / "base", at / "same") for at in tries), "tries", at_least=19)


if __name__ == "__main__":
    for part in speed, trials:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
