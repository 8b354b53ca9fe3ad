"""The pre-norm transformer block that DINOv2, Whisper and SAM share, in float32 on NumPy's BLAS."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gmmstudio.encoders.weights import Weights
from gmmstudio.support.arrays import Array
from gmmstudio.support.blas import single_threaded
from gmmstudio.support.jit import compiled
from gmmstudio.support.parallel import parallel_map
from gmmstudio.support.task import Task

TOKENS_AT_ONCE = 320
"""At most, for one thread. It does not depend on the number of cores, so neither do results."""

# ImageNet's red, green and blue, by which the image networks' inputs were standardized.
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_LOG2_E = np.float32(np.log2(np.e))
# The series of 2^x, highest power first: ln(2)^n / n!. From -1/2 to 1/2 it is exact in float32.
_EXP2 = tuple(np.float32(np.log(2) ** n / np.prod(range(1, n + 1))) for n in range(6, -1, -1))
_LEAST_EXPONENT = np.float32(-60)  # far from the denormal numbers, which are slow
# Abramowitz and Stegun 7.1.28: erf(x) = 1 - p(x)^-16 within 3e-7. Highest power first.
_ERF_TERMS = (4.30638e-5, 2.765672e-4, 1.520143e-4, 9.2705272e-3, 0.0422820123, 0.0705230784, 1)
_ERF = tuple(map(np.float32, _ERF_TERMS))


class Affine(NamedTuple):
    """A weight and a bias: (outputs, inputs) for a linear layer, (width,) for a norm."""

    weight: Array
    bias: Array

    def __call__(self, tokens: Array) -> Array:
        outputs: Array = tokens.reshape(-1, tokens.shape[-1]) @ self.weight.T
        outputs += self.bias
        return outputs.reshape(*tokens.shape[:-1], -1)

    def after(self, first: "Affine") -> "Affine":
        """The linear layer that does both."""
        return Affine(self.weight @ first.weight, self(first.bias))

    def scaled(self, gains: Array) -> "Affine":
        """The linear layer whose outputs are multiplied by `gains`."""
        return Affine(self.weight * gains[:, None], self.bias * gains)


class Block(NamedTuple):
    attention_norm: Affine
    query: Affine
    key: Affine
    value: Affine
    mix: Affine
    mlp_norm: Affine
    expand: Affine
    contract: Affine
    epsilon: float
    head_width: int = 64

    def feed_forward(self, tokens: Array) -> Array:
        normed = layer_norm(tokens, self.mlp_norm, self.epsilon).reshape(-1, tokens.shape[-1])
        return np.asarray(tokens + self.contract(gelu(self.expand(normed))).reshape(tokens.shape))


def affine_in(tensors: Mapping[str, Array], name: str) -> Affine:
    """A convolution's filters are flattened, to be applied to flattened patches."""
    weight = tensors[f"{name}.weight"]
    bias = tensors.get(f"{name}.bias", np.zeros(len(weight), np.float32))
    return Affine(weight.reshape(len(weight), -1) if weight.ndim > 2 else weight, bias)


def standardized(rgb: Array) -> Array:
    return np.asarray((rgb - _MEAN) / _DEVIATION, np.float32)


def loaded(weights: Weights, prefix: str = "") -> dict[str, Array]:
    """The file is checked and read while numba starts up, which takes about as long."""
    tensors: dict[str, Array] = {}
    ones = np.ones((1, 1), np.float32)
    steps: list[Callable[[], object]] = [
        lambda: tensors.update(weights.load(prefix)),
        lambda: gelu(ones),
    ]
    parallel_map(operator.call, steps)
    return tensors


def through(blocks: Sequence[Block], tokens: Array, task: Task, message: str) -> Iterator[Array]:
    """The (n, width) tokens after each block in turn."""
    for block in task.tracked(blocks, message):
        tokens = apply_block(block, tokens)
        yield tokens


@single_threaded()
def apply_block(block: Block, tokens: Array) -> Array:
    parts = np.array_split(tokens, -(-len(tokens) // TOKENS_AT_ONCE))

    def project(part: Array) -> tuple[Array, Array, Array]:
        normed = layer_norm(part, block.attention_norm, block.epsilon)
        return block.query(normed), block.key(normed), block.value(normed)

    queries, keys, values = zip(*parallel_map(project, parts), strict=True)
    all_keys, all_values = np.concatenate(keys), np.concatenate(values)

    def update(index: int) -> Array:
        attended = np.empty_like(queries[index])
        for start in range(0, tokens.shape[1], block.head_width):  # so the scores stay in cache
            head = np.s_[:, start : start + block.head_width]
            attended[head] = attend(
                queries[index][head], all_keys[head], all_values[head], block.head_width
            )
        return block.feed_forward(parts[index] + block.mix(attended))

    return np.concatenate(parallel_map(update, range(len(parts))))


def attend(queries: Array, keys: Array, values: Array, head_width: int) -> Array:
    """Scaled dot-product attention of (..., n, width) queries to (..., m, width) keys."""
    q, k, v = (
        each.reshape(*each.shape[:-1], -1, head_width).swapaxes(-2, -3)
        for each in (queries * np.float32(head_width**-0.5), keys, values)
    )
    scores = q @ k.swapaxes(-1, -2)
    totals = _exponentiate_rows(scores)
    return np.asarray((scores @ v / totals).swapaxes(-2, -3).reshape(queries.shape))


def softmax(scores: Array) -> Array:
    """In place, along the last axis."""
    scores /= _exponentiate_rows(scores)
    return scores


def _exponentiate_rows(scores: Array) -> Array:
    rows = scores.reshape(-1, scores.shape[-1], copy=False)
    return _exponentiate(rows, rows.max(axis=1)).reshape(*scores.shape[:-1], 1)


def layer_norm(tokens: Array, norm: Affine, epsilon: float) -> Array:
    rows = np.ascontiguousarray(tokens).reshape(-1, tokens.shape[-1])
    return _layer_norm(rows, *norm, epsilon).reshape(tokens.shape)


@compiled
def _layer_norm(tokens: Array, gains: Array, biases: Array, epsilon: float) -> Array:
    count, width = tokens.shape
    normed = np.empty((count, width), np.float32)
    for i in range(count):
        total = squares = np.float32(0)
        for j in range(width):
            total += tokens[i, j]
        mean = np.float32(total / width)
        for j in range(width):
            squares += (tokens[i, j] - mean) ** 2
        scale = np.float32(1 / np.sqrt(squares / width + epsilon))
        for j in range(width):
            normed[i, j] = (tokens[i, j] - mean) * scale * gains[j] + biases[j]
    return normed


@compiled
def gelu(values: Array) -> Array:
    """In place: each of (n, m) values times the normal distribution function at it."""
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            value = values[i, j]
            x, p = min(abs(value), np.float32(12)) * np.float32(0.5**0.5), np.float32(0)
            for coefficient in _ERF:
                p = p * x + coefficient
            for _ in range(4):
                p *= p
            tail = np.float32(0.5) / p
            values[i, j] = value * (np.float32(1) - tail if value > 0 else tail)
    return values


@compiled
def _exponentiate(scores: Array, peaks: Array) -> Array:
    """In place: e to each score less its row's peak. Gives the sums of the rows."""
    totals = np.empty(len(scores), np.float32)
    for i in range(len(scores)):
        peak, total = peaks[i], np.float32(0)
        for j in range(scores.shape[1]):
            exponent = max((scores[i, j] - peak) * _LOG2_E, _LEAST_EXPONENT)
            whole, power = np.rint(exponent), np.float32(0)
            for coefficient in _EXP2:
                power = power * (exponent - whole) + coefficient
            # 2 to a whole number is that number, plus 127, in a float32's exponent bits.
            power *= np.int32((np.int32(whole) + 127) << 23).view(np.float32)
            scores[i, j] = power
            total += power
        totals[i] = total
    return totals
