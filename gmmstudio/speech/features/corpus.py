"""The frames to fit: all of a small corpus, or a bounded and even sample of a large one."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import numpy as np

from gmmstudio.model.kind import Features, Input
from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.features import bandwidth
from gmmstudio.speech.features.cepstra import SAMPLE_FRAMES, Cepstra
from gmmstudio.speech.features.frame_embeddings import Learned
from gmmstudio.speech.features.high_band import high_band
from gmmstudio.speech.features.levels import MIN_FRAMES
from gmmstudio.speech.features.sliding import opening, sliding_sum
from gmmstudio.speech.features.spectra import Signal, by_speaker, signals_of, top_frequency_of
from gmmstudio.speech.marks import Marks, Stretch
from gmmstudio.speech.options import RATE, ROUNDING, SpeechOptions
from gmmstudio.speech.recipe import LearnedRecipe, SpectralRecipe, SpeechRecipe
from gmmstudio.support.arrays import Array
from gmmstudio.support.blas import single_threaded
from gmmstudio.support.errors import InputError
from gmmstudio.support.parallel import for_each
from gmmstudio.support.task import Task

SpeechInput = Input[Recording, Marks]
Span = tuple[float, float]

EXTRACTORS = {SpeechRecipe: Cepstra(), LearnedRecipe: Learned()}
"""By the type of the recipe that each learns."""
RECIPES = {"classic": SpeechRecipe, "learned": LearnedRecipe}

TRAINING_SECONDS = 900  # of labels or transcripts: more are sampled, to bound time and memory
EXCERPTS = 180  # of a large corpus; at over 3 s, each is still a sequence
# A corpus gets a silence class if this share of its frames lies in quiet runs at least this long.
MIN_PAUSE_SHARE, SHORTEST_PAUSE_SECONDS = 0.015, 0.06
# Stop closures get units of their own if they are less than this share of the quiet time.
MOST_CLOSURE_SHARE = 0.3
# A frame lies deep in a pause if more than this share of the time around it is quiet.
DEEP_SHARE, DEEP_SECONDS = 0.9, 0.4
PAUSE_STRIDE = 20  # one such frame in this many is fitted
SILENCE_PERCENTILE = 95  # of the quiet frames' loudness
SWEEP_KS = (2, 4, 6, 8, 12, 16, 20, 25, 30, 40, 50, 64, 80)
SWEEP_NOTE = (
    "BIC does not count phonemes: its best K grows with the amount of speech. "
    "Choose K by ear, or near the number of phones in the language. "
    "These models are quick sketches: a fit at the chosen K gives better classes."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class SpeechFeatures(Features[SpeechRecipe]):
    """The points are excerpts laid end to end, in the order of time."""

    switches: Array
    """(N,), as in a spectrum, and 1 where an excerpt starts."""
    steadiness: Array
    quiet: Array
    """(N,): whether each point looks like a pause."""
    pause_odds: Array


def extractor_for(recipe: SpeechRecipe) -> Cepstra:
    return EXTRACTORS[type(recipe)]


@single_threaded()
def extract(
    inputs: Sequence[SpeechInput],
    options: SpeechOptions,
    task: Task,
    recipe: SpeechRecipe | None = None,
) -> SpeechFeatures:
    is_learned = (recipe.options if recipe else options).features == "learned"
    reading, task = task.divided(0.1 if is_learned else 0.7)
    start, speech, excerpts, notes = read_corpus(inputs, options, reading, recipe)
    options, (learning, task) = start.options, task.divided(0.5)
    adapting, describing = task.divided(0.5)
    if sum(map(len, speech)) < MIN_FRAMES:
        speech = excerpts  # room tone
    learning.report(0, "Adapting to the speakers")
    extractor = EXTRACTORS[type(recipe) if recipe else RECIPES[options.features]]
    width = max(each.bands.shape[1] for each in speech)
    whole = [each for each in speech if each.bands.shape[1] == width]
    used = recipe or extractor.learn(whole, start, learning)
    adaptations = adapt_speakers(speech, used, adapting)

    def describe(excerpt: Signal, task: Task) -> Array:
        adapted = replace(excerpt, adaptation=adaptations[excerpt.speaker])
        return extractor.points(adapted, used, task)

    described = for_each(describe, excerpts, describing, "Describing the frames")
    odds = np.concatenate([each.odds_for(used) for each in excerpts])
    quiet = np.concatenate([each.quiet for each in excerpts]) & (odds >= 0)
    kept = _thinned_pauses(quiet, options)
    points, quiet = np.vstack(described)[kept], quiet[kept]
    if recipe is None:
        points, used = extractor.rescaled(points, ~quiet | quiet.all(), used)
        level = _silence_level(points[:, 0], quiet, options)
        used = msgspec.structs.replace(used, silence_level=level)
    # Overlapping frames share their samples, so only whole windows count as independent.
    effective_size = max(len(points) * min(1, options.hop / options.window), MIN_FRAMES)
    return SpeechFeatures(
        recipe=used,
        points=points,
        names=extractor.names(used),
        variance_floor=extractor.variance_floor(used),
        effective_size=effective_size,
        sweep_ks=tuple(k for k in SWEEP_KS if k <= effective_size / 5),
        sweep_covariances=("diag",),
        notes=tuple(notes),
        sweep_note=SWEEP_NOTE,
        switches=np.concatenate([np.append(1.0, each.switches[1:]) for each in excerpts])[kept],
        steadiness=np.concatenate([each.steadiness for each in excerpts])[kept],
        quiet=quiet,
        pause_odds=odds[kept],
    )


def adapt_speakers(
    speech: list[Signal], recipe: SpeechRecipe, task: Task
) -> dict[Hashable, object]:
    speakers, adapt = by_speaker(speech), extractor_for(recipe).adapt
    groups, message = list(speakers.values()), "Adapting to the speakers"
    adaptations = for_each(lambda own, task: adapt(own, recipe, task), groups, task, message)
    return dict(zip(speakers, adaptations, strict=True))


class Corpus(NamedTuple):
    recipe: SpectralRecipe
    speech: list[Signal]
    """A sample of each track's."""
    excerpts: list[Signal]
    """To be fitted: of the stretches, if any are marked."""
    notes: list[str]


@single_threaded()
def read_corpus(
    inputs: Sequence[SpeechInput],
    options: SpeechOptions,
    task: Task,
    recipe: SpectralRecipe | None = None,
) -> Corpus:
    """The spectra to fit. With no recipe, the band of frequencies is chosen to suit the sound."""
    if recipe is not None:
        return _read(inputs, recipe, task)
    options.check()
    if options.align:  # second deltas reach too far to each side, and blur the borders
        options = msgspec.structs.replace(options, deltas=min(options.deltas, 1))
    band = high_band([item.source for item in inputs], task)
    slowest = min((item.source for item in inputs), key=lambda each: each.sample_rate)
    if band and slowest.sample_rate > RATE and options.features == "classic":
        low, top = band[0], min(band[1], top_frequency_of(slowest, is_high=True))
        high = SpectralRecipe(options=options, low_frequency=low, top_frequency=top)
        found = _read(inputs, high, task)
        found.notes.append(f"The sound lies high, so {low:.0f} to {top:.0f} Hz are analyzed.")
    else:
        found = _read_speech(inputs, options, task)
    if band and found.recipe.rate == RATE:
        cause = (
            "learned features end there"
            if slowest.sample_rate > RATE
            else f"{slowest.path.name} is sampled at {slowest.sample_rate} Hz"
        )
        found.notes.append(
            f"Much of the sound lies above 8,000 Hz. It is not analyzed, because {cause}."
        )
    closures = sum(each.closures.sum() for each in found.excerpts)
    apart = bool(closures < MOST_CLOSURE_SHARE * sum(each.quiet.sum() for each in found.excerpts))
    return found._replace(recipe=msgspec.structs.replace(found.recipe, closures_apart=apart))


def _read_speech(inputs: Sequence[SpeechInput], options: SpeechOptions, task: Task) -> Corpus:
    """Read in the band that the sample rates allow, and again if the sound fills less of it."""
    slowest = min((item.source for item in inputs), key=top_frequency_of)
    top, widest = top_frequency_of(slowest), max(top_frequency_of(item.source) for item in inputs)
    cause = f"{slowest.path.name} is sampled at {slowest.sample_rate} Hz" if top < widest else ""
    recipe = SpectralRecipe(options=options, top_frequency=top)
    first_reading, second_reading = task.divided(0.9)
    _, speech, excerpts, notes = _read(inputs, recipe, first_reading)
    widths = [each.bandwidth for each in excerpts]
    measured = bandwidth.shared_top(widths, [len(each) for each in excerpts])
    name = excerpts[int(np.argmin(widths))].recording.path.name
    narrowest = f"{name} holds nothing from about {min(widths):.0f} to 8000 Hz"
    if measured < bandwidth.CLEAR_OF_EDGE * top:
        top, cause = measured, narrowest
    low, is_mixed = recipe.low_frequency, min(widest, max(widths)) > bandwidth.WIDEST_TELEPHONE
    if is_mixed and top < bandwidth.WIDEST_TELEPHONE:
        low, top = bandwidth.TELEPHONE_BAND[0], min(top, bandwidth.TELEPHONE_BAND[1])
    if cause:
        notes.append(f"Only {low:.0f} to {top:.0f} Hz are used in all recordings, because {cause}.")
    if min(widths) < top:
        notes.append(f"{narrowest}, unlike nearly all the rest. Its fricatives are less reliable.")
    if (low, top) != (recipe.low_frequency, recipe.top_frequency):
        recipe = msgspec.structs.replace(recipe, low_frequency=low, top_frequency=top)
        _, speech, excerpts, _ = _read(inputs, recipe, second_reading)
    return Corpus(recipe, speech, excerpts, notes)


def draw_evenly(lengths: Sequence[float], budget: float) -> list[list[Span]]:
    """Lay the recordings end to end, and take equal excerpts at equal steps; by recording."""
    ends = np.cumsum(lengths)
    if ends[-1] <= budget:
        return [[(0.0, length)] for length in lengths]
    spans: list[list[Span]] = [[] for _ in lengths]
    step, width = ends[-1] / EXCERPTS, budget / EXCERPTS
    for start in np.arange(EXCERPTS) * step + (step - width) / 2:
        first, last = np.searchsorted(ends[:-1], [start, start + width], side="right")
        for index in range(first, last + 1):
            offset = start - (ends[index] - lengths[index])
            spans[index].append((max(offset, 0.0), min(offset + width, lengths[index])))
    return spans


def speaker_keys(inputs: Sequence[SpeechInput], options: SpeechOptions) -> list[Hashable]:
    places = options.speakers_of([item.source.path for item in inputs])
    return [places[i] if item.source.samples is None else i for i, item in enumerate(inputs)]


def _stretch(item: SpeechInput) -> Stretch | None:
    return item.marks.stretch if item.marks else None


def _length(item: SpeechInput) -> float:
    stretch, recording = _stretch(item), item.source
    if stretch is None:
        return recording.rough_duration
    return max(min(stretch.end, recording.duration) - stretch.start, 0)


def _read(inputs: Sequence[SpeechInput], recipe: SpectralRecipe, task: Task) -> Corpus:
    options, notes = recipe.options, []
    is_unlabelled = not (options.align or options.teach)  # else the labels say what is fitted
    if marked := [item for item in inputs if _stretch(item)]:
        inputs = marked
    if marked and is_unlabelled:
        notes.append(f"Fitted on the selected stretch{'es' if len(marked) > 1 else ''} only.")
    lengths, speakers = [_length(item) for item in inputs], speaker_keys(inputs, options)
    if not options.speaker and (count := len(set(speakers))) < len(inputs):
        notes.append(f"Each of the {count} folders is taken to hold one speaker.")
    tracks = [item.source.track_count(options.channel) for item in inputs]
    hop = options.hop_seconds
    budget = SAMPLE_FRAMES * hop / max(tracks)
    if sum(lengths) > budget and is_unlabelled:
        fitted, total = np.divide((budget, sum(lengths)), 60)
        notes.append(f"Fitted on {fitted:.0f} of {total:.0f} minutes, drawn evenly.")

    def read(job: tuple[int, list[Span]], task: Task) -> list[tuple[Signal, list[Signal]]]:
        index, spans = job
        recording, stretch = inputs[index].source, _stretch(inputs[index])
        found = []
        for track in signals_of(recording, recipe, task):
            signal, frames = replace(track, speaker=(speakers[index], track.track)), track.frames
            # A header's length may be a guess, so spans are scaled to the true one.
            scale = 1 if stretch else track.duration / lengths[index]
            times = np.array(spans) * scale + (stretch.start if stretch else 0)
            bounds = np.searchsorted(frames, times / hop - ROUNDING)
            excerpts = [signal.take(np.arange(a, b)) for a, b in bounds if b > a]
            if len(frames):
                found.append((signal.speech(), excerpts))
        return found

    jobs = [(index, spans) for index, spans in enumerate(draw_evenly(lengths, budget)) if spans]
    kept = [track for found in for_each(read, jobs, task, "Reading recordings") for track in found]
    excerpts = [each for _, own in kept for each in own]
    if sum(map(len, excerpts)) < MIN_FRAMES:
        cause = "the selected stretch holds too little sound" if marked else "is too short"
        raise InputError(f"{cause} to find classes in. Give it more speech.", inputs[0].source.path)
    return Corpus(recipe, [speech for speech, _ in kept], excerpts, notes)


def _thinned_pauses(quiet: Array, options: SpeechOptions) -> Array:
    """The rows to keep. Long pauses would shrink the pooled covariance, and the units flicker."""
    width = round(DEEP_SECONDS / options.hop_seconds)
    deep = sliding_sum(quiet, width) / width > DEEP_SHARE
    return np.asarray(~deep | (np.arange(len(quiet)) % PAUSE_STRIDE == 0))


def _silence_level(loudness: Array, quiet: Array, options: SpeechOptions) -> float | None:
    """The loudness below which a component is silence; None if there are too few pauses."""
    shortest = round(SHORTEST_PAUSE_SECONDS / options.hop_seconds)
    has_pauses = opening(np.pad(quiet, 1), shortest)[1:-1].mean() >= MIN_PAUSE_SHARE
    return float(np.percentile(loudness[quiet], SILENCE_PERCENTILE)) if has_pauses else None
