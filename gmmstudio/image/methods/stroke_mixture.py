"""The mixture of painted classes: mixture discriminant analysis (Hastie and Tibshirani, 1996).

A class has two Gaussians, or four in a color picture, and all share one covariance. A correction is
untypical of its class, so a stroke counts only as far as a first fit agrees with it. One that stays
misjudged gets a small Gaussian of its own, which takes what looks like it and nothing else.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gmmstudio.image.features.working_grid import scatter
from gmmstudio.image.numerics import TINY
from gmmstudio.mixture import scoring
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.discriminant import Design, LabelledPoints, cross_validate
from gmmstudio.model.supervised import ClassMixture
from gmmstudio.support.arrays import Array, Floats, principal_axes

# The benchmark `painted_choices` judges the next two, leaving out whole kinds of picture.
COVARIANCE_SHARE = 0.8
"""The unmarked pixels' share of the covariance. They show variety that strokes miss."""
MEANS_SHARE = 0.5
"""Their share of the last fit's means. Unlike strokes, they reach up to a class's borders."""
CLEAR_POWER = 8
"""On the probability that a stroke's color alone gives it, so that only a clear color counts."""
DOUBTED_POINTS = 10
"""A class with no more points of the sample than this keeps mostly to its marks."""
CORRECTION_WEIGHT = 1e-4
"""A correction's share of its class. It wins from about 4 deviations off the rival's mean."""
SPOILED = 0.1
"""A correction may take no more of other classes' marks than this share of its own."""
MAX_CORRECTIONS = 8
"""Each Gaussian adds to the time of labelling, so only the most untypical are kept."""
RIDGE_FACTORS = (0.25, 1, 4)
"""On the learned features' ridge: the choices that held-out strokes weigh."""


class MarkedPoints(NamedTuple):
    """Pixels of known classes. Classes and strokes are numbered from 0, and none is empty."""

    points: Array
    classes: Array
    strokes: Array
    weights: Floats

    def by_class(self, values: Array) -> list[Array]:
        return [values[self.classes == index] for index in range(self.classes.max() + 1)]

    def stroke_means(self, values: Array) -> Array:
        """For each point, the mean of these values over its stroke."""
        sums, sizes = np.bincount(self.strokes, values), np.bincount(self.strokes)
        return np.asarray((sums / sizes)[self.strokes])


def fit_strokes(marked: MarkedPoints, sample: Array, ridge: Floats, colors: int) -> ClassMixture:
    """Equally likely classes. `sample` is spread over the pictures, and the colors lead."""

    def agreement(fitted: ClassMixture) -> Floats:
        """For each point, the mean probability that its stroke's points get for their class."""
        shares = _posteriors(fitted, marked.points[:, : fitted.mixture.d])
        return marked.stroke_means(shares[np.arange(len(shares)), marked.classes])

    in_color, ones = marked._replace(points=marked.points[:, :colors]), np.ones(len(marked.points))
    by_color = agreement(_fit(in_color, sample[:, :colors], ridge[:colors], colors, ones))
    # Given several Gaussians over all features, a stroke could take one and so bear itself out.
    by_all = agreement(with_sample_priors(_fit(marked, sample, ridge, colors, 0 * ones), sample))
    # Where color clearly tells a class, a stroke of another class's color is an exception.
    clear = by_color**CLEAR_POWER
    usual = np.array([*map(np.median, marked.by_class(clear))])[marked.classes]
    trust = np.maximum((1 - usual) * by_all, clear) + TINY
    trusted = marked._replace(weights=marked.weights * trust)
    fit = partial(_fit, trusted, sample, ridge, colors, by_color)
    return _with_corrections(fit(with_sample_priors(fit(), sample)), marked, sample)


def _fit(
    marked: MarkedPoints,
    sample: Array,
    ridge: Floats,
    colors: int,
    apartness: Floats,
    judge: ClassMixture | None = None,
) -> ClassMixture:
    """A Gaussian's mean goes from its class's toward its own, as far as its points' `apartness`.

    With a `judge`, the sample's points join the classes that it gives them.
    """
    points, classes = marked.points, marked.classes
    weights = marked.weights / np.bincount(classes, marked.weights)[classes]
    sides = _quadrants(marked._replace(weights=weights), colors)
    keys, subclasses = np.unique(4 * classes + sides, return_inverse=True)
    owners, members = keys // 4, np.eye(len(keys))[subclasses]
    siblings = owners == owners[:, None]
    counts, sums = weights @ members, (members.T * weights) @ points
    if judge is not None:
        shares = scoring.responsibilities(judge.mixture, sample)
        joining = shares * MEANS_SHARE / (siblings @ shares.sum(axis=0) + DOUBTED_POINTS)
        counts = (1 - MEANS_SHARE) * counts + joining.sum(axis=0)
        sums = (1 - MEANS_SHARE) * sums + joining.T @ sample
    means, centers = sums / counts[:, None], siblings @ sums / (siblings @ counts)[:, None]
    apart = (weights * apartness) @ members / (weights @ members)
    means = centers + apart[:, None] * (means - centers)
    within = scatter((points - means[subclasses]) * np.sqrt(weights / weights.mean())[:, None])
    mixture = Mixture("tied", counts / counts.sum(), means, within + np.diag(ridge))
    fitted = ClassMixture(mixture, owners).with_priors(1)
    if judge is None:
        shares = scoring.responsibilities(with_sample_priors(fitted, sample).mixture, sample)
    between = shares.T @ sample / np.sqrt(shares.sum(axis=0) + TINY)[:, None]
    seen = scatter(sample) - between.T @ between / len(sample)
    covariance = mixture.covariances + COVARIANCE_SHARE * (seen - within)
    return fitted._replace(mixture=replace(fitted.mixture, covariances=covariance))


def with_sample_priors(fitted: ClassMixture, sample: Array) -> ClassMixture:
    """One step of EM on the priors. Run to the end, it would let one stroke wipe out a class."""
    return fitted.with_priors(_posteriors(fitted, sample).sum(axis=0) + 1)


def log_odds(objects: Sequence[Array], sample: Array, design: Design) -> Floats:
    """For each point of the sample: of being one of these objects, against being any pixel."""
    mixture, owners = LabelledPoints([sample, *objects], balanced=True).fit(design)
    joint = scoring.log_joint(mixture, sample)
    return np.asarray(joint[:, owners > 0].max(axis=1) - joint[:, owners == 0].max(axis=1))


def balanced_ridge(marked: MarkedPoints, ridge: Floats, is_learned: Array) -> Floats:
    """With the mean of `RIDGE_FACTORS`, weighted by how well each predicts held-out strokes.

    Taking the best alone would let one more stroke switch the features.
    """
    folds = [np.unique(own, return_inverse=True)[1] % 2 for own in marked.by_class(marked.strokes)]
    if not (is_learned.any() and all(map(np.any, folds))):
        return ridge

    def fit_each(kept: list[Array]) -> list[ClassMixture]:
        labelled = LabelledPoints(kept, balanced=True)
        return [labelled.fit(Design("tied", ridge * f**is_learned)) for f in RIDGE_FACTORS]

    errors = cross_validate(fit_each, marked.by_class(marked.points), folds)
    brier = (errors.brier / errors.tested).mean(axis=(0, 2))
    factor = np.exp(np.average(np.log(RIDGE_FACTORS), weights=(brier + 0.01) ** -2))
    return np.asarray(ridge * factor**is_learned)


def _quadrants(marked: MarkedPoints, colors: int) -> Array:
    """From 0 to 3: each color's quadrant, by the first two principal axes of its class."""
    sides = np.empty(len(marked.points), np.intp)
    for rows in marked.by_class(np.arange(len(sides))):
        own, weights = marked.points[rows, :colors], marked.weights[rows]
        centered = own - weights @ own
        axes = principal_axes((centered.T * weights) @ centered)[1][:, :2]
        sides[rows] = (centered @ axes > 0) @ 2 ** np.arange(axes.shape[1])
    return sides


def _posteriors(fitted: ClassMixture, points: Array) -> Floats:
    return scoring.responsibilities(fitted.mixture, points, fitted.owners)


def _with_corrections(fitted: ClassMixture, marked: MarkedPoints, sample: Array) -> ClassMixture:
    judge, mixture = with_sample_priors(fitted, sample), fitted.mixture
    is_wrong = _posteriors(judge, marked.points).argmax(axis=1) != marked.classes
    # One pixel's noise would pass for a look of its own.
    is_long = np.bincount(marked.strokes)[marked.strokes] > 1
    is_wrong &= is_long & (marked.stroke_means(is_wrong) > 0.5)
    if not is_wrong.any():
        return fitted
    strokes, firsts = np.unique(marked.strokes[is_wrong], return_index=True)
    members = marked.strokes[is_wrong] == strokes[:, None]
    means = members @ marked.points[is_wrong] / members.sum(axis=1)[:, None]
    owners = marked.classes[is_wrong][firsts]

    def leads_at(points: Array) -> Array:
        """(n, strokes): by how many nats each would beat the present Gaussians."""
        own = Mixture("tied", np.ones(len(means)), means, mixture.covariances)
        joint = scoring.log_joint(own, points) + np.log(CORRECTION_WEIGHT * judge.priors[owners])
        return np.asarray(joint - scoring.log_density(judge.mixture, points)[:, None])

    spoiled = (leads_at(marked.points) > 0) & (marked.classes[:, None] != owners)
    leads = np.diagonal(leads_at(means)) * (spoiled.sum(axis=0) < SPOILED * members.sum(axis=1))
    kept = np.argsort(-leads)[: min(MAX_CORRECTIONS, np.count_nonzero(leads > 0))]
    weights = np.append(mixture.weights, CORRECTION_WEIGHT * fitted.priors[owners[kept]])
    means = np.vstack([mixture.means, means[kept]])
    mixture = replace(mixture, weights=weights / weights.sum(), means=means)
    return ClassMixture(mixture, np.append(fitted.owners, owners[kept]))
