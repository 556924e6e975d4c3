"""The installed manual covers every command, option and function."""

import re

import pytest

from support import BUILD, dfprof, need, run
from support.package import installer


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    stage = tmp_path_factory.mktemp("manual")
    installer("install", stage, "/usr")
    return {page.name: page.read_text() for page in stage.glob("usr/share/man/man?/*")}


def test_every_command_has_a_page_with_its_options(pages):
    commands = re.findall(r"^  ([a-z]+) ", dfprof("--help").stdout, re.M)
    assert "record" in commands and [name for name in commands if f"dfprof-{name}.1" not in pages] == []

    def undocumented(name):
        options = re.findall(r"^  .{4}-(-[\w-]+)", dfprof(name, "--help").stdout, re.M)
        text = pages[f"dfprof-{name}.1"] + pages["dfprof.1"] + pages["dfprof-inspect.1"]  # with the filters
        assert "-help" in options
        return [f"{name} -{option}" for option in options if not re.search(rf"Fl {option}(?![\w-])", text)]

    assert [option for name in commands for option in undocumented(name)] == []


def test_every_function_has_a_page(pages):
    functions = re.findall(r" T (\w+)", run(need("nm"), "-D", BUILD / "lib/libdfprof.so").stdout)
    described = [name for name in functions
                 if re.search(rf"^\.F[no] {name}\b", pages.get(f"{name}.3", ""), re.M)]
    assert "df_start" in functions and described == functions


def test_references_lead_to_pages(pages):
    references = {f"{name}.{section}" for text in pages.values()
                  for name, section in re.findall(r"^\.Xr (df\S+) (\d)", text, re.M)}
    assert "dfprof.1" in references and references - set(pages) == set()
