"""The cached rules against libunwind, on the same snapshots of real programs."""

import json
import shutil

from harness import BUILD, figure, heading, measure

QUERY = """create table t(a, b);
with recursive c(x) as (select 1 union all select x + 1 from c where x < 1000000)
insert into t select x, hex(randomblob(12)) from c;
create index i on t(b);"""
SCRIPT = "import json; [json.loads(json.dumps(sorted(map(str, range(500000))))) for _ in range(10)]"


def main() -> None:
    heading("Unwinding, a frame")
    for command in (["sqlite3", ":memory:", QUERY], ["python3", "-c", SCRIPT]):
        if not shutil.which(command[0]):
            continue
        result = json.loads(measure([BUILD / "bench/unwind", "timed", *command]).stdout)
        figure(f"{command[0]}: cached rules", result["rules_ns"], "ns")
        figure(f"{command[0]}: libunwind", result["libunwind_ns"], "ns")
        figure(f"{command[0]}: as fast as libunwind", result["libunwind_ns"] / result["rules_ns"], "times",
               at_least=30)
        figure(f"{command[0]}: stacks that differ, of {result['snapshots']}", result["differing"], "",
               at_most=0)


if __name__ == "__main__":
    main()
