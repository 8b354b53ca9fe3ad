"""Clicked objects that are too small for the working grid, found at full size around the click."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import cv2
import numpy as np

from gmmstudio.image.features.picture import Picture, Pixels
from gmmstudio.image.posterior import Posterior
from gmmstudio.image.spatial.smoothing import GRAIN_SIGMA, blur, filled, lengths, parts_touching
from gmmstudio.model.model import AnyModel
from gmmstudio.support.arrays import Array

MIN_CELL_PIXELS = 3.0
"""The side of a cell. On a finer grid, all that can be clicked spans several cells."""
MAX_DAB_CELLS = 4
MARGIN_CELLS = 5
"""A mark no wider than a dab is looked at with this margin, and its object must fit inside."""
MAX_DABS = 200
MIN_CONTRAST = 3.0
CLEARNESS = 6.0
"""How many times the ground's own variation an object must differ from it by."""


@dataclass(frozen=True, eq=False)
class Speck:
    index: int
    """The place of its class in the model's list."""
    top: int
    left: int
    mask: Array


def take_specks(picture: Picture, painted: Array, numbers: Sequence[int]) -> tuple[Speck, ...]:
    """The marks that lie on specks. Their cells are cleared from the `painted` planes."""
    zoom = np.divide(picture.shape, painted.shape[1:])
    if zoom.mean() < MIN_CELL_PIXELS:
        return ()
    specks = []
    for index, start, end in islice(_dabs(painted), MAX_DABS):
        top, left = (np.maximum(start - MARGIN_CELLS, 0) * zoom).astype(int).tolist()
        bottom, right = np.ceil((end + MARGIN_CELLS) * zoom).astype(int).tolist()
        window = picture.patch(slice(top, bottom), slice(left, right))
        marked = picture.painted(window) == numbers[index]
        key = ("speck", top, left, bottom, right, np.flatnonzero(marked).tobytes())
        mask = picture.memo(key, partial(_isolated, window, marked))
        if mask is not None:
            specks.append(Speck(index, top, left, mask))
            painted[index, start[0] : end[0], start[1] : end[1]] = False
    return tuple(specks)


def _dabs(painted: Array) -> Iterator[tuple[int, Array, Array]]:
    """The class index, the first cell and the end of each small mark of an object."""
    for index in range(1, len(painted)):
        bounds = cv2.connectedComponentsWithStats(painted[index].view(np.uint8))[2]
        for left, top, width, height, _ in np.asarray(bounds)[1:]:
            if max(width, height) <= MAX_DAB_CELLS:
                yield index, np.array([top, left]), np.array([top + height, left + width])


def _isolated(window: Pixels, marked: Array) -> Array | None:
    """What is marked and closer to the mark's color than to the ground's, if it stands alone.

    This is the decision between two equally wide Gaussians.
    """
    if not marked.any():
        return None
    values = blur(filled(window.values, window.valid), GRAIN_SIGMA)
    sample = values[::3, ::3].reshape(-1, values.shape[2])
    ground = np.median(sample, axis=0)
    # A brush may be wider than the speck, so the half of the mark that stands out more counts.
    under = values[marked]
    apart = lengths(under - ground)
    color = under[apart >= np.median(apart)].mean(axis=0)
    contrast = lengths(color - ground)
    if contrast < max(MIN_CONTRAST, CLEARNESS * np.median(lengths(sample - ground))):
        return None
    mask = parts_touching(lengths(values - color) < lengths(values - ground), marked)
    # Touching the picture's own edge is no sign that the object goes on.
    (height, width), (rows, columns) = window.shape, window.grid
    sides = (
        (mask[0], window.top > 0),
        (mask[-1], window.top + height < rows),
        (mask[:, 0], window.left > 0),
        (mask[:, -1], window.left + width < columns),
    )
    return None if any(side.any() and inner for side, inner in sides) else mask


class PosteriorWithSpecks(Posterior):
    def __init__(
        self, posterior: Posterior, model: AnyModel, picture: Picture, specks: Sequence[Speck]
    ) -> None:
        super().__init__(model)
        self._posterior, self._shape, self._specks = posterior, picture.shape, specks

    def labels(self, pixels: Pixels) -> Array:
        labels = self._posterior.labels(pixels)
        for index, places in self._places(pixels):
            labels[places] = self.numbers[index]
        return labels

    def probabilities(self, pixels: Pixels) -> Array:
        shares = self._posterior.probabilities(pixels)
        for index, places in self._places(pixels):
            shares[places] = np.arange(len(self.numbers)) == index
        return shares

    def log_density(self, pixels: Pixels) -> Array:
        return self._posterior.log_density(pixels)

    def _places(self, pixels: Pixels) -> Iterator[tuple[int, tuple[Array, Array]]]:
        """Each speck's class index, and its rows and columns in the patch."""
        rows, columns = pixels.center_lines(self._shape)
        for speck in self._specks:
            height, width = speck.mask.shape
            top, bottom = np.searchsorted(rows, [speck.top, speck.top + height])
            left, right = np.searchsorted(columns, [speck.left, speck.left + width])
            seen = np.ix_(rows[top:bottom] - speck.top, columns[left:right] - speck.left)
            y, x = np.nonzero(speck.mask[seen])
            yield speck.index, (y + top, x + left)
