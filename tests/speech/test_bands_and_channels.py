"""Sound above the band of speech, and microphones that hear each other's speakers."""

import wave

import numpy as np
import pytest

import gmmstudio
from gmmstudio.speech.options import SpeechOptions
from tests.speech.synthesis import RATE, fit, label, phone, save, utterance


def save_at(path, samples, rate):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    return path


@pytest.mark.parametrize(
    ("rate", "notes"), [(44_100, (3e3, 9e3, 13e3)), (250_000, (30e3, 55e3, 90e3))]
)
def test_birdsong_and_ultrasound_get_a_unit_for_each_note(tmp_path, rate, notes):
    time = np.arange(round(0.12 * rate)) / rate
    calls = [0.3 * np.sin(2 * np.pi * hertz * time) for hertz in notes * 4]
    song = np.concatenate([np.pad(each, round(0.14 * rate)) for each in calls])
    path = save_at(
        tmp_path / "a.wav", song + np.random.default_rng(0).normal(0, 1e-3, len(song)), rate
    )
    model = gmmstudio.fit(path, 4)
    assert "The sound lies high" in model.notes[0]
    model.save(tmp_path / "m.gmm")
    labels = gmmstudio.load(tmp_path / "m.gmm").label(path).labels
    heard = labels[20::40].reshape(4, 3)
    assert (heard == heard[0]).all()
    assert len({*heard[0], labels[0]}) == 4


def test_hissing_fricatives_do_not_widen_the_band_of_speech(tmp_path):
    samples, phones = utterance(count=60)
    fast, rng = np.fft.irfft(np.fft.rfft(samples), 3 * len(samples)) * 3, np.random.default_rng(0)
    for start, end in ((round(48e3 * a), round(48e3 * b)) for a, b, name in phones if name == "s"):
        fast[start:end] += np.diff(rng.normal(0, 0.03, end - start + 1))
    assert fit([save_at(tmp_path / "a.wav", fast, 48_000)], 6).model.recipe.rate == RATE


@pytest.mark.parametrize("leak", [0.0, 0.2])
def test_each_channel_has_only_its_own_speaker_also_where_both_speak(tmp_path, leak):
    rng = np.random.default_rng(0)
    turns = [
        ["i", "sil", "sil", "a", "sil", "sil", "u", "sil", "a", "sil"] * 2,
        ["sil", "sil", "e", "sil", "sil", "u", "sil", "sil", "i", "sil"] * 2,
    ]
    voices = np.array([np.concatenate([phone(name, 0.3, rng) for name in own]) for own in turns])
    path = save(tmp_path / "a.wav", (voices + leak * np.roll(voices[::-1], 40, axis=1)).T)
    (labelled,) = label(fit([path], 5, channel="each").model, path)
    silence = next(each.number for each in labelled.model.classes if each.name == "sil")
    for own, labels in zip(turns, labelled.assignment.labels, strict=True):
        assert (labels[15::30] == silence).tolist() == [name == "sil" for name in own]


@pytest.mark.parametrize(
    ("names", "count"),
    [("a/1 a/2 b/1 b/2 c/1", 3), ("a/1 a/2 a/3", 3), ("a/1 a/2 b/1", 3), ("a/1 b/1", 2)],
)
def test_several_folders_of_several_recordings_are_speakers(tmp_path, names, count):
    paths = [tmp_path / name for name in names.split()]
    assert len(set(SpeechOptions().speakers_of(paths))) == count
    assert SpeechOptions(speaker="file").speakers_of(paths) == paths
