"""Noise, room tone, soft speakers and telephone lines."""

import numpy as np
import pytest
import soundfile
from scipy.signal import butter, lfilter, sosfiltfilt

import gmmstudio
from gmmstudio.support.bundled import resource
from tests.speech.synthesis import RATE, VOWELS, fit, label, save, utterance

SENTENCES = [soundfile.read(path)[0] for path in sorted(resource("samples").glob("*.flac"))]
POLES = {"white": 0, "low": 0.95}


def noise(count, pole, seed=0):
    samples = lfilter([1], [1, -pole], np.random.default_rng(seed).standard_normal(count))
    return samples / samples.std()


def is_silent(model, data):
    return model.label(data).labels == next(c.number for c in model.classes if c.name == "sil")


@pytest.fixture(scope="module")
def clean_model():
    return gmmstudio.fit(sorted(resource("samples").glob("*.flac")), 20)


@pytest.mark.parametrize("pole", POLES.values(), ids=POLES)
def test_pauses_are_found_at_10_db_by_a_new_model_and_by_a_clean_one(model, tmp_path, pole):
    samples, phones = utterance(3, 90)
    path = save(tmp_path / "a.wav", samples + noise(len(samples), pole) * samples.std() / 10**0.5)
    names = np.repeat([name for *_, name in phones], [round(100 * (b - a)) for a, b, _ in phones])
    for each in (fit([path], 6).model, model):
        pause = next(unit.number for unit in each.classes if unit.name == "sil")
        silent = label(each, path)[0].assignment.labels == pause
        assert silent[names == "sil"].mean() > 0.85
        assert silent[np.isin(names, list(VOWELS))].mean() < 0.05  # the s lies under the noise


@pytest.mark.parametrize("pole", POLES.values(), ids=POLES)
def test_room_tone_is_silence(clean_model, tmp_path, pole):
    times = np.arange(6 * RATE) / RATE
    hum, swell = np.sin(2 * np.pi * 50 * times), 10 ** (np.sin(2 * times) / 10)
    path = save(tmp_path / "room.wav", 0.01 * (swell * noise(len(times), pole) + hum))
    alone = gmmstudio.fit(path, 50)
    assert "No speech" in alone.notes[0]
    assert is_silent(alone, path).all()
    assert is_silent(clean_model, path).mean() > 0.95


def test_a_soft_speaker_is_speech_and_the_gap_before_them_is_not(clean_model):
    speech = np.concatenate(SENTENCES[:2])
    parts = np.concatenate([speech, np.zeros(5 * RATE), speech / 10])
    parts += noise(len(parts), 0.9) * speech.std() / 200
    silent, count = is_silent(clean_model, parts), len(speech) // 160
    assert silent[count + 10 : count + 490].mean() > 0.99
    alone = is_silent(clean_model, parts[-len(speech) :])
    assert alone.mean() < 0.35
    assert silent[-count:][~alone].mean() < 0.05


def test_a_telephone_copy_at_16_khz_gets_the_units_of_its_original(tmp_path):
    speech = np.concatenate(SENTENCES)
    copy = sosfiltfilt(butter(6, (300, 3400), "bandpass", fs=RATE, output="sos"), speech)
    paths = [save(tmp_path / "wide.wav", speech), save(tmp_path / "telephone.wav", copy)]
    model = gmmstudio.fit(paths, 20)
    assert "telephone.wav holds nothing from" in model.notes[0]
    wide, narrow = (model.label(path).labels for path in paths)
    assert (wide == narrow)[~is_silent(model, paths[0])].mean() > 0.95


def test_one_short_telephone_clip_does_not_narrow_a_corpus(tmp_path):
    clip = sosfiltfilt(butter(8, 3400, fs=RATE, output="sos"), SENTENCES[0][RATE : 2 * RATE])
    paths = [save(tmp_path / "a.wav", np.concatenate(SENTENCES)), save(tmp_path / "b.wav", clip)]
    model = gmmstudio.fit(paths, 10)
    assert model.document.model.recipe.top_frequency == 7600
    assert "b.wav holds nothing from" in model.notes[0]
    assert len(set(model.label(paths[1]).labels)) > 3


def test_a_breath_is_a_pause_and_speech_as_faint_is_not(clean_model):
    loud, level = SENTENCES[1], SENTENCES[1].std()
    breath = sosfiltfilt(butter(2, (1000, 5000), "bandpass", fs=RATE, output="sos"), noise(RATE, 0))
    for middle, is_pause in ((breath * level / 60, True), (loud[RATE : 2 * RATE] / 10, False)):
        silent = is_silent(clean_model, np.concatenate([loud, middle, loud]))
        assert abs(silent[len(loud) // 160 :][:100].mean() - is_pause) < 0.4
