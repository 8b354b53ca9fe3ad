"""Colors by which neighboring objects can be told apart."""

from collections import defaultdict

import numpy as np

from gmmstudio.image.objects.finding import Objects
from gmmstudio.support.arrays import Array

SHADES = (
    *("#ff5f5f", "#38c6ff", "#ffc21f", "#5fe05f", "#d27bff", "#ff8f2e"),
    *("#2ee6c4", "#ff7bc8", "#7b93ff", "#c4e636"),
)
NEAREST = 6  # objects that count as neighbors, besides those that touch


def shades_of(objects: Objects, earlier: Array) -> Array:
    """An index into `SHADES` for each object, by greedy coloring. The `earlier` ones stay."""
    from scipy.spatial import KDTree  # slow to load

    shades = earlier.tolist() + [-1] * (len(objects) - len(earlier))
    counted = np.flatnonzero(objects.ids)
    new = counted[counted >= len(earlier)]
    if len(new):
        centers = objects.runs.centers(len(objects))
        places = KDTree(centers[counted]).query(centers[new], NEAREST + 1)[1]
        pairs = [np.stack([new.repeat(NEAREST + 1), counted.take(places.ravel(), mode="clip")])]
        runs = objects.runs[objects.runs.in_rows_of(objects.runs[objects.runs.owner >= new[0]], 1)]
        runs = runs[objects.ids[runs.owner] > 0]
        for dz, dy in ((0, 0), (0, 1), (1, 0)):
            for ones, others in runs.neighbors(dz, dy, corners=True):
                pair = runs.owner[np.stack([ones, others])]
                pairs.append(pair[:, pair[0] != pair[1]])
        neighbors = defaultdict(set)
        for one, other in np.hstack(pairs).T.tolist():
            neighbors[max(one, other)].add(min(one, other))
        for owner in new.tolist():
            taken = {shades[other] for other in neighbors[owner]}
            choices = ((owner + step) % len(SHADES) for step in range(len(SHADES)))
            shades[owner] = next((shade for shade in choices if shade not in taken), 0)
    return np.array(shades, np.int8)
