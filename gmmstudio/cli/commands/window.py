"""`gmmstudio [FILE...]`: open the window, where one can be shown."""

from pathlib import Path

import click

from gmmstudio.cli import COMMANDS
from gmmstudio.cli.options import PATH
from gmmstudio.cli.screen_check import obstacle
from gmmstudio.support.errors import GmmStudioError


@click.command()
@click.argument("paths", metavar="[FILE...]", nargs=-1, type=PATH)
def command(paths: tuple[Path, ...]) -> None:
    """Open the window, with any images, recordings, tables or .gmm file that are named."""
    if cause := obstacle():
        raise _no_window(cause)
    try:
        from gmmstudio.ui.app import run
    except ImportError as error:
        raise _no_window(f"Qt cannot be loaded ({error}).") from error
    raise SystemExit(run(list(paths)))


def _no_window(cause: str) -> GmmStudioError:
    return GmmStudioError(
        f"{cause} These commands need no display: {', '.join(COMMANDS)}. See gmmstudio --help."
    )
