"""The one way in which this package compiles a function. numba is imported at the first call."""

from collections.abc import Callable
from functools import cached_property
from operator import attrgetter
from threading import Lock
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_unregistered: list[tuple[Callable[..., Any], bool]] = []
_registering = Lock()


def compiled(function: Function) -> Function:
    """For Python to call: compiled at the first call, cached on disk, and run without the GIL."""
    return cast(Function, Kernel(function))


def internal(function: Function) -> Function:
    """For a function that only compiled code calls, and that allocates no array.

    It counts no references, which threads would contend for.
    """
    _unregistered.append((function, False))
    return function


def allocating(function: Function) -> Function:
    """For a function that only compiled code calls, and that makes an array."""
    _unregistered.append((function, True))
    return function


class Kernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.__wrapped__ = function

    __call__ = property(attrgetter("dispatcher"))  # a method would add a frame to every call

    @cached_property
    def dispatcher(self) -> Any:
        from gmmstudio.support import compiler

        with _registering:
            while _unregistered:
                compiler.for_compiled_callers(*_unregistered.pop())
        return compiler.for_python(self.__wrapped__)
