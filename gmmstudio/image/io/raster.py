"""What every reader returns, and the steps that they share."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from gmmstudio.image.options import METERS, LengthUnit
from gmmstudio.image.recipe import Depth
from gmmstudio.support.arrays import Array
from gmmstudio.support.errors import InputError
from gmmstudio.support.parallel import parallel_map

BAND_PIXELS = 1 << 18
"""Pixels worked on at once: few enough that the float copies stay in the processor's cache."""
NO_DATA_MAGNITUDE = 1e30
"""Like NaN, a float this large stands for no value: maps use -3.4e38."""
_SIDEWAYS = (5, 6, 7, 8)


@dataclass(frozen=True)
class PixelSize:
    x: float
    y: float
    unit: LengthUnit
    z: float | None = None
    """The step between slices."""

    def in_unit(self, unit: LengthUnit) -> "PixelSize":
        def converted(side: float) -> float:  # rationals leave stray digits
            return float(f"{side * METERS[self.unit] / METERS[unit]:.7g}")

        return PixelSize(converted(self.x), converted(self.y), unit, self.z and converted(self.z))


def slice_step(size: PixelSize | None) -> float:
    """From one slice to the next, in pixels."""
    return size.z / size.x if size and size.z else 1.0


@dataclass(frozen=True, eq=False)
class Raster:
    """One upright page: (h, w, channels) stored values, with RGB in sRGB."""

    values: Array
    alpha: Array | None = None
    """(h, w) uint8, where 0 marks a pixel that is transparent or has no value."""

    def __getitem__(self, where: tuple[slice, slice]) -> "Raster":
        return Raster(self.values[where], None if self.alpha is None else self.alpha[where])

    def at(self, positions: Array) -> Array:
        """(n, channels) for flat indices."""
        return self.values.reshape(-1, self.values.shape[2]).take(positions, axis=0)


@dataclass(frozen=True, kw_only=True)
class Header:
    """What a file holds, and the function that decodes one page of it."""

    height: int
    width: int
    channels: int
    pages: int = 1
    dtype: np.dtype[np.generic]
    is_rgb: bool
    decode: Callable[[int], Raster]
    pixel_sizes: Sequence[PixelSize | None] = ()
    """One for each page, all in one unit."""
    page_axes: tuple[tuple[str, int], ...] = ()
    """Such as (("T", 4), ("Z", 3)), outermost first. P is separate pictures; see `axes.UNNAMED`."""
    axes_after_channels: int = 0
    """How many of those the file stores within each channel."""
    channel_names: tuple[str, ...] = ()
    channel_colors: tuple[str, ...] = ()
    calibration: tuple[float, ...] | None = ()
    """The coefficients of a polynomial in the stored value. None: a function that is not read."""
    geo_tags: tuple[tuple[Any, ...], ...] = ()

    def calibrated(self, values: Array) -> Array:
        """Stored values as the measured ones that they stand for."""
        if self.calibration is None:
            raise InputError(
                "has an ImageJ calibration that is no polynomial, so its values cannot be "
                "measured. Convert it to 32-bit in ImageJ."
            )
        return np.polyval(self.calibration[::-1], values) if self.calibration else values

    @property
    def depth(self) -> Depth:
        if self.dtype.kind == "f":
            return "floating-point"
        by_size: dict[int, Depth] = {1: "8-bit", 2: "16-bit"}
        return by_size.get(self.dtype.itemsize, "32-bit")


def row_bands(height: int, width: int) -> list[slice]:
    rows = max(1, BAND_PIXELS // width)
    return [slice(top, min(top + rows, height)) for top in range(0, height, rows)]


def full_range(dtype: np.dtype[np.generic]) -> float:
    """The value that stands for white by convention."""
    return float(np.iinfo(dtype.name).max) if dtype.kind in "iu" else 1.0


def is_opacity(samples: Array) -> bool:
    """Whether a fourth channel is alpha, which is mostly clear or solid, and no measurement."""
    solid = np.count_nonzero(samples == full_range(samples.dtype))
    return bool(solid and 4 * solid >= np.count_nonzero(samples))


def upright_shape(height: int, width: int, orientation: int) -> tuple[int, int]:
    return (width, height) if orientation in _SIDEWAYS else (height, width)


def to_raster(
    samples: Array,
    opacity: Array | None = None,
    *,
    orientation: int = 1,
    profile: bytes | None = None,
) -> Raster:
    """From decoded (h, w) or (h, w, n) samples, their (h, w) opacity and EXIF orientation."""
    if samples.dtype == bool:
        samples = samples * np.uint8(255)
    samples = _upright(samples.reshape(*samples.shape[:2], -1), orientation)
    alpha = None if opacity is None else to_bytes(_upright(opacity[..., None], orientation)[..., 0])
    values = np.ascontiguousarray(samples, samples.dtype.newbyteorder("="))
    if values.dtype.kind == "f":
        present = (np.abs(values) < np.float32(NO_DATA_MAGNITUDE)).all(axis=-1)
        if not present.all():
            alpha = present * (np.uint8(255) if alpha is None else alpha)
            values = np.where(present[..., None], values, 0)
    if profile and values.shape[2] == 3 and values.dtype.kind == "u":
        _convert_in_place(values, profile)
    return Raster(values, None if alpha is None or alpha.min() == 255 else alpha)


def to_bytes(alpha: Array) -> Array:
    """Shares of the full range, from 0 to 255. What is not nothing stays above 0."""
    if alpha.dtype == np.uint8:
        return np.ascontiguousarray(alpha)
    opacity = np.nan_to_num(alpha.astype(np.float32) / full_range(alpha.dtype))
    return np.asarray(np.ceil(opacity.clip(0, 1) * 255), np.uint8)


def _upright(samples: Array, orientation: int) -> Array:
    if orientation in _SIDEWAYS:
        import cv2

        quick = samples.dtype == np.uint8 and samples.shape[2] in (3, 4)
        samples = cv2.transpose(samples) if quick else samples.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        samples = samples[:, ::-1]
    return samples[::-1] if orientation in (3, 4, 7, 8) else samples


def _convert_in_place(rgb: Array, profile: bytes) -> None:
    """From an embedded ICC profile to sRGB. A damaged profile is taken as sRGB, as viewers do."""
    if b"sRGB IEC61966" in profile:
        return
    import imagecodecs

    srgb = imagecodecs.cms_profile("srgb")

    def convert(rows: slice) -> None:
        rgb[rows] = imagecodecs.cms_transform(
            rgb[rows], profile, srgb, colorspace="rgb", outcolorspace="rgb"
        )

    with suppress(imagecodecs.CmsError):
        parallel_map(convert, row_bands(*rgb.shape[:2]))
