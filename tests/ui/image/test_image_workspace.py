"""The image workspace under a real mouse."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QGuiApplication, QWheelEvent
from PySide6.QtTest import QTest

from gmmstudio.image.marks import Box
from gmmstudio.image.objects.shades import SHADES
from gmmstudio.ui.files.batch_dialog import BatchDialog

LEFT, RIGHT, MIDDLE = (getattr(Qt.MouseButton, f"{n}Button") for n in ("Left", "Right", "Middle"))
DISC, SQUARE, GROUND = (50, 45), (120, 75), (110, 20)


def shapes():
    y, x = np.mgrid[:120, :160]
    truth = np.where(np.hypot(x - DISC[0], y - DISC[1]) < 25, 2, 1)
    truth[60:90, 105:135] = 3
    colors = np.array([(0, 0, 0), (40, 90, 50), (220, 60, 50), (70, 90, 230)])[truth]
    return (colors + np.random.default_rng(0).integers(-8, 9, colors.shape)).astype("u1"), truth


@pytest.fixture
def photo(studio, tmp_path):
    Image.fromarray(shapes()[0]).save(tmp_path / "shapes.png")
    studio.open(tmp_path / "shapes.png")
    yield studio
    assert not studio.errors


def on_screen(studio, point):
    return studio.workspace.canvas.to_screen(QPointF(*point)).toPoint()


def drag(studio, *points, button=LEFT):
    canvas, places = studio.workspace.canvas, [on_screen(studio, point) for point in points]
    QTest.mousePress(canvas, button, pos=places[0])
    for place in places[1:]:
        QTest.mouseMove(canvas, place)
    QTest.mouseRelease(canvas, button, pos=places[-1])
    studio.settle()


def choose(studio, box, text):
    box.setCurrentIndex(box.findText(text))
    assert box.currentText() == text
    studio.settle()


def labels(studio):
    return studio.state.shown.assignment.labels


def color_at(studio, point):
    return studio.workspace.canvas.grab().toImage().pixelColor(on_screen(studio, point))


def matches(studio, number, shape):
    found, wanted = labels(studio) == number, shapes()[1] == shape
    return (found & wanted).sum() / (found | wanted).sum() > 0.93


def test_a_click_on_one_of_many_small_objects_finds_them_all(studio, tmp_path):
    y, x = np.mgrid[:200, :200]
    dots = np.hypot(x % 40 - 20, y % 40 - 20) < 7
    noise = np.random.default_rng(0).integers(0, 9, dots.shape)
    Image.fromarray((20 + 150 * dots + noise).astype("u1")).save(tmp_path / "dots.png")
    studio.open(tmp_path / "dots.png")
    studio.trigger("Measurements")
    assert studio.workspace.measurements.count.text() == "25 objects"
    QTest.mouseClick(studio.workspace.canvas, LEFT, pos=on_screen(studio, (100, 100)))
    studio.settle()
    assert studio.state.is_painted
    assert (labels(studio)[20::40, 20::40] == 2).all()
    assert (labels(studio)[::40, ::40] == 1).all()


def test_the_brush_size_shows_only_with_a_brush(photo):
    size = photo.workspace.marking.size
    for tool, has_size in (("Brush", True), ("Click", False), ("Eraser", True)):
        photo.trigger(tool)
        assert (size.isVisible() and size.isEnabled()) == has_size


def test_a_saved_fit_reopens_with_the_same_mask(photo, tmp_path):
    choose(photo, photo.workspace.choices.method, "Colors")
    before = labels(photo)
    photo.answer(tmp_path / "m.gmm")
    photo.trigger("Save")
    photo.trigger("Close")
    photo.open(tmp_path / "m.gmm")
    np.testing.assert_array_equal(labels(photo), before)


def test_the_first_click_selects_the_object_and_undo_takes_it_back(photo):
    before = labels(photo)
    drag(photo, DISC)
    assert matches(photo, 2, 2)
    assert photo.workspace.choices.method.currentText() == "What I mark"
    photo.trigger("Undo")
    np.testing.assert_array_equal(labels(photo), before)
    photo.trigger("Redo")
    assert matches(photo, 2, 2)


def test_the_first_click_does_not_move_the_picture(photo):
    before = photo.workspace.canvas.size()
    drag(photo, DISC)
    assert photo.workspace.canvas.size() == before


def test_the_photo_after_a_cut_out_can_be_opened_as_new_work(photo, tmp_path):
    drag(photo, DISC)
    Image.fromarray(shapes()[0]).save(tmp_path / "next.png")
    photo.open(tmp_path / "next.png")
    assert len(photo.state.inputs) == 2
    photo.window.errors.remedy.click()
    photo.settle()
    assert photo.questions == ["Save your work on “shapes.png”?"]
    drag(photo, SQUARE)
    assert (len(photo.state.inputs), photo.state.model.recipe.options.reach) == (1, "near")


def test_a_stroke_lands_under_the_mouse_when_zoomed_and_panned(photo):
    canvas, place = photo.workspace.canvas, QPointF(on_screen(photo, DISC))
    fitted, keys = canvas.zoom, Qt.KeyboardModifier.NoModifier
    turn = (QPoint(), QPoint(0, 480), Qt.MouseButton.NoButton, keys, Qt.ScrollPhase.NoScrollPhase)
    QGuiApplication.sendEvent(canvas, QWheelEvent(place, place, *turn, False))
    assert canvas.zoom > 2 * fitted
    assert abs(on_screen(photo, DISC).x() - place.x()) < 3
    drag(photo, DISC, (55, 47), (60, 50), button=MIDDLE)
    assert on_screen(photo, DISC).x() > place.x() + 50
    # Found by what is drawn, so that the canvas's own mapping is not taken on trust.
    photo.trigger("No mask")
    image, row = canvas.grab().toImage(), on_screen(photo, DISC).y()
    red = [x for x in range(image.width()) if image.pixelColor(x, row).green() < 75]
    photo.trigger("Brush")
    QTest.mousePress(canvas, LEFT, pos=QPoint(red[len(red) // 4], row))
    QTest.mouseMove(canvas, QPoint(red[len(red) // 2], row))
    QTest.mouseRelease(canvas, LEFT, pos=QPoint(red[3 * len(red) // 4], row))
    photo.settle()
    (stroke,) = photo.state.input.marks.items
    np.testing.assert_allclose(stroke.points, [(38, 45), (50.5, 45), (63, 45)], atol=1.2)
    assert matches(photo, 2, 2)


def test_number_keys_add_classes_and_a_merge_outlasts_the_next_stroke(photo):
    drag(photo, DISC)
    drag(photo, GROUND, button=RIGHT)
    QTest.keyClick(photo.workspace.canvas, Qt.Key.Key_3)
    drag(photo, SQUARE)
    assert [matches(photo, number, number) for number in (1, 2, 3)] == [True] * 3
    photo.controller.rename(2, "Fruit")
    photo.workspace.merge_classes((2, 3))
    photo.settle()
    drag(photo, (20, 100), button=RIGHT)
    assert [c.name for c in photo.state.classes] == ["Background", "Fruit"]
    assert labels(photo)[SQUARE[::-1]] == 2


def test_split_makes_the_next_click_a_new_class(photo):
    drag(photo, DISC)
    drag(photo, SQUARE)
    drag(photo, GROUND, button=RIGHT)
    photo.controller.select([2])
    photo.trigger("Split")
    drag(photo, SQUARE)
    assert [matches(photo, number, number) for number in (1, 2, 3)] == [True] * 3


def test_a_box_selects_and_the_eraser_removes_it(photo):
    drag(photo, DISC)
    photo.trigger("Box")
    drag(photo, (140, 95), (100, 55))
    assert labels(photo)[SQUARE[::-1]] == 2
    photo.trigger("Eraser")
    drag(photo, (95, 70), (104, 70))
    assert not any(isinstance(mark, Box) for mark in photo.state.input.marks.items)
    assert matches(photo, 2, 2)


def test_erasing_the_last_mark_goes_back_to_regions(photo):
    drag(photo, DISC)
    photo.trigger("Eraser")
    photo.workspace.marking.size.setValue(30)
    drag(photo, DISC)
    assert photo.workspace.choices.method.currentText() == "Regions"


def test_the_slider_gives_that_many_regions_with_no_refit(photo):
    fit = photo.state.fit
    for count in (3, 2):
        photo.workspace.choices.count.setValue(count)
        photo.settle()
        assert len(np.unique(labels(photo))) == count
    assert photo.state.fit is fit


def test_clicking_selects_a_region_and_copies_it(photo):
    photo.workspace.choices.count.setValue(3)
    photo.settle()
    photo.trigger("Select")
    drag(photo, SQUARE)
    assert photo.state.selected == (labels(photo)[SQUARE[::-1]],)
    photo.trigger("Copy cut-out")
    copied = QGuiApplication.clipboard().image()
    QGuiApplication.clipboard().clear()
    assert [copied.pixelColor(*p).alpha() for p in (SQUARE, DISC, GROUND)] == [255, 0, 0]


def test_each_view_draws_what_it_says(photo):
    drag(photo, DISC)
    inside, viewer = (40, 35), photo.workspace.viewer
    viewer.opacity.setValue(100)
    own = QColor(photo.state.classes[1].color)
    photo.controller.select([2])
    for view, color in {
        "Hard labels": own,
        "Soft mask": own,
        "Mean colors": QColor(220, 60, 50),
        "Outlines": QColor(220, 60, 50),
        "Probability": QColor(253, 231, 37),
        "Uncertainty": QColor(68, 1, 84),
    }.items():
        photo.trigger(view)
        np.testing.assert_allclose(color_at(photo, inside).getRgb(), color.getRgb(), atol=12)
    photo.trigger("No mask")
    choose(photo, viewer.layers, "Green")
    np.testing.assert_allclose(color_at(photo, inside).getRgb()[:3], 60, atol=9)
    choose(photo, viewer.layers, "Features")
    choose(photo, viewer.features, "a")
    assert color_at(photo, inside).red() > 200 > 50 > color_at(photo, GROUND).red()


def test_the_cursor_reads_the_responsibilities(photo):
    drag(photo, DISC)
    seen = []
    photo.workspace.readout.connect(seen.append)
    QTest.mouseMove(photo.workspace.canvas, on_screen(photo, (40.5, 35.5)))
    photo.settle()
    assert seen[-1].place == "x 40, y 35: " + ", ".join(map(str, shapes()[0][35, 40]))
    assert seen[-1].responsibilities[2] > 0.9


def test_strokes_go_out_and_come_back(photo, tmp_path):
    drag(photo, SQUARE)
    photo.answer(tmp_path / "s.png", tmp_path / "s.png")
    photo.trigger("Strokes")
    photo.trigger("Clear marks")
    assert not photo.state.is_painted
    photo.trigger("Import strokes")
    assert matches(photo, 2, 3)


def test_a_stack_is_painted_on_one_page_and_measured_on_another(studio, tmp_path):
    values = np.random.default_rng(0).integers(200, 300, (3, 120, 160), np.uint16)
    values[1, 20:70, 20:70] += 2000
    values[2, 50:90, 100:150] += 2000
    tifffile.imwrite(tmp_path / "s.tif", values, imagej=True, metadata={"axes": "TYX"})
    studio.open(tmp_path / "s.tif")  # on the first frame that shows something
    drag(studio, DISC)
    drag(studio, GROUND, button=RIGHT)
    assert studio.state.input.marks.pages == {1}
    assert (labels(studio)[0] == 1).all()
    studio.trigger("Next page")
    studio.strip.reveal("Measurements")
    model, panel = studio.state.model, studio.workspace.measurements
    panel.pixel_size.setValue(0.5)
    studio.settle()
    assert studio.state.model.mixture is model.mixture
    cells = panel.grid.model()
    assert cells.headerData(3, Qt.Orientation.Horizontal) == "area (µm²)"
    assert studio.window.desk.classes.note.text() == "Shares are of the whole stack."
    assert studio.workspace.caption(studio.state.source).endswith(", 3 frames")
    assert float(cells.index(1, 3).data()) == pytest.approx(40 * 50 / 4, rel=0.05)


def test_closing_just_after_a_stroke_saves_the_model_of_that_stroke(photo, tmp_path):
    QTest.mouseClick(photo.workspace.canvas, LEFT, pos=on_screen(photo, DISC))
    photo.answer("Save", tmp_path / "m.gmm")
    photo.trigger("Close")
    assert photo.state.kind is None
    photo.open(tmp_path / "m.gmm")
    assert matches(photo, 2, 2)
    assert not photo.state.dirty


def test_the_background_is_dimmed_and_the_cut_out_lies_on_a_checkerboard(photo):
    drag(photo, DISC)
    np.testing.assert_allclose(np.ptp(color_at(photo, GROUND).getRgb()[:3]), 12, atol=8)
    assert color_at(photo, GROUND).blue() < 40
    photo.trigger("Cut-out")
    assert color_at(photo, GROUND).name() in ("#b4b4b4", "#8c8c8c")
    np.testing.assert_allclose(color_at(photo, (40, 35)).getRgb()[:3], (220, 60, 50), atol=12)


def test_marks_show_without_the_mask_until_they_are_hidden(photo):
    drag(photo, DISC)
    photo.trigger("No mask")
    assert color_at(photo, DISC) == QColor(photo.state.classes[1].color)
    photo.trigger("Show marks")
    np.testing.assert_allclose(color_at(photo, DISC).getRgb()[:3], (220, 60, 50), atol=12)


def test_a_deleted_class_takes_its_marks_along(photo):
    drag(photo, DISC)
    photo.trigger("New class")
    drag(photo, SQUARE)
    photo.controller.select([1])
    assert not photo.command("Delete class").isEnabled()
    photo.controller.select([2])
    photo.trigger("Delete class")
    assert [each.number for each in photo.state.classes] == [1, 3]
    assert (labels(photo)[DISC[::-1]], photo.workspace.marking.number) == (1, 3)
    photo.trigger("Undo")
    assert matches(photo, 2, 2)
    drag(photo, GROUND, button=RIGHT)
    photo.controller.select([2, 3])
    photo.trigger("Delete class")
    assert (labels(photo) == 1).all()


def discs(path, *discs, size=(120, 160), dim=1):
    y, x = np.indices(size)
    inside = np.any([np.hypot(x - a, y - b) <= radius for a, b, radius in discs], axis=0)
    noise = np.random.default_rng(len(discs)).normal(30, 3, size)
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(((noise + 150 * inside) / dim).astype("u1")).save(path)
    return path


def test_the_table_counts_sorts_and_is_linked_to_the_picture(studio, tmp_path):
    spots = (30, 30, 14), (54, 30, 14), (100, 80, 22), (40, 90, 9), (155, 20, 12)
    studio.open(discs(tmp_path / "a.png", *spots))
    choose(studio, studio.workspace.choices.method, "Intensities")
    studio.controller.set_setting("k", 2)
    studio.strip.reveal("Measurements")
    studio.settle()
    panel, grid = studio.workspace.measurements, studio.workspace.measurements.grid
    assert panel.count.text().startswith("4 objects")
    for box, count in ((panel.split_touching, 5), (panel.exclude_border, 4)):
        box.click()
        studio.settle()
        assert panel.count.text().startswith(f"{count} objects")
    header = grid.horizontalHeader()
    place = QPoint(header.sectionViewportPosition(2) + 15, 8)
    for expected in (["253", "1,517"], ["1,517", "253"]):
        QTest.mouseClick(header.viewport(), LEFT, pos=place)
        studio.settle()
        assert [grid.model().index(row, 2).data() for row in (2, 5)] == expected
    studio.trigger("Select")
    drag(studio, (40, 90))
    assert grid.currentIndex().row() == 5
    rim = (100.5, 58.25)
    assert color_at(studio, rim).name() in SHADES
    grid.setCurrentIndex(grid.model().index(2, 0))
    studio.settle()
    assert color_at(studio, rim).name() == "#ffff00"


def test_contrast_changes_the_picture_and_no_result(studio, tmp_path):
    studio.open(discs(tmp_path / "dim.png", (*DISC, 20), dim=6))
    studio.trigger("No mask")
    model, contrast = studio.state.model, studio.workspace.viewer.contrast
    contrast.refresh()
    studio.settle()
    contrast.white.setValue(255 // 4)
    studio.settle()
    assert color_at(studio, DISC).red() == pytest.approx(4 * 30, abs=10)
    for button, shade in ((contrast.auto, 240), (contrast.reset, 30)):
        button.click()
        studio.settle()
        assert color_at(studio, DISC).red() == pytest.approx(shade, abs=16)
    assert studio.state.model is model


def test_channels_are_chosen_by_their_names(studio, tmp_path):
    values = np.stack([shapes()[0][..., c] for c in (0, 2)]).astype("u2")
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "R&D"]}}
    tifffile.imwrite(tmp_path / "c.ome.tif", values, metadata=metadata)
    studio.open(tmp_path / "c.ome.tif")
    choose(studio, studio.workspace.choices.method, "Intensities")
    choose(studio, studio.workspace.viewer.layers, "DAPI")
    studio.workspace.choices.channels.menu().actions()[1].trigger()
    studio.settle()
    assert studio.state.options.channels == ("R&D",)
    assert studio.state.model.mixture.means.shape[1] == 1


def test_a_folder_shows_every_thumbnail(studio, tmp_path):
    for index in range(10):
        discs(tmp_path / "in" / f"{index}.png", (80, 60, 50 if index == 9 else 5))
    studio.window.resize(studio.window.width(), studio.window.height() + 60)
    studio.open(tmp_path / "in")
    gallery = studio.window.desk.inputs.gallery
    first, last = (gallery.visualRect(gallery.model().index(row, 0)) for row in (0, 9))
    assert gallery.viewport().rect().contains(last)
    spot, picture = QPoint(first.width() // 2 + 8, 22), gallery.viewport().grab().toImage()
    assert [picture.pixelColor(r.topLeft() + spot).red() > 150 for r in (first, last)] == [0, 1]
    QTest.mouseClick(gallery.viewport(), LEFT, pos=last.center())
    assert studio.state.source.path.name == "9.png"


def test_the_contact_sheet_leads_to_a_correction_and_another_run(studio, tmp_path):
    for name, place in (("a", DISC), ("b", (52, 46))):
        discs(tmp_path / "in" / f"{name}.png", (*place, 20))
    stripes = np.tile(np.repeat(np.array([30, 180], "u1"), 2), (120, 40))
    Image.fromarray(stripes).save(tmp_path / "in" / "odd.png")
    studio.open(tmp_path / "in" / "a.png")
    studio.trigger("Brush")
    drag(studio, (36, 45), (64, 45))
    drag(studio, (80, 10), (80, 110), (150, 110), button=RIGHT)
    choose(studio, studio.workspace.choices.reach, "Everywhere")
    studio.trigger("Apply to folder")
    dialog = studio.window.findChild(BatchDialog)
    dialog.source.edit.setText(str(tmp_path / "in"))
    studio.settle()
    place = dialog.start.mapToGlobal(dialog.start.rect().topRight())
    dialog.start.click()
    studio.settle()
    assert dialog.start.mapToGlobal(dialog.start.rect().topRight()) == place
    first = dialog.sheet.model().index(0, 0)
    assert first.data().startswith("odd.png\n")
    assert " objects\nfamiliarity 0." in first.data()
    assert "Check 1 unfamiliar file" in dialog.message.text()
    *_, odd = (tmp_path / "in results" / "summary.csv").read_text().splitlines()
    assert "unlike" in odd
    QTest.mouseClick(dialog.sheet.viewport(), LEFT, pos=dialog.sheet.visualRect(first).center())
    studio.settle()
    assert (studio.state.source.path.name, dialog.sheet.isVisible()) == ("odd.png", False)
    studio.trigger("New class")
    drag(studio, (20, 20), (140, 100))
    dialog.start.click()
    studio.settle()
    assert np.median(Image.open(tmp_path / "in results" / "odd.mask.png")) == 3
    assert not studio.errors
