"""Paths, walks and cuts in an undirected graph, given as (2, m) `pairs` of nodes, lower first.

SciPy is imported where it is used: it is slow to load, and most jobs never come here.
"""

from functools import cache
from typing import Any

import numpy as np

from gmmstudio.support.arrays import Array

FLOW_UNIT = 1e-3
"""SciPy's flows are integers, so capacities are rounded to multiples of this."""
UNREACHABLE = 1e6


def path_lengths(sources: Array, pairs: Array, costs: Array) -> Array:
    """The length of the shortest path from any node of the `sources` mask to each node."""
    from scipy.sparse import csgraph, csr_array

    graph = csr_array((costs.astype(np.float64), tuple(pairs)), shape=(len(sources),) * 2)
    lengths = csgraph.dijkstra(graph, False, np.flatnonzero(sources), min_only=True)
    return np.asarray(np.minimum(lengths, UNREACHABLE))


def walk_chances(pairs: Array, conductances: Array, wins: Array, losses: Array) -> Array:
    """The chance that a random walk from each node ends in a win (Grady, 2006).

    `wins` and `losses` are each node's conductances to the two ends. The time grows with the
    square of the largest difference within a pair, so nodes should be numbered row by row.
    """
    low, high = pairs
    diagonals = np.zeros(((high - low).max(initial=0) + 1, len(wins)), order="F")
    diagonals[high - low, low] = -conductances
    diagonals[0] = np.bincount(pairs.ravel(), np.tile(conductances, 2), len(wins)) + wins + losses
    solve, libraries = _banded_solver()
    with libraries.limit(limits=1, user_api="blas"):
        return np.asarray(solve(diagonals, wins, overwrite_ab=True, lower=True)).clip(0, 1)


@cache
def _banded_solver() -> tuple[Any, Any]:
    """scipy is slow to load, and brings a BLAS of its own, whose threads stall on a busy core."""
    from scipy.linalg import solveh_banded
    from threadpoolctl import ThreadpoolController

    return solveh_banded, ThreadpoolController()


def minimum_cut(gains: Array, pairs: Array, costs: Array) -> Array:
    """The nodes whose gains, less the costs of the pairs that they part, have the largest sum."""
    from scipy.sparse import csgraph, csr_array

    nodes, source, sink = np.arange(len(gains)), len(gains), len(gains) + 1
    terminals = np.where(gains > 0, [np.full_like(nodes, source), nodes], [nodes, nodes * 0 + sink])
    arcs = np.hstack([pairs, pairs[::-1], terminals])
    capacities = (np.concatenate([costs, costs, abs(gains)]) / FLOW_UNIT).astype(np.int32)
    graph = csr_array((capacities, tuple(arcs)), shape=(sink + 1, sink + 1))
    residual = graph - csgraph.maximum_flow(graph, source, sink).flow
    reached = csgraph.breadth_first_order(residual > 0, source, return_predecessors=False)
    return np.isin(nodes, reached)
