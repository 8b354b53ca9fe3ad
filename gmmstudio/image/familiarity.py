"""How far to trust a picture's mask: near 1 where the model is sure, and near 0 where it is lost.

It is the Dice overlap that the model expects between its mask and the truth. A model can be sure of
what it has never seen, so that is lowered where the pixels lie far from all its Gaussians.
"""

from itertools import product

import numpy as np

from gmmstudio.image.assignment import ImageAssignment, PageAssignment
from gmmstudio.image.features.catalog import even_points
from gmmstudio.image.features.extractor import RIDGE
from gmmstudio.image.features.working_grid import as_table
from gmmstudio.image.recipe import Everywhere, Independent, background_of
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.classes import class_indices
from gmmstudio.support.arrays import Array, even_sample
from gmmstudio.support.blas import single_threaded
from gmmstudio.support.task import UNWATCHED

COLUMN = "familiarity"
UNFAMILIAR = 0.5
USUAL_DISTANCE = 0.7
"""The median squared Mahalanobis distance for each feature, past which a picture is strange.
Pictures of the painted kind seldom reach it."""
FEW_OBJECTS = 0.05
"""A smaller share of the sample is too few to judge that by."""
FEW_PIXELS = 0.001
"""This share of a picture counts as rightly labelled, so that a rightly empty mask scores well."""
SAMPLE_SIZE = 400
SAMPLED_PAGES, SAMPLED_TILES, TILE_SIDE = 4, 4, 256


@single_threaded()
def of_pages(pages: list[PageAssignment]) -> float | None:
    """None: the model belongs to one picture, or these have no pixels."""
    model = pages[0].model
    if not isinstance(model.labeler, Independent | Everywhere):
        return None
    points = np.vstack(
        [even_points(p.picture, model.recipe, SAMPLE_SIZE, UNWATCHED) for p in pages]
    )
    if not len(points):
        return None
    background = background_of(model) if len(model.classes) > 1 else None
    is_object = np.array([each.number != background for each in model.classes])
    shares = np.vstack([_sampled_probabilities(page) for page in pages])
    distance = _distance(model.mixture, points, is_object[class_indices(model)[: model.mixture.k]])
    known = (USUAL_DISTANCE / max(distance, USUAL_DISTANCE)) ** 4
    return float(known * _expected_dice(shares)[is_object].mean())


def _distance(saved: Mixture, points: Array, is_object: Array) -> float:
    """Of all points or of the objects', whichever is less: a sparse field's ground is strange."""
    mixture = saved.in_data_units()
    deviations = mixture.means - mixture.weights @ mixture.means
    ridge = np.diag(RIDGE * mixture.weights @ (mixture.variances() + deviations**2))
    gaps = points.T - mixture.means[..., None]
    distances = (gaps * (np.linalg.inv(mixture.matrices() + ridge) @ gaps)).sum(axis=1)
    nearest = distances.min(axis=0) / mixture.d
    own = nearest[is_object[distances.argmin(axis=0)]]
    if len(own) <= FEW_OBJECTS * len(points):
        return 0.0
    return float(min(np.median(nearest), np.median(own)))


def _sampled_probabilities(page: PageAssignment) -> Array:
    """(n, classes), of full-size tiles that are spread over the picture."""
    ends = (max(1, side - TILE_SIDE // 2) for side in page.picture.shape)
    windows = list(
        product(*([np.s_[at : at + TILE_SIDE] for at in range(0, end, TILE_SIDE)] for end in ends))
    )
    chosen = [windows[index] for index in even_sample(len(windows), SAMPLED_TILES)]
    tiles = [page.picture.patch(rows, columns) for rows, columns in chosen]
    return np.vstack([as_table(page.probabilities(tile)[::2, ::2]) for tile in tiles])


def _expected_dice(shares: Array) -> Array:
    """(classes,): of the likeliest labels with the truth, if these probabilities are right."""
    is_chosen = (shares == shares.max(axis=1)[:, None]) & (shares > 0)
    few = FEW_PIXELS * len(shares)
    overlap, sizes = (shares * is_chosen).sum(axis=0), shares.sum(axis=0) + is_chosen.sum(axis=0)
    return np.asarray((2 * overlap + few) / (sizes + few))


def familiarity_of(assignment: ImageAssignment) -> float | None:
    """For a stack, of a few pages together."""
    pages = even_sample(assignment.source.pages, SAMPLED_PAGES).tolist()
    return of_pages([assignment.page(index) for index in pages])


def warning(familiarity: float | None) -> str:
    if familiarity is None or familiarity >= UNFAMILIAR:
        return ""
    return (
        f"It is unlike the pictures that the model learned from (familiarity {familiarity:.2f}). "
        "Check its mask, and if that is wrong, fit again with this picture among them."
    )
