"""A setting is declared once, as a field of a record. Its option and its form row come from that:

    hop_ms: Annotated[float, Meta(ge=2, le=50), Shown("Hop", "The step between frames.")] = 10.0

The type and its `Meta` give the range, for saved files too. "Not set" is None.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

import msgspec
from msgspec import inspect

from gmmstudio.support.errors import InputError

Record = TypeVar("Record", bound=msgspec.Struct)
Stage = Literal["reading", "fitting", "marking"]


@dataclass(frozen=True, eq=False)
class Shown:
    """How a setting appears in the window and on the command line."""

    title: str
    help: str
    flag: str = ""
    """The option, where it is not the field's name with dashes."""
    unit: str = ""
    step: float = 1
    """How far an arrow of its box in the window moves a number."""
    titles: Mapping[Any, str] = field(default_factory=dict)
    """The values that the window offers, with their names."""
    spellings: Mapping[str, str] = field(default_factory=dict)
    """Other ways to type a value."""
    unset: str = "Auto"
    """What the window calls None."""
    repeated: bool = False
    """A list is given by repeating the option, since an item may hold a comma."""
    is_file: bool = False
    """The text is the path of a file to read."""
    stage: Stage = "fitting"
    """A setting for reading may also be changed when a saved model is applied."""
    turns_on: str = ""
    """A switch beside it without which it does nothing, and which giving it therefore sets."""


@dataclass(frozen=True)
class Setting:
    """A declared field, as an interface needs it."""

    path: tuple[str, ...]
    """The fields that lead to it from the outer record."""
    shown: Shown
    default: Any
    forms: tuple[inspect.Type, ...]
    """The alternatives of its type."""

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def choices(self) -> tuple[Any, ...]:
        return tuple(v for f in self.forms if isinstance(f, inspect.LiteralType) for v in f.values)

    @property
    def number(self) -> inspect.IntType | inspect.FloatType | None:
        """With its bounds, as `ge`, `gt` and `le`."""
        numbers = (f for f in self.forms if isinstance(f, inspect.IntType | inspect.FloatType))
        return next(numbers, None)

    def takes(self, form: type[inspect.Type]) -> bool:
        return any(isinstance(each, form) for each in self.forms)


@cache
def settings_of(record_type: type[msgspec.Struct]) -> dict[str, Setting]:
    """The declared fields by name, with those of a nested record in its place."""
    return {setting.name: setting for setting in _declared(record_type, ())}


def _declared(record_type: type[msgspec.Struct], above: tuple[str, ...]) -> Iterator[Setting]:
    for each in msgspec.structs.fields(record_type):
        path = (*above, each.name)
        if isinstance(each.default, msgspec.Struct):
            yield from _declared(type(each.default), path)
        for shown in get_args(each.type):
            if isinstance(shown, Shown):
                whole = inspect.type_info(each.type)
                forms = whole.types if isinstance(whole, inspect.UnionType) else (whole,)
                yield Setting(path, shown, each.default, forms)


def field_names(record: msgspec.Struct) -> list[str]:
    """The record's field names, with those of a nested record in that record's place."""
    names = []
    for name, value in msgspec.structs.asdict(record).items():
        names += field_names(value) if isinstance(value, msgspec.Struct) else [name]
    return names


def with_fields(record: Record, values: Mapping[str, Any]) -> Record:
    """The record with fields replaced, at any depth. None leaves a field as it is.

    Values are checked as those of a saved file are, so that whatever is set can be loaded again.
    """
    given = {name: value for name, value in values.items() if value is not None}
    known = field_names(record)
    for name in given:
        if name not in known:
            raise InputError(
                f"{name!r} is no option for this kind of data. Choose from: {', '.join(known)}."
            )
    return _replaced(record, given) if given else record


def _replaced(record: Record, values: Mapping[str, Any]) -> Record:
    changes: dict[str, Any] = {}
    for each in msgspec.structs.fields(record):
        if isinstance(nested := getattr(record, each.name), msgspec.Struct):
            changes[each.name] = _replaced(nested, values)
        elif each.name in values:
            changes[each.name] = converted(each.name, values[each.name], each.type)
            for shown in get_args(each.type):
                if isinstance(shown, Shown) and shown.turns_on:
                    changes.setdefault(shown.turns_on, True)
                # A cluster's workers, and whoever opens the saved work, stand in other folders.
                if isinstance(shown, Shown) and shown.is_file and changes[each.name]:
                    changes[each.name] = str(Path(changes[each.name]).absolute())
    return msgspec.structs.replace(record, **changes)


def _plain(value: Any) -> object:
    return str(value) if isinstance(value, Path) else value.tolist()


def converted(name: str, value: object, wanted: Any) -> Any:
    """The value as the wanted type, within its bounds. NumPy's numbers count as Python's."""
    try:
        return msgspec.convert(msgspec.to_builtins(value, enc_hook=_plain), wanted)
    except (msgspec.ValidationError, AttributeError) as error:
        raise InputError(f"{name} cannot be {value!r}. {error}.") from error
