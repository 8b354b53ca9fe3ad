"""Formants, pitch and intensity at given times, by the methods that are usual in Praat."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gmmstudio.speech.audio.sound import Sound
from gmmstudio.speech.features.levels import TINY, decibels
from gmmstudio.speech.options import RATE
from gmmstudio.support.arrays import Array, Floats, power_spectra
from gmmstudio.support.blas import single_threaded
from gmmstudio.support.task import Task

EXCERPT = 1024  # samples about each time, for intensity and formants: 64 ms
AT_ONCE = 256  # excerpts, which stay in the processor's cache

QUIETEST_POWER = 2e-5**2  # 0 dB, with full scale taken as one pascal
_KAISER = np.kaiser(EXCERPT, 20.24)  # side lobes so low that pitch pulses leave no ripple
_KAISER /= _KAISER.sum()

PERIODS = 3  # of the lowest pitch, in the window
LAG_STEPS = 4  # for each sample, since a high pitch's peak falls between them
VOICED = 0.45  # the least autocorrelation at the period
SILENT = 0.03  # of the recording's peak
OCTAVE_COST = 0.01  # a period's multiples correlate as well as it does

FORMANT_SECONDS = 0.05  # a Gaussian window, as sharp as a Hamming window of half that length
RIDGE = 1e-12  # of the power: a pure tone would leave the predictor undetermined
PRE_EMPHASIS_FROM = 50  # Hz; a resonance this close to either end of the band is no formant


class VoiceRange(NamedTuple):
    """Where one speaker's formants and pitch are sought, in Hz."""

    formant_ceiling: int
    """Five formants lie below it."""
    pitch_floor: float
    pitch_ceiling: float


class Measures(NamedTuple):
    """In Hz, and the intensity in dB. NaN where there is none, as for pitch without voice."""

    f1: Floats
    f2: Floats
    f3: Floats
    pitch: Floats
    intensity: Floats


@single_threaded()
def measure(sound: Sound, times: Floats, voice: VoiceRange, task: Task) -> Measures:
    first, second = task.divided(0.5)
    levels = intensity(sound, times, first.quiet())
    pitches = pitch(sound, times, voice.pitch_floor, voice.pitch_ceiling, first)
    hertz = formants(sound, times, voice.formant_ceiling, second)[0]
    f1, f2, f3 = np.where(np.isfinite(levels), hertz.T, np.nan)
    return Measures(f1, f2, f3, pitches, levels)


def intensity(sound: Sound, times: Floats, task: Task) -> Floats:
    centered = (e - e.mean(axis=1, keepdims=True) for e in _excerpts(sound, times, EXCERPT, task))
    power = np.concatenate([each**2 @ _KAISER for each in centered])
    return decibels(np.where(power > 0, power, np.nan) / QUIETEST_POWER)


def pitch(sound: Sound, times: Floats, floor: float, ceiling: float, task: Task) -> Floats:
    """The strongest peak of the autocorrelation, divided by that of the window (Boersma 1993)."""
    window = np.hanning(round(PERIODS * RATE / floor)).astype(np.float32)
    size = 1 << (len(window) + len(window) // PERIODS).bit_length()
    lags = np.arange(int(LAG_STEPS * RATE / ceiling) - 1, int(LAG_STEPS * RATE / floor) + 2)

    def autocorrelation(frames: Array) -> Array:
        curve = np.fft.irfft(power_spectra(frames, size), LAG_STEPS * size)
        return np.asarray(curve[..., lags] / (curve[..., :1] + TINY))

    found, own = [], autocorrelation(window)
    for excerpts in _excerpts(sound, times, len(window), task):
        frames = (excerpts - excerpts.mean(axis=1, keepdims=True)) * (window / sound.peak)
        curve = autocorrelation(frames) / own
        before, here, after = curve[:, :-2], curve[:, 1:-1], curve[:, 2:]
        is_peak = (here > before) & (here >= after)
        is_peak &= np.abs(frames).max(axis=1, keepdims=True, initial=0) > SILENT
        shift = (after - before) / np.where(is_peak, 2 * ((here - before) + (here - after)), np.inf)
        hertz = LAG_STEPS * RATE / (lags[1:-1] + shift)
        heights = np.where(is_peak, np.minimum(here + shift * (after - before) / 4, 1), 0)
        best = np.arange(len(frames)), (heights + OCTAVE_COST * np.log2(hertz)).argmax(axis=1)
        found.append(np.where(heights[best] > VOICED, hertz[best], np.nan))
    return np.concatenate(found)


def formants(sound: Sound, times: Floats, ceiling: int, task: Task) -> Floats:
    """(2, n, 3): the frequencies and the bandwidths of a linear predictor's lowest resonances."""
    # An empty band, as above telephone speech, would draw resonances away from the formants.
    top = min(ceiling, sound.bandwidth)
    order, length = 2 * max(round(5 * top / ceiling), 3), round(EXCERPT * 2 * top / RATE)
    rate, found = RATE * length / EXCERPT, []
    width, emphasis = round(FORMANT_SECONDS * rate), np.exp(-2 * np.pi * PRE_EMPHASIS_FROM / rate)
    first, window = (length - 1 - width) // 2, np.exp(-12 * np.linspace(-1, 1, width) ** 2)
    for excerpts in _excerpts(sound, times, EXCERPT, task):
        resampled = np.fft.irfft(np.fft.rfft(excerpts, norm="forward"), length).astype(np.float64)
        frames = (resampled[:, 1:] - emphasis * resampled[:, :-1])[:, first : first + width]
        companions = np.tile(np.eye(order, k=-1), (len(frames), 1, 1))
        companions[:, 0] = _predictors(frames * window, order)
        roots = np.linalg.eigvals(companions)
        hertz = np.angle(roots) * rate / (2 * np.pi)
        widths = -np.log(np.abs(roots) + TINY) * rate / np.pi
        is_formant = (hertz > PRE_EMPHASIS_FROM) & (hertz < rate / 2 - PRE_EMPHASIS_FROM)
        both = np.where(is_formant, [hertz, widths], np.nan)
        found.append(np.take_along_axis(both, np.argsort(both[:1])[..., :3], axis=2))
    return np.concatenate(found, axis=1)


def _excerpts(sound: Sound, times: Floats, width: int, task: Task) -> Iterator[Array]:
    """(at most AT_ONCE, width) at a time."""
    offsets = np.arange(width) - width // 2
    for first in range(0, max(len(times), 1), AT_ONCE):
        task.report(first / max(len(times), 1), "Measuring formants and pitch")
        centers = np.rint(times[first : first + AT_ONCE, None] * RATE).astype(np.int64)
        yield sound.samples.take(centers + offsets, mode="clip").astype(np.float32)


def _predictors(frames: Floats, order: int) -> Floats:
    """(n, order), by the Yule-Walker equations. In a window that ends at 0, Burg's are the same."""
    steps, n = np.arange(order), frames.shape[1]
    sums = np.transpose([np.vecdot(frames[:, k:], frames[:, : n - k]) for k in range(order + 1)])
    sums[:, 0] += RIDGE * sums[:, 0] + TINY
    return np.linalg.solve(sums[:, abs(steps[:, None] - steps)], sums[:, 1:, None])[..., 0]
