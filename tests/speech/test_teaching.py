"""Reference labels: which of them count, the scores against them, and learning from them."""

import json
import shutil
from itertools import cycle

import numpy as np
import pytest

import gmmstudio
from gmmstudio.model.kind import Input
from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.labels.phones import phone_tiers, reference_phones
from gmmstudio.speech.labels.scores import Agreement
from gmmstudio.speech.labels.textgrid import parse_textgrid
from gmmstudio.speech.marks import Correction, Marks
from gmmstudio.speech.options import SpeechOptions
from gmmstudio.speech.units.teaching import retaught
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import UNWATCHED
from tests.speech.synthesis import PHONES, RATE, run, save, save_with_tiers, tier_of, utterance


def share_right(path, phones):
    tier = parse_textgrid(path.read_text("utf-8"))[0]
    found = tier.index_at(np.array([(start + end) / 2 for start, end, _ in phones]))
    return np.mean([tier.entries[n].text == p[2] for n, p in zip(found, phones, strict=True)])


def test_the_labels_of_one_recording_label_another_and_the_saved_model_a_third(corpus, tmp_path):
    shutil.copytree(corpus[1].parent, tmp_path / "in")
    (second, its_phones), (third, phones) = utterance(4, tract=1.05), utterance(5, tract=0.96)
    save(tmp_path / "in" / "second.wav", second)
    result = run("units", tmp_path / "in", "--teach", "-o", tmp_path, "--save", tmp_path / "m.gmm")
    assert "Taught by the tier 'labels' of 1 recording." in result.stderr
    assert share_right(tmp_path / "second.units.TextGrid", its_phones) > 0.95
    run("apply", tmp_path / "m.gmm", save(tmp_path / "third.wav", third), "-o", tmp_path / "out")
    assert share_right(tmp_path / "out" / "third.units.TextGrid", phones) > 0.95


def test_every_label_is_a_class_and_blank_pauses_become_silence(tmp_path):
    samples, phones = utterance(count=60)
    samples = np.append(samples, 3e-4 * np.random.default_rng(0).standard_normal(RATE))
    entries = [(start, end, "" if name == "sil" else name) for start, end, name in phones]
    start, end, name = entries[3]
    entries[3:4] = (start, start + 0.003, "ŋ"), (start + 0.003, end, name)  # within one frame
    path = save_with_tiers(tmp_path / "a.wav", samples, tier_of("phones", entries))
    model = gmmstudio.fit(path, teach=True)
    assert {each.name for each in model.classes} == {*PHONES, "ŋ"}
    assert model.classes[model.label(path).labels[-20] - 1].name == "sil"


def test_phones_with_tone_numbers_are_taught_and_two_encodings_are_one_letter(tmp_path):
    samples, phones = utterance(count=60)
    names = {"u": cycle(["u1"]), "i": cycle(["u4"]), "e": cycle(["\u00e9", "e\u0301"])}
    entries = [(a, b, next(names[name]) if name in names else name) for a, b, name in phones]
    path = save_with_tiers(tmp_path / "a.wav", samples, tier_of("phones", entries))
    model = gmmstudio.fit(path, teach=True)
    assert [each.name for each in model.classes] == ["a", "s", "sil", "u1", "u4", "\u00e9"]
    assert model.score(path)["accuracy"] > 0.9
    # u4 is a phone, so one correction does not rename it, as it would a numbered unit.
    start, end, _ = next(entry for entry in entries if entry[2] == "u4")
    marked = Input(Recording.open(path), Marks(corrections=(Correction(start, end, "a"),)))
    assert retaught(model.document.model, [marked], UNWATCHED).classes == model.classes


def test_a_tier_is_chosen_by_name_and_a_wrong_name_lists_the_others(tmp_path):
    samples, phones = utterance()
    broad = [(a, b, name if name in ("s", "sil") else "V") for a, b, name in phones]
    tiers = tier_of("phones", phones), tier_of("broad", broad)
    path = save_with_tiers(tmp_path / "a.wav", samples, *tiers)
    model = gmmstudio.fit(path, teach=True, tier="broad")
    assert [each.name for each in model.classes] == ["V", "s", "sil"]
    assert model.score(path)["accuracy"] > 0.9
    assert model.score(path, tier="phones")["accuracy"] < 0.4
    with pytest.raises(InputError, match=r"tier 'words'\. Choose from: phones, broad"):
        gmmstudio.fit(path, teach=True, tier="words")
    with pytest.raises(InputError, match="No recording has reference labels"):
        gmmstudio.fit(save(tmp_path / "bare.wav", samples), teach=True)


def test_two_speakers_tiers_count_together_and_two_views_of_one_do_not(tmp_path):
    anna = tier_of("Anna - phones", [(0, 0.2, "a"), (0.2, 0.5, "i"), (0.5, 1, "sil")])
    ben = tier_of("Ben - phones", [(0, 0.4, ""), (0.4, 0.7, "u"), (0.7, 0.9, "s"), (0.9, 1, "")])
    words = tier_of("Anna - words", [(0, 0.5, "ai"), (0.5, 1, "")])
    path = save_with_tiers(tmp_path / "a.wav", utterance()[0][:RATE], words, anna, ben)
    (joined,) = reference_phones(Recording.open(path), SpeechOptions())
    assert [entry.text for entry in joined.entries] == ["a", "i", "", "u", "s", "sil"]
    assert [entry.end for entry in joined.entries] == [0.2, 0.4, 0.5, 0.7, 0.9, 1]
    phonemes = tier_of("phonemes", [(0, 0.5, "aj"), (0.5, 1, "")])
    assert phone_tiers([phonemes, anna]) == (anna,)


def test_blank_time_changes_no_score():
    entries = [(0, 0.1, "a"), (0.1, 0.2, "b"), (0.2, 0.3, "a"), (0.3, 0.6, "")]
    units = np.array([1] * 10 + [2] * 10 + [1] * 10 + [2] * 10 + [1, 2, 3, 1] * 5)
    agreement = Agreement()
    agreement.add(tier_of("phones", entries), np.arange(1, 61) / 100, units)
    assert (agreement.pnmi, agreement.purity, agreement.boundary_f1) == pytest.approx((1, 1, 1))


def test_units_are_scored_and_named_from_a_partly_labelled_recording(tmp_path):
    samples, phones = utterance(count=120)
    part = tier_of("phones", [*phones[:40], (phones[39][1], phones[-1][1], "")])
    path, saved = save_with_tiers(tmp_path / "a.wav", samples, part), tmp_path / "units.gmm"
    fitted = run("units", path, "-k", 8, "-o", tmp_path / "out", "--save", saved)
    scored = json.loads(run("score", saved, path, "--json", "--name-units", saved).stdout)
    assert f"tier 'phones' of 1 recording: PNMI {scored['pnmi']:.3f}" in fitted.stderr
    assert scored["seconds"] == pytest.approx(phones[39][1])
    named = gmmstudio.load(saved)
    assert sorted(each.name for each in named.classes) == sorted(PHONES)
    assert named.score(path)["accuracy"] == pytest.approx(scored["purity"])
    assert named.named_for_phones(path).classes == named.classes
    named.label(path).export(tmp_path / "named.TextGrid")
    assert share_right(tmp_path / "named.TextGrid", phones) > 0.95
