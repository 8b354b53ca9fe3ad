"""A table's three jobs through the command line, Python and the window, each beside its script."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import polars as pl

import gmmstudio
from benchmarks import table_scripts
from benchmarks.harness import GMMSTUDIO, Context, Row, best_time, clock, run_process
from benchmarks.suites.tables import write_table
from gmmstudio.table.kind import KIND

PEER = "pandas, scikit-learn"
OPTIONS = {"cluster": [], "teach": ["--teach", "group"], "report": ["--export", "report"]}


def in_python(job: str, source: Path, target: Path) -> None:
    model = gmmstudio.fit(source, teach="group" if job == "teach" else None)
    model.label(source).export(target, "report" if job == "report" else "clusters")


def in_window(source: Path, target: Path, exports: list[str], **settings: object) -> float:
    """From opening the file, or else from changing these settings, to the written exports."""
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    from PySide6.QtWidgets import QApplication

    from tests.ui.driver import studio_in

    _ = QApplication.instance() or QApplication([])
    with studio_in(target.parent) as studio:
        began = clock()
        studio.open(source)
        if settings:
            began = clock()
        for name, value in settings.items():
            studio.controller.set_setting(name, value)
        studio.settle()
        for export in (each for each in KIND.exports if each.name in exports):
            studio.answer(target.with_stem(export.name))
            studio.trigger(export.title)
        assert not studio.errors
        return clock() - began


def timed(job: str, source: Path, rows: int) -> Iterator[Row]:
    target = source.with_name(f"{job}{rows}.{'html' if job == 'report' else 'csv'}")
    theirs, repeats = target.with_stem("peer"), 2 if rows < 10_000 else 1
    command = [*GMMSTUDIO, "cluster", source, "-o", source.parent, *OPTIONS[job]]
    script = [sys.executable, table_scripts.__file__, job, source, theirs]
    ours, peer = (run_process(each, repeats=repeats).seconds for each in (command, script))
    yield Row(f"{job}, {rows:,} rows: command line", ours, peer, PEER)
    peer = best_time(lambda: getattr(table_scripts, job)(source, theirs), repeats=repeats)
    ours = best_time(lambda: in_python(job, source, target), repeats=2)
    yield Row(f"{job}, {rows:,} rows: Python", ours, peer, PEER)
    exports = ["report" if job == "report" else "clusters"]
    settings = {"teach": "group"} if job == "teach" else {}
    ours = min(in_window(source, target, exports, **settings) for _ in range(repeats))
    yield Row(f"{job}, {rows:,} rows: window", ours, peer, PEER)


def run(context: Context) -> Iterator[Row]:
    for rows in (500,) if context.quick else (500, 50_000):
        source = write_table(context.scratch / "table.csv", rows)
        every_fifth = pl.when(pl.col("id") % 5 == 0).then("group")
        pl.read_csv(source).with_columns(every_fifth).write_csv(source)
        for job in OPTIONS:
            yield from timed(job, source, rows)
