"""Three tries for a test marked `patient`. If the last one fails, the test fails.

The mark is for the few tests that need the collector to get a CPU in time, which a busy machine can deny it.
Every other test holds its capture against the host's own clocks and counts, and has one try."""

import os
import shutil
import warnings
from pathlib import Path

import pytest

from support import clocks

TRIES = 3


def remove_all_but(kept, folder):
    for path in set(folder.iterdir()) - kept:
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def repeated(test):
    def tried(**arguments):
        folder = Path.cwd()
        given = set(folder.iterdir())
        for _ in range(TRIES - 1):
            try:
                return test(**arguments)
            except AssertionError as failure:
                warnings.warn(f"{test.__name__} is tried again after: {str(failure)[:200]}")
            os.chdir(folder)
            remove_all_but(given, folder)
            clocks.start_counting()
        return test(**arguments)

    return tried


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if pyfuncitem.get_closest_marker("patient"):
        pyfuncitem.obj = repeated(pyfuncitem.obj)
