"""Load the window's slow modules by name, from a job, so that it opens before they are imported.

The kinds, the workspaces and `modelling` come through here. The command line and the kinds
themselves defer their slow libraries on their own, by importing inside functions.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from threading import Lock
from typing import Any

from gmmstudio.model.kind import AnyKind
from gmmstudio.support.arrays import Array
from gmmstudio.support.task import Task
from gmmstudio.workflow.kinds import load_kind

_importing = Lock()  # two threads that enter one package by different modules can deadlock


@cache
def load(name: str) -> Any:
    with _importing:
        return import_module(f"gmmstudio.{name}")


@dataclass(frozen=True)
class Rules:
    """Where a kind departs from the usual. `gmmstudio.state.NAME` has its `RULES`."""

    edited: Callable[[Any, Any], dict[str, Any]] = lambda state, model: {"model": model}
    """The fields of the state that change when its model's classes are edited into `model`'s."""
    inherited: Callable[[Any, Any], Any] = lambda old, new: new
    """A refit's model with what it takes from the old one, before merges and splits are redone."""
    adopted: Callable[[Any, Any, Task], Any] = lambda state, model, task: model
    """The model for a sweep's cell, from the one with a class for each of its components."""
    check: Callable[[Any, Any, Task], object] = lambda inputs, options, task: False
    """Reads enough to refuse bad inputs, so that work opens before its features; or gives False."""
    can_mend: Callable[[Any], bool] = lambda source: False
    """Whether settings may help a source that gave no features, so that it is worth opening."""
    sample_densities: Callable[[Any, Task], Array] = lambda assignment, _: assignment.log_density
    """The log-densities that set the anomaly threshold: all, or a fair sample of very many."""


def rules_of(kind: AnyKind) -> Rules:
    rules: Rules = load(f"state.{kind.name}").RULES
    return rules


def kind_named(name: str) -> AnyKind:
    with _importing:
        return load_kind(name)
