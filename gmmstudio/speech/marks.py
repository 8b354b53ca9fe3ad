"""What the user marks on a recording, and the edits to those marks. Times are in seconds."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import replace

from gmmstudio.speech.labels.tiers import SHORTEST_INTERVAL, Annotation, tidy
from gmmstudio.speech.options import MAX_CHANNELS
from gmmstudio.support.errors import InputError

Seconds = Annotated[float, Meta(ge=0, le=1e6)]


class Stretch(Struct, frozen=True):
    """The part of a recording to fit on."""

    start: Seconds
    end: Seconds


class Correction(Struct, frozen=True):
    """An interval as the user wants it. Its name may be new to the model."""

    start: Seconds
    end: Seconds
    name: str
    track: Annotated[int, Meta(ge=0, lt=MAX_CHANNELS)] = 0


class Marks(Struct, frozen=True):
    stretch: Stretch | None = None
    corrections: tuple[Correction, ...] = ()
    """By track and then by time, with no overlap."""
    overruled: tuple[Correction, ...] = ()
    """Corrections from Praat that the user has since edited in the window."""

    def validate(self) -> None:
        places = [(c.track, time) for c in self.corrections for time in (c.start, c.end)]
        is_whole = all(c.name and c.start < c.end for c in self.corrections)
        if not is_whole or any(first > second for first, second in pairwise(places)):
            raise InputError("The corrections must be named intervals in the order of time.")


class ReadBack(NamedTuple):
    """The corrections in an exported TextGrid beside a recording."""

    edited: tuple[Correction, ...] = ()
    """Made in Praat."""
    exported: tuple[Correction, ...] = ()
    """Made in the window before the export."""
    words: tuple[Correction, ...] = ()
    """Made in Praat, in a tier of words."""

    def in_force(self, marks: Marks) -> list[Correction]:
        return [each for each in self.edited if each not in marks.overruled]

    def with_marks(self, marks: Marks) -> tuple[Correction, ...]:
        """The later edit wins: Praat's, unless the window's was made in sight of it."""
        remains = [
            c
            for c in self.edited
            if c in marks.overruled and any(_overlap(c, m) for m in marks.corrections)
        ]
        earlier = overlaid(overlaid(self.exported, remains), marks.corrections)
        return overlaid(earlier, self.in_force(marks))


def _overlap(one: Correction, other: Correction) -> bool:
    return one.track == other.track and one.start < other.end and other.start < one.end


def overruling(marks: Marks, read_back: ReadBack, edited: Correction) -> Marks:
    """The marks after an edit in the window of that span, which may hold corrections from Praat."""
    touched = [each for each in read_back.in_force(marks) if _overlap(each, edited)]
    return replace(marks, overruled=(*marks.overruled, *touched))


def overlaid(under: Sequence[Correction], over: Sequence[Correction]) -> tuple[Correction, ...]:
    """Both in order, with `under` cut away where `over` lies. A blank name only cuts."""
    kept = [each for each in over if each.name]
    for each in under:
        start = each.start
        index = bisect_right(over, (each.track, start), key=lambda c: (c.track, c.end))
        while index < len(over) and (over[index].track, over[index].start) < (each.track, each.end):
            kept.append(replace(each, start=start, end=over[index].start))
            start, index = over[index].end, index + 1
        kept.append(replace(each, start=start))
    return tuple(sorted((c for c in kept if c.start < c.end), key=lambda c: (c.track, c.start)))


def relabelled(marks: Marks | None, entry: Annotation, name: str, track: int = 0) -> Marks:
    """A blank name hands the span back to the model."""
    return _marked(marks, track, entry._replace(text=name))


def with_boundary_moved(
    marks: Marks | None, left: Annotation, right: Annotation, time: float, track: int = 0
) -> Marks:
    room = min(SHORTEST_INTERVAL, (right.end - left.start) / 2)
    time = min(max(time, left.start + room), right.end - room)
    return _marked(marks, track, left._replace(end=time), right._replace(start=time))


def with_boundary_added(
    marks: Marks | None, entry: Annotation, time: float, track: int = 0
) -> Marks:
    return with_boundary_moved(marks, entry, entry, time, track)


def with_boundary_removed(
    marks: Marks | None, left: Annotation, right: Annotation, track: int = 0
) -> Marks:
    """The longer interval gives the name."""
    longer = max(left, right, key=lambda each: each.end - each.start)
    return _marked(marks, track, Annotation(left.start, right.end, longer.text))


def renamed(marks: Marks | None, names: Mapping[str, str]) -> Marks | None:
    if marks is None:
        return None
    changed = (replace(c, name=names.get(c.name, c.name)) for c in marks.corrections)
    return replace(marks, corrections=tuple(changed))


def _marked(marks: Marks | None, track: int, *entries: Annotation) -> Marks:
    marks = marks or Marks()
    new = [Correction(float(max(a, 0)), float(b), tidy(text), track) for a, b, text in entries]
    return replace(marks, corrections=overlaid(marks.corrections, new))
