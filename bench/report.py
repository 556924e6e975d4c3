"""The cost of `dfprof report`, the size of its page, and how quickly Chromium shows it."""

import json
import shutil

from harness import BUILD, DFPROF, ROOT, SCRATCH, Cost, figure, heading, measure, median_cost

BROWSER = ROOT / "tests/browser"


def report(name: str, repeats: int = 1, **sizes: int) -> Cost:
    options = [f"--{option}={size}" for option, size in sizes.items()]
    measure([BUILD / "bench/synthetic", "-o", f"{name}.dfprofile", "--waits=1", *options])
    return median_cost([DFPROF, "report", f"{name}.dfprofile", "-o", f"{name}.html"], repeats)


def page_mb(name: str) -> float:
    return (SCRATCH / f"{name}.html").stat().st_size / 1e6


def browse(name: str) -> None:
    chromium = shutil.which("chromium")
    if not (chromium and shutil.which("node") and (BROWSER / "node_modules").exists()):
        print("  not timed in a browser: it needs chromium, node and 'make setup-js'")
        return
    times = json.loads(measure(["node", BROWSER / "timing.js", chromium, f"{name}.html"]).stdout)
    figure("the page is usable after", times["usable"] / 1000, "s", at_most=1)
    figure("the same, while the browser is still starting", times["usableAtStart"] / 1000, "s")
    slowest = max(times["views"], key=times["views"].get)
    figure(f"the slowest change of view ({slowest})", times["views"][slowest], "ms")
    for view, frame_ms in times["frames"].items():
        figure(f"scrolling the {view}, 9 frames in 10 (30 a second is smooth)", frame_ms, "ms", at_most=34)


def main() -> None:
    heading("report: 1,000,000 samples, 100,000 scope instances")
    base = report("base", 3, samples=1_000_000, scopes=100_000, stacks=20_000)
    figure("time", base.wall_s, "s", at_most=3)
    figure("memory", base.peak_mb, "MB")
    figure("page", page_mb("base"), "MB", at_most=10)
    browse("base")

    heading("report: ten times the samples and scope instances")
    tenfold = report("tenfold", samples=10_000_000, scopes=1_000_000, stacks=20_000)
    figure("time, against the above", tenfold.wall_s / base.wall_s, "times", at_most=12)
    figure("memory, against the above", tenfold.peak_mb / base.peak_mb, "times", at_most=12)
    figure("page", page_mb("tenfold"), "MB", at_most=10)

    heading("report: 5,000,000 samples, 200,000 stacks up to 2,000 frames deep")
    deep = report("deep", samples=5_000_000, scopes=100_000, stacks=200_000, depth=2000)
    figure("time", deep.wall_s, "s")
    figure("page", page_mb("deep"), "MB", at_most=10)
    browse("deep")


if __name__ == "__main__":
    main()
