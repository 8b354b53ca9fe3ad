"""Filters in a window that slides along the rows, centered as in `scipy.ndimage`.

That library takes as long to load as a few minutes of speech take to analyze.
"""

import numpy as np

from gmmstudio.support.arrays import Array, Floats


def sliding(extreme: np.ufunc, rows: Array, width: int) -> Array:
    """The `np.minimum` or `np.maximum` of each window, from windows that double in width."""
    found, span = rows.take(np.arange(len(rows) + width - 1) - width // 2, axis=0, mode="clip"), 1
    while step := min(span, width - span):
        found, span = extreme(found[:-step], found[step:]), span + step
    return found


def opening(rows: Array, width: int) -> Array:
    """Without the peaks, or the runs of True, that are narrower than `width`."""
    return sliding(np.maximum, sliding(np.minimum, rows, width)[::-1], width)[::-1]


def sliding_sum(rows: Array, width: int, *, mirrored: bool = False) -> Floats:
    """Zeros lie past both ends, or else the rows' mirror image."""
    margins = [(width // 2 + 1, (width - 1) // 2), *[(0, 0)] * (rows.ndim - 1)]
    padded = np.pad(rows, margins, "symmetric") if mirrored else np.pad(rows, margins)
    totals = padded.cumsum(axis=0, dtype=np.float64)
    return np.asarray(totals[width:] - totals[:-width])
