"""The frames whose names are known: from corrections and, when teaching, from reference labels."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gmmstudio.model.model import Class
from gmmstudio.speech.features.corpus import TRAINING_SECONDS, SpeechInput, speaker_keys
from gmmstudio.speech.features.spectra import Signal, signals_of
from gmmstudio.speech.labels.phones import PHONE_TIER, reference_phones
from gmmstudio.speech.labels.references import as_corrections
from gmmstudio.speech.labels.round_trip import read_back
from gmmstudio.speech.labels.tiers import NO_TIER
from gmmstudio.speech.marks import Correction, Marks, overlaid
from gmmstudio.speech.options import RATE, ROUNDING
from gmmstudio.speech.recipe import SpeechRecipe
from gmmstudio.speech.units.labelling import CHUNK_ROWS, adapt_speaker, points_at
from gmmstudio.support.arrays import Array, Floats, Integers, even_sample
from gmmstudio.support.errors import InputError
from gmmstudio.support.parallel import for_each
from gmmstudio.support.task import Task
from gmmstudio.support.words import counted, listed

UNIT_NUMBER = re.compile(r"u[0-9]+")
MOST_NAMES = 500  # no language has more phones; a tier of words does
MOST_ROWS = 30  # of one interval: a long pause teaches no more than a short one


class LabelledFrames(NamedTuple):
    """Named intervals, with their frames laid end to end."""

    names: Array
    is_reference: Array
    """(intervals,) each: the name, and whether some reference label has it."""
    lengths: Integers
    """(intervals,): each has at least one frame."""
    points: Floats
    pause_odds: Array
    """(frames,), as in a spectrum."""

    def take(self, chosen: Array) -> "LabelledFrames":
        rows = np.repeat(chosen, self.lengths)
        by_interval = self.names[chosen], self.is_reference[chosen], self.lengths[chosen]
        return LabelledFrames(*by_interval, self.points[rows], self.pause_odds[rows])

    def usable(self, classes: Sequence[Class]) -> "LabelledFrames":
        """Without the corrections that name a unit of another model by its number."""
        own = {each.name for each in classes}
        new = {name for name in set(self.names) - own if not self.is_unit_number(name)}
        if len(new) > MOST_NAMES:
            raise InputError(
                f"The labels have {len(new):,} different names; the limit is {MOST_NAMES}. "
                "Choose the tier that holds the phones."
            )
        return self.take(np.array([name in own or name in new for name in self.names], bool))

    def is_unit_number(self, name: str) -> bool:
        """Whether it is like u7, unless reference labels have that name, as Mandarin's may."""
        is_numbered = UNIT_NUMBER.fullmatch(name)
        return bool(is_numbered and not self.is_reference[self.names == name].any())


def labelled_frames(
    inputs: Sequence[SpeechInput], recipe: SpeechRecipe, task: Task, *, references: bool
) -> tuple[LabelledFrames | None, list[str]]:
    """The inputs' labelled frames, and sentences that say where they come from."""
    reading, task = task.divided(0.2)
    known, phones, notes = _known_intervals(inputs, recipe, reading, references)
    seconds = sum(c.end - c.start for own in known for c in own)
    share = TRAINING_SECONDS / max(seconds, TRAINING_SECONDS)
    speakers = speaker_keys(inputs, recipe.options)
    groups: dict[object, list[int]] = {speakers[i]: [] for i, own in enumerate(known) if own}
    for index, speaker in enumerate(speakers):
        groups.get(speaker, []).append(index)

    def describe(group: list[int], task: Task) -> list[LabelledFrames]:
        adaptations = adapt_speaker(recipe, [inputs[i].source for i in group], task.quiet())
        return [
            _frames_of(signal, own, phones, recipe, task)
            for index in group
            if (sample := _sampled(known[index], share))
            for signal in signals_of(inputs[index].source, recipe, task.quiet(), adaptations)
            if (own := [each for each in sample if each.track == signal.track])
        ]

    found = for_each(describe, list(groups.values()), task, "Reading the labels")
    parts = [part for group in found for part in group if len(part.names)]
    return LabelledFrames(*map(np.concatenate, zip(*parts, strict=True))) if parts else None, notes


def _known_intervals(
    inputs: Sequence[SpeechInput], recipe: SpeechRecipe, task: Task, references: bool
) -> tuple[list[tuple[Correction, ...]], set[str], list[str]]:
    """Each input's named intervals, the references' names, and notes. Corrections go first."""
    options, notes = recipe.options, []
    phones, corrected = [], []
    for item in task.tracked(inputs, "Reading the labels"):
        phones.append(reference_phones(item.source, options) if references else [])
        corrected.append(read_back(item.source))
    names = {tier.name for own in phones for tier in own if tier.entries}
    if not options.tier and any(map(PHONE_TIER.search, names)):
        # Beside files with phones, one that has only words is still to be labelled.
        names = {name for name in names if PHONE_TIER.search(name) or name == "labels"}
    taught = [as_corrections(t if t.name in names else NO_TIER for t in own) for own in phones]
    if count := sum(map(bool, taught)):
        tier = listed([repr(name) for name in sorted(names)], 4)
        notes.append(f"Taught by the tier {tier} of {counted(count, 'recording')}.")
    pairs = list(zip(inputs, corrected, strict=True))
    if files := [item.source.path.name for item, own in pairs if own.edited]:
        notes.append(f"Corrections were read back for {listed(files, 4)}.")
    marks = [own.with_marks(item.marks or Marks()) for item, own in pairs]
    known = list(map(overlaid, taught, marks))
    return known, {each.name for own in taught for each in own}, notes


def _sampled(known: Sequence[Correction], share: float) -> list[Correction]:
    """This share of each name's intervals, and at least one."""
    by_name: dict[str, list[Correction]] = {}
    for each in known:
        by_name.setdefault(each.name, []).append(each)
    counts = [(own, int(np.ceil(share * len(own)))) for own in by_name.values()]
    return [own[index] for own, count in counts for index in even_sample(len(own), count)]


def _frames_of(
    signal: Signal, known: Sequence[Correction], phones: set[str], recipe: SpeechRecipe, task: Task
) -> LabelledFrames:
    """An interval has the frames whose centers it covers, or else the one that it lies in."""
    spans = np.array([(c.start, c.end) for c in known]) * RATE / recipe.options.hop
    bounds = np.ceil(spans - 0.5 - ROUNDING)
    is_tiny = bounds[:, 0] == bounds[:, 1]
    bounds[is_tiny] = np.floor(spans[is_tiny].mean(axis=1, keepdims=True)) + np.arange(2)
    runs = [
        first + even_sample(last - first, MOST_ROWS)
        for first, last in np.searchsorted(signal.frames, bounds)
    ]
    rows, lengths = np.concatenate(runs), np.array([len(run) for run in runs])
    points, chunks = np.empty((len(rows), len(recipe.scales))), rows // CHUNK_ROWS
    for chunk in np.unique(chunks):
        task.report(0, "Reading the labels")
        own = rows[chunks == chunk]
        run = points_at(recipe, signal, slice(own.min(), own.max() + 1))
        points[chunks == chunk] = run[own - own.min()]
    names = np.array([each.name for each in known], object)
    is_reference, odds = np.array([name in phones for name in names]), signal.odds_for(recipe)
    return LabelledFrames(names, is_reference, lengths, points, odds[rows]).take(lengths > 0)
