"""Tables about a model: parameters, samples, anomalies, a sweep's scores, optimizers compared."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, compress
from pathlib import Path
from typing import Any

import numpy as np

from gmmstudio.mixture.fit_settings import Optimizer
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.results import Sweep, SweepCell, Trace
from gmmstudio.model.kind import AnyKind, Export, Labelled
from gmmstudio.model.model import Class
from gmmstudio.support.arrays import Array
from gmmstudio.support.errors import InputError
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.support.task import Task

MAX_SAMPLED_VALUES = 20_000_000
"""Points times features, in one sample."""
ANOMALY_SHARE = 0.01
COMPARED_K = 3
"""For a comparison whose settings name no K."""


def _class_names(classes: Sequence[Class], count: int) -> list[str]:
    """Each component's class name; empty where the classes are not groups of components."""
    names = {member: entry.name for entry in classes for member in entry.members}
    return [
        names[member] if len(names) == count and member in names else "" for member in range(count)
    ]


def parameter_table(
    mixture: Mixture, names: Sequence[str], classes: Sequence[Class] = ()
) -> Spreadsheet:
    """A row for each component, in the features' own units."""
    mixture, answers, names = mixture.in_data_units(), names[mixture.d :], names[: mixture.d]
    header = [
        *("component", "class", "weight"),
        *(f"mean {name}" for name in names),
        *(f"variance {name}" for name in names),
        *(f"covariance {a} : {b}" for a, b in combinations(names, 2) if mixture.has_matrices),
        *(f"probability {name}" for name in answers),
    ]
    columns = [mixture.weights[:, None], mixture.means, mixture.variances()]
    if mixture.has_matrices:
        first, second = np.triu_indices(mixture.d, 1)
        columns.append(mixture.matrices()[:, first, second])
    if mixture.categories:
        columns.append(mixture.categories.probabilities)
    owners = _class_names(classes, mixture.component_count)
    rows = [[i + 1, owners[i], *values] for i, values in enumerate(np.hstack(columns).tolist())]
    for index, name in enumerate(mixture.family.extra_components, mixture.k):
        weight = float(mixture.all_weights[index])
        rows.append([name.lower(), owners[index], weight, *[None] * (len(header) - 3)])
    return Spreadsheet(header, rows)


def sample_table(
    kind: AnyKind, recipe: Any, mixture: Mixture, count: int, seed: int, classes: Sequence[Class]
) -> Spreadsheet:
    """New points, each with the component that it came from."""
    if count * mixture.width > MAX_SAMPLED_VALUES:
        raise InputError(
            f"A sample of this model has at most {MAX_SAMPLED_VALUES // mixture.width:,} points. "
            "Draw several, with different seeds."
        )
    points, components = mixture.sample(count, np.random.default_rng(seed))
    owners, categories = _class_names(classes, mixture.component_count), kind.categories(recipe)
    header = [*kind.feature_names(recipe)[: mixture.d], *categories, "component", "class"]
    answers = [level for levels in categories.values() for level in levels]
    return Spreadsheet(header, _SampleRows(points, answers, components, owners))


@dataclass(frozen=True)
class _SampleRows:
    """Makes each row as it is read, since millions of them as lists would fill the memory."""

    points: Array
    answers: Sequence[str]
    """What the indicators at the end of a point stand for."""
    components: Array
    owners: Sequence[str]

    def __iter__(self) -> Iterator[list[object]]:
        d = self.points.shape[1] - len(self.answers)
        for point, component in zip(self.points, self.components.tolist(), strict=True):
            given = compress(self.answers, point[d:])
            yield [*point[:d].tolist(), *given, component + 1, self.owners[component]]


def anomaly_threshold(log_density: Array, share: float) -> float:
    """The least likely `share` of the points lie at or below it. NaN is no point."""
    values = log_density[~np.isnan(log_density)]
    count = min(math.ceil(round(share * values.size, 6)), values.size)
    if count <= 0:
        return -math.inf
    values.partition(count - 1)
    return float(values[count - 1])


def anomaly_table(
    kind: AnyKind, labelled: Labelled[Any, Any], share: float, below: float | None = None
) -> Spreadsheet:
    """The points at or below a log-density, or else that share of them; the least likely first."""
    log_density = labelled.assignment.log_density.ravel()
    threshold = anomaly_threshold(log_density, share) if below is None else below
    indices = np.flatnonzero(log_density <= threshold)
    indices = indices[np.argsort(log_density[indices], kind="stable")]
    columns = kind.locate(labelled, indices) | {
        "class": labelled.assignment.labels.ravel()[indices],
        "log_density": log_density[indices].astype(np.float64).round(5),
    }
    return Spreadsheet(
        list(columns), zip(*(column.tolist() for column in columns.values()), strict=True)
    )


def comparison_table(traces: Mapping[Optimizer, Trace]) -> Spreadsheet:
    """Where each optimizer ended. The log-likelihood is per point."""
    rows = [
        [name, float(t.log_likelihoods[-1]), t.iterations, float(t.seconds[-1]), t.stop_reason]
        for name, t in traces.items()
    ]
    return Spreadsheet(["optimizer", "log_likelihood", "iterations", "seconds", "stopped_on"], rows)


def curves_table(traces: Mapping[Any, Trace]) -> Spreadsheet:
    """Every iteration of every run."""
    rows = [
        [name, iteration, float(trace.seconds[iteration]), float(value)]
        for name, trace in traces.items()
        for iteration, value in enumerate(trace.log_likelihoods)
    ]
    return Spreadsheet(["run", "iteration", "seconds", "log_likelihood"], rows)


def _write_bootstrap(labelled: Labelled[Any, Any], path: Path, task: Task) -> None:
    assert labelled.history is not None
    assert labelled.history.bootstrap is not None
    labelled.history.bootstrap.table().write(path)


BOOTSTRAP_EXPORT = Export("bootstrap", "Bootstrap", lambda _: ".bootstrap.csv", _write_bootstrap)
"""It comes with a bootstrap, and is not among a kind's exports."""


def cell_row(cell: SweepCell) -> dict[str, Any]:
    held_out = {} if cell.held_out is None else {"held_out": float(cell.held_out)}
    return {
        "k": cell.k,
        "covariance": cell.covariance,
        "log_likelihood": float(cell.fit.log_likelihood),
        "parameters": cell.parameters,
        "bic": float(cell.bic),
        "aic": float(cell.aic),
        "icl": float(cell.icl),
        **held_out,
        "effective_n": float(cell.effective_size),
        "converged": cell.fit.converged,
        "collapsed": cell.fit.collapsed,
        "family": cell.family.distribution,
        "transform": cell.family.transform,
        "supported": not cell.flaw,
        "model": cell.title,
        "barred_for": cell.barred_for,
    }


def sweep_rows(sweep: Sweep) -> list[dict[str, Any]]:
    """One model after another, by rising K."""
    models = dict.fromkeys((cell.covariance, cell.family) for cell in sweep.cells)
    return [cell_row(cell) for model in models for cell in sweep.curve(*model)]


def sweep_table(sweep: Sweep) -> Spreadsheet:
    rows = sweep_rows(sweep)
    header = next((list(row) for row in rows if "held_out" in row), list(rows[0]) if rows else [])
    return Spreadsheet(header, [[row.get(title) for title in header] for row in rows])
