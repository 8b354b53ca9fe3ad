"""The command line. Each command is the `command` of its own module, loaded when it is named."""

import gc
import os
import re
import sys
import threading
from importlib import import_module
from typing import Any

import click

from gmmstudio import __version__
from gmmstudio.support.errors import Cancelled, GmmStudioError

# Written out, so that --help imports none of them.
COMMANDS = {
    "segment": "Divide images into regions or classes, and write masks.",
    "units": "Find phoneme-like units in recordings, and write TextGrids.",
    "cluster": "Cluster the rows of a table.",
    "sweep": "Fit a range of K, and score each fit.",
    "apply": "Label files or folders with a saved model.",
    "score": "Compare a saved model's speech units with reference labels.",
    "info": "Describe an image, a recording, a table or a .gmm file.",
    "compare": "Run several optimizers from the same start.",
    "anomalies": "List the points that a saved model finds least likely.",
    "sample": "Draw new points from a saved model.",
    "parameters": "Print a saved model's weights, means and covariances.",
    "download": "Fetch the pretrained weights that learned features need.",
}
EXIT_FAILED = 1
EXIT_INTERRUPTED = 130
INTERRUPTED = "Interrupted. The files that were written are whole."
LOADING_SECONDS = 1.5
_CONTROLS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Whatever is not a command is a file for the window."""
        word = args[0]
        if word in COMMANDS or word.startswith("-") or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        if word.replace("-", "").isalnum() and not os.path.lexists(word):
            from difflib import get_close_matches

            hint = "".join(f" Did you mean {c!r}?" for c in get_close_matches(word, COMMANDS, 1))
            ctx.fail(f"No such command or file: {word!r}.{hint}")
        return "", _load("window"), args

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (KeyboardInterrupt, Cancelled):
            click.echo(INTERRUPTED, err=True)
            ctx.exit(EXIT_INTERRUPTED)
        except GmmStudioError as error:
            raise click.ClickException(printable(str(error))) from error
        except MemoryError as error:
            raise click.ClickException(
                "There is not enough memory. Close other programs, or choose a smaller K."
            ) from error


def _load(name: str) -> click.Command:
    command: click.Command = import_module(f"{__name__}.commands.{name}").command
    return command


def printable(text: str) -> str:
    """One line, in which a name from a file cannot steer the terminal."""
    return _CONTROLS.sub(lambda control: repr(control[0])[1:-1], text)


@click.group(
    "gmmstudio",
    cls=_Commands,
    invoke_without_command=True,
    subcommand_metavar="[FILE... | COMMAND [ARGS]...]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="gmmstudio", message="%(prog)s %(version)s")
@click.pass_context
def cli(context: click.Context) -> None:
    """Gaussian mixtures for images, speech and tables.

    Without a command, opens the window, with any files that are named.
    """
    if context.invoked_subcommand is None:
        context.invoke(_load("window"), paths=())


def _put_off_collecting() -> None:
    """A run begins with imports, whose many objects are no garbage and are slow to search."""
    gc.set_threshold(1_000_000)
    later = threading.Timer(LOADING_SECONDS, gc.set_threshold, [10_000])
    later.daemon = True
    later.start()


def main() -> None:
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(encoding="utf-8", errors="backslashreplace")  # Windows would redirect in cp1252
    # OpenBLAS's idle threads spin for 2 to this power of cycles, on the cores that we need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    _put_off_collecting()
    try:
        cli(prog_name="gmmstudio")
    finally:
        gc.freeze()  # or the interpreter's exit would search every library's objects for cycles
