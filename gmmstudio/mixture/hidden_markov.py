"""A sticky hidden Markov model whose states are a mixture's components.

At step t the state is kept with probability 1 - switches[t], and otherwise drawn anew by the
weights. That is the transition matrix (1 - s) I + s 1 w^T, whose product with a vector takes K
operations rather than K^2. A switch of 1 starts a new sequence, as does the first step.
"""

from typing import NamedTuple

import numpy as np

from gmmstudio.mixture.kernel.simd import NARROW, exp, load_narrow, narrow, store, total
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.scoring import log_joint
from gmmstudio.support.arrays import Array, Floats, Integers
from gmmstudio.support.jit import compiled

# Probabilities stay above this, so that no step is impossible and no product is denormal.
SMALLEST = 1e-60
LOG_SMALLEST_DENSITY = -300.0


class Posterior(NamedTuple):
    responsibilities: Floats  # (N, K): each state's probability at each step, given all steps
    log_likelihoods: Floats  # (N,): of each step given those before it, so they sum to the whole


def emissions(mixture: Mixture, points: Array) -> tuple[Floats, Floats]:
    """Each component's log-density (N, K) at the points, and the weights (K,); noise comes last."""
    unweighted = mixture.with_weights(np.ones(mixture.component_count))
    return log_joint(unweighted, points), np.maximum(mixture.all_weights, SMALLEST)


def forward_backward(log_densities: Floats, weights: Floats, switches: Array) -> Posterior:
    """From log-densities (N, K), weights (K,) and switching probabilities (N,)."""
    weights, switches = _checked(weights, switches, log_densities)
    steps, k = log_densities.shape
    # States that are never met fill the last vector.
    table, (peaks, scales) = np.empty((steps, k + -k % NARROW)), np.empty((2, steps))
    rows = np.full((2, table.shape[1]), SMALLEST)
    rows[:, :k] = weights
    _smooth(np.ascontiguousarray(log_densities, np.float64), rows, switches, table, peaks, scales)
    return Posterior(table[:, :k], peaks + np.log(scales))


def viterbi(log_densities: Floats, weights: Floats, switches: Array) -> Integers:
    """The likeliest sequence of states (N,), from what `forward_backward` takes."""
    weights, switches = _checked(weights, switches, log_densities)
    path = np.zeros(len(switches), np.int64)
    stayed = np.empty(log_densities.shape, np.bool_)
    table = np.ascontiguousarray(log_densities, np.float64)
    scratch = np.zeros((3, len(weights)))
    scratch[0] = np.log(weights)
    _best_path(table, weights, switches, scratch, stayed, path)
    return path


def compile_kernels() -> None:
    """For the process that compiles ahead."""
    for algorithm in (forward_backward, viterbi):
        algorithm(np.zeros((2, 2)), np.ones(2), np.ones(2))


def _checked(weights: Floats, switches: Array, table: Floats) -> tuple[Floats, Floats]:
    if table.shape != (len(switches), len(weights)):
        raise ValueError("the densities need a row for each switch and a column for each weight")
    switches = np.clip(np.asarray(switches, np.float64), SMALLEST, 1)
    switches[:1] = 1
    return np.maximum(weights, SMALLEST, dtype=np.float64), switches


@compiled
def _smooth(
    logs: Floats, rows: Floats, switches: Floats, table: Floats, peaks: Floats, scales: Floats
) -> None:
    """`table` gets each state's probability given the past, times `scales`, and then given all.

    `rows` holds the weights, and what the neighboring step passes on.
    """
    (steps, k), width = logs.shape, table.shape[1]
    for t in range(steps):
        peak = logs[t, 0]
        for j in range(k):
            peak = max(peak, logs[t, j])
        for j in range(width):
            table[t, j] = max(logs[t, j] - peak, LOG_SMALLEST_DENSITY) if j < k else -1e3
        peaks[t] = peak
    scale = 1.0
    for t in range(steps):
        keep, fresh, summed = (1 - switches[t]) * scale, switches[t], narrow(0.0)
        for j in range(0, width, NARROW):
            expected = keep * load_narrow(rows, 1, j) + fresh * load_narrow(rows, 0, j)
            forward = expected * exp(load_narrow(table, t, j))
            store(table, t, j, forward)
            store(rows, 1, j, forward)
            summed += forward
        scales[t] = total(summed)
        scale = 1 / scales[t]
    for t in range(steps - 1, -1, -1):
        keep, drawn = 0.0, 1 / scales[t]
        if t + 1 < steps:
            keep, fresh, summed = (1 - switches[t + 1]) * drawn, switches[t + 1], narrow(0.0)
            for j in range(0, width, NARROW):
                weights = load_narrow(rows, 0, j)
                expected = keep * load_narrow(table, t, j) + fresh * weights
                # By how much the later steps raise each state's chance at the next one.
                gain = load_narrow(table, t + 1, j) / expected
                store(rows, 1, j, gain)
                summed += gain * weights
            drawn *= fresh * total(summed)
        for j in range(0, width, NARROW):
            store(table, t, j, load_narrow(table, t, j) * (keep * load_narrow(rows, 1, j) + drawn))


@compiled
def _best_path(
    log_densities: Floats,
    weights: Floats,
    switches: Floats,
    scratch: Floats,
    stayed: Array,
    path: Integers,
) -> None:
    """Each state is reached from itself or from the best one, which `path` holds until the end."""
    steps, k = log_densities.shape
    log_weights, log_stay, scores = scratch[0], scratch[1], scratch[2]
    best = 0
    for t in range(steps):
        switch = switches[t]
        if t == 0 or switch != switches[t - 1]:  # logs are slow, and most switches repeat
            for j in range(k):
                log_stay[j] = np.log(1 - switch + switch * weights[j])
        arriving = scores[best] + np.log(switch)
        best, top = 0, -np.inf
        for j in range(k):
            kept, moved = scores[j] + log_stay[j], arriving + log_weights[j]
            stayed[t, j] = kept > moved
            scores[j] = max(kept, moved) + log_densities[t, j]
            if scores[j] > top:
                best, top = j, scores[j]
        path[t] = best
    for t in range(steps - 1, 0, -1):
        if stayed[t, path[t]]:
            path[t - 1] = path[t]
