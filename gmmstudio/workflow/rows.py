"""Results are tables: lend the table kind's clustering to another kind's rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import msgspec

from gmmstudio.model.classes import with_classes
from gmmstudio.model.kind import AnyInput, AnyKind, Fitted, Input
from gmmstudio.model.settings import AnySettings, Settings
from gmmstudio.support.arrays import Array, Integers
from gmmstudio.support.declarations import with_fields
from gmmstudio.support.task import Task
from gmmstudio.workflow.fit import FittedInputs
from gmmstudio.workflow.kinds import load_kind

_KNOWN = "known class"


def cluster_rows(
    columns: Mapping[str, Array],
    k: int | Literal["auto"] | None,
    known: Integers | None,
    task: Task,
) -> Fitted[Any, Any]:
    """As `gmmstudio cluster` would. With `known` class numbers (0 for none), it is taught."""
    import polars as pl

    kind, frame = load_kind("table"), pl.DataFrame(dict(columns))
    values: dict[str, object] = {"columns": list(columns), "categories": (), "k": k}
    if known is not None:
        frame = frame.with_columns(pl.Series(_KNOWN, [f"c{n}" if n else None for n in known]))
        values["teach"] = _KNOWN
    task = replace(task, on_partial=None)

    def fit(values: dict[str, object]) -> Fitted[Any, Any]:
        settings = with_fields(Settings(options=kind.entry.default_options()), values)
        inputs: list[AnyInput] = [Input(kind.from_array(frame, settings.options))]
        return kind.fit(kind.extract(inputs, settings.options, task.quiet()), settings, task)

    fitted = fit(values)
    if isinstance(k, int) and fitted.model.mixture.has_noise:
        # A widely spread kind would pass for outliers. Heavy tails take in the true ones.
        fitted = fit(values | {"covariance": "diag", "family": "t"})
    if known is None:
        return fitted
    classes = [msgspec.structs.replace(c, number=int(c.name[1:])) for c in fitted.model.classes]
    return replace(fitted, model=with_classes(fitted.model, classes))


def with_sorted_results(
    kind: AnyKind, outcome: FittedInputs, settings: AnySettings, task: Task
) -> FittedInputs:
    """The last step of a fit, where the options ask for it."""
    fitted = outcome.fitted
    model, notes = kind.sort_results(
        fitted.model, outcome.inputs, settings.options, cluster_rows, task
    )
    return replace(outcome, fitted=replace(fitted, model=model, notes=fitted.notes + notes))
