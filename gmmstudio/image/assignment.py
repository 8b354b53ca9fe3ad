"""A model's answer for a whole image, computed a page and a band at a time."""

import math
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from itertools import pairwise, product
from threading import RLock
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache
from msgspec.structs import astuple, replace
from numpy.typing import DTypeLike

from gmmstudio.image.census import Census
from gmmstudio.image.features.picture import ALL, Picture, Pixels
from gmmstudio.image.features.working_grid import WORKING_PIXELS
from gmmstudio.image.io.axes import volumes_of
from gmmstudio.image.io.raster import BAND_PIXELS, row_bands, slice_step
from gmmstudio.image.io.source import ImageSource, axes_question
from gmmstudio.image.marks import Edit, Marks
from gmmstudio.image.methods.method import Method
from gmmstudio.image.objects.edits import EditedObjects, with_edit, without_small
from gmmstudio.image.objects.finding import Objects, Pieces, find_objects, pieces_of, usual_sizes
from gmmstudio.image.objects.pieces import count_by_number, without_specks
from gmmstudio.image.objects.runs import Runs
from gmmstudio.image.recipe import ImageModel, ObjectSize, background_of
from gmmstudio.image.small_objects import exposed_as
from gmmstudio.image.training import ImageInput
from gmmstudio.image.within import MARGIN, Within, within_of
from gmmstudio.model.model import NO_CLASS
from gmmstudio.support.arrays import Array, even_sample
from gmmstudio.support.parallel import parallel_map, thread_count
from gmmstudio.support.task import UNWATCHED, Task

Result = TypeVar("Result")

PREVIEW_PAGES = 4
KEPT_PAGES = 4
KEPT_VERSIONS = 4  # of the objects, so that undoing an edit need not repeat the others
TILE_SIDE = 512
SAMPLED_PAGES, SAMPLED_BANDS = 8, 32
"""For a sample of densities; the bands are shared among the pages."""


class PageAssignment:
    """A method's posterior, corrected for missing pixels, painted pixels and specks."""

    def __init__(
        self,
        model: ImageModel,
        method: Method[Any],
        source: ImageSource,
        picture: Picture,
        task: Task,
        *,
        preview: bool,
    ) -> None:
        self.model = model
        self.source = source
        """With all its pixels, where the picture has none outside the regions."""
        self.picture = picture
        self.posterior = method.label(model, picture, task, preview=preview)
        self.numbers = self.posterior.numbers
        self.dtype = np.min_scalar_type(self.numbers.max())
        is_slice = "Z" in dict(source.header.page_axes)  # there whole volumes are dropped
        self._min_area = 0 if preview or is_slice else model.recipe.options.min_area
        self._labels: Array | None = None
        self._lock = RLock()

    def labels(self, task: Task = UNWATCHED) -> Array:
        """(h, w) class numbers at full size, which are kept."""
        with self._lock:
            if self._labels is None:
                whole = self.picture.patch(ALL)
                labels = by_bands(self._labels_of, whole, self.dtype, task)
                if self._min_area > 1:
                    labels = self._corrected(without_specks(labels, self._min_area, task), whole)
                self._labels = labels
            return self._labels

    def labels_on(self, pixels: Pixels, task: Task = UNWATCHED) -> Array:
        """On a smaller grid, the label at each cell's center, or else one for its mean color."""
        if self._labels is None and self._min_area <= 1:
            return self._labels_of(pixels)
        return pixels.sampled(self.labels(task))

    def probabilities(self, pixels: Pixels) -> Array:
        """(h, w, classes) float32, and all zero for a pixel of no class."""
        shares = np.array(self.posterior.probabilities(pixels), np.float32)
        if self.picture.marks:
            painted = self.picture.painted(pixels)
            certain = self._is_of_a_class(painted)
            shares[certain] = painted[certain][:, None] == self.numbers
        if pixels.valid is not None:
            shares[~pixels.valid] = 0
        return shares

    def confidence(self, pixels: Pixels) -> Array:
        return _missing_as_nan(self.probabilities(pixels).max(axis=-1), pixels)

    def log_density(self, pixels: Pixels) -> Array:
        return _missing_as_nan(self.posterior.log_density(pixels), pixels)

    def _labels_of(self, pixels: Pixels) -> Array:
        return self._corrected(self.posterior.labels(pixels).astype(self.dtype), pixels)

    def _corrected(self, labels: Array, pixels: Pixels) -> Array:
        if self.picture.marks:
            painted = self.picture.painted(pixels)
            np.copyto(labels, painted, casting="unsafe", where=self._is_of_a_class(painted))
        if (valid := pixels.valid) is not None:
            labels[~valid] = NO_CLASS
        return labels

    def _is_of_a_class(self, painted: Array) -> Array:
        """Where a stroke is of a class that the model still has."""
        counts = painted > 0
        counts[counts] = np.isin(painted[counts], self.numbers)
        return counts


class CorrectedPage(PageAssignment):
    """A page with its objects' edits, and with no class outside the regions."""

    def __init__(self, plain: PageAssignment, repainted: list[Runs], within: Within | None) -> None:
        vars(self).update(vars(plain), _labels=None, _lock=RLock())
        self._plain, self._repainted, self._within = plain, repainted, within

    def labels(self, task: Task = UNWATCHED) -> Array:
        with self._lock:
            if self._labels is None:
                labels = self._plain.labels(task).copy()
                for runs in self._repainted:
                    runs.paint_on(labels)
                self._labels = labels * self._within.mask if self._within else labels
            return self._labels

    def labels_on(self, pixels: Pixels, task: Task = UNWATCHED) -> Array:
        if not self._repainted:
            return np.asarray(self._plain.labels_on(pixels, task) * self._inside(pixels))
        return pixels.sampled(self.labels(task))

    def probabilities(self, pixels: Pixels) -> Array:
        shares = self._plain.probabilities(pixels)
        if self._repainted:
            labels = self.labels_on(pixels)
            edited = labels != self._plain.labels_on(pixels)
            shares[edited] = labels[edited][:, None] == self.numbers
        return np.asarray(shares * self._inside(pixels)[..., None])

    def confidence(self, pixels: Pixels) -> Array:
        return np.where(self._inside(pixels), super().confidence(pixels), np.nan)

    def log_density(self, pixels: Pixels) -> Array:
        return np.where(self._inside(pixels), super().log_density(pixels), np.nan)

    def _inside(self, pixels: Pixels) -> Array:
        return pixels.sampled(self._within.mask) if self._within else np.ones(pixels.shape, bool)


class ImageAssignment:
    """The arrays are (height, width), with pages in front for a stack. A preview's are small.

    Pixels are labelled, objects are found among them, and edits then change both.
    """

    def __init__(
        self, model: ImageModel, method: Method[Any], item: ImageInput, task: Task, *, preview: bool
    ) -> None:
        self.source = item.source
        self.preview = preview
        self.within = within_of(item.source, item.marks)
        self._method = method
        self._lock, self._finding = RLock(), RLock()
        # These hold what no edit changes, and so are shared with revisions.
        self._plain_pages: LRUCache[int, PageAssignment] = LRUCache(KEPT_PAGES)
        self._page_counts: dict[Hashable, Array] = {}
        """By page, or by a reworked volume's first page and its edits."""
        self._versions: deque[EditedObjects] = deque(maxlen=KEPT_VERSIONS)
        self._begin(model, item.marks or Marks(), task)
        self._plain_page(0, task)  # refuses a file that does not suit the model

    def _begin(self, model: ImageModel, marks: Marks, task: Task) -> None:
        self.model, self.marks, self._task = model, marks, task
        self._pages: LRUCache[int, PageAssignment] = LRUCache(KEPT_PAGES)
        self._arrays: dict[str, Array] = {}
        self._census: Census | None = None
        self._repainted: dict[int, list[Runs]] = {}
        self._volumes = {p: pages for pages in volumes_of(self.source.header) for p in pages}
        edited = {int(page) for edit in marks.edits for page in np.unique(edit.runs[:, 0])}
        drops_small = model.recipe.options.min_area > 1
        self._reworked = [
            pages
            for pages in volumes_of(self.source.header)
            if not self.preview and (edited.intersection(pages) or (drops_small and pages[1:]))
        ]
        """The volumes whose labels depend on their objects."""

    def revised(self, model: ImageModel, marks: Marks) -> "ImageAssignment | None":
        """At no cost, the assignment for other edits, kinds or names. None if pixels may differ."""
        same_marks = (marks.items, marks.regions) == (self.marks.items, self.marks.regions)
        if self.preview or not same_marks or not _labels_alike(self.model, model):
            return None
        other = copy(self)
        other._begin(model, marks, UNWATCHED)
        if background_of(model) != background_of(self.model):
            other._versions, other._page_counts = deque(maxlen=KEPT_VERSIONS), {}
        return other

    @property
    def counts_pieces(self) -> bool:
        """Whether each connected piece of each page is simply one object."""
        options, is_flat = self.model.recipe.options, len(self._volumes[0]) == 1
        is_plain = not (self.marks.edits or self.within or self.model.labeler.kinds)
        return is_flat and is_plain and not (options.split_touching or options.exclude_border)

    def page(self, index: int, task: Task = UNWATCHED) -> PageAssignment:
        self._rework([index], task)
        plain = self._plain_page(index, task)
        with self._lock:
            if index not in self._pages:
                self._pages[index] = self._corrected(plain)
            return self._pages[index]

    def each_page(
        self, work: Callable[[PageAssignment, Task], Result], task: Task, only: Sequence[int] = ()
    ) -> Iterator[Result]:
        """The results in order. Only a few pages of a stack are in memory at once."""
        pages = only or range(self.source.pages)
        if len(pages) == 1:
            yield work(self.page(pages[0], task), task)
            return
        self._rework(pages, task)
        yield from self._each_plain_page(
            lambda p, task: work(self._corrected(p), task), task, pages
        )

    def census(self, page: int, task: Task) -> Census:
        """The objects of the volume that holds this page. The latest are kept."""
        if question := axes_question(self.source):
            raise question
        census = self._census
        if census is None or page not in census.objects.pages:
            census = self._census = self._census_of(self._edited(self._volumes[page], task))
        return census

    def objects(self, page: int, task: Task) -> Objects:
        return self.census(page, task).objects

    def object_sizes(self, page: int, task: Task) -> list[ObjectSize]:
        """Measured in the volume that holds this page."""
        slices = list(self._each_plain_page(self._pieces, task, pages := self._volumes[page]))
        (z_step, picture), options = self._splitting_guides(pages), self.model.recipe.options
        return [*usual_sizes(slices, z_step, picture, background_of(self.model), options, task)]

    def each_volume(self, work: Callable[[Census, Task], Result], task: Task) -> Iterator[Result]:
        """The results for each of `volumes_of`, in order."""
        if question := axes_question(self.source):
            raise question
        volumes = volumes_of(self.source.header)

        def work_on(page: PageAssignment, task: Task) -> Result:
            found = self._find([self._pieces(page, task)], [page.picture.page], task)
            *_, edited = self._with_edits(EditedObjects(found, found))
            return work(self._census_of(edited), task)

        if len(volumes) == self.source.pages > 1:
            yield from self._each_plain_page(work_on, task, range(len(volumes)))
            return
        for pages, step in task.each(volumes):
            finding, working = step.divided(0.7)
            yield work(self.census(pages[0], finding), working)
            if len(pages) > 1:
                self.source.forget(pages)

    @property
    def labels(self) -> Array:
        def read(page: PageAssignment, pixels: Pixels, task: Task) -> Array:
            return page.labels_on(pixels) if self.preview else page.labels(task)

        return self._kept("labels", lambda task: self._gather(read, task))

    @property
    def confidence(self) -> Array:
        return self._floats("confidence")

    @property
    def log_density(self) -> Array:
        return self._floats("log_density")

    @property
    def shares(self) -> Mapping[int, float]:
        numbers = [c.number for c in self.model.classes]

        def count(task: Task) -> Array:
            highest, known = max(numbers), self._page_counts
            if self.preview or "labels" in self._arrays:
                return count_by_number(self.labels, highest)
            plain = sorted(set(self._volumes).difference(*self._reworked))
            if new := [page for page in plain if page not in known]:
                each = self.each_page(lambda p, t: count_by_number(p.labels(t), highest), task, new)
                known.update(zip(new, each, strict=True))
            counts = [known[page] for page in plain]
            for pages in self._reworked:
                if (key := (pages[0], self._edits_on(pages))) not in known:
                    known[key] = self._census_of(self._edited(pages, task)).class_pixels(highest)
                counts.append(known[key])
            return np.asarray(np.sum(counts, axis=0))

        counts = self._kept("counts", count)
        total = max(1, int(counts[1:].sum()))
        return {number: int(counts[number]) / total for number in numbers}

    def sample_densities(self, task: Task) -> Array:
        """Log-densities of full-size pixels: all of a small picture, and else of spread bands."""
        pages, bands = even_sample(self.source.pages, SAMPLED_PAGES), row_bands(*self.source.shape)
        parts = []
        for index in pages.tolist():
            page = self.page(index, task.quiet())
            for band in even_sample(len(bands), SAMPLED_BANDS // len(pages)).tolist():
                task.check()
                parts.append(page.log_density(page.picture.patch(bands[band])).ravel())
        return np.concatenate(parts)

    def _kept(self, name: str, make: Callable[[Task], Array]) -> Array:
        if name not in self._arrays:
            self._arrays[name] = make(self._task)
            # The first reading belongs to the job that asked; later ones outlive it.
            self._task = UNWATCHED
        return self._arrays[name]

    def _floats(self, name: str) -> Array:
        def read_page(page: PageAssignment, pixels: Pixels, task: Task) -> Array:
            return by_bands(getattr(page, name), pixels, np.float32, task)

        return self._kept(name, partial(self._gather, read_page))

    def _label(self, index: int, task: Task) -> PageAssignment:
        options, seen = self.model.recipe.options, self.source
        if self.within is not None:  # an automatic region ends at the edge, unlike an object
            seen = self.within.confine(seen, 0 if options.by == "regions" else MARGIN)
        marks = self.marks if options.by == "strokes" else None
        picture = Picture(seen, index, self.model.recipe.scale, marks)
        picture = exposed_as(picture, self.model.labeler.exposure)
        return PageAssignment(
            self.model, self._method, self.source, picture, task, preview=self.preview
        )

    def _plain_page(self, index: int, task: Task) -> PageAssignment:
        with self._lock:
            if index not in self._plain_pages:
                self._plain_pages[index] = self._label(index, task)
            return self._plain_pages[index]

    def _each_plain_page(
        self, work: Callable[[PageAssignment, Task], Result], task: Task, pages: Sequence[int]
    ) -> Iterator[Result]:
        if len(pages) == 1:
            yield work(self._plain_page(pages[0], task), task)
            return

        def work_on(index: int) -> Result:
            result = work(page := self._label(index, task.quiet()), task.quiet())
            for source in (self.source, page.picture.source):
                source.forget([index])
            return result

        height, width = self.source.shape
        # The bands of a large page keep the cores busy; small pages go several at a time.
        together = 4 * thread_count() if height * width <= 8 * BAND_PIXELS else 1
        for first in range(0, len(pages), together):
            task.report(first / len(pages), f"Page {pages[first] + 1} of {self.source.pages}")
            yield from parallel_map(work_on, pages[first : first + together])

    def _corrected(self, plain: PageAssignment) -> PageAssignment:
        repainted = self._repainted.get(plain.picture.page, [])
        return CorrectedPage(plain, repainted, self.within) if repainted or self.within else plain

    def _rework(self, pages: Sequence[int], task: Task) -> None:
        """Work out which pixels of these pages change their class with their objects."""
        for volume in self._reworked:
            if volume[-1] not in self._repainted and any(page in pages for page in volume):
                changes = self._edited(volume, task).repainted
                for z, page in enumerate(volume):
                    self._repainted[page] = [own for r in changes if len(own := r.on_slice(z))]

    def _edited(self, pages: list[int], task: Task) -> EditedObjects:
        """From the latest version that has only edits which still stand."""
        with self._finding:
            edits = self._edits_on(pages)
            usable = [v for v in self._versions if v.found.pages == pages]
            if not usable:
                labelling, finding = task.divided(0.5)
                slices = list(self._each_plain_page(self._pieces, labelling, pages))
                found = self._find(slices, pages, finding)
                self._versions.clear()
            else:
                found = usable[0].found
            usable = [v for v in usable if v.edits == edits[: len(v.edits)]]
            start = max(usable, key=lambda version: len(version.edits), default=None)
            least = self.model.recipe.options.min_area if pages[1:] else 0
            for version in self._with_edits(start or without_small(found, least)):
                task.check()
                if version not in self._versions:
                    self._versions.append(version)
            return version

    def _edits_on(self, pages: list[int]) -> tuple[Edit, ...]:
        return tuple(edit for edit in self.marks.edits if np.isin(edit.runs[:, 0], pages).any())

    def _with_edits(self, version: EditedObjects) -> Iterator[EditedObjects]:
        """This version, and one for each further edit."""
        yield version
        for edit in self._edits_on(version.found.pages)[len(version.edits) :]:
            yield (version := with_edit(version, edit, self.model, self.source.shape))

    def _pieces(self, page: PageAssignment, task: Task) -> Pieces:
        """The latest are kept with the page: sizing, sorting and exporting all start from them."""
        latest: list[tuple[ImageModel, object, Pieces]] = page.picture.memo("pieces", list)
        model = replace(self.model, labeler=replace(self.model.labeler, object_sizes=()))
        key = page.picture.marks, self.preview
        for its_model, its_key, pieces in tuple(latest):
            if its_key == key and _labels_alike(its_model, model):
                return pieces
        labelling, tracing = task.divided(0.5)
        pieces = pieces_of(page.labels(labelling), tracing)
        latest[:] = [(model, key, pieces)]
        return pieces

    def _census_of(self, edited: EditedObjects) -> Census:
        return Census(edited, self.model, self.source, self.marks, self.within)

    def _find(self, slices: list[Pieces], pages: list[int], task: Task) -> Objects:
        (z_step, picture), model = self._splitting_guides(pages), self.model
        shape, options, sizes = self.source.shape, model.recipe.options, model.labeler.object_sizes
        return find_objects(
            slices, pages, shape, z_step, options, task, picture, background_of(model), sizes
        )

    def _splitting_guides(self, pages: list[int]) -> tuple[float, Picture | None]:
        """The step between slices, in pixels; and the picture, unless shape alone counts."""
        options = self.model.recipe.options
        z_step = slice_step(self.source.pixel_size_under(options, pages[0]))
        if pages[1:] or options.split_by in (None, "shape"):
            return z_step, None
        marks = self.marks if options.by == "strokes" else None
        return z_step, Picture(self.source, pages[0], self.model.recipe.scale, marks)

    def _gather(self, read: Callable[[PageAssignment, Pixels, Task], Array], task: Task) -> Array:
        count = self.source.pages
        planes: Iterator[Array]
        if self.preview:
            chosen = [self.page(int(i), task) for i in even_sample(count, PREVIEW_PAGES)]
            count = len(chosen)
            planes = (read(p, p.picture.reduced(WORKING_PIXELS), task) for p in chosen)
        else:
            planes = self.each_page(lambda p, task: read(p, p.picture.patch(ALL), task), task)
        first = next(planes)
        if self.source.pages == 1:
            return first
        stack = np.empty((count, *first.shape), first.dtype)
        stack[0] = first
        for index, plane in enumerate(planes, 1):
            stack[index] = plane
        return stack


def _labels_alike(one: ImageModel, other: ImageModel) -> bool:
    """Whether two models differ at most in names, colors and kinds of object."""

    def essence(model: ImageModel) -> tuple[object, ...]:
        parts = (model.mixture, *astuple(replace(model.labeler, kinds=None)))
        groups = tuple((each.number, each.members) for each in model.classes)
        return *map(id, parts), groups, model.recipe.key, model.recipe.options

    return essence(one) == essence(other)


def by_bands(
    read: Callable[[Pixels], Array], pixels: Pixels, dtype: DTypeLike, task: Task, *depth: int
) -> Array:
    """`read` over a patch of any size, on all cores, as (h, w, *depth).

    It is given square tiles, which need the least margin for filters.
    """
    whole = np.empty((*pixels.shape, *depth), dtype)

    def fill(tile: tuple[slice, ...]) -> None:
        task.report(tile[0].start / len(whole), "Labelling pixels")
        whole[tile] = read(pixels.crop(*tile))

    parallel_map(fill, list(product(*map(_equal_parts, pixels.shape))))
    return whole


def _equal_parts(size: int) -> list[slice]:
    ends = np.linspace(0, size, math.ceil(size / TILE_SIDE) + 1).astype(int).tolist()
    return [slice(*pair) for pair in pairwise(ends)]


def _missing_as_nan(values: Array, pixels: Pixels) -> Array:
    return values if pixels.valid is None else np.where(pixels.valid, values, np.nan)
