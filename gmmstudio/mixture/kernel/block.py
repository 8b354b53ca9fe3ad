"""The steps of the pass on one block of points.

A block is feature-major, a point to a column, and small enough to stay in cache throughout.
Rows are padded to whole tiles, and `width`, the columns in use, to whole vectors. The products
are our own, since BLAS would first copy both operands, which at these sizes doubles the cost.
"""

from gmmstudio.mixture.kernel.simd import (
    NARROW,
    TILE,
    WIDE,
    add_totals,
    exp,
    gather,
    load,
    load_narrow,
    log,
    narrow,
    prefetch,
    sqrt,
    store,
    total,
    where_greater,
    wide,
)
from gmmstudio.mixture.kernel.terms import PRODUCTS, RADIAL, SQUARES, Terms
from gmmstudio.support.arrays import Floats, Integers
from gmmstudio.support.jit import internal

BLOCK = 192
LINE = 8  # the doubles in a cache line
# An odd number of cache lines, so that a column's entries do not compete for the same few.
STRIDE = BLOCK + LINE
# This many rows of a block stay in the first-level cache while others pass by.
CACHED_ROWS = 4 * TILE

# The rows of `notes`, which holds a few numbers for each point.
WEIGHT, LOG_DENSITY, BEST, BEST_INDEX, SCALE = range(5)
NOTES = 5


@internal
def read_rows(points: Floats, rows: Integers, width: int, origin: Floats, out: Floats) -> None:
    """Transpose these rows' measurements, less the origin (d,), into the top of `out`."""
    for column in range(0, width, WIDE):
        ahead = rows[column] + 2 * WIDE
        for j in range(origin.shape[0]):
            # The hardware prefetcher misses reads that go down a column, so ask for later rows.
            prefetch(points, ahead, j * WIDE)
            store(out, j, column, gather(points, rows, column, j) - origin[j])


@internal
def read_answers(points: Floats, rows: Integers, width: int, d: int, out: Floats) -> None:
    """Transpose the indicators that follow these rows' d measurements."""
    for column in range(0, width, WIDE):
        for j in range(d, points.shape[1]):
            store(out, j - d, column, gather(points, rows, column, j))


@internal
def add_quadratic_terms(values: Floats, d: int, basis: int, width: int) -> None:
    """Complete the basis under its first d + 1 rows."""
    for column in range(0, width, WIDE):
        term, length = d + 1, wide(0.0)
        for i in range(d):
            value = load(values, i, column)
            length += value * value
            if basis >= SQUARES:
                for j in range(0 if basis == PRODUCTS else i, i + 1):
                    store(values, term, column, value * load(values, j, column))
                    term += 1
        if basis == RADIAL:
            store(values, term, column, length)


@internal
def multiply(left: Floats, rows: int, right: Floats, out: Floats, width: int) -> None:
    """out = left @ right."""
    for column in range(0, width, WIDE):
        for row in range(0, rows, TILE):
            a = b = c = d = wide(0.0)
            whole = rows - row > 2
            for inner in range(left.shape[1]):
                values = load(right, inner, column)
                a += left[row, inner] * values
                b += left[row + 1, inner] * values
                if whole:  # the compiler makes a loop for each case
                    c += left[row + 2, inner] * values
                    d += left[row + 3, inner] * values
            store(out, row, column, a)
            store(out, row + 1, column, b)
            store(out, row + 2, column, c)
            store(out, row + 3, column, d)


@internal
def centered_log_joint(terms: Terms, k: int, values: Floats, joint: Floats, width: int) -> None:
    """joint[k] = peak - |W values + shift|^2 / 2, for a W that is triangular or a single row."""
    whitening, shifts = terms.whitening[k if terms.whitening.shape[0] > 1 else 0], terms.shifts
    size, diagonal = whitening.shape[1], whitening.shape[0] == 1
    for column in range(0, width, WIDE):
        store(joint, k, column, wide(0.0))
        for top in range(0, 0 if diagonal else size, TILE):
            a, b = wide(shifts[k, top]), wide(shifts[k, top + 1])
            c, d = wide(shifts[k, top + 2]), wide(shifts[k, top + 3])
            for inner in range(top + TILE if top + TILE < size else size):
                value = load(values, inner, column)
                a += whitening[top, inner] * value
                b += whitening[top + 1, inner] * value
                c += whitening[top + 2, inner] * value
                d += whitening[top + 3, inner] * value
            store(joint, k, column, (a * a + b * b) + (c * c + d * d) + load(joint, k, column))
        norm = load(joint, k, column)
        for j in range(size if diagonal else 0):
            value = load(values, j, column) * whitening[0, j] + shifts[k, j]
            norm += value * value
        store(joint, k, column, terms.peaks[k] - 0.5 * norm)


@internal
def normalize(joint: Floats, count: int, notes: Floats, width: int) -> tuple[float, float]:
    """Turn log-joints into weighted responsibilities; return the log-likelihood and entropy."""
    log_likelihood = entropy = wide(0.0)
    for column in range(0, width, WIDE):
        peak = load(joint, 0, column)
        for k in range(1, count):
            value = load(joint, k, column)
            peak = where_greater(value, peak, value, peak)
        mass = wide(0.0)
        for k in range(count):
            value = exp(load(joint, k, column) - peak)
            store(joint, k, column, value)
            mass += value
        store(notes, BEST, column, peak)
        store(notes, SCALE, column, mass)
    # A loop of its own, so that the divisions' latency overlaps from one column to the next.
    for column in range(0, width, WIDE):
        weight, mass = load(notes, WEIGHT, column), load(notes, SCALE, column)
        scale, log_mass = weight / mass, log(mass)
        for k in range(count):
            store(joint, k, column, load(joint, k, column) * scale)
        log_density = load(notes, BEST, column) + log_mass
        store(notes, LOG_DENSITY, column, log_density)
        log_likelihood += weight * log_density
        entropy += weight * log_mass
    return total(log_likelihood), total(entropy)


@internal
def find_best(values: Floats, count: int, notes: Floats, width: int) -> None:
    """Note each column's largest value, and the first row that has it."""
    for column in range(0, width, WIDE):
        best, index = load(values, 0, column), wide(0.0)
        for k in range(1, count):
            value = load(values, k, column)
            index = where_greater(value, best, float(k), index)
            best = where_greater(value, best, value, best)
        store(notes, BEST, column, best)
        store(notes, BEST_INDEX, column, index)


@internal
def harden(joint: Floats, count: int, notes: Floats, width: int) -> float:
    """Give each point whole to the row that `find_best` chose; return the summed log-joints."""
    objective = wide(0.0)
    for column in range(0, width, WIDE):
        weight, index = load(notes, WEIGHT, column), load(notes, BEST_INDEX, column)
        objective += weight * load(notes, BEST, column)
        for k in range(count):
            miss = index - float(k)
            store(joint, k, column, where_greater(miss * miss, 0.5, 0.0, weight))
    return total(objective)


@internal
def sum_groups(joint: Floats, groups: Integers, out: Floats, width: int) -> None:
    for column in range(0, width, WIDE):
        for group in range(out.shape[0]):
            store(out, group, column, wide(0.0))
        for k in range(groups.shape[0]):
            store(out, groups[k], column, load(out, groups[k], column) + load(joint, k, column))


@internal
def weigh(
    values: Floats, offsets: Floats, k: int, weights: Floats, row: int, out: Floats, width: int
) -> None:
    """out = sqrt(weights[row]) [values - offsets[k], 1], whose dots are the component's sums."""
    d = offsets.shape[1]
    for column in range(0, width, WIDE):
        store(out, d, column, sqrt(load(weights, row, column)))
    for j in range(d):
        offset = offsets[k, j]
        for column in range(0, width, WIDE):
            store(out, j, column, (load(values, j, column) - offset) * load(out, d, column))


@internal
def add_dots(
    left: Floats, rows: int, right: Floats, columns: int, width: int, out: Floats, lower: bool
) -> None:
    """out += left @ right.T, or only the tiles that touch the `lower` triangle."""
    for top in range(0, rows, CACHED_ROWS):
        bottom = top + CACHED_ROWS if top + CACHED_ROWS < rows else rows
        for j in range(0, columns, 3):
            for i in range(j // TILE * TILE if lower and j > top else top, bottom, TILE):
                _add_tile(left, i, rows - i > 2, right, j, width, out)


@internal
def _add_tile(
    left: Floats, i: int, whole: bool, right: Floats, j: int, width: int, out: Floats
) -> None:
    """The dots of four rows from i, or two if not `whole`, with three rows from j."""
    a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = d0 = d1 = d2 = narrow(0.0)
    for n in range(0, width, NARROW):
        x, y = load_narrow(right, j, n), load_narrow(right, j + 1, n)
        z = load_narrow(right, j + 2, n)
        v = load_narrow(left, i, n)
        a0, a1, a2 = a0 + v * x, a1 + v * y, a2 + v * z
        v = load_narrow(left, i + 1, n)
        b0, b1, b2 = b0 + v * x, b1 + v * y, b2 + v * z
        if whole:  # the compiler makes a loop for each case
            v = load_narrow(left, i + 2, n)
            c0, c1, c2 = c0 + v * x, c1 + v * y, c2 + v * z
            v = load_narrow(left, i + 3, n)
            d0, d1, d2 = d0 + v * x, d1 + v * y, d2 + v * z
    add_totals(out, i, j, a0, a1, a2)
    add_totals(out, i + 1, j, b0, b1, b2)
    if whole:
        add_totals(out, i + 2, j, c0, c1, c2)
        add_totals(out, i + 3, j, d0, d1, d2)


@internal
def add_diagonal_dots(weighed: Floats, d: int, rows: int, width: int, out: Floats) -> None:
    """Each row's dots with row d and with itself, and after row d, with the one d + 1 above it."""
    for j in range(rows):
        first = second = mixed = wide(0.0)
        for column in range(0, width, WIDE):
            value = load(weighed, j, column)
            first += value * load(weighed, d, column)
            second += value * value
            if j > d:
                mixed += value * load(weighed, j - d - 1, column)
        add_totals(out, j, 0, first, second, mixed)
