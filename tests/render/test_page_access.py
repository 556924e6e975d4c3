"""Who can use the pages: any reader in either theme, with a narrow window, or in Firefox."""

import json
import re

import pytest
from support import dfprof, need, run
from support.browser import FOLDER, open_page
from support.page import queries, report, tabs
from support.scripted import job, phase, scope

pytestmark = pytest.mark.unsanitized

# From now on, notes for each text that a canvas draws its contrast with what is behind it, as WCAG has it.
WATCH_CANVAS = """
window.contrasts = [];
const { fillText } = CanvasRenderingContext2D.prototype;
const scratch = new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true });
function luminance(paint) {
  scratch.globalAlpha = 1;
  paint();
  const [r, g, b] = [...scratch.getImageData(0, 0, 1, 1).data].map((byte) =>
    byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
}
CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
  const back = luminance(() => {
    scratch.fillStyle = getComputedStyle(this.canvas.closest('.card')).backgroundColor;
    scratch.fillRect(0, 0, 1, 1);
    scratch.drawImage(this.canvas, Math.floor(x), Math.floor(y), 1, 1, 0, 0, 1, 1);
  });
  const ink = luminance(() => {
    Object.assign(scratch, { fillStyle: this.fillStyle, globalAlpha: this.globalAlpha });
    scratch.fillRect(0, 0, 1, 1);
  });
  contrasts.push([text, Math.max(ink / back, back / ink)]);
  fillText.call(this, text, x, y);
};
0"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """One of each kind: a run with waits, a job of uneven ranks, and several runs."""
    folder = tmp_path_factory.mktemp("pages")

    def ranks(count):
        steps = [scope("step", phase("solve", (40 + 60 * rank) / count), phase("io", 5))
                 for rank in range(count)]
        return job(str(folder / f"ranks{count}"), steps)

    jobs = [ranks(count) for count in (1, 2, 4)]
    dfprof("report", *jobs, "-o", folder / "runs.html")
    return {"run": report(queries(folder / "queries")), "ranks": report(jobs[-1]),
            "runs": str(folder / "runs.html")}


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_nothing_in_any_view_of_one_run(pages, theme):
    """test_compare_page.py does the same for Balance and for several runs."""
    with open_page(pages["run"], f"theme={theme}") as page:
        found = {tab: page.axe() for tab in tabs(page)}
        for view in ("scope=1&call=241", "tab=calls&graph=whole"):
            page.go(f"theme={theme}&{view}")
            found[view] = page.axe()
        assert {view: faults for view, faults in found.items() if faults} == {}
        page.evaluate("document.querySelector('main').append(document.createElement('button'))")
        assert any(line.startswith("button-name") for line in page.axe())


@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize("view, dimmed", [("tab=timeline&scope=2&stacks=open", "query"),
                                          ("tab=flame&search=scan_rows", "main")])
def test_names_on_dimmed_bars_can_be_read(pages, theme, view, dimmed):
    with open_page(pages["run"], f"theme={theme}") as page:
        page.evaluate(WATCH_CANVAS)
        page.go(f"theme={theme}&{view}")
        contrasts = page.evaluate("contrasts")
        assert dimmed in dict(contrasts)
        assert [(text, ratio) for text, ratio in contrasts if ratio < 4.5] == []


def test_the_ranking_s_figures_are_in_sight_in_a_narrow_window(pages):
    with open_page(pages["run"]) as page:
        for width in (901, 1000, 1190):
            page.resize(width)
            last, ranking, side = map(page.box, (".line.head > :last-child", ".ranking", ".side"))
            assert last["right"] <= ranking["right"] + 1 <= width
            assert side["top"] < 600 and side["right"] <= width


def test_every_view_opens_in_firefox(pages):
    result = json.loads(run(need("node"), FOLDER / "firefox.js", need("firefox-esr"), *pages.values(),
                            timeout=300).stdout)
    assert result["faults"] == []
    views = {kind: result["pages"][path] for kind, path in pages.items()}
    assert "scan_rows" in views["run"]["Overview"]["text"] and "solve" in views["ranks"]["Balance"]["text"]
    assert views["run"]["Timeline"]["painted"] and views["runs"]["Flame graph"]["painted"]
    for kind in views.values():
        for name, view in kind.items():
            assert view["text"] and view["painted"] is not False, name
            assert not re.search(r"\b(NaN|undefined)", view["text"]), name
