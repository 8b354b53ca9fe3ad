"""Sweep files over K, extend a saved sweep, and report the scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from gmmstudio.mixture.parameters import CovarianceType
from gmmstudio.mixture.records import Scored, Sweep
from gmmstudio.model.choice import choose
from gmmstudio.model.kind import AnyInput, AnyKind, Features
from gmmstudio.model.records import AnySettings
from gmmstudio.spreadsheet import Table
from gmmstudio.task import Task
from gmmstudio.workflow.document import AnyDocument, Document, SavedSweep
from gmmstudio.workflow.fitting import extract
from gmmstudio.workflow.inputs import OnProblem
from gmmstudio.workflow.packing import pack
from gmmstudio.workflow.sources import refer_to

EXTRACTION_SHARE = 0.1
"""How much of a sweep's progress bar reading the inputs takes."""


@dataclass(frozen=True)
class Swept:
    """A sweep, with the cell that `-k auto` would take."""

    inputs: tuple[AnyInput, ...]
    features: Features[Any]
    sweep: Sweep
    best: Scored
    notes: tuple[str, ...]

    def extending(self, old: AnyDocument, kind: AnyKind, task: Task) -> AnyDocument:
        """The old work with this sweep. A model that was named, painted or picked is kept."""
        new = replace(self.document(kind, old.settings, task), sources=old.sources)
        plain = None
        if old.sweep is not None and old.sweep.sweep.best() is not None:
            earlier, _ = choose(self.features, old.sweep.sweep)
            plain = kind.model_for(old.sweep.recipe, earlier.fit.mixture)
        if old.model is None or pack(old.model) == pack(plain):
            return new
        return replace(old, sweep=new.sweep)

    def document(self, kind: AnyKind, settings: AnySettings, task: Task) -> AnyDocument:
        """With the best cell as its model."""
        recipe = self.features.recipe
        return Document(
            kind=kind.name,
            settings=settings,
            sources=refer_to(self.inputs, task),
            model=kind.model_for(recipe, self.best.fit.mixture),
            fit=self.best.fit,
            sweep=SavedSweep(recipe, self.sweep),
        )


def sweep_inputs(
    kind: AnyKind,
    inputs: Sequence[AnyInput],
    settings: AnySettings,
    task: Task,
    *,
    ks: Sequence[int] | None = None,
    covariances: Sequence[CovarianceType] | None = None,
    held_out: bool = False,
    previous: SavedSweep[Any] | None = None,
    on_problem: OnProblem = None,
) -> Swept:
    """`previous` must be a sweep of the same inputs: its cells are kept, and not fitted again."""
    from gmmstudio.model.fitting import sweep_features

    features, kept = extract(
        kind,
        inputs,
        settings.options,
        task.part(0, EXTRACTION_SHARE),
        recipe=previous.recipe if previous else None,
        on_problem=on_problem,
    )
    if previous is not None and previous.sweep.cells:
        cells = previous.sweep.cells
        ks = ks or sorted({cell.k for cell in cells})
        covariances = covariances or list(dict.fromkeys(cell.covariance for cell in cells))
        held_out = held_out or any(cell.held_out is not None for cell in cells)
    sweep = sweep_features(
        features,
        settings.fit,
        task.part(EXTRACTION_SHARE, 1),
        ks=ks,
        covariances=covariances,
        held_out=held_out,
        previous=previous.sweep if previous else None,
    )
    best, choice = choose(features, sweep)
    notes = [*features.notes, features.sweep_note, *choice]
    if task.stopping:
        notes.append("The sweep was stopped. A saved one can be extended.")
    elif left_out := sorted(set(ks or ()) - {cell.k for cell in sweep.cells}):
        notes.append(f"K = {left_out[0]} and above need more distinct points than there are.")
    if features.effective_size is not None and (knee := sweep.knee()) and knee is not best:
        notes.append(f"The knee of BIC is at K = {knee.k}.")
    return Swept(tuple(kept), features, sweep, best, tuple(filter(None, notes)))


def cell_row(cell: Scored) -> dict[str, Any]:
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
    }


def sweep_rows(sweep: Sweep) -> list[dict[str, Any]]:
    """One covariance type after another, by rising K."""
    types = dict.fromkeys(cell.covariance for cell in sweep.cells)
    return [cell_row(cell) for covariance in types for cell in sweep.curve(covariance)]


def sweep_table(sweep: Sweep) -> Table:
    rows = sweep_rows(sweep)
    header = next((list(row) for row in rows if "held_out" in row), list(rows[0]) if rows else [])
    return Table(header, [[row.get(title) for title in header] for row in rows])


def write_sweep_csv(sweep: Sweep, path: Path) -> None:
    sweep_table(sweep).write(path)
