"""Chosen classes on a transparent background, with edges as soft as the picture's own."""

from collections.abc import Collection
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from gmmstudio.image.assignment import PageAssignment, by_bands
from gmmstudio.image.features.picture import ALL, Pixels
from gmmstudio.image.numerics import BYTE_MAX
from gmmstudio.image.recipe import background_of
from gmmstudio.image.results.display import contrast_of
from gmmstudio.image.results.rendering import plain_rgba
from gmmstudio.image.spatial.matting import Matte, matte_of
from gmmstudio.image.spatial.smoothing import filled, resize
from gmmstudio.model.model import NO_CLASS
from gmmstudio.support.arrays import Array
from gmmstudio.support.task import Task

MATTE_PIXELS = 350_000
"""Alpha is solved for at this size, and follows the full-size colors from there."""

_latest: WeakKeyDictionary[PageAssignment, tuple[bytes, Matte]] = WeakKeyDictionary()
"""So that a preview which is panned or zoomed solves once."""


def cut_out(page: PageAssignment, task: Task, numbers: Collection[int] = ()) -> Array:
    """(h, w, 4) bytes: these classes, or else all but the background."""
    return cut_out_patch(page, page.picture.patch(ALL), task, numbers)


def cut_out_patch(
    page: PageAssignment, pixels: Pixels, task: Task, numbers: Collection[int] = ()
) -> Array:
    """Any patch of the cut-out, at any scale. Its colors are not multiplied by its alpha."""
    solving, drawing = task.divided(0.5)
    labels = page.labels(solving)
    opaque = np.zeros(page.numbers.max() + 1, np.uint8)
    is_kept = np.isin(page.numbers, list(numbers) or _foreground(page, labels))
    opaque[page.numbers[is_kept]] = BYTE_MAX
    known = _latest.get(page)
    if known is None or known[0] != opaque.tobytes():
        known = _latest[page] = (opaque.tobytes(), _matte(page, opaque, task))
    matte, contrast = known[1], contrast_of(page.source)

    def draw(band: Pixels) -> Array:
        rgba = plain_rgba(band.stored, contrast)
        rgba[..., 3] = opaque.take(page.labels_on(band))
        matte.soften(rgba, *band.places(matte.band.shape))
        if band.stored.alpha is not None:
            rgba[..., 3] = cv2.multiply(rgba[..., 3].copy(), band.stored.alpha, scale=1 / BYTE_MAX)
        # What was cut away must not stay in the file.
        rgba.view(np.uint32)[..., 0] *= rgba[..., 3] > 0
        return rgba

    return by_bands(draw, pixels, np.uint8, drawing, 4)


def _matte(page: PageAssignment, opaque: Array, task: Task) -> Matte:
    picture, contrast = page.picture, contrast_of(page.source)
    cells = picture.reduced(MATTE_PIXELS)
    centers = cells.sampled(picture.patch(ALL).stored.values)
    colors, samples = (
        filled(contrast.to_rgb(stored), cells.valid) / np.float32(BYTE_MAX)
        for stored in (cells.stored.values, centers)
    )
    cover = resize(opaque[page.labels()], cells.shape) / np.float32(BYTE_MAX)
    if cells.valid is not None:
        # The picture's own transparency is no outline: it is multiplied in at the end.
        whole = resize((page.labels() != NO_CLASS) * np.uint8(BYTE_MAX), cells.shape) == BYTE_MAX
        cover = filled(cover, whole)
    return matte_of(colors, samples, cover, picture.painted(cells) > 0, task)


def _foreground(page: PageAssignment, labels: Array) -> list[int]:
    """Unless the model says, the background is the class with most of the picture's border."""
    if (background := background_of(page.model)) is None:
        border = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
        background = int(np.bincount(border).argmax())
    return [number for number in page.numbers.tolist() if number != background]
