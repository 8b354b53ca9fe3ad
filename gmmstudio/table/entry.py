"""The light entry for tables."""

from pathlib import Path

from gmmstudio.model.kind import KindEntry
from gmmstudio.table.options import TableOptions
from gmmstudio.table.reading.source import TableSource
from gmmstudio.table.recipe import Columns, EachRow


def open_table(path: Path, options: TableOptions) -> TableSource:
    source = TableSource(path, options.reading)
    if source.is_statistics:  # its reader loads polars, which other tables open without
        from gmmstudio.table.reading.statistics import check_statistics

        check_statistics(path, options.reading)
    else:
        _ = source.layout
    return source


ENTRY = KindEntry("table", (TableOptions, Columns, EachRow, None), open_table)
