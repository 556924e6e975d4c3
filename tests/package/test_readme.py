"""The README's examples, against an installed copy."""

import os
import re
from pathlib import Path

from support import ROOT, info, need, run, scopes
from support.package import installer

README = (ROOT / "README.md").read_text()


def test_the_examples_run(tmp_path):
    need("pkg-config")
    prefix = tmp_path / "prefix"
    installer("install", "", prefix)
    Path("app.c").write_text(re.search(r"```c\n(.*?)```", README, re.S)[1])
    env = {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": prefix / "lib",
        "PKG_CONFIG_PATH": prefix / "lib/pkgconfig",
    }
    found = []
    for example in re.findall(r"```sh\n(.*?)```", README, re.S)[1:]:
        run("sh", "-ec", example, env=env)
        assert info("app.dfprofile")["complete"]
        found.append(set(scopes("app.dfprofile")))
        os.unlink("app.dfprofile")
    assert found == [{"sh", "seq", "sort", "cksum"}, {"sh", "seq", "cksum"}, {"request", "request/sum"}]


def test_links_lead_to_files():
    links = re.findall(r"\]\(([^)#]+)", README)
    assert links and [link for link in links if not (ROOT / link).exists()] == []
