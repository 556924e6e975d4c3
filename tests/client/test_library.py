"""libdfprof as a guest: its calls, what it exports, and starting by variables."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from support.capture import (
    PROFILE,
    Running,
    await_true,
    collector_of,
    cpu_ms,
    need_namespaces,
    need_root,
    preloaded,
    record,
    refusing,
    scene,
)
from support import BUILD, PRELOAD, ROOT, dfprof, host, info, need, run, scopes, stacks, weight
from support.clocks import burnt_ms

MARKERS_ONLY = 1
STATIC = BUILD / "lib/libdfprof.a"


def test_the_libraries_need_libc_alone_and_export_only_the_api():
    declared = set(re.findall(r"^DF_API .*?\b(df_\w+)\(.*;$", (ROOT / "include/dfprof.h").read_text(), re.M))
    for library in (BUILD / "lib/libdfprof.so", PRELOAD, STATIC):
        table = run("nm", "-g" if library == STATIC else "-D", "--defined-only", library).stdout
        assert set(re.findall(r" [^A] (\w+)", table)) == declared | {"df_gate_"}
    for library in (BUILD / "lib/libdfprof.so", PRELOAD):
        assert re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", library).stdout) == ["libc.so.6"]


@pytest.mark.parametrize("compiler, standard", [("gcc", "c11"), ("g++", "c++11"), ("clang", "c11")])
def test_the_header_is_strict_and_can_be_compiled_away(compiler, standard):
    Path("use.c").write_text(
        "#include <dfprof.h>\nint main(void) { struct df_options o = DF_OPTIONS_INIT;\n"
        'DF_OPERATION("a"); DF_PHASE("b"); DF_PHASE("c"); return df_start(&o) + df_stop(); }\n'
    )
    command = [
        need(compiler),
        f"-std={standard}",
        "-Wall",
        "-Wextra",
        "-Wpedantic",
        "-Wshadow",
        "-Werror",
        f"-I{ROOT}/include",
        "use.c",
    ]
    run(*command, "-c")
    run(*command, "-DDFPROF_DISABLE", "-o", "disabled")
    assert "df_" not in run("nm", "disabled").stdout
    run("./disabled")


def test_bad_options_are_refused_with_a_cause_and_nothing_is_overwritten():
    Path("earlier.dfprofile").write_text("earlier")
    messages = run(*scene("api/refusals")).stdout.splitlines()
    for message, word in zip(
        messages,
        [
            "DF_OPTIONS_INIT",
            "artifact_path",
            "DF_OPTIONS_INIT",
            "flags",
            "99999",
            "/dev/null/x.dfprofile",
            "/dev/null/x.html",
            "upgrade",
        ],
        strict=True,
    ):
        assert word in message and "; " in message
    assert sorted(os.listdir()) == ["earlier.dfprofile", "grown.dfprofile", "small.dfprofile"]
    assert Path("earlier.dfprofile").read_text() == "earlier"


def test_a_whole_process(sampler):
    assert run(*scene("api/whole", 0)).stderr == ""
    assert list(scopes(PROFILE)) == ["work"]
    assert cpu_ms(weight(stacks(PROFILE, "--scopes"), "scope:work", "_start", "alpha")) == burnt_ms(
        150, rel=0.15
    )


def test_markers_only_need_no_perf_permission():
    assert run(*refusing(13), *scene("api/whole", MARKERS_ONLY)).stderr == ""
    about, work = info(PROFILE), scopes(PROFILE)["work"]
    assert (about["sampler"], about["complete"], work["self_samples"]) == ("none", True, None)
    assert work["total_ns"] >= 150e6


def test_a_static_program_links_without_a_warning_and_finds_its_collector(sampler):
    program = host("capture/markers.c", "-static", "-Wl,--fatal-warnings", STATIC, link=False)
    run(
        program,
        "child",
        env={"DFPROF_OUTPUT": PROFILE, "DFPROF_COLLECTOR": BUILD / "libexec/dfprof-collector"},
    )
    assert scopes(PROFILE)["child program"]["self_samples"] > 0


@pytest.mark.parametrize("flags", [0, MARKERS_ONLY])
def test_a_child_program_joins_with_no_variable_or_descriptor(flags):
    run(*scene("api/spawns", flags))
    assert scopes(PROFILE)["child"]["calls"] == 1


def test_stopping_and_starting_while_threads_are_busy_leaves_nothing_behind(sampler):
    run(*scene("api/restarts"))
    assert scopes(PROFILE)["main"]["calls"] == 1
    assert 1 <= info(PROFILE)["scopes"]["invalid"] <= 3


@pytest.mark.parametrize("inside_record", [False, True])
def test_one_capture_feeds_several_outputs(sampler, inside_record):
    record(scene("api/profiles")) if inside_record else run(*scene("api/profiles"))
    assert set(scopes("alpha.dfprofile")) == {"alpha", "alpha/inside"}
    assert set(scopes("beta.dfprofile")) == {"beta"}
    for name, other in (("alpha", "beta"), ("beta", "alpha")):
        folded = stacks(f"{name}.dfprofile")
        assert weight(folded, name) > 0 == weight(folded, other) + weight(folded, "gamma_")
        dfprof("validate", f"{name}.dfprofile")
    assert weight(stacks("rest.dfprofile"), "alpha") == 0 < scopes("rest.dfprofile")["later"]["self_samples"]
    if inside_record:
        assert set(scopes(PROFILE)) == {"alpha", "alpha/inside", "beta", "later"}


def test_a_report_alone():
    run(*scene("api/report_only"))
    assert os.listdir("pages") == ["api-%.html"]
    assert "<html" in Path("pages/api-%.html").read_text()


@pytest.mark.parametrize("role", ["ordinary", "subreaper", "init", "init with its parent's /proc"])
def test_wait_sigchld_and_pipes_never_meet_the_collector(role):
    namespace = ["--pid", "--fork"] + ["--mount-proc"] * (role == "init") if "init" in role else []
    if namespace:
        need_namespaces(*namespace, "--mount")  # where the collector can mount its own /proc
    run(
        *(["unshare", *namespace] if namespace else []),
        *scene("api/waits_for_children", *["subreaper"] * (role == "subreaper")),
    )
    assert info(PROFILE)["complete"] and weight(stacks(PROFILE), "alpha") > 0
    assert collector_of() is None


def test_the_host_runs_on_when_its_collector_is_killed(sampler):
    with Running(*scene("api/loses_its_collector")) as running:
        running.arrives()
        size = os.path.getsize(PROFILE)
        await_true(lambda: os.path.getsize(PROFILE) > size + 100)
        # A copy has no writer to wait for.
        await_true(lambda: scopes(shutil.copy(PROFILE, "so_far")).get("open", {}).get("self_samples"))
        os.kill(collector_of(), signal.SIGKILL)
        await_true(lambda: collector_of() is None)
        running.go_on()
        running.finishes()
    assert "last second" in running.output
    assert not info(PROFILE)["complete"] and info("again.dfprofile")["complete"]
    assert scopes(PROFILE)["open"]["self_samples"] > 0
    dfprof("validate", PROFILE, status=1)


def test_stopping_a_dead_capture_ends_nothing_of_the_next():
    with Running(*scene("api/outlives_a_capture")) as running:
        running.arrives()
        os.kill(collector_of(), signal.SIGKILL)
        await_true(lambda: collector_of() is None)
        running.go_on()
        running.finishes()
    assert scopes("second.dfprofile")["second"]["unclosed"] == 0


def test_a_host_exits_quietly_after_its_collector_was_told_to_finish():
    with Running(
        "bash", "-c", "echo here; read", env={"LD_PRELOAD": PRELOAD, "DFPROF_OUTPUT": PROFILE}
    ) as shell:
        shell.arrives()
        os.kill(collector_of(), signal.SIGTERM)
        await_true(lambda: collector_of() is None)
        shell.go_on()
        shell.finishes()
    assert "last second" not in shell.errors and info(PROFILE)["complete"]


def test_the_capture_of_a_subreaper_ends_when_it_dies():
    run(*scene("api/reaps_and_dies"))
    await_true(lambda: collector_of() is None)
    assert info(PROFILE)["complete"]


def test_init_completes_the_file_though_its_children_live(sampler):
    need_namespaces("--pid", "--fork", "--mount-proc")
    run("unshare", "--pid", "--fork", "--mount-proc", *scene("api/leaves_a_child"))
    assert info(PROFILE)["complete"]


def test_a_warning_never_goes_into_a_file_that_has_taken_the_place_of_stderr():
    run(*refusing(13), *scene("api/reuses_stderr"))
    assert info(PROFILE)["sampler"] == "timer" and Path("own").read_text() == ""


def test_no_handle_is_used_again_by_another_thread_or_capture():
    handles = run(*scene("api/numbers_its_scopes")).stdout.split()
    assert len(set(handles)) == len(handles) == 102


def test_static_loaded_and_preloaded_copies_share_one_capture():
    plugin = host("capture/plugin.c", "-shared", "-fPIC", STATIC, "-Wl,--exclude-libs,ALL", link=False)
    preloaded(
        [host("capture/api.c", STATIC, link=False), "copies", plugin],
        env={"DFPROF_OUTPUT": "%p.dfprofile", "DFPROF_COLLECTOR": BUILD / "libexec/dfprof-collector"},
    )
    (profile,) = os.listdir()
    assert set(scopes(profile)) == {"in the program", "in the program/in the plugin"}
    assert info(profile)["scopes"]["invalid"] == info(profile)["scopes"]["unclosed"] == 0


def test_variables_start_a_linked_program():
    run(*scene("markers/child"))
    assert os.listdir() == []
    run(
        *scene("markers/child"),
        env={"DFPROF_OUTPUT": "a/%e-%h.dfprofile", "DFPROF_HZ": 100, "DFPROF_REPORT": "r.html"},
    )
    assert info(f"a/markers-{os.uname().nodename}.dfprofile")["sample_hz"] == 100
    assert Path("r.html").exists()


def test_the_preload_has_a_default_output():
    pid = run("sh", "-c", "echo $$", env={"LD_PRELOAD": PRELOAD}).stdout.strip()
    assert os.listdir() == [f"dfprof-sh-{pid}.dfprofile"]
    assert info(os.listdir()[0])["complete"]


@pytest.mark.parametrize(
    "variable, value",
    [
        ("DFPROF_HZ", "99999"),
        ("DFPROF_OUTPUT", "/dev/null/x"),
        ("DFPROF_COLLECTOR", "/nowhere"),
        ("DFPROF_SAMPLER", "best"),
    ],
)
def test_a_variables_capture_that_cannot_start_says_why_and_the_host_runs_on(variable, value):
    result = preloaded(["sh", "-c", "echo ran; /bin/true; exit 3"], env={variable: value}, status=3)
    assert result.stdout == "ran\n" and result.stderr.count("\n") == 1 and value in result.stderr
    assert os.listdir() == []


def test_a_setuid_program_ignores_the_variables(unprivileged):
    need_root()
    program = unprivileged.reachable([host("capture/markers.c", STATIC, link=False)])[0]
    os.chmod(program, 0o4755)
    variables = {
        "DFPROF_OUTPUT": PROFILE,
        "DFPROF_COLLECTOR": unprivileged.dfprof.parent / "../libexec/dfprof-collector",
    }
    run(program, "child", env=variables, **unprivileged.settings)
    if os.statvfs(".").f_flag & os.ST_NOSUID:
        pytest.skip("the folder for temporary files is mounted nosuid")
    assert not os.path.exists(PROFILE)
    assert "setuid" in unprivileged.record([program, "child"]).stderr
