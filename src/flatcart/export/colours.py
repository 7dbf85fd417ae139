"""The colours that every picture of a model shares, so that a class keeps its colour."""

import colorsys
from collections.abc import Iterable
from typing import Any

import numpy as np

from flatcart._optional import needs_extra
from flatcart.export.arguments import listed
from flatcart.export.outputs import Output

INK = "#1f2933"
MUTED = "#5f6b7a"
LINE = "#b4bdc8"
ACCENT = "#2f7fc1"

# Neighbours in this list differ in lightness or along the blue-yellow axis, for colour-blind eyes.
_CLASS_COLOURS = (
    *(ACCENT, "#f08c28", "#2fa583", "#c8579a", "#e3c232"),
    *("#7b62c4", "#d94f43", "#63c1e8", "#94683f", "#8dbb45"),
)
# From the lowest prediction to the highest. Dark text is legible on all of it.
RAMP = ("#fdf6d8", "#bfe3c3", "#6fc3cf", "#5598d6")


def class_colours(count: int, fill_colors: Iterable[Any] | None = None) -> np.ndarray:
    """Red, green and blue from 0 to 1 for each class."""
    if fill_colors is not None:
        with needs_extra("plot"):
            from matplotlib.colors import to_rgb
        return np.array([to_rgb(c) for c in listed("fill_colors", fill_colors, count, "classes")])
    if count <= len(_CLASS_COLOURS):
        return _parse(_CLASS_COLOURS[:count])
    golden_turn = 0.381966
    return np.array(
        [colorsys.hls_to_rgb(k * golden_turn % 1, 0.42 + k % 3 * 0.1, 0.6) for k in range(count)]
    )


def node_colours(
    outputs: list[Output], tree: Any, nodes: Any, fill_colors: Iterable[Any] | None = None
) -> np.ndarray:
    """A fill for each node: its class, paler when mixed; its value; or its purity."""
    first = outputs[0]
    if len(outputs) > 1:
        return ramp(1 - _rescaled(tree.impurity[nodes]))
    if first.classes is None:
        return ramp(_rescaled(first.values[nodes, 0]))
    return class_fills(first.values[nodes], fill_colors)


def class_fills(shares: np.ndarray, fill_colors: Iterable[Any] | None = None) -> np.ndarray:
    """For each row of class fractions, the colour of the largest, paler when mixed."""
    count = shares.shape[1]
    certainty = (shares.max(axis=1) * count - 1) / (count - 1) if count > 1 else shares[:, 0]
    colours = class_colours(count, fill_colors)[shares.argmax(axis=1)]
    return 1 - (1 - colours) * (0.08 + 0.5 * certainty[:, None])


def ramp(positions: np.ndarray) -> np.ndarray:
    stops = np.linspace(0, 1, len(RAMP))
    return np.stack([np.interp(positions, stops, channel) for channel in _parse(RAMP).T], axis=1)


def hex_codes(colours: np.ndarray) -> list[str]:
    packed = np.rint(colours * 255).astype(np.int64) @ [0x10000, 0x100, 1]
    return [f"#{code:06x}" for code in packed.tolist()]


def _parse(codes: Iterable[str]) -> np.ndarray:
    return np.array([list(bytes.fromhex(code[1:])) for code in codes]) / 255


def _rescaled(values: np.ndarray) -> np.ndarray:
    values = np.nan_to_num(values) / 2  # so that the spread cannot overflow
    spread = np.ptp(values)
    return (values - values.min()) / spread if spread > 0 else np.full(len(values), 0.5)
