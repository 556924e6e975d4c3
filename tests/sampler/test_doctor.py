import errno
import json
import os
import resource

from support import DFPROF, dfprof, run
from support.capture import need_perf, refusing


def checks(result):
    return {check["name"]: check for check in json.loads(result.stdout)["checks"]}


def test_a_machine_that_works(user):
    need_perf()
    found = checks(run(user.dfprof, "doctor", "--json", **user.settings))
    assert all(found[name]["works"] for name in ("markers", "perf events", "timer fallback"))
    assert "can record" in run(user.dfprof, "doctor", **user.settings).stdout
    assert os.listdir() == []


def test_refused_perf_events_get_a_cause_and_a_command():
    found = checks(run(*refusing(errno.EPERM), DFPROF, "doctor", "--json"))
    assert not found["perf events"]["works"] and "docker run" in found["perf events"]["fix"]
    assert "captures will use it" in found["timer fallback"]["detail"]


def test_short_locked_memory_is_named(unprivileged):
    need_perf()
    result = run(
        unprivileged.dfprof,
        "doctor",
        "--json",
        **unprivileged.settings,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))
    )
    assert "--memlock" in checks(result)["sample rings"]["fix"]


def test_with_no_collector_the_check_fails():
    assert "/nowhere" in dfprof("doctor", env={"DFPROF_COLLECTOR": "/nowhere"}, status=1).stdout
