"""What rounding does to a column: repeated values, on which a component could shrink to a spike."""

from typing import NamedTuple

import numpy as np

from gmmstudio.support.arrays import Array, Floats, even_sample

# A rating has at most this many answers, as from 0 to 10, each given this often on average.
MOST_ANSWERS, ROWS_PER_ANSWER = 11, 3
# A Gaussian with this variance, in squared steps, has densities at the answers that add up to
# 1.003 at most. So they are probabilities, and shrinking further would gain only by cheating.
RATING_VARIANCE = 1 / 3
# A value is a heap, as zeros are in amounts, if it holds the first share of a column, or the second
# and is many times as common as any other. It is spread over half its share of the other values'
# deviation.
HEAP_SHARE, SMALL_HEAP_SHARE, HEAP_EXCESS, HEAP_ROWS = 1 / 3, 0.05, 4, 8
# A column is rounded if at least this share of its values repeat another.
REPEATED = 0.1
# Steps and scales are taken from this many rows, and starts are tried on at least as many.
SAMPLE_ROWS = 2048


class Rounding(NamedTuple):
    steps: Floats  # (d,): between a column's values, or 0
    ratings: Array  # (d,): whether a column holds only a few answers
    floor: Floats  # (d,): the least variance for ratings and heaps, and 0 for other columns
    heaps: dict[int, float]  # the heaped value of each column that has one


def rounding_of(points: Floats) -> Rounding:
    steps, floor = np.zeros((2, points.shape[1]))
    ratings = np.zeros(points.shape[1], bool)
    heaps = {}
    rows = np.sort(points[even_sample(len(points), SAMPLE_ROWS)], axis=0)
    for feature in np.flatnonzero((rows[1:] == rows[:-1]).any(axis=0)).tolist():
        column = rows[~np.isnan(rows[:, feature]), feature]
        values, counts = np.unique(column, return_counts=True)
        if not 1 < len(values) <= (1 - REPEATED) * len(column):
            continue
        gaps, heap = np.sort(np.diff(values)), counts.argmax()
        steps[feature] = gaps[0]
        if len(values) <= min(MOST_ANSWERS, len(column) / ROWS_PER_ANSWER):
            steps[feature], ratings[feature] = gaps[(len(gaps) - 1) // 2], True
            floor[feature] = RATING_VARIANCE * steps[feature] ** 2
        elif _has_heap(counts):
            heaps[feature] = float(values[heap])
            others = column[column != values[heap]]
            deviation = np.sqrt(np.pi / 2) * np.abs(others - np.median(others)).mean()  # Geary's
            width = counts[heap] / len(column) * deviation / 2
            floor[feature] = max(width**2, RATING_VARIANCE * gaps[0] ** 2)
    return Rounding(steps, ratings, floor, heaps)


def _has_heap(counts: Array) -> bool:
    *_, second, most = np.sort(counts)
    share = SMALL_HEAP_SHARE if most >= HEAP_EXCESS * second else HEAP_SHARE
    return bool(most >= max(HEAP_ROWS, share * counts.sum()))


def rating_floor(points: Floats) -> Floats | None:
    """The floor of `rounding_of`, or None if no column has one."""
    floor = rounding_of(points).floor
    return floor if floor.any() else None
