"""Where a new unit is likely to start: at the peaks of spectral change."""

import numpy as np

from gmmstudio.speech.features.pauses import ROWS_AT_ONCE
from gmmstudio.support.arrays import Array

COMPARED_SECONDS = 0.03  # of mean spectra, before and after a frame
CHANGE_FLOOR = 1e-3  # a power that is added to every band, so that faint sounds draw no boundary
TYPICAL_CHANGE = 1.3  # nats a band, root mean square: the average over read speech
TYPICAL_SWITCH = 0.4  # the probability at a peak of typical height; it grows with the square
HIGHEST_SWITCH = 0.9
LOWEST_SWITCH = 1e-5  # between peaks, so that only strong evidence cuts a steady sound
UNSTEADINESS = 0.7  # a frame amid typical change counts 1 / 1.7 as much as a steady one


def switches_and_steadiness(bands: Array, hop_seconds: float) -> tuple[Array, Array]:
    """For each row, the probability that the unit is drawn anew there, and its steadiness.

    Steadiness runs from 0 to 1: a frame in mid-change says little about its neighbors' units.
    """
    width = max(1, round(COMPARED_SECONDS / hop_seconds))
    change = _change(bands, width) / TYPICAL_CHANGE**2
    peak = np.zeros(len(change), bool)
    peak[1:-1] = (change[1:-1] > change[:-2]) & (change[1:-1] >= change[2:])
    switches = np.clip(TYPICAL_SWITCH * change * peak, LOWEST_SWITCH, HIGHEST_SWITCH)
    around = (change + np.append(change[1:], change[-1:])) / 2
    return switches, 1 / (1 + UNSTEADINESS * around)


def _change(bands: Array, width: int) -> Array:
    """The mean square difference between the `width` rows from each row on and those before it."""
    change = np.empty(len(bands), np.float32)
    for start in range(0, len(bands), ROWS_AT_ONCE):
        count = min(ROWS_AT_ONCE, len(bands) - start)
        rows = bands.take(np.arange(start - width, start + count + width), axis=0, mode="clip")
        rows = np.log(np.exp(rows) + CHANGE_FLOOR)
        steps = rows[width:] - rows[:-width]
        difference = np.sum([steps[lag : lag + count] for lag in range(width)], axis=0) / width
        change[start : start + count] = np.square(difference).mean(axis=1)
    return change
