"""Segment Anything 2.1 (Ravi et al. 2024): the outline of what points or a box indicate.

A picture is encoded once, and each prompt then takes only the small decoder.
"""

from collections.abc import Mapping
from enum import IntEnum
from functools import partial
from threading import Condition
from typing import NamedTuple

import numpy as np
from cachetools import cached

from gmmstudio.encoders import weights
from gmmstudio.encoders.hiera import Hiera
from gmmstudio.encoders.transformer import (
    Affine,
    affine_in,
    attend,
    gelu,
    layer_norm,
    loaded,
    softmax,
)
from gmmstudio.support.arrays import Array
from gmmstudio.support.blas import single_threaded
from gmmstudio.support.task import Task

SIDE_UNIT = 32
"""A picture's sides are multiples of this, in pixels."""
TOKEN, CELL = 16, 4
"""In pixels: the side of one of the decoder's tokens, and of a cell of its masks."""
HEADS = 8
EPSILON, UPSCALING_EPSILON = 1e-5, 1e-6


class Role(IntEnum):
    """What a point of a prompt says."""

    OUTSIDE = 0
    INSIDE = 1
    TOP_LEFT = 2
    BOTTOM_RIGHT = 3


class Embedding(NamedTuple):
    """An encoded picture, as (rows, columns, width) arrays with an entry for each token."""

    tokens: Array
    places: Array
    """Where each token lies in the whole picture, in the form that the decoder reads."""
    halves: Array
    """The features of each token's 2 x 2 parts, side by side."""
    quarters: Array
    """Likewise for the 2 x 2 parts of those."""

    def crop(self, top: int, left: int, rows: int, columns: int) -> "Embedding":
        return Embedding(*(each[top : top + rows, left : left + columns] for each in self))


class Masks(NamedTuple):
    """Four for each prompt. The first suits a clear prompt, and the others an ambiguous one."""

    logits: Array
    """(prompts, 4, rows, columns), in cells: above 0 inside the object."""
    quality: Array
    """(prompts, 4): the network's estimate of each mask's intersection over union."""


class Attention(NamedTuple):
    """Between a few prompt tokens and many picture tokens, both as (prompts, n, width).

    The picture's projections are multiplied into the prompt's side, which halves the work.
    """

    query: Affine
    key: Affine
    value: Affine
    mix: Affine

    def within(self, placed: Array, tokens: Array) -> Array:
        width = len(self.key.bias) // HEADS
        return self.mix(attend(self.query(placed), self.key(placed), self.value(tokens), width))

    def from_picture(self, prompt: Array, placed_picture: Array, picture: Array) -> Array:
        probes = _scaled(_heads(self.query(prompt))) @ _by_head(self.key.weight)
        shares = softmax(_joined(probes) @ placed_picture.swapaxes(1, 2))
        means = (shares @ picture).reshape(probes.shape)
        values = (means @ _by_head(self.value.weight).swapaxes(1, 2)).swapaxes(1, 2)
        return self.mix(values.reshape(*prompt.shape[:2], -1) + self.value.bias)

    def to_picture(self, placed_picture: Array, placed_prompt: Array, prompt: Array) -> Array:
        keys = _scaled(_heads(self.key(placed_prompt)))
        scores = _joined(keys @ _by_head(self.query.weight)) @ placed_picture.swapaxes(1, 2)
        scores = scores.reshape(*keys.shape[:3], -1) + keys @ _by_head(self.query.bias[:, None])
        # The floor keeps clear of denormal numbers, which are slow.
        shares = np.exp(np.maximum(scores - scores.max(axis=2, keepdims=True), -30))
        shares /= shares.sum(axis=2, keepdims=True)
        values = _heads(self.value(prompt)) @ _by_head(self.mix.weight.T) + self.mix.bias / HEADS
        return np.asarray(_joined(shares).swapaxes(1, 2) @ _joined(values))


class Sam:
    def __init__(self, tensors: Mapping[str, Array]) -> None:
        self._tensors, self._hiera = tensors, Hiera(tensors)
        necks = [affine_in(tensors, f"vision_encoder.neck.convs.{3 - i}") for i in range(4)]
        # The two finest grids go through two linear layers in a row, which are one.
        self._necks = [self._affine(f"conv_s{i}").after(necks[i]) for i in (0, 1)] + necks[2:]
        self._upscalings = []
        for number in (1, 2):
            name = f"mask_decoder.upscale_conv{number}"
            filters, bias = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
            matrix = filters.transpose(2, 3, 1, 0).reshape(-1, len(filters))
            self._upscalings.append(Affine(matrix, np.tile(bias, 4)))

    @single_threaded()
    def encode(self, rgb: Array, task: Task) -> Embedding:
        """`rgb` is (h, w, 3) sRGB from 0 to 1. The network was trained at 1,024 x 1,024."""
        stages = self._hiera.stages(rgb, task)
        fine, medium, tokens, coarse = (f(x) for f, x in zip(self._necks, stages, strict=True))
        tokens += coarse.repeat(2, axis=0).repeat(2, axis=1)
        tokens += self._tensors["no_memory_embedding"]
        tokens += self._tensors["prompt_encoder.no_mask_embed.weight"]
        sides = tokens.shape[1::-1]
        places = self._placed((np.indices(sides).T + 0.5) / sides)
        return Embedding(tokens, places, _folded(medium), _folded(_folded(fine)))

    @single_threaded()
    def decode(self, pictures: list[Embedding], points: Array, roles: Array) -> Masks:
        """One prompt for each of these pictures of one size, which may be crops.

        `points` is (prompts, n, 2): x and y, as shares of the whole picture's sides.
        `roles` is (prompts, n).
        """
        rows, columns, width = pictures[0].tokens.shape
        picture, places, halves, quarters = map(np.stack, zip(*pictures, strict=True))
        prompt, picture = self._exchange(
            self._prompt_tokens(points, roles),
            picture.reshape(len(points), -1, width),
            places.reshape(len(points), -1, width),
        )
        first, second = self._upscalings
        cells = (first(picture) + halves.reshape(picture.shape)).reshape(-1, width // 4)
        cells = second(gelu(self._norm("upscale_layer_norm", cells, UPSCALING_EPSILON)))
        cells += quarters.reshape(cells.shape)
        cells = gelu(cells).reshape(len(points), -1, width // 8)
        filters = [self._mlp(f"output_hypernetworks_mlps.{i}", prompt[:, 2 + i]) for i in range(4)]
        logits = (np.stack(filters, axis=1) @ cells.swapaxes(1, 2)).reshape(
            -1, rows, columns, 2, 2, 2, 2
        )
        logits = logits.transpose(0, 1, 3, 5, 2, 4, 6).reshape(-1, 4, 4 * rows, 4 * columns)
        quality = self._mlp("iou_prediction_head", prompt[:, 1])
        return Masks(logits, (1 + np.tanh(quality / 2)) / 2)

    def _prompt_tokens(self, points: Array, roles: Array) -> Array:
        names = ("obj_score_token", "iou_token", "mask_tokens")
        outputs = np.vstack([self._tensors[f"mask_decoder.{name}.weight"] for name in names])
        given = self._placed(points) + self._tensors["prompt_encoder.point_embed.weight"][roles]
        end = self._tensors["prompt_encoder.not_a_point_embed.weight"]
        return np.stack([np.vstack([outputs, each, end]) for each in given])

    def _placed(self, points: Array) -> Array:
        """Random Fourier features of (..., 2) places."""
        frequencies = self._tensors["shared_image_embedding.positional_embedding"]
        angles = (2 * np.pi * (2 * points - 1)).astype(np.float32) @ frequencies
        return np.concatenate([np.sin(angles), np.cos(angles)], axis=-1)

    def _exchange(self, given: Array, picture: Array, places: Array) -> tuple[Array, Array]:
        """The two-way transformer, in which the prompt and the picture attend to each other."""
        prompt = given
        for index in range(2):
            at, placed = f"transformer.layers.{index}", picture + places
            norm = partial(self._norm, epsilon=EPSILON)
            own = self._attention(f"{at}.self_attn")
            prompt = (
                prompt + own.within(prompt + given, prompt) if index else own.within(given, given)
            )
            prompt = norm(f"{at}.layer_norm1", prompt)
            reading = self._attention(f"{at}.cross_attn_token_to_image")
            prompt += reading.from_picture(prompt + given, placed, picture)
            prompt = norm(f"{at}.layer_norm2", prompt)
            prompt = norm(f"{at}.layer_norm3", prompt + self._mlp(f"{at}.mlp", prompt))
            writing = self._attention(f"{at}.cross_attn_image_to_token")
            picture += writing.to_picture(placed, prompt + given, prompt)
            picture = norm(f"{at}.layer_norm4", picture)
        reading = self._attention("transformer.final_attn_token_to_image")
        prompt += reading.from_picture(prompt + given, picture + places, picture)
        return norm("transformer.layer_norm_final_attn", prompt), picture

    def _affine(self, name: str) -> Affine:
        return affine_in(self._tensors, f"mask_decoder.{name}")

    def _attention(self, name: str) -> Attention:
        return Attention(*(self._affine(f"{name}.{letter}_proj") for letter in "qkvo"))

    def _norm(self, name: str, tokens: Array, epsilon: float) -> Array:
        return layer_norm(tokens, self._affine(name), epsilon)

    def _mlp(self, name: str, tokens: Array) -> Array:
        for layer in ("proj_in", "layers.0"):
            if f"mask_decoder.{name}.{layer}.weight" in self._tensors:
                tokens = np.maximum(self._affine(f"{name}.{layer}")(tokens), 0)
        return self._affine(f"{name}.proj_out")(tokens)


@cached({}, condition=Condition())
def pretrained() -> Sam:
    """Loaded once, however many threads ask."""
    return Sam(loaded(weights.SAM))


def _folded(grid: Array) -> Array:
    """A grid of half the size, with the features of each 2 x 2 entries side by side."""
    rows, columns = len(grid) // 2, grid.shape[1] // 2
    return grid.reshape(rows, 2, columns, -1).swapaxes(1, 2).reshape(rows, columns, -1)


def _heads(tokens: Array) -> Array:
    """(prompts, n, width) as (prompts, heads, n, a head's width)."""
    return tokens.reshape(*tokens.shape[:2], HEADS, -1).swapaxes(1, 2)


def _joined(heads: Array) -> Array:
    """(prompts, heads, n, m) as (prompts, heads * n, m)."""
    return heads.reshape(len(heads), -1, heads.shape[3])


def _by_head(matrix: Array) -> Array:
    return matrix.reshape(HEADS, -1, matrix.shape[1])


def _scaled(heads: Array) -> Array:
    return np.asarray(heads * np.float32(heads.shape[3] ** -0.5))
