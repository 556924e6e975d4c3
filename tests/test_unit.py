"""Runs the cmocka programs in tests/unit."""

import pytest

from support import BUILD, ROOT, run


@pytest.mark.parametrize("name", sorted(source.stem for source in (ROOT / "tests/unit").glob("*.c")))
def test_unit(name):
    result = run(BUILD / "tests/unit" / name, status=None, env={"DFPROF_ROOT": ROOT})
    assert result.returncode == 0, result.stdout + result.stderr
