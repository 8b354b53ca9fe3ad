"""Fit any kind's features, with the K that is asked for or one that a sweep chooses."""

from collections.abc import Callable
from typing import Any, Literal

import msgspec
import numpy as np

from gmmstudio.mixture import scoring
from gmmstudio.mixture.family import GAUSSIAN
from gmmstudio.mixture.fit_settings import COVARIANCE_TYPES
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.profile import TooFewPoints
from gmmstudio.mixture.results import Fit
from gmmstudio.mixture.search.fit import fit_mixture
from gmmstudio.model.choose_k import RowFeatures, choose_k, collapse_note
from gmmstudio.model.kind import Features, Fitted
from gmmstudio.model.model import LabelerT, Model, RecipeT
from gmmstudio.model.settings import AnySettings
from gmmstudio.support.task import Task

# Other starts that are tried when the best fit leaves a class without a point.
SECOND_TRIES = 4


def fit_features(
    features: Features[RecipeT],
    settings: AnySettings,
    task: Task,
    model_for: Callable[[RecipeT, Mixture], Model[RecipeT, LabelerT]],
    *,
    default_k: int | Literal["auto"],
) -> Fitted[RecipeT, LabelerT]:
    """The fit that the settings ask for. A default K drops to what the data can fill."""
    k = settings.k or default_k
    rows = isinstance(features, RowFeatures)
    if (
        settings.sweeps(default_k)
        or features.levels
        or (rows and not settings.covariance and settings.fit.optimizer == "em")
    ):
        try:
            ks = None if k == "auto" else [k]
            sweep, cell, notes = choose_k(features, settings, task, ks=ks, search=True)
        except TooFewPoints as error:
            raise TooFewPoints(error.distinct, error.k, features.point_noun) from None
        return Fitted(
            model_for(features.recipe, cell.fit.mixture), cell.fit, None if ks else sweep, notes
        )
    if k == "auto":
        k = max(features.sweep_ks)

    try:
        fit, notes = _fit_with_every_class_used(features, k, settings, task)
    except TooFewPoints as error:
        if isinstance(settings.k, int):
            raise TooFewPoints(error.distinct, k, features.point_noun) from None
        fit, notes = _fit_with_every_class_used(features, k := error.distinct, settings, task)
        notes += (f"K is {k}: the data has no more distinct {features.point_noun}s than that.",)
    if fit.mixture.k < k:
        notes += (f"The variational fit kept {fit.mixture.k} of {k} components.",)
    if fit.collapsed:
        notes += (collapse_note(features, fit),)
    if fit.stop_reason in ("limit", "diverged"):
        notes += (f"{fit.summary()}: the fit has not converged.",)
    return Fitted(model_for(features.recipe, fit.mixture), fit, None, notes)


def _fit_with_every_class_used(
    features: Features[Any], k: int, settings: AnySettings, task: Task
) -> tuple[Fit, tuple[str, ...]]:
    """EM may nest one component in another, where it wins no point. Hard assignment cannot."""
    rows = features if isinstance(features, RowFeatures) else None

    def fit(task: Task, **changes: object) -> Fit:
        return fit_mixture(
            features.points,
            k,
            settings.covariance or "full",
            msgspec.structs.replace(settings.fit, **changes),
            weights=features.weights,
            variance_floor=features.variance_floor,
            family=rows.family(settings.fit.noise) if rows else GAUSSIAN,
            independent=rows is not None,
            task=task,
        )

    def uses_every_class(fit: Fit) -> bool:
        # A few rows nearly always settle it.
        samples = (features.points[:: -(-len(features.points) // 4096)], features.points)
        owners = (scoring.labels(fit.mixture, points) for points in samples)
        return any(np.bincount(labels, minlength=k)[:k].all() for labels in owners)

    first = fit(task)
    if settings.fit.optimizer != "em" or task.stopping or uses_every_class(first):
        return first, ()
    for attempt in range(1, SECOND_TRIES + 1):
        other = fit(task.quiet(), seed=settings.fit.seed + attempt, restarts=1)
        if uses_every_class(other) and other.collapsed <= first.collapsed:
            return other, ()
    if not (first.mixture.is_gaussian and first.mixture.covariance_type in COVARIANCE_TYPES):
        return first, ("A class has no points. Choose a smaller K.",)
    note = "EM left a class with no points, so the classes come from hard assignment (k-means)."
    return fit(task, optimizer="kmeans"), (note,)
