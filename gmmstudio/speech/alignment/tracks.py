"""Align one talker's utterances, and make a track of the phones and the words."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gmmstudio.model.classes import class_numbers
from gmmstudio.speech.alignment.aligner import Aligned, Aligner, Passage
from gmmstudio.speech.alignment.graph import Pronouncer
from gmmstudio.speech.alignment.passages import Handwork, anchors_of, passage_of
from gmmstudio.speech.features.corpus import extractor_for
from gmmstudio.speech.features.spectra import Signal
from gmmstudio.speech.labels.tiers import Annotation
from gmmstudio.speech.labels.transcripts import Talker
from gmmstudio.speech.marks import Correction
from gmmstudio.speech.options import RATE
from gmmstudio.speech.recipe import SpeechModel
from gmmstudio.speech.units import labelling
from gmmstudio.speech.units.assignment import SAME_TIME, SHORTEST_REMNANT, Track, Words
from gmmstudio.support.arrays import Floats
from gmmstudio.support.task import Task

SAME_BORDER = 0.003  # seconds: by how little a refit moves a border that was not in doubt


class TrackAligner:
    """Builds one track. What lies outside the talker's utterances is a pause."""

    def __init__(self, model: SpeechModel, pronouncer: Pronouncer, signal: Signal) -> None:
        assert model.labeler.stays is not None
        scale = extractor_for(model.recipe).tuning.alignment_scale
        self._aligner = Aligner(model.recipe, model.mixture, model.labeler.stays, scale)
        self._pronouncer, self._signal, self._hop = pronouncer, signal, model.recipe.options.hop
        self._numbers = class_numbers(model.classes, model.mixture.k)
        self._names = [model.class_numbered(number).name for number in self._numbers]
        self._track = labelling.silent_track(model, signal)
        self._shortfall = np.zeros(signal.frame_count)
        self._silence = labelling.silence_number(model)
        self._spoken: list[tuple[float, float, int, int]] = []
        """Each phone's start, end and class number, and its place in `_words`."""
        self._words: list[str] = []

    def track(self, talker: Talker, handwork: Handwork, task: Task) -> Track:
        pronouncer = self._pronouncer
        anchors = anchors_of(handwork, self._names, pronouncer)
        for utterance, step in task.each(talker.utterances):
            said = pronouncer.words(utterance.text)
            whole = passage_of(self._signal, self._hop, utterance, said, anchors)
            cutting, aligning = step.divided(0.5)
            for piece in aligning.tracked(self._aligner.pieces(whole, cutting), "Aligning"):
                self._add(piece, self._corrected(piece, handwork), utterance)
        return self._finished(np.ravel([each[:2] for each in anchors]))

    def _corrected(self, piece: Passage, handwork: Handwork) -> Aligned:
        """Align with the corrections as anchors, but for those that only rename an interval.

        As an anchor, such a one would drag a neighbor of the new name onto it.
        """

        def aligned(corrections: Sequence[Correction]) -> Aligned:
            kept = handwork._replace(corrections=corrections)
            anchors = anchors_of(kept, self._names, self._pronouncer)
            return self._aligner.align(replace(piece, anchors=anchors))

        start, end = np.multiply((piece.first, piece.last), self._hop / RATE)
        if not (own := [c for c in handwork.corrections if c.start < end and c.end > start]):
            return self._aligner.align(piece)
        plain = aligned(())
        moving = [each for each in own if not _is_one_interval(each, self._seconds(piece, plain))]
        return aligned(moving) if moving else plain

    def _seconds(self, passage: Passage, aligned: Aligned) -> Floats:
        return np.asarray((passage.first + aligned.edges) * self._hop / RATE)

    def _add(self, passage: Passage, aligned: Aligned, utterance: Annotation) -> None:
        frames, track = slice(passage.first, passage.last), self._track
        columns, duration = np.unique(self._numbers), self._signal.duration
        shares = aligned.posteriors @ (self._numbers[:, None] == columns)
        units = self._numbers[aligned.components]
        labels = units[np.searchsorted(aligned.edges[1:-1], np.arange(len(passage)) + 0.5)]
        track.fill(frames, labels, shares, columns, aligned.log_density)
        self._shortfall[frames] = aligned.shortfall
        start, end = max(utterance.start, 0), min(utterance.end, duration)
        edges = np.clip(self._seconds(passage, aligned).round(4), start, end)
        for index in np.flatnonzero(aligned.words >= 0):
            place = len(self._words) + int(aligned.words[index])
            self._spoken.append((edges[index], edges[index + 1], int(units[index]), place))
        self._words += [word.text for word in passage.words]

    def _finished(self, marked: Floats) -> Track:
        """The track with its intervals and words. Borders near a `marked` time move onto it."""
        duration, edges, units, owners = self._signal.duration, [0.0], [], []
        for start, end, unit, word in [*self._spoken, (duration, duration, 0, -1)]:
            for time, number, owner in ((start, self._silence, -1), (end, unit, word)):
                if time > edges[-1] + SAME_TIME / 2:
                    edges.append(min(time, duration))
                    units.append(number)
                    owners.append(owner)
        times = _snapped(np.array([*edges[:-1], duration]), marked)
        track = self._track.with_intervals(times, np.array(units))
        firsts = np.flatnonzero(np.diff(owners, prepend=-2))
        frames = track.frame_at(times[firsts])
        lengths = np.maximum(np.diff(frames, append=len(self._shortfall)), 1)
        misfit = np.add.reduceat(self._shortfall, frames) / np.sqrt(lengths)
        heard = np.add.reduceat(self._shortfall > 0, frames, dtype=float) * self._hop / RATE
        texts = [self._words[owners[first]] if owners[first] >= 0 else "" for first in firsts]
        lacking = self._pronouncer.dictionary.lacking(dict.fromkeys(self._words))
        words = Words(np.append(times[firsts], duration), texts, misfit, heard, lacking)
        return replace(track, words=words)


def _is_one_interval(correction: Correction, edges: Floats) -> bool:
    distances = np.abs(edges[:, None] - (correction.start, correction.end))
    first, last = distances.argmin(axis=0)
    return bool(last == first + 1 and distances.min(axis=0).max() < SAME_BORDER)


def _snapped(edges: Floats, marked: Floats) -> Floats:
    """The inner edge nearest to each marked time moves there, if it is near and the order holds."""
    nearest = np.interp(marked, edges, np.arange(len(edges))).round().astype(int)
    for index, time in zip(nearest.tolist(), marked.tolist(), strict=True):
        is_near = 0 < index < len(edges) - 1 and abs(edges[index] - time) < SHORTEST_REMNANT
        if is_near and edges[index - 1] < time < edges[index + 1]:
            edges[index] = time
    return edges
