"""Label a track with no transcript, and compute a track's features a run of rows at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gmmstudio.mixture.hidden_markov import emissions, forward_backward, viterbi
from gmmstudio.mixture.scoring import Classified, classify
from gmmstudio.model.classes import class_numbers
from gmmstudio.model.model import NO_CLASS
from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.features.corpus import adapt_speakers, extractor_for
from gmmstudio.speech.features.spectra import Signal, signals_of, strided
from gmmstudio.speech.recipe import SpeechModel, SpeechRecipe
from gmmstudio.speech.units.assignment import LabelledSpeech, Track
from gmmstudio.speech.units.classes import silent_components
from gmmstudio.speech.units.frames import Frames
from gmmstudio.support.arrays import Array, Floats, even_sample
from gmmstudio.support.blas import single_threaded
from gmmstudio.support.parallel import for_each, parallel_map
from gmmstudio.support.task import UNWATCHED, Task

CHUNK_ROWS = 4096
CHUNK_MARGIN = 100  # rows; the hidden Markov model forgets within a phone or two
PREVIEW_ROWS = 16_000  # a preview of a longer track labels this many, each alone
ADAPTATION_FILES = 60
SHOWN_SHARES = 3


class Decoded(NamedTuple):
    """What a model makes of a run of rows."""

    labels: Array
    responsibilities: Floats
    """(rows, classes), by rising class number."""
    log_density: Floats
    alone: Floats
    """The responsibilities of each row by itself."""


def labelled_signals(labelled: LabelledSpeech, task: Task) -> list[Signal]:
    """One for each track."""
    signals, found = signals_of(labelled.source, labelled.model.recipe, task), labelled.assignment
    pairs = zip(found.tracks, found.adaptations, strict=True)
    return [replace(signals[track.channel], adaptation=own) for track, own in pairs]


def points_at(recipe: SpeechRecipe, signal: Signal, rows: slice) -> Floats:
    """The features of a run of rows, the same as if all the rows had been computed."""
    extractor = extractor_for(recipe)
    wide, own = _with_margin(rows, extractor.reach)
    return extractor.points(signal.take(wide), recipe, UNWATCHED)[own]


def decode(model: SpeechModel, signal: Signal, rows: slice) -> Decoded:
    """The responsibilities and the labels of a run of rows, in the light of the rows around it."""
    wide, own = _with_margin(rows, CHUNK_MARGIN)
    points, part = points_at(model.recipe, signal, wide), signal.take(wide)
    log_densities, weights = emissions(model.mixture, points)
    plain = forward_backward(log_densities[own], weights, np.ones(len(points[own])))
    frames = Frames.of(model, points, part.odds_for(model.recipe), part.switches, part.steadiness)
    frames.weigh(log_densities, slice(None))
    numbers = class_numbers(model.classes, len(weights))
    columns = np.unique(numbers)
    posterior = forward_backward(log_densities, weights, frames.switches)
    pooling = (numbers[:, None] == columns).astype(np.float64)
    table = posterior.responsibilities[own] @ pooling
    if model.labeler.evidence is None:
        labels = columns[table.argmax(axis=1)]
    else:
        labels = numbers[viterbi(log_densities, weights, frames.switches)[own]]
    return Decoded(labels, table, plain.log_likelihoods, plain.responsibilities @ pooling)


def by_frame(
    signal: Signal, values: Callable[[Signal, slice], Array], blank: Array, task: Task
) -> Array:
    """(frames, m): the values of each run of rows, and the (m,) `blank` in digital silence."""
    table = np.tile(blank, (signal.frame_count, 1))
    for rows in _chunks(signal):
        task.report(rows.start / len(table), "Describing the frames")
        table[signal.frames[rows]] = values(signal, rows)
    return table


def static_by_frame(labelled: LabelledSpeech, track: int, task: Task) -> Array:
    """The static features, at the precision of a picture; 0 in digital silence."""
    recipe, signal = labelled.model.recipe, labelled_signals(labelled, task)[track]
    extractor = extractor_for(recipe)
    blank = np.zeros(recipe.options.cepstra, np.float16)
    return by_frame(signal, lambda s, r: extractor.static_points(s.take(r), recipe), blank, task)


def silence_number(model: SpeechModel) -> int:
    """The class of digital silence: that of the pauses, if the model has one."""
    silent = (model.labeler.pauses or silent_components(model.recipe, model.mixture))[:1]
    return next((c.number for c in model.classes if set(silent) & set(c.members)), NO_CLASS)


def _chunks(signal: Signal) -> list[slice]:
    return [slice(at, at + CHUNK_ROWS) for at in range(0, len(signal), CHUNK_ROWS)]


def _with_margin(rows: slice, margin: int) -> tuple[slice, slice]:
    """The run with more rows to each side, and its own place among those."""
    first = max(rows.start - margin, 0)
    return slice(first, rows.stop + margin), slice(rows.start - first, rows.stop - first)


def adapt_speaker(
    recipe: SpeechRecipe, recordings: Sequence[Recording], task: Task
) -> list[object]:
    """One for each track: the same channel of all the recordings is one speaker."""

    def speech(recording: Recording, task: Task) -> list[Signal]:
        return [replace(s.speech(), speaker=s.track) for s in signals_of(recording, recipe, task)]

    widest = max(recordings, key=lambda each: each.track_count(recipe.options.channel))
    chosen = [recordings[index] for index in strided(len(recordings), ADAPTATION_FILES)]
    files = for_each(speech, list(dict.fromkeys([*chosen, widest])), task, "Reading recordings")
    return [*adapt_speakers([s for file in files for s in file], recipe, task.quiet()).values()]


def silent_track(model: SpeechModel, signal: Signal) -> Track:
    """All digital silence, until its arrays are filled."""
    count, hop = signal.frame_count, model.recipe.options.hop
    labels = np.full(count, silence_number(model), np.uint16)
    sure, unsure, unknown = (np.full(count, value, np.float32) for value in (1, 0, np.nan))
    arrays = labels, sure, labels.copy(), unsure, unknown
    return Track(*arrays, hop, signal.duration, signal.track, signal.track)


@single_threaded()
def free_track(model: SpeechModel, signal: Signal, task: Task, preview: bool) -> Track:
    """With no transcript, any unit may follow any other."""
    track, columns = silent_track(model, signal), np.unique([c.number for c in model.classes])
    shown = min(SHOWN_SHARES, len(columns))
    likeliest = np.repeat(track.labels[:, None], shown, axis=1)
    mixed = np.full(likeliest.shape, 1 / shown, np.float16)

    def run(rows: slice) -> None:
        task.report(rows.start / signal.frame_count, "Labelling")
        labels, shares, log_density, alone = decode(model, signal, rows)
        top = np.argsort(-alone, axis=1)[:, :shown]
        likeliest[signal.frames[rows]] = columns[top]
        mixed[signal.frames[rows]] = np.take_along_axis(alone, top, 1)
        track.fill(signal.frames[rows], labels, shares, columns, log_density)

    if preview and len(signal) > PREVIEW_ROWS:
        track.labels[signal.frames], _, track.log_density[signal.frames] = _sketch(model, signal)
        return track
    parallel_map(run, _chunks(signal))
    return replace(track, alone=(likeliest, mixed))


def _sketch(model: SpeechModel, signal: Signal) -> Classified:
    """Classify a sample of rows by their static features, and let each stand for its neighbors."""
    count, recipe, mixture = len(signal), model.recipe, model.mixture
    extractor = extractor_for(recipe)
    points = extractor.static_points(signal.take(even_sample(count, PREVIEW_ROWS)), recipe)
    static = mixture.project(np.eye(mixture.d)[: recipe.options.cepstra])
    found = classify(static, points, class_numbers(model.classes, mixture.k))
    nearest = np.arange(count) * PREVIEW_ROWS // count
    return Classified(*(values[nearest] for values in found))
