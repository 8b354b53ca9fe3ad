"""Samples to draw and to hear: a whole track, or a unit's examples one after the other."""

import wave
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.features.bandwidth import CLEAR_OF_EDGE, bandwidth_of, summed_spectrum
from gmmstudio.speech.features.levels import decibels
from gmmstudio.speech.options import RATE, Channel
from gmmstudio.support.arrays import Array, power_spectra
from gmmstudio.support.atomic import replacing
from gmmstudio.support.task import Task

PEAK_SPAN = 256  # samples behind each stored extreme
HEADROOM = 0.8  # the loudest sample is played at this share of full scale
EXAMPLE_GAP_SECONDS = 0.3
LONGEST_EXAMPLE_SECONDS = 1.0
FASTEST_PLAYED = 48_000  # Hz
BANDWIDTH_SECONDS = 300  # from the start: enough to show a filter
FADE_SAMPLES = 48  # 3 ms: no click, and little of a burst lost

# A broad-band spectrogram, as phoneticians read them: formants and pitch pulses, not harmonics.
PICTURE_WINDOW = 96
PICTURE_FFT = 256
DARKEST_DB = 10  # above the level of loud speech, in a window's transform
RANGES_DB = (30, 55)  # below that: for the noisiest recordings, and for clean ones
BACKGROUND_PERCENTILE = 15  # of the frames, by their median level over the frequencies
_LARGEST_HALF = float(np.finfo(np.float16).max)


class Example(NamedTuple):
    recording: Recording
    track: int
    start: float
    end: float
    channel: int = 0
    """That of the track."""


@dataclass(frozen=True, eq=False)
class Sound:
    """One track at the analysis rate."""

    samples: Array
    """float16, which halves an hour's memory and rounds below hearing."""
    lows: Array
    highs: Array
    """The extremes of each `PEAK_SPAN` samples."""
    peak: float
    rate: int
    nyquist: float
    """Hz: that of the file."""

    @classmethod
    def of(cls, blocks: Sequence[Array], rate: int = RATE, nyquist: float = RATE / 2) -> "Sound":
        samples = np.concatenate(blocks, dtype=np.float16)
        extremes = [np.empty((2, 0), np.float32)]
        for start in range(0, len(samples), 1000 * PEAK_SPAN):
            part = samples[start : start + 1000 * PEAK_SPAN].astype(np.float32)
            spans = np.arange(0, len(part), PEAK_SPAN)
            extremes.append(np.array([f.reduceat(part, spans) for f in (np.minimum, np.maximum)]))
        low, high = np.hstack(extremes)
        peak = float(np.maximum(-low, high).max(initial=0)) or 1.0
        return cls(samples, low, high, peak, rate, nyquist)

    @cached_property
    def loud(self) -> float:
        """The level of loud speech, which a knock on the microphone does not raise."""
        swings = np.append(np.maximum(-self.lows, self.highs), 0)
        return float(np.percentile(swings, 99.5)) or self.peak

    @property
    def duration(self) -> float:
        return len(self.samples) / self.rate

    @property
    def slowdown(self) -> int:
        """How many times slower it is played, so that ultrasound can be heard."""
        return 1 if self.rate <= FASTEST_PLAYED else self.rate // RATE

    @cached_property
    def bandwidth(self) -> float:
        """Hz: the frequency up to which it holds sound."""
        heard = self.samples[None, : BANDWIDTH_SECONDS * RATE].astype(np.float32)
        measured = bandwidth_of(summed_spectrum(heard)[0])
        return measured if measured < CLEAR_OF_EDGE * self.nyquist else self.nyquist

    def pcm(self, start: int, stop: int) -> bytes:
        """These samples in 16 bits, at a comfortable level."""
        gain = HEADROOM * 32767 / self.peak
        return (self.samples[start:stop].astype(np.float32) * gain).astype(np.int16).tobytes()

    def outline(self, edges: Array) -> tuple[Array, Array]:
        """The lowest and the highest sample between each two times, as shares of the peak."""
        positions = np.clip((edges * self.rate).astype(np.int64), 0, len(self.samples) - 1)
        if positions[-1] - positions[0] > PEAK_SPAN * len(edges):
            positions //= PEAK_SPAN
            lows, highs = self.lows, self.highs
        else:
            lows = highs = self.samples
        lows, highs = (a[positions[0] : positions[-1] + 1].astype(float) for a in (lows, highs))
        starts, ends = positions[:-1] - positions[0], positions[1:] - positions[0]
        # Each column reaches to the next one's first sample, so that a slope has no holes.
        low = np.minimum(np.minimum.reduceat(lows, starts), lows[ends])
        high = np.maximum(np.maximum.reduceat(highs, starts), highs[ends])
        return low / self.peak, high / self.peak

    @cached_property
    def usual_range(self) -> float:
        """In dB: of a spectrogram in which the background is all but white."""
        levels = self._decibels(np.linspace(0, self.duration, 1000))
        background = np.percentile(np.median(levels, axis=0), BACKGROUND_PERCENTILE)
        return float(np.clip(DARKEST_DB - background, *RANGES_DB))

    def spectrogram(self, times: Array, range_db: float | None) -> Array:
        """(frequencies from 0 to half the rate, times): from 0 for silence to 1 for the loudest."""
        below = (DARKEST_DB - self._decibels(times)) / (range_db or self.usual_range)
        return np.asarray(np.clip(1 - below, 0, 1))

    def _decibels(self, times: Array) -> Array:
        offsets = np.arange(-1, PICTURE_WINDOW) - PICTURE_WINDOW // 2
        positions = (times * self.rate).astype(np.int64)[:, None] + offsets
        frames = self.samples.take(positions, mode="clip").astype(np.float32) / self.loud
        emphasized = np.diff(frames, axis=1) * np.hanning(PICTURE_WINDOW).astype(np.float32)
        return decibels(power_spectra(emphasized, PICTURE_FFT).T)


def load_sound(
    recording: Recording, channel: Channel, track: int, task: Task, rate: int = RATE
) -> Sound:
    blocks = [
        np.clip(block.samples[:, track], -_LARGEST_HALF, _LARGEST_HALF).astype(np.float16)
        for block in recording.read(channel, task, rate)
    ]
    return Sound.of([np.zeros(0, np.float16), *blocks], rate, min(recording.sample_rate, rate) / 2)


def join_examples(
    examples: Sequence[Example], channel: Channel, task: Task, rate: int = RATE
) -> Sound:
    """In order, with pauses between. Each recording is decoded once, and only as far as needed."""
    pieces: dict[Example, list[Array]] = {example: [] for example in examples}
    for recording, step in task.each(dict.fromkeys(each.recording for each in examples)):
        spans = {each: _span(each, rate) for each in examples if each.recording is recording}
        position = 0
        for samples, _ in recording.read(channel, step, rate):
            for example, (start, stop) in spans.items():
                rows = slice(max(start - position, 0), max(stop - position, 0))
                pieces[example].append(samples[rows, example.channel].copy())
            position += len(samples)
            if position >= max(stop for _, stop in spans.values()):
                break
    cuts = [_faded(np.concatenate(parts)) for parts in pieces.values()]
    peak = max(float(np.abs(cut).max(initial=0)) for cut in cuts) or 1.0
    gap = np.zeros(round(EXAMPLE_GAP_SECONDS * rate), np.float32)
    return Sound.of([part for cut in cuts for part in (cut / peak, gap)], rate)


def write_wav(sound: Sound, path: Path) -> None:
    with replacing(path) as draft, draft.open("wb") as file, wave.open(file, "wb") as wav:
        wav.setparams((1, 2, sound.rate, len(sound.samples), "NONE", ""))
        wav.writeframes(sound.pcm(0, len(sound.samples)))


def _span(example: Example, rate: int) -> tuple[int, int]:
    end = min(example.end, example.start + LONGEST_EXAMPLE_SECONDS)
    return round(example.start * rate), round(end * rate)


def _faded(samples: Array) -> Array:
    steps = np.arange(len(samples)) + 0.5
    return np.asarray(samples * np.minimum(1, np.minimum(steps, steps[::-1]) / FADE_SAMPLES))
