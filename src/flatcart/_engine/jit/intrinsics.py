"""The few machine operations that kernels need and Numba lacks."""

from typing import Annotated, Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from flatcart._engine.jit.views import WORD, check_index, take_apart

_LANE = ir.IntType(32)
_VECTOR = ir.VectorType(ir.DoubleType(), 4)


@intrinsic
def call(typing: Any, address: Any, *arguments: Any) -> Any:
    """Call the kernel at `address`, which takes exactly these types and returns a float."""
    kinds = [types.unliteral(kind) for kind in arguments]

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        function_type = context.call_conv.get_function_type(types.float64, kinds)
        function = builder.inttoptr(args[0], function_type.as_pointer())
        status, result = context.call_conv.call_function(
            builder, function, types.float64, kinds, cgutils.unpack_tuple(builder, args[1])
        )
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return result

    return types.float64(types.int64, types.StarArgTuple.from_types(kinds)), lower


def _byte_count(context: Any, builder: Any, view: Any, shape: list[Any]) -> Any:
    size = WORD(context.get_abi_sizeof(context.get_data_type(view.dtype)))
    for extent in shape:
        size = builder.mul(size, extent)
    return size


@intrinsic
def clear(typing: Any, view: Any) -> Any:
    """Set a whole view to zero."""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> None:
        data, shape = take_apart(context, builder, view, args[0])
        cgutils.memset(builder, data, _byte_count(context, builder, view, shape), 0)

    return types.none(view), lower


@intrinsic
def copy(typing: Any, target: Any, source: Any) -> Any:
    """Copy all of `source` to the start of `target`. They may overlap."""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> None:
        to, room = take_apart(context, builder, target, args[0])
        data, shape = take_apart(context, builder, source, args[1])
        check_index(context, builder, shape[0], builder.add(room[0], WORD(1)))
        cgutils.raw_memmove(builder, to, data, _byte_count(context, builder, source, shape), 1)

    return (types.none(target, source), lower) if target == source else None


@intrinsic
def address_in(typing: Any, view: Any, index: Any) -> Any:
    """The address of `view[index]`, which need not exist: for `prefetch`."""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        data, shape = take_apart(context, builder, view, args[0])
        offset = _byte_count(context, builder, view, [args[1], *shape[1:]])
        return builder.add(builder.ptrtoint(data, WORD), offset)

    return types.int64(view, types.int64), lower


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    def lower(context: Any, builder: Any, sig: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _LANE, _LANE, _LANE])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        pointer = builder.inttoptr(args[0], cgutils.voidptr_t)
        builder.call(function, [pointer, _LANE(0), _LANE(3), _LANE(1)])

    return types.none(types.int64), lower


NUMBER_TYPES = ("f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")


@intrinsic
def read_number(typing: Any, address: Any, number_type: Any) -> Any:
    """Read one of `NUMBER_TYPES`, given by position, as a float: one kernel serves every dtype."""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        result = cgutils.alloca_once(builder, ir.DoubleType())
        done = builder.append_basic_block()
        cases = [builder.append_basic_block() for _ in NUMBER_TYPES]
        switch = builder.switch(args[1], cases[0])
        switch.set_weights([1, 1000, 1000] + [1] * (len(cases) - 2))
        for position, (name, case) in enumerate(zip(NUMBER_TYPES, cases, strict=True)):
            switch.add_case(WORD(position), case)
            builder.position_at_end(case)
            kind = getattr(types, name)
            pointer = builder.inttoptr(args[0], context.get_data_type(kind).as_pointer())
            value = builder.load(pointer, align=1)
            builder.store(context.cast(builder, value, kind, types.float64), result)
            builder.branch(done)
        builder.position_at_end(done)
        return builder.load(result)

    return types.float64(types.int64, types.int64), lower


@intrinsic
def fetch_add(typing: Any, counters: Any, amount: Any) -> Any:
    """Add to `counters[0]` atomically, and return what it held."""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        data, _ = take_apart(context, builder, counters, args[0])
        return builder.atomic_rmw("add", data, args[1], "seq_cst")

    return types.int64(counters, types.int64), lower


@intrinsic
def float_bits(typing: Any, value: Any) -> Any:
    return types.int64(types.float64), lambda c, builder, s, args: builder.bitcast(args[0], WORD)


@intrinsic
def from_bits(typing: Any, bits: Any) -> Any:
    kind = ir.DoubleType()
    return types.float64(types.int64), lambda c, builder, s, args: builder.bitcast(args[0], kind)


@intrinsic
def shift_right(typing: Any, word: Any, places: Any) -> Any:
    """`word >> places`, with zeros shifted in."""
    return types.int64(types.int64, types.int64), lambda c, builder, s, args: builder.lshr(*args)


@intrinsic
def larger(typing: Any, a: Any, b: Any) -> Any:
    """`max` of two floats or integers in one instruction, and nothing to compile."""
    return _extreme(">", typing.unify_types(a, b))


@intrinsic
def smaller(typing: Any, a: Any, b: Any) -> Any:
    return _extreme("<", typing.unify_types(a, b))


def _extreme(comparison: str, kind: Any) -> Any:
    kind = types.float64 if isinstance(kind, types.Float) else types.int64

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        compare = builder.fcmp_ordered if kind == types.float64 else builder.icmp_signed
        return builder.select(compare(comparison, *args), *args)

    return kind(kind, kind), lower


class _Quad(types.Type):
    """Four floats in one register."""


_QUAD = _Quad("flatcart.quad")
Quad = Annotated[Any, _QUAD]


@register_model(_Quad)
class _QuadModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Quad) -> None:
        super().__init__(manager, kind, _VECTOR)


@intrinsic
def quad(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        vector = _VECTOR(ir.Undefined)
        for lane, value in enumerate(args):
            vector = builder.insert_element(vector, value, _LANE(lane))
        return vector

    return _QUAD(*[types.float64] * 4), lower


def _quad_pointer(context: Any, builder: Any, view: Any, args: Any) -> Any:
    data, (extent,) = take_apart(context, builder, view, args[0])
    check_index(context, builder, builder.add(args[1], WORD(3)), extent)
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


@intrinsic
def load_quad(typing: Any, view: Any, index: Any) -> Any:
    """`view[index:index + 4]`"""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.load(_quad_pointer(context, builder, view, args), align=8)

    return _QUAD(view, types.int64), lower


def _combine(operation: str, view: Any) -> Any:
    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        loaded = builder.load(_quad_pointer(context, builder, view, args), align=8)
        return getattr(builder, operation)(loaded, args[2])

    return _QUAD(view, types.int64, _QUAD), lower


@intrinsic
def plus_quad(typing: Any, view: Any, index: Any, value: Any) -> Any:
    """`view[index:index + 4] + value`"""
    return _combine("fadd", view)


@intrinsic
def minus_quad(typing: Any, view: Any, index: Any, value: Any) -> Any:
    """`view[index:index + 4] - value`"""
    return _combine("fsub", view)


@intrinsic
def store_quad(typing: Any, view: Any, index: Any, value: Any) -> Any:
    """`view[index:index + 4] = value`"""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> None:
        builder.store(args[2], _quad_pointer(context, builder, view, args), align=8)

    return types.none(view, types.int64, _QUAD), lower


def _sixteen_pointer(context: Any, builder: Any, view: Any, args: Any) -> Any:
    data, (extent,) = take_apart(context, builder, view, args[0])
    check_index(context, builder, builder.add(args[1], WORD(15)), extent)
    kind = ir.VectorType(ir.DoubleType(), 16)
    return builder.bitcast(builder.gep(data, [args[1]]), kind.as_pointer())


def _sixteen_of(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, 16)(ir.Undefined), value, _LANE(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_LANE, 16)(None))


@intrinsic
def count_less(typing: Any, view: Any, index: Any, value: Any) -> Any:
    """`(view[index:index + 16] < value).sum()`"""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        sixteen = builder.load(_sixteen_pointer(context, builder, view, args), align=8)
        less = builder.fcmp_ordered("<", sixteen, _sixteen_of(builder, args[2]))
        return builder.ctpop(builder.zext(builder.bitcast(less, ir.IntType(16)), WORD))

    return types.int64(view, types.int64, types.float64), lower


@intrinsic
def add_beyond(typing: Any, view: Any, index: Any, lane: Any, value: Any) -> Any:
    """`view[index + lane + 1:index + 16] += value`"""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> None:
        pointer = _sixteen_pointer(context, builder, view, args)
        lanes = ir.VectorType(WORD, 16)(list(range(16)))
        beyond = builder.icmp_signed(">", lanes, _sixteen_of(builder, args[2]))
        sixteen = builder.load(pointer, align=8)
        added = builder.fadd(sixteen, _sixteen_of(builder, args[3]))
        builder.store(builder.select(beyond, added, sixteen), pointer, align=8)

    return types.none(view, types.int64, types.int64, types.float64), lower
