"""A recording as a source, and its channels as tracks of one speaker each."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from gmmstudio.speech.audio import decoding
from gmmstudio.speech.audio.decoding import BLOCK_SAMPLES, Block
from gmmstudio.speech.options import MAX_CHANNELS, RATE, Channel
from gmmstudio.support.arrays import Array
from gmmstudio.support.checksums import Stamp, stamp_of
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import UNWATCHED, Task

MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 4_000, 768_000
# A channel that correlates with the loudest one below this was wired the wrong way round.
INVERTED_CORRELATION = -0.5


@dataclass(frozen=True, eq=False)
class Recording:
    """A file that is decoded whenever its sound is needed, or samples in memory."""

    path: Path
    sample_rate: int
    channels: int
    stated_seconds: float | None
    samples: Array | None = None
    stamp: Stamp | None = None

    def __post_init__(self) -> None:
        if not MIN_SAMPLE_RATE <= self.sample_rate <= MAX_SAMPLE_RATE:
            raise InputError(
                f"has a sample rate of {self.sample_rate} Hz, outside "
                f"{MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE}. Resample it to {RATE} Hz.",
                self.path,
            )
        if not 1 <= self.channels <= MAX_CHANNELS:
            raise InputError(
                f"has {self.channels} channels; the limit is {MAX_CHANNELS}. "
                "Save the ones that you need.",
                self.path,
            )

    @classmethod
    def open(cls, path: Path) -> "Recording":
        return cls(path, *decoding.read_header(path), stamp=stamp_of(path))

    @classmethod
    def from_samples(cls, array: Array) -> "Recording":
        """`array` is (n,) or (n, channels), at 16 kHz."""
        path, array = Path("array"), np.asarray(array)
        if array.ndim not in (1, 2) or array.dtype.kind not in "fi":
            raise InputError(
                "Sound must be an array of numbers, (samples,) or (samples, channels)."
            )
        decoding.check_length(path, len(array) / RATE)
        samples = np.array(array if array.ndim == 2 else array[:, None], np.float32)
        decoding.check_samples(path, samples)
        return cls(path, RATE, samples.shape[1], len(samples) / RATE, samples)

    @cached_property
    def key(self) -> object:
        """Stands for this version of the file in caches, which keep no array's samples alive."""
        return self.stamp or object()

    @cached_property
    def duration(self) -> float:
        """In seconds, to the sample. Some formats must be decoded for it."""
        if self.samples is not None:
            return len(self.samples) / RATE
        return decoding.measure_seconds(self.path)

    @property
    def rough_duration(self) -> float:
        return self.stated_seconds or self.duration

    def describe(self) -> dict[str, object]:
        facts = {"duration": self.duration, "sample_rate": self.sample_rate}
        note = {} if self.duration else {"note": "The recording is empty."}
        return {**facts, "channels": self.channels, **note}

    def beside(self, suffix: str) -> Path | None:
        """The file with this recording's name and that ending, if there is one."""
        path = self.path.with_suffix(suffix)
        return path if self.samples is None and path.is_file() else None

    def track_count(self, channel: Channel) -> int:
        return self.channels if channel == "each" else 1

    def read(self, channel: Channel, task: Task = UNWATCHED, rate: int = RATE) -> Iterator[Block]:
        """Blocks with one column for each track. Samples in memory keep their own rate."""
        if isinstance(channel, int) and channel > self.channels:
            raise InputError(
                f"has no channel {channel}, only {self.channels}. Choose another.", self.path
            )
        products = np.zeros((self.channels, self.channels))
        for samples, decoded in self._blocks(rate):
            fraction = decoded / max(self.stated_seconds or decoded + 60, decoded, 1e-9)
            task.report(fraction, f"Reading {self.path.name}")
            if isinstance(channel, int):
                samples = samples[:, channel - 1 : channel]
            elif channel == "mix" and self.channels > 1:
                centered = samples - samples.sum(axis=0) / max(len(samples), 1)
                products += centered.T @ centered
                samples = samples @ _mixing_weights(products)
            yield Block(samples, decoded)

    def _blocks(self, rate: int) -> Iterator[Block]:
        if self.samples is None:
            yield from decoding.read_blocks(self.path, rate)
            return
        for start in range(0, len(self.samples), BLOCK_SAMPLES):
            block = self.samples[start : start + BLOCK_SAMPLES]
            yield Block(block, (start + len(block)) / RATE)


def _mixing_weights(products: Array) -> Array:
    """(channels, 1): an average, with inverted channels turned over so that they do not cancel."""
    powers = np.diag(products)
    loudest = powers.argmax()
    inverted = products[loudest] < INVERTED_CORRELATION * np.sqrt(powers * powers[loudest])
    signs = np.where(inverted == inverted[0], 1, -1)
    return (signs / len(signs)).astype(np.float32)[:, None]
