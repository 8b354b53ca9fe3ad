"""Give each row its cluster, and write that beside the row's cells as they were written."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from gmmstudio.mixture import scoring
from gmmstudio.mixture.categories import by_question
from gmmstudio.model.classes import class_indices, class_numbers, default_name
from gmmstudio.model.kind import Export, Labelled
from gmmstudio.model.model import NO_CLASS
from gmmstudio.support.arrays import Array
from gmmstudio.support.atomic import replacing
from gmmstudio.support.spreadsheet import safe_cell
from gmmstudio.support.task import Task
from gmmstudio.table.columns import RESULT_COLUMNS
from gmmstudio.table.points import RowReader
from gmmstudio.table.reading.cells import is_formula
from gmmstudio.table.reading.source import TableSource
from gmmstudio.table.reading.table import Table
from gmmstudio.table.recipe import TableModel
from gmmstudio.table.teaching import known_classes

CHUNK_CELLS = 2_000_000
PREVIEW_ROWS = 20_000
NAME_COLUMN = "cluster_name"
DECIMALS = 6
IMPUTED_DIGITS = 8


@dataclass(frozen=True, eq=False)
class TableAssignment:
    """One entry a row, or for a preview every so many rows. A row with no value has NaNs."""

    labels: Array
    confidence: Array
    log_density: Array
    shares: Mapping[int, float]
    """By the rows' sampling weights, if they have any."""
    note: str = ""


def _row_chunks(table: Table) -> Iterator[slice]:
    """Stretches of rows that are quick to work on. An empty table has one too."""
    size = CHUNK_CELLS // max(len(table.names), 1)
    return (slice(start, start + size) for start in range(0, max(table.rows, 1), size))


def assign_rows(model: TableModel, table: Table, task: Task, preview: bool) -> TableAssignment:
    reader, mixture = RowReader(table, model.recipe), model.mixture
    groups = class_numbers(model.classes, mixture.component_count)
    step = max(table.rows // PREVIEW_ROWS, 1) if preview else 1
    usable = reader.usable(slice(None, None, step))
    labels = np.full(len(usable), NO_CLASS, dtype=np.int32)
    confidence, log_density = np.full((2, len(usable)), np.nan)
    known = known_classes(model, table)
    for chunk in _row_chunks(table):
        if len(rows := np.flatnonzero(usable[chunk]) + chunk.start):
            task.report(chunk.start / len(usable), "Labelling rows")
            found = scoring.classify(mixture, reader.points(rows * step), groups)
            labels[rows], confidence[rows] = found.labels, found.confidence
            log_density[rows] = found.log_density
            if known is not None:
                rows = rows[(known[rows * step] != NO_CLASS) & (known[rows * step] != labels[rows])]
                labels[rows] = known[rows * step]
                if len(rows):
                    each = scoring.responsibilities(mixture, reader.points(rows * step), groups)
                    confidence[rows] = each[np.arange(len(rows)), labels[rows]]
    weights = reader.weights()
    counts = np.bincount(labels, None if weights is None else weights[::step], groups.max() + 1)
    shares = {c.number: float(counts[c.number] / (counts[1:].sum() or 1)) for c in model.classes}
    return TableAssignment(labels, confidence, log_density, shares, reader.note())


def write_results(
    labelled: Labelled[TableSource, TableAssignment],
    path: Path,
    task: Task,
    impute: bool = False,
    probabilities: bool = False,
) -> None:
    table, model, assignment = labelled.source.table(), labelled.model, labelled.assignment
    class_names, reader = _given_names(model), RowReader(table, model.recipe)
    added = [*RESULT_COLUMNS, *([NAME_COLUMN] if class_names else [])]
    added += [f"probability_{c.number}" for c in model.classes if probabilities]
    header = _header(table.names, added)
    plain = {name for name, column in table.numeric.items() if column.is_plain}
    texts = [name for name in table.names if name not in plain]
    with replacing(path) as draft, draft.open("wb") as file:
        # Without the mark, Excel reads UTF-8 in the local code page.
        if not "".join([*header, *class_names.values()]).isascii() or not _is_ascii(table, texts):
            file.write("\ufeff".encode())
        for rows in _row_chunks(table):
            task.report(rows.start / max(table.rows, 1), "Writing the table")
            cells = {name: column[rows].cast(pl.String) for name, column in table.cells.items()}
            if impute:
                cells |= _imputed(reader, model, rows)
            cells.update(zip(texts, _safe([cells[name] for name in texts]), strict=True))
            columns = [*cells.values(), *_results(assignment, rows, class_names)]
            if probabilities:
                columns += _probabilities(reader, model, rows)
            frame = pl.DataFrame(dict(zip(header, columns, strict=True)))
            frame.write_csv(file, include_header=rows.start == 0, float_precision=DECIMALS)


EXPORTS = (
    Export("clusters", "Table with classes (CSV)", lambda _: ".clusters.csv", write_results),
    Export(
        "imputed",
        "Table with classes and missing values filled (CSV)",
        lambda _: ".imputed.csv",
        partial(write_results, impute=True),
    ),
    Export(
        "probabilities",
        "Table with every class's probability (CSV)",
        lambda _: ".probabilities.csv",
        partial(write_results, probabilities=True),
    ),
)


def _given_names(model: TableModel) -> dict[int, str]:
    """The classes' names, unless they say no more than their numbers."""
    if all(c.name == default_name(c.number) for c in model.classes):
        return {}
    return {c.number: safe_cell(c.name) for c in model.classes}


def _header(names: tuple[str, ...], added: list[str]) -> list[str]:
    """An input column gives way to a result column of its name."""
    taken = dict.fromkeys(added)
    for name in map(safe_cell, names):
        while name in taken:
            name += " (input)"
        taken[name] = None
    return [*list(taken)[len(added) :], *added]


def _is_ascii(table: Table, names: list[str]) -> bool:
    texts = (table.cells[name].cast(pl.String).str for name in names)
    return all(text.len_bytes().sum() == text.len_chars().sum() for text in texts)


def _safe(columns: list[pl.Series]) -> list[pl.Series]:
    """`safe_cell` for columns. Empty cells become nulls, which are written without quotes."""
    text = pl.all()
    safe = pl.when(is_formula(text)).then("'" + text).when(text != "").then(text).name.keep()
    frame = pl.DataFrame({str(index): column for index, column in enumerate(columns)})
    return frame.select(safe).get_columns()


def _results(assignment: TableAssignment, rows: slice, names: dict[int, str]) -> list[pl.Series]:
    labels = pl.Series(assignment.labels[rows])
    columns = [
        labels.set(labels == NO_CLASS, None),
        pl.Series(assignment.confidence[rows], nan_to_null=True),
        pl.Series(assignment.log_density[rows], nan_to_null=True),
    ]
    if names:
        columns.append(labels.replace_strict(names, default=None, return_dtype=pl.String))
    return columns


def _probabilities(reader: RowReader, model: TableModel, rows: slice) -> list[pl.Series]:
    usable = reader.usable(rows)
    shares = np.full((len(usable), len(model.classes)), np.nan)
    if usable.any():
        points = reader.points(rows)[usable]
        shares[usable] = scoring.responsibilities(model.mixture, points, class_indices(model))
    return [pl.Series(column, nan_to_null=True) for column in shares.T]


def _imputed(reader: RowReader, model: TableModel, rows: slice) -> dict[str, pl.Series]:
    """Each missing value as expected from the rest of its row, and each missing answer as the
    likeliest. A row with no value stays so.
    """
    table, mixture = reader.table, model.mixture
    points, usable = reader.points(rows), reader.usable(rows)
    columns = {}
    if mixture.categories and len(points):
        shares = scoring.responsibilities(mixture, points)[:, : mixture.k]
        chances = by_question(mixture.levels, shares @ mixture.categories.probabilities)
        questions = zip(reader.categories, model.recipe.categories, chances, strict=True)
        for name, category, own in questions:
            gaps = np.flatnonzero(usable & (table.answers(name).codes[rows] < 0))
            likeliest = pl.Series(category.levels).gather(own[gaps].argmax(axis=1))
            columns[name] = table.cells[name][rows].cast(pl.String).scatter(gaps, likeliest)
    missing = np.isnan(points) & usable[:, None]
    incomplete = missing.any(axis=1)
    if incomplete.any():
        points[incomplete] = scoring.impute(mixture, points[incomplete])
    for name, values, is_missing in zip(reader.measurements, points.T, missing.T, strict=False):
        filled = pl.Series(values[is_missing]).round_sig_figs(IMPUTED_DIGITS).cast(pl.String)
        if table.numeric[name].has_decimal_commas:
            filled = filled.str.replace(".", ",", literal=True)
        cells = table.cells[name][rows].cast(pl.String)
        columns[name] = cells.scatter(np.flatnonzero(is_missing), filled)
    return columns
