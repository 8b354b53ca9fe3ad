"""An opened image: its header at once, its pages on demand."""

import logging
import math
import weakref
from collections.abc import Callable, Container, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar, cast

import numpy as np
from cachetools import LRUCache
from PIL.Image import DecompressionBombError

from gmmstudio.image.io import photos, tiff
from gmmstudio.image.io.axes import UNNAMED, with_axes
from gmmstudio.image.io.raster import Header, PixelSize, Raster, is_opacity, to_raster
from gmmstudio.image.options import (
    MAX_CHANNELS,
    MAX_PAGE_BYTES,
    MAX_PAGES,
    MAX_PIXELS,
    MAX_SIDE,
    ImageOptions,
)
from gmmstudio.support.arrays import Array
from gmmstudio.support.checksums import Stamp, stamp_of
from gmmstudio.support.errors import InputError, unreadable
from gmmstudio.support.notices import option

Value = TypeVar("Value")

KEPT_BYTES = 256 * 2**20
"""The cache's room for decoded pages, over all sources."""
KEPT_PAGES = 32
"""Over all sources: so many decoded pages at most, and the features of as many."""
_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

# Their warnings are for programmers; what matters to the user is raised.
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


def _size(raster: Raster) -> int:
    """In the cache. The latest page is kept whatever its size, and small ones are not free."""
    return min(max(raster.values.nbytes, KEPT_BYTES // KEPT_PAGES), KEPT_BYTES)


# By a source's token and a page's index.
_rasters: LRUCache[tuple[object, int], Raster] = LRUCache(KEPT_BYTES, _size)
_memos: LRUCache[tuple[object, int], dict[Hashable, Any]] = LRUCache(KEPT_PAGES)
_lock = Lock()


class ImageSource:
    """An image file or array. Threads may share one."""

    def __init__(
        self, path: Path, header: Header, options: ImageOptions, stamp: Stamp | None = None
    ) -> None:
        self.path, self.stamp = path, stamp
        self.stored_header = header
        with read_errors(path):
            self.header = header = with_axes(header, options.axes) if options.axes else header
        self.shape = (header.height, header.width)
        self.pages = header.pages
        self.pixel_size = self.pixel_size_under(options)
        self._token = object()
        weakref.finalize(self, _forget_closed, self._token)
        self._decoding = Lock()
        _check_limits(path, header)

    def reopened(self, options: ImageOptions) -> "ImageSource":
        """Under other axes."""
        return ImageSource(self.path, self.stored_header, options, self.stamp)

    def pixel_size_under(self, options: ImageOptions, page: int = 0) -> PixelSize | None:
        own = self.header.pixel_sizes[page] if self.header.pixel_sizes else None
        if options.pixel_size is None:
            return own
        step = own.in_unit(options.unit).z if own else None
        return PixelSize(options.pixel_size, options.pixel_size, options.unit, step)

    def describe(self) -> dict[str, object]:
        header = self.header
        facts: dict[str, object] = {
            "kind": "image",
            "width": header.width,
            "height": header.height,
            "channels": header.channels,
            "pages": header.pages,
            "depth": header.depth,
        }
        size = asdict(self.pixel_size) if self.pixel_size else {}
        known = {
            "pixel_size": {name: value for name, value in size.items() if value is not None},
            "axes": {axis: count for axis, count in header.page_axes if axis in "TZ"},
            "channel_names": list(header.channel_names),
        }
        return facts | {name: value for name, value in known.items() if value}

    def page(self, index: int) -> Raster:
        with self._decoding:
            with _lock:
                raster = _rasters.get((self._token, index))
            if raster is None:
                with read_errors(self.path):
                    raster = self.header.decode(index)
                if raster.values.shape != (*self.shape, self.header.channels):
                    raise InputError("has changed or is damaged. Open it again.", self.path)
                with _lock:
                    _rasters[self._token, index] = raster
            return raster

    def memo(self, page: int, key: Hashable, make: Callable[[], Value]) -> Value:
        """Something that is computed from a page, and kept with it."""
        with _lock:
            memo = _memos.setdefault((self._token, page), {})
        if key not in memo:
            memo[key] = make()
        return cast(Value, memo[key])

    def forget(self, pages: Container[int]) -> None:
        """Free these pages, such as those that a pass through a stack has left behind."""
        _forget(self._token, pages)


def _forget(token: object, pages: Container[int]) -> None:
    with _lock:
        for cache in (_rasters, _memos):
            for key in [k for k in cache if k[0] is token and k[1] in pages]:
                del cache[key]


def _forget_closed(token: object) -> None:
    if not _lock.locked():  # garbage may be collected on the thread that holds it
        _forget(token, range(MAX_PAGES))


def axes_question(source: ImageSource) -> InputError | None:
    """Why its objects cannot be counted yet, if so."""
    unnamed = [size for letter, size in source.header.page_axes if letter in UNNAMED]
    if not unnamed:
        return None
    return InputError(
        f"does not say what its {math.prod(unnamed):,} pages are. Set "
        f"{option('--axes', 'Pages are')} to ZYX for slices, TYX for time, CYX for channels, or "
        "PYX for separate pictures.",
        source.path,
    )


def open_image(path: Path, options: ImageOptions) -> ImageSource:
    with read_errors(path):
        stamp = stamp_of(path)
        with path.open("rb") as file:
            is_tiff = file.read(4) in _TIFF_MAGIC
        header = tiff.read_header(path) if is_tiff else photos.read_header(path)
    return ImageSource(path, header, options, stamp)


def image_from_array(array: Array, options: ImageOptions) -> ImageSource:
    """(h, w) is gray, and (h, w, 3) RGB. A fourth channel may be opacity; more are channels."""
    array = np.asarray(array)
    is_stack = bool(options.axes and options.axes.upper().endswith("YX") and array.ndim > 2)
    if not (array.ndim in (2, 3) or is_stack) or array.dtype.kind not in "biuf" or array.size == 0:
        raise InputError(
            "An image array holds numbers, as (height, width[, channels]). Give axes for a stack."
        )
    if array.dtype.kind == "i" and array.dtype.itemsize == 8:
        narrowest = np.result_type(*(np.min_scalar_type(v) for v in (array.min(), array.max())))
        array = array.astype(narrowest)
    if is_stack:
        planes = array.reshape(-1, *array.shape[-2:]).copy()
        header = Header(
            height=planes.shape[1],
            width=planes.shape[2],
            channels=1,
            pages=len(planes),
            page_axes=tuple(("Q", size) for size in array.shape[:-2]),
            dtype=to_raster(planes[0]).values.dtype,
            is_rgb=False,
            decode=lambda page: to_raster(planes[page]),
        )
        return ImageSource(Path("image"), header, options)
    has_alpha = array.shape[2:] == (4,) and is_opacity(array[..., 3])
    raster = (
        to_raster(array[..., :3], array[..., 3].copy()) if has_alpha else to_raster(array.copy())
    )
    height, width, channels = raster.values.shape
    header = Header(
        height=height,
        width=width,
        channels=channels,
        dtype=raster.values.dtype,
        is_rgb=channels == 3,
        decode=lambda page: raster,
    )
    return ImageSource(Path("image"), header, options)


@contextmanager
def read_errors(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises into a message that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(error.cause, path) from error
    except MemoryError as error:
        raise InputError("does not fit in memory. Crop it or scale it down.", path) from error
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise unreadable(path, error) from error
        if isinstance(error, DecompressionBombError):
            problem = "is larger than Pillow allows in its format. Save it as PNG or RGB TIFF."
        else:
            cause = " ".join(str(error).split())
            problem = f"is damaged or incomplete ({cause}). Copy or export it again."
        raise InputError(problem, path) from error


def _check_limits(path: Path, header: Header) -> None:
    pixels = header.height * header.width
    if pixels == 0:
        raise InputError("has no pixels. Export it again.", path)
    for count, limit, what in (
        (pixels, MAX_PIXELS, "pixels in a page"),
        (max(header.height, header.width), MAX_SIDE, "pixels on a side"),
        (header.pages, MAX_PAGES, "pages"),
        (header.channels, MAX_CHANNELS, "channels"),
        (pixels * header.channels * header.dtype.itemsize, MAX_PAGE_BYTES, "bytes in a page"),
    ):
        if count > limit:
            raise InputError(
                f"has {count:,} {what}, and the limit is {limit:,}. Split it or scale it down.",
                path,
            )
