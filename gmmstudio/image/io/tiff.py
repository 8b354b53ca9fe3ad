"""TIFF in its scientific forms: stacks, hyperstacks, OME, any depth and any number of channels."""

import math
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from gmmstudio.image.io import photos
from gmmstudio.image.io import tiff_metadata as metadata
from gmmstudio.image.io.raster import (
    Header,
    PixelSize,
    Raster,
    full_range,
    is_opacity,
    to_bytes,
    to_raster,
    upright_shape,
)
from gmmstudio.image.options import MAX_CHANNELS, MAX_PAGE_BYTES, MAX_PAGES
from gmmstudio.support.arrays import Array
from gmmstudio.support.errors import InputError

# Values of tags, from the TIFF 6.0 specification.
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _PALETTE, _INKS, _YCBCR, _LAB = 0, 1, 2, 3, 5, 6, 8
_NOT_ALPHA, _PREMULTIPLIED = 0, 1
_JPEG = 7
# The small pictures that slide scanners add.
_SIDE_PICTURES = re.compile(r"(thumbnail|label|macro|overview)( image)?", re.IGNORECASE)


class _Plane(NamedTuple):
    """Where a stored image is."""

    directory: int
    samples: int | None = None
    """For bare samples, which share the directory of the first of their series."""


def read_header(path: Path) -> Header:
    import tifffile

    with tifffile.TiffFile(path) as file:
        ome = file.ome_metadata or ""
    # Each file of a set is read alone: tifffile would open all that the OME text names.
    with tifffile.TiffFile(path, is_ome=False if _names_other_files(ome, path) else None) as file:
        if not 0 < len(file.pages) <= MAX_PAGES:
            raise InputError(f"has {len(file.pages):,} pages; 1 to {MAX_PAGES:,} can be read.")
        _check_complete(file)
        pictures = [series for series in file.series if _is_picture(series)] or file.series[:1]
        first = pictures[0].keyframe
        if first.dtype is None or first.dtype.kind not in "biuf" or first.imagedepth > 1:
            raise InputError("holds a kind of sample that cannot be read. Save it as plain TIFF.")
        if len({(series.keyframe.shape, series.keyframe.dtype) for series in pictures}) > 1:
            raise InputError("has pages of different sizes or depths. Save them as separate files.")
        is_plain = pictures[0].axes.endswith(first.axes) or not {*"YX"} <= {*pictures[0].axes}
        header = _stored_header(path, pictures) if is_plain else _declared_header(path, pictures)

        described = dict(zip(map(id, file.series), metadata.ome_images(ome), strict=False))
        sizes: list[PixelSize | None] = []
        for series in pictures:
            size = metadata.pixel_size(series.keyframe, described.get(id(series)))
            if size and _orientation(first) > 4:
                size = replace(size, x=size.y, y=size.x)
            size = size.in_unit(sizes[0].unit) if size and sizes and sizes[0] else size
            sizes += [size] * (header.pages if len(pictures) == 1 else len(_series_pages(series)))
        names = metadata.channel_names(first, described.get(id(pictures[0])), header.channels)
        return replace(
            header,
            pixel_sizes=sizes,
            axes_after_channels=_axes_after_channels(pictures[0], header),
            channel_names=names,
            channel_colors=metadata.channel_colors(
                first, described.get(id(pictures[0])), header.channels
            ),
            calibration=metadata.calibration(first),
            geo_tags=metadata.geo_tags(first) if _orientation(first) == 1 else (),
        )


def _is_picture(series: Any) -> bool:
    frame = series.keyframe
    return not (frame.is_reduced or frame.is_mask or _SIDE_PICTURES.fullmatch(series.name))


def _stored_header(path: Path, pictures: list[Any]) -> Header:
    """Each stored image is a page, or one channel of a page."""
    first = pictures[0].keyframe
    pages = [page for series in pictures for page in _series_pages(series)]
    if len({len(planes) for planes in pages}) > 1:
        raise InputError("holds images with different channels. Save them as separate files.")
    masks = [
        _Plane(page.offset)
        for series in first.parent.series
        if series.keyframe.is_mask and series.keyframe.shaped[2:4] == first.shaped[2:4]
        for page in series
    ]
    # tifffile calls any four channels RGBA, unless it is told otherwise.
    is_guess = pictures[0].kind == "shaped" and (first.photometric, first.samplesperpixel) == (
        _RGB,
        4,
    )
    alpha = _alpha_index(first)
    if alpha and is_guess and first.nbytes <= MAX_PAGE_BYTES:
        alpha = alpha if is_opacity(_read_plane(first.parent, pages[0][0])[0][..., 3]) else None
    channels = (first.samplesperpixel - (alpha is not None)) * len(pages[0])
    height, width = upright_shape(first.imagelength, first.imagewidth, _orientation(first))
    axes = _outer_axes(pictures[0])
    if math.prod(count for _, count in axes) * len(pictures) != len(pages):
        axes = (("Q", len(pages)),)
    elif len(pictures) > 1:
        axes = (("P", len(pictures)), *axes)
    header = Header(
        height=height,
        width=width,
        channels=channels,
        pages=len(pages),
        page_axes=axes,
        dtype=np.dtype("uint8" if first.dtype == bool else first.dtype.name),
        is_rgb=channels == 3 and first.photometric in (_RGB, _YCBCR),
        decode=partial(_decode, path, pages, masks if len(masks) == len(pages) else [], alpha),
    )
    in_bytes = replace(header, channels=3, is_rgb=True, dtype=np.dtype("uint8"))
    if _needs_pillow(first):
        return replace(in_bytes, decode=partial(photos.decode, path))
    return in_bytes if _has_palette(first) or first.photometric == _INKS else header


def _declared_header(path: Path, pictures: list[Any]) -> Header:
    """An array that was saved in another order than TIFF's own, with the names of its axes."""
    series = pictures[0]
    if len(pictures) > 1 or series.nbytes > MAX_PAGE_BYTES:
        raise InputError(f"has its axes in the order {series.axes}. Save it with YX last.")
    ranks = [{"Y": 1, "X": 2, "C": 3, "S": 3}.get(axis, 0) for axis in series.axes]
    order, axes = np.argsort(ranks, kind="stable"), _outer_axes(series)
    height, width = (series.shape[series.axes.index(axis)] for axis in "YX")
    outer = [count for _, count in axes]
    channels = series.size // (math.prod(outer) * height * width)
    index, is_bare = series.parent.series.index(series), series.dataoffset is not None

    def decode(page: int) -> Raster:
        import tifffile

        read = partial(tifffile.memmap, mode="r") if is_bare else tifffile.imread
        array = read(path, series=index).transpose(order).reshape(*outer, height, width, channels)
        return to_raster(np.array(array[np.unravel_index(page, outer)] if outer else array))

    return Header(
        height=height,
        width=width,
        channels=channels,
        pages=math.prod(outer),
        page_axes=axes,
        dtype=np.dtype("uint8" if series.dtype == bool else series.dtype.name),
        is_rgb=channels == 3 and series.axes.endswith("YXC"),
        decode=decode,
    )


def _outer_axes(series: Any) -> tuple[tuple[str, int], ...]:
    inner = "YXS" if series.keyframe.samplesperpixel > 1 and "S" in series.axes else "YXSC"
    sizes = zip(series.axes, series.shape, strict=True)
    return tuple((axis, count) for axis, count in sizes if axis not in inner and count > 1)


def _axes_after_channels(series: Any, header: Header) -> int:
    later = re.split("[CS]", series.axes)[1:]
    return sum(letter in "".join(later) for letter, _ in header.page_axes)


def _names_other_files(ome: str, path: Path) -> bool:
    by_name = rf'FileName="{re.escape(path.name)}"[^>]*>([^<]*)'
    own = re.findall(r'\sUUID="([^"]*)"', ome) or re.findall(by_name, ome, re.IGNORECASE)
    return bool(set(re.findall(r"<(?:\w+:)?UUID[^>]*>([^<]*)", ome)) - set(own[:1]))


def _check_complete(file: Any) -> None:
    """tifffile reads a stack that was cut short as a shorter stack."""
    handle, layout = file.filehandle, file.tiff
    promised = (file.imagej_metadata or {}).get("images", 1)
    stored = file.series[0].size // max(1, file.series[0].keyframe.size)
    handle.seek(file.pages.next_page_offset)
    if handle.read(layout.offsetsize) != bytes(layout.offsetsize) or stored < promised:
        raise OSError("some of its pages are missing")


def _series_pages(series: Any) -> list[list[_Plane]]:
    frame = series.keyframe
    count = series.size // max(1, frame.size)
    if count > MAX_PAGES * MAX_CHANNELS:
        raise InputError(f"has {count:,} planes, which is too many. Split it into shorter stacks.")
    if series.dataoffset is not None:
        planes = [_Plane(frame.offset, series.dataoffset + i * frame.nbytes) for i in range(count)]
    elif any(page is None for page in series):
        raise InputError("has planes that are missing or in other files. Save it as one file.")
    else:
        planes = [_Plane(page.offset) for page in series]
    order = np.arange(count).reshape(count, 1)
    outer = series.axes[: series.axes.find("Y")]
    if "C" in outer and frame.samplesperpixel == 1:
        axis = outer.index("C")
        stacked = np.moveaxis(order.reshape(series.shape[: len(outer)]), axis, -1)
        order = stacked.reshape(-1, series.shape[axis])
    return [[planes[index] for index in row] for row in order.tolist()]


def _decode(
    path: Path, pages: list[list[_Plane]], masks: list[_Plane], alpha: int | None, page: int
) -> Raster:
    import tifffile

    with tifffile.TiffFile(path) as file:
        planes, (frame, *_) = zip(*(_read_plane(file, p) for p in pages[page]), strict=True)
        samples, opacity = planes[0] if len(planes) == 1 else np.concatenate(planes, axis=-1), None
        if frame.bitspersample in (2, 4) and not _has_palette(frame):
            samples = samples * (255 // ((1 << frame.bitspersample) - 1))
        if alpha is not None:
            samples, opacity = np.delete(samples, alpha, axis=-1), samples[..., alpha]
            if _PREMULTIPLIED in frame.extrasamples:
                white = full_range(samples.dtype)
                straight = (
                    samples / np.where(opacity > 0, opacity / np.float32(white), 1)[..., None]
                )
                samples = straight.clip(max=white).astype(samples.dtype)
        elif masks:
            opacity = _read_plane(file, masks[page])[0][..., 0] > 0
        elif "GDAL_NODATA" in frame.tags:
            opacity = _has_data(frame, samples)
        profile = frame.iccprofile if frame.photometric != _BLACK_IS_ZERO else None
        if frame.photometric == _INKS:
            inks = Image.frombytes("CMYK", samples.shape[1::-1], to_bytes(samples[..., :4]).data)
            samples, profile = np.array(photos.from_inks(inks, profile).convert("RGB")), None
        elif _has_palette(frame):
            samples = _look_up(np.asarray(frame.colormap), samples)
        elif _is_negative(frame):
            white = 255 if frame.bitspersample in (2, 4) else (1 << frame.bitspersample) - 1
            samples = white - samples if samples.dtype.kind == "u" else samples ^ True
        return to_raster(samples, opacity, orientation=_orientation(frame), profile=profile)


def _has_data(frame: Any, samples: Array) -> Array:
    """A band with no value spoils its pixel. In a photo, though, 0 and 255 are also colors."""
    with np.errstate(over="ignore"):
        present = samples != float(frame.tags.valueof("GDAL_NODATA").replace(",", "."))
    is_photo = frame.photometric in (_RGB, _YCBCR) and samples.dtype == np.uint8
    return np.asarray(present.any(axis=-1) if is_photo else present.all(axis=-1))


def _read_plane(file: Any, plane: _Plane) -> tuple[Array, Any]:
    """One stored image, as (h, w, samples), and its directory."""
    import tifffile

    file.filehandle.seek(plane.directory)
    frame: Any = tifffile.TiffPage(file, index=0)
    if plane.samples is not None:
        file.filehandle.seek(plane.samples)
        stored = file.filehandle.read_array(file.byteorder + frame.dtype.char, frame.size)
    elif np.add(frame.dataoffsets, frame.databytecounts).max() > file.filehandle.size:
        raise OSError("the file is cut short")
    else:
        stored = frame.asarray()
    separate, _, height, width, together = frame.shaped
    samples = np.moveaxis(stored.reshape(separate, height, width, together), 0, -1)
    return np.asarray(samples.reshape(height, width, -1)), frame


def _look_up(colormap: Array, samples: Array) -> Array:
    colors = (colormap.T >> 8 if colormap.max() > 255 else colormap.T).astype(np.uint8)
    return np.asarray(colors.take(samples[..., 0], axis=0))


def _has_palette(frame: Any) -> bool:
    """ImageJ's palettes only tint measured values for display."""
    return bool(frame.photometric == _PALETTE and not frame.parent.is_imagej)


def _is_negative(frame: Any) -> bool:
    """Signed and float samples have no white to count down from, and ImageJ's are measured."""
    has_white = frame.dtype.kind in "bu" and not frame.parent.is_imagej
    return bool(frame.photometric == _WHITE_IS_ZERO and has_white)


def _needs_pillow(frame: Any) -> bool:
    if frame.photometric == _YCBCR:
        return bool(frame.compression != _JPEG)
    return bool(frame.photometric == _LAB)


def _alpha_index(frame: Any) -> int | None:
    first = frame.samplesperpixel - len(frame.extrasamples)
    return next((i for i, use in enumerate(frame.extrasamples, first) if use != _NOT_ALPHA), None)


def _orientation(frame: Any) -> int:
    return int(frame.tags.valueof("Orientation", 1))
