"""A document as migrations see it: dicts, lists and arrays, with no types."""

from collections.abc import Iterator
from typing import Any

Record = dict[str, Any]


def records_in(value: object) -> Iterator[Record]:
    """Every record at any depth, each before those inside it."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from records_in(item)


def recipes_of(document: Record) -> list[Record]:
    """The model's recipe and the sweep's, where the document has them."""
    return [document[part]["recipe"] for part in ("model", "sweep") if document.get(part)]
