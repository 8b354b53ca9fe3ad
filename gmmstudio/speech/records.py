"""The settings and the learned values of a speech model, as a .gmm file holds them."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from gmmstudio.arrays import Floats
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.records import Model

RATE = 16_000
"""Hz. Every recording is analyzed at this rate, whatever its own."""
MAX_CHANNELS = 64

Channel = Literal["mix", "each"] | Annotated[int, Meta(ge=1, le=MAX_CHANNELS)]


class SpeechOptions(msgspec.Struct, frozen=True, kw_only=True, tag="speech"):
    speaker: Literal["file", "folder"] = "file"
    """What holds one speaker."""
    channel: Channel = "mix"
    """All channels as one, each as a speaker of its own, or one of them, counted from 1."""
    sequence: bool = True
    """Join frames into stretches with a hidden Markov model. False labels each frame alone."""
    normalize: bool = True
    """Adapt to each speaker's mean spectrum, spread and vocal tract length."""
    window_ms: Annotated[float, Meta(ge=5, le=100)] = 25.0
    hop_ms: Annotated[float, Meta(ge=2, le=50)] = 10.0
    mel_bands: Annotated[int, Meta(ge=8, le=128)] = 40
    cepstra: Annotated[int, Meta(ge=2, le=40)] = 13
    deltas: Annotated[int, Meta(ge=0, le=2)] = 2
    """0: the cepstra alone; 1: also their slopes; 2: also the slopes of the slopes."""

    @property
    def window(self) -> int:
        """In samples."""
        return round(self.window_ms * RATE / 1000)

    @property
    def hop(self) -> int:
        """In samples."""
        return round(self.hop_ms * RATE / 1000)

    @property
    def feature_names(self) -> tuple[str, ...]:
        orders = ("", "delta ", "delta-delta ")[: self.deltas + 1]
        return tuple(f"{order}c{index}" for order in orders for index in range(self.cepstra))

    def speaker_of(self, path: Path) -> Path:
        return path.absolute().parent if self.speaker == "folder" else path


class Stretch(msgspec.Struct, frozen=True, tag="stretch"):
    """The part of a recording to fit on, in seconds."""

    start: Annotated[float, Meta(ge=0, le=1e6)]
    end: Annotated[float, Meta(ge=0, le=1e6)]


class Voice(msgspec.Struct, frozen=True, eq=False):
    """The mean (bands,) and the covariance (bands, bands) of log mel spectra, pauses aside."""

    mean: Floats
    covariance: Floats


class SpeechRecipe(msgspec.Struct, frozen=True, eq=False, kw_only=True, tag="mfcc"):
    options: SpeechOptions
    top_frequency: Annotated[float, Meta(ge=1000, le=RATE / 2)]
    """Hz: the upper edge of the mel bands, which all the fitted recordings reach."""
    voice: Voice
    """Of all the fitted speakers together. Short clips lean on it."""
    scales: Floats
    """(d,): what the features are divided by, to give the deltas unit variance too."""
    warp_mixture: Mixture | None = None
    """A coarse model of the cepstra, against which a vocal tract's length is measured."""
    silence_level: float | None = None
    """A component whose mean c0 lies below this is silence. None: there were no pauses."""


class UnitLabeler(msgspec.Struct, frozen=True, tag="units"):
    evidence: Annotated[float, Meta(gt=0, le=1)] | None = None
    """What a steady frame's density counts for in the hidden Markov model. None: no such model."""


SpeechModel = Model[SpeechRecipe, UnitLabeler]
