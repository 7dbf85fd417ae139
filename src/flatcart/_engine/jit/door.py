"""What Python passes to a kernel is checked and converted here, in machine code.

Kernels trust their arguments, so an array of another dtype, rank or layout raises a TypeError.
No array's address is taken in Python: the call's own arguments keep all its memory alive.
"""

from functools import partial, reduce
from typing import Any

import numpy as np
from numba import types
from numba.extending import NativeValue, unbox

from flatcart._engine.jit.internals import BYTE, INT32, INT64, POINTER, Emitter, export_symbol, ir
from flatcart._engine.jit.structs import NUMBER_TYPES, STRIDED, Struct
from flatcart._engine.jit.views import View

# Byte offsets in NumPy's C structs, which follow Python's object header: of an array,
_DATA, _NDIM, _SHAPE, _STRIDES, _BASE, _DTYPE, _FLAGS = (
    object.__basicsize__ + 8 * word for word in range(7)
)
# and of its dtype.
_KIND, _BYTE_ORDER = object.__basicsize__ + 8, object.__basicsize__ + 10
_ITEM_SIZE = object.__basicsize__ + (16 if np.__version__.startswith("1.") else 24)
_CONTIGUOUS_AND_ALIGNED = 0x001 | 0x100
_MOST_AXES = 3  # of a view
_FOREIGN_ORDER = np.dtype("i2").newbyteorder().byteorder

_NDARRAY = "flatcart_ndarray"
export_symbol(_NDARRAY, np.ndarray)


class _Array:
    """Reads the array that a function of the door was given, or makes that function fail."""

    def __init__(self, code: Emitter, array: Any, message: Any) -> None:
        self.code, self.array, self.message = code, array, message
        self.require(code.builder.icmp_unsigned("!=", array, POINTER(None)))
        is_array = code.call("PyObject_IsInstance", INT32, array, code.symbol(_NDARRAY))
        self.require(self.equals(is_array, 1))
        self.dtype = self.read(array, _DTYPE, POINTER)
        order = self.read(self.dtype, _BYTE_ORDER, BYTE)
        self.require(code.builder.not_(self.equals(order, ord(_FOREIGN_ORDER))))

    def read(self, owner: Any, offset: Any, element: Any) -> Any:
        return self.code.load(self.code.advance(owner, offset), element)

    def equals(self, found: Any, wanted: Any) -> Any:
        wanted = found.type(wanted) if isinstance(wanted, int) else wanted
        return self.code.builder.icmp_unsigned("==", found, wanted)

    def has_dtype(self, kind: Any, item_size: Any) -> Any:
        has_kind = self.equals(self.read(self.dtype, _KIND, BYTE), kind)
        has_size = self.equals(self.read(self.dtype, _ITEM_SIZE, INT32), item_size)
        return self.code.builder.and_(has_kind, has_size)

    def require(self, *conditions: Any) -> None:
        builder = self.code.builder
        with builder.if_then(builder.not_(reduce(builder.and_, conditions)), likely=False):
            self.code.set_type_error(self.message)
            builder.ret_void()


def _write_view_door(
    code: Emitter, given: Any, message: Any, out: Any, ndim: Any, kind: Any, item_size: Any
) -> None:
    builder, array = code.builder, _Array(code, given, message)
    flags = builder.and_(array.read(given, _FLAGS, INT32), INT32(_CONTIGUOUS_AND_ALIGNED))
    array.require(
        array.equals(array.read(given, _NDIM, INT32), ndim),
        array.has_dtype(kind, item_size),
        array.equals(flags, _CONTIGUOUS_AND_ALIGNED),
    )
    code.store(out, array.read(given, _DATA, POINTER))
    shape = array.read(given, _SHAPE, POINTER)
    for axis in range(_MOST_AXES):
        with builder.if_then(builder.icmp_signed("<", INT32(axis), ndim)):
            code.store(code.advance(out, 1 + axis, INT64), array.read(shape, 8 * axis, INT64))
    builder.ret_void()


def _write_strided_door(code: Emitter, given: Any, message: Any, out: Any) -> None:
    builder, array = code.builder, _Array(code, given, message)
    number_type = INT64(-1)
    for position, dtype in enumerate(map(np.dtype, NUMBER_TYPES)):
        matches = array.has_dtype(ord(dtype.kind), dtype.itemsize)
        number_type = builder.select(matches, INT64(position), number_type)
    array.require(
        array.equals(array.read(given, _NDIM, INT32), 2),
        builder.icmp_signed(">=", number_type, INT64(0)),
    )
    shape, strides = array.read(given, _SHAPE, POINTER), array.read(given, _STRIDES, POINTER)
    fields = {
        "address": array.read(given, _DATA, INT64),
        "n_rows": array.read(shape, 0, INT64),
        "n_columns": array.read(shape, 8, INT64),
        "row_stride": array.read(strides, 0, INT64),
        "column_stride": array.read(strides, 8, INT64),
        "number_type": number_type,
    }
    for position, name in enumerate(STRIDED.fields):
        code.store(code.advance(out, position, INT64), fields[name])
    builder.ret_void()


def _room_for(code: Emitter, kind: Struct) -> Any:
    """The LLVM type of a struct's fields, followed by the room of each struct among them."""
    inner = [member for member in kind.fields.values() if isinstance(member, Struct)]
    return ir.LiteralStructType([kind.layout(code), *(_room_for(code, each) for each in inner)])


def _write_struct_door(kind: Struct, code: Emitter, given: Any, message: Any, room: Any) -> None:
    size = code.call("PyTuple_Size", INT64, given)
    with code.builder.if_then(code.builder.icmp_signed("!=", size, INT64(len(kind.fields)))):
        code.set_type_error(message)
        code.builder.ret_void()
    layout, whole, n_inner = kind.layout(code), _room_for(code, kind), 0
    for position, (field, member) in enumerate(kind.fields.items()):
        item = code.call("PyTuple_GetItem", POINTER, given, INT64(position))
        out = code.field(room, layout, position)
        if isinstance(member, Struct):
            n_inner += 1
            inner_room = code.pointer(code.field(room, whole, n_inner))
            code.store(out, inner_room)
            out = inner_room
        _convert(code, f"{kind.name.rpartition('.')[2]}.{field}", member, item, out)
    code.builder.ret_void()


def _convert(code: Emitter, name: str, kind: Any, given: Any, out: Any) -> None:
    """Write the native form of a Python object to `out`, or set a Python error."""
    out = code.pointer(out)
    if isinstance(kind, View):
        is_record = isinstance(kind.dtype, types.Record)
        dtype = np.dtype(f"V{kind.dtype.size}" if is_record else str(kind.dtype))
        message = f"{name} must be a contiguous, aligned, {kind.ndim}-D array of {dtype}."
        wanted = INT32(kind.ndim), BYTE(ord(dtype.kind)), INT32(dtype.itemsize)
        code.call_door("view", _write_view_door, given, code.text(message), out, *wanted)
    elif kind == STRIDED:
        message = f"{name} must be a 2-D array of native-endian numbers."
        code.call_door("strided", _write_strided_door, given, code.text(message), out)
    elif isinstance(kind, Struct):
        write, message = partial(_write_struct_door, kind), f"{name} must be a {kind}."
        code.call_door(kind.name, write, given, code.text(message), out)
    elif kind == types.float64:
        code.store(out, code.call("PyFloat_AsDouble", ir.DoubleType(), given))
    elif kind == types.boolean:
        truth = code.call("PyObject_IsTrue", INT32, given)
        code.store(out, code.builder.icmp_signed(">", truth, INT32(0)))
    else:
        code.store(out, code.call("PyLong_AsLongLong", INT64, given))


@unbox(View)
def _unbox_view(kind: View, given: Any, unboxing: Any) -> Any:
    code = Emitter.of_unboxing(unboxing)
    out = code.on_stack(code.value_type(kind))
    _convert(code, "argument", kind, given, out)
    return NativeValue(code.load(out, code.value_type(kind)), is_error=code.has_python_error())


@unbox(Struct)
def _unbox_struct(kind: Struct, given: Any, unboxing: Any) -> Any:
    code = Emitter.of_unboxing(unboxing)
    room = code.on_stack(_room_for(code, kind))
    _convert(code, "argument", kind, given, room)
    return NativeValue(room, is_error=code.has_python_error())
