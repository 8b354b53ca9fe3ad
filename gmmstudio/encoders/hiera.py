"""SAM 2's image encoder: Hiera (Ryali et al. 2023), a transformer whose grid halves three times."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gmmstudio.encoders.transformer import (
    Affine,
    Block,
    affine_in,
    apply_block,
    attend,
    layer_norm,
    standardized,
)
from gmmstudio.support.arrays import Array
from gmmstudio.support.blas import single_threaded
from gmmstudio.support.parallel import parallel_map
from gmmstudio.support.task import Task

WINDOWS = (8, 8, 4, 4, 14, 0, 14, 0, 14, 0, 14, 7)
"""For each block of the tiny network, the side of the squares within which tokens attend to each
other. With 0, they attend to the whole picture."""
STRIDE = 4
"""In pixels, of the first grid."""
EPSILON = 1e-6


class Layer(NamedTuple):
    block: Block
    window: int
    shortcut: Affine | None
    """In the first layer of a stage, which halves the grid and doubles the width."""


class Hiera:
    def __init__(self, tensors: Mapping[str, Array]) -> None:
        affine, root = partial(affine_in, tensors), "vision_encoder.backbone"
        self._embed = affine(f"{root}.patch_embed.projection")
        self._positions = tensors[f"{root}.pos_embed"][0]
        self._window_positions = tensors[f"{root}.pos_embed_window"][0]
        self._layers = []
        for index, window in enumerate(WINDOWS):
            at = f"{root}.blocks.{index}"
            thirds = (np.split(each, 3) for each in affine(f"{at}.attn.qkv"))
            query, key, value = map(Affine, *thirds)
            block = Block(
                attention_norm=affine(f"{at}.layer_norm1"),
                query=query,
                key=key,
                value=value,
                mix=affine(f"{at}.attn.proj"),
                mlp_norm=affine(f"{at}.layer_norm2"),
                expand=affine(f"{at}.mlp.proj_in"),
                contract=affine(f"{at}.mlp.proj_out"),
                epsilon=EPSILON,
                head_width=len(self._embed.bias),
            )
            shortcut = affine(f"{at}.proj") if f"{at}.proj.weight" in tensors else None
            self._layers.append(Layer(block, window, shortcut))

    @single_threaded()
    def stages(self, rgb: Array, task: Task) -> list[Array]:
        """Four (rows, columns, width) grids, with a token for each 4, 8, 16 and 32 pixels."""
        grid, stages = self._tokens(rgb), []
        for layer in task.tracked(self._layers, "Looking for outlines"):
            if layer.shortcut:
                stages.append(grid)
            if layer.window:
                bands = np.split(grid, range(layer.window, len(grid), layer.window))
                grid = np.concatenate(parallel_map(partial(_apply_in_windows, layer), bands))
            else:
                grid = apply_block(layer.block, grid.reshape(-1, grid.shape[2])).reshape(grid.shape)
        return [*stages, grid]

    def _tokens(self, rgb: Array) -> Array:
        padded = np.pad(standardized(rgb), ((3, 3), (3, 3), (0, 0)))
        patches = sliding_window_view(padded, (7, 7), (0, 1))[::STRIDE, ::STRIDE]
        rows, columns = patches.shape[:2]
        side = self._window_positions.shape[1]
        positions = np.tile(self._window_positions, (1, rows // side, columns // side))
        for plane, coarse in zip(positions, self._positions, strict=True):
            plane += cv2.resize(coarse, (columns, rows), interpolation=cv2.INTER_CUBIC)
        tokens = self._embed(patches.reshape(rows, columns, -1))
        tokens += positions.transpose(1, 2, 0)
        return tokens


def _apply_in_windows(layer: Layer, band: Array) -> Array:
    """A block on one row of windows."""
    block, side, shortcut = layer
    normed = layer_norm(band, block.attention_norm, block.epsilon)
    # The network pads the normed tokens with zeros, of which a projection leaves its bias.
    keys, values = (_windows(f(normed), side, f.bias) for f in (block.key, block.value))
    queries = block.query(normed)
    if shortcut:
        band, queries, side = _max_pooled(shortcut(normed)), _max_pooled(queries), side // 2
    rows, columns, width = band.shape
    attended = attend(_windows(queries, side, 0, rows), keys, values, block.head_width)
    attended = attended.reshape(-1, rows, side, width).swapaxes(0, 1).reshape(rows, -1, width)
    return block.feed_forward(band + block.mix(attended[:, :columns]))


def _windows(band: Array, side: int, padding: Array | float, rows: int = 0) -> Array:
    """(windows, rows * side, width), with as many rows as columns unless they are given."""
    rows, count, width = rows or side, -(-band.shape[1] // side), band.shape[2]
    if band.shape[:2] != (rows, count * side):
        band, inner = np.full((rows, count * side, width), padding, np.float32), band
        band[: len(inner), : inner.shape[1]] = inner
    return band.reshape(rows, count, side, width).swapaxes(0, 1).reshape(count, -1, width)


def _max_pooled(grid: Array) -> Array:
    rows = np.maximum(grid[::2], grid[1::2])
    return np.asarray(np.maximum(rows[:, ::2], rows[:, 1::2]))
