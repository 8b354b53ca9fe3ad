"""Fitting and labelling take any extractor's features, wherever its columns lie."""

import numpy as np
from msgspec.structs import asdict

from gmmstudio.speech.features import corpus as corpus_module
from gmmstudio.speech.features.cepstra import Cepstra
from gmmstudio.speech.features.corpus import EXTRACTORS
from gmmstudio.speech.kind import KIND
from gmmstudio.speech.recipe import SpeechRecipe
from gmmstudio.speech.units import labelling
from gmmstudio.support.task import UNWATCHED
from tests.speech.synthesis import PHONES, fit, inputs_of


class MirroredRecipe(SpeechRecipe, frozen=True, tag="mirrored"):
    pass


class Mirrored(Cepstra):
    """The cepstra and their deltas in reverse order, so that energy comes last."""

    def learn(self, signals, start, task):
        return MirroredRecipe(**asdict(super().learn(signals, start, task)))

    def points(self, signal, recipe, task):
        return super().points(signal, recipe, task)[:, ::-1]

    def rescaled(self, points, speech, recipe):
        points, recipe = Cepstra().rescaled(points[:, ::-1], speech, recipe)
        return points[:, ::-1].copy(), recipe

    def static_columns(self, recipe):
        return len(recipe.scales) - 1 - super().static_columns(recipe)

    def orders(self, recipe):
        return super().orders(recipe)[::-1]

    def loudness(self, points, recipe):
        return points[:, -1]

    def timbre(self, points, recipe):
        return Cepstra().timbre(points[:, ::-1], recipe)


def test_the_order_of_an_extractors_columns_changes_nothing(corpus, model, monkeypatch):
    monkeypatch.setitem(EXTRACTORS, MirroredRecipe, Mirrored())
    monkeypatch.setitem(corpus_module.RECIPES, "classic", MirroredRecipe)
    monkeypatch.setattr(labelling, "PREVIEW_ROWS", 100)
    mirrored = fit(corpus, len(PHONES)).model
    np.testing.assert_allclose(mirrored.mixture.means[:, ::-1], model.mixture.means, atol=1e-4)
    assert mirrored.classes == model.classes
    for preview in (False, True):
        found, expected = (
            KIND.assign(each, inputs_of(corpus[:1]), UNWATCHED, preview=preview)[0].labels
            for each in (mirrored, model)
        )
        np.testing.assert_array_equal(found, expected)
