"""Figures as a paper prints them: those of one row have the same decimals."""

import numpy as np

from gmmstudio.support.arrays import Floats


def decimals_for(means: Floats, deviations: Floats) -> int:
    """As many as give the largest deviation three digits, so that a standard error has one."""
    largest = max(np.nan_to_num(deviations).max(), 1e-4 * np.abs(np.nan_to_num(means)).max())
    return max(2 - int(np.floor(np.log10(largest or 1))), 0)


def written(values: Floats, decimals: int, errors: Floats | None) -> list[str]:
    cells = [f"{value:z.{decimals}f}" if np.isfinite(value) else "" for value in values]
    if errors is None:
        return cells
    return [c and f"{c} ({error:.{decimals}f})" for c, error in zip(cells, errors, strict=True)]


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}" if np.isfinite(p) else ""


def ratio(value: float) -> str:
    return f"{value:.3f}" if 0.001 <= value < 1000 else f"{value:.1e}"
