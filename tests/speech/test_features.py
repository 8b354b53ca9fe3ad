import librosa
import numpy as np
import pytest
from scipy import ndimage
from scipy.signal import lfilter

from gmmstudio.model.kind import Input
from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.features import corpus as corpus_module
from gmmstudio.speech.features.corpus import draw_evenly
from gmmstudio.speech.features.sliding import opening, sliding, sliding_sum
from gmmstudio.speech.features.spectra import Analysis, analyze
from gmmstudio.speech.kind import KIND
from gmmstudio.speech.marks import Marks, Stretch
from gmmstudio.speech.options import SpeechOptions
from gmmstudio.speech.recipe import SpectralRecipe
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import UNWATCHED
from tests.speech.synthesis import RATE, inputs_of, save, utterance

SPEECH = utterance(count=90)[0]  # longer than one block of the decoder


def analysis_for(**options):
    return Analysis.of(SpectralRecipe(options=SpeechOptions(**options), top_frequency=7600))


def features_of(samples, marks=None, **options):
    item = Input(Recording.from_samples(samples), marks)
    return KIND.extract([item], SpeechOptions(**options), UNWATCHED)


def test_features_are_librosas_mfccs_and_deltas_up_to_scale_and_offset():
    emphasized = np.pad(lfilter([1, -0.97], [1], np.append(SPEECH, 0)), (176, 175))
    frames = {"n_fft": 512, "win_length": 400, "hop_length": 160, "center": False}
    bank = {"n_mels": 40, "fmin": 60, "fmax": 7600, "htk": True, "norm": None}
    power = librosa.feature.melspectrogram(
        y=emphasized, sr=RATE, window="hamming", **frames, **bank
    )
    # Ours is divided by the level and raised by a floor, so one line must map the two.
    ours = analyze(Recording.from_samples(SPEECH), analysis_for(), UNWATCHED)
    relative = np.exp(ours[0].bands.T.astype(float))
    level = power.sum() / (relative - 10**-4.5).sum()
    cepstra = librosa.feature.mfcc(S=np.log(power / level + 10**-4.5), n_mfcc=13)
    slopes = librosa.feature.delta(cepstra, width=5, mode="nearest")
    expected = np.vstack([cepstra, slopes, librosa.feature.delta(slopes, width=5, mode="nearest")])
    found = features_of(SPEECH, normalize=False).points.T
    assert min(np.corrcoef(a, b)[0, 1] for a, b in zip(found, expected, strict=True)) > 0.99999


@pytest.mark.parametrize(("window", "hop"), [(25, 10), (40, 5), (10, 20)])
def test_a_frames_time_is_its_center(window, hop):
    samples = 1e-3 * np.random.default_rng(0).standard_normal(RATE)
    center = round((20 + 0.5) * hop * RATE / 1000)
    samples[center] = 1
    analysis = analysis_for(window_ms=window, hop_ms=hop)
    energy = analyze(Recording.from_samples(samples), analysis, UNWATCHED)[0].bands.mean(axis=1)
    assert energy.argmax() == 20
    assert energy[19] == pytest.approx(energy[21], abs=0.5)


@pytest.mark.parametrize("width", [1, 2, 5, 8, 21, 100])
def test_the_sliding_filters_are_scipys(width):
    rows = np.random.default_rng(0).normal(size=(30, 2))
    along = {"input": rows, "size": width, "axes": 0}
    np.testing.assert_array_equal(sliding(np.maximum, rows, width), ndimage.maximum_filter(**along))
    np.testing.assert_array_equal(opening(rows, width), ndimage.grey_opening(rows, (width, 1)))
    for mode in ("reflect", "constant"):
        sums = sliding_sum(rows, width, mirrored=mode == "reflect")
        np.testing.assert_allclose(sums / width, ndimage.uniform_filter(**along, mode=mode))


def test_loudness_and_digital_silence_do_not_change_the_features():
    changed = np.pad(SPEECH / 300, (RATE, 2 * RATE))
    np.testing.assert_allclose(features_of(changed).points, features_of(SPEECH).points, atol=0.01)


def test_the_options_set_the_shape():
    found = features_of(SPEECH, hop_ms=20, mel_bands=128, cepstra=8, deltas=1)
    assert found.points.shape == (-(-len(SPEECH) // 320), 16)
    assert (found.names[0], found.names[-1]) == ("c0", "delta c7")
    with pytest.raises(InputError, match="more bands or fewer cepstra"):
        features_of(SPEECH, mel_bands=10)


def test_a_stretch_limits_the_points():
    assert len(features_of(SPEECH, Marks(Stretch(1.0, 3.5))).points) == 250
    with pytest.raises(InputError, match="selected stretch"):
        features_of(SPEECH, Marks(Stretch(100, 101)))


@pytest.mark.parametrize(
    ("samples", "cause"),
    [([], "is empty"), (np.zeros(RATE), "is silent"), (SPEECH[:300], "is too short")],
)
def test_a_useless_file_is_named(tmp_path, samples, cause):
    paths = [save(tmp_path / "good.wav", SPEECH), save(tmp_path / "bad.wav", samples)]
    with pytest.raises(InputError, match=rf"bad\.wav: {cause}"):
        KIND.extract(inputs_of(paths), SpeechOptions(), UNWATCHED)


def test_a_large_corpus_is_sampled_in_proportion_to_time():
    lengths = [3600.0, *[1.0] * 1800, *[30.0] * 60]
    taken = [sum(end - start for start, end in spans) for spans in draw_evenly(lengths, 900)]
    assert [taken[0], sum(taken[1:1801]), sum(taken[1801:])] == pytest.approx([450, 225, 225])


def test_a_long_pause_adds_few_points():
    pause = 3e-4 * np.random.default_rng(0).standard_normal(30 * RATE)
    extra = len(features_of(np.append(SPEECH, pause)).points) - len(features_of(SPEECH).points)
    assert 0 < extra < 300


def test_the_sample_is_bounded(monkeypatch):
    monkeypatch.setattr(corpus_module, "SAMPLE_FRAMES", 360)
    found = features_of(SPEECH)
    assert len(found.points) == 360
    assert "drawn evenly" in found.notes[0]
