"""The table of vowels, and measuring each speaker within their own ranges."""

import csv

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import zscore

import gmmstudio
from gmmstudio.speech.labels.sound_classes import is_sibilant, vowels_among
from tests.speech.synthesis import RATE, run, save_with_tiers, tier_of

# Peterson and Barney's (1952) men, with the two higher formants of a uniform tube.
MAN = {"i": (270, 2290, 3010, 3600, 4500), "a": (730, 1090, 2440, 3500, 4500)}


def said(names, pitch, tract, start=0.0):
    """Vowels of 0.2 s with pauses between, and their labels."""
    parts, labels, rng = [], [], np.random.default_rng(0)
    for index, name in enumerate(names):
        sound = np.diff(np.floor(np.arange(RATE // 5 + 1) * pitch / RATE))
        sound, radius = lfilter([1], [1, -0.95], sound - sound.mean()), np.exp(-np.pi * 90 / RATE)
        for hertz in np.multiply(MAN[name], tract * rng.uniform(0.97, 1.03)):
            sound = lfilter(
                [1], [1, -2 * radius * np.cos(2 * np.pi * hertz / RATE), radius**2], sound
            )
        parts += [np.zeros(RATE // 5), 0.1 * sound / sound.std()]
        labels.append((start + 0.4 * index + 0.2, start + 0.4 * index + 0.4, name))
    samples = np.concatenate([*parts, np.zeros(RATE // 5)])
    return samples + rng.normal(0, 1e-4, len(samples)), labels


def vowels(path, *options):
    out = (path if path.is_dir() else path.parent) / "out"
    assert run("units", path, "-k", 3, "-o", out, "--export", "vowels", *options).exit_code == 0
    return list(csv.DictReader((out / "vowels.csv").read_text("utf-8-sig").splitlines()))


def column(rows, name, **wanted):
    return np.array([float(r[name]) for r in rows if wanted.items() <= r.items()])


def test_a_child_who_shares_a_file_with_a_man_keeps_her_formants_and_pitch(tmp_path):
    first, bobs = said("iaia", 100, 1.0)
    second, kims = said("iaia", 250, 1.48, len(first) / RATE)
    tiers = tier_of("Bob - phones", bobs), tier_of("Kim - phones", kims)
    rows = vowels(path := save_with_tiers(tmp_path / "a.wav", np.append(first, second), *tiers))
    for speaker, pitch, tract in (("Bob", 100, 1.0), ("Kim", 250, 1.48)):
        assert column(rows, "pitch", speaker=speaker) == pytest.approx([pitch] * 4, rel=0.01)
        for name in ("F2", "F2_20", "F2_80"):
            assert column(rows, name, speaker=speaker, phone="i") == pytest.approx(
                [2290 * tract] * 2, rel=0.06
            )
    assert set(column(vowels(path, "--formant-ceiling", 5200), "formant_ceiling")) == {5200}


def test_a_pitch_range_can_be_set(tmp_path):
    pitches, time = (60, 400, 700, 900), np.arange(RATE // 2) / RATE
    tones = [
        sum(np.sin(2 * np.pi * n * p * time) / n for n in range(1, 7000 // p)) for p in pitches
    ]
    tier = tier_of("phones", [(n / 2, n / 2 + 0.5, "a") for n in range(4)])
    path = save_with_tiers(tmp_path / "a.wav", 0.1 * np.concatenate(tones), tier)
    assert column(vowels(path, "--pitch-range", "50-1000"), "pitch") == pytest.approx(
        pitches, rel=0.01
    )
    with pytest.raises(gmmstudio.GmmStudioError, match="pitch range must rise"):
        gmmstudio.fit(path, pitch_range="600-75")


def test_references_are_measured_and_scores_span_a_speakers_files(tmp_path):
    for index, (speaker, names) in enumerate(
        [("ann", "iia"), ("ann", "aai"), ("bob", "ia"), ("bob", "ii")]
    ):
        samples, labels = said(names, 125, (1.15, 1.0)[speaker == "bob"] + index / 100)
        phones = tier_of("phones", [(0.15, 0.2, "t"), *labels])
        words = tier_of("words", [(0.15, labels[-1][1], names)])
        save_with_tiers(tmp_path / speaker / f"{index}.wav", samples, words, phones)
    rows = vowels(tmp_path)
    assert "".join(row["phone"] for row in rows) == "iiaaaiiaii"
    first = {"file": "ann/0.wav", "speaker": "ann", "word": "iia", "previous": "t", "next": ""}
    assert (first | {"start": "0.2", "end": "0.4", "labelled_by": "reference"}).items() <= rows[
        0
    ].items()
    for speaker in ("ann", "bob"):
        expected = zscore(column(rows, "F2", speaker=speaker), ddof=1)
        assert column(rows, "F2_lobanov", speaker=speaker) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("vowel", "other"),
    [
        ("AA1 ER0 iy ax-h", "Y V HH el eng S sil"),
        ("ɑ̃ ˈɛː y ø ai u1", "j ʃ t͡s ŋ ʔ i̯"),  # noqa: RUF001
        ("@ { 3: Q aI", "S N tS ?"),
        ("а ю ω ा अ", "й ж λ"),  # noqa: RUF001
    ],
)
def test_vowels_are_told_by_their_labels(vowel, other):
    kinds = vowels_among([*vowel.split(), *other.split()])
    assert [label for label, kind in kinds.items() if kind] == vowel.split()


def test_sibilants_are_told_in_many_scripts():
    assert all(map(is_sibilant, ["s", "ZH", "CH", "ʃ", "tʃ", "ш", "σ", "س", "स"]))  # noqa: RUF001
    assert not any(map(is_sibilant, ["t", "TH", "m", "л", "ب"]))
