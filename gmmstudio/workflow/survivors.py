"""Run a step on several inputs at once, without those that turn out to be bad."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from gmmstudio.errors import InputError
from gmmstudio.model.kind import AnyInput
from gmmstudio.workflow.inputs import NothingLeft, OnProblem, problem_with

Result = TypeVar("Result")


def without_bad_inputs(
    step: Callable[[Sequence[AnyInput]], Result], inputs: Sequence[AnyInput], on_problem: OnProblem
) -> tuple[Result, list[AnyInput]]:
    """The result and the inputs that went into it. An error names its input at its start."""
    kept = list(inputs)
    while kept:
        try:
            return step(kept), kept
        except InputError as error:
            named = [item for item in kept if str(error).startswith(f"{item.source.path}: ")]
            if on_problem is None or not named:
                raise
            on_problem(problem_with(named[0].source.path, error))
            kept = [item for item in kept if item is not named[0]]
    raise NothingLeft
