"""The engine's own argsort, against NumPy's."""

import numpy as np
import pytest

from flatcart._engine.jit.decorators import kernel
from flatcart._engine.sorting import Sorter, make_sorter, sort

FLOATS = np.finfo(float)
EXTREMES = [0.0, -0.0, 5e-324, -5e-324, FLOATS.tiny, FLOATS.max, -FLOATS.max, 1.0, -1.0]
KINDS = {
    "normal": lambda z: z,
    "negative": lambda z: -np.exp(z),
    "skewed": lambda z: np.exp(100 * z),
    "tied": lambda z: (2 * z).round(),
    "neighbours": lambda z: 1 + (3 * z).round() * FLOATS.eps,
    "neighbours of both signs": lambda z: np.sign(z) * (1 + (3 * z).round() * FLOATS.eps),
    "subnormal": lambda z: (30 * z).round() * 5e-324,
    "one outlier": lambda z: np.where(z == z.max(), 1e300, 1e9 + z),
    "extremes": lambda z: np.take(EXTREMES, (100 * z).astype(int), mode="wrap"),
}


@pytest.fixture(scope="module")
def sort_first():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("flatcart._engine.jit.decorators._KERNELS", [])  # to keep it from `warmup`

        @kernel
        def sort_first(sorter: Sorter, size: int) -> None:
            sort(sorter, size)

    return sort_first


@pytest.mark.parametrize("kind", KINDS)
def test_the_order_is_numpys_stable_one(sort_first, kind):
    for size in 1, 16, 17, 33, 700, 40_000:
        values = KINDS[kind](np.random.default_rng(size).standard_normal(size))
        sorter = make_sorter(size)
        sorter.values[:] = values
        sort_first(sorter, size)
        np.testing.assert_array_equal(sorter.order, values.argsort(kind="stable"))
        np.testing.assert_array_equal(sorter.ordered, np.sort(values))
