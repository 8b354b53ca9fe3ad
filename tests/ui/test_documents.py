"""Saving, loading, recovering, exporting and applying."""

import csv
import subprocess
import sys

import numpy as np
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QFileDialog

from gmmstudio.state.jobs import Purpose
from gmmstudio.ui.files.batch_dialog import BatchDialog
from gmmstudio.ui.files.dialogs import ask_save_path
from gmmstudio.ui.panels.model_form import KControl
from gmmstudio.ui.shell.messages import CrashDialog, log_path
from gmmstudio.workflow.document.gmmfile import load_document
from tests.ui.files import blobs, stripes


def saved(studio, path):
    studio.answer(path)
    studio.trigger("Save as")
    return path


def test_a_photo_that_is_saved_and_reloaded_gives_the_same_mask(studio, tmp_path):
    studio.open(stripes(tmp_path / "photo.png"))
    mask = studio.state.shown.assignment.labels
    assert len({mask[24, 12], mask[24, 36], mask[24, 60]}) == 3
    saved(studio, tmp_path / "work.gmm")
    studio.trigger("Close")
    assert studio.window.welcome.recent.item(0).text().startswith("work.gmm")
    studio.open(tmp_path / "work.gmm")
    studio.answer(tmp_path / "mask.png")
    studio.trigger(studio.state.kind.exports[0].title)
    assert np.array_equal(Image.open(tmp_path / "mask.png"), mask)


def test_reloading_restores_names_the_history_and_the_sweep(clustered, tmp_path):
    clustered.controller.rename(2, "Middle")
    before = clustered.state
    clustered.open(saved(clustered, tmp_path / "work.gmm"))
    after = clustered.state
    assert after.model is not before.model
    assert after.model.classes == before.model.classes
    assert len(after.sweep.sweep.cells) == len(before.sweep.sweep.cells)
    assert np.array_equal(after.fit.trace.log_likelihoods, before.fit.trace.log_likelihoods)
    assert not after.dirty
    assert clustered.workspace.options.findChild(KControl).auto.isChecked()
    clustered.trigger("Next K")
    assert clustered.state.model.mixture.k == 4


def test_unsaved_work_is_asked_about_and_can_be_kept_or_saved(clustered, tmp_path):
    clustered.controller.rename(1, "Precious")
    clustered.answer("Cancel")
    assert not clustered.window.close()
    clustered.answer("Save", tmp_path / "work.gmm")
    clustered.window.close()
    clustered.wait_until(clustered.window.isHidden)
    assert load_document(tmp_path / "work.gmm").model.classes[0].name == "Precious"


def test_a_failed_save_keeps_the_window_and_the_work(clustered, tmp_path):
    clustered.controller.rename(1, "Precious")
    clustered.answer("Save", tmp_path / "blobs.csv" / "work.gmm")
    clustered.window.close()
    clustered.settle()
    assert "cannot be written" in clustered.errors[0]
    assert clustered.window.isVisible()
    assert clustered.state.dirty


def test_a_missing_source_is_asked_for(clustered, tmp_path):
    work = saved(clustered, tmp_path / "work.gmm")
    moved = (tmp_path / "blobs.csv").rename(tmp_path / "moved.csv")
    clustered.answer("Locate it…", moved)
    clustered.open(work)
    assert "blobs.csv" in clustered.questions[0]
    assert clustered.state.shown.source.path == moved


def test_work_can_be_saved_after_its_source_has_gone(clustered, tmp_path):
    (tmp_path / "blobs.csv").unlink()
    assert load_document(saved(clustered, tmp_path / "work.gmm")).model.mixture.k == 3


def test_a_model_stays_usable_without_its_source(clustered, tmp_path):
    work = saved(clustered, tmp_path / "work.gmm")
    blobs(tmp_path / "blobs.csv", seed=5)
    clustered.open(work)
    assert "has changed" in clustered.questions[0]
    assert not clustered.state.inputs
    model = clustered.state.model
    clustered.open(blobs(tmp_path / "new.csv", seed=1))
    assert clustered.state.shown.model.mixture is model.mixture


def test_an_export_never_replaces_an_input(clustered, tmp_path):
    content = (tmp_path / "blobs.csv").read_bytes()
    clustered.answer(tmp_path / "blobs.csv")
    clustered.trigger(clustered.state.kind.exports[0].title)
    assert "open inputs" in clustered.errors[0]
    assert (tmp_path / "blobs.csv").read_bytes() == content


CRASH = """
import os, sys
from pathlib import Path
from gmmstudio.workflow.document.gmmfile import load_document
from gmmstudio.workflow.document.recovery import RecoveryStore
store = RecoveryStore()
store.keep(load_document(Path(sys.argv[1])), None)
os._exit(0)
"""


def test_work_is_offered_after_a_crash_and_is_still_unsaved(clustered, tmp_path):
    clustered.controller.rename(1, "Precious")
    work = saved(clustered, tmp_path / "work.gmm")
    clustered.trigger("Close")
    subprocess.run([sys.executable, "-c", CRASH, work], check=True)
    clustered.answer("Recover")
    clustered.window.recovery.offer()
    clustered.settle()
    assert clustered.state.classes[0].name == "Precious"
    assert clustered.state.dirty


def test_a_copy_of_unsaved_work_is_kept_until_it_is_saved(clustered, tmp_path):
    home = log_path().parents[2]
    clustered.controller.rename(1, "Precious")
    clustered.wait_until(lambda: list(home.rglob("[!.]*.gmm")))
    assert load_document(next(home.rglob("[!.]*.gmm"))).model.classes[0].name == "Precious"
    saved(clustered, tmp_path / "work.gmm")
    clustered.window.recovery.keep_now()
    clustered.settle()
    assert not list(home.rglob("*.gmm"))


def test_an_unexpected_error_is_shown_logged_and_loses_nothing(clustered, qtbot):
    crash, shown = clustered.window.crash, clustered.state.shown
    crash.report = CrashDialog.report.__get__(crash)
    clustered.controller.jobs.run(Purpose(), lambda task: 1 / 0, print)
    clustered.settle()
    qtbot.mouseClick(crash.copy, Qt.MouseButton.LeftButton)
    assert "ZeroDivisionError" in QApplication.clipboard().text()
    assert "ZeroDivisionError" in log_path().read_text()
    assert clustered.state.shown is shown


def test_apply_to_folder_labels_each_file_and_reports_the_bad_one(clustered, qtbot, tmp_path):
    blobs(tmp_path / "in" / "good.csv", seed=1)
    blobs(tmp_path / "in" / "wrong.csv", columns="x,y")
    clustered.trigger("Apply to folder")
    dialog = clustered.window.findChild(BatchDialog)
    clustered.answer(tmp_path / "in")
    qtbot.mouseClick(dialog.source.browse, Qt.MouseButton.LeftButton)
    qtbot.mouseClick(dialog.start, Qt.MouseButton.LeftButton)
    clustered.settle()
    with (tmp_path / "in results" / "good.clusters.csv").open() as file:
        assert len({row["cluster"] for row in csv.DictReader(file)}) == 3
    cells = dialog.table.model()
    assert [cells.index(row, 1).data().split(":")[0] for row in range(2)] == ["done", "failed"]


def test_a_batch_remembers_its_choices_and_says_what_it_kept_aside(clustered, tmp_path):
    (tmp_path / "in").mkdir()
    blobs(tmp_path / "in" / "a.csv", seed=1)
    clustered.trigger("Apply to folder")
    dialog = clustered.window.findChild(BatchDialog)
    dialog.source.edit.setText(str(tmp_path / "in"))
    dialog.out.edit.setText(str(tmp_path / "out"))
    list(dialog.exports.values())[1].click()
    ticks = [box.isChecked() for box in dialog.exports.values()]
    dialog.start.click()
    clustered.settle()
    dialog.reject()
    (tmp_path / "out" / "a.clusters.csv").write_text("my own notes")
    clustered.trigger("Apply to folder")
    dialog = clustered.window.findChildren(BatchDialog)[-1]
    assert (dialog.source.path, dialog.out.path) == (tmp_path / "in", tmp_path / "out")
    assert [box.isChecked() for box in dialog.exports.values()] == ticks
    dialog.start.click()
    clustered.settle()
    assert "Kept 1 changed file aside" in dialog.message.text()
    cells = dialog.table.model()
    assert "a.edited-1.clusters.csv" in cells.index(0, cells.columnCount() - 1).data()


def test_the_next_export_from_a_folder_goes_where_the_last_went(studio, tmp_path, monkeypatch):
    (out := tmp_path / "out").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(QFileDialog, "exec", lambda _: True)
        patch.setattr(QFileDialog, "selectedFiles", lambda _: [str(out / "a.csv")])
        ask_save_path(studio.window, "Export", tmp_path / "a.csv", "")
    monkeypatch.setattr(QFileDialog, "exec", lambda _: True)
    assert ask_save_path(studio.window, "Export", tmp_path / "b.csv", "") == out / "b.csv"
    assert ask_save_path(studio.window, "Save", tmp_path / "b.gmm", "") == tmp_path / "b.gmm"


def test_exporting_all_open_files_keeps_their_folders(studio, tmp_path, qtbot):
    for seed, name in enumerate(("monday/a.csv", "tuesday/b.csv")):
        (tmp_path / "in" / name).parent.mkdir(parents=True)
        blobs(tmp_path / "in" / name, seed=seed)
    studio.open(tmp_path / "in")
    studio.trigger("All open files")
    dialog = studio.window.findChild(BatchDialog)
    dialog.out.edit.setText(str(tmp_path / "out"))
    qtbot.mouseClick(dialog.start, Qt.MouseButton.LeftButton)
    studio.settle()
    written = {f"{path.parent.name}/{path.name}" for path in tmp_path.rglob("*.clusters.csv")}
    assert written == {"monday/a.clusters.csv", "tuesday/b.clusters.csv"}


def test_work_saved_before_a_refit_ends_has_settings_that_match_its_model(clustered, tmp_path):
    clustered.controller.set_setting("k", 2)
    clustered.settle()
    clustered.controller.set_setting("k", 5)
    document = load_document(saved(clustered, tmp_path / "work.gmm"))
    assert document.settings.k == document.model.mixture.k == 2
    assert clustered.state.dirty
