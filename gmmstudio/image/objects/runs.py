"""Objects as runs of pixels along rows, so that memory follows their outlines, not their area."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from gmmstudio.image.io.raster import BAND_PIXELS, row_bands
from gmmstudio.image.options import MAX_SIDE
from gmmstudio.support.arrays import Array
from gmmstudio.support.jit import compiled

_LINE = MAX_SIDE + 1


@dataclass(frozen=True, eq=False)
class Runs:
    """In reading order: by slice, row and column. All are int32."""

    z: Array
    y: Array
    start: Array
    stop: Array
    """The column after the last."""
    owner: Array

    @classmethod
    def of(cls, numbers: Array, z: int = 0) -> "Runs":
        """The stretches of one number in an (h, w) array, but for those of 0."""
        parts, width = [], numbers.shape[1]
        for rows in row_bands(*numbers.shape):
            band = numbers[rows]
            begins = np.ones(band.shape, bool)
            np.not_equal(band[:, 1:], band[:, :-1], out=begins[:, 1:])
            first = np.flatnonzero(begins)
            y, start = np.divmod(first, width)
            stop, owner = start + np.diff(first, append=band.size), band[y, start]
            fields = np.array([np.full_like(y, z), y + rows.start, start, stop, owner], np.int32)
            parts.append(fields[:, owner > 0])
        return cls(*np.concatenate(parts, axis=1))

    @classmethod
    def of_volume(cls, numbers: Array) -> "Runs":
        return cls.joined([cls.of(each, z) for z, each in enumerate(numbers)])

    @classmethod
    def of_polygon(cls, rings: Sequence[ArrayLike], shape: tuple[int, int]) -> "Runs":
        """The pixels whose centers lie within (x, y) rings, by the even-odd rule."""
        corners = [np.array(ring, float)[:, :2] - 0.5 for ring in rings]
        (x0, y0), (x1, y1) = np.vstack(corners).T, np.vstack([np.roll(c, 1, 0) for c in corners]).T
        low, high = np.ceil(np.sort([y0, y1], axis=0)).clip(0, shape[0]).astype(np.int64)
        edge = np.repeat(np.arange(len(low)), high - low)
        y = np.arange(len(edge)) - ((high - low).cumsum() - high)[edge]
        x = x0[edge] + (y - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
        order = np.lexsort((x, y))
        start, stop = np.ceil(x[order]).clip(0, shape[1]).reshape(-1, 2).T
        fields = np.array([0 * start, y[order][::2], start, stop, 1 + 0 * start], np.int32)
        return cls(*fields[:, start < stop]).merged()

    @classmethod
    def joined(cls, parts: Sequence["Runs"]) -> "Runs":
        return cls(*map(np.concatenate, zip(*(part.fields for part in parts), strict=True)))

    @property
    def fields(self) -> tuple[Array, ...]:
        return self.z, self.y, self.start, self.stop, self.owner

    @property
    def lengths(self) -> Array:
        return np.asarray(self.stop - self.start)

    @property
    def table(self) -> Array:
        """(n, 4): each run's row, start, stop and owner."""
        return np.stack(self.fields[1:], axis=1, dtype=np.int32)

    def __len__(self) -> int:
        return len(self.owner)

    def __getitem__(self, chosen: Array | slice) -> "Runs":
        return Runs(*(field[chosen] for field in self.fields))

    def moved(self, z: int, y: Array | int, x: Array | int) -> "Runs":
        return Runs(self.z + z, self.y + y, self.start + x, self.stop + x, self.owner)

    def on_slice(self, z: int) -> "Runs":
        return self[slice(*self.z.searchsorted(np.array([z, z + 1], np.int32)))]

    def owned_by(self, owners: Array) -> "Runs":
        return replace(self, owner=owners.astype(np.int32))

    def of_owners(self, owners: Array, count: int) -> "Runs":
        """The runs of these of `count` owners, which are numbered anew in this order."""
        places = np.full(count, -1, np.int32)
        places[owners] = np.arange(len(owners))
        renumbered = replace(self, owner=places[self.owner])
        return renumbered[renumbered.owner >= 0]

    def in_rows_of(self, other: "Runs", margin: int = 0) -> Array:
        """Which runs lie within the slices and the rows that `other` spans."""
        inside = np.full(len(self), len(other) > 0)
        for own, theirs in ((self.z, other.z), (self.y, other.y)) if len(other) else ():
            inside &= (own >= theirs.min() - margin) & (own <= theirs.max() + margin)
        return inside

    def at_border(self, depth: int, shape: tuple[int, int]) -> Array:
        """Which runs touch a side of the page, or lie in a stack's first or last slice."""
        at_ends = np.isin(self.y, (0, shape[0] - 1))
        at_ends |= np.isin(self.z, (0, depth - 1)) & (depth > 1)
        return np.asarray(at_ends | (self.start == 0) | (self.stop == shape[1]))

    def in_order(self) -> "Runs":
        return self[np.argsort(self._places(self.start), kind="stable")]

    def merged(self) -> "Runs":
        """With the runs of one owner joined where they meet."""
        meets = self._places(self.stop)[:-1] == self._places(self.start)[1:]
        is_first = np.append(True, ~meets | (self.owner[1:] != self.owner[:-1]))[: len(self)]
        return replace(self[is_first], stop=self.stop[np.roll(is_first, -1)])

    def divided_by(self, other: "Runs") -> tuple["Runs", Array]:
        """These runs, cut where those of `other` begin and end; and for each, its owner or -1."""
        ends = [runs._places(edge) for runs in (self, other) for edge in (runs.start, runs.stop)]
        edges = np.sort(np.concatenate(ends), kind="stable")
        edges = edges[np.diff(edges, prepend=-1) > 0]
        own = self._runs_at(edges[:-1])
        is_own = own >= 0
        firsts, lengths, pieces = edges[:-1][is_own], np.diff(edges)[is_own], self[own[is_own]]
        start = (firsts % _LINE).astype(np.int32)
        pieces = replace(pieces, start=start, stop=start + lengths.astype(np.int32))
        return pieces, np.append(other.owner, -1)[other._runs_at(firsts)]

    def owners_at(self, rows: Array, columns: Array) -> Array:
        """(rows, columns): the owner of each of these pixels of one slice, or else -1."""
        return self.owners_of(rows[:, None], columns)

    def owners_of(self, rows: Array, columns: Array) -> Array:
        """Likewise, for pairs of a row and a column."""
        lines = rows.astype(np.int64) + (int(self.z[0]) * _LINE if len(self) else 0)
        return np.asarray(np.append(self.owner, -1)[self._runs_at(lines * _LINE + columns)])

    def _places(self, columns: Array) -> Array:
        """One number for each run's pixel in these columns, which rises in reading order."""
        return np.asarray((self.z.astype(np.int64) * _LINE + self.y) * _LINE + columns)

    def _runs_at(self, places: Array) -> Array:
        found = np.searchsorted(self._places(self.start), places, "right") - 1
        return np.where(places < np.append(self._places(self.stop), 0)[found], found, -1)

    def centers(self, count: int) -> Array:
        """(count, 3): each owner's centroid, as z, y and x."""
        places, lengths = (self.z, self.y, (self.start + self.stop - 1) / 2), self.lengths * 1.0
        sums = np.column_stack([self.total(lengths * place, count) for place in places])
        return np.asarray(sums / self.sizes(count).clip(1)[:, None])

    def boxes(self, count: int) -> Array:
        """(4, count): each owner's top, left, height and width, over all its slices."""
        order, starts = self.by_owner(count)
        lows = np.minimum.reduceat(np.stack([self.y, self.start])[:, order], starts[:-1], axis=1)
        highs = np.maximum.reduceat(
            np.stack([self.y + 1, self.stop])[:, order], starts[:-1], axis=1
        )
        return np.vstack([lows, highs - lows])

    def boxed(self) -> tuple[Array, Array]:
        """Their pixels in a (slices, rows, columns) box with a rim of 1, and the box's corner."""
        corner = np.array([self.z[0], self.y.min() - 1, self.start.min() - 1], np.int32)
        runs = self.moved(*-corner)
        shape = int(runs.y.max()) + 2, int(runs.stop.max()) + 1
        slices = map(runs.on_slice, range(runs.z[-1] + 1))
        return np.stack([each.mask(shape) for each in slices]), corner

    def total(self, values: Array, count: int) -> Array:
        """For each of `count` owners, the sum of a value for each run."""
        return np.bincount(self.owner, values, count)

    def sizes(self, count: int) -> Array:
        """For each of `count` owners, its number of pixels."""
        return self.total(self.lengths, count)

    def by_owner(self, count: int) -> tuple[Array, list[int]]:
        """An order that groups the runs, and where each owner starts in it, with the end last."""
        order = np.argsort(self.owner, kind="stable")
        return order, np.searchsorted(self.owner[order], np.arange(count + 1)).tolist()

    def painted(self, values: Array, shape: tuple[int, int]) -> Array:
        """One slice as (h, w), with an unsigned value for each run, and 0 elsewhere."""
        canvas = np.zeros(shape, values.dtype)
        self.owned_by(values).paint_on(canvas)
        return canvas

    def mask(self, shape: tuple[int, int]) -> Array:
        """One slice as (h, w): whether each pixel is in a run."""
        return self.painted(np.ones(len(self), np.uint8), shape).view(bool)

    def paint_on(self, canvas: Array) -> None:
        """Write the owners of one slice onto its (h, w) pixels."""
        paint_runs(canvas, self.table, np.array([canvas.shape, canvas.shape, (0, 0)], np.int64))

    def neighbors(self, dz: int, dy: int, *, corners: bool) -> Iterator[tuple[Array, Array]]:
        """In batches, the places of the runs that touch, the second this far from the first."""
        height, width = int(self.y.max(initial=0)) + 2, int(self.stop.max(initial=0)) + 2
        lines = (self.z.astype(np.int64) * height + self.y) * width
        starts, stops, shift = lines + self.start, lines + self.stop, (dz * height + dy) * width
        for first in range(0, len(self), BAND_PIXELS):
            batch = slice(first, first + BAND_PIXELS)
            lows = np.searchsorted(stops, starts[batch] + shift - corners, "right")
            counts = np.searchsorted(starts, stops[batch] + shift + corners) - lows
            own = np.repeat(np.arange(len(lows)), counts)
            yield own + first, np.arange(len(own)) + (lows + counts - counts.cumsum())[own]


def connected(count: int, links: Sequence[tuple[Array, Array]]) -> Array:
    """For each of `count` things, the group that these links put it in, from 0 up."""
    from scipy.sparse import coo_array, csgraph  # slow to load, and most jobs never need it

    ends = np.concatenate([np.zeros((2, 0), np.int32), *links], axis=1)
    graph = coo_array((np.ones(ends.shape[1], bool), (ends[0], ends[1])), shape=(count, count))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1])


@compiled
def paint_runs(canvas: Array, runs: Array, frame: Array) -> None:
    """(n, 4) runs of a picture onto a patch of a grid over it.

    `frame` holds the picture's shape, the grid's, and the patch's corner.
    """
    (height, width), (rows, columns), (top, left) = frame[0], frame[1], frame[2]
    for i in range(len(runs)):
        row = runs[i, 0] * rows // height - top
        if 0 <= row < len(canvas):
            first, last = runs[i, 1] * columns // width, (runs[i, 2] - 1) * columns // width
            for column in range(max(first - left, 0), min(last + 1 - left, canvas.shape[1])):
                canvas[row, column] = runs[i, 3]
