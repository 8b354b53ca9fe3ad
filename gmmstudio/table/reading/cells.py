"""Split a table's text into cells, a block at a time, and keep every cell as it was written."""

import os
from collections.abc import Iterator
from typing import TextIO

import polars as pl

from gmmstudio.support.errors import GmmStudioError
from gmmstudio.support.spreadsheet import FORMULA_PATTERN, HARMLESS_PATTERN
from gmmstudio.support.task import Task
from gmmstudio.support.words import counted
from gmmstudio.table.options import Reading
from gmmstudio.table.reading.layout import Layout
from gmmstudio.table.reading.rows import FOOTER_ROWS, footer_length, read_rows
from gmmstudio.table.reading.spelling import is_word, quoted
from gmmstudio.table.reading.table import Table

BLOCK_CHARACTERS = 1 << 22
"""Large enough to keep polars' threads busy, small enough to cancel at once."""
_readers: set[int] = set()


def read_table(stream: TextIO, size: int, layout: Layout, reading: Reading, task: Task) -> Table:
    """`stream` stands at the first row of data, and has about `size` characters."""
    _readers.add(os.getpid())
    if len(_readers) > 1:
        raise GmmStudioError(
            "A table cannot be read in a fork of a process that has read one, since polars' "
            'threads are lost. Use multiprocessing.get_context("spawn"), or SavedModel.apply.'
        )
    cells = _read_cells(stream, size, layout, task)
    if not "".join(cells.row(-1) if cells.height else ()).strip():
        filled = pl.any_horizontal(pl.all().str.strip_chars() != "")
        rows = cells.select(filled).to_series().arg_true()
        cells = cells.head(rows[-1] + 1 if len(rows) else 0)
    footer = cells.tail(footer_length(cells.tail(FOOTER_ROWS).rows()))
    columns = {
        name: column
        for name, column in zip(layout.names, cells.head(cells.height - footer.height), strict=True)
        if name not in layout.unnamed or column.str.contains(r"\S").any()
    }
    notes = layout.notes
    if labels := [next(filter(is_word, row), "") for row in footer.rows() if "".join(row).strip()]:
        skipped = counted(len(labels), "line")
        notes += (f"Skipped {skipped} below the table, from {quoted(labels[0])}.",)
    return Table(layout.path, columns, reading, layout.separator, layout.unnamed, notes)


def _read_cells(stream: TextIO, size: int, layout: Layout, task: Task) -> pl.DataFrame:
    # Numbered, since polars takes some names for patterns.
    schema = pl.Schema({str(index): pl.String for index in range(len(layout.names))})
    frames, lines, characters = [pl.DataFrame(schema=schema)], layout.first_line, 0

    def further_lines() -> Iterator[str]:
        nonlocal lines
        for line in iter(stream.readline, ""):
            lines += 1
            yield line

    while block := stream.read(BLOCK_CHARACTERS):
        task.report(min(characters / size, 1.0), "Reading the table")
        block += stream.readline()
        frame = _read_regular(block, layout, schema)
        if frame is None:
            rows = list(read_rows(block, further_lines(), layout, lines))
            frame = pl.DataFrame(rows, schema, orient="row")
        frames.append(_without_apostrophes(frame) if "'" in block else frame)
        lines += block.count("\n")
        characters += len(block)
    return pl.concat(frames, rechunk=False)


def is_formula(text: pl.Expr) -> pl.Expr:
    """Whether `safe_cell` would put an apostrophe before each text."""
    return text.str.contains(FORMULA_PATTERN) & ~text.str.contains(HARMLESS_PATTERN)


def _without_apostrophes(cells: pl.DataFrame) -> pl.DataFrame:
    """`restored_cell` for columns, so that our own results read as their inputs did."""
    bare = pl.all().str.strip_prefix("'")
    return cells.select(pl.when(is_formula(bare)).then(bare).otherwise(pl.all()).name.keep())


def _read_regular(block: str, layout: Layout, schema: pl.Schema) -> pl.DataFrame | None:
    """Polars is many times faster than `csv`, and agrees with it on well-formed rows."""
    separator = f"\\x{ord(layout.separator):02x}"
    cell = rf'(?:"(?:[^"]|"")*"|[^"\n{separator}]*)'
    row = rf"{cell}(?:{separator}{cell})+" if len(schema) > 1 else r'[^"\s' + separator + "]+"
    if not pl.Series([block]).str.contains(rf"\A(?:{row}\n)*\z").item():
        return None
    try:
        frame = pl.read_csv(
            block.encode(), has_header=False, separator=layout.separator, schema=schema
        )
    except pl.exceptions.PolarsError:
        return None
    return frame.fill_null("")
