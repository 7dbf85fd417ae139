"""Views: contiguous arrays as fitting kernels see them, a pointer and a shape.

Numba's own arrays carry reference counts and strides and wrap negative indices around. Without
those, kernels index with plain integers at full speed and compile in a fraction of the time.
`a[i]`, `a[i, j]`, `a[i:j]` and `len(a)` work as usual, and `NUMBA_BOUNDSCHECK=1` checks them.
"""

import operator
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import NativeValue, models, register_model, unbox

from flatcart._engine.jit.cache import CHECKS_BOUNDS

WORD = ir.IntType(64)


class View(types.Type):
    def __init__(self, dtype: Any, ndim: int = 1) -> None:
        self.dtype, self.ndim = dtype, ndim
        super().__init__(f"view{ndim}({dtype})")

    def indexed(self, n_indices: int) -> Any:
        return self.dtype if n_indices == self.ndim else View(self.dtype, self.ndim - n_indices)


Floats = Annotated[np.ndarray, View(types.float64)]
Floats2 = Annotated[np.ndarray, View(types.float64, 2)]
Floats3 = Annotated[np.ndarray, View(types.float64, 3)]
Ints = Annotated[np.ndarray, View(types.int64)]
Ints2 = Annotated[np.ndarray, View(types.int64, 2)]
Indices = Annotated[np.ndarray, View(types.int32)]
Indices2 = Annotated[np.ndarray, View(types.int32, 2)]
Bytes = Annotated[np.ndarray, View(types.uint8)]
Bytes2 = Annotated[np.ndarray, View(types.uint8, 2)]


@register_model(View)
class _ViewModel(models.StructModel):
    def __init__(self, manager: Any, view: View) -> None:
        extents = [(f"extent{axis}", types.int64) for axis in range(view.ndim)]
        super().__init__(manager, view, [("data", types.voidptr), *extents])


def put_together(context: Any, builder: Any, view: View, data: Any, shape: list[Any]) -> Any:
    parts = [builder.bitcast(data, cgutils.voidptr_t), *shape]
    return cgutils.make_anonymous_struct(builder, parts, context.get_value_type(view))


def take_apart(context: Any, builder: Any, view: View, value: Any) -> tuple[Any, list[Any]]:
    """The typed pointer and the shape of a view."""
    data, *shape = cgutils.unpack_tuple(builder, value, view.ndim + 1)
    return builder.bitcast(data, context.get_data_type(view.dtype).as_pointer()), shape


@unbox(View)
def _unbox_view(view: View, array: Any, c: Any) -> Any:
    # After the object header, NumPy's C struct holds the data, the rank and a pointer to the shape.
    fields = cgutils.pointer_add(
        c.builder, array, object.__basicsize__, cgutils.voidptr_t.as_pointer()
    )
    data = c.builder.load(fields)
    extents = c.builder.load(c.builder.gep(fields, [WORD(2)]))
    extents = c.builder.bitcast(extents, WORD.as_pointer())
    shape = [c.builder.load(c.builder.gep(extents, [WORD(axis)])) for axis in range(view.ndim)]
    return NativeValue(put_together(c.context, c.builder, view, data, shape))


def _index_type(index: Any) -> Any:
    if isinstance(index, types.BaseTuple):
        return types.UniTuple(types.int64, len(index))
    return index if isinstance(index, types.SliceType) else types.int64


def _item_type(view: View, index: Any) -> Any:
    if isinstance(index, types.SliceType):
        return view
    return view.indexed(len(index) if isinstance(index, types.BaseTuple) else 1)


def _declare(operation: Any, make_signature: Any) -> None:
    def generic(self: Any, args: Any, kwargs: Any) -> Any:
        return make_signature(*args) if isinstance(args[0], View) else None

    infer_global(operation)(type("ViewTemplate", (AbstractTemplate,), {"generic": generic}))


_declare(len, lambda view: signature(types.int64, view))
_declare(operator.getitem, lambda view, at: signature(_item_type(view, at), view, _index_type(at)))
_declare(
    operator.setitem,
    lambda view, at, _: signature(types.none, view, _index_type(at), _item_type(view, at)),
)


def check_index(context: Any, builder: Any, index: Any, extent: Any) -> None:
    if CHECKS_BOUNDS:
        with builder.if_then(builder.icmp_unsigned(">=", index, extent), likely=False):
            context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))


def _advance(builder: Any, data: Any, index: Any, inner_shape: list[Any]) -> Any:
    for extent in inner_shape:
        index = builder.mul(index, extent)
    return builder.gep(data, [index], inbounds=True)


def _locate(context: Any, builder: Any, sig: Any, args: Any) -> tuple[Any, list[Any]]:
    data, shape = take_apart(context, builder, sig.args[0], args[0])
    is_tuple = isinstance(sig.args[1], types.BaseTuple)
    for index in cgutils.unpack_tuple(builder, args[1]) if is_tuple else [args[1]]:
        check_index(context, builder, index, shape.pop(0))
        data = _advance(builder, data, index, shape)
    return data, shape


@lower_builtin(len, View)
def _lower_len(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return builder.extract_value(args[0], 1)


@lower_builtin(operator.getitem, View, types.Integer)
@lower_builtin(operator.getitem, View, types.BaseTuple)
def _lower_get(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    data, shape = _locate(context, builder, sig, args)
    if shape:
        return put_together(context, builder, sig.return_type, data, shape)
    return context.unpack_value(builder, sig.return_type, data)


@lower_builtin(operator.getitem, View, types.SliceType)
def _lower_slice(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    data, (extent, *inner) = take_apart(context, builder, sig.args[0], args[0])
    span = context.make_helper(builder, sig.args[1], args[1])
    stop = builder.select(builder.icmp_signed("==", span.stop, WORD(2**63 - 1)), extent, span.stop)
    check_index(context, builder, stop, builder.add(extent, WORD(1)))
    check_index(context, builder, span.start, builder.add(stop, WORD(1)))
    data = _advance(builder, data, span.start, inner)
    return put_together(
        context, builder, sig.args[0], data, [builder.sub(stop, span.start), *inner]
    )


@lower_builtin(operator.setitem, View, types.Integer, types.Any)
@lower_builtin(operator.setitem, View, types.BaseTuple, types.Any)
def _lower_set(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    context.pack_value(builder, sig.args[2], args[2], _locate(context, builder, sig, args)[0])
    return context.get_dummy_value()
