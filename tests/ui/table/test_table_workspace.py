"""The table workspace, through its widgets."""

from threading import Event

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtWidgets import QApplication, QLabel
from sklearn.metrics import adjusted_rand_score

from gmmstudio.state import modelling, saving
from gmmstudio.state.table import start_bootstrap
from gmmstudio.support.bundled import resource
from gmmstudio.support.task import UNWATCHED
from gmmstudio.ui.panels.feature_space import projection
from gmmstudio.workflow.document.gmmfile import load_document
from tests.ui.files import blobs

PENGUINS = resource("samples", "penguins.csv")
MEASUREMENTS = ("bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g")
ROWS = [[n % 2 * 20 + n / 7, (n * 7) % 11 + 0.5] for n in range(40)]


def cells(grid):
    model = grid.model()
    return [
        [model.index(row, column).data() for column in range(model.columnCount())]
        for row in range(model.rowCount())
    ]


def toggle(studio, qtbot, text):
    columns = studio.workspace.columns
    (item,) = columns.findItems(text, Qt.MatchFlag.MatchStartsWith)
    columns.setCurrentItem(item)
    qtbot.keyClick(columns, Qt.Key.Key_Space)
    QApplication.sendEvent(columns, QEvent(QEvent.Type.Leave))
    studio.settle()
    return item


@pytest.fixture
def book(tmp_path):
    book = openpyxl.Workbook()
    for sheet, names in [(book.active, ["x", "y"]), (book.create_sheet("Later"), ["u", "v"])]:
        for row in [names, *ROWS, [None, 3.5]]:
            sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_columns_are_ticked_and_groups_compared(studio, qtbot, short_sweeps):
    studio.open(PENGUINS)
    workspace = studio.workspace
    assert studio.state.model.recipe.names == MEASUREMENTS
    rows = cells(workspace.rows)
    assert (len(rows), rows[3][:5]) == (344, ["4", "none", "", "", "Adelie"])

    labels, table = studio.state.shown.assignment.labels, pd.read_csv(PENGUINS)
    studio.trigger("Next coloring")
    studio.trigger("Next coloring")
    studio.settle()
    assert workspace.color_by.currentText() == workspace.compare.column.currentText() == "island"
    islands, labels = table["island"][labels > 0], labels[labels > 0]
    assert f"{adjusted_rand_score(islands, labels):.3f}" in workspace.compare.agreement.text()
    expected = pd.crosstab(islands, labels).reset_index().astype(str).to_numpy().tolist()
    assert cells(workspace.compare.counts) == expected

    toggle(studio, qtbot, "body_mass_g")
    assert studio.state.model.recipe.names == MEASUREMENTS[:3]
    year = toggle(studio, qtbot, "year (codes")
    assert studio.state.model.recipe.names == (*MEASUREMENTS[:3], "year")
    studio.controller.undo()
    studio.settle()
    assert year.checkState() == Qt.CheckState.Unchecked
    assert not studio.errors


def test_a_range_of_ticks_starts_one_fit_and_no_column_is_plotted_against_itself(clustered, qtbot):
    columns, space = clustered.workspace.columns, clustered.workspace.space

    def tick(place, key=Qt.KeyboardModifier.NoModifier):
        box = columns.visualItemRect(columns.item(place))
        spot = QPoint(box.left() + 10, box.center().y())
        qtbot.mouseClick(columns.viewport(), Qt.MouseButton.LeftButton, key, spot)

    def names_after_the_pause():
        clustered.wait_until(lambda: not columns.pause.isActive())
        clustered.settle()
        return "".join(clustered.state.model.recipe.names)

    clustered.controller.set_setting("covariance", "tied")
    columns.pause.setInterval(50)
    clustered.trigger("Tick no columns")
    tick(1)
    assert names_after_the_pause() == "b"
    tick(0)
    assert names_after_the_pause() == "ab"
    assert (space.across.currentText(), space.up.currentText()) == ("b", "a")
    clustered.trigger("Tick no columns")
    steps = len(clustered.controller.undo_steps)
    tick(0)
    tick(2, Qt.KeyboardModifier.ShiftModifier)
    assert names_after_the_pause() == "abc"
    assert len(clustered.controller.undo_steps) == steps + 1


def test_a_column_teaches_the_classes_and_another_replaces_their_names(studio, short_sweeps):
    studio.open(PENGUINS)
    workspace = studio.workspace
    assert workspace.teach_by.isVisible()
    for column in ("species", "island"):
        workspace.teach_by.setCurrentText(column)
        studio.settle()
        counts = pd.read_csv(PENGUINS).dropna(subset="body_mass_g")[column].value_counts()
        assert [each.name for each in studio.state.classes] == sorted(counts.index)
        shown = [int(text.split()[0]) for text in cells(workspace.summary)[0][2:]]
        assert shown == counts.sort_index().tolist()
    workspace.compare.column.setCurrentText("island")
    studio.settle()
    assert "taught the classes" in workspace.compare.agreement.text()
    assert "Cross-validated error" in studio.window.desk.notes.text()
    assert workspace.rows.columnWidth(1) > workspace.fontMetrics().horizontalAdvance("Torgersen")
    workspace.teach_by.setCurrentIndex(0)
    studio.settle()
    assert studio.state.classes[0].name == "Class 1"
    assert not studio.errors


def test_what_was_computed_is_there_again_when_the_work_is_opened(clustered, tmp_path):
    controller, path = clustered.controller, tmp_path / "work.gmm"
    saving.save(controller, path, lambda: None, leaving=False)
    clustered.settle()
    start_bootstrap(controller, 19)
    controller.compare_optimizers()
    clustered.settle()
    before = clustered.state
    assert before.dirty
    saving.save(controller, path, lambda: None, leaving=False)
    clustered.settle()
    after, _ = saving.state_of(load_document(path), UNWATCHED)
    assert after.bootstrap.suits(after.model)
    assert after.bootstrap.table().rows == before.bootstrap.table().rows
    assert after.notes == before.notes != ()
    assert after.comparison["adam"].iterations == before.comparison["adam"].iterations
    entropies = [[c.relative_entropy for c in s.sweep_on_show.cells] for s in (before, after)]
    assert entropies[0] == entropies[1]
    assert any(entropies[1])


def test_a_bootstrap_is_stopped_reported_and_dropped_with_its_model(clustered, tmp_path):
    panel = clustered.workspace.bootstrap
    panel.count.setValue(9999)
    clustered.trigger("Bootstrap the classes", wait=False)
    assert panel.isVisible()
    assert not panel.tests.isVisible()
    clustered.wait_until(lambda: panel.found and panel.found.replicates >= 19)
    assert panel.start.iconText() == "Stop"
    assert "K = " not in panel.words.toPlainText()
    panel.start.trigger()
    clustered.settle()
    assert panel.found.replicates < 9999
    assert "K = 3 fits better than K = 2" in panel.words.toPlainText()
    clustered.controller.rename(1, "Large")
    clustered.answer(tmp_path / "report.html")
    clustered.trigger("Report (HTML)")
    assert "<td>Large</td><td>weight</td>" in (tmp_path / "report.html").read_text("utf-8")
    clustered.controller.merge([1, 2])
    clustered.settle()
    assert not cells(panel.intervals)


def test_tabs_and_settings_that_do_nothing_are_hidden(studio, short_sweeps):
    studio.open(PENGUINS)
    settings = studio.window.desk.settings
    settings.unfold.trigger()

    def in_sight():
        labels = (each for each in settings.folded.findChildren(QLabel) if each.isVisible())
        return [
            each.text() for each in sorted(labels, key=lambda e: e.mapTo(settings, QPoint()).y())
        ]

    assert in_sight().index("Covariance") < in_sight().index("Header row")
    assert "Outcomes" not in studio.strip.panels
    studio.controller.set_setting("columns", ("island", "sex", "species"))
    studio.settle()
    assert not {"Covariance", "Family", "Transform"} & {*in_sight()}
    assert studio.workspace.view.currentText() == "Profiles"
    studio.workspace.teach_by.setCurrentText("species")
    studio.settle()
    assert not {"Likelihood", "Choose K", "Bootstrap"} & {*studio.strip.panels}
    assert "Restarts" not in in_sight()
    studio.trigger("Undo")
    assert {"Likelihood", "Choose K", "Bootstrap"} <= {*studio.strip.panels}


def test_exports_that_would_be_empty_are_hidden_and_a_view_ends_with_its_work(clustered, tmp_path):
    rare = ("Outcomes (CSV)", "Covariates (CSV)", "Anomalies (CSV)", "Bootstrap (CSV)")

    def offered():
        return [text for text in rare if clustered.command(text).isVisible()]

    assert offered() == []
    clustered.workspace.columns.setCurrentRow(2)
    clustered.workspace.columns.use_as.setCurrentText("Outcome")
    clustered.trigger("Highlight anomalies")
    assert offered() == ["Outcomes (CSV)", "Anomalies (CSV)"]
    clustered.workspace.view.setCurrentText("Profiles")
    clustered.open(blobs(tmp_path / "other.csv", 1))
    assert (offered(), clustered.workspace.view.currentText()) == ([], "Points")


def test_the_profile_plot_takes_the_place_of_the_points(clustered):
    clustered.workspace.view.setCurrentText("Profiles")
    clustered.settle()
    image = clustered.workspace.figure.image
    across = range(image.width())
    colors = {image.pixelColor(x, y).name() for x in across for y in range(0, image.height(), 4)}
    assert {each.color for each in clustered.state.classes} <= colors


def test_another_sheet_is_read_and_saved_with_the_work(studio, qtbot, book, tmp_path, short_sweeps):
    studio.open(book)
    assert studio.state.model.recipe.names == ("x", "y")
    qtbot.keyClick(studio.workspace.reading.sheet, Qt.Key.Key_Down)
    studio.settle()
    assert studio.state.model.recipe.names == ("u", "v")
    labels = studio.state.shown.assignment.labels

    studio.answer(tmp_path / "work.gmm")
    studio.trigger("Save")
    studio.settle()
    studio.open(PENGUINS)
    studio.open(tmp_path / "work.gmm")
    assert studio.workspace.reading.sheet.currentText() == "Later"
    np.testing.assert_array_equal(studio.state.shown.assignment.labels, labels)
    assert not studio.errors


def test_a_cell_that_stops_the_fit_can_be_named_missing(studio, qtbot, tmp_path):
    path = tmp_path / "typed.csv"
    pd.DataFrame([*ROWS, ["lost", 2.5]], columns=["x", "y"]).to_csv(path, index=False)
    studio.open(path)
    assert "'lost' in data row 41" in studio.errors[0]
    field = studio.workspace.reading.missing
    qtbot.keyClicks(field, "lost")
    qtbot.keyClick(field, Qt.Key.Key_Return)
    studio.settle()
    assert studio.state.shown.assignment.labels[-1] > 0


def test_a_table_without_groups_offers_no_coloring_or_teaching(clustered):
    workspace = clustered.workspace
    boxes = (workspace.view, workspace.color_by, workspace.teach_by)
    assert [box.isVisible() for box in boxes] == [True, False, False]


def test_rows_with_gaps_are_drawn_before_the_engine_is_ready(
    studio, short_sweeps, tmp_path, monkeypatch
):
    table, compiled = pd.read_csv(blobs(path := tmp_path / "gaps.csv")), Event()
    table.loc[::7, "b"] = None
    table.to_csv(path, index=False)
    for module, name in ((modelling, "fit"), (projection, "impute")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, real=real: (compiled.wait(20), real(*a))[1])
    studio.window.opener.open([path])
    studio.wait_until(lambda: studio.workspace and studio.workspace.space.scene)
    first = studio.workspace.space.scene
    compiled.set()
    studio.settle()
    drawn = np.isfinite(first.drawing.clouds[0].positions).all(axis=1)
    assert (first.request.mixture, drawn.sum()) == (None, len(table))
    moved = studio.workspace.space.scene.projection.positions != first.projection.positions
    assert moved[::7].all()


def test_a_questionnaires_columns_take_their_roles(studio, qtbot, tmp_path):
    rng = np.random.default_rng(0)
    kinds = np.arange(200) % 2
    answers = np.where(rng.random((200, 5)) < 0.1 + 0.8 * kinds[:, None], "yes", "no")
    table = (
        pd.DataFrame(answers).add_prefix("q").assign(score=rng.normal(9 * kinds), w=1 + 2 * kinds)
    )
    table.to_csv(tmp_path / "survey.csv", index=False)
    studio.open(tmp_path / "survey.csv")
    workspace = studio.workspace
    for name, role in (("score", "Outcome"), ("w", "Weight")):
        (item,) = workspace.columns.findItems(name, Qt.MatchFlag.MatchStartsWith)
        workspace.columns.setCurrentItem(item)
        workspace.columns.use_as.setCurrentText(role)
        studio.settle()
        assert item.text() == f"{name} ({role.lower()})"
    toggle(studio, qtbot, "q4")
    assert studio.state.model.recipe.all_names == ("q0", "q1", "q2", "q3")
    assert studio.state.shares[1] == pytest.approx(0.75, abs=0.04)
    studio.strip.reveal("Outcomes")
    workspace.view.setCurrentText("Profiles")
    studio.settle()
    ((name, first, *_, p),) = cells(workspace.relations.outcomes)
    assert (name, round(float(first.split()[0])), p) == ("score", 9, "< 0.001")
    assert workspace.profiles.errors is not None
    assert not studio.errors
    workspace.columns.setCurrentRow(0)
    workspace.columns.use_as.setCurrentText("Measurement")
    assert studio.errors == ["Text can only be a category: q0."]
    assert workspace.columns.use_as.currentText() == "Category"


@pytest.fixture
def mixed(studio, short_sweeps, tmp_path):
    """Three measurements, and two columns of yes and no that are left out at first."""
    table = pd.read_csv(blobs(path := tmp_path / "mixed.csv"))
    table.assign(smokes=table.index % 2, drinks=table.index // 2 % 2).to_csv(path, index=False)
    studio.open(path)
    assert studio.state.model.recipe.all_names == ("a", "b", "c")
    return studio


def test_yes_and_no_is_ticked_as_a_category_also_after_another_column_got_a_role(mixed, qtbot):
    columns = mixed.workspace.columns
    columns.setCurrentRow(2)
    columns.use_as.setCurrentText("Outcome")
    assert toggle(mixed, qtbot, "smokes").text() == "smokes (category)"
    columns.use_as.setCurrentText("Measurement")
    toggle(mixed, qtbot, "drinks")
    recipe = mixed.state.model.recipe
    assert (recipe.names, recipe.all_names[3:]) == (("a", "b", "smokes"), ("drinks",))


def test_a_tick_and_then_a_role_both_hold_if_the_keyboard_gives_them_in_a_hurry(mixed, qtbot):
    columns = mixed.workspace.columns
    columns.setFocus()
    columns.setCurrentRow(3)
    qtbot.keyClick(columns, Qt.Key.Key_Space)
    columns.setCurrentRow(2)
    columns.use_as.setFocus()
    columns.use_as.setCurrentText("Covariate")
    mixed.wait_until(lambda: not columns.pause.isActive())
    mixed.settle()
    recipe = mixed.state.model.recipe
    assert (recipe.names, recipe.all_names[2:]) == (("a", "b"), ("smokes",))
    assert mixed.state.options.covariates == ("c",)
