"""For tests of operations from outside."""

import json
import os

from support import dfprof, host
from support.capture import PROFILE, await_true


def server(scene, *arguments, flags=()):
    return [host("probes/server.c", *flags, link=False), scene, *map(str, arguments)]


def await_probes(recording, profile=PROFILE):
    """An attached capture sets its probes before it first writes its file."""
    await_true(lambda: recording.poll() is not None or os.path.exists(profile) and os.path.getsize(profile))


def rows(query, profile=PROFILE):
    return json.loads(dfprof("sql", profile, query, "--format", "json").stdout)


def calls(path, profile=PROFILE):
    """How many scopes of that path ended, and how many did not."""
    query = f"SELECT unclosed FROM scopes WHERE path = '{path}'"
    unclosed = [row["unclosed"] for row in rows(query, profile)]
    return len(unclosed) - sum(unclosed), sum(unclosed)


def tags(key, profile=PROFILE):
    """The values of a tag, in the order of their scopes."""
    query = f"SELECT value FROM tags JOIN scopes USING (scope_id) WHERE key = '{key}' ORDER BY start_ns"
    return [row["value"] for row in rows(query, profile)]
