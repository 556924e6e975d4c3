"""How long the terminal commands take to answer, on made-up profiles."""

from pathlib import Path

from harness import BUILD, DFPROF, SCRATCH, Word, figure, heading, measure, median_cost

SAMPLES, SCOPES, STACKS = 1_000_000, 100_000, 50_000


def synthetic(name: str, scale: int, *options: Word) -> Path:
    path = SCRATCH / f"{name}.dfprofile"
    measure([BUILD / "bench/synthetic", "-o", path, "--samples", SAMPLES * scale, "--scopes", SCOPES * scale,
             "--stacks", STACKS * scale, *options])
    return path


def main() -> None:
    heading(f"Exploring {SAMPLES:,} samples, {SCOPES:,} scope instances and {STACKS:,} distinct stacks")
    profile = synthetic("base", 1)
    base = median_cost([DFPROF, "inspect", profile], 5)
    figure("inspect", base.wall_s, "s", at_most=0.5)
    figure("inspect, memory", base.peak_mb, "MB", at_most=300)
    for options in (["--semantic", "1"], ["--slowest", "1:1"], ["--filter", "merge"]):
        cost = median_cost([DFPROF, "inspect", profile, *options])
        figure(f"inspect {' '.join(options)}", cost.wall_s, "s", at_most=0.5)
    for name, shape in (("with waits", ["--waits", "1"]), ("with 1,000 threads", ["--threads", "1000"]),
                        ("with a name for each operation", ["--names", "1000000"])):
        cost = median_cost([DFPROF, "inspect", synthetic("shape", 1, *shape)])
        figure(f"inspect, {name}", cost.wall_s, "s", at_most=0.5)
    for command in ("top", "tree", "threads", "libs", "annotate", "summary"):
        figure(command, median_cost([DFPROF, command, profile]).wall_s, "s")

    heading("Ten times the samples, scope instances and stacks")
    large = median_cost([DFPROF, "inspect", synthetic("large", 10)])
    figure("inspect", large.wall_s, "s")
    figure("inspect, time against the smaller input", large.wall_s / base.wall_s, "times", at_most=12)
    figure("inspect, memory against the smaller input", large.peak_mb / base.peak_mb, "times", at_most=12)


if __name__ == "__main__":
    main()
