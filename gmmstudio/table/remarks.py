"""Where a table's components may not be groups: they form one peak, or are only a heaped value."""

import numpy as np
from msgspec.structs import replace

from gmmstudio.mixture import scoring
from gmmstudio.mixture.peaks import peaks_of
from gmmstudio.mixture.rounding import HEAP_ROWS, SAMPLE_ROWS, rounding_of
from gmmstudio.model.classes import default_classes, with_classes
from gmmstudio.model.kind import Features
from gmmstudio.support.arrays import even_sample
from gmmstudio.support.notices import option
from gmmstudio.support.words import counted
from gmmstudio.table.recipe import Columns, TableModel

NEARLY_ALL = 0.8


def joined_by_peaks(model: TableModel) -> TableModel:
    """With a class for each peak, in the order of their first components' classes."""
    mixture, places = model.mixture, {c.members[0]: c.number for c in model.classes}
    peaks = sorted(peaks_of(mixture), key=lambda peak: min(map(places.__getitem__, peak)))
    fresh = default_classes(len(peaks), mixture.family)
    members = [*peaks, (mixture.k,)]
    return with_classes(
        model, [replace(c, members=own) for c, own in zip(fresh, members, strict=False)]
    )


def remarks_on(model: TableModel, features: Features[Columns]) -> list[str]:
    return [*_on_peaks(model), *_on_heaps(model, features)]


def _on_peaks(model: TableModel) -> list[str]:
    k, count = model.mixture.k, len(peaks_of(model.mixture))
    if count == k:
        return []
    fact = f"{k} components, which form {counted(count, 'peak')}."
    if len(model.classes) < model.mixture.component_count:
        return [f"{fact} Each peak is a class."]
    return [f"{fact} With {option('--merge peaks', 'Join peaks')}, each peak is one class."]


def _on_heaps(model: TableModel, features: Features[Columns]) -> list[str]:
    points = features.points[even_sample(len(features.points), SAMPLE_ROWS)]
    mixture, found = model.mixture, dict[int, str]()
    labels = scoring.labels(mixture, points)
    rounding = rounding_of(points[:, : mixture.d])
    repeating = np.flatnonzero((rounding.steps > 0) & ~rounding.ratings)
    for component in np.flatnonzero(np.bincount(labels)[: mixture.k] >= HEAP_ROWS).tolist():
        own = np.sort(points[labels == component][:, repeating], axis=0)
        middle = own[len(own) // 2]
        for place in np.flatnonzero((own == middle).mean(axis=0) >= NEARLY_ALL)[:1]:
            found[component] = f"{features.names[repeating[place]]} is {middle[place]:g}"
    if not found:
        return []
    verb = "is" if len(found) == 1 else "are"
    cases = " or ".join(dict.fromkeys(found.values()))
    fact = (
        f"{len(found)} of the {mixture.k} components {verb} almost only the rows in which {cases}"
    )
    return [f"{fact}, which need not be a group of their own."]
