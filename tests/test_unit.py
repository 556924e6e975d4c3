"""Runs the cmocka programs: every tests/PART/NAME_test.c."""

import pytest

from support import BUILD, ROOT, run

SOURCES = sorted((ROOT / "tests").glob("*/*_test.c"))


@pytest.mark.parametrize("name", [f"{source.parent.name}/{source.stem}" for source in SOURCES])
def test_unit(name):
    result = run(BUILD / "tests" / name, status=None, env={"DFPROF_ROOT": ROOT})
    assert result.returncode == 0, result.stdout + result.stderr
