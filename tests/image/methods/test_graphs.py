"""The graph routines, against exhaustive search, SciPy and a known result."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from gmmstudio.image.spatial.graphs import minimum_cut, path_lengths, walk_chances
from gmmstudio.image.spatial.superpixels import borders, superpixels
from tests.image.methods.scenes import discs

NODES = 10


def random_graph(seed):
    rng = np.random.default_rng(seed)
    pairs = rng.permutation(list(combinations(range(NODES), 2)))[:18].T
    return rng, np.ascontiguousarray(pairs), rng.uniform(0.1, 1, 18)


@pytest.mark.parametrize("seed", range(20))
def test_no_choice_of_nodes_beats_the_cut(seed):
    rng, pairs, costs = random_graph(seed)
    gains = rng.normal(0, 1.5, NODES)

    def worth(chosen):
        return chosen @ gains - (chosen[..., pairs[0]] != chosen[..., pairs[1]]) @ costs

    best = worth(np.array(list(product([False, True], repeat=NODES)))).max()
    assert worth(minimum_cut(gains, pairs, costs)) == pytest.approx(best, abs=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_path_lengths_are_dijkstras(seed):
    _, pairs, costs = random_graph(seed)
    matrix = coo_array((costs, tuple(pairs)), (NODES, NODES)).tocsr()
    expected = dijkstra(matrix, directed=False, indices=[0, 1], min_only=True)
    found = path_lengths(np.arange(NODES) < 2, pairs, costs)
    np.testing.assert_allclose(found, np.minimum(expected, 1e6))


def test_a_walk_on_a_line_is_the_gamblers_ruin():
    pairs, ends = np.array([[0, 1, 2], [1, 2, 3]]), np.eye(4)
    chances = walk_chances(pairs, np.ones(3), wins=ends[3], losses=ends[0])
    np.testing.assert_allclose(chances, [0.2, 0.4, 0.6, 0.8])


def test_superpixels_keep_to_one_side_of_an_edge():
    picture, truth = discs()
    numbers = superpixels(picture.astype(np.float32), (12, 18), 15.0)
    assert len(np.unique(numbers * 10 + truth)) == numbers.max() + 1


def test_borders_list_each_pair_once_with_its_length():
    pairs, _, owners = borders(np.array([[0, 0, 1], [2, 2, 1]]))
    assert pairs.T.tolist() == [[0, 1], [0, 2], [1, 2]]
    assert np.bincount(owners).tolist() == [1, 2, 1]
