"""Find units in speech: fit a model of them, or divide one in two."""

import math
from functools import partial

import msgspec
import numpy as np

from gmmstudio.mixture.fit_settings import ROUNDOFF, StartMethod
from gmmstudio.mixture.optimizers.baum_welch import fit_sequences
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.results import Fit
from gmmstudio.mixture.search.starts import KMEANS_STEPS, kmeans
from gmmstudio.model.choose_k import choose_k
from gmmstudio.model.classes import recolored
from gmmstudio.model.fit import fit_features
from gmmstudio.model.kind import Features, Fitted
from gmmstudio.model.split import split_class
from gmmstudio.speech.features.corpus import SpeechFeatures, extractor_for
from gmmstudio.speech.features.levels import MIN_FRAMES
from gmmstudio.speech.recipe import FittedSpeech, SpeechModel, SpeechRecipe, SpeechSettings
from gmmstudio.speech.units.classes import evidence_for, model_with_units, sound_colors
from gmmstudio.speech.units.frames import Frames, sums_of
from gmmstudio.support.arrays import Array, Integers
from gmmstudio.support.blas import single_threaded
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task

MOST_UNITS = 50  # by default: the phones of a language, and their commonest variants
UNITS_PER_ROOT_SECOND = 4.0  # 7 units for a sentence, and all 50 from two and a half minutes
TOLERANCE = 0.02  # nats a frame. Later steps only sharpen the units on the fitted speakers' quirks


def default_k(features: SpeechFeatures) -> int:
    seconds = np.count_nonzero(~features.quiet) * features.recipe.options.hop_seconds
    suited = round(UNITS_PER_ROOT_SECOND * math.sqrt(seconds))
    return max(1, min(MOST_UNITS, suited, _distinct_frames(features, ~features.quiet)))


def fits_sequences(settings: SpeechSettings) -> bool:
    """If not, the engine fits the frames one by one; a hidden Markov model may still label them."""
    is_plain_em = settings.fit.optimizer == "em" and not settings.fit.noise
    return settings.options.sequence and is_plain_em


@single_threaded()
def fit_units(features: SpeechFeatures, settings: SpeechSettings, task: Task) -> FittedSpeech:
    recipe, usual = features.recipe, default_k(features)
    notes: tuple[str, ...] = ()
    if recipe.silence_level is not None and np.count_nonzero(~features.quiet) < MIN_FRAMES:
        fit = _fit_sequence(features, 0, 1.0, settings, task, pause=True)
        notes = ("No speech was found: the sound never rises above its background.",)
        return Fitted(model_with_units(recipe, fit.mixture, pause=True), fit, None, notes)
    if settings.k is None and usual < MOST_UNITS:
        notes = (f"K is {usual} for this much speech; with more, it rises to {MOST_UNITS}.",)
    sweep = None
    if settings.sweeps():
        sweeping, task = task.divided(0.8)
        sweep, cell, notes = choose_k(features, settings, sweeping)
        settings = msgspec.structs.replace(settings, k=cell.k)

    evidence = evidence_for(recipe)
    if evidence is None or not fits_sequences(settings):
        tied = msgspec.structs.replace(settings, covariance=settings.covariance or "tied")
        fitted = fit_features(features, tied, task, model_with_units, default_k=usual)
        return Fitted(fitted.model, fitted.fit, sweep, (*notes, *fitted.notes))
    k = settings.k if isinstance(settings.k, int) else usual
    pause = recipe.silence_level is not None and k > 1
    fit = _fit_sequence(features, k - pause, evidence, settings, task, pause=pause)
    return Fitted(model_with_units(recipe, fit.mixture, pause=pause), fit, sweep, notes)


def _distinct_frames(features: SpeechFeatures, chosen: Array) -> int:
    """How many of these frames differ, to judge by their first two cepstra."""
    return len(np.unique(features.points[chosen, :2] @ [1, math.pi]))


def _fit_sequence(
    features: SpeechFeatures,
    units: int,
    evidence: float,
    settings: SpeechSettings,
    task: Task,
    *,
    pause: bool,
) -> Fit:
    """A component for each unit, and then one for the `pause`."""
    is_speech = ~(features.quiet & pause) & (units > 0)
    if (variety := _distinct_frames(features, is_speech)) < units:
        raise InputError(
            f"The speech has only {variety} different frames, too few for "
            f"{units + pause} classes. Lower K, or add recordings."
        )
    chosen = settings.fit.with_defaults(tolerance=TOLERANCE)
    floor = features.variance_floor if chosen.ridge is None else max(chosen.ridge, ROUNDOFF)
    assert floor is not None
    powers, silent = evidence * features.steadiness, (units,) if pause else ()
    data = Frames(features.points, features.switches, powers, floor, features.pause_odds, silent)
    generators = np.random.default_rng(chosen.seed).spawn(chosen.restarts or 1)
    starts = [partial(_start, features, is_speech, units, chosen.start, rng) for rng in generators]
    covariance = settings.covariance or extractor_for(features.recipe).tuning.covariance
    return fit_sequences(data, starts, units + pause, covariance, chosen, task)


def _start(
    features: SpeechFeatures,
    is_speech: Array,
    units: int,
    method: StartMethod,
    rng: np.random.Generator,
) -> Integers:
    """Each frame's first state: the nearest of centers that run from loud to soft, or the pause."""
    states = np.full(len(is_speech), units)
    if not units:
        return states
    # The cepstra alone: with their deltas, k-means would group transitions.
    points = features.points[is_speech, : features.recipe.options.cepstra]
    # Where there is no silence class, the few quiet frames are kept from seeding a unit.
    is_varied = _distinct_frames(features, ~features.quiet) >= units
    seeds = points[~features.quiet[is_speech]] if is_varied else points
    if method == "random":
        centers = rng.choice(seeds, units, replace=False)
    else:
        centers = kmeans(seeds, units, rng, iterations=KMEANS_STEPS if method == "kmeans" else 0)[0]
    centers = centers[np.argsort(-centers[:, 0])]
    states[is_speech] = (points @ centers.T - (centers**2).sum(axis=1) / 2).argmax(axis=1)
    return states


def split_unit(
    model: SpeechModel, number: int, features: Features[SpeechRecipe], task: Task
) -> SpeechModel:
    assert isinstance(features, SpeechFeatures)
    if model.labeler.stays is not None:
        raise InputError(
            "The transcripts give an aligner's classes. Change the dictionary instead."
        )
    parted = split_class(model, number, features, task, _halves)
    if parted.mixture.k == model.mixture.k:  # merged units
        return parted
    new = next(each.number for each in parted.classes if model.mixture.k in each.members)
    return recolored(parted, new, sound_colors(parted.mixture.means, model.recipe)[-1])


def _halves(model: SpeechModel, component: int, features: SpeechFeatures, task: Task) -> Mixture:
    """Whole occurrences are parted, not onsets from offsets.

    The halves keep the unit's covariance, since its few frames cannot support two new ones.
    """
    pace = (features.switches, features.steadiness)
    frames = Frames.of(model, features.points, features.pause_odds, *pace)
    path = frames.expect(model.mixture)[1]
    starts = np.flatnonzero((np.diff(path, prepend=-1) != 0) | (frames.switches == 1))
    points = features.points[path == component]
    lengths = np.diff(starts, append=len(path))[path[starts] == component]
    centers = sums_of(points, lengths) / lengths[:, None]
    if len(np.unique(centers, axis=0)) < 2:
        raise InputError("This class does not occur often enough to be split.")
    means, sides = kmeans(np.repeat(centers, lengths, axis=0), 2, np.random.default_rng(0))
    shares = (np.bincount(sides, minlength=2) + 1) / (len(sides) + 2)
    order = np.argsort(-shares)
    return Mixture("tied", shares[order], means[order], model.mixture.matrices()[component])
