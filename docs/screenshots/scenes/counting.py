"""Count the nuclei of a two-channel folder, fix three, sort them, and export one table."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import tifffile

from docs.screenshots.scenes.images import drag
from gmmstudio.ui.files.batch_dialog import BatchDialog

SHAPE = (380, 620)
PAIR, FAINT, DUST = (120, 300), (330, 190), (520, 80)


def simulate_field(path: Path, seed: int) -> None:
    """Nuclei, of which a fifth hold a marker. Two overlap, one is faint, and one is dust."""
    rng, light = np.random.default_rng(seed), np.zeros((2, *SHAPE), np.float32)
    centers = [np.array(each) for each in (PAIR, FAINT, DUST)]
    nuclei = [(np.add(PAIR, (side, 0)), 900) for side in (-9, 9)] + [(FAINT, 30)]
    for center in rng.uniform(18, np.subtract(SHAPE[::-1], 18), (300, 2)):
        if all(np.hypot(*(center - other)) > 40 for other in centers):
            centers.append(center)
            nuclei.append((center, rng.uniform(700, 1100)))
    for center, level in nuclei:
        shape = (tuple(map(float, center)), rng.uniform((25, 20), (32, 25)), rng.uniform(0, 180))
        marker = rng.lognormal(6.5 if rng.random() < 0.2 else 4.3, 0.25)
        for channel, value in zip(light, (level, marker), strict=True):
            cv2.ellipse(channel, shape, value, cv2.FILLED)
    cv2.line(light[0], np.subtract(DUST, (14, 5)), np.add(DUST, (14, 5)), 1200, 3)
    grain = 1 + cv2.GaussianBlur(rng.normal(0, 0.5, SHAPE), (0, 0), 1.3)
    seen = rng.normal([200 + cv2.GaussianBlur(each * grain, (0, 0), 1) for each in light], 14)
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    metadata |= {"PhysicalSizeX": 0.4, "PhysicalSizeY": 0.4}
    tifffile.imwrite(path, seen.astype("u2"), ome=True, metadata=metadata)


def scenes(studio) -> Iterator[object]:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch) / "plate").mkdir()
        for well in range(6):
            simulate_field(folder / f"A{well + 1:02}.tif", well)
        studio.open(folder)
        workspace = studio.workspace
        workspace.choices.channels.menu().actions()[0].trigger()
        studio.strip.reveal("Measurements")
        studio.settle()
        for tool, gesture in {
            "Delete objects": [DUST],
            "Cut objects": [np.subtract(PAIR, (0, 20)), np.add(PAIR, (0, 20))],
            "Add objects": [FAINT],
        }.items():
            studio.trigger(tool)
            drag(studio, *gesture)
        assert len(studio.state.input.marks.edits) == 3
        studio.trigger("Number the objects")
        workspace.measurements.grid.selectRow(4)
        yield "image-measurements"

        studio.trigger("Number the objects")
        studio.strip.reveal("Kinds")
        workspace.kinds.count.setCurrentText("2")
        studio.settle()
        for place, name in enumerate(("negative", "positive")):
            workspace.kinds.list.topLevelItem(place).setText(1, name)
            studio.settle()
        studio.trigger("Select")
        drag(studio, np.add(PAIR, (12, 0)))
        yield "image-kinds"

        studio.trigger("All open files")
        dialog = studio.window.findChild(BatchDialog)
        dialog.out.edit.setText(str(out := Path(scratch) / "results"))
        dialog.start.click()
        studio.settle()
        assert "positive" in (out / "objects.csv").read_text(encoding="utf-8-sig")
        dialog.out.edit.setText("plate results")  # in place of the scratch folder
        yield "image-folder", dialog
        dialog.reject()
        studio.trigger("Close")
