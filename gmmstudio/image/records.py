"""The saved values of image work: options, the intensity scale, recipes, labelers and marks."""

from typing import Annotated, Literal

import msgspec

from gmmstudio.arrays import Array
from gmmstudio.model.records import Model

MAX_PIXELS = 500_000_000
"""In one page."""
MAX_SIDE = 1_000_000
MAX_PAGES = 100_000
MAX_CHANNELS = 512
MAX_PAGE_BYTES = 4 * 2**30

By = Literal["regions", "color", "texture", "strokes"]
Reach = Literal["near", "everywhere"]
Unit = Literal["nm", "µm", "mm", "cm", "m"]
Depth = Literal["8-bit", "16-bit", "32-bit", "floating-point"]

Index = Annotated[int, msgspec.Meta(ge=0)]
ClassNumber = Annotated[int, msgspec.Meta(ge=0, le=65535)]
Coordinate = Annotated[float, msgspec.Meta(ge=-MAX_SIDE, le=2 * MAX_SIDE)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e300)]

METERS: dict[Unit, float] = {"nm": 1e-9, "µm": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0}

BACKGROUND = 1
FIRST_OBJECT = 2


class ImageOptions(msgspec.Struct, frozen=True, kw_only=True):
    """What to look for, and how to tidy and measure it."""

    by: By | None = None
    """None: strokes if there are any, else regions for one picture and color for several."""
    reach: Reach | None = None
    """None: near for one picture, everywhere for several."""
    texture_scale: Annotated[float, msgspec.Meta(ge=0.25, le=16)] = 1.0
    smoothing: Annotated[float, msgspec.Meta(ge=0, le=4)] | None = None
    """0 is none and 1 the usual strength. None: the method's default."""
    min_area: Index = 0
    """Connected pieces of fewer pixels go to the class around them."""
    pixel_size: Positive | None = None
    """A pixel's side in `unit`s, in place of what the file says."""
    unit: Unit = "µm"


class Scale(msgspec.Struct, frozen=True):
    """How stored values become features. A model keeps it, so equal values mean the same."""

    lab: bool
    """RGB, to be turned into Lab. Otherwise each channel goes linearly from 0 to 100."""
    depth: Depth
    lows: tuple[float, ...]
    highs: tuple[float, ...]
    """The stored values that stand for black and white, for each channel."""
    step: Positive
    """The distance between neighboring stored values, as a feature."""

    @property
    def channels(self) -> int:
        return len(self.lows)


class Recipe(msgspec.Struct, frozen=True, kw_only=True, eq=False, tag="channels"):
    """Features that are the scaled channels. A method that learns more makes a subclass."""

    scale: Scale
    options: ImageOptions


class Labeler(msgspec.Struct, frozen=True, kw_only=True, eq=False, tag=True):
    """The base of what a method learns besides its mixture."""


class Independent(Labeler, frozen=True, tag="independent"):
    """Nothing: the mixture and the options say it all."""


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
        runs = self.runs
        if runs.ndim != 2 or runs.shape[1] != 4 or runs.dtype.kind != "i":
            raise ValueError("a painting needs four integers for each run")
        if len(runs) and (
            runs.min() < 0
            or runs[:, :3].max() > MAX_SIDE
            or runs[:, 3].max() > 65535
            or (runs[:, 1] >= runs[:, 2]).any()
        ):
            raise ValueError("a painting's runs are out of range")


Mark = Stroke | Box | Painting


class Marks(msgspec.Struct, frozen=True):
    """All that was drawn on one source, oldest first."""

    items: tuple[Mark, ...] = ()

    def adding(self, *marks: Mark) -> "Marks":
        return Marks((*self.items, *marks))

    def on_page(self, page: int) -> tuple[Mark, ...]:
        return tuple(mark for mark in self.items if mark.page == page)

    @property
    def pages(self) -> set[int]:
        return {mark.page for mark in self.items}


ImageModel = Model[Recipe, Labeler]
