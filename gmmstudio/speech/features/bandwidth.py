"""The frequencies that a recording really holds, which its sample rate may overstate."""

from collections.abc import Sequence

import numpy as np

from gmmstudio.speech.features.levels import decibels
from gmmstudio.speech.options import RATE
from gmmstudio.support.arrays import Array, Floats, power_spectra

USABLE_BANDWIDTH = 0.475  # of the sample rate; above it, anti-aliasing filters differ
TELEPHONE_BAND = (300.0, 3400.0)  # Hz, by ITU-T G.712
WIDEST_TELEPHONE = 4500.0  # Hz: 8 kHz sampling, with the skirt of the filter that raised it again

WINDOW = 256  # samples
STEP = 4 * WINDOW  # a quarter of the sound shows a filter well enough
# A filter, unlike a muffled voice, falls by CLIFF_DB from the octave below a frequency to all
# that lies above CLIFF_WIDTH times that frequency.
CLIFF_DB, CLIFF_WIDTH = 28, 1.3
LOWEST_CLIFF, HIGHEST_CLIFF = 2400, 5600  # Hz
EDGE_DB = 12  # the band ends where the level has fallen this far
CLEAR_OF_EDGE = 0.9  # up to this share of that frequency, filters hardly differ
LEAST_SHARE = 0.05  # of the time. Fewer narrow recordings do not narrow the others

_FREQUENCIES = np.fft.rfftfreq(WINDOW, 1 / RATE)
# The analysis' own Hamming window leaks too much to show how deep a cliff is.
_TAPER = np.blackman(WINDOW).astype(np.float32)


def summed_spectrum(samples: Array) -> Floats:
    """(tracks, bins), from (tracks, samples). The first difference levels speech's slope."""
    if samples.shape[1] <= WINDOW:
        return np.zeros((len(samples), len(_FREQUENCIES)))
    frames = np.lib.stride_tricks.sliding_window_view(samples, WINDOW + 1, axis=1)[:, ::STEP]
    return np.asarray(power_spectra(np.diff(frames) * _TAPER, WINDOW).sum(axis=1, dtype=np.float64))


def bandwidth_of(spectrum: Floats) -> float:
    """In Hz, from a track's summed spectrum; half of `RATE` if no filter shows."""
    levels = decibels(spectrum)
    tried = _FREQUENCIES[(_FREQUENCIES >= LOWEST_CLIFF) & (_FREQUENCIES <= HIGHEST_CLIFF)][::3]
    octaves = (tried[:, None] / 2 < _FREQUENCIES) & (tried[:, None] >= _FREQUENCIES)
    below = octaves @ levels / octaves.sum(axis=1)
    above = np.where(CLIFF_WIDTH * tried[:, None] < _FREQUENCIES, levels, -np.inf).max(axis=1)
    cliffs = below[below - above >= CLIFF_DB]
    return float(_FREQUENCIES[levels > cliffs.max() - EDGE_DB][-1]) if len(cliffs) else RATE / 2


def shared_top(bandwidths: Sequence[float], seconds: Sequence[float]) -> float:
    """The frequency up to which nearly all of these tracks are whole."""
    edge = np.quantile(bandwidths, LEAST_SHARE, weights=seconds, method="inverted_cdf")
    return float(CLEAR_OF_EDGE * edge) if edge < RATE / 2 else RATE / 2
