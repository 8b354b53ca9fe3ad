"""Opening, refitting, editing classes, and undo."""

import numpy as np
import pytest
from msgspec.structs import replace
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from gmmstudio.state.continuity import lineage_of
from gmmstudio.ui.panels.classes import EYE, NAME
from tests.ui.files import SIZES, blobs, stripes

LEFT = Qt.MouseButton.LeftButton


def control(studio, name):
    widgets = studio.window.findChildren(QWidget)
    return [w for w in widgets if w.accessibleName() == name and w.isVisible()][-1]


def click_class(studio, qtbot, row, modifier=Qt.KeyboardModifier.NoModifier):
    view = studio.window.desk.classes.list
    place = view.visualRect(view.model().index(row, NAME)).center()
    qtbot.mouseClick(view.viewport(), LEFT, modifier, place)


def class_of_row(studio, row):
    number = studio.state.shown.assignment.labels[row]
    return next(each for each in studio.state.classes if each.number == number)


def test_opening_a_file_fits_it_at_once(clustered):
    assert sorted(clustered.state.shares.values()) == pytest.approx([0.2, 0.3, 0.5])
    compared = len(clustered.state.sweep.sweep.cells)
    assert clustered.window.status.line.text().startswith(f"Compared {compared} models")
    assert not clustered.state.dirty


@pytest.mark.usefixtures("short_sweeps")
def test_a_dropped_file_opens(studio, tmp_path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(blobs(tmp_path / "dropped.csv"))])
    no_key = Qt.KeyboardModifier.NoModifier
    studio.window.dropEvent(
        QDropEvent(QPointF(600, 300), Qt.DropAction.CopyAction, data, LEFT, no_key)
    )
    studio.settle()
    assert studio.state.shown.source.path.name == "dropped.csv"


@pytest.mark.usefixtures("short_sweeps")
def test_a_sample_opens_from_the_welcome_page(studio, qtbot):
    qtbot.mouseClick(control(studio, "Sample: Penguins"), LEFT)
    studio.settle()
    assert len(studio.state.shown.assignment.labels) == 344


def test_changing_k_refits_and_classes_keep_their_looks(clustered, qtbot):
    small = sum(SIZES) - 1
    clustered.controller.rename(class_of_row(clustered, small).number, "Small")
    before = class_of_row(clustered, small)
    qtbot.keyClick(control(clustered, "Classes (K)"), Qt.Key.Key_Up)
    clustered.settle()
    assert len(clustered.state.classes) == 4
    assert ("Small", before.color) in [(c.name, c.color) for c in clustered.state.classes]


def test_a_class_is_renamed_in_the_list_and_markup_stays_text(clustered, qtbot):
    click_class(clustered, qtbot, 1)
    clustered.trigger("Rename class")
    editor = clustered.window.desk.classes.list.findChild(QLineEdit)
    qtbot.keyClicks(editor, "<b>x</b>")
    qtbot.keyClick(editor, Qt.Key.Key_Return)
    clustered.settle()
    assert clustered.state.shown.model.classes[1].name == "<b>x</b>"
    rows = clustered.window.desk.classes.list.model()
    assert "&lt;b&gt;" in rows.data(rows.index(1, NAME), Qt.ItemDataRole.ToolTipRole)


def test_merge_and_split_can_be_undone_and_redone(clustered, qtbot):
    original = clustered.state.shown.assignment.labels
    click_class(clustered, qtbot, 1)
    click_class(clustered, qtbot, 2, Qt.KeyboardModifier.ControlModifier)
    clustered.trigger("Merge classes")
    assert list(clustered.state.shares.values()) == pytest.approx([0.5, 0.5])
    click_class(clustered, qtbot, 0)
    clustered.trigger("Split class")
    assert len(clustered.state.classes) == 3
    clustered.trigger("Undo")
    clustered.trigger("Undo")
    assert np.array_equal(clustered.state.shown.assignment.labels, original)
    assert not clustered.state.dirty
    clustered.trigger("Redo")
    assert len(clustered.state.classes) == 2


def test_the_eye_hides_a_class_and_solo_hides_the_others(clustered, qtbot):
    view = clustered.window.desk.classes.list
    eye = view.visualRect(view.model().index(2, EYE)).center()
    qtbot.mouseClick(view.viewport(), LEFT, pos=eye)
    assert (clustered.state.invisible, clustered.state.selected) == ({3}, ())
    click_class(clustered, qtbot, 1)
    clustered.trigger("Solo class")
    assert clustered.state.invisible == {1, 3}
    clustered.trigger("Show all classes")
    assert not clustered.state.invisible


def test_a_hidden_class_stays_hidden_when_a_refit_renumbers_it(clustered):
    model = clustered.state.model
    clustered.controller.update(hidden=frozenset({1}), selected=(2,))
    swapped = (replace(c, number=4 - c.number) for c in reversed(model.classes))
    refitted = replace(model, mixture=replace(model.mixture), classes=tuple(swapped))
    lineage = lineage_of(clustered.state, refitted, {1: 3, 2: 2, 3: 1})
    clustered.controller.change("Fit", refit=False, model=refitted, lineage=lineage)
    assert (clustered.state.hidden, clustered.state.selected) == ({3}, (2,))


def test_undo_in_the_middle_of_a_fit_drops_that_fit(clustered):
    model = clustered.state.model
    clustered.controller.set_setting("k", 7)
    clustered.trigger("Undo")
    assert clustered.state.model is model
    assert len(clustered.state.classes) == 3


def test_stop_keeps_what_an_endless_fit_has_reached(clustered):
    # With no covariance model named, this would be a search among short fits.
    endless = {"k": 5, "covariance": "full", "tolerance": 0.0, "max_iterations": 10**8}
    for path, value in endless.items():
        clustered.controller.set_setting(path, value)
    clustered.wait_until(lambda: clustered.state.live and len(clustered.state.classes) == 5)
    assert clustered.strip.likelihood.plot.drawing
    clustered.trigger("Stop")
    assert clustered.state.fit.stop_reason == "stopped"
    assert clustered.state.model.mixture.k == 5


def test_a_named_model_labels_the_next_file_and_an_untouched_one_does_not(clustered, tmp_path):
    clustered.open(blobs(tmp_path / "second.csv", seed=1))
    assert len(clustered.state.inputs) == 1
    clustered.controller.rename(1, "Big")
    model = clustered.state.model
    clustered.open(blobs(tmp_path / "third.csv", seed=2))
    assert clustered.state.model is model
    assert clustered.state.shown.source.path.name == "third.csv"
    assert class_of_row(clustered, 0).name == "Big"
    clustered.trigger("Fit")
    assert clustered.state.fit.size == 2 * sum(SIZES)


def test_a_file_that_does_not_suit_the_model_is_refused_by_name(clustered, tmp_path):
    clustered.controller.rename(1, "Big")
    clustered.open(blobs(tmp_path / "other.csv", columns="x,y"))
    bar = clustered.window.errors
    assert "other.csv" in bar.text.text()
    assert [item.source.path.name for item in clustered.state.inputs] == ["blobs.csv"]
    assert bar.remedy.text() == "Open as new work"
    bar.remedy.click()
    clustered.settle()
    assert clustered.questions == ["Save your work on “blobs.csv”?"]
    assert (clustered.state.shown.source.path.name, bar.isVisible()) == ("other.csv", False)


@pytest.mark.parametrize("name", ["cut.png", "text.jpg", "damaged.gmm", "absent.png", "a.xyz"])
def test_bad_input_gets_a_message_and_the_open_work_stays(clustered, tmp_path, name):
    if name != "absent.png":
        content = stripes(tmp_path / "whole.png").read_bytes()
        (tmp_path / name).write_bytes(content[:3000] if name == "cut.png" else b"not that")
    shown = clustered.state.shown
    clustered.open(tmp_path / name)
    assert clustered.window.errors.isVisible()
    assert name in clustered.window.errors.text.text()
    assert clustered.state.shown is shown


def test_a_bad_file_in_a_folder_does_not_stop_the_rest(studio, tmp_path):
    stripes(tmp_path / "a.png")
    (tmp_path / "b.png").write_bytes(stripes(tmp_path / "c.png").read_bytes()[:3000])
    studio.open(tmp_path)
    assert [item.source.path.name for item in studio.state.inputs] == ["a.png", "c.png"]
    assert "b.png" in studio.errors[0]


def test_classes_cannot_be_edited_until_the_new_model_is_on_show(clustered, qtbot):
    click_class(clustered, qtbot, 0)
    clustered.controller.set_setting("k", 1)
    assert not clustered.command("Split class").isEnabled()
    clustered.settle()
    click_class(clustered, qtbot, 0)
    assert clustered.command("Split class").isEnabled()


def test_a_lost_merge_is_reported_with_a_button_that_brings_it_back(clustered, qtbot):
    clustered.controller.merge([1, 2])
    clustered.controller.set_setting("k", 1)
    clustered.settle()
    bar = clustered.window.errors
    assert (bar.remedy.text(), bar.remedy.isVisible()) == ("Undo", True)
    qtbot.mouseClick(bar.remedy, LEFT)
    clustered.settle()
    assert (len(clustered.state.classes), bar.isVisible()) == (2, False)


def test_a_row_takes_its_range_and_its_unset_value_from_the_declaration(clustered):
    clustered.window.desk.settings.unfold.trigger()
    tolerance, restarts = control(clustered, "Tolerance"), control(clustered, "Restarts")
    assert (tolerance.currentText(), restarts.maximum()) == ("Auto", 10_000)
    tolerance.setCurrentText("1e-5")
    assert clustered.state.settings.fit.tolerance == 1e-5
    clustered.trigger("Undo")
    assert tolerance.currentText() == "Auto"
