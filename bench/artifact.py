"""What writing a .dfprofile costs, how small it is, and how long the exports take."""

import json
import statistics

from explore import SAMPLES, SCOPES, synthetic
from harness import BUILD, DFPROF, SCRATCH, figure, heading, measure

FORMATS = ("folded", "pprof", "firefox", "speedscope", "chrome", "pftrace", "callgrind", "pstats", "dot",
           "svg", "dfprofile")

SQL = """
create table t(id integer, name text, kind integer);
with recursive c(x) as (select 1 union all select x + 1 from c where x < 300000)
insert into t select x, hex(randomblob(12)), abs(random()) % 1000 from c;
create index by_name on t(name);
select count(*) from (select group_concat(name) as names from t group by kind order by names);
select count(*) from t as a join t as b using (name) where a.name like '%AB%';
update t set name = lower(name) where id % 3 = 0;
select sum(r) from (select rank() over (partition by kind order by name) as r from t);
drop table t;
"""


def bytes_a_sample() -> float:
    (SCRATCH / "work.sql").write_text(SQL * 1000)
    measure([DFPROF, "record", "-o", "sqlite.dfprofile", "--", "sh", "-c",
             "(ulimit -t 30; sqlite3 :memory: '.read work.sql'); test $? = 137"])
    info = json.loads(measure([DFPROF, "info", "sqlite.dfprofile", "--json"]).stdout)
    return (SCRATCH / "sqlite.dfprofile").stat().st_size / int(info["samples"]["total"])


def main() -> None:
    heading("Writing scope rows, with the flush, compression and the write")
    runs = [measure([BUILD / "bench/writer"]).stdout.split() for _ in range(5)]
    figure("CPU time a row", statistics.median(float(run[0]) for run in runs), "ns", at_most=80)
    figure("size of a row", float(runs[0][1]), "bytes")

    heading("30 s of sqlite3's CPU time, at 1000 Hz")
    figure("size of a sample, names included", bytes_a_sample(), "bytes", at_most=10)

    heading(f"Reading and exporting {SAMPLES:,} samples and {SCOPES:,} scope instances")
    profile = synthetic("base", 1)
    figure("validate", measure([DFPROF, "validate", profile]).wall_s, "s")
    for name in FORMATS:
        figure(name, measure([DFPROF, "export", profile, "--format", name, "-o", "/dev/null"]).wall_s, "s")


if __name__ == "__main__":
    main()
