"""From the user's collections to checked and encoded blocks of rows, which stay on the workers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from flatcart._engine import (
    CRITERIA,
    Dataset,
    Extent,
    counted_targets,
    join_extents,
    make_criterion,
    measure,
    sample_rows,
)
from flatcart._inputs import features, parameters, targets, weights
from flatcart._inputs.limits import check_training_shape
from flatcart._model.fitted import is_classifier
from flatcart._model.float32 import as_compared
from flatcart._model.growing import Problem, read_criterion
from flatcart._model.planning import balances_each_tree
from flatcart.distributed import survey
from flatcart.distributed.grouping import group_partitions
from flatcart.distributed.partitions import hold, line_up
from flatcart.distributed.workers import Workers, task
from flatcart.estimators.base_forest import BaseForest
from flatcart.estimators.tabular import TabularEstimator
from flatcart.schema import Schema


class Loaded(NamedTuple):
    """Each of `datasets` is a `Dataset` with at least one row that counts."""

    datasets: list[Delayed]
    extent: Extent
    sample: np.ndarray  # of X, to place the bins
    row_bytes: int  # in X, y and the weights
    spans: list[np.ndarray]  # for each dataset, the (start, stop) of its runs of rows, ascending
    weighted: bool


class Encoding(NamedTuple):
    """How to read any partition."""

    schema: Schema
    float_type: type | None  # as in `FeatureSurvey`
    classes: list[np.ndarray] | None
    class_tables: list[np.ndarray] | None
    row_weight: float | None  # where sample_weight is one number


class _Measures(NamedTuple):
    extent: Extent
    sample: np.ndarray
    extremes: np.ndarray  # of the targets: all that a criterion's check looks at
    row_bytes: int
    weighted: bool


def read(
    model: TabularEstimator, X: Any, y: Any, sample_weight: Any, workers: Workers
) -> tuple[Problem, Loaded]:
    """The problem fit, whose `data` has the shape of all rows but holds none, and the rows."""
    criterion = read_criterion(model)
    _refuse_unsupported(model, criterion)
    classifies = is_classifier(model)
    parts = hold(X, y, sample_weight, workers)
    seen = survey.survey_partitions(parts.X, model.categorical_features, workers)
    shape = sum(seen.lengths), seen.layout.n_features
    check_training_shape(shape)
    outputs = workers.add_up(
        survey.join_target_surveys,
        [task(survey.survey_targets, part, classifies=classifies) for part in parts.y],
    )
    y_pieces = line_up(parts.y, outputs.lengths, seen.lengths, "y")
    weight_lengths = workers.fetch([task(len, part) for part in parts.weight])
    weight_pieces = line_up(parts.weight, weight_lengths, seen.lengths, "sample_weight")

    schema = survey.decide_schema(seen, outputs.names)
    classes = outputs.classes if classifies else None
    for labels in outputs.classes:
        targets.warn_of_spellings(labels)
    row_weight = None if parts.weight else sample_weight
    encoding = Encoding(schema, seen.float_type, classes, None, row_weight)
    if (class_weight := _read_class_weight(model)) is not None:
        counts = outputs.counts
        if isinstance(model, BaseForest) and isinstance(class_weight, str) and parts.weight:
            counts = _weigh_classes(y_pieces, weight_pieces, encoding, workers)
        tables = weights.class_tables(class_weight, outputs.classes, counts)
        encoding = encoding._replace(class_tables=tables)
    hollow = _dataset(
        encoding, np.broadcast_to(0, shape), np.broadcast_to(0, (shape[0], outputs.n_outputs)), None
    )
    settings = parameters.resolve_settings(model, criterion, hollow, schema)

    most_rows = workers.bytes_a_thread() / 8 / (8 * shape[1] + 24)
    groups = group_partitions(
        seen.lengths, workers.homes(parts.X), int(most_rows), workers.count_threads()
    )
    groups = list(map(sorted, groups))  # so that the rows of a block ascend
    datasets = workers.keep(
        [
            task(
                encode_block,
                [parts.X[i] for i in group],
                [piece for i in group for piece in y_pieces[i]],
                [piece for i in group for piece in weight_pieces[i]],
                encoding=encoding,
            )
            for group in groups
        ]
    )
    del parts, y_pieces, weight_pieces  # so that each is freed as soon as it is encoded
    ends = np.cumsum(seen.lengths)
    bounds = np.column_stack([ends - seen.lengths, ends])
    spans, by_class = [bounds[group] for group in groups], encoding.class_tables is not None
    blocks = _measure_all(
        datasets, spans, make_criterion(settings).check_targets, by_class, workers
    )
    return Problem(hollow, settings, schema, classes), blocks


def _refuse_unsupported(model: Any, criterion: str) -> None:
    if CRITERIA[criterion].buckets is None:
        raise parameters.invalid(
            "criterion",
            criterion,
            "another for Dask input, as quantiles of partitions do not add up",
        )
    if isinstance(model.splitter, str) and model.splitter == "random":
        raise parameters.invalid("splitter", model.splitter, "'best' for Dask input")


def _read_class_weight(model: Any) -> Any:
    """What weighs the classes of the whole table, as `class_tables` takes it."""
    class_weight = getattr(model, "class_weight", None)
    if not (isinstance(model, BaseForest) and isinstance(class_weight, str)):
        return class_weight
    presets = dict.fromkeys(("balanced", "balanced_subsample"), "balanced")
    preset = parameters.one_of("class_weight", class_weight, presets)
    return None if balances_each_tree(model) else preset


def _weigh_classes(
    y_pieces: list[Any], weight_pieces: list[Any], encoding: Encoding, workers: Workers
) -> list[np.ndarray]:
    """For each output, the weight of each class. Forests balance those, and trees the rows."""
    pairs = zip(y_pieces, weight_pieces, strict=True)
    tasks = [task(_weigh_part, ys, ws, encoding=encoding) for ys, ws in pairs if ys]
    return workers.add_up(add_class_weights, tasks)


def _weigh_part(ys: list[Any], ws: list[Any], encoding: Encoding) -> list[np.ndarray]:
    codes, weight = _encode_targets(ys, ws, encoding)
    return class_weights(codes, weight, list(map(len, encoding.classes or ())))


def class_weights(codes: np.ndarray, weight: Any, n_classes: Any) -> list[np.ndarray]:
    """For each output, the weight that these rows give each class."""
    return [np.bincount(own, weight, n) for own, n in zip(codes.T, n_classes, strict=True)]


def add_class_weights(parts: list[list[np.ndarray]]) -> list[np.ndarray]:
    return [np.sum(by_part, axis=0) for by_part in zip(*parts, strict=True)]


def _dataset(encoding: Encoding, X: np.ndarray, y: np.ndarray, weight: Any) -> Dataset:
    classes = encoding.classes
    n_classes = None if classes is None else np.array(list(map(len, classes)), np.int64)
    return Dataset(X, y, weight, encoding.schema.count_levels(), n_classes)


def join_rows(arrays: list[Any]) -> np.ndarray:
    return np.concatenate(arrays) if arrays[1:] else arrays[0]


def encode_block(Xs: list[Any], ys: list[Any], ws: list[Any], encoding: Encoding) -> Dataset:
    X = join_rows([_encode_part(part, encoding.schema, encoding.float_type) for part in Xs])
    return _dataset(encoding, X, *_encode_targets(ys, ws, encoding))


def _encode_targets(
    ys: list[Any], ws: list[Any], encoding: Encoding
) -> tuple[np.ndarray, np.ndarray | None]:
    _, _, classes, tables, row_weight = encoding
    try:
        weight = join_weights(ws, row_weight, sum(map(len, ys)))
        pieces = [(targets.open_outputs(y, len(y)), w) for y, w in with_weights(ys, weight)]
        if classes is None:
            y = join_rows([targets.read_values(outputs, w) for outputs, w in pieces])
        else:
            y = join_rows([targets.encode_labels(outputs, classes, w) for outputs, w in pieces])
            y = targets.without_gaps(y, weight)
    except ValueError as error:
        error.add_note("Rows are counted from the start of their partition.")
        raise
    if tables is not None:
        weight = weights.apply_class_tables(tables, y, weight)
    return y, weight


def _encode_part(X: Any, schema: Schema, float_type: type | None) -> np.ndarray:
    matrix = features.encode_features(X, schema)
    if float_type is np.float64 or not isinstance(matrix, np.ndarray):
        matrix = as_compared(matrix, schema)
    return matrix.astype(float_type or matrix.dtype, copy=False)


def with_weights(pieces: list[Any], weight: np.ndarray | None) -> list[tuple[Any, Any]]:
    """Each piece of y, beside the weights of its rows."""
    if weight is None:
        return [(piece, None) for piece in pieces]
    ends = np.cumsum([len(piece) for piece in pieces])
    return list(zip(pieces, np.split(weight, ends[:-1]), strict=True))


def join_weights(pieces: list[Any], row_weight: float | None, n_rows: int) -> np.ndarray | None:
    if not pieces:
        return weights.read_weights(row_weight, n_rows)
    return join_rows([weights.read_weights(piece, len(piece)) for piece in pieces])


def _measure_all(
    datasets: list[Delayed],
    spans: list[np.ndarray],
    check_targets: Callable[[np.ndarray], None],
    by_class: bool,
    workers: Workers,
) -> Loaded:
    lengths = [int(np.diff(own).sum()) for own in spans]
    ends, rows = np.cumsum(lengths), sample_rows(sum(lengths))
    shares = np.split(rows, rows.searchsorted(ends[:-1]))
    found = workers.fetch(
        [
            task(_measure, data, sampled=share - start)
            for data, share, start in zip(datasets, shares, ends - lengths, strict=True)
        ]
    )
    extent = join_extents([part.extent for part in found])
    name = "class_weight times sample_weight" if by_class else "sample_weight"
    weights.check_some_weight(np.array([extent.greatest_weight]), name)
    check_targets(np.concatenate([part.extremes for part in found]))
    counting = [number for number, part in enumerate(found) if part.extent.n_rows]
    return Loaded(
        datasets=[datasets[number] for number in counting],
        extent=extent,
        sample=np.concatenate([part.sample for part in found]),
        row_bytes=max(part.row_bytes for part in found),
        spans=[spans[number] for number in counting],
        weighted=found[0].weighted,
    )


def _measure(data: Dataset, sampled: np.ndarray) -> _Measures:
    X, y = np.asarray(data.X), counted_targets(data)
    if len(y):
        greatest = y.max(axis=0)
        y = np.stack([y.min(axis=0), np.where(y > 0, y, greatest).min(axis=0), greatest])
    weighted = data.weight is not None
    row_bytes = X[0].nbytes + data.y[0].nbytes + 8 * weighted
    return _Measures(measure(data), X[sampled], y, row_bytes, weighted)
