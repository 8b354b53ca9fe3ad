"""Read regions from a mask, or from GeoJSON in pixels, as QuPath writes it."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gmmstudio.image.io.source import ImageSource, open_image, read_errors
from gmmstudio.image.marks import MAX_REGIONS, Region
from gmmstudio.image.objects.runs import Runs
from gmmstudio.image.options import ImageOptions
from gmmstudio.image.within import region_of
from gmmstudio.support.errors import InputError

GEOJSON_SUFFIXES = (".geojson", ".json")
MAX_GEOJSON_BYTES = 200_000_000


def read_regions(path: Path, source: ImageSource) -> tuple[Region, ...]:
    is_geojson = path.suffix.lower() in GEOJSON_SUFFIXES
    with read_errors(path):
        found = _from_geojson(path, source) if is_geojson else _from_mask(path, source)
        if not (regions := tuple(region_of(name, runs) for name, runs in found if len(runs))):
            advice = "Give polygons in pixels" if is_geojson else "Make the inside other than 0"
            raise InputError(f"marks no pixel of {source.path.name}. {advice}.")
    return regions


def _check_count(count: int) -> None:
    if count > MAX_REGIONS:
        raise InputError(f"has {count:,} regions, and the limit is {MAX_REGIONS:,}.")


def _from_mask(path: Path, source: ImageSource) -> list[tuple[str, Runs]]:
    """Each value but 0 is a region, unless some are only the soft edge of another."""
    mask = open_image(path, ImageOptions())
    if mask.shape != source.shape or mask.pages > 1:
        height, width = source.shape
        raise InputError(f"must be one page of {width} x {height}, as {source.path.name} is.")
    raster = mask.page(0)
    values = raster.values
    if values.shape[2] == 3:
        values = values.astype(np.int64) @ np.array([[1 << 32], [1 << 16], [1]])
    is_inside = np.asarray(values.any(axis=2) & (raster.alpha is None or raster.alpha > 0))
    values = np.where(is_inside, values[..., 0], 0)
    corner = values[1:, 1:]
    solid = corner[(corner == values[:-1, 1:]) & (corner == values[1:, :-1]) & is_inside[1:, 1:]]
    levels = np.unique(values[is_inside])
    if len(levels) == 1 or len(np.unique(solid)) < len(levels):
        return [("Region", Runs.of(is_inside))]
    _check_count(len(levels))
    runs = Runs.of((np.searchsorted(levels, values) + 1) * is_inside)
    names = levels.tolist() if raster.values.shape[2] == 1 else range(1, len(levels) + 1)
    return [(f"Region {name:g}", runs[runs.owner == n]) for n, name in enumerate(names, 1)]


def _from_geojson(path: Path, source: ImageSource) -> list[tuple[str, Runs]]:
    if path.stat().st_size > MAX_GEOJSON_BYTES:
        raise InputError(f"is larger than {MAX_GEOJSON_BYTES // 10**6} MB. Simplify its outlines.")
    content = msgspec.json.decode(path.read_text("utf-8-sig"))
    features = content if isinstance(content, list) else content.get("features", [content])
    features = [each for each in features if _properties(each).get("objectType") not in _FOUND]
    _check_count(len(features))
    regions = []
    for number, feature in enumerate(features, 1):
        properties, geometry = _properties(feature), feature.get("geometry", feature) or {}
        group = properties.get("classification")
        name = properties.get("name") or (group.get("name") if isinstance(group, dict) else group)
        parts: dict[str, Any] = {
            "Polygon": [geometry.get("coordinates")],
            "MultiPolygon": geometry.get("coordinates"),
        }
        for rings in parts.get(geometry.get("type", "")) or ():
            runs = Runs.of_polygon(rings, source.shape)
            regions.append((" ".join(str(name or f"Region {number}").split()), runs))
    return regions


_FOUND = ("detection", "cell", "tile")  # QuPath's objects that are no annotations


def _properties(feature: Any) -> dict[str, Any]:
    return dict(feature.get("properties") or {})
