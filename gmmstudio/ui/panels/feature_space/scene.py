"""All that the feature space draws, worked out off the GUI thread."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import contourpy
import numpy as np

from gmmstudio.mixture.parameters import CIRCLE, Mixture
from gmmstudio.mixture.scoring import log_density, log_joint, responsibilities
from gmmstudio.model.classes import class_color, class_indices, rgb_of
from gmmstudio.model.kind import Features
from gmmstudio.model.model import Class, Model
from gmmstudio.support.arrays import Array, Floats, even_sample
from gmmstudio.support.charts import label
from gmmstudio.support.drawing import Cloud, Drawing, Layer, Limits, Line, Markers, Scale, bars, key
from gmmstudio.support.task import Task
from gmmstudio.ui.panels.feature_space.projection import Axis, Projection, axis_titles, project
from gmmstudio.workflow.reports import anomaly_threshold

MOVING_POINTS = 30_000  # drawn while the mixture moves; all of them once it rests
ELLIPSE_DEVIATIONS = 2
CONTOUR_SHARES = (0.25, 0.5, 0.75, 0.95)  # each contour holds this much of the mixture
NAMED_GROUPS = 12  # of a text column, in the histogram
HANDLE_HEIGHT = 0.04  # of a histogram
HEADROOM = 1.25  # above its tallest bar
CURVE_POINTS = 300
NEUTRAL, ANOMALY_COLOR = "#8b93a1", "#eb1e4b"
UNSELECTED_OPACITY = 0.35  # so that the selected class can be found among fifty
CROWD = 5000  # among more points than this, an ellipse needs a halo
MANY_OUTLINES = 24  # beyond this they are hairlines
CHUNK_CELLS = 2**20  # responsibilities held at once


class Handle(NamedTuple):
    """What the marker of a mean stands for."""

    component: int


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
    colored_by: Mixture | None
    """The same, except in Watch EM, where the colors stay those of the last E step."""
    classes: tuple[Class, ...]
    """Groups of the mixture's components."""
    is_round: bool = False
    """The model's classes are round in the features' own units."""
    has_handles: bool = False
    """The means are marked, and can be dragged."""
    are_model_classes: bool = True
    moving: bool = False
    codes: Array | None = None
    """Color each point by its index into `code_names`, -1 for none, in place of its class."""
    code_names: Sequence[str] = ()
    selected: tuple[int, ...] = ()
    invisible: frozenset[int] = frozenset()
    anomaly_share: float = 0.0
    ellipses: bool = True
    contours: bool = False
    zoom: tuple[Limits, Limits] | None = None
    """What the user has in view, if not all the points."""


@dataclass(frozen=True, eq=False)
class Scene:
    request: Request
    projection: Projection
    stride: int
    coloring: Coloring
    drawing: Drawing

    def shares_of(self, row: int | None) -> dict[int, float]:
        """A point's responsibilities, by the numbers of the model's classes."""
        request, mixture, classes = self.request, self.request.colored_by, self.request.classes
        point = request.features.points[row or 0 :][:1]
        if row is None or not len(point) or mixture is None or not request.are_model_classes:
            return {}
        shares = responsibilities(mixture, point, class_places(mixture, classes))[0].tolist()
        return dict(zip((each.number for each in classes), shares, strict=False))


def compose(request: Request, last: Scene | None, task: Task) -> Scene:
    """Whatever `last` has that still holds is used again."""
    features = request.features
    stride = 1 + len(features.points) // MOVING_POINTS if request.moving else 1
    rough = request.mixture is None
    if last and (last.request.features is not features or rough != (last.request.mixture is None)):
        last = None
    if last and (last.request.axes, last.request.is_round) == (request.axes, request.is_round):
        projection = last.projection
    else:
        projection = project(features, request.axes, rough=rough, in_own_units=request.is_round)
    same_model = last is not None and last.request.colored_by is request.colored_by
    if last and same_model and (last.stride, last.request.classes) == (stride, request.classes):
        coloring = last.coloring
    else:
        coloring = color_points(
            features.points[::stride], request.colored_by, request.classes, task
        )
    titles = [label(axis_titles(features.names)[axis]) for axis in request.axes]
    limits = request.zoom or projection.bounds
    x = Scale(titles[0], projection.bounds[0])
    if len(request.axes) == 2:
        y = Scale(titles[1], projection.bounds[1])
        layers = _scatter(request, projection, coloring, stride, limits)
    else:
        layers, tallest = _histogram(request, projection, coloring, limits[0])
        y = Scale("Density", (0.0, HEADROOM * tallest or 1.0))
    layers += [*_handles(request, projection, y), *_keys(request)]
    drawing = Drawing("Feature space", x, y, layers, (7.0, 4.8), projection.has_equal_units)
    return Scene(request, projection, stride, coloring, drawing)


def _handles(request: Request, projection: Projection, up: Scale) -> list[Markers]:
    """In a histogram, they lie just above the axis."""
    if request.mixture is None or not request.has_handles:
        return []
    markers, owners = [], class_places(request.mixture, request.classes)
    for component, (x, *y) in enumerate(projection.of(request.mixture).means):
        at, color = (
            ([x], y or [HANDLE_HEIGHT * max(up.limits or (0,))]),
            request.classes[owners[component]].color,
        )
        markers.append(Markers(*at, "ink", 18, "d", items=[Handle(component)], draggable=True))
        markers.append(Markers(*at, color, 12, "d"))
    return markers


def _keys(request: Request) -> list[Markers]:
    keys = [key(c.name, c.color) for c in request.classes if c.number not in request.invisible]
    if request.codes is not None:
        keys = [key(name, class_color(code)) for code, name in enumerate(request.code_names)]
    if request.anomaly_share:
        keys.append(key("Anomalies", ANOMALY_COLOR, hollow=True))
    return keys


def _component_lines(request: Request, xs: Array, ys: Array, *, halo: bool = False) -> list[Line]:
    """A line for each visible component, from its row of `xs` and `ys`. The selected come last."""
    assert request.mixture is not None
    places = class_places(request.mixture, request.classes)[: request.mixture.k]
    is_crowded, lines = len(places) > MANY_OUTLINES, []
    for across, up, place in zip(xs, ys, places, strict=False):
        owner = request.classes[place]
        color = owner.color if request.codes is None else "ink"
        is_selected = owner.number in request.selected
        width = 3 if is_selected else 1 if is_crowded else 1.6
        opacity = UNSELECTED_OPACITY if request.selected and not is_selected else 1
        if owner.number not in request.invisible:
            lines.append(Line(across, up, color, width, opacity=opacity, halo=halo and width > 1))
    return sorted(lines, key=lambda line: line.width)


def _anomalous(coloring: Coloring, share: float) -> Array:
    if coloring.log_density is None:
        return np.zeros(len(coloring.numbers), bool)
    return coloring.log_density <= anomaly_threshold(coloring.log_density, share)


def _scatter(
    request: Request,
    projection: Projection,
    coloring: Coloring,
    stride: int,
    limits: Sequence[Limits],
) -> list[Layer]:
    mixture, numbers, positions = request.mixture, coloring.numbers, projection.positions[::stride]
    if request.invisible:
        positions = np.where(np.isin(numbers, list(request.invisible))[:, None], np.nan, positions)
    colors = coloring.colors if request.codes is None else category_colors(request.codes[::stride])
    rings = []
    if mixture is not None and mixture.has_noise:
        outliers = [c.number for c in request.classes if min(c.members) >= mixture.k]
        rings.append((np.isin(numbers, outliers), "ink"))
    if request.anomaly_share:
        rings.append((_anomalous(coloring, request.anomaly_share), ANOMALY_COLOR))
    chosen = np.isin(numbers, request.selected) if request.selected else None
    layers: list[Layer] = [
        Cloud(positions, colors, chosen, rings, np.arange(len(numbers)) * stride)
    ]
    if mixture is not None:
        flat = projection.of(mixture)
        if request.contours:
            layers += _contours(flat, limits)
        if request.ellipses:
            rims = _ellipses(flat)
            layers += _component_lines(request, rims[:, 0], rims[:, 1], halo=len(numbers) > CROWD)
    return layers


def _contours(flat: Mixture, limits: Sequence[Limits]) -> list[Line]:
    xs, ys = np.meshgrid(*(np.linspace(*span, CURVE_POINTS) for span in limits))
    heights = log_density(flat, np.column_stack([xs.ravel(), ys.ravel()])).reshape(xs.shape)
    drawn = log_density(flat, flat.sample(4000, np.random.default_rng(0))[0])
    tracer = contourpy.contour_generator(xs, ys, heights)
    levels = np.quantile(drawn, 1 - np.array(CONTOUR_SHARES))
    paths = (np.asarray(path) for level in levels for path in tracer.lines(level))
    return [Line(path[:, 0], path[:, 1], "muted", 1) for path in paths]


def _ellipses(flat: Mixture) -> Floats:
    """(K, 2, m) points on each component's rim."""
    if not flat.is_gaussian:
        return flat.outlines(1 - np.exp(-(ELLIPSE_DEVIATIONS**2) / 2)).swapaxes(1, 2)
    # Along a feature and a principal component, a covariance may be singular.
    variances, directions = np.linalg.eigh(flat.covariances)
    radii = ELLIPSE_DEVIATIONS * np.sqrt(np.maximum(variances, 0))
    return np.asarray((directions * radii[:, None, :]) @ CIRCLE.T + flat.means[:, :, None])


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


def _histogram(
    request: Request, projection: Projection, coloring: Coloring, limits: Limits
) -> tuple[list[Layer], float]:
    """The layers, and the height that the bars and curves need."""
    values, weights = projection.positions[:, 0], request.features.weights
    weights = np.where(np.isfinite(values), 1.0 if weights is None else weights, 0.0)
    edges = _bin_edges(values, *limits)
    scale = 1 / (max(weights.sum(), 1e-300) * (edges[1] - edges[0]))
    parts: list[tuple[Array | slice, str]] = [(slice(None), NEUTRAL)]
    if (codes := request.codes) is not None:
        named = range(min(int(codes.max()) + 1, NAMED_GROUPS))
        parts += [(codes == code, class_color(code)) for code in named]
    if request.anomaly_share and len(coloring.numbers) == len(values):
        parts.append((_anomalous(coloring, request.anomaly_share), ANOMALY_COLOR))
    heights = [scale * np.histogram(values[at], edges, weights=weights[at])[0] for at, _ in parts]
    layers: list[Layer] = [bars(edges, h, part[1]) for h, part in zip(heights, parts, strict=True)]
    tallest = float(heights[0].max())
    if request.mixture is not None:
        xs = np.linspace(*limits, CURVE_POINTS)
        curves = np.exp(log_joint(projection.of(request.mixture), xs[:, None])).T
        layers.append(Line(xs, curves.sum(axis=0)))
        layers += _component_lines(request, np.broadcast_to(xs, curves.shape), curves)
        # A collapsed component's spike must not flatten the bars.
        tallest = float(np.clip(curves.sum(axis=0).max() / HEADROOM, tallest, 2 * tallest))
    return layers, tallest
