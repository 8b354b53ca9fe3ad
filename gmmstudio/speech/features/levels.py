"""Decibels, and the level of a recording's speech."""

import numpy as np

from gmmstudio.support.arrays import Array

TINY = float(np.finfo(np.float32).tiny)  # gives silence a logarithm, and a quotient
ACTIVE_DB = 30  # below the loudest frames. Pauses lie lower still
PEAK_PERCENTILE, LOUD_PERCENTILE, LEVEL_PERCENTILE = 99, 90, 85
SPEECH_ROWS = 3000  # of each track; more do not sharpen a speaker's statistics
MIN_FRAMES = 10  # fewer may be noise, and tell nothing


def decibels(power: Array | float) -> Array:
    return np.asarray(10 * np.log10(power + TINY))


def down_by(db: float) -> float:
    """The share of a power that lies this many decibels below it."""
    return float(10 ** (-db / 10))


DB_PER_NAT = float(decibels(np.e))


def is_active(powers: Array) -> Array:
    """Whether each frame is near enough to the loudest ones to be no pause."""
    peak = np.percentile(powers, PEAK_PERCENTILE) if len(powers) else 0
    return np.asarray(powers > peak * down_by(ACTIVE_DB))


def speech_level(powers: Array) -> float:
    """The power of loud speech, however long the pauses are."""
    if not len(powers):
        return 1.0
    return float(np.percentile(powers[is_active(powers)], LEVEL_PERCENTILE, method="lower"))
