"""The categorical block of a component: independent questions, as in latent class analysis.

A component's density is the product of its blocks' densities. A point holds its measurements
first, and then an indicator for each answer to each question: 1 for the answer that it gave, and
else 0. A question with no 1 was not answered, and so adds nothing to the likelihood.
"""

import msgspec
import numpy as np

from gmmstudio.mixture.fit_settings import TINY
from gmmstudio.support.arrays import Array, Floats, Integers
from gmmstudio.support.errors import InputError

LEAST_PROBABILITY = 1e-10
"""Keeps every log finite, and lets EM return to an answer that a class had given up."""


class Categories(msgspec.Struct, frozen=True, eq=False):
    levels: tuple[int, ...]
    """How many answers each question has."""
    probabilities: Floats
    """(K, answers). Those of one question add up to 1."""

    @staticmethod
    def from_counts(levels: tuple[int, ...], counts: Floats) -> "Categories":
        """The M-step. A question that nobody in a component answered has equal probabilities."""
        counts = counts + TINY
        shares = np.maximum(counts / question_totals(levels, counts), LEAST_PROBABILITY)
        return Categories(levels, shares)

    @staticmethod
    def uniform(levels: tuple[int, ...], k: int) -> "Categories":
        return Categories.from_counts(levels, np.ones((k, sum(levels))))

    @property
    def parameter_count(self) -> int:
        return len(self.probabilities) * (sum(self.levels) - len(self.levels))

    def select(self, components: Integers) -> "Categories":
        return Categories(self.levels, self.probabilities[components])

    def covariances(self) -> Floats:
        """(K, answers, answers): those of the indicators, kept from being singular."""
        shares, questions = self.probabilities, np.arange(len(self.levels)).repeat(self.levels)
        products = shares[:, :, None] * shares[:, None, :] * (questions[:, None] == questions)
        return np.asarray((shares + 1e-4)[:, :, None] * np.eye(len(questions)) - products)

    def sample(self, components: Integers, rng: "np.random.Generator") -> Floats:
        """The indicators of a new point from each of these components."""
        parts = by_question(self.levels, self.probabilities)
        codes = [
            (part.cumsum(axis=1)[components, :-1] < rng.random((len(components), 1))).sum(axis=1)
            for part in parts
        ]
        return indicators(self.levels, codes)

    def validate(self, k: int) -> None:
        shares = self.probabilities
        if min(self.levels, default=0) < 1 or shares.shape != (k, sum(self.levels)):
            raise InputError("The mixture needs a probability for each component and answer.")
        totals = question_totals(self.levels, shares)
        if not (shares.dtype == np.float64 and shares.min() > 0 and np.allclose(totals, 1)):
            raise InputError("The probabilities of a question's answers must add up to 1.")


def indicators(levels: tuple[int, ...], codes: list[Array]) -> Floats:
    """(N, answers), from each question's (N,) answers, which count from 0. -1 is none."""
    parts = [own[:, None] == np.arange(count) for count, own in zip(levels, codes, strict=True)]
    return np.hstack(parts, dtype=np.float64)


def by_question(levels: tuple[int, ...], values: Array) -> list[Array]:
    """(n, answers) values, cut into one array for each question."""
    return np.split(values, np.cumsum(levels)[:-1], axis=1)


def question_totals(levels: tuple[int, ...], values: Floats) -> Floats:
    """For each of these (n, answers) values, the sum over its question's answers."""
    counts = np.array(levels)
    return np.add.reduceat(values, counts.cumsum() - counts, axis=1).repeat(counts, axis=1)
