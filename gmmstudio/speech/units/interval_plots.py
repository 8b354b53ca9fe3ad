"""A point for each interval of a corpus: by its formants, or by the model's features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gmmstudio.mixture.parameters import CIRCLE
from gmmstudio.model.classes import class_color, rgb_of
from gmmstudio.model.model import Class
from gmmstudio.speech.audio.sound import Example
from gmmstudio.speech.features.cepstra import timbre
from gmmstudio.speech.features.corpus import extractor_for
from gmmstudio.speech.measures.vowels import lobanov, vowels_of
from gmmstudio.speech.options import RATE
from gmmstudio.speech.units.inventory import Inventory
from gmmstudio.speech.units.labelling import CHUNK_ROWS, labelled_signals, points_at
from gmmstudio.support.arrays import Array, Floats, Integers, even_sample, principal_axes
from gmmstudio.support.drawing import FADED, Cloud, Drawing, Layer, Line, Scale, Text, padded
from gmmstudio.support.parallel import for_each
from gmmstudio.support.task import Task

MOST_POINTS = 20_000  # half an hour of speech; more would only hide each other
PRINCIPAL_AXES = 3
BY_UNIT = "class"
FEWEST_FOR_ELLIPSE = 4
OUTLYING_PERCENT = 1  # of the points may lie beyond each side of the first view


class IntervalPoints(NamedTuple):
    """The arrays have a row for each interval."""

    places: Sequence[Example]
    units: Array
    """The model's, at the middle."""
    groupings: dict[str, Array]
    """Names by which the points can be colored, such as their "phone". The first is the default."""
    points: Floats
    axes: tuple[str, ...]
    share: float = 1.0
    """Of all the intervals, if these are a sample."""
    is_inverted: bool = False
    """Both axes run backward, as on a vowel chart."""

    def of_speaker(self, name: str) -> "IntervalPoints":
        return self._replace(
            points=np.where((self.groupings["speaker"] == name)[:, None], self.points, np.nan)
        )

    def normalized(self) -> "IntervalPoints":
        scores = lobanov(self.points, self.groupings["speaker"].tolist())
        return self._replace(
            points=scores, axes=tuple(a.replace("Hz", "Lobanov") for a in self.axes)
        )


class Group(NamedTuple):
    """The points of one unit, phone or speaker."""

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
    """The rows of the table of vowels."""
    found = for_each(vowels_of, results := inventory.results, task, "Measuring the vowels")
    vowels, units = [vowel for own in found for vowel in own], list[int]()
    for labelled, own in zip(results, found, strict=True):
        for place in (vowel.place for vowel in own):
            intervals = labelled.assignment.tracks[place.track].intervals
            units.append(int(intervals.units[intervals.index_at((place.start + place.end) / 2)]))
    groupings = {BY_UNIT: np.array(units), "speaker": np.array([v.speaker for v in vowels], object)}
    # The classes of vowels have like colors, which suits the timeline but not this chart.
    if any(v.is_reference for v in vowels) or any(r.model.labeler.taught for r in results):
        groupings = {"phone": np.array([vowel.phone for vowel in vowels], object)} | groupings
    points = np.reshape([vowel.formants[0, 1::-1] for vowel in vowels], (-1, 2))
    places = [vowel.place for vowel in vowels]
    return IntervalPoints(
        places, groupings[BY_UNIT], groupings, points, ("F2 (Hz)", "F1 (Hz)"), is_inverted=True
    )


def feature_points(inventory: Inventory, task: Task) -> IntervalPoints:
    """Each interval's mean: along the principal axes of its timbre, and then in each feature."""
    recipe = inventory.tracks[0][0].model.recipe
    names = extractor_for(recipe).names(recipe)

    def means(own: Integers, task: Task) -> Floats:
        labelled, track = inventory.tracks[places[own[0]]]
        indices = own - np.searchsorted(places, places[own[0]])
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

    places = inventory.places
    rows = even_sample(len(places), MOST_POINTS)
    by_track = np.split(rows, np.flatnonzero(np.diff(places[rows])) + 1)
    points = np.vstack(for_each(means, by_track, task, "Describing the intervals"))
    centered = timbre(points - np.nanmean(points, axis=0), recipe)
    known = np.nan_to_num(centered)
    principal = centered @ principal_axes(known.T @ known)[1][:, :PRINCIPAL_AXES]
    titles = [f"Principal {n + 1}" for n in range(principal.shape[1])]
    groupings = {BY_UNIT: inventory.units[rows]}
    groupings |= {"phone": inventory.phones[rows]} if inventory.agreement.pairs else {}
    examples, points = [*map(inventory.example, rows)], np.hstack([principal, points])
    return IntervalPoints(
        examples, groupings[BY_UNIT], groupings, points, (*titles, *names), len(rows) / len(places)
    )


def groups_of(
    measured: IntervalPoints,
    axes: Sequence[int],
    classes: Sequence[Class],
    selected: Sequence[int],
    by: str,
) -> list[Group]:
    """The points of these classes, by one of their groupings, the largest group first."""
    points, units, keys = measured.points[:, axes], measured.units, measured.groupings[by]
    looks: dict[object, tuple[str, str]] = {
        each.number: (each.name, each.color) for each in classes
    }
    if by != BY_UNIT:
        looks = {name: (name, class_color(n)) for n, name in enumerate(np.unique(keys)) if name}
    is_shown = np.isfinite(points).all(axis=1) & np.isin(units, [c.number for c in classes])
    groups = []
    for key, (name, color) in looks.items():
        own = is_shown & (keys == key)
        chosen, ellipse = np.isin(units[own], selected), np.empty((0, 2))
        if own.sum() >= FEWEST_FOR_ELLIPSE:
            variances, directions = principal_axes(np.cov(points[own].T))
            ellipse = points[own].mean(axis=0) + CIRCLE * np.sqrt(variances) @ directions.T
        if own.any():
            groups.append(Group(name, color, np.flatnonzero(own), points[own], ellipse, chosen))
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
        across, up = group.ellipse.T
        outline = Line(across, up, group.color, 1, opacity=0.5 if chosen.any() else 1)
        layers.append(replace(outline, width=2, opacity=1, fill=FADED) if is_strong else outline)
        mean_x, mean_y = group.points.mean(axis=0)
        names.append(Text(mean_x, mean_y, group.name, group.color, boxed=True, bold=is_strong))
    bounds = np.percentile(points, [OUTLYING_PERCENT, 100 - OUTLYING_PERCENT], axis=0).T
    x, y = (
        Scale(measured.axes[axis], padded(own), measured.is_inverted)
        for axis, own in zip(axes, bounds, strict=True)
    )
    return Drawing(title, x, y, [*layers, *sorted(names, key=lambda n: not n.bold)], (7.0, 5.5))
