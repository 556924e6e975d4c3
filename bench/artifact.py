"""What writing a .dfprofile costs, how small it is, and how long the exports take."""

import statistics

from explore import SAMPLES, SCOPES, synthetic
from harness import BUILD, DFPROF, figure, heading, measure

FORMATS = ("folded", "pprof", "firefox", "speedscope", "chrome", "pftrace", "callgrind", "pstats", "dot",
           "svg", "dfprofile")


def main() -> None:
    heading("Writing scope rows, with the flush, compression and the write")
    runs = [measure([BUILD / "bench/writer"]).stdout.split() for _ in range(5)]
    figure("CPU time a row", statistics.median(float(run[0]) for run in runs), "ns", at_most=80)
    figure("size of a row", float(runs[0][1]), "bytes")

    heading(f"Reading and exporting {SAMPLES:,} samples and {SCOPES:,} scope instances")
    profile = synthetic("base", 1)
    figure("validate", measure([DFPROF, "validate", profile]).wall_s, "s")
    for name in FORMATS:
        figure(name, measure([DFPROF, "export", profile, "--format", name, "-o", "/dev/null"]).wall_s, "s")


if __name__ == "__main__":
    main()
