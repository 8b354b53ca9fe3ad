"""Frames as observations of the hidden Markov model, in the fit and in the labelling alike."""

from dataclasses import dataclass

import numpy as np

from gmmstudio.mixture.optimizers.baum_welch import Sequences
from gmmstudio.speech.features.boundaries import HIGHEST_SWITCH
from gmmstudio.speech.features.pauses import long_pauses
from gmmstudio.speech.recipe import SpeechModel
from gmmstudio.support.arrays import Array, Floats, Integers

# Labelled phones also change where the spectrum does not, so a taught model switches more freely.
TAUGHT_SWITCH_GAIN, LOWEST_TAUGHT_SWITCH = 2, 0.01


@dataclass(frozen=True, eq=False)
class Frames(Sequences):
    """Features alone cannot know a pause in a new noise, so its odds come from the spectrum."""

    pause_odds: Array
    pauses: tuple[int, ...]
    """The components that gain those odds."""

    @classmethod
    def of(
        cls,
        model: SpeechModel,
        points: Floats,
        pause_odds: Array,
        switches: Array | float = 1.0,
        steadiness: Array | float = 1.0,
    ) -> "Frames":
        labeler, ones = model.labeler, np.ones(len(points))
        if labeler.evidence is None:  # where every step is a switch, the model is the plain mixture
            switches = steadiness = 1.0
        if labeler.taught:  # the labels decide what short gaps, such as closures, are
            pause_odds = pause_odds * long_pauses(pause_odds > 0, model.recipe.options.hop_seconds)
            raised = np.clip(TAUGHT_SWITCH_GAIN * switches, LOWEST_TAUGHT_SWITCH, HIGHEST_SWITCH)
            switches = np.maximum(switches, raised)
        evidence = (labeler.evidence or 1) * steadiness * ones
        return cls(points, switches * ones, evidence, 0.0, pause_odds, labeler.pauses)

    def weigh(self, log_densities: Floats, rows: slice) -> None:
        super().weigh(log_densities, rows)
        if self.pauses:
            odds, own = self.pause_odds[rows], log_densities[:, list(self.pauses)]
            lag = log_densities.max(axis=1) - own.max(axis=1)
            # Where the spectrum shows a pause, no unit may outdo it by the features alone.
            lift = np.where(odds > 0, lag, 0)
            log_densities[:, list(self.pauses)] = own + (odds + lift)[:, None]


def sums_of(rows: Floats, lengths: Integers) -> Floats:
    """Over each of the runs of rows that have these lengths."""
    return np.add.reduceat(rows, np.cumsum(lengths) - lengths) if len(lengths) else rows
