"""Typing to a program on a terminal."""

import contextlib
import os
import pty
import re
import select
import subprocess


@contextlib.contextmanager
def on_terminal(*command, env):
    """Gives the process, and a function that types keys and returns the match of a pattern in the reply."""
    terminal, far_end = pty.openpty()
    child = subprocess.Popen(["setsid", "--ctty", *command], stdin=far_end, stdout=far_end, stderr=far_end,
                             env=env)

    def press(keys, pattern):
        os.write(terminal, keys.encode())
        seen = b""
        while not (found := re.search(pattern, seen.decode(errors="replace"), re.S)):
            assert select.select([terminal], [], [], 60)[0], seen
            seen += os.read(terminal, 4096)
        return found

    try:
        yield child, press
    finally:
        child.kill()
        child.wait()
        os.close(terminal)
        os.close(far_end)
