"""What a host's CPU clock allows a profile to say.

While a hypervisor has taken a CPU away, the kernel stops the CPU clock of the thread on it. But perf
events' clock goes on, and no context switch is seen. So a right profile can exceed the host's own CPU
time by as much as was stolen, which the kernel counts. On a machine of one's own that is nothing."""

import os
from pathlib import Path

import pytest


def _stolen_since_boot_ns():
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return ticks * 1_000_000_000 // os.sysconf("SC_CLK_TCK")


_at_the_start = 0


def start_counting():
    global _at_the_start
    _at_the_start = _stolen_since_boot_ns()


def stolen_ns():
    """From all CPUs, since this test began."""
    return _stolen_since_boot_ns() - _at_the_start


def between(low, high):
    return pytest.approx((low + high) / 2, abs=(high - low) / 2)


def burnt_ms(ms, rel):
    """Equals the sampled milliseconds of a host that used `ms` by its own CPU clock."""
    return between(ms * (1 - rel), ms * (1 + rel) + stolen_ns() / 1e6)
