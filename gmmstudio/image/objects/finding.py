"""Find the objects of a volume: one page, or the slices of a Z stack at one time."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gmmstudio.image.features.picture import Picture
from gmmstudio.image.marks import BACKGROUND
from gmmstudio.image.objects.pieces import pieces_by_class
from gmmstudio.image.objects.runs import Runs, connected
from gmmstudio.image.options import ImageOptions
from gmmstudio.image.recipe import ObjectSize
from gmmstudio.support.arrays import Array
from gmmstudio.support.task import Task

PUBLISHED_EVERY = 0.5
"""In seconds: how often the objects that are known so far are shown."""

Pieces = tuple[Runs, Array]
"""Runs, and the class of each of their owners."""


@dataclass(frozen=True, eq=False)
class Objects:
    """Ordered by class, and then from the largest down."""

    pages: list[int]
    runs: Runs
    """Their owners are places in the arrays below, and their slices are places in `pages`."""
    classes: Array
    is_counted: Array
    """False for noise, and for those that are left out at the border."""
    is_noise: Array
    background: int
    """The class whose pieces are measured, but not split, numbered or outlined."""
    widths: dict[int, float]
    """By class, the usual width in pixels by which it was split."""

    def __len__(self) -> int:
        return len(self.classes)

    @cached_property
    def ids(self) -> Array:
        """From 1 up, and 0 for the background and for those left out."""
        has_id = self.is_counted & (self.classes != self.background)
        return np.asarray(has_id.cumsum() * has_id)

    def owners_on(self, page: int, rows: Array, columns: Array) -> Array:
        """(rows, columns): the object at each of these pixels, and -1 where there is none."""
        return self.runs.on_slice(self.pages.index(page)).owners_at(rows, columns)

    def bounds(self, owner: int, page: int) -> tuple[int, int, int, int] | None:
        """Left, top, width and height on this page."""
        runs = self.runs.on_slice(self.pages.index(page))
        if not len(runs := runs[runs.owner == owner]):
            return None
        left, top = int(runs.start.min()), int(runs.y[0])
        return left, top, int(runs.stop.max()) - left, int(runs.y[-1]) + 1 - top


def pieces_of(labels: Array, task: Task) -> Pieces:
    """The connected pieces of one page."""
    runs, classes = Runs.of(labels), list[int]()
    owner = np.empty_like(runs.owner)
    present = np.flatnonzero(np.bincount(runs.owner))
    for number, count, pieces in pieces_by_class(labels, present, task):
        own = runs.owner == number
        owner[own] = pieces[runs.y[own], runs.start[own]] + (len(classes) - 1)
        classes += [number] * count
    return replace(runs, owner=owner), np.array(classes, np.int32)


def find_objects(
    slices: Iterable[Pieces],
    pages: list[int],
    shape: tuple[int, int],
    z_step: float,
    options: ImageOptions,
    task: Task,
    picture: Picture | None = None,
    background: int | None = None,
    sizes: Sequence[ObjectSize] = (),
) -> Objects:
    """From `pieces_of` each page. The slices lie `z_step` pixels apart.

    With a single page's `picture`, splitting goes by what it shows as well as by shape. The
    objects are published as they are found. A class that `sizes` lacks is measured here.
    """
    runs, classes = _stacked(slices)
    if background is None:
        background = BACKGROUND if options.by == "strokes" else surrounding_class(runs, classes)
    widths: dict[int, float] = {}

    def ordered(runs: Runs, classes: Array, is_noise: Array) -> Objects:
        order = np.lexsort((-runs.sizes(len(classes)), classes))
        runs = runs.owned_by(np.argsort(order)[runs.owner])
        is_counted = ~is_noise[order]
        if options.exclude_border:
            is_counted[runs.owner[runs.at_border(len(pages), shape)]] = False
        return Objects(pages, runs, classes[order], is_counted, is_noise[order], background, widths)

    if not options.split_touching or (classes == background).all():
        return ordered(runs, classes, np.zeros(len(classes), bool))
    from gmmstudio.image.objects.splitting import DEBRIS, Splitter, are_specks  # slow to load

    ground = runs[classes[runs.owner] == background]
    parts = [(replace(ground, owner=ground.owner + DEBRIS + 1), background)]
    known, learned = {size.number: size for size in sizes}, options.split_by == "learned"

    def found_so_far() -> Objects:
        runs, classes = _pooled(
            [(own, np.full(own.owner.max(initial=0) + 1, n)) for own, n in parts]
        )
        is_debris = np.concatenate([own.owner == DEBRIS for own, _ in parts])
        kept, owner = np.unique(runs.owner, return_inverse=True)
        runs, classes = runs.owned_by(owner), classes[kept]
        is_noise = runs.total(is_debris, len(kept)) > 0
        for number in widths if options.split_by in ("brightness", "learned") else ():
            is_noise |= are_specks(runs, classes == number, known[number])
        return ordered(runs.in_order(), classes, is_noise)

    shown = time.monotonic()
    for number, step in task.each(np.setdiff1d(classes, [background]).tolist()):
        splitter = Splitter(
            runs[classes[runs.owner] == number], number, len(pages), z_step, picture
        )
        if options.object_size:
            known[number] = splitter.size_of(options.object_size)
        elif number not in known:
            known[number] = splitter.usual_size(step, learned=learned)
        widths[number] = known[number].width
        for batch in splitter.split(known[number], step, learned=learned):
            parts += [(own, number) for own in batch]
            if task.on_partial and time.monotonic() - shown > PUBLISHED_EVERY:
                task.publish(found_so_far())
                shown = time.monotonic()
    return found_so_far()


def usual_sizes(
    slices: Sequence[Pieces],
    z_step: float,
    picture: Picture | None,
    background: int | None,
    options: ImageOptions,
    task: Task,
) -> Iterator[ObjectSize]:
    """Of each class of objects that the volume has."""
    from gmmstudio.image.objects.splitting import Splitter

    runs, classes = _stacked(slices)
    ground = surrounding_class(runs, classes) if background is None else background
    for number in np.setdiff1d(classes, [ground]).tolist():
        own = runs[classes[runs.owner] == number]
        splitter = Splitter(own, number, len(slices), z_step, picture)
        yield splitter.usual_size(task, learned=options.split_by == "learned")


def surrounding_class(runs: Runs, classes: Array) -> int:
    """The class of the piece that spans most: in a crowd, the ground is a mesh with few pixels."""
    if not len(runs):
        return 0
    spans = runs.boxes(len(classes))[2:].prod(axis=0)
    sizes = runs.sizes(len(classes))
    return int(classes[np.lexsort((sizes, spans))[-1]])


def _pooled(parts: list[Pieces]) -> Pieces:
    """One list of owners for parts that each number theirs from 0."""
    firsts = np.cumsum([0, *(len(classes) for _, classes in parts[:-1])]).tolist()
    moved = [replace(r, owner=r.owner + first) for (r, _), first in zip(parts, firsts, strict=True)]
    return Runs.joined(moved), np.concatenate([classes for _, classes in parts])


def _stacked(slices: Iterable[Pieces]) -> Pieces:
    """Pieces of one class become one where they touch between slices, even at a corner."""
    parts = [(replace(runs, z=runs.z + z), classes) for z, (runs, classes) in enumerate(slices)]
    if len(parts) == 1:
        return parts[0]
    runs, classes = _pooled(parts)
    links = []
    for dy in (-1, 0, 1):
        for ones, others in runs.neighbors(1, dy, corners=True):
            one, other = runs.owner[ones], runs.owner[others]
            pairs = (one.astype(np.int64) * len(classes) + other)[classes[one] == classes[other]]
            links.append(np.divmod(np.unique(pairs), len(classes)))
    groups = connected(len(classes), links)
    firsts = np.unique(groups, return_index=True)[1]
    return replace(runs, owner=groups[runs.owner]), classes[firsts]
