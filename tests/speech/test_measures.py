import csv

import numpy as np
import parselmouth
import pytest
from parselmouth.praat import call
from scipy.signal import butter, sosfiltfilt

from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.labels.exports import write_csv
from gmmstudio.speech.measures.voices import Meter
from gmmstudio.speech.options import SpeechOptions
from gmmstudio.support.bundled import resource
from gmmstudio.support.task import UNWATCHED
from tests.speech.synthesis import RATE, fit, label, save

SAMPLE = resource("samples", "austen-0870.flac")


def measured(recording, times, formant_ceiling=5000, **options):
    meter = Meter(recording, [recording], SpeechOptions(formant_ceiling=formant_ceiling, **options))
    return meter.measure_channel(0, np.array(times, float), UNWATCHED)


@pytest.mark.parametrize("rate", [16_000, 8_000])
def test_real_speech_measures_as_in_praat(rate, tmp_path):
    samples = parselmouth.Sound(str(SAMPLE)).values[0]
    path = save(tmp_path / "a.wav", samples, rate)
    sound = parselmouth.Sound(str(path))
    pitch, intensity = sound.to_pitch(), sound.to_intensity()
    hertz = pitch.selected_array["frequency"]
    found = measured(Recording.open(path), pitch.xs())
    voiced = hertz > 0
    assert np.mean(np.isfinite(found.pitch) == voiced) > 0.9
    assert np.nanpercentile(np.abs(found.pitch[voiced] / hertz[voiced] - 1), 90) < 0.02
    times = pitch.xs()[voiced]
    decibels = [call(intensity, "Get value at time", time, "cubic") for time in times]
    assert np.nanmax(np.abs(found.intensity[voiced] - decibels)) < 0.5
    count, ceiling = (4, 4000) if rate == 8000 else (5, 5000)  # the reader is a man
    formants = sound.to_formant_burg(max_number_of_formants=count, maximum_formant=ceiling)
    for number, own in enumerate(found[:3], start=1):
        expected = [formants.get_value_at_time(number, time) for time in times]
        assert np.nanmedian(np.abs(own[voiced] / expected - 1)) < 0.01


@pytest.mark.parametrize("hertz", [80, 123.4, 310, 580])
def test_a_tone_has_its_pitch_and_its_level(hertz):
    tone = 0.1 * np.sin(2 * np.pi * hertz * np.arange(RATE) / RATE)
    found = measured(Recording.from_samples(tone), [0.5])
    assert found.pitch == pytest.approx([hertz], rel=0.005)
    assert found.intensity == pytest.approx([20 * np.log10(0.1 / 2**0.5 / 2e-5)], abs=0.1)


def test_telephone_speech_saved_at_16_khz_keeps_its_formants():
    samples = parselmouth.Sound(str(SAMPLE)).values[0]
    narrow = sosfiltfilt(butter(8, [300, 3400], "band", fs=RATE, output="sos"), samples)
    times = np.arange(0.1, 7, 0.02)
    wide, found = (measured(Recording.from_samples(each), times) for each in (samples, narrow))
    vowels = np.isfinite(wide.pitch) & (wide.intensity > np.median(wide.intensity))
    assert np.nanmedian(np.abs(np.divide(found, wide)[1:3, vowels] - 1), axis=1).max() < 0.04


def test_digital_silence_has_no_measures_and_noise_no_pitch():
    samples = np.append(np.zeros(RATE), np.random.default_rng(0).normal(0, 0.1, RATE))
    found = measured(Recording.from_samples(samples), [0, 0.5, 1.5, 2])
    assert np.isnan(np.array(found)[:, :2]).all()
    assert np.isnan(found.pitch).all()
    assert np.isfinite(found.intensity[2:]).all()


def test_the_csv_has_praats_values_at_the_middle_of_each_interval(tmp_path):
    write_csv(
        label(fit([SAMPLE], 8, formant_ceiling=5000).model, SAMPLE)[0],
        tmp_path / "a.csv",
        UNWATCHED,
    )
    sound = parselmouth.Sound(str(SAMPLE))
    # Praat interpolates between its frames, so they must lie close.
    formants, pitch = sound.to_formant_burg(0.001, maximum_formant=5000), sound.to_pitch()
    intensity, ratios = sound.to_intensity(), []
    for row in csv.DictReader((tmp_path / "a.csv").read_text().splitlines()):
        middle = (float(row["start"]) + float(row["end"])) / 2
        expected = [formants.get_value_at_time(number, middle) for number in (1, 2, 3)]
        expected += [pitch.get_value_at_time(middle), intensity.get_value(middle)]
        if row["pitch"]:
            found = [float(row[name]) for name in ("F1", "F2", "F3", "pitch", "intensity")]
            ratios.append(np.divide(found, expected))
    assert len(ratios) > 20
    assert np.nanmedian(np.abs(np.log(ratios)), axis=0).max() < 0.01
