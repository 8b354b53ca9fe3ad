"""A picture as a graph of superpixels: all that does not depend on the marks, so it is kept."""

from dataclasses import dataclass

import numpy as np

from gmmstudio.image.features.picture import Picture, grid_for
from gmmstudio.image.features.working_grid import (
    FINE_PIXELS,
    Cells,
    as_table,
    cells_of,
    sample_cells,
)
from gmmstudio.image.spatial.smoothing import GRADIENT_NOISE, GRAIN_SIGMA, blur, lengths
from gmmstudio.image.spatial.superpixels import borders, means_by_number, superpixels
from gmmstudio.mixture import scoring
from gmmstudio.mixture.fit_settings import ROUNDOFF
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.supervised import ClassEM
from gmmstudio.support.arrays import Array

NODES, LEAST_NODE_CELLS = 2000, 9
COMPACTNESS = 15.0
PALETTE_SIZE, PALETTE_SAMPLE = 48, 4000
VARIANCE_FLOOR = 3.0
"""In squared color units: about the noise of a photo."""
NEIGHBORHOOD = 0.07
"""The sigma, as a share of the picture's side, within which colors count as found nearby."""
OWN_SHARE = 0.3
"""Of a node's own histogram, in that of its surroundings."""
EDGE_WEIGHTS = (1.15, 1.35, 2.1, -1.6)
"""In an edge's log-odds, of the logs of: the gradient across it; the distance between the two
histograms; the same with their neighbors', which sees past texture; the picture's mean gradient."""


@dataclass(frozen=True, eq=False)
class Graph:
    """Arrays have a row for each of the n nodes, or an entry for each of the m pairs."""

    cells: Cells
    nodes: Array
    """(h, w): each cell's superpixel."""
    areas: Array
    """As multiples of the mean."""
    places: Array
    """(n, 2), as shares of the height and the width."""
    sides: Array
    """The height and the width, as shares of the side of a square picture as large."""
    colors: Array
    components: Array
    """(h, w): of the palette, one mixture for all colors, which each class weighs its own way."""
    histograms: Array
    """(n, components): the shares of each node's cells."""
    nearby: Array
    """(n, neighborhoods): how much each node belongs to each of some overlapping areas."""
    pairs: Array
    borders: Array
    """The length of each pair's border, in sides of a superpixel."""
    edges: Array
    """The log-odds, up to a constant, that a pair's border is an object's outline."""
    gradient: float
    """The mean change of color across borders."""

    def shares_of(self, area: Array) -> Array:
        """How much of each node the (h, w) area covers."""
        counts = np.bincount(self.nodes[area], minlength=len(self.areas))
        return np.asarray(counts / (self.areas * area.size / len(self.areas)))

    def steps(self, values: Array) -> Array:
        """For each pair, the distance between its nodes' (n, d) values."""
        return _steps(values, self.pairs)


def graph_of(picture: Picture, color_axes: Array) -> Graph:
    def make() -> Graph:
        return _new_graph(cells_of(picture, color_axes, picture.grid_for(FINE_PIXELS)))

    return picture.memo(("graph", color_axes.tobytes()), make)


def _new_graph(cells: Cells) -> Graph:
    calm, size = blur(cells.colors, GRAIN_SIGMA), cells.valid.size
    tiles = grid_for(cells.shape, min(NODES, size // LEAST_NODE_CELLS))
    nodes = superpixels(calm, (min(tiles[0], NODES), min(tiles[1], NODES)), COMPACTNESS)
    counts = np.bincount(nodes.ravel())
    places = (means_by_number(np.indices(cells.shape), nodes) + 0.5) / cells.shape
    sides = np.minimum(np.divide(cells.shape, np.sqrt(size)), 4)
    pairs, touches, owners = borders(nodes)
    touch_counts = np.bincount(owners)
    across = np.bincount(owners, _steps(as_table(calm), touches)) / touch_counts
    gradient = float(across.mean()) if len(across) else 0.0

    palette = _palette(cells)
    components = scoring.labels(palette, as_table(cells.colors)).reshape(cells.shape)
    sums = np.bincount((nodes * palette.k + components).ravel(), minlength=len(counts) * palette.k)
    histograms = (sums.reshape(len(counts), -1) / counts[:, None]).astype(np.float32)
    around = np.zeros_like(histograms)
    for own, other in (pairs, pairs[::-1]):
        np.add.at(around, own, histograms[other] * touch_counts[:, None].astype(np.float32))
    around = (1 - OWN_SHARE) * around / around.sum(axis=1, keepdims=True).clip(1)
    around += OWN_SHARE * histograms
    # Between roots of histograms, the distance is Hellinger's. The addends are what noise gives.
    cues = (
        across + GRADIENT_NOISE,
        _steps(np.sqrt(histograms), pairs) + 0.1,
        _steps(np.sqrt(around), pairs) + 0.05,
        np.full(len(across), gradient + GRADIENT_NOISE),
    )
    return Graph(
        cells,
        nodes,
        counts / counts.mean(),
        places,
        sides,
        means_by_number(np.moveaxis(cells.colors, 2, 0), nodes),
        components,
        histograms,
        _neighborhoods(places * sides, sides),
        pairs,
        touch_counts / np.sqrt(counts.mean()),
        np.dot(EDGE_WEIGHTS, np.log(cues)),
        gradient,
    )


def _palette(cells: Cells) -> Mixture:
    chosen = sample_cells(cells.valid | ~cells.valid.any(), PALETTE_SAMPLE)
    sample = [Dataset(as_table(cells.colors)[chosen].astype(np.float64))]
    em = ClassEM("full", np.full(cells.colors.shape[2], VARIANCE_FLOOR))
    return em.maximize(em.expect(em.start(sample, PALETTE_SIZE), sample)[1]).mixture


def _neighborhoods(places: Array, sides: Array) -> Array:
    spacing = 1.7 * NEIGHBORHOOD
    rows, columns = (
        np.exp(-0.5 * ((own[:, None] - np.arange(0, side + spacing, spacing)) / NEIGHBORHOOD) ** 2)
        for own, side in zip(places.T, sides, strict=True)
    )
    weights = (rows[:, :, None] * columns[:, None]).reshape(len(places), -1) + ROUNDOFF
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _steps(values: Array, pairs: Array) -> Array:
    return lengths(values.take(pairs[0], axis=0) - values.take(pairs[1], axis=0))
