"""What a mixture says of each point. Any number type is accepted, and NaN is a missing value.

`groups` gives each component, and then the noise, a group number: responsibilities are summed
by group, and labels are group numbers.
"""

from __future__ import annotations

from typing import NamedTuple

import msgspec
import numpy as np

from gmmstudio.mixture import kernel, passes
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.errors import InputError
from gmmstudio.support.parallel import parallel_map

# Values in a chunk: it is checked, converted and used while still in cache.
CHUNK_VALUES = 100_000
# From this K times d, a second pass costs less than treating a tied covariance as K full ones.
TIED_SHORT_CUT = 48


class Classified(NamedTuple):
    labels: Array  # (N,)
    confidence: Floats  # (N,): the responsibility of the label
    log_density: Floats  # (N,)


def classify(mixture: Mixture, points: Array, groups: Array | None = None) -> Classified:
    size = len(points)
    outputs = _grouped(mixture, groups)._replace(
        labels=np.empty(size, np.int32), confidence=np.empty(size), log_density=np.empty(size)
    )
    _evaluate(mixture, points, kernel.fused.SOFT, outputs)
    return Classified(outputs.labels, outputs.confidence, outputs.log_density)


def labels(mixture: Mixture, points: Array, groups: Array | None = None) -> Array:
    """The labels of `classify` alone, which is quicker."""
    outputs = _grouped(mixture, groups)._replace(labels=np.empty(len(points), np.int32))
    _evaluate(
        mixture, points, kernel.fused.SOFT if len(outputs.groups) else kernel.fused.NONE, outputs
    )
    return outputs.labels


def log_density(mixture: Mixture, points: Array) -> Floats:
    outputs = kernel.fused.Outputs(log_density=np.empty(len(points)))
    _evaluate(mixture, points, kernel.fused.SOFT, outputs)
    return outputs.log_density


def responsibilities(mixture: Mixture, points: Array, groups: Array | None = None) -> Floats:
    """(N, K), or a column for each number up to the highest group."""
    return _table(mixture, points, kernel.fused.SOFT, groups)


def log_joint(mixture: Mixture, points: Array) -> Floats:
    """(N, K): the log of each component's weight times its density."""
    return _table(mixture, points, kernel.fused.NONE, None)


def impute(mixture: Mixture, points: Array) -> Floats:
    """The points with each missing value replaced by its mean given the rest of its row.

    Under a transform, that is the mean on the transformed scale, taken back to the data's units.
    """
    gaussians = msgspec.structs.replace(mixture, noise_weight=0.0)
    outputs = kernel.fused.Outputs(imputed=np.nan_to_num(np.array(points, np.float64, order="C")))
    _evaluate(gaussians, points, kernel.fused.SOFT, outputs)
    if mixture.transform is None:
        return outputs.imputed
    measured = outputs.imputed[:, : mixture.d]
    measured[:] = mixture.transform.inverse(measured)
    return np.where(np.isnan(points), outputs.imputed, points)


def _table(mixture: Mixture, points: Array, mode: int, groups: Array | None) -> Floats:
    outputs = _grouped(mixture, groups)
    outputs = outputs._replace(table=np.zeros((len(points), outputs.names.max() + 1)))
    _evaluate(mixture, points, mode, outputs)
    return outputs.table


def _grouped(mixture: Mixture, groups: Array | None) -> kernel.fused.Outputs:
    count = mixture.component_count
    if groups is None:
        return kernel.fused.Outputs(names=np.arange(count))
    numbers = np.array(groups, np.int64)
    if numbers.shape != (count,) or numbers.min() < 0:
        raise ValueError(f"groups must hold {count} numbers, none negative")
    names, members = np.unique(numbers, return_inverse=True)
    if len(names) == count:
        return kernel.fused.Outputs(names=numbers)
    return kernel.fused.Outputs(names=names, groups=members.astype(np.int64))


def _evaluate(mixture: Mixture, points: Array, mode: int, outputs: kernel.fused.Outputs) -> None:
    if points.ndim != 2 or points.shape[1] != mixture.width:
        raise InputError(
            f"The model needs rows of {mixture.width} features, not shape {points.shape}."
        )
    origin = np.sort(mixture.means, axis=0)[mixture.k // 2].astype(np.float64)
    # Only densities need the quadratic term that tied components share; it takes a second pass.
    densities = bool(len(outputs.log_density) or (mode == kernel.fused.NONE and len(outputs.table)))
    linear = not densities or mixture.k * mixture.d >= TIED_SHORT_CUT
    complete = passes.terms_for(mixture, origin, linear=linear)
    shared = None
    if densities and complete.basis == kernel.terms.LINEAR:
        at_origin = Mixture("full", np.ones(1), origin[None], mixture.covariances[None])
        shared = passes.terms_for(at_origin, origin)

    def run(rows: slice) -> None:
        chunk = passes.as_points(points[rows])
        terms, incomplete = complete, None
        if passes.has_missing(chunk):
            terms = passes.terms_for(mixture, origin, missing=True)
            incomplete = passes.missing_values_for(terms)
        part = kernel.fused.Outputs(
            outputs.groups, outputs.names, *(array[rows] for array in outputs[2:])
        )
        kernel.fused.fused_pass(chunk, passes.EMPTY, terms, mode, False, part, incomplete)
        if shared is not None and terms is complete:
            quadratic = np.empty((len(chunk), 1))
            alone = kernel.fused.Outputs(names=np.arange(1), table=quadratic)
            kernel.fused.fused_pass(
                chunk, passes.EMPTY, shared, kernel.fused.NONE, False, alone, None
            )
            target = part.table if mode == kernel.fused.NONE else part.log_density[:, None]
            target += quadratic - shared.peaks

    most = max(2, 2 * points.size // CHUNK_VALUES)
    parallel_map(run, passes.chunks(len(points), complete, most))
