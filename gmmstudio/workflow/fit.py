"""From files to a model: by a fit, or by a sweep."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from gmmstudio.mixture.covariance import storage_of
from gmmstudio.mixture.fit_settings import CovarianceType, Optimizer
from gmmstudio.mixture.results import Criterion, Trace
from gmmstudio.mixture.search.comparison import compare_optimizers
from gmmstudio.model.choose_k import choose_k
from gmmstudio.model.kind import AnyInput, AnyKind, Features, Fitted, Input
from gmmstudio.model.settings import AnySettings
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task
from gmmstudio.support.words import counted
from gmmstudio.workflow.document.contents import AnyDocument, Document, SavedSweep
from gmmstudio.workflow.document.packing import pack
from gmmstudio.workflow.document.sources import refer_to
from gmmstudio.workflow.inputs import Found, OnProblem, open_source, reporting, without_bad_inputs
from gmmstudio.workflow.reports import COMPARED_K

FIT_READING, SWEEP_READING = 0.3, 0.1
"""How much of the progress bar reading the inputs takes."""
MarksReader = Callable[[Found, Any], Any]
"""Gives an input's marks, or None, from its place and its source."""


@dataclass(frozen=True)
class FittedInputs:
    """A new model, with the inputs that it could use and their features."""

    inputs: tuple[AnyInput, ...]
    features: Features[Any]
    fitted: Fitted[Any, Any]

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.features.notes + self.fitted.notes))

    @property
    def saved_sweep(self) -> SavedSweep[Any] | None:
        sweep = self.fitted.sweep
        return None if sweep is None else SavedSweep(self.features.recipe, sweep)

    def sentence(self) -> str:
        """What was found and how the fit ended."""
        model, fit = self.fitted.model, self.fitted.fit
        mixture = model.mixture
        shapes = f"{mixture.code} covariances" if mixture.d else "by their answers"
        found = f"{counted(len(model.classes), 'class')}, {shapes}"
        found += "" if mixture.is_gaussian else f", {mixture.family.title}"
        return f"{found}." + ("" if fit is None else f" {fit.summary()}.")

    def document(self, kind: AnyKind, settings: AnySettings, task: Task) -> AnyDocument:
        return Document(
            kind=kind.name,
            settings=settings,
            sources=refer_to(self.inputs, task),
            model=self.fitted.model,
            fit=self.fitted.fit,
            sweep=self.saved_sweep,
            notes=self.notes,
        )

    def extending(self, old: AnyDocument, kind: AnyKind) -> AnyDocument:
        """The old work with this sweep. A model that was named, painted or picked is kept."""
        plain = None
        if old.sweep is not None and (earlier := old.sweep.sweep.best()):
            plain = kind.model_for(old.sweep.recipe, earlier.fit.mixture)
        if old.model is None or pack(old.model) == pack(plain):
            if pack(self.fitted.model) != pack(old.model):
                old = replace(old, bootstrap=None, comparison={})  # they were of the old model
            old = replace(old, model=self.fitted.model, fit=self.fitted.fit, notes=self.notes)
        return replace(old, sweep=self.saved_sweep)


def open_inputs(
    kind: AnyKind,
    found: Sequence[Found],
    options: Any,
    task: Task,
    on_problem: OnProblem = None,
    marks: MarksReader | None = None,
) -> list[AnyInput]:
    inputs: list[AnyInput] = []
    for item in found:
        task.report(0, f"Opening {item.path.name}")
        with reporting(item.path, on_problem):
            source = open_source(kind.entry, item.path, options)
            inputs.append(Input(source, marks(item, source) if marks else None))
    return inputs


def extract(
    kind: AnyKind,
    inputs: Sequence[AnyInput],
    options: Any,
    task: Task,
    *,
    recipe: Any = None,
    on_problem: OnProblem = None,
) -> tuple[Features[Any], Sequence[AnyInput]]:
    """The points to fit, and the inputs that they came from."""
    return without_bad_inputs(
        lambda kept: kind.extract(kept, options, task, recipe), inputs, on_problem
    )


def fit_inputs(
    kind: AnyKind,
    inputs: Sequence[AnyInput],
    settings: AnySettings,
    task: Task,
    on_problem: OnProblem = None,
    features: Features[Any] | None = None,
) -> FittedInputs:
    """One model for all the inputs. `features` are theirs, if the caller has them already.

    Publishes the features, and then each running `Fit` or `Sweep`.
    """
    if features is None:
        reading, task = task.divided(FIT_READING)
        features, inputs = extract(kind, inputs, settings.options, reading, on_problem=on_problem)
    task.publish(features)
    return FittedInputs(tuple(inputs), features, kind.fit(features, settings, task))


def sweep_inputs(
    kind: AnyKind,
    inputs: Sequence[AnyInput],
    settings: AnySettings,
    task: Task,
    on_problem: OnProblem = None,
    features: Features[Any] | None = None,
    *,
    ks: Sequence[int] | None = None,
    covariances: Sequence[CovarianceType] | None = None,
    held_out: bool = False,
    previous: SavedSweep[Any] | None = None,
    criterion: Criterion | None = None,
    search: bool = False,
) -> FittedInputs:
    """Like `fit_inputs`, with the cell that the sweep chooses as the model.

    `previous` must be a sweep of the same inputs: its cells are kept, and not fitted again.
    For `search`, see `choose_k`.
    """
    if features is None or (previous and previous.recipe is not features.recipe):
        reading, task = task.divided(SWEEP_READING)
        recipe = previous and previous.recipe
        features, inputs = extract(
            kind, inputs, settings.options, reading, recipe=recipe, on_problem=on_problem
        )
    task.publish(features)
    if cells := previous.sweep.cells if previous else ():
        ks = ks or (None if search else sorted({cell.k for cell in cells}))
        covariances = covariances or list(dict.fromkeys(cell.covariance for cell in cells))
        held_out = held_out or any(cell.held_out is not None for cell in cells)
    sweep, best, reasons = choose_k(
        features,
        settings,
        task,
        ks=ks,
        covariances=covariances,
        held_out=held_out,
        previous=previous.sweep if previous else None,
        criterion=criterion,
        search=search,
    )
    notes = [*filter(None, [features.sweep_note]), *reasons]
    if task.stopping:
        notes.append("The sweep was stopped. A saved one can be extended.")
    elif left_out := sorted(set(ks or ()) - {cell.k for cell in sweep.cells}):
        needed = "rows" if sweep.searched else "distinct points"
        notes.append(f"K = {left_out[0]} and above need more {needed} than there are.")
    model = kind.model_for(features.recipe, best.fit.mixture)
    return FittedInputs(tuple(inputs), features, Fitted(model, best.fit, sweep, tuple(notes)))


def compare_on(
    features: Features[Any], settings: AnySettings, task: Task
) -> dict[Optimizer, Trace]:
    """EM and the gradient methods on these points, from the same start."""
    if features.levels:
        raise InputError("Only EM fits categories, so there is no other optimizer to compare.")
    return compare_optimizers(
        features.points,
        settings.k if isinstance(settings.k, int) else COMPARED_K,
        storage_of(settings.covariance or "full").plain,
        settings.fit,
        weights=features.weights,
        variance_floor=features.variance_floor,
        task=task,
    )
