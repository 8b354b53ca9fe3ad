"""Turn a click or a drawn line into an edit of the objects on show."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from gmmstudio.image.io.raster import slice_step
from gmmstudio.image.io.source import ImageSource
from gmmstudio.image.marks import Edit, Example
from gmmstudio.image.objects.edits import innermost
from gmmstudio.image.objects.finding import Objects
from gmmstudio.image.objects.runs import Runs
from gmmstudio.support.arrays import Array
from gmmstudio.support.errors import InputError

Point = tuple[float, float]
"""x and y, where the first pixel spans 0 to 1."""

USUAL_RADIUS = 16  # pixels, while there is no object to go by
REACH = 3  # a clicked object is looked for within so many usual radii


@dataclass(frozen=True)
class Gestures:
    """Each method raises `InputError` with a hint if the gesture does nothing."""

    objects: Objects
    source: ImageSource
    page: int

    def owner_at(self, point: Point) -> int | None:
        """The counted object there."""
        x, y = np.floor(point).astype(int)
        owner = int(self.objects.owners_on(self.page, np.array([y]), np.array([x])).item())
        return owner if min(x, y, owner) >= 0 and self.objects.ids[owner] else None

    def delete(self, place: Point | int) -> Edit:
        """A place is a point, or the owner that was chosen earlier."""
        owner = self._needed(place)
        return self._edit(self._runs_of(owner), 0, owner)

    def join(self, one: Point | int, other: Point) -> Edit:
        owners = self._needed(one), self._needed(other)
        if owners[0] == owners[1]:
            raise InputError("That is one object already. Drag from it to another.")
        return self._edit(self._runs_of(*owners), 1, owners[0])

    def example(self, point: Point, kind: int) -> Example:
        """At the object's middle, which stays inside it when a refit moves its outline."""
        z, y, x = innermost(self._runs_of(self._needed(point)))[1].tolist()
        return Example(kind, x, y, self.objects.pages[z])

    def cut(self, line: Sequence[Point]) -> Edit:
        """Of the objects that the line divides, that nearest its middle, in all its slices."""
        points = np.floor(_densely(line)).astype(int)
        from_middle = points[np.argsort(abs(np.arange(len(points)) - len(points) / 2))]
        runs = self.objects.runs.on_slice(self.objects.pages.index(self.page))
        crossed = runs.owners_of(from_middle[:, 1], from_middle[:, 0])
        for owner in dict.fromkeys(crossed[crossed >= 0].tolist()):
            if self.objects.ids[owner] and (parts := _parted(self._runs_of(owner), points)):
                return self._edit(parts, parts.owner, owner)
        raise InputError("Draw the line right across an object.")

    def outline(self, points: Sequence[Point], number: int) -> Edit:
        """On this page alone. Neighbors keep their pixels; one that it mostly shares does not."""
        area = Runs.of_polygon([points], self.source.shape).moved(self._z, 0, 0)
        pieces, owners = area.divided_by(self.objects.runs[self.objects.runs.in_rows_of(area)])
        runs, count = self.objects.runs, len(self.objects)
        shared = np.bincount(owners[owners >= 0], pieces.lengths[owners >= 0], count)
        smaller = np.minimum(runs.sizes(count), area.lengths.sum())
        is_free = np.append((self.objects.ids == 0) | (2 * shared > smaller), False)
        if not is_free[owners].any():
            raise InputError("Draw around an object that is missing.")
        return Edit(self._table(pieces[is_free[owners]], 1), number)

    def add(self, point: Point, number: int) -> Edit:
        """What is nearer to the clicked color than to that of the ground around it.

        Where that finds no edge, it is a ball of the usual size.
        """
        if not (0 <= point[0] < self.source.shape[1] and 0 <= point[1] < self.source.shape[0]):
            raise InputError("Click within the picture.")
        if self.owner_at(point) is not None:
            raise InputError("There is an object here. To give it another outline, draw around it.")
        radius, z_step = self._usual_radius(), slice_step(self.source.pixel_size)
        center, steps = np.array([self._z, int(point[1]), int(point[0])]), np.array([z_step, 1, 1])
        reach = (REACH * radius / steps).astype(int)
        size = (len(self.objects.pages), *self.source.shape)
        corner, end = np.maximum(center - reach, 0), np.minimum(center + reach + 1, size)
        rows, columns = (np.arange(corner[axis], end[axis]) for axis in (1, 2))
        pages, ids = self.objects.pages[corner[0] : end[0]], np.append(self.objects.ids, 1)
        is_free = np.stack([ids[self.objects.owners_on(p, rows, columns)] == 0 for p in pages])
        values = np.stack([self.source.page(p).values[rows[:, None], columns] for p in pages])
        seed = tuple(center - corner)
        if not is_free[seed]:
            raise InputError("That pixel has no value, or lies outside the regions.")
        mask = _grown(ndimage.gaussian_filter(values, (0, 1, 1, 0), output=float), is_free, seed)
        if mask is None:
            offsets = (np.moveaxis(np.indices(is_free.shape), 0, -1) - seed) * steps
            mask = is_free & (np.linalg.norm(offsets, axis=-1) <= radius)
        return Edit(self._table(Runs.of_volume(mask).moved(*corner), 1), number)

    @property
    def _z(self) -> int:
        return self.objects.pages.index(self.page)

    def _usual_radius(self) -> float:
        runs = self.objects.runs.on_slice(self._z)
        areas = runs.sizes(len(self.objects))[self.objects.ids > 0]
        return (
            float(np.sqrt(np.median(areas[areas > 0]) / np.pi)) + 1 if areas.any() else USUAL_RADIUS
        )

    def _needed(self, place: Point | int) -> int:
        owner = place if isinstance(place, int) else self.owner_at(place)
        if owner is None or not self.objects.ids[owner : owner + 1].any():
            raise InputError("There is no counted object there.")
        return owner

    def _runs_of(self, *owners: int) -> Runs:
        return self.objects.runs[np.isin(self.objects.runs.owner, owners)]

    def _edit(self, runs: Runs, parts: Array | int, owner: int) -> Edit:
        return Edit(self._table(runs, parts), int(self.objects.classes[owner]))

    def _table(self, runs: Runs, parts: Array | int) -> Array:
        runs = runs.owned_by(np.broadcast_to(parts, len(runs))).merged()
        return np.stack([np.take(self.objects.pages, runs.z), *runs.fields[1:]], 1, dtype=np.int32)


def _densely(line: Sequence[Point]) -> Array:
    """Points along the line, half a pixel apart."""
    corners = np.array(line, float)
    along = np.append(0, np.hypot(*np.diff(corners, axis=0).T).cumsum())
    places = np.append(np.arange(0, along[-1], 0.5), along[-1])
    return np.column_stack([np.interp(places, along, values) for values in corners.T])


def _parted(runs: Runs, line: Array) -> Runs | None:
    """The object with parts from 1 as owners. The line's own pixels go to the nearest part."""
    mask, corner = runs.boxed()
    shadow = np.asarray(mask.any(axis=0))
    open_area = shadow.astype(np.uint8)
    cv2.polylines(open_area, [(line - corner[:0:-1]).astype(np.int32)], False, (0,))
    parts, count = ndimage.label(open_area)
    sizes = np.bincount(parts.ravel())[1:]
    if count <= ndimage.label(shadow)[1]:
        return None
    # Two parts: a ragged edge leaves crumbs beside the line.
    parts[~np.isin(parts, np.argsort(sizes)[-2:] + 1)] = 0
    nearest = ndimage.distance_transform_edt(
        parts == 0, return_distances=False, return_indices=True
    )
    return Runs.of_volume(parts[tuple(nearest)] * mask).moved(*corner)


def _grown(values: Array, is_free: Array, seed: tuple[int, ...]) -> Array | None:
    """None if it runs on to the sides of the box, as the ground does."""
    ground = np.median(values[is_free], axis=0)
    contrast = values[seed] - ground
    is_like = (values - ground) @ contrast > contrast @ contrast / 2
    pieces = ndimage.label(is_like & is_free)[0]
    piece = np.stack([ndimage.binary_fill_holes(each) for each in pieces == pieces[seed]]) & is_free
    spans = piece.any(axis=(0, 2)).all() or piece.any(axis=(0, 1)).all()
    noise = np.median(np.linalg.norm(values[is_free] - ground, axis=-1))
    return None if spans or np.linalg.norm(contrast) <= 4 * noise else np.asarray(piece)
