"""dfprof 0.1 reads a profile that has a heap. Build commit 3dcde1c, and set DFPROF_RELEASED to its dfprof."""

import os

import pytest

from support import dfprof, run
from support.heap_profiles import service

RELEASED = os.environ.get("DFPROF_RELEASED")


@pytest.mark.skipif(not RELEASED, reason="DFPROF_RELEASED is not set")
def test_it_skips_the_heap_and_reads_the_rest():
    dfprof("export", service(), "--weight", "live", "-o", "written.dfprofile")
    for path in "heap.dfprofile", "written.dfprofile":
        run(RELEASED, "validate", path)
        folded = "export", path, "--format", "folded", "--scopes", "-o", "-"
        assert run(RELEASED, *folded).stdout == dfprof(*folded).stdout != ""
