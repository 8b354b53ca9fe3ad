"""The learned values of a speech model, as a .gmm file holds them."""

import math
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta

from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.kind import Fitted
from gmmstudio.model.model import Model
from gmmstudio.model.settings import Settings
from gmmstudio.speech.audio.recording import MAX_SAMPLE_RATE
from gmmstudio.speech.options import RATE, SpeechOptions
from gmmstudio.support.arrays import Array, Floats


class SpeakerStatistics(msgspec.Struct, frozen=True, eq=False):
    """The mean (bands,) and the covariance (bands, bands) of log mel spectra, pauses aside."""

    mean: Floats
    covariance: Floats


class UnitState(NamedTuple):
    """What one of an aligner's components stands for."""

    unit: str
    """A phone or a letter."""
    half: Literal[0, 1]
    context: str = ""
    """The unit beside that half in its word, or a space at the word's edge. Empty for any."""


class SpectralRecipe(msgspec.Struct, frozen=True, eq=False, kw_only=True):
    """How sound becomes spectra, which is settled before any feature is learned."""

    options: SpeechOptions
    top_frequency: Annotated[float, Meta(ge=1000, le=MAX_SAMPLE_RATE / 2)]
    """Hz: the upper edge of the mel bands, which all the fitted recordings reach."""
    low_frequency: Annotated[float, Meta(ge=0)] = 60.0
    """Hz: their lower edge. By default it leaves out hum alone."""
    silence_level: float | None = None
    """A component whose mean is less loud than this is silence. None: there were no pauses."""
    closures_apart: bool = False
    """Whether the short gaps within speech may have units, or count as pauses."""

    @property
    def rate(self) -> int:
        """Hz: the lowest multiple of `RATE` that holds the band."""
        return RATE * math.ceil(self.top_frequency / (RATE / 2))


class SpeechRecipe(SpectralRecipe, frozen=True, eq=False, kw_only=True, tag="mfcc"):
    """The recipe of the classic features, and the base of the others."""

    voice: SpeakerStatistics
    """The average of all the fitted speakers. It is the prior for a speaker with little speech."""
    scales: Floats
    """(d,): what the features are divided by, to give the deltas unit variance too."""
    warp_mixture: Mixture | None = None
    """A coarse model of the cepstra, against which a vocal tract's length is measured."""
    states: tuple[UnitState, ...] = ()
    """An aligner's, by component."""
    dictionary: str = ""
    """The text of its pronouncing dictionary, so that the model needs no other file."""


class LearnedRecipe(SpeechRecipe, frozen=True, eq=False, kw_only=True, tag="whisper"):
    weights: str
    """Which weights: their repository, revision and checksum."""
    center: Array
    variances: Array
    """(width,) each, of the network's vectors for all the fitted speakers together."""
    axes: Array
    """(width, learned features), for vectors that are standardized for their speaker."""


class UnitLabeler(msgspec.Struct, frozen=True, eq=False, tag="units"):
    evidence: Annotated[float, Meta(gt=0, le=1)] | None = None
    """The acoustic scale: the power of a steady frame's density in the HMM. None: no HMM."""
    pauses: tuple[Annotated[int, Meta(ge=0)], ...] = ()
    """The silence components, whose log-densities gain each frame's log-odds of a pause."""
    taught: bool = False
    """Whether reference labels gave the classes."""
    labels: tuple[str, ...] = ()
    """The labels that gave the first components, whatever their classes have been named since."""
    shifts: Floats | None = None
    """(K or fewer, d): how far corrections have moved the means."""
    stays: Floats | None = None
    """(K,): an aligner's probability that each state lasts another frame. None for others."""


SpeechModel = Model[SpeechRecipe, UnitLabeler]
FittedSpeech = Fitted[SpeechRecipe, UnitLabeler]
SpeechSettings = Settings[SpeechOptions]
