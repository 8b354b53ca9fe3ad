"""The options that commands share, and the settings that they stand for."""

import math
import re
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from gmmstudio.errors import InputError
from gmmstudio.workflow.kinds import DOCUMENT_SUFFIX, KINDS, is_document

# The engine's own lists would import numpy. A test keeps these equal to them.
COVARIANCE_TYPES = ("full", "tied", "diag", "spherical")
OPTIMIZERS = ("em", "variational", "kmeans", "gradient", "momentum", "rmsprop", "adam")
STARTS = ("kmeans", "k-means++", "random")
MAX_K = 1024
MAX_RESTARTS = 10_000  # each keeps its history

# A file that cannot be read is a failed input (status 1), and no wrong usage (status 2).
PATH = click.Path(path_type=Path, readable=False)
COUNT = click.IntRange(min=1)
_NOT_NEGATIVE = click.FloatRange(0, math.inf, max_open=True)


def _k(text: str) -> int:
    if not (re.fullmatch(r"\s*[0-9]{1,9}\s*", text) and 1 <= int(text) <= MAX_K):
        raise ValueError(f"{text!r} is not a whole number from 1 to {MAX_K}.")
    return int(text)


def k_or_auto(text: str) -> int | str:
    return text if text == "auto" else _k(text)


def k_range(text: str) -> tuple[int, ...]:
    """`1-3,8` is 1, 2, 3 and 8."""
    ks: set[int] = set()
    for part in text.split(","):
        low, dash, high = part.partition("-")
        first, last = _k(low), _k(high if dash else low)
        if first > last:
            raise ValueError(f"{part!r} must run upward, as in 1-12.")
        ks.update(range(first, last + 1))
    return tuple(sorted(ks))


def name_list(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for name in text.split(",")))


def covariance_list(text: str) -> tuple[str, ...]:
    names = COVARIANCE_TYPES if text == "all" else name_list(text)
    if not set(names) <= set(COVARIANCE_TYPES):
        raise ValueError(f"{text!r} is not 'all' or a list of: {', '.join(COVARIANCE_TYPES)}.")
    return names


def document_path(text: str) -> Path:
    """The ending also keeps a slip such as `--save *.png` from overwriting an input."""
    if not is_document(Path(text)):
        raise ValueError(f"{text!r} must end in {DOCUMENT_SUFFIX}.")
    return Path(text)


def inputs(metavar: str) -> click.Argument:
    return click.Argument(["paths"], metavar=metavar, nargs=-1, required=True, type=PATH)


MODEL = click.Argument(["model"], metavar="M.gmm", type=PATH)
OUT = click.Option(
    ["-o", "--out"], metavar="OUT", type=PATH, required=True, help="The folder for the results."
)
CSV_OUT = click.Option(
    ["-o", "--out"], metavar="FILE.csv", type=PATH, help="Write here, not to standard output."
)
EXPORT = click.Option(
    ["--export", "exports"],
    metavar="NAME,...",
    type=name_list,
    help="What to write in place of the usual result. A wrong name lists the choices.",
)
SAVE = click.Option(["--save"], metavar="M.gmm", type=document_path, help="Save the work here.")
JSON = click.Option(["--json", "as_json"], is_flag=True, help="Print JSON.")
QUIET = click.Option(["-q", "--quiet"], is_flag=True, help="Show no progress and no notes.")
JOBS = click.Option(
    ["--jobs"], metavar="N", type=COUNT, help="Files at a time.  [default: one for each core]"
)
K = click.Option(
    ["-k"], metavar="N|auto", type=k_or_auto, help="The number of classes; auto tries a range."
)
COVARIANCE = click.Option(
    ["--covariance"], type=click.Choice(COVARIANCE_TYPES), help="The shape of the components."
)
OPTIMIZER = click.Option(
    ["--optimizer"], type=click.Choice(OPTIMIZERS), help="How to fit.  [default: em]"
)
SEED = click.Option(
    ["--seed"], metavar="N", type=click.IntRange(min=0), help="For another run.  [default: 0]"
)
ENGINE = [
    SEED,
    click.Option(["--start"], type=click.Choice(STARTS), help="How to start.  [default: kmeans]"),
    click.Option(
        ["--restarts"], metavar="N", type=click.IntRange(1, MAX_RESTARTS), help="Starts to try."
    ),
    click.Option(
        ["--tolerance"],
        metavar="X",
        type=_NOT_NEGATIVE,
        help="Stop when a step gains less log-likelihood than this, per point.",
    ),
    click.Option(
        ["--parameter-tolerance"],
        metavar="X",
        type=_NOT_NEGATIVE,
        help="Stop when no parameter moves by more standard deviations than this.",
    ),
    click.Option(["--max-iterations"], metavar="N", type=COUNT, help="Stop after this many."),
    click.Option(
        ["--noise"], is_flag=True, default=None, help="Add a uniform component for outliers."
    ),
    click.Option(
        ["--learning-rate"], metavar="X", type=_NOT_NEGATIVE, help="For gradient descent."
    ),
    click.Option(["--batch-size"], metavar="N", type=COUNT, help="Points in a gradient step."),
    click.Option(["--ridge"], metavar="X", type=_NOT_NEGATIVE, help="Add this to every variance."),
    click.Option(
        ["--no-accelerate", "accelerate"], flag_value=False, default=None, help="Run textbook EM."
    ),
]
"""Each is named for a field of `FitSettings`."""


def fit_parameters(metavar: str) -> list[click.Parameter]:
    """What `runner.run_fit` needs."""
    return [inputs(metavar), OUT, K, COVARIANCE, SAVE, EXPORT, QUIET, OPTIMIZER, *ENGINE]


def kind_options(*groups: str) -> list[click.Option]:
    """The lists of these names ("READING", "FEATURES") from the commands of all kinds."""
    return list({option.name: option for option in _declared(groups)}.values())


def _declared(groups: tuple[str, ...]) -> Iterator[click.Option]:
    for entry in KINDS.values():
        module = import_module(f"gmmstudio.cli.{entry.command}")
        for group in groups:
            yield from getattr(module, group)


def configured(record: Any, values: Mapping[str, Any]) -> Any:
    """The settings or options with the given values; one that does not suit is wrong usage."""
    from gmmstudio.workflow.options import field_names, with_fields

    known = field_names(record)
    for option in click.get_current_context().command.params:
        if option.name and values.get(option.name) is not None and option.name not in known:
            raise click.UsageError(f"{option.opts[-1]} does not apply to this kind of data.")
    try:
        return with_fields(record, values)
    except InputError as error:
        raise click.UsageError(str(error)) from error
