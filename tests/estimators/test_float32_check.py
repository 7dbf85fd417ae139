"""Columns that people really hold are refused for float32 only if rows would change sides."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from flatcart import DecisionTreeRegressor, ExtraTreeRegressor, to_sklearn


def test_splits_within_the_noise_of_arithmetic_are_refused():
    rng = np.random.default_rng(0)
    after, before = rng.normal(50, 2, (2, 2000, 1)).round(1)
    X, y = after - before, rng.normal(size=2000)
    model = DecisionTreeRegressor().fit(X, y)
    assert (model.apply(X) != model.apply(X.astype(np.float32))).mean() > 0.01
    with pytest.raises(ValueError, match="too coarse for column 0"):
        to_sklearn(model)
    model.fit(X.round(1), y)  # as the message advises
    assert_array_equal(to_sklearn(model).apply(X.round(1)), model.apply(X.round(1)))


def test_random_splits_of_small_whole_numbers_are_taken():
    rng = np.random.default_rng(0)
    months = 202000 + 100 * rng.integers(5, size=(2000, 1)) + rng.integers(1, 13, (2000, 1))
    model = ExtraTreeRegressor(random_state=0).fit(months, rng.normal(size=2000))
    assert_array_equal(to_sklearn(model).apply(months), model.apply(months))
