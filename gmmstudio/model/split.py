"""Divide one class of a model in two."""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec.structs import replace

from gmmstudio.mixture import scoring
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.search.fit import fit_mixture
from gmmstudio.model.classes import regrouped
from gmmstudio.model.kind import Features
from gmmstudio.model.model import AnyModel, LabelerT, Model, RecipeT
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task

# Points with less responsibility than this are not the component's.
LEAST_RESPONSIBILITY = 0.01


def fitted_halves(model: AnyModel, component: int, features: Features[Any], task: Task) -> Mixture:
    """Two components for the points of one."""
    mixture = model.mixture
    groups = (np.arange(mixture.component_count) == component).astype(np.int64)
    weights = scoring.responsibilities(mixture, features.points, groups)[:, 1]
    weights = np.where(weights > LEAST_RESPONSIBILITY, weights, 0)
    points = features.points
    if mixture.transform is not None:
        points = np.hstack(
            [mixture.transform.apply(points[:, : mixture.d]), points[:, mixture.d :]]
        )
    try:
        return fit_mixture(
            points,
            2,
            mixture.covariance_type,
            weights=weights if features.weights is None else weights * features.weights,
            levels=mixture.levels,
            variance_floor=features.variance_floor,
            task=task.quiet(),
        ).mixture
    except InputError as error:
        raise InputError("This class has too few distinct points to be split.") from error


def split_class(
    model: Model[RecipeT, LabelerT],
    number: int,
    features: Features[RecipeT],
    task: Task,
    halves: Callable[[Model[RecipeT, LabelerT], int, Any, Task], Mixture] = fitted_halves,
) -> Model[RecipeT, LabelerT]:
    """Part a merged class's components, or put two `halves` in the place of a single one."""
    members, k = model.class_numbered(number).members, model.mixture.k
    if len(members) > 1:
        half = (len(members) + 1) // 2
        return regrouped(model, number, members[:half], members[half:])
    if members[0] >= k:
        raise InputError("The noise is not a cluster, so it cannot be split.")
    grown = model.mixture.split(members[0], halves(model, members[0], features, task))
    # The noise is numbered last, so it moves up by one.
    classes = (replace(c, members=tuple(m + (m >= k) for m in c.members)) for c in model.classes)
    return regrouped(replace(model, mixture=grown, classes=(*classes,)), number, members, (k,))
