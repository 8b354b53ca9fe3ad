"""How soon an edit shows in the window, among 10,000 objects: from the mouse to the picture."""

import os
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import tifffile

from benchmarks.harness import Context, Row

SIDE, SPACING, TARGET = 2000, 20, 0.1
GESTURES = {
    "Delete objects": [(0, 0)],
    "Cut objects": [(0, -9), (0, 9)],
    "Join objects": [(0, 0), (SPACING, 0)],
    "Add objects": [(SPACING / 2, SPACING / 2)],
}


def run(context: Context) -> Iterator[Row]:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    from PySide6.QtWidgets import QApplication

    from tests.ui.driver import studio_in

    y, x = np.indices((SIDE, SIDE))
    cells = np.hypot(x % SPACING - SPACING // 2, y % SPACING - SPACING // 2) < 6
    light = np.stack([cells, cells & (x // SPACING % 5 == 0)])
    values = np.random.default_rng(0).normal(200 + 700 * light, 15).astype("u2")
    tifffile.imwrite(path := context.scratch / "cells.tif", values, metadata={"axes": "CYX"})
    _ = QApplication.instance() or QApplication([])
    with studio_in(context.scratch) as studio:
        studio.open(path)
        studio.controller.set_setting("channels", ("1",))
        for row, panel in enumerate(("Measurements", "Kinds")):
            studio.strip.reveal(panel)
            studio.settle()
            if panel == "Kinds":
                studio.workspace.kinds.count.setCurrentText("2")
            for column, (tool, points) in enumerate(GESTURES.items()):
                studio.trigger(tool)
                places = (
                    SPACING * np.array([10 + 3 * column + 0.5, 10 + 9 * row + n + 0.5])
                    for n in range(7)
                )
                seconds = float(np.median([_until_shown(studio, at + points) for at in places]))
                work = f"{tool.split()[0]} one of 10,000 objects, beside {panel}"
                yield Row(work, seconds, target=f"< {TARGET} s", met=seconds < TARGET)


def _until_shown(studio: Any, points: np.ndarray) -> float:
    from PySide6.QtCore import QPointF, Qt

    viewer, counting, shown = studio.workspace.viewer, studio.workspace.counting, list[float]()
    before = counting.census.objects

    def note(subject: Any) -> None:
        if subject.objects and subject.objects.objects is not before:
            viewer.canvas.repaint()
            shown.append(time.perf_counter())

    viewer.drawn.connect(note)
    viewer.canvas.pressed.emit(QPointF(*points[0]), Qt.MouseButton.LeftButton)
    viewer.canvas.dragged.emit(QPointF(*points[-1]))
    began = time.perf_counter()
    viewer.canvas.released.emit()
    studio.settle()
    viewer.drawn.disconnect(note)
    return shown[0] - began
