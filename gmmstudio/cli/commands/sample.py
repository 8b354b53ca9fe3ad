"""`gmmstudio sample`."""

from pathlib import Path

import click

from gmmstudio.cli.opening import open_model
from gmmstudio.cli.options import COUNT, CSV_OUT, MODEL, option_for
from gmmstudio.cli.terminal import watching
from gmmstudio.mixture.fit_settings import FitSettings
from gmmstudio.support.declarations import settings_of
from gmmstudio.workflow.outputs import check_target
from gmmstudio.workflow.saved_model import SavedModel


@click.command(params=[MODEL, CSV_OUT, option_for(settings_of(FitSettings)["seed"])])
@click.option("-n", "count", metavar="N", type=COUNT, default=100, help="How many.  [default: 100]")
def command(model: Path, out: Path | None, seed: int | None, count: int) -> None:
    """Draw new points from a saved model's Gaussians, as CSV."""
    with watching() as terminal:
        saved = SavedModel(open_model(model))
        check_target(out, [model, *saved.sources])
        terminal.csv(saved.sample_table(count, seed or 0), out)
