"""Bash completion, by pressing Tab in a real shell."""

from pathlib import Path

import pytest

from support import DFPROF, ROOT, lacking, need
from support.terminal import on_terminal

FRAMEWORK = Path("/usr/share/bash-completion/bash_completion")

COMPLETIONS = {
    "dfprof sym": "dfprof symbolize ",
    "dfprof help val": "dfprof help validate ",
    "dfprof sql ap": "dfprof sql app.dfprofile ",
    "dfprof sql app.dfprofile --eng": "dfprof sql app.dfprofile --engine ",
    "dfprof sql --engine d": "dfprof sql --engine duckdb ",
    "dfprof sql --format=j": "dfprof sql --format=json ",
    "dfprof sql --thread ": "dfprof sql --thread hottest ",
    "dfprof sql -o ap": "dfprof sql -o app.dfprofile ",
    "dfprof export -f speeds": "dfprof export -f speedscope ",
    "dfprof record --wai": "dfprof record --waits ",
    "dfprof record -o ap": "dfprof record -o app.dfprofile ",
    "dfprof record -o x --waits -- my-se": "dfprof record -o x --waits -- my-server ",
    "dfprof record --rate=100 my-se": "dfprof record --rate=100 my-server ",
    "dfprof record --heap my-se": "dfprof record --heap my-server ",
    "dfprof record --heap=64K my-se": "dfprof record --heap=64K my-server ",
    "dfprof record --meta a=b my-se": "dfprof record --meta a=b my-server ",
    "dfprof record my-server --wai": "dfprof record my-server --wai",
    "dfprof record -- my-server ap": "dfprof record -- my-server app.dfprofile ",
    "dfprof top --liv": "dfprof top --live ",
    "dfprof top --live --wind": "dfprof top --live --window ",
    "dfprof top --live --sort p9": "dfprof top --live --sort p99 ",
    "dfprof top --live -d 5 -- my-se": "dfprof top --live -d 5 -- my-server ",
    "dfprof top --live ap": "dfprof top --live app.dfprofile ",
}


@pytest.mark.parametrize("framework", [False, True], ids=["alone", "with bash-completion"])
def test_tab(framework):
    if framework and not FRAMEWORK.exists():
        lacking("bash-completion")
    Path("app.dfprofile").touch()
    Path("bin").mkdir()
    Path("bin/my-server").touch(0o755)
    Path("bashrc").write_text(f"""
        {f'source {FRAMEWORK}' if framework else 'complete -r'}
        source '{ROOT}/tools/package/completion.bash'
        bind -x '"\\C-t": echo "<<$READLINE_LINE>>"'
        stty -icanon
        PS1=ready""")
    env = {"PATH": f"{DFPROF.parent}:{Path.cwd()}/bin:/usr/bin:/bin", "TERM": "dumb", "HOME": ".",
           "INPUTRC": "/dev/null"}
    with on_terminal(need("bash"), "--rcfile", "bashrc", "-i", env=env) as (_, press):
        press("", "ready")
        # After Tab, Ctrl-T prints the line as it stands, and Ctrl-U clears it.
        assert {line: press(f"{line}\t\x14\x15", "<<(.*)>>").group(1) for line in COMPLETIONS} == COMPLETIONS
