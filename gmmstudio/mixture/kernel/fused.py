"""The fused pass: log-densities, responsibilities and their sums, a block at a time."""

from typing import NamedTuple

import numpy as np

from gmmstudio.mixture.kernel import block, families, missing
from gmmstudio.mixture.kernel.block import (
    BEST,
    BEST_INDEX,
    BLOCK,
    LINE,
    LOG_DENSITY,
    STRIDE,
    WEIGHT,
)
from gmmstudio.mixture.kernel.matrices import add_row
from gmmstudio.mixture.kernel.missing import MissingValues
from gmmstudio.mixture.kernel.simd import TILE, WIDE, padded
from gmmstudio.mixture.kernel.terms import LINEAR, PRODUCTS, Terms
from gmmstudio.support.arrays import Array, Floats, Integers
from gmmstudio.support.jit import allocating, compiled, internal

# Where the responsibilities come from.
SOFT = 0  # Bayes' rule
HARD = 1  # all to the likeliest component
GIVEN = 2  # `Outputs.table`
NONE = 3  # nowhere: the log-joints go to `Outputs.table`

# A responsibility below this times the component's weight adds nothing that a double can hold.
NEGLIGIBLE = 1e-14
# Skipping such points pays from this many features, if at most this share of the block remains.
SPARSE_FEATURES, SPARSE_SHARE = 10, 0.7


class Outputs(NamedTuple):
    """What to write for each point; an empty array is not written."""

    groups: Integers = np.zeros(0, np.int64)  # (K,): each one's group; empty if each is its own
    names: Integers = np.zeros(0, np.int64)  # (groups,): the label to write for each
    labels: Array = np.zeros(0, np.int32)  # (N,)
    confidence: Floats = np.zeros(0)  # (N,): the responsibility of the label
    log_density: Floats = np.zeros(0)  # (N,)
    table: Floats = np.zeros((0, 0))  # (N, groups): responsibilities or log-joints
    imputed: Floats = np.zeros((0, 0))  # (N, d): each missing value gains its conditional mean


NO_OUTPUTS = Outputs()


class Scratch(NamedTuple):
    """What is known of one block, a point to a column. Every block reuses it."""

    values: Floats  # (basis, STRIDE): the points less the origin, a 1, then the quadratic terms
    joint: Floats  # (K, STRIDE): log-joints, then responsibilities times the points' weights
    notes: Floats  # (NOTES, STRIDE)
    deviations: Floats  # (d + 1, STRIDE): from one centered component's mean
    grouped: Floats  # (groups, STRIDE)
    rows: Integers  # (STRIDE,): the rows of the points to read
    powers: Floats  # empty, or what `families.transform` notes
    tails: Floats  # empty, or what `families.to_student` notes
    answers: Floats  # empty, or (answers, STRIDE): the points' indicators
    answered: Floats  # empty, or (K, STRIDE): the log-probability of each point's answers


@compiled
def fused_pass(
    points: Floats,
    weights: Floats,
    terms: Terms,
    mode: int,
    summing: bool,
    outputs: Outputs,
    incomplete: MissingValues | None,
) -> tuple[float, float, Floats, Floats, Floats]:
    """The log-likelihood, the entropy, the sums (K, basis), the dots and the answers' counts.

    It writes `outputs` unless it is `summing`. `weights` is (N,) or empty. Missing values need
    every component centered; if `incomplete` is None, numba compiles none of the code for them.
    """
    (k, d), basis_size = terms.means.shape, terms.coefficients.shape[1]
    # Spare rows make whole tiles. A transform adds d rows to the dots, for its derivatives, and a
    # last entry for its logs.
    transforming = terms.transform.shape[0] > 0
    centered = k + transforming if terms.centered_count else 0
    side = padded(d + 1 + d * transforming, TILE) + 2
    components = padded(k + (terms.noise.shape[0] > 0), TILE)
    answers = terms.answer_logs.shape[1]
    scratch = Scratch(
        _block_table((basis_size if terms.centered_count < k else d + 1) + 2),
        _block_table(components),
        _block_table(block.NOTES),
        _block_table(side if centered else 0),
        _block_table(outputs.names.shape[0] if outputs.groups.shape[0] else 0),
        np.zeros(STRIDE, np.int64),
        _block_table((2 * d + 1) * transforming),
        _block_table(families.TAIL_ROWS + 2 * k if terms.freedom else 0),
        _block_table(answers + 2 if answers else 0),
        _block_table(components if answers else 0),
    )
    sums = np.zeros((components if summing else 0, basis_size + 2))
    dots = np.zeros((centered if summing else 0, side, side if terms.basis == PRODUCTS else 3))
    counts = np.zeros((components if summing else 0, answers + 2))
    totals = _run_blocks(
        points, weights, terms, mode, outputs, incomplete, scratch, sums, dots, counts
    )
    return totals[0], totals[1], sums, dots, counts


@allocating
def _block_table(rows: int) -> Floats:
    """Zeros (rows, STRIDE) that begin at a cache line. A vector that spans two loads slowly."""
    space = np.zeros(rows * STRIDE + LINE)
    first = -(np.int64(space.ctypes.data) // space.itemsize) % LINE
    return space[first : first + rows * STRIDE].reshape((rows, STRIDE))


@internal
def _run_blocks(
    points: Floats,
    weights: Floats,
    terms: Terms,
    mode: int,
    outputs: Outputs,
    incomplete: MissingValues | None,
    scratch: Scratch,
    sums: Floats,
    dots: Floats,
    counts: Floats,
) -> tuple[float, float]:
    values, joint, notes, _, grouped, rows, powers, tails, answers, answered = scratch
    size, (k, d) = points.shape[0], terms.means.shape
    expanding, has_noise = terms.centered_count < k, terms.noise.shape[0] > 0
    student, transforming = terms.freedom > 0, powers.shape[0] > 0
    subtracted = terms.transform[families.ZERO] if transforming else terms.origin
    log_likelihood = entropy = noise_count = 0.0
    for n in range(BLOCK):
        values[d, n] = 1.0
    if student:
        families.count_observed(terms.freedom, d, rows, 0, tails)
    for start in range(0, size, BLOCK):
        count = BLOCK if start + BLOCK <= size else size - start
        width = padded(count, WIDE)
        _list_rows(start, count, weights, rows, notes)
        block.read_rows(points, rows, width, subtracted, values)
        if answers.shape[0]:
            block.read_answers(points, rows, width, d, answers)
        if transforming:
            families.transform(terms.transform, terms.origin, values, powers, width)
        if incomplete is not None:
            missing.condition(incomplete, values, count, width)
            if student:
                families.count_observed(terms.freedom, d, incomplete.ends, count, tails)
        if expanding and terms.basis != LINEAR:
            block.add_quadratic_terms(values, d, terms.basis, width)

        # The E-step: the log of weight times density, then the responsibilities.
        if mode == GIVEN:
            _read_responsibilities(outputs.table, rows, notes, width, joint)
        else:
            if expanding:
                block.multiply(terms.coefficients, k, values, joint, width)
            if has_noise:
                _noise_log_joint(terms.noise, values, joint, k, width)
            for c in range(k if terms.centered_count else 0):
                if incomplete is not None:
                    missing.fill(incomplete, values, count, c)
                if terms.centered[c]:
                    block.centered_log_joint(terms, c, values, joint, width)
            if student:
                families.to_student(terms.freedom, terms.peaks, joint, tails, width)
            if incomplete is not None:
                missing.to_marginal(incomplete.constants, joint, k, count)
            for c in range(k if transforming else 0):
                add_row(joint, c, 1.0, powers, 2 * d)  # the Jacobian
            if answers.shape[0]:
                block.multiply(terms.answer_logs, k + has_noise, answers, answered, width)
                for c in range(k + has_noise):
                    add_row(joint, c, 1.0, answered, c)
        if mode == SOFT:
            block_likelihood, block_entropy = block.normalize(joint, k + has_noise, notes, width)
            log_likelihood += block_likelihood
            entropy += block_entropy
        elif mode == HARD:
            block.find_best(joint, k + has_noise, notes, width)
            log_likelihood += block.harden(joint, k + has_noise, notes, width)

        if not sums.shape[0]:
            _write_outputs(outputs, joint, grouped, notes, start, count, width)
            if incomplete is not None and outputs.imputed.shape[0]:
                missing.impute(incomplete, terms.means, joint, start, count, outputs.imputed)
            continue

        # The M-step's sums.
        if answers.shape[0]:
            block.add_dots(joint, k, answers, terms.answer_logs.shape[1], width, counts, False)
        if incomplete is not None:
            missing.add_conditional_covariances(incomplete, joint, k, count, dots)
        if student:
            families.apply_robust_weights(tails, joint, k, width, sums)
        if transforming:
            families.add_logs(powers, notes, joint, k * has_noise, width, dots[k])
        if expanding:
            block.add_dots(joint, k, values, terms.coefficients.shape[1], width, sums, False)
        for c in range(k if terms.centered_count else 0):
            if incomplete is not None:
                missing.fill(incomplete, values, count, c)
            if terms.centered[c]:
                sparse = (
                    incomplete is None and d >= SPARSE_FEATURES and not (student or transforming)
                )
                _sum_centered(points, start, count, terms, c, sparse, scratch, dots[c])
        for n in range(count if has_noise else 0):
            noise_count += joint[k, n]

    if sums.shape[0]:
        _pack_dots(dots, terms.centered, d, terms.basis, sums)
        if has_noise:
            sums[k, d] = noise_count
    return log_likelihood, entropy


@internal
def _list_rows(start: int, count: int, weights: Floats, rows: Integers, notes: Floats) -> None:
    """The last block is padded with copies of its first point, at no weight."""
    for n in range(count):
        rows[n] = start + n
        notes[WEIGHT, n] = weights[start + n] if weights.shape[0] else 1.0
    for n in range(count, padded(count, WIDE)):
        rows[n], notes[WEIGHT, n] = start, 0.0


@internal
def _noise_log_joint(noise: Floats, values: Floats, joint: Floats, row: int, width: int) -> None:
    """Uniform over the features that each point has."""
    for n in range(width):
        joint[row, n] = noise[0]
    for j in range(noise.shape[0] - 1):
        for n in range(width):
            joint[row, n] -= noise[j + 1] if values[j, n] == values[j, n] else 0.0


@internal
def _read_responsibilities(
    table: Floats, rows: Integers, notes: Floats, width: int, joint: Floats
) -> None:
    for n in range(width):
        for k in range(table.shape[1]):
            joint[k, n] = table[rows[n], k] * notes[WEIGHT, n]


@internal
def _sum_centered(
    points: Floats,
    start: int,
    count: int,
    terms: Terms,
    k: int,
    sparse: bool,
    scratch: Scratch,
    dots: Floats,
) -> None:
    """Add component k's sums about its own mean to its `dots`."""
    values, weights, notes, deviations = (
        scratch.values,
        scratch.joint,
        scratch.notes,
        scratch.deviations,
    )
    rows, powers = scratch.rows, scratch.powers
    d, transforming = terms.means.shape[1], powers.shape[0] > 0
    side, row, width = d + 1 + d * transforming, k, padded(count, WIDE)
    if sparse:
        kept = _rows_that_matter(
            weights, k, NEGLIGIBLE * terms.weights[k], notes, start, count, rows
        )
        if kept < SPARSE_SHARE * count:
            values, weights, row, width = deviations, notes, block.SCALE, padded(kept, WIDE)
            block.read_rows(points, rows, width, terms.origin, values)
    if not width:
        return
    block.weigh(values, terms.offsets, k, weights, row, deviations, width)
    if transforming:
        families.weigh_derivatives(powers, d, deviations, width)
    if terms.basis == PRODUCTS:
        block.add_dots(deviations, side, deviations, side, width, dots, True)
    else:
        block.add_diagonal_dots(deviations, d, side, width, dots)


@internal
def _write_outputs(
    outputs: Outputs,
    joint: Floats,
    grouped: Floats,
    notes: Floats,
    start: int,
    count: int,
    width: int,
) -> None:
    values = joint
    if outputs.groups.shape[0]:
        block.sum_groups(joint, outputs.groups, grouped, width)
        values = grouped
    if outputs.labels.shape[0]:
        block.find_best(values, outputs.names.shape[0], notes, width)
        for n in range(count):
            outputs.labels[start + n] = outputs.names[np.int64(notes[BEST_INDEX, n])]
    for n in range(count if outputs.confidence.shape[0] else 0):
        outputs.confidence[start + n] = notes[BEST, n] if notes[BEST, n] < 1 else 1.0
    for n in range(count if outputs.log_density.shape[0] else 0):
        outputs.log_density[start + n] = notes[LOG_DENSITY, n]
    for n in range(count if outputs.table.shape[0] else 0):
        for group in range(outputs.names.shape[0]):
            outputs.table[start + n, outputs.names[group]] = values[group, n]


@internal
def _rows_that_matter(
    joint: Floats, k: int, least: float, notes: Floats, start: int, count: int, chosen: Integers
) -> int:
    """List the rows that matter to component k, with their weights in `notes`; return how many."""
    kept = 0
    for n in range(count):
        chosen[kept], notes[block.SCALE, kept] = start + n, joint[k, n]
        kept += joint[k, n] > least * notes[WEIGHT, n]
    for n in range(kept, padded(kept, WIDE)):
        chosen[n], notes[block.SCALE, n] = start, 0.0
    return kept


@internal
def _pack_dots(dots: Floats, centered: Floats, d: int, basis: int, sums: Floats) -> None:
    """Put each centered component's sums in the basis' order, over what the expansion left."""
    for k in range(centered.shape[0]):
        if not centered[k]:
            continue
        term = d + 1
        for i in range(d + 1):
            sums[k, i] = dots[k, d, i] if basis == PRODUCTS else dots[k, i, 0]
        for i in range(d):
            for j in range(i + 1 if basis == PRODUCTS else 1):
                sums[k, term] = dots[k, i, j if basis == PRODUCTS else 1]
                term += 1
