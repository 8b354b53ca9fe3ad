"""Join the tables of many inputs into one."""

import csv
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.workflow.inputs import Found, problem_with
from gmmstudio.workflow.outputs import AnyExport, refuse_overwriting

FILE_COLUMN = "file"


def write_joined(
    exports: Sequence[AnyExport],
    written: Mapping[Found, Sequence[Path]],
    out: Path,
    protected: Collection[str],
) -> list[Path]:
    """`written` holds each input's files.

    The tables are read back, so those of a cluster or of an earlier run are joined alike.
    """
    targets, names = [], {item: item.relative.as_posix() for item in written}
    if len(set(names.values())) < len(names):  # files of one name, from several folders
        names = {item: str(item.path) for item in written}
    for export in (each for each in exports if each.joined):
        ending = f".{export.joined}"
        tables = {
            names[i]: f for i, files in written.items() for f in files if f.name.endswith(ending)
        }
        if tables:
            refuse_overwriting(target := out / export.joined, protected)
            export.finish(_joined(tables)).write(target)
            targets.append(target)
    return targets


def _joined(tables: Mapping[str, Path]) -> Spreadsheet:
    parts = []
    for name, path in tables.items():
        try:
            with path.open(encoding="utf-8-sig", newline="") as file:
                header, *rows = csv.reader(file)
        except OSError as error:
            raise problem_with(path, error) from error
        parts.append((name, {title: place for place, title in enumerate(header)}, rows))
    titles = list(dict.fromkeys(title for _, places, _ in parts for title in places))
    joined = (
        [name if t == FILE_COLUMN else row[places[t]] if t in places else "" for t in titles]
        for name, places, rows in parts
        for row in rows
    )
    return Spreadsheet(titles, joined)
