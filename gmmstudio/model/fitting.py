"""Fit or sweep any kind's features, and choose K."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from gmmstudio.errors import InputError
from gmmstudio.mixture import scoring
from gmmstudio.mixture.fitting import fit_mixture
from gmmstudio.mixture.parameters import CovarianceType, matrices_as
from gmmstudio.mixture.records import Fit, FitSettings, Sweep
from gmmstudio.mixture.survey import TooFewPoints
from gmmstudio.mixture.sweep import run_sweep
from gmmstudio.model.choice import choose, collapse_note
from gmmstudio.model.classes import regrouped
from gmmstudio.model.kind import Features
from gmmstudio.model.records import AnySettings, LabelerT, Model, RecipeT
from gmmstudio.task import Task

# Other starts that are tried when the best fit leaves a class without a point.
SECOND_TRIES = 4


class Choice(NamedTuple):
    fit: Fit
    sweep: Sweep | None
    notes: tuple[str, ...]


def sweep_features(
    features: Features[Any],
    settings: FitSettings,
    task: Task,
    *,
    ks: Sequence[int] | None = None,
    covariances: Sequence[CovarianceType] | None = None,
    held_out: bool = False,
    previous: Sweep | None = None,
) -> Sweep:
    """None stands for the kind's own range and types."""
    return run_sweep(
        features.points,
        ks or features.sweep_ks,
        covariances or features.sweep_covariances,
        settings,
        weights=features.weights,
        variance_floor=features.variance_floor,
        effective_size=features.effective_size,
        held_out=held_out,
        previous=previous,
        task=task,
    )


def fit_features(
    features: Features[Any], settings: AnySettings, task: Task, *, default_k: int | Literal["auto"]
) -> Choice:
    """The fit that the settings ask for. A default K drops to what the data can fill."""
    k = settings.k or default_k
    if k == "auto" and settings.fit.optimizer == "variational":
        k = max(features.sweep_ks)  # it finds its own K, from above
    if k == "auto":
        covariances = (settings.covariance,) if settings.covariance else None
        sweep = sweep_features(features, settings.fit, task, covariances=covariances)
        cell, notes = choose(features, sweep)
        return Choice(cell.fit, sweep, notes)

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
    return Choice(fit, None, notes)


def _fit_with_every_class_used(
    features: Features[Any], k: int, settings: AnySettings, task: Task
) -> tuple[Fit, tuple[str, ...]]:
    """EM may nest one component in another, where it wins no point. Hard assignment cannot."""

    def fit(task: Task, **changes: object) -> Fit:
        return fit_mixture(
            features.points,
            k,
            settings.covariance or "full",
            msgspec.structs.replace(settings.fit, **changes),
            weights=features.weights,
            variance_floor=features.variance_floor,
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
    note = "EM left a class with no points, so the classes come from hard assignment (k-means)."
    return fit(task, optimizer="kmeans"), (note,)


def split_class(
    model: Model[RecipeT, LabelerT], number: int, features: Features[RecipeT], task: Task
) -> Model[RecipeT, LabelerT]:
    """Part a merged class's components, or fit two components in the place of a single one."""
    members = next(c.members for c in model.classes if c.number == number)
    if len(members) > 1:
        half = (len(members) + 1) // 2
        return regrouped(model, number, members[:half], members[half:])
    mixture, (component,) = model.mixture, members
    if component >= mixture.k:
        raise InputError("The noise is not a cluster, so it cannot be split.")

    groups = (np.arange(mixture.k + mixture.has_noise) == component).astype(np.int64)
    shares = scoring.responsibilities(mixture, features.points, groups)[:, 1]
    shares = np.where(shares > 0.01, shares, 0) * (
        1 if features.weights is None else features.weights
    )
    try:
        halves = fit_mixture(
            features.points,
            2,
            mixture.covariance_type,
            weights=shares,
            variance_floor=features.variance_floor,
            task=task.quiet(),
        ).mixture
    except InputError as error:
        raise InputError("This class has too few distinct points to be split.") from error

    order = np.append(np.arange(mixture.k), component)
    weights, means, matrices = (
        mixture.weights[order],
        mixture.means[order],
        mixture.matrices()[order],
    )
    pair = [component, -1]
    weights[pair] *= halves.weights
    means[pair], matrices[pair] = halves.means, halves.matrices()
    covariances = matrices_as(mixture.covariance_type, matrices, weights)
    grown = msgspec.structs.replace(mixture, weights=weights, means=means, covariances=covariances)
    # The noise is numbered last, so it moves up by one.
    classes = tuple(
        msgspec.structs.replace(c, members=tuple(m + (m >= mixture.k) for m in c.members))
        for c in model.classes
    )
    model = msgspec.structs.replace(model, mixture=grown, classes=classes)
    return regrouped(model, number, members, (mixture.k,))
