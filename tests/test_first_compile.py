"""What is compiled ahead is what a fit goes on to call."""

import numpy as np

from gmmstudio.mixture.fitting import fit_mixture
from gmmstudio.mixture.kernel import ahead


def test_a_fit_needs_no_other_signature_than_those_compiled_ahead():
    ahead.compile_later_kernels()
    fit_mixture(np.random.default_rng(0).normal(size=(100, 3)), 3)
    for kernel in (ahead.unpack, ahead.merge_down, ahead.secant.propose):
        assert len(kernel.signatures) == 1
