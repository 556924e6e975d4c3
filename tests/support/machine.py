"""What this machine allows, found out without dfprof.

A test may be skipped for a reason from here. It is never skipped for something that dfprof said or did,
because that could be the very fault that the test is there to find."""

import ctypes
import functools
import os
import resource
import struct
import tempfile
from pathlib import Path

import pytest

from support import host, run

NOBODY = 65534
SYS_PERF_EVENT_OPEN = 298
PTRACE_TRACEME = 0

_libc = ctypes.CDLL(None, use_errno=True)


def setting(name, default=0):
    """The number in /proc/sys/kernel/NAME."""
    path = Path("/proc/sys/kernel", name)
    return int(path.read_text()) if path.exists() else default


def _errno_in_a_child(call, unprivileged=False):
    child = os.fork()
    if child == 0:
        try:
            if unprivileged and os.geteuid() == 0:
                os.setuid(NOBODY)
            os._exit(ctypes.get_errno() if call() < 0 else 0)
        finally:
            os._exit(255)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


@functools.lru_cache(maxsize=None)
def perf_refusal(unprivileged=False):
    """Why a process cannot open a perf event on its own CPU time in user space, or None."""
    software, cpu_clock, exclude_kernel_and_hypervisor = 1, 0, 0x60
    attribute = struct.pack("IIQ24xQ16x", software, 64, cpu_clock, exclude_kernel_and_hypervisor)
    arguments = [ctypes.c_long(number) for number in (0, -1, -1, 0)]
    error = _errno_in_a_child(lambda: _libc.syscall(SYS_PERF_EVENT_OPEN, attribute, *arguments), unprivileged)
    return f"perf events are refused here: {os.strerror(error)}" if error else None


def need_perf(unprivileged=False):
    if perf_refusal(unprivileged):
        pytest.skip(perf_refusal(unprivileged))


def need_breakpoints():
    breakpoint, execute, exclude_kernel_and_hypervisor = 5, 4, 0x60
    attribute = struct.pack("II32xQ4xIQQ", breakpoint, 72, exclude_kernel_and_hypervisor, execute, 4096, 8)
    arguments = [ctypes.c_long(number) for number in (0, -1, -1, 0)]
    if _errno_in_a_child(lambda: _libc.syscall(SYS_PERF_EVENT_OPEN, attribute, *arguments), True):
        pytest.skip("hardware breakpoints are refused here")


def need_uprobes():
    need_namespaces("--mount")
    look = "mount -t tracefs none /sys/kernel/tracing && test -w /sys/kernel/tracing/uprobe_events"
    if run("unshare", "--mount", "sh", "-c", look, status=None).returncode:
        pytest.skip("there are no uprobes here")


def need_root():
    if os.geteuid() != 0:
        pytest.skip("this needs root")


def need_namespaces(*flags):
    need_root()
    if run("unshare", *flags, "true", status=None).returncode:
        pytest.skip("namespaces cannot be made here")


def need_ptrace():
    if _errno_in_a_child(lambda: _libc.ptrace(PTRACE_TRACEME, 0, None, None)):
        pytest.skip("ptrace is refused here")


def need_to_read_strangers():
    """Yama lets an ordinary user read the memory of its descendants only."""
    if setting("yama/ptrace_scope"):
        need_root()


def need_sanitizers(names):
    if run(host("capture/plain.c", f"-fsanitize={names}", link=False), "burn", 1, status=None).returncode:
        pytest.skip(f"-fsanitize={names} does not work on this kernel")


def need_a_disk_that_syncs():
    with tempfile.TemporaryFile(dir=".", buffering=0) as file:
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
        for _ in range(10):
            file.write(b"x")
            os.fsync(file.fileno())
        if resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw - before < 10:
            pytest.skip("a sync in the temporary folder does not wait for a disk")


@functools.lru_cache(maxsize=None)
def may_raise_priority():
    return int(run("nice", "-n", "-10", "nice").stdout) < os.nice(0)
