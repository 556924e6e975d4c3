"""Exact times for operations and phases, with the native stacks sampled under each.

    with dfprof.profile("query", report="q.html"):
        with dfprof.phase("execute") as phase:
            phase.add("rows", len(database.execute(query).fetchall()))

Stacks hold native frames, not Python's. `man dfprof-python` has the rules.
"""

import ctypes
import functools
import inspect
import operator
import os
from contextlib import contextmanager
from typing import Any, Callable, ContextManager, Iterator, Optional, TypeVar, Union, cast

from . import _library

__all__ = ["Block", "Scope", "capture", "current", "detached", "heap_alloc", "heap_free", "operation",
           "phase", "profile"]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Path = Union[str, bytes, "os.PathLike[str]", "os.PathLike[bytes]", None]


def _text(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"a name must be a str, not {type(text).__name__}")
    return text.replace("\0", "\\0").encode(errors="backslashreplace")


class Scope:
    """An operation or phase. With no capture running its handle is 0, and its methods do nothing."""

    def __init__(self, handle: int) -> None:
        self.handle = handle  # the df_scope, for native code
        self._has_result = False

    def tag(self, key: str, value: object) -> None:
        """The last value for a key stands."""
        _library.scope_tag(self.handle, _text(key), _text(str(value)))

    def add(self, counter: str, amount: int = 1) -> None:
        """Amounts add up over calls and threads."""
        amount = operator.index(amount)
        if not -2**63 <= amount < 2**63:
            raise OverflowError(f"{counter}: {amount} does not fit in 64 bits")
        _library.scope_add(self.handle, _text(counter), amount)

    def result(self, result: str) -> None:
        """Without this, a block that an exception leaves has the result "error"."""
        _library.scope_result(self.handle, _text(result))
        self._has_result = True

    @contextmanager
    def entered(self) -> Iterator["Scope"]:
        """This thread works for the scope within the block: for pools and async code."""
        _library.scope_enter(self.handle)
        try:
            yield self
        finally:
            _library.scope_leave(self.handle)


class Block(ContextManager[Scope]):
    """Begins a scope in a `with` statement, or in each call of the function that it decorates."""

    def __init__(self, begin: Callable[[], int], end: Callable[[int], None]) -> None:
        self._begin, self._end = begin, end
        self._scope: Optional[Scope] = None
        self._pid = 0

    def __enter__(self) -> Scope:
        if self._scope:
            raise RuntimeError("this block is already in use; make one for each `with` statement")
        self._pid = os.getpid()
        self._scope = Scope(self._begin())
        return self._scope

    def __exit__(self, kind: object, error: Optional[BaseException], traceback: object) -> None:
        scope, self._scope = self._scope, None
        if not scope or os.getpid() != self._pid:  # a forked child cannot end what its parent began
            return
        clean_exit = isinstance(error, GeneratorExit) or isinstance(error, SystemExit) and not error.code
        if error is not None and not clean_exit and not scope._has_result:
            scope.result("error")
        self._end(scope.handle)

    def __call__(self, function: _Function) -> _Function:
        if (inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function)
                or inspect.isasyncgenfunction(function)):
            raise TypeError(f"a call of {function!r} returns before its work is done; "
                            "use `with dfprof.detached(...)` inside it")

        @functools.wraps(function)
        def marked(*arguments: Any, **keywords: Any) -> Any:
            with Block(self._begin, self._end):
                return function(*arguments, **keywords)

        return cast(_Function, marked)


def operation(name: str) -> Block:
    """A root scope, on this thread."""
    return Block(functools.partial(_library.operation_begin, _text(name)), _library.scope_end)


def phase(name: str) -> Block:
    """A child of this thread's current scope, else a root."""
    return Block(functools.partial(_library.phase_begin, _text(name)), _library.scope_end)


def detached(name: str, parent: Optional[Scope] = None) -> Block:
    """A scope that may last across `await` and `yield`. It gets samples only while it is entered()."""
    return Block(functools.partial(_library.scope_begin, parent.handle if parent else 0, _text(name),
                                   _library.SCOPE_DETACHED), _library.scope_end)


def current() -> Scope:
    """This thread's innermost scope."""
    return Scope(_library.scope_current())


def _path(path: _Path) -> Optional[bytes]:
    encoded = None if path is None else os.fsencode(path)
    if encoded and b"\0" in encoded:
        raise ValueError(f"the path {path!r} holds a null byte")
    return encoded


def _options(artifact: _Path, report: _Path, hz: int, waits: bool, markers_only: bool) -> _library.Options:
    if not 1 <= hz <= 10000:
        raise ValueError(f"hz must be from 1 to 10000, not {hz}")
    if artifact is None and report is None:
        raise ValueError('name an output: artifact="x.dfprofile", report="x.html", or both')
    flags = (_library.WAITS if waits else 0) | (_library.MARKERS_ONLY if markers_only else 0)
    return _library.Options(ctypes.sizeof(_library.Options), _path(artifact), _path(report), hz, flags)


def _check(status: int) -> None:
    if status < 0:
        raise OSError(-status, _library.last_error().decode(errors="replace"))


def profile(name: str, *, artifact: _Path = None, report: _Path = None, hz: int = 1000, waits: bool = False,
            markers_only: bool = False) -> Block:
    """Profiles one operation into files of its own, which are complete when it ends. Raises OSError."""
    encoded, options = _text(name), _options(artifact, report, hz, waits, markers_only)

    def begin() -> int:
        handle = ctypes.c_uint64()
        _check(_library.profile_begin(encoded, options, handle))
        return handle.value

    return Block(begin, lambda handle: _check(_library.profile_end(handle)))


def capture(*, artifact: _Path = None, report: _Path = None, hz: int = 1000, waits: bool = False,
            markers_only: bool = False) -> Block:
    """Profiles the whole process, with every operation in it. Its Scope stands for none. Raises OSError."""
    options = _options(artifact, report, hz, waits, markers_only)

    def begin() -> int:
        _check(_library.start(options))
        return 0

    return Block(begin, lambda _: _check(_library.stop()))


def heap_alloc(address: int, size: int) -> None:
    """Counts a block that a pool has handed out, such as memory on a device. The address is never read."""
    if not 0 <= size < 1 << 63:
        raise ValueError(f"{size} is no size of a block")
    _library.heap_alloc(operator.index(address), size)


def heap_free(address: int) -> None:
    """Ends a block that was given to heap_alloc."""
    _library.heap_free(operator.index(address))
