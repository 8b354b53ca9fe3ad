"""Sort objects into kinds: clusters of the rows of their table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gmmstudio.image.assignment import ImageAssignment
from gmmstudio.image.census import Census, points_of
from gmmstudio.image.objects.measures import Columns, mean_titles, stacked
from gmmstudio.image.options import ImageOptions
from gmmstudio.image.recipe import ImageModel, ObjectKinds
from gmmstudio.image.training import ImageInput
from gmmstudio.mixture.results import Sweep
from gmmstudio.model.classes import ancestors_of, carry_over, class_color, is_unnamed, with_classes
from gmmstudio.model.kind import ClusterRows
from gmmstudio.model.model import Class
from gmmstudio.support.arrays import Array, even_sample
from gmmstudio.support.errors import InputError
from gmmstudio.support.notices import option
from gmmstudio.support.task import Task
from gmmstudio.support.words import counted, listed

SORTED_FILES = 48  # the kinds are fitted to so many, and to any with examples
TIE_SPREAD = 0.01  # a share of a value, or of its column's deviation if that is less


class ObjectRows(NamedTuple):
    """One file's objects."""

    columns: Columns
    known: Array
    """The kinds that the user gave, and else 0."""
    usual_titles: tuple[str, ...]

    @classmethod
    def of(cls, assignment: ImageAssignment, task: Task) -> "ObjectRows":
        def measure(census: Census, task: Task) -> tuple[Columns, Array]:
            given = census.examples()
            known = np.array([given.get(owner, 0) for owner in census.owners.tolist()], np.int64)
            return census.columns(census.owners, task), known

        tables, known = zip(*assignment.each_volume(measure, task), strict=True)
        return cls(stacked([*tables]), np.concatenate(known), usual_titles(assignment))


def inputs_to_sort(inputs: Sequence[ImageInput]) -> list[ImageInput]:
    drawn = even_sample(len(inputs), SORTED_FILES)
    return [i for n, i in enumerate(inputs) if n in drawn or (i.marks and i.marks.examples)]


def usual_titles(result: ImageAssignment | Census) -> tuple[str, ...]:
    """The channels that did not find the objects are usually the markers."""
    means, used = mean_titles(result.source), result.model.recipe.scale.picked
    if used and (markers := [title for index, title in enumerate(means) if index not in used]):
        return tuple(markers)
    return tuple(means) if len(means) > 1 else (*means, "pixels")


def with_kinds(
    model: ImageModel,
    files: Sequence[tuple[ImageInput, ObjectRows]],
    options: ImageOptions,
    cluster: ClusterRows,
    task: Task,
) -> tuple[ImageModel, str]:
    """The model with new kinds, which keep the names and colors of its old ones; and a sentence.

    The kinds are taught once each has an example.
    """
    titles = options.kinds_by or files[0][1].usual_titles
    points = np.vstack([points_of(rows.columns, titles, item.source) for item, rows in files])
    known = np.concatenate([rows.known for _, rows in files])
    varies = np.ptp(points, axis=0) > 0 if len(points) else np.zeros(len(titles), bool)
    if not varies.any() or (isinstance(options.kinds, int) and len(points) <= options.kinds):
        raise InputError(
            f"{counted(len(points), 'object')} cannot be sorted by {listed(titles)}: they are too "
            f"few, or all alike. Add images, or change {option('--kinds-by', 'Sort by')}."
        )
    table = {title: _jittered(points[:, n]) for n, title in enumerate(titles) if varies[n]}
    old, verdict = model.labeler.kinds, ""
    numbers = [c.number for c in old.classes] if old else []
    is_taught = options.kinds in ("auto", len(numbers)) and numbers[1:] and {*numbers} <= {*known}
    if old and is_taught:
        fitted = cluster(table, None, np.where(np.isin(known, numbers), known, 0), task).model
        classes = [replace(c, members=fitted.class_numbered(c.number).members) for c in old.classes]
        kinds = ObjectKinds(tuple(table), fitted.mixture, tuple(classes))
    else:
        found = cluster(table, options.kinds, None, task)
        fitted = found.model
        if options.kinds == "auto" and found.sweep:
            verdict = _verdict(found.sweep)
        kinds = ObjectKinds(
            tuple(table), fitted.mixture, _in_rising_order(fitted.classes, fitted.mixture.means)
        )
        if old and all(title in rows.columns for _, rows in files for title in old.columns):
            before = np.vstack([points_of(r.columns, old.columns, i.source) for i, r in files])
            ancestors = ancestors_of(old.numbers_of(before), kinds.numbers_of(points[:, varies]))
            named = carry_over(old.classes, ancestors, with_classes(fitted, kinds.classes))
            kinds = replace(kinds, classes=named.classes)
    counts = np.bincount(
        kinds.numbers_of(points[:, varies]), minlength=kinds.classes[-1].number + 1
    )
    parts = listed([f"{each.name} ({counts[each.number]:,})" for each in kinds.classes], 8)
    sentence = f"Sorted {counted(len(points), 'object')} by {listed(kinds.columns)} into {parts}."
    return replace(model, labeler=replace(model.labeler, kinds=kinds)), sentence + verdict


def _verdict(sweep: Sweep) -> str:
    by_icl, by_bic = sweep.ranked("icl")[0].k, sweep.ranked("bic")[0].k
    verdict = f" BIC chooses K = {by_bic}."
    if by_icl < by_bic:
        verdict += f" Some of these kinds overlap: ICL, which penalizes that, would take {by_icl}."
    return verdict


def _jittered(values: Array) -> Array:
    """Equal counts of pixels differ in truth, and a component would collapse onto them."""
    if len(np.unique(values)) == len(values):
        return values
    return np.random.default_rng(0).normal(
        values, TIE_SPREAD * np.minimum(values.std(), abs(values))
    )


def _in_rising_order(classes: Sequence[Class], means: Array) -> tuple[Class, ...]:
    """Kind 1 is the lowest in the first column, as the negative cells are. Outliers come last."""
    firsts = np.append(means[:, 0], np.inf)
    rising = sorted(classes, key=lambda each: firsts[list(each.members)].mean())
    return tuple(
        Class(n, f"Kind {n}", class_color(n - 1), c.members)
        if is_unnamed(c)
        else replace(c, number=n)
        for n, c in enumerate(rising, 1)
    )
