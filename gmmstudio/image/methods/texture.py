"""Classes by texture, wherever they lie: decided on a grid, and smoothed."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from gmmstudio.image.features.catalog import extractor_of
from gmmstudio.image.features.picture import Picture, in_turn
from gmmstudio.image.features.texture_factors import sample_of
from gmmstudio.image.features.working_grid import as_table, sample_cells
from gmmstudio.image.methods.method import TOLERANCE, ImageFit, Method, PictureFeatures, model_for
from gmmstudio.image.numerics import LEAST_ODDS, TINY
from gmmstudio.image.posterior import CoarsePosterior, Posterior
from gmmstudio.image.recipe import ImageSettings, LearnedRecipe, Recipe, TextureRecipe
from gmmstudio.image.spatial.smoothing import DOUBT, as_planes, blurring, mean_field, softmax
from gmmstudio.image.upsampling import Upsampler
from gmmstudio.mixture.fit_settings import CovarianceType
from gmmstudio.mixture.moments import weighted_moments
from gmmstudio.mixture.scoring import log_joint, responsibilities
from gmmstudio.model.classes import class_indices
from gmmstudio.model.fit import fit_features
from gmmstudio.model.kind import Fitted
from gmmstudio.model.model import AnyModel
from gmmstudio.support.arrays import Array
from gmmstudio.support.task import Task

DEFAULT_K = 4
RESTARTS = 10
EFFECTIVE_SIZE = 55
"""The n of a sweep's criteria. At this n a class must gain a third of a nat for each cell, which
another texture does and the border between two does not."""
COVARIANCE: CovarianceType = "tied"
"""The features give all textures about the same spread."""
KMEANS_FLOOR = 1e-3
"""A variance that is small enough to let k-means divide one texture."""
OWNING_SHARE = 0.7
"""A class with this probability in some cell keeps pixels at any size."""
INSIDE_SIGMA = 4.0
"""In cells: a class that has no area of this radius is only a strip."""
RANGE_SIGMA = 40.0
"""A texture's own grain must not fray its border, so only a strong edge guides it."""
SMOOTHING_SIGMA = 4.0
"""In cells, at strength 1."""
PULL = 12.0
BORDER_SIGMA, BORDER_PULL, BORDER_FLOOR = 3.0, 8.0, 0.1
BORDER_ROUNDS, BORDER_SAMPLE = 2, 4000
INTERIOR_POWER = 8
"""Cells near a border count little toward a class, or it would learn to keep them."""


class Texture(Method[PictureFeatures]):
    default_recipe, learned_recipe = TextureRecipe, LearnedRecipe

    def extract(self, pictures: Sequence[Picture], recipe: Recipe, task: Task) -> PictureFeatures:
        extractor, samples = extractor_of(recipe), []
        for picture, part in in_turn(pictures, task):
            points = extractor.points(picture, recipe, part)
            samples.append(as_table(points)[sample_of(picture, points, len(pictures))])
        return PictureFeatures(
            pictures=pictures,
            recipe=recipe,
            # Rounded, so that the last digits of a flat picture's filters make no classes.
            points=np.concatenate(samples, dtype=np.float64).round(2),
            names=extractor.names(recipe),
            variance_floor=extractor.variance_floor(recipe),
            effective_size=EFFECTIVE_SIZE,
            sweep_covariances=(COVARIANCE,),
        )

    def fit(self, features: PictureFeatures, settings: ImageSettings, task: Task) -> ImageFit:
        how = settings.fit.with_defaults(tolerance=TOLERANCE, restarts=RESTARTS)
        settings = replace(settings, covariance=settings.covariance or COVARIANCE, fit=how)
        fitted = fit_features(features, settings, task, model_for, default_k=DEFAULT_K)
        model, pictures = fitted.model, features.pictures
        if task.stopping or how.optimizer != "em" or model.mixture.family.noise:
            return fitted
        if isinstance(settings.k, int):
            all_own = _used_classes(model, pictures, task) == settings.k
            return fitted if all_own else _fit_by_kmeans(features, settings, task)
        # Two classes may be specks on a ground. A third with no inside is the border between two.
        if (used := _used_classes(model, pictures, task, INSIDE_SIGMA)) <= 1:
            used = int(np.clip(_used_classes(model, pictures, task), 1, 2))
        if used == model.mixture.k:
            return fitted
        fewer = fit_features(features, replace(settings, k=used), task, model_for, default_k=used)
        note = f"K is {used}: no more textures than that hold an area of their own."
        return Fitted(fewer.model, fewer.fit, fitted.sweep, (*fitted.notes, note))

    def label(self, model: AnyModel, picture: Picture, task: Task, *, preview: bool) -> Posterior:
        points = extractor_of(model.recipe).points(picture, model.recipe, task)
        upsampler = Upsampler.of_planes(_class_shares(model, picture, task), picture, RANGE_SIGMA)
        return CoarsePosterior.of_points(model, upsampler, model.mixture, points)


def _fit_by_kmeans(features: PictureFeatures, settings: ImageSettings, task: Task) -> ImageFit:
    """For more classes than there are textures, where EM lets components coincide."""
    hard = replace(settings, fit=replace(settings.fit, optimizer="kmeans"))
    floor = np.full(len(features.names), KMEANS_FLOOR)
    tight = dataclasses.replace(features, variance_floor=floor)
    fitted = fit_features(tight, hard, task, model_for, default_k=DEFAULT_K)
    notes = ["There are fewer clear textures than K, so the classes come from k-means."]
    if _used_classes(fitted.model, features.pictures, task) != settings.k:
        notes.append("Some keep few pixels or none. Choose a smaller K, or less smoothing.")
    return Fitted(fitted.model, fitted.fit, notes=tuple(notes))


def _used_classes(
    model: AnyModel, pictures: Sequence[Picture], task: Task, sigma: float = 0
) -> int:
    """How many classes own an area about `sigma` cells in radius, or any pixel at all."""
    owning = np.zeros(len(model.classes), bool)
    for picture in pictures:
        if not owning.all():
            shares = blurring(sigma)(_class_shares(model, picture, task.quiet()))
            owning |= shares.max(axis=(1, 2)) >= OWNING_SHARE
    return int(owning.sum())


def _class_shares(model: AnyModel, picture: Picture, task: Task) -> Array:
    """(classes, h, w) probabilities, and 0 in cells that are not valid."""
    recipe, extractor = model.recipe, extractor_of(model.recipe)
    points = extractor.points(picture, recipe, task)
    valid = picture.valid_on(points.shape[:2])
    table = responsibilities(model.mixture, as_table(points), class_indices(model))
    shares = as_planes(table, valid.shape)
    if (strength := recipe.smoothing) and valid.any():
        smooth = blurring(SMOOTHING_SIGMA * strength)
        shares = mean_field(np.log(shares + DOUBT), smooth, PULL * min(strength, 1), rounds=3)
        sharp = as_table(extractor.sharp_points(picture, recipe, task))
        for _ in range(BORDER_ROUNDS):
            task.check()
            shares = _with_sharper_borders(shares, sharp, valid, strength)
    return np.asarray(shares * valid)


def _with_sharper_borders(shares: Array, sharp: Array, valid: Array, strength: float) -> Array:
    """Decide again between the classes near each cell, from features that are hardly pooled.

    Pooling lets the stronger texture spill over a border. Here each class gets a Gaussian from
    this picture's own cells.
    """
    sample = sample_cells(valid, BORDER_SAMPLE)
    nearby = blurring(BORDER_SIGMA)(shares)
    table = (nearby**INTERIOR_POWER).reshape(len(shares), -1)[:, sample].T + TINY
    mixture = weighted_moments(sharp[sample], table, "tied").to_mixture(BORDER_FLOOR)
    own = softmax(as_planes(log_joint(mixture, sharp) - np.log(mixture.weights), valid.shape) / 2)
    scores = blurring(1)(np.log(own + DOUBT))
    smooth = blurring(BORDER_SIGMA * strength)
    scores[nearby < DOUBT] = LEAST_ODDS
    return mean_field(scores, smooth, BORDER_PULL * min(strength, 1), rounds=3, start=shares)
