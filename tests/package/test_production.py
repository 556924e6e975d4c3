"""The unit and the container recipe, as far as they can be run without systemd or a container engine."""

import json
import os
import re
import time
from pathlib import Path

import pytest

from support import dfprof_json, host, need, run
from support.capture import refusing
from support.machine import need_namespaces
from support.package import installer

pytestmark = pytest.mark.unsanitized
PRODUCTION = "usr/share/dfprof/production"


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("production")
    installer("install", folder, "/usr")
    return folder


def start_command(stage):
    unit = (stage / PRODUCTION / "profiled.service").read_text()
    return f"{stage}{re.search(r'^ExecStart=([^ ]+)', unit, re.M).group(1)}"


def test_systemd_accepts_the_unit(stage):
    unit = (stage / PRODUCTION / "profiled.service").read_text()
    Path("app.service").write_text(unit.replace("ExecStart=", f"ExecStart={stage}"))
    checked = run(need("systemd-analyze"), "verify", "--man=no", "./app.service")
    assert "app.service" not in checked.stderr


def test_each_start_keeps_its_files_and_removes_the_stale(stage):
    folder = Path("100% state")
    folder.mkdir()
    for name in "capture-stale.000001.dfprofile", "mine.txt":
        (folder / name).touch()
        os.utime(folder / name, (0, time.time() - 25 * 3600))
    for _ in range(2):
        run(start_command(stage), host("pipeline.c"), env={"PROFILE_FOLDER": folder.resolve()})
    assert sorted(re.sub(r"\d{8}T[\d.]+Z", "TIME", path.name) for path in folder.iterdir()) == [
        *["capture-TIME.000001.dfprofile"] * 2, "mine.txt"]
    facts = dfprof_json("info", folder, "--last", "1h")
    assert (facts["complete"], facts["sample_hz"], facts["scopes"]["total"]) == (True, 100, 2 * 80)


def test_the_application_keeps_its_pid_and_runs_without_a_capture(stage):
    Path("file").touch()
    done = run("sh", "-c", 'echo $$; exec "$0" sh -c "echo \\$\\$; exit 7"', start_command(stage),
               env={"PROFILE_FOLDER": "file/below"}, status=7)
    before, after = done.stdout.split()
    assert before == after and "dfprof" in done.stderr


def test_the_entry_point_as_pid_1_with_perf_events_refused(stage):
    need_namespaces("--pid", "--ipc", "--fork", "--mount-proc")
    recipe = (stage / PRODUCTION / "Containerfile").read_text()
    entry, = json.loads(re.search(r"^ENTRYPOINT (.*)", recipe, re.M).group(1))
    run("unshare", "--pid", "--ipc", "--fork", "--mount-proc", *refusing(1), f"{stage}{entry}",
        host("pipeline.c"), env={"PROFILE_FOLDER": Path("volume").resolve()})
    facts = dfprof_json("info", "volume")
    assert (facts["complete"], facts["sampler"], facts["scopes"]["total"]) == (True, "timer", 80)
    assert facts["samples"]["total"] > 0
