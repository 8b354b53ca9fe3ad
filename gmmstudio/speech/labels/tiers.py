"""Labelled stretches and points of time, as label files hold them."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gmmstudio.support.arrays import Array

SLIVER = 0.001  # seconds: a gap or an overlap this small comes from rounding
SHORTEST_INTERVAL = 2 * SLIVER
TIME_DECIMALS = 6  # a microsecond


def tidy(label: str) -> str:
    """As labels are compared: without spaces around it, and with accents composed."""
    return unicodedata.normalize("NFC", label).strip()


class Annotation(NamedTuple):
    """An interval, or a point if it ends where it starts."""

    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Tier:
    """The entries are in order of time, and do not overlap."""

    name: str
    start: float
    end: float
    entries: tuple[Annotation, ...]
    has_points: bool = False

    @classmethod
    def of(cls, entries: Iterable[Annotation]) -> "Tier":
        """With no name and no extent, for looking up times."""
        return cls("", 0, 0, tuple(entries))

    @cached_property
    def spans(self) -> Array:
        """(2, n): the starts and the ends."""
        return np.array([entry[:2] for entry in self.entries]).reshape(-1, 2).T.copy()

    def index_at(self, times: Array | float) -> Array:
        """The interval that covers each time, or -1."""
        starts, ends = self.spans
        index = np.searchsorted(starts, times, side="right") - 1
        return np.where(times < np.append(ends, -np.inf)[index], index, -1)

    def texts_at(self, times: Array) -> Array:
        """The tidied label at each time; "" where there is none."""
        texts = np.array([*(tidy(entry.text) for entry in self.entries), ""], object)
        return np.asarray(texts[self.index_at(times)])


NO_TIER = Tier.of(())


def with_blanks(tier: Tier) -> Tier:
    """With blank intervals in its gaps, as Praat wants. Slivers from rounding are closed."""
    filled, now = [], tier.start
    for entry in tier.entries:
        if entry.start - now > SLIVER:
            filled.append(Annotation(now, now := entry.start, ""))
        filled.append(Annotation(now, now := entry.end, entry.text))
    if tier.end - now > SLIVER:
        filled.append(Annotation(now, tier.end, ""))
    return replace(tier, end=filled[-1].end if filled else tier.end, entries=tuple(filled))
