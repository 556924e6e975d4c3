"""A test marked `clocked` holds a real capture against clocks, which a hypervisor upsets by taking the CPU.

An assertion that fails meanwhile proves nothing, so the test runs again, and in the end is skipped.
One marked `patient` also gets three tries on a calm machine: other tests can hold the collector up."""

import os
import shutil
from pathlib import Path

import pytest

MUCH_STOLEN = 0.03
UPSET_TRIES = 5


def cpu_ticks():
    """Busy and stolen, over all CPUs."""
    user, nice, system, _, _, irq, softirq, stolen = map(int, Path("/proc/stat").read_text().split()[1:9])
    return user + nice + system + irq + softirq + stolen, stolen


def stolen_share(before):
    busy, stolen = (now - then for now, then in zip(cpu_ticks(), before))
    return stolen / max(busy, 1)


def remove_all_but(kept, folder):
    for path in set(folder.iterdir()) - kept:
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def repeated(test, tries):
    def tried(**arguments):
        folder, upset, failed = Path.cwd(), 0, 0
        given = set(folder.iterdir())
        while upset < UPSET_TRIES:
            before = cpu_ticks()
            try:
                return test(**arguments)
            except AssertionError:
                if (share := stolen_share(before)) >= MUCH_STOLEN:
                    upset += 1
                elif (failed := failed + 1) == tries:
                    raise
            os.chdir(folder)
            remove_all_but(given, folder)
        pytest.skip(f"{test.__name__} failed while a hypervisor took {share:.0%} of the CPU time")

    return tried


def pytest_configure(config):
    config.addinivalue_line("markers", "clocked: holds a real capture against clocks")
    config.addinivalue_line("markers", "patient: gets three tries")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if pyfuncitem.get_closest_marker("clocked"):
        pyfuncitem.obj = repeated(pyfuncitem.obj, 3 if pyfuncitem.get_closest_marker("patient") else 1)
