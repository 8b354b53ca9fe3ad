"""The classic features: cepstra, normalized for each speaker, and then their deltas."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict, replace

from gmmstudio.mixture.fit_settings import CovarianceType
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.extractor import Extractor
from gmmstudio.model.model import AnyModel
from gmmstudio.speech.features import speakers
from gmmstudio.speech.features.levels import DB_PER_NAT
from gmmstudio.speech.features.spectra import Analysis, Signal, by_speaker
from gmmstudio.speech.recipe import SpectralRecipe, SpeechRecipe
from gmmstudio.support.arrays import Array, Floats, even_sample
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task

SAMPLE_FRAMES = 60_000  # 10 minutes: some 130 examples of each of 50 units
VARIANCE_FLOOR = 1e-3  # of unit variance: frames at the spectral floor are all alike, and valid


class Tuning(NamedTuple):
    """How units are best fitted to an extractor's features. The defaults suit cepstra."""

    covariance: CovarianceType = "full"
    """The default for units that are discovered, not taught."""
    evidence: float = 1.0
    """What a frame's density counts for, beside that of its cepstra."""
    taught_evidence: float = 1.0
    """What `evidence` is multiplied by where labels gave the classes."""
    alignment_scale: float = 0.2
    """The power to which an aligner raises densities: neighboring frames repeat each other."""


class Cepstra(Extractor[Signal, SpectralRecipe, SpeechRecipe]):
    """The base of speech's extractors. All begin with these cepstra, so column 0 is loudness.

    `learn` and `adapt` get samples of speech, and `points` gets consecutive rows.
    """

    tuning = Tuning()
    reach = 4  # the rows to each side that can change a delta-delta

    def learn(self, signals: Sequence[Signal], start: SpectralRecipe, task: Task) -> SpeechRecipe:
        voices = by_speaker(signals).values()
        speeches = [np.vstack([signal.bands for signal in own]) for own in voices]
        pooled = np.vstack(speeches)
        recipe = SpeechRecipe(
            **asdict(start),
            voice=speakers.statistics_of(pooled[even_sample(len(pooled), SAMPLE_FRAMES)]),
            scales=np.ones(len(self.names(start))),
        )
        return replace(recipe, warp_mixture=speakers.fit_warp_mixture(recipe, speeches, task))

    def adapt(self, speech: Sequence[Signal], recipe: SpeechRecipe, task: Task) -> object:
        """What suits the features to one speaker. It comes back as their signals' `adaptation`."""
        bands = np.vstack([speakers.widened(each.bands, recipe.voice) for each in speech])
        if not (recipe.options.normalize and len(bands)):
            return speakers.average_speaker(recipe)
        speaker = speakers.Speaker(bands, recipe)
        return speaker.warped(speaker.best_warp(recipe.warp_mixture))

    def static_points(self, signal: Signal, recipe: SpeechRecipe) -> Floats:
        """The cepstra alone, for rows that need not be consecutive."""
        adaptation: speakers.Adaptation = signal.adaptation
        return adaptation.cepstra(speakers.widened(signal.bands, recipe.voice))

    def points(self, signal: Signal, recipe: SpeechRecipe, task: Task) -> Array:
        parts = [self.static_points(signal, recipe)]
        for _ in range(recipe.options.deltas):
            parts.append(_deltas(parts[-1]))
        return np.asarray(np.hstack(parts) / recipe.scales)

    def rescaled(
        self, points: Floats, speech: Array, recipe: SpeechRecipe
    ) -> tuple[Floats, SpeechRecipe]:
        """The points with unit variance in the `speech` rows, and the recipe that makes them so."""
        scales = np.sqrt(points[speech].var(axis=0) + VARIANCE_FLOOR)
        scales[: recipe.options.cepstra] = 1
        return points / scales, replace(recipe, scales=scales)

    def names(self, recipe: SpectralRecipe) -> tuple[str, ...]:
        orders = ("", "delta ", "delta-delta ")[: recipe.options.deltas + 1]
        return tuple(f"{order}c{n}" for order in orders for n in range(recipe.options.cepstra))

    def variance_floor(self, recipe: SpeechRecipe) -> Floats:
        return np.full(len(recipe.scales), VARIANCE_FLOOR)

    def validate(self, recipe: SpeechRecipe) -> None:
        options, voice, scales = recipe.options, recipe.voice, recipe.scales
        if scales.shape != (len(self.names(recipe)),):
            raise InputError("The model's features do not match its MFCC settings.")
        if not (np.isfinite(scales).all() and scales.min() > 0):
            raise InputError("The model's feature scales must be positive.")
        if recipe.low_frequency >= recipe.top_frequency:
            raise InputError("The model's band of frequencies is empty.")
        if voice.mean.shape != (options.mel_bands,):
            raise InputError("The model's average speaker does not match its mel bands.")
        Mixture("tied", np.ones(1), voice.mean[None], voice.covariance).validate()
        if recipe.warp_mixture is not None:
            recipe.warp_mixture.validate()
            if recipe.warp_mixture.d != options.cepstra:
                raise InputError("The model's speaker adaptation does not match its cepstra.")


def _deltas(rows: Floats) -> Floats:
    """The slope of the least-squares line through the five rows about each."""
    padded = rows.take(np.arange(-2, len(rows) + 2), axis=0, mode="clip")
    return (2 * (padded[4:] - padded[:-4]) + padded[3:-1] - padded[1:-3]) / 10


def timbre(points: Floats, recipe: SpeechRecipe) -> Floats:
    """Coordinates in which like sounds lie close. Higher cepstra are heard less."""
    count = recipe.options.cepstra
    return np.asarray(points[:, :count] / np.sqrt(1 + np.arange(count)))


def mean_spectrum(model: AnyModel, components: Sequence[int]) -> tuple[Floats, Floats]:
    """Hz and dB at each mel band: the components' mean, as the average speaker would say it."""
    recipe, mixture = model.recipe, model.mixture
    # The noise has no mean of its own.
    gaussians = [c for c in components if c < mixture.k] or list(range(mixture.k))
    weights = mixture.weights[gaussians] + np.finfo(float).tiny
    cepstra = np.average(mixture.means[gaussians, : recipe.options.cepstra], 0, weights)
    speaker = speakers.average_speaker(recipe)
    bands = (cepstra - speaker.offset) @ np.linalg.pinv(speaker.matrix)
    return Analysis.of(recipe).edges[1:-1], bands * DB_PER_NAT
