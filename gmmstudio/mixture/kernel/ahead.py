"""Compile the kernels that a fit calls besides the pass, for a process that works ahead.

Each is called for one component in one dimension, with the types that a fit gives it.
"""

import numpy as np

from gmmstudio.mixture.kernel import constrained_steps, factors, quasi_newton, starts, terms

VECTOR, TABLE, STACK = np.ones(1), np.ones((1, 1)), np.ones((1, 1, 1))


def compile_fit() -> None:
    terms.unpack(np.ones((1, 5)), TABLE, TABLE, VECTOR, VECTOR, terms.SQUARES, False, False, False)
    starts.merge_down(np.ones(2), np.ones((2, 1)), np.ones((2, 1, 1)), 1)
    flat, memory = np.ones(4), np.ones((quasi_newton.ROWS, 4))
    quasi_newton.propose(flat, flat, np.zeros((0, 0)), STACK, VECTOR, 1, memory, -1, 1.0)


def compile_search() -> None:
    """What only the models and families of a table need."""
    quasi_newton.family_step(np.ones(5), np.ones((2, 1)), STACK, 1, STACK[:0], 0.0, 1.0)
    factors.fit_factors(TABLE, TABLE, np.ones((1, 1)), VECTOR, 1.0, 1)
    constrained_steps.untilted(TABLE, VECTOR, True, True)
    constrained_steps.scaled(STACK, VECTOR, True, np.ones(1), 1)
    constrained_steps.tilted(STACK, VECTOR, True, np.ones((1, 1, 1)), 1)
