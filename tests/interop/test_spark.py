"""The manual's fleet query over 1,000 profiles, on Spark in local mode."""

import json
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

from support import dfprof, host, run
from support.sql import needs_duckdb, rows, worked_query

SPARK_SUBMIT = shutil.which("spark-submit")
PROFILES = 1000
RECORDED = 10

JOB = """
import json, pathlib
from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
sizes = {}
for path in pathlib.Path("tables").resolve().iterdir():
    table = spark.read.parquet(path.as_uri())
    table.createOrReplaceTempView(path.stem)
    sizes[path.stem] = table.count()
answer = spark.sql(pathlib.Path("query.sql").read_text()).collect()
pathlib.Path("answer.json").write_text(json.dumps({"rows": answer, "sizes": sizes}))
spark.stop()
"""


def write_fleet():
    """A few real captures, and folded files whose weights are known."""
    chance, weights = random.Random(1), Counter()
    Path("fleet").mkdir()
    for i in range(RECORDED):
        dfprof("record", "--waits", "-o", f"fleet/{i:04}.dfprofile", "--", host("sql_service.c"))
    for i in range(RECORDED, PROFILES):
        leaves = {f"handler_{leaf}": chance.randint(1, 9) for leaf in chance.sample(range(200), 30)}
        weights.update(leaves)
        lines = (f"main;serve;{leaf} {weight}\n" for leaf, weight in leaves.items())
        Path(f"fleet/{i:04}.folded").write_text("".join(lines))
    return sorted(Path("fleet").iterdir()), weights


@needs_duckdb
@pytest.mark.skipif(not SPARK_SUBMIT, reason="spark-submit is not installed (conda-forge has pyspark)")
def test_spark_agrees_with_dfprof_sql():
    files, weights = write_fleet()
    query = worked_query("The hottest functions of a fleet")
    dfprof("export", *files, "--format", "parquet", "-o", "tables")
    Path("query.sql").write_text(query)
    Path("job.py").write_text(JOB)
    settings = ["spark.driver.host=127.0.0.1", "spark.driver.bindAddress=127.0.0.1", "spark.ui.enabled=false",
                "spark.sql.shuffle.partitions=2", f"spark.local.dir={Path.cwd()}"]
    run(SPARK_SUBMIT, "--master", "local[2]", *(word for setting in settings for word in ("--conf", setting)),
        "job.py", timeout=900, env={"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"})

    spark = json.loads(Path("answer.json").read_text())
    assert [tuple(row) for row in spark["rows"]] == rows("sqlite", query, *files)
    known = [(name, weight) for name, weight, _ in spark["rows"] if name in weights]
    assert len(known) > 10 and all(weight == weights[name] for name, weight in known)
    sizes = " UNION ALL ".join(f"SELECT '{table}', count(*) FROM {table}" for table in spark["sizes"])
    assert spark["sizes"] == dict(rows("sqlite", sizes, *files))
    assert spark["sizes"]["profiles"] == PROFILES
