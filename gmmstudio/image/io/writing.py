"""Write pages of labels or colors as PNG or TIFF, atomically."""

import math
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gmmstudio.image.io.raster import Header
from gmmstudio.image.io.source import ImageSource
from gmmstudio.image.options import METERS, ImageOptions
from gmmstudio.support.arrays import Array
from gmmstudio.support.atomic import replacing
from gmmstudio.support.errors import InputError

TIFF_SUFFIXES = (".tif", ".tiff")
_CLASSIC_TIFF_BYTES = 2**31
_FAST = 1
"""The level of deflate: several times quicker than the default, for files a little larger."""


def write_pages(
    path: Path,
    pages: Iterator[Array],
    source: ImageSource,
    options: ImageOptions,
    palette: Array | None = None,
) -> None:
    """A TIFF if the name says so, and else a PNG. A page is (h, w) numbers or (h, w, 4) bytes."""
    first = next(pages)
    if path.suffix.lower() in TIFF_SUFFIXES:
        _write_tiff(path, first, pages, source, options, palette)
        return
    if source.pages > 1:
        raise InputError("a PNG holds one page. End the name with .tif instead.", path)
    with replacing(path, durable=False) as draft:
        if first.ndim == 3:
            import imagecodecs  # Pillow tries every filter on every row, at twice the cost

            # Its own buffer would be copied under the interpreter's lock, which stalls a window.
            room: Any = np.empty(first.nbytes * 9 // 8 + len(first) + 4096, np.uint8)
            encoded = imagecodecs.png_encode(
                first, level=_FAST, strategy=zlib.Z_RLE, filter=imagecodecs.PNG.FILTER.SUB, out=room
            )
            draft.write_bytes(encoded)
            return
        image = Image.fromarray(first)
        if palette is not None and first.dtype == np.uint8:
            image.putpalette(palette[:256].tobytes())
        image.save(draft, "PNG", compress_level=_FAST, compress_type=zlib.Z_RLE, bits=8)


def tiff_options(
    source: ImageSource, measuring: ImageOptions, page: tuple[int, ...], axes: str, item_bytes: int
) -> dict[str, Any]:
    """For `tifffile.imwrite`: pages of this shape and these axes, placed as the source's are."""
    outer = _ome_axes(source.header)
    shape = (*outer.values(), *page)
    metadata: dict[str, object] = {"axes": "".join(outer) + axes}
    large = math.prod(shape) * item_bytes > _CLASSIC_TIFF_BYTES
    options = {"shape": shape, "ome": True, "bigtiff": large, "metadata": metadata}
    options["extratags"] = source.header.geo_tags
    pixel_size, *others = {source.pixel_size_under(measuring, i) for i in range(source.pages)}
    if pixel_size and not others:
        x, y, unit = pixel_size.x, pixel_size.y, pixel_size.unit
        metadata.update(PhysicalSizeX=x, PhysicalSizeY=y)
        metadata.update(PhysicalSizeXUnit=unit, PhysicalSizeYUnit=unit)
        if pixel_size.z:
            metadata.update(PhysicalSizeZ=pixel_size.z, PhysicalSizeZUnit=unit)
        per_centimeter = tuple(METERS["cm"] / METERS[unit] / side for side in (x, y))
        if all(1e-9 < count < 1e9 for count in per_centimeter):  # what the tags can hold
            options.update(resolution=per_centimeter, resolutionunit="CENTIMETER")
    return options


def _ome_axes(header: Header) -> dict[str, int]:
    """OME knows only time and depth, so any other axis joins the outer of those."""
    axes = dict(header.page_axes)
    if axes.keys() <= {"T", "Z"} and math.prod(axes.values()) == header.pages:
        return axes
    if axes and header.page_axes[-1][0] == "Z":
        return {"T": header.pages // axes["Z"], "Z": axes["Z"]}
    return {"T" if "T" in axes else "Z": header.pages}


def _write_tiff(
    path: Path,
    first: Array,
    others: Iterator[Array],
    source: ImageSource,
    measuring: ImageOptions,
    palette: Array | None,
) -> None:
    import tifffile

    is_color = first.ndim == 3
    options = tiff_options(
        source, measuring, first.shape, "YXS" if is_color else "YX", first.itemsize
    )
    options["photometric"] = "rgb" if is_color else "minisblack"
    if palette is not None and first.dtype == np.uint8:
        colormap = np.zeros((3, 256), np.uint16)
        colormap[:, : len(palette)] = palette[:256].T.astype(np.uint16) * 257
        options.update(photometric="palette", colormap=colormap)
    with replacing(path, durable=False) as draft:
        tifffile.imwrite(
            draft,
            chain([first], others),
            dtype=first.dtype,
            compression="zlib",
            compressionargs={"level": _FAST},
            **options,
        )
