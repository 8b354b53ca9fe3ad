"""Learn from named intervals: a class for each name, or a model of units that follows them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gmmstudio.mixture.covariance import storage_of
from gmmstudio.mixture.optimizers.baum_welch import SHRINKAGE, WIDENING
from gmmstudio.model.discriminant import Design, LabelledPoints
from gmmstudio.model.kind import Features, Fitted
from gmmstudio.model.model import Class, Model
from gmmstudio.speech.features import corpus
from gmmstudio.speech.features.corpus import SpeechFeatures, SpeechInput, extractor_for
from gmmstudio.speech.features.pauses import long_pauses
from gmmstudio.speech.labels.phones import PAUSE_LABEL, why_no_phones
from gmmstudio.speech.options import SpeechOptions
from gmmstudio.speech.recipe import (
    FittedSpeech,
    SpeechModel,
    SpeechRecipe,
    SpeechSettings,
    UnitLabeler,
)
from gmmstudio.speech.units.classes import SILENCE_COLOR, SILENCE_NAME, evidence_for, sound_colors
from gmmstudio.speech.units.corrections import adapted_to, renumbered
from gmmstudio.speech.units.discovery import fit_units
from gmmstudio.speech.units.labelled_frames import LabelledFrames, labelled_frames
from gmmstudio.support.blas import single_threaded
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task


@dataclass(frozen=True, kw_only=True, eq=False)
class FeaturesWithLabels(SpeechFeatures):
    labelled: LabelledFrames


@single_threaded()
def extract(
    inputs: Sequence[SpeechInput],
    options: SpeechOptions,
    task: Task,
    recipe: SpeechRecipe | None = None,
) -> SpeechFeatures:
    """Labelled frames are gathered apart, so that labels do not change the sample of points."""
    describing, reading = task.divided(0.9)
    features = corpus.extract(inputs, options, describing, recipe)
    if recipe is not None:
        return features
    labelled, notes = labelled_frames(inputs, features.recipe, reading, references=options.teach)
    if labelled is None and options.teach:
        raise InputError(why_no_phones([item.source for item in inputs], options.tier))
    if labelled is None:
        return features
    features = replace(features, notes=(*features.notes, *notes))
    return FeaturesWithLabels(**vars(features), labelled=labelled)


@single_threaded()
def fit(features: Features[SpeechRecipe], settings: SpeechSettings, task: Task) -> FittedSpeech:
    assert isinstance(features, SpeechFeatures)
    if not isinstance(features, FeaturesWithLabels):
        return fit_units(features, settings, task)
    if settings.options.teach:
        return _fit_phones(features, settings)
    fitted = fit_units(features, settings, task)
    model = adapted_to(renumbered(fitted.model, features.labelled), features.labelled)
    return replace(fitted, model=model)


@single_threaded()
def retaught(model: SpeechModel, inputs: Sequence[SpeechInput], task: Task) -> SpeechModel:
    """The model after the inputs' corrections. Units that they do not touch stay as they are."""
    if model.labeler.stays is not None:  # an aligner is anchored by them instead
        return model
    labelled = labelled_frames(inputs, model.recipe, task, references=False)[0]
    return model if labelled is None else adapted_to(model, labelled)


def _fit_phones(features: FeaturesWithLabels, settings: SpeechSettings) -> FittedSpeech:
    recipe, labelled = features.recipe, features.labelled.usable(())
    if not len(labelled.names):
        raise InputError("The corrections name no phone. Rename some classes, or do not teach.")
    names = sorted(set(labelled.names))
    points = [labelled.take(labelled.names == name).points for name in names]
    pauses = [name for name in names if PAUSE_LABEL.fullmatch(name)]
    silent = long_pauses(features.quiet, recipe.options.hop_seconds)
    if not pauses and silent.any():  # many aligners leave the pauses blank
        names.append(SILENCE_NAME)
        pauses.append(SILENCE_NAME)
        points.append(features.points[silent])
    tuning, covariance = extractor_for(recipe).tuning, settings.covariance or "full"
    known, floor = LabelledPoints(points), extractor_for(recipe).variance_floor(recipe)
    prior = SHRINKAGE * (len(floor) if storage_of(covariance).has_matrices else 1)
    pooling = prior / (prior + np.array([len(own) for own in points]))
    ridge = floor + WIDENING * known.within_variances()
    mixture = known.fit(Design(covariance, ridge, pooling)).mixture
    # A weight is the chance of being drawn at a switch, so it goes by intervals and not by time.
    met = Counter(labelled.names)
    draws = np.array([met[name] or max(met.values()) for name in names], np.float64)
    mixture = mixture.with_weights(draws / draws.sum())
    colors = sound_colors(mixture.means, recipe)
    classes = tuple(
        Class(c + 1, name, SILENCE_COLOR if PAUSE_LABEL.fullmatch(name) else colors[c], (c,))
        for c, name in enumerate(names)
    )
    if evidence := evidence_for(recipe):
        evidence = min(1.0, evidence * tuning.taught_evidence)
    labeler = UnitLabeler(evidence, (*map(names.index, pauses),), taught=True, labels=(*names,))
    notes = ("K is not used: the labels give the classes.",) if settings.k else ()
    return Fitted(Model(recipe, mixture, labeler, classes), fit=None, notes=notes)
