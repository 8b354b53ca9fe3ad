"""Learned features: the cepstra, and then the main ways in which Whisper's vectors vary.

A track is encoded in pieces that lie at fixed times, so a frame's features do not depend on which
other frames are asked for, and no more than a few pieces are ever in the network.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace as replace_fields
from operator import attrgetter
from threading import Condition
from typing import NamedTuple

import numpy as np
from cachetools import cached
from msgspec.structs import asdict, replace

from gmmstudio.encoders import weights, whisper
from gmmstudio.encoders.download import download_for_fit
from gmmstudio.model.model import MAX_SAVED
from gmmstudio.speech.audio.decoding import MAX_HOURS, MAX_SECONDS
from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.features import spectra
from gmmstudio.speech.features.bandwidth import USABLE_BANDWIDTH
from gmmstudio.speech.features.cepstra import Cepstra, Tuning
from gmmstudio.speech.features.levels import speech_level
from gmmstudio.speech.features.speakers import MOST_SPEAKERS
from gmmstudio.speech.features.spectra import (
    Analysis,
    Signal,
    bounded_cache,
    by_speaker,
    signals_of,
    strided,
)
from gmmstudio.speech.options import RATE
from gmmstudio.speech.recipe import LearnedRecipe, SpectralRecipe, SpeechRecipe
from gmmstudio.support.arrays import Array, Floats, principal_axes
from gmmstudio.support.errors import InputError
from gmmstudio.support.parallel import parallel_map
from gmmstudio.support.task import UNWATCHED, Task

TOKEN = whisper.STRIDE * whisper.HOP  # samples for each of the network's vectors
PIECE, MARGIN = 300, 25  # tokens: 6 s, heard with half a second to each side
LEVEL = 0.5  # log10 of the power in all bands to which loud speech is brought
COMPONENTS, ALIGNED_COMPONENTS = 128, 40  # a flat start has less to go by than labels
SPEAKER_TOKENS = 2000  # 40 s give a speaker's mean and spread
CORPUS_TOKENS = 15_000
PRIOR_TOKENS = 25  # a speaker's own statistics and the model's weigh the same at this much speech
LEAST_VARIANCE = 1e-4
_BYTES = attrgetter("nbytes")


class Adaptation(NamedTuple):
    """One speaker's: what `Cepstra` makes of them, and `(vectors - mean) @ axes`."""

    cepstral: object
    mean: Array
    axes: Array


class Learned(Cepstra):
    tuning = Tuning(
        covariance="tied",  # a unit has too few frames for a full one of this size
        evidence=0.3,  # neighboring vectors have heard the same sound
        taught_evidence=1.75,
        alignment_scale=0.1,
    )

    def learn(self, signals: Sequence[Signal], start: SpectralRecipe, task: Task) -> LearnedRecipe:
        download_for_fit(weights.WHISPER, task)
        classic = Cepstra().learn(signals, start, task.quiet())
        voices = [*by_speaker(signals).values()]
        voices = [voices[index] for index in strided(len(voices), MOST_SPEAKERS)]
        samples = []
        for own in task.tracked(voices, "Encoding the speech"):
            samples += _speech_vectors(own, start, CORPUS_TOKENS // len(voices), task)
        pooled = np.vstack(samples)
        center, variances = pooled.mean(axis=0), pooled.var(axis=0) + LEAST_VARIANCE
        if start.options.normalize:
            statistics = (_statistics(own, center, variances) for own in samples)
        else:
            statistics = ((center, np.sqrt(variances)) for _ in samples)
        table = np.vstack([(s - m) / d for s, (m, d) in zip(samples, statistics, strict=True)])
        count = ALIGNED_COMPONENTS if start.options.align else COMPONENTS
        return LearnedRecipe(
            **asdict(replace(classic, scales=np.ones(len(classic.scales) + count))),
            weights=weights.WHISPER.identity,
            center=center,
            variances=variances,
            axes=principal_axes(table.T @ table)[1][:, :count].astype(np.float32),
        )

    def adapt(self, speech: Sequence[Signal], recipe: LearnedRecipe, task: Task) -> Adaptation:  # type: ignore[override]
        mean, deviations = recipe.center, np.sqrt(recipe.variances)
        if recipe.options.normalize:
            for own in _speech_vectors(speech, recipe, SPEAKER_TOKENS, task):
                mean, deviations = _statistics(own, recipe.center, recipe.variances)
        cepstral = super().adapt(speech, recipe, task)
        return Adaptation(cepstral, mean, recipe.axes / deviations[:, None])

    def static_points(self, signal: Signal, recipe: SpeechRecipe) -> Floats:
        return super().static_points(
            replace_fields(signal, adaptation=signal.adaptation.cepstral), recipe
        )

    def points(self, signal: Signal, recipe: LearnedRecipe, task: Task) -> Array:  # type: ignore[override]
        classic, (_, mean, axes) = _classic(recipe), signal.adaptation
        places = _places(signal, recipe)
        before = places.astype(np.intp)
        tokens, order = np.unique([before, before + 1], return_inverse=True)
        described = [(each - mean) @ axes for each in _vectors(signal, recipe, tokens, task)]
        first, second = np.vstack([axes[:0], *described])[order.reshape(2, -1)]
        learned = first + (places - before)[:, None] * (second - first)
        learned /= recipe.scales[len(classic.scales) :]
        return np.hstack([super().points(signal, classic, task), learned])

    def names(self, recipe: LearnedRecipe) -> tuple[str, ...]:  # type: ignore[override]
        learned = (f"learned {index + 1}" for index in range(recipe.axes.shape[1]))
        return (*super().names(recipe), *learned)

    def validate(self, recipe: LearnedRecipe) -> None:  # type: ignore[override]
        weights.WHISPER.check_used_by(recipe.weights)
        width, arrays = len(whisper.KEPT) * weights.WHISPER.width, (recipe.center, recipe.variances)
        fits = all(each.shape == (width,) for each in arrays) and recipe.axes.shape[:-1] == (width,)
        is_finite = all((np.abs(each) < MAX_SAVED).all() for each in (*arrays, recipe.axes))
        if not (fits and is_finite and recipe.variances.min() >= LEAST_VARIANCE / 2):
            raise InputError("The model's learned features do not fit the rest of it.")
        super().validate(recipe)


def _classic(recipe: LearnedRecipe) -> LearnedRecipe:
    return replace(recipe, scales=recipe.scales[: -recipe.axes.shape[1]])


def _statistics(vectors: Array, center: Array, variances: Array) -> tuple[Array, Array]:
    """A speaker's mean and deviations, shrunk toward those of all by how little was heard."""
    trust = len(vectors) / (len(vectors) + PRIOR_TOKENS)
    mean = trust * vectors.mean(axis=0) + (1 - trust) * center
    return mean, np.sqrt(trust * vectors.var(axis=0) + (1 - trust) * variances)


def _places(signal: Signal, recipe: SpectralRecipe) -> Floats:
    """The middle of each row, counted in tokens."""
    samples = (signal.frames + 0.5) * recipe.options.hop
    return np.asarray(np.maximum(samples - whisper.HOP / 2, 0) / TOKEN)


def _speech_vectors(
    speech: Sequence[Signal], recipe: SpectralRecipe, budget: int, task: Task
) -> list[Array]:
    """One table of about `budget` vectors outside pauses, from whole pieces; none if no speech."""
    pieces = []
    for sample in speech:
        # A long track's sample has few rows in any one piece.
        whole = signals_of(sample.recording, recipe, task.quiet())[sample.track]
        heard = whole.take(~whole.quiet | whole.quiet.all())
        tokens = np.unique(_places(heard, recipe).astype(np.intp))
        runs = np.split(tokens, np.flatnonzero(np.diff(tokens // PIECE)) + 1)
        pieces += [(sample, run) for run in runs if len(run) and len(sample)]
    total = sum(len(run) for _, run in pieces)
    chosen = [pieces[i] for i in strided(len(pieces), -(-budget * len(pieces) // max(total, 1)))]
    tables = parallel_map(lambda piece: next(_vectors(piece[0], recipe, piece[1], task)), chosen)
    return [np.vstack(tables)] if tables else []


def _vectors(signal: Signal, recipe: SpectralRecipe, tokens: Array, task: Task) -> Iterator[Array]:
    """The vectors of these rising tokens, a piece at a time."""
    sizes = {"window": whisper.WINDOW, "hop": whisper.HOP, "bands": whisper.BANDS}
    analysis = Analysis(**vars(Analysis.of(recipe)) | sizes)
    log_mel = _log_mels(signal.recording, analysis, task.quiet())[signal.track]
    tokens = np.minimum(tokens, (len(log_mel) - 1) // whisper.STRIDE)
    for piece in np.unique(tokens // PIECE).tolist():
        task.check()
        encoded = _encoded((signal.recording.key, analysis, signal.track), log_mel, piece)
        yield encoded[tokens[tokens // PIECE == piece] % PIECE].astype(np.float32)


@cached(bounded_cache(_BYTES), key=lambda track, _, piece: (track, piece), condition=Condition())
def _encoded(track: object, log_mel: Array, piece: int) -> Array:
    start, end = max(piece * PIECE - MARGIN, 0), (piece + 1) * PIECE + MARGIN
    heard = log_mel[start * whisper.STRIDE : end * whisper.STRIDE]
    vectors = whisper.pretrained().encode_without_drift(heard.astype(np.float32), UNWATCHED)
    return vectors[piece * PIECE - start :][:PIECE].astype(np.float16)


@cached(
    bounded_cache(_BYTES), key=lambda own, analysis, _: (own.key, analysis), condition=Condition()
)
def _log_mels(recording: Recording, analysis: Analysis, task: Task) -> Array:
    """(tracks, frames, bands), at one level of speech, and cut to the band."""
    tracks, parts, levels = recording.track_count(analysis.channel), [], []
    if recording.rough_duration * tracks > MAX_SECONDS:
        cause = f"holds more than the {MAX_HOURS} hours that learned features take"
        raise InputError(f"{cause}. Cut it up, or use one channel.", recording.path)
    # Whisper knows a whole spectrum best, so only a band that some recording lacks is cut.
    is_whole = analysis.top_frequency >= USABLE_BANDWIDTH * RATE
    band = (0, RATE / 2) if is_whole else (analysis.low_frequency, analysis.top_frequency)
    blocks = (samples.T for samples, _ in recording.read(analysis.channel, task))
    for samples in spectra.whole_frames(blocks, analysis, tracks):
        part = whisper.log_mel(samples[:, 1:], band)  # with no pre-emphasis
        levels.append((10**part).sum(axis=2))
        # Rounded only once the level is out of them, so that it changes nothing.
        parts.append((part - np.log10(levels[-1])[..., None]).astype(np.float16))
    log_mels = np.concatenate(parts, axis=1)
    for track, loudness in zip(log_mels, np.concatenate(levels, axis=1), strict=True):
        track += LEVEL + np.log10(loudness / speech_level(loudness))[:, None]
    return log_mels
