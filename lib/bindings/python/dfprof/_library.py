"""libdfprof's calls, as dfprof.h declares them."""

import ctypes
import os
import shutil
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path
from typing import Any, Optional

SONAME = "libdfprof.so.0"

MARKERS_ONLY, WAITS = 1, 2
SCOPE_DETACHED = 1


class Options(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("artifact_path", c_char_p), ("report_path", c_char_p),
                ("sample_hz", c_uint), ("flags", c_uint)]


def _places() -> list[str]:
    chosen, command = os.environ.get("DFPROF_LIBRARY"), shutil.which("dfprof")
    if chosen:
        return [chosen]
    return [SONAME, str(Path(command).resolve().parent.parent / "lib" / SONAME)] if command else [SONAME]


def _load() -> ctypes.CDLL:
    causes = []
    for place in _places():
        try:
            return ctypes.CDLL(place)
        except OSError as error:
            causes.append(str(error))
    raise ImportError(f"cannot load libdfprof ({'; '.join(causes)}); install dfprof and put its bin folder "
                      f"on PATH, or set DFPROF_LIBRARY to the path of {SONAME}")


_library = _load()


def _waiting(name: str, *parameters: Any) -> Any:
    """A call that waits for the collector, and so lets other Python threads run."""
    return ctypes.CFUNCTYPE(c_int, *parameters)((name, _library))


def _quick(name: str, result: Optional[Any], *parameters: Any) -> Any:
    """A call that keeps the interpreter's lock: the wait to get it back would count as the scope's time."""
    return ctypes.PYFUNCTYPE(result, *parameters)((name, _library))


start = _waiting("df_start", POINTER(Options))
stop = _waiting("df_stop")
profile_begin = _waiting("df_profile_begin", c_char_p, POINTER(Options), POINTER(c_uint64))
profile_end = _waiting("df_profile_end", c_uint64)
last_error = _quick("df_last_error", c_char_p)

operation_begin = _quick("df_operation_begin", c_uint64, c_char_p)
phase_begin = _quick("df_phase_begin", c_uint64, c_char_p)
scope_begin = _quick("df_scope_begin", c_uint64, c_uint64, c_char_p, c_uint)
scope_end = _quick("df_scope_end", None, c_uint64)
scope_current = _quick("df_scope_current", c_uint64)
scope_enter = _quick("df_scope_enter", None, c_uint64)
scope_leave = _quick("df_scope_leave", None, c_uint64)
scope_tag = _quick("df_scope_tag", None, c_uint64, c_char_p, c_char_p)
scope_add = _quick("df_scope_add", None, c_uint64, c_char_p, c_int64)
scope_result = _quick("df_scope_result", None, c_uint64, c_char_p)

heap_alloc = _quick("df_heap_alloc", None, c_void_p, c_size_t)
heap_free = _quick("df_heap_free", None, c_void_p)
