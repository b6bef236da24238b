"""Vectors of 16 floats for Numba, and the register-blocked products that every layer is made of.

These are LLVM's generic vectors, which it maps to whatever the processor has. Nothing here checks bounds,
and an array's last axis must be contiguous wherever it is read as a vector.

Numba's cache watches only a kernel's own file: after changing this one or `pooling`, delete `__pycache__`.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import models, overload, register_model

from objectives.neural.compiler import compiled
from objectives.neural.layout import LANES

intrinsic: Any = extending.intrinsic  # untyped, because callers do not pass its first argument

# Kernels never allocate, so they can do without the reference count that each slice would update.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INDEX = ir.IntType(64)
_LANE = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class BlockSizes(NamedTuple):
    """How many vectors the two products keep in registers."""

    rows: int
    """Rows that `multiply` sums at once. Each takes one vector."""
    taps: int
    """Taps that `sparse_gradients` handles at once. Each takes two vectors."""


# AVX2 has 16 registers of 8 floats and NEON has 32 of 4, so either holds 8 vectors. Two are left for the operands.
NARROW_BLOCKS = BlockSizes(rows=6, taps=3)
# AVX-512 holds 32 vectors. The widest convolution of the paper's space has 11 taps.
WIDE_BLOCKS = BlockSizes(rows=14, taps=11)


def block_sizes() -> BlockSizes:
    """The sizes for the processor that Numba compiles for. Its cache keeps each processor's code apart."""
    _, _, features = cpu_target.target_context.codegen().magic_tuple()
    return WIDE_BLOCKS if "+avx512f" in features.split(",") else NARROW_BLOCKS


def kernel(*arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compiles a function once for these argument types, whatever the shapes, and caches it on disk."""
    return compiled([arguments], **_OPTIONS)


def subroutine(function: Callable[..., Any]) -> Any:
    """A function that only kernels call."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return njit(function, **options)


def array(dimensions: int, dtype: Any = types.float32) -> Any:
    """The type of an array with any strides."""
    return types.Array(dtype, dimensions, "A")


class _Vector(types.Type):
    pass


_vector = _Vector("Vector")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


class _View:
    """An array argument, as code generation sees it."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        fields = context.make_array(kind)(context, builder, value)
        self.builder = builder
        self.data = fields.data
        self.element = context.get_data_type(kind.dtype)
        self.shape = cgutils.unpack_tuple(builder, fields.shape)
        self.strides = cgutils.unpack_tuple(builder, fields.strides)

    def _address(self, index: Sequence[Any], kind: Any) -> Any:
        address = self.builder.bitcast(self.data, ir.IntType(8).as_pointer())
        for i, stride in zip(index, self.strides, strict=False):
            address = self.builder.gep(address, [self.builder.mul(i, stride)])
        return self.builder.bitcast(address, kind.as_pointer())

    def item(self, *index: Any) -> Any:
        return self.builder.load(self._address(index, self.element))

    def load(self, *index: Any) -> Any:
        value = self.builder.load(self._address(index, ir.VectorType(self.element, LANES)), align=1)
        return value if value.type == _FLOATS else self.builder.sitofp(value, _FLOATS)

    def store(self, value: Any, *index: Any) -> None:
        kind = ir.VectorType(self.element, LANES)
        value = value if kind == _FLOATS else self.builder.fptosi(value, kind)
        self.builder.store(value, self._address(index, kind), align=1)


def _instruction(result: Any, arguments: Sequence[Any], emit: Callable[..., Any]) -> Any:
    """An intrinsic's signature and code. `emit` gets the builder, then the arguments, arrays as views."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def unwrap(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return _View(context, builder, kind, value)
            return cgutils.unpack_tuple(builder, value) if isinstance(kind, types.BaseTuple) else value

        return emit(builder, *map(unwrap, signature.args, values))

    return result(*arguments), generate


def _shuffle(builder: Any, a: Any, b: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(_LANE, LANES)(list(lanes)))


def _fill(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), value, _LANE(0))
    return _shuffle(builder, first, first, [0] * LANES)


@intrinsic
def fill(_: Any, value: Any) -> Any:
    """A vector with `value` in every lane."""
    return _instruction(_vector, [types.float32], _fill)


@intrinsic
def load(_: Any, source: Any, index: Any) -> Any:
    """The 16 numbers that start at `source[index]`, as floats. `index` is a tuple."""
    kinds = [source, types.UniTuple(types.intp, len(index))]
    return _instruction(_vector, kinds, lambda _, view, at: view.load(*at))


@intrinsic
def store(_: Any, target: Any, index: Any, value: Any) -> Any:
    """Writes a vector where `load` would read it."""
    kinds = [target, types.UniTuple(types.intp, len(index)), _vector]
    return _instruction(types.void, kinds, lambda _, view, at, vector: view.store(vector, *at))


def _lanewise(operands: int, emit: Callable[..., Any]) -> Any:
    return _instruction(_vector, [_vector] * operands, emit)


def _select(comparison: str) -> Any:
    def select(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return _lanewise(4, lambda code, a, b, x, y: code.select(code.fcmp_ordered(comparison, a, b), x, y))

    return intrinsic(select)


if_greater, if_equal = _select(">"), _select("==")
"""`if_greater(a, b, then, otherwise)` is `then if a > b else otherwise`, lane by lane."""


def _define(operation: Any, emit: Callable[..., Any]) -> None:
    apply = intrinsic(lambda _, a, b: _lanewise(2, emit))
    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _vector else None)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.mul, ir.IRBuilder.fmul)


def _unrolled(builder: Any, count: Any, most: int) -> Iterator[list[Any]]:
    """A loop over `range(count)` in groups of up to `most`. The body is emitted once for each group size."""
    done = cgutils.alloca_once(builder, _INDEX)
    builder.store(_INDEX(0), done)
    head = builder.append_basic_block()
    end = builder.append_basic_block()
    builder.branch(head)
    builder.position_at_end(head)
    first = builder.load(done)
    left = builder.sub(count, first)
    # The last two groups share evenly, because a very short group waits on its own results.
    half = builder.lshr(builder.add(left, _INDEX(1)), _INDEX(1))
    size = builder.select(builder.icmp_signed(">", half, _INDEX(most)), _INDEX(most), half)
    size = builder.select(builder.icmp_signed(">", left, _INDEX(most)), size, left)
    builder.store(builder.add(first, size), done)
    switch = builder.switch(size, end)
    for members in range(1, most + 1):
        case = builder.append_basic_block()
        switch.add_case(_INDEX(members), case)
        builder.position_at_end(case)
        yield [builder.add(first, _INDEX(i)) for i in range(members)]
        builder.branch(head)
    builder.position_at_end(end)


def _multiply_add(builder: Any, scalar: Any, vector: Any, total: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
    return builder.call(function, [_fill(builder, scalar), vector, total])


@contextmanager
def _sums(builder: Any, out: _View, rows: list[Any], add: Any) -> Iterator[list[Any]]:
    """Registers that start at zero, and end up in these rows of `out`, or added to them."""
    sums = [cgutils.alloca_once_value(builder, _FLOATS(None)) for _ in rows]
    yield sums
    with builder.if_then(add):
        for row, total in zip(rows, sums, strict=True):
            builder.store(builder.fadd(builder.load(total), out.load(row)), total)
    for row, total in zip(rows, sums, strict=True):
        out.store(builder.load(total), row)


@intrinsic
def multiply(_: Any, a: Any, b: Any, out: Any, add: Any) -> Any:
    """`out (+)= a @ b`, for `a` (rows, terms) with any strides, `b` (terms, 16) and `out` (rows, 16)."""

    def emit(builder: Any, a: _View, b: _View, out: _View, add: Any) -> None:
        for rows in _unrolled(builder, out.shape[0], block_sizes().rows):
            with _sums(builder, out, rows, add) as sums, cgutils.for_range(builder, b.shape[0]) as loop:
                vector = b.load(loop.index)
                for row, total in zip(rows, sums, strict=True):
                    scalar = a.item(row, loop.index)
                    builder.store(_multiply_add(builder, scalar, vector, builder.load(total)), total)

    return _instruction(types.void, [a, b, out, types.boolean], emit)


@intrinsic
def sparse_gradients(_: Any, values: Any, starts: Any, pairs: Any, weight: Any, dweight: Any, add: Any) -> Any:
    """Both gradients of one filter, from the few outputs whose own gradients, `values`, are not zero.

    weight and dweight are (taps, 16). pairs (positions, 2, 16) is contiguous, and holds each position's
    input and its gradient. For each value and its start:

        dweight += value * pairs[start : start + taps, 0]    # from zero, unless `add`
        pairs[start : start + taps, 1] += value * weight
    """

    def emit(builder: Any, values: _View, starts: _View, pairs: _View, weight: _View, dweight: _View, add: Any) -> None:
        pairs.strides[:2] = _INDEX(8 * LANES), _INDEX(4 * LANES)  # constants fold into the addresses
        for taps in _unrolled(builder, weight.shape[0], block_sizes().taps):
            held = [weight.load(tap) for tap in taps]
            with _sums(builder, dweight, taps, add) as sums, cgutils.for_range(builder, values.shape[0]) as loop:
                value = values.item(loop.index)
                start = builder.zext(starts.item(loop.index), _INDEX)
                for tap, own, total in zip(taps, held, sums, strict=True):
                    x, dx = ((builder.add(start, tap), _INDEX(side)) for side in (0, 1))
                    builder.store(_multiply_add(builder, value, pairs.load(*x), builder.load(total)), total)
                    pairs.store(_multiply_add(builder, value, own, pairs.load(*dx)), *dx)

    return _instruction(types.void, [values, starts, pairs, weight, dweight, types.boolean], emit)


@intrinsic
def transpose(_: Any, source: Any, target: Any) -> Any:
    """`target[:16, :16] = source[:16, :16].T`, by swapping ever smaller corners of the square."""

    def emit(builder: Any, source: _View, target: _View) -> None:
        rows = [source.load(_INDEX(i)) for i in range(LANES)]
        for size in (8, 4, 2, 1):
            low = [lane + (LANES - size if lane & size else 0) for lane in range(LANES)]
            for i in (i for i in range(LANES) if not i & size):
                a, b = rows[i], rows[i + size]
                rows[i] = _shuffle(builder, a, b, low)
                rows[i + size] = _shuffle(builder, a, b, [lane + size for lane in low])
        for i, row in enumerate(rows):
            target.store(row, _INDEX(i))

    return _instruction(types.void, [source, target], emit)
