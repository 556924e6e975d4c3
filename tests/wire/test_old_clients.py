"""Hosts that were linked statically against an earlier release work with today's collector.

tests/data/clients holds each release's libdfprof.a, as `make` built it, less its debug data."""

import pytest

from support import BUILD, ROOT, dfprof, host, info, run, scopes
from support.capture import PROFILE, Running, preloaded, record, scene
from support.machine import need_perf, need_root, need_to_read_strangers

CLIENTS = sorted((ROOT / "tests/data/clients").glob("*.a"))
pytestmark = pytest.mark.parametrize("client", CLIENTS, ids=lambda archive: archive.stem)


@pytest.fixture(autouse=True)
def todays_collector(monkeypatch):
    monkeypatch.setenv("DFPROF_COLLECTOR", str(BUILD / "libexec/dfprof-collector"))


def old(client, name, *arguments):
    source, play = name.split("/")
    return [host(f"capture/{source}.c", client, link=False), play, *map(str, arguments)]


def test_it_starts_and_stops_captures_of_its_own(client, sampler):
    run(*old(client, "api/profiles"))
    assert set(scopes("alpha.dfprofile")) == {"alpha", "alpha/inside"}
    assert scopes("rest.dfprofile")["later"]["self_samples"] > 0 and info("rest.dfprofile")["complete"]


@pytest.mark.parametrize("way", [record, preloaded])
def test_it_shares_a_capture_with_todays_client(client, sampler, way):
    commands = old(client, "confined/marks"), scene("confined/marks")
    both = [" ".join(map(str, command)) for command in commands]
    way(["sh", "-c", " & ".join(both * 2) + "; wait"])
    about = info(PROFILE)
    assert about["complete"] and scopes(PROFILE)["request"]["calls"] == 40
    assert about["scopes"]["invalid"] == about["scopes"]["unclosed"] == 0


def test_todays_client_joins_a_capture_that_it_has_started(client):
    run(*old(client, "confined/runs"), *scene("confined/marks"), env={"DFPROF_OUTPUT": PROFILE})
    assert scopes(PROFILE)["request"]["calls"] == 10


def test_it_is_let_in_after_it_has_changed_its_user(client):
    need_root()
    run(*old(client, "confined/changes", "uid"))
    assert scopes(PROFILE)["request"]["calls"] + info(PROFILE)["scopes"]["dropped"] == 180
    assert scopes(PROFILE)["request"]["calls"] > 20


def test_it_gives_its_markers_when_attached_to(client):
    need_perf()
    need_to_read_strangers()
    with Running(*old(client, "confined/marks_until_killed")) as running:
        running.arrives()
        running.go_on()
        dfprof("record", "-o", PROFILE, "--pid", running.pid, "--duration", "0.3")
    assert scopes(PROFILE)["request"]["calls"] > 0
