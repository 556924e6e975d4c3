import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import SANITIZED, clocks, lacking  # noqa: E402
from support.capture import User, need_perf, need_root  # noqa: E402
from support.retries import pytest_pyfunc_call  # noqa: E402, F401


def pytest_collection_modifyitems(config, items):
    left_out = [item for item in items if SANITIZED and item.get_closest_marker("unsanitized")]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def pytest_runtest_setup(item):
    clocks.start_counting()
    for mark in item.iter_markers("extra"):
        for program in mark.args:
            if not shutil.which(program):
                lacking(program, "make test-extra")


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    """Each test runs in a folder of its own."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def sanitizer_reports():
    """A collector has no stderr, so the sanitizers write to files, of which there must be none."""
    with tempfile.TemporaryDirectory(prefix="dfprof-sanitizers-") as folder:
        os.chmod(folder, 0o777)
        if SANITIZED:
            os.environ["ASAN_OPTIONS"] = os.environ["UBSAN_OPTIONS"] = f"log_path={folder}/report"
        yield
        reports = [path.read_text(errors="replace") for path in Path(folder).iterdir()]
        errors = [report for report in reports if "ERROR: " in report or "runtime error" in report]
        assert not errors, errors[0]


@pytest.fixture(scope="session", autouse=True)
def cache_of_the_tests():
    """So that no test fills the user's own."""
    with tempfile.TemporaryDirectory(prefix="dfprof-cache-") as folder:
        os.environ["DFPROF_CACHE"] = folder
        yield


@pytest.fixture(scope="session", autouse=True)
def children_take_signals():
    """Under nohup or `&` these are ignored. A child would inherit that, but not a handler."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(params=["perf", "timer"])
def sampler(request, monkeypatch):
    """Runs the test with each sampler."""
    if request.param == "perf":
        need_perf()
    monkeypatch.setenv("DFPROF_SAMPLER", request.param)
    return request.param


@pytest.fixture
def unprivileged(monkeypatch):
    return User(True, monkeypatch)


@pytest.fixture(params=["root", "unprivileged"])
def user(request, monkeypatch):
    """Runs the test as each kind of user."""
    if request.param == "root":
        need_root()
    return User(request.param == "unprivileged", monkeypatch)
