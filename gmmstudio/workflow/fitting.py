"""From opened inputs to a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gmmstudio.model.kind import AnyInput, AnyKind, Features, Fitted
from gmmstudio.model.records import AnySettings
from gmmstudio.task import Task
from gmmstudio.workflow.document import AnyDocument, Document, SavedSweep
from gmmstudio.workflow.inputs import OnProblem
from gmmstudio.workflow.sources import refer_to
from gmmstudio.workflow.survivors import without_bad_inputs

EXTRACTION_SHARE = 0.3
"""How much of a fit's progress bar reading the inputs takes."""


@dataclass(frozen=True)
class Outcome:
    """A fit, with the inputs that it could use and their features."""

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
        count = len(model.classes)
        found = f"{count} class{'es' * (count != 1)}, {model.mixture.covariance_type} covariances."
        return found if fit is None else f"{found} {fit.summary()}."

    def document(self, kind: AnyKind, settings: AnySettings, task: Task) -> AnyDocument:
        return Document(
            kind=kind.name,
            settings=settings,
            sources=refer_to(self.inputs, task),
            model=self.fitted.model,
            fit=self.fitted.fit,
            sweep=self.saved_sweep,
        )


def extract(
    kind: AnyKind,
    inputs: Sequence[AnyInput],
    options: Any,
    task: Task,
    *,
    recipe: Any = None,
    on_problem: OnProblem = None,
) -> tuple[Features[Any], list[AnyInput]]:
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
) -> Outcome:
    """One model for all the inputs."""
    reading = task.part(0, EXTRACTION_SHARE)
    features, kept = extract(kind, inputs, settings.options, reading, on_problem=on_problem)
    fitted = kind.fit(features, settings, task.part(EXTRACTION_SHARE, 1))
    return Outcome(tuple(kept), features, fitted)
