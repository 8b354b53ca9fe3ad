"""Keep `State.labels` in step with the model and the current input: a preview, then the whole."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from gmmstudio.model.kind import AnyInput, Labelled
from gmmstudio.model.model import AnyModel
from gmmstudio.state import deferred
from gmmstudio.state.continuity import passing_model
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.snapshot import InputLabels, State
from gmmstudio.state.store import Store
from gmmstudio.support.task import Task
from gmmstudio.workflow.label import units_of
from gmmstudio.workflow.reports import anomaly_threshold

PREVIEW, LABEL, THRESHOLD = Purpose(), Purpose("Labelling"), Purpose()


def labels_alike(one: AnyModel, other: AnyModel) -> bool:
    """Whether two models differ at most in the names and colors of their classes."""
    parts = ("recipe", "mixture", "labeler")
    groups = [[(c.number, c.members) for c in model.classes] for model in (one, other)]
    return all(getattr(one, p) is getattr(other, p) for p in parts) and groups[0] == groups[1]


def model_for_input(state: State, model: AnyModel) -> AnyModel:
    applied = state.source.path in state.applied
    return state.open_kind.for_other_files(model)[0] if applied else model


def current_unit(state: State) -> Sequence[AnyInput]:
    """The inputs that are labelled together with the current one, such as one speaker's."""
    units = units_of(state.open_kind, state.inputs, state.options)
    return next(unit for unit in units if any(each is state.input for each in unit))


def label(state: State, model: AnyModel, task: Task, *, preview: bool = False) -> InputLabels:
    """Label the current input along with its work unit, unless the state's labels cover it."""
    kind, item, used = state.open_kind, state.inputs[state.current], model_for_input(state, model)
    unit: tuple[tuple[AnyInput, Any], ...]
    if revised := _revised(state, model):
        unit = ((item, revised),)
    elif known := _covering(state, model):
        unit = known.unit
    else:
        inputs = current_unit(state)
        unit = tuple(zip(inputs, kind.assign(used, inputs, task, preview=preview), strict=True))
    assignment = next(assignment for each, assignment in unit if each is item)
    labelled = Labelled(used, item.source, assignment)
    return InputLabels(model, item, labelled, dict(assignment.shares), unit, preview)


def _revised(state: State, model: AnyModel) -> Any:
    """The assignment on show, if it can follow the changes to its marks and to the model."""
    labels, item = state.labels, state.input
    if labels is None or item is None or not state.shown or state.is_preview:
        return None
    if labels.model is model and labels.item is item:
        return None
    return state.open_kind.revise(labels.labelled.assignment, model_for_input(state, model), item)


def _covering(state: State, model: AnyModel) -> InputLabels | None:
    known = state.labels
    if known is None or known.preview or not labels_alike(known.model, model):
        return None
    return known if any(each is state.input for each, _ in known.unit) else None


class Labelling:
    def __init__(self, store: Store) -> None:
        self._store, self._jobs = store, store.jobs
        store.watch(self._follow, "input", "model", "passing_mixture", "fitting", "rehearsing")
        store.watch(self._find_threshold, "shown", "anomaly_share")
        store.jobs.ended.connect(self._drop_stale_labels)

    def _follow(self, state: State) -> None:
        passing = passing_model(state)
        model = passing or state.model
        self._jobs.cancel(LABEL, *([] if passing else [PREVIEW]))
        if model is None or state.input is None:
            self._store.update(labels=None)
        elif passing is not None or not state.fitting:
            known, revised = _covering(state, model), _revised(state, model)
            if known is None or known.item is not state.input:
                self._label(state, model, preview=not (known or revised), final=passing is None)
            elif known.model is not model:  # only names or colors changed
                classes = model_for_input(state, model).classes
                used = msgspec.structs.replace(known.labelled.model, classes=classes)
                labelled, unit = replace(known.labelled, model=used), known.unit
                if revised:
                    labelled, unit = replace(labelled, assignment=revised), ((known.item, revised),)
                self._store.update(labels=replace(known, model=model, labelled=labelled, unit=unit))

    def _label(self, state: State, model: AnyModel, *, preview: bool, final: bool) -> None:
        def done(labels: InputLabels) -> None:
            if labels.item.source is not self._store.state.source:
                return
            if preview and final:
                self._label(state, model, preview=False, final=True)
            self._store.update(labels=labels)

        work = partial(label, state, model, preview=preview)
        self._jobs.run(PREVIEW if preview else LABEL, work, done, interrupt=final)

    def _drop_stale_labels(self) -> None:
        """If a new model could not label the file, the old one's classes must not stay on show."""
        state = self._store.state
        is_over = not (state.fitting or self._jobs.job(PREVIEW) or self._jobs.job(LABEL))
        if is_over and state.shown and not state.editable_model and not passing_model(state):
            self._store.update(labels=None)

    def _find_threshold(self, state: State) -> None:
        shown = state.shown
        if shown is None or not state.anomaly_share:
            self._jobs.cancel(THRESHOLD)
            if state.anomaly_threshold is not None:
                self._store.update(anomaly_threshold=None)
            return

        def work(task: Task) -> float:
            densities = deferred.rules_of(state.open_kind).sample_densities(shown.assignment, task)
            return anomaly_threshold(densities, state.anomaly_share)

        def done(threshold: float) -> None:
            if self._store.state.source is shown.source:
                self._store.update(anomaly_threshold=threshold)

        self._jobs.run(THRESHOLD, work, done, interrupt=False)
