"""The Python module, installed with pip, on Python's own sqlite3."""

import re
import shutil
import sys
import textwrap
from importlib.util import find_spec
from pathlib import Path

import pytest

from support import BUILD, ROOT, info, lacking, run, scopes, stacks, weight
from support.capture import need_perf
from support.package import VERSION

PRELUDE = """
import asyncio, concurrent.futures, errno, os, sqlite3, sys, time
import dfprof

def query(seconds=0.1):
    database, end = sqlite3.connect(":memory:"), time.thread_time() + seconds
    while time.thread_time() < end:
        database.execute("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 20000) "
                         "SELECT sum(i) FROM n").fetchall()

def raises(kind, call):
    try:
        call()
    except kind as error:
        return error
    sys.exit(f"no {kind}")
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    for module in "pip", "wheel":
        if not find_spec(module):
            lacking(f"python3-{module}")
    folder = tmp_path_factory.mktemp("python")
    shutil.copytree(ROOT / "lib/bindings/python", folder / "source")
    run(sys.executable, "-m", "pip", "install", "--isolated", "--no-index", "--no-build-isolation",
        "--no-cache-dir", "--target", folder / "site", folder / "source")
    return folder / "site"


@pytest.fixture
def python(site):
    def run_script(script, status=0, prelude=PRELUDE, **env):
        return run(sys.executable, "-c", prelude + textwrap.dedent(script), status=status,
                   env={"PYTHONPATH": site, "DFPROF_LIBRARY": BUILD / "lib/libdfprof.so.0", **env})
    return run_script


def test_pip_installs_a_typed_package_of_this_version(site):
    assert (site / "dfprof/py.typed").exists() and (site / f"dfprof-{VERSION}.dist-info").exists()


def test_sqlite_frames_fall_under_their_phase(python):
    python("""
        with dfprof.profile("query", artifact="q.dfprofile", report="q.html") as operation:
            operation.tag("plan", 7)
            with dfprof.phase("execute") as phase:
                query(0.2)
                phase.add("rows", 2**40)
                dfprof.current().add("rows")
            with dfprof.phase("nap"):
                time.sleep(0.05)
        assert os.path.getsize("q.html")""")
    found, folded = scopes("q.dfprofile"), stacks("q.dfprofile", "--scopes")
    assert set(found) == {"query", "query/execute", "query/nap"}
    assert found["query/execute"]["counters"] == {"rows": 2**40 + 1}
    assert "7" in found["query"]["tags"]["plan"]
    assert found["query/nap"]["total_ns"] >= 50e6
    assert weight(folded, "scope:execute", "sqlite3_step") > 0.7 * weight(folded) > 0


def test_waits_show_a_sleep_as_blocked(python):
    need_perf()
    python("""
        with dfprof.profile("nap", artifact="w.dfprofile", hz=100, waits=True):
            time.sleep(0.1)""")
    assert scopes("w.dfprofile")["nap"]["blocked_ns"] > 50e6 and info("w.dfprofile")["sample_hz"] == 100


def test_decorators_nest_across_threads_and_mark_errors(python):
    python("""
        @dfprof.phase("step")
        def step(depth):
            "Recurses."
            return step(depth - 1) + 1 if depth else 0

        @dfprof.operation("request")
        def request(number):
            return step(1) / number

        assert request(1) == 1 and step.__doc__ == "Recurses."  # with no capture running
        with dfprof.capture(artifact="c.dfprofile", markers_only=True):
            with concurrent.futures.ThreadPoolExecutor(4) as pool:
                list(pool.map(request, range(1, 21)))
            raises(ZeroDivisionError, lambda: request(0))
            with dfprof.operation("日本\\0\\udcff") as odd:
                odd.result("fine")""")
    found = scopes("c.dfprofile")
    assert {path: scope["calls"] for path, scope in found.items()} == {
        "request": 21, "request/step": 21, "request/step/step": 21, "日本\\0\\udcff": 1}
    assert found["request"]["results"] == {"error": 1}
    assert found["日本\\0\\udcff"]["results"] == {"fine": 1}
    assert info("c.dfprofile")["sampler"] == "none"


def test_interleaved_tasks_keep_their_samples(python):
    python("""
        async def task(name, seconds):
            with dfprof.detached(name) as scope:
                for _ in range(3):
                    with scope.entered(), dfprof.phase("execute"):
                        query(seconds)
                    await asyncio.sleep(0)

        async def main():
            await asyncio.gather(task("heavy", 0.06), task("light", 0.015))

        with dfprof.capture(artifact="a.dfprofile"):
            asyncio.run(main())""")
    found = scopes("a.dfprofile")
    assert found["heavy/execute"]["self_samples"] > 2 * found["light/execute"]["self_samples"] > 0
    assert [info("a.dfprofile")["scopes"][fault] for fault in ("crossed", "unclosed", "invalid")] == [0, 0, 0]


def test_a_forked_child_may_leave_the_block(python):
    python("""
        with dfprof.profile("parent", artifact="f.dfprofile", markers_only=True):
            child = os.fork()
            if child:
                assert os.waitpid(child, 0)[1] == 0
            else:
                with dfprof.phase("child"):
                    pass""")
    assert set(scopes("f.dfprofile")) == {"parent", "parent/child"}
    assert info("f.dfprofile")["scopes"]["invalid"] == 0


def test_mistakes_raise(python):
    python("""
        error = raises(OSError, dfprof.profile("x", artifact="/dev/null/x.dfprofile").__enter__)
        assert "/dev/null/x.dfprofile" in str(error), error
        with dfprof.capture(artifact="one.dfprofile", markers_only=True):
            assert raises(OSError, dfprof.capture(artifact="two.dfprofile").__enter__).errno == errno.EBUSY
        raises(ValueError, lambda: dfprof.profile("x"))
        raises(ValueError, lambda: dfprof.profile("x", artifact="cut\\0short"))
        raises(ValueError, lambda: dfprof.profile("x", artifact="x", hz=2**32 + 100))
        raises(OverflowError, lambda: dfprof.current().add("rows", 2**63))
        raises(TypeError, lambda: dfprof.phase(query))
        raises(TypeError, lambda: dfprof.phase("x")(asyncio.sleep))
        block = dfprof.phase("x")
        with block:
            raises(RuntimeError, block.__enter__)""")


def test_the_library_is_found_beside_the_command_or_the_remedy_is_given(python):
    python("", DFPROF_LIBRARY="", PATH=BUILD / "bin")
    assert "set DFPROF_LIBRARY" in python("", status=1, DFPROF_LIBRARY="/nonexistent.so").stderr


def test_the_manuals_example(python):
    manual = (ROOT / "man/dfprof-python.7").read_text()
    python(re.search(r"^\.Sh EXAMPLES.*?^\.Bd .*?\n(.*?)^\.Ed", manual, re.M | re.S).group(1), prelude="")
    assert scopes("q.dfprofile")["query/execute"]["counters"] == {"rows": 1000}
    assert Path("q.html").stat().st_size
