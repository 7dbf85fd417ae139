"""`for item in claimed(claims)`: a loop whose items are shared with other threads."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import lower_builtin, models, register_model

from flatcart._engine.jit.internals import INT64, Emitter, lowering
from flatcart._engine.jit.intrinsics import intrinsic
from flatcart._engine.jit.views import Ints, View

Claims = Ints
NEXT, END = range(2)  # the next item that no thread has, and the number of items


def make_claims(first: int, end: int) -> np.ndarray:
    return np.array([first, end], np.int64)


class _Claimed(types.SimpleIteratorType):
    """A pointer to the claims."""


_CLAIMED = _Claimed("claimed", types.int64)
register_model(_Claimed)(models.OpaqueModel)


@intrinsic
def claimed(typing: Any, claims: Any) -> Any:
    emit = lowering(lambda code, view: code.members(view)[0])
    return (_CLAIMED(claims), emit) if claims == View(types.int64) else None


@lower_builtin("iternext", _Claimed)
def _claim(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    code = Emitter(context, builder)
    item = builder.atomic_rmw("add", code.advance(values[0], NEXT, INT64), INT64(1), "seq_cst")
    exists = builder.icmp_signed("<", item, builder.load(code.advance(values[0], END, INT64)))
    return code.aggregate(signature.return_type, [item, exists])
