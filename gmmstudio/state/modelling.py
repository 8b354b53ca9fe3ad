"""The jobs that make a new model for the open work, and carry its classes over. Slow to import."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
import numpy as np

from gmmstudio.mixture import scoring
from gmmstudio.mixture.fit_settings import CovarianceType, Optimizer
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.results import Criterion, Fit, Sweep, SweepCell, Trace
from gmmstudio.mixture.search.fit import fit_mixture
from gmmstudio.model import classes
from gmmstudio.model.choose_k import collapse_note
from gmmstudio.model.classes import is_unnamed
from gmmstudio.model.kind import AnyInput, AnyKind, Features
from gmmstudio.model.model import AnyModel
from gmmstudio.model.verdict import verdict
from gmmstudio.state.continuity import groups_components, lineage_of, with_regrouping
from gmmstudio.state.deferred import rules_of
from gmmstudio.state.snapshot import Basis, NewModel, State, with_values
from gmmstudio.support.arrays import Array, even_sample
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task
from gmmstudio.support.words import counted
from gmmstudio.workflow.document.contents import Regrouping, SavedSweep
from gmmstudio.workflow.fit import compare_on, extract, fit_inputs, sweep_inputs
from gmmstudio.workflow.inputs import OnProblem, without_bad_inputs

SAME_CLASS = 0.8
"""A class lives on in those with which it shares this much of the points that either has."""
REGROUPINGS_LOST = "The new model has other classes, so some of your merges and splits are gone."
SAVED_CLASSES_LOST = "The new model has other classes, without any saved merges or splits."


def first_features(
    kind: AnyKind, inputs: Sequence[AnyInput], options: object, task: Task, report: OnProblem
) -> tuple[Features[Any] | None, Sequence[AnyInput]]:
    skip, check = _unless_alone(inputs, report), rules_of(kind).check
    checked, kept = without_bad_inputs(lambda some: check(some, options, task), inputs, skip)
    return extract(kind, kept, options, task, on_problem=skip) if checked is False else (None, kept)


def features_of(state: State, recipe: object, task: Task) -> Features[Any]:
    kind, inputs = state.open_kind, state.training_inputs or state.inputs
    skip = _unless_alone(inputs)
    return extract(kind, inputs, state.options, task, recipe=recipe, on_problem=skip)[0]


def fit(state: State, task: Task) -> NewModel:
    """Publishes the features, then the running fits and sweeps."""
    inputs, problems, began = state.training_inputs, list[InputError](), time.perf_counter()
    features = state.features if state.has_same_points and state.fresh_features else None
    report = _unless_alone(inputs, problems.append)
    result = fit_inputs(state.open_kind, inputs, state.settings, task, report, features)
    sweep_holds = (
        state.has_same_points and state.basis and state.basis.settings.fit == state.settings.fit
    )
    changes = {
        "features": result.features,
        "fresh_features": True,
        "basis": Basis(inputs, state.settings),
        "fit": (run := result.fitted.fit),
        "sweep": result.saved_sweep or (state.sweep if sweep_holds else None),
        "notes": (*map(str, problems), *dict.fromkeys(result.fitted.notes + result.notes)),
    }
    model, seconds = result.fitted.model, time.perf_counter() - began
    summary = run.summary() if run else f"Learned {counted(len(model.classes), 'class')}"
    if found := result.fitted.sweep:
        summary = f"Compared {counted(len(found.cells), 'model')} in {seconds:.1f} s"
    return _succeeding(state, model, result.features, changes, summary, task)


def sweep(
    state: State,
    ks: Sequence[int] | None,
    covariances: Sequence[CovarianceType],
    criterion: Criterion,
    task: Task,
) -> SavedSweep[Any]:
    """The state's sweep, extended. It is published as it grows."""
    inputs, recipes = state.training_inputs or state.inputs, []

    def publish(partial: object) -> None:
        if isinstance(partial, Features):
            recipes.append(partial.recipe)
        elif isinstance(partial, Sweep):
            task.publish(SavedSweep(recipes[-1], partial))

    previous = state.sweep if state.has_same_points else None
    searches = previous.sweep.searched if previous else not state.settings.covariance
    result = sweep_inputs(
        state.open_kind,
        inputs,
        with_values(state.settings, covariance=None),
        replace(task, on_partial=publish),
        _unless_alone(inputs),
        state.features,
        ks=ks,
        covariances=covariances,
        held_out=criterion == "held_out",
        criterion=criterion,
        previous=previous,
        search=searches,
    )
    assert result.saved_sweep is not None
    return result.saved_sweep


def compare(state: State, task: Task) -> dict[Optimizer, Trace]:
    assert state.features is not None
    assert state.model is not None
    mixture = state.model.mixture
    settings = with_values(state.settings, k=mixture.k, covariance=mixture.storage.plain)
    return compare_on(state.features, settings, task)


def adopt(state: State, cell: SweepCell, task: Task) -> NewModel:
    """Make a sweep's cell the model, with no refit."""
    assert state.sweep is not None
    summary = f"K = {cell.k}, {cell.fit.mixture.describe()}, from the sweep"
    notes = verdict(state.sweep.sweep, cell)
    return _taking(state, state.sweep.recipe, cell.fit, notes, summary, task)


def finish(state: State, start: Mixture, task: Task) -> NewModel:
    """Run EM from this mixture to the end, and make that the model."""
    features = state.features
    assert features is not None
    found = fit_mixture(
        features.points,
        start.k,
        start.covariance_type,
        state.settings.fit,
        weights=features.weights,
        levels=features.levels,
        variance_floor=features.variance_floor,
        start=start,
        task=task.quiet(),
    )
    notes = [collapse_note(features, found)] if found.collapsed else []
    return _taking(state, features.recipe, found, notes, found.summary(), task)


def _taking(
    state: State, recipe: object, found: Fit, notes: list[str], summary: str, task: Task
) -> NewModel:
    """Make a fit that is already at hand the model, and set K and the covariance to match."""
    kind, features, mixture = state.open_kind, state.features, found.mixture
    model = rules_of(kind).adopted(state, kind.model_for(recipe, mixture), task)
    if features is not None:
        model, remarks = kind.presented(model, features, state.settings)
        notes = [*notes, *remarks, *features.notes]
    # A kind may sweep a quicker type than it fits. Picking a K there does not choose that type.
    only_usual = features and features.sweep_covariances == (mixture.covariance_type,)
    # And a named covariance would make the next fit Gaussian.
    is_left_open = not state.settings.covariance and (only_usual or not mixture.is_gaussian)
    covariance = None if is_left_open else mixture.covariance_type
    settings = with_values(state.settings, k=mixture.k, covariance=covariance)
    changes = {"fit": found, "settings": settings, "notes": tuple(notes)}
    return _succeeding(state, model, features, changes, summary, task, keeps_names=True)


def split(state: State, model: AnyModel, number: int, task: Task) -> AnyModel:
    features = state.features or features_of(state, model.recipe, task)
    return state.open_kind.split(model, number, features, task)


def _unless_alone(inputs: Sequence[AnyInput], report: OnProblem = lambda _: None) -> OnProblem:
    """A file that cannot be read is left out, if there are others."""
    return report if len(inputs) > 1 else None


def _succeeding(
    state: State,
    model: AnyModel,
    features: Features[Any] | None,
    changes: dict[str, Any],
    summary: str,
    task: Task,
    *,
    keeps_names: bool = False,
) -> NewModel:
    """`model` with the merges, splits, names and colors of the state's, as far as they suit it."""
    kind, old, loss = state.open_kind, state.model, ""
    kept: tuple[Regrouping, ...] = ()
    ancestors: dict[int, int] = {}
    is_alike = (
        old and state.is_painted == kind.is_painted(model) and kind.are_comparable(old, model)
    )
    if old:
        model = rules_of(kind).inherited(old, model)
    if old and is_alike and state.inputs:
        labels_of = partial(_labels_of, state, features, task.quiet())
        for earlier in state.regroupings:
            grouped, number = _grouping(old, earlier.members)
            heirs, before = _heirs(number, labels_of(grouped, model)), model
            with suppress(InputError):  # a class that can no longer be split
                if earlier.is_merge and heirs:
                    model = classes.merged(model, heirs)
                elif len(heirs) == 1:
                    model = split(replace(state, features=features), model, heirs[0], task.quiet())
                else:
                    continue
                kept = with_regrouping(kept, before, heirs, model, earlier.is_merge)
        if state.is_painted:
            model = _with_looks_by_number(old, model)
        else:
            if labels := labels_of(old, model):
                given = {each.name for each in model.classes}  # such as "sil"
                named = [c.number for c in old.classes if not (is_unnamed(c) or c.name in given)]
                free = [each.number for each in model.classes if keeps_names and is_unnamed(each)]
                ancestors = classes.ancestors_of(labels[0], labels[1], named, free)
                model = classes.carry_over(old.classes, ancestors, model)
            # Classes can be joined outside the window, which leaves no record to repeat.
            may_be_edited = state.is_loaded and not state.regroupings
            if may_be_edited and any(len(_heirs(c.number, labels)) != 1 for c in old.classes):
                loss = SAVED_CLASSES_LOST
    if len(kept) < len(state.regroupings):
        loss = REGROUPINGS_LOST
    elif kept:
        summary += ". Your merges and splits are kept"
    changes = changes | {"model": model, "regroupings": kept, "is_loaded": False, "comparison": {}}
    return NewModel(changes | {"lineage": lineage_of(state, model, ancestors)}, summary, loss)


def _with_looks_by_number(old: AnyModel, model: AnyModel) -> AnyModel:
    looks = {each.number: {"name": each.name, "color": each.color} for each in old.classes}
    alike = [msgspec.structs.replace(c, **looks.get(c.number, {})) for c in model.classes]
    return classes.with_classes(model, alike)


def _grouping(model: AnyModel, members: tuple[int, ...]) -> tuple[AnyModel, int]:
    """The model with these members as a class of their own, and that class's number."""
    own = [member for each in model.classes for member in each.members if member in members]
    group = classes.new_class(model.classes, tuple(own))
    others = (
        msgspec.structs.replace(each, members=tuple(set(each.members) - set(own)))
        for each in model.classes
    )
    return classes.with_classes(model, [c for c in (*others, group) if c.members]), group.number


def _labels_of(
    state: State, features: Features[Any] | None, task: Task, *models: AnyModel
) -> list[Array]:
    """How these models label the same points; nothing where they have none in common."""
    kind = state.open_kind
    are_plain = all(groups_components(kind, model, model.mixture) for model in models)
    if features and features is state.features and are_plain:
        points = features.points[even_sample(len(features.points), classes.COMPARED_POINTS)]
        groups = (classes.class_numbers(m.classes, m.mixture.component_count) for m in models)
        return [scoring.labels(m.mixture, points, g) for m, g in zip(models, groups, strict=True)]
    fitted_on = {item.source.path for item in state.basis.inputs} if state.basis else set()
    if common := [item for item in state.training_inputs if item.source.path in fitted_on]:
        item = next((each for each in common if each is state.input), common[0])
        with suppress(InputError):  # the file is now read in a way that the old model does not suit
            return [kind.assign(m, [item], task, preview=True)[0].labels for m in models]
    return []


def _heirs(number: int, labels: list[Array]) -> tuple[int, ...]:
    """The classes of the second labels that make up this one of the first, if there are such."""
    if not labels or labels[0].size != labels[1].size:
        return ()
    old, new = (each.flat[even_sample(each.size, classes.COMPARED_POINTS)] for each in labels)
    inside = old == number
    heirs = np.flatnonzero(2 * np.bincount(new, inside) > np.bincount(new))
    theirs = np.isin(new, heirs)
    lives_on = (inside & theirs).sum() >= SAME_CLASS * (inside | theirs).sum()
    rest_is_apart = 2 * (theirs & ~inside).sum() <= (~inside).sum()
    return tuple(heirs[heirs > 0].tolist()) if lives_on and rest_is_apart else ()
