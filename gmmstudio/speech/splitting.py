"""Divide a unit in two, so that both halves still hold in other recordings."""

import numpy as np
from msgspec.structs import replace

from gmmstudio.arrays import Array, Floats
from gmmstudio.errors import InputError
from gmmstudio.mixture.sequences_fitting import Sequences
from gmmstudio.mixture.starts import kmeans
from gmmstudio.model.classes import recolored, regrouped
from gmmstudio.model.fitting import split_class
from gmmstudio.speech.classes import sound_colors
from gmmstudio.speech.corpus import SpeechFeatures
from gmmstudio.speech.records import SpeechModel
from gmmstudio.task import Task


def split_unit(
    model: SpeechModel, number: int, features: SpeechFeatures, task: Task
) -> SpeechModel:
    """The halves keep the unit's covariance, since its few frames cannot support two new ones."""
    mixture = model.mixture
    members = next(each.members for each in model.classes if each.number == number)
    if len(members) > 1 or members[0] == mixture.k:  # merged units, or the noise
        return split_class(model, number, features, task)
    means, shares = _halves(*_occurrences(model, members[0], features))
    grown, pair = mixture.select(np.append(np.arange(mixture.k), members)), [members[0], -1]
    all_means, weights = grown.means.copy(), np.append(mixture.weights, 0)
    all_means[pair], weights[pair] = means, shares * mixture.weights[members[0]]
    grown = replace(grown, means=all_means, weights=weights)
    # The noise is numbered last, so it moves up by one.
    classes = tuple(
        replace(each, members=tuple(m + (m == mixture.k) for m in each.members))
        for each in model.classes
    )
    model = regrouped(replace(model, mixture=grown, classes=classes), number, members, (mixture.k,))
    new = next(each.number for each in model.classes if mixture.k in each.members)
    return recolored(model, new, sound_colors(all_means[:, : model.recipe.options.cepstra])[-1])


def _occurrences(
    model: SpeechModel, component: int, features: SpeechFeatures
) -> tuple[Floats, Array]:
    """The component's frames, and for each the number of the occurrence that it is part of."""
    evidence, (switches, steadiness) = model.labeler.evidence, features.pace
    if evidence is None:
        switches = powers = np.ones(len(switches))
    else:
        powers = evidence * steadiness
    path = Sequences(features.points, switches, powers, 0.0).expect(model.mixture)[1]
    begins = (np.diff(path, prepend=-1) != 0) | (switches == 1)
    return features.points[path == component], np.cumsum(begins[path == component]) - 1


def _halves(points: Floats, occurrence: Array) -> tuple[Floats, Floats]:
    """Means (2, d) and shares (2,). Whole occurrences are parted, not onsets from offsets."""
    lengths = np.bincount(occurrence)
    sums = np.add.reduceat(points, np.cumsum(lengths) - lengths) if len(points) else points
    centers = sums / lengths[:, None]
    if len(np.unique(centers, axis=0)) < 2:
        raise InputError("This unit does not occur often enough to be split.")
    means, sides = kmeans(centers[occurrence], 2, np.random.default_rng(0))
    shares = (np.bincount(sides, minlength=2) + 1) / (len(sides) + 2)
    order = np.argsort(-shares)
    return means[order], shares[order]
