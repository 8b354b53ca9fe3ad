import msgspec
import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.metrics import adjusted_rand_score

from gmmstudio.cli import cli
from gmmstudio.mixture.fit_settings import FitSettings
from gmmstudio.model.classes import merged
from gmmstudio.speech.kind import KIND
from gmmstudio.speech.units import labelling
from gmmstudio.speech.units.inventory import take_inventory
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import UNWATCHED
from tests.speech.synthesis import (
    PHONES,
    RATE,
    VOWELS,
    fit,
    inputs_of,
    label,
    phone,
    save,
    save_labelled,
    utterance,
)


def labels_of(model, path):
    return label(model, path)[0].assignment.labels


def test_units_line_up_with_the_phones_of_a_new_speaker(model, tmp_path):
    new = save_labelled(tmp_path / "new.wav", seed=9, tract=1.06)
    agreement = take_inventory(label(model, new)).agreement
    assert agreement.pnmi > 0.85
    assert agreement.boundary_f1 > 0.95
    silence = next(each for each in model.classes if each.name == "sil")
    assert agreement.commonest_phones()[silence.number] == "sil"


def test_stretches_flicker_less_than_frames(corpus):
    counts = [
        len(
            label(fit(corpus, 14, sequence=on).model, corpus[0])[0]
            .assignment.tracks[0]
            .intervals.units
        )
        for on in (True, False)
    ]
    assert counts[0] < 80 < counts[1]  # the recording has about 60 phones


@pytest.mark.parametrize("k", [1, 2, 30])
def test_each_of_k_units_owns_frames(corpus, k):
    found = fit(corpus, k).model
    used = {number for each in label(found, *corpus) for number in each.assignment.shares}
    assert used == {each.number for each in found.classes} == set(range(1, k + 1))


def test_the_default_k_follows_the_amount_of_speech(corpus):
    assert len(fit(corpus[:1]).model.classes) < len(fit(corpus).model.classes) < 50


def test_a_run_repeats_on_any_number_of_threads(corpus, model, monkeypatch):
    monkeypatch.setenv("GMMSTUDIO_THREADS", "1")
    np.testing.assert_array_equal(fit(corpus, 6).model.mixture.means, model.mixture.means)


@pytest.mark.parametrize(
    "choices",
    [
        {"k": 6, "covariance": "diag", "settings": FitSettings(restarts=2)},
        {"k": 6, "settings": FitSettings(noise=True)},
        {"k": 6, "settings": FitSettings(optimizer="kmeans")},
    ],
)
def test_the_other_ways_to_fit_give_usable_models(corpus, choices):
    found = fit(corpus[1:2], **choices).model
    KIND.validate(found)
    assert take_inventory(label(found, corpus[1])).agreement.pnmi > 0.4


def test_loudness_rate_and_digital_silence_leave_the_units_alone(model, tmp_path):
    samples = utterance(5)[0]
    plain = labels_of(model, save(tmp_path / "plain.wav", samples))
    assert (labels_of(model, save(tmp_path / "soft.wav", samples / 100)) == plain).all()
    assert (labels_of(model, save(tmp_path / "44k.wav", samples, 44_100)) == plain).mean() > 0.99
    assert (labels_of(model, save(tmp_path / "8k.wav", samples, 8_000)) == plain).mean() > 0.8
    padded = labels_of(model, save(tmp_path / "padded.wav", np.pad(samples, 5 * RATE)))
    assert (padded[500:-500] == plain).all()
    assert {c.name for c in model.classes if c.number in padded[:500]} == {"sil"}


def test_a_corpus_of_8_and_16_khz_does_not_cluster_by_bandwidth(tmp_path):
    samples = utterance(count=80)[0]
    paths = [save(tmp_path / f"{rate}.wav", samples, rate) for rate in (8_000, 16_000)]
    narrow, wide = (each.assignment.labels for each in label(fit(paths, 12).model, *paths))
    assert (narrow == wide).mean() > 0.95


@pytest.mark.parametrize(("seconds", "margin"), [(0.3, 0), (2.0, 0), (0.3, 0.2)])
def test_a_folder_of_single_vowels_clusters_by_vowel(tmp_path, seconds, margin):
    rng, vowels = np.random.default_rng(0), [*VOWELS] * 6
    paths = []
    for index, vowel in enumerate(vowels):
        pause = phone("sil", margin, rng)
        sound = np.concatenate([pause, phone(vowel, seconds, rng), pause])
        paths.append(save(tmp_path / f"{index}.wav", sound * rng.uniform(0.1, 2)))
    results = label(fit(paths, len(VOWELS) + bool(margin)).model, *paths)
    middles = [each.assignment.labels[len(each.assignment.labels) // 2] for each in results]
    assert adjusted_rand_score(vowels, middles) == 1


def test_vowels_that_fade_out_spend_no_unit_on_silence(tmp_path):
    rng, vowels = np.random.default_rng(0), [*VOWELS] * 6
    fade = np.interp(np.arange(3200), [2200, 2700], [1, 0.1])
    paths = [save(tmp_path / f"{i}.wav", phone(v, 0.2, rng) * fade) for i, v in enumerate(vowels)]
    results = label(fit(paths, len(VOWELS)).model, *paths)
    assert adjusted_rand_score(vowels, [each.assignment.labels[7] for each in results]) == 1


def test_a_clip_of_one_frame_is_labelled_but_not_fitted(model, tmp_path):
    path = save(tmp_path / "clip.wav", phone("a", 0.03, np.random.default_rng(0)))
    assert label(model, path)[0].assignment.tracks[0].intervals.edges.tolist() == [0, 0.03]
    with pytest.raises(InputError, match=r"clip\.wav: is too short"):
        fit([path])


def test_a_steady_tone_is_fitted(tmp_path):
    path = save(tmp_path / "tone.wav", np.sin(np.arange(5 * RATE) * 2 * np.pi / 16))
    assert labels_of(fit([path]).model, path).all()


def test_each_channel_can_be_a_speaker(tmp_path):
    left, right = (utterance(seed, 60)[0][: 6 * RATE] for seed in (1, 2))
    path = save(tmp_path / "call.wav", np.column_stack([left, right]))
    found = fit([path], len(PHONES), channel="each").model
    alone = [labels_of(found, save(tmp_path / "one.wav", side)) for side in (left, right)]
    np.testing.assert_array_equal(labels_of(found, path), alone)


def test_long_recordings_are_labelled_in_chunks_without_seams(model, corpus, monkeypatch):
    whole = label(model, corpus[0])[0].assignment
    monkeypatch.setattr(labelling, "CHUNK_ROWS", 97)
    pieced = label(model, corpus[0])[0].assignment
    np.testing.assert_array_equal(pieced.labels, whole.labels)
    np.testing.assert_allclose(pieced.confidence, whole.confidence, atol=1e-6)
    monkeypatch.setattr(labelling, "PREVIEW_ROWS", 400)
    preview = KIND.assign(model, inputs_of(corpus[:1]), UNWATCHED, preview=True)[0]
    assert (preview.labels == whole.labels).mean() > 0.75


def test_merging_and_splitting_change_only_those_units(model, corpus):
    before = labels_of(model, corpus[1])
    joined = labels_of(merged(model, [1, 2]), corpus[1])
    np.testing.assert_array_equal(joined, np.where(before == 2, 1, before))
    features = KIND.extract(inputs_of(corpus), model.recipe.options, UNWATCHED, model.recipe)
    split = KIND.split(model, 1, features, UNWATCHED)
    after = np.concatenate([labels_of(split, path) for path in corpus])
    before = np.concatenate([labels_of(model, path) for path in corpus])
    assert split.classes[-1].name == "u7"
    assert {1, 7} <= set(after)
    assert (np.where(after == 7, 1, after) == before).mean() > 0.97


def test_a_split_parts_two_phones_that_shared_a_unit_for_a_new_speaker_too(corpus, tmp_path):
    coarse = fit(corpus, len(PHONES) - 1).model
    phones, numbers, counts = take_inventory(label(coarse, *corpus)).agreement.table()
    shared = numbers[np.sort(counts, axis=0)[-2].argmax()]
    features = KIND.extract(inputs_of(corpus), coarse.recipe.options, UNWATCHED, coarse.recipe)
    split = KIND.split(coarse, shared, features, UNWATCHED)
    KIND.validate(split)
    split.mixture.validate()
    agreement = take_inventory(label(split, save_labelled(tmp_path / "new.wav", 9))).agreement
    assert set(agreement.commonest_phones().values()) == set(phones)
    assert agreement.purity > 0.93


def test_a_split_beside_a_noise_component_keeps_the_units_frames(corpus):
    coarse = fit(corpus, 4, settings=FitSettings(noise=True)).model
    features = KIND.extract(inputs_of(corpus), coarse.recipe.options, UNWATCHED, coarse.recipe)
    before = labels_of(coarse, corpus[1])
    largest = int(np.bincount(before).argmax())
    split = KIND.split(coarse, largest, features, UNWATCHED)
    KIND.validate(split)
    (new,) = {each.number for each in split.classes} - {each.number for each in coarse.classes}
    after = labels_of(split, corpus[1])
    assert (np.where(after == new, largest, after) == before).mean() > 0.95
    assert min((after == half).sum() for half in (largest, new)) > 0.15 * (before == largest).sum()
    assert split.classes[-2].members == (split.mixture.k,)  # the noise is still the noise


def test_automatic_k_is_the_same_for_frames_and_for_stretches(corpus):
    found = [fit(corpus[1:2], "auto", sequence=on).model for on in (True, False)]
    assert len(found[0].classes) == len(found[1].classes) >= len(PHONES)
    assert take_inventory(label(found[0], corpus[1])).agreement.pnmi > 0.8


def test_the_way_to_start_is_honored(corpus):
    starts = [FitSettings(start=name, restarts=1) for name in ("kmeans", "k-means++", "random")]
    traces = [fit(corpus[1:2], 12, settings=each).fit.trace for each in starts]
    assert len({trace.log_likelihoods[0] for trace in traces}) == 3


def test_a_model_whose_parts_disagree_is_refused(model):
    replace = msgspec.structs.replace
    for broken in (
        replace(model, classes=model.classes[1:]),
        replace(model, recipe=replace(model.recipe, scales=model.recipe.scales * 0)),
        replace(model, recipe=replace(model.recipe, warp_mixture=model.mixture)),
        replace(
            model, recipe=replace(model.recipe, options=replace(model.recipe.options, deltas=0))
        ),
    ):
        with pytest.raises(InputError):
            KIND.validate(broken)


def test_the_command_goes_on_past_a_bad_file_and_apply_repeats_it(tmp_path):
    folder, saved = tmp_path / "in", tmp_path / "units.gmm"
    for seed in range(2):
        save_labelled(folder / "anna" / f"{seed}.wav", seed)
    silent = save(folder / "anna" / "silent.wav", np.zeros(RATE))
    options = ["--speaker", "folder", "--hop", "8", "--cepstra", "10", "--stretch", "0-4"]
    arguments = ["units", folder, "-o", tmp_path / "first", "-k", 6, "--save", saved, *options]
    result = CliRunner().invoke(cli, list(map(str, arguments)))
    assert result.exit_code == 1
    assert f"{silent}: is silent" in result.stderr
    CliRunner().invoke(cli, ["apply", str(saved), str(folder), "-o", str(tmp_path / "again")])
    for name in ("anna/0.units.TextGrid", "anna/1.units.TextGrid"):
        assert (tmp_path / "first" / name).read_text() == (tmp_path / "again" / name).read_text()
