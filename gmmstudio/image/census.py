"""The objects of one volume as they are counted: edited, in their regions, and of their kinds."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from gmmstudio.image.io.source import ImageSource
from gmmstudio.image.marks import Marks
from gmmstudio.image.objects.edits import EditedObjects
from gmmstudio.image.objects.finding import Objects
from gmmstudio.image.objects.measures import SHAPE_WORDS, Columns, object_columns
from gmmstudio.image.objects.runs import Runs
from gmmstudio.image.objects.shades import shades_of
from gmmstudio.image.recipe import ImageModel
from gmmstudio.image.within import Within
from gmmstudio.model.model import NO_CLASS
from gmmstudio.support.arrays import Array
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task
from gmmstudio.support.words import listed

_known: WeakKeyDictionary[Objects, dict[Hashable, Array]] = WeakKeyDictionary()
"""What was worked out for found objects, so that an edit costs only its own."""


class Census:
    def __init__(
        self,
        edited: EditedObjects,
        model: ImageModel,
        source: ImageSource,
        marks: Marks,
        within: Within | None,
    ) -> None:
        self.model, self.source, self.within = model, source, within
        self._found, self._marks = edited.found, marks
        self.objects = objects = edited.objects
        self.regions = np.zeros(len(objects), np.int32)
        """For each object, its place among the regions."""
        if within is not None:
            self.regions = within.places_of(objects.runs, len(objects))
            is_inside = self.regions >= 0
            is_counted, is_noise = objects.is_counted & is_inside, objects.is_noise & is_inside
            self.objects = replace(objects, is_counted=is_counted, is_noise=is_noise)
        self.owners = np.flatnonzero(self.objects.ids)
        """Those that have a number, in its order."""

    def columns(self, owners: Array, task: Task, *, shapes: bool = True) -> Columns:
        options = self.model.recipe.options
        return object_columns(self.objects, owners, self.source, options, task, shapes=shapes)

    def examples(self) -> dict[int, int]:
        """By object, the kind that the user gave it."""
        objects, given = self.objects, {}
        for each in self._marks.examples:
            if each.page in objects.pages:
                place = np.array([[int(each.y)], [int(each.x)]])
                given[int(objects.owners_on(each.page, *place).item())] = each.kind
        return {owner: kind for owner, kind in given.items() if owner >= 0 and objects.ids[owner]}

    def kinds(self, task: Task) -> Array:
        """For each object, the number of its kind, or 0."""
        if (kinds := self.model.labeler.kinds) is None:
            return np.zeros(len(self.objects), np.int64)

        def sort(objects: Objects, first: int) -> Array:
            is_object = objects.is_counted & (objects.classes != objects.background)
            owners = np.flatnonzero(is_object[first:]) + first
            shapes = any(title.startswith(SHAPE_WORDS) for title in kinds.columns)
            options = self.model.recipe.options
            columns = object_columns(objects, owners, self.source, options, task, shapes=shapes)
            numbers = np.zeros(len(objects), np.int64)
            numbers[owners] = kinds.numbers_of(points_of(columns, kinds.columns, self.source))
            return numbers[first:]

        members = tuple((each.number, each.members) for each in kinds.classes)
        earlier = self._for_found((kinds.mixture, members), lambda: sort(self._found, 0))
        numbers = np.append(earlier, sort(self.objects, len(earlier)))
        for owner, kind in self.examples().items():
            if any(each.number == kind for each in kinds.classes):
                numbers[owner] = kind
        return np.where(self.objects.ids > 0, numbers, NO_CLASS)

    def shades(self) -> Array:
        earlier = self._for_found("shades", lambda: shades_of(self._found, np.zeros(0, np.int8)))
        return shades_of(self.objects, earlier)

    def left_out_at_border(self) -> int:
        found = self._found
        is_out = ~found.is_counted & ~found.is_noise & (found.classes != found.background)
        return int((is_out & (self.regions[: len(found)] >= 0)).sum())

    def class_pixels(self, highest: int) -> Array:
        """How many pixels each class number has, inside the regions."""
        objects, runs = self.objects, self.objects.runs
        if self.within:
            slices = map(runs.on_slice, range(len(objects.pages)))
            runs = Runs.joined([self.within.divide(each)[0] for each in slices])
        return np.bincount(objects.classes[runs.owner], runs.lengths, highest + 1).astype(np.int64)

    def _for_found(self, key: Hashable, make: Callable[[], Array]) -> Array:
        known = _known.setdefault(self._found, {})
        if key not in known:
            known[key] = make()
        return known[key]


def points_of(columns: Columns, titles: tuple[str, ...], source: ImageSource) -> Array:
    """(rows, titles), or a message that names what is missing."""
    if missing := [title for title in titles if title not in columns]:
        raise InputError(
            f"its objects have no {listed(missing)} to be sorted by. "
            f"They have: {', '.join(columns)}.",
            source.path,
        )
    return np.column_stack([columns[title] for title in titles]).astype(float)
