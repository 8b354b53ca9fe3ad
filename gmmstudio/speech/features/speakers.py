"""Bring each speaker's cepstra into line with the model's: mean, spread and vocal tract length."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from gmmstudio.mixture.fit_settings import FitSettings
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.scoring import log_density
from gmmstudio.mixture.search.fit import fit_mixture
from gmmstudio.speech.features.levels import MIN_FRAMES
from gmmstudio.speech.features.spectra import FLOOR, MEL_CORNER, Analysis, strided
from gmmstudio.speech.options import RATE
from gmmstudio.speech.recipe import SpeakerStatistics, SpeechRecipe
from gmmstudio.support.arrays import Array, Floats, even_sample
from gmmstudio.support.parallel import parallel_map
from gmmstudio.support.task import Task

# A speaker's own statistics and the model's weigh the same at this much varied speech.
PRIOR_SECONDS = 0.5
MOST_SPEAKERS = 32  # from whom a recipe learns
BAND_RIDGE = 1e-3  # nats squared: keeps a pure tone's covariance invertible

LOG_WARP = 0.21  # to either side: from a long male to a short female vocal tract
WARPS = np.exp(np.linspace(-LOG_WARP, LOG_WARP, 15))
WARP_ROWS = 1000
WARP_STRIDE = 3  # neighboring frames tell the same of a vocal tract
WARP_COMPONENTS = 16  # broad classes of sound, too few to learn the speakers themselves
WARP_ROUNDS = 5
MIN_WARP_ROWS = MIN_FRAMES * WARP_COMPONENTS * WARP_STRIDE
WARP_FIT = FitSettings(restarts=1, max_iterations=8, accelerate=False, ridge=0.01)


class Adaptation(NamedTuple):
    """`bands @ matrix + offset` are one speaker's normalized cepstra."""

    matrix: Floats
    offset: Floats

    def cepstra(self, bands: Array) -> Floats:
        return np.asarray(bands @ self.matrix + self.offset)


def statistics_of(speech: Array) -> SpeakerStatistics:
    mean = speech.mean(axis=0, dtype=np.float64)
    centered = speech - mean
    return SpeakerStatistics(
        mean, centered.T @ centered / len(speech) + BAND_RIDGE * np.eye(len(mean))
    )


def widened(bands: Array, voice: SpeakerStatistics) -> Array:
    """Bands above a recording's sample rate are predicted from those that it has."""
    known = bands.shape[1]
    if known == len(voice.mean):
        return bands
    slopes = np.linalg.solve(voice.covariance[:known, :known], voice.covariance[:known, known:])
    upper = voice.mean[known:] + (bands - voice.mean[:known]) @ slopes
    return np.hstack([bands, np.maximum(upper, math.log(FLOOR))])


def average_speaker(recipe: SpeechRecipe) -> Adaptation:
    return _standardizing(recipe.voice, _cosines(Analysis.of(recipe), recipe.options.cepstra, 1.0))


def fit_warp_mixture(recipe: SpeechRecipe, speeches: Sequence[Array], task: Task) -> Mixture | None:
    """Fit the coarse mixture and the speakers' warps in turn, each to the other."""
    speeches = [speech for speech in speeches if len(speech)]
    chosen = [speeches[index] for index in even_sample(len(speeches), MOST_SPEAKERS)]
    if not recipe.options.normalize or sum(map(len, chosen)) < MIN_WARP_ROWS:
        return None
    speakers = [Speaker(speech, recipe) for speech in chosen]
    mixture = None
    for _ in range(WARP_ROUNDS + 1 if len(speakers) > 1 else 1):
        warps = np.array(parallel_map(partial(Speaker.best_warp, mixture=mixture), speakers))
        warps /= np.exp(np.log(warps).mean())  # or else all could drift the same way
        pairs = zip(speakers, warps, strict=True)
        points = np.vstack([speaker.warped(warp).cepstra(speaker.rows) for speaker, warp in pairs])
        if len(np.unique(points[:, 1].round(2))) < 2 * WARP_COMPONENTS:
            return None  # a steady tone
        mixture = fit_mixture(points, WARP_COMPONENTS, "diag", WARP_FIT, task=task.quiet()).mixture
    return mixture


class Speaker:
    """One speaker's statistics, shrunk toward the model's by how little they can be trusted."""

    def __init__(self, speech: Array, recipe: SpeechRecipe) -> None:
        self.rows = speech[strided(len(speech), min(len(speech) // WARP_STRIDE + 1, WARP_ROWS))]
        self._analysis, self._count = Analysis.of(recipe), recipe.options.cepstra
        own, prior = statistics_of(speech), recipe.voice
        # One held vowel says nothing of a speaker's average, however long it lasts. So time counts
        # only as far as the shape of the spectrum varies as much as it does in the whole corpus.
        shape = _cosines(self._analysis, self._count, 1.0)[:, 1:]
        own_spread, spread = (float(np.vdot(v.covariance @ shape, shape)) for v in (own, prior))
        seconds = len(speech) * recipe.options.hop / RATE * min(1.0, own_spread / spread) ** 2
        self._trust = trust = seconds / (seconds + PRIOR_SECONDS)
        self._voice = SpeakerStatistics(
            trust * own.mean + (1 - trust) * prior.mean,
            trust * own.covariance + (1 - trust) * prior.covariance,
        )

    def warped(self, warp: float) -> Adaptation:
        return _standardizing(self._voice, _cosines(self._analysis, self._count, float(warp)))

    def best_warp(self, mixture: Mixture | None) -> float:
        if mixture is None:
            return 1.0
        matrices = np.array([_cosines(self._analysis, self._count, w) for w in WARPS.tolist()])
        covariances = matrices.transpose(0, 2, 1) @ self._voice.covariance @ matrices
        variances = np.diagonal(covariances, axis1=1, axis2=2)
        points = (self.rows - self._voice.mean) @ (matrices / np.sqrt(variances)[:, None])
        scores = log_density(mixture, points.reshape(-1, self._count)).reshape(len(WARPS), -1)
        # A warp that merely squeezes the points together must gain nothing by it.
        volumes = (np.linalg.slogdet(covariances)[1] - np.log(variances).sum(axis=1)) / 2
        return float(WARPS[np.argmax(scores.mean(axis=1) + volumes)] ** self._trust)


def _standardizing(voice: SpeakerStatistics, cosines: Floats) -> Adaptation:
    matrix = cosines / np.sqrt(((voice.covariance @ cosines) * cosines).sum(axis=0))
    return Adaptation(matrix, -voice.mean @ matrix)


@lru_cache
def _cosines(analysis: Analysis, count: int, warp: float) -> Floats:
    """(bands, count): read the spectrum at `warp` times each frequency, then take the DCT."""
    centers, index = analysis.edges[1:-1], np.arange(analysis.bands)
    mels, warped = np.log(MEL_CORNER + centers), np.log(MEL_CORNER + centers * warp)
    interpolation = np.maximum(0, 1 - np.abs(np.interp(warped, mels, index) - index[:, None]))
    return np.asarray(
        interpolation @ np.cos(np.pi * np.outer(index + 0.5, range(count)) / len(index))
    )
