"""Makes the page for one run, and reads its parts in a browser."""

import json
import re

from support import dfprof
from support.scripted import WAITS, profile, scope, wait, work


def report(path, *options, **run_options):
    dfprof("report", path, "-o", f"{path}.html", *options, **run_options)
    return f"{path}.html"


def rows(page, selector=".ranking .body .line"):
    """The text of each cell of each row."""
    return page.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map((row) => "
                         "[...row.children].map((cell) => cell.innerText.replaceAll('\\n', ' ')))")


def names(page):
    return page.texts(".ranking .body .name .clip")


def number(text):
    return int(text.replace(",", ""))


def bars(page, title):
    """{name: figure} of the bars in a card."""
    return dict(text.split("\n")[:2] for text in page.texts(f".card:has(h2:text-is('{title}')) li > .row"))


def pairs(page, names, values):
    return dict(zip(page.texts(names), page.texts(values), strict=True))


def tiles(page):
    return pairs(page, ".tile:has(.value) .label", ".tile .value")


def facts(page):
    """Of the first card beside the ranking or the list of functions."""
    return pairs(page, ".side > .card >> nth=0 >> dt", ".side > .card >> nth=0 >> dd")


def tabs(page):
    """Opens each view in turn, and yields its name."""
    for label in page.texts("nav button"):
        page.evaluate("[...document.querySelectorAll('nav button')]"
                      f".find((tab) => tab.innerText === {json.dumps(label)}).click()")
        yield label


def every_tab(page):
    """The text of each view."""
    texts = {}
    for label in tabs(page):
        texts[label] = page.text("body")
        assert not re.search(r"\b(NaN|undefined|Infinity|\[object)", texts[label]), label
    return texts


def queries(path):
    """200 tagged queries of 2 ms. Number 50 computes for 300 ms more; 120 waits 500 ms for a lock."""
    lock = wait("blocked", 500, "handle:9", "take_lock:30", "futex_wait@/usr/lib/libc.so.6", kind="lock",
                syscall="futex")
    extra = {50: [work(300, "handle:10", "rebuild_index:40")], 120: [lock]}
    return profile(path, *(
        scope("query", scope("scan", work(2, "handle:8", "scan_rows:20")), *extra.get(i, []), rows=i,
              tags={"id": str(i), "table": "orders"}, result="error" if i == 199 else "ok")
        for i in range(200)), series=WAITS)
