"""Likelihood, Choose K, Feature space, parameters and anomalies."""

import csv
from operator import attrgetter
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from gmmstudio.support.drawing import Line, Text
from tests.ui.files import CENTERS, SIZES, blobs, tones


def drawn(panel, kind):
    return [layer for layer in panel.plot.drawing.layers if isinstance(layer, kind)]


def click_at(qtbot, plot, x, y):
    place = plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(x, y)))
    qtbot.mouseMove(plot.viewport(), place)
    qtbot.mouseClick(plot.viewport(), Qt.MouseButton.LeftButton, pos=place)


def test_each_restart_has_its_curve_and_the_slider_replays_the_main_view(clustered, qtbot):
    for path, value in {"k": 5, "covariance": "full", "restarts": 3}.items():
        clustered.controller.set_setting(path, value)
    clustered.settle()
    panel, fit = clustered.strip.likelihood, clustered.state.fit
    assert len(drawn(panel, Line)) == 3
    assert np.array_equal(drawn(panel, Line)[-1].ys, fit.trace.log_likelihoods)
    qtbot.keyClick(panel.replay.slider, Qt.Key.Key_Home)
    clustered.settle()
    assert clustered.state.shown.model.mixture is fit.trace.mixtures[0]
    assert clustered.state.classes == clustered.state.model.classes
    qtbot.keyClick(panel.replay.slider, Qt.Key.Key_End)
    clustered.settle()
    assert clustered.state.shown.model is clustered.state.model


def test_optimizers_run_from_one_start_and_each_can_be_stepped_through(clustered):
    clustered.trigger("Compare optimizers")
    panel = clustered.strip.likelihood
    starts = [curve.ys[0] for curve in drawn(panel, Line)]
    assert starts == pytest.approx([starts[0]] * len(panel.compared))
    panel.optimizers.setCurrentRow(list(panel.compared).index("adam"))
    panel.replay.slider.setValue(1)
    clustered.trigger("Next iteration")
    assert clustered.state.shown.model.mixture is panel.compared["adam"].mixture_at(2)
    panel.view.setCurrentIndex(2)
    assert drawn(panel, Line)[0].xs[-1] == pytest.approx(1000 * panel.compared["em"].seconds[-1])


def test_a_click_or_an_arrow_key_shows_a_model_of_the_sweep_with_no_refit(clustered, qtbot):
    clustered.trigger("Choose K")
    plot, sweep = clustered.strip.choose_k.plot, clustered.state.sweep.sweep
    click_at(qtbot, plot, 4, min(cell.bic for cell in sweep.cells if cell.k == 4))
    clustered.settle()
    *_, before, picked = sweep.curve(clustered.state.mixture.covariance_type)
    assert (picked.k, clustered.state.shown.model.mixture) == (4, picked.fit.mixture)
    color = clustered.state.classes[clustered.state.shown.assignment.labels[0] - 1].color
    qtbot.keyClick(plot, Qt.Key.Key_Left)
    clustered.settle()
    assert clustered.state.shown.model.mixture is before.fit.mixture
    number = clustered.state.shown.assignment.labels[0]
    assert next(c.color for c in clustered.state.classes if c.number == number) == color


def test_the_sentence_the_mark_the_row_and_the_result_follow_the_criterion(clustered):
    clustered.trigger("Choose K")
    panel = clustered.strip.choose_k
    for place, (criterion, title) in enumerate({"aic": "AIC", "icl": "ICL"}.items(), 1):
        panel.criterion.setCurrentIndex(place)
        clustered.settle()
        state = clustered.state
        best = min(
            filter(attrgetter("eligible"), state.sweep.sweep.cells), key=attrgetter(criterion)
        )
        (mark,) = drawn(panel, Text)
        assert (mark.x, mark.y) == pytest.approx((best.k, getattr(best, criterion)))
        assert panel.plot.viewRange()[1][0] < mark.y < panel.plot.viewRange()[1][1]
        assert state.fit.log_likelihood == pytest.approx(best.fit.log_likelihood)
        assert [row.row() for row in panel.fits.selectionModel().selectedRows()] == [0]
        for sentence in (panel.words.toPlainText(), state.notes[0]):
            assert sentence.startswith(f"{title} chooses K = {best.k},")


def test_names_outlive_a_look_at_a_smaller_k(clustered):
    for number, name in enumerate("abc", 1):
        clustered.controller.rename(number, name)
    one, _, _, four = clustered.state.sweep.sweep.curve("tied")
    for cell in (one, four):
        clustered.controller.adopt(cell)
        clustered.settle()
    assert {*"abc"} < {each.name for each in clustered.state.classes}
    assert "On show is your pick: K = 4" in clustered.state.notes[1]


def test_extending_a_sweep_keeps_its_models_and_can_be_undone(clustered):
    old = clustered.state.sweep.sweep
    top = max(cell.k for cell in old.cells)
    clustered.strip.choose_k.high.setValue(top + 1)
    clustered.trigger("Sweep K")
    new = clustered.state.sweep.sweep
    assert new.curve("tied")[-1].k == top + 1
    assert new.curve("tied")[2].bic <= old.curve("tied")[2].bic
    assert "K = 3" in clustered.strip.choose_k.words.toPlainText()
    clustered.trigger("Undo")
    assert clustered.state.sweep.sweep is old


def test_a_sweep_exports_as_a_table_and_as_figures(clustered, tmp_path):
    for title, name in (("scores", "s.csv"), ("plot (PNG)", "s.png"), ("plot (SVG)", "s.svg")):
        clustered.answer(tmp_path / name)
        clustered.trigger(f"Sweep {title}")
    with (tmp_path / "s.csv").open() as file:
        assert min(csv.DictReader(file), key=lambda row: float(row["bic"]))["k"] == "3"
    with Image.open(tmp_path / "s.png") as image:
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.1)
        assert image.getpixel((0, 0)) == (255, 255, 255, 255)
    words = {text.strip() for text in ElementTree.parse(tmp_path / "s.svg").getroot().itertext()}
    assert {"BIC", "on show", "lowest"} <= words


def test_the_fits_are_sorted_by_a_header_and_a_click_shows_one(clustered, qtbot):
    clustered.trigger("Choose K")
    fits, cells = clustered.strip.choose_k.fits, clustered.state.sweep.sweep.cells
    header, table = fits.horizontalHeader(), fits.model()
    assert table.index(0, 0).data() == "3"
    place = QPoint(header.sectionViewportPosition(3) + 12, 8)
    for _ in range(2):
        qtbot.mouseClick(header.viewport(), Qt.MouseButton.LeftButton, pos=place)
    shown = [float(table.index(row, 3).data()) for row in range(table.rowCount())]
    assert shown == pytest.approx(sorted((cell.bic for cell in cells), reverse=True), abs=0.06)
    fits.scrollToTop()
    place = fits.visualRect(table.index(0, 0)).center()
    qtbot.mouseClick(fits.viewport(), Qt.MouseButton.LeftButton, pos=place)
    clustered.settle()
    assert clustered.state.cell_on_show.bic == pytest.approx(max(cell.bic for cell in cells))


def test_each_plot_exports_with_its_legend(clustered, tmp_path):
    for title, legend in {
        "Feature space": "Class 3",
        "Likelihood plot": "The best start",
        "Profile plot": f"Class 1 ({SIZES[0]})",
        "Pairs plot": f"Class 1 ({SIZES[0]})",
    }.items():
        clustered.answer(path := tmp_path / f"{title}.svg")
        clustered.trigger(f"{title} (SVG)")
        assert legend in ElementTree.parse(path).getroot().itertext()


def lines_of(space):
    return [layer for layer in space.plot.drawing.layers if isinstance(layer, Line)]


def test_ellipses_lie_on_the_clusters_and_a_click_selects_the_points_class(clustered, qtbot):
    space = clustered.workspace.space
    space.across.setCurrentText("a")
    space.up.setCurrentText("b")
    clustered.settle()
    rims = [np.column_stack([o.xs, o.ys])[:-1] for o in lines_of(space)]
    for rim, center in zip(rims, CENTERS[:, :2], strict=True):
        assert np.linalg.norm(rim - center, axis=1) == pytest.approx(2, abs=0.6)
    row = SIZES[0] + 1
    click_at(qtbot, space.plot, *clustered.state.features.points[row, :2])
    clustered.settle()
    number = clustered.state.shown.assignment.labels[row]
    assert clustered.state.selected == (number,)
    assert clustered.window.desk.pointed.readout.responsibilities[number] == pytest.approx(1)


@pytest.mark.usefixtures("short_sweeps")
def test_one_feature_gives_a_histogram_under_the_components_curves(studio, tmp_path):
    studio.open(blobs(tmp_path / "one.csv", columns="a"))
    bars, total, *components = lines_of(studio.workspace.space)
    assert np.trapezoid(bars.ys, bars.xs) == pytest.approx(1)
    assert np.trapezoid(total.ys, total.xs) == pytest.approx(1, abs=0.01)
    assert [c.xs[c.ys.argmax()] for c in components] == pytest.approx([0, 12], abs=0.5)


def test_the_anomaly_slider_marks_that_share_of_the_rows(clustered, qtbot):
    assert not clustered.window.desk.anomalies.isVisible()
    clustered.trigger("Highlight anomalies")
    assert clustered.window.desk.anomalies.isVisible()
    qtbot.keyClick(clustered.window.desk.anomalies.slider, Qt.Key.Key_End)
    clustered.settle()
    state = clustered.state
    marked = state.shown.assignment.log_density <= state.anomaly_threshold
    assert marked.mean() == pytest.approx(0.2, abs=0.01)


def test_parameters_are_copied_and_points_are_drawn_in_the_tables_units(clustered, tmp_path):
    clustered.trigger("Copy parameters")
    rows = list(csv.DictReader(QApplication.clipboard().text().splitlines(), delimiter="\t"))
    assert [float(row["weight"]) for row in rows] == pytest.approx([0.5, 0.3, 0.2])
    clustered.answer(tmp_path / "drawn.csv")
    assert "Parameters" not in clustered.strip.panels
    clustered.trigger("Draw new points")
    assert clustered.strip.parameters.isVisible()
    clustered.strip.parameters.draw.click()
    clustered.settle()
    with (tmp_path / "drawn.csv").open() as file:
        drawn = [float(row["a"]) for row in csv.DictReader(file)]
    assert np.mean(drawn) == pytest.approx(0.3 * 12, abs=0.6)


def test_the_selected_class_stays_highlighted_after_an_edit(clustered):
    clustered.controller.select([2])
    clustered.controller.rename(2, "Middle")
    clustered.settle()
    rows = clustered.window.desk.classes.list.selectionModel().selectedRows(1)
    assert [row.data() for row in rows] == ["Middle"]


def test_large_panels_have_room_for_the_whole_explanation_of_a_sweep(clustered):
    clustered.trigger("Choose K")
    clustered.trigger("Large panels")
    words = clustered.strip.choose_k.words
    words.say("A line\n" * 4 + "The last")
    clustered.settle()
    assert words.verticalScrollBar().maximum() == 0


def test_advanced_settings_unfold_in_sight_and_the_current_file_stays_in_its_list(studio, tmp_path):
    studio.open(*(tones(tmp_path / f"{seed}.wav", seed) for seed in range(8)))
    desk = studio.window.desk
    studio.controller.set_current(7)
    studio.trigger("Advanced settings")
    studio.wait_until(lambda: desk.settings.folded.isVisible())
    QTest.qWait(50)
    assert desk.settings.folded.visibleRegion().boundingRect().height() > 200
    files = desk.inputs.gallery
    assert files.viewport().rect().contains(files.visualRect(files.currentIndex()))
