"""Vowels' formants, pitch and intensity beside Praat's. Needs --data with speech/."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import parselmouth
from parselmouth.praat import call

from benchmarks.harness import Context, Row, best_time
from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.labels.phones import reference_phones
from gmmstudio.speech.measures.acoustics import Measures
from gmmstudio.speech.measures.voices import Meter
from gmmstudio.speech.options import SpeechOptions
from gmmstudio.support.task import UNWATCHED

VOWEL = re.compile("[aeiouæɐɑɒɔəɛɜɨɪɯʉʊʌøœ]", re.IGNORECASE)  # noqa: RUF001
TARGET_PERCENT = 5


def ceiling_for(path: Path) -> int:
    """Praat's standard, or 5,000 Hz for speakers known to be men."""
    return 5000 if "-m" in path.parent.name else 5500


def ours(path: Path, times: np.ndarray) -> np.ndarray:
    recording, options = Recording.open(path), SpeechOptions(formant_ceiling=ceiling_for(path))
    return np.array(Meter(recording, [recording], options).measure_channel(0, times, UNWATCHED))


def praats(path: Path, times: np.ndarray) -> np.ndarray:
    sound = parselmouth.Sound(str(path))
    formants = sound.to_formant_burg(maximum_formant=ceiling_for(path))
    pitch, intensity = sound.to_pitch(), sound.to_intensity()
    rows = [[formants.get_value_at_time(n, t) for t in times] for n in (1, 2, 3)]
    rows.append([pitch.get_value_at_time(t) for t in times])
    return np.array([*rows, [call(intensity, "Get value at time", t, "cubic") for t in times]])


def run(context: Context) -> Iterator[Row]:
    for name in ("phones", "languages", "librispeech") if context.data else ():
        paths = sorted((context.data / "speech" / name).rglob("*.flac"))[:: 1 + 3 * context.quick]
        phones = [reference_phones(Recording.open(path), SpeechOptions())[0] for path in paths]
        texts = [unicodedata.normalize("NFD", e.text) for tier in phones for e in tier.entries]
        vowels = np.array([bool(VOWEL.match(text)) for text in texts])
        jobs = [(path, tier.spans.mean(axis=0)) for path, tier in zip(paths, phones, strict=True)]
        tables = {}

        def table(method, jobs=jobs, tables=tables):
            tables[method] = np.hstack([method(*job) for job in jobs])

        seconds = [best_time(lambda m=method: table(m)) for method in (ours, praats)]
        yield Row(f"Measure {len(texts):,} intervals, {name}", *seconds, "Praat")
        own, peer = tables[ours][:, vowels], tables[praats][:, vowels]
        for title, found, expected in zip(Measures._fields, own, peer, strict=True):
            work = f"{title} of {vowels.sum():,} vowels, {name}: median difference from Praat"
            if title == "intensity":
                yield Row(work, np.nanmedian(np.abs(found - expected)), unit="dB")
            else:
                error = 100 * np.nanmedian(np.abs(found / expected - 1))
                yield Row(
                    work, error, None, "", "%", f"<= {TARGET_PERCENT}", error <= TARGET_PERCENT
                )
