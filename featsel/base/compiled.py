"""Kernels that Numba compiles only once that pays, so that neither a short command nor one query waits."""

import inspect
import os
import sys
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from featsel.base.version import VERSION

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
# Small calls that add up to this many large ones show a caller who will go on searching.
_PATIENCE = 8
_CACHE_LINE = 64
_unregistered: list[tuple[Callable[..., Any], bool]] = []  # each with whether it allocates
_helpers: set[Callable[..., Any]] = set()
_lock = threading.Lock()
_this_thread = threading.local()
if hasattr(os, "register_at_fork"):
    # A fork waits for another thread's compiler, whose locks the child could never take.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def helper(function: Function) -> Function:
    """Mark a function that kernels call. It must allocate nothing, so that a call costs nothing."""
    _helpers.add(function)
    _unregistered.append((function, False))
    return function


def allocating_helper(function: Function) -> Function:
    """Mark a function that kernels call, and that makes arrays."""
    _helpers.add(function)
    _unregistered.append((function, True))
    return function


@helper
def prefetch(values: np.ndarray, start: int, stop: int, sink: np.ndarray) -> None:
    """Read a value from each cache line of a range, and spoil the first of `sink`.

    A loop of these over all that a kernel is about to read lets the waits for memory overlap.
    """
    for at in range(start, stop, _CACHE_LINE // values.strides[0]):
        sink[0] += values[at] > 0


class Kernel:
    """A function in the Python that Numba accepts, which runs interpreted or compiled.

    Compiled, it frees the interpreter lock.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._steps = 0.0  # of all the calls so far
        self._dispatcher: Any = None

    def interpreted(self, *arguments: Any) -> Any:
        with np.errstate(over="ignore"):  # hashes wrap around
            return self._function(*arguments)

    def compiled(self, *arguments: Any) -> Any:
        if self._dispatcher is None:
            self._compile(arguments)
        return self._dispatcher(*arguments)

    def suiting(self, steps: float, most_interpreted: float = 100_000) -> Callable[..., Any]:
        """The quicker form for a call of that many steps. Interpreting a few beats loading Numba."""
        if self._dispatcher is not None:
            return self._dispatcher
        return self.compiled if self.is_worth(steps, most_interpreted) else self.interpreted

    def is_worth(self, steps: float, least: float) -> bool:
        """Whether to call the compiled form now, and wait for the compiler if need be."""
        self._steps += steps
        if self._dispatcher is not None or is_warming_up():
            return True
        return steps > least or self._steps > _PATIENCE * least

    def _compile(self, arguments: tuple[Any, ...]) -> None:
        with _lock:
            if self._dispatcher is not None:
                return
            from numba import extending, njit, typeof

            while _unregistered:
                function, allocates = _unregistered.pop()
                extending.register_jitable(_nrt=allocates, error_model="numpy")(function)
            signature = tuple(map(typeof, arguments))
            try:
                dispatcher = njit(cache=True, **_OPTIONS)(_named_for_its_sources(self._function))
                dispatcher.compile(signature)
            except (RuntimeError, OSError):
                # No folder can hold the cache, as in a zip on a read-only executor.
                dispatcher = njit(**_OPTIONS)(self._function)
                dispatcher.compile(signature)
            self._dispatcher = dispatcher


def _named_for_its_sources(function: Function) -> Function:
    """Give a kernel a name, and so a cache, that changes with any helper that it may call.

    Numba itself notices changes only in the kernel's own file.
    """
    modules, pending = set(), [function.__module__]
    while pending:
        if (name := pending.pop()).startswith("featsel") and name not in modules:
            modules.add(name)
            values = list(vars(sys.modules[name]).values())
            pending += [value.__module__ for value in values if _is_helper(value)]
            pending += [value.__name__ for value in values if inspect.ismodule(value)]
    sources = (inspect.getsource(sys.modules[name]) for name in sorted(modules))
    function.__qualname__ = f"{function.__name__}_{zlib.crc32((VERSION + ''.join(sources)).encode()):08x}"
    return function


def _is_helper(value: object) -> bool:
    return inspect.isfunction(value) and value in _helpers


@contextmanager
def warming_up() -> Iterator[None]:
    """Every kernel that this thread calls inside is compiled, however little its work."""
    _this_thread.is_warming_up = True
    try:
        yield
    finally:
        _this_thread.is_warming_up = False


def is_warming_up() -> bool:
    return getattr(_this_thread, "is_warming_up", False)


def frozen(array: np.ndarray) -> np.ndarray:
    """A read-only view. Numba would compile once for mapped arrays and again for those in memory."""
    if not array.flags.writeable:
        return array
    view = array.view()
    view.setflags(write=False)
    return view
