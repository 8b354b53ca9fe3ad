"""What a .gmm file keeps of the work on a table."""

from typing import Annotated, Literal

import msgspec

from gmmstudio.model.records import Model

DecimalMark = Literal["point", "comma"]


class Reading(msgspec.Struct, frozen=True, kw_only=True):
    """How to read a file. None leaves it to what the file shows."""

    encoding: str | None = None
    decimal: DecimalMark | None = None
    """Settles numbers such as 1,234 that can be read in two ways."""
    header_row: Annotated[int, msgspec.Meta(ge=0)] | None = None
    """The row with the column names, counted from 1; 0 when there is none."""
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    """Cell texts that stand for no value, besides the usual ones."""


class TableOptions(msgspec.Struct, frozen=True, kw_only=True, tag="table"):
    columns: tuple[str, ...] | None = None
    """The columns to cluster by. None: those that hold measurements."""
    reading: Reading = Reading()


class Columns(msgspec.Struct, frozen=True, tag="columns"):
    """The recipe: these columns, found by name, in their own units."""

    names: tuple[str, ...]


class EachRow(msgspec.Struct, frozen=True, tag="each-row"):
    """The labeler: a row goes to its most probable class, whatever its neighbors do."""


TableModel = Model[Columns, EachRow]
