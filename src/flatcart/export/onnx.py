"""The tree as an ONNX graph: columns to doubles, doubles to the leaf, the leaf to predictions."""

import math
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from flatcart import __version__
from flatcart._engine.problem import LEAF
from flatcart._inputs.matrices import dense
from flatcart._optional import require
from flatcart.export.arguments import fitted_tree
from flatcart.export.numerals import microseconds
from flatcart.export.outputs import Output, model_outputs
from flatcart.schema import Column, Schema

if TYPE_CHECKING:
    from onnx import ModelProto

# onnxruntime recurses as it loads a tree, and crashes when its thread's stack runs out.
MAX_DEPTH = 2000

_ML = "ai.onnx.ml"
_BRANCH_LEQ, _BRANCH_MEMBER = 0, 6


def export_onnx(model: Any, *, dtype: Any = np.float64) -> "ModelProto":
    """Build an ONNX model that gives exactly the model's predictions.

    A model of plain numbers has one input, `X`, of shape (rows, features). Any other has an input
    of shape (rows,) for each column, under the column's name: strings for text levels, and
    otherwise doubles with NaN for missing, where dates and durations count in microseconds.
    `onnx_inputs` builds them from a table.

    The outputs are `prediction`, a classifier's `probabilities`, and `leaf`. A classifier with
    several outputs has `prediction_0`, `probabilities_0` and so on.

    Parameters
    ----------
    model : fitted flatcart estimator
    dtype : {numpy.float64, numpy.float32}, default=numpy.float64
        The type of the inputs that are plain numbers. They are always compared as doubles.

    Returns
    -------
    onnx.ModelProto
        It uses opset 5 of `ai.onnx.ml`.

    Raises
    ------
    ValueError
        If the tree is more than 2,000 splits deep.
    """
    tree = fitted_tree(model)
    if tree.max_depth > MAX_DEPTH:
        raise ValueError(
            f"The tree is too deep for ONNX runtimes: {tree.max_depth:,} splits, where the limit "
            f"is {MAX_DEPTH:,}. Prune it, or use export_sql."
        )
    outputs = model_outputs(model)
    inputs = _input_names(model.schema_, outputs)
    graph = _Graph(taken=inputs)
    matrix = _read_inputs(graph, model.schema_, inputs, _number_type(dtype))
    position = _find_leaf(graph, tree, matrix)

    leaves = np.flatnonzero(tree.left == LEAF)
    for name, table in zip(_output_names(outputs), _tables(outputs, leaves), strict=True):
        graph.add("Gather", graph.constant(table), position, output=name)
        graph.outputs.append(graph.describe(name, table.dtype, table.shape[1:]))
    return graph.model()


def onnx_inputs(model: Any, X: Any, *, dtype: Any = np.float64) -> dict[str, np.ndarray]:
    """Turn anything that `predict` takes into the inputs of `export_onnx(model, dtype=dtype)`.

    Returns
    -------
    dict
        For `onnxruntime.InferenceSession.run`.
    """
    fitted_tree(model)
    schema, number_type = model.schema_, _number_type(dtype)
    matrix = dense(model._encode(X))
    names = _input_names(schema, model_outputs(model))
    if not schema.encoded:
        return {names[0]: np.ascontiguousarray(matrix, number_type)}

    feed = {}
    for feature, name in enumerate(names):
        column, numbers = schema.column(feature), matrix[:, feature]
        if column.kind == "category":
            keys = _level_keys(column, name)
            codes = np.nan_to_num(numbers, nan=len(keys)).astype(np.intp)
            feed[name] = np.append(keys, [_no_level(keys)])[codes]
        else:
            feed[name] = numbers.astype(number_type if column.kind == "number" else np.float64)
    return feed


class _Graph:
    """A graph under construction. It names the values in between, avoiding the user's names."""

    def __init__(self, taken: list[str]) -> None:
        self.onnx = require("onnx", "onnx")
        self.taken = set(taken)
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []

    def add(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or _unused(f"{operator}_{len(self.nodes)}", self.taken)
        self.nodes.append(self.onnx.helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, array: np.ndarray) -> str:
        name = _unused(f"constant_{len(self.constants)}", self.taken)
        self.constants.append(self.tensor(array, name))
        return name

    def tensor(self, array: np.ndarray, name: str | None = None) -> Any:
        return self.onnx.numpy_helper.from_array(array, name)

    def cast(self, value: str, dtype: Any) -> str:
        return self.add("Cast", value, to=self._type(dtype))

    def describe(self, name: str, dtype: Any, row_shape: tuple[int, ...] = ()) -> Any:
        shape = ["rows", *row_shape]
        return self.onnx.helper.make_tensor_value_info(name, self._type(dtype), shape)

    def _type(self, dtype: Any) -> int:
        return self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def model(self) -> "ModelProto":
        helper = self.onnx.helper
        return helper.make_model(
            helper.make_graph(self.nodes, "tree", self.inputs, self.outputs, self.constants),
            opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(_ML, 5)],
            ir_version=10,  # the oldest for these opsets, so that more runtimes load it
            producer_name="flatcart",
            producer_version=__version__,
        )


def _read_inputs(graph: _Graph, schema: Schema, names: list[str], number_type: np.dtype) -> str:
    """Declare the inputs, and give the matrix of doubles that the tree reads."""
    if not schema.encoded:
        graph.inputs.append(graph.describe(names[0], number_type, (schema.n_features,)))
        return graph.cast(names[0], np.float64)
    axis, columns = graph.constant(np.array([1], np.int64)), []
    for feature, name in enumerate(names):
        column = schema.column(feature)
        if column.kind == "category":
            keys = _level_keys(column, name)
            graph.inputs.append(graph.describe(name, keys.dtype))
            numbers = graph.add(
                "LabelEncoder",
                name,
                domain=_ML,
                keys_tensor=graph.tensor(keys),
                values_tensor=graph.tensor(np.arange(len(keys), dtype=np.float64)),
                default_tensor=graph.tensor(np.array([np.nan])),
            )
        else:
            dtype = number_type if column.kind == "number" else np.float64
            graph.inputs.append(graph.describe(name, dtype))
            numbers = graph.cast(name, np.float64)
        columns.append(graph.add("Unsqueeze", numbers, axis))
    return graph.add("Concat", *columns, axis=1)


def _find_leaf(graph: _Graph, tree: Any, matrix: str) -> str:
    """Give each row's position among the leaves. ONNX keeps trees flat too: no walk is needed."""
    is_leaf = tree.left == LEAF
    position = np.where(is_leaf, np.cumsum(is_leaf), np.cumsum(~is_leaf)) - 1
    splits = np.flatnonzero(~is_leaf)
    feature, threshold = tree.feature[splits], tree.threshold[splits]
    left, right = tree.left[splits], tree.right[splits]
    missing_left = tree.missing_go_to_left[splits] != 0
    if not len(splits):  # ONNX writes a lone leaf as a split with that leaf on both sides
        feature = left = right = np.zeros(1, np.int64)
        threshold, missing_left = np.zeros(1), np.zeros(1, bool)

    # Members of a set take the true branch, so it is the side that missing values do not take.
    by_levels = np.isnan(threshold)
    swapped = by_levels & missing_left
    true, false = np.where(swapped, right, left), np.where(swapped, left, right)
    sets = {}
    if by_levels.any():
        ends = tree.level_offsets[splits[by_levels] + 1]
        members = np.insert(tree.levels.astype(np.float64), ends, np.nan)
        sets["membership_values"] = graph.tensor(members)

    n_leaves = int(is_leaf.sum())
    modes = np.where(by_levels, _BRANCH_MEMBER, _BRANCH_LEQ).astype(np.uint8)
    found = graph.add(
        "TreeEnsemble",
        matrix,
        domain=_ML,
        n_targets=1,
        tree_roots=[0],
        nodes_modes=graph.tensor(modes),
        nodes_splits=graph.tensor(np.where(by_levels, 0.0, threshold)),
        leaf_weights=graph.tensor(np.arange(n_leaves, dtype=np.float64)),
        **sets,
    )
    lists = {
        "nodes_featureids": feature,
        "nodes_missing_value_tracks_true": missing_left & ~by_levels,
        "nodes_truenodeids": position[true],
        "nodes_trueleafs": is_leaf[true],
        "nodes_falsenodeids": position[false],
        "nodes_falseleafs": is_leaf[false],
        "leaf_targetids": np.zeros(n_leaves),
    }
    for name, values in lists.items():  # the helper would check each number in Python
        integers = values.astype(np.int64).tolist()
        graph.nodes[-1].attribute.add(name=name, type=graph.onnx.AttributeProto.INTS, ints=integers)
    return graph.add(
        "Squeeze", graph.cast(found, np.int64), graph.constant(np.array([1], np.int64))
    )


def _tables(outputs: list[Output], leaves: np.ndarray) -> list[np.ndarray]:
    """For each name of `_output_names`, its value in each leaf."""
    if outputs[0].classes is None:
        means = np.hstack([output.values[leaves] for output in outputs])
        return [means[:, 0] if len(outputs) == 1 else means, leaves]
    tables = []
    for output in outputs:
        labels = np.asarray(output.classes)
        if labels.dtype == object and len(set(map(type, labels))) == 1:
            labels = np.array(labels.tolist())
        if labels.dtype.kind not in "biuf":
            labels = np.array(output.class_texts(), dtype=object)
        tables += [output._replace(classes=labels).predictions(leaves), output.values[leaves]]
    return [*tables, leaves]


def _output_names(outputs: list[Output]) -> list[str]:
    if outputs[0].classes is None:
        return ["prediction", "leaf"]
    suffixes = [""] if len(outputs) == 1 else [f"_{index}" for index in range(len(outputs))]
    return [*(name + end for end in suffixes for name in ("prediction", "probabilities")), "leaf"]


def _input_names(schema: Schema, outputs: list[Output]) -> list[str]:
    if not schema.encoded:
        return ["X"]
    names = schema.names or [f"x{feature}" for feature in range(schema.n_features)]
    reserved = {"", *_output_names(outputs)}
    taken = {*reserved, *names}
    return [_unused(name, taken) if name in reserved else name for name in names]


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _level_keys(column: Column, name: str) -> np.ndarray:
    """The levels as the input holds them: doubles where those are exact, else int64 or text."""
    levels = [
        microseconds(level) if isinstance(level, datetime | timedelta) else level
        for level in column.levels
    ]
    if all(isinstance(level, int | float) for level in levels):
        if all(isinstance(level, float) or abs(level) <= 2**53 for level in levels):
            return np.array(levels, np.float64)
        if all(isinstance(level, int) and abs(level) < 2**63 for level in levels):
            return np.array(levels, np.int64)
    texts = [str(level) for level in column.levels]
    if len(set(texts)) < len(texts):
        raise ValueError(f"The column {name!r} has levels that ONNX would write alike.")
    return np.array(texts, dtype=object)


def _no_level(keys: np.ndarray) -> Any:
    """A value of the keys' type that is none of them."""
    known = set(keys.tolist())
    if keys.dtype == object:
        return _unused("", known)
    return math.nan if keys.dtype.kind == "f" else min(set(range(len(keys) + 1)) - known)


def _number_type(dtype: Any) -> np.dtype:
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, got {np.dtype(dtype)}.")
    return np.dtype(dtype)
