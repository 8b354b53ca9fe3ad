from pathlib import Path

import numpy as np
import parselmouth
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from parselmouth.praat import call

import gmmstudio
from gmmstudio.model.classes import merged, renamed
from gmmstudio.model.kind import Input
from gmmstudio.speech import marks as edits
from gmmstudio.speech.kind import KIND
from gmmstudio.speech.labels.textgrid import parse_textgrid
from gmmstudio.speech.labels.tiers import Annotation
from gmmstudio.speech.marks import Correction, Marks, Stretch
from gmmstudio.speech.units.teaching import retaught
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import UNWATCHED
from tests.speech.synthesis import inputs_of, label, save, utterance


def exported(model, source, marks):
    (assignment,) = KIND.assign(model, [Input(source, marks)], UNWATCHED)
    return assignment.tracks[0].unit_tier(model.classes)


def names_at(tier, phones):
    middles = np.array([(start + end) / 2 for start, end, _ in phones])
    return np.array([tier.entries[index].text for index in tier.index_at(middles)])


def test_each_edit_holds_in_the_export_and_leaves_the_rest(model, corpus):
    (labelled,) = label(model, corpus[0])
    old = list(labelled.assignment.tracks[0].unit_tier(labelled.model.classes).entries)
    moved, cut = old[3].end + 0.0123, old[10].start + 0.0456
    marks = edits.with_boundary_moved(None, old[3], old[4], moved)
    marks = edits.with_boundary_added(marks, old[10], cut)
    marks = edits.with_boundary_removed(marks, old[20]._replace(text=""), old[21]._replace(end=99))
    marks = edits.relabelled(marks, old[6], " ŋ ")
    expected = [*old[:20], Annotation(old[20].start, old[-1].end, old[21].text)]
    expected[10:11] = old[10]._replace(end=cut), old[10]._replace(start=cut)
    expected[3:5] = old[3]._replace(end=moved), old[4]._replace(start=moved)
    expected[6] = old[6]._replace(text="ŋ")
    assert list(exported(model, labelled.source, marks).entries) == expected


@pytest.fixture(scope="module")
def track(model, corpus):
    return label(model, corpus[0])[0].assignment.tracks[0]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.integers(0, 2000), st.integers(1, 700), st.sampled_from(["x", "u2", ""])),
        max_size=8,
    )
)
def test_the_last_mark_on_any_time_wins_and_intervals_stay_whole(model, track, strokes):
    marks, painted, shown = Marks(), np.full(2700, "", object), track
    for start, length, name in strokes:
        marks = edits.relabelled(marks, Annotation(start / 1e3, (start + length) / 1e3, ""), name)
        painted[start : start + length] = name
        shown = shown.corrected(marks, model.classes)
    marks.validate()
    found = shown.intervals
    assert (found.edges[0], found.edges[-1]) == (0, track.duration)
    assert np.diff(found.edges).min() > 0
    at = found.index_at((np.arange(2700) + 0.5) / 1e3)
    np.testing.assert_array_equal(found.corrected[at], painted != "")
    assert (np.array(found.names(model.classes))[at] == painted)[painted != ""].all()
    assert not found.corrected[found.least_certain()].any()
    assert shown.corrected(Marks(), model.classes) is track


def test_a_correction_leaves_no_sliver_of_a_unit_whose_edge_has_moved(model, track):
    start, end = track.intervals.edges[5:7]
    found = track.corrected(
        Marks(corrections=(Correction(start + 0.01, end - 0.01, "x"),)), model.classes
    ).intervals
    assert found.edges[4:8] == pytest.approx(
        np.add(track.intervals.edges[4:8], [0, 0.01, -0.01, 0])
    )


@pytest.mark.parametrize("is_shared", [False, True])
def test_two_corrections_name_a_phone_in_another_recording(model, corpus, tmp_path, is_shared):
    (first, *others), phones = inputs_of(corpus), utterance(0, 60, 0.92)[1]
    labels = label(model, corpus[0])[0].assignment.labels
    number = {name: int(labels[round(50 * (start + end))]) for start, end, name in phones}
    if is_shared:  # with a class that the user has named, which must keep its other phone
        model = merged(model, [number["i"], number["e"]])
        model = renamed(model, min(number["i"], number["e"]), "e")
    corrections = [Correction(*phone) for phone in phones if phone[2] == "i"][:2]
    inputs = [Input(first.source, Marks(corrections=tuple(corrections))), *others]
    taught = retaught(model, inputs, UNWATCHED)
    KIND.validate(taught)
    taught.mixture.validate()
    samples, phones = utterance(7)
    (new,) = inputs_of([save(tmp_path / "new.wav", samples)])
    before, after = (names_at(exported(each, new.source, None), phones) for each in (model, taught))
    is_i = np.array([name == "i" for *_, name in phones])
    assert (after[is_i] == "i").mean() > 0.8
    np.testing.assert_array_equal(after[~is_i], before[~is_i])


def test_a_textgrid_corrected_in_praat_holds_and_teaches_run_after_run(tmp_path):
    takes = [utterance(seed, 60) for seed in range(2)]
    for seed, (samples, _) in enumerate(takes):
        save(tmp_path / f"{seed}.wav", samples)

    def run(**options):
        model = gmmstudio.fit(tmp_path, 6, **options)
        model.apply(tmp_path, tmp_path, again=True)
        texts = (tmp_path / f"{seed}.units.TextGrid" for seed in range(2))
        return model.notes, [parse_textgrid(path.read_text())[0] for path in texts]

    first = run()[1]
    assert not run()[0]  # an untouched result is no correction
    grid = parselmouth.read(path := str(tmp_path / "0.units.TextGrid"))
    unit = names_at(first[0], [next(phone for phone in takes[0][1] if phone[2] == "s")])[0]
    # Other numbers than the fit would give, as when the corpus has grown since.
    names = {f"u{n}": f"u{n % 5 + 1}" for n in range(1, 6)} | {unit: "s", "sil": "sil"}
    for number, entry in enumerate(first[0].entries, start=1):
        call(grid, "Set interval text", 1, number, names[entry.text])
    call(grid, "Save as text file", path)
    for _ in range(2):
        notes, tiers = run()
        assert "read back for 0.wav" in notes[0]
        assert [e.text for e in tiers[0].entries] == [names[e.text] for e in first[0].entries]
        expected = [names[name] for name in names_at(first[1], takes[1][1])]
        assert names_at(tiers[1], takes[1][1]).tolist() == expected


def test_the_stretch_of_a_format_1_file_is_loaded():
    kept = Path(__file__).parents[1] / "workflow" / "kept" / "version-1" / "speech.gmm"
    (source,) = gmmstudio.load(kept).document.sources
    assert source.marks == Marks(Stretch(0.1, 2.9))


def test_overlapping_corrections_in_a_file_are_refused():
    with pytest.raises(InputError, match="order of time"):
        KIND.validate_marks(Marks(corrections=(Correction(0, 2, "a"), Correction(1, 3, "b"))))


def test_a_correction_counts_once_however_often_the_model_is_retaught(model, corpus):
    (item,), phones = inputs_of(corpus[:1]), utterance(0, 60, 0.92)[1]
    mistaken = next(Correction(start, end, "sil") for start, end, name in phones if name == "s")
    inputs = [Input(item.source, Marks(corrections=(mistaken,)))]
    once = retaught(renamed(model, 5, "hiss"), inputs, UNWATCHED)
    assert not np.allclose(once.mixture.means, model.mixture.means)
    np.testing.assert_allclose(retaught(once, inputs, UNWATCHED).mixture.means, once.mixture.means)
