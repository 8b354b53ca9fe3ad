"""All that the feature space draws, worked out off the GUI thread."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.scoring import log_density, log_joint, responsibilities
from gmmstudio.model.classes import class_color, class_indices, rgb_of
from gmmstudio.model.kind import Features
from gmmstudio.model.model import Class, Model
from gmmstudio.support.arrays import Array, Floats, even_sample
from gmmstudio.support.task import Task
from gmmstudio.ui.panels.feature_space.point_pixels import ANOMALY_COLOR, FADED, Layers, Viewport
from gmmstudio.ui.panels.feature_space.projection import Axis, Projection, project
from gmmstudio.workflow.reports import anomaly_threshold

MOVING_POINTS = 30_000  # drawn while the mixture moves; all of them once it rests
ELLIPSE_DEVIATIONS = 2
NAMED_GROUPS = 12  # of a text column, in the legend and the histogram
CURVE_POINTS = 300
_TURN = np.linspace(0, 2 * np.pi, 65)
NEUTRAL = "#8b93a1"
REACH = 7  # pixels within which the cursor is on a point
CHUNK_CELLS = 2**20  # responsibilities held at once


@dataclass(frozen=True, eq=False)
class Coloring:
    colors: Array
    """(3, N) red, green and blue, from 0 to 255."""
    numbers: Array
    """Each point's likeliest class; 0 without a mixture."""
    log_density: Array | None = None


def class_places(mixture: Mixture, classes: tuple[Class, ...]) -> Array:
    return class_indices(Model(None, mixture, None, classes))


def color_points(
    points: Floats, mixture: Mixture | None, classes: tuple[Class, ...], task: Task
) -> Coloring:
    """The classes' colors, blended by responsibility."""
    colors, numbers = np.empty((3, len(points)), np.uint8), np.zeros(len(points), np.uint16)
    if mixture is None:
        colors[:] = rgb_of(NEUTRAL)[:, None]
        return Coloring(colors, numbers)
    places = class_places(mixture, classes)
    palette = np.array([rgb_of(entry.color) for entry in classes])
    class_numbers = np.array([entry.number for entry in classes])
    step = CHUNK_CELLS // len(places)
    for start in range(0, len(points), step):
        task.check()
        blend = responsibilities(mixture, points[start : start + step], places)
        colors[:, start : start + step] = (blend @ palette[: blend.shape[1]]).round().T
        numbers[start : start + step] = class_numbers[blend.argmax(axis=1)]
    return Coloring(colors, numbers, log_density(mixture, points))


def category_colors(codes: Array) -> Array:
    """(3, N) colors for the values of a text column; -1 is no value."""
    palette = [class_color(code) for code in range(int(codes.max(initial=0)) + 1)]
    return np.array([rgb_of(color) for color in (*palette, NEUTRAL)], np.uint8).T[:, codes]


@dataclass(frozen=True, kw_only=True, eq=False)
class Request:
    features: Features[Any]
    axes: tuple[Axis, ...]
    mixture: Mixture | None
    classes: tuple[Class, ...]
    """Groups of the mixture's components."""
    are_model_classes: bool
    moving: bool
    codes: Array | None
    selected: tuple[int, ...]
    invisible: frozenset[int]
    anomaly_share: float
    ellipses: bool
    contours: bool
    ink: str
    view: Viewport
    framed: tuple[object, ...]
    """The axes and feature names that `view` was chosen for. Others get a view of their own."""

    @property
    def subject(self) -> tuple[object, ...]:
        return (self.axes, self.features.names)


@dataclass(frozen=True)
class Outline:
    xs: Floats
    ys: Floats
    color: str
    strong: bool = False
    filled: bool = False


def under_cursor(offsets: Array, pixel_ratio: float = 1) -> int | None:
    """The nearest of the points at these (n, 2) offsets in pixels, if it is within reach."""
    nearest = int((distances := np.hypot(*offsets.T)).argmin())
    return nearest if distances[nearest] <= REACH * pixel_ratio else None


class Point(NamedTuple):
    row: int = -1
    shares: Mapping[int, float] = {}
    """Its responsibilities, by the numbers of the model's classes."""


@dataclass(frozen=True, eq=False)
class Scene:
    request: Request
    projection: Projection
    stride: int
    coloring: Coloring
    view: Viewport
    outlines: list[Outline] = field(default_factory=list)
    pixels: Array | None = None
    rows: Array | None = None
    """Of the points that are drawn."""

    def point_near(self, x: float, y: float) -> Point:
        request, view, rows = self.request, self.view, self.rows
        if rows is None or not len(rows):
            return Point()
        pixel = (view.right - view.left) / view.width, (view.top - view.bottom) / view.height
        offsets = (self.projection.positions[rows] - (x, y)) / pixel
        if (nearest := under_cursor(offsets, view.pixel_ratio)) is None:
            return Point()
        row, mixture, classes = int(rows[nearest]), request.mixture, request.classes
        if mixture is None or not request.are_model_classes:
            return Point(row)
        point = request.features.points[row : row + 1]
        shares = responsibilities(mixture, point, class_places(mixture, classes))[0].tolist()
        return Point(row, dict(zip((each.number for each in classes), shares, strict=False)))


def compose(request: Request, last: Scene | None, task: Task) -> Scene:
    """Whatever `last` has that still holds is used again."""
    features = request.features
    stride = 1 + len(features.points) // MOVING_POINTS if request.moving else 1
    rough = request.mixture is None
    if last and (last.request.features is not features or rough != (last.request.mixture is None)):
        last = None
    if last and last.request.axes == request.axes:
        projection = last.projection
    else:
        projection = project(features, request.axes, rough=rough)
    same_model = last is not None and last.request.mixture is request.mixture
    if last and same_model and (last.stride, last.request.classes) == (stride, request.classes):
        coloring = last.coloring
    else:
        coloring = color_points(features.points[::stride], request.mixture, request.classes, task)
    view = request.view
    if request.framed != request.subject:
        (left, right), (bottom, top) = projection.bounds[[0, -1]].tolist()
        view = replace(view, left=left, right=right, bottom=bottom, top=top)
    scene = Scene(request, projection, stride, coloring, view)
    return _scatter(scene) if len(request.axes) == 2 else _histogram(scene)


def _components(request: Request) -> list[tuple[int, str, bool]]:
    """The index and color of each visible component, and whether it is selected."""
    if request.mixture is None:
        return []
    by_class = request.codes is None  # else the classes' colors would stand for other groups
    owners = [request.classes[place] for place in class_places(request.mixture, request.classes)]
    return [
        (index, owner.color if by_class else request.ink, owner.number in request.selected)
        for index, owner in enumerate(owners[: request.mixture.k])
        if owner.number not in request.invisible
    ]


def _anomalous(scene: Scene) -> Array:
    density, share = scene.coloring.log_density, scene.request.anomaly_share
    if density is None or not share:
        return np.zeros(len(scene.coloring.numbers), bool)
    return density <= anomaly_threshold(density, share)


def _scatter(scene: Scene) -> Scene:
    request, view, numbers = scene.request, scene.view, scene.coloring.numbers
    seen, cells = view.cells(scene.projection.positions[:: scene.stride])
    if request.invisible:
        visible = ~np.isin(numbers[seen], list(request.invisible))
        seen, cells = seen[visible], cells[visible]
    colors = scene.coloring.colors[:, seen]
    if request.codes is not None:
        colors = category_colors(request.codes[:: scene.stride][seen])
    layers = Layers(view)
    flat = scene.projection.of(request.mixture) if request.mixture else None
    if flat is not None and request.contours:
        layers.add_contours(flat, rgb_of(request.ink))
    if request.selected:
        chosen = np.isin(numbers[seen], request.selected)
        layers.add_dots(cells[~chosen], colors[:, ~chosen], len(seen), FADED)
        layers.add_dots(cells[chosen], colors[:, chosen], len(seen))
    else:
        layers.add_dots(cells, colors, len(seen))
    if request.mixture is not None and request.mixture.has_noise:
        outliers = [c.number for c in request.classes if min(c.members) >= request.mixture.k]
        layers.add_rings(cells[np.isin(numbers[seen], outliers)], request.ink)
    if request.anomaly_share:
        layers.add_rings(cells[_anomalous(scene)[seen]])
    outlines = _ellipses(flat, request) if flat is not None and request.ellipses else []
    return replace(scene, outlines=outlines, pixels=layers.pixels(), rows=seen * scene.stride)


def _ellipses(flat: Mixture, request: Request) -> list[Outline]:
    if flat.is_gaussian:  # which may lie on a line, along a feature and a principal component
        variances, directions = np.linalg.eigh(flat.covariances)
        radii = ELLIPSE_DEVIATIONS * np.sqrt(np.maximum(variances, 0))
        circle = np.array([np.cos(_TURN), np.sin(_TURN)])
        rims = (directions * radii[:, None, :]) @ circle + flat.means[:, :, None]
    else:
        rims = flat.outlines(1 - np.exp(-(ELLIPSE_DEVIATIONS**2) / 2)).swapaxes(1, 2)
    return [
        Outline(rims[index, 0], rims[index, 1], color, selected)
        for index, color, selected in _components(request)
    ]


def _bin_edges(values: Floats, left: float, right: float) -> Floats:
    """For rounded values, each bar spans a whole number of their steps, or the bars would comb."""
    width = (right - left) / np.clip(2 * len(values) ** (1 / 3) + 12, 16, 128)
    distinct = np.unique(values[even_sample(len(values), MOVING_POINTS)])
    distinct = distinct[np.isfinite(distinct)]
    if len(distinct) > 1 and width / 10 < (step := np.diff(distinct).min()) < 4 * width:
        width = step * np.ceil(width / step)
        left -= (left - distinct[0] + step / 2) % width
    edges: Floats = left + width * np.arange(np.ceil((right - left) / width) + 1)
    return edges


def _histogram(scene: Scene) -> Scene:
    request, view = scene.request, scene.view
    values, weights = scene.projection.positions[:, 0], request.features.weights
    weights = np.where(np.isfinite(values), 1.0 if weights is None else weights, 0.0)
    edges = _bin_edges(values, view.left, view.right)
    scale = 1 / (max(weights.sum(), 1e-300) * (edges[1] - edges[0]))

    def bars(rows: Array | slice, color: str) -> Outline:
        sums = np.histogram(values[rows], edges, weights=weights[rows])[0]
        return Outline(edges.repeat(2), np.pad(scale * sums.repeat(2), 1), color, filled=True)

    outlines = [bars(slice(None), NEUTRAL)]
    if (codes := request.codes) is not None:
        named = range(min(int(codes.max()) + 1, NAMED_GROUPS))
        outlines += [bars(codes == code, class_color(code)) for code in named]
    if request.anomaly_share and scene.stride == 1:
        outlines.append(bars(_anomalous(scene), ANOMALY_COLOR))
    if request.mixture is not None:
        xs = np.linspace(view.left, view.right, CURVE_POINTS)
        curves = np.exp(log_joint(scene.projection.of(request.mixture), xs[:, None]))
        outlines.append(Outline(xs, curves.sum(axis=1), request.ink))
        outlines += [Outline(xs, curves[:, i], c, strong) for i, c, strong in _components(request)]
    if request.framed != request.subject:
        view = replace(view, bottom=0.0, top=1.25 * float(outlines[0].ys.max()) or 1.0)
    return replace(scene, view=view, outlines=outlines)
