"""All that looks like the strokes, in this picture or any other."""

import time
from typing import Any

import numpy as np

from gmmstudio.image.features.catalog import extractor_of
from gmmstudio.image.features.picture import ALL, Picture
from gmmstudio.image.features.working_grid import WORKING_PIXELS, as_table
from gmmstudio.image.marks import BACKGROUND
from gmmstudio.image.methods.mending import mends_of
from gmmstudio.image.methods.stroke_mixture import (
    CORRECTION_WEIGHT,
    MarkedPoints,
    balanced_ridge,
    fit_strokes,
    log_odds,
)
from gmmstudio.image.posterior import (
    CoarsePosterior,
    LocalPosterior,
    Posterior,
    ScoredPosterior,
    SmoothedPosterior,
    TiedPosterior,
)
from gmmstudio.image.recipe import Everywhere
from gmmstudio.image.upsampling import Upsampler
from gmmstudio.mixture.optimizers.run import fit_from
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.results import Fit
from gmmstudio.model.classes import class_indices
from gmmstudio.model.discriminant import Design, prior_steps
from gmmstudio.model.kind import Features
from gmmstudio.model.model import NO_CLASS, AnyModel
from gmmstudio.model.supervised import ClassMixture, run_with_state
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.task import Task

ASSUMED_STROKES = 3
"""Until the background has so many strokes, what is unlike the objects makes up the rest."""
SHADES, UNLIKE_ODDS = 0.1, -3.0
"""A color is unlike the objects' below these log-odds. Their variances are first widened by this
share of the pictures', for the shades that a click misses."""
LEAST_BACKGROUND = 0.4
"""With no background painted and less than this unlike in color, half of the rest is added."""
LOCAL_CLASSES = 8
"""More are only smoothed, since a local mixture's cost grows with their square."""
MANY_CLASSES_SMOOTHING = 0.5
"""At this strength, neighbors never outvote a sure pixel, so small objects stay."""
BLANK_SHARE, BLANK_REACH = 0.02, 128
"""A picture that looks blank is noise, if more than this share is labelled as objects within so
many pixels of its middle."""
TAIL_WEIGHT = 1e-3
"""Each component with its own covariance gets a wide, faint twin, so that what is unlike them all
goes to the nearest class and not to the one that varies most."""


def fit_everywhere(features: Features[Any], strokes: Array) -> tuple[ClassMixture, Fit]:
    """The points of no class are an even sample. `strokes` numbers the others' strokes.

    The fit that it returns is the step that finds the classes' shares.
    """
    began, recipe = time.perf_counter(), features.recipe
    known, weights = np.asarray(features.known), np.asarray(features.weights)
    extractor, is_marked = extractor_of(recipe), known != NO_CLASS
    sample = features.points[~is_marked]
    ridge = extractor.ridge(recipe, sample)
    classes = np.searchsorted(np.union1d(known[is_marked], BACKGROUND), known[is_marked])
    strokes = np.unique(strokes[is_marked], return_inverse=True)[1]
    marked = MarkedPoints(features.points[is_marked], classes, strokes, weights[is_marked])
    marked = _with_assumed_background(marked, sample, ridge, recipe.colors)
    ridge = balanced_ridge(marked, ridge, extractor.is_learned(recipe))
    fitted = fit_strokes(marked, sample, ridge, recipe.colors)
    run, fitted = run_with_state(prior_steps(fitted, sample), len(sample), limit=1)
    return fitted, fit_from([run], run, len(sample), began)


def _with_assumed_background(
    marked: MarkedPoints, sample: Array, ridge: Floats, colors: int
) -> MarkedPoints:
    """It keeps the first strokes from flooding the picture, and fades as the user paints more."""
    objects = marked.by_class(marked.points)[1:]
    missing = ASSUMED_STROKES - len(np.unique(marked.strokes[marked.classes == 0]))
    if missing <= 0 or not objects:
        return marked
    shades = Design("diag", SHADES * sample[:, :colors].var(axis=0) + ridge[:colors])
    is_unlike = (
        log_odds([own[:, :colors] for own in objects], sample[:, :colors], shades) < UNLIKE_ODDS
    )
    if missing == ASSUMED_STROKES and is_unlike.mean() < LEAST_BACKGROUND:
        odds = log_odds(objects, sample, Design("tied", ridge))
        is_unlike |= odds <= np.median(odds[~is_unlike])
    if not len(points := sample[is_unlike]):
        return marked
    weight = missing * np.median(np.bincount(marked.strokes, marked.weights)) / len(points)
    strokes = marked.strokes.max() + 1 + np.arange(len(points))
    assumed = points, np.zeros(len(points), int), strokes, np.full(len(points), weight)
    return MarkedPoints(*map(np.concatenate, zip(marked, assumed, strict=True)))


def posterior_everywhere(
    model: AnyModel, picture: Picture, task: Task, *, preview: bool
) -> Posterior:
    own, strength = own_posterior(model, picture, task), model.recipe.smoothing
    if not picture.marks and _is_blank(model, picture, own):
        coarse = picture.reduced(WORKING_PIXELS)
        first = Upsampler.of_labels(np.zeros(coarse.shape), len(model.classes), picture)
        return CoarsePosterior(model, first, lambda: own.log_density(coarse))
    if picture.marks:
        usual = own_posterior(model, picture, task, corrected=False)
        own.mends = mends_of(usual, picture, preview=preview)
    if not strength:
        return own
    if len(model.classes) <= LOCAL_CLASSES:
        labeler = model.labeler if isinstance(model.labeler, Everywhere) else Everywhere()
        return LocalPosterior(own, model, picture, labeler.borders)
    strength *= MANY_CLASSES_SMOOTHING
    return SmoothedPosterior(own, model, picture, strength, preview=preview)


def own_posterior(
    model: AnyModel, picture: Picture, task: Task, *, corrected: bool = True
) -> ScoredPosterior:
    """Each pixel by its own features. A sweep's or a split's mixture may have any covariances."""
    mixture, owners = model.mixture.in_data_units(), class_indices(model)[: model.mixture.k]
    if not corrected:  # a correction's own Gaussian may win under its stroke and nowhere else
        is_usual = (
            mixture.weights > 2 * CORRECTION_WEIGHT * np.bincount(owners, mixture.weights)[owners]
        )
        mixture, owners = mixture.select(np.flatnonzero(is_usual)), owners[is_usual]
    reader = extractor_of(model.recipe).reader(picture, model.recipe, task)
    if mixture.storage.is_shared:
        return TiedPosterior(model, reader, mixture, owners)
    narrow = mixture.project(np.eye(mixture.d))
    spread = np.diag(narrow.variances().max(axis=0) + narrow.means.var(axis=0))
    wide = Mixture("tied", narrow.weights, narrow.means, spread)
    both = ClassMixture.joining([narrow, wide]).with_priors(np.array([1, TAIL_WEIGHT]))
    return ScoredPosterior(model, reader, both.mixture, np.tile(owners, 2))


def _is_blank(model: AnyModel, picture: Picture, posterior: Posterior) -> bool:
    """Whether it has one value throughout, or only noise that would be taken for objects."""
    if extractor_of(model.recipe).looks_blank(picture, model.recipe):
        # A few objects may have been missed by the sample, and those must stay.
        rows, columns = (
            slice(max(0, n // 2 - BLANK_REACH), n // 2 + BLANK_REACH) for n in picture.shape
        )
        if (posterior.labels(picture.patch(rows, columns)) != BACKGROUND).mean() > BLANK_SHARE:
            return True
    for pixels in (picture.reduced(WORKING_PIXELS), picture.patch(ALL)):
        stored = pixels.stored.values
        values = as_table(stored) if pixels.valid is None else stored[pixels.valid]
        if (values != values[:1]).any():
            return False
    return True
