"""The heap on the page for one run, in Chromium."""

import re

import pytest

from support import info
from support.browser import open_page
from support.heap_profiles import MB, service
from support.page import every_tab, report, rows, tiles

pytestmark = pytest.mark.unsanitized
LABEL_PX = 168


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    return service(tmp_path_factory.mktemp("heap") / "heap.dfprofile")


def test_the_timeline_sets_the_heap_against_the_resident_size(served):
    most = info(served)["heap"]["most_resident"]
    with open_page(report(served), "tab=timeline") as page:
        assert f"does not explain {290 - most['heap_bytes'] / MB:.1f} MB" in page.text(".memory")
        canvas = page.box("canvas")

        def x_of(ms):
            return round(LABEL_PX + (canvas["width"] - LABEL_PX) * ms / 1200)

        def heap_px(ms):
            return page.evaluate(f"""(() => {{
                const pen = new OffscreenCanvas(1, 105).getContext('2d');
                pen.drawImage(document.querySelector('canvas'), -{x_of(ms)}, 0);
                const {{ data }} = pen.getImageData(0, 0, 1, 105);
                return data.filter((red, i) => i % 4 === 0 && red === 0x5b && data[i + 2] === 0xd6).length;
            }})()""")

        assert [heap_px(740), heap_px(1190)] == pytest.approx([96 * 242 / 290, 96 * 47 / 290], abs=3)
        page.mouse("move", canvas["left"] + x_of(740), canvas["top"] + 60)
        assert re.search(r"Live heap ≈24\d MB\s+Resident 290 MB\s+Not explained by the heap: 4\d\.\d MB",
                         page.text("body"))


def test_the_ranking_has_margins_and_a_finding_opens_its_weight(served):
    with open_page(report(served)) as page:
        assert tiles(page)["LIVE"].startswith("≈4")
        page.click("text='Heap'")
        shown = {row[0].split()[0]: row[3:] for row in rows(page)}
        assert shown["export"] == ["200 MB", "0 B", "200 MB"]
        assert re.fullmatch(r"1\d\.\d MB ±1\d%", shown["request"][1])
        page.click(".side a:text-is('remember')")
        assert "weight=live" in page.evaluate("location.hash")
        assert f"≈{shown['request'][1].split(' ±')[0]}" in page.text()
        every_tab(page)
