"""Set a kind's options by name, as the command line and Python do."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from gmmstudio.errors import InputError

Record = TypeVar("Record", bound=msgspec.Struct)


def field_names(record: msgspec.Struct) -> list[str]:
    """Its fields, with those of a nested record in that record's place."""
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
    changes = {}
    for field in msgspec.structs.fields(record):
        if isinstance(nested := getattr(record, field.name), msgspec.Struct):
            changes[field.name] = _replaced(nested, values)
        elif field.name in values:
            value = values[field.name]
            try:
                plain = msgspec.to_builtins(value, enc_hook=lambda array: array.tolist())
                changes[field.name] = msgspec.convert(plain, field.type)
            except (msgspec.ValidationError, AttributeError) as error:
                raise InputError(f"{field.name} cannot be {value!r}. {error}.") from error
    return msgspec.structs.replace(record, **changes)
