"""Split the pieces of one class into objects, and estimate the size of a usual one."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, product

import numpy as np
import scipy

from gmmstudio.image.features.picture import Picture
from gmmstudio.image.objects.brightness import Brightness
from gmmstudio.image.objects.outlining import TILE, magnification, outlined, typical_area
from gmmstudio.image.objects.runs import Runs, connected
from gmmstudio.image.objects.shapes import solidities
from gmmstudio.image.objects.touching import Clump
from gmmstudio.image.objects.watershed import NEAREST_CENTERS
from gmmstudio.image.options import MAX_SIDE
from gmmstudio.image.recipe import ObjectSize
from gmmstudio.image.spatial.drawing import flattened
from gmmstudio.image.spatial.smoothing import filled
from gmmstudio.support.arrays import Array
from gmmstudio.support.parallel import parallel_map, thread_count
from gmmstudio.support.task import Task

DEBRIS = 1
"""Among a clump's parts, the number of what belongs to no object."""
CONVEX = 0.95
"""A piece of this solidity has no neck."""
SPECK, LONE, CROWDED = 0.25, 1.8, 4
"""Shares of a usual object's area: a speck has less than the first, and a piece with less than the
second may be a single object. One with more than the last surely holds several."""
CLEAR_PIXELS, CLEAR_SOLIDITY = 50, 0.9
"""A piece that is so large and so convex is no speck, however large the other objects are."""
RIM, ROOM = 0.15, 0.2
"""Shares of a usual width. So near to SAM's outline, the rest of the mask joins the object. What
then remains is debris, unless a disc of the second radius fits in it."""
TILE_OVERLAP = TILE // 4
SHARED_CELLS = 100_000
GAP = 0.25
"""A share of a usual width: between clumps that share a grid, so that no filter reaches across."""
SIZED_CLUMPS, SIZING_ROUNDS = 15, 4
SETTLED = 0.75
"""The estimate of the width stands once a round leaves this share of it."""
FEW = 3
"""Fewer objects than this say little about the usual size."""


class Splitter:
    """For the pieces of one class. The stack has `depth` slices, `z_step` pixels apart.

    With the `picture` of a single page, its brightness, edges and strokes count besides shape.
    """

    def __init__(
        self, runs: Runs, number: int, depth: int, z_step: float, picture: Picture | None
    ) -> None:
        owners, owner = np.unique(runs.owner, return_inverse=True)
        self._runs = runs.owned_by(owner)
        self._areas = self._runs.sizes(len(owners))
        self._order, self._starts = self._runs.by_owner(len(owners))
        self._number, self._depth, self._z_step, self._picture = number, depth, z_step, picture
        self._light = Brightness.of(picture, runs) if picture else None
        self._strokes = _strokes_of(picture, number) if picture else runs[:0]
        starts, painted = (r.y * np.int64(MAX_SIDE) + r.start for r in (runs, self._strokes))
        under = owner[starts.searchsorted(painted, "right") - 1]
        self._is_painted = np.isin(np.arange(len(owners)), under)

    def size_of(self, width: float) -> ObjectSize:
        """Of a round object of this width."""
        slices = max(1, width / self._z_step * 2 / 3) if self._depth > 1 else 1
        return ObjectSize(self._number, width, max(1, np.pi / 4 * width**2 * slices))

    def usual_size(self, task: Task, *, learned: bool) -> ObjectSize:
        size = self._size_by_watershed()
        if learned and self._picture and 2 * self._areas.max() > self._areas.sum():
            # In one dense sheet the watershed may find too few of the objects. SAM sees them.
            area = typical_area(self._clump(self._piece(int(self._areas.argmax()))), task)
            if area and LONE * area < size.area:
                return self.size_of(2 * math.sqrt(area / np.pi))
        return size

    def _size_by_watershed(self) -> ObjectSize:
        """The median of the painted objects. With too few, that of all, weighted by area."""
        owners = np.argsort(self._areas)
        if self._strokes.owner.max(initial=0) + 1 >= FEW and self._is_painted.any():
            return self._median_size(owners[self._is_painted[owners]], painted=True)[0]
        while True:
            size, count = self._median_size(owners, painted=False)
            # One or two blobs must not set the size for a crowd of small objects.
            owners = owners[self._areas[owners] < SPECK * size.area]
            crowd = _are_clear(self._runs, len(self._areas), owners).sum()
            if count >= FEW or crowd <= 2 * FEW:
                return size

    def split(self, size: ObjectSize, task: Task, *, learned: bool) -> Iterator[list[Runs]]:
        """Every pixel once, in batches: the objects that stand alone, then the parts of clumps."""
        is_clump = self._areas > (NEAREST_CENTERS * size.width) ** 2
        is_large = self._areas > LONE * size.area
        may_be_alone = is_clump & ~self._is_painted & ~is_large
        if self._depth == 1:
            is_clump[may_be_alone] = self._solidities(np.flatnonzero(may_be_alone)) < CONVEX
        alone = self._runs[~is_clump[self._runs.owner]]
        yield [replace(alone, owner=alone.owner + DEBRIS + 1)]

        def parts(owners: list[int]) -> Iterator[Runs]:
            runs = Runs.joined([*map(self._piece, owners)])
            if learned and self._picture:
                yield from self._outlined_in_tiles(runs, size, task)
            else:
                clump = self._clump(runs, math.ceil(GAP / 2 * size.width) if owners[1:] else 1)
                numbers = clump.parts(size.width, by_edges=is_large[owners[0]]) + DEBRIS
                yield clump.runs_of(self._by_strokes(clump, numbers, size.area))

        def batches() -> Iterator[list[Runs]]:
            # Small clumps go side by side. A large one gives the network work for all cores.
            is_small = is_clump & (self._areas < SIZED_CLUMPS * size.area)
            cells = 0 if learned or self._depth > 1 else SHARED_CELLS
            small = [
                parts(owners)
                for alike in (is_small & ~is_large, is_small & is_large)
                for owners in self._groups(np.flatnonzero(alike), cells)
            ]
            for first in range(0, len(small), together := 2 * thread_count()):
                yield [*chain(*parallel_map(list, small[first : first + together]))]
            for owner in np.flatnonzero(is_clump & ~is_small).tolist():
                yield from ([tile] for tile in parts([owner]))

        done, total = 0, self._areas[is_clump].sum()
        for batch in batches():
            done += sum(int(runs.lengths.sum()) for runs in batch)
            task.report(done / total, "Splitting touching objects")
            yield batch

    def _piece(self, owner: int) -> Runs:
        return self._runs[self._order[self._starts[owner] : self._starts[owner + 1]]]

    def _solidities(self, owners: Array) -> Array:
        return solidities(self._runs.of_owners(owners, len(self._areas)), len(owners))

    def _groups(self, owners: Array, cells: int) -> Iterator[list[int]]:
        """Pieces of like width that fit in so many cells, one under another, or else singly."""
        heights, widths = self._runs.of_owners(owners, len(self._areas)).boxes(len(owners))[2:]
        group, rows = list[int](), 0
        for width, height, owner in sorted(np.transpose([widths, heights, owners]).tolist()):
            if group and (rows + height) * width > cells:
                yield sorted(group)
                group, rows = [], 0
            group.append(owner)
            rows += height
        if group:
            yield sorted(group)

    def _clump(self, runs: Runs, margin: int = 1) -> Clump:
        return Clump(runs, self._depth, self._z_step, self._picture, self._light, margin)

    def _median_size(self, owners: Array, *, painted: bool) -> tuple[ObjectSize, int]:
        """Among these pieces, from the smallest up; and how many objects of about that size."""
        totals = (np.ones(len(owners)) if painted else self._areas[owners]).cumsum()
        shares = (np.arange(SIZED_CLUMPS) + 0.5) / SIZED_CLUMPS
        picked, votes = np.unique(
            owners[totals.searchsorted(shares * totals[-1])], return_counts=True
        )
        clumps = [self._clump(self._piece(owner)) for owner in picked]
        # The widest disc that fits is too wide in a dense clump. Its parts then give a better one.
        width = 2 * float(np.median(np.repeat([c.depths(c.mask).max() for c in clumps], votes)))
        for _ in range(SIZING_ROUNDS):
            tables = [self._sizes_in(c, width) for c in clumps]
            widths, areas, weights = np.hstack(tables)
            if not (painted and weights.any()):  # a clump weighs as the pieces that it stands for
                own_areas = (own[1] / own[1].sum() for own in tables)
                weights = np.hstack([*map(np.multiply, own_areas, votes)])
            middle = partial(np.quantile, q=0.5, weights=weights, method="inverted_cdf")
            width, last = float(middle(widths)), width
            if width > SETTLED * last:
                break
        return ObjectSize(self._number, width, float(middle(areas))), (widths > width / 2).sum()

    def _sizes_in(self, clump: Clump, width: float) -> Array:
        """(3, parts): the widths and the areas of a clump's parts, and the strokes in each."""
        numbers = self._by_strokes(clump, clump.parts(width, by_edges=True) + DEBRIS, 0)
        inner = clump.mask | clump.small_holes(width)
        for axis in range(numbers.ndim):
            inner &= np.diff(numbers, axis=axis, prepend=numbers.take([0], axis)) == 0
        own, places, areas = np.unique(numbers[clump.mask], False, True, True)
        radii = np.zeros(len(own))
        np.maximum.at(radii, places, clump.depths(inner)[clump.mask] + clump.step / 2)
        homes = self._strokes_by_part(clump, numbers)[1]
        return np.array([2 * radii, areas * clump.step**2, [len(homes.get(n, ())) for n in own]])

    def _strokes_by_part(self, clump: Clump, numbers: Array) -> tuple[Array, dict[int, list[int]]]:
        """Each cell's stroke, or -1; and for each part, the strokes that lie mostly in it."""
        strokes = np.where(clump.mask, self._strokes.owners_of(*clump.places), -1)
        cells, under = strokes[strokes >= 0], numbers[strokes >= 0]
        homes: dict[int, list[int]] = {}
        for stroke in np.unique(cells):
            homes.setdefault(int(np.bincount(under[cells == stroke]).argmax()), []).append(stroke)
        return strokes, homes

    def _by_strokes(self, clump: Clump, numbers: Array, area: float) -> Array:
        """Where an object holds several strokes, each takes the cells that are nearest to it."""
        if len(self._strokes) < 2:
            return numbers
        strokes, homes = self._strokes_by_part(clump, numbers)
        boxes = scipy.ndimage.find_objects(numbers * clump.mask)
        for number, own in homes.items():
            if len(own) > 1 and number != DEBRIS:
                box = boxes[number - 1]
                inside = (numbers[box] == number) & clump.mask[box]
                shares = _nearest_strokes(inside, strokes[box], own, area / clump.step**2)
                numbers[box][inside] = numbers.max() + 1 + shares
        return numbers

    def _outlined_in_tiles(self, runs: Runs, size: ObjectSize, task: Task) -> Iterator[Runs]:
        """Each tile settles its objects, but for those that lie wholly in a later tile too."""
        top, left = int(runs.y[0]), int(runs.start.min())
        runs = runs.moved(0, -top, -left)
        shape = int(runs.y[-1]) + 1, int(runs.stop.max())
        remaining = runs.mask(shape)
        side, overlap = (math.ceil(n / magnification(size.area)) for n in (TILE, TILE_OVERLAP))
        for y, x in product(*(range(0, max(1, each - overlap), side - overlap) for each in shape)):
            tile = remaining[y : y + side, x : x + side]
            if not tile.any():
                continue
            clump = self._clump(Runs.of(tile).moved(0, top + y, left + x))
            parts = clump.runs_of(self._by_strokes(clump, _outlined(clump, size, task), size.area))
            own = parts.moved(0, -top - y, -left - x)
            is_later = (own.y >= side - overlap) & (y + side < shape[0])
            is_later |= (own.start >= side - overlap) & (x + side < shape[1])
            is_settled = np.isin(own.owner, own.owner[~is_later & (own.owner != DEBRIS)])
            waits = is_later & ~is_settled
            tile[:] = own.painted(waits.astype(np.uint8), tile.shape)
            yield parts[~waits]


def _nearest_strokes(inside: Array, strokes: Array, own: list[int], area: float) -> Array:
    """For each cell inside, the place of its nearest stroke among those that mark an object.

    Such a stroke covers most of its share, or else has half of a usual `area`.
    """
    radius = scipy.ndimage.distance_transform_edt(np.pad(inside, 1)).max()
    if len(own) <= FEW and 2 * np.pi * radius**2 > inside.sum():
        area = np.inf  # a few scribbles on a round thing
    while True:
        is_seed = np.isin(strokes, own) & inside
        nearest = np.searchsorted(own, filled(strokes, is_seed))
        sizes, painted = np.bincount(nearest[inside]), np.bincount(nearest[is_seed])
        is_sound = (2 * sizes >= area) | (2 * painted >= sizes)
        if len(own) == 1 or is_sound.all():
            return np.asarray(nearest[inside])
        del own[np.where(is_sound, np.inf, sizes).argmin()]


def _outlined(clump: Clump, size: ObjectSize, task: Task) -> Array:
    """SAM's objects; and where it leaves room for a whole one, the watershed's."""
    room = clump.runs.lengths.sum() / size.area
    parts = clump.parts(size.width, by_edges=room > LONE)
    is_convex = solidities(clump.runs.owned_by(np.zeros(len(clump.runs))), 1)[0] >= CONVEX
    if parts.max() == 1 and room < (CROWDED if is_convex else LONE):
        return parts + DEBRIS
    numbers = outlined(clump, parts, size.area, task)
    if not numbers.any():
        return parts + DEBRIS
    gaps = clump.depths(numbers == 0)
    numbers = np.where(gaps <= max(RIM * size.width, 2), filled(numbers, numbers > 0), 0)
    rest = clump.mask & (numbers == 0)
    is_whole = np.zeros(parts.max() + 1, bool)
    is_whole[parts[clump.depths(rest) > ROOM * size.width]] = True
    return np.where(rest & is_whole[parts], numbers.max() + parts, numbers) + DEBRIS


def are_specks(runs: Runs, candidates: Array, usual: ObjectSize) -> Array:
    """Which of the owners in this mask are too small and ragged to be objects."""
    areas = runs.sizes(len(candidates))
    specks = candidates & (areas < SPECK * usual.area)
    specks[specks] = ~_are_clear(runs, len(candidates), np.flatnonzero(specks))
    return np.asarray(specks)


def _are_clear(runs: Runs, count: int, owners: Array) -> Array:
    """For these of `count` owners, whether each is large and convex enough to be an object."""
    is_clear = runs.sizes(count)[owners] >= CLEAR_PIXELS
    large = owners[is_clear]
    is_clear[is_clear] = solidities(runs.of_owners(large, count), len(large)) >= CLEAR_SOLIDITY
    return np.asarray(is_clear)


def _strokes_of(picture: Picture, number: int) -> Runs:
    """The painted pixels of a class, owned by the connected strokes from 0 up."""
    table = flattened(picture.marks, picture.shape)
    y, start, stop, owner = table[table[:, 3] == number].T
    runs = Runs(np.zeros_like(y), y, start, stop, owner)
    if not len(runs):
        return runs
    return replace(runs, owner=connected(len(runs), list(runs.neighbors(0, 1, corners=True))))
