"""What the tests of stacks and names share."""

from pathlib import Path

from support import ROOT, dfprof, dfprof_json, host, stacks

SOURCES = ROOT / "tests/hosts/names"
PROFILE = "out.dfprofile"
TRUNCATED = "[truncated]"
CHAIN = "main;outer;middle;library_entry;library_hot;innermost"
CHAIN_WITHOUT_DWARF = "main;outer;library_entry;library_hot"


def program(source, *flags, compiler=None):
    return host(f"names/{source}", *flags, compiler=compiler, link=False)


def library(*flags, compiler=None):
    return program("library.c", "-shared", "-fPIC", *flags, compiler=compiler)


def whole_chain(*flags, compiler=None):
    """chain.c and library.c in one program."""
    return program("chain.c", SOURCES / "library.c", *flags, compiler=compiler)


def record(*command, options=(), **how):
    """Records into PROFILE, and gives what the command printed."""
    return dfprof("record", "-o", PROFILE, "--rate", 4000, *options, "--", *command, **how).stdout


def paths_to(leaf, profile=PROFILE):
    """Every way that a function was reached, as "main;f;leaf". A path starts at main only if it is whole."""
    paths = set()
    for frames, _ in stacks(profile):
        if leaf in frames:
            first = frames.index("main") if frames[0] == "_start" and "main" in frames else 0
            paths.add(";".join(frames[first:len(frames) - frames[::-1].index(leaf)]))
    return paths


def names(profile=PROFILE):
    return {frame for frames, _ in stacks(profile) for frame in frames}


def module(name, profile=PROFILE):
    """The row of `dfprof libs` for a binary."""
    (row,) = [row for row in dfprof_json("libs", profile)["modules"] if Path(row["path"]).name == name]
    return row
