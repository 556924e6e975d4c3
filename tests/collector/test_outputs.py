"""The collector's files: deadlines, failures, --keep, --on-rotate, and what must never be replaced."""

import contextlib
import errno
import fcntl
import os
import shutil
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import BUILD, DFPROF, dfprof, host, info, lacking, run, scopes
from support.capture import PROFILE, Running, await_true, collector_of, notices, preloaded, record, scene
from support.machine import NOBODY, need_namespaces, need_perf, need_root


def script(*words):
    return scene("outputs/script", *words)


def results(text):
    """What the script's calls gave, as [(code, message)]."""
    return [(int(code), message) for code, message in (line.split(" ", 1) for line in text.splitlines())]


def piece(number):
    return f"x.{number:06}.dfprofile"


def pieces():
    return sorted(path.name for path in Path().glob("x.*.dfprofile") if path.is_file())


def until_there(path):
    """A command that lasts until a file exists."""
    return ["sh", "-c", f"until [ -e {path} ]; do sleep 0.02; done"]


@contextlib.contextmanager
def full_pipe(path):
    os.mkfifo(path)
    with open(os.open(path, os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as pipe:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
        assert pipe.write(bytes(4096)) == 4096
        yield pipe


def open_paths(pid):
    paths = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            paths.append(os.path.basename(os.readlink(link)))
    return paths


# ---- Deadlines ----


def with_report_program(folder, text):
    """The environment for a collector whose `dfprof` is this shell script."""
    os.makedirs(f"{folder}/bin")
    shutil.copytree(BUILD / "libexec", f"{folder}/libexec")
    Path(folder, "bin/dfprof").write_text(f"#!/bin/sh\n{text}\n")
    Path(folder, "bin/dfprof").chmod(0o755)
    return {"DFPROF_COLLECTOR": os.path.abspath(f"{folder}/libexec/dfprof-collector")}


def a_full_pipe_fails_alone_and_is_closed():
    command = script(f"start={PROFILE}", "begin=full", "end", "meet", "stop")
    with full_pipe("full"), Running(*command) as running:
        calls = results("".join(running.stdout.readline() for _ in range(3)))
        assert calls[2][0] == -errno.ETIMEDOUT and "full after 8 s without progress" in calls[2][1]
        running.arrives()
        await_true(lambda: "full" not in open_paths(collector_of()))
        running.go_on()
        running.finishes()
    assert results(running.output) == [(0, "")] and info(PROFILE)["complete"]


def record_tells_of_a_full_pipe():
    with full_pipe("also-full"):
        assert "gave up writing" in dfprof("record", "-o", "also-full", "--", "true", status=125).stderr


def a_report_that_nobody_reads_leaves_the_profile():
    os.mkfifo("unread.html")
    _, (code, message) = results(run(*script("start=unread.dfprofile,unread.html", "stop")).stdout)
    assert code == -errno.ETIMEDOUT and "unread.html" in message and info("unread.dfprofile")["complete"]


def a_report_that_hangs_is_killed():
    environment = with_report_program("hangs", "echo $$ >hangs/pid; while sleep 1; do :; done")
    _, (code, message) = results(run(*script("start=hangs/x,hangs/x.html", "stop"), env=environment).stdout)
    assert code == -errno.ETIMEDOUT and "x.html" in message and info("hangs/x")["complete"]
    await_true(lambda: not os.path.exists(f"/proc/{int(Path('hangs/pid').read_text())}"))


def a_slow_reader_gets_it_all():
    """It takes longer than the host would wait without progress."""
    os.mkfifo("slow.html")
    with open(os.open("slow.html", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
        with Running(*script("start=slow.dfprofile,slow.html", "stop")) as running:
            page = await_true(lambda: pipe.read(4096))
            for _ in range(4):
                time.sleep(2.7)
                page += pipe.read(4096)
            assert running.poll() is None
            os.set_blocking(pipe.fileno(), True)
            page += pipe.read()
            running.finishes()
    assert results(running.output) == [(0, "")] * 2 and page.rstrip().endswith(b"</html>")


def debug_data_that_does_not_come_holds_up_only_the_file():
    if "libdebuginfod.so.1" not in run("/sbin/ldconfig", "-p").stdout:
        lacking("libdebuginfod")
    stripped = host("capture/outputs.c", "-s")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{silent.getsockname()[1]}",
                       "DFPROF_DEBUGINFOD": 1, "no_proxy": "127.0.0.1",
                       "DEBUGINFOD_CACHE_PATH": os.path.abspath("cache")}
        said = run(stripped, "script", "start=late", "burn=50", "stop", env=environment).stdout
        _, (code, message) = results(said)
        assert code == -errno.ETIMEDOUT and "debug data" in message
    await_true(lambda: not collector_of("late"), seconds=60)
    assert info("late")["complete"] and info("late")["samples"]["total"] > 0


def test_every_wait_ends_unless_there_is_progress():
    """Each takes the length of a deadline, so they run side by side."""
    script()
    checks = [a_full_pipe_fails_alone_and_is_closed, record_tells_of_a_full_pipe, a_slow_reader_gets_it_all,
              a_report_that_nobody_reads_leaves_the_profile, a_report_that_hangs_is_killed,
              debug_data_that_does_not_come_holds_up_only_the_file]
    with ThreadPoolExecutor(len(checks)) as pool:
        for outcome in [pool.submit(check) for check in checks]:
            outcome.result()


# ---- One output and the others ----


def test_a_stalled_output_holds_up_no_other_and_is_whole_once_it_is_read():
    with full_pipe("pipe") as pipe:
        command = script("start=pipe", "burn=20", f"begin={PROFILE},x.html", "burn=20", "end", "meet", "stop")
        with Running(*command) as running:
            assert [running.stdout.readline() for _ in range(3)] == ["0 \n"] * 3
            running.arrives()
            assert info(PROFILE)["complete"] and os.path.getsize("x.html")
            assert pipe.read(4096) == bytes(4096)
            running.go_on()
            received = b""
            while running.poll() is None:
                received += pipe.read(4096) or b""
                time.sleep(0.01)
            running.finishes()
        Path("received").write_bytes(received + (pipe.read(4096) or b""))
    assert results(running.output) == [(0, "")]
    assert info("received")["complete"] and "query" in scopes("received")


def test_rings_are_read_while_an_output_waits_for_its_lock():
    """The wait is 1.5 s, and a ring holds less than 0.1 s of samples."""
    need_perf()
    calls = results(run(*script(f"start={PROFILE}", "worker", f"begin={PROFILE}", "stop")).stdout)
    assert [code for code, _ in calls] == [0, -errno.EBUSY, 0]
    samples = info(PROFILE)["samples"]
    assert samples["lost"] < samples["total"] / 4


def test_a_failed_begin_leaves_nothing_open_and_no_file():
    command = script(f"start={PROFILE}", "meet", *["begin=new,/dev/null/x"] * 70, "meet",
                     "begin=new", "end", "stop")
    with Running(*command) as running:
        running.stdout.readline()
        running.arrives()
        collector = collector_of()
        before = len(open_paths(collector)), len(os.listdir(f"/proc/{collector}/task"))
        running.go_on()
        assert all("/dev/null/x" in running.stdout.readline() for _ in range(70))
        running.arrives()
        assert os.listdir() == [PROFILE]
        await_true(lambda: len(open_paths(collector)) <= before[0] + 5)
        await_true(lambda: len(os.listdir(f"/proc/{collector}/task")) == before[1])
        running.go_on()
        running.finishes()
    assert results(running.output) == [(0, "")] * 3


def test_a_new_file_is_readable_before_anything_is_named():
    with Running(DFPROF, "record", "-o", PROFILE, "--", *script("meet")) as running:
        running.arrives()
        await_true(lambda: os.path.getsize(PROFILE))
        os.kill(collector_of(), 9)
        running.go_on()
        running.finishes(125)
    assert not info(PROFILE)["complete"]


# ---- Failures ----


def test_keep_makes_room_only_for_whole_pieces():
    for number in range(3, 300):
        os.symlink("/dev/full", piece(number))
    result = record(["sh", "-c", f"until [ -e {piece(2)} ]; do sleep 0.02; done; sleep 0.6"],
                    "--rotate", "100ms", "--keep", 2, status=125)
    assert "No space left" in result.stderr and pieces() == [piece(1), piece(2)]
    assert all(info(name)["complete"] for name in pieces())


@pytest.mark.parametrize("obstacle", ["full", "folder", "program"])
def test_a_failed_piece_is_told_and_later_ones_are_good(obstacle):
    {"full": lambda path: os.symlink("/dev/full", path), "folder": os.mkdir,
     "program": lambda path: shutil.copy("/bin/true", path)}[obstacle](piece(2))
    result = record(until_there(piece(5)), "--rotate", "100ms", "--report", "x.html")
    assert piece(2) in result.stderr and "that piece is lost" in result.stderr and os.path.getsize("x.html")
    good = [name for name in pieces() if name != piece(2)]
    assert len(good) >= 4 and all(info(name)["complete"] for name in good)
    assert sum("that piece is lost" in notices(name) for name in good) == 1
    assert obstacle != "program" or Path(piece(2)).read_bytes() == Path("/bin/true").read_bytes()


def test_rotation_goes_on_after_its_folder_was_removed():
    record(["sh", "-c", f"until [ -e run/{piece(2)} ]; do sleep 0.02; done; mv run old; "
            "until [ -d run ]; do sleep 0.02; done"], "-o", f"run/{PROFILE}", "--rotate", "100ms")
    assert info("run")["complete"]


def test_nothing_is_lost_to_a_full_disk_that_clears():
    need_namespaces("--mount")
    os.mkdir("disk")
    flood = " ".join(map(str, scene("markers/shares", 0.01)))
    inside = (f"cat /dev/zero >disk/filler; for i in $(seq 60); do {flood}; done >/dev/null; sleep 1.2; "
              "wc -c <disk/x; rm disk/filler")
    result = run("unshare", "--mount", "sh", "-c", f"mount -t tmpfs -o size=256k none disk && "
                 f"{DFPROF} record -o disk/x -- sh -c '{inside}' && cp disk/x {PROFILE}")
    assert int(result.stdout) <= 4096 < os.path.getsize(PROFILE) and info(PROFILE)["complete"]


# ---- What is never replaced ----


@pytest.mark.parametrize("option", ["-o", "--report"])
def test_no_output_replaces_a_program_or_the_commands_input(option):
    shutil.copy("/bin/true", "program")
    Path("script").write_text("#!/bin/sh\n")
    Path("script").chmod(0o755)
    for name in ("job.py", "it's data", "config", "stdin"):
        Path(name).write_text("pass\n")
    os.symlink("program", "soft")
    os.link("job.py", "hard")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for path in ("./program", "soft", "script", "job.py", "hard", "it's data", "config", "stdin"):
        with open("stdin") as stdin:
            result = record([sys.executable, "job.py", "it's data", "--config=config"], option, path,
                            status=125, stdin=stdin)
        assert "would overwrite it" in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_host_does_not_replace_itself_or_its_script():
    program = shutil.copy(script()[0], "host")
    ((code, message),) = results(run("./host", "script", "start=host").stdout)
    assert code == -errno.EINVAL and "is a program" in message
    assert Path(program).read_bytes()[:4] == b"\x7fELF"
    Path("job.sh").write_text("echo ran\n")
    result = preloaded(["sh", "job.sh"], env={"DFPROF_OUTPUT": "job.sh"})
    assert result.stdout == "ran\n" and "inputs" in result.stderr
    assert Path("job.sh").read_text() == "echo ran\n"


def test_reading_commands_replace_no_program_and_no_running_capture():
    record(["true"])
    shutil.copy("/bin/true", "program")
    os.symlink("program", "link")
    with Running(*script("start=live", "meet", "stop")) as running:
        running.stdout.readline()
        running.arrives()
        for command in (["report"], ["export", "--format", "folded"], ["symbolize"], ["sql"]):
            assert "is a program" in dfprof(*command, PROFILE, "-o", "link", status=2).stderr
        assert "a capture is writing" in dfprof("report", PROFILE, "-o", "live", status=2).stderr
        running.go_on()
        running.finishes()
    assert Path("program").read_bytes() == Path("/bin/true").read_bytes() and info("live")["complete"]


# ---- Users ----


def test_a_worker_that_gave_up_root_writes_only_as_itself(unprivileged):
    need_root()
    os.mkdir("private", 0o770)
    words = f"become={NOBODY}", "begin=private/x", "begin=own,own.html", "end"
    command = unprivileged.reachable(script(*words))
    result = run(unprivileged.dfprof, "record", "-o", PROFILE, "--", *command, extra_groups=[0])
    assert [code for code, _ in results(result.stdout)] == [-errno.EACCES, 0, 0] and not os.listdir("private")
    assert [os.stat(name).st_uid for name in (PROFILE, "own", "own.html")] == [0, NOBODY, NOBODY]


def test_a_collector_that_cannot_change_its_user_refuses(unprivileged):
    need_root()
    os.mkdir("private", 0o700)
    Path("collector").write_text(
        f"#!/bin/sh\nexec setpriv --bounding-set=-setuid {BUILD}/libexec/dfprof-collector \"$@\"\n")
    Path("collector").chmod(0o755)
    command = script(f"start={PROFILE}", f"become={NOBODY}", "begin=private/x")
    said = run(*command, env={"DFPROF_COLLECTOR": os.path.abspath("collector")}).stdout
    _, (code, message) = results(said)
    assert code == -errno.EPERM and f"as user {NOBODY}" in message and not os.listdir("private")


# ---- --on-rotate ----


def rotating(command, on_rotate, *options, **settings):
    return record(command, "--rotate", "100ms", *options, env={"DFPROF_ON_ROTATE": on_rotate}, **settings)


def test_the_command_gets_each_finished_file_as_an_argument():
    folder = "it's $(touch spliced); `touch spliced` *"
    Path("note").write_text(f'{DFPROF} validate "$2" && '
                            'printf "%s|%s|%s\\n" "$1" "$2" "$DFPROF_OUTPUT" >>seen')
    result = rotating(["sh", "-c", "until [ $(cat seen | wc -l) -ge 3 ]; do sleep 0.02; done 2>/dev/null"],
                      "sh note 'first one'\n", "-o", f"{folder}/{PROFILE}")
    expected = {f"first one|{path.absolute()}|" for path in Path(folder).iterdir()}
    await_true(lambda: len(Path("seen").read_text().splitlines()) == len(expected))
    assert set(Path("seen").read_text().splitlines()) == expected and not os.path.exists("spliced")
    assert "status" not in result.stderr


def test_a_command_may_take_the_files_away_and_the_report_is_still_written():
    os.mkdir("sent")
    rotating(until_there(f"sent/{piece(2)}"), "mv -t sent", "--keep", 50, "--report", "x.html", status=None)
    await_true(lambda: not pieces())
    assert info("sent")["complete"] and os.path.getsize("x.html")


def test_a_failing_command_is_reported_with_its_last_words():
    result = rotating(until_there(piece(6)), "seq 30000 >&2; echo no route to the store >&2; exit 3; :")
    complaint = f"{piece(1)} ended with status 3: no route to the store"
    assert complaint in result.stderr and any(complaint in notices(name) for name in pieces())


def test_a_slow_command_holds_up_nothing_and_is_left_to_finish():
    Path("slow").write_text('until [ -e go ]; do sleep 0.1; done; touch "$1.sent"')
    try:
        result = rotating(until_there(piece(4)), "sh slow")
        assert "is slow" in result.stderr and "left to finish" in result.stderr
        assert all(info(name)["complete"] for name in pieces())
    finally:
        Path("go").touch()
    await_true(lambda: all(os.path.exists(f"{name}.sent") for name in pieces()))


def test_on_rotate_needs_rotation():
    assert "--rotate" in record(["true"], env={"DFPROF_ON_ROTATE": "true"}, status=125).stderr
