"""Three ways to group values for kernels, all declared by annotations.

A *struct* is a NamedTuple that Python builds, of views, numbers and other structs. Kernels see it
as one pointer, and cannot assign to its fields. A plain NamedTuple is one that compiled code
builds, to pass several values as one. A *record* is one element of a NumPy structured array:
numbers only, and kernels may assign to them.
"""

from typing import Annotated, Any, ClassVar, TypeVar, get_args

import numba
import numpy as np
from numba import types
from numba.extending import lower_getattr_generic, models, register_model

from flatcart._engine.jit.internals import Emitter, declare_attributes, ir
from flatcart._engine.jit.views import View

Byte = Annotated[int, types.uint8]
Int32 = Annotated[int, types.int32]
Float32 = Annotated[float, types.float32]
_PLAIN = {int: types.int64, float: types.float64, bool: types.boolean, None: types.none}
Class = TypeVar("Class")


def numba_type(annotation: Any) -> Any:
    """The Numba type that an annotation stands for."""
    if annotation in _PLAIN:
        return _PLAIN[annotation]
    if hasattr(annotation, "__metadata__"):
        return annotation.__metadata__[0]
    if hasattr(annotation, "native_type"):
        return annotation.native_type
    if hasattr(annotation, "_fields"):
        return types.BaseTuple.from_types(list(_field_types(annotation).values()), annotation)
    if members := get_args(annotation):
        return types.Tuple([numba_type(member) for member in members])
    raise TypeError(f"Compiled code has no type for the annotation {annotation!r}.")


def _field_types(cls: type) -> dict[str, Any]:
    return {name: numba_type(kind) for name, kind in cls.__annotations__.items()}


class Record:
    """Base of record declarations. A field's default is 0 unless the class gives another."""

    dtype: ClassVar[np.dtype]
    native_type: ClassVar[Any]
    _defaults: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        names = {
            name: str(kind).replace("boolean", "?") for name, kind in _field_types(cls).items()
        }
        cls.dtype = np.dtype(list(names.items()), align=True)
        cls.native_type = numba.from_dtype(cls.dtype)
        cls._defaults = {name: getattr(cls, name, 0) for name in names}

    @classmethod
    def view(cls, ndim: int = 1) -> View:
        return View(cls.native_type, ndim)

    @classmethod
    def make(cls, **fields: Any) -> np.ndarray:
        """An array of one record."""
        return np.array([tuple((cls._defaults | fields).values())], cls.dtype)


class Struct(types.Type):
    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.fields = fields
        super().__init__(name)

    def layout(self, code: Emitter) -> Any:
        return ir.LiteralStructType([code.value_type(member) for member in self.fields.values()])


register_model(Struct)(models.OpaqueModel)
declare_attributes(Struct, lambda kind, name: kind.fields.get(name))


def struct(cls: type[Class]) -> type[Class]:
    """Let kernels take instances of this NamedTuple."""
    name = f"{cls.__module__}.{cls.__name__}"
    cls.native_type = Struct(name, _field_types(cls))  # type: ignore[attr-defined]
    return cls


@lower_getattr_generic(Struct)
def _lower_field(context: Any, builder: Any, kind: Struct, value: Any, name: str) -> Any:
    code = Emitter(context, builder)
    field = builder.load(code.field(value, kind.layout(code), list(kind.fields).index(name)))
    field.set_metadata("invariant.load", builder.module.add_metadata([]))
    return field


# `Strided` is a NumPy array of two dimensions, read in place: any strides, and any of these dtypes.
NUMBER_TYPES = ("f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1")
_STRIDED_FIELDS = "address", "n_rows", "n_columns", "row_stride", "column_stride", "number_type"
STRIDED = Struct("strided", dict.fromkeys(_STRIDED_FIELDS, types.int64))
Strided = Annotated[Any, STRIDED]
