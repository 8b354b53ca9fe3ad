"""numba's options for this package, and a cache of compiled code that is checked before use."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

import numba
from llvmlite.binding import get_host_cpu_features
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from gmmstudio.support.first_compile import cache_missed

REGISTER_DOUBLES = 4
with suppress(RuntimeError):  # LLVM cannot list every processor's features
    REGISTER_DOUBLES = 8 if get_host_cpu_features().get("avx512f") else 4
_KERNEL = Path(__file__).parents[1] / "mixture" / "kernel"
# Not fastmath=True, which assumes that NaN and infinity never occur.
_OPTIONS = {
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def for_python(function: Callable[..., Any]) -> Any:
    dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
    with suppress(RuntimeError):  # no folder is writable: compile in every process
        dispatcher._cache = _PackageCache(function)
    return dispatcher


def for_compiled_callers(function: Callable[..., Any], allocates: bool) -> None:
    register_jitable(_nrt=allocates, **_OPTIONS)(function)


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Whatever is damaged counts as absent, so it is compiled and written again."""

    def save(self, key: object, data: object) -> None:
        code = self._dump(data)
        super().save(key, (self._seal(key, code), code))

    def load(self, key: object) -> object:
        with suppress(Exception):  # unpickling damaged bytes can raise anything
            seal, code = super().load(key) or (None, b"")
            if seal == self._seal(key, code):
                return pickle.loads(code)
        return None

    def _load_index(self) -> object:
        with suppress(Exception):
            return super()._load_index()
        return {}

    def _seal(self, key: object, code: bytes) -> object:
        """LLVM aborts on damaged code, and after a failed write the index names older code."""
        return key, self._version, self._source_stamp, crc32(code)


class _PackageCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: object, target_context: object) -> object:
        """numba would first load all that compiling needs, which is half of a short run's time."""
        rtsys.initialize(target_context)
        if (loaded := self._load_overload(signature, target_context)) is None:
            cache_missed()
        return loaded

    def save_overload(self, signature: object, data: object) -> None:
        with suppress(OSError):  # such as a full disk, which only means compiling again next time
            self._save_overload(signature, data)

    def _index_key(self, signature: object, codegen: object) -> tuple[object, ...]:
        """numba's key lacks the vector width, and misses edits to a callee in another file."""
        in_kernel = self._py_func.__module__.startswith("gmmstudio.mixture.kernel.")
        callees = _checksum(_KERNEL, "*.py" if in_kernel else "simd.py")
        return (*super()._index_key(signature, codegen), REGISTER_DOUBLES, callees)


@cache
def _checksum(folder: Path, pattern: str) -> int:
    return crc32(b"".join(path.read_bytes() for path in sorted(folder.glob(pattern))))
