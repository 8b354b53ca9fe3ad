import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QPointF, Qt

from gmmstudio.support.bundled import resource
from gmmstudio.ui.widgets.forms import NumberBox
from tests.speech.synthesis import PHONES, RATE, VOWELS, save, utterance
from tests.ui.speech.gestures import LEFT, color_at, drag, finish_playing, point


def revealed(studio, title):
    studio.strip.reveal(title)
    studio.settle()
    return studio.workspace.panels[title]


def phone_at_cursor(studio):
    time = studio.workspace.timeline.cursor_time
    return next(phone for phone in utterance(studio.state.current)[1] if time < phone[1])


def test_the_vowel_chart_has_the_vowels_in_their_places(speech, tmp_path):
    panel = revealed(speech, "Vowels")
    centers = {group.name: np.median(group.points, axis=0) for group in panel.groups}
    assert centers.keys() == VOWELS.keys()
    for name, (_, f1) in centers.items():
        assert f1 == pytest.approx(VOWELS[name][0], rel=0.15)
    box = panel.plot.getViewBox()
    i, a, u = (box.mapViewToScene(QPointF(*centers[name])) for name in "iau")
    assert i.x() < u.x()
    assert max(i.y(), u.y()) < a.y()
    speech.answer(path := tmp_path / "vowels.svg")
    speech.trigger("Vowel chart (SVG)")
    assert all(f">{text}<" in path.read_text("utf-8") for text in (*VOWELS, "F1 (Hz)"))


def test_one_folder_becomes_one_speaker_beside_the_vowel_chart(speech, qtbot):
    panel = revealed(speech, "Vowels")
    panel.speaker.setCurrentText("All, normalized (Lobanov)")
    assert "a speaker of its own" in panel.remark.text()
    qtbot.keyClick(panel.speaker_per, Qt.Key.Key_Down)
    speech.settle()
    assert "a speaker of its own" not in panel.remark.text()
    scores = np.vstack([group.points for group in panel.groups])
    qtbot.keyClick(panel.speaker, Qt.Key.Key_Up)
    hertz = np.vstack([group.points for group in panel.groups])
    assert panel.speaker.isVisible()
    assert scores == pytest.approx((hertz - hertz.mean(axis=0)) / hertz.std(axis=0, ddof=1))


def test_a_click_on_a_class_does_not_move_the_list(speech, qtbot):
    classes = speech.window.desk.classes.list
    size, item = classes.size(), classes.topLevelItem(1)
    place = classes.visualItemRect(item).center()
    qtbot.mouseClick(classes.viewport(), LEFT, pos=place)
    speech.settle()
    details = speech.workspace.details
    assert details.summary.text().startswith("Occurs")
    assert details.layout().minimumSize().height() <= details.height()
    assert (classes.size(), classes.itemAt(place)) == (size, item)


def test_a_formant_ceiling_changes_the_measurements_and_not_the_classes(speech, tmp_path):
    def exported_ceilings():
        speech.answer(path := tmp_path / "vowels.csv")
        speech.trigger("Vowels (CSV)")
        return set(pd.read_csv(path).formant_ceiling)

    speech.strip.choose_k.low.setValue(len(PHONES) - 1)
    speech.strip.choose_k.high.setValue(len(PHONES))
    speech.trigger("Sweep K")
    before, panel = speech.state, revealed(speech, "Vowels")
    points = panel.groups[0].points
    speech.workspace.advanced.findChild(NumberBox).setValue(4100)
    speech.settle()
    assert speech.state.model.mixture is before.model.mixture
    assert not np.array_equal(panel.groups[0].points, points)
    assert exported_ceilings() == {4100}
    speech.trigger("Previous K")
    assert exported_ceilings() == {4100}
    speech.trigger("Undo")
    speech.trigger("Undo")
    assert exported_ceilings() != {4100}


def test_a_half_typed_pitch_range_outlasts_a_fit_and_a_wrong_one_is_declined(speech, qtbot):
    box = speech.workspace.rows.pitch_range
    qtbot.keyClicks(box, "400-")
    speech.trigger("Fit")
    assert box.text() == "400-"
    qtbot.keyClicks(box, "100\r")
    assert (box.text(), speech.state.options.pitch_range) == ("", None)
    assert "as in 75-600" in speech.window.status.line.text()


def test_a_click_on_a_point_goes_to_its_file_and_plays_it(speech, heard, qtbot):
    panel = revealed(speech, "Intervals")
    panel.coloring.step()
    assert {group.name for group in panel.groups} == set(PHONES)
    group = next(group for group in panel.groups if group.name == "s")
    panel.plot.setRange(xRange=group.points[:, 0][[0, -1]], yRange=group.points[:, 1][[0, -1]])
    speech.settle()
    before = panel.plot.grab().toImage()
    place = panel.plot.getViewBox().mapViewToScene(QPointF(*group.points[-1]))
    qtbot.mouseClick(panel.plot.viewport(), LEFT, pos=panel.plot.mapFromScene(place))
    played = finish_playing(speech, heard)
    start, end, name = phone_at_cursor(speech)
    assert (speech.state.current, name) == (1, "s")
    assert len(played) / RATE == pytest.approx(end - start, abs=0.04)
    assert [group.name for group in panel.groups if group.chosen.mean() > 0.5] == ["s"]
    assert panel.plot.grab().toImage() != before


def test_a_key_steps_through_a_units_occurrences_in_all_files(speech, qtbot):
    speech.trigger("Name classes for phones")
    speech.workspace.details.select_silently(
        next(each.number for each in speech.state.classes if each.name == "a")
    )
    panel = revealed(speech, "Occurrences")
    expected = [(n, phone) for n in (0, 1) for phone in utterance(n)[1] if phone[2] == "a"]
    assert panel.summary.text() == f"{len(expected)} occurrences in 2 files"
    for place in expected:
        qtbot.keyClick(speech.workspace.timeline, Qt.Key.Key_N)
        speech.settle()
        speech.workspace.player.stop()
        assert (speech.state.current, phone_at_cursor(speech)) == place
    assert "of this file" in speech.workspace.class_details.summary.text()
    assert "of all files" in speech.workspace.class_details.summary.text()


def test_every_row_of_the_heat_map_has_room_for_its_name(speech, qtbot, tmp_path):
    speech.controller.set_setting("k", 20)
    panel = revealed(speech, "Phones")
    heat_map, names = panel.heat_map, [unit.name for unit in panel.heat_map.units]
    assert len(names) > 15
    assert heat_map.box.height() / len(heat_map.rows) >= panel.fontMetrics().ascent()
    heat_map.verticalScrollBar().setValue(len(names))
    qtbot.mouseClick(heat_map.viewport(), LEFT, pos=heat_map.box.toRect().bottomRight())
    assert speech.state.selected == (heat_map.units[-1].number,)
    speech.answer(path := tmp_path / "phones.svg")
    speech.trigger("Classes by phones (SVG)")
    assert all(f">{text}<" in path.read_text("utf-8") for text in (*names, *PHONES, "25 %"))


def test_the_cursor_reads_the_frequency_of_a_tone_in_each_range(studio, heard, qtbot, tmp_path):
    samples = utterance(0)[0]
    samples[RATE : 2 * RATE] = 0.2 * np.sin(2 * np.pi * 1500 * np.arange(RATE) / RATE)
    studio.open(save(tmp_path / "a.wav", samples))
    timeline, lifts = studio.workspace.timeline, np.arange(-80, 80)
    for choice in ("Up to 8 kHz", "Up to 2 kHz"):
        studio.trigger(choice)
        picture, middle = timeline.viewport().grab().toImage(), point(studio, 1.5, "picture")
        shades = np.array([picture.pixelColor(middle.x(), middle.y() + y).red() for y in lifts])
        middle.setY(middle.y() + round(lifts[shades <= shades.min() + 2].mean()))
        qtbot.wait(15)
        qtbot.mouseMove(timeline.viewport(), middle)
        hertz = float(studio.window.desk.pointed.readout.place.split()[-2])
        assert hertz == pytest.approx(1500, abs=60)
    drag(studio, qtbot, "waveform", 1.0, 1.2, 1.5)
    assert float(timeline.length.toPlainText().removesuffix(" ms")) == pytest.approx(500, abs=8)


def test_at_first_the_spectrogram_leaves_out_a_recordings_noise(studio, heard, tmp_path):
    samples, phones = utterance(0)
    noise = np.random.default_rng(0).normal(0, 0.005, len(samples))
    studio.open(save(tmp_path / "a.wav", samples + noise))
    pauses = [(start + end) / 2 for start, end, name in phones[:20] if name == "sil"]
    suited = np.mean([color_at(studio, time, "picture") for time in pauses])
    studio.trigger("Usual contrast")
    assert np.mean([color_at(studio, time, "picture") for time in pauses]) + 20 < suited
    assert suited > 230


def test_more_contrast_leaves_out_what_is_faint(studio, heard):
    studio.open(resource("samples", "austen-0880.flac"))
    shades = []
    for choice in ("Lowest contrast", "Usual contrast", "Highest contrast"):
        studio.trigger(choice)
        shades.append(sum(color_at(studio, time, "picture").sum() for time in (0.5, 1, 1.5)))
    assert shades[0] < shades[1] < shades[2]
