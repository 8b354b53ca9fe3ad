"""Write one recording's units for Praat, Audacity, spreadsheets and NumPy."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gmmstudio.model.kind import Export
from gmmstudio.speech.alignment.review import by_misfit, word_table, words_lacking
from gmmstudio.speech.features.spectra import Signal
from gmmstudio.speech.labels.references import UNITS_SUFFIX, reference_tiers
from gmmstudio.speech.labels.round_trip import REFERENCE_ENDING, read_back, record_tier, returned
from gmmstudio.speech.labels.textgrid import textgrid_text
from gmmstudio.speech.labels.tiers import TIME_DECIMALS, with_blanks
from gmmstudio.speech.measures.voices import Meter
from gmmstudio.speech.measures.vowels import vowel_table, vowels_of, with_lobanov
from gmmstudio.speech.options import RATE
from gmmstudio.speech.units import labelling
from gmmstudio.speech.units.assignment import LabelledSpeech, Track, stacked
from gmmstudio.support.arrays import Array
from gmmstudio.support.atomic import replacing
from gmmstudio.support.errors import InputError
from gmmstudio.support.notices import tell
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.support.task import Task
from gmmstudio.support.words import listed

CSV_HEADER = ("start", "end", "duration", "unit", "name", "confidence", "log_density")
MEASURES_HEADER = ("F1", "F2", "F3", "pitch", "intensity")


def _title(name: str, track: Track, tracks: Sequence[Track]) -> str:
    if len(tracks) == 1:
        return name
    return f"{track.speaker} - {name}" if track.speaker else f"{name} {track.number + 1}"


def write_textgrid(labelled: LabelledSpeech, path: Path, task: Task) -> None:
    """The units, any words, the reference tiers, the tiers that were added in Praat, the record."""
    source, classes, name = labelled.source, labelled.model.classes, "units"
    try:
        references = reference_tiers(source)
    except InputError as error:
        tell(f"{error} It is labelled without them.")
        references = ()
    # An aligner's fit has said this of its own recordings.
    if labelled.history is None and labelled.model.labeler.stays is not None:
        if lacking := words_lacking(labelled):
            tell(f"The dictionary lacks {listed(lacking)}, spelled out instead.")
        if not any(track.words for track in labelled.assignment.tracks):
            tell(f"No transcript lies beside {source.path.name}. Its phones are only guessed.")
    while any(tier.name.startswith(name) for tier in references):
        name = f"new {name}"
    # The window may have labelled the recording before the latest edits in Praat.
    beside, tracks = read_back(source), labelled.assignment.tracks
    tracks = tuple(
        replace(t.uncorrected or t, read_back=beside).corrected(t.marks, classes) for t in tracks
    )
    units = [track.unit_tier(classes, _title(name, track, tracks)) for track in tracks]
    worded = [track for track in tracks if track.words or beside.words]
    words = [
        with_blanks(t.word_tier(_title(name.replace("units", "words"), t, tracks))) for t in worded
    ]
    added = returned(source.beside(UNITS_SUFFIX), source).added
    with suppress(InputError):  # whatever else is there is kept aside
        added = added or returned(path if path.is_file() else None, source, only_stamped=True).added
    taken = {tier.name for tier in words}
    renamed = [
        replace(t, name=t.name + REFERENCE_ENDING) if t.name in taken else t for t in references
    ]
    passed_on = [tier for tier in renamed if all(tier.name != each.name for each in added)]
    record = record_tier(tracks, units, words, passed_on)
    _write_text(textgrid_text([*units, *words, *passed_on, *added, record], units[0].end), path)


def write_audacity(labelled: LabelledSpeech, path: Path, task: Task) -> None:
    tracks, lines = labelled.assignment.tracks, []
    for track in tracks:
        prefix = f"{track.number + 1}: " if len(tracks) > 1 else ""
        for start, end, text in track.unit_tier(labelled.model.classes).entries:
            lines.append(f"{start:.6f}\t{end:.6f}\t{prefix}{' '.join(text.split())}\n")
    _write_text("".join(lines), path)


def write_csv(labelled: LabelledSpeech, path: Path, task: Task) -> None:
    tracks, options = labelled.assignment.tracks, labelled.model.recipe.options
    extra = ["channel"] if len(tracks) > 1 else []
    meter = Meter(labelled.source, labelled.assignment.siblings, options)

    def rows() -> Iterator[tuple[object, ...]]:
        for track, step in task.each(tracks):
            found = track.intervals
            times = (found.edges[:-1], found.edges[1:], np.diff(found.edges).round(TIME_DECIMALS))
            names = np.array(found.names(labelled.model.classes), object)
            scores = (found.confidence.round(4), found.log_density.round(3))
            channels = [np.full(len(names), track.number + 1) for _ in extra]
            measures: Any = np.full((len(MEASURES_HEADER), len(names)), np.nan)
            if labelled.model.recipe.rate == RATE:  # the methods are made for voices
                measures = meter.measure_channel(track.channel, (times[0] + times[1]) / 2, step)
            columns = (*times, found.units, names, *scores, *channels, *np.round(measures, 1))
            yield from zip(*(column.tolist() for column in columns), strict=True)

    header = (*CSV_HEADER, *extra, *MEASURES_HEADER)
    Spreadsheet(header, rows()).write(path, durable=False)


def write_vowels(labelled: LabelledSpeech, path: Path, task: Task) -> None:
    vowel_table(vowels_of(labelled, task)).write(path, durable=False)


def write_words(labelled: LabelledSpeech, path: Path, task: Task) -> None:
    word_table(labelled).write(path, durable=False)


def write_features(labelled: LabelledSpeech, path: Path, task: Task) -> None:
    """A row for each frame. Digital silence has no features, and repeats the quietest frame's."""
    model = labelled.model

    def table(signal: Signal) -> Array:
        blank = np.zeros(model.mixture.d, np.float32)
        if len(signal):
            quietest = signal.take(signal.bands.sum(axis=1).argmin(keepdims=True))
            blank[:] = labelling.points_at(model.recipe, quietest, slice(0, 1))[0]
        return labelling.by_frame(signal, partial(labelling.points_at, model.recipe), blank, task)

    _write_array(map(table, labelling.labelled_signals(labelled, task)), path)


def write_responsibilities(labelled: LabelledSpeech, path: Path, task: Task) -> None:
    """A row for each frame, and a column for each class, by rising number."""
    model, signals = labelled.model, labelling.labelled_signals(labelled, task)
    numbers = np.unique([each.number for each in model.classes])
    blank = (numbers == labelling.silence_number(model)).astype(np.float32)

    def table(signal: Signal, rows: slice) -> Array:
        return labelling.decode(model, signal, rows).responsibilities

    _write_array((labelling.by_frame(each, table, blank, task) for each in signals), path)


def _write_text(text: str, path: Path) -> None:
    with replacing(path, durable=False) as draft:
        draft.write_bytes(text.encode(errors="replace"))


def _write_array(tracks: Iterable[Array], path: Path) -> None:
    with replacing(path, durable=False) as draft, draft.open("wb") as file:
        np.save(file, stacked(tracks))


EXPORTS = (
    Export("textgrid", "Intervals for Praat (TextGrid)", lambda _: UNITS_SUFFIX, write_textgrid),
    Export("audacity", "Intervals for Audacity (labels)", lambda _: ".units.txt", write_audacity),
    Export("csv", "Intervals (CSV)", lambda _: ".units.csv", write_csv),
    Export(
        "vowels", "Vowels (CSV)", lambda _: ".vowels.csv", write_vowels, "vowels.csv", with_lobanov
    ),
    Export(
        "words",
        "Words to review (CSV)",
        lambda _: ".words.csv",
        write_words,
        "words.csv",
        by_misfit,
    ),
    Export("features", "Features (NumPy)", lambda _: ".features.npy", write_features),
    Export(
        "responsibilities",
        "Responsibilities (NumPy)",
        lambda _: ".responsibilities.npy",
        write_responsibilities,
    ),
)
