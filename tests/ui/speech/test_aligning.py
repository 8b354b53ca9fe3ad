import csv

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox

from gmmstudio.speech.measures.vowels import lobanov
from gmmstudio.ui.files.batch_dialog import BatchDialog
from tests.speech.synthesis import RATE, WORDS, save_transcribed, save_with_tiers, sentence, tier_of
from tests.ui.speech.gestures import LEFT, drag, finish_playing


def tick_align(studio):
    boxes = studio.workspace.options.findChildren(QCheckBox)
    next(box for box in boxes if box.text() == "Align the transcripts").click()
    studio.settle()


@pytest.fixture
def aligning(studio, heard, tmp_path):
    for seed in range(4):
        save_transcribed(tmp_path / "in" / ("ann", "bob")[seed % 2] / f"{seed}.wav", seed, 10)
    lab = tmp_path / "in" / "bob" / "3.lab"
    lab.write_text(" ".join(["ususu", *lab.read_text().split()[1:]]))
    studio.open(tmp_path / "in")
    tick_align(studio)
    return studio


def test_review_the_words_choose_a_dictionary_and_see_each_speakers_vowels(
    aligning, heard, qtbot, tmp_path
):
    workspace = aligning.workspace
    assert workspace.caption(aligning.state.source).startswith("ann, ")
    aligning.strip.reveal("Words")
    aligning.settle()
    table = workspace.words.table
    qtbot.mouseClick(
        table.viewport(), LEFT, pos=table.visualRect(table.model().index(0, 0)).center()
    )
    assert len(finish_playing(aligning, heard))
    assert aligning.state.source.path.name == "3.wav"
    assert workspace.timeline.cursor_time < sentence(3)[1][0][1]

    (path := tmp_path / "a.dict").write_text("\n".join(f"{w} {' '.join(w.upper())}" for w in WORDS))
    aligning.answer(path)
    qtbot.keyClick(workspace.rows.dictionary, Qt.Key.Key_Down)
    aligning.settle()
    assert workspace.rows.dictionary.currentText() == "a.dict"
    assert any("lacks 1 word" in note for note in aligning.state.notes)
    aligning.strip.reveal("Vowels")
    aligning.settle()
    chart = workspace.vowels
    assert {group.name.upper() for group in chart.groups} == set("AEIU")
    chart.speaker.setCurrentText("ann")
    expected = sum(c != "s" for seed in (0, 2) for *_, word in sentence(seed, 10)[1] for c in word)
    assert sum(len(group.rows) for group in chart.groups) == expected
    tick_align(aligning)
    assert workspace.timeline.content.words is None
    assert not aligning.errors


def test_a_dragged_boundary_takes_its_word_along(aligning, qtbot):
    timeline = aligning.workspace.timeline
    start = timeline.content.words.entries[1].start
    timeline.show_span(0, 1)
    drag(aligning, qtbot, "classes", start, start - 0.03, start - 0.06)
    aligning.settle()
    assert timeline.content.words.entries[1].start == pytest.approx(start - 0.06, abs=0.005)
    aligning.trigger("Undo")
    assert timeline.content.words.entries[1].start == start


def test_tiers_are_named_in_full_and_chosen_and_tracks_are_drawn(studio, heard, qtbot, tmp_path):
    (first, anns), (second, bobs) = sentence(1, 10), sentence(2, 10)
    middle, names = len(first) / RATE, ("Speaker One", "Speaker Two")
    spans = (0, middle), (middle, middle + len(second) / RATE)
    texts = (" ".join(word[2] for word in own) for own in (anns, bobs))
    tiers = [
        tier_of(name, [(*span, text)]) for name, span, text in zip(names, spans, texts, strict=True)
    ]
    studio.open(save_with_tiers(tmp_path / "a.wav", np.append(first, second), *tiers))
    workspace, timeline = studio.workspace, studio.workspace.timeline
    assert [text for _, text in timeline.getAxis("left")._tickLevels[0]][-2:] == [*names]
    studio.trigger("Speaker One")
    assert [tier.name for tier in timeline.content.tiers] == ["Speaker Two"]

    def red_pixels():
        image = timeline.viewport().grab().toImage()
        pixels = np.array(image.constBits()).reshape(image.height(), -1, 4)
        return np.count_nonzero((pixels[..., :3] == (0x2A, 0x40, 0xE8)).all(axis=2))

    assert red_pixels() > 20
    qtbot.keyClicks(workspace.rows.pitch_range, "200-400\r")
    studio.settle()
    assert timeline.content.contours.voices[0][1][1:] == (200, 400)
    studio.trigger("Formants and pitch")
    assert red_pixels() == 0

    tick_align(studio)
    studio.trigger("Next channel or speaker")
    assert workspace.next_track.iconText() == "Speaker Two, 2 of 2"
    assert [e.text for e in timeline.content.words.entries if e.text] == [w[2] for w in bobs]


def test_an_aligner_shows_only_what_serves_it_and_the_vowels_have_room(aligning):
    aligning.window.resize(1440, 900)
    aligning.trigger("Advanced settings")
    aligning.trigger("Reset layout")
    assert "Choose K" not in aligning.strip.panels
    form = aligning.window.desk.settings.fit_form
    assert [box for box in form.findChildren(QComboBox) if box.isVisible()] == []
    assert min(each.number for each in aligning.state.classes) == 1
    aligning.strip.reveal("Vowels")
    aligning.settle()
    chart = aligning.workspace.vowels
    assert 250 < chart.plot.height() > chart.plot.width() / 2.5
    assert chart.means.model().rowCount() == len({group.color for group in chart.groups}) == 4
    tick_align(aligning)
    assert "Words" not in aligning.strip.panels


def test_a_recording_without_a_transcript_gives_no_guessed_vowels(aligning, tmp_path):
    (tmp_path / "in" / "ann" / "0.lab").unlink()
    aligning.trigger("Fit")
    aligning.trigger("All open files")
    aligning.window.findChild(BatchDialog).start.click()
    aligning.settle()
    with (tmp_path / "in results" / "vowels.csv").open(encoding="utf-8-sig") as file:
        files = {row["file"] for row in csv.DictReader(file)}
    assert files == {"ann/2.wav", "bob/1.wav", "bob/3.wav"}


def test_two_vowels_of_a_speaker_have_no_lobanov_scores():
    scores = lobanov(np.array([[1.0], [2], [1], [2], [3]]), list("aabbb"))
    np.testing.assert_array_equal(scores.ravel(), [np.nan, np.nan, -1, 0, 1])
