"""The shapes and the outlines of flat objects. Each lies within one slice."""

import math
from collections.abc import Iterator
from itertools import pairwise

import cv2
import numpy as np

from gmmstudio.image.objects.runs import Runs, connected
from gmmstudio.mixture.adequacy import ROUNDING_VARIANCE
from gmmstudio.support.arrays import Array
from gmmstudio.support.task import UNWATCHED, Task

Ring = list[list[int]]


def measure_shapes(runs: Runs, count: int, width: float, height: float, task: Task) -> Array:
    """(4, count): perimeter, major axis, minor axis and solidity, for pixels of this size.

    scikit-image measures one object at a time, which is slow for thousands of small ones.
    """
    perimeters, axes = _perimeters(runs, count, width, height), _axes(runs, count, width, height)
    return np.array([perimeters, *axes, solidities(runs, count, task)])


def solidities(runs: Runs, count: int, task: Task = UNWATCHED) -> Array:
    """The share that each fills of the convex hull through the middles of its pixels' edges."""
    order, starts = runs.by_owner(count)
    ends = np.stack([runs.start, runs.y, runs.stop - 1, runs.y], axis=1, dtype=np.int32)[order]
    hulls = [
        cv2.convexHull(ends[first:end].reshape(-1, 2))[:, 0]
        for first, end in task.tracked(list(pairwise(starts)), "Measuring shapes")
    ]
    if not hulls:
        return np.zeros(0)
    # These hulls go through the pixels' centers. Half a pixel more, along the nearer axis, adds a
    # strip to each side. The corners add 1/2, and as much again makes a rectangle's solidity 1.
    counts, corners = np.array([*map(len, hulls)]), np.concatenate(hulls, dtype=np.int64)
    firsts, following = counts.cumsum() - counts, np.arange(1, len(corners) + 1)
    following[firsts + counts - 1] = firsts
    (x, y), (dx, dy) = corners.T, (corners[following] - corners).T
    inner, strips = np.add.reduceat([x * dy - y * dx, np.maximum(abs(dx), abs(dy))], firsts, 1) / 2
    return np.asarray(np.minimum(1, runs.sizes(count) / (abs(inner) + strips + 1)))


def _axes(runs: Runs, count: int, width: float, height: float) -> Array:
    """Of the ellipse with the same second moments."""
    lengths, centers = runs.lengths * 1.0, runs.centers(count)[runs.owner]
    dx = ((runs.start + runs.stop - 1) / 2 - centers[:, 2]) * width
    dy = (runs.y - centers[:, 1]) * height
    terms = (dx**2 + (lengths**2 - 1) * ROUNDING_VARIANCE * width**2, dy**2, dx * dy)
    xx, yy, xy = (runs.total(lengths * t, count) / runs.sizes(count) for t in terms)
    middle, reach = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    return np.asarray(4 * np.sqrt(np.maximum([middle + reach, middle - reach], 0)))


def _perimeters(runs: Runs, count: int, width: float, height: float) -> Array:
    """Crofton's formula in four directions, which also suits oblong pixels."""
    chords = np.tile(runs.sizes(count), (3, 1))  # less each step within the object
    for ones, others in runs.neighbors(0, 1, corners=True):
        same = runs.owner[ones] == runs.owner[others]
        upper, lower = runs[ones[same]], runs[others[same]]
        for row, shift in zip(chords, (0, -1, 1), strict=True):
            ends = np.minimum(upper.stop + shift, lower.stop)
            row -= upper.total((ends - np.maximum(upper.start + shift, lower.start)).clip(0), count)
    angle, rows = math.atan2(height, width), np.bincount(runs.owner, minlength=count)
    straight = angle * height * rows + (math.pi / 2 - angle) * width * chords[0]
    diagonal_gap = width * height / math.hypot(width, height)
    return np.asarray(straight + math.pi / 4 * diagonal_gap * (chords[1] + chords[2]))


def polygons(runs: Runs) -> Iterator[tuple[int, int, list[list[Ring]]]]:
    """Each slice and owner, with its outline along the pixels' edges.

    That is a polygon for each part that hangs together by edges: closed rings of [x, y], the
    outer one first and then the holes. No ring touches itself, as geometry libraries demand.
    """
    if not len(runs):
        return
    links = []
    for ones, others in runs.neighbors(0, 1, corners=False):
        same = runs.owner[ones] == runs.owner[others]
        links.append((ones[same], others[same]))
    parts = connected(len(runs), links)
    order = np.lexsort((parts, runs.owner, runs.z))
    runs, parts = runs[order], parts[order]
    # Corners 4i to 4i + 3 are run i's upper left, lower left, upper right and lower right.
    x = np.stack([runs.start, runs.start, runs.stop, runs.stop], axis=1).ravel()
    y = (runs.y[:, None] + np.array([0, 1, 0, 1], np.int32)).ravel()
    # Along each line between two rows, a part's corners pair up as the ends of level edges.
    is_right = np.tile([False, False, True, True], len(runs))
    pairs = np.lexsort((is_right, x, y, parts.repeat(4))).reshape(-1, 2)
    partners = np.empty(len(x), np.int64)
    partners[pairs] = pairs[:, ::-1]
    corners, turns = np.stack([x, y], axis=1), x != x[partners]
    is_new = (np.diff(runs.owner, prepend=-1) != 0) | (np.diff(runs.z, prepend=-1) != 0)
    firsts = np.flatnonzero(is_new).tolist()
    for first, end in zip(firsts, [*firsts[1:], len(runs)], strict=True):
        own, found = slice(4 * first, 4 * end), dict[int, list[Ring]]()
        for path in _cycles((partners[own] - own.start).tolist()):
            ring = corners[own][path][turns[own][path]].tolist()
            found.setdefault(parts[first + path[0] // 4], []).append([*ring, ring[0]])
        yield int(runs.z[first]), int(runs.owner[first]), list(found.values())


def _cycles(partners: list[int]) -> Iterator[Array]:
    """Follow a level edge to a corner's partner, then an upright one to its twin, and so on."""
    is_done = bytearray(len(partners) // 2)
    while (upright := is_done.find(0)) >= 0:
        corner, path = 2 * upright, list[int]()
        while not is_done[corner // 2]:
            is_done[corner // 2] = 1
            path += (corner, partners[corner])
            corner = partners[corner] ^ 1
        yield np.array(path)
