"""The page shows instructions, and marks restored frames."""

from pathlib import Path

import pytest
from support import dfprof_json
from support.browser import open_page
from support.names import PROFILE, SOURCES, library, program, record
from support.page import report, rows

pytestmark = pytest.mark.unsanitized


def test_instructions_come_only_with_source_and_restored_frames_are_marked():
    record(program("tails.c", library()))
    assert dfprof_json("report", PROFILE)["instructions"] == []
    (chained,) = dfprof_json("annotate", PROFILE, "chained", "--asm")["functions"]
    (hottest,) = [row for row in chained["instructions"] if row["address"] == chained["hottest"]]

    path = report(PROFILE, "--source", "--redact")
    assert str(SOURCES) not in Path(path).read_text()
    with open_page(path, f"tab=source&fn={chained['function']}") as page:
        page.click("[data-focus=instructions]")
        ((self, _, _, address, text),) = rows(page, ".source .hottest")
        assert (int(self), int(address, 16)) == (hottest["self"], hottest["address"])
        assert hottest["text"] in text
        assert "WORKER(chained)" in page.text(".source")
        (second,) = dfprof_json("annotate", PROFILE, "second", "--asm")["functions"]
        page.go(f"fn={second['function']}")
        assert page.texts("[aria-selected=true] .badge") == ["restored"]
