"""The files that a segmented image can be written as."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import msgspec
import numpy as np

from gmmstudio.image.assignment import ImageAssignment, PageAssignment
from gmmstudio.image.census import Census
from gmmstudio.image.features.picture import ALL
from gmmstudio.image.io.axes import volumes_of
from gmmstudio.image.io.raster import row_bands
from gmmstudio.image.io.source import ImageSource
from gmmstudio.image.io.writing import tiff_options, write_pages
from gmmstudio.image.numerics import BYTE_MAX
from gmmstudio.image.objects.finding import Objects
from gmmstudio.image.objects.shapes import polygons
from gmmstudio.image.recipe import RegionSearch
from gmmstudio.image.results.cutout import cut_out
from gmmstudio.image.results.measurements import measurements_table, objects_table
from gmmstudio.image.results.rendering import Look, palette_of, render
from gmmstudio.image.spatial.drawing import rasterize
from gmmstudio.mixture.fit_settings import MAX_COMPONENTS
from gmmstudio.model.classes import rgb_of
from gmmstudio.model.kind import Export, Labelled
from gmmstudio.model.model import Class
from gmmstudio.support.arrays import Array
from gmmstudio.support.atomic import replacing, retire
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.support.task import Task

Result = Labelled[ImageSource, ImageAssignment]


def write_mask(result: Result, path: Path, task: Task) -> None:
    _write(
        result, path, task, lambda page, task: page.labels(task), palette_of(result.model.classes)
    )


def write_overlay(result: Result, path: Path, task: Task) -> None:
    def draw(page: PageAssignment, task: Task) -> Array:
        return render(page, result.model.classes, page.picture.patch(ALL), Look(), task)

    _write(result, path, task, draw)


def write_cutout(result: Result, path: Path, task: Task, numbers: Collection[int] = ()) -> None:
    _write(result, path, task, lambda page, task: cut_out(page, task, numbers))


def write_classes(result: Result, path: Path, task: Task) -> None:
    """A black and white mask for each class, beside a table that lists them."""
    classes, rows = _classes(result), []
    stem, ending = path.stem.removesuffix(".classes"), "tif" if result.source.pages > 1 else "png"

    def mask_path(number: int) -> Path:
        return path.with_name(f"{stem}.class{number}.mask.{ending}")

    for each, step in task.each(classes):

        def draw(page: PageAssignment, task: Task, number: int = each.number) -> Array:
            return np.asarray((page.labels(task) == number) * np.uint8(BYTE_MAX))

        target = mask_path(each.number)
        _write(result, target, step, draw)
        rows.append((each.number, each.name, each.color, target.name))
    if path.exists():  # an earlier export, perhaps of more classes
        for number in set(range(1, MAX_COMPONENTS + 1)) - {each.number for each in classes}:
            retire(mask_path(number))
    Spreadsheet(("class", "name", "color", "file"), rows).write(path)


def write_probabilities(result: Result, path: Path, task: Task) -> None:
    """A float32 channel for each class. Bands go straight to their places in the file."""
    import tifffile

    source, classes = result.source, _classes(result)
    height, width = source.shape
    shape = (len(classes), height, width)
    options = tiff_options(source, result.model.recipe.options, shape, "CYX", 4)
    options["metadata"]["Channel"] = {"Name": [c.name for c in classes]}
    with replacing(path) as draft:
        start, _ = tifffile.imwrite(
            draft, dtype=np.float32, photometric="minisblack", returnoffset=True, **options
        ) or (0, 0)

        def fill(page: PageAssignment, task: Task) -> None:
            first = page.picture.page * len(classes)
            with draft.open("rb+") as file:
                for rows in row_bands(height, width):
                    task.report(rows.start / height, "Writing probabilities")
                    planes = page.probabilities(page.picture.patch(rows)).transpose(2, 0, 1)
                    for index, plane in enumerate(planes[: len(classes)], first):
                        file.seek(start + 4 * width * (index * height + rows.start))
                        file.write(plane.tobytes())

        list(result.assignment.each_page(fill, task))


def write_measurements(result: Result, path: Path, task: Task) -> None:
    measurements_table(result.model, result.assignment, task).write(path)


def write_objects_table(result: Result, path: Path, task: Task) -> None:
    objects_table(result.model, result.assignment, task).write(path)


def write_strokes(result: Result, path: Path, task: Task) -> None:
    source, marks = result.source, result.assignment.marks
    palette = palette_of(result.model.classes)

    def draw(page: int) -> Array:
        task.report(page / source.pages, "Writing strokes")
        numbers = rasterize(marks.on_page(page), source.shape, source.shape, (0, 0), source.shape)
        return numbers.astype(np.uint8) if len(palette) - 1 <= BYTE_MAX else numbers

    write_pages(path, map(draw, range(source.pages)), source, result.model.recipe.options, palette)


def write_objects(result: Result, path: Path, task: Task) -> None:
    source = result.source
    is_one_volume = len(volumes_of(source.header)) == 1

    def pages() -> Iterator[Array]:
        waiting: dict[int, tuple[Objects, Array]] = {}  # the pages of two volumes may alternate
        volumes = _with_ids(result, task)
        for page in range(source.pages):
            while page not in waiting:
                found = next(volumes)
                waiting |= dict.fromkeys(found[0].objects.pages, (found[0].objects, found[1]))
            objects, ids = waiting.pop(page)
            is_narrow = is_one_volume and ids.max(initial=0) <= np.iinfo(np.uint16).max
            dtype = np.uint16 if is_narrow else np.uint32
            runs = objects.runs.on_slice(objects.pages.index(page))
            yield runs.painted(ids[runs.owner].astype(dtype), source.shape)

    write_pages(path, pages(), source, result.model.recipe.options)


def write_outlines(result: Result, path: Path, task: Task) -> None:
    """A FeatureCollection with the members that QuPath reads, in pixels from the top left."""
    kinds = result.model.labeler.kinds
    classes = {
        each.number: {"name": each.name, "color": rgb_of(each.color).tolist()}
        for each in (kinds or result.model).classes
    }

    def features() -> Iterator[dict[str, object]]:
        for volume, (census, ids) in enumerate(_with_ids(result, task)):
            objects = census.objects
            numbers = census.kinds(task.quiet()) if kinds else objects.classes
            for z, owner, parts in polygons(objects.runs[ids[objects.runs.owner] > 0]):
                task.check()
                geometry: dict[str, object] = {"type": "MultiPolygon", "coordinates": parts}
                if len(parts) == 1:
                    geometry = {"type": "Polygon", "coordinates": parts[0]}
                if z or volume:
                    geometry["plane"] = {"c": -1, "z": z, "t": volume}
                properties = {
                    "objectType": "detection",
                    "name": str(ids[owner]),
                    "classification": classes[numbers[owner]],
                }
                yield {"type": "Feature", "geometry": geometry, "properties": properties}

    with replacing(path, durable=False) as draft, draft.open("wb") as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for index, feature in enumerate(features()):
            file.write((b",\n" if index else b"\n") + msgspec.json.encode(feature))
        file.write(b"\n]}\n")


def _with_ids(result: Result, task: Task) -> Iterator[tuple[Census, Array]]:
    """Each volume's numbers go on from the last one's, so that none looks tracked through time."""
    last = 0
    for census in result.assignment.each_volume(lambda census, _: census, task):
        yield census, census.objects.ids + last * (census.objects.ids > 0)
        last += len(census.owners)


def _classes(result: Result) -> tuple[Class, ...]:
    """A search for regions has classes to spare, after those that this file needs."""
    classes = result.model.classes
    if not isinstance(result.model.labeler, RegionSearch):
        return classes
    shares = result.assignment.shares
    return classes[: max((i + 1 for i, c in enumerate(classes) if shares[c.number]), default=1)]


def _write(
    result: Result,
    path: Path,
    task: Task,
    draw: Callable[[PageAssignment, Task], Array],
    palette: Array | None = None,
) -> None:
    pages = result.assignment.each_page(draw, task)
    write_pages(path, pages, result.source, result.model.recipe.options, palette)


def _png_or_tiff(word: str, *, numbered: bool = False) -> Callable[[Result], str]:
    """A PNG holds one page, and its palette only so many class numbers."""

    def suffix(result: Result) -> str:
        many = numbered and max(c.number for c in result.model.classes) > BYTE_MAX
        return f".{word}.tif" if many or result.source.pages > 1 else f".{word}.png"

    return suffix


EXPORTS = (
    Export("mask", "Mask (PNG)", _png_or_tiff("mask", numbered=True), write_mask),
    Export("labels", "Labels (TIFF)", lambda _: ".mask.tif", write_mask),
    Export("cutout", "Cut-out with transparency (PNG)", _png_or_tiff("cutout"), write_cutout),
    Export("overlay", "Overlay (PNG)", _png_or_tiff("overlay"), write_overlay),
    Export("classes", "A mask for each class", lambda _: ".classes.csv", write_classes),
    Export(
        "probabilities", "Probabilities (TIFF)", lambda _: ".probabilities.tif", write_probabilities
    ),
    Export("measurements", "Measurements (CSV)", lambda _: ".measurements.csv", write_measurements),
    Export(
        "objects-table",
        "Table of objects (CSV)",
        lambda _: ".objects.csv",
        write_objects_table,
        joined="objects.csv",
    ),
    Export("objects", "Numbered objects (TIFF)", lambda _: ".objects.tif", write_objects),
    Export("outlines", "Outlines (GeoJSON)", lambda _: ".outlines.geojson", write_outlines),
    Export("strokes", "Strokes (PNG)", _png_or_tiff("strokes", numbered=True), write_strokes),
)
