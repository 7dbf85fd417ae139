"""A model as an ONNX graph: columns to doubles, doubles to leaves, and leaves to predictions."""

import math
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from flatcart._engine import LEAF
from flatcart._inputs.values import as_text
from flatcart._model.fitted import Fitted, encode, fitted_of
from flatcart._model.float32 import as_compared, check_float32
from flatcart._model.forest import Forest
from flatcart._model.tree import Tree
from flatcart.export.numerals import microseconds
from flatcart.export.onnx_graph import ML, Graph, find_leaf, first_code, unused
from flatcart.export.outputs import Output, name_outputs
from flatcart.schema import Column, Schema

if TYPE_CHECKING:
    from onnx import ModelProto

_MOST_BYTES = 2**31 - 1  # of a Protocol Buffers message
_LEAST_LEAF_BYTES = 32  # for a leaf and a split, beside the leaf's values


def export_onnx(model: Any, *, dtype: Any = np.float64) -> "ModelProto":
    """Build an ONNX model that gives exactly the model's predictions.

    A model of plain numbers has one input, `X`, of shape (rows, features). Any other has an input
    of shape (rows,) for each column, under the column's name: strings for text levels, and
    otherwise doubles with NaN for missing, where dates and durations count in microseconds.
    `onnx_inputs` builds them from a table.

    The outputs are `prediction`, a classifier's `probabilities`, and `leaf`. A classifier with
    several outputs has `prediction_0`, `probabilities_0` and so on. A forest's `leaf` has a column
    for each tree.

    Parameters
    ----------
    model : fitted flatcart tree or forest
    dtype : {numpy.float64, numpy.float32}, default=numpy.float64
        The type of the inputs that are plain numbers. The answers are those of `predict` on
        numbers of that type.

    Returns
    -------
    onnx.ModelProto
        It uses opset 5 of `ai.onnx.ml`.

    Raises
    ------
    ValueError
        If `dtype` is float32, and that is too coarse for a column; or if a forest is past the
        2 GiB that an ONNX file holds.
    """
    fitted = fitted_of(model)
    schema, number_type = fitted.schema, _number_type(dtype)
    if isinstance(fitted.trees, Forest):
        _check_size(fitted.trees)
    if number_type == np.float32:
        check_float32(fitted, "Leave dtype at float64.")
    inputs = _input_names(fitted)
    graph = Graph(taken=inputs)
    matrix = _read_inputs(graph, schema, inputs, number_type)
    trees = (_for_inputs(tree, schema, number_type) for tree in fitted.trees)
    if isinstance(fitted.trees, Forest):
        _add_forest(graph, fitted, trees, matrix)
    else:
        _add_tree(graph, fitted, next(trees), matrix)
    return graph.model()


def onnx_inputs(model: Any, X: Any, *, dtype: Any = np.float64) -> dict[str, np.ndarray]:
    """Turn rows as `predict` takes them into the inputs of `export_onnx(model, dtype=dtype)`.

    Returns
    -------
    dict
        For `onnxruntime.InferenceSession.run`.
    """
    fitted = fitted_of(model)
    schema, number_type = fitted.schema, _number_type(dtype)
    matrix = as_compared(encode(model, X), schema)
    names = _input_names(fitted)
    if not schema.encoded:
        return {names[0]: np.ascontiguousarray(matrix, number_type)}

    feed = {}
    for feature, name in enumerate(names):
        column, numbers = schema.column(feature), matrix[:, feature]
        if column.has_levels:
            keys = _level_keys(column, name)
            codes = np.nan_to_num(numbers, nan=len(keys)).astype(np.intp)
            feed[name] = np.append(keys, [_no_level(keys)])[codes]
        else:
            feed[name] = numbers.astype(number_type if column.kind == "number" else np.float64)
    return feed


def _read_inputs(graph: Graph, schema: Schema, names: list[str], number_type: np.dtype) -> str:
    """Declare the inputs, and give the matrix of doubles that the tree reads."""
    if not schema.encoded:
        graph.inputs.append(graph.describe(names[0], number_type, (schema.n_features,)))
        return graph.cast(names[0], np.float64)
    axis, columns = graph.constant(np.array([1], np.int64)), []
    for feature, name in enumerate(names):
        column = schema.column(feature)
        if column.has_levels:
            keys = _level_keys(column, name)
            graph.inputs.append(graph.describe(name, keys.dtype))
            numbers = graph.add(
                "LabelEncoder",
                name,
                domain=ML,
                keys_tensor=graph.tensor(keys),
                values_tensor=graph.tensor(
                    np.array([*column.code_of.values()]) + first_code(column)
                ),
                default_tensor=graph.tensor(np.array([np.nan])),
            )
        else:
            dtype = number_type if column.kind == "number" else np.float64
            graph.inputs.append(graph.describe(name, dtype))
            numbers = graph.cast(name, np.float64)
        columns.append(graph.add("Unsqueeze", numbers, axis))
    return graph.add("Concat", *columns, axis=1)


def _check_size(forest: Forest) -> None:
    n_leaves = (int(forest.node_counts.sum()) + len(forest)) // 2
    if n_leaves * (_LEAST_LEAF_BYTES + 8 * int(forest.n_classes.sum())) > _MOST_BYTES:
        raise ValueError(
            f"The forest has {n_leaves:,} leaves, which is past the 2 GiB that an ONNX file holds. "
            "Fit fewer trees, or raise min_samples_leaf."
        )


def _for_inputs(tree: Tree, schema: Schema, number_type: np.dtype) -> Tree:
    """The tree that, on widened inputs, goes where `predict` goes on those of `number_type`."""
    if number_type == np.float64 or schema.widens_float32:
        return tree
    stays_double = np.isin(tree.feature, list(schema.encoded))
    thresholds = np.where(stays_double, tree.threshold, tree.for_float32().threshold)
    return tree.replace(threshold=thresholds)


def _add_tree(graph: Graph, fitted: Fitted, tree: Tree, matrix: str) -> None:
    position = find_leaf(graph, tree, fitted.schema, matrix)
    leaves = np.flatnonzero(tree.left == LEAF)
    outputs = name_outputs(fitted, tree.value[leaves])
    tables = []
    for output, values in zip(outputs, _values(outputs), strict=False):
        if output.classes is not None:
            tables.append(_labels(output)[values.argmax(axis=1)])
        tables.append(values)
    for name, table in zip(_output_names(fitted), [*tables, leaves], strict=True):
        graph.add("Gather", graph.constant(table), position, output=name)
        graph.outputs.append(graph.describe(name, table.dtype, table.shape[1:]))


def _add_forest(graph: Graph, fitted: Fitted, trees: Iterable[Tree], matrix: str) -> None:
    """The trees are added in their order, as in `predict`, so that ties fall alike."""
    totals: list[str] = []
    reached = []
    for tree in trees:
        position = find_leaf(graph, tree, fitted.schema, matrix)
        leaves = np.flatnonzero(tree.left == LEAF)
        outputs = name_outputs(fitted, tree.value[leaves])
        tables = _values(outputs)
        terms = [graph.add("Gather", graph.constant(table), position) for table in tables]
        totals = [graph.add("Add", *pair) for pair in zip(totals, terms, strict=False)] or terms
        reached.append(graph.add("Gather", graph.constant(leaves[:, None]), position))

    names, n_trees = iter(_output_names(fitted)), graph.constant(np.array(float(len(reached))))
    for output, table, total in zip(outputs, tables, totals, strict=False):
        label_name = "" if output.classes is None else next(names)
        mean = graph.add("Div", total, n_trees, output=next(names))
        if label_name:
            labels, winner = _labels(output), graph.add("ArgMax", mean, axis=1, keepdims=0)
            graph.add("Gather", graph.constant(labels), winner, output=label_name)
            graph.outputs.append(graph.describe(label_name, labels.dtype))
        graph.outputs.append(graph.describe(mean, np.float64, table.shape[1:]))
    leaf = graph.add("Concat", *reached, axis=1, output=next(names))
    graph.outputs.append(graph.describe(leaf, np.int64, (len(reached),)))


def _values(outputs: list[Output]) -> list[np.ndarray]:
    """The class fractions of each output, or else one table of all predictions."""
    if outputs[0].classes is not None:
        return [output.values for output in outputs]
    means = np.hstack([output.values for output in outputs])
    return [means[:, 0] if len(outputs) == 1 else means]


def _labels(output: Output) -> np.ndarray:
    """The classes, as text unless ONNX has their type."""
    labels = np.asarray(output.classes)
    if labels.dtype == object and len(set(map(type, labels))) == 1:
        labels = np.array(labels.tolist())
    return labels if labels.dtype.kind in "biuf" else np.array(output.class_texts(), dtype=object)


def _output_names(fitted: Fitted) -> list[str]:
    if fitted.classes is None:
        return ["prediction", "leaf"]
    count = len(fitted.classes)
    suffixes = [""] if count == 1 else [f"_{index}" for index in range(count)]
    return [*(name + end for end in suffixes for name in ("prediction", "probabilities")), "leaf"]


def _input_names(fitted: Fitted) -> list[str]:
    schema = fitted.schema
    if not schema.encoded:
        return ["X"]
    names = schema.names or [f"x{feature}" for feature in range(schema.n_features)]
    reserved = {"", *_output_names(fitted)}
    taken = {*reserved, *names}
    return [unused(name, taken) if name in reserved else name for name in names]


def _level_keys(column: Column, name: str) -> np.ndarray:
    """The levels, then their other spellings, as doubles where exact, else as int64 or text."""
    levels = [
        microseconds(level) if isinstance(level, datetime | timedelta) else level
        for level in column.code_of
    ]
    if all(isinstance(level, int | float) for level in levels):
        if all(isinstance(level, float) or abs(level) <= 2**53 for level in levels):
            return np.array(levels, np.float64)
        if all(isinstance(level, int) and abs(level) < 2**63 for level in levels):
            return np.array(levels, np.int64)
    texts = list(map(as_text, column.code_of))
    if len(set(texts)) < len(texts):
        raise ValueError(f"The column {name!r} has levels that ONNX would write alike.")
    return np.array(texts, dtype=object)


def _no_level(keys: np.ndarray) -> Any:
    """A value of the keys' type that is none of them."""
    known = set(keys.tolist())
    if keys.dtype == object:
        return unused("", known)
    return math.nan if keys.dtype.kind == "f" else min(set(range(len(keys) + 1)) - known)


def _number_type(dtype: Any) -> np.dtype:
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, got {np.dtype(dtype)}.")
    return np.dtype(dtype)
