import wave

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt, qWarning
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from gmmstudio.speech.labels.textgrid import parse_textgrid
from gmmstudio.support.bundled import resource
from gmmstudio.ui.speech import player
from gmmstudio.ui.speech.timeline import clock
from tests.speech.synthesis import PHONES, RATE, save, save_labelled, utterance
from tests.ui.files import tones
from tests.ui.speech.gestures import LEFT, color_at, drag, finish_playing, point


def test_listen_to_a_unit_name_it_and_export(speech, heard, qtbot, tmp_path):
    samples, phones = utterance(0)
    start, end, _ = next(phone for phone in phones if phone[2] == "s")
    viewport = speech.workspace.timeline.viewport()
    qtbot.mouseClick(viewport, LEFT, pos=point(speech, (start + end) / 2, "classes"))
    played = finish_playing(speech, heard)
    assert len(played) / RATE == pytest.approx(end - start, abs=0.04)
    match = np.correlate(samples, played / np.linalg.norm(played)).argmax()
    assert match / RATE == pytest.approx(start, abs=0.02)

    (unit,) = speech.state.selected
    assert "median" in speech.workspace.class_details.summary.text()
    speech.trigger("Play examples")
    examples = finish_playing(speech, heard)
    speech.answer(path := tmp_path / "s.wav")
    speech.trigger("Save class's examples")
    with wave.open(str(path)) as file:
        assert len(examples) > RATE
        assert file.readframes(len(examples)) == examples.tobytes()

    speech.controller.rename(unit, "ʃ")
    speech.settle()
    speech.answer(path := tmp_path / "out.TextGrid")
    speech.trigger("Intervals for Praat")
    units, reference, _ = parse_textgrid(path.read_text("utf-8"))
    assert units.entries[units.index_at((start + end) / 2)].text == "ʃ"
    assert list(reference.entries) == phones


def test_selecting_a_unit_in_the_list_plays_its_examples(speech, heard):
    speech.controller.select([1])
    assert len(finish_playing(speech, heard)) > RATE
    heard.clear()
    speech.trigger("Play examples on selecting")
    speech.controller.select([2])
    assert len(finish_playing(speech, heard)) == 0


def test_space_plays_from_the_cursor_which_moves(speech, heard, qtbot):
    timeline = speech.workspace.timeline
    qtbot.mouseClick(timeline.viewport(), LEFT, pos=point(speech, 3.0, "picture"))
    qtbot.keyClick(timeline, Qt.Key.Key_Space)
    played = finish_playing(speech, heard)
    assert len(played) / RATE == pytest.approx(timeline.duration - 3, abs=0.02)
    assert timeline.cursor_time == pytest.approx(timeline.duration)
    assert timeline.span[1] == pytest.approx(timeline.duration)


def test_without_a_device_the_button_says_why(studio, monkeypatch, qtbot, tmp_path):
    monkeypatch.setattr(player, "open_sink", lambda parent: None)
    studio.open(save_labelled(tmp_path / "a.wav"))
    play = studio.command("Play")
    assert not play.isEnabled()
    assert "Playback is off" in play.toolTip()
    qtbot.mouseClick(studio.workspace.timeline.viewport(), LEFT, pos=point(studio, 1, "classes"))
    assert studio.state.selected


def test_a_selected_unit_stands_out(speech):
    intervals = speech.state.shown.assignment.tracks[0].intervals
    first, second = (intervals.edges[1:3] + intervals.edges[2:4]) / 2
    chosen = next(c for c in speech.state.classes if c.number == intervals.units[1])
    lanes = [(t, lane, 19) for t in (first, second) for lane in ("classes", "picture")]
    before = [color_at(speech, *place) for place in lanes]
    np.testing.assert_allclose(before[0], list(bytes.fromhex(chosen.color[1:])), atol=3)
    speech.controller.select([chosen.number])
    changed = [
        np.abs(color_at(speech, *p) - b).max() > 8 for p, b in zip(lanes, before, strict=True)
    ]
    assert changed == [False, True, True, False]


def test_zoom_drag_and_fit_on_the_stretch(speech, qtbot):
    timeline = speech.workspace.timeline
    viewport, at = timeline.viewport(), QPointF(point(speech, 2.0, "picture"))
    none = (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase)
    wheel = QWheelEvent(at, viewport.mapToGlobal(at), QPoint(), QPoint(0, 120), *none, False)
    QApplication.sendEvent(viewport, wheel)
    assert 0 < timeline.span[0] < 1
    drag(speech, qtbot, "waveform", 1.0, 1.5, 2.0, 3.0)
    assert timeline.selection == pytest.approx((1, 3), abs=0.01)
    whole = len(speech.state.features.points)
    speech.trigger("Fit on selection")
    assert len(speech.state.features.points) == pytest.approx(200, abs=2)
    speech.trigger("Fit on whole recording")
    assert len(speech.state.features.points) == whole


def test_references_are_scored_and_name_the_units_with_undo(speech):
    assert [tier.name for tier in speech.workspace.timeline.content.tiers] == ["labels"]
    speech.strip.reveal("Phones")
    speech.settle()
    assert float(speech.workspace.panels["Phones"].scores["PNMI"].text().split()[-1]) > 0.8
    before = speech.state.classes
    speech.trigger("Name classes for phones")
    assert {each.name for each in speech.state.classes} == set(PHONES)
    speech.trigger("Undo")
    assert speech.state.classes == before


def test_the_mfcc_picture_takes_the_spectrograms_place(speech):
    before = speech.workspace.timeline.viewport().grab().toImage()
    speech.trigger("MFCCs")
    assert speech.workspace.timeline.content.cepstra.shape[1] == 13
    assert speech.workspace.timeline.viewport().grab().toImage() != before
    speech.trigger("MFCCs")
    assert speech.workspace.timeline.viewport().grab().toImage() == before


def test_each_channel_is_shown_with_its_own_units(studio, heard, tmp_path):
    sides = [utterance(seed)[0][: 4 * RATE] for seed in (1, 2)]
    studio.open(save(tmp_path / "call.wav", np.column_stack(sides)))
    studio.controller.set_setting("channel", "each")
    studio.settle()
    studio.trigger("Next channel")
    content = studio.workspace.timeline.content
    np.testing.assert_allclose(content.sound.samples, sides[1], atol=1e-3)
    assert content.units.track is studio.state.shown.assignment.tracks[1]


def test_an_empty_file_among_others_is_named(studio, heard, tmp_path):
    studio.open(save_labelled(tmp_path / "a.wav"), save(tmp_path / "b.wav", []))
    assert "b.wav: is empty" in studio.errors[0]
    assert studio.workspace.timeline.content.units is not None


def test_times_read_as_on_a_clock():
    times = [0, 2.5, 60, 722.25, 3605]
    assert list(map(clock, times)) == ["0 s", "2.5 s", "1:00", "12:02.25", "1:00:05"]


def test_stepping_through_a_sweep_counts_units_and_leaves_the_covariance_open(speech):
    panel = speech.strip.choose_k
    panel.low.setValue(len(PHONES) - 1)
    panel.high.setValue(len(PHONES) + 1)
    speech.trigger("Sweep K")
    chosen = speech.state.sweep.sweep.best().k
    assert speech.state.mixture.k == chosen
    speech.trigger("Previous K")
    assert speech.state.mixture.k == max(chosen - 1, len(PHONES) - 1)
    speech.trigger("Fit")
    assert speech.state.model.mixture.covariance_type == "full"


def test_frames_show_more_doubt_alone_than_among_their_neighbors(studio):
    studio.open(resource("samples", "austen-0870.flac"))
    (track,) = studio.state.shown.assignment.tracks
    shares = track.alone[1]
    assert (shares[:, 0] < 0.9).mean() > 2 * (track.confidence < 0.9).mean()
    assert np.median(shares.sum(axis=1)) == pytest.approx(1, abs=0.01)


def test_settings_that_baum_welch_does_not_read_are_hidden(speech):
    form = speech.window.desk.settings.fit_form
    (movement,) = (box for box in form.children() if box.property("accessibleName") == "Movement")
    assert movement.isHidden()
    speech.controller.set_setting("sequence", False)
    speech.settle()
    assert not movement.isHidden()


def test_no_python_handler_hears_qt_while_its_audio_library_loads(monkeypatch, qtlog):
    """The handler would wait for the GIL inside the system's loader, which can deadlock."""
    monkeypatch.setattr(player, "multimedia", lambda: qWarning("while loading"))
    assert player.load_backend() == ""
    qWarning("afterward")
    assert [record.message for record in qtlog.records] == ["afterward"]


def test_opening_builds_no_plot_for_a_panel_that_is_out_of_sight(studio, tmp_path):
    studio.open(tones(tmp_path / "tones.wav"))
    assert studio.workspace.vowels.layout() is None
    studio.strip.reveal("Vowels")
    studio.settle()
    assert studio.workspace.vowels.plot.isVisible()
