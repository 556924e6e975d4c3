"""Of a folder, push sends each finished file once, across outages and restarts."""

import contextlib
import gzip
import subprocess
from pathlib import Path

from support import DFPROF, dfprof, host
from support.capture import await_true
from support.crafted import compute, recording
from support.foreign import folded
from support.machine import need_perf

DOWN = (503, {}, b"down")


def piece(number, blocked=False):
    """It has `number` samples, in a function of its own. It appears in the folder whole."""
    file = recording(1000 * number, 1000 * number + 1000, capture_id="c", piece=number)
    compute(file, 1000 * number, 1001 * number, "main", f"f{number}")
    if blocked:
        file.add("series", name="blocked", unit="nanoseconds", flags=3, period_ns=1, total=-1)
        file.add("sample", series=1, time_ns=number * 10 ** 9, weight=5, thread=1, stack=file.stack("lock"))
    Path("d").mkdir(exist_ok=True)
    return Path(file.save("new")).rename(f"d/app.{number:06}.dfprofile")


def once(*numbers):
    return {f"main;f{number}": number for number in numbers}


@contextlib.contextmanager
def following(store, protocol="--otlp"):
    with open("said", "a") as said:
        process = subprocess.Popen([DFPROF, "push", "d", protocol, store.url, "--follow"], stdout=said,
                                   stderr=said)
        try:
            yield process
        finally:
            process.kill()
            process.wait()


def test_a_second_push_sends_only_what_is_new(store):
    piece(1)
    dfprof("push", "d", "--otlp", store.url)
    second = piece(2)
    assert "Sent 1 file" in dfprof("push", "d", "--otlp", store.url).stdout
    Path(f"{second}.gz").write_bytes(gzip.compress(second.read_bytes()))
    second.unlink()
    assert "2 sent before" in dfprof("push", "d", "--otlp", store.url).stdout and store.weights() == once(1,
                                                                                                          2)
    assert "Sent 2 files" in dfprof("push", "d", "--pyroscope", store.url, "--state-dir", "state").stdout
    assert len(list(Path("state").iterdir())) == len(list(Path("d").glob(".*"))) == 1


def test_a_file_is_resumed_after_its_last_accepted_part(store):
    piece(1, blocked=True)
    store.faults = [None, DOWN]
    dfprof("push", "d", "--pyroscope", store.url, "--retry-for", "0s", status=2)
    dfprof("push", "d", "--pyroscope", store.url)
    assert [each.type for each in store.profiles] == ["samples/count", "blocked/nanoseconds"]


def test_a_refused_or_damaged_file_holds_up_no_other_and_is_tried_by_the_next_push(store):
    piece(1), piece(2)
    Path("d/bad.dfprofile").write_bytes(b"\0nonsense")
    store.faults = [(400, {}, b"no")]
    said = dfprof("push", "d", "--otlp", store.url, status=2)
    assert "app.000001.dfprofile was refused, and is kept: HTTP 400: no" in said.stderr
    assert "bad.dfprofile" in said.stderr and "2 failed" in said.stdout and store.weights() == once(2)
    dfprof("push", "d", "--otlp", store.url, status=2)
    assert store.weights() == once(1, 2)


def test_files_that_were_removed_unsent_are_told_once(store):
    first = piece(1)
    dfprof("push", "d", "--otlp", store.url)
    second, store.faults = piece(2), [DOWN]
    dfprof("push", "d", "--otlp", store.url, "--retry-for", "0s", status=2)
    first.unlink(), second.unlink()
    assert dfprof("push", "d", "--otlp", store.url).stderr == \
        "dfprof: d: app.000002.dfprofile was removed before it was sent\n"
    piece(6)
    assert "pieces 3 to 5, before app.000006.dfprofile" in dfprof("push", "d", "--otlp", store.url).stderr
    assert not dfprof("push", "d", "--otlp", store.url).stderr and store.weights() == once(1, 6)


def test_the_journal_survives_a_torn_line_and_refuses_damage(store):
    piece(1)
    dfprof("push", "d", "--otlp", store.url)
    (journal,) = Path("d").glob(".*")
    journal.write_text(journal.read_text() + "s 12")
    assert "1 sent before" in dfprof("push", "d", "--otlp", store.url).stdout
    journal.write_text("nonsense\n")
    assert "is damaged" in dfprof("push", "d", "--otlp", store.url, status=2).stderr


def test_following_through_an_outage_and_a_kill(store):
    piece(1)
    with following(store):
        await_true(lambda: store.weights() == once(1))
        assert "another dfprof push" in dfprof("push", "d", "--otlp", store.url, status=2).stderr
        store.always = DOWN
        piece(2)
        await_true(lambda: "trying again" in Path("said").read_text())
    piece(3)
    store.always = None
    with following(store) as push:
        await_true(lambda: len(store.profiles) == 3)
        push.terminate()
        assert push.wait(30) == 0
    assert store.weights() == once(1, 2, 3) and "Sent 2 files" in Path("said").read_text()


def test_following_real_captures_that_reuse_their_names(store):
    """Each has one piece: a later one might have no samples, and nothing would show when it has been sent."""
    need_perf()
    Path("d").mkdir()
    program, expected = host("imported.c", link=False), 0
    with following(store, "--pyroscope"):
        for _ in range(2):
            dfprof("record", "-o", "d/app.dfprofile", "--rotate", "1m", "--", program, 2 * 10 ** 8)
            expected += sum(folded("d").values())
            await_true(lambda: store.weights().total() >= expected)
            for each in Path("d").glob("app.*"):
                each.unlink()
    assert store.weights().total() == expected and "removed" not in Path("said").read_text()
    assert {labels["operation"] for _, labels, _ in store.samples()} == {"imported"}
