"""Facts of arithmetic that the image methods share."""

from typing import TypeVar

from gmmstudio.support.arrays import Array

Width = TypeVar("Width", float, Array)

BYTE_MAX = 255
"""White, or opaque, in 8 bits."""
TINY = 1e-6
"""Keeps a divisor or the argument of a log above 0, in float32 too."""
LEAST_ODDS = -30
"""The log-odds that stand for never. Lower ones give denormal numbers, which are slow."""


def uniform_variance(width: Width) -> Width:
    """Of values that are spread evenly over this width, as the errors of rounding are."""
    variance: Width = width**2 / 12
    return variance
