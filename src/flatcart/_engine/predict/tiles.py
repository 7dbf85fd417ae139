"""Four levels in one step, for float32 rows that fit two AVX-512 registers.

A tile is a complete subtree of 15 splits in heap order, as three vectors: features (with the sign
in their top bit), bounds and exits. One permutation of the row fetches all 15 values, one
comparison decides all 15 splits, and a table tells which of the 16 exits those decisions lead to.
An exit is another tile, or after the last hop a node of the packed tree.
"""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import overload

from flatcart._engine.predict.intrinsics import array_over, prefetch
from flatcart._engine.predict.layout import BOUND, CHILDREN, FEATURE, SIGN
from flatcart._engine.predict.signatures import HELPER_OPTIONS, helper, intrinsic, uint64

LEVELS = 4
_WIDTH = 2**LEVELS
_FEATURES, _BOUNDS, _EXITS = range(3)
_SIGN_BIT = 2**31


def _exit_table() -> np.ndarray:
    decisions = np.arange(2 ** (_WIDTH - 1), dtype=np.int16)
    split = np.zeros_like(decisions)
    for _ in range(LEVELS):
        split = 2 * split + 1 + (decisions >> split & 1)
    return (split - (_WIDTH - 1)).astype(np.uint8)


_EXIT_OF = _exit_table()


@cache
@global_compiler_lock
def supported() -> bool:
    """Whether Numba compiles for a processor with AVX-512."""
    features = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
    return "+avx512f" in features and "+avx" in features


def count_hops(n_features: int, sweep: int) -> int:
    """None for wide rows, or else two or three: a fourth layer would not stay in the cache."""
    if n_features > 2 * _WIDTH:
        return 0
    return 2 if sweep <= 2 * LEVELS else 3


def cut_tiles(words: np.ndarray, n_hops: int) -> np.ndarray:
    """The top of a packed tree as tiles, layer by layer. Rows wait at a leaf here too."""
    layers = [np.zeros((0, 3, _WIDTH), np.uint32)]
    n_tiles = 0
    nodes = np.zeros(1, np.uint64)
    for layer in range(n_hops):
        heap = np.zeros((nodes.size, 2 * _WIDTH - 1), np.uint64)
        heap[:, 0] = nodes.ravel()
        for split in range(_WIDTH - 1):
            heap[:, 2 * split + 1] = words[heap[:, split] + CHILDREN]
            heap[:, 2 * split + 2] = heap[:, 2 * split + 1] | np.uint64(1)
        splits, nodes = heap[:, :_WIDTH], heap[:, _WIDTH - 1 :]
        n_tiles += len(heap)
        next_tiles = n_tiles + np.arange(nodes.size).reshape(nodes.shape)
        exits = nodes if layer == n_hops - 1 else next_tiles
        signs = words[splits + SIGN]
        features = words[splits + FEATURE] | signs & np.uint32(_SIGN_BIT)
        bounds = np.where(np.isnan(signs.view(np.float32)), signs, words[splits + BOUND])
        layers.append(np.stack([features, bounds, exits.astype(np.uint32)], axis=1))
    return np.concatenate(layers).ravel()


@intrinsic
def _decide(typing_context: Any, X: Any, row: Any, tiles: Any, tile: Any) -> Any:
    """One bit for each split of the tile: `X[row, feature] * sign >= bound`."""
    floats, integers, flags = (
        ir.VectorType(element, _WIDTH)
        for element in (ir.FloatType(), cgutils.int32_t, ir.IntType(1))
    )

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def call(name: str, *operands: Any) -> Any:
            kind = ir.FunctionType(floats, [operand.type for operand in operands])
            return builder.call(
                cgutils.get_or_insert_function(builder.module, kind, name), operands
            )

        def vector(array: Any, start: Any, index: int, kind: Any) -> Any:
            first = builder.bitcast(builder.gep(array.data, [start]), kind.as_pointer())
            return builder.gep(first, [cgutils.intp_t(index)])

        rows = context.make_array(X)(context, builder, arguments[0])
        n_features = builder.extract_value(rows.shape, 1)
        start = builder.mul(arguments[1], n_features)
        present = builder.sub(builder.shl(n_features.type(1), n_features), n_features.type(1))
        halves = []
        for half in range(2):  # masked, so that nothing past the row's end is read
            bits = builder.lshr(present, present.type(half * _WIDTH))
            mask = builder.bitcast(builder.trunc(bits, ir.IntType(_WIDTH)), flags)
            address, alignment = vector(rows, start, half, floats), cgutils.int32_t(1)
            halves.append(
                call("llvm.masked.load.v16f32.p0", address, alignment, mask, floats(None))
            )

        table = context.make_array(tiles)(context, builder, arguments[2])
        start = builder.mul(arguments[3], cgutils.intp_t(3 * _WIDTH))
        features = builder.load(vector(table, start, _FEATURES, integers), align=4)
        bounds = builder.load(vector(table, start, _BOUNDS, floats), align=4)
        x = call("llvm.x86.avx512.vpermi2var.ps.512", halves[0], features, halves[1])
        signs = builder.and_(features, integers([_SIGN_BIT] * _WIDTH))
        signed = builder.bitcast(builder.xor(builder.bitcast(x, integers), signs), floats)
        decisions = builder.fcmp_ordered(">=", signed, bounds)
        return builder.bitcast(decisions, ir.IntType(_WIDTH))

    return types.uint16(X, types.intp, tiles, types.intp), generate


@intrinsic
def _transposed(typing_context: Any, X: Any, first: Any) -> Any:
    """Sixteen rows of contiguous columns, as a C-ordered array on the stack."""
    rows_type = types.Array(types.float32, 2, "C")
    floats, index = ir.VectorType(ir.FloatType(), _WIDTH), cgutils.intp_t
    half = _WIDTH // 2
    zipped = [lane // 2 + lane % 2 * _WIDTH for lane in range(2 * _WIDTH)]
    zips = [ir.VectorType(cgutils.int32_t, _WIDTH)(zipped[k:][:_WIDTH]) for k in (0, _WIDTH)]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(X)(context, builder, arguments[0])
        last = builder.sub(builder.extract_value(source.shape, 1), index(1))
        stride = builder.extract_value(source.strides, 1)
        top = builder.gep(source.data, [arguments[1]])
        target = cgutils.alloca_once(builder, floats, size=2 * _WIDTH)

        def load(column: Any) -> Any:
            column = builder.select(builder.icmp_signed("<", column, last), column, last)
            address = cgutils.pointer_add(builder, top, builder.mul(column, stride))
            return builder.load(builder.bitcast(address, floats.as_pointer()), align=1)

        for side in range(2):
            with builder.if_then(builder.icmp_signed(">=", last, index(side * _WIDTH))):
                vectors = [load(index(side * _WIDTH + column)) for column in range(_WIDTH)]
                for _ in range(LEVELS):  # four perfect shuffles transpose 16 by 16
                    pairs = zip(vectors[:half], vectors[half:], strict=True)
                    vectors = [
                        builder.shuffle_vector(*two, order) for two in pairs for order in zips
                    ]
                for row, vector in enumerate(vectors):
                    builder.store(vector, builder.gep(target, [index(2 * row + side)]))

        data = builder.bitcast(target, ir.FloatType().as_pointer())
        return array_over(context, builder, rows_type, data, (_WIDTH, 2 * _WIDTH))

    return rows_type(X, types.intp), generate


@helper
def _hop(X: np.ndarray, row: int, tiles: np.ndarray, tile: Any) -> int:
    taken = _EXIT_OF[uint64(_decide(X, row, tiles, tile) & (2 ** (_WIDTH - 1) - 1))]
    return tiles[uint64((3 * tile + _EXITS) * _WIDTH + taken)]


@helper
def _descend(X: np.ndarray, row: int, tiles: np.ndarray, n_hops: int) -> int:
    reached = _hop(X, row, tiles, _hop(X, row, tiles, np.uint32(0)))
    return _hop(X, row, tiles, reached) if n_hops == 3 else reached


def descend_block(X: Any, first: int, tiles: np.ndarray, n_hops: int, nodes: np.ndarray) -> None:
    """Note in `nodes` where each row from `first` on leaves the tiles. For kernels only."""
    raise NotImplementedError


@overload(descend_block, jit_options=HELPER_OPTIONS, strict=False)
def _choose_by_layout(X: Any, first: Any, tiles: Any, n_hops: Any, nodes: Any) -> Any:
    return _descend_rows if X.layout == "C" else _descend_columns


def _descend_rows(X: Any, first: int, tiles: np.ndarray, n_hops: int, nodes: np.ndarray) -> None:
    for row in range(len(nodes)):
        ahead = (first + row + len(nodes)) * X.strides[0]
        prefetch(X, ahead)
        prefetch(X, ahead + 64)
        nodes[row] = _descend(X, first + row, tiles, n_hops)


def _descend_columns(X: Any, first: int, tiles: np.ndarray, n_hops: int, nodes: np.ndarray) -> None:
    for start in range(0, len(nodes), _WIDTH):
        for column in range(X.shape[1]):
            prefetch(X, (first + start + len(nodes)) * X.itemsize + column * X.strides[1])
        rows = _transposed(X, first + start)
        for row in range(_WIDTH):
            nodes[uint64(start + row)] = _descend(rows, row, tiles, n_hops)
