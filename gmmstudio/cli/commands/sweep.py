"""`gmmstudio sweep`."""

from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from gmmstudio.cli import options
from gmmstudio.cli.opening import open_any
from gmmstudio.cli.runner import BOOTSTRAP
from gmmstudio.cli.terminal import Terminal, watching
from gmmstudio.mixture.fit_settings import (
    MCLUST_MODELS,
    CovarianceType,
    FitSettings,
    covariance_named,
)
from gmmstudio.mixture.results import Criterion
from gmmstudio.model.choose_k import RowFeatures
from gmmstudio.model.k_table import k_table
from gmmstudio.support.errors import InputError
from gmmstudio.workflow.document.gmmfile import load_document, save_document
from gmmstudio.workflow.document.sources import reopen
from gmmstudio.workflow.fit import sweep_inputs
from gmmstudio.workflow.inputs import naming
from gmmstudio.workflow.kinds import is_document, load_kind
from gmmstudio.workflow.outputs import check_target
from gmmstudio.workflow.reports import cell_row, sweep_rows, sweep_table


def _covariances(text: str) -> tuple[CovarianceType, ...]:
    try:
        names = MCLUST_MODELS if text == "all" else options.name_list(text)
        return tuple(dict.fromkeys(map(covariance_named, names)))
    except InputError as error:
        raise click.BadParameter(str(error)) from error


_OWN = [
    options.inputs("FILE|DIR..."),
    click.Option(
        ["-k", "ks"],
        metavar="1-12",
        type=options.k_range,
        help="Such as 1-12 or 2,4,8.  [default: 1-12, and on until the score has turned]",
    ),
    click.Option(
        ["--covariance", "covariances"],
        metavar="all|TYPE,...",
        type=_covariances,
        help=f"Of {', '.join(MCLUST_MODELS)}.  [default: all for a table]",
    ),
    click.Option(["--held-out"], is_flag=True, help="Also score each fit by cross-validation."),
    BOOTSTRAP,
    click.Option(["--csv"], metavar="FILE.csv", type=options.PATH, help="Write the scores here."),
]
_SHARED = [options.JSON, options.SAVE, options.QUIET, *options.options_of(FitSettings)]


@click.command(params=[*_OWN, *_SHARED, *options.kind_options("reading", "fitting")])
def command(
    paths: tuple[Path, ...],
    ks: tuple[int, ...] | None,
    covariances: tuple[CovarianceType, ...] | None,
    held_out: bool,
    bootstrap: int | None,
    csv: Path | None,
    as_json: bool,
    save: Path | None,
    quiet: bool,
    criterion: Criterion | None,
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
                criterion=criterion,
                previous=saved.sweep if saved else None,
                on_problem=None if saved else terminal.problem,
            )
        sweep = swept.fitted.sweep
        assert sweep is not None
        rows, best = sweep_rows(sweep), next(c for c in sweep.cells if c.fit is swept.fitted.fit)
        found = None
        if bootstrap:
            from gmmstudio.model.bootstrap import bootstrap as run_bootstrap

            model, seed = swept.fitted.model, settings.fit.seed
            found = run_bootstrap(
                kind, swept.features, model, bootstrap, seed, terminal.task, sweep
            )
        if as_json:
            tests = {"bootstrap_p": {t.k + 1: t.p_value for t in found.tests}} if found else {}
            terminal.json({"fits": rows, "best": cell_row(best), **tests})
        else:
            _print_scores(rows, cell_row(best), terminal)
            if isinstance(swept.features, RowFeatures):
                table = k_table(sweep.curve(best.covariance, best.family), best, found)
                terminal.result(f"By K, for {best.title}:")
                terminal.columns(table.header, table.rows)
        terminal.notes(swept.notes)
        if save is not None and saved is not None:
            in_place = save.resolve() == paths[0].resolve()
            document = swept.extending(saved, kind)
            if found is not None and document.model is swept.fitted.model:
                document = replace(document, bootstrap=found)
            save_document(document, save, overwrite=in_place)
        elif save is not None:
            document = replace(swept.document(kind, settings, terminal.task), bootstrap=found)
            save_document(document, save, as_fitted=True)
        if csv is not None:
            sweep_table(sweep).write(csv)


def _print_scores(rows: list[dict[str, Any]], best: dict[str, Any], terminal: Terminal) -> None:
    unlisted = (
        "covariance family transform effective_n converged collapsed supported barred_for model"
    )
    header = ["k", "model", *(t for t in max(rows, key=len) if t not in ["k", *unlisted.split()])]

    def remark(row: dict[str, Any]) -> str:
        if row["barred_for"]:
            return f"barred: {row['barred_for']}"
        return "chosen" if row == best else "" if row["converged"] else "not converged"

    terminal.columns([*header, ""], ([*map(row.get, header), remark(row)] for row in rows))
    terminal.result(f"Chosen: K = {best['k']}, {best['model']}. Lower scores are better.")
