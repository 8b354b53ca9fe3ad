"""The plots of a fit and of a sweep, and the K beside them, must read truly."""

from threading import Event

import numpy as np
import pytest
from msgspec.structs import replace
from PySide6.QtCore import Qt

from gmmstudio.image.kind import KIND
from gmmstudio.support.bundled import resource
from gmmstudio.support.drawing import Line, Rule
from gmmstudio.ui.panels.model_form import KControl
from tests.ui.files import blobs, stripes
from tests.ui.test_panels import click_at, drawn


def assert_ends_on_top(panel, fit):
    *others, best = (curve.ys for curve in drawn(panel, Line))
    assert best[-1] == pytest.approx(fit.log_likelihood / fit.size)
    assert others
    assert max(other[-1] for other in others) <= best[-1] + 1e-9


def test_starts_that_were_tried_on_samples_are_drawn_on_the_scale_of_all_rows(
    studio, short_sweeps, tmp_path
):
    rng = np.random.default_rng(0)
    points = 2 * rng.normal(size=(6, 3))[rng.integers(6, size=60_000)]
    path = tmp_path / "large.csv"
    np.savetxt(path, points + rng.normal(size=points.shape), "%.4f", ",", header="a,b,c")
    studio.window.opener.open([path])
    studio.wait_until(lambda: studio.workspace)
    for name, value in {"k": 6, "covariance": "full", "restarts": 6}.items():
        studio.controller.set_setting(name, value)
    studio.settle()
    panel, fit = studio.strip.likelihood, studio.state.fit
    assert np.diff(fit.trace.log_likelihoods).min() < -1e-3  # as scored, it drops with the rows
    assert all(np.diff(curve.ys).min() > -1e-9 for curve in drawn(panel, Line))
    assert_ends_on_top(panel, fit)
    *samples, last = (mark.text for mark in drawn(panel, Rule))
    assert (samples[0][:9], last) == ("Sample of", "All rows")
    assert drawn(panel, Rule)[-1].x == fit.trace.sampled_iterations
    assert "shifted" in panel.caption.text()
    studio.answer(tmp_path / "plot.svg")
    studio.trigger("Likelihood plot (SVG)")
    assert "All rows" in (tmp_path / "plot.svg").read_text()


def test_speech_has_a_mark_and_no_jump_where_the_covariances_change(studio):
    studio.open(resource("samples", "austen-0870.flac"))
    panel, fit = studio.strip.likelihood, studio.state.fit
    shared, own = drawn(panel, Rule)
    assert (shared.text, own.text) == ("One shared covariance", "A covariance each")
    step = round(own.x) - 1
    assert np.diff(fit.trace.log_likelihoods)[step] > 0.1
    (curve,) = drawn(panel, Line)
    assert np.diff(curve.ys)[step] == pytest.approx(0)
    assert curve.ys[-1] == pytest.approx(fit.log_likelihood / fit.size)


def test_a_start_that_scored_higher_but_was_ruled_out_is_not_drawn_as_a_rival(clustered):
    fit = clustered.state.fit
    collapsed = replace(fit.trace, log_likelihoods=fit.trace.log_likelihoods + 50)
    clustered.controller.update(fit=replace(fit, traces=(fit.trace, collapsed), best=0))
    panel = clustered.strip.likelihood
    assert drawn(panel, Line)[0].dashed
    assert "ruled out" in panel.caption.text()
    assert panel.plot.viewRange()[1][1] < collapsed.log_likelihoods[-1] - 40


def test_k_is_never_blank_during_the_first_sweep_of_a_table(studio, short_sweeps, tmp_path):
    seen = []

    def note(state):
        if studio.workspace:
            seen.append(studio.workspace.options.findChild(KControl).box.text())

    studio.window.opener.open([blobs(tmp_path / "blobs.csv")])
    studio.wait_until(lambda: note(studio.state) or studio.state.model)
    assert (seen[0], seen[-1]) == ("Finding…", "3")
    assert set(seen) <= {"Finding…", "1", "2", "3", "4"}


def test_a_point_of_the_sweep_gives_regions_that_the_slider_still_changes(studio, qtbot, tmp_path):
    studio.open(stripes(tmp_path / "photo.png"))
    panel, slider = studio.strip.choose_k, studio.workspace.choices.count
    panel.high.setValue(5)
    studio.trigger("Sweep K")
    cell = studio.state.sweep.sweep.curve("full")[3]
    click_at(qtbot, panel.plot, cell.k, cell.bic)
    studio.settle()
    assert studio.state.fit is cell.fit
    assert (slider.isVisible(), slider.value(), len(studio.state.classes)) == (True, 4, 4)
    qtbot.keyClick(slider, Qt.Key.Key_Left)
    studio.settle()
    assert len(np.unique(studio.state.shown.assignment.labels)) == 3


def test_k_is_that_of_the_classes_on_show_while_a_sweep_runs_ahead(clustered):
    sweep = clustered.state.sweep.sweep
    clustered.controller.update(live_sweep=sweep, live=sweep.curve("tied")[1].fit)
    clustered.settle()
    box = clustered.workspace.options.findChild(KControl).box
    assert (clustered.state.leader.k, box.text(), len(clustered.state.classes)) == (3, "2", 2)


def test_a_photo_is_on_show_while_its_features_wait_for_the_compiler(studio, tmp_path, monkeypatch):
    compiled, extract, waits = Event(), KIND.extract, []
    monkeypatch.setattr(KIND, "extract", lambda *a: waits.append(compiled.wait(20)) or extract(*a))
    studio.window.opener.open([stripes(tmp_path / "photo.png")])
    studio.wait_until(lambda: studio.workspace and studio.workspace.canvas._tiles)
    compiled.set()
    studio.settle()
    assert waits[0]
    assert studio.state.shown
