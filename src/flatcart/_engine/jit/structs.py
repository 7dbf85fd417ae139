"""Two ways to group values for kernels, both declared by annotations and passed as one pointer.

A *struct* is a NamedTuple of views, numbers and other structs. A *record* is one element of a
NumPy structured array: numbers only, and kernels may assign to them.
"""

from typing import Annotated, Any, ClassVar, TypeVar, get_args

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, models, register_model, unbox

from flatcart._engine.jit.views import View

Int32 = Annotated[int, types.int32]
_PLAIN = {int: types.int64, float: types.float64, bool: types.boolean, None: types.none}
Class = TypeVar("Class")


def numba_type(annotation: Any) -> Any:
    """The Numba type that an annotation stands for."""
    if hasattr(annotation, "__metadata__"):
        return annotation.__metadata__[0]
    if members := get_args(annotation):
        return types.Tuple([numba_type(member) for member in members])
    return _PLAIN.get(annotation) or annotation.native_type


class Record:
    """Base of record declarations."""

    dtype: ClassVar[np.dtype]
    native_type: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        fields = [(name, str(numba_type(kind))) for name, kind in cls.__annotations__.items()]
        cls.dtype = np.dtype([(name, kind.replace("boolean", "?")) for name, kind in fields], True)
        cls.native_type = numba.from_dtype(cls.dtype)

    @classmethod
    def view(cls, ndim: int = 1) -> View:
        return View(cls.native_type, ndim)


class _Struct(types.Type):
    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.fields = fields
        super().__init__(f"flatcart.{name}")


register_model(_Struct)(models.OpaqueModel)


def struct(cls: type[Class]) -> type[Class]:
    """Let kernels take instances of this NamedTuple."""
    fields = {name: numba_type(kind) for name, kind in cls.__annotations__.items()}
    cls.native_type = _Struct(cls.__name__, fields)  # type: ignore[attr-defined]
    return cls


def _layout(context: Any, kind: _Struct) -> Any:
    members = [context.get_value_type(member) for member in kind.fields.values()]
    return cgutils.ir.LiteralStructType(members)


@infer_getattr
class _StructAttributes(AttributeTemplate):
    key = _Struct

    def generic_resolve(self, kind: _Struct, name: str) -> Any:  # type: ignore[override]
        return kind.fields.get(name)


@lower_getattr_generic(_Struct)
def _lower_field(context: Any, builder: Any, kind: _Struct, value: Any, name: str) -> Any:
    fields = builder.bitcast(value, _layout(context, kind).as_pointer())
    field = builder.load(cgutils.gep_inbounds(builder, fields, 0, list(kind.fields).index(name)))
    field.set_metadata("invariant.load", builder.module.add_metadata([]))
    return field


def _unbox_fields(kind: _Struct, instance: Any, c: Any) -> Any:
    fields = cgutils.alloca_once(c.builder, _layout(c.context, kind))
    for position, member in enumerate(kind.fields.values()):
        item = c.pyapi.tuple_getitem(instance, position)
        if isinstance(member, _Struct):
            value = _unbox_fields(member, item, c)
        elif isinstance(member, View):
            value = c.unbox(member, item).value
        elif member == types.float64:
            value = c.pyapi.float_as_double(item)
        elif member == types.boolean:
            value = cgutils.is_not_null(c.builder, c.pyapi.object_istrue(item))
        else:
            value = c.pyapi.long_as_longlong(item)
        c.builder.store(value, cgutils.gep_inbounds(c.builder, fields, 0, position))
    return c.builder.bitcast(fields, cgutils.voidptr_t)


@unbox(_Struct)
def _unbox_struct(kind: _Struct, instance: Any, c: Any) -> Any:
    return NativeValue(_unbox_fields(kind, instance, c), is_error=c.pyapi.c_api_error())


def check_argument(name: str, kind: Any, value: Any) -> None:
    """Raise unless `value` is laid out as the kernel will assume."""
    if isinstance(kind, _Struct):
        for (field, member), item in zip(kind.fields.items(), value, strict=True):
            check_argument(f"{name}.{field}", member, item)
    elif isinstance(kind, View):
        found = View(numba.from_dtype(value.dtype), value.ndim)
        if found != kind or not value.flags.c_contiguous:
            raise TypeError(f"{name} must be a contiguous {kind}, not {value!r}")
