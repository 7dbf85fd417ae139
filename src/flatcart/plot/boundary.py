"""The regions of a model of two columns, under the data."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from flatcart._model.fitted import encode, fitted_of
from flatcart._model.float32 import as_compared
from flatcart._model.forest import Forest
from flatcart.export.colours import INK, RAMP, class_colours, class_fills
from flatcart.export.outputs import Output, choose_output, name_outputs
from flatcart.export.rules import export_rules
from flatcart.export.variables import Variables, Wording
from flatcart.plot.canvas import add_legend, get_axes, lighten_frame, literal, mpl, shortened
from flatcart.plot.column_axis import ColumnAxis

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 20_000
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
    """Draw what the model predicts under the data, paler where the classes are mixed.

    A tree's regions are exact. So are a forest's, up to 500 thresholds a column; past that, the
    column is sampled at 500 even steps.

    Categories, dates and durations get axes of their own values. Missing values get a strip.

    Parameters
    ----------
    model : flatcart tree or forest, fitted on two columns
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
    fitted = fitted_of(model)
    variables = Variables(model, feature_names, Wording(show_missing=False))
    if (n_features := fitted.schema.n_features) != 2:
        raise ValueError(f"plot_decision_boundary needs a model of two features, not {n_features}.")
    root = fitted.trees[0].value[:1]
    outputs = name_outputs(fitted, root)
    target = choose_output(outputs, output)
    position = [candidate is target for candidate in outputs].index(True)
    matrix = as_compared(encode(model, X), variables.schema)
    shades = None if y is None else _read_targets(y, len(matrix), target, position, len(outputs))
    names = name_outputs(fitted, root, class_names)[position].class_texts()

    ax = get_axes(ax, (6.4, 4.8))
    horizontal, vertical = (ColumnAxis(variables[at], matrix[:, at]) for at in (0, 1))
    if isinstance(fitted.trees, Forest):
        regions, value = _add_cells(ax, fitted.trees, horizontal, vertical)
    else:
        regions, value = _add_leaves(ax, model, horizontal, vertical)
    values = name_outputs(fitted, value)[position].values

    random = np.random.default_rng(0)
    rows = random.permutation(len(matrix))[:_MOST_POINTS]
    size = float(np.clip(500 / len(rows) ** 0.5, 2, 30))
    style: Any = {"s": size, "linewidths": size / 50, "edgecolors": "white", "c": INK}
    if target.classes is None:
        values = values[:, 0]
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
        regions.set_facecolor(0.4 + 0.6 * class_fills(values))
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


def _add_leaves(
    ax: "Axes", model: Any, horizontal: ColumnAxis, vertical: ColumnAxis
) -> tuple[Any, np.ndarray]:
    """The rectangles of a tree's leaves, not yet coloured, and the value of each."""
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
    return regions, fitted_of(model).tree.value[leaves]


def _add_cells(
    ax: "Axes", forest: Forest, horizontal: ColumnAxis, vertical: ColumnAxis
) -> tuple[Any, np.ndarray]:
    """A mesh between a forest's thresholds, not yet coloured, and the value of each cell."""
    x_edges, xs = horizontal.cells(forest.thresholds_of(0))
    y_edges, ys = vertical.cells(forest.thresholds_of(1))
    corners = np.stack(np.meshgrid(x_edges, y_edges), axis=-1)
    regions = mpl().collections.QuadMesh(corners, antialiased=False, rasterized=True, zorder=0)
    ax.add_collection(regions)
    for axis, add_gap in (horizontal, ax.axvspan), (vertical, ax.axhspan):
        if axis.strip is not None:
            add_gap(axis.high, axis.strip[0], color=ax.get_facecolor(), linewidth=0, zorder=0)
    points = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    return regions, forest.average(points, False, None)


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
