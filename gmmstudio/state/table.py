"""What is particular to work on a table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from gmmstudio.model.kind import AnyInput, Input
from gmmstudio.state import deferred
from gmmstudio.state.controller import Controller
from gmmstudio.state.deferred import Rules
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.snapshot import NO_MODEL, State, with_values
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task
from gmmstudio.support.words import listed
from gmmstudio.table.columns import reasons_to_leave_out
from gmmstudio.table.groups import group_columns
from gmmstudio.table.options import TableOptions
from gmmstudio.table.reading.source import TableSource
from gmmstudio.table.reading.table import Table
from gmmstudio.table.roles import MAX_LEVELS, roles_of

Role = Literal["measurement", "category", "weight", "outcome", "covariate"]

RENAME_COLUMNS = ("encoding", "sheet", "header_row")
"""After a change to one of these the columns are others, and the model no longer suits them."""
_COLUMN_SETTINGS = ("columns", "categories", "weights", "order_by", "compare", "teach")

BOOTSTRAP = Purpose("Bootstrap", stoppable=True)


@dataclass(frozen=True)
class Overview:
    """What can be shown of a table before any model."""

    table: Table
    left_out: Mapping[str, str]
    """The columns that are not used by default, with the reasons."""
    usable: frozenset[str]
    """The columns of numbers, and those of text with few enough values to be categories."""
    categories: frozenset[str]
    """Those of them that are categories, unless the user says otherwise."""
    groups: tuple[str, ...]


def overview_of(source: TableSource, task: Task) -> Overview | None:
    """None for a table that cannot be read: the fit says why."""
    try:
        table = source.table(task)
    except InputError:
        return None
    default = roles_of(table, TableOptions())
    usable = tuple(
        n for n in table.names if n in table.numeric or table.spread(n).n_unique() <= MAX_LEVELS
    )
    categories = set(default.categories)
    if others := default.left_out.keys() & usable:
        categories |= others & set(roles_of(table, TableOptions(columns=usable)).categories)
    groups = group_columns(table, reasons_to_leave_out(table))
    return Overview(table, default.left_out, frozenset(usable), frozenset(categories), groups)


def column_roles(state: State, overview: Overview) -> dict[str, Role]:
    """What each column is used as, under its name in the table. An unused one is absent."""
    options, table = state.options, overview.table
    used, categories = options.columns, options.categories
    if state.model is not None and not state.outdated:
        recipe = state.model.recipe
        used, categories = recipe.all_names, recipe.all_names[len(recipe.names) :]
    elif used is None:
        used = [name for name in table.names if name not in overview.left_out]
    if categories is None:
        categories = overview.categories.intersection(used)
    named: dict[Role, Iterable[str | None]] = {
        "measurement": used,
        "category": categories,
        "weight": [options.weights],
        "outcome": options.outcomes,
        "covariate": options.covariates,
    }
    exact = set(table.names)
    found = (
        (n if n in exact else n and table.named(n), role) for role in named for n in named[role]
    )
    return {name: role for name, role in found if name}


def use_columns(controller: Controller, overview: Overview, names: tuple[str, ...] | None) -> None:
    """Cluster by these, or by the default ones. A column that had another job gives it up."""
    options, kept, categories = controller.state.options, names or (), None
    if names and options.categories is not None:  # named ones stay, and new ones are as by default
        roles = column_roles(controller.state, overview)
        defaults = {n for n in overview.categories if roles.get(n) != "measurement"}
        categories = tuple(n for n in names if roles.get(n) == "category" or n in defaults)
    values = {
        "columns": names,
        "categories": categories,
        "order_by": options.order_by if options.order_by in kept else None,
        "weights": None if options.weights in kept else options.weights,
        "outcomes": tuple(name for name in options.outcomes if name not in kept),
        "covariates": tuple(name for name in options.covariates if name not in kept),
    }
    controller.set_settings("Change “Columns”", **values)


def use_as(
    controller: Controller, overview: Overview, names: Iterable[str], role: Role | None
) -> None:
    """Give these columns a role, or none. The others keep theirs."""
    roles: dict[str, Role | None] = {**column_roles(controller.state, overview)}
    if role == "weight":  # there is one column of weights
        roles = {name: old for name, old in roles.items() if old != "weight"}
    roles |= dict.fromkeys(names, role)
    if texts := [n for n in roles if roles[n] == "measurement" and n not in overview.table.numeric]:
        roles |= dict.fromkeys(texts, "category")

    def used_as(*wanted: Role) -> tuple[str, ...]:
        return tuple(name for name in roles if roles[name] in wanted)

    columns, order_by = used_as("measurement", "category"), controller.state.options.order_by
    values = {
        "columns": columns or None,
        "categories": used_as("category"),
        "order_by": order_by if order_by in columns else None,
        "weights": next(reversed(used_as("weight")), None),
        "outcomes": used_as("outcome"),
        "covariates": used_as("covariate"),
    }
    controller.set_settings("Change “Use as”", **values)
    if texts:
        controller.failed.emit(f"Text can only be a category: {listed(texts, 3)}.")


def set_reading(controller: Controller, name: str, value: object) -> None:
    """Read the files again, with another value for this setting."""
    state = controller.state
    if not isinstance(state.source, TableSource) or state.setting(name) == value:
        return
    settings, lost = with_values(state.settings, **{name: value}), dict[str, Any]()
    if name in RENAME_COLUMNS:
        settings = with_values(
            settings, outcomes=(), covariates=(), **dict.fromkeys(_COLUMN_SETTINGS)
        )
        lost = NO_MODEL
    reading = settings.options.reading
    inputs: list[AnyInput] = [Input(item.source.reread(reading)) for item in state.inputs]
    controller.change(
        "Change how the table is read", inputs=tuple(inputs), settings=settings, **lost
    )


def start_bootstrap(controller: Controller, replicates: int) -> None:
    """The state shows it as it grows. It ends once the model is another."""
    state = controller.state
    model, features, seed = state.editable_model, state.features, state.settings.fit.seed
    if model is None or features is None:
        return

    def work(task: Task) -> Any:
        bootstrap = deferred.load("model.bootstrap").bootstrap
        sweep = state.sweep.sweep if state.sweep else None
        return bootstrap(state.open_kind, features, model, replicates, seed, task, sweep)

    controller.examine(BOOTSTRAP, "bootstrap", work)


def _can_mend(source: TableSource) -> bool:
    table = source.loaded
    return bool(table and table.rows) or len(source.sheet_names) > 1


RULES = Rules(can_mend=_can_mend)
