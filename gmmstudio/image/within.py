"""Regions of interest: only what lies within them is fitted and counted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from gmmstudio.image.io.raster import Raster
from gmmstudio.image.io.source import ImageSource
from gmmstudio.image.marks import Marks, Region
from gmmstudio.image.numerics import BYTE_MAX
from gmmstudio.image.objects.runs import Runs
from gmmstudio.image.options import ImageOptions
from gmmstudio.image.spatial.drawing import topmost
from gmmstudio.support.arrays import Array
from gmmstudio.support.errors import InputError

MARGIN = 32
"""Pixels beyond the regions that are labelled too, so that an object on an edge is seen whole."""


@dataclass(frozen=True, eq=False)
class Within:
    """The regions of one picture. They hold on all its pages."""

    names: tuple[str, ...]
    runs: Runs
    """Their owners are places in `names`. Where regions overlap, the smaller has the pixels."""
    shape: tuple[int, int]

    @cached_property
    def mask(self) -> Array:
        return self.runs.mask(self.shape)

    @property
    def areas(self) -> Array:
        return self.runs.sizes(len(self.names))

    def places_of(self, runs: Runs, count: int) -> Array:
        """For each of `count` owners, the region that holds its centroid, or else -1."""
        _, rows, columns = np.floor(runs.centers(count) + 0.5).astype(np.int64).T
        return self.runs.owners_of(rows, columns)

    def divide(self, runs: Runs) -> tuple[Runs, Array]:
        """What lies inside of the runs of one slice, and the region of each piece."""
        pieces, places = runs.divided_by(self.runs.moved(int(runs.z[0]) if len(runs) else 0, 0, 0))
        return pieces[places >= 0], places[places >= 0]

    def confine(self, source: ImageSource, margin: int) -> ImageSource:
        return source.memo(0, (self, margin), lambda: _Confined(source, self.mask, margin))


class _Confined(ImageSource):
    """Transparent outside a mask. It shares the whole source's pages, so none is decoded again."""

    def __init__(self, whole: ImageSource, mask: Array, margin: int) -> None:
        super().__init__(whole.path, whole.header, ImageOptions(), whole.stamp)
        seen = cv2.dilate(mask.view(np.uint8), np.ones((2 * margin + 1,) * 2, np.uint8))
        seen *= BYTE_MAX

        def alpha_of(index: int) -> Array:
            own = whole.page(index).alpha
            return seen if own is None else np.minimum(seen, own)

        self._whole, self._alpha_of = whole, lru_cache(2)(alpha_of)

    def page(self, index: int) -> Raster:
        return Raster(self._whole.page(index).values, self._alpha_of(index))


def within_of(source: ImageSource, marks: Marks | None) -> Within | None:
    if marks is None or not marks.regions:
        return None
    found = _flattened(marks.regions, source.shape)
    if not len(found.runs):
        raise InputError("has no pixel within its regions. Draw them again.", source.path)
    return found


@lru_cache(4)
def _flattened(regions: Sequence[Region], shape: tuple[int, int]) -> Within:
    """Regions of one name are one."""
    names = tuple(dict.fromkeys(region.name for region in regions))
    largest_first = sorted(regions, key=lambda r: -int((r.runs[:, 2] - r.runs[:, 1]).sum()))
    table = np.vstack([np.insert(r.runs, 3, names.index(r.name) + 1, 1) for r in largest_first])
    table[:, 2] = table[:, 2].clip(max=shape[1])
    table = table[(table[:, 0] < shape[0]) & (table[:, 1] < table[:, 2])].astype(np.int32)
    y, start, stop, number = (topmost(table, shape[1]) if len(table) else table).T.copy()
    return Within(names, Runs(np.zeros_like(y), y, start, stop, number - 1), shape)


def region_of(name: str, runs: Runs) -> Region:
    return Region(name, runs.table[:, :3].copy())
