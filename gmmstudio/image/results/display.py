"""Stored values as bytes for the screen. Nothing here reaches features or measurements."""

import colorsys
import re
from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from gmmstudio.image.features.scale import stored_sample, value_range, white_of
from gmmstudio.image.io.axes import volumes_of
from gmmstudio.image.io.raster import Header
from gmmstudio.image.io.source import ImageSource
from gmmstudio.image.numerics import BYTE_MAX
from gmmstudio.model.classes import color_of, rgb_of
from gmmstudio.support.arrays import Array, even_sample

Levels = Mapping[int, tuple[float, float]]
"""By channel, the black and the white point, where the usual ones are 0 and 1."""

CONTRAST_PAGES = 4
SURVEYED_PAGES = 9
MIXED_CHANNELS = 4  # more would add up to white, so each is dimmed
RED, GREEN, BLUE = "#ff0000", "#00ff00", "#0000ff"
STAIN_BLUE, MAGENTA, CYAN, YELLOW = "#2864ff", "#ff00ff", "#00ffff", "#ffff00"
"""Pure blue is too dark to show nuclei."""
STAINS = {
    "dapi|hoechst|405|blue": STAIN_BLUE,
    "gfp|fitc|488|green": GREEN,
    "cy5|6[345]\\d|far.?red": MAGENTA,
    "rfp|cherry|tomato|tritc|cy3|5[5-9]\\d|red": RED,
    "cfp|cyan": CYAN,
    "yfp|yellow": YELLOW,
}


@dataclass(frozen=True, eq=False)
class Contrast:
    """The values that are shown as black and as white, the same on every page."""

    lows: Array
    highs: Array
    colors: tuple[str, ...]
    is_rgb: bool

    def adjusted(self, levels: Levels, colors: Mapping[int, str]) -> "Contrast":
        if not (levels or colors):
            return self
        shares = np.transpose([levels.get(channel, (0, 1)) for channel in range(len(self.lows))])
        lows, highs = self.lows + shares * (self.highs - self.lows)
        own = tuple(colors.get(channel, usual) for channel, usual in enumerate(self.colors))
        return Contrast(lows, highs, own, is_rgb=False)

    def to_rgb(self, stored: Array, channel: int | None = None) -> Array:
        """(h, w, 3) bytes: one channel in gray, or all of them, each in its own tint."""
        if channel is None and self.is_rgb and stored.dtype == np.uint8:
            return stored
        chosen = slice(None) if channel is None else slice(channel, channel + 1)
        shown = stretched(stored[..., chosen], self.lows[chosen], self.highs[chosen])
        if shown.shape[2] == 1:
            return cv2.cvtColor(shown, cv2.COLOR_GRAY2RGB)
        tints = np.array([rgb_of(color) for color in self.colors], np.float32) / BYTE_MAX
        tints /= max(1, len(tints) / MIXED_CHANNELS)
        if len(tints) <= MIXED_CHANNELS:
            return cv2.transform(shown, tints.T)  # several times quicker
        return np.asarray((shown @ tints).clip(0, BYTE_MAX), np.uint8)


def contrast_of(source: ImageSource) -> Contrast:
    def find() -> Contrast:
        header, pages = source.header, even_sample(source.pages, CONTRAST_PAGES)
        zeros, colors = np.zeros(header.channels), channel_colors(header)
        if header.dtype == np.uint8 and (header.is_rgb or header.channels == 1):
            return Contrast(zeros, zeros + BYTE_MAX, colors, header.is_rgb)
        sample = np.concatenate([stored_sample(source.page(int(page))) for page in pages])
        if header.is_rgb or len(sample) == 0:
            return Contrast(zeros, zeros + white_of(sample), colors, header.is_rgb)
        return Contrast(*value_range(sample), colors, is_rgb=False)

    return source.memo(0, "contrast", find)


def stretching_levels(source: ImageSource, page: int) -> Levels:
    """Levels that spread a page's values from black to white. A color picture keeps its hues."""
    usual, sample = contrast_of(source), stored_sample(source.page(page))
    if len(sample) == 0:
        return {}
    ends = np.array(value_range(sample.reshape(-1, 1) if usual.is_rgb else sample))
    lows, highs = ((ends - usual.lows) / (usual.highs - usual.lows)).tolist()
    return dict(enumerate(zip(lows, highs, strict=True)))


def stretched(values: Array, lows: Array, highs: Array) -> Array:
    with np.errstate(over="ignore"):
        scaled = (values - lows.astype(np.float32)) * (BYTE_MAX / (highs - lows)).astype(np.float32)
    return np.asarray(scaled.clip(0, BYTE_MAX).round(), np.uint8)


def channel_colors(header: Header) -> tuple[str, ...]:
    """The file's own, or by the stain that a channel is named for, or else in the usual order."""
    if header.is_rgb or (header.channels == 3 and header.geo_tags):
        return RED, GREEN, BLUE
    if header.channel_colors:
        return header.channel_colors
    colors: list[str | None] = []
    for name in header.channel_names or [""] * header.channels:
        known = (color for stain, color in STAINS.items() if re.search(stain, name, re.IGNORECASE))
        colors.append(next((color for color in known if color not in colors), None))
    usual = (
        (GREEN, MAGENTA)
        if header.channels == 2
        else (STAIN_BLUE, GREEN, RED, MAGENTA, CYAN, YELLOW)
    )
    hues = (colorsys.hsv_to_rgb(i / header.channels, 0.7, 1) for i in range(header.channels))
    spare = [*usual, *map(color_of, hues)]
    unused = (color for color in spare if color not in colors)
    return tuple(color or next(unused) for color in colors)


def telling_page(source: ImageSource) -> int:
    """One that shows something: the slice with the most contrast, at the first such time."""

    def find() -> int:
        volumes = volumes_of(source.header)
        pages = volumes[0] if volumes[0][1:] else range(source.pages)
        tried = [pages[index] for index in even_sample(len(pages), SURVEYED_PAGES)]
        samples = (stored_sample(source.page(page)) for page in tried)
        spreads = np.array([each.std(axis=0).sum() if len(each) else 0 for each in samples])
        return int(tried[np.argmax(spreads if volumes[0][1:] else 2 * spreads >= spreads.max())])

    return source.memo(0, "telling page", find)
