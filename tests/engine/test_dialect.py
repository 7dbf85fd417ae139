"""What the kernels' dialect supports works as in NumPy, and what it does not fails loudly."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pytest
from numba import TypingError

from flatcart._engine.jit import cache
from flatcart._engine.jit.claims import Claims, claimed, make_claims
from flatcart._engine.jit.decorators import callback, helper, interface, kernel
from flatcart._engine.jit.intrinsics import load_number
from flatcart._engine.jit.structs import NUMBER_TYPES, Record, Strided, struct
from flatcart._engine.jit.views import Floats, Floats2, Ints
from flatcart._engine.rules.records import Cut, OpenNode, OpenNodes


@pytest.fixture(autouse=True)
def _no_cache(monkeypatch):
    """The cache is keyed on the engine's source, and would not notice an edit here."""
    monkeypatch.setattr(cache, "_folders", list)
    monkeypatch.setattr("flatcart._engine.jit.decorators._KERNELS", [])


@struct
class Weighted(NamedTuple):
    values: Floats2
    factor: float


def total(job: Weighted, row: int) -> float:
    result, tail = 0.0, job.values[row][1:]
    for i in range(len(tail)):
        result += job.factor * tail[i]
    return result


VALUES = np.arange(12.0).reshape(3, 4)


def test_views_and_structs_read_as_numpy_does():
    assert kernel(total)(Weighted(values=VALUES, factor=2), 1) == 2 * VALUES[1, 1:].sum()


def test_an_array_of_another_dtype_rank_or_layout_is_refused_by_name():
    compiled = kernel(total)
    unaligned = np.frombuffer(b"." + VALUES.tobytes(), offset=1).reshape(3, 4)
    others = [VALUES.astype(dtype) for dtype in ("f4", "i8", "u8", "c8", "M8[s]", object)]
    others += [VALUES.astype(VALUES.dtype.newbyteorder()), VALUES.T, VALUES[:, ::2], unaligned]
    for values in *others, VALUES[0], VALUES[None], VALUES.tolist(), None:
        with pytest.raises(
            TypeError, match=r"values must be a contiguous, aligned, 2-D .* float64"
        ):
            compiled(Weighted(values=values, factor=1.0), 0)
    for job in (VALUES,), (VALUES, 1.0, 1.0), VALUES, None:
        with pytest.raises(TypeError, match=r"must be a .*Weighted"):
            compiled(job, 0)
    with pytest.raises(TypeError):
        compiled(Weighted(values=VALUES, factor="2"), 0)


def test_records_are_built_by_keyword_and_told_apart():
    @kernel
    def deepen(nodes: OpenNodes) -> float:
        nodes[0].depth += 1
        return nodes[0].upper

    nodes = OpenNode.make(depth=3)
    assert deepen(nodes) == np.inf and nodes["depth"] == 4
    with pytest.raises(TypeError):
        deepen(np.zeros(1, Cut.dtype))
    with pytest.raises(ValueError):
        OpenNode.make(dept=3)
    with pytest.raises(TypeError, match="no type for"):
        type("Named", (Record,), {"__annotations__": {"name": str}})


def test_a_strided_array_may_have_any_number_type_and_strides():
    @kernel
    def last(X: Strided) -> float:
        address = X.address + (X.n_rows - 1) * X.row_stride + (X.n_columns - 1) * X.column_stride
        return load_number(address, X.number_type)

    for dtype in NUMBER_TYPES:
        X = np.asfortranarray((VALUES - 3).astype(int).astype(dtype))[::-1, ::2]
        assert last(X) == float(X[-1, -1])
    for X in VALUES.astype("f2"), VALUES.astype(VALUES.dtype.newbyteorder()), VALUES[0], [[1.0]]:
        with pytest.raises(TypeError, match="2-D array of native-endian numbers"):
            last(X)


def from_the_end(a: Floats) -> float:
    return a[-1]


def all_but_the_last(a: Floats) -> float:
    return len(a[1:-1])


def by_a_step(a: Floats) -> float:
    return len(a[::2])


def by_a_negated_name(a: Floats) -> float:
    i = 1
    return a[-i]


@pytest.mark.parametrize("function", [from_the_end, all_but_the_last, by_a_step, by_a_negated_name])
def test_negative_indices_and_steps_do_not_compile(function):
    with pytest.raises(TypeError, match="neither negative indices nor steps"):
        kernel(function)(np.ones(3))
    called = helper(function)

    @kernel
    def caller(a: Floats) -> float:
        return called(a)

    with pytest.raises((TypeError, TypingError), match="neither negative indices nor steps"):
        caller(np.ones(3))


def test_a_range_counts_as_pythons_does():
    @helper
    def count(start: int, stop: int, step: int, out: Ints) -> int:
        n = 0
        for numbers in range(stop), range(start, stop), range(start, stop, step):
            for _ in range(2):  # a range can be looped over again
                for number in numbers:
                    out[n] = number
                    n += 1
        return n

    @kernel
    def listed(start: int, stop: int, step: int, out: Ints) -> int:
        return count(start, stop, step, out)

    out = np.empty(100, np.int64)
    for start, stop, step in product((-4, 0, 1, 6), (-4, 0, 1, 6), (-3, -1, 1, 2)):
        ranges = range(stop), range(start, stop), range(start, stop, step)
        expected = [number for numbers in ranges for number in 2 * list(numbers)]
        assert out[: listed(start, stop, step, out)].tolist() == expected
    with pytest.raises(ValueError, match="must not be zero"):  # and through the helper's caller
        listed(0, 1, 0, out)


def test_a_float_is_never_taken_for_an_integer():
    @helper
    def twice(number: int) -> int:
        return 2 * number

    @kernel
    def as_argument(a: Floats) -> int:
        return twice(a[0])

    @kernel
    def as_index(a: Floats) -> float:
        return a[a[0]]

    @kernel
    def as_stop(a: Floats) -> None:
        for i in range(a[0]):
            a[i] = 0.0

    for compiled in as_argument, as_index, as_stop:
        with pytest.raises(TypingError):
            compiled(np.zeros(1))


def test_callbacks_of_one_factory_stay_apart_and_must_fit_their_interface():
    @interface
    def call_scale(number: float) -> float:
        raise NotImplementedError

    def make(factor):
        @callback
        def scale(number: float) -> float:
            return factor * number

        return scale

    @kernel
    def apply(address: int, number: float) -> float:
        return call_scale(address, number=number)

    assert [apply(call_scale.address_of(make(factor)), 5.0) for factor in (2, 3)] == [10, 15]
    with pytest.raises(TypeError, match="does not have the signature"):
        call_scale.address_of(kernel(total))
    with pytest.raises(TypeError, match="Python cannot call it"):
        make(2)(5.0)


def test_a_claimed_item_is_never_given_out_again():
    @kernel
    def take_two(claims: Claims, taken: Ints) -> None:
        n_taken = 0
        for item in claimed(claims):
            taken[item] += 1
            n_taken += 1  # noqa: SIM113
            if n_taken == 2:
                return

    claims, taken = make_claims(1, 6), np.zeros(7, np.int64)
    for _ in range(5):
        take_two(claims, taken)
    assert taken.tolist() == [0, 1, 1, 1, 1, 1, 0]
