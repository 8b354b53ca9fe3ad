"""A recording's labels: a unit for each frame, and the intervals that they form."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from gmmstudio.model.kind import Labelled
from gmmstudio.model.model import NO_CLASS, Class
from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.labels.tiers import Annotation, Tier
from gmmstudio.speech.marks import Correction, Marks, ReadBack, overlaid
from gmmstudio.speech.options import RATE
from gmmstudio.support.arrays import Array, Floats

SAME_TIME = 1e-4  # seconds: about a sample
SHORTEST_REMNANT = 0.025  # seconds: what a correction leaves of a unit, if less, joins the next


@dataclass(frozen=True, eq=False)
class Intervals:
    """Runs of one unit, end to end, from 0 to the recording's exact end."""

    edges: Floats
    """(n + 1,) in seconds."""
    units: Array
    confidence: Floats
    """The mean over each interval's frames, as is `log_density`."""
    log_density: Floats
    texts: Mapping[int, str] = field(default_factory=dict)
    """The names of the corrected intervals, by index. One that the model lacks has no unit."""

    def __len__(self) -> int:
        return len(self.units)

    @property
    def corrected(self) -> Array:
        return np.isin(np.arange(len(self)), list(self.texts))

    def names(self, classes: Sequence[Class]) -> list[str]:
        known = {each.number: each.name for each in classes}
        return [self.texts.get(i, known.get(u, "")) for i, u in enumerate(self.units.tolist())]

    def entry(self, index: int, classes: Sequence[Class]) -> Annotation:
        name = next((each.name for each in classes if each.number == self.units[index]), "")
        start, end = self.edges[index : index + 2].tolist()
        return Annotation(start, end, self.texts.get(index, name))

    def least_certain(self) -> Array:
        """The indices of the intervals that are not corrected, the least certain first."""
        order = np.argsort(self.confidence, kind="stable")
        return np.asarray(order[~self.corrected[order]])

    def index_at(self, times: Array | float) -> Array:
        return np.asarray(np.searchsorted(self.edges[1:-1], times, side="right"))


class Words(NamedTuple):
    """An alignment's words, end to end. A pause is blank."""

    edges: Floats
    texts: Sequence[str]
    misfit: Floats
    """How much better other phones than the transcript's would suit the sound."""
    heard: Floats
    """The seconds of speech in each."""
    lacking: Sequence[str]
    """Those that were spelled out, since the dictionary lacks them."""


@dataclass(frozen=True, eq=False)
class Track:
    """The labels of a channel, a mix, or a transcribed speaker. The arrays go by frame."""

    labels: Array
    confidence: Array
    rivals: Array
    """The likeliest class after the label."""
    rival_confidence: Array
    log_density: Array
    """NaN in digital silence."""
    hop: int
    duration: float
    number: int
    """Its place among the recording's tracks, which corrections name."""
    channel: int
    """The place of its sound among those that the recording is read as."""
    alone: tuple[Array, Array] | None = None
    """(frames, few) each: the likeliest classes of each frame without its neighbors, and their
    responsibilities. With the neighbors, the `confidence` is nearly always 1."""
    speaker: str = ""
    words: Words | None = None
    read_back: ReadBack = field(default_factory=ReadBack)
    marks: Marks = field(default_factory=Marks)
    uncorrected: "Track | None" = None
    exact: Intervals | None = None
    """With corrections or an alignment, whose edges need not lie between frames."""

    @property
    def times(self) -> Floats:
        """Each frame's center, in seconds."""
        return (np.arange(len(self.labels)) + 0.5) * self.hop / RATE

    def frame_at(self, times: Array | float) -> Array:
        frames = np.floor(np.multiply(times, RATE / self.hop)).astype(np.int64)
        return np.asarray(np.clip(frames, 0, len(self.labels) - 1))

    def shares_at(self, time: float) -> dict[int, float]:
        """The responsibilities of the label and its rival."""
        frame = int(self.frame_at(time))
        shares = {int(self.rivals[frame]): float(self.rival_confidence[frame])}
        shares[int(self.labels[frame])] = float(self.confidence[frame])
        return {number: share for number, share in shares.items() if number and share > 0}

    @cached_property
    def intervals(self) -> Intervals:
        if self.exact is not None:
            return self.exact
        changes = np.flatnonzero(self.labels[1:] != self.labels[:-1]) + 1
        # A unit that begins in the last half hop would be a sliver.
        starts = np.append(0, changes[(changes + 0.5) * self.hop <= self.duration * RATE])
        edges = np.append(starts * self.hop / RATE, self.duration)
        return self._between(edges, self.labels[starts], {})

    def fill(
        self,
        frames: Array | slice,
        labels: Array,
        shares: Floats,
        columns: Array,
        log_density: Array,
    ) -> None:
        """Set these frames in place. `columns` holds the class of each column of `shares`."""
        cells = np.arange(len(labels)), np.searchsorted(columns, labels)
        self.labels[frames], self.confidence[frames] = labels, shares[cells]
        shares[cells] = 0
        second = shares.argmax(axis=1)
        self.rivals[frames] = columns[second]
        self.rival_confidence[frames] = shares[cells[0], second]
        self.log_density[frames] = log_density

    def unit_tier(self, classes: Sequence[Class], title: str = "") -> Tier:
        """Neighbors of one name become one interval, unless they are corrected or aligned."""
        found, entries = self.intervals, list[Annotation]()
        edges, apart = found.edges.tolist(), range(len(found)) if self.words else found.texts
        for index, text in enumerate(found.names(classes)):
            start, may_join = edges[index], index not in apart and index - 1 not in apart
            if may_join and entries and entries[-1].text == text:
                start = entries.pop().start
            entries.append(Annotation(start, edges[index + 1], text))
        return Tier(title, 0.0, self.duration, tuple(entries))

    def word_tier(self, title: str = "") -> Tier:
        """The aligned words, under those that were corrected in Praat. Pauses are blank."""
        edges, texts = (self.words.edges.tolist(), self.words.texts) if self.words else ([], [])
        own = [
            Correction(*each, self.number) for each in zip(edges, edges[1:], texts, strict=False)
        ]
        end = self.duration + SAME_TIME
        held = [c for c in self.read_back.words if c.track == self.number and c.end <= end]
        entries = (Annotation(c.start, c.end, c.name) for c in overlaid(own, held))
        return Tier(title, 0.0, self.duration, tuple(entries))

    def with_intervals(self, edges: Floats, units: Array) -> "Track":
        return replace(self, exact=self._between(edges, units, {}))

    def corrected(self, marks: Marks, classes: Sequence[Class]) -> "Track":
        """The model's labels with these corrections laid over them, in place of earlier ones."""
        if self.uncorrected:
            return self.uncorrected.corrected(marks, classes)
        held = self.read_back.with_marks(marks)
        if not (marked := [c for c in held if c.track == self.number and c.start < self.duration]):
            return self if marks == self.marks else replace(self, marks=marks)
        spans = np.array([(each.start, each.end) for each in marked])
        spans[spans > self.duration - SAME_TIME] = self.duration
        edges = np.union1d(_edges_outside(self.intervals.edges, spans), [*spans.flat])
        units = self.intervals.units[self.intervals.index_at((edges[:-1] + edges[1:]) / 2)]
        places = zip(np.searchsorted(edges, spans).tolist(), marked, strict=True)
        texts = {first: each.name for (first, last), each in places if last > first}
        numbers = {each.name: each.number for each in reversed(classes)}
        units[list(texts)] = [numbers.get(name, NO_CLASS) for name in texts.values()]
        found = self._between(edges, units, texts)
        found.confidence[list(texts)] = 1
        at = found.index_at(self.times)
        is_marked = found.corrected[at]
        sure = np.where(is_marked, [[1], [0]], [self.confidence, self.rival_confidence])
        by_frame = {"labels": units[at], "confidence": sure[0], "rival_confidence": sure[1]}
        return replace(self, **by_frame, marks=marks, uncorrected=self, exact=found)

    def _between(self, edges: Floats, units: Array, texts: Mapping[int, str]) -> Intervals:
        starts = self.frame_at(edges[:-1] + self.hop / RATE / 2)
        counts = np.maximum(np.diff(starts, append=len(self.labels)), 1)
        confidence, log_density = (
            np.add.reduceat(values, starts, dtype=np.float64) / counts
            for values in (self.confidence, self.log_density)
        )
        return Intervals(edges, units, confidence, log_density, texts)


def _edges_outside(edges: Floats, spans: Floats) -> Floats:
    """The model's edges that the corrected spans (n, 2) leave standing, with both ends."""
    sides = spans.ravel()
    nearest = np.minimum(np.searchsorted(edges, sides - SAME_TIME), len(edges) - 1)
    reach = np.where(np.abs(edges[nearest] - sides) < SAME_TIME, SAME_TIME, SHORTEST_REMNANT)
    firsts, lasts = np.searchsorted(edges, spans + reach.reshape(-1, 2) * [-1, 1]).T
    depth = np.bincount(firsts, minlength=len(edges) + 1)
    depth -= np.bincount(lasts, minlength=len(depth))
    return np.append(edges[depth.cumsum()[:-1] == 0], edges[[0, -1]])


class SpeechAssignment:
    """The arrays are (frames,), or (tracks, frames) where there are several speakers."""

    def __init__(
        self,
        label: Callable[[], tuple[Track, ...]],
        adaptations: Sequence[object],
        siblings: Sequence[Recording],
    ) -> None:
        self._label = cache(label)
        self.adaptations = adaptations
        """One for each track."""
        self.siblings = siblings
        """The recordings that were labelled with this one, as one speaker's; it is among them."""

    @property
    def tracks(self) -> tuple[Track, ...]:
        return self._label()

    @property
    def labels(self) -> Array:
        return stacked(track.labels for track in self.tracks)

    @property
    def confidence(self) -> Array:
        return stacked(track.confidence for track in self.tracks)

    @property
    def log_density(self) -> Array:
        return stacked(track.log_density for track in self.tracks)

    @property
    def times(self) -> Floats:
        return self.tracks[0].times

    @property
    def shares(self) -> Mapping[int, float]:
        counts = np.bincount(self.labels.ravel())
        counts[NO_CLASS] = 0
        total = counts.sum()
        return {int(number): float(counts[number] / total) for number in np.flatnonzero(counts)}


LabelledSpeech = Labelled[Recording, SpeechAssignment]


def speaker_name(labelled: LabelledSpeech, tier_name: str, channel: int) -> str:
    """From their tier, or else from the folder or the file that stands for them."""
    path, options = labelled.source.path, labelled.model.recipe.options
    is_folder = options.speaker == "folder" or len(labelled.assignment.siblings) > 1
    name = path.absolute().parent.name if is_folder else path.stem
    has_channels = labelled.source.track_count(options.channel) > 1
    return tier_name or (f"{name}.{channel + 1}" if has_channels else name)


def stacked(arrays: Iterable[Array]) -> Array:
    parts = list(arrays)
    return parts[0] if len(parts) == 1 else np.stack(parts)
