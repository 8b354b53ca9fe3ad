"""`gmmstudio cluster`: find the groups among a table's rows."""

import csv
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from gmmstudio.cli.options import fit_parameters
from gmmstudio.cli.runner import run_fit

if TYPE_CHECKING:
    from gmmstudio.model.kind import Labelled


def _column_names(
    _: click.Context, __: click.Parameter, text: str | None
) -> tuple[str, ...] | None:
    if text is None:
        return None
    cells = next(csv.reader([" ".join(text.split())], skipinitialspace=True), [])
    if names := tuple(filter(None, map(str.strip, cells))):
        return names
    raise click.BadParameter("name at least one column, as in --columns height,weight")


READING = [
    click.Option(["--encoding"], metavar="NAME", help="A table's encoding, such as cp1252."),
    click.Option(
        ["--decimal"],
        type=click.Choice(["point", "comma"]),
        help="The decimal mark, where a table does not show what 1,234 means.",
    ),
    click.Option(
        ["--header-row"],
        type=click.IntRange(0, 10_000),
        metavar="N",
        help="The row with a table's column names, from 1; 0 if there is none.",
    ),
    click.Option(["--sheet"], metavar="NAME", help="The sheet of an xlsx workbook."),
    click.Option(
        ["--missing"],
        metavar="TEXT",
        multiple=True,
        callback=lambda _, __, texts: texts or None,
        help="A cell that stands for no value, such as -999. May be repeated.",
    ),
]
FEATURES = [
    click.Option(
        ["--columns"],
        metavar="A,B",
        callback=_column_names,
        help="The columns to cluster by. Default: those that hold measurements.",
    )
]


@click.command(params=[*fit_parameters("TABLE..."), *READING, *FEATURES])
@click.option("--compare", metavar="COLUMN", help="Compare the clusters with known groups.")
@click.option("--joint", is_flag=True, help="Fit one model to the rows of all the tables.")
def command(compare: str | None, joint: bool, **values: Any) -> None:
    """Cluster the rows of a CSV, TSV or xlsx table.

    Writes OUT/STEM.clusters.csv: the table, with each row's cluster. Without -k, BIC chooses the
    number of clusters and the covariance type. With --export imputed, gaps are filled in.
    """

    def comparison(labelled: "Labelled[Any, Any]") -> Iterator[str]:
        from gmmstudio.table.groups import compare_groups

        table, labels = labelled.source.table(), labelled.assignment.labels
        found = compare_groups(table, str(compare), labels, labelled.model.classes)
        yield found.sentence()
        confusion = found.confusion_table()
        rows = [[str(cell) for cell in row] for row in (confusion.header, *confusion.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for group, *counts in rows:
            yield "  ".join([group.ljust(widths[0]), *map(str.rjust, counts, widths[1:])])

    run_fit("table", values, joint=joint, remarks=comparison if compare else None)
