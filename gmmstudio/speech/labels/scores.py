"""How well units agree with reference phones."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from gmmstudio.mixture.agreement import contingency
from gmmstudio.mixture.fit_settings import ROUNDOFF
from gmmstudio.model.classes import is_unnamed, with_classes
from gmmstudio.model.kind import Scored
from gmmstudio.model.model import Class
from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.features.sliding import sliding
from gmmstudio.speech.labels.phones import reference_phones, why_no_phones
from gmmstudio.speech.labels.tiers import NO_TIER, Tier
from gmmstudio.speech.options import ROUNDING
from gmmstudio.speech.recipe import SpeechModel
from gmmstudio.speech.units.assignment import LabelledSpeech
from gmmstudio.speech.units.classes import SILENCE_NAME, merged_by_name
from gmmstudio.support.arrays import Array
from gmmstudio.support.errors import InputError
from gmmstudio.support.notices import tell
from gmmstudio.support.words import counted, listed

STEP = 0.01  # seconds between the compared frames, as is usual, whatever the model's hop
BOUNDARY_TOLERANCE = 2  # steps


@dataclass
class Agreement:
    """Counts pooled over recordings. Time without a reference label is left out."""

    pairs: Counter[tuple[str, int]] = field(default_factory=Counter)
    """Frames by phone and class number."""
    blank: Counter[tuple[str, int]] = field(default_factory=Counter)
    """The same for frames with no label."""
    boundaries: int = 0
    """How many the phones and the units have together."""
    hits: int = 0
    recordings: int = 0
    tiers: list[str] = field(default_factory=list)
    """The names of those that were scored."""
    problems: list[str] = field(default_factory=list)
    """A message for each label file that could not be read."""
    unscored: list[Recording] = field(default_factory=list)
    """The recordings that came before the first with a reference."""

    def add(self, reference: Tier, ends: Array, numbers: Array) -> None:
        """One recording, whose units have these class numbers and end at these seconds."""
        start, end = max(reference.start, 0), min(reference.end, ends[-1])
        # The nanosecond puts an edge that falls on a frame's center on a fixed side of it.
        times = np.arange(start + STEP / 2, end - ROUNDING, STEP) + ROUNDOFF
        if not len(times):
            return
        codes = {"": 0}
        phones = np.array([codes.setdefault(t, len(codes)) for t in reference.texts_at(times)])
        units = numbers[np.searchsorted(ends, times, side="right")]
        names, (counts, rows, columns) = list(codes), contingency(phones, units)
        for row, column in np.argwhere(counts):
            pair = names[rows[row]], int(columns[column])
            (self.pairs if pair[0] else self.blank)[pair] += int(counts[row, column])
        expected, found = (np.flatnonzero(np.diff(labels)) for labels in (phones, units))
        # In blank time a boundary is neither right nor wrong, unless it marks a phone's edge.
        judged = sliding(np.maximum, phones, 2 * BOUNDARY_TOLERANCE + 2)
        found = found[judged[found + 1] > 0]
        self.boundaries += len(expected) + len(found)
        self.hits += _matches(expected.tolist(), found.tolist())
        self.tiers = list(dict.fromkeys([*self.tiers, reference.name]))
        self.recordings += 1

    def add_labelled(self, labelled: LabelledSpeech, tier: str | None = None) -> list[Tier]:
        """Returns each track's reference. `tier` names it, in the place of the model's choice."""
        options, tracks = labelled.model.recipe.options, labelled.assignment.tracks
        try:
            chosen = options if tier is None else replace(options, tier=tier)
            references = reference_phones(labelled.source, chosen)
        except InputError as error:
            self.problems.append(str(error))
            return [NO_TIER] * len(tracks)
        if len(references) != len(tracks):  # speakers who share a channel
            references = [NO_TIER] * len(tracks)
        for track, reference in zip(tracks, references, strict=True):
            self.add(reference, track.intervals.edges[1:], track.intervals.units)
        if not self.pairs:
            self.unscored.append(labelled.source)
        return references

    def table(self) -> tuple[list[str], list[int], Array]:
        """The phones, the class numbers, and the frames (phones, units) that they share."""
        phones = sorted({phone for phone, _ in self.pairs})
        units = sorted({unit for _, unit in self.pairs})
        counts = [[self.pairs[phone, unit] for unit in units] for phone in phones]
        return phones, units, np.array(counts, np.float64).reshape(len(phones), len(units))

    @property
    def pnmi(self) -> float:
        """The share of the phones' entropy that knowing the unit removes (Hsu et al. 2021)."""
        counts = self.table()[2]
        phones = _entropy(counts.sum(axis=1))
        shared = phones + _entropy(counts.sum(axis=0)) - _entropy(counts.ravel())
        return max(shared, 0.0) / phones if phones else 0.0

    @property
    def purity(self) -> float:
        """The share of frames that have their unit's commonest phone."""
        return float(self.table()[2].max(axis=0, initial=0).sum() / max(self.pairs.total(), 1))

    @property
    def boundary_f1(self) -> float:
        return 2 * self.hits / max(self.boundaries, 1)

    def accuracy(self, classes: Sequence[Class]) -> float:
        """The share of frames whose unit has the name of their phone."""
        return sum(self.pairs[c.name, c.number] for c in classes) / max(self.pairs.total(), 1)

    def sentence(self) -> str:
        return (
            f"Against the tier {listed([repr(name) for name in self.tiers], 4)} of "
            f"{counted(self.recordings, 'recording')}: PNMI {self.pnmi:.3f}, "
            f"purity {self.purity:.3f}, boundary F1 {self.boundary_f1:.3f}."
        )

    def commonest_phones(self) -> dict[int, str]:
        return {unit: phone for (phone, unit), _ in reversed(self.pairs.most_common())}


def named_for_phones(model: SpeechModel, agreement: Agreement) -> SpeechModel:
    """Units of one name become one class. A unit that met no label keeps its name.

    So does the silence, where the labels leave the pauses blank.
    """
    phones = agreement.commonest_phones()

    def name_of(unit: Class) -> str:
        phone = phones.get(unit.number, unit.name)
        if unit.number not in phones and is_unnamed(unit) and phone in phones.values():
            return f"unit {unit.number}"  # or it would merge with a phone such as Mandarin's u3
        is_blank = agreement.blank["", unit.number] > agreement.pairs[phone, unit.number]
        return unit.name if is_blank and unit.name.startswith(SILENCE_NAME) else phone

    classes = [replace(each, name=name_of(each)) for each in model.classes]
    return merged_by_name(with_classes(model, classes), model.classes)


def score(model: SpeechModel, results: Iterable[LabelledSpeech]) -> Scored:
    agreement = Agreement()
    for labelled in results:
        agreement.add_labelled(labelled)
    for problem in agreement.problems:
        tell(f"{problem} It is not scored.")
    if not agreement.pairs:
        raise InputError(why_no_phones(agreement.unscored, model.recipe.options.tier))
    figures = {
        "tier": ", ".join(agreement.tiers),
        "recordings": agreement.recordings,
        "seconds": round(agreement.pairs.total() * STEP, 2),
        "pnmi": agreement.pnmi,
        "purity": agreement.purity,
        "boundary_f1": agreement.boundary_f1,
        "accuracy": agreement.accuracy(model.classes),
    }
    return Scored(figures, named_for_phones(model, agreement).classes)


def _entropy(counts: Array) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-shares @ np.log(shares))


def _matches(expected: list[int], found: list[int]) -> int:
    """Each expected boundary takes the earliest free one in reach, which matches the most."""
    hits = free = 0
    for boundary in expected:
        while free < len(found) and found[free] < boundary - BOUNDARY_TOLERANCE:
            free += 1
        if free < len(found) and found[free] <= boundary + BOUNDARY_TOLERANCE:
            hits, free = hits + 1, free + 1
    return hits
