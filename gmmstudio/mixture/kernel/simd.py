"""SIMD vectors of doubles for numba, whose own vectorizer keeps no tile in registers.

A `wide` vector fills three registers, so that three chains of operations overlap; a `narrow`
one fills one. Vectors support + - * /, with each other and with scalars. Nothing here checks
bounds: callers pad their arrays.
"""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gmmstudio.support.compiler import REGISTER_DOUBLES
from gmmstudio.support.jit import internal

NARROW = REGISTER_DOUBLES
WIDE = 3 * NARROW
# Matrix products work on this many rows at once, which stay in registers.
TILE = 4

_DOUBLE, _INT32, _INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
# Fusing a multiply with an add is the only liberty: exp's rounding trick needs the rest exact.
_FLAGS = ("contract",)
_REGISTER, _INTEGERS = ir.VectorType(_DOUBLE, NARROW), ir.VectorType(_INT64, NARROW)


@internal
def padded(count: int, step: int) -> int:
    return (count + step - 1) // step * step


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, registers: int) -> None:
        self.registers = registers
        super().__init__(name=f"Lanes{registers}x{NARROW}")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    """An array of registers: LLVM breaks a single vector of 12 or 24 lanes into scalars."""

    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.ArrayType(_REGISTER, lanes.registers))


class _Emitter:
    """Writes the instructions of one operation, for one of a vector's registers."""

    def __init__(self, context: Any, builder: Any, register: int) -> None:
        self.context, self.builder, self.register = context, builder, register

    def operand(self, value: Any, kind: Any) -> Any:
        """A vector's register, an array's data and shape, a 64-bit integer, or a float repeated."""
        if isinstance(kind, _Lanes):
            return self.builder.extract_value(value, self.register)
        if isinstance(kind, types.Array):
            array = cgutils.create_struct_proxy(kind)(self.context, self.builder, value=value)
            return array.data, array.shape
        if isinstance(kind, types.Integer):
            return self.context.cast(self.builder, value, kind, types.int64)
        return self.repeat(value)

    def repeat(self, scalar: Any) -> Any:
        first = self.builder.insert_element(_REGISTER(None), scalar, _INT32(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(_INT32, NARROW)(None))

    def constant(self, value: float) -> Any:
        return _REGISTER([value] * NARROW)

    def bits(self, value: int) -> Any:
        return _INTEGERS([value] * NARROW)

    def address(self, array: Any, row: Any, column: Any) -> Any:
        data, shape = array
        offset = self.builder.mul(row, self.builder.extract_value(shape, 1))
        return self.builder.gep(data, [self.builder.add(offset, column)])

    def vector_address(self, array: Any, row: Any, column: Any) -> Any:
        entry = self.builder.gep(self.address(array, row, column), [_INT64(self.register * NARROW)])
        return self.builder.bitcast(entry, _REGISTER.as_pointer())

    def arithmetic(self, name: str, left: Any, right: Any) -> Any:
        return getattr(self.builder, name)(left, right, flags=_FLAGS)

    def multiply_add(self, left: Any, right: Any, addend: Any) -> Any:
        return self.arithmetic("fadd", self.arithmetic("fmul", left, right), addend)

    def polynomial(self, x: Any, coefficients: tuple[float, ...]) -> Any:
        """By Estrin's scheme: Horner's is one long chain, and the core would wait on it."""
        terms = [self.constant(coefficient) for coefficient in coefficients]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            odd_one = terms[-1:] if len(terms) % 2 else []
            terms = [self.multiply_add(x, high, low) for low, high in pairs] + odd_one
            x = self.arithmetic("fmul", x, x)
        return terms[0]


def _generate(
    emit: Callable[..., Any], context: Any, builder: Any, values: Any, kinds: Any, registers: int
) -> Any:
    """Emit for each register in turn. Registers make a vector, and scalars are added up."""
    emitters = [_Emitter(context, builder, register) for register in range(registers)]
    results = [emit(each, *map(each.operand, values, kinds)) for each in emitters]
    if results[0] is None:
        return context.get_dummy_value()
    if results[0].type == _REGISTER:
        return cgutils.pack_array(builder, results)
    return reduce(builder.fadd, results)


def _define(
    emit: Callable[..., Any], width: int | None = None, returns: Any = None
) -> Callable[..., Any]:
    """Make `emit(emitter, *operands)` callable from compiled code.

    The width is that of its vector operands unless given, and it returns such a vector unless told.
    """

    def typer(_: Any, *kinds: Any) -> Any:
        vectors = (kind for kind in kinds if isinstance(kind, _Lanes))
        lanes = _Lanes(width // NARROW) if width else next(vectors)

        def generate(context: Any, builder: Any, _: Any, packed: Any) -> Any:
            values = cgutils.unpack_tuple(builder, packed[0])
            return _generate(emit, context, builder, values, kinds, lanes.registers)

        return (returns or lanes)(types.StarArgTuple.from_types(kinds)), generate

    return cast(Callable[..., Any], intrinsic(typer))


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return next((kind for kind in (left, right) if isinstance(kind, _Lanes)), None)

    def emit(emitter: _Emitter, left: Any, right: Any) -> Any:
        return emitter.arithmetic(instruction, left, right)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        registers = signature.return_type.registers
        return _generate(emit, context, builder, values, signature.args, registers)

    type_callable(function)(lambda context: result_type)
    for kinds in ((_Lanes, _Lanes), (_Lanes, types.Float), (types.Float, _Lanes)):
        lower_builtin(function, *kinds)(generate)


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _load(e: _Emitter, array: Any, row: Any, column: Any) -> Any:
    return e.builder.load(e.vector_address(array, row, column), align=8)


def _store(e: _Emitter, array: Any, row: Any, column: Any, vector: Any) -> None:
    e.builder.store(vector, e.vector_address(array, row, column), align=8)


def _prefetch(e: _Emitter, array: Any, row: Any, column: Any) -> None:
    byte = ir.IntType(8).as_pointer()
    address = e.builder.bitcast(e.vector_address(array, row, column), byte)
    reading, kept_long, data = _INT32(0), _INT32(3), _INT32(1)
    _call(e, "prefetch.p0", ir.VoidType(), address, reading, kept_long, data)


def _gather(e: _Emitter, array: Any, rows: Any, first: Any, column: Any) -> Any:
    vector = _REGISTER(None)
    for lane in range(NARROW):
        index = e.builder.add(first, _INT64(e.register * NARROW + lane))
        row = e.builder.load(e.builder.gep(rows[0], [index]))
        entry = e.builder.load(e.address(array, row, column))
        vector = e.builder.insert_element(vector, entry, _INT32(lane))
    return vector


def _where_greater(e: _Emitter, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return e.builder.select(e.builder.fcmp_ordered(">", left, right), then, otherwise)


def _call(e: _Emitter, name: str, result: Any, *operands: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(e.builder.module, signature, f"llvm.{name}")
    return e.builder.call(function, operands, **options)


def _total(e: _Emitter, vector: Any) -> Any:
    name = f"vector.reduce.fadd.v{NARROW}f64"
    return _call(e, name, _DOUBLE, _DOUBLE(-0.0), vector, fastmath=("reassoc",))


def _add_totals(e: _Emitter, array: Any, row: Any, column: Any, *vectors: Any) -> None:
    for offset, vector in enumerate(vectors):
        entry = e.address(array, row, e.builder.add(column, _INT64(offset)))
        e.builder.store(e.builder.fadd(e.builder.load(entry), _total(e, vector)), entry)


# Adding this rounds a double to an integer, which then stands in its low bits.
_ROUNDER = 1.5 * 2.0**52
# exp gives 0 below this, so that no later product is a slow subnormal number.
_EXP_CUTOFF = -500.0
# The Chebyshev interpolant of (exp(r) - 1) / r on |r| <= ln(2) / 2, after a 1: error under 4e-14.
_EXP_SERIES = (
    1.0,
    0.9999999999999998,
    0.4999999999979788,
    0.1666666666666035,
    0.04166666689093968,
    0.008333333348201107,
    0.0013888821685233083,
    0.00019841216693372894,
    2.4876159042394143e-05,
    2.7621564289762723e-06,
)
_ATANH_SERIES = tuple(2 / (2 * power + 1) for power in range(9))
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD


def _exp(e: _Emitter, x: Any) -> Any:
    """exp(x) = 2^n exp(r), for x below 700."""
    shifted = e.multiply_add(x, e.constant(1 / math.log(2)), e.constant(_ROUNDER))
    n = e.arithmetic("fsub", shifted, e.constant(_ROUNDER))
    power = e.polynomial(e.multiply_add(n, e.constant(-math.log(2)), x), _EXP_SERIES)
    exponent = e.builder.shl(e.builder.bitcast(shifted, _INTEGERS), e.bits(52))
    scaled = e.builder.add(e.builder.bitcast(power, _INTEGERS), exponent)
    result = e.builder.bitcast(scaled, _REGISTER)
    return _where_greater(e, x, e.constant(_EXP_CUTOFF), result, e.constant(0.0))


def _log(e: _Emitter, x: Any) -> Any:
    """log(2^n m) = n log(2) + 2 atanh((m - 1) / (m + 1)), for normal x > 0."""
    builder, one = e.builder, e.constant(1.0)
    bits = builder.bitcast(x, _INTEGERS)
    biased = builder.lshr(builder.add(bits, e.bits((1023 << 52) - _SQRT_HALF_BITS)), e.bits(52))
    exponent = builder.sub(biased, e.bits(1023))
    m = builder.bitcast(builder.sub(bits, builder.shl(exponent, e.bits(52))), _REGISTER)
    shifted = builder.add(exponent, builder.bitcast(e.constant(_ROUNDER), _INTEGERS))
    n = e.arithmetic("fsub", builder.bitcast(shifted, _REGISTER), e.constant(_ROUNDER))
    s = e.arithmetic("fdiv", e.arithmetic("fsub", m, one), e.arithmetic("fadd", m, one))
    series = e.polynomial(e.arithmetic("fmul", s, s), _ATANH_SERIES)
    return e.multiply_add(n, e.constant(math.log(2)), e.arithmetic("fmul", s, series))


wide = _define(lambda e, vector: vector, WIDE)
"""wide(scalar): the scalar in every lane."""
narrow = _define(lambda e, vector: vector, NARROW)
load = _define(_load, WIDE)
"""load(array, row, column): array[row, column : column + WIDE]."""
load_narrow = _define(_load, NARROW)
store = _define(_store, returns=types.none)
"""store(array, row, column, vector)."""
prefetch = _define(_prefetch, WIDE, returns=types.none)
"""prefetch(array, row, column): ask for what `load` would read. Any address is safe."""
gather = _define(_gather, WIDE)
"""gather(array, rows, first, column): array[rows[first : first + WIDE], column]."""
where_greater = _define(_where_greater)
"""where_greater(a, b, x, y): x where a > b, else y."""
total: Callable[[Any], float] = _define(_total, returns=types.float64)
add_totals = _define(_add_totals, returns=types.none)
"""add_totals(array, row, column, *vectors): add each one's total to the next entry of the row."""
sqrt = _define(lambda e, vector: _call(e, f"sqrt.v{NARROW}f64", _REGISTER, vector))
exp = _define(_exp)
log = _define(_log)
