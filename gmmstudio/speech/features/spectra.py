"""From samples to log mel spectra that do not depend on loudness or on digital silence.

Frame i stands for the samples from i * hop to (i + 1) * hop, and its window is centered on them.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import repeat
from threading import Lock
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.features.bandwidth import USABLE_BANDWIDTH, bandwidth_of, summed_spectrum
from gmmstudio.speech.features.bleed import bleed_into
from gmmstudio.speech.features.boundaries import switches_and_steadiness
from gmmstudio.speech.features.levels import SPEECH_ROWS, down_by, speech_level
from gmmstudio.speech.features.pauses import MOST_ODDS, find_pauses
from gmmstudio.speech.options import RATE, Channel
from gmmstudio.speech.recipe import SpectralRecipe
from gmmstudio.support.arrays import Array, Floats, power_spectra
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task

PRE_EMPHASIS = 0.97
MEL_CORNER = 700  # Hz: HTK's mel scale is the logarithm of the frequency plus this
TELEPHONE_TOP = 3600.0  # Hz. The level is measured below it, where every recording has sound

# Powers, beside the level of the speech:
FLOOR = down_by(45)  # is added to every band, to hide the differences between quiet backgrounds
DEAD = down_by(90)  # what lossy codecs and resamplers leave of digital silence

FRAMES_AT_ONCE = 200  # whose transforms fit in the processor's cache
CACHE_BYTES = 250_000_000  # of each cache: four hours of spectra, or 50 minutes of learned vectors
MAX_VALUES = 200_000_000  # frames x bands x tracks of one file: its longest at the defaults


@dataclass(frozen=True)
class Analysis:
    """All that a spectrum depends on. `window` and `hop` are in samples, at `rate`."""

    channel: Channel
    window: int
    hop: int
    bands: int
    low_frequency: float
    top_frequency: float
    rate: int

    @classmethod
    def of(cls, recipe: SpectralRecipe) -> "Analysis":
        options, ratio = recipe.options, recipe.rate // RATE
        sizes = (ratio * options.window, ratio * options.hop, options.mel_bands)
        band = (recipe.low_frequency, recipe.top_frequency)
        return cls(options.channel, *sizes, *band, recipe.rate)

    @property
    def edges(self) -> Floats:
        """(bands + 2,) in Hz: band i rises from edge i, peaks at i + 1 and ends at i + 2."""
        low, top = MEL_CORNER + self.low_frequency, MEL_CORNER + self.top_frequency
        return low * (top / low) ** (np.arange(self.bands + 2) / (self.bands + 1)) - MEL_CORNER

    @property
    def fft_size(self) -> int:
        """Padded until even the narrowest of many bands holds a bin."""
        return 1 << (max(self.window, 12 * self.bands) - 1).bit_length()

    def bands_below(self, frequency: float) -> int:
        return int(np.count_nonzero(self.edges[2:] <= frequency + 1))


@dataclass(frozen=True, eq=False)
class Spectrum:
    """One track. Frames of digital silence have no row, so they touch no feature."""

    bands: Array
    """(rows, bands), float32: the natural log of the power, relative to the speech's level."""
    frames: Array
    """(rows,): the frame that each row belongs to."""
    pause_odds: Array
    """(rows,): the log-odds that the row is a pause."""
    closures: Array
    """(rows,): whether that pause is so short that it may be the closure of a stop."""
    switches: Array
    steadiness: Array
    """(rows,) each, from `switches_and_steadiness`."""
    duration: float
    frame_count: int
    bandwidth: float
    """Hz, as measured."""

    @property
    def quiet(self) -> Array:
        return self.pause_odds > 0

    @property
    def by_row(self) -> dict[str, Any]:
        return {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}


@dataclass(frozen=True, eq=False)
class Signal(Spectrum):
    """Some or all of a track's rows, and whose they are."""

    recording: Recording
    track: int
    adaptation: Any = None
    speaker: Hashable = None

    def __len__(self) -> int:
        return len(self.frames)

    def take(self, rows: Array | slice) -> "Signal":
        return replace(self, **{name: each[rows] for name, each in self.by_row.items()})

    def speech(self) -> "Signal":
        """A bounded sample of the rows outside pauses."""
        rows = np.flatnonzero(~self.quiet)
        return self.take(rows[strided(len(rows), SPEECH_ROWS)])

    def odds_for(self, recipe: SpectralRecipe) -> Array:
        """Each row's log-odds of a pause. A stop's closure is none if it may have a unit."""
        return np.where(self.closures & recipe.closures_apart, -MOST_ODDS, self.pause_odds)


def signals_of(
    recording: Recording, recipe: SpectralRecipe, task: Task, adaptations: Sequence[object] = ()
) -> list[Signal]:
    """One for each track."""
    is_high = recipe.rate > RATE
    needed = recipe.top_frequency if is_high else min(recipe.top_frequency, TELEPHONE_TOP)
    if top_frequency_of(recording, is_high) < needed:
        cause = f"is sampled at {recording.sample_rate} Hz, too low for this model"
        raise InputError(f"{cause}. Fit a model that includes it.", recording.path)
    tracks = enumerate(analyze(recording, Analysis.of(recipe), task))
    return [
        Signal(**vars(own), recording=recording, track=track, adaptation=adaptation)
        for (track, own), adaptation in zip(tracks, adaptations or repeat(None), strict=False)
    ]


def by_speaker(signals: Iterable[Signal]) -> dict[Hashable, list[Signal]]:
    speakers = defaultdict(list)
    for signal in signals:
        speakers[signal.speaker].append(signal)
    return speakers


def strided(size: int, count: int) -> Array:
    """Like `even_sample`, but at fixed steps, on which a saved model's labels depend."""
    taken = min(size, count)
    return np.arange(taken) * size // max(taken, 1)


def top_frequency_of(recording: Recording, is_high: bool = False) -> float:
    """The highest usable frequency: within the band of speech, unless the sound `is_high`."""
    rate = recording.sample_rate
    return USABLE_BANDWIDTH * (rate if is_high else min(rate, RATE))


def bounded_cache(size: Callable[[Any], int]) -> "LRUCache[object, Any]":
    """Sizes are capped, so that an entry larger than the cache evicts the rest, and is kept."""
    return LRUCache(CACHE_BYTES, getsizeof=lambda entry: min(size(entry), CACHE_BYTES))


@cached(
    bounded_cache(lambda spectra: sum(a.nbytes for s in spectra for a in s.by_row.values())),
    key=lambda recording, analysis, task: (recording.key, analysis),
    lock=Lock(),
)
def analyze(recording: Recording, analysis: Analysis, task: Task) -> tuple[Spectrum, ...]:
    """A spectrum for each track, with only the bands that the track reaches."""
    band_count = analysis.bands_below(top_frequency_of(recording, analysis.rate > RATE))
    tracks = recording.track_count(analysis.channel)
    duration = 0.0

    def check_size(seconds: float) -> None:
        if seconds * analysis.rate / analysis.hop * band_count * tracks > MAX_VALUES:
            remedy = "Cut it up, or use a longer hop, fewer mel bands or one channel"
            raise InputError(f"is too long for these settings. {remedy}.", recording.path)

    def blocks() -> Iterator[Array]:
        nonlocal duration
        for samples, duration in recording.read(analysis.channel, task, analysis.rate):
            check_size(duration)
            yield samples.T

    check_size(recording.stated_seconds or 0)
    powers, summed = [], summed_spectrum(np.zeros((tracks, 0)))
    for samples in whole_frames(blocks(), analysis, tracks):
        powers.append(_mel_power(samples, analysis)[..., :band_count])
        summed += summed_spectrum(samples)
    if duration * analysis.rate < analysis.window:
        cause = f"is too short ({duration * 1000:.0f} ms) for one frame" if duration else "is empty"
        raise InputError(f"{cause}. Leave it out.", recording.path)
    power = np.concatenate(powers, axis=1)
    powers.clear()
    # Only speech is searched for the edge of a filter: a song's highest note looks like one.
    widths = [bandwidth_of(each) if analysis.rate == RATE else analysis.rate / 2 for each in summed]
    bleeds = [bleed_into(track, power, analysis.hop / analysis.rate) for track in range(tracks)]
    spectra = tuple(
        _spectrum(track, bleed, analysis, duration, width)
        for track, bleed, width in zip(power, bleeds, widths, strict=True)
    )
    if not any(len(spectrum.frames) for spectrum in spectra):
        chosen = isinstance(analysis.channel, int) and recording.channels > 1
        remedy = "Choose another channel" if chosen else "Leave it out"
        raise InputError(f"is silent. {remedy}.", recording.path)
    return spectra


def _margins(analysis: Analysis) -> tuple[int, int]:
    """The samples that a frame needs before and after its hop, pre-emphasis included."""
    overhang = max(analysis.window - analysis.hop, 0)
    return overhang // 2 + 1, overhang - overhang // 2


def whole_frames(blocks: Iterable[Array], analysis: Analysis, tracks: int) -> Iterator[Array]:
    """Recut blocks of (tracks, samples) into whole hops with margins. Zeros lie past both ends."""
    before, after = _margins(analysis)
    hop, step = analysis.hop, FRAMES_AT_ONCE * analysis.hop
    pending = np.zeros((tracks, before), np.float32)
    for block in blocks:
        pending = np.concatenate([pending, block], axis=1)
        while pending.shape[1] >= before + step + after:
            yield pending[:, : before + step + after]
            pending = pending[:, step:]
    if (left := pending.shape[1] - before) > 0:
        yield np.pad(pending, ((0, 0), (0, -left % hop + after)))


@lru_cache
def _filters(analysis: Analysis) -> tuple[Array, Array]:
    """The window, and the mel filters (bins, bands): librosa's, which takes a second to load."""
    window = np.hamming(analysis.window + 1)[:-1].astype(np.float32)
    hertz, edges = np.fft.rfftfreq(analysis.fft_size, 1 / analysis.rate), analysis.edges
    bands = [np.interp(hertz, edges[i : i + 3], [0, 1, 0]) for i in range(analysis.bands)]
    return window, np.stack(bands, axis=1, dtype=np.float32)


def _mel_power(samples: Array, analysis: Analysis) -> Array:
    """(tracks, frames, bands), all zero in a frame whose own samples never change."""
    window, bank = _filters(analysis)
    before, after = _margins(analysis)
    hops = samples[:, before : samples.shape[1] - after].reshape(len(samples), -1, analysis.hop)
    emphasized = samples[:, 1:] - np.float32(PRE_EMPHASIS) * samples[:, :-1]
    inset = max(analysis.hop - analysis.window, 0) // 2
    frames = np.lib.stride_tricks.sliding_window_view(emphasized, analysis.window, axis=1)
    padded = np.zeros((*hops.shape[:2], analysis.fft_size), np.float32)
    np.multiply(frames[:, inset :: analysis.hop], window, out=padded[..., : analysis.window])
    power: Array = power_spectra(padded, analysis.fft_size) @ bank
    power[(hops == hops[..., :1]).all(axis=2)] = 0
    return power


def _spectrum(
    power: Array, bleed: Array | None, analysis: Analysis, duration: float, bandwidth: float
) -> Spectrum:
    """Takes over the memory of `power`, which is (frames, bands)."""
    top = TELEPHONE_TOP if analysis.rate == RATE else analysis.top_frequency
    power = power[:, : analysis.bands_below(bandwidth)]
    loudness = power[:, : analysis.bands_below(top)].mean(axis=1)
    level = speech_level(loudness[loudness > 0])
    frames = np.flatnonzero(loudness > level * DEAD).astype(np.int32)
    bands = power if len(frames) == len(power) else power[frames]
    bands /= level
    loudness, hop_seconds = loudness[frames] / level, analysis.hop / analysis.rate
    odds, closures = np.zeros(len(frames), np.float32), np.zeros(len(frames), bool)
    if len(frames):
        bleed = None if bleed is None else bleed[frames, : bands.shape[1]] / level
        odds, closures = find_pauses(bands, loudness, hop_seconds, bleed)
    bands += FLOOR
    np.log(bands, out=bands)
    pace = switches_and_steadiness(bands, hop_seconds)
    return Spectrum(bands, frames, odds, closures, *pace, duration, len(power), bandwidth)
