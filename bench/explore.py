"""How long the terminal commands take to answer, on made-up profiles."""

import shutil
from pathlib import Path

from harness import BUILD, DFPROF, SCRATCH, Word, figure, heading, measure, median_cost

SAMPLES, SCOPES, STACKS = 1_000_000, 100_000, 50_000
HOUR_SAMPLES = 50_000_000


def synthetic(name: str, scale: int, *options: Word) -> Path:
    path = SCRATCH / f"{name}.dfprofile"
    measure([BUILD / "bench/synthetic", "-o", path, "--samples", SAMPLES * scale, "--scopes", SCOPES * scale,
             "--stacks", STACKS * scale, *options])
    return path


def explore_an_hour() -> None:
    heading(f"{HOUR_SAMPLES:,} samples: an hour of 14 busy cores")
    shapes = {"one file": (1, SCOPES), "60 rotated pieces": (60, SCOPES),
              "60 pieces with no markers": (60, 0),
              f"60 pieces with {SCOPES * 50:,} scope instances": (60, SCOPES * 50)}
    for name, (pieces, scopes) in shapes.items():
        folder = SCRATCH / "hour"
        measure([BUILD / "bench/synthetic", "-o", folder / "run.dfprofile", "--threads", 14,
                 "--stacks", STACKS, "--samples", HOUR_SAMPLES // pieces, "--scopes", scopes // pieces,
                 "--pieces", pieces if pieces > 1 else 0])
        cost = measure([DFPROF, "inspect", folder])
        figure(f"inspect, {name}", cost.wall_s, "s", at_most=6)
        figure("its memory", cost.peak_mb, "MB", at_most=1500)
        shutil.rmtree(folder)


def main() -> None:
    heading(f"Exploring {SAMPLES:,} samples, {SCOPES:,} scope instances and {STACKS:,} distinct stacks")
    profile = synthetic("base", 1)
    base = median_cost([DFPROF, "inspect", profile], 5)
    figure("inspect", base.wall_s, "s", at_most=0.15)
    figure("reading the file and checking it, alone (validate)",
           median_cost([DFPROF, "validate", profile], 5).wall_s, "s")
    figure("inspect, memory", base.peak_mb, "MB", at_most=300)
    for options in (["--semantic", "1"], ["--slowest", "1:1"], ["--filter", "merge"]):
        cost = median_cost([DFPROF, "inspect", profile, *options])
        figure(f"inspect {' '.join(options)}", cost.wall_s, "s", at_most=0.5)
    for name, shape, limit_s in (("with waits", ["--waits", "1"], 0.5),
                                 ("with 1,000 threads", ["--threads", "1000"], 0.5),
                                 ("with a name for each operation", ["--names", "1000000"], 0.3)):
        cost = median_cost([DFPROF, "inspect", synthetic("shape", 1, *shape)])
        figure(f"inspect, {name}", cost.wall_s, "s", at_most=limit_s)
    for command in ("top", "tree", "threads", "libs", "annotate", "summary"):
        figure(command, median_cost([DFPROF, command, profile]).wall_s, "s")

    heading("Ten times the samples, scope instances and stacks")
    large = median_cost([DFPROF, "inspect", synthetic("large", 10)])
    figure("inspect", large.wall_s, "s")
    figure("inspect, time against the smaller input", large.wall_s / base.wall_s, "times", at_most=12)
    figure("inspect, memory against the smaller input", large.peak_mb / base.peak_mb, "times", at_most=12)
    explore_an_hour()


if __name__ == "__main__":
    main()
