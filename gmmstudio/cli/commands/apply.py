"""`gmmstudio apply`."""

import logging
from pathlib import Path
from typing import Any

import click

from gmmstudio.cli.opening import open_model
from gmmstudio.cli.options import EXPORT, JOBS, MODEL, OUT, QUIET, WITHIN, inputs, kind_options
from gmmstudio.cli.runner import usable_exports
from gmmstudio.cli.terminal import watching
from gmmstudio.support.errors import InputError
from gmmstudio.workflow.batch.apply import apply_document
from gmmstudio.workflow.batch.unit import FileResult
from gmmstudio.workflow.label import Applier


@click.command(
    params=[
        MODEL,
        inputs("FILE|DIR..."),
        OUT,
        EXPORT,
        JOBS,
        QUIET,
        WITHIN,
        *kind_options("reading"),
    ]
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--again", is_flag=True, help="Also redo the files that are finished.")
def command(
    model: Path,
    paths: tuple[Path, ...],
    out: Path,
    exports: tuple[str, ...] | None,
    jobs: int | None,
    quiet: bool,
    scheduler: str | None,
    again: bool,
    within: Path | None,
    **values: Any,
) -> None:
    """Label files or folder trees with a saved model, and write OUT/summary.csv.

    A bad file is reported and the rest go on. A rerun skips what is finished.
    """
    if scheduler is not None:
        logging.disable(logging.ERROR)  # Dask logs a traceback for what we report in one line
    with watching(quiet) as terminal:
        document = open_model(model, values)
        applier = Applier.of(document)
        usable_exports(applier.kind, exports)
        terminal.notes([applier.note])

        def show(result: FileResult) -> None:
            if result.status == "failed":
                terminal.problem(InputError(result.message))
            elif result.status == "done":
                if result.message:
                    terminal.warn(f"{result.path}: {result.message}")
                for output in result.outputs:
                    terminal.result(output)

        batch = apply_document(
            document,
            paths,
            out,
            terminal.task,
            exports=exports or (),
            jobs=jobs,
            scheduler=scheduler,
            again=again,
            within=within,
            on_result=show,
        )
        for table in (*batch.joined, batch.summary):
            terminal.result(table)
        terminal.notes([batch.sentence()])
