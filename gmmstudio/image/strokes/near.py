"""The objects that were marked: each class's colors, weighed against the way to its strokes."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from gmmstudio.arrays import Array, Floats
from gmmstudio.image.picture import Picture
from gmmstudio.image.quick_mixtures import improved, joined, owners_of, quick_fit
from gmmstudio.image.smoothing import EdgeSmoother, as_planes, mean_field, softmax
from gmmstudio.image.strokes.seeds import Seeds, Terrain, seeds_of, terrain_of
from gmmstudio.image.working_grid import even_positions
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.scoring import responsibilities
from gmmstudio.task import Task

COMPONENTS = 6
SAMPLE_SIZE = 1000
VARIANCE_FLOOR = 4.0
"""In squared color units: about the noise of a photo."""
ROUNDS = 4
COLOR_LIMIT = 6.0
"""The most that color can say against a class, in log-odds."""
DISTANCE_WEIGHT = 1.8
DISTANCE_OFFSET = 6.0
FIRST_GUESS_WEIGHT = 4.0
"""Of distance, when it alone picks the cells that the first mixtures are fitted to."""
SMOOTHING_SIGMAS = (10.0, 50.0)
PULL = 6.0
CERTAIN = 30.0


@dataclass(frozen=True, eq=False)
class Marked:
    """One picture with its marks, on the working grid."""

    terrain: Terrain
    seeds: Seeds
    smoother: EdgeSmoother
    pull: float
    nearness: Array
    """(classes, h, w): minus the log of the distance to each class."""

    @property
    def points(self) -> Array:
        colors = self.terrain.cells.colors
        return colors.reshape(-1, colors.shape[2])


def marked(picture: Picture, color_axes: Array, numbers: Sequence[int], strength: float) -> Marked:
    terrain = terrain_of(picture, color_axes)
    seeds = seeds_of(picture, terrain, numbers)
    spatial, tonal = SMOOTHING_SIGMAS
    smoother = picture.memo(
        ("near smoother", color_axes.tobytes()),
        lambda: EdgeSmoother(terrain.cells.colors, spatial, tonal),
    )
    nearness = -np.log(seeds.distances + np.float32(DISTANCE_OFFSET))
    return Marked(terrain, seeds, smoother, PULL * strength, nearness)


def fit_near(pictures: Sequence[Marked], task: Task) -> list[Mixture]:
    """A mixture for each class, by turns with the mask that the mixtures give."""
    floor = np.full(pictures[0].points.shape[1], VARIANCE_FLOOR)
    shares = [softmax(_held(FIRST_GUESS_WEIGHT * p.nearness, p.seeds)) for p in pictures]
    mixtures = [quick_fit(points, COMPONENTS, floor, 2) for points in _samples(pictures, shares)]
    for _ in range(ROUNDS - 1):
        task.check()
        whole, owners = joined(mixtures), owners_of(mixtures)
        shares = [decide(picture, whole, owners) for picture in pictures]
        samples = zip(mixtures, _samples(pictures, shares), strict=True)
        mixtures = [improved(mixture, points, floor, 1) for mixture, points in samples]
    return mixtures


def _samples(pictures: Sequence[Marked], shares: Sequence[Array]) -> list[Floats]:
    """For each class, colors drawn half from its strokes and half from its present area."""
    points = np.concatenate([picture.points for picture in pictures])
    valid = np.concatenate([picture.terrain.cells.valid.ravel() for picture in pictures])
    samples = []
    for index in range(len(shares[0])):
        area = np.concatenate([planes[index].ravel() for planes in shares]) * valid
        chosen = [even_positions(area, SAMPLE_SIZE // 2)]
        strokes = np.flatnonzero(np.concatenate([p.seeds.painted[index].ravel() for p in pictures]))
        if len(strokes):
            chosen.append(strokes[even_positions(np.ones(len(strokes)), SAMPLE_SIZE // 2)])
        samples.append(points[np.concatenate(chosen)])
    return samples


def decide(picture: Marked, mixture: Mixture, owners: Array) -> Array:
    """(classes, h, w) probabilities. `owners` gives each component's class, by its index."""
    colors = color_scores(mixture, owners, picture.terrain.cells.colors)
    scores = _held(colors + np.float32(DISTANCE_WEIGHT) * picture.nearness, picture.seeds)
    return _attached(mean_field(scores, picture.smoother, picture.pull, rounds=1), picture.seeds)


def color_scores(mixture: Mixture, owners: Array, colors: Array) -> Array:
    table = responsibilities(mixture, colors.reshape(-1, colors.shape[2]), owners)
    height, width = colors.shape[:2]
    return np.asarray(np.log(as_planes(table, (height, width)) + np.float32(np.exp(-COLOR_LIMIT))))


def _held(scores: Array, seeds: Seeds) -> Array:
    scores[seeds.painted] += 2 * CERTAIN
    scores[seeds.barred] -= CERTAIN
    return scores


def _attached(shares: Array, seeds: Seeds) -> Array:
    """Give the background every part of an object that does not touch one of its marks."""
    most = shares.max(axis=0)
    for plane, sources in zip(shares[1:], seeds.sources[1:], strict=True):
        count, parts = cv2.connectedComponents((plane >= most).view(np.uint8), connectivity=8)
        loose = np.ones(count, bool)
        loose[0] = loose[parts[sources]] = False
        lost = plane * loose.take(parts)
        shares[0] += lost
        plane -= lost
    return shares
