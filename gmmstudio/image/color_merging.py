"""Join the components that one noisy color was divided into.

Noise that is clipped at black or white is not Gaussian, so BIC gives it several components. Those
lie close in color and are mingled pixel by pixel, while different colors are one or the other.
"""

import numpy as np

from gmmstudio.arrays import Array, Floats
from gmmstudio.mixture import scoring
from gmmstudio.mixture.parameters import Mixture

NEIGHBOR_DISTANCE = 0.008
"""Of the short side, and at least 2 pixels: past the reach of blur and compression."""
MINGLED = 0.5
"""How often two classes are neighbors, where 1 is as in a random scatter and 0 is never."""
APART = 2.5
"""The distance of two means over the sum of their deviations. The halves of one hump give 1.3."""
FRINGE_SHARE, FRINGE_THINNESS, FRINGE_SPREAD = 0.04, 0.7, 2.0
"""A fringe has under this share of the pixels, under this share of its neighbors in itself, and
this many times the variance of any large color, which a thin line of one color has not."""


def neighbors_of(positions: Array, shape: tuple[int, int]) -> Array:
    """Flat indices a short way to the right of, or below, these."""
    rows, columns = np.divmod(positions, shape[1])
    distance = max(2, round(NEIGHBOR_DISTANCE * min(shape)))
    down = np.arange(len(positions)) % 2
    rows, columns = rows + distance * down, columns + distance * (1 - down)
    return np.asarray(rows % shape[0] * shape[1] + columns % shape[1])


def same_color_groups(mixture: Mixture, points: Floats, neighbors: Floats) -> list[tuple[int, ...]]:
    """The Gaussians in groups, by falling weight."""
    pairs = np.zeros((mixture.k + 1, mixture.k + 1))
    np.add.at(pairs, (scoring.labels(mixture, points), scoring.labels(mixture, neighbors)), 1)
    pairs += pairs.T
    groups = [[component] for component in range(mixture.k)]

    def mingling(first: list[int], second: list[int]) -> float:
        if _separation(mixture, first, second) > APART:
            return 0.0
        across = pairs[np.ix_(first, second)].sum()
        within = pairs[np.ix_(first, first)].sum() * pairs[np.ix_(second, second)].sum()
        return float((across + 1) / np.sqrt(within + 1))

    while len(groups) > 1:
        score, i, j = max(
            (mingling(groups[i], groups[j]), i, j) for j in range(len(groups)) for i in range(j)
        )
        if score < MINGLED:
            break
        groups[i] += groups.pop(j)
    groups.sort(key=lambda group: -mixture.weights[group].sum())
    return [tuple(sorted(group)) for group in _without_fringes(mixture, groups, pairs)]


def _without_fringes(mixture: Mixture, groups: list[list[int]], pairs: Array) -> list[list[int]]:
    """A blurred or compressed edge between two colors goes to the one that it touches most."""
    spreads = mixture.variances().sum(axis=1)

    def spread(group: list[int]) -> float:
        return float(np.average(spreads[group], weights=mixture.weights[group]))

    colors = [group for group in groups if mixture.weights[group].sum() > FRINGE_SHARE]
    hosts, noise = list(colors), max(map(spread, colors), default=np.inf)
    for group in groups[len(colors) :]:
        is_thin = pairs[np.ix_(group, group)].sum() < FRINGE_THINNESS * pairs[group].sum()
        if is_thin and spread(group) > FRINGE_SPREAD * noise:
            max(hosts, key=lambda host: pairs[np.ix_(group, host)].sum()).extend(group)
        else:
            colors.append(group)
    return colors


def _separation(mixture: Mixture, first: list[int], second: list[int]) -> float:
    """Along the line between the two groups' means."""
    shares = [mixture.weights[group] / mixture.weights[group].sum() for group in (first, second)]
    line = shares[0] @ mixture.means[first] - shares[1] @ mixture.means[second]
    places, variances = mixture.means @ line, mixture.matrices() @ line @ line
    deviations = sum(
        np.sqrt(share @ (variances[group] + (places[group] - share @ places[group]) ** 2))
        for share, group in zip(shares, (first, second), strict=True)
    )
    return float(line @ line / max(deviations, 1e-300))
