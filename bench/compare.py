"""Reports of many ranks and many runs."""

from concurrent.futures import ThreadPoolExecutor
from typing import Iterable, Sequence

from harness import BUILD, DFPROF, SCRATCH, Word, figure, heading, measure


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


if __name__ == "__main__":
    speed()
