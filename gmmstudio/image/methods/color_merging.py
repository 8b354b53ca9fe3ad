"""Join the components that one noisy color was divided into.

Noise that is clipped at black or white is not Gaussian, so a sweep gives it several components.
Those lie close in color and are mingled pixel by pixel, while different colors are not both.
"""

import numpy as np

from gmmstudio.mixture import scoring
from gmmstudio.mixture.agreement import contingency
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.support.arrays import Array, Floats

NEIGHBOR_DISTANCE = 0.008
"""A share of the short side, and at least 2 pixels: past the reach of blur and compression."""
MINGLED = 0.5
"""How often two classes are neighbors, where 1 is as in a random scatter and 0 is never."""
APART = 2.5
"""The distance of two means over the sum of their deviations. The halves of one hump give 1.3."""
FRINGE_SPREAD = 2.0
"""A fringe has at least this many times the variance of its color."""
THIN = 0.7
"""A thin group, such as an edge or a line, has under this share of its neighbors in itself."""
HALO_APART, EDGE_APART = 1.3, 3.5
"""As `APART`: the reach of a color over a wider group that is solid, and one that is thin. A
blurred edge smears toward its colors, while a line in a color of its own stands far off."""


def neighbors_of(positions: Array, shape: tuple[int, int]) -> Array:
    """Flat indices a short way to the right of, or below, these."""
    rows, columns = np.divmod(positions, shape[1])
    distance = max(2, round(NEIGHBOR_DISTANCE * min(shape)))
    down = np.arange(len(positions)) % 2
    rows, columns = rows + distance * down, columns + distance * (1 - down)
    return np.asarray(rows % shape[0] * shape[1] + columns % shape[1])


def same_color_groups(mixture: Mixture, points: Floats, neighbors: Floats) -> list[tuple[int, ...]]:
    """The Gaussians in groups, by falling weight."""
    table = contingency(scoring.labels(mixture, points), scoring.labels(mixture, neighbors))
    pairs = np.zeros((mixture.component_count,) * 2)
    pairs[np.ix_(table.rows, table.columns)] = table.counts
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
    colors = _without_fringes(mixture, groups, pairs)
    colors.sort(key=lambda group: -mixture.weights[group].sum())
    return [tuple(sorted(group)) for group in colors]


def _without_fringes(mixture: Mixture, groups: list[list[int]], pairs: Array) -> list[list[int]]:
    """Blur and compression smear colors. Each smear goes to the color that it touches most."""
    spreads = mixture.variances().sum(axis=1)
    peaks = np.log(mixture.weights) - np.linalg.slogdet(mixture.matrices())[1] / 2
    colors: dict[int, list[int]] = {}  # by their densest component
    for group in sorted(groups, key=lambda group: -peaks[group].max()):
        core, touches = group[peaks[group].argmax()], pairs[group].sum(axis=0)
        reach = EDGE_APART if touches[group].sum() < THIN * touches.sum() else HALO_APART
        hosts = {
            host: contact
            for host, members in colors.items()
            if (contact := touches[members].sum()) > 0
            and spreads[core] > FRINGE_SPREAD * spreads[host]
            and _separation(mixture, group, [host]) < reach
        }
        colors.setdefault(max(hosts, key=hosts.__getitem__, default=core), []).extend(group)
    return list(colors.values())


def _separation(mixture: Mixture, first: list[int], second: list[int]) -> float:
    """Along the line between the two groups' means."""
    shares = [mixture.weights[group] / mixture.weights[group].sum() for group in (first, second)]
    line = shares[0] @ mixture.means[first] - shares[1] @ mixture.means[second]
    places, variances = mixture.means @ line, mixture.matrices() @ line @ line
    deviations = sum(
        np.sqrt(share @ (variances[group] + (places[group] - share @ places[group]) ** 2))
        for share, group in zip(shares, (first, second), strict=True)
    )
    return float(line @ line / max(deviations, np.finfo(float).tiny))
