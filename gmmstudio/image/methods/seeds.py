"""Where each class starts from: its strokes, and the cores of its boxes."""

from typing import NamedTuple

import cv2
import numpy as np

from gmmstudio.image.features.picture import PAINTED_GRID_PIXELS, Picture
from gmmstudio.image.features.reader import GridValues
from gmmstudio.image.features.working_grid import (
    WORKING_PIXELS,
    Cells,
    cell_centers,
    lightness,
    sample_cells,
)
from gmmstudio.image.marks import BACKGROUND, FIRST_OBJECT, Box
from gmmstudio.image.methods.selection.graph import Graph, graph_of
from gmmstudio.image.small_objects import threshold_of
from gmmstudio.image.spatial.drawing import flattened
from gmmstudio.image.spatial.graphs import path_lengths
from gmmstudio.image.spatial.smoothing import blur, connected_parts
from gmmstudio.mixture.adequacy import ROUNDING_VARIANCE
from gmmstudio.support.arrays import Array

BOX_CORE_SHARE = 0.15
"""The share of a box, farthest from its sides, that stands in for a stroke."""
FULL_SPREAD = 14.0
"""In pixels, as of a line of 50. A larger stroke counts no more, or painting out one cell would
redefine a class."""
THRESHOLD_WEIGHT = 200.0
"""Of each class that a threshold gives: that of about 15 full strokes."""


class Seeds(NamedTuple):
    """Pixels of one class in one picture."""

    number: int
    positions: Array
    """Flat, in the full-size picture."""
    strokes: Array
    """Equal for pixels whose marks touch."""
    weight: float
    """Of them all. A stroke's is its spread, since nearby pixels are much alike."""


def marked_seeds(picture: Picture, color_axes: Array, count: int) -> list[Seeds]:
    """Each class gets up to `count` pixels from its strokes, and as many from its boxes' cores."""
    runs, found = flattened(picture.marks, picture.shape), []
    painted = picture.painted(picture.reduced(WORKING_PIXELS))
    for number in np.flatnonzero(np.bincount(runs[:, 3])).tolist():
        rows, starts, stops, _ = runs.compress(runs[:, 3] == number, axis=0).astype(np.int64).T
        parts = GridValues(connected_parts(painted == number)[1][..., None], picture.shape)
        strokes, lengths = parts.at(rows, starts)[:, 0], stops - starts
        areas = np.bincount(strokes, lengths)[strokes]
        spreads = _spreads(strokes, np.array([rows, (starts + stops) / 2]), lengths)
        weights = lengths / areas * np.minimum(spreads, FULL_SPREAD)
        ends, size = np.cumsum(weights), min(count, lengths.sum())
        places = (np.arange(size) + 0.5) * ends[-1] / size
        run = np.searchsorted(ends, places)
        back = ((ends[run] - places) / weights[run] * lengths[run]).astype(np.int64)
        own = rows[run] * picture.shape[1] + np.maximum(stops[run] - 1 - back, starts[run])
        alpha = picture.source.page(picture.page).alpha
        kept = np.ones(size, bool) if alpha is None else alpha.ravel()[own] > 0
        found.append(Seeds(number, own[kept], strokes[run][kept], ends[-1] * kept.mean()))
    for number in sorted({box.number for box in picture.boxes} - {0}):
        graph = graph_of(picture, color_axes)
        core = np.zeros(graph.cells.shape, bool)
        for box in (box for box in picture.boxes if box.number == number):
            inside = inside_box(box, picture, graph.cells)
            core |= box_core(box, graph, inside)[graph.nodes] & inside
        core &= picture.painted(picture.at(core.shape)) == 0
        found.append(_on_grid(picture, number, core, count, FULL_SPREAD))
    return [seeds for seeds in found if len(seeds.positions)]


def _spreads(strokes: Array, middles: Array, lengths: Array) -> Array:
    """For each run: the root mean square distance of its stroke's pixels from their center."""

    def mean(values: Array) -> Array:
        sums, areas = (np.bincount(strokes, each)[strokes] for each in (lengths * values, lengths))
        return np.asarray(sums / areas)

    between = sum((own - mean(own)) ** 2 for own in middles)
    return np.asarray(np.sqrt(mean(between + ROUNDING_VARIANCE * lengths**2)))


def threshold_seeds(picture: Picture, count: int) -> list[Seeds]:
    """The automatic Background and Objects, where nothing is painted."""
    if (threshold := threshold_of([picture], is_confined=True)) is None:
        return []
    pixels = picture.reduced(PAINTED_GRID_PIXELS)
    plane = picture.memo("blurred lightness", lambda: blur(lightness(pixels), 1))
    is_object = (plane > threshold.lightness) == threshold.objects_are_bright
    is_open = (picture.painted(pixels) == 0) & picture.valid_on(plane.shape)
    areas = {BACKGROUND: ~is_object & is_open, FIRST_OBJECT: is_object & is_open}
    return [
        _on_grid(picture, n, own, count, THRESHOLD_WEIGHT) for n, own in areas.items() if own.any()
    ]


def _on_grid(picture: Picture, number: int, area: Array, count: int, weight: float) -> Seeds:
    cells = sample_cells(area, count)
    positions = cell_centers(picture, area.shape).take(cells)
    return Seeds(number, positions, connected_parts(area)[1].take(cells), weight)


def inside_box(box: Box, picture: Picture, cells: Cells) -> Array:
    """The valid cells that the box touches."""
    spans = []
    for ends, size, count in zip(
        ((box.top, box.bottom), (box.left, box.right)), picture.shape, cells.shape, strict=True
    ):
        low, high = np.sort(ends) * count / size
        spans.append((np.arange(count) + 1 > low) & (np.arange(count) < high))
    return np.asarray(np.outer(*spans) & cells.valid)


def box_core(box: Box, graph: Graph, inside: Array) -> Array:
    """The nodes to which the way from its sides crosses the most edges; of the background, all."""
    shares = graph.shares_of(inside)
    if box.number == BACKGROUND or not shares.any():
        return shares > 0.5
    costs = np.exp(graph.edges) + 0.3 * graph.steps(graph.places * graph.sides)
    depths = path_lengths(graph.shares_of(rim_of(inside)) > 0, graph.pairs, costs) + 1e-3 * shares
    within = shares > 0
    return np.asarray(within & (depths >= np.quantile(depths[within], 1 - BOX_CORE_SHARE)))


def rim_of(area: Array, *, edge: bool = False) -> Array:
    """The area's outermost cells. With `edge`, the area goes on past the picture's edge."""
    inner = cv2.erode(area.view(np.uint8), np.ones((3, 3), np.uint8), borderValue=int(edge))
    return np.asarray(area & (inner == 0))
