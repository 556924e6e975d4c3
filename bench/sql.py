"""The time to the first SQL answer on 1,000,000 samples."""

import shutil

from harness import BUILD, DFPROF, SCRATCH, figure, heading, measure

PROFILE = SCRATCH / "large.dfprofile"
BY_LEAF = """SELECT leaf_func(src_stack_id), sum(value) FROM stack_samples
             WHERE type = 'samples/count' GROUP BY 1 ORDER BY 2 DESC LIMIT 10"""
QUERIES = {
    "hottest functions": """SELECT name, sum(weight) FROM samples JOIN functions USING (function_id)
                            GROUP BY name ORDER BY 2 DESC LIMIT 10""",
    "samples by scope": "SELECT path, count(*) FROM samples JOIN scopes USING (scope_id) GROUP BY path",
    "inclusive totals": "SELECT * FROM function_totals LIMIT 10",
    "stack_samples by leaf_func()": BY_LEAF,
}


def answer_s(engine: str, query: str) -> float:
    return measure([DFPROF, "sql", PROFILE, "--engine", engine, query]).wall_s


def main() -> None:
    measure([BUILD / "bench/synthetic", "--samples", 1_000_000, "--scopes", 100_000, "--stacks", 20_000,
             "-o", PROFILE])
    for engine in ["sqlite", "duckdb"]:
        heading(f"The first SQL answer on 1,000,000 samples, with {engine}")
        if engine == "duckdb" and not shutil.which("duckdb"):
            print("  duckdb is not installed")
            continue
        for name, query in QUERIES.items():
            figure(name, answer_s(engine, query), "s", at_most=1.5 if query == BY_LEAF else 3)
        again_s = answer_s(engine, f"{BY_LEAF}; {BY_LEAF}") - answer_s(engine, BY_LEAF)
        figure("the engine's own part of that: the same query again", again_s, "s")
        kept = measure([DFPROF, "sql", PROFILE, "--engine", engine, "-o", f"kept.{engine}"])
        figure("every table, kept with -o", kept.wall_s, "s")


if __name__ == "__main__":
    main()
