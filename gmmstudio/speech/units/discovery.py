"""Find units in speech: fit a model of them, or divide one in two."""

import math
from functools import partial

import msgspec
import numpy as np

from gmmstudio.mixture.fit_settings import MAX_COMPONENTS, StartMethod
from gmmstudio.mixture.optimizers.baum_welch import fit_sequences
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.results import Fit
from gmmstudio.mixture.search.starts import kmeans
from gmmstudio.model.choose_k import choose_k
from gmmstudio.model.classes import recolored
from gmmstudio.model.fit import fit_features
from gmmstudio.model.kind import Features, Fitted
from gmmstudio.model.split import split_class
from gmmstudio.speech.features.corpus import MIN_FRAMES, SpeechFeatures, extractor_for
from gmmstudio.speech.options import RATE
from gmmstudio.speech.recipe import FittedSpeech, SpeechModel, SpeechRecipe, SpeechSettings
from gmmstudio.speech.units.classes import evidence_for, model_with_units, sound_colors
from gmmstudio.speech.units.frames import Frames, sums_of
from gmmstudio.support.arrays import Array, Floats, Integers, even_sample
from gmmstudio.support.blas import single_threaded
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task

MOST_UNITS = 50  # by default: the phones of a language, and their commonest variants
UNITS_PER_ROOT_SECOND = 4.0  # 7 units for a sentence, and all 50 from two and a half minutes
SILENCE_COMPONENTS = 3  # the background, and the ways into and out of it
STRETCHES_PER_UNIT = 10
START_ROWS = 30_000
KMEANS_STEPS = 10  # Baum-Welch does the rest
# Frames x units x restarts. Small fits are restarted, since one bad unit matters more there.
RESTART_BUDGET = 150_000
MOST_RESTARTS = 4


def default_k(features: SpeechFeatures) -> int:
    seconds = np.count_nonzero(~features.quiet) * features.recipe.options.hop / RATE
    suited = round(UNITS_PER_ROOT_SECOND * math.sqrt(seconds))
    return max(1, min(MOST_UNITS, suited, _variety(features, ~features.quiet)))


def fits_sequences(settings: SpeechSettings) -> bool:
    """If not, the engine fits the frames one by one; a hidden Markov model may still label them."""
    is_plain_em = settings.fit.optimizer == "em" and not settings.fit.noise
    return settings.options.sequence and is_plain_em


@single_threaded()
def fit_units(features: SpeechFeatures, settings: SpeechSettings, task: Task) -> FittedSpeech:
    recipe, usual = features.recipe, default_k(features)
    notes: tuple[str, ...] = ()
    if recipe.silence_level is not None and np.count_nonzero(~features.quiet) < MIN_FRAMES:
        fit = _fit_sequence(features, 0, 1, 1.0, settings, task)
        notes = ("No speech was found: the sound never rises above its background.",)
        return Fitted(model_with_units(recipe, fit.mixture, pauses=1), fit, None, notes)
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
    pauses = _pause_components(features, k)
    fit = _fit_sequence(features, k - bool(pauses), pauses, evidence, settings, task)
    return Fitted(model_with_units(recipe, fit.mixture, pauses=pauses), fit, sweep, notes)


def _pause_components(features: SpeechFeatures, k: int) -> int:
    if features.recipe.silence_level is None or k == 1:
        return 0
    return min(SILENCE_COMPONENTS, _variety(features, features.quiet), MAX_COMPONENTS + 1 - k)


def _variety(features: SpeechFeatures, chosen: Array) -> int:
    """How many of these frames differ, to judge by their first two cepstra."""
    return len(np.unique(features.points[chosen, :2] @ [1, math.pi]))


def _fit_sequence(
    features: SpeechFeatures,
    units: int,
    pauses: int,
    evidence: float,
    settings: SpeechSettings,
    task: Task,
) -> Fit:
    """The units' components come first, then those of the pauses."""
    quiet = features.quiet & bool(pauses) | (units == 0)
    if (variety := _variety(features, ~quiet)) < units:
        raise InputError(
            f"The speech has only {variety} different frames, too few for "
            f"{units + bool(pauses)} classes. Lower K, or add recordings."
        )
    tuning = extractor_for(features.recipe).tuning
    chosen = settings.fit.with_defaults(tolerance=tuning.tolerance)
    floor = features.variance_floor if chosen.ridge is None else max(chosen.ridge, 1e-9)
    assert floor is not None
    powers, silent = evidence * features.steadiness, tuple(range(units, units + pauses))
    data = Frames(features.points, features.switches, powers, floor, features.pause_odds, silent)
    affordable = min(max(RESTART_BUDGET // (len(quiet) * max(units, 1)), 1), MOST_RESTARTS)
    generators = np.random.default_rng(chosen.seed).spawn(chosen.restarts or affordable)
    start = partial(_start, features, quiet, units, pauses, chosen.start)
    starts = [partial(start, rng) for rng in generators]
    covariance = settings.covariance or tuning.covariance
    return fit_sequences(data, starts, units + pauses, covariance, chosen, task)


def _start(
    features: SpeechFeatures,
    quiet: Array,
    units: int,
    pauses: int,
    method: StartMethod,
    rng: np.random.Generator,
) -> Integers:
    """Centers for the speech and the pauses apart. Units are numbered from loud to soft."""
    recipe, extractor = features.recipe, extractor_for(features.recipe)
    tuning = extractor.tuning
    seen = features.points[:, : tuning.start_columns]
    lengths = np.diff(
        np.flatnonzero(features.switches[1:] >= tuning.start_switch) + 1,
        prepend=0,
        append=len(seen),
    )
    # A start needs more different points than centers.
    if tuning.start_switch and len(lengths) > STRETCHES_PER_UNIT * (units + pauses):
        seen = np.repeat(sums_of(seen, lengths) / lengths[:, None], lengths, axis=0)
    emphasis = np.full(seen.shape[1], tuning.start_weight)
    emphasis[: recipe.options.cepstra] = 1
    emphasis *= (1.0 + np.arange(len(emphasis)) % recipe.options.cepstra) ** -tuning.start_decay
    states = np.zeros(len(quiet), np.int64)
    # Where there is no silence class, the few quiet frames are kept from seeding a unit.
    founders = ~features.quiet | quiet | (_variety(features, ~features.quiet) < units)
    for rows, count, first in ((~quiet, units, 0), (quiet, pauses, units)):
        if count:
            points = seen[rows] * emphasis
            own = points[founders[rows]]
            centers = _centers(own[even_sample(len(own), START_ROWS)], count, method, rng)
            centers = centers[np.argsort(-centers[:, 0])]
            closeness = points @ centers.T - (centers**2).sum(axis=1) / 2
            states[rows] = first + closeness.argmax(axis=1)
    return states


def _centers(points: Floats, count: int, method: StartMethod, rng: np.random.Generator) -> Floats:
    if method == "random":
        return rng.choice(points, count, replace=False)
    return kmeans(points, count, rng, iterations=KMEANS_STEPS if method == "kmeans" else 0)[0]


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
