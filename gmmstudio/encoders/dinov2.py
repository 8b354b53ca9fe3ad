"""DINOv2 with registers (Oquab et al. 2023, Darcet et al. 2023): a vector for each patch."""

from collections.abc import Mapping
from functools import partial
from threading import Condition

import numpy as np
from cachetools import cached
from PIL import Image

from gmmstudio.encoders import weights
from gmmstudio.encoders.transformer import (
    Block,
    affine_in,
    layer_norm,
    loaded,
    standardized,
    through,
)
from gmmstudio.support.arrays import Array
from gmmstudio.support.task import Task

PATCH = 14
"""A patch's side in pixels."""
EPSILON = 1e-6


class Dinov2:
    def __init__(self, tensors: Mapping[str, Array]) -> None:
        affine = partial(affine_in, tensors)

        def block(at: str) -> Block:
            first, second = (tensors[f"{at}.layer_scale{n}.lambda1"] for n in (1, 2))
            return Block(
                attention_norm=affine(f"{at}.norm1"),
                query=affine(f"{at}.attention.attention.query"),
                key=affine(f"{at}.attention.attention.key"),
                value=affine(f"{at}.attention.attention.value"),
                mix=affine(f"{at}.attention.output.dense").scaled(first),
                mlp_norm=affine(f"{at}.norm2"),
                expand=affine(f"{at}.mlp.fc1"),
                contract=affine(f"{at}.mlp.fc2").scaled(second),
                epsilon=EPSILON,
            )

        depth = sum(name.endswith("norm1.weight") for name in tensors)
        self._blocks = [block(f"encoder.layer.{index}") for index in range(depth)]
        self._norm = affine("layernorm")
        self._embed = affine("embeddings.patch_embeddings.projection")
        positions = tensors["embeddings.position_embeddings"][0]
        side = round(np.sqrt(len(positions) - 1))
        self._positions = positions[1:].reshape(side, side, -1)
        summary = tensors["embeddings.cls_token"][0] + positions[:1]
        self._leading = np.vstack([summary, tensors["embeddings.register_tokens"][0]])

    def encode(self, rgb: Array, task: Task) -> Array:
        """(rows, columns, width), from the last layer.

        `rgb` is (rows * PATCH, columns * PATCH, 3) sRGB from 0 to 1.
        """
        rows, columns = rgb.shape[0] // PATCH, rgb.shape[1] // PATCH
        patches = standardized(rgb).reshape(rows, PATCH, columns, PATCH, 3)
        tokens = self._embed(patches.transpose(0, 2, 4, 1, 3).reshape(rows * columns, -1))
        side = len(self._positions)
        down = np.tensordot(_bicubic(side, rows), self._positions, 1)
        tokens += (_bicubic(side, columns) @ down).reshape(tokens.shape)
        tokens = np.vstack([self._leading, tokens], dtype=np.float32)
        for outputs in through(self._blocks, tokens, task, "Looking at the picture"):
            tokens = outputs[len(self._leading) :]
        return layer_norm(tokens, self._norm, EPSILON).reshape(rows, columns, -1)


@cached({}, condition=Condition())
def pretrained() -> Dinov2:
    """Loaded once, however many threads ask."""
    return Dinov2(loaded(weights.DINOV2))


def _bicubic(old: int, new: int) -> Array:
    """The (new, old) matrix of antialiased bicubic resampling, as in the network's training."""
    identity = Image.fromarray(np.eye(old, dtype=np.float32))
    return np.asarray(identity.resize((old, new), Image.Resampling.BICUBIC))
