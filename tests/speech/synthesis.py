"""Made-up speech whose phones are known, and the shortest way from files to units."""

from pathlib import Path

import av
import numpy as np
from click.testing import CliRunner
from scipy.signal import lfilter

from gmmstudio.cli import cli
from gmmstudio.mixture.fit_settings import FitSettings
from gmmstudio.model.kind import Input
from gmmstudio.model.settings import Settings
from gmmstudio.speech.kind import KIND
from gmmstudio.speech.labels.textgrid import parse_textgrid, textgrid_text
from gmmstudio.speech.labels.tiers import Annotation, Tier, with_blanks
from gmmstudio.speech.options import SpeechOptions
from gmmstudio.support.task import UNWATCHED
from gmmstudio.workflow.label import label_inputs

RATE = 16_000
# Men's average formants in Hz, from Peterson and Barney (1952).
VOWELS = {
    "i": (270, 2290, 3010),
    "a": (730, 1090, 2440),
    "u": (300, 870, 2240),
    "e": (530, 1840, 2480),
}
PHONES = (*VOWELS, "s", "sil")


def phone(name, seconds, rng, tract=1.0):
    count = round(seconds * RATE)
    noise = rng.standard_normal(count)
    if name == "sil":
        return 3e-4 * noise
    if name == "s":
        sound, formants = noise, (4500, 6000)
    else:
        pulses = np.diff(np.floor(np.arange(count + 1) * rng.uniform(100, 130) * tract / RATE))
        sound, formants = lfilter([1], [1, -0.9], pulses + 0.003 * noise), VOWELS[name]
    radius = np.exp(-np.pi * (600 if name == "s" else 90) / RATE)
    for formant in formants:
        angle = 2 * np.pi * formant * tract * rng.uniform(0.98, 1.02) / RATE
        sound = lfilter([1], [1, -2 * radius * np.cos(angle), radius**2], sound)
    sound -= sound.mean()
    return sound * (0.02 if name == "s" else 0.1) / sound.std() + 3e-4 * noise


def utterance(seed=0, count=40, tract=1.0):
    """The samples, and each phone as (start, end, name)."""
    rng = np.random.default_rng(seed)
    names = ["sil"]
    while len(names) < count:
        names += [name for name in rng.permutation(PHONES).tolist() if name != names[-1]]
    names = [name for name, before in zip(names, [None, *names], strict=False) if name != before]
    lengths = rng.integers(9, 18, len(names))
    edges = (np.cumsum([0, *lengths]) / 100).tolist()
    parts = [phone(name, n / 100, rng, tract) for name, n in zip(names, lengths, strict=True)]
    return np.concatenate(parts), list(zip(edges, edges[1:], names, strict=False))


def save(path: Path, samples, rate=RATE, codec="pcm_f32le", container=None, options=None) -> Path:
    """`samples` are at 16 kHz, (n,) or (n, 2); the file has `rate`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    layout = "mono" if np.ndim(samples) == 1 else "stereo"
    with av.open(str(path), "w", container, container_options=options or {}) as file:
        stream = file.add_stream(codec, rate=rate, layout=layout)
        file.start_encoding()
        if len(samples):
            packed = np.array(samples, np.float32, order="C").reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(packed, "flt", layout)
            frame.sample_rate, frame.pts = RATE, 0
            file.mux(stream.encode(frame))
            file.mux(stream.encode(None))
    return path


def save_labelled(path: Path, seed=0, count=40, tract=1.0, **form) -> Path:
    """A recording with Audacity labels beside it."""
    samples, phones = utterance(seed, count, tract)
    save(path, samples, **form)
    path.with_suffix(".txt").write_text("".join(f"{a}\t{b}\t{name}\n" for a, b, name in phones))
    return path


def inputs_of(paths):
    return [Input(KIND.entry.open(path, SpeechOptions())) for path in paths]


def fit(paths, k=None, *, covariance=None, settings=None, **options):
    chosen = SpeechOptions(**options)
    features = KIND.extract(inputs_of(paths), chosen, UNWATCHED)
    settings = Settings(options=chosen, k=k, covariance=covariance, fit=settings or FitSettings())
    return KIND.fit(features, settings, UNWATCHED)


def label(model, *paths):
    return list(label_inputs(KIND, model, inputs_of(paths), model.recipe.options, UNWATCHED))


WORDS = ("sai", "use", "isa", "ea", "sui", "ase", "aus", "ie")


def sentence(seed=0, count=8, tract=1.0):
    """The samples, and each word as (start, end, text). A word's letters are its phones."""
    rng = np.random.default_rng(seed)
    parts, words = [phone("sil", 0.3, rng)], []
    while len(words) < count:
        text, start = str(rng.choice(WORDS)), sum(map(len, parts)) / RATE
        if words and words[-1][1] == start and words[-1][2][-1] == text[0]:
            continue  # nothing would show where they meet
        parts += [phone(name, rng.integers(7, 15) / 100, rng, tract) for name in text]
        words.append((start, sum(map(len, parts)) / RATE, text))
        if rng.random() < 0.3 or len(words) == count:
            parts.append(phone("sil", 0.3, rng))
    return np.concatenate(parts), words


def save_transcribed(path: Path, seed=0, count=8, tract=1.0):
    """A recording with its words in a .lab file. Returns their times."""
    samples, words = sentence(seed, count, tract)
    save(path, samples).with_suffix(".lab").write_text(" ".join(text for *_, text in words))
    return words


def tier_of(name, entries):
    return Tier(name, 0, entries[-1][1], tuple(Annotation(*entry) for entry in entries))


def save_with_tiers(path, samples, *tiers):
    text = textgrid_text([with_blanks(tier) for tier in tiers], len(samples) / RATE)
    save(path, samples).with_suffix(".TextGrid").write_text(text, "utf-8")
    return path


def tiers_in(path):
    return {tier.name: tier for tier in parse_textgrid(path.read_text("utf-8"))}


def run(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
