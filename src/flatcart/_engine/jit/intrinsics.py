"""The few machine operations that kernels need and Numba lacks."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from flatcart._engine.jit.views import WORD, check_index, put_together, take_apart

intrinsic: Any = extending.intrinsic  # callers do not pass the first argument, `typing`
INT32 = ir.IntType(32)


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
def flatten(typing: Any, view: Any) -> Any:
    """A view of two dimensions as one of one."""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        data, shape = take_apart(context, builder, view, args[0])
        return put_together(context, builder, sig.return_type, data, [builder.mul(*shape)])

    return view.indexed(1)(view), lower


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
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        pointer = builder.inttoptr(args[0], cgutils.voidptr_t)
        builder.call(function, [pointer, INT32(0), INT32(3), INT32(1)])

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
