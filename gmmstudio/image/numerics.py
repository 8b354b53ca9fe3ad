"""Facts of arithmetic that the image methods share."""

BYTE_MAX = 255
"""White, or opaque, in 8 bits."""
EXTREME = 0.005
"""The share at each end of a picture's tones that glare or dirt may take."""
TINY = 1e-6
"""Keeps a divisor or the argument of a log above 0, in float32 too."""
LEAST_ODDS = -30
"""The log-odds that stand for never. Lower ones give denormal numbers, which are slow."""
