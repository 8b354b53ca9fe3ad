"""From transcripts to times, on made-up speech whose words are known."""

import csv
import shutil
from itertools import pairwise

import numpy as np
import pytest
from distributed import LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st

import gmmstudio
from gmmstudio.model.kind import Input
from gmmstudio.speech.alignment import aligner
from gmmstudio.speech.alignment.dictionary import Dictionary, spelled
from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.kind import KIND
from gmmstudio.speech.marks import Correction, Marks
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import UNWATCHED
from tests.speech.synthesis import (
    RATE,
    WORDS,
    run,
    save,
    save_transcribed,
    save_with_tiers,
    sentence,
    tier_of,
    tiers_in,
)


@pytest.fixture(scope="module")
def transcribed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("transcribed")
    for seed in range(6):
        save_transcribed(
            folder / ("ann", "bob")[seed % 2] / f"{seed}.wav", seed, 10, (1.08, 0.95)[seed % 2]
        )
    return folder


@pytest.fixture(scope="module")
def trained(transcribed):
    return gmmstudio.fit(transcribed, align=True)


def aligned(model, path):
    model.label(path).export(path.with_name("out.TextGrid"))
    return tiers_in(path.with_name("out.TextGrid"))


def errors(tier, words):
    found = [entry for entry in tier.entries if entry.text]
    assert [entry.text for entry in found] == [text for *_, text in words]
    return np.abs(np.subtract([entry[:2] for entry in found], [word[:2] for word in words]))


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_letters_are_aligned_and_the_saved_model_aligns_a_new_file(transcribed, tmp_path):
    result = run("units", transcribed, "--align", "-o", tmp_path, "--save", tmp_path / "m.gmm")
    assert "Each of the 2 folders is taken to hold one speaker" in result.stderr
    tiers = tiers_in(tmp_path / "ann" / "0.units.TextGrid")
    assert list(tiers)[:2] == ["units", "words"]
    words = sentence(0, 10, 1.08)[1]
    assert errors(tiers["words"], words).max() < 0.02
    letters = [entry.text for entry in tiers["units"].entries if entry.text != "sil"]
    assert "".join(letters) == "".join(text for *_, text in words)
    words = save_transcribed(tmp_path / "new" / "a.wav", 9)
    save(tmp_path / "new" / "bare.wav", sentence(9)[0])
    result = run("apply", tmp_path / "m.gmm", tmp_path / "new", "-o", tmp_path / "out")
    assert errors(tiers_in(tmp_path / "out" / "a.units.TextGrid")["words"], words).max() < 0.02
    assert "No transcript lies beside bare.wav" in result.stderr


def test_the_likelihood_climbs(trained):
    curve = trained.fit.trace.log_likelihoods
    assert len(curve) > 10
    assert curve[-1] > curve[1] > curve[0]


def test_a_dictionarys_variants_are_chosen_by_ear_and_a_missing_word_is_spelled(
    transcribed, tmp_path
):
    names = {"a": "AA1", "e": "EH1", "i": "IY1", "u": "UW1", "s": "S"}
    lines = [f"{word.upper()}  {' '.join(names[c] for c in word)}" for word in WORDS[:-1]]
    lines = [";;; a comment", "SAI  UW1 S UW1 # not said so", "SAI(2)\t0.9\tS AA1 IY1", *lines[1:]]
    (dictionary := tmp_path / "words.dict").write_text("\n".join(lines))
    model = gmmstudio.fit(transcribed, align=True, dictionary=dictionary)
    assert "The dictionary lacks 1 word, spelled out instead: ie." in model.notes
    model.save(tmp_path / "m.gmm")
    dictionary.unlink()
    words = save_transcribed(path := tmp_path / "a.wav", 3, 16)
    assert {"sai", "ie"} <= {text for *_, text in words}
    expected = [c if word == "ie" else names[c] for *_, word in words for c in word]
    tiers = aligned(gmmstudio.load(tmp_path / "m.gmm"), path)
    assert [e.text for e in tiers["units"].entries if e.text != "sil"] == expected
    # The dictionary is completed, and a batch that was finished is done again.
    command = "apply", tmp_path / "m.gmm", path, "-o", tmp_path / "out", "--dictionary", dictionary
    for more, remark in (([], "lacks ie"), (["IE IY1 EH1"], "1 file done")):
        dictionary.write_text("\n".join(lines + more))
        assert remark in run(*command).stderr
    assert "i" not in {e.text for e in tiers_in(tmp_path / "out/a.units.TextGrid")["units"].entries}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("“Well,” he said—don\u2019t!", ["Well", "he", "said", "don\u2019t"]),
        ("so [laughs] ... ill-disposed", ["so", "[laughs]", "ill-disposed"]),
        ("{ @ e\u0301", ["{", "\u00e9"]),
    ],
)
def test_punctuation_is_no_word_unless_the_dictionary_says_so(text, words):
    assert Dictionary("{ {").words_in(text) == words


def test_a_letter_keeps_its_accents():
    assert spelled("Žlu\u0303'ː") == ("ž", "l", "ũː")  # noqa: RUF001
    assert len(spelled("한")) == 3


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.text(), st.text())
def test_every_word_of_any_transcript_has_units(entries, text):
    dictionary = Dictionary(entries)
    assert all(dictionary.variants(word) or spelled(word) for word in dictionary.words_in(text))


def test_each_speakers_tier_of_utterances_gets_its_own_tiers(trained, tmp_path):
    (first, anns), (second, bobs) = sentence(11, 6, 1.1), sentence(12, 6, 0.93)
    middle = len(first) / RATE
    bobs = [(start + middle, end + middle, text) for start, end, text in bobs]
    tiers = [
        tier_of(name, [(own[0][0] - 0.1, own[-1][1] + 0.1, " ".join(w[2] for w in own))])
        for name, own in (("Ann", anns), ("Bob", bobs))
    ]
    path = save_with_tiers(tmp_path / "a.wav", np.append(first, second), *tiers)
    found = aligned(trained, path)
    assert errors(found["Ann - words"], anns).max() < 0.025
    assert errors(found["Bob - words"], bobs).max() < 0.025
    assert {e.text for e in found["Ann - units"].entries if e.end > middle} == {"sil"}
    trained.label(path).export(tmp_path / "a.csv", "vowels")
    said = [(r["speaker"], r["word"], r["phone"]) for r in rows_of(tmp_path / "a.csv")]
    speakers = ("Ann", anns), ("Bob", bobs)
    assert said == [(n, w, c) for n, own in speakers for *_, w in own for c in w if c != "s"]


@pytest.mark.parametrize("unwritten", [0, 12])
def test_a_long_recording_is_aligned_in_pieces_even_after_untranscribed_speech(
    tmp_path, monkeypatch, unwritten
):
    monkeypatch.setattr(aligner, "WINDOW_FRAMES", 800)
    longest, real = [], aligner.occupancy
    monkeypatch.setattr(
        aligner,
        "occupancy",
        lambda g, table, *rest: longest.append(len(table)) or real(g, table, *rest),
    )
    words = save_transcribed(path := tmp_path / "a.wav", 5, 110)[unwritten:]
    path.with_suffix(".lab").write_text("\n".join(text for *_, text in words))
    found = errors(aligned(gmmstudio.fit(path, align=True), path)["words"], words)
    assert (found < 0.03).mean() > 0.9
    assert max(longest) == 800


def test_a_wrong_word_comes_first_for_review(trained, tmp_path):
    for seed in (20, 21):
        words = [text for *_, text in save_transcribed(tmp_path / "in" / f"{seed}.wav", seed)]
    words[4] = "ususu"
    (tmp_path / "in" / "21.lab").write_text(" ".join(words))
    trained.apply(tmp_path / "in", tmp_path / "out", exports=["words"])
    rows = rows_of(tmp_path / "out" / "words.csv")
    assert len(rows) == 17
    first = {(row["file"], row["word"]) for row in rows[:2]}
    assert first == {("21.wav", "ususu"), ("21.wav", "(not in the transcript)")}


def test_a_moved_boundary_moves_the_word_and_a_new_name_moves_nothing(trained, transcribed):
    model, source = trained.document.model, Recording.open(transcribed / "ann" / "0.wav")

    def track(*corrections):
        item = Input(source, Marks(corrections=corrections))
        return KIND.assign(model, [item], UNWATCHED)[0].tracks[0]

    plain = track()
    phones, words = plain.unit_tier(model.classes).entries, plain.word_tier().entries
    border = next(a.end for a, b in pairwise(words) if a.text and b.text)
    index = next(n for n, entry in enumerate(phones) if entry.end == border)
    left, right, moved = phones[index], phones[index + 1], border - 0.0432
    after = track(
        Correction(left.start, moved, left.text), Correction(moved, right.end, right.text)
    )
    assert moved in after.words.edges
    assert [e.text for e in after.unit_tier(model.classes).entries] == [e.text for e in phones]
    renamed = track(Correction(left.start, left.end, right.text))
    np.testing.assert_allclose(renamed.intervals.edges, plain.intervals.edges, atol=1e-3)


def test_reference_phones_anchor_their_file(trained, tmp_path):
    samples, words = sentence(30, 3)
    start, end, text = words[0]
    edges = (
        np.linspace(start, end, len(text) + 1) + 0.0377
    ).tolist()  # later than the ear would say
    path = save_with_tiers(
        tmp_path / "a.wav",
        samples,
        tier_of("phones", [*zip(edges, edges[1:], text, strict=False)][:-1]),
    )
    path.with_suffix(".lab").write_text(" ".join(word[2] for word in words))
    assert aligned(trained, path)["words"].entries[1].start == pytest.approx(edges[0])


def test_bad_transcripts_get_a_clear_error_or_a_result(trained, transcribed, tmp_path):
    path = save(tmp_path / "a.wav", sentence()[0])
    with pytest.raises(InputError, match="No recording has a transcript"):
        gmmstudio.fit(path, align=True)
    with pytest.raises(InputError, match="not trained on transcripts"):
        gmmstudio.fit(path, 3).label(path, align=True)
    with pytest.raises(InputError, match=r"dictionary .*none\.dict cannot be read"):
        gmmstudio.fit(transcribed, align=True, dictionary=tmp_path / "none.dict")
    (table := tmp_path / "words.csv").write_text("sai,S AA IY\nuse,UW S EH")
    with pytest.raises(InputError, match="has none of the transcripts' words"):
        gmmstudio.fit(transcribed, align=True, dictionary=table)
    path.with_suffix(".txt").write_text("sai ñö " * 300, "utf-16")
    with pytest.raises(InputError, match="far too long for their recordings"):
        gmmstudio.fit(path, align=True)
    assert len([entry for entry in aligned(trained, path)["words"].entries if entry.text]) == 600
    path.with_suffix(".txt").write_bytes("café".encode("cp1252"))
    with pytest.raises(InputError, match="not UTF-8"):
        trained.label(path)


def test_a_cluster_gives_the_same_files(trained, transcribed, tmp_path):
    shutil.copytree(transcribed, tmp_path / "in")
    exports = ["textgrid", "vowels", "words"]
    trained.apply(tmp_path / "in", tmp_path / "here", exports=exports)
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "local_directory": tmp_path / "dask",
    }
    with LocalCluster(
        n_workers=1,
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        **local,
    ) as cluster:
        trained.apply(
            tmp_path / "in",
            tmp_path / "there",
            exports=exports,
            scheduler=cluster.scheduler_address,
        )
    names = [p.relative_to(tmp_path / "here") for p in (tmp_path / "here").rglob("[!.]*.*")]
    assert len(names) == 6 * 3 + 3
    for name in names:
        assert (tmp_path / "here" / name).read_bytes() == (tmp_path / "there" / name).read_bytes()
