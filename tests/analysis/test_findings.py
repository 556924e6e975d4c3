"""What the model says, and when it keeps quiet."""

import pytest
from support import dfprof, dfprof_json
from support.scripted import MS, WAITS, job, phase, profile, scope, sleep, wait, work


def sentences(findings):
    return {each["kind"]: "".join(part["text"] for part in each["parts"]) for each in reversed(findings)}


def findings(*steps, **options):
    return sentences(dfprof_json("inspect", profile("run", *steps, **options))["findings"])


def warnings(*steps, **options):
    return sentences(dfprof_json("inspect", profile("run", *steps, **options))["quality"]["warnings"])


def test_a_sound_profile_has_nothing_to_say():
    steps = [scope("op", phase("a", 5), phase("b", 5), result="ok")] * 30
    assert findings(*steps) == warnings(*steps) == {}


@pytest.mark.parametrize(
    "own_ms, said", [(24, None), (25, "op spends 25 % of its time (25.0 ms) in no phase.")]
)
def test_time_in_no_phase(own_ms, said):
    assert findings(scope("op", phase("a", 100 - own_ms), work(own_ms))).get("no_phase") == said


@pytest.mark.parametrize("calls, ms, found", [(1000, 0.009, True), (999, 0.009, False), (1000, 0.010, False)])
def test_many_tiny_calls(calls, ms, found):
    assert ("tiny_calls" in findings(*[phase("op", ms)] * calls)) == found


def test_failed_operations_link_to_their_scope():
    path = profile(
        "run", *(phase("op", 50, result=result) for result in ("ok", "error", "no error", "timeout"))
    )
    finding = dfprof_json("inspect", path)["findings"][0]
    assert finding["parts"] == [{"text": "op", "scope": 1}, {"text": ' failed in 2 of 4 calls ("error").'}]


def test_few_samples():
    assert "with 25, one can be off by 20 points" in findings(work(25))["few_samples"]
    assert "few_samples" not in findings(work(100))


def test_a_long_scope_with_few_samples_suggests_waits():
    assert "for 3 % of that" in findings(scope("op", work(24), sleep(776)))["unexplained"]


@pytest.mark.parametrize(
    "kind, function",
    [
        ("allocator", "__GI___libc_malloc"),
        ("allocator", "operator new(unsigned long)"),
        ("locks", "pthread_mutex_lock"),
        ("logging", "spdlog::logger::log_it_()"),
        ("exceptions", "__cxa_throw"),
    ],
)
def test_overheads_name_their_caller(kind, function):
    said = findings(
        work(70, "freeze"), work(30, "build", f"{function}@/lib/libc.so.6", "inner@/lib/libc.so.6")
    )
    assert (
        list(said) == [kind] and said[kind].startswith("30 % of the samples") and "from build" in said[kind]
    )


def test_cgroup_throttling():
    assert (
        "throttled for 40.0 ms"
        in findings(work(100), stats={"cgroup_throttled_ns": 40 * MS})["cgroup_throttled"]
    )


def test_why_the_slow_ones_are_slow():
    def call(missed):
        return scope(
            "get",
            phase("parse", 5),
            scope("fetch", work(5, "lookup"), work(40 * missed, "read_disk")),
            tags={"cache": "miss" if missed else "hit"},
        )

    steps = [call(i % 20 == 7) for i in range(100)]
    assert findings(*steps)["slow_calls"] == (
        "5 of the 100 calls of get took 50.0 ms each, against a typical 10.0 ms. "
        "Of the extra 40.0 ms a call, 100 % is running in read_disk. "
        "get/fetch makes 100 % of the difference. "
        "100 % of them have cache=miss, against 0 % of typical ones."
    )
    slow = dfprof_json("inspect", "run.dfprofile", "--semantic", "get")["opened"]["detail"]["slow"]
    assert [
        (each["name"], each["slow_ns"], each["typical_ns"]) for each in slow["phases"] + slow["functions"]
    ] == [("get/fetch", 45 * MS, 5 * MS), ("read_disk", 40 * MS, 0)]
    assert "Why the slow ones are slow" in dfprof("inspect", "run.dfprofile", "--semantic", "get").stdout


def test_slow_calls_that_waited_for_a_cpu():
    steps = [scope("get", work(10, "find"), wait("runnable", 30 * (i < 2), "find")) for i in range(40)]
    assert "100 % is waiting for a CPU." in findings(*steps, series=WAITS)["slow_calls"]


def test_uncaught_waits_do_not_hide_the_caught_ones():
    short = {**wait("blocked", 60), "stack": ["[no stack caught]"]}
    said = findings(work(10), short, wait("blocked", 30, "fsync", syscall="fsync"), series=WAITS)["blocked"]
    assert said.endswith("90 % blocked; 60 % is in waits too short to catch a stack, and 30 % in fsync.")
    assert "Where it waited" in dfprof("inspect", "run.dfprofile").stdout


def test_a_common_tag_on_two_slow_calls_is_no_cause():
    steps = [phase("get", 50 if i in (0, 2) else 10, tags={"side": "ab"[i % 2]}) for i in range(40)]
    assert "side=" not in findings(*steps)["slow_calls"]


def test_hotspots_are_leaves_own_time_and_time_outside():
    path = profile("run", *[scope("op", phase("a", 25), work(15))] * 2, sleep(20))
    assert [
        (each["name"], each["kind"], each["share"], each["per_call_ns"])
        for each in dfprof_json("inspect", path)["hotspots"]
    ] == [
        ("op/a", "leaf", 0.5, 25 * MS),
        ("op", "own", 0.3, 15 * MS),
        ("(outside any scope)", "outside", 0.2, None),
    ]
    many = profile("many", *(phase(f"op{i}", i + 1) for i in range(12)))
    assert [each["name"] for each in dfprof_json("inspect", many)["hotspots"]] == [
        f"op{i}" for i in range(11, 3, -1)
    ]


@pytest.mark.parametrize(
    "kind, stats, said",
    [
        ("lost", {"lost_samples": 100}, "50 % of the samples were lost"),
        (
            "unsampled",
            {"user_ns": 100 * MS, "system_ns": 300 * MS, "unsampled_ns": 300 * MS},
            "mostly in the kernel",
        ),
        ("dropped_scopes", {"dropped_scopes": 3}, "3 scopes did not fit"),
        ("stolen", {"machine_busy_ns": 800 * MS, "machine_stolen_ns": 200 * MS}, "A hypervisor took 25 %"),
        ("lost_switches", {"lost_switches": 9}, "waits are approximate"),
    ],
)
def test_a_poor_capture_is_said_to_be(kind, stats, said):
    assert said in warnings(phase("op", 100), stats=stats)[kind]


@pytest.mark.parametrize("busy_ms, stolen_ms", [(200, 90), (5000, 490)])
def test_a_little_stolen_time_is_not_said(busy_ms, stolen_ms):
    stats = {"machine_busy_ns": busy_ms * MS, "machine_stolen_ns": stolen_ms * MS}
    assert "stolen" not in warnings(phase("op", 100), stats=stats)


def test_unattributed_truncated_and_incomplete():
    said = warnings(phase("op", 50), {"ns": 50 * MS, "stack": ["[truncated]", "f"]}, complete=False)
    assert set(said) >= {"unattributed", "incomplete"}


def test_a_filtered_view_says_which_figures_are_the_whole_captures():
    stats = {"user_ns": 200 * MS, "system_ns": 600 * MS, "unsampled_ns": 600 * MS, "dropped_scopes": 3,
             "lost_samples": 9, "machine_busy_ns": 900 * MS, "machine_stolen_ns": 300 * MS,
             "cgroup_throttled_ns": 50 * MS}
    path = profile("run", phase("compute", 200), scope("load", sleep(600)), stats=stats)
    for options in ["--scope", "compute"], ["--to", "180ms"], ["--thread", "program"], []:
        view = dfprof_json("inspect", path, *options)
        said = sentences(view["quality"]["warnings"] + view["findings"])
        for kind in "unsampled", "dropped_scopes", "lost", "stolen", "cgroup_throttled":
            assert ("whole capture" in said[kind]) == bool(options), said[kind]
        assert ("9 lost in the whole capture" in dfprof("inspect", path, *options).stdout) == bool(options)


def test_remedies_never_ask_for_both_a_higher_and_a_lower_rate():
    stats = {"user_ns": 200 * MS, "unsampled_ns": 150 * MS, "lost_samples": 150}
    view = dfprof_json("summary", profile("run", work(50, "f"), stats=stats))
    remedies = " ".join(each["remedy"] or "" for each in view["quality"]["warnings"] + view["findings"])
    assert "lower --rate" in remedies
    assert "higher --rate" not in remedies + str(view["next"]) and "raise --rate" not in remedies


@pytest.mark.parametrize("cpu_ms, said", [(200, "at 1000 Hz:"), (800, "at 250 Hz, not the 1000 asked for:")])
def test_the_header_gives_the_rate_reached(cpu_ms, said):
    path = profile("run", work(200, "f"), stats={"sampled_cpu_ns": cpu_ms * MS})
    assert said in dfprof("inspect", path).stdout and said[:-1] in dfprof("summary", path).stdout
    assert dfprof_json("inspect", path)["capture"]["effective_hz"] == 200_000 / cpu_ms


def test_a_missing_rank_is_a_warning_and_is_said_once():
    folder = job("run", [phase("solve", 200), None, phase("solve", 200)])
    (warning,) = dfprof_json("inspect", folder)["quality"]["warnings"]
    assert warning["severity"] == "warning" and "missing rank 1" in sentences([warning])["missing_ranks"]
