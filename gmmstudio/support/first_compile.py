"""Tell a program when kernels have to be compiled, and let it put a second core to that."""

import atexit
import os
import sys
from collections.abc import Callable

NOTICE = "Compiling the fast code for this computer. This happens only once…"

# -P and the given path keep the working folder, which may hold anyone's files, out of the imports.
_COMPILE_AHEAD = """
import pkgutil, sys
sys.path[:] = sys.argv[2:]
for name in sys.argv[1].split():
    pkgutil.resolve_name(name)()
"""
_ENGINE = "gmmstudio.mixture.kernel.ahead"
_ahead = [f"{_ENGINE}:compile_fit", f"{_ENGINE}:compile_search"]
_waiting: dict[Callable[[], None], None] = {}

if sys.platform == "win32":
    from platformdirs import user_cache_dir

    # Otherwise numba tries the installation's own folder first, with a temporary file. If that
    # is read-only, Python 3.11 on Windows goes on trying other names for hours.
    os.environ.setdefault("NUMBA_CACHE_DIR", user_cache_dir("gmmstudio", appauthor=False))


def on_first_compile(callback: Callable[[], None]) -> None:
    """Call this once, on whichever thread first finds a kernel missing from the cache."""
    _waiting[callback] = None


def forget(callback: Callable[[], None]) -> None:
    _waiting.pop(callback, None)


def add_ahead(function: str) -> None:
    """Have `compile_ahead` call this "module:function" too, which calls kernels on small arrays."""
    _ahead.insert(-1, function)


def cache_missed() -> None:
    while _waiting:
        callback, _ = _waiting.popitem()
        callback()


def compile_ahead() -> None:
    """numba compiles on one core, so another process fills the cache with what comes later."""
    import subprocess  # here, since `info` loads this module and has no time to spare

    from gmmstudio.support.parallel import thread_count

    if thread_count() > 1 and not getattr(sys, "frozen", False):
        nowhere = subprocess.DEVNULL
        command = [sys.executable, "-P", "-c", _COMPILE_AHEAD, " ".join(_ahead), *sys.path]
        child = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
        atexit.register(child.wait)
        atexit.register(child.kill)
