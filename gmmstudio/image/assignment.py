"""A model's answer for a whole image, computed a page and a band at a time."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise, product
from threading import RLock
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache
from numpy.typing import DTypeLike

from gmmstudio.image.features.picture import ALL, Picture, Pixels
from gmmstudio.image.io.raster import BAND_PIXELS, row_bands
from gmmstudio.image.io.source import ImageSource
from gmmstudio.image.methods.method import Method
from gmmstudio.image.objects.finding import Objects, Pieces, find_objects, pieces_of
from gmmstudio.image.objects.pieces import count_by_number, without_specks
from gmmstudio.image.recipe import ImageModel
from gmmstudio.image.training import ImageInput
from gmmstudio.model.model import NO_CLASS
from gmmstudio.support.arrays import Array, even_sample
from gmmstudio.support.parallel import parallel_map, thread_count
from gmmstudio.support.task import UNWATCHED, Task

Result = TypeVar("Result")

PREVIEW_PIXELS = 40_000
PREVIEW_PAGES = 4
KEPT_PAGES = 4
TILE_SIDE = 512
SAMPLED_PAGES, SAMPLED_BANDS = 8, 32
"""For a sample of densities; the bands are shared among the pages."""


class PageAssignment:
    """A method's posterior, corrected for missing pixels, painted pixels and specks."""

    def __init__(
        self, model: ImageModel, method: Method[Any], picture: Picture, task: Task, *, preview: bool
    ) -> None:
        self.model = model
        self.picture = picture
        self.posterior = method.label(model, picture, task, preview=preview)
        self.numbers = self.posterior.numbers
        self.dtype = np.min_scalar_type(self.numbers.max())
        self._min_area = 0 if preview else model.recipe.options.min_area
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
        rows, columns = pixels.center_lines(self.picture.shape)
        return self.labels(task).take(rows, 0).take(columns, 1)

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


class ImageAssignment:
    """The arrays are (height, width), with pages in front for a stack. A preview's are small."""

    def __init__(
        self, model: ImageModel, method: Method[Any], item: ImageInput, task: Task, *, preview: bool
    ) -> None:
        self.model = model
        self.source = item.source
        self.marks = item.marks
        self.preview = preview
        self._method = method
        self._task = task
        self._pages: LRUCache[int, PageAssignment] = LRUCache(KEPT_PAGES)
        self._arrays: dict[str, Array] = {}
        self._objects: Objects | None = None
        self._lock = RLock()
        self.page(0, task)  # refuses a file that does not suit the model

    def page(self, index: int, task: Task = UNWATCHED) -> PageAssignment:
        with self._lock:
            if index not in self._pages:
                self._pages[index] = self._label(index, task)
            return self._pages[index]

    def each_page(
        self, work: Callable[[PageAssignment, Task], Result], task: Task, only: Sequence[int] = ()
    ) -> Iterator[Result]:
        """The results in order. Only a few pages of a stack are in memory at once."""
        pages = only or range(self.source.pages)
        if len(pages) == 1:
            yield work(self.page(pages[0], task), task)
            return

        def work_on(index: int) -> Result:
            result = work(self._label(index, task.quiet()), task.quiet())
            self.source.forget([index])
            return result

        height, width = self.source.shape
        # The bands of a large page keep the cores busy; small pages go several at a time.
        together = 4 * thread_count() if height * width <= 8 * BAND_PIXELS else 1
        for first in range(0, len(pages), together):
            task.report(first / len(pages), f"Page {pages[first] + 1} of {self.source.pages}")
            yield from parallel_map(work_on, pages[first : first + together])

    def objects(self, page: int, task: Task) -> Objects:
        """The objects of the volume that holds this page. The latest are kept."""
        objects = self._objects
        if objects is None or page not in objects.pages:
            pages = next(volume for volume in volumes_of(self.source) if page in volume)
            slices = list(self.each_page(_pieces, task.part(0, 0.6), pages))
            objects = self._objects = self._find(slices, pages, task.part(0.6, 1))
        return objects

    def each_volume(self, work: Callable[[Objects, Task], Result], task: Task) -> Iterator[Result]:
        """The results for the objects of each of `volumes_of`, in order."""
        volumes = volumes_of(self.source)

        def work_on(page: PageAssignment, task: Task) -> Result:
            return work(self._find([_pieces(page, task)], [page.picture.page], task), task)

        if len(volumes) == self.source.pages > 1:
            yield from self.each_page(work_on, task)
            return
        for pages, step in task.each(volumes):
            yield work(self.objects(pages[0], step.part(0, 0.7)), step.part(0.7, 1))

    @property
    def labels(self) -> Array:
        def read(page: PageAssignment, pixels: Pixels, task: Task) -> Array:
            return page.labels_on(pixels) if self.preview else page.labels(task)

        return self._kept("labels", lambda task: self._gather(read, task))

    @property
    def confidence(self) -> Array:
        return self._floats(PageAssignment.confidence)

    @property
    def log_density(self) -> Array:
        return self._floats(PageAssignment.log_density)

    @property
    def shares(self) -> Mapping[int, float]:
        numbers = [c.number for c in self.model.classes]

        def count(task: Task) -> Array:
            if self.preview or "labels" in self._arrays:
                return count_by_number(self.labels, max(numbers))
            each = self.each_page(
                lambda page, task: count_by_number(page.labels(task), max(numbers)), task
            )
            return np.asarray(np.sum(list(each), axis=0))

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

    def _floats(self, read: Callable[[PageAssignment, Pixels], Array]) -> Array:
        def read_page(page: PageAssignment, pixels: Pixels, task: Task) -> Array:
            return by_bands(partial(read, page), pixels, np.float32, task)

        return self._kept(read.__name__, partial(self._gather, read_page))

    def _label(self, index: int, task: Task) -> PageAssignment:
        marks = self.marks if self.model.recipe.options.by == "strokes" else None
        picture = Picture(self.source, index, self.model.recipe.scale, marks)
        return PageAssignment(self.model, self._method, picture, task, preview=self.preview)

    def _find(self, slices: list[Pieces], pages: list[int], task: Task) -> Objects:
        options = self.model.recipe.options
        size = self.source.pixel_size_under(options, pages[0])
        z_step = size.z / size.x if size and size.z else 1.0
        by_brightness = options.split_by == "brightness" and len(pages) == 1
        values = self.source.page(pages[0]).values if by_brightness else None
        return find_objects(slices, pages, self.source.shape, z_step, options, task, values)

    def _gather(self, read: Callable[[PageAssignment, Pixels, Task], Array], task: Task) -> Array:
        count = self.source.pages
        planes: Iterator[Array]
        if self.preview:
            chosen = [self.page(int(i), task) for i in even_sample(count, PREVIEW_PAGES)]
            count = len(chosen)
            planes = (read(p, p.picture.reduced(PREVIEW_PIXELS), task) for p in chosen)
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


def volumes_of(source: ImageSource) -> list[list[int]]:
    """The pages through which objects are connected: those that differ only in Z."""
    axes = dict(source.header.page_axes)
    if "Z" not in axes or math.prod(size for _, size in source.header.page_axes) != source.pages:
        return [[page] for page in range(source.pages)]
    pages = np.arange(source.pages).reshape([size for _, size in source.header.page_axes])
    place = [name for name, _ in source.header.page_axes].index("Z")
    return list(np.moveaxis(pages, place, -1).reshape(-1, axes["Z"]).tolist())


def _pieces(page: PageAssignment, task: Task) -> Pieces:
    return pieces_of(page.labels(task.part(0, 0.6)), task.part(0.6, 1))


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
