"""From stored values to features: Lab for color, and a fixed linear scale for all else."""

from collections.abc import Sequence
from functools import cache
from threading import Thread

import cv2
import numpy as np
from msgspec.structs import replace

from gmmstudio.image.io.raster import Raster, full_range
from gmmstudio.image.io.source import ImageSource
from gmmstudio.image.numerics import BYTE_MAX
from gmmstudio.image.recipe import Scale
from gmmstudio.support.arrays import Array, even_sample
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task

SPAN = 100.0
"""A feature's range from black to white, as for Lab's L."""
SAMPLE_SIZE = 50_000
OUTLYING_SHARE = 0.0005
"""At each end of a channel's range: hot and dead pixels do not set the scale."""
GRAY_TOLERANCE = 2 / BYTE_MAX
"""A share of white: how far apart R, G and B may be in a gray picture that was compressed."""
MAX_FEATURE = 1e6
"""A wild value would overflow when squared."""
_WHITES = {"8-bit": BYTE_MAX, "16-bit": np.iinfo(np.uint16).max, "floating-point": 1}


def sample_positions(raster: Raster, count: int) -> Array:
    """Flat indices of up to `count` valid pixels, spread evenly and the same on every call."""
    valid = None if raster.alpha is None else raster.alpha.ravel()
    size = raster.values.shape[0] * raster.values.shape[1]
    if valid is None:
        return even_sample(size, count)
    positions = even_sample(size, count * size // max(1, np.count_nonzero(valid)))
    return np.asarray(positions[valid[positions] > 0][:count])


def stored_sample(raster: Raster, count: int = SAMPLE_SIZE) -> Array:
    """(n, channels) stored values of valid pixels."""
    return raster.at(sample_positions(raster, count))


def value_range(sample: Array) -> tuple[Array, Array]:
    """Each channel's low and high value, which always differ."""
    sample = sample.astype(np.float64)
    lows, highs = np.quantile(sample, [OUTLYING_SHARE, 1 - OUTLYING_SHARE], axis=0)
    flat = highs <= lows
    lows, highs = np.where(flat, sample.min(0), lows), np.where(flat, sample.max(0), highs)
    return lows, np.where(highs > lows, highs, lows + np.maximum(np.abs(lows), 1))


def white_of(sample: Array) -> float:
    """For RGB: the type's full range, or that of the camera whose values it holds."""
    top = float(sample.max(initial=0))
    if sample.dtype.kind == "f":
        return max(1.0, top)
    return float(max(BYTE_MAX, 2 ** int(top).bit_length() - 1))


def is_gray(sample: Array) -> bool:
    red, green, blue = sample.astype(np.float32).T
    apart = np.maximum(np.abs(red - green), np.abs(green - blue))
    return bool(apart.max(initial=0) <= GRAY_TOLERANCE * white_of(sample))


def learn_scale(
    pages: Sequence[tuple[ImageSource, int]], task: Task, channels: Sequence[str] = ()
) -> Scale:
    """The scale for a new model, of some channels or all. Each page has yet to pass `scale_for`."""
    first, own_names = pages[0][0].header, names_of(pages[0][0])
    asked = dict(zip(_find_channels(channels, pages[0][0]), channels, strict=True))
    if first.is_rgb and len(asked) == 3:
        asked = {}
    chosen = tuple(asked.values())
    names = tuple(own_names[index] for index in asked) or first.channel_names
    count = SAMPLE_SIZE // len(pages)
    samples = []
    for index, (source, page) in enumerate(pages):
        task.report(index / len(pages), f"Reading {source.path.name}")
        picked = _picked(chosen, names, source)
        if source.header.depth == first.depth and (
            picked or source.header.channels == first.channels
        ):
            sample = stored_sample(source.page(page), count)
            samples.append(sample[:, picked] if picked else sample)
    sample = np.concatenate(samples)
    if len(sample) == 0:
        raise InputError(
            "every pixel is transparent or missing. Choose another image.", pages[0][0].path
        )
    is_rgb = first.is_rgb and not chosen
    if is_rgb and not is_gray(sample):
        white = white_of(sample)
        levels = 4095 if sample.dtype.kind == "f" else white
        return Scale(True, first.depth, (0.0,) * 3, (white,) * 3, SPAN / levels)
    if is_rgb:
        sample, names = sample[:, 1:2], ()
    lows, highs = value_range(sample)
    step = min(_step(values, span) for values, span in zip(sample.T, highs - lows, strict=True))
    return Scale(
        False, first.depth, (*lows.tolist(),), (*highs.tolist(),), step, chosen, (*asked,), names
    )


def _find_channels(wanted: Sequence[str], source: ImageSource) -> tuple[int, ...]:
    """A name comes before a number, since a channel may be called 488."""
    names, found = names_of(source), []
    for text in wanted:
        matches = [i for i, name in enumerate(names) if name.casefold() == text.casefold()]
        matches = matches or [i for i in range(len(names)) if text == str(i + 1)]
        if len(matches) != 1:
            listed = ", ".join(f"{number} ({name})" for number, name in enumerate(names, 1))
            problem = "several channels" if matches else "no channel"
            raise InputError(f"has {problem} {text!r}. Its channels are {listed}.", source.path)
        found += matches
    return tuple(found)


def _picked(chosen: Sequence[str], names: Sequence[str], source: ImageSource) -> tuple[int, ...]:
    """The chosen channels. Else, in a file with the same names in another order, that order."""
    own = source.header.channel_names
    is_reordered = own != tuple(names) and sorted(own) == sorted(names) == sorted(set(names))
    if is_reordered and not chosen:
        return tuple(map(own.index, names))
    return _find_channels(chosen, source)


def _step(values: Array, span: float) -> float:
    """Values that were widened from fewer bits keep their gaps, up to those of 8 bits."""
    gap = np.diff(np.unique(values).astype(np.float64)).min(initial=span / BYTE_MAX)
    return float(SPAN * max(gap / span, 1e-5))


def scale_for(scale: Scale, source: ImageSource, page: int) -> Scale:
    """A model's scale in a file's own stored units; refuses a file that does not suit it."""
    header = source.header
    if picked := _picked(scale.chosen, scale.names, source):
        scale, suits = replace(scale, picked=picked), True
    elif scale.channels == 1 and header.is_rgb:
        suits = is_gray(stored_sample(source.page(page)))
    else:
        suits = (scale.channels, scale.lab) == (header.channels, header.is_rgb)
    if not suits:
        raise InputError(
            f"is {_described(header.channels, header.is_rgb)}, and the model is "
            f"for {_described(scale.channels, scale.lab)} images. Fit a model on such a file.",
            source.path,
        )
    if scale.depth == header.depth:
        return scale
    # Color has a conventional white at every depth. Measured intensities do not.
    if scale.lab and scale.highs[0] == _WHITES.get(scale.depth) and header.depth in _WHITES:
        white = full_range(header.dtype)
        # A camera's 10 to 14 bits in a 16-bit file would pass for a black picture.
        if white / 4 < white_of(stored_sample(source.page(page))) <= 2 * white:
            return replace(scale, depth=header.depth, highs=(white,) * 3)
    raise InputError(
        f"is {header.depth}, and the model is for {scale.depth} images, so their "
        "intensities cannot be compared. Convert the file, or fit a model on such a file.",
        source.path,
    )


def _described(channels: int, is_rgb: bool) -> str:
    return "color" if is_rgb else "gray" if channels == 1 else f"{channels}-channel"


def channel_names(channels: int, is_rgb: bool) -> tuple[str, ...]:
    """The names of the channels as they are stored."""
    if is_rgb:
        return ("red", "green", "blue")
    return ("intensity",) if channels == 1 else tuple(f"channel {i + 1}" for i in range(channels))


def names_of(source: ImageSource) -> tuple[str, ...]:
    """The names of a file's channels: its own, or else the usual ones."""
    header = source.header
    return header.channel_names or channel_names(header.channels, header.is_rgb)


def scaled_names(scale: Scale) -> tuple[str, ...]:
    return ("L", "a", "b") if scale.lab else scale.names or channel_names(scale.channels, False)


def to_features(stored: Array, scale: Scale) -> Array:
    """(..., stored channels) to float32 (..., scale.channels)."""
    if stored.size == 0:
        return np.empty((*stored.shape[:-1], scale.channels), np.float32)
    if scale.lab:
        linear = _linear_light(stored if stored.ndim == 3 else stored[None], scale.highs[0])
        # OpenCV's own sRGB path interpolates in a coarse table, which would lose 16-bit depth.
        return cv2.cvtColor(linear, cv2.COLOR_LRGB2Lab, dst=linear).reshape(stored.shape)
    if scale.picked:
        stored = stored.take(scale.picked, axis=-1)
    elif stored.shape[-1] != scale.channels:
        stored = stored[..., 1:2]  # gray that is stored as RGB
    exact = np.result_type(stored, np.float32)
    values = np.subtract(stored, np.array(scale.lows, exact), dtype=exact)
    with np.errstate(over="ignore"):
        values *= (SPAN / np.subtract(scale.highs, scale.lows)).astype(exact)
    return np.asarray(values.clip(-MAX_FEATURE, MAX_FEATURE, out=values), np.float32)


def prepare(scale: Scale) -> None:
    """OpenCV takes 60 ms to build its tables for Lab, which can pass while a page is decoded."""
    if scale.lab:
        _start_building_tables()


@cache
def _start_building_tables() -> None:
    Thread(target=cv2.cvtColor, args=(np.zeros((1, 1, 3), np.float32), cv2.COLOR_LRGB2Lab)).start()


def _linear_light(rgb: Array, white: float) -> Array:
    if rgb.dtype == np.uint8:
        return cv2.LUT(rgb, _decoding_table(rgb.dtype, white))
    if rgb.dtype == np.uint16:
        return _decoding_table(rgb.dtype, white).take(rgb)
    return _decode_srgb(rgb / white)


@cache
def _decoding_table(dtype: np.dtype[np.generic], white: float) -> Array:
    return _decode_srgb(np.arange(full_range(dtype) + 1) / white)


def _decode_srgb(encoded: Array) -> Array:
    encoded = encoded.clip(0, 1)
    linear = np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    return np.ascontiguousarray(linear, np.float32)
