"""The one way in which this package compiles a function."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Not fastmath=True, which assumes that NaN and infinity never occur.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def compiled(function: Function) -> Function:
    """Compile on first call, without the GIL, and cache the machine code on disk."""
    dispatcher = numba.njit(
        function, nogil=True, fastmath=_FAST_MATH, error_model="numpy", no_cfunc_wrapper=True
    )
    with suppress(RuntimeError):  # no folder is writable: compile in every process
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def internal(function: Function) -> Function:
    """For a function that only compiled code calls, which is quicker to compile."""
    dispatcher = numba.njit(
        function,
        fastmath=_FAST_MATH,
        error_model="numpy",
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
    )
    return cast(Function, dispatcher)
