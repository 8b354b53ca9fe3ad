"""Draw a cloud of points into pixels, so that showing it costs the same for any number."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.drawing import FADED, Cloud, Limits

NO_POINT = -1


class CloudPixels:
    """`size` is the width and height in device pixels. Row 0 is at the lowest y."""

    def __init__(
        self,
        clouds: Sequence[Cloud],
        limits: tuple[Limits, Limits],
        size: tuple[int, int],
        pixel_ratio: float,
        roles: Mapping[str, str],
    ) -> None:
        self.limits, self._size, self._ratio = limits, size, pixel_ratio
        self._planes = np.zeros((4, size[1], size[0]), np.float32)
        self._rows = np.full(self._planes.shape[1:], NO_POINT, np.int32)
        for cloud in clouds:
            self._add(cloud, roles)
        self._planes[3] *= 255
        self.pixels: Array = cv2.merge(list(self._planes.clip(0, 255).astype(np.uint8)))
        """(height, width, 4) bytes of red, green, blue and opacity, premultiplied."""
        del self._planes

    def row_near(self, x: float, y: float, reach: float) -> int | None:
        """The nearest point, if it lies within this many pixels."""
        (column,), (row,) = self._to_pixels(np.array([[x, y]]))
        reach *= self._ratio
        top, left = max(int(row - reach), 0), max(int(column - reach), 0)
        near = self._rows[
            top : max(int(row + reach) + 1, 0), left : max(int(column + reach) + 1, 0)
        ]
        ys, xs = np.nonzero(near != NO_POINT)
        if not len(ys):
            return None
        nearest = np.hypot(ys + top + 0.5 - row, xs + left + 0.5 - column).argmin()
        return int(near[ys[nearest], xs[nearest]])

    def _to_pixels(self, positions: Floats) -> list[Floats]:
        spans = zip(positions.T, self.limits, self._size, strict=True)
        return [(values - low) * (count / (high - low)) for values, (low, high), count in spans]

    def _add(self, cloud: Cloud, roles: Mapping[str, str]) -> None:
        (columns, rows), (width, height) = self._to_pixels(cloud.positions), self._size
        seen = np.flatnonzero((columns >= 0) & (columns < width) & (rows >= 0) & (rows < height))
        cells = rows[seen].astype(np.intp) * width + columns[seen].astype(np.intp)
        self._rows.ravel()[cells] = seen if cloud.rows is None else cloud.rows[seen]
        colors = cloud.colors[:, seen]
        if cloud.chosen is None:
            self._add_dots(cells, colors, len(seen))
        else:
            chosen = cloud.chosen[seen]
            self._add_dots(cells[~chosen], colors[:, ~chosen], len(seen), FADED)
            self._add_dots(cells[chosen], colors[:, chosen], len(seen))
        for circled, color in cloud.rings:
            own = cells[circled[seen]]
            ring = self._ring(4.2, 5.6) if len(own) < 300 else self._ring(0, 1.3)
            alpha = np.minimum(self._spread(own, None, ring), 1)
            self._lay([alpha * part for part in bytes.fromhex(roles.get(color, color)[1:])], alpha)

    def _add_dots(self, cells: Array, colors: Array, crowd: int, opacity: float = 1.0) -> None:
        """Dots shrink and thin out as the `crowd` in view grows, so that density shows."""
        if not len(cells):
            return
        room = self._rows.size / self._ratio**2 / crowd
        radius = float(np.clip(0.6 * room**0.25, 0.7, 3.4))
        ink = float(np.clip(0.55 * room**0.25, 0.3, 2.2))
        disc = self._ring(0, radius)
        count = self._spread(cells, None, disc)
        alpha = opacity * (1 - np.exp(-ink * count))
        scale = alpha / np.maximum(count, 1e-3)
        self._lay([self._spread(cells, channel, disc) * scale for channel in colors], alpha)

    def _ring(self, inner: float, outer: float) -> Array:
        inner, outer = inner * self._ratio, outer * self._ratio
        offsets = np.arange(-int(outer + 0.5), int(outer + 0.5) + 1)
        distance = np.hypot(offsets[:, None], offsets)
        hole = np.clip(inner + 0.5 - distance, 0, 1) if inner else 0
        ring: Array = (np.clip(outer + 0.5 - distance, 0, 1) - hole).astype(np.float32)
        return ring

    def _spread(self, cells: Array, values: Array | None, kernel: Array) -> Array:
        sums = np.bincount(cells, values, self._rows.size).astype(np.float32)
        image = sums.reshape(self._rows.shape)
        return cv2.filter2D(image, -1, kernel, borderType=cv2.BORDER_CONSTANT)

    def _lay(self, colors: list[Array], alpha: Array) -> None:
        self._planes *= 1 - alpha
        for plane, layer in zip(self._planes, [*colors, alpha], strict=True):
            plane += layer
