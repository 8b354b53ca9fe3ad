"""The options that commands share, and the settings that they stand for."""

import csv
import re
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import click
from msgspec import Struct, inspect

from gmmstudio.mixture.fit_settings import MAX_COMPONENTS
from gmmstudio.model.settings import Settings
from gmmstudio.support.declarations import Setting, Stage, field_names, settings_of, with_fields
from gmmstudio.support.errors import InputError
from gmmstudio.workflow.kinds import DOCUMENT_SUFFIX, KINDS, is_document

# A file that cannot be read is a failed input (status 1), and no wrong usage (status 2).
PATH = click.Path(path_type=Path, readable=False)
COUNT = click.IntRange(min=1)


def _k(text: str) -> int:
    if not (re.fullmatch(r"\s*[0-9]{1,9}\s*", text) and 1 <= int(text) <= MAX_COMPONENTS):
        raise ValueError(f"{text!r} is not a whole number from 1 to {MAX_COMPONENTS}.")
    return int(text)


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
WITHIN = click.Option(
    ["--within"],
    type=click.Path(exists=True, path_type=Path),
    metavar="FILE|DIR",
    help="Count only within these regions of an image: a mask (not 0 is inside) or GeoJSON. In a "
    "folder, each image has a file of its own name.",
)
JSON = click.Option(["--json", "as_json"], is_flag=True, help="Print JSON.")
QUIET = click.Option(["-q", "--quiet"], is_flag=True, help="Show no progress and no notes.")
JOBS = click.Option(
    ["--jobs"], metavar="N", type=COUNT, help="Files at a time.  [default: one for each core]"
)


class _Value(click.ParamType[Any]):
    """One of a setting's named values, or a number in its range."""

    def __init__(self, setting: Setting) -> None:
        spellings, named = setting.shown.spellings, setting.choices
        named = (*(name for name in setting.shown.titles if name in named), *named)
        self._named = {name: name for name in named} | dict(spellings)
        self._number: Any = None
        names = [name for name in self._named if name not in spellings.values()]
        if isinstance(number := setting.number, inspect.IntType):
            self._number, names = click.IntRange(number.ge, number.le), [*names, "N"]
        elif number is not None:
            low, is_open = (number.ge, False) if number.gt is None else (number.gt, True)
            high = sys.float_info.max if number.le is None else number.le
            self._number, names = click.FloatRange(low, high, min_open=is_open), [*names, "X"]
        self.name = "|".join(names)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value in self._named or self._number is None:
            return self._named[click.Choice(list(self._named)).convert(value, param, ctx)]
        return self._number.convert(value, param, ctx)


def _cells(text: str) -> tuple[str, ...]:
    """A list with commas, in which an item may be quoted."""
    cells = next(csv.reader([" ".join(text.split())], skipinitialspace=True), [])
    if names := tuple(filter(None, map(str.strip, cells))):
        return names
    raise ValueError("name at least one, as in height,weight")


def option_for(setting: Setting) -> click.Option:
    """The setting's option, whose value is None unless it is given."""
    shown, default, name = setting.shown, setting.default, setting.name.replace("_", "-")
    form: dict[str, Any] = {"metavar": shown.unit.upper() or "NAME"}
    flag = shown.flag or f"--{name}"
    if isinstance(default, bool):
        flag, form = shown.flag or (f"{flag}/--no-{name}" if default else flag), {"is_flag": True}
    elif shown.is_file:
        form = {"metavar": "FILE", "type": click.Path(True, dir_okay=False, resolve_path=True)}
    elif shown.repeated:
        form = {"metavar": "TEXT", "multiple": True, "callback": lambda _, __, all: all or None}
    elif setting.takes(inspect.VarTupleType):
        form = {"metavar": "A,B", "type": _cells}
    elif setting.choices or setting.number:
        value = _Value(setting)
        form = {"metavar": shown.unit.upper() or value.name, "type": value}
    usual = f"  [default: {'on' if default is True else default}]" if default else ""
    more = " May be repeated." if shown.repeated else ""
    return click.Option([flag, setting.name], default=None, help=shown.help + more + usual, **form)


def options_of(record_type: type[Struct], *, without: Collection[str] = ()) -> list[click.Option]:
    return [option_for(s) for name, s in settings_of(record_type).items() if name not in without]


def kind_options(*stages: Stage) -> list[click.Option]:
    """The settings of all kinds that belong to these stages."""
    settings = (each for kind in KINDS.values() for each in settings_of(kind.options).values())
    return list({s.name: option_for(s) for s in settings if s.shown.stage in stages}.values())


def fit_parameters(metavar: str, kind_name: str) -> list[click.Parameter]:
    """What `runner.run_fit` needs."""
    own = options_of(KINDS[kind_name].options)
    return [inputs(metavar), OUT, SAVE, EXPORT, QUIET, *own, *options_of(Settings)]


def configured(record: Any, values: Mapping[str, Any]) -> Any:
    """The settings or options with the given values; one that does not suit is wrong usage."""
    known = field_names(record)
    for option in click.get_current_context().command.params:
        if option.name and values.get(option.name) is not None and option.name not in known:
            raise click.UsageError(f"{option.opts[-1]} does not apply to this kind of data.")
    try:
        return with_fields(record, values)
    except InputError as error:
        raise click.UsageError(str(error)) from error
