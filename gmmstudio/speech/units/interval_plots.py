"""A point for each interval of a corpus: by its formants, or by the model's features."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gmmstudio.model.classes import class_color, rgb_of
from gmmstudio.model.model import Class
from gmmstudio.speech.features.corpus import extractor_for
from gmmstudio.speech.measures import measure
from gmmstudio.speech.options import RATE
from gmmstudio.speech.units.assignment import LabelledSpeech
from gmmstudio.speech.units.inventory import Inventory
from gmmstudio.speech.units.labelling import CHUNK_ROWS, labelled_signals, points_at
from gmmstudio.support.arrays import Array, Floats, Integers, even_sample, principal_axes
from gmmstudio.support.drawing import Cloud, Drawing, Layer, Line, Scale, Text, padded
from gmmstudio.support.parallel import for_each
from gmmstudio.support.task import Task

MOST_POINTS = 20_000  # half an hour of speech; more would only hide each other
PRINCIPAL_AXES = 3
# A vowel is voiced, nearly as loud as its recording gets, and has formants that a mouth can make.
VOWEL_DB, SHORTEST_VOWEL = 14, 0.03
F1_RANGE, F2_RANGE = (180, 1200), (500, 3300)
FEWEST_FOR_ELLIPSE = 4
OUTLYING_PERCENT = 0.3  # of the points may lie beyond each side of the first view
_CIRCLE = np.stack([f(np.linspace(0, 2 * np.pi, 49)) for f in (np.cos, np.sin)])


class IntervalPoints(NamedTuple):
    inventory: Inventory
    rows: Integers
    """The occurrences that were measured: all, or an even sample."""
    points: Floats
    """(rows, axes), with NaN for one that does not belong in the chart."""
    axes: tuple[str, ...]
    is_inverted: bool = False
    """Both axes run backward, as on a vowel chart."""


class Group(NamedTuple):
    """The points of one unit, or of one phone."""

    name: str
    color: str
    rows: Integers
    points: Floats
    """(rows, 2)"""
    ellipse: Floats
    """(m, 2), at one standard deviation. Empty for a few points, or for stray ones."""
    chosen: Array
    """(rows,): whether each is of a selected unit."""


def formant_points(inventory: Inventory, task: Task) -> IntervalPoints:
    def formants(labelled: LabelledSpeech, track: int, indices: Integers, task: Task) -> Floats:
        edges = labelled.assignment.tracks[track].intervals.edges
        starts, ends = edges[indices], edges[indices + 1]
        channel = labelled.model.recipe.options.channel
        found = measure(labelled.source, channel, track, (starts + ends) / 2, task)
        is_vowel = np.isfinite(found.pitch) & (ends - starts >= SHORTEST_VOWEL - 1e-6)
        if is_vowel.any():
            is_vowel &= found.intensity > np.percentile(found.intensity[is_vowel], 90) - VOWEL_DB
        for hertz, (low, high) in ((found.f1, F1_RANGE), (found.f2, F2_RANGE)):
            is_vowel &= (low < hertz) & (hertz < high)
        return np.where(is_vowel, [found.f2, found.f1], np.nan).T

    return IntervalPoints(
        inventory, *_described(inventory, formants, task), ("F2 (Hz)", "F1 (Hz)"), True
    )


def feature_points(inventory: Inventory, task: Task) -> IntervalPoints:
    """Each interval's mean: along the principal axes of its timbre, and then in each feature."""
    recipe = inventory.tracks[0][0].model.recipe
    extractor = extractor_for(recipe)
    names = extractor.names(recipe)

    def means(labelled: LabelledSpeech, track: int, indices: Integers, task: Task) -> Floats:
        signal = labelled_signals(labelled, task.quiet())[track]
        intervals = labelled.assignment.tracks[track].intervals
        owners = intervals.index_at((signal.frames + 0.5) * recipe.options.hop / RATE)
        sums = np.zeros((len(intervals), len(names)))
        for first in range(0, len(owners), CHUNK_ROWS):
            task.report(first / len(owners), "Describing the intervals")
            rows = slice(first, first + CHUNK_ROWS)
            met, firsts = np.unique(owners[rows], return_index=True)
            sums[met] += np.add.reduceat(points_at(recipe, signal, rows), firsts)
        counts = np.bincount(owners, minlength=len(sums))[indices, None]
        return np.asarray(sums[indices] / np.where(counts, counts, np.nan))

    rows, points = _described(inventory, means, task)
    timbre = extractor.timbre(points, recipe)
    centered = timbre - np.nanmean(timbre, axis=0)
    known = np.nan_to_num(centered)
    principal = centered @ principal_axes(known.T @ known)[1][:, :PRINCIPAL_AXES]
    titles = [f"Principal {n + 1}" for n in range(principal.shape[1])]
    return IntervalPoints(inventory, rows, np.hstack([principal, points]), (*titles, *names))


def groups_of(
    measured: IntervalPoints,
    axes: Sequence[int],
    classes: Sequence[Class],
    selected: Sequence[int],
    *,
    by_phone: bool,
) -> list[Group]:
    """The points of these classes, by unit or by phone, the largest group first."""
    points, units = measured.points[:, axes], measured.inventory.units[measured.rows]
    if by_phone:
        names, keys = np.unique(measured.inventory.phones[measured.rows], return_inverse=True)
        looks = {key: (name, class_color(key)) for key, name in enumerate(names) if name}
    else:
        keys, looks = units, {each.number: (each.name, each.color) for each in classes}
    is_shown = np.isfinite(points).all(axis=1) & np.isin(units, [c.number for c in classes])
    groups = []
    for key, (name, color) in looks.items():
        own = is_shown & (keys == key)
        chosen, ellipse = np.isin(units[own], selected), np.empty((0, 2))
        # The few vowel-like intervals of a consonant are its mistakes, not its place.
        if 2 * own.sum() < np.count_nonzero(keys == key) and not chosen.any():
            continue
        if own.sum() >= FEWEST_FOR_ELLIPSE:
            variances, directions = principal_axes(np.cov(points[own].T))
            ellipse = points[own].mean(axis=0) + (directions * np.sqrt(variances) @ _CIRCLE).T
        if own.any():
            groups.append(Group(name, color, measured.rows[own], points[own], ellipse, chosen))
    return sorted(groups, key=lambda group: -len(group.rows))


def drawing_of(
    title: str, measured: IntervalPoints, axes: Sequence[int], groups: Sequence[Group]
) -> Drawing:
    """The points, and each group's ellipse and name. Those of the selected units stand out."""
    rows, points, chosen = (
        np.concatenate([getattr(group, part) for group in groups])
        for part in ("rows", "points", "chosen")
    )
    colors = np.repeat([rgb_of(g.color) for g in groups], [len(g.rows) for g in groups], axis=0)
    layers: list[Layer] = [Cloud(points, colors.T, chosen if chosen.any() else None, rows=rows)]
    names = []
    for group in (each for each in groups if len(each.ellipse)):
        is_strong = bool(group.chosen.mean() > 1 / 3)
        outline = Line(
            group.ellipse[:, 0],
            group.ellipse[:, 1],
            group.color,
            1,
            opacity=0.45 if chosen.any() else 0.9,
        )
        layers.append(replace(outline, width=2, opacity=1, fill=0.25) if is_strong else outline)
        across, up = group.points.mean(axis=0)
        names.append(Text(across, up, group.name, group.color, boxed=True, bold=is_strong))
    bounds = np.percentile(points, [OUTLYING_PERCENT, 100 - OUTLYING_PERCENT], axis=0).T
    x, y = (
        Scale(measured.axes[axis], padded(own), measured.is_inverted)
        for axis, own in zip(axes, bounds, strict=True)
    )
    return Drawing(title, x, y, [*layers, *sorted(names, key=lambda n: not n.bold)], (7.0, 5.5))


def _described(
    inventory: Inventory,
    describe: Callable[[LabelledSpeech, int, Integers, Task], Floats],
    task: Task,
) -> tuple[Integers, Floats]:
    """A sample of the occurrences, and what `describe` makes of them, track by track."""
    places = inventory.places
    rows = even_sample(len(places), MOST_POINTS)

    def run(own: Integers, task: Task) -> Floats:
        place = places[own[0]]
        labelled, track = inventory.tracks[place]
        return describe(labelled, track, own - np.searchsorted(places, place), task)

    by_track = np.split(rows, np.flatnonzero(np.diff(places[rows])) + 1)
    return rows, np.vstack(for_each(run, by_track, task, "Describing the intervals"))
