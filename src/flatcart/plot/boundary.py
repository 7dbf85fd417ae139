"""The regions of a tree of two columns, under the data. They are exact: no grid is sampled."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from flatcart._model.fitted import encode
from flatcart._model.float32 import as_compared
from flatcart.export.colours import INK, RAMP, class_colours, node_colours
from flatcart.export.conditions import Condition
from flatcart.export.outputs import Output, choose_output, model_outputs
from flatcart.export.rules import export_rules
from flatcart.export.variables import Variable, Variables
from flatcart.plot.canvas import add_legend, get_axes, lighten_frame, literal, mpl, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 20_000
_MOST_TICKS = 30
_MOST_CLASSES = 20


def plot_decision_boundary(
    model: Any,
    X: Any,
    y: Any = None,
    ax: "Axes | None" = None,
    *,
    output: int | str | None = None,
    feature_names: Iterable[Any] | None = None,
    class_names: Iterable[Any] | None = None,
) -> "Axes":
    """Draw each leaf's region under the data, paler where its classes are mixed.

    Categories, dates and durations get axes of their own values. Missing values get a strip.

    Parameters
    ----------
    model : flatcart estimator, fitted on two columns
    X : table or array of two columns
        It sets the limits of the axes. At most 20,000 of its rows are drawn, chosen at random.
    y : array-like, optional
        The targets, which colour the points.
    ax : matplotlib Axes, optional
        By default the current axes if they are blank, or else a new figure.
    output : str or int, optional
        The name or position of the output, for a model with several.
    feature_names, class_names
        As for `export_text`.

    Returns
    -------
    matplotlib Axes
    """
    variables = Variables(model, feature_names)
    if (n_features := variables.schema.n_features) != 2:
        raise ValueError(f"plot_decision_boundary needs a model of two features, not {n_features}.")
    outputs = model_outputs(model)
    target = choose_output(outputs, output)
    position = [candidate is target for candidate in outputs].index(True)
    matrix = as_compared(encode(model, X), variables.schema)
    shades = None if y is None else _read_targets(y, len(matrix), target, position, len(outputs))
    names = model_outputs(model, class_names)[position].class_texts()

    ax = get_axes(ax, (6.4, 4.8))
    horizontal, vertical = (_Axis(variables[at], matrix[:, at]) for at in (0, 1))
    leaves, rectangles = [], []
    for rule in export_rules(model):
        conditions = {condition.variable.feature: condition for condition in rule.conditions}
        for left, right in horizontal.spans(conditions.get(0)):
            for bottom, top in vertical.spans(conditions.get(1)):
                rectangles.append([(left, bottom), (right, bottom), (right, top), (left, top)])
                leaves.append(rule.leaf)
    thin = len(leaves) > 500
    regions = mpl().collections.PolyCollection(
        np.array(rectangles), edgecolors="face" if thin else "white", linewidths=0.6, zorder=0
    )
    ax.add_collection(regions)

    random = np.random.default_rng(0)
    rows = random.permutation(len(matrix))[:_MOST_POINTS]
    size = float(np.clip(500 / len(rows) ** 0.5, 2, 30))
    style: Any = {"s": size, "linewidths": size / 50, "edgecolors": "white", "c": INK}
    if target.classes is None:
        values = target.values[leaves, 0]
        ramp = mpl().colors.LinearSegmentedColormap.from_list("flatcart", RAMP)
        everything = values if shades is None else np.append(values, shades)
        scale = mpl().colors.Normalize(*np.nanpercentile(everything, [1, 99]))
        regions.set(array=values, cmap=ramp, norm=scale)
        bar = ax.figure.colorbar(regions, ax=ax)
        bar.set_label(shortened(target.name, 60), **literal([target.name]))
        bar.ax.spines[:].set_visible(False)
        if shades is not None:
            style |= {"c": ramp(scale(shades[rows])), "edgecolors": INK}
    else:
        regions.set_facecolor(0.4 + 0.6 * node_colours([target], variables.tree, leaves))
        palette = class_colours(len(names))
        if shades is not None:  # a label that the model never saw is black
            style["c"] = np.vstack([palette, np.zeros(3)])[shades[rows]]
        _add_class_legend(ax, target.name, names, palette)
    ax.scatter(horizontal.place(rows, random), vertical.place(rows, random), **style)

    lighten_frame(ax)
    ax.set(xlim=horizontal.limits, ylim=vertical.limits)
    horizontal.label(ax.xaxis)
    vertical.label(ax.yaxis)
    return ax


def _read_targets(y: Any, n_rows: int, target: Output, position: int, n_outputs: int) -> np.ndarray:
    """The values, or the class codes with -1 for an unknown label."""
    table = np.asarray(y, dtype=object if isinstance(y, list) else None)
    if table.ndim == 0 or len(table) != n_rows or table.size != n_rows * n_outputs:
        raise ValueError(f"y has shape {table.shape}, but X has {n_rows} rows.")
    values = table.reshape(n_rows, n_outputs)[:, position]
    if target.classes is None:
        return values.astype(float)
    code_of = {label: code for code, label in enumerate(target.classes)}
    return np.array([code_of.get(label, -1) for label in values])


def _add_class_legend(ax: "Axes", title: str, names: list[str], palette: np.ndarray) -> None:
    shown = [shortened(name, 24) for name in names[:_MOST_CLASSES]]
    dot = mpl().lines.Line2D
    handles = [dot([], [], marker="o", ls="", color=colour) for colour in palette[: len(shown)]]
    if len(names) > len(shown):
        handles.append(dot([], [], ls=""))
        shown.append(f"{len(names) - len(shown):,} more")
    place: dict[str, Any] = {"loc": "upper left", "handletextpad": 0.1}
    if ax.figure.figure.get_layout_engine() is not None:  # only then is room made beside the axes
        place["bbox_to_anchor"] = 1, 1
    add_legend(ax, handles, shown, "" if title == "y" else shortened(title, 24), **place)


class _Axis:
    """One column laid along an axis, in the tree's own numbers, then a strip for the missing."""

    def __init__(self, variable: Variable, numbers: np.ndarray) -> None:
        self.variable, self.numbers = variable, numbers
        levels = variable.levels if variable.column.has_levels else None
        self.names = (False, True) if variable.kind == "boolean" else levels
        finite = numbers[np.isfinite(numbers)]
        if self.names is not None:
            self.low, self.high = -0.5, len(self.names) - 0.5
        else:
            low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
            margin = 0.05 * (high - low) or 1e-6 * abs(low) + 0.5
            self.low, self.high = low - margin, high + margin
        span = self.high - self.low
        self.strip = None
        if np.isnan(numbers).any():
            self.strip = self.high + 0.02 * span, self.high + 0.12 * span
        self.limits = self.low, self.high if self.strip is None else self.strip[1]

    def spans(self, condition: Condition | None) -> list[tuple[float, float]]:
        """The stretches of the axis that meet the condition."""
        condition = condition or Condition(self.variable, missing=True)
        if condition.codes is None:
            lower, upper = condition.lower, condition.upper
            if self.variable.kind == "ordered":  # a threshold may lie on a level: part them midway
                lower, upper = np.floor([lower, upper]) + 0.5
            spans = [(max(lower, self.low), min(upper, self.high))]
        else:
            inside = np.full(len(self.variable.levels), condition.negated)
            inside[list(condition.codes)] = not condition.negated
            changes = np.flatnonzero(np.diff(inside, prepend=False, append=False)) - 0.5
            spans = list(zip(changes[::2], changes[1::2], strict=True))
        if condition.missing and self.strip is not None:
            spans.append(self.strip)
        return [(start, end) for start, end in spans if start < end]

    def place(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Where the rows are drawn. Those that share a level, or are missing, are scattered."""
        places, scatter = self.numbers[rows], random.uniform(-0.35, 0.35, len(rows))
        if self.names is not None:
            places = places + scatter
        if self.strip is not None:
            in_strip = np.mean(self.strip) + scatter * (self.strip[1] - self.strip[0])
            places = np.where(np.isnan(places), in_strip, places)
        return np.clip(places, *self.limits)

    def label(self, axis: Any) -> None:
        axis.set_label_text(shortened(self.variable.name, 60), **literal([self.variable.name]))
        if self.variable.kind == "number" and self.strip is None:
            return
        ticks, texts = self._ticks()
        if self.strip is not None:
            kept = [
                at for at, tick in enumerate(ticks) if tick < 0.94 * self.high + 0.06 * self.low
            ]
            ticks = [*(ticks[at] for at in kept), float(np.mean(self.strip))]
            texts = [*(texts[at] for at in kept), "missing"]
        longest = max(map(len, "\n".join(texts).split("\n")))
        crowded = axis.axis_name == "x" and len(texts) * longest > 70
        slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        axis.set_ticks(ticks, texts, **literal(texts), **slant)

    def _ticks(self) -> tuple[list[float], list[str]]:
        if self.names is not None:
            codes = range(0, len(self.names), -(-len(self.names) // _MOST_TICKS))
            return list(codes), [shortened(self.variable.value_text(code), 24) for code in codes]
        unit = 1.0
        if self.variable.kind != "number":  # whole days, hours, minutes or seconds
            units = (86400e6, 3600e6, 60e6, 1e6)
            unit = next((unit for unit in units if self.high - self.low > 3 * unit), 1.0)
        locator = mpl().ticker.MaxNLocator(
            9 if self.variable.kind == "number" else 6, steps=[1, 2, 5, 10], integer=unit > 1
        )
        ticks = locator.tick_values(self.low / unit, self.high / unit) * unit
        ticks = ticks[(self.low <= ticks) & (ticks <= self.high)].tolist()
        if self.variable.kind == "number":
            return ticks, [f"{tick:.12g}" for tick in ticks]
        texts = list(map(self.variable.value_text, ticks))
        if self.variable.kind == "datetime":
            texts = [text.removesuffix(" 00:00").replace(" ", "\n") for text in texts]
        return ticks, texts
