"""What a TIFF's OME, ImageJ and GeoTIFF metadata say of its pixels and channels."""

import math
import re
from contextlib import suppress
from html import unescape
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

from gmmstudio.image.io.raster import PixelSize
from gmmstudio.image.options import METERS, LengthUnit

# A resolution tag for coarser pixels than this is a print setting, such as 300 dpi.
_FINEST_PRINT_METERS = 10e-6
_METERS_IN_TAG_UNIT = {2: 0.0254, 3: 0.01}
_SPELLINGS = {
    "pm|picomet(er|re)s?": 1e-12,
    "å|a|\\\\u00c5|\\\\u212b|[aå]ngstr[oö]ms?": 1e-10,
    "nm|nanomet(er|re)s?": 1e-9,
    "[uμ]m|\\\\u00b5m|microns?|micromet(er|re)s?": 1e-6,
    "mm|millimet(er|re)s?": 1e-3,
    "cm|centimet(er|re)s?": 1e-2,
    "in|inch(es)?": 0.0254,
    "m|met(er|re)s?": 1.0,
    "km|kilomet(er|re)s?": 1e3,
}
# Pixel scale, tie points, transformation, and the three tags of the coordinate system.
_GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737)
_IMAGEJ_UNCALIBRATED, _IMAGEJ_POLYNOMIALS = 20, range(4)


def ome_images(text: str) -> list[Element]:
    """The `Pixels` element of each series."""
    with suppress(ParseError):
        return fromstring(text).findall("{*}Image/{*}Pixels")
    return []


def pixel_size(frame: Any, ome: Element | None) -> PixelSize | None:
    """None unless both sides are lengths: a kymograph's height is a time."""
    imagej = frame.parent.imagej_metadata or {}
    sides: list[tuple[Any, object]]
    if ome is not None and "PhysicalSizeX" in ome.attrib:
        axes = ("X", "Y" if "PhysicalSizeY" in ome.attrib else "X", "Z")
        sides = [(ome.get(f"PhysicalSize{a}"), ome.get(f"PhysicalSize{a}Unit", "µm")) for a in axes]
    elif not all(frame.resolution):
        return None
    elif unit := imagej.get("unit"):
        # ImageJ leaves out a spacing of 1.
        steps = (*(1 / count for count in frame.resolution), imagej.get("spacing", 1))
        units = (unit, imagej.get("yunit", unit), imagej.get("zunit", unit))
        sides = list(zip(steps, units, strict=True))[: 3 if imagej.get("slices", 1) > 1 else 2]
    else:
        meters = _METERS_IN_TAG_UNIT.get(frame.resolutionunit, math.inf)
        if meters / frame.resolution[0] > _FINEST_PRINT_METERS:
            return None
        sides = [(1e6 * meters / count, "µm") for count in frame.resolution]
    x, y, z, *_ = (*(_meters(*side) for side in sides), None)
    if x is None or y is None:
        return None
    own = _meters(1, sides[0][1]) or 1.0
    nearest: LengthUnit = min(METERS, key=lambda name: abs(math.log(METERS[name] / own)))
    return PixelSize(x, y, "m", z).in_unit(nearest)


def _meters(size: Any, unit: object) -> float | None:
    name = str(unit).strip().casefold()
    factor = next((f for pattern, f in _SPELLINGS.items() if re.fullmatch(pattern, name)), 0)
    with suppress(TypeError, ValueError):
        if 0 < (meters := abs(float(size)) * factor) < math.inf:
            return meters
    return None


def channel_names(frame: Any, ome: Element | None, count: int) -> tuple[str, ...]:
    """Empty unless the file gives each channel a name of its own."""
    if ome is not None:
        names = [channel.get("Name", "") for channel in ome.findall("{*}Channel")]
    elif labels := (frame.parent.imagej_metadata or {}).get("Labels"):
        # They are of planes, and name channels only if every slice repeats them.
        repeats = isinstance(labels, list) and labels[count:] == labels[:-count]
        names = labels[:count] if repeats and count > 1 else []
    else:
        bands = frame.tags.valueof("GDAL_METADATA", "")
        names = [unescape(name) for name in re.findall(r'role="description">([^<]*)', bands)]
    names = [" ".join(str(name).split()) for name in names]
    return tuple(names) if len(set(names) - {""}) == len(names) == count else ()


def channel_colors(frame: Any, ome: Element | None, count: int) -> tuple[str, ...]:
    """Empty unless the file gives each channel a color of its own."""
    colors = []
    with suppress(KeyError, ValueError, IndexError):
        if ome is not None:  # signed 32-bit RGBA
            codes = (int(each.attrib["Color"]) for each in ome.findall("{*}Channel"))
            colors = [f"#{code >> 8 & 0xFFFFFF:06x}" for code in codes]
        else:
            tables = (frame.parent.imagej_metadata or {})["LUTs"]
            colors = ["#" + table[:, -1].tobytes().hex() for table in tables]
    return tuple(colors) if len(set(colors) - {"#000000"}) == len(colors) == count else ()


def calibration(frame: Any) -> tuple[float, ...] | None:
    """ImageJ's polynomial from stored to measured values; None if its function is another."""
    imagej = frame.parent.imagej_metadata or {}
    function = imagej.get("cf", _IMAGEJ_UNCALIBRATED)
    if function in _IMAGEJ_POLYNOMIALS:
        return tuple(float(imagej.get(f"c{power}", 0)) for power in range(int(function) + 2))
    return () if function == _IMAGEJ_UNCALIBRATED else None


def geo_tags(frame: Any) -> tuple[tuple[Any, ...], ...]:
    """As the `extratags` of `tifffile.imwrite`."""
    tags = (frame.tags[code] for code in _GEO_TAGS if code in frame.tags)
    return tuple((tag.code, tag.dtype, tag.count, tag.value, True) for tag in tags)
