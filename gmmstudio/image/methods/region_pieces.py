"""Cut a picture into a few dozen even pieces, by a mixture over color, texture and position."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gmmstudio.image.features.catalog import extractor_of
from gmmstudio.image.features.patch_embeddings import patches_of
from gmmstudio.image.features.picture import Picture
from gmmstudio.image.features.working_grid import (
    CELL_SAMPLE,
    Cells,
    as_table,
    cells_of,
    sample_cells,
)
from gmmstudio.image.recipe import ColorsRecipe, LearnedRecipe
from gmmstudio.image.spatial import smoothing
from gmmstudio.mixture.adequacy import ROUNDING_VARIANCE
from gmmstudio.mixture.moments import weighted_moments
from gmmstudio.mixture.optimizers.run import Step
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.scoring import log_density, responsibilities
from gmmstudio.model.supervised import occupied, run_with_state
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.task import Task

# Lengths are in cells of a working grid of full size, and shrink with a smaller picture.
SMOOTHING_SIGMAS = (20.0, 40.0)
"""The edge-aware filter's reach: in cells, and in color."""
PULL = 20.0
ROUNDS = 2
MIN_PIECE_CELLS = 12
"""Not counting those on its outline."""
MAX_PIECES = 256
"""Unless more regions are asked for."""
POSITION_FEATURES = 2


@dataclass(frozen=True, eq=False)
class RegionGrid(Cells):
    """What the regions method sees of a picture, on the working grid."""

    points: Array
    """(h * w, d): the extractor's features, then x and y."""
    floor: Floats
    contrast: Array
    """(h, w): how much a border through each cell would be worth."""
    patches: Array | None
    """With learned features, the network's vectors, on a grid of their own."""

    @property
    def sample(self) -> Array:
        """The flat indices of the cells that mixtures are fitted to."""
        return sample_cells(self.valid, CELL_SAMPLE)


def region_grid(picture: Picture, recipe: ColorsRecipe, task: Task) -> RegionGrid:
    def make() -> RegionGrid:
        cells, extractor = cells_of(picture, recipe.color_axes), extractor_of(recipe)
        looks = smoothing.resize(extractor.points(picture, recipe, task), cells.shape)
        y, x = np.indices(cells.shape) / np.sqrt(cells.valid.size * ROUNDING_VARIANCE)
        points = as_table(np.dstack([looks, x, y]))
        floor = np.pad(extractor.variance_floor(recipe), (0, POSITION_FEATURES), "edge")
        calm = smoothing.blur(cells.colors, smoothing.GRAIN_SIGMA)
        contrast = smoothing.gradient(calm) + smoothing.GRADIENT_NOISE
        patches = patches_of(picture, task) if isinstance(recipe, LearnedRecipe) else None
        return RegionGrid(cells.colors, cells.valid, points, floor, contrast, patches)

    return picture.memo(("regions", recipe.key), make)


def coherent_components(
    grid: RegionGrid, mixture: Mixture, strength: float, task: Task, *, refit: bool
) -> Array:
    """(h, w): each cell's component, after mean-field rounds along the picture's edges."""
    spatial, tonal = SMOOTHING_SIGMAS
    smooth = smoothing.EdgeSmoother(grid.colors, spatial * grid.zoom * max(strength, 0.25), tonal)
    sample, pull = grid.sample, PULL * min(strength, 1)

    def steps(mixture: Mixture) -> Iterator[tuple[Step, Array]]:
        shares = own = smoothing.as_planes(responsibilities(mixture, grid.points), grid.shape)
        while True:
            task.report(0, "Smoothing")
            if strength:
                shares = smoothing.mean_field(
                    np.log(own + smoothing.DOUBT), smooth, pull, rounds=1, start=shares
                )
            yield Step(mixture, log_density(mixture, grid.points[sample]).sum()), shares
            if refit:
                table = shares.reshape(len(shares), -1)[:, sample].T
                kept = occupied(table.sum(axis=0, dtype=np.float64))
                moments = weighted_moments(grid.points[sample], table[:, kept])
                mixture, shares = moments.to_mixture(grid.floor), shares[kept]
                own = smoothing.as_planes(responsibilities(mixture, grid.points), grid.shape)

    shares = run_with_state(steps(mixture), len(sample), ROUNDS - 1 if strength else 0)[1]
    return np.asarray(shares.argmax(axis=0))


def connected_pieces(grid: RegionGrid, components: Array, at_least: int) -> Array:
    """(h, w) piece numbers from 0. Specks join the nearest piece."""
    pieces, count = np.zeros(components.shape, np.int32), 0
    for component in np.flatnonzero(np.bincount(components.ravel())):
        inside = components == component
        found, numbers = smoothing.connected_parts(inside, 4)
        np.add(numbers, count - 1, out=pieces, where=inside)
        count += found - 1
    # Cells along an edge mix two colors and make a piece of their own, which has no inside.
    inner = grid.valid & ~smoothing.outlines(components.astype(np.uint16))
    sizes = np.bincount(pieces[inner if inner.any() else grid.valid], minlength=count)
    largest = np.argsort(-sizes, kind="stable")[: max(MAX_PIECES, at_least)]
    smallest_size = min(max(1, MIN_PIECE_CELLS * grid.zoom**2), float(sizes.max()))
    kept = largest[sizes[largest] >= smallest_size]
    numbers = np.full(count, -1)
    numbers[kept] = np.arange(len(kept))
    pieces = numbers[pieces]
    return _halved_up_to(_with_specks_absorbed(pieces, grid.colors), grid.valid, at_least)


def _with_specks_absorbed(pieces: Array, colors: Array) -> Array:
    """Cells numbered -1 join the nearest piece, or a neighbor's if its color is closer."""
    kept = pieces >= 0
    rows, columns = np.nonzero(~kept)
    pieces, theirs = smoothing.filled(pieces, kept), smoothing.filled(colors, kept)
    down, across = np.array([[0, -1, 1, 0, 0], [0, 0, 0, -1, 1]])[:, :, None]
    around = (
        (rows + down).clip(0, pieces.shape[0] - 1),
        (columns + across).clip(0, pieces.shape[1] - 1),
    )
    closest = smoothing.lengths(theirs[around] - colors[rows, columns]).argmin(axis=0)
    pieces[rows, columns] = pieces[around][closest, np.arange(len(rows))]
    return pieces


def _halved_up_to(pieces: Array, valid: Array, count: int) -> Array:
    """Halve the largest piece across its longer side, until there are `count` or no cells left."""
    for number in range(pieces.max() + 1, min(count, int(valid.sum()))):
        largest = np.bincount(pieces[valid]).argmax()
        cells = np.argwhere((pieces == largest) & valid)
        order = np.argsort(cells[:, np.ptp(cells, axis=0).argmax()], kind="stable")
        pieces[tuple(cells[order[len(order) // 2 :]].T)] = number
    return pieces
