"""What is particular to work on a table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gmmstudio.model.kind import AnyInput, Input
from gmmstudio.state import deferred
from gmmstudio.state.controller import Controller
from gmmstudio.state.deferred import Rules
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.snapshot import with_values
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task
from gmmstudio.table.columns import reasons_to_leave_out
from gmmstudio.table.groups import group_columns
from gmmstudio.table.reading.source import TableSource
from gmmstudio.table.reading.table import Table

RENAME_COLUMNS = ("encoding", "sheet", "header_row")
"""After a change to one of these the columns are others, and the model no longer suits them."""


BOOTSTRAP = Purpose("Bootstrap", stoppable=True)


@dataclass(frozen=True)
class Overview:
    """What can be shown of a table before any model."""

    table: Table
    left_out: Mapping[str, str]
    """The columns that are not used by default, with the reasons."""
    numeric: frozenset[str]
    groups: tuple[str, ...]


def overview_of(source: TableSource, task: Task) -> Overview | None:
    """None for a table that cannot be read: the fit says why."""
    try:
        table = source.table(task)
    except InputError:
        return None
    left_out = reasons_to_leave_out(table)
    return Overview(table, left_out, frozenset(table.numeric), group_columns(table, left_out))


def set_reading(controller: Controller, name: str, value: object) -> None:
    """Read the files again, with another value for this setting."""
    state = controller.state
    if not isinstance(state.source, TableSource) or state.setting(name) == value:
        return
    settings, lost = with_values(state.settings, **{name: value}), dict[str, Any]()
    if name in RENAME_COLUMNS:
        settings = with_values(settings, columns=None, teach=None)
        lost = dict.fromkeys(("model", "fit", "sweep", "features", "basis"))
        lost |= {"notes": (), "regroupings": ()}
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
        return bootstrap(state.open_kind, features, model, replicates, seed, task)

    controller.examine(BOOTSTRAP, "bootstrap", work)


def _can_mend(source: TableSource) -> bool:
    table = source.loaded
    has_numbers = table is not None and table.rows > 0 and bool(table.numeric)
    return has_numbers or len(source.sheet_names) > 1


RULES = Rules(can_mend=_can_mend)
