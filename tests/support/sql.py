"""What the SQL tests share."""

import json
import re
import shutil

import pytest

from support import ROOT, dfprof

DUCKDB = shutil.which("duckdb")
needs_duckdb = pytest.mark.extra("duckdb")
each_engine = pytest.mark.parametrize("engine", ["sqlite", pytest.param("duckdb", marks=needs_duckdb)])
MANUAL = (ROOT / "man/dfprof-sql.1").read_text()


def results(engine, query, *arguments):
    """A list of rows, as tuples, for each statement."""
    text = dfprof("sql", *arguments, "--engine", engine, "--format", "json", "-q", query).stdout
    arrays = re.findall(r"^\[.*?\]$", text, re.M | re.S)
    return [[tuple(row.values()) for row in json.loads(array)] for array in arrays]


def rows(engine, query, *arguments):
    (only,) = results(engine, query, *arguments)
    return only


def worked_query(title):
    """The query under this heading of the manual."""
    return re.search(rf"^\.Ss {re.escape(title)}.*?^\.Bd .*?\n(.*?)^\.Ed", MANUAL, re.M | re.S).group(1)
