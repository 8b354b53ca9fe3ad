"""Editing, sorting and confining objects, under a real mouse."""

from collections import Counter

import numpy as np
import pytest
import tifffile
from PIL import Image
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QToolButton

from gmmstudio.ui.files.batch_dialog import BatchDialog
from tests.image.plates import CENTERS, SHAPE, discs, plate, rows_of
from tests.ui.image.test_image_workspace import LEFT, RIGHT, choose, color_at, drag

GAP = (35, 35)


@pytest.fixture
def counted(studio, tmp_path):
    studio.open(plate(tmp_path / "in" / "a.tif"))
    studio.workspace.choices.channels.menu().actions()[0].trigger()
    studio.strip.reveal("Measurements")
    studio.settle()
    yield studio
    assert not studio.errors


def count(studio):
    return studio.workspace.measurements.count.text()


def use(studio, tool, *points, button=LEFT):
    studio.trigger(tool)
    drag(studio, *points, button=button)


def exported(studio, path):
    studio.answer(path)
    studio.trigger("Table of objects")
    return {
        (round(float(r["centroid x"])), round(float(r["centroid y"]))): r for r in rows_of(path)
    }


def paint(studio):
    use(studio, "Brush", (75, 80), (85, 80))
    drag(studio, (105, 110), (115, 110))
    drag(studio, (5, 95), (180, 95), button=RIGHT)


@pytest.mark.parametrize("is_painted", [False, True])
def test_each_edit_outlasts_saving_reopening_and_a_refit(counted, tmp_path, is_painted):
    if is_painted:
        paint(counted)
    model = counted.state.model
    for tool, points, objects in (
        ("Delete objects", [(20, 20)], 23),
        ("Cut objects", [(50, 6), (50, 34)], 24),
        ("Join objects", [(80, 20), (110, 20)], 23),
        ("Add objects", [(20, 20)], 24),
        ("Add objects", [(31, 61), (39, 61), (39, 69), (31, 69)], 25),
        ("Delete objects", [(170, 110)], 24),
    ):
        use(counted, tool, *points)
        assert count(counted) == f"{objects} objects"
    assert counted.state.model is model
    counted.trigger("Undo")
    assert count(counted) == "25 objects"
    counted.trigger("Redo")
    before = exported(counted, tmp_path / "before.csv")
    assert {(95, 20), (20, 20)} <= before.keys()
    assert not {(80, 20), (50, 20), (170, 110)} & before.keys()

    counted.answer(tmp_path / "m.gmm")
    counted.trigger("Save")
    counted.trigger("Close")
    counted.open(tmp_path / "m.gmm")
    assert counted.workspace.measurements.isVisible()
    counted.controller.set_setting("seed", 5)
    counted.settle()
    assert counted.state.model.mixture is not model.mixture
    assert exported(counted, tmp_path / "after.csv").keys() == before.keys()
    counted.answer(tmp_path / "mask.png")
    counted.trigger("Mask (PNG)")
    assert np.asarray(Image.open(tmp_path / "mask.png"))[[110, 65], [170, 35]].tolist() == [1, 2]


def test_the_delete_key_removes_the_selected_cell_and_no_class(counted):
    paint(counted)
    use(counted, "Select", (20, 20))
    QTest.keyClick(counted.workspace.canvas, Qt.Key.Key_Delete)
    counted.settle()
    assert (count(counted), len(counted.state.input.marks.items)) == ("23 objects", 3)


def test_kinds_color_the_picture_and_are_linked_to_the_plot_both_ways(counted, tmp_path):
    panel = counted.workspace.kinds
    counted.strip.reveal("Kinds")
    choose(counted, panel.count, "Auto (BIC)")
    panel.list.topLevelItem(1).setText(1, "positive")
    counted.settle()
    assert panel.list.topLevelItem(1).text(2) == "6 of 24"
    counted.workspace.viewer.opacity.setValue(100)
    counted.settle()
    colors = [QColor(each.color) for each in counted.state.model.labeler.kinds.classes]
    assert [color_at(counted, CENTERS[i]) for i in (1, 0)] == colors

    marker = counted.state.source.page(0).values[..., 1]
    use(counted, "Select", max(CENTERS, key=lambda center: marker[discs([center])].mean()))
    (x,), (y,) = (ring := panel.plot.drawing.layers[-1]).xs, ring.ys
    assert x == pytest.approx(1100, abs=80)
    chosen = counted.workspace.counting.owner
    drag(counted, GAP)
    place = panel.plot.mapFromScene(panel.plot.getViewBox().mapViewToScene(QPointF(x, y)))
    QTest.mouseClick(panel.plot.viewport(), LEFT, pos=place)
    assert counted.workspace.viewer.chosen_object == chosen

    paint(counted)  # another method altogether
    plate(tmp_path / "in" / "b.tif", 1)
    counted.trigger("Apply to folder")
    dialog = counted.window.findChild(BatchDialog)
    dialog.source.edit.setText(str(tmp_path / "in"))
    dialog.start.click()
    counted.settle()
    assert "positive: 6 of 24" in dialog.sheet.model().index(0, 0).data()
    kinds = Counter(row["kind"] for row in rows_of(tmp_path / "in results" / "objects.csv"))
    assert kinds == {"Kind 1": 36, "positive": 12}


def test_a_click_on_an_object_of_each_kind_teaches_the_rest(counted, tmp_path):
    use(counted, "Teach kinds", CENTERS[0])  # the reverse of what a free fit calls Kind 1
    choose(counted, counted.workspace.object_tools.kind, "Kind 2")
    drag(counted, CENTERS[1])
    rows = exported(counted, tmp_path / "taught.csv")
    assert [rows[c]["kind"] for c in CENTERS] == ["Kind 1", "Kind 2", "Kind 2", "Kind 2"] * 6
    counted.trigger("Undo")
    rows = exported(counted, tmp_path / "free.csv")
    assert [rows[c]["kind"] for c in CENTERS[:5]] == ["Kind 1"] * 4 + ["Kind 2"]


def test_kinds_can_be_taught_after_their_first_sort_was_cancelled(counted):
    counted.trigger("Teach kinds", wait=False)
    counted.trigger("Cancel")
    assert counted.state.model.labeler.kinds is None
    drag(counted, CENTERS[0])
    drag(counted, CENTERS[0])
    assert len(counted.state.input.marks.examples) == 1


def test_regions_are_drawn_named_and_removed(counted):
    use(counted, "Draw regions", (3, 3), (50, 35), (95, 65))
    name = counted.workspace.object_tools.name
    name.selectAll()
    QTest.keyClicks(name, "Cortex\r")
    drag(counted, (125, 65), (185, 65), (185, 125), (125, 125))
    assert count(counted) == "10 objects: 6 in Cortex, 4 in Region 1"
    assert color_at(counted, (20, 110)).blue() > 150  # the picture still shows outside
    drag(counted, GAP, button=RIGHT)
    assert count(counted) == "4 objects in Region 1"


def test_a_stack_asks_what_its_pages_are_and_then_has_a_slider_for_each_axis(studio, tmp_path):
    inside = np.array([0, 0, 0, 1, 0])[:, None, None] * discs(CENTERS)
    values = np.random.default_rng(0).normal(100 + 500 * inside, 9, (2, 5, *SHAPE))
    tifffile.imwrite(tmp_path / "s.tif", values.astype("u2"))
    studio.open(tmp_path / "s.tif")
    studio.strip.reveal("Measurements")
    studio.settle()
    assert "does not say" in count(studio)
    choose(studio, studio.workspace.measurements.axes, "2 frames, 5 slices")
    assert count(studio) == "24 objects in 5 slices"
    sliders = studio.workspace.viewer.pages.sliders
    assert [(s.accessibleName(), s.value()) for s in sliders] == [("Frame", 0), ("Slice", 3)]
    choose(studio, studio.workspace.choices.axes, "2 channels, 5 slices")
    assert (count(studio), studio.state.source.header.channels) == ("24 objects in 5 slices", 2)
    assert not studio.errors


def test_each_channel_has_its_color_and_a_histogram_in_stored_values(counted, tmp_path):
    counted.trigger("No mask")
    seen, contrast = color_at(counted, CENTERS[1]), counted.workspace.viewer.contrast
    assert seen.blue() > 200 > 60 > seen.red()
    contrast.parentWidget().popup(counted.window.pos())
    counted.settle()
    low, high = contrast.plot.drawing.x.limits
    assert low < 200 < 1000 < high < 1300
    contrast.plot.dragged.emit(1, 2 * 800 + contrast.black.value(), 0, True)
    contrast.set_color(0, QColor("red"))
    contrast.parentWidget().close()
    counted.settle()
    assert color_at(counted, CENTERS[1]).red() == pytest.approx(135, abs=15)
    counted.answer(tmp_path / "m.gmm")
    counted.trigger("Save")
    counted.trigger("Close")
    counted.open(tmp_path / "m.gmm")
    assert color_at(counted, CENTERS[1]).red() == pytest.approx(135, abs=15)
    counted.trigger("Close")
    counted.open(tmp_path / "in" / "a.tif")
    assert color_at(counted, CENTERS[1]).red() < 60


def test_learned_features_are_not_pressed_on_someone_who_counts(counted):
    use(counted, "Delete objects", (20, 20))
    assert counted.window.status.line.text() == "This image has 1 edit."
    assert not counted.workspace.learned.isVisible()
    paint(counted)
    assert counted.workspace.learned.isVisible()


def test_no_tool_and_no_edge_moves_as_controls_come_and_go(counted):
    def places():
        counted.settle()
        tool, box = counted.command("Cut objects"), counted.workspace.measurements.split_touching
        buttons = [each for each in tool.associatedObjects() if isinstance(each, QToolButton)]
        return [w.mapTo(counted.window, QPoint()) for w in (buttons[0], box, counted.strip)]

    before = places()
    counted.trigger("Brush")
    counted.workspace.measurements.split_touching.click()
    moves = [(now - then).manhattanLength() for now, then in zip(places(), before, strict=True)]
    assert max(moves) <= 1  # the layout rounds


def test_objects_are_numbered_with_no_table_open(counted):
    counted.strip.reveal("Likelihood")
    counted.settle()
    assert counted.workspace.counting.census is None
    counted.trigger("Number the objects")
    assert len(counted.workspace.counting.census.owners) > 0
