"""What the user drew on an image."""

from collections.abc import Iterable
from typing import Annotated

import msgspec

from gmmstudio.image.options import MAX_SIDE, Index
from gmmstudio.model.model import LARGEST_NUMBER
from gmmstudio.support.arrays import Array

ClassNumber = Annotated[int, msgspec.Meta(ge=0, le=LARGEST_NUMBER)]
Coordinate = Annotated[float, msgspec.Meta(ge=-MAX_SIDE, le=2 * MAX_SIDE)]

BACKGROUND = 1
FIRST_OBJECT = 2
MAX_REGIONS = 2_000


class Stroke(msgspec.Struct, frozen=True, tag="stroke"):
    """A round brush drawn through (x, y) points, where the first pixel spans 0 to 1.

    A click is one point. Class number 0 erases.
    """

    number: ClassNumber
    radius: Annotated[float, msgspec.Meta(gt=0, le=10_000)]
    points: Annotated[tuple[tuple[Coordinate, Coordinate], ...], msgspec.Meta(min_length=1)]
    page: Index = 0


class Box(msgspec.Struct, frozen=True, tag="box"):
    """An object of this class lies within these bounds."""

    number: ClassNumber
    left: Coordinate
    top: Coordinate
    right: Coordinate
    bottom: Coordinate
    page: Index = 0


class Painting(msgspec.Struct, frozen=True, eq=False, tag="painting"):
    """Strokes from a file."""

    runs: Array
    """(n, 4) integers: a row, the first column, the column after the last, the class number."""
    page: Index = 0

    def __post_init__(self) -> None:
        _check_runs(self.runs, 4, 1)
        if self.runs[:, 3].max(initial=0) > LARGEST_NUMBER:
            raise ValueError("a painting's classes are out of range")


Mark = Stroke | Box | Painting


def _check_runs(runs: Array, columns: int, start: int) -> None:
    """`start` is the column of the runs' first pixels, which their ends follow."""
    if runs.ndim != 2 or runs.shape[1] != columns or runs.dtype.kind != "i":
        raise ValueError(f"each run needs {columns} integers")
    is_empty = runs[:, start] >= runs[:, start + 1]
    if len(runs) and (runs.min() < 0 or runs.max() > MAX_SIDE or is_empty.any()):
        raise ValueError("the runs are out of range")


class Edit(msgspec.Struct, frozen=True, eq=False):
    """These pixels, with the objects that they cover, are replaced by new objects or by none."""

    runs: Array
    """(n, 5) integers: a page, a row, the first column, the column after the last, and the new
    object, from 1. With 0, the pixels become background."""
    number: Annotated[int, msgspec.Meta(ge=1, le=LARGEST_NUMBER)]
    """The class of the new objects."""

    def __post_init__(self) -> None:
        _check_runs(self.runs, 5, 2)
        if len(set(self.runs[:, 4].tolist())) > 2:
            raise ValueError("an edit makes at most two objects")


class Region(msgspec.Struct, frozen=True, eq=False):
    """A named part of every page."""

    name: str
    runs: Array
    """(n, 3) integers: a row, the first column, and the column after the last."""

    def __post_init__(self) -> None:
        _check_runs(self.runs, 3, 1)
        if not len(self.runs):
            raise ValueError("a region needs pixels")


class Example(msgspec.Struct, frozen=True):
    """The object at this pixel is of the kind with this number."""

    kind: ClassNumber
    x: Coordinate
    y: Coordinate
    page: Index = 0


class Marks(msgspec.Struct, frozen=True):
    """All that was drawn on one source, oldest first. `items` teach the classes of its pixels."""

    items: tuple[Mark, ...] = ()
    edits: tuple[Edit, ...] = ()
    regions: Annotated[tuple[Region, ...], msgspec.Meta(max_length=MAX_REGIONS)] = ()
    examples: tuple[Example, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.items or self.edits or self.regions or self.examples)

    def adding(self, *marks: Mark) -> "Marks":
        return self.painted((*self.items, *marks))

    def painted(self, items: Iterable[Mark]) -> "Marks":
        """With these in place of its own strokes."""
        return msgspec.structs.replace(self, items=tuple(items))

    def on_page(self, page: int) -> tuple[Mark, ...]:
        return tuple(mark for mark in self.items if mark.page == page)

    @property
    def pages(self) -> set[int]:
        return {mark.page for mark in self.items}
