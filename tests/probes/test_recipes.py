"""The recipes of man 7 dfprof-probes, on Debian's own programs, without privilege. Each server is this
test's, and listens only on a socket in its folder."""

import contextlib
import re
import shlex
import signal
import socket
from pathlib import Path

import pytest

from support import ROOT, info, lacking, need, run, scopes
from support.capture import PROFILE, Running, await_true
from support.machine import need_breakpoints, need_to_read_strangers
from support.probes import await_probes, calls, tags

pytestmark = pytest.mark.unsanitized


def recipe(title):
    """The probe options of the first command under that heading of the manual."""
    section = (ROOT / "man/dfprof-probes.7").read_text().split(f".Ss {title}\n")[1]
    command = section.split(".Bd -literal -offset indent\n")[1].split(".Ed")[0].replace("\\e\n", "")
    return [word for option in re.findall(r"--(?:operation|phase|probe-tag) \S+", command)
            for word in shlex.split(option)]


@pytest.fixture
def ordinary(unprivileged):
    need_breakpoints()
    return unprivileged


def is_idle(pid):
    family = [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    try:
        return all("State:\tS" in Path(f"/proc/{member}/status").read_text() for member in family)
    except OSError:
        return False


@contextlib.contextmanager
def attached(user, pid, title):
    with Running(user.dfprof, "record", "-o", PROFILE, "--pid", pid, "--waits", "--probe-limit", 100,
                 *recipe(title), **user.settings) as recording:
        await_probes(recording)
        yield
        await_true(lambda: is_idle(pid))  # an answer comes before the call that sent it has returned
        recording.send_signal(signal.SIGINT)
        recording.finishes()


def exchange(path, request):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        connection.sendall(request)
        return connection.recv(4096)


def test_postgresql_queries(ordinary):
    need_to_read_strangers()
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), default=None) or lacking("postgresql")
    folder, here = programs.parent, Path.cwd()
    run(folder / "initdb", "--no-sync", "--auth=trust", "--username=tester", "data", **ordinary.settings)
    bench = [folder / "pgbench", "--host", here, "--username=tester", "postgres"]
    with Running(programs, "-D", "data", "-k", here, "-c", "listen_addresses=", "-c", "fsync=off",
                 **ordinary.settings) as postgres:
        await_true(lambda: run(folder / "pg_isready", "--host", here, status=None).returncode == 0)
        run(*bench, "--initialize", "--quiet")
        with attached(ordinary, postgres.pid, "PostgreSQL"):
            run(*bench, "--no-vacuum", "--client=2", "--transactions=25")
        postgres.send_signal(signal.SIGINT)
        postgres.finishes()
    timed, unclosed = calls("query")
    assert 350 <= timed <= 354 and unclosed == 0, "seven statements a transaction, and pgbench's own"
    assert scopes(PROFILE)["query"]["running_ns"] > 0


def test_redis_commands(ordinary):
    with Running(need("redis-server"), "--port", 0, "--unixsocket", "redis.sock", "--save", "",
                 **ordinary.settings) as redis:
        await_true(Path("redis.sock").exists)
        with attached(ordinary, redis.pid, "Redis"):
            for i in range(50):
                assert exchange("redis.sock", b"INCR visits\r\n") == b":%d\r\n" % (i + 1)
    assert calls("command") == calls("command/execute") == (50, 0)


def test_nginx_requests(ordinary):
    here = Path.cwd()
    paths = "".join(f"{kind}_temp_path {here};"
                    for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    Path("nginx.conf").write_text(
        f"daemon off; worker_processes 2; pid {here}/pid; events {{}} http {{ access_log off; {paths} "
        f"server {{ listen unix:{here}/nginx.sock; root {here}; }} }}")
    program = "/usr/sbin/nginx" if Path("/usr/sbin/nginx").exists() else need("nginx")
    with Running(program, "-e", "stderr", "-c", here / "nginx.conf", **ordinary.settings) as nginx:
        await_true(Path("pid").exists)
        with attached(ordinary, nginx.pid, "nginx"):
            for _ in range(30):
                assert b"200 OK" in exchange("nginx.sock", b"GET /nginx.conf HTTP/1.0\r\n\r\n")
    assert calls("request") == (30, 0) and info(PROFILE)["scopes"]["dropped"] == 0


def test_python_garbage_collections(ordinary):
    script = "import gc\ngc.disable()\nfor _ in range(15): gc.collect(1)"
    ordinary.record(["/usr/bin/python3", "-c", script], *recipe("Python"))
    assert tags("generation").count("1") >= 15 and set(tags("generation")) <= {"0", "1", "2"}
    assert calls("gc") == (len(tags("generation")), 0)
