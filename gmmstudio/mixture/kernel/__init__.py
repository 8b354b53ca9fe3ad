"""The compiled code, on which every fit and prediction runs.

`terms` turns parameters into coefficients, `fused` runs them over blocks of points, and `terms`
turns the sums back into moments. `block`, `families` and `missing` are the steps of one block.
No index is checked.

Write `kernel.fused.fused_pass`: a module loads at its first use, and only then does the compiler.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gmmstudio.mixture.kernel import block as block
    from gmmstudio.mixture.kernel import constrained_steps as constrained_steps
    from gmmstudio.mixture.kernel import factors as factors
    from gmmstudio.mixture.kernel import fused as fused
    from gmmstudio.mixture.kernel import missing as missing
    from gmmstudio.mixture.kernel import quasi_newton as quasi_newton
    from gmmstudio.mixture.kernel import simd as simd
    from gmmstudio.mixture.kernel import starts as starts
    from gmmstudio.mixture.kernel import terms as terms
else:

    def __getattr__(name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        return import_module(f"{__name__}.{name}")
