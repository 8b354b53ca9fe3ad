"""Watch EM, and the classes as the feature space shows them."""

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from scipy.stats import multivariate_normal

from gmmstudio.support.bundled import resource
from gmmstudio.ui.panels import watch_bar
from tests.ui.files import stripes


def pixel(plot, x, y):
    return plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(x, y)))


@pytest.fixture
def geyser(studio, short_sweeps):
    studio.open(resource("samples", "faithful.csv"))
    return studio


def test_an_e_step_moves_only_the_colors_and_an_m_step_only_the_components(geyser):
    geyser.trigger("Watch EM")
    geyser.trigger("Next E or M step")
    space, caption = geyser.workspace.space, geyser.strip.likelihood.caption
    start, colors, points = (
        geyser.state.mixture,
        space.scene.coloring.colors,
        geyser.state.features.points,
    )
    assert caption.text().startswith("E step 1")
    geyser.trigger("Next E or M step")
    assert caption.text().startswith("M step 1")
    assert np.array_equal(space.scene.coloring.colors, colors)
    shares = np.array([multivariate_normal(m, start.covariances).pdf(points) for m in start.means])
    shares /= shares.sum(axis=0)
    expected = shares @ points / shares.sum(axis=1, keepdims=True)
    assert space.scene.request.mixture.means == pytest.approx(expected)
    geyser.trigger("Next E or M step")
    assert not np.array_equal(space.scene.coloring.colors, colors)


def test_the_points_replace_a_profile_plot_while_em_is_watched(geyser):
    workspace = geyser.workspace
    workspace.view.setCurrentText("Profiles")
    geyser.trigger("Watch EM")
    assert workspace.space.isVisible()
    geyser.strip.likelihood.watching.leave.trigger()
    geyser.settle()
    assert not workspace.space.isVisible()
    assert not workspace.figure.image.isNull()


def test_the_caption_tells_a_rerun_from_a_fit_as_the_sweep_made_it(geyser):
    caption = geyser.strip.likelihood.caption
    assert "fitted again from a rough start" in caption.text()
    geyser.controller.adopt(geyser.state.sweep_on_show.ranked()[-1])
    geyser.settle()
    assert "one fit of a sweep" in caption.text()


def test_em_goes_on_from_a_dragged_mean_and_its_fit_can_be_kept(geyser, qtbot, monkeypatch):
    geyser.controller.set_setting("covariance", "full")
    geyser.controller.set_setting("k", 2)
    geyser.settle()
    geyser.trigger("Watch EM")
    geyser.trigger("Pause or resume EM")
    plot = geyser.workspace.space.plot
    held, target = pixel(plot, *geyser.state.mixture.means[0]), pixel(plot, 3, 90)
    qtbot.mousePress(plot.viewport(), Qt.MouseButton.LeftButton, pos=held)
    for place in ((held + target) / 2, target):
        qtbot.wait(30)
        qtbot.mouseMove(plot.viewport(), place)
    qtbot.mouseRelease(plot.viewport(), Qt.MouseButton.LeftButton, pos=target)
    assert geyser.state.mixture.means[0] == pytest.approx([3, 90], rel=0.02)
    monkeypatch.setattr(watch_bar, "SLOWEST_MILLISECONDS", 1)
    monkeypatch.setattr(watch_bar, "QUICKEST_MILLISECONDS", 1)
    geyser.trigger("Pause or resume EM")
    geyser.wait_until(lambda: geyser.state.watched.converged)
    assert np.diff(geyser.state.watched.climb).min() > -1e-9
    geyser.strip.likelihood.watching.keep.trigger()
    geyser.settle()
    assert geyser.state.watched is None
    assert geyser.state.fit.log_likelihood == pytest.approx(-1130.26, abs=0.05)  # mclust's


@pytest.mark.parametrize("kind", ["image", "speech"])
def test_a_picture_and_a_recording_follow_the_steps_and_get_their_model_back(
    studio, tmp_path, kind
):
    sound = resource("samples", "austen-0880.flac")
    studio.open(stripes(tmp_path / "photo.png") if kind == "image" else sound)
    model = studio.state.model
    studio.trigger("Watch EM")
    for _ in range(3):
        studio.trigger("Next E or M step")
    assert studio.state.shown.model.mixture is studio.state.watched.assigned_by
    studio.strip.likelihood.watching.leave.trigger()
    studio.settle()
    assert studio.state.shown.model is model
    assert not studio.errors


def test_the_button_joins_the_peaks_in_one_step(geyser):
    assert "3 components, which form 2 peaks" in " ".join(geyser.state.notes)
    geyser.trigger("Join peaks")
    assert len(geyser.state.classes) == 2
    assert not geyser.command("Join peaks").isEnabled()
    geyser.trigger("Undo")
    assert len(geyser.state.classes) == 3


@pytest.mark.parametrize("columns", [2, 4])
def test_round_classes_look_round(studio, short_sweeps, tmp_path, columns):
    points = np.random.default_rng(0).normal(size=(300, columns))
    points[:, 0] += 20 * (np.arange(300) % 3)
    header = ",".join("abcd"[:columns])
    np.savetxt(tmp_path / "row.csv", points, "%.3f", ",", header=header, comments="")
    studio.open(tmp_path / "row.csv")
    plot = studio.workspace.space.plot
    rim = next(layer for layer in plot.drawing.layers if getattr(layer, "width", 0))
    places = np.array([pixel(plot, *each).toTuple() for each in zip(rim.xs, rim.ys, strict=True)])
    assert np.ptp(places[:, 0]) == pytest.approx(np.ptp(places[:, 1]), abs=2)
