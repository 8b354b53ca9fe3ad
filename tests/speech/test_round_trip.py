"""TextGrids that go through Praat itself, and come back."""

import shutil

import parselmouth
import pytest
from parselmouth.praat import call

import gmmstudio
from gmmstudio.model.classes import renamed
from gmmstudio.model.kind import Input, Labelled
from gmmstudio.speech import marks as edits
from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.kind import KIND
from gmmstudio.speech.labels.exports import write_textgrid
from gmmstudio.speech.labels.round_trip import read_back
from gmmstudio.speech.marks import Correction, ReadBack
from gmmstudio.support.task import UNWATCHED
from tests.speech.synthesis import save_labelled, save_transcribed, tiers_in


@pytest.fixture
def source(tmp_path):
    return Recording.open(save_labelled(tmp_path / "a.wav"))


def export(model, source, marks=None):
    (assignment,) = KIND.assign(model, [Input(source, marks)], UNWATCHED)
    path = source.path.with_suffix(".units.TextGrid")
    write_textgrid(Labelled(model, source, assignment), path, UNWATCHED)
    return tiers_in(path)


def in_praat(source, *commands):
    grid = parselmouth.read(path := str(source.path.with_suffix(".units.TextGrid")))
    for command in commands:
        call(grid, *command)
    call(grid, "Save as text file", path)


def test_only_the_edited_interval_is_held_export_after_export(model, source):
    before = [entry.text for entry in export(model, source)["units"].entries]
    in_praat(source, ("Set interval text", 1, 3, "ŋ"))
    for name in ("first", "second"):
        unit = next(each for each in model.classes if each.name == before[2])
        expected = [name if text == unit.name else text for text in before]
        expected[2] = "ŋ"
        assert [
            e.text for e in export(renamed(model, unit.number, name), source)["units"].entries
        ] == expected


def test_an_untouched_file_is_no_correction_when_copied_renamed_or_saved_again(
    model, source, tmp_path
):
    entry = export(model, source)["units"].entries[2]
    export(model, source, edits.relabelled(None, entry, "window"))
    copy = Recording.open(save_labelled(tmp_path / "elsewhere" / "b.wav"))
    shutil.copy(tmp_path / "a.units.TextGrid", tmp_path / "elsewhere" / "b.units.TextGrid")
    assert read_back(copy) == ReadBack()
    in_praat(copy)
    assert read_back(copy) == ReadBack()


def test_the_later_of_two_edits_wins_wherever_it_was_made(model, source):
    entries = export(model, source)["units"].entries
    marks = edits.relabelled(edits.relabelled(None, entries[2], "window"), entries[5], "kept")
    export(model, source, marks)
    in_praat(source, ("Set interval text", 1, 3, "praat"))
    assert export(model, source, marks)["units"].entries[2].text == "praat"
    assert export(model, source)["units"].entries[5].text == "kept"  # as from the command line
    marks = edits.relabelled(marks, entries[2], "again")
    marks = edits.overruling(marks, read_back(source), Correction(*entries[2]))
    assert export(model, source, marks)["units"].entries[2].text == "again"
    in_praat(source, ("Set interval text", 1, 3, "last"))
    assert export(model, source, marks)["units"].entries[2].text == "last"


def test_tiers_that_were_added_or_changed_in_praat_stay(model, source):
    export(model, source)
    tones = ("Insert point tier", 1, "tones"), ("Insert point", 1, 0.5, "H*")
    in_praat(source, ("Set interval text", 2, 2, "mine"), *tones)
    for _ in range(2):
        tiers = export(model, source)
        assert list(tiers) == ["units", "tones", "labels", "checksums"]
        assert tiers["tones"].entries == ((0.5, 0.5, "H*"),)
        assert tiers["labels"].entries[1].text == "mine"


def test_a_word_that_was_corrected_in_praat_stays(tmp_path):
    save_transcribed(path := tmp_path / "a.wav", 0, 14)
    model, source = gmmstudio.fit(path, align=True).document.model, Recording.open(path)
    before = [entry.text for entry in export(model, source)["words"].entries]
    in_praat(source, ("Set interval text", 2, 2, before[1].upper()))
    for _ in range(2):
        tiers = export(model, source)
        assert list(tiers) == ["units", "words", "checksums"]
        assert [entry.text for entry in tiers["words"].entries] == [
            "",
            before[1].upper(),
            *before[2:],
        ]
    assert not read_back(source).edited
