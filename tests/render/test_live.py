"""`dfprof top --live`, on a pseudo-terminal that an emulator reads, and without a terminal."""

import contextlib
import fcntl
import json
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import time
from pathlib import Path

import pyte
import pytest
from support import DFPROF, dfprof, dfprof_json, host, scopes

PATIENCE_S = 30
ENTER_SCREEN, LEAVE_SCREEN, SHOW_CURSOR = b"\033[?1049h", b"\033[?1049l", b"\033[?25h"
UP, DOWN, LEFT = "\033OA", "\033OB", "\033OD"
ODD_NAME = "odd\033]0;title\007name"


@pytest.fixture(autouse=True)
def leaves_nothing_behind(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    yield
    assert list((tmp_path / "tmp").iterdir()) == []


class Screen(pyte.Screen):
    """Adds the two scrolling commands that ncurses uses and the emulator lacks."""

    def scroll(self, edge, step, count):
        row, self.cursor.y = self.cursor.y, (self.margins or (0, self.lines - 1))[edge]
        for _ in range(count or 1):
            step()
        self.cursor.y = row

    def scroll_up(self, count=1):
        self.scroll(1, self.index, count)

    def scroll_down(self, count=1):
        self.scroll(0, self.reverse_index, count)


class Stream(pyte.ByteStream):
    csi = {**pyte.ByteStream.csi, "S": "scroll_up", "T": "scroll_down"}
    events = pyte.ByteStream.events | {"scroll_up", "scroll_down"}


class Terminal:
    def __init__(self, arguments, term):
        self.near, self.far = pty.openpty()
        self.screen = Screen(120, 30)
        self.stream = Stream(self.screen)
        self.resize(120, 30)
        self.modes, self.written = termios.tcgetattr(self.far), b""
        self.view = subprocess.Popen(
            ["setsid", "--ctty", DFPROF, "top", "--live", *arguments],
            stdin=self.far, stdout=self.far, stderr=self.far, env={**os.environ, "TERM": term})

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        fcntl.ioctl(self.near, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))

    def read(self, wait_s):
        while select.select([self.near], [], [], wait_s)[0]:
            data = os.read(self.near, 65536)
            self.written += data
            self.stream.feed(data)
            wait_s = 0.02
        return "\n".join(self.screen.display)

    def press(self, keys, pattern):
        os.write(self.near, keys.encode())
        deadline = time.monotonic() + PATIENCE_S
        while not (found := re.search(pattern, text := self.read(0.1), re.S | re.M)):
            assert time.monotonic() < deadline, text
        return found

    def selected(self):
        return [line.split()[-1] for row, line in enumerate(self.screen.display)
                if self.screen.buffer[row][0].reverse]

    def end(self):
        """Gives the exit status, once it has checked that the terminal is as it was."""
        deadline = time.monotonic() + PATIENCE_S
        while self.view.poll() is None:
            assert time.monotonic() < deadline, self.read(0)
            self.read(0.05)
        self.read(0.05)
        assert termios.tcgetattr(self.far) == self.modes
        assert self.written.rfind(LEAVE_SCREEN) > self.written.rfind(ENTER_SCREEN) >= 0
        assert self.written.rfind(SHOW_CURSOR) > self.written.rfind(b"\033[?25l")
        return self.view.returncode


@contextlib.contextmanager
def on_screen(*arguments, term="screen"):
    terminal = Terminal([str(each) for each in arguments], term)
    try:
        yield terminal
    finally:
        terminal.view.terminate()
        terminal.view.wait()
        os.close(terminal.near)
        os.close(terminal.far)


@contextlib.contextmanager
def running(*command):
    child = subprocess.Popen([str(each) for each in command], stdout=subprocess.PIPE)
    try:
        child.stdout.readline()
        yield child
    finally:
        child.terminate()
        child.communicate()


@pytest.fixture
def rotated():
    """The folder of a running capture, whose pieces are far longer than a window."""
    with running(DFPROF, "record", "--waits", "--rotate", "1m", "-o", "run/x.dfprofile", "--", service()):
        yield "run"


def service():
    return host("live_service.c")


def frames(*arguments):
    return [json.loads(line) for line in dfprof("top", "--live", "--json", *arguments).stdout.splitlines()]


def operations(frame):
    return {each["name"]: each for each in frame["operations"]}


def test_keys_open_sort_filter_pause_weigh_and_save():
    with on_screen("--", service()) as terminal:
        terminal.press("", r"Calls/s.*p50.*p99.*Running%.*Blocked%.*compute \+.*Functions in compute, by cpu"
                           r".*score_words.*split_words")
        assert r"odd\x1b]0;title\x07name" in terminal.read(0) and terminal.screen.title == ""
        terminal.press("p", "PAUSED")
        terminal.press("\r", r" compute +$.*  score +$.*  split +$.*Functions in compute/score")
        terminal.press(DOWN, "Functions in compute/split, by cpu.*split_words")
        assert terminal.selected() == ["split"] and "score_words" not in terminal.read(0)
        terminal.press(LEFT, r"compute \+.*Functions in compute, ")
        terminal.press(UP, r"Functions in \(all\)")
        terminal.press("sssss", r"\(by name\).*compute.*odd.*wait")
        terminal.press("/WAI\r", "PAUSED  /WAI")
        assert "compute" not in terminal.read(0).split("Functions")[0]
        terminal.press("j", "Functions in wait|wait has no")
        if terminal.press("w", "% of (blocked|runnable)")[1] != "blocked":
            terminal.press("w", "% of blocked")
        terminal.press("", "Functions in wait, by blocked.*await_reply")

        clock = terminal.press("", r"to (\d+:\d+:\d+)")[1]
        time.sleep(1.2)
        assert clock in terminal.read(0)
        terminal.press("p", rf"to (?!{clock})\d+:\d+:\d+.*by blocked")

        saved = terminal.press("S", r"saved the last .* as (\S+)")[1]
        os.write(terminal.near, b"q")
        assert terminal.end() == 0
    dfprof("validate", saved)
    assert {"compute", "wait"} <= {row["name"] for row in dfprof_json("inspect", saved)["rows"]}
    # The command's output was held back until the screen had closed, and the command was ended.
    started = re.search(rb"service (\d+) started", terminal.written)
    assert started.start() > terminal.written.rfind(LEAVE_SCREEN)
    assert not Path(f"/proc/{int(started[1])}").exists()


def test_it_follows_resizes(rotated):
    with on_screen(rotated) as terminal:
        terminal.press("", "Runnable%.*score_words")
        terminal.resize(80, 12)
        terminal.press("", r"Running%  Blocked%.*Rows 1 to .*q quit\s*\Z")
        terminal.resize(20, 3)
        terminal.press("jjjj", r"Enter open")
        terminal.resize(120, 30)
        terminal.press("", r"Runnable%.*q quit\s*\Z")
        os.write(terminal.near, b"\003")
        assert terminal.end() == 0


@pytest.mark.parametrize("ending, status", [
    (signal.SIGTERM, 143), (signal.SIGHUP, 129), (signal.SIGQUIT, 131), (signal.SIGABRT, -signal.SIGABRT)])
def test_a_signal_restores_the_terminal(rotated, ending, status):
    with on_screen(rotated) as terminal:
        terminal.press("", "q quit")
        terminal.view.send_signal(ending)
        assert terminal.end() == status


def test_the_view_ends_with_the_command_and_leaves_its_last_frame():
    with on_screen("--", service(), 0.3) as terminal:
        assert terminal.end() == 3
    assert b"score_words" in terminal.written.split(LEAVE_SCREEN)[-1]


def test_a_failure_to_record_is_told_after_the_screen_has_closed():
    with on_screen("--", "./absent") as terminal:
        assert terminal.end() == 127
    assert b"cannot run ./absent" in terminal.written.split(LEAVE_SCREEN)[-1]


def test_a_terminal_that_cannot_draw_gets_plain_frames():
    with on_screen("--", service(), 0.3, term="dumb") as terminal:
        terminal.press("", "one after another.*Functions in compute")
    assert b"\033" not in terminal.written


def test_json_lines_agree_with_the_saved_profile():
    lines = frames("--duration", "2.5s", "--window", "1m", "-o", "last.dfprofile", "--", service())
    times = [each["elapsed_ns"] for each in lines]
    assert len(times) >= 2 and times == sorted(set(times))
    seen = operations(lines[-1])
    for name in "compute", "wait":
        saved = dfprof_json("inspect", "last.dfprofile", "--semantic", name)["opened"]
        assert (seen[name]["p50_ns"], seen[name]["p99_ns"]) == (saved["p50_ns"], saved["p99_ns"])
        ended = saved["calls"] - saved["unclosed"]
        assert seen[name]["per_second"] == pytest.approx(ended * 1e9 / times[-1])
    assert ODD_NAME in seen and seen["wait"]["blocked_share"] > 0.5 > seen["compute"]["blocked_share"]
    assert [each["name"] for each in seen["compute"]["functions"][:2]] == ["score_words", "split_words"]


def test_a_process_is_left_running():
    with running(service()) as child:
        text = dfprof("top", "--live", "--pid", child.pid, "--rate", "500", "-d", "1.2s").stdout
        assert child.poll() is None
    assert "at 500 Hz" in text or "the 500 asked for" in text
    assert "score_words" in text and "\033" not in text


def test_a_followed_capture_is_cut_to_the_window(rotated):
    last = frames(rotated, "--window", "1s", "--duration", "3.5s", "--scope", "compute")[-1]
    assert last["window_ns"] == 1e9 and list(operations(last)) == ["compute"]
    assert operations(last)["compute"]["calls"] <= 1000 / 14 + 2


def test_summarised_calls_have_their_rate_and_percentiles():
    options = "--keep-slower-than", "10s", "--window", "1s", "--no-waits"
    last = frames(*options, "-d", "2.5s", "--", service())[-1]
    wait = operations(last)["wait"]
    assert 0 < wait["per_second"] <= 1000 / 28 + 2 and wait["p50_ns"] > 19e6 and wait["blocked_share"] is None


def test_a_finished_capture_gives_one_frame():
    dfprof("record", "--rotate", "100ms", "-o", "run/x.dfprofile", "--", service(), 0.5, status=3)
    (frame,) = frames("run")
    assert operations(frame)["wait"]["calls"] == scopes("run")["wait"]["calls"]


@pytest.mark.parametrize("arguments, cause", [
    ([], "give a command after --"),
    (["true"], "give a command after --"),
    (["tmp"], "no profile to follow"),
    (["--window", "2m", "--", "true"], "--window takes"),
    (["--rotate=5s", "--", "true"], "does not take --rotate"),
    (["--weight", "cycles", "--", "sleep", "0.1"], "cycles"),
])
def test_bad_requests(arguments, cause):
    assert cause in dfprof("top", "--live", *arguments, status=2).stderr


def test_other_commands_do_not_load_ncurses():
    assert "curses" not in subprocess.run(["ldd", DFPROF], capture_output=True, text=True, check=True).stdout
