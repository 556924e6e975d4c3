"""--from, --to and --last, on crafted captures that hold one sample a second."""

import fcntl
import os
from datetime import datetime
from pathlib import Path

import pytest

from support import dfprof, dfprof_json, scopes
from support.crafted import MS, recording

S = 1000 * MS
START = "2026-03-01T14:00:00+00:00"
BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"
OPEN = 128  # a scope's flag


@pytest.fixture(autouse=True)
def in_utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")


def unix_ns(text):
    return int(datetime.fromisoformat(text).timestamp()) * S


def piece(from_s, to_s, start=START, every_s=1, **meta):
    """Each sample is in a function named for its second."""
    file = recording(from_s * 1000, to_s * 1000, start_unix_ns=unix_ns(start), **meta)
    for second in range(from_s, to_s, every_s):
        file.add("sample", time_ns=second * S + S // 2, weight=1, thread=1, stack=file.stack(f"s{second}"))
    return file


def rotated(minutes, name="x", start=START, steps=None, call=None):
    """A piece for each minute. `steps` is {second: seconds ahead}, and `call` is (from_s, to_s)."""
    os.makedirs("run", exist_ok=True)
    for n in range(minutes):
        def listed(until_s):
            return " ".join(f"{unix_ns(start) + at * S}:{ahead * S}"
                            for at, ahead in (steps or {}).items() if at < until_s)

        from_s, to_s = 60 * n, 60 * n + 60
        file = piece(from_s, to_s, start, capture_id=name, piece=n + 1,
                     **({"clock_steps": listed(from_s)} if listed(from_s) else {})).flush()
        if listed(to_s):
            file.add("meta", key="clock_steps", value=listed(to_s))
        if call and call[0] < to_s and call[1] > from_s:
            file.add("scope", name="query", id=1, start_ns=call[0] * S, end_ns=min(call[1], to_s) * S,
                     thread=1, flags=OPEN * (call[1] > to_s))
        if call and from_s <= call[0] < to_s:
            file.add("scope", name="plan", id=2, parent=1, start_ns=call[0] * S, end_ns=(call[0] + 1) * S,
                     thread=1)
        file.save(f"run/{name}.{n + 1:06}.dfprofile")
    return "run"


def shown(source, *options, **settings):
    """The first and last second that have a sample, and the messages."""
    result = dfprof("export", source, "--format", "folded", *options, **settings)
    seconds = [int(line.split()[0][1:]) for line in result.stdout.splitlines()]
    return (min(seconds), max(seconds)), result.stderr


def refusal(source, *options, **settings):
    return dfprof("top", source, *options, status=2, **settings).stderr


def damage(path):
    content = Path(path).read_bytes()
    Path(path).write_bytes(content[:-3] + b"bad")


@pytest.mark.parametrize("source", ["run", "whole.dfprofile"])
def test_ways_to_write_a_time(source):
    rotated(5)
    piece(0, 300).save("whole.dfprofile")
    for options, expected in [
            ("--from|14:02:10|--to|14:03:05", (130, 184)), ("--from|14:04", (240, 299)),
            ("--to|14:00:30.75", (0, 30)), ("--last|90s", (210, 299)), ("--last|1m|--to|14:02", (60, 119)),
            ("--from|2026-03-01T15:02:10+01:00|--to|2026-03-01 14:02:20,6 UTC", (130, 140)),
            ("--from|20260301T140100Z|--to|09:02-0500", (60, 119)), ("--from|70s|--to|14:02", (70, 119)),
            ("--from|70s|--to|200s", (70, 199)), ("--from|2026-03-01", (0, 299))]:
        assert shown(source, *options.split("|"))[0] == expected, options


def test_the_zone_is_the_readers_and_is_stated():
    seconds, said = shown(rotated(5), "--from", "15:01", "--to", "15:02", env={"TZ": BERLIN})
    assert seconds == (60, 119)
    assert said == ("dfprof: showing 2026-03-01T15:01:00.000+01:00 to 2026-03-01T15:02:00.000+01:00 "
                    "(the time zone is CET)\n")


def test_a_time_outside_the_capture_gets_the_range():
    covers = "covers 2026-03-01T14:00:00.000+00:00 to 2026-03-01T14:05:00.000+00:00"
    rotated(5)
    for options in "--from 13:00", "--from 15:00", "--to 13:00", "--from 13:00 --to 13:30", "--to 2025-03-01":
        said = refusal("run", *options.split())
        assert "nothing was recorded" in said and covers in said
    assert "must be earlier" in refusal("run", "--from", "14:03", "--to", "14:02")
    assert "covers only 0 ns to 300 s" in refusal("run", "--from", "400s")
    seconds, said = shown("run", "--from", "13:59", "--to", "14:01")
    assert seconds == (0, 59) and "only 60.0 s of the 120 s" in said and covers in said


@pytest.mark.parametrize("options, cause", [
    ("--from 25:00", "14:02:10"), ("--to 2026-02-30T10:00", "ISO 8601"), ("--from 14:02x", "--from takes"),
    ("--last 14:02", "--last takes"), ("--last 0", "--last takes"), ("--last 1m --from 1s", "both say")])
def test_bad_times(options, cause):
    assert cause in refusal(rotated(1), *options.split())


def test_a_profile_with_no_clock():
    Path("a.folded").write_text("main 1\n")
    assert "does not say when" in refusal("a.folded", "--from", "14:02")


def test_a_time_of_day_on_two_days_is_ambiguous():
    days = piece(0, 26 * 3600, every_s=600).save()
    assert "may be 2026-03-01T15:00:00.000+00:00 or 2026-03-02T15:00" in refusal(days, "--from", "15:00")
    assert shown(days, "--from", "2026-03-02T15:00", "--to", "15:30")[0] == (90000, 91200)
    assert shown(days, "--from", "23:50", "--to", "00:20")[0] == (35400, 36600)


def test_the_hours_when_summer_time_changes():
    autumn = piece(0, 4 * 3600, "2026-10-24T23:00:00+00:00", every_s=600).save("autumn.dfprofile")
    for time in "02:30", "2026-10-25T02:30":
        said = refusal(autumn, "--from", time, env={"TZ": BERLIN})
        assert "02:30:00.000+02:00 or 2026-10-25T02:30:00.000+01:00" in said
    assert shown(autumn, "--from", "02:30+01:00", env={"TZ": BERLIN})[0][0] == 9000
    spring = piece(0, 4 * 3600, "2026-03-28T23:00:00+00:00", every_s=600).save("spring.dfprofile")
    assert "nothing was recorded" in refusal(spring, "--from", "02:30", env={"TZ": BERLIN})
    assert shown(spring, "--from", "01:30", "--to", "03:30", env={"TZ": BERLIN})[0] == (5400, 8400)


def test_only_the_pieces_that_are_needed_are_read():
    rotated(9)
    for n in 1, 2, 6, 9:
        damage(f"run/x.{n:06}.dfprofile")
    Path("run/x.000010.dfprofile").touch()
    seconds, said = shown("run", "--from", "14:03", "--to", "14:04:30")
    assert seconds == (180, 269) and "x.000010.dfprofile is left out" in said
    assert "x.000006.dfprofile" in refusal("run", "--from", "14:03", "--to", "14:06")


def test_a_call_that_reaches_out_of_the_window_is_read_whole():
    query = scopes(rotated(8, call=(70, 310)), "--from", "14:03", "--to", "14:03:10")["query"]
    assert (query["calls"], query["total_ns"]) == (1, 240 * S)
    assert scopes("run", "--from", "14:01", "--to", "14:01:30")["query/plan"]["total_ns"] == S
    assert query["own_ns"] == 239 * S


def test_a_very_long_call_is_not_followed_for_ever():
    rotated(40, call=(10, 2390))
    damage("run/x.000035.dfprofile")
    assert "was not read whole" in shown("run", "--from", "14:00", "--to", "14:01")[1]


def test_the_piece_that_is_being_written_is_read_as_it_is():
    rotated(2)
    path = piece(120, 150, capture_id="x", piece=3).save("run/x.000003.dfprofile", complete=False)
    with open(path) as live:
        fcntl.flock(live, fcntl.LOCK_EX)
        seconds, said = shown("run", "--last", "40s")
    assert seconds == (110, 149) and "still being recorded" in said


def test_a_restarted_service_is_one_run():
    rotated(2, "before", steps={30: 600})
    rotated(2, "after", start="2026-03-01T14:15:00+00:00")
    assert "choose a time with --last" in refusal("run")
    assert shown("run", "--last", "30s")[0] == (90, 119)
    assert "nothing was recorded" in refusal("run", "--from", "14:13", "--to", "14:14")
    window = "--from", "14:11:30", "--to", "14:15:10"
    assert dfprof_json("info", "run", *window)["samples"]["total"] == 40
    counted = dfprof("sql", "run", *window, "select count(*) from samples", "--format", "csv")
    assert counted.stdout.split()[1] == "40"
    assert "capture" in dfprof_json("report", "run", *window)


def test_times_of_day_follow_a_suspend():
    rotated(5, steps={90: 3600})
    assert shown("run", "--from", "15:03", "--to", "15:04")[0] == (180, 239)
    assert "15:03:00 UTC" in dfprof("info", "run", "--from", "15:03").stdout
    assert "nothing was recorded" in refusal("run", "--from", "14:03", "--to", "14:04")
    seconds, said = shown("run", "--from", "14:01", "--to", "15:02")
    assert seconds == (60, 119) and "times of day jump by" in said


def test_a_clock_that_was_set_back_read_some_times_twice():
    rotated(5, steps={150: -60})
    assert "the clock was set back" in refusal("run", "--from", "14:02")
    assert shown("run", "--from", "14:03", "--to", "14:03:30")[0] == (240, 269)
    assert shown("run", "--last", "3m")[0] == (120, 299)
