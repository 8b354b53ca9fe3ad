"""Draw a picture with a model's answer over it, for the window and for exports alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import cv2
import numpy as np

from gmmstudio.image.assignment import PageAssignment, by_bands
from gmmstudio.image.features.picture import Pixels, raster_at
from gmmstudio.image.features.working_grid import WORKING_PIXELS
from gmmstudio.image.io.raster import Raster
from gmmstudio.image.marks import BACKGROUND
from gmmstudio.image.numerics import BYTE_MAX, TINY
from gmmstudio.image.results.display import Contrast, Levels, contrast_of
from gmmstudio.image.spatial.smoothing import outlines
from gmmstudio.model.classes import rgb_of
from gmmstudio.model.model import NO_CLASS, Class
from gmmstudio.support.arrays import Array
from gmmstudio.support.task import Task

View = Literal[
    "blend", "labels", "outlines", "probability", "uncertainty", "means", "picture", "cutout"
]

ANOMALY_COLOR = (BYTE_MAX, 0, 64)
UNSELECTED_OPACITY = 0.3
"""A share of the usual opacity, while other classes are selected."""


@dataclass(frozen=True, kw_only=True)
class Look:
    view: View = "labels"
    opacity: float = 0.5
    channel: int | None = None
    levels: Levels = field(default_factory=dict)
    colors: Mapping[int, str] = field(default_factory=dict)
    """By channel, where it is not the usual one."""
    selected: tuple[int, ...] = ()
    invisible: frozenset[int] = frozenset()
    anomaly_threshold: float | None = None


def palette_of(classes: Sequence[Class]) -> Array:
    """(highest number + 1, 3) bytes, black for no class."""
    palette = np.zeros((max(c.number for c in classes) + 1, 3), np.uint8)
    for each in classes:
        palette[each.number] = rgb_of(each.color)
    return palette


def plain_rgba(stored: Raster, contrast: Contrast, channel: int | None = None) -> Array:
    rgba = cv2.cvtColor(contrast.to_rgb(stored.values, channel), cv2.COLOR_RGB2RGBA)
    if stored.alpha is not None:
        rgba[..., 3] = stored.alpha
    return rgba


def render(
    page: PageAssignment,
    classes: Sequence[Class],
    pixels: Pixels,
    look: Look,
    task: Task,
    under: Array | None = None,
) -> Array:
    """(h, w, 4) bytes. `under` takes the place of the picture itself."""
    contrast = contrast_of(page.source).adjusted(look.levels, look.colors)
    palette = _mean_colors(page, contrast) if look.view == "means" else palette_of(classes)
    palette = cv2.cvtColor(palette[None], cv2.COLOR_RGB2RGBA)[0]
    strengths = _strengths(classes, len(palette), look)
    if look.view not in ("outlines", "means"):
        strengths *= look.opacity
        if (options := page.model.recipe.options).by == "strokes":
            palette[BACKGROUND, :3] = 0  # dimmed, not tinted
            # A cut-out's subject should keep its looks; a micrograph's missed objects should show.
            is_background = np.arange(len(strengths)) == BACKGROUND
            strengths[is_background != (options.reach == "near")] *= look.opacity
    if look.view in ("outlines", "labels", "means"):
        labels = by_bands(lambda band: page.labels_on(band, task), pixels, page.dtype, task)
    if look.view == "outlines":
        labels = np.where(outlines(labels), labels, NO_CLASS)

    bottom, right = pixels.top + pixels.shape[0], pixels.left + pixels.shape[1]
    stored = raster_at(page.source, page.picture.page, pixels.grid)  # outside the regions too
    stored = stored[pixels.top : bottom, pixels.left : right]

    def draw(band: Pixels) -> Array:
        top, left = band.top - pixels.top, band.left - pixels.left
        where = np.s_[top : top + band.shape[0], left : left + band.shape[1]]
        base = plain_rgba(stored[where], contrast, look.channel) if under is None else under[where]
        if look.view in ("outlines", "labels", "means"):
            colors = palette.view(np.uint32).take(labels[where]).view(np.uint8).reshape(base.shape)
            base = _mixed(base, colors, strengths.take(labels[where]))
        elif look.view != "picture":
            base = _mixed(base, *_soft_layer(page, band, palette, strengths, look))
        if look.anomaly_threshold is not None:
            base[page.log_density(band) <= look.anomaly_threshold, :3] = ANOMALY_COLOR
        return base

    return by_bands(draw, pixels, np.uint8, task, 4)


def _strengths(classes: Sequence[Class], size: int, look: Look) -> Array:
    strengths = np.zeros(size, np.float32)
    for number in {c.number for c in classes} - look.invisible:
        dimmed = look.selected and number not in look.selected
        strengths[number] = UNSELECTED_OPACITY if dimmed else 1
    return strengths


def _soft_layer(
    page: PageAssignment, band: Pixels, palette: Array, strengths: Array, look: Look
) -> tuple[Array, Array]:
    """The colors and the opacity of a view that shows probabilities."""
    shares = page.probabilities(band).reshape(-1, len(page.numbers))
    if look.view == "blend":
        own = strengths[page.numbers]
        opacity = shares @ own
        colors = shares @ (palette[page.numbers] * own[:, None])
        colors /= np.maximum(opacity, TINY)[:, None]
        return colors.astype(np.uint8).reshape(*band.shape, 4), opacity.reshape(band.shape)
    if look.view == "probability":
        level = shares @ np.isin(page.numbers, look.selected).astype(np.float32)
    else:
        level = (1 - np.ascontiguousarray(shares.T).max(axis=0)) * 2  # a tie of two is the top
    levels = (level.clip(0, 1) * BYTE_MAX).astype(np.uint8).reshape(band.shape)
    colors = cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS), cv2.COLOR_BGR2RGBA)
    return colors, np.full(band.shape, min(1, 1.6 * look.opacity), np.float32)


def _mixed(base: Array, colors: Array, opacity: Array) -> Array:
    """The picture's own hue fades sooner than its detail, so that classes keep their colors."""
    gray = cv2.cvtColor(cv2.cvtColor(base, cv2.COLOR_RGBA2GRAY), cv2.COLOR_GRAY2RGBA)
    faded = cv2.blendLinear(gray, base, opacity, 1 - opacity)
    mixed = cv2.blendLinear(colors, faded, opacity, 1 - opacity)
    mixed[..., 3] = base[..., 3]
    return mixed


def _mean_colors(page: PageAssignment, contrast: Contrast) -> Array:
    small = page.picture.reduced(WORKING_PIXELS)
    labels, size = page.posterior.labels(small).ravel(), int(page.numbers.max()) + 1
    weights = np.ones(len(labels)) if small.valid is None else small.valid.ravel()
    rgb = contrast.to_rgb(small.stored.values).reshape(-1, 3)
    sums = np.stack([np.bincount(labels, weights * channel, size) for channel in rgb.T], axis=1)
    means = sums / np.maximum(np.bincount(labels, weights, size), 1)[:, None]
    return np.asarray(means.round(), np.uint8)
