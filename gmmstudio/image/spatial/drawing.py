"""Draw marks as class numbers, on any patch at any scale."""

from bisect import bisect_left
from collections import deque
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from gmmstudio.image.marks import Box, Mark, Marks, Painting, Stroke
from gmmstudio.image.objects.runs import Runs, paint_runs
from gmmstudio.mixture.fit_settings import ROUNDOFF
from gmmstudio.support.arrays import Array
from gmmstudio.support.jit import compiled, internal

Pair = tuple[int, int]

FLATTENED_MARKS = 250
"""Marks are flattened in batches of this many, which bounds the memory of their runs."""

_recent: deque[tuple[tuple[Mark, ...], Pair, Array]] = deque(maxlen=32)
"""Marks that were flattened, newest first, so that one more stroke redraws only its own rows."""


def rasterize(marks: Sequence[Mark], shape: Pair, grid: Pair, corner: Pair, size: Pair) -> Array:
    """The patch of `size` at `corner` of a picture of `shape` that was brought to `grid`.

    All pairs are (rows, columns). A cell is painted if any of its pixels is.
    """
    canvas, runs = np.zeros(size, np.uint16), flattened(tuple(marks), shape)
    top, bottom = (-(-row * shape[0] // grid[0]) for row in (corner[0], corner[0] + size[0]))
    first, end = bisect_left(runs[:, 0], top), bisect_left(runs[:, 0], bottom)
    paint_runs(canvas, runs[first:end], np.array([shape, grid, corner], np.int64))
    return canvas


def _runs_of(mark: Mark, shape: Pair) -> Array:
    """(n, 4) runs, which may overlap, of the pixels that a mark paints. A box paints none."""
    if isinstance(mark, Stroke):
        runs = _capsule_runs(
            np.array(mark.points, float), max(mark.radius, 0.5), mark.number, *shape
        )
    else:
        runs = mark.runs.copy() if isinstance(mark, Painting) else np.zeros((0, 4), int)
        runs[:, 2] = np.minimum(runs[:, 2], shape[1])
    return np.asarray(runs[(runs[:, 0] < shape[0]) & (runs[:, 1] < runs[:, 2])], np.int32)


def painting_of(numbers: Array, page: int = 0) -> Painting:
    """From (h, w) class numbers."""
    return Painting(Runs.of(numbers).table, page)


def flattened(marks: tuple[Mark, ...], shape: Pair) -> Array:
    """The runs of full-size pixels that the marks leave painted, just as in a strokes file."""
    done, runs = 0, np.zeros((0, 4), np.int32)
    for earlier, its_shape, its_runs in tuple(_recent):
        if len(earlier) > done and its_shape == shape and earlier == marks[: len(earlier)]:
            done, runs = len(earlier), its_runs
    for start in range(done, len(marks), FLATTENED_MARKS):
        fresh = np.vstack([_runs_of(m, shape) for m in marks[start : start + FLATTENED_MARKS]])
        if len(fresh):
            first, end = np.searchsorted(runs[:, 0], [fresh[:, 0].min(), fresh[:, 0].max() + 1])
            redrawn = topmost(np.vstack([runs[first:end], fresh]), shape[1])
            runs = np.vstack([runs[:first], redrawn, runs[end:]])
    if done < len(marks):
        _recent.appendleft((marks, shape, runs))
    return runs


def numbers_in(marks: Sequence[Mark]) -> set[int]:
    """The classes that the marks name."""
    found: set[int] = set()
    for mark in marks:
        found.update(np.unique(mark.runs[:, 3]) if isinstance(mark, Painting) else [mark.number])
    return {int(number) for number in found} - {0}


def renumbered(mark: Mark, old: Sequence[int], new: int) -> Mark:
    """The mark with these classes turned into another."""
    if not isinstance(mark, Painting):
        return replace(mark, number=new) if mark.number in old else mark
    runs = mark.runs.copy()
    runs[np.isin(runs[:, 3], old), 3] = new
    return Painting(runs, mark.page)


def erasing(marks: Marks, eraser: Stroke, shape: Pair) -> Marks:
    """Without the clicks and box outlines that the eraser touches, and with its stroke added.

    A page on which nothing is left has no marks at all.
    """
    points = np.array(eraser.points)

    def is_touched(mark: Mark) -> bool:
        if isinstance(mark, Box):
            beyond = np.maximum((mark.left, mark.top) - points, points - (mark.right, mark.bottom))
            distances = beyond.max(axis=1)
            return bool(distances.min() <= eraser.radius and distances.max() >= -eraser.radius)
        if isinstance(mark, Stroke) and mark.number and len(mark.points) == 1:
            return bool(np.hypot(*(points - mark.points[0]).T).min() <= eraser.radius)
        return False

    here = [*(mark for mark in marks.on_page(eraser.page) if not is_touched(mark)), eraser]
    has_boxes = any(isinstance(mark, Box) for mark in here)
    if not (has_boxes or len(flattened(tuple(here), shape))):
        here = []
    return marks.painted((*(mark for mark in marks.items if mark.page != eraser.page), *here))


def topmost(runs: Array, width: int) -> Array:
    """The runs that stay visible when these are painted in order.

    They are painted on one line that has a cell for each stretch between two ends of runs.
    """
    ends = runs[:, :1].astype(np.int64) * (width + 1) + runs[:, 1:3]
    places, ranks = np.unique(ends, return_inverse=True)
    (first, end), zeros = ranks.reshape(-1, 2).T, np.zeros(len(runs), np.int32)
    line = Runs(zeros, zeros, first, end, runs[:, 3])
    shown = Runs.of(line.painted(line.owner.astype(np.uint16), (1, len(places))))
    rows, starts = np.divmod(places[shown.start], width + 1)
    return np.stack(
        [rows, starts, places[shown.stop] % (width + 1), shown.owner], 1, dtype=np.int32
    )


@compiled
def _capsule_runs(points: Array, reach: float, number: int, height: int, width: int) -> Array:
    """The cell under each point, and those whose centers lie within `reach` of a segment."""
    rows = 0
    for i in range(len(points)):
        rows += min(int(abs(points[i, 1] - points[max(i - 1, 0), 1]) + 2 * reach) + 3, height) + 1
    runs, count = np.zeros((rows, 4), np.int64), 0
    for i in range(len(points)):
        x0, y0 = points[max(i - 1, 0), 0], points[max(i - 1, 0), 1]
        x1, y1 = points[i, 0], points[i, 1]
        if 0 <= x1 < width and 0 <= y1 < height:
            runs[count, 0], runs[count, 1], runs[count, 2] = int(y1), int(x1), int(x1) + 1
            count += 1
        dx, dy = x1 - x0, y1 - y0
        top, bottom = int(min(y0, y1) - reach), int(max(y0, y1) + reach) + 1
        for row in range(max(top, 0), min(bottom, height)):
            y, first, last = row + 0.5 - y0, 0.0, dx
            if abs(dy) > reach:  # only a part of the segment can reach this row
                first, last = dx * (y - reach) / dy, dx * (y + reach) / dy
            left = max(int(x0 + min(first, last) - reach) - 1, 0)
            right = min(int(x0 + max(first, last) + reach) + 2, width)
            while left < right and _is_beyond(left + 0.5 - x0, y, dx, dy, reach):
                left += 1
            while left < right and _is_beyond(right - 0.5 - x0, y, dx, dy, reach):
                right -= 1
            runs[count, 0], runs[count, 1], runs[count, 2] = row, left, right
            count += 1
    runs[:, 3] = number
    return runs


@internal
def _is_beyond(x: float, y: float, dx: float, dy: float, reach: float) -> bool:
    along = min(max((x * dx + y * dy) / max(dx * dx + dy * dy, ROUNDOFF), 0.0), 1.0)
    return (x - along * dx) ** 2 + (y - along * dy) ** 2 > reach * reach + ROUNDOFF
