"""Read a file's planes along other axes than those that it names."""

import math
import re
from dataclasses import replace

import numpy as np

from gmmstudio.image.io.raster import Header, Raster
from gmmstudio.support.arrays import Array
from gmmstudio.support.errors import InputError

UNNAMED = "QI"  # tifffile's letters for an axis that the file does not name


def volumes_of(header: Header) -> list[list[int]]:
    """The pages through which objects are connected: those that differ only in Z."""
    letters, pages = [letter for letter, _ in header.page_axes], np.arange(header.pages)
    if "Z" not in letters:
        return list(pages[:, None].tolist())
    pages = np.moveaxis(pages.reshape([n for _, n in header.page_axes]), letters.index("Z"), -1)
    return list(pages.reshape(-1, pages.shape[-1]).tolist())


def frame_of(header: Header, page: int) -> int | None:
    """The page's time, from 1, in a time series."""
    letters = [letter for letter, _ in header.page_axes]
    if "T" not in letters:
        return None
    return int(np.unravel_index(page, [n for _, n in header.page_axes])[letters.index("T")]) + 1


def stored_axes(header: Header) -> list[tuple[str, int]]:
    """The axes besides Y and X, in the file's order."""
    axes = list(header.page_axes)
    if header.channels > 1:
        axes.insert(_channel_place(header), ("C", header.channels))
    return axes


def with_axes(header: Header, text: str) -> Header:
    """`text` is as ZYX, or as TC2YX with sizes. Channels that it does not mention stay channels."""
    if not re.fullmatch("([TZCSP][0-9]*)*YX[CS]?", text.upper()):
        raise InputError(
            f"cannot have the axes {text}. Give letters of T, Z, C and P, and then YX."
        )
    wanted = re.findall(r"([TZCP])(\d*)", text.upper().replace("S", "C"))
    letters, own = [letter for letter, _ in wanted], stored_axes(header)
    if not own:  # a folder of stacks may hold a single picture
        return header
    keeps_channels = "C" not in letters and header.channels > 1 and len(wanted) != len(own)
    planes: Array = np.arange(header.pages * (1 if keeps_channels else header.channels))
    if keeps_channels:
        own = list(header.page_axes)
    elif header.channels > 1:
        planes = planes.reshape([*(size for _, size in header.page_axes), header.channels])
        planes = np.moveaxis(planes, -1, _channel_place(header)).ravel()
    sizes = _sizes([int(size or 0) for _, size in wanted], [size for _, size in own])
    if sizes is None or len(set(letters)) < len(letters):
        shape = " x ".join(str(size) for _, size in stored_axes(header))
        raise InputError(
            f"has {shape} planes, which the axes {text} do not fit. Give one letter for each of "
            "those numbers and then YX, or give sizes, as in ZC2YX."
        )
    axes = tuple((a, size) for a, size in zip(letters, sizes, strict=True) if a != "C" and size > 1)
    if keeps_channels:
        return replace(header, page_axes=axes)
    planes = planes.reshape(sizes)
    planes = np.moveaxis(planes, letters.index("C"), -1) if "C" in letters else planes[..., None]
    planes = planes.reshape(-1, planes.shape[-1])
    if np.array_equal(planes, np.arange(planes.size).reshape(header.pages, -1)):
        return replace(header, page_axes=axes)
    pages, channels = np.divmod(planes, header.channels)

    def decode(page: int) -> Raster:
        rasters = {index: header.decode(index) for index in set(pages[page].tolist())}
        places = zip(pages[page].tolist(), channels[page].tolist(), strict=True)
        values = np.stack([rasters[index].values[..., channel] for index, channel in places], -1)
        alphas = [raster.alpha for raster in rasters.values() if raster.alpha is not None]
        return Raster(values, np.min(alphas, axis=0) if alphas else None)

    return replace(
        header,
        pages=len(planes),
        channels=planes.shape[1],
        page_axes=axes,
        is_rgb=False,
        decode=decode,
        pixel_sizes=[header.pixel_sizes[row[0]] for row in pages] if header.pixel_sizes else (),
        channel_names=(),
        channel_colors=(),
    )


def _channel_place(header: Header) -> int:
    return len(header.page_axes) - header.axes_after_channels


def _sizes(given: list[int], own: list[int]) -> list[int] | None:
    """The file's own, or those that are given (not 0), of which one may be left to follow."""
    if not any(given) and len(given) == len(own):
        return own
    rest = math.prod(own) // math.prod(size or 1 for size in given)
    sizes = [size or rest for size in given]
    return sizes if given.count(0) <= 1 and math.prod(sizes) == math.prod(own) else None
