"""Placing thresholds on short decimals, so that what is printed is what is compared.

A float32 stands for the number that it prints as: float32 0.15 is 0.15, not 0.15000000596.
"""

import math

import numpy as np

from flatcart._engine.jit.decorators import inlined, kernel
from flatcart._engine.jit.intrinsics import float_bits, larger, smaller
from flatcart._engine.jit.views import Floats

_LOG10_OF_2 = math.log10(2.0)
_FLOAT32_BITS, _FLOAT64_BITS = 23, 52  # after the binary point
_EXPONENT_BIAS = 1023  # of a float64
_LEAST_FLOAT32_EXPONENT = -126  # below it, floats lie no closer together
_MOST_PLACES = 46  # the spacing of float32 is never below 1e-45
_POWERS_OF_TEN = np.array([float(10**places) for places in range(_MOST_PLACES + 1)])
_MOST_EXACT_PLACES = 22  # a float64 holds no higher power of ten exactly
_CHANCE_PLACES = 3  # any float64 is within rounding of a decimal that saves fewer digits
_SLIGHT = 0.01  # of the way from the midpoint to the value above
_MOST_WHOLE = 2.0 ** (_FLOAT32_BITS + 1)  # up to here, a whole float32 prints as itself
_BLOCK = 1024  # values that are looked over together, since counts need no work
_FLOAT32_STEP, _FLOAT64_STEP = 2.0**-_FLOAT32_BITS, 2.0**-_FLOAT64_BITS
_GRID_ROUNDINGS = 64  # more than scaling and shifting a column leave
_TWINS = 1e-12  # as a share of the values; few measurements have so many digits


@inlined
def _exponent(value: float) -> int:
    return (float_bits(abs(value)) >> _FLOAT64_BITS) - _EXPONENT_BIAS


@inlined
def _places_above(exponent: int) -> int:
    """The most decimal places whose last digit is worth at least `2 ** exponent`."""
    return math.floor(-exponent * _LOG10_OF_2)


@inlined
def _round(value: float, places: int) -> float:
    power = _POWERS_OF_TEN[abs(places)]
    return np.rint(value / power) * power if places < 0 else np.rint(value * power) / power


@inlined
def printed(value: float) -> float:
    """The shortest decimal that rounds to this float32. Any other value stays as it is."""
    exponent = larger(_exponent(value), _LEAST_FLOAT32_EXPONENT)
    places = larger(_places_above(exponent - _FLOAT32_BITS), -_MOST_PLACES)
    # At most one decimal of this length rounds to the value, and with one more digit one does.
    shorter, longer = _round(value, places), _round(value, places + 1)
    decimal = shorter if np.float32(shorter) == value else longer
    return decimal if np.float32(decimal) == value else value


@inlined
def between_twins(below: float, above: float) -> bool:
    """*Twins* differ only by the rounding of arithmetic, as 0.3 and 0.1 + 0.2 do."""
    return 0.0 < above - below < smaller(_TWINS * abs(above), 1.0)  # not long whole numbers


@inlined
def may_stay(threshold: float, below: float, above: float, is_float32: bool) -> bool:
    """Whether a drawn threshold parts its neighbours, be they read as they are or as they print.

    One between twins is placed anew, and so gets noted.
    """
    if between_twins(below, above):
        return False
    if is_float32 and not printed(below) <= threshold < printed(above):
        return False
    return below <= threshold < above


@inlined
def threshold_between(below: float, above: float, is_float32: bool) -> float:
    """The midpoint, as a short decimal if it is one; infinity if nothing lies above."""
    if above == math.inf:
        return math.inf
    low, high = below, above
    if is_float32:
        low, high = printed(below), printed(above)
    middle = low / 2.0 + high / 2.0
    magnitude = larger(abs(low), abs(high))
    rounding = magnitude * _FLOAT64_STEP
    # Two bits coarser than the floats, so that rounding cannot hide which decimal is meant.
    places = _places_above(_exponent(magnitude) - _FLOAT64_BITS + 2)
    decimal = _round(middle, smaller(larger(places, 0), _MOST_EXACT_PLACES)) + 0.0  # never -0.0
    shorter = _round(middle, smaller(larger(places - _CHANCE_PLACES, 1), _MOST_EXACT_PLACES))
    if abs(shorter - middle) > rounding:
        # On a rescaled grid, new rows lie midway but for rounding. All of them go left, be they
        # float64 or float32, as they would before the rescaling.
        nearest = printed(np.float64(np.float32(middle)))
        raised = larger(nearest, middle + _GRID_ROUNDINGS * rounding)
        room = smaller(_SLIGHT * (high / 2.0 - low / 2.0), _FLOAT32_STEP * magnitude)
        if raised - middle < room and below <= raised < above:
            return raised
    if (abs(decimal - middle) <= rounding) & (low < decimal < high):
        middle = decimal
    return middle if below <= middle < above else larger(below, low)


@kernel
def _print_all(values: Floats) -> int:
    for begin in range(0, len(values), _BLOCK):
        block, is_whole = values[begin : smaller(begin + _BLOCK, len(values))], True
        for i in range(len(block)):
            is_whole &= (block[i] == np.rint(block[i])) & (abs(block[i]) <= _MOST_WHOLE)
        for i in range(0 if is_whole else len(block)):
            block[i] = printed(block[i])
    return 0


def as_printed(values: np.ndarray) -> np.ndarray:
    """The float64 numbers that float32 `values` print as."""
    numbers = np.array(values, np.float64, order="C")
    _print_all(numbers.reshape(-1))
    return numbers


def float32_thresholds(thresholds: np.ndarray) -> np.ndarray:
    """For each threshold, the greatest float32 that prints as no more than it."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        previous = np.nextafter(nearest, np.float32(-np.inf))
    return np.where(as_printed(nearest) <= thresholds, nearest, previous).astype(np.float64)
