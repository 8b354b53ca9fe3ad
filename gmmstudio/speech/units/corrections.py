"""Make a model follow the user's corrections, and leave the rest of it as it is."""

from collections import Counter

import numpy as np
from msgspec.structs import replace

from gmmstudio.mixture.fit_settings import MAX_COMPONENTS
from gmmstudio.mixture.hidden_markov import emissions
from gmmstudio.model.classes import class_indices, is_unnamed, new_class, with_classes
from gmmstudio.speech.recipe import SpeechModel
from gmmstudio.speech.units.classes import merged_by_name
from gmmstudio.speech.units.frames import Frames, sums_of
from gmmstudio.speech.units.labelled_frames import LabelledFrames
from gmmstudio.support.arrays import Array, Floats, Integers

MODEL_FRAMES = 1500  # the whole model counts as this many corrected frames
NEW_FRAMES = 2  # of those, a new name's component: its own corrections decide where it lies
# The median frame's squared Mahalanobis distance, for each feature. Further out, an interval is
# unusual, and says nothing of the whole component.
TYPICAL_DISTANCE = 1.5


def renumbered(model: SpeechModel, labelled: LabelledFrames) -> SpeechModel:
    """If most corrections name units by an earlier fit's numbers, take over that numbering."""
    units = [each for each in model.classes if is_unnamed(each)]
    places = {each.name: place for place, each in enumerate(units)}
    found = _names(model)[_likelihoods(model, labelled).argmax(axis=1)]
    shared = np.zeros((len(units), len(units)))
    for own, given, length in zip(found, labelled.names, labelled.lengths, strict=True):
        if own in places and given in places:
            shared[places[own], places[given]] += length
    if 2 * shared.trace() >= shared.sum():
        return model
    from scipy.optimize import linear_sum_assignment  # slow to load, and seldom needed

    order = linear_sum_assignment(shared + np.eye(len(units)) / 2, maximize=True)[1]
    moved = [
        replace(each, number=units[place].number, name=units[place].name)
        for each, place in zip(units, order, strict=True)
    ]
    return with_classes(model, [*moved, *(c for c in model.classes if c.name not in places)])


def adapted_to(model: SpeechModel, labelled: LabelledFrames) -> SpeechModel:
    """Components take new names, or are added for them; then means move toward their frames."""
    labelled = labelled.usable(model.classes)
    if not len(labelled.names):
        return model
    parents = _likelihoods(model, labelled).argmax(axis=1)
    for component in np.unique(parents[_names(model)[parents] != labelled.names]).tolist():
        if name := _new_name(model, component, labelled.take(parents == component)):
            model = _with_component_renamed(model, component, name)
    for name in sorted(set(labelled.names) - {each.name for each in model.classes}):
        if model.mixture.k < MAX_COMPONENTS:
            parent = np.bincount(parents[labelled.names == name]).argmax()
            model = _with_copy(model, int(parent), name)
    return _shifted(model, labelled)


def _likelihoods(model: SpeechModel, labelled: LabelledFrames) -> Floats:
    """(intervals, K): the log-joint of each whole interval."""
    frames = Frames.of(model, labelled.points, labelled.pause_odds)
    table, weights = frames.log_densities(model.mixture, slice(None))
    return np.asarray(sums_of(table, labelled.lengths) + np.log(weights))[:, : model.mixture.k]


def _names(model: SpeechModel) -> Array:
    """(K,): the name of each component's class."""
    names = np.array([each.name for each in model.classes], object)
    return names[class_indices(model)[: model.mixture.k]]


def _new_name(model: SpeechModel, component: int, labelled: LabelledFrames) -> str | None:
    """The name that the whole component should have, by the corrections that it now labels.

    Users correct a named class only where it is wrong, so those votes are biased against it.
    Its component is therefore renamed only to a name that has no real component yet.
    """
    mixture, names = model.mixture, _names(model)
    points = np.vstack([mixture.means[component], labelled.points])
    densities = emissions(mixture.select(np.array([component])), points)[0][:, 0]
    distances = np.split(2 * (densities[0] - densities[1:]), np.cumsum(labelled.lengths)[:-1])
    is_typical = np.array([np.median(each) < TYPICAL_DISTANCE * mixture.d for each in distances])
    for name, votes in Counter(labelled.names[is_typical]).most_common(1):
        if is_unnamed(model.classes[class_indices(model)[component]]) and not model.labeler.taught:
            is_clear = votes > int(np.count_nonzero(labelled.names == names[component]))
        else:
            is_new = mixture.weights[names == name].sum() * MODEL_FRAMES <= NEW_FRAMES
            is_clear = is_new and votes > 1 and bool((labelled.names == name).all())
        if is_clear and not any(c.name == name and is_unnamed(c) for c in model.classes):
            return str(name)
    return None


def _with_component_renamed(model: SpeechModel, component: int, name: str) -> SpeechModel:
    """A class that has no other component is renamed, and keeps its number and its color."""
    old = next(each for each in model.classes if component in each.members)
    classes = [each for each in model.classes if each is not old]
    if rest := tuple(member for member in old.members if member != component):
        classes.append(replace(old, members=rest))
        old = new_class(classes, (component,))
    return merged_by_name(with_classes(model, [*classes, replace(old, name=name)]), model.classes)


def _with_copy(model: SpeechModel, parent: int, name: str) -> SpeechModel:
    mixture, k, pauses = model.mixture, model.mixture.k, model.labeler.pauses
    share = NEW_FRAMES / MODEL_FRAMES * (1 - mixture.noise_weight)
    weights = np.append(mixture.weights * (1 - NEW_FRAMES / MODEL_FRAMES), share)
    grown = replace(mixture.select(np.append(np.arange(k), parent)), weights=weights)
    labeler = replace(model.labeler, pauses=(*pauses, k) if parent in pauses else pauses)
    # The noise is numbered last, so it moves up by one.
    classes = [replace(c, members=tuple(m + (m >= k) for m in c.members)) for c in model.classes]
    classes.append(replace(new_class(classes, (k,)), name=name))
    return with_classes(replace(model, mixture=grown, labeler=labeler), classes)


def _shifted(model: SpeechModel, labelled: LabelledFrames) -> SpeechModel:
    """MAP adaptation of the means. An interval counts for the likeliest component of its class.

    The labeler keeps the shifts, so that a correction counts once, however often this is done.
    """
    mixture, own = model.mixture, labelled.names[:, None] == _names(model)
    shifts = np.zeros_like(mixture.means)
    if (earlier := model.labeler.shifts) is not None:
        shifts[: len(earlier)] = earlier
    first = replace(mixture, means=mixture.means - shifts)
    table = np.where(own, _likelihoods(replace(model, mixture=first), labelled), -np.inf)
    drawn = own & (table == table.max(axis=1, keepdims=True))
    frames: Integers = labelled.lengths @ drawn
    offsets = drawn.T @ sums_of(labelled.points, labelled.lengths) - frames[:, None] * first.means
    taught = own.any(axis=0)
    shifts[taught] = (offsets / (frames + MODEL_FRAMES * mixture.weights + 1)[:, None])[taught]
    moved = replace(mixture, means=first.means + shifts)
    return replace(model, mixture=moved, labeler=replace(model.labeler, shifts=shifts))
