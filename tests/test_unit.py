"""Runs the cmocka programs: every tests/PART/NAME_test.c."""

import pytest

from support import BUILD, ROOT, run
from support.machine import perf_refusal

SOURCES = sorted((ROOT / "tests").glob("*/*_test.c"))


@pytest.mark.parametrize("name", [f"{source.parent.name}/{source.stem}" for source in SOURCES])
def test_unit(name):
    env = {"DFPROF_ROOT": ROOT, **({"DFPROF_TEST_PERF_REFUSED": 1} if perf_refusal() else {})}
    result = run(BUILD / "tests" / name, status=None, env=env)
    assert result.returncode == 0, result.stdout + result.stderr
