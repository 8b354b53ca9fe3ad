"""Merge touching pieces, cheapest first, into a tree that can be cut at any number of regions."""

import cv2
import numpy as np

from gmmstudio.image.features.working_grid import as_table
from gmmstudio.image.methods.region_pieces import POSITION_FEATURES, RegionGrid
from gmmstudio.image.spatial.smoothing import outlines
from gmmstudio.image.spatial.superpixels import borders
from gmmstudio.mixture.moments import Moments, weighted_moments
from gmmstudio.support.arrays import Array, Floats

MERGE_LIMIT = 1.6
"""Without a given number of regions, merging stops at the first that costs more than this."""
CLEAR_MERGE = 0.2
"""The last two regions stay apart at this cost already: one region is seldom of use."""
MAX_CHOSEN_COUNT = 30
LEARNED_COST = 7.0
"""Puts the costs under learned features on the scale of those limits."""
LEAST_DISTANCE = 0.01
"""Added to the squared distance of two pieces' patches, so that color counts within one patch."""


def piece_moments(grid: RegionGrid, pieces: Array) -> Moments:
    """One Gaussian for each piece, without the cells on its outline, which mix in its neighbors."""
    areas = np.bincount(pieces[grid.valid])
    inner = grid.valid & ~outlines(pieces.astype(np.uint16))
    thin = np.bincount(pieces[inner], minlength=len(areas)) == 0
    cells = np.flatnonzero(inner | (grid.valid & thin[pieces]))
    numbers = pieces.ravel()[cells]
    by_piece = np.split(
        cells[np.argsort(numbers, kind="stable")], np.bincount(numbers).cumsum()[:-1]
    )
    each = [weighted_moments(grid.points[own], np.ones((len(own), 1))) for own in by_piece]
    means = np.concatenate([moments.means for moments in each])
    covariances = np.concatenate([moments.covariances for moments in each])
    return Moments("full", areas.astype(np.float64), means, covariances)


def merge_order(grid: RegionGrid, pieces: Array, moments: Moments) -> tuple[Array, Floats]:
    """The (n - 1, 2) merges, and their costs.

    A cost is the log-likelihood that one Gaussian for both loses, times the mean contrast along
    their border, over the root of its length. Areas and lengths are shares of the picture's.
    With learned features it is mainly the squared distance between the two mean patches.
    """
    count = len(moments.counts)
    # Patches count through their distance, so the likelihood is of color and roughness alone.
    looks = slice(-POSITION_FEATURES if grid.patches is None else grid.colors.shape[2] + 1)
    sums = _raw_moments(moments, grid.floor, looks)
    patches = None if grid.patches is None else _mean_patches(grid.patches, pieces, count)
    usual_contrast = grid.contrast[grid.valid].mean()
    lengths, contrasts = _border_tables(grid, pieces, count)
    entropies = _entropies(sums)
    costs = np.full((count, count), np.inf)

    def price(region: int) -> None:
        others = np.flatnonzero(lengths[region])
        loss = _entropies(sums[region] + sums[others]) - entropies[region] - entropies[others]
        length = lengths[region, others]
        if patches is None:
            cost = loss * contrasts[region, others] / length**1.5
        else:
            distance = np.square(patches[others] - patches[region]).sum(axis=1)
            contrast = contrasts[region, others] / length / usual_contrast
            cost = LEARNED_COST * (distance + LEAST_DISTANCE) * np.cbrt(loss * contrast**2)
        costs[region, others] = costs[others, region] = cost

    for region in range(count):
        price(region)
    merges, paid = np.empty((count - 1, 2), np.int32), np.empty(count - 1)
    for step in range(count - 1):
        kept, gone = divmod(int(costs.argmin()), count)
        merges[step], paid[step] = (kept, gone), costs[kept, gone]
        if patches is not None:
            patches[kept] = np.average(patches[[kept, gone]], 0, sums[[kept, gone], 0, 0])
        sums[kept] += sums[gone]
        entropies[kept] = _entropies(sums[kept])
        for border in (lengths, contrasts):
            border[:, kept] = border[kept] = border[kept] + border[gone]
            border[kept, kept] = border[gone] = border[:, gone] = 0
        costs[gone] = costs[:, gone] = np.inf
        price(kept)
    return merges, paid


def _mean_patches(patches: Array, pieces: Array, count: int) -> Floats:
    """(count, width). A patch counts for a piece by the square of the share that lies in it."""
    places = np.arange(patches[..., 0].size).reshape(patches.shape[:2])
    under: Array = cv2.resize(
        places.astype(np.int32), pieces.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT
    )
    cells = np.bincount((pieces * places.size + under).ravel(), minlength=count * places.size)
    shares = cells.reshape(count, -1) / np.bincount(under.ravel(), minlength=places.size).clip(1)
    return np.asarray(shares**2 @ as_table(patches) / (shares**2).sum(axis=1, keepdims=True))


def _raw_moments(moments: Moments, floor: Floats, looks: slice) -> Floats:
    """Each piece's sum of [1, x][1, x]^T over these features, which adds up when pieces merge."""
    means = np.insert(moments.means[:, looks], 0, 1, axis=1)
    sums = means[:, :, None] * means[:, None, :]
    sums[:, 1:, 1:] += moments.covariances[:, looks, looks] + np.diag(floor[looks])
    return np.asarray(sums * (moments.counts / moments.counts.sum())[:, None, None])


def _entropies(sums: Floats) -> Floats:
    """Area times half the log-determinant of the covariance."""
    areas = sums[..., 0, 0]
    return np.asarray(areas / 2 * np.linalg.slogdet(sums / areas[..., None, None])[1])


def _border_tables(grid: RegionGrid, pieces: Array, count: int) -> Floats:
    """Two (count, count) tables: each border's length, and the sum of the contrast along it."""
    (low, high), touches, owners = borders(pieces)
    tables = np.zeros((2, count, count))
    sums = [np.bincount(owners, each) for each in (None, grid.contrast.take(touches).max(axis=0))]
    tables[:, low, high] = tables[:, high, low] = np.divide(sums, np.sqrt(pieces.size))
    return tables


def chosen_count(costs: Floats) -> int:
    """How many regions are left when the cheap merges are done."""
    refused = np.maximum.accumulate(costs) > MERGE_LIMIT
    refused[-1:] |= costs[-1:] > CLEAR_MERGE
    return min(1 + int(refused.sum()), MAX_CHOSEN_COUNT)


def cut(merges: Array, areas: Floats, count: int) -> list[tuple[int, ...]]:
    """The pieces of each of `count` regions, largest region first."""
    regions = np.arange(len(areas))  # for each piece, the one that stands for its region
    for kept, gone in merges[: max(0, len(areas) - count)]:
        regions[regions == regions[gone]] = regions[kept]
    groups = [np.flatnonzero(regions == region) for region in np.unique(regions)]
    return [tuple(group.tolist()) for group in sorted(groups, key=lambda g: -areas[g].sum())]


def last_joined(merges: Array, members: tuple[int, ...]) -> tuple[int, ...]:
    """The `members` on one side of the last merge that brought them together."""
    pieces = np.array(members)
    regions = np.arange(len(merges) + 1)
    for kept, gone in merges:
        joining = regions == regions[gone]
        regions[joining] = regions[kept]
        if len(set(regions[pieces])) == 1:
            return tuple(pieces[joining[pieces]].tolist())
    return members[1:]
