import csv
import wave
from contextlib import suppress

import numpy as np
import parselmouth
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from parselmouth.praat import call
from scipy.stats import entropy
from sklearn.metrics import mutual_info_score

from gmmstudio.model.classes import renamed
from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.audio.sound import join_examples, write_wav
from gmmstudio.speech.kind import KIND
from gmmstudio.speech.labels.phones import phone_tiers
from gmmstudio.speech.labels.references import reference_tiers
from gmmstudio.speech.labels.scores import Agreement, named_for_phones
from gmmstudio.speech.labels.textgrid import parse_textgrid, textgrid_text
from gmmstudio.speech.labels.tiers import Annotation, Tier
from gmmstudio.speech.units.inventory import take_inventory
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import UNWATCHED
from tests.speech.synthesis import RATE, label, save, utterance

QUICK = settings(max_examples=80, derandomize=True, deadline=None, database=None)
PHONES = (
    Annotation(-0.5, 6.25e-05, ""),
    Annotation(6.25e-05, 0.5, " ʒ "),
    Annotation(0.5, 1, 'item [2] "x"\n! 3'),
)
TIERS = (
    Tier("marks", -0.5, 1, (Annotation(0.25, 0.25, 'say "hi"'),), has_points=True),
    Tier("phones", -0.5, 1, PHONES),
)


@pytest.fixture
def recording(tmp_path):
    return Recording.open(save(tmp_path / "a.wav", utterance()[0][:RATE]))


def praat_grid():
    """`TIERS`, made by Praat itself."""
    grid = call("Create TextGrid", -0.5, 1, "marks phones", "marks")
    call(grid, "Insert point", 1, 0.25, 'say "hi"')
    for number, entry in enumerate(PHONES[1:], start=2):
        call(grid, "Insert boundary", 2, entry.start)
        call(grid, "Set interval text", 2, number, entry.text)
    return grid


def praat_intervals(grid, tier):
    queries = ("Get start time of interval", "Get end time of interval", "Get label of interval")
    count = call(grid, "Get number of intervals", tier)
    return [tuple(call(grid, query, tier, n + 1) for query in queries) for n in range(count)]


def export(name, labelled, folder):
    chosen = next(each for each in KIND.exports if each.name == name)
    path = folder / f"out{chosen.suffix(labelled)}"
    chosen.write(labelled, path, UNWATCHED)
    return path


@pytest.mark.parametrize("form", ["text file", "short text file", "chronological text file"])
@pytest.mark.parametrize("encoding", [None, "utf-8", "utf-8-sig", "utf-16"])
def test_praats_textgrids_are_read_exactly(recording, form, encoding):
    path = recording.path.with_suffix(".TextGrid")
    call(praat_grid(), f"Save as {form}", str(path))
    if encoding:
        path.write_text(path.read_text("utf-16"), encoding, newline="\r\n")
    assert reference_tiers(recording) == TIERS
    assert phone_tiers(TIERS) == TIERS[1:]


@QUICK
@given(st.lists(st.text(st.characters(exclude_characters="\r")), min_size=1, max_size=4))
def test_any_label_survives_writing_and_reading(texts):
    entries = tuple(Annotation(n, n + 1, text) for n, text in enumerate(texts))
    tier = Tier(texts[0], 0, len(texts), entries)
    assert parse_textgrid(textgrid_text([tier], tier.end)) == (tier,)


@QUICK
@given(st.integers(0, 700), st.integers(0, 30), st.text('"0123456789-e.=\n x', max_size=6))
def test_a_mangled_textgrid_is_read_or_refused(position, length, text):
    whole = textgrid_text(TIERS, 1)
    with suppress(ValueError):
        tiers = parse_textgrid(whole[:position] + text + whole[position + length :])
        assert all(np.isfinite(tier.spans).all() for tier in tiers)


def test_a_binary_textgrid_is_read_exactly_and_refused_wherever_it_is_cut(recording):
    path, grid = recording.path.with_suffix(".TextGrid"), praat_grid()
    call(grid, "Save as binary file", str(path))
    assert reference_tiers(recording) == TIERS
    call(grid, "Set point text", 1, 1, "a\U0001df00b")  # a letter of two UTF-16 units
    call(grid, "Save as binary file", str(path))
    assert reference_tiers(recording)[0].entries[0].text == "a\U0001df00b"
    for length in range(12, len(whole := path.read_bytes())):
        with pytest.raises(ValueError, match="cut short"):
            parse_textgrid(whole[:length])


def test_a_latin_1_textgrid_is_read_as_praat_reads_it(recording):
    path, tier = recording.path.with_suffix(".TextGrid"), Tier("é", 0, 1, (Annotation(0, 1, "øð"),))
    path.write_text(textgrid_text([tier], 1), "latin-1")
    assert list(reference_tiers(recording)[0].entries) == [(0, 1, "øð")]
    assert praat_intervals(parselmouth.read(str(path)), 1) == [(0, 1, "øð")]


def test_a_cut_textgrid_is_named(recording):
    whole = textgrid_text(TIERS, 1)
    recording.path.with_suffix(".TextGrid").write_text(
        whole[: whole.index("intervals [3]")], "utf-8"
    )
    with pytest.raises(InputError, match=r"a\.TextGrid cannot be read: it is cut short"):
        reference_tiers(recording)


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".PHN", "1600 8000 sh\n8000 12000 iy\n"),
        (".txt", "0.1\t0.5\tsh\n\\\t100.0\t900.0\n0.5\t0.75\tiy"),
        (".txt", '0.1\t0.5\t"sh"\n0.5\t0.75\t"iy"\n'),
        (".txt", '"0.1"\t"0.5"\t"sh"\r\n"0.5"\t"0.75"\t"iy"\r\n'),
        (".lab", "1000000 5000000 sh -2412.5\n5000000 7500000 iy -20\n"),
        (".txt", "\ufeff0,500000\t0,750000\tiy\r\n\r\n0,100000\t0,500000\tsh\r\n"),
    ],
)
def test_timit_and_audacity_labels_become_a_tier_without_gaps(recording, suffix, text):
    recording.path.with_suffix(suffix).write_bytes(text.encode())
    (tier,) = reference_tiers(recording)
    assert tier.entries == ((0, 0.1, ""), (0.1, 0.5, "sh"), (0.5, 0.75, "iy"), (0.75, 1, ""))


def test_htks_auxiliary_labels_are_a_tier_and_only_its_first_alternative_counts(recording):
    lines = "0 2200000 ay ice", "2200000 3600000 s -2e1", "3600000 10000000 k -20 cream -7"
    recording.path.with_suffix(".lab").write_text("\n".join([*lines, "///", "0 9000000 x"]))
    phones, words = reference_tiers(recording)
    assert [entry.text for entry in phones.entries] == ["ay", "s", "k"]
    assert words.entries == ((0, 0.36, "ice"), (0.36, 1, "cream"))


def test_quotes_that_were_typed_into_some_labels_stay(recording):
    recording.path.with_suffix(".txt").write_text('0\t0.5\t"hi"\n0.5\t1\t"a\n')
    assert [entry.text for entry in reference_tiers(recording)[0].entries] == ['"hi"', '"a']


def test_overlapping_labels_and_points_get_tiers_of_their_own(recording):
    recording.path.with_suffix(".txt").write_text("0\t1\tword\n0.2\t0.4\tphone\n0.3\t0.3\tclick\n")
    texts = [[e.text for e in tier.entries if e.text] for tier in reference_tiers(recording)]
    assert texts == [["word"], ["phone"], ["click"]]


@pytest.mark.parametrize("line", ["0.1,0.5,sh", "0,1;0,5;sh", '"0.1","0.5","sh"'])
def test_labels_from_a_spreadsheet_are_not_passed_over_in_silence(recording, line):
    recording.path.with_suffix(".txt").write_text(line)
    with pytest.raises(InputError, match=r"line 1 .* with tabs between"):
        reference_tiers(recording)


def test_a_transcript_is_not_taken_for_labels(recording):
    recording.path.with_suffix(".txt").write_bytes("0 46797 She had your café.\n".encode("cp1252"))
    assert reference_tiers(recording) == ()


@pytest.mark.parametrize("count", [44_100, 44_101, 44_333])
def test_praat_opens_the_units_and_finds_the_reference_tiers_unchanged(model, tmp_path, count):
    path = save(tmp_path / "a.wav", utterance()[0][:count])
    call(praat_grid(), "Save as text file", str(path.with_suffix(".TextGrid")))
    named = renamed(model, 1, 'ɛ "long"')
    grid = parselmouth.read(str(export("textgrid", label(named, path)[0], tmp_path)))
    starts, ends, texts = zip(*praat_intervals(grid, 1), strict=True)
    assert (starts[0], ends[-1], grid.xmax) == (0, count / RATE, count / RATE)
    assert starts[1:] == ends[:-1]
    assert np.subtract(ends, starts).min() >= 0.005
    assert set(texts) == {each.name for each in named.classes}
    assert [call(grid, "Get tier name", n) for n in (1, 2, 3)] == ["units", "marks", "phones"]
    assert call(grid, "Get label of point", 2, 1) == 'say "hi"'
    assert praat_intervals(grid, 3) == list(PHONES)


def test_the_other_exports_agree_with_the_labels(model, tmp_path):
    path = save(tmp_path / "a.wav", np.pad(utterance()[0], (RATE, 0)))
    (labelled,) = label(renamed(model, 1, "=1+1"), path)
    labels = labelled.assignment.labels
    rows = list(csv.DictReader(export("csv", labelled, tmp_path).read_text().splitlines()))
    lengths = [round(100 * float(row["duration"])) for row in rows]
    np.testing.assert_array_equal(np.repeat([int(row["unit"]) for row in rows], lengths), labels)
    assert "'=1+1" in {row["name"] for row in rows}
    lines = export("audacity", labelled, tmp_path).read_text().splitlines()
    assert [float(line.split("\t")[1]) for line in lines] == [float(row["end"]) for row in rows]
    table = np.load(export("responsibilities", labelled, tmp_path))
    np.testing.assert_allclose(table.sum(axis=1), 1, atol=1e-5)
    assert (table.argmax(axis=1) + 1 == labels).mean() > 0.99
    features = np.load(export("features", labelled, tmp_path))
    assert features.shape == (len(labels), 39)
    assert np.isfinite(features).all()


def test_scores_match_a_worked_example():
    phones = "a" * 10 + "b" * 10 + "a" * 10
    units = [1] * 12 + [2] * 11 + [1] * 4 + [3] * 3  # one border 20 ms late, one 30, one spurious
    agreement = Agreement()
    entries = (Annotation(0, 0.1, "a"), Annotation(0.1, 0.2, "b"), Annotation(0.2, 0.3, "a"))
    agreement.add(Tier("phones", 0, 0.3, entries), np.arange(1, 31) / 100, np.array(units))
    assert agreement.boundary_f1 == pytest.approx(2 * 1 / (2 + 3))
    assert agreement.purity == pytest.approx((14 + 8 + 3) / 30)
    assert agreement.pnmi == pytest.approx(mutual_info_score([*phones], units) / entropy([2, 1]))


def test_units_named_for_phones_label_a_new_recording_with_phones(model, corpus, tmp_path):
    named = named_for_phones(model, take_inventory(label(model, *corpus)).agreement)
    samples, phones = utterance(7)
    path = export("textgrid", label(named, save(tmp_path / "new.wav", samples))[0], tmp_path)
    tier = parse_textgrid(path.read_text())[0]
    middles = np.array([(start + end) / 2 for start, end, _ in phones])
    assert [tier.entries[n].text for n in tier.index_at(middles)] == [name for *_, name in phones]


def test_a_units_examples_come_from_all_files_and_sound_like_it(model, corpus, tmp_path):
    found = take_inventory(label(model, *corpus))
    unit = next(n for n, phone in found.agreement.commonest_phones().items() if phone == "s")
    examples = found.examples(unit)
    assert {example.recording.path for example in examples[:3]} == set(corpus)
    write_wav(join_examples(examples, "mix", UNWATCHED), path := tmp_path / "s.wav")
    with wave.open(str(path)) as file:
        samples = np.frombuffer(file.readframes(10**6), np.int16)
    assert len(samples) / RATE == pytest.approx(sum(e.end - e.start + 0.3 for e in examples))
    power = np.abs(np.fft.rfft(samples)) ** 2
    assert power[len(power) // 2 :].sum() > power.sum() / 2  # mostly above 4 kHz
