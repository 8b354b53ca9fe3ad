"""All that looks like the strokes: by color where that will do, and else by every feature."""

import time
from typing import Any

import numpy as np
from msgspec.structs import replace

from gmmstudio.image.features.catalog import extractor_of
from gmmstudio.image.features.picture import ALL, Picture
from gmmstudio.image.features.working_grid import WORKING_PIXELS, as_table, gaussian_of
from gmmstudio.image.marks import BACKGROUND
from gmmstudio.image.methods.method import TOLERANCE
from gmmstudio.image.methods.stroke_designs import StrokeDesigns
from gmmstudio.image.posterior import (
    CoarsePosterior,
    LocalPosterior,
    PixelPosterior,
    Posterior,
    TiedPosterior,
)
from gmmstudio.image.recipe import Everywhere
from gmmstudio.image.upsampling import Upsampler
from gmmstudio.mixture import scoring
from gmmstudio.mixture.optimizers.run import fit_from
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.results import Fit
from gmmstudio.model.classes import class_indices
from gmmstudio.model.discriminant import prior_steps
from gmmstudio.model.kind import Features
from gmmstudio.model.model import NO_CLASS, AnyModel
from gmmstudio.model.supervised import ClassMixture, run_with_state
from gmmstudio.support.arrays import Array
from gmmstudio.support.task import Task

PRIOR_POWER = 0.4
"""One shrunk Gaussian a class understates the odds, so the shares count for less too."""
PRIOR_STEPS = 30
BORDER_REACH, THIN_SHARE = 3, 0.38
"""Classes are thin if pixels so far apart differ in class this often, as a share of chance."""
LOCAL_CLASSES = 16
"""With more, the borders go by the neighbors alone, since each class costs several planes."""
BLANK_SHARE = 0.02
"""If more than this share of a picture that looks blank is labelled as objects, it is noise."""
TAIL_WEIGHT = 1e-3
"""Each component has a wide, faint twin, so that what is unlike all strokes goes to the nearest
class and not to the one that varies most."""
UNLIKE_ODDS = 20.0
"""An unmarked pixel is a sample of background if it is this much less likely under any object."""
SHADES_VARIANCE = 225.0
"""Nor is a rare color this close to an object's: it is a shade that the click missed."""


def fit_everywhere(
    features: Features[Any], known: Array, beside: Array
) -> tuple[ClassMixture, Everywhere, Fit]:
    """The fit is that of the classes' shares. An unmarked background is all unlike the objects.

    `beside` holds the features of a pixel `BORDER_REACH` away from each unmarked one.
    """
    began, points, unmarked = time.perf_counter(), features.points, known == NO_CLASS
    extractor = extractor_of(features.recipe)
    levels, floor = extractor.levels(features.recipe), extractor.variance_floor(features.recipe)
    classes, sample = [points[known == n] for n in np.unique(known[~unmarked])], points[unmarked]
    # Each picture's sample follows its marks.
    pictures = np.split(sample, np.flatnonzero(np.diff(np.flatnonzero(unmarked)) > 1) + 1)
    variances = points.var(axis=0) + floor
    designs = StrokeDesigns(levels, floor, variances * extractor.ridge_factors(features.recipe))
    if BACKGROUND in known:
        design = designs.best(classes, sample, len(pictures))
    else:
        design = designs.by_color
        objects, overall = (designs.colors_of(each).mixture for each in (classes, [sample]))
        classes.insert(0, sample[_unlike(objects, overall, sample[:, : design.features])])
    fitted = designs.fit(design, classes, sample, designs.colors_of(classes))
    run, fitted = run_with_state(
        prior_steps(_widened(fitted, sample, variances), sample),
        len(sample),
        PRIOR_STEPS,
        TOLERANCE / 10,
    )
    if not design.has_shades:
        fitted = fitted.with_priors(fitted.priors**PRIOR_POWER)
    judged = levels[:2][-1]
    usual = ClassMixture.joining([gaussian_of(own[:, :judged]) for own in pictures]).mixture
    labeler = Everywhere(features=design.features, usual=usual, borders="colors")
    if design != designs.by_color and _border_share(fitted, sample, beside) > THIN_SHARE:
        labeler = replace(labeler, borders="odds")
    elif design == designs.by_color and design.features > 1:
        labeler = replace(labeler, borders="neighbors")  # hue does not fade at a border
    return fitted, labeler, fit_from([run], run, len(sample), began)


def _border_share(fitted: ClassMixture, sample: Array, beside: Array) -> float:
    here, there = (scoring.labels(fitted.mixture, own, fitted.owners) for own in (sample, beside))
    chance = 1 - ((np.bincount(here) / len(here)) ** 2).sum()
    return float((here != there).mean() / (chance + 1e-9))


def _widened(fitted: ClassMixture, sample: Array, variances: Array) -> ClassMixture:
    """Over all the sample's features. In the added ones, all components are alike."""
    mixture, count = fitted.mixture, fitted.mixture.d
    if count == len(variances):
        return fitted
    means = np.tile(sample.mean(axis=0), (mixture.k, 1))
    covariances = np.tile(np.diag(variances), (*mixture.covariances.shape[:-2], 1, 1))
    means[:, :count], covariances[..., :count, :count] = mixture.means, mixture.covariances
    return fitted._replace(mixture=replace(mixture, means=means, covariances=covariances))


def _unlike(objects: Mixture, overall: Mixture, points: Array) -> Array:
    """Which points look like no object. The least alike always counts."""
    wide = replace(objects, covariances=objects.covariances + SHADES_VARIANCE * np.eye(objects.d))
    anywhere, alike, shades = (scoring.log_density(m, points) for m in (overall, objects, wide))
    odds = anywhere - np.maximum(alike + np.log(UNLIKE_ODDS), shades)
    return np.asarray(odds >= min(0, odds.max()))


def posterior_everywhere(model: AnyModel, picture: Picture, task: Task) -> Posterior:
    recipe, labeler = model.recipe, model.labeler
    if not isinstance(labeler, Everywhere):
        labeler = Everywhere(features=model.mixture.d, borders="neighbors")
    own = _own_posterior(model, labeler, picture, task)
    if not picture.marks and _is_blank(model, picture, own):
        coarse = picture.reduced(WORKING_PIXELS)
        first = Upsampler.of_labels(np.zeros(coarse.shape), len(model.classes), picture)
        return CoarsePosterior(model, first, lambda: own.log_density(coarse))
    borders = labeler.borders if len(model.classes) <= LOCAL_CLASSES else "neighbors"
    return LocalPosterior(own, model, picture, borders) if recipe.smoothing else own


def _own_posterior(
    model: AnyModel, labeler: Everywhere, picture: Picture, task: Task
) -> PixelPosterior:
    extractor, mixture, count = extractor_of(model.recipe), model.mixture, labeler.features
    owners, narrow = class_indices(model)[: mixture.k], mixture.project(np.eye(mixture.d)[:count])
    reader = extractor.reader(picture, model.recipe, count, task)
    if mixture.covariance_type == "tied" and count > extractor.levels(model.recipe)[0]:
        return TiedPosterior(model, reader, narrow.as_type("tied"), owners)
    spread = np.diag(narrow.variances().max(axis=0) + narrow.means.var(axis=0))
    # A local mixture over the colors brings its own priors.
    weights = np.full(narrow.k, 1 / narrow.k) if labeler.borders == "colors" else narrow.weights
    wide = Mixture("tied", weights, narrow.means, spread)
    both = ClassMixture.joining([narrow, wide]).with_priors(np.array([1, TAIL_WEIGHT]))
    return PixelPosterior(model, reader, both.mixture, np.tile(owners, 2))


def _is_blank(model: AnyModel, picture: Picture, posterior: Posterior) -> bool:
    """Whether it has one value throughout, or only noise that would be taken for objects."""
    if extractor_of(model.recipe).looks_blank(picture, model.recipe):
        # A few objects may have been missed by the sample, and those must stay.
        rows, columns = (slice(max(0, side // 2 - 128), side // 2 + 128) for side in picture.shape)
        if (posterior.labels(picture.patch(rows, columns)) != BACKGROUND).mean() > BLANK_SHARE:
            return True
    for pixels in (picture.reduced(WORKING_PIXELS), picture.patch(ALL)):
        stored = pixels.stored.values
        values = as_table(stored) if pixels.valid is None else stored[pixels.valid]
        if (values != values[:1]).any():
            return False
    return True
