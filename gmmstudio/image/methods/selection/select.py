"""From the marks on a picture to its classes. Only the pixels that they cover play a part."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from gmmstudio.image.features.catalog import extractor_of
from gmmstudio.image.features.picture import Picture
from gmmstudio.image.features.working_grid import WORKING_PIXELS, cell_centers, sample_cells
from gmmstudio.image.marks import BACKGROUND
from gmmstudio.image.methods.seeds import box_core, inside_box, rim_of
from gmmstudio.image.methods.selection.choice import (
    MarkedNodes,
    choose,
    cut_from_logits,
    logistic,
    logit,
)
from gmmstudio.image.methods.selection.graph import Graph, graph_of
from gmmstudio.image.methods.selection.outline import refined
from gmmstudio.image.methods.selection.prompting import Points, prompted_logits
from gmmstudio.image.methods.specks import PosteriorWithSpecks, Speck, take_specks
from gmmstudio.image.numerics import LEAST_ODDS
from gmmstudio.image.posterior import CoarsePosterior, Posterior
from gmmstudio.image.recipe import ColorsRecipe
from gmmstudio.image.spatial.smoothing import depths_in, outlines, parts_touching, pinholes, resize
from gmmstudio.image.upsampling import RANGE_SIGMA, Upsampler
from gmmstudio.mixture.scoring import responsibilities
from gmmstudio.model.classes import class_indices
from gmmstudio.model.model import AnyModel
from gmmstudio.support.arrays import Array
from gmmstudio.support.blas import single_threaded
from gmmstudio.support.task import Task

THICK = 4
"""In cells: all that lies deeper than this in a painted area is its middle."""
MARGIN = 1 / 70
"""A share of the picture's side: half a patch of learned features, which blends both sides."""
LEAST_CONFIDENCE = 0.7
"""The confidence of a cell whose own log-odds the cut overruled."""


@dataclass(frozen=True, eq=False)
class Selection:
    """(h, w) planes on the graph's grid."""

    indices: Array
    """Each cell's class, by its place in the list."""
    rivals: Array
    confidence: Array
    specks: tuple[Speck, ...]

    def positions(self, picture: Picture, index: int, count: int) -> Array:
        """Flat full-size positions that are spread over a class, away from its outline."""
        grid = self.indices.shape
        area = (self.indices == index) & picture.valid_on(grid)
        inner = area & ~outlines(area.view(np.uint8), round(MARGIN * np.sqrt(area.size)))
        cells = sample_cells(inner if inner.any() else area, count)
        return picture.memo(("centers", grid), lambda: cell_centers(picture, grid)).take(cells)

    def posterior(self, model: AnyModel, picture: Picture, points: Array) -> Posterior:
        """The selection at any size, with the model's densities of these (h, w, d) points."""
        classes = np.dstack([self.indices, self.rivals])
        shares = np.dstack([self.confidence, 1 - self.confidence])
        upsampler = Upsampler(classes, shares, len(model.classes), picture, RANGE_SIGMA)
        posterior = CoarsePosterior.of_points(model, upsampler, model.mixture, points)
        return PosteriorWithSpecks(posterior, model, picture, self.specks)


def selected_posterior(model: AnyModel, picture: Picture, task: Task) -> Posterior:
    """The marks and the pixels decide the labels. The model's color mixture gives the densities."""
    recipe, numbers = model.recipe, [c.number for c in model.classes]
    graph = graph_of(picture, recipe.color_axes)
    if weight := model.labeler.mixture_weight:
        shares = _saved_shares(model, picture, graph, task).T
        selection = select(picture, recipe, numbers, task, priors=weight * logit(shares))
    else:
        selection = marked_selection(picture, recipe, numbers, task)
    return selection.posterior(model, picture, graph.cells.colors)


def _saved_shares(model: AnyModel, picture: Picture, graph: Graph, task: Task) -> Array:
    """(nodes, classes): by the learned features if the model has them, and else by the colors."""
    recipe, form, owners = model.recipe, model.labeler, class_indices(model)
    if recipe.embedding is None:
        return responsibilities(model.mixture, graph.colors, owners)
    rows, columns = (graph.places * picture.shape).astype(np.intp).T
    points = extractor_of(recipe).at(picture, recipe, rows * picture.shape[1] + columns, task)
    return responsibilities(form.mixture, points, owners[[*form.counterparts]])


def marked_selection(
    picture: Picture, recipe: ColorsRecipe, numbers: Sequence[int], task: Task
) -> Selection:
    """The last one is kept, since a fit and the labelling after it both need it."""
    latest: dict[str, tuple[object, Selection]] = picture.memo("selection", dict)
    key = (picture.marks, tuple(numbers), recipe.key, recipe.smoothing)
    if (known := latest.get("marks")) is None or known[0] != key:
        known = latest["marks"] = (key, select(picture, recipe, numbers, task))
    return known[1]


def select(
    picture: Picture,
    recipe: ColorsRecipe,
    numbers: Sequence[int],
    task: Task,
    priors: Array | None = None,
) -> Selection:
    """`numbers` are the classes, background first.

    `priors` are (classes, nodes) log-odds, to which the marks' evidence is added. Without
    them, learned features leave the first cut to SAM.
    """
    graph = graph_of(picture, recipe.color_axes)
    canvas, specks = _painted(picture, graph, numbers)
    marks, allowed = _marked_nodes(picture, graph, canvas, numbers)
    frame = graph.shares_of(rim_of(graph.cells.valid)) > 0
    indices = np.zeros(canvas.shape, np.uint16)
    odds = np.full((len(numbers), len(graph.areas)), LEAST_ODDS, float)
    for index, number in enumerate(numbers[1:], start=1):
        task.check()
        painted, barred = canvas == number, (canvas > 0) & (canvas != number)
        own, other = marks == number, (marks > 0) & (marks != number)
        if number in allowed:
            barred |= ~allowed[number]
            other |= (graph.shares_of(allowed[number]) < 0.5) & ~own
        if own.any() or painted.any():
            sources = painted | own.take(graph.nodes)
            if recipe.options.features == "learned" and priors is None:
                choice = cut_from_logits(graph, _prompted(picture, graph, canvas, number, task))
                sources = painted | choice.area
            else:
                prior = 0 if priors is None else priors[index]
                with single_threaded():
                    choice = choose(graph, MarkedNodes(own, other, frame), prior, recipe.smoothing)
            area = refined(graph, choice, painted, barred, recipe.smoothing)
            area = parts_touching(area, sources)
            if recipe.smoothing:
                area |= pinholes(area, barred | ~graph.cells.valid)
            odds[index] = choice.odds
            if (disputed := area & (indices > 0)).any():
                nodes = graph.nodes[disputed]
                area[disputed] = choice.odds[nodes] > odds[indices[disputed], nodes]
            indices[area] = index
    # An object's rival is the background, and the background's is the likeliest object.
    likeliest = odds.argmax(axis=0).astype(np.uint16).take(graph.nodes)
    chance = logistic(odds.max(axis=0)).astype(np.float32)
    chance, is_background = chance.take(graph.nodes), indices == 0
    confidence = np.maximum(np.abs(is_background - chance), LEAST_CONFIDENCE)
    return Selection(indices, likeliest * is_background, confidence, specks)


def _painted(
    picture: Picture, graph: Graph, numbers: Sequence[int]
) -> tuple[Array, tuple[Speck, ...]]:
    """The (h, w) class numbers that were painted, but for those on specks."""
    canvas = picture.painted(picture.at(graph.cells.shape))
    canvas[canvas > 0] *= np.isin(canvas[canvas > 0], numbers) & graph.cells.valid[canvas > 0]
    planes = picture.painted(picture.reduced(WORKING_PIXELS)) == np.array(numbers)[:, None, None]
    before = planes.any(axis=0)
    if specks := take_specks(picture, planes, numbers):
        taken = (before & ~planes.any(axis=0)).astype(np.float32)
        canvas[cv2.resize(taken, canvas.shape[::-1]) > 0] = 0
    return canvas, specks


def _prompted(picture: Picture, graph: Graph, canvas: Array, number: int, task: Task) -> Array:
    """SAM's (h, w) log-odds for one class. A box of the background counts as painted."""
    own, other = canvas == number, (canvas > 0) & (canvas != number)
    for box in picture.boxes:
        if box.number == BACKGROUND:
            other |= inside_box(box, picture, graph.cells) & ~own
    boxes = [box for box in picture.boxes if box.number == number]
    inside, outside = (Points.of(each, _middles(each)) for each in (own, other))
    return resize(prompted_logits(picture, inside, outside, boxes, task), canvas.shape)


def _middles(painted: Array) -> Array:
    """Of strokes. The rim of a brush may stray beyond the outline."""
    depths = depths_in(painted, cv2.DIST_MASK_3)
    is_ridge = depths >= cv2.dilate(depths, np.ones((3, 3), np.uint8))
    return np.asarray(painted & (is_ridge | (depths > THICK)))


def _marked_nodes(
    picture: Picture, graph: Graph, canvas: Array, numbers: Sequence[int]
) -> tuple[Array, dict[int, Array]]:
    """The class number that marks each node, and the (h, w) area that boxes allow a class."""
    marks = np.zeros(len(graph.areas), np.intp)
    allowed: dict[int, Array] = {}
    for box in sorted(picture.boxes, key=lambda box: box.number):
        if box.number in numbers:
            inside = inside_box(box, picture, graph.cells)
            allowed[box.number] = inside | allowed.get(box.number, False)
            marks[box_core(box, graph, inside)] = box.number
    for number, inside in list(allowed.items()):
        if (canvas[~inside] == number).any():
            # Painted elsewhere too, the class is only kept from crossing the boxes' outlines.
            allowed[number] = ~rim_of(~inside, edge=True) | (canvas == number)
            marks[(graph.shares_of(~allowed[number]) > 0) & (marks == 0)] = BACKGROUND
    middle, most = _middles(canvas > 0), np.zeros(len(marks))
    for number in np.unique(canvas[middle]):
        shares = graph.shares_of(middle & (canvas == number))
        marks[shares > most] = number
        most = np.maximum(most, shares)
    return marks, allowed
