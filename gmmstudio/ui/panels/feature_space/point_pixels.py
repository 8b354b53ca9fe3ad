"""Draw points and contours into pixels, so that showing them costs the same for any number."""

from dataclasses import dataclass

import cv2
import numpy as np

from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.scoring import log_density
from gmmstudio.model.classes import rgb_of
from gmmstudio.support.arrays import Array, Floats

CONTOUR_SHARES = (0.25, 0.5, 0.75, 0.95)
"""Each contour holds this much of the mixture."""
CONTOUR_COARSENESS = 3  # pixels between the places where the density is computed
CONTOUR_OPACITY = 0.4
ANOMALY_COLOR = "#eb1e4b"
FADED = 0.22  # the opacity of points outside the selected classes


@dataclass(frozen=True)
class Viewport:
    left: float
    right: float
    bottom: float
    top: float
    width: int
    height: int
    """In device pixels. Row 0 is at the bottom."""
    pixel_ratio: float

    def cells(self, positions: Floats) -> tuple[Array, Array]:
        """Which points are in view, and the flat index of the pixel that each falls in."""
        columns = (positions[:, 0] - self.left) * (self.width / (self.right - self.left))
        rows = (positions[:, 1] - self.bottom) * (self.height / (self.top - self.bottom))
        inside = (columns >= 0) & (columns < self.width) & (rows >= 0) & (rows < self.height)
        seen = np.flatnonzero(inside)
        return seen, rows[seen].astype(np.intp) * self.width + columns[seen].astype(np.intp)


class Layers:
    """Premultiplied red, green, blue and opacity, on which layers are laid."""

    def __init__(self, view: Viewport) -> None:
        self._view = view
        self._shape = (view.height, view.width)
        self._planes = np.zeros((4, *self._shape), np.float32)

    def add_dots(self, cells: Array, colors: Array, crowd: int, opacity: float = 1.0) -> None:
        """Dots shrink and thin out as the `crowd` in view grows, so that density shows."""
        if not len(cells):
            return
        room = self._planes[0].size / self._view.pixel_ratio**2 / max(crowd, 1)
        radius = float(np.clip(0.6 * room**0.25, 0.7, 3.4))
        ink = float(np.clip(0.55 * room**0.25, 0.3, 2.2))
        disc = self._ring(0, radius)
        count = self._spread(cells, None, disc)
        alpha = opacity * (1 - np.exp(-ink * count))
        scale = alpha / np.maximum(count, 1e-3)
        self._lay([self._spread(cells, channel, disc) * scale for channel in colors], alpha)

    def add_rings(self, cells: Array, color: str = ANOMALY_COLOR) -> None:
        ring = self._ring(4.2, 5.6) if len(cells) < 300 else self._ring(0, 1.3)
        alpha = np.minimum(self._spread(cells, None, ring), 1)
        self._lay([alpha * float(channel) for channel in rgb_of(color)], alpha)

    def add_contours(self, mixture: Mixture, color: Array) -> None:
        view = self._view
        step = CONTOUR_COARSENESS * view.pixel_ratio
        across, up = (
            np.arange(n) / n + 0.5 / n for n in np.ceil(np.array(self._shape[::-1]) / step)
        )
        xs, ys = np.meshgrid(
            view.left + across * (view.right - view.left),
            view.bottom + up * (view.top - view.bottom),
        )
        coarse = log_density(mixture, np.column_stack([xs.ravel(), ys.ravel()])).reshape(xs.shape)
        drawn = log_density(mixture, mixture.sample(4000, np.random.default_rng(0))[0])
        levels = np.quantile(drawn, 1 - np.array(CONTOUR_SHARES)).astype(np.float32)
        coarse = np.maximum(coarse, levels.min() - 20).astype(np.float32)
        height = cv2.resize(coarse, self._shape[::-1], interpolation=cv2.INTER_LINEAR)
        slope = np.hypot(*np.gradient(height)) + np.float32(1e-9)
        pixels_away = np.min([np.abs(height - level) for level in levels], axis=0) / slope
        alpha = CONTOUR_OPACITY * np.clip(0.5 + view.pixel_ratio / 2 - pixels_away, 0, 1)
        self._lay([alpha * float(channel) for channel in color], alpha)

    def pixels(self) -> Array:
        """(height, width, 4) bytes, premultiplied."""
        self._planes[3] *= 255
        return np.ascontiguousarray(np.moveaxis(self._planes.clip(0, 255).astype(np.uint8), 0, -1))

    def _ring(self, inner: float, outer: float) -> Array:
        inner, outer = inner * self._view.pixel_ratio, outer * self._view.pixel_ratio
        offsets = np.arange(-int(outer + 0.5), int(outer + 0.5) + 1)
        distance = np.hypot(offsets[:, None], offsets)
        hole = np.clip(inner + 0.5 - distance, 0, 1) if inner else 0
        ring: Array = (np.clip(outer + 0.5 - distance, 0, 1) - hole).astype(np.float32)
        return ring

    def _spread(self, cells: Array, values: Array | None, kernel: Array) -> Array:
        sums = np.bincount(cells, values, self._planes[0].size).astype(np.float32)
        return cv2.filter2D(sums.reshape(self._shape), -1, kernel, borderType=cv2.BORDER_CONSTANT)

    def _lay(self, colors: list[Array], alpha: Array) -> None:
        self._planes *= 1 - alpha
        for plane, layer in zip(self._planes, [*colors, alpha], strict=True):
            plane += layer
