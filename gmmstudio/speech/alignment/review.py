"""The aligned words, with the least likely first, so that a wrong transcript is found."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from gmmstudio.speech.audio.sound import Example
from gmmstudio.speech.units.assignment import LabelledSpeech, speaker_name
from gmmstudio.support.spreadsheet import Spreadsheet

HEADER = ("file", "speaker", "word", "start", "end", "spelled_out", "misfit")
UNTRANSCRIBED = "(not in the transcript)"
SHORTEST_UNTRANSCRIBED = 0.15  # seconds of speech in a pause: a short word


class AlignedWord(NamedTuple):
    misfit: float
    text: str
    speaker: str
    place: Example


def words_of(labelled: LabelledSpeech) -> Iterator[AlignedWord]:
    """A pause is among them if it holds speech."""
    for track in labelled.assignment.tracks:
        if words := track.words:
            speaker = speaker_name(labelled, track.speaker, track.channel)
            spans, misfits = pairwise(words.edges.tolist()), words.misfit.tolist()
            for text, span, misfit, heard in zip(
                words.texts, spans, misfits, words.heard, strict=True
            ):
                if text or heard >= SHORTEST_UNTRANSCRIBED:
                    place = Example(labelled.source, track.number, *span, track.channel)
                    yield AlignedWord(misfit, text or UNTRANSCRIBED, speaker, place)


def words_lacking(labelled: LabelledSpeech) -> list[str]:
    tracks = labelled.assignment.tracks
    return list(dict.fromkeys(word for each in tracks if each.words for word in each.words.lacking))


def least_likely_first(words: Iterable[AlignedWord]) -> list[AlignedWord]:
    return sorted(words, key=lambda word: -word.misfit)


def word_table(labelled: LabelledSpeech) -> Spreadsheet:
    lacking = set(words_lacking(labelled))
    words, name = least_likely_first(words_of(labelled)), labelled.source.path.name
    rows = (
        (name, speaker, text, *place[2:4], "yes" if text in lacking else "", round(misfit, 1))
        for misfit, text, speaker, place in words
    )
    return Spreadsheet(HEADER, rows)


def by_misfit(table: Spreadsheet) -> Spreadsheet:
    return Spreadsheet(table.header, sorted(table.rows, key=lambda row: -float(str(row[-1]))))
