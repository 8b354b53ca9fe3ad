"""The texture method, as the image kind calls it."""

from collections.abc import Hashable, Sequence
from itertools import product
from typing import Any

import numpy as np
from msgspec.structs import replace

from gmmstudio.arrays import Array
from gmmstudio.errors import InputError
from gmmstudio.image import gabor
from gmmstudio.image.method import Method, Verdict
from gmmstudio.image.method_records import TextureRecipe
from gmmstudio.image.picture import Picture
from gmmstudio.image.quick_mixtures import class_indices, hurried
from gmmstudio.image.records import ImageOptions, Independent, Recipe
from gmmstudio.image.smoothing import DOUBT, as_planes, blurring, mean_field, softmax
from gmmstudio.image.texture import features as texture
from gmmstudio.image.upsampling import CoarseVerdict, Upsampler
from gmmstudio.image.working_grid import (
    check_array,
    checked_color_count,
    learn_color_axes,
    sample_cells,
    smoothing_strength,
)
from gmmstudio.mixture.moments import weighted_moments
from gmmstudio.mixture.scoring import log_density, log_joint, responsibilities
from gmmstudio.model.fitting import fit_features
from gmmstudio.model.kind import Features, Fitted
from gmmstudio.model.records import AnyModel, Settings
from gmmstudio.task import UNWATCHED, Task

DEFAULT_K = 4
RESTARTS = 10
SAMPLE_SIZE = 6000
CELLS_PER_SAMPLE = 50
"""Pooling makes about this many cells worth one independent point."""
VARIANCE_FLOOR = 1.0
"""As much again as the spread within a texture, so that an uneven one is not worth splitting."""
SMOOTHING_SIGMA = 4.0
"""In cells, at strength 1."""
PULL = 12.0
BORDER_SIGMA, BORDER_PULL, BORDER_FLOOR = 3.0, 8.0, 0.1
BORDER_ROUNDS = 2
RANGE_SIGMA = 40.0
"""A texture's own grain must not fray its border, so only a strong edge guides it."""


class Texture(Method):
    def extract(
        self, pictures: Sequence[Picture], recipe: Recipe, task: Task
    ) -> Features[TextureRecipe]:
        if isinstance(recipe, TextureRecipe):
            color_axes, reduction = recipe.color_axes, recipe.reduction
        else:
            color_axes = learn_color_axes(pictures, chroma_weight=1.0)
            reduction = gabor.reduction_for(pictures[0], recipe.options.texture_scale)
        samples, cells = [], 0
        for i, picture in enumerate(pictures):
            part = task.part(i / len(pictures), (i + 1) / len(pictures))
            measures = texture.measures_of(picture, color_axes, reduction, part)
            count = max(SAMPLE_SIZE // len(pictures), 500)
            samples.append(texture.sample_with_changes(measures, count))
            cells += np.count_nonzero(measures.valid)
        if not isinstance(recipe, TextureRecipe):
            center, axes = texture.learn_axes(samples)
            recipe = TextureRecipe(
                scale=recipe.scale,
                options=recipe.options,
                color_axes=color_axes,
                reduction=reduction,
                center=center,
                axes=axes,
            )
        places = np.concatenate([here for here, _ in samples])
        # Rounded, so that the last digits of a flat picture's filters make no classes.
        points = ((places - recipe.center) @ recipe.axes[:, : texture.FEATURES]).round(2)
        return Features(
            recipe=recipe,
            points=points,
            names=_FEATURE_NAMES,
            variance_floor=np.full(texture.FEATURES, VARIANCE_FLOOR),
            effective_size=float(np.clip(cells / CELLS_PER_SAMPLE, 2, 300)),
            sweep_covariances=("full",),
        )

    def fit(
        self, features: Features[TextureRecipe], settings: Settings[ImageOptions], task: Task
    ) -> Fitted[Any, Any]:
        settings = replace(settings, fit=hurried(settings.fit, RESTARTS))
        fit, sweep, notes = fit_features(features, settings, task, default_k=DEFAULT_K)
        return Fitted(self.model_for(features.recipe, fit.mixture), fit, sweep, notes)

    def label(self, model: AnyModel, picture: Picture, task: Task, *, preview: bool) -> Verdict:
        recipe = model.recipe
        measures = texture.measures_of(picture, recipe.color_axes, recipe.reduction, task)
        grid = measures.valid.shape
        points = picture.memo(_key(recipe), lambda: measures.features(recipe))
        shares = as_planes(responsibilities(model.mixture, points, class_indices(model)), grid)
        if (strength := smoothing_strength(recipe)) and measures.valid.any():
            smooth = blurring(SMOOTHING_SIGMA * strength)
            shares = mean_field(np.log(shares + DOUBT), smooth, PULL * min(strength, 1), rounds=3)
            task.check()
            sharp = picture.memo(
                (*_key(recipe), "sharp"),
                lambda: measures.features(recipe, texture.SHARP_POOLING, texture.SHARP_FEATURES),
            )
            for _ in range(BORDER_ROUNDS):
                shares = _with_sharper_borders(shares, sharp, measures.valid, strength)
        upsampler = Upsampler.of_planes(shares, picture.at(grid), RANGE_SIGMA)
        return CoarseVerdict(
            model, upsampler, lambda: log_density(model.mixture, points).reshape(grid)
        )

    def validate(self, model: AnyModel) -> None:
        recipe = model.recipe
        if not (isinstance(recipe, TextureRecipe) and isinstance(model.labeler, Independent)):
            raise InputError("The model's parts do not belong to its method.")
        measures = len(gabor.WAVELENGTHS) * len(gabor.ANGLES) + checked_color_count(recipe)
        check_array("texture centers", recipe.center, (measures,))
        check_array("texture axes", recipe.axes, (measures, texture.SHARP_FEATURES))
        if model.mixture.d != texture.FEATURES:
            raise InputError("The model's mixture does not fit its features.")

    def feature_images(self, recipe: Recipe, picture: Picture) -> dict[str, Array]:
        assert isinstance(recipe, TextureRecipe)
        measures = texture.measures_of(picture, recipe.color_axes, recipe.reduction, UNWATCHED)
        planes = as_planes(measures.features(recipe), measures.valid.shape)
        images = dict(zip(_FEATURE_NAMES, planes, strict=True))
        energies = gabor.log_energies(measures.amplitudes, texture.POOLING)
        for i, (wavelength, angle) in enumerate(product(gabor.WAVELENGTHS, gabor.ANGLES)):
            images[f"{wavelength * recipe.reduction:.3g} px waves at {angle}°"] = energies[..., i]
        return images


_FEATURE_NAMES = tuple(f"texture {i + 1}" for i in range(texture.FEATURES))


def _key(recipe: TextureRecipe) -> tuple[Hashable, ...]:
    return ("texture features", recipe.reduction, recipe.center.tobytes(), recipe.axes.tobytes())


def _with_sharper_borders(shares: Array, sharp: Array, valid: Array, strength: float) -> Array:
    """Decide again between the classes near each cell, from features that are hardly pooled.

    Pooling lets the stronger texture spill over a border. Here each class gets a Gaussian from
    this picture's own cells.
    """
    sample = sample_cells(valid, SAMPLE_SIZE)
    table = shares.reshape(len(shares), -1)[:, sample].T + 1e-4
    mixture = weighted_moments(sharp[sample], table).to_mixture(BORDER_FLOOR)
    own = softmax(as_planes(log_joint(mixture, sharp) - np.log(mixture.weights), valid.shape) / 2)
    scores = blurring(1)(np.log(own + DOUBT))
    smooth = blurring(BORDER_SIGMA * strength)
    scores[blurring(BORDER_SIGMA)(shares) < DOUBT] = -30
    return mean_field(scores, smooth, BORDER_PULL * min(strength, 1), rounds=3, start=shares)


METHOD = Texture()
