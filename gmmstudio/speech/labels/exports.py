"""Write one recording's units for Praat, Audacity, spreadsheets and NumPy."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gmmstudio.model.kind import Export
from gmmstudio.speech.features.spectra import Signal
from gmmstudio.speech.labels.references import UNITS_SUFFIX, corrected_tiers, reference_tiers
from gmmstudio.speech.labels.textgrid import textgrid_text
from gmmstudio.speech.labels.tiers import Annotation, Tier
from gmmstudio.speech.measures import measure
from gmmstudio.speech.units import labelling
from gmmstudio.speech.units.assignment import LabelledSpeech, stacked
from gmmstudio.support.arrays import Array
from gmmstudio.support.atomic import replacing
from gmmstudio.support.errors import InputError
from gmmstudio.support.notices import tell
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.support.task import Task

CSV_HEADER = ("start", "end", "duration", "unit", "name", "confidence", "log_density")
MEASURES_HEADER = ("F1", "F2", "F3", "pitch", "intensity")


def unit_tiers(labelled: LabelledSpeech, name: str = "units") -> list[Tier]:
    """A tier for each track. Neighbors of one name become one interval, unless corrected."""
    tracks, tiers = labelled.assignment.tracks, []
    for channel, track in enumerate(tracks, start=1):
        found = track.intervals
        edges, marked = found.edges.tolist(), found.texts.keys()
        entries: list[Annotation] = []
        for index, text in enumerate(found.names(labelled.model.classes)):
            joins = entries and entries[-1].text == text and marked.isdisjoint((index - 1, index))
            start = entries.pop().start if joins else edges[index]
            entries.append(Annotation(start, edges[index + 1], text))
        title = f"{name} {channel}" if len(tracks) > 1 else name
        tiers.append(Tier(title, 0.0, track.duration, tuple(entries)))
    return tiers


def write_textgrid(labelled: LabelledSpeech, path: Path, task: Task) -> None:
    source, name = labelled.source, "units"
    try:
        references = reference_tiers(source)
    except InputError as error:
        tell(f"{error} It is labelled without them.")
        references = ()
    while any(tier.name.startswith(name) for tier in references):
        name = f"new {name}"
    units = unit_tiers(labelled, name)
    text = textgrid_text([*units, *references], units[0].end)
    is_beside = path.resolve() == source.path.with_suffix(UNITS_SUFFIX).resolve()
    earlier = corrected_tiers(source, labelled.model.recipe.options.channel) if is_beside else []
    if not earlier:
        _write_text(text, path)
    elif [tier.entries for tier in earlier] != [tier.entries for tier in units]:
        # Not on record as a result, since it must still count as corrected for the next run.
        _write_text(text, path, durable=True, is_precious=Path.is_file)


def write_audacity(labelled: LabelledSpeech, path: Path, task: Task) -> None:
    tiers = unit_tiers(labelled)
    lines = []
    for channel, tier in enumerate(tiers, start=1):
        prefix = f"{channel}: " if len(tiers) > 1 else ""
        lines += [f"{a:.6f}\t{b:.6f}\t{prefix}{' '.join(t.split())}\n" for a, b, t in tier.entries]
    _write_text("".join(lines), path)


def write_csv(labelled: LabelledSpeech, path: Path, task: Task) -> None:
    tracks, options = labelled.assignment.tracks, labelled.model.recipe.options
    extra = ["channel"] if len(tracks) > 1 else []

    def rows() -> Iterator[tuple[object, ...]]:
        for channel, (track, step) in enumerate(task.each(tracks), start=1):
            found = track.intervals
            times = (found.edges[:-1], found.edges[1:], np.diff(found.edges).round(9))
            names = np.array(found.names(labelled.model.classes), object)
            scores = (found.confidence.round(4), found.log_density.round(3))
            channels = [np.full(len(names), channel) for _ in extra]
            middles = (times[0] + times[1]) / 2
            measures = measure(labelled.source, options.channel, channel - 1, middles, step)
            columns = (*times, found.units, names, *scores, *channels, *np.round(measures, 1))
            yield from zip(*(column.tolist() for column in columns), strict=True)

    header = (*CSV_HEADER, *extra, *MEASURES_HEADER)
    Spreadsheet(header, rows()).write(path, durable=False)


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


def _write_text(text: str, path: Path, **care: Any) -> None:
    with replacing(path, **{"durable": False, **care}) as draft:
        draft.write_bytes(text.encode(errors="replace"))


def _write_array(tracks: Iterable[Array], path: Path) -> None:
    with replacing(path, durable=False) as draft, draft.open("wb") as file:
        np.save(file, stacked(tracks))


EXPORTS = (
    Export("textgrid", "Units for Praat (TextGrid)", lambda _: UNITS_SUFFIX, write_textgrid),
    Export("audacity", "Units for Audacity (labels)", lambda _: ".units.txt", write_audacity),
    Export("csv", "Intervals (CSV)", lambda _: ".units.csv", write_csv),
    Export("features", "Features (NumPy)", lambda _: ".features.npy", write_features),
    Export(
        "responsibilities",
        "Responsibilities (NumPy)",
        lambda _: ".responsibilities.npy",
        write_responsibilities,
    ),
)
