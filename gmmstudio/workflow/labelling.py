"""Label inputs with a model, one unit of work at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

from gmmstudio.model.kind import AnyInput, AnyKind, Labelled
from gmmstudio.model.records import AnyModel
from gmmstudio.task import Task
from gmmstudio.workflow.inputs import NothingLeft, OnProblem
from gmmstudio.workflow.survivors import without_bad_inputs


def units_of(kind: AnyKind, inputs: Sequence[AnyInput], options: Any) -> list[list[AnyInput]]:
    """The inputs that must be labelled together."""
    by_path = {item.source.path: item for item in inputs}
    return [[by_path[path] for path in unit] for unit in kind.work_units(list(by_path), options)]


def label_unit(
    kind: AnyKind,
    model: AnyModel,
    unit: Sequence[AnyInput],
    task: Task,
    on_problem: OnProblem = None,
) -> list[Labelled[Any, Any]]:
    try:
        assignments, kept = without_bad_inputs(
            lambda kept: kind.assign(model, kept, task), unit, on_problem
        )
    except NothingLeft:
        return []
    return [
        Labelled(model, item.source, assignment)
        for item, assignment in zip(kept, assignments, strict=True)
    ]


def label_inputs(
    kind: AnyKind,
    model: AnyModel,
    inputs: Sequence[AnyInput],
    options: Any,
    task: Task,
    on_problem: OnProblem = None,
) -> Iterator[Labelled[Any, Any]]:
    units = units_of(kind, inputs, options)
    for index, unit in enumerate(units):
        step = task.part(index / len(units), (index + 1) / len(units))
        yield from label_unit(kind, model, unit, step, on_problem)
