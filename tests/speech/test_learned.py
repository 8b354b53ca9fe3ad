"""Units on learned features, with a tiny network in Whisper's place."""

import numpy as np
import pytest
from msgspec.structs import replace

import gmmstudio
from gmmstudio.encoders import weights, whisper
from gmmstudio.speech.features import frame_embeddings
from gmmstudio.speech.kind import KIND
from gmmstudio.speech.units.labelling import labelled_signals, points_at
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import UNWATCHED
from tests.speech.synthesis import PHONES, RATE, fit, label, save, utterance


@pytest.fixture(autouse=True)
def nothing_heard_yet():
    """The corpus outlives each test's network."""
    frame_embeddings._encoded.cache_clear()


@pytest.fixture
def learned_model(tiny_weights, corpus):
    return fit(corpus, len(PHONES), features="learned").model


def points_of(model, path, rows=slice(0, 10**6)):
    return points_at(model.recipe, labelled_signals(label(model, path)[0], UNWATCHED)[0], rows)


def test_a_saved_model_names_a_new_speakers_phones(hub, corpus, tmp_path):
    gmmstudio.fit(corpus, features="learned", teach=True).save(tmp_path / "phones.gmm")
    samples, phones = utterance(seed=9, tract=1.05)
    result = gmmstudio.load(tmp_path / "phones.gmm").label(samples)
    names = {each.number: each.name for each in result.classes}
    found = [names[result.labels[round((start + end) * 50)]] for start, end, _ in phones]
    assert np.mean(np.array(found) == [name for *_, name in phones]) > 0.95

    weights.WHISPER.cached().unlink()
    whisper.pretrained.cache_clear()
    hub.requests.clear()
    with pytest.raises(InputError, match="gmmstudio download speech"):
        gmmstudio.load(tmp_path / "phones.gmm").label(samples)
    assert not hub.requests


def test_a_long_track_is_heard_once_in_short_pieces(learned_model, tmp_path, monkeypatch):
    lengths, encode = [], whisper.Whisper.encode

    def counted(network, log_mel, task):
        lengths.append(len(log_mel))
        return encode(network, log_mel, task)

    monkeypatch.setattr(whisper.Whisper, "encode", counted)
    samples = utterance(count=400)[0]
    label(learned_model, save(tmp_path / "long.wav", samples))
    assert max(lengths) <= 700
    assert 1 < sum(lengths) / (100 * len(samples) / RATE) < 1.2


def test_a_frames_features_do_not_depend_on_which_others_are_asked_for(learned_model, corpus):
    across_pieces = slice(2 * frame_embeddings.PIECE - 7, 2 * frame_embeddings.PIECE + 9)
    part = points_of(learned_model, corpus[0], across_pieces)
    np.testing.assert_allclose(part, points_of(learned_model, corpus[0])[across_pieces], atol=1e-4)


def test_the_level_of_a_recording_changes_nothing(learned_model, tmp_path):
    paths = [save(tmp_path / f"{gain}.wav", gain * utterance()[0]) for gain in (1, 0.03)]
    np.testing.assert_allclose(*(points_of(learned_model, path) for path in paths), atol=0.05)


@pytest.mark.parametrize("hop_ms", [4, 10, 25])
def test_the_vectors_line_up_with_the_frames(tiny_weights, tmp_path, monkeypatch, hop_ms):
    """In the network's place is the level of each of its frames, which peaks at a burst."""

    def levels(network, log_mel, task):
        return np.tile(log_mel[::2].mean(axis=1, keepdims=True), 2 * weights.WHISPER.width)

    monkeypatch.setattr(whisper.Whisper, "encode_without_drift", levels)
    times = np.arange(9 * RATE) / RATE
    envelope = 1e-3 + np.exp(-np.abs(times - 7.5) / 0.05)
    path = save(tmp_path / "a.wav", envelope * np.random.default_rng(0).normal(0, 0.1, len(times)))
    model = fit([path], 2, features="learned", hop_ms=hop_ms).model
    level = points_of(model, path)[:, KIND.feature_names(model.recipe).index("learned 1")]
    loud = np.flatnonzero(level > (level.max() + np.median(level)) / 2)
    assert (loud.mean() + 0.5) * hop_ms == pytest.approx(7500, abs=8)


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (utterance()[0][:4000], {}),
        (np.random.default_rng(0).normal(0, 0.01, 2 * RATE), {}),
        (np.concatenate([np.zeros(13 * RATE), utterance()[0]]), {"normalize": False}),
        (np.outer(utterance()[0], [1, 0]), {"channel": "each"}),
        (utterance()[0], {"sequence": False, "deltas": 0}),
    ],
    ids=["a quarter second", "room tone", "digital silence", "a dead channel", "frames"],
)
def test_any_recording_gets_units(tiny_weights, tmp_path, samples, options):
    path = save(tmp_path / "take.wav", samples, rate=8000)
    model = fit([path], features="learned", **options).model
    KIND.validate(model)
    assert label(model, path)[0].assignment.tracks[0].labels[-1] > 0


def test_a_recipe_that_no_fit_could_give_is_refused(learned_model):
    recipe = learned_model.recipe
    for change in (
        {"weights": "others"},
        {"axes": recipe.axes[1:]},
        {"axes": recipe.axes[:, 1:]},
        {"variances": 0 * recipe.variances},
        {"center": np.nan * recipe.center},
    ):
        with pytest.raises(InputError):
            KIND.validate(replace(learned_model, recipe=replace(recipe, **change)))
