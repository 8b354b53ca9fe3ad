"""Part a clump along the outlines that SAM finds in it.

SAM is prompted with a box around each part of the watershed, and with a grid of points. Of all
its masks, those that look most like one object are laid down first.
"""

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np
import scipy

from gmmstudio.encoders import sam
from gmmstudio.encoders.sam import Role
from gmmstudio.image.numerics import EXTREME, TINY
from gmmstudio.image.objects.brightness import values_at
from gmmstudio.image.objects.touching import Clump
from gmmstudio.image.spatial.smoothing import resize
from gmmstudio.support.arrays import Array
from gmmstudio.support.parallel import parallel_map
from gmmstudio.support.task import Task

SEEN_SIDES = (64, 96)
"""In the network's pixels: the side of a square as large as a usual object. The picture is
enlarged twice, or as far as these bounds demand."""
CONTEXT, GRID_SPACING, LEAST_RADIUS = 0.5, 0.5, 0.08
"""In such sides: how much is shown around a clump, the distance between prompts, and the room
that what no mask took needs for a prompt of its own."""
WINDOW = 3.6
"""In such sides: the decoder sees this much around a prompt, or twice that in a large object."""
BATCH = 8
SOLIDITY_POWER, AREA_SPREADS = 4, (0.8, 2.4)
"""A mask's score is SAM's estimate of its quality, times its solidity to this power, times a
Gaussian in the log of its area over the usual one: with these deviations below and above that,
since a small mask is often a part, and a large round one seldom a group."""
LEAST_SCORE, SURE_SCORE = 0.2, 0.7
"""A mask needs the first, or else the second before its area is weighed."""
LEAST_INSIDE, MOST_OVERLAP = 0.6, 0.25
"""Shares of a mask: what must lie in the clump, and what better masks may have taken."""
TILE = 1024
"""The side of the most that the network is shown at once."""
SURVEYED_OBJECTS = 50
"""With no size to go by, a clump is prompted as if it held so many."""


class Candidate(NamedTuple):
    score: float
    box: tuple[slice, slice]
    """In the network's cells."""
    logits: Array


def magnification(area: float) -> float:
    """Of the picture that the network is shown, where a usual object has this area."""
    return float(np.clip(2 * math.sqrt(area), *SEEN_SIDES)) / math.sqrt(area)


def outlined(clump: Clump, parts: Array, area: float, task: Task) -> Array:
    """Each cell's object, from 1 up, or 0 where SAM finds none. `area` is a usual object's."""
    view = _View(clump, area, magnification(area), task)
    boxes = _boxes(np.pad(parts * clump.mask, view.padding))
    found = view.candidates(boxes, by_area=True) + view.candidates(view.grid(), by_area=True)
    rest = view.mask & (_best_disjoint(found, view.cover.shape, view.mask.shape) == 0)
    # Small objects, and those that the picture's border cuts, can slip through the grid.
    cores = clump.depths(rest) > LEAST_RADIUS * math.sqrt(area)
    middles = cv2.connectedComponentsWithStats(cores.view(np.uint8))[3][1:, None]
    found += view.candidates(middles + 0.5, by_area=True)
    (top, _), (left, _) = view.padding
    numbers = _best_disjoint(found, view.cover.shape, view.mask.shape)
    return numbers[top : top + len(clump.mask), left : left + clump.mask.shape[1]]


def typical_area(clump: Clump, task: Task) -> float | None:
    """Of the objects that SAM sees in a clump, with no size to go by, if they fill most of it."""
    area = clump.runs.lengths.sum() / SURVEYED_OBJECTS
    zoom = min(magnification(area), TILE / (max(clump.mask.shape) * clump.step))
    view = _View(clump, area, zoom, task)
    found = view.candidates(view.grid(), by_area=False)
    sure = [each for each in found if each.score > SURE_SCORE]
    numbers = _best_disjoint(sure, view.cover.shape, view.mask.shape)[view.mask]
    if 2 * np.count_nonzero(numbers) < len(numbers):
        return None
    return float(np.median(np.bincount(numbers)[numbers[numbers > 0]])) * clump.step**2


class _View:
    """A clump with its surroundings, encoded at `zoom` times the picture's size."""

    def __init__(self, clump: Clump, area: float, zoom: float, task: Task) -> None:
        self._side, self._zoom, self._task = math.sqrt(area) / clump.step, zoom * clump.step, task
        rgb, self.padding = _cropped(clump, math.ceil(CONTEXT * self._side), self._zoom)
        self.mask = np.pad(clump.mask, self.padding)
        self._depths = clump.depths(self.mask) / clump.step
        self._embedding = sam.pretrained().encode(rgb, task.quiet())
        cells = len(rgb) // sam.CELL, rgb.shape[1] // sam.CELL
        self.cover = resize(self.mask.astype(np.float32), cells)
        """The share of each of the network's cells that is in the clump."""

    def grid(self) -> Array:
        spacing = max(1, round(GRID_SPACING * self._side))
        start = spacing // 2
        cells = np.argwhere(self.mask[start::spacing, start::spacing])
        return np.asarray(cells[:, None, ::-1] * spacing + start + 0.5)

    def candidates(self, prompts: Array, *, by_area: bool) -> list[Candidate]:
        """`prompts` is (n, 1, 2) for points, or (n, 2, 2) for boxes: x and y, in cells."""
        x, y = prompts.mean(axis=1).astype(int).T
        reach = np.maximum(np.ptp(prompts, axis=1).max(axis=1) / 2, 2 * self._depths[y, x])
        is_large, shares = reach > WINDOW * self._side / 2, prompts / self.mask.shape[::-1]
        batches = [
            self._answers(own[first : first + BATCH], window, by_area)
            for window, own in ((WINDOW, shares[~is_large]), (2 * WINDOW, shares[is_large]))
            for first in range(0, len(own), BATCH)
        ]
        return [*chain(*parallel_map(list, batches))]

    def _answers(self, points: Array, window: float, by_area: bool) -> Iterator[Candidate]:
        self._task.check()
        roles = [Role.INSIDE] if points.shape[1] == 1 else [Role.TOP_LEFT, Role.BOTTOM_RIGHT]
        side = self._side * self._zoom
        tokens = np.array(self._embedding.tokens.shape[:2])
        size = np.minimum(tokens, math.ceil(window * side / sam.TOKEN))
        middles = points.mean(axis=1)[:, ::-1] * tokens
        corners = (middles - size / 2).round().clip(0, tokens - size).astype(int)
        crops = [self._embedding.crop(*corner, *size) for corner in corners]
        masks = sam.pretrained().decode(crops, points, np.tile(roles, (len(points), 1)))
        for corner, rivals, qualities in zip(corners, *masks, strict=True):
            top, left = corner * sam.TOKEN // sam.CELL
            box = np.s_[top : top + rivals.shape[1], left : left + rivals.shape[2]]
            # A mask that reaches a side of its window, within the picture, may go on beyond it.
            is_open = np.append(corner > 0, corner + size < tokens)
            for logits, quality in zip(rivals[1:], qualities[1:], strict=True):
                if quality <= LEAST_SCORE or logits.max() <= 0:
                    continue
                shape, solidity = _main_shape(logits > 0)
                sides = [each.any() for each in (shape[0], shape[:, 0], shape[-1], shape[:, -1])]
                excess = math.log(shape.sum() / (side / sam.CELL) ** 2)
                unusual = excess / AREA_SPREADS[excess > 0] if by_area else 0
                soundness = quality * solidity**SOLIDITY_POWER
                score = soundness * math.exp(-(unusual**2) / 2)
                is_likely = score > LEAST_SCORE or soundness > SURE_SCORE
                is_inside = self.cover[box][shape].mean() > LEAST_INSIDE
                if is_likely and is_inside and not (is_open & sides).any():
                    yield Candidate(score, box, np.where(shape, abs(logits), -abs(logits)))


def _cropped(clump: Clump, margin: int, zoom: float) -> tuple[Array, list[tuple[int, int]]]:
    """The clump with its surroundings, for the network; and the cells added on each side."""
    assert clump.picture is not None
    lines, padding = [], []
    rows, columns = clump.places
    for own, size in zip((rows[:, 0], columns[0]), clump.picture.shape, strict=True):
        room = np.array([own[0], size - 1 - own[-1]]) // clump.step
        before, after = room.clip(0, margin).tolist()
        lines.append(own[0] + clump.step * np.arange(-before, len(own) + after))
        padding.append((before, after))
    values = values_at(clump.picture, lines[0][:, None], lines[1])
    if clump.picture.scale.lab:
        values = cv2.cvtColor(values, cv2.COLOR_Lab2RGB)
    else:
        values = np.dstack([values.mean(axis=2)] * 3)
    sides = [sam.SIDE_UNIT * math.ceil(len(own) * zoom / sam.SIDE_UNIT) for own in lines[::-1]]
    rgb = cv2.resize(values, sides, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    low, high = np.quantile(rgb[::4, ::4], [EXTREME, 1 - EXTREME])
    return ((rgb - low) / max(high - low, TINY)).clip(0, 1), padding


def _boxes(parts: Array) -> Array:
    bounds = filter(None, scipy.ndimage.find_objects(parts))
    return np.reshape([[(x.start, y.start), (x.stop, y.stop)] for y, x in bounds], (-1, 2, 2))


def _main_shape(mask: Array) -> tuple[Array, float]:
    """The largest piece without its holes, and its solidity."""
    rings = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    ring = max(rings, key=cv2.contourArea)
    shape = cv2.fillPoly(np.zeros(mask.shape, np.uint8), [ring], (1,)).view(bool)
    return shape, (cv2.contourArea(ring) + 1) / (cv2.contourArea(cv2.convexHull(ring)) + 1)


def _best_disjoint(
    candidates: list[Candidate], grid: tuple[int, ...], shape: tuple[int, ...]
) -> Array:
    """The numbers of the best masks that hardly overlap, enlarged from the `grid` to `shape`."""
    is_taken, numbers, count = np.zeros(grid, bool), np.zeros(shape, np.int32), 0
    zooms = np.divide(shape, grid)
    for _, box, logits in sorted(candidates, key=lambda each: -each.score):
        if is_taken[box][logits > 0].mean() <= MOST_OVERLAP:
            is_taken[box] |= logits > 0
            ends = np.array([(own.start, own.stop) for own in box]) * zooms[:, None]
            window = numbers[*(slice(*pair) for pair in ends.round().astype(int))]
            count += 1
            window[(resize(logits, window.shape) > 0) & (window == 0)] = count
    return numbers
