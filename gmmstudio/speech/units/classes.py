"""A mixture's components as named, colored units, with silence among them."""

import colorsys
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.classes import color_of, default_classes, with_classes
from gmmstudio.model.model import Class, Model
from gmmstudio.speech.features.cepstra import timbre
from gmmstudio.speech.features.corpus import extractor_for
from gmmstudio.speech.labels.tiers import tidy
from gmmstudio.speech.recipe import SpeechModel, SpeechRecipe, UnitLabeler
from gmmstudio.support.arrays import Array, Floats, principal_axes

SILENCE_NAME = "sil"
SILENCE_COLOR = "#a3a8b0"
# Neighboring frames repeat each other, so each counts only in part.
EVIDENCE_PER_MS = 0.085

# In the YIQ color space, where hues of one luma look about equally light.
LUMA, CHROMA = (0.42, 0.76), 0.2


def evidence_for(recipe: SpeechRecipe) -> float | None:
    """The `UnitLabeler.evidence` that suits the recipe's hop and features."""
    options = recipe.options
    evidence = min(1.0, EVIDENCE_PER_MS * options.hop_ms) * extractor_for(recipe).tuning.evidence
    return evidence if options.sequence else None


def silent_components(recipe: SpeechRecipe, mixture: Mixture) -> list[int]:
    """From the quietest on."""
    level, loudness = recipe.silence_level, mixture.means[:, 0]
    return [] if level is None else [int(c) for c in np.argsort(loudness) if loudness[c] < level]


def model_with_units(recipe: SpeechRecipe, mixture: Mixture, *, pause: bool = False) -> SpeechModel:
    """A class for each component, but one for all the silent ones: with `pause`, the last."""
    count = mixture.k - pause
    colors = sound_colors(mixture.means[:count], recipe) if count else []
    classes = [Class(c + 1, f"u{c + 1}", colors[c], (c,)) for c in range(count)]
    silent = tuple(range(count, mixture.k) or silent_components(recipe, mixture))
    if silent:  # one class, which takes the number of its first component
        classes = [each for each in classes if each.members[0] not in silent]
        classes.append(Class(min(silent) + 1, SILENCE_NAME, SILENCE_COLOR, tuple(sorted(silent))))
        classes.sort(key=lambda each: each.number)
    classes += default_classes(mixture.k, mixture.family)[mixture.k :]
    return Model(recipe, mixture, UnitLabeler(evidence_for(recipe), silent), tuple(classes))


def merged_by_name(model: SpeechModel, before: Sequence[Class] = ()) -> SpeechModel:
    """Units of one name as one class. It has the looks of the one that had the name `before`."""
    held = {(each.number, each.name) for each in before}
    classes: dict[str, Class] = {}
    for each in sorted(model.classes, key=lambda c: (c.number, c.name) not in held):
        name = tidy(each.name)
        first = classes.get(name, replace(each, name=name, members=()))
        classes[name] = replace(first, members=tuple(sorted(first.members + each.members)))
    return with_classes(model, classes.values())


def sound_colors(means: Floats, recipe: SpeechRecipe) -> list[str]:
    """Similar sounds get similar colors: the hue follows the spectrum's two main ways to vary.

    The third sets the lightness. Ranks, not values, spread the units over the whole range.
    """
    places = timbre(means, recipe)
    centered = np.pad(places - places.mean(axis=0), ((0, 0), (0, 1)))  # so that two give three axes
    first, second, third = (centered @ principal_axes(centered.T @ centered)[1][:, :3]).T
    hue = 2 * np.pi * _ranks(np.arctan2(second, first))
    luma = np.interp(_ranks(third), (0, 1), LUMA)
    colors = map(colorsys.yiq_to_rgb, luma, CHROMA * np.cos(hue), CHROMA * np.sin(hue))
    return [*map(color_of, colors)]


def _ranks(values: Array) -> Floats:
    return (np.argsort(np.argsort(values)) + 0.5) / len(values)
