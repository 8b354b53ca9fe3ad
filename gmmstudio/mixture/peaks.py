"""Which components form one peak of the density.

Every peak of two Gaussians lies on their ridgeline (Ray and Lindsay 2005), and Hennig (2010) joins
components between which the density hardly dips along it. Here the density is the whole mixture's,
and a dip is measured from the top of all that has been joined so far. That is a peak's prominence,
and it keeps a chain of small steps from joining two peaks.
"""

from itertools import combinations

import numpy as np

from gmmstudio.mixture import scoring
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.support.arrays import Floats

# Two peaks are one unless the density between them falls below this share of the lower. A peak
# with a small share of the weight needs a deeper valley, since few points make its height unsure.
DIP, SMALL_SHARE, SMALL_PEAK_DIP = 1 / 3, 0.05, 0.1
RIDGELINE_POINTS = 41


def peaks_of(mixture: Mixture) -> list[tuple[int, ...]]:
    """The components of each peak. Categories have no density to climb, so each is its own."""
    tops: dict[tuple[int, ...], float] = {(each,): -np.inf for each in range(mixture.k)}
    saddles = []
    for first, second in combinations(range(0 if mixture.levels else mixture.k), 2):
        heights = scoring.log_density(mixture, _ridgeline(mixture, first, second))
        tops[first,], tops[second,] = heights[0], heights[-1]
        saddles.append((heights.min(), first, second))
    for saddle, *ends in sorted(saddles, reverse=True):
        one, other = (next(peak for peak in tops if end in peak) for end in ends)
        lower = min(one, other, key=tops.__getitem__)
        dip = DIP if mixture.weights[list(lower)].sum() >= SMALL_SHARE else SMALL_PEAK_DIP
        if one != other and saddle >= tops[lower] + np.log(dip):
            tops[tuple(sorted(one + other))] = max(tops.pop(one), tops.pop(other))
    return sorted(tops)


def _ridgeline(mixture: Mixture, first: int, second: int) -> Floats:
    """Points from one component's mean to the other's, in the data's units."""
    pair = mixture.select(np.array([first, second]))
    shares = np.linspace(0, 1, RIDGELINE_POINTS)[:, None]
    if pair.has_matrices and not pair.storage.is_shared:
        precisions = np.linalg.inv(pair.covariances)
        pull = shares * (precisions[1] @ (pair.means[1] - pair.means[0]))
        blends = precisions[0] + shares[:, :, None] * (precisions[1] - precisions[0])
        points = pair.means[0] + np.linalg.solve(blends, pull[:, :, None])[:, :, 0]
    else:
        own, others = (1 - shares) / pair.variances()[0], shares / pair.variances()[1]
        points = (own * pair.means[0] + others * pair.means[1]) / (own + others)
    return points if mixture.transform is None else mixture.transform.inverse(points)
