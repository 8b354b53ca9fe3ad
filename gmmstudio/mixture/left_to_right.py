"""Forward-backward for a hidden Markov model whose states can only be passed in order."""

from typing import NamedTuple

import numpy as np

from gmmstudio.mixture.fit_settings import NEGLIGIBLE
from gmmstudio.support.arrays import Array, Floats, Integers
from gmmstudio.support.jit import compiled

# A state that can be reached keeps this much, so that a path exists however badly the data fit.
LEAST_FORWARD = 1e-200


class Graph(NamedTuple):
    """Arcs lead to higher states. Those into state s are `first_arcs[s]:first_arcs[s + 1]`."""

    columns: Integers
    """(S,): where each state's density stands in the table."""
    is_gated: Array
    """(S,): whether the arcs into the state are weighted by each step's gate."""
    initial: Floats
    final: Floats
    first_arcs: Integers
    sources: Integers
    shares: Floats
    """Of the probability with which the source is left."""


class Occupancy(NamedTuple):
    states: Floats
    """(T, S): each state's posterior at each step."""
    columns: Floats
    """The same, summed for each column of the table."""
    visits: Floats
    """(S,): the probability that the path passes through each state."""
    log_likelihood: float


def occupancy(graph: Graph, log_densities: Floats, stays: Floats, gates: Floats) -> Occupancy:
    """From log-densities (T, C), self-loop probabilities (C,) and gates (T,).

    The steps must be enough to reach a final state, and the table's rows finite.
    """
    peaks = log_densities.max(axis=1, keepdims=True)
    densities = np.exp(np.maximum(log_densities - peaks, np.log(NEGLIGIBLE)))
    staying = stays[graph.columns]
    graph = graph._replace(shares=graph.shares * (1 - staying[graph.sources]))
    states, sums = np.zeros((len(gates), len(staying))), np.zeros(densities.shape)
    visits, scratch = np.zeros(len(staying)), np.zeros((2, len(staying)))
    total = _smooth(graph, densities, staying, gates, states, sums, visits, scratch)
    return Occupancy(states, sums, visits, total + float(peaks.sum()))


def compile_kernels() -> None:
    """For the process that compiles ahead."""
    one, none = np.ones(1), np.zeros(0, np.int64)
    graph = Graph(np.zeros(1, np.int64), one > 0, one, one, np.zeros(2, np.int64), none, one[:0])
    occupancy(graph, one[None], one / 2, one)


@compiled
def _smooth(
    graph: Graph,
    densities: Floats,
    stays: Floats,
    gates: Floats,
    table: Floats,
    sums: Floats,
    visits: Floats,
    scratch: Floats,
) -> float:
    """`table` gets the scaled forward probabilities, which the way back turns into posteriors."""
    columns, is_gated, initial, final, first_arcs, sources, shares = graph
    (steps, count), log_likelihood = table.shape, 0.0
    for t in range(steps):
        total = 0.0
        for s in range(count):
            chance = initial[s]
            if t:
                chance = 0.0
                for arc in range(first_arcs[s], first_arcs[s + 1]):
                    chance += table[t - 1, sources[arc]] * shares[arc]
                chance = chance * (gates[t] if is_gated[s] else 1.0) + table[t - 1, s] * stays[s]
            table[t, s] = chance * densities[t, columns[s]]
            total += table[t, s]
        log_likelihood += np.log(total)
        for s in range(count):
            table[t, s] = max(table[t, s] / total, LEAST_FORWARD) if table[t, s] else 0.0
    now, before, ending = scratch[0], scratch[1], 0.0
    for s in range(count):
        ending += table[steps - 1, s] * final[s]
    for s in range(count):
        now[s] = table[steps - 1, s] * final[s] / ending
    for t in range(steps - 1, -1, -1):
        for s in range(count):
            table[t, s], before[s] = now[s], 0.0
            sums[t, columns[s]] += now[s]
            if t == 0:
                visits[s] += now[s]
            elif now[s] > NEGLIGIBLE:
                gate, kept, arrived = (
                    gates[t] if is_gated[s] else 1.0,
                    table[t - 1, s] * stays[s],
                    0.0,
                )
                for arc in range(first_arcs[s], first_arcs[s + 1]):
                    arrived += table[t - 1, sources[arc]] * shares[arc] * gate
                gain = now[s] / (kept + arrived)
                before[s] += kept * gain
                visits[s] += arrived * gain
                for arc in range(first_arcs[s], first_arcs[s + 1]):
                    before[sources[arc]] += table[t - 1, sources[arc]] * shares[arc] * gate * gain
        now, before = before, now
    return float(log_likelihood + np.log(ending))
