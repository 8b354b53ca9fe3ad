"""Move the outline of a first cut onto the picture's edges, by a second cut, of cells."""

import numpy as np

from gmmstudio.image.features.working_grid import as_table
from gmmstudio.image.methods.selection.choice import CERTAIN, CUT_COST, FirstCut
from gmmstudio.image.methods.selection.graph import Graph
from gmmstudio.image.numerics import TINY
from gmmstudio.image.spatial.graphs import minimum_cut
from gmmstudio.image.spatial.smoothing import dilated, lengths, outlines
from gmmstudio.support.arrays import Array

REACH = 0.55
"""In sides of a superpixel: how far the outline may move."""
NODE_WEIGHT, MAX_NODE_ODDS = 0.2, 5
"""A superpixel's log-odds, up to the second, are added with this weight to its cells' own."""
CUT_FLOOR = 0.1
NEIGHBORS = ((0, 1), (1, 0), (1, 1), (1, -1))


def refined(graph: Graph, choice: FirstCut, own: Array, other: Array, smoothing: float) -> Array:
    """The (h, w) area of the class. `own` and `other` are the cells whose class is given."""
    area = (choice.area | own) & ~other
    reach = round(REACH * np.sqrt(area.size / len(graph.areas)))
    free = outlines(area.view(np.uint8), max(1, reach))
    # The cells around the band take part too, with their classes fixed.
    band = dilated(free)
    cells = np.flatnonzero(band)
    if not len(cells):
        return np.asarray(area)
    nodes, colors = graph.nodes.take(cells), as_table(graph.cells.colors).take(cells, axis=0)
    gains = choice.color_odds[nodes, graph.components.take(cells)]
    gains = gains + NODE_WEIGHT * choice.odds.clip(-MAX_NODE_ODDS, MAX_NODE_ODDS).take(nodes)
    trust = np.broadcast_to(choice.trust, area.shape).take(cells)
    fixed = (own | other | ~free).take(cells)
    gains += np.where(area.take(cells), 1, -1) * np.where(fixed, CERTAIN, trust)

    pairs, spans = _neighbors(band, cells)
    steps = lengths(colors.take(pairs[0], axis=0) - colors.take(pairs[1], axis=0)) / spans
    # A cut costs half at the band's mean step of color.
    costs = (1 / (1 + (steps / (steps.mean() + TINY)) ** 2) + CUT_FLOOR) / spans
    area.ravel()[cells] = minimum_cut(gains, pairs, smoothing * CUT_COST * costs)
    return np.asarray(area)


def _neighbors(band: Array, cells: Array) -> tuple[Array, Array]:
    """The pairs among the band's flat `cells` that touch, by their places there, and how far."""
    height, width = band.shape
    padded = cells + cells // width  # with a spare column, no neighbor wraps around
    places = np.full((height + 1) * (width + 1), -1, np.int32)
    places[padded] = np.arange(len(cells))
    others = [places.take(padded + down * (width + 1) + across) for down, across in NEIGHBORS]
    pairs = [np.stack([np.flatnonzero(each >= 0), each[each >= 0]]) for each in others]
    spans = np.hypot(*np.transpose(NEIGHBORS), dtype=np.float32)
    return np.hstack(pairs), spans.repeat([each.shape[1] for each in pairs])
