"""Classes from few strokes: by color, or by Gaussians over many features with one covariance.

Which of these it takes is found by holding out some of the strokes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gmmstudio.mixture import scoring
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.discriminant import Design, LabelledPoints, cross_validate
from gmmstudio.model.supervised import ClassEM, ClassMixture
from gmmstudio.support.arrays import Array, even_sample

SHADES = 4
"""The most components of a class."""
SHRINKAGE = 0.2
"""The share of its variance over the pictures that the most telling feature gets as a ridge."""
SHADES_SHRINKAGE = 0.3
"""A factor on that. Several Gaussians a class are used only where strokes bear them out."""
SAMPLE_WEIGHT = 0.6
"""The unmarked pixels' weight in the covariance. They show variety that strokes miss."""
STRETCHES = 6
"""Each class's marks are cut into so many, and every other one is held out in turn."""
TRIAL_POINTS = 300
"""From each class and from the sample: enough to choose between designs within a stroke's time."""
ENOUGH_ERROR = 0.03
"""Color, which gives the sharpest outlines, will do if it mislabels less of the held-out marks."""
SHADES_HANDICAP = 1.12
"""A factor on the error of several Gaussians a class, which learn more by chance."""
SHADES_LEADS = (0.003, 0.03)
"""By how much they must also win, for one picture and for several. They carry over least well."""
TEXTURE_HANDICAP, TEXTURE_LEAD = 1.15, 0.015
"""The same factor and margin for the Gabor textures, which take three times as long as all else."""


class Candidate(NamedTuple):
    features: int
    """How many of the leading ones it uses."""
    has_shades: bool
    """Whether a class has a Gaussian for each of its colors, or only one."""


class StrokeDesigns(NamedTuple):
    """It fits designs to the (n, d) marked points of each class, and an even sample."""

    levels: Sequence[int]
    """The numbers of leading features: the colors, the octaves too, and the textures too."""
    floor: Array
    ridge: Array
    """(d,): the scale of each feature's shrinkage."""

    @property
    def by_color(self) -> Candidate:
        return Candidate(self.levels[0], has_shades=True)

    def colors_of(self, classes: Sequence[Array]) -> ClassMixture:
        """Equally likely classes with full covariances, over the colors."""
        em = ClassEM("full", self.floor[: self.levels[0]])
        data = [Dataset(own[:, : self.levels[0]]) for own in classes]
        return em.maximize(em.expect(em.start(data, SHADES), data)[1]).with_priors(1)

    def fit(
        self, design: Candidate, classes: Sequence[Array], sample: Array, colors: ClassMixture
    ) -> ClassMixture:
        """`colors` is what `colors_of` gives for these classes."""
        if design == self.by_color:
            return colors
        *classes, sample, ridge = (
            a[..., : design.features] for a in (*classes, sample, self.ridge)
        )
        if not design.has_shades:
            return ClassMixture(_discriminant(classes, sample, ridge), np.arange(len(classes)))
        parts, weights, owners = [], [], []
        for index, own in enumerate(classes):
            shades = scoring.labels(colors.part(index), own[:, : colors.mixture.d])
            for shade in np.unique(shades):
                parts.append(own[shades == shade])
                weights.append(len(parts[-1]) / len(own) / len(classes))
                owners.append(index)
        mixture = _discriminant(parts, sample, SHADES_SHRINKAGE * ridge)
        return ClassMixture(mixture.with_weights(np.array(weights)), np.array(owners))

    def best(self, classes: Sequence[Array], sample: Array, pictures: int) -> Candidate:
        """Hold out whole stretches of marks: adjacent pixels are too alike to validate on."""
        if len(self.levels) == 1 or min(map(len, classes)) < STRETCHES:
            return self.by_color
        *classes, sample = (own[even_sample(len(own), TRIAL_POINTS)] for own in (*classes, sample))
        folds = [np.arange(len(own)) * STRETCHES // len(own) % 2 for own in classes]

        def errors(designs: list[Candidate]) -> Array:
            def fit_each(kept: list[Array]) -> list[ClassMixture]:
                colors = self.colors_of(kept)
                return [self.fit(design, kept, sample, colors) for design in designs]

            held_out = cross_validate(fit_each, classes, folds)
            return np.asarray((held_out.wrong / held_out.tested).mean(axis=(0, 2)))

        if errors([self.by_color])[0] < ENOUGH_ERROR:
            return self.by_color
        designs = [Candidate(count, own) for count in self.levels[1:] for own in (False, True)]
        costs = dict(zip(designs, errors(designs), strict=True))
        for design in designs:
            if design.has_shades:
                costs[design] = SHADES_HANDICAP * costs[design] + SHADES_LEADS[pictures > 1]
            if design.features > self.levels[1]:
                costs[design] = TEXTURE_HANDICAP * costs[design] + TEXTURE_LEAD
        return min(costs, key=costs.__getitem__)


def _discriminant(classes: Sequence[Array], sample: Array, ridge: Array) -> Mixture:
    """One Gaussian for each, with a covariance that is shrunk less for the telling features."""
    means = np.array([own.mean(axis=0) for own in classes])
    within = np.mean([own.var(axis=0) for own in classes], axis=0)
    shrinkage = SHRINKAGE * ridge / np.sqrt(_relevance(means, within + 1e-3 * ridge))
    design = Design("tied", shrinkage, unlabelled_share=SAMPLE_WEIGHT)
    return LabelledPoints(classes, sample, balanced=True).fit(design).mixture


def _relevance(means: Array, variances: Array) -> Array:
    """(d,): how well a feature alone tells any two classes apart, where the best one has 1."""
    relevance = np.full(len(variances), 1e-3)
    for mean in means:
        gaps = (means - mean) ** 2 / variances
        relevance = np.maximum(relevance, (gaps / (gaps.max(axis=1)[:, None] + 1e-9)).max(axis=0))
    return relevance
