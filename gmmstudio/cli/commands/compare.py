"""`gmmstudio compare`."""

from pathlib import Path
from typing import Any

import click

from gmmstudio.cli import options
from gmmstudio.cli.opening import open_any
from gmmstudio.cli.terminal import watching
from gmmstudio.mixture.fit_settings import MAX_COMPONENTS
from gmmstudio.model.settings import Settings
from gmmstudio.workflow.fit import compare_on, extract
from gmmstudio.workflow.inputs import naming
from gmmstudio.workflow.reports import COMPARED_K, comparison_table, curves_table

_OWN = [
    options.inputs("FILE|DIR..."),
    click.Option(
        ["-k"],
        metavar="N",
        type=click.IntRange(1, MAX_COMPONENTS),
        help=f"The number of components.  [default: {COMPARED_K}]",
    ),
    click.Option(["--csv"], metavar="FILE.csv", type=options.PATH, help="Write the curves here."),
]
_SETTINGS = options.options_of(
    Settings, without=("k", "optimizer", "start", "restarts", "accelerate")
)
_SHARED = [options.JSON, options.QUIET, *_SETTINGS]


@click.command(params=[*_OWN, *_SHARED, *options.kind_options("reading", "fitting")])
def command(
    paths: tuple[Path, ...], csv: Path | None, as_json: bool, quiet: bool, **values: Any
) -> None:
    """Run EM and four kinds of gradient descent from the same start.

    The log-likelihood is per point, and higher is better.
    """
    with watching(quiet) as terminal:
        kind, settings, inputs = open_any(paths, values, terminal, [csv])
        reading, comparing = terminal.task.divided(0.1)
        features, _ = extract(kind, inputs, settings.options, reading, on_problem=terminal.problem)
        terminal.notes(features.notes)
        with naming(paths):
            traces = compare_on(features, settings, comparing)
        table = comparison_table(traces)
        if as_json:
            terminal.json(table.to_records())
        else:
            terminal.columns(table.header, table.rows)
        if csv is not None:
            curves_table(traces).write(csv)
