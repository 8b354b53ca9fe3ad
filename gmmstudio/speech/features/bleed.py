"""How much of one speaker's sound reaches the other speakers' microphones."""

import numpy as np

from gmmstudio.speech.features.levels import LOUD_PERCENTILE, MIN_FRAMES, SPEECH_ROWS, down_by
from gmmstudio.speech.features.pauses import FAINTEST
from gmmstudio.speech.features.sliding import sliding
from gmmstudio.support.arrays import Array, even_sample

LOUD_DB = 10  # below the level of speech: the loudest frames show a leak best
MOST_LEAK = 0.25  # of the power. A channel that holds more of another is a second view of it
# Nats over the bands. A leak has its source's spectrum, and another voice or noise has not.
MOST_MISMATCH = 1.0
HEADROOM = 4  # the leak swings about its median
ECHO_SECONDS = 0.1


def bleed_into(track: int, powers: Array, hop_seconds: float) -> Array | None:
    """(frames, bands): the most that the other tracks of `powers` leave in this one."""
    own, bleed = powers[track], None
    for other in (each for index, each in enumerate(powers) if index != track):
        level = other.sum(axis=1)
        is_loud = level > np.percentile(level, LOUD_PERCENTILE) * down_by(LOUD_DB)
        rows = np.flatnonzero(is_loud & (own.sum(axis=1) < MOST_LEAK * level))
        rows = rows[even_sample(len(rows), SPEECH_ROWS)]
        if len(rows) < MIN_FRAMES:
            continue
        ratios = np.log((own[rows] + FAINTEST) / (other[rows] + FAINTEST))
        leak = np.median(ratios, axis=0)
        # Weighted by the source's amplitude, since in its weak bands the leak is under the noise.
        weights = np.sqrt(other[rows])
        if np.median(np.average(np.abs(ratios - leak), 1, weights)) < MOST_MISMATCH:
            lasting = sliding(np.maximum, other, max(round(ECHO_SECONDS / hop_seconds), 1))
            lasting *= HEADROOM * np.exp(np.minimum(leak, 0))
            bleed = lasting if bleed is None else bleed + lasting
    return bleed
