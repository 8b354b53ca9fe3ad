"""`gmmstudio sweep`."""

from pathlib import Path
from typing import Any

import click

from gmmstudio.cli import options
from gmmstudio.cli.opening import open_any
from gmmstudio.cli.terminal import Terminal, watching
from gmmstudio.mixture.parameters import CovarianceType
from gmmstudio.workflow.gmmfile import load_document, save_document
from gmmstudio.workflow.inputs import naming
from gmmstudio.workflow.kinds import is_document, load_kind
from gmmstudio.workflow.outputs import check_target
from gmmstudio.workflow.sources import reopen
from gmmstudio.workflow.sweeps import (
    Swept,
    cell_row,
    sweep_inputs,
    sweep_rows,
    write_sweep_csv,
)

_OWN = [
    options.inputs("FILE|DIR..."),
    click.Option(["-k", "ks"], metavar="1-12", type=options.k_range, help="Such as 1-12 or 2,4,8."),
    click.Option(
        ["--covariance", "covariances"],
        metavar="all|TYPE,...",
        type=options.covariance_list,
        help=f"Of {', '.join(options.COVARIANCE_TYPES)}.  [default: all for a table]",
    ),
    click.Option(["--held-out"], is_flag=True, help="Also score each fit by cross-validation."),
    click.Option(["--csv"], metavar="FILE.csv", type=options.PATH, help="Write the scores here."),
]
_SHARED = [options.JSON, options.SAVE, options.QUIET, options.OPTIMIZER, *options.ENGINE]


@click.command(params=[*_OWN, *_SHARED, *options.kind_options("READING", "FEATURES")])
def command(
    paths: tuple[Path, ...],
    ks: tuple[int, ...] | None,
    covariances: tuple[CovarianceType, ...] | None,
    held_out: bool,
    csv: Path | None,
    as_json: bool,
    save: Path | None,
    quiet: bool,
    **values: Any,
) -> None:
    """Fit a range of K and covariance types, and score each fit. Lower scores are better.

    Given a .gmm file, it extends the sweep in it. Ctrl-C stops it and keeps what it has.
    """
    with watching(quiet) as terminal:
        saved = None
        if is_document(paths[0]):
            if len(paths) > 1 or any(value is not None for value in values.values()):
                raise click.UsageError("A saved sweep is extended with its own files and settings.")
            saved = load_document(paths[0])
            kind, settings = load_kind(saved.kind), saved.settings
            check_target(save, [])
            check_target(csv, [paths[0], *(Path(source.path) for source in saved.sources)])
            inputs = reopen(saved, terminal.task.part(0, 0))
        else:
            kind, settings, inputs = open_any(paths, values, terminal, (csv, save))
        terminal.stop_on_interrupt()
        with naming(paths):
            swept = sweep_inputs(
                kind,
                inputs,
                settings,
                terminal.task,
                ks=ks,
                covariances=covariances,
                held_out=held_out,
                previous=saved.sweep if saved else None,
                on_problem=None if saved else terminal.problem,
            )
        if as_json:
            terminal.json({"fits": sweep_rows(swept.sweep), "best": cell_row(swept.best)})
        else:
            _print_scores(swept, terminal)
        terminal.notes(swept.notes)
        if save is not None:
            task = terminal.task
            work = (
                swept.extending(saved, kind, task)
                if saved
                else swept.document(kind, settings, task)
            )
            save_document(work, save)
        if csv is not None:
            write_sweep_csv(swept.sweep, csv)


def _print_scores(swept: Swept, terminal: Terminal) -> None:
    rows, best = sweep_rows(swept.sweep), cell_row(swept.best)
    unlisted = ("effective_n", "converged", "collapsed")
    header = [title for title in max(rows, key=len) if title not in unlisted]

    def remark(row: dict[str, Any]) -> str:
        if row["collapsed"]:
            return "collapsed"
        return "chosen" if row == best else "" if row["converged"] else "not converged"

    terminal.columns([*header, ""], ([*map(row.get, header), remark(row)] for row in rows))
    terminal.result(f"Chosen: K = {best['k']}, {best['covariance']}. Lower scores are better.")
