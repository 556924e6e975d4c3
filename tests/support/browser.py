"""Opens reports in Chromium. A script error, a dialog or a network request fails the test."""

import atexit
import functools
import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support import ROOT, lacking, need

FOLDER = ROOT / "tests/browser"


class Page:
    """Has each method of tests/browser/driver.js: evaluate, click, fill, select, press, mouse, texts, ..."""

    def __init__(self):
        node, chromium = need("node"), need("chromium")
        if not (FOLDER / "node_modules/playwright-core").exists():
            lacking("playwright-core")
        self._driver = subprocess.Popen([node, FOLDER / "driver.js", chromium], cwd=FOLDER, text=True,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        atexit.register(self._driver.communicate)

    def __getattr__(self, method):
        return functools.partial(self._call, method)

    def _call(self, *request):
        print(json.dumps(request), file=self._driver.stdin, flush=True)
        answer = json.loads(self._driver.stdout.readline())
        assert not answer["faults"], answer["faults"]
        return answer["result"]

    def text(self, selector="main"):
        return "\n".join(self.texts(selector))

    def go(self, fragment):
        """Changes the view, as a link or the Back button would."""
        self.evaluate(f"location.hash = {json.dumps(fragment)}")

    def box(self, selector):
        """Where an element is in the viewport: {left, top, right, bottom, width, height}."""
        element = f"document.querySelector({json.dumps(selector)})"
        return self.evaluate(f"{element}.getBoundingClientRect().toJSON()")


_shared_page = functools.lru_cache(maxsize=None)(Page)


@contextmanager
def open_page(path, fragment=""):
    """The report in a 1280 by 720 window. One browser serves all the tests."""
    page = _shared_page()
    page.open(f"{Path(path).resolve().as_uri()}#{fragment}")
    yield page
    page.evaluate("0")
