"""A plot as plain values. `DrawingView` shows it in the window, and `chart_of` prints it."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gmmstudio.support.arrays import Array, Floats

Color = str
"""As in #0072b2, or a role that follows the theme: ink, muted, faint, accent or warning."""
Symbol = Literal["o", "s", "^", "d"]
Limits = tuple[float, float]

FADED = 0.22  # the opacity of a cloud's points that are not chosen


@dataclass(frozen=True)
class Scale:
    """One axis of a plot."""

    title: str = ""
    limits: Limits | None = None
    """Lowest first. None takes in all that is drawn."""
    inverted: bool = False
    whole: bool = False
    """Ticks stand at whole numbers only."""
    ticks: Sequence[tuple[float, str]] | None = None


@dataclass(frozen=True, eq=False)
class Line:
    """It breaks at NaN. Widths and sizes are in the screen's pixels."""

    xs: ArrayLike
    ys: ArrayLike
    color: Color = "ink"
    width: float = 1.5
    _: KW_ONLY
    dashed: bool = False
    opacity: float = 1.0
    fill: float = 0.0
    """The opacity of the area that it encloses."""
    halo: bool = False
    """A rim in the background's color keeps it visible among points of its own color."""
    name: str = ""


@dataclass(frozen=True, eq=False)
class Markers:
    xs: ArrayLike
    ys: ArrayLike
    color: Color = "ink"
    size: float = 8
    symbol: Symbol = "o"
    _: KW_ONLY
    hollow: bool = False
    name: str = ""
    items: Sequence[Any] = ()
    """What each marker stands for. Without them, the mouse ignores the markers."""
    draggable: bool = False


@dataclass(frozen=True, eq=False)
class Cloud:
    """A scatter plot of any size. Its dots shrink and thin out as they crowd."""

    positions: Floats
    """(N, 2). A point with NaN is left out."""
    colors: Array
    """(3, N) red, green and blue, from 0 to 255."""
    chosen: Array | None = None
    """(N,) booleans. The other points fade."""
    rings: Sequence[tuple[Array, Color]] = ()
    """Each is (N,) booleans, and the color in which those points are circled."""
    rows: Array | None = None
    """What the mouse reports for each point, if not its index."""


@dataclass(frozen=True)
class Text:
    x: float
    y: float
    text: str
    color: Color = "ink"
    _: KW_ONLY
    rise: float = 0
    """Pixels by which it stands above its place."""
    boxed: bool = False
    """In a frame of `color`. On screen, one that would cover an earlier one is left out."""
    bold: bool = False


@dataclass(frozen=True)
class Rule:
    """A dotted upright line, with a title beside it."""

    x: float
    text: str = ""


Layer = Line | Markers | Cloud | Text | Rule


@dataclass(frozen=True, eq=False)
class Drawing:
    """Clouds lie at the bottom, and the other layers above them in their order."""

    title: str
    x: Scale
    y: Scale
    layers: Sequence[Layer]
    inches: tuple[float, float] = (7.0, 4.0)
    equal_units: bool = False
    """A unit is as long across as upward."""

    @property
    def clouds(self) -> list[Cloud]:
        return [layer for layer in self.layers if isinstance(layer, Cloud)]

    @property
    def legend(self) -> list[Line | Markers]:
        """The named layers. Lines that share a name and a color have one entry."""
        named = (each for each in self.layers if isinstance(each, Line | Markers) and each.name)
        return list({(each.name, each.color): each for each in named}.values())

    @property
    def limits(self) -> tuple[Limits, Limits]:
        return self.x.limits or self._extent(0), self.y.limits or self._extent(1)

    def within(self, limits: tuple[Limits, Limits] | None) -> "Drawing":
        across, up = limits or self.limits
        return replace(self, x=replace(self.x, limits=across), y=replace(self.y, limits=up))

    def in_frame(self, width: float, height: float) -> "Drawing":
        """With any limits widened that must be, for equal units in a frame of this size."""
        if not self.equal_units:
            return self
        limits, size = np.array(self.limits), np.array([width, height])
        halves, middles = size * (np.ptp(limits, axis=1) / size).max() / 2, limits.mean(axis=1)
        (left, bottom), (right, top) = (middles - halves).tolist(), (middles + halves).tolist()
        return self.within(((left, right), (bottom, top)))

    def _extent(self, axis: int) -> Limits:
        parts = [cloud.positions[:, axis] for cloud in self.clouds]
        parts += [
            np.ravel((e.xs, e.ys)[axis]) for e in self.layers if isinstance(e, Line | Markers)
        ]
        values = np.concatenate([np.empty(0), *parts])
        return padded(values[np.isfinite(values)])


def padded(values: Array) -> Limits:
    """Limits that hold these values, with a margin."""
    if not len(values):
        return 0.0, 1.0
    margin = 0.06 * np.ptp(values) or 0.5
    return float(values.min() - margin), float(values.max() + margin)


def key(name: str, color: Color, symbol: Symbol = "o", *, hollow: bool = False) -> Markers:
    """An entry of the legend, with nothing drawn for it."""
    return Markers((), (), color, symbol=symbol, hollow=hollow, name=name)


def bars(edges: Array, heights: Array, color: Color, opacity: float = 0.4) -> Line:
    """A histogram."""
    return Line(edges.repeat(2), np.pad(heights.repeat(2), 1), color, 0, fill=opacity)
