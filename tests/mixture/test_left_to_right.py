from itertools import product

import numpy as np
import pytest

from gmmstudio.mixture.left_to_right import Graph, occupancy


@pytest.mark.parametrize("seed", range(3))
def test_the_posteriors_are_those_of_a_sum_over_every_path(seed):
    rng, steps = np.random.default_rng(seed), 6
    arcs = [(1, 0, 0.3), (2, 0, 0.7), (2, 1, 1.0), (3, 2, 1.0)]  # state 1 may be skipped
    targets, sources, shares = map(np.array, zip(*arcs, strict=True))
    columns, is_gated = np.array([0, 1, 2, 1]), np.array([True, True, False, True])
    initial, final = np.array([0.9, 0.1, 0, 0]), np.array([0, 0, 0.2, 1.0])
    first_arcs = np.searchsorted(targets, np.arange(5))
    graph = Graph(columns, is_gated, initial, final, first_arcs, sources, shares)
    logs, stays, gates = rng.normal(size=(steps, 3)), rng.uniform(0.2, 0.8, 3), rng.random(steps)

    expected, visits = np.zeros((steps, 4)), np.zeros(4)
    for path in product(range(4), repeat=steps):
        weight = (
            initial[path[0]] * final[path[-1]] * np.exp(logs[range(steps), columns[[*path]]].sum())
        )
        for t in range(1, steps):
            stay, target = stays[columns[path[t - 1]]], path[t]
            share = sum(s for *arc, s in arcs if arc == [target, path[t - 1]])
            moved = (1 - stay) * share * (gates[t] if is_gated[target] else 1)
            weight *= stay if target == path[t - 1] else moved
        expected[range(steps), path] += weight
        visits[list(set(path))] += weight

    found, total = occupancy(graph, logs, stays, gates), expected[0].sum()
    assert found.log_likelihood == pytest.approx(np.log(total))
    np.testing.assert_allclose(found.states, expected / total, atol=1e-10)
    np.testing.assert_allclose(found.visits, visits / total, atol=1e-10)
    np.testing.assert_allclose(found.columns[:, 1], found.states[:, [1, 3]].sum(axis=1))
