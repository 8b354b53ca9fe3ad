"""Every interval of every recording: a unit's durations, typical examples and phones."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gmmstudio.speech.alignment.review import AlignedWord, least_likely_first, words_of
from gmmstudio.speech.audio.sound import Example
from gmmstudio.speech.labels.scores import Agreement
from gmmstudio.speech.units.assignment import LabelledSpeech
from gmmstudio.support.arrays import Array, Floats

EXAMPLE_COUNT = 8
# Examples are chosen near this percentile of the durations: ordinary, but long enough to hear.
AUDIBLE_PERCENTILE = 70


@dataclass(frozen=True, eq=False)
class Inventory:
    """The arrays have a row for each interval, by track and then by time."""

    agreement: Agreement
    tracks: list[tuple[LabelledSpeech, int]]
    words: list[AlignedWord]
    """The least likely first."""
    places: Array
    """Indices into `tracks`."""
    units: Array
    starts: Floats
    ends: Floats
    confidence: Floats
    log_density: Floats
    phones: Array
    """The reference label at each one's middle, or ""."""
    corrected: Array

    @property
    def results(self) -> list[LabelledSpeech]:
        return [labelled for labelled, track in self.tracks if not track]

    def example(self, row: int) -> Example:
        labelled, track = self.tracks[self.places[row]]
        start, end = float(self.starts[row]), float(self.ends[row])
        channel = labelled.assignment.tracks[track].channel
        return Example(labelled.source, track, start, end, channel)

    def durations(self, unit: int) -> Floats:
        return np.asarray((self.ends - self.starts)[self.units == unit])

    def examples(self, unit: int) -> list[Example]:
        """The most typical first: dense under the model, clearly this unit, of ordinary length."""
        rows, durations = np.flatnonzero(self.units == unit), self.durations(unit)
        oddness = np.abs(np.log(durations / np.percentile(durations, AUDIBLE_PERCENTILE)))
        density = np.nan_to_num(self.log_density[rows], nan=-np.inf)
        rank = np.searchsorted(np.sort(density), density) / len(density)
        order = np.argsort(oddness - rank - self.confidence[rows], kind="stable")
        best = rows[order[: 4 * EXAMPLE_COUNT]]
        # Each recording has its turn before any has a second.
        turns = np.tril(self.places[best, None] == self.places[best]).sum(axis=1)
        return [self.example(row) for row in best[np.argsort(turns, kind="stable")[:EXAMPLE_COUNT]]]


def take_inventory(results: Iterable[LabelledSpeech], tier: str | None = None) -> Inventory:
    """`tier` names the reference labels, in the place of the model's own choice."""
    agreement, tracks, tables = Agreement(), list[tuple[LabelledSpeech, int]](), []
    for labelled in results:
        for number, reference in enumerate(agreement.add_labelled(labelled, tier)):
            found = labelled.assignment.tracks[number].intervals
            starts, ends = found.edges[:-1], found.edges[1:]
            places = np.full(len(found), len(tracks))
            phones = reference.texts_at((starts + ends) / 2)
            scores = (found.confidence, found.log_density)
            tables.append((places, found.units, starts, ends, *scores, phones, found.corrected))
            tracks.append((labelled, number))
    columns = map(np.concatenate, zip(*tables, strict=True)) if tables else np.empty((8, 0))
    words = (word for labelled, track in tracks if not track for word in words_of(labelled))
    return Inventory(agreement, tracks, least_likely_first(words), *columns)
