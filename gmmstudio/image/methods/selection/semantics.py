"""What learned features say of a picture's superpixels: which of them are parts of one thing."""

from dataclasses import dataclass

import numpy as np

from gmmstudio.image.features.patch_embeddings import patches_of
from gmmstudio.image.features.picture import Picture
from gmmstudio.image.features.working_grid import scatter
from gmmstudio.image.methods.selection.graph import Graph
from gmmstudio.image.spatial.smoothing import lengths
from gmmstudio.support.arrays import Array, principal_axes
from gmmstudio.support.task import Task

COMPONENTS = 8
ANCHOR_STRIDE = 7
TEMPERATURE = 0.08
"""The fall in cosine at which a step from one patch to another is e times less likely."""
DIFFUSION_STEPS, DIFFUSION_AXES = 20, 24


@dataclass(frozen=True, eq=False)
class Semantics:
    """A row for each node. `parts` and `wholes` have a total variance of 1."""

    patches: Array
    """The encoder's unit vectors."""
    parts: Array
    """Their principal components, in which an ear differs from a paw."""
    wholes: Array
    """Where a long walk among similar patches leads, which is the same from an ear and a paw."""


def semantics_of(picture: Picture, graph: Graph, task: Task) -> Semantics:
    def make() -> Semantics:
        patches = _interpolated(patches_of(picture, task), graph.places)
        patches /= lengths(patches)[:, None]
        centered = patches - patches.mean(axis=0)
        parts = centered @ principal_axes(scatter(centered))[1][:, :COMPONENTS]
        return Semantics(patches, _standardized(parts), _standardized(_diffused(patches)))

    return picture.memo(("semantics", graph), make)


def _interpolated(patches: Array, places: Array) -> Array:
    last = np.subtract(patches.shape[:2], 1)
    cells = (places * patches.shape[:2] - 0.5).clip(0, last)
    low, high = cells.astype(np.intp), np.ceil(cells).astype(np.intp)
    down, across = (cells - low).astype(np.float32).T[..., None]
    upper, lower = (
        patches[rows, low[:, 1]] * (1 - across) + patches[rows, high[:, 1]] * across
        for rows in (low[:, 0], high[:, 0])
    )
    return np.asarray(upper * (1 - down) + lower * down)


def _diffused(patches: Array) -> Array:
    """A diffusion map (Coifman and Lafon, 2006), whose walk goes through a sample of the nodes."""
    cosines = patches @ patches[::ANCHOR_STRIDE].T
    steps = np.exp((cosines - cosines.max(axis=1, keepdims=True)) / TEMPERATURE, dtype=np.float64)
    steps /= steps.sum(axis=1, keepdims=True)
    steps /= np.sqrt(steps.sum(axis=0))
    rates, axes = principal_axes(steps.T @ steps)
    ends = steps @ (axes * rates**DIFFUSION_STEPS)[:, :DIFFUSION_AXES]
    return np.asarray(ends / lengths(ends)[:, None])


def _standardized(values: Array) -> Array:
    return np.asarray((values - values.mean(axis=0)) / np.sqrt(values.var(axis=0).sum() + 1e-12))
