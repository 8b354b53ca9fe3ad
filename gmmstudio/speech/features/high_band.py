"""Find sound that lies above the band of speech, as birdsong and ultrasound do."""

from collections.abc import Sequence
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached

from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.features.bandwidth import TELEPHONE_BAND
from gmmstudio.speech.features.levels import MIN_FRAMES, is_active
from gmmstudio.speech.options import RATE
from gmmstudio.support.arrays import Array, power_spectra
from gmmstudio.support.task import Task

SEARCHED_FILES, SEARCHED_SECONDS = 8, 240  # in all
FRAME_SECONDS = 0.008
LOWEST_HERTZ = TELEPHONE_BAND[0]  # wind and hum lie below
BACKGROUND_PERCENTILE, BACKGROUND_MARGIN = 10, 200  # noise hardly ever exceeds that multiple of it
# A corpus lies high if this share of its active frames has this many times more power above 8 kHz
# than below. Fricatives reach the first ratio in few frames, and the second in none.
HIGH_SHARES = ((0.3, 1), (0.02, 1000))
BAND_MARGIN = 1.5  # beyond the lowest and the highest spectral peaks


def high_band(recordings: Sequence[Recording], task: Task) -> tuple[float, float] | None:
    """The band in Hz that holds the sound, if much of it lies above 8 kHz."""
    fast = [each for each in recordings if each.sample_rate > RATE]
    chosen = fast[:: max(-(-len(fast) // SEARCHED_FILES), 1)]
    found = [_active_frames(each, SEARCHED_SECONDS // len(chosen), task) for each in chosen]
    low, high, peaks = np.hstack([np.empty((3, 0)), *found])
    if not any(
        np.count_nonzero(high > ratio * low) > max(share * len(low), MIN_FRAMES)
        for share, ratio in HIGH_SHARES
    ):
        return None
    lowest, highest = np.percentile(peaks, [1, 99])
    return float(lowest / BAND_MARGIN), float(highest * BAND_MARGIN)


@cached(LRUCache(64), key=lambda recording, seconds, _: (recording.key, seconds), lock=Lock())
def _active_frames(recording: Recording, seconds: int, task: Task) -> Array:
    """(3, frames): the power over the background, below 8 kHz and above; and the peak, in Hz."""
    size, rate = 1 << round(np.log2(FRAME_SECONDS * recording.sample_rate)), recording.sample_rate
    hertz, window = np.fft.rfftfreq(size, 1 / rate), np.hanning(size).astype(np.float32)
    found, background = [np.empty((3, 0))], np.full(len(hertz), np.inf)
    for samples, reached in recording.read("mix", task.quiet(), rate):
        frames = samples[: len(samples) // size * size].reshape(-1, size)
        if len(frames := frames[frames.any(axis=1)]):  # digital silence is no background
            power = power_spectra(frames * window, size)
            # The lowest so far, since a block of fluent speech holds no background.
            background = np.minimum(background, np.percentile(power, BACKGROUND_PERCENTILE, axis=0))
            power = np.maximum(power - BACKGROUND_MARGIN * background, 0) * (hertz > LOWEST_HERTZ)
            is_high = hertz > RATE / 2
            found.append(np.array([power @ ~is_high, power @ is_high, hertz[power.argmax(axis=1)]]))
        if reached > seconds:
            break
    table = np.hstack(found)
    table = table[:, table[:2].any(axis=0)]
    return table[:, is_active(table[0] + table[1])]
