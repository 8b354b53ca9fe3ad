"""Figures as a paper prints them: those of one row have the same decimals."""

import numpy as np

from gmmstudio.support.arrays import Floats

LEAST_SHOWN = 0.001  # with three decimals
LEAST_SPREAD = 1e-4
"""Of the means. A constant column has a spread of rounding errors, which is not worth showing."""


def decimals_for(means: Floats, spreads: Floats, digits: int) -> int:
    """As many as give the largest spread so many digits."""
    largest = np.nan_to_num(spreads).max()
    size = np.abs(np.nan_to_num(means)).max()
    return max(digits - 1 - int(np.floor(np.log10(max(largest, LEAST_SPREAD * size) or 1))), 0)


def written(values: Floats, decimals: int, errors: Floats | None) -> list[str]:
    cells = [f"{value:z.{decimals}f}" if np.isfinite(value) else "" for value in values]
    if errors is None:
        return cells
    return [c and f"{c} ({error:.{decimals}f})" for c, error in zip(cells, errors, strict=True)]


def p_value(p: float) -> str:
    return f"< {LEAST_SHOWN}" if p < LEAST_SHOWN else f"{p:.3f}" if np.isfinite(p) else ""


def ratio(value: float) -> str:
    return f"{value:.3f}" if LEAST_SHOWN <= value < 1 / LEAST_SHOWN else f"{value:.1e}"
