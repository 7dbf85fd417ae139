"""The first look at the partitions: their lengths, and the columns and classes of them all."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from flatcart._inputs import features, targets, weights
from flatcart._inputs.columns import Survey, decide_column, survey_column
from flatcart._inputs.limits import check_limit
from flatcart._inputs.matrices import is_sparse
from flatcart._inputs.tables import open_table
from flatcart.distributed.workers import Workers, task
from flatcart.schema import NUMBER, Schema


class FeatureSurvey(NamedTuple):
    lengths: list[int]
    layout: Schema  # the columns' number and names
    columns: dict[int, Survey]
    undercounted: set[int]  # columns of levels that some partition took for numbers or dates
    # Where there are float32 columns, all partitions must hold them alike: as they are, or as
    # the float64 numbers that they print as.
    float_type: type | None


class TargetSurvey(NamedTuple):
    lengths: list[int]
    names: tuple[str, ...] | None
    n_outputs: int
    classes: list[np.ndarray]  # by output; empty for regression, or without rows
    counts: list[np.ndarray]


def survey_partitions(
    parts: list[Any], categorical_features: Any, workers: Workers
) -> FeatureSurvey:
    tasks = [task(_survey, part, categorical_features=categorical_features) for part in parts]
    seen = workers.add_up(_join_surveys, tasks)
    if seen.undercounted:
        tasks = [task(_count_labels, part, wanted=sorted(seen.undercounted)) for part in parts]
        for feature, counts in workers.add_up(_join_counts, tasks).items():
            seen.columns[feature] = seen.columns[feature]._replace(counts=counts)
    return seen


def _survey(X: Any, categorical_features: Any) -> FeatureSurvey:
    if is_sparse(X):
        raise TypeError("Sparse partitions are not supported in fit: make them dense.")
    table = open_table(X)
    layout = Schema(table.shape[1], table.names)
    listed = features.listed_features(categorical_features, layout)
    numbers = []

    def survey(feature: int) -> Survey:
        cells = table.cells(feature)
        found = survey_column(cells, None if listed is None else feature in listed)
        if found.counts is None and found.order is None:
            numbers.append(cells.reading.numbers)
        return found

    filled = range(layout.n_features) if table.shape[0] else ()
    columns = features.for_each_column(survey, filled, layout)
    float_type = None
    if any(column.values.dtype == np.float32 for column in numbers):
        float_type = np.float32 if all(map(features.fits_float32, numbers)) else np.float64
    return FeatureSurvey([table.shape[0]], layout, columns, set(), float_type)


def _join_surveys(parts: list[FeatureSurvey]) -> FeatureSurvey:
    layout, joined = parts[0].layout, dict[int, Survey]()
    undercounted = {feature for part in parts for feature in part.undercounted}
    if any(part.layout != layout for part in parts):
        raise ValueError("The partitions of X differ in their columns.")
    filled = [part for part in parts if part.columns]
    for feature in filled[0].columns if filled else ():
        surveys = [part.columns[feature] for part in filled]
        joined[feature] = _join_columns(surveys, layout.describe(feature))
        if len({survey.counts is None for survey in surveys}) > 1:
            undercounted.add(feature)
    float_types = {part.float_type for part in filled} or {None}
    float_type = np.float64 if len(float_types) > 1 else float_types.pop()
    lengths = [n for part in parts for n in part.lengths]
    return FeatureSurvey(lengths, layout, joined, undercounted, float_type)


def _join_columns(surveys: list[Survey], title: str) -> Survey:
    if any(survey.order != surveys[0].order for survey in surveys):
        raise ValueError(
            f"The partitions of X order the levels of {title} differently. Give it one dtype."
        )
    counted = [survey.counts for survey in surveys if survey.counts is not None]
    counts = _add(counted) if counted else None
    check_limit(len(counts or ()), "levels", title)
    return Survey(
        examples={kind: value for survey in surveys for kind, value in survey.examples.items()},
        declared=any(survey.declared for survey in surveys),
        order=surveys[0].order,
        counts=counts,
    )


def _count_labels(X: Any, wanted: list[int]) -> dict[int, Counter[Any]]:
    table = open_table(X)
    return {feature: table.cells(feature).count_labels() for feature in wanted}


def _join_counts(parts: list[dict[int, Counter[Any]]]) -> dict[int, Counter[Any]]:
    return {feature: _add([part[feature] for part in parts]) for feature in parts[0]}


def _add(parts: list[Counter[Any]]) -> Counter[Any]:
    total = Counter[Any]()
    for counts in parts:
        total.update(counts)
    return total


def decide_schema(seen: FeatureSurvey, output_names: tuple[str, ...] | None) -> Schema:
    columns = features.for_each_column(
        lambda feature: decide_column(seen.columns[feature]), seen.columns, seen.layout
    )
    encoded = {feature: column for feature, column in columns.items() if column != NUMBER}
    return Schema(seen.layout.n_features, seen.layout.names, encoded, output_names)


def survey_targets(y: Any, classifies: bool) -> TargetSurvey:
    outputs = targets.open_outputs(y, len(y))
    columns = outputs.columns
    n_outputs = len(columns) if isinstance(columns, list) else columns.shape[1]
    if not (classifies and len(y)):
        return TargetSurvey([len(y)], outputs.names, n_outputs, [], [])
    # Missing labels are judged later, beside their rows' weights.
    codes, classes = targets.read_labels(outputs, np.zeros(len(y)))
    return TargetSurvey([len(y)], outputs.names, n_outputs, classes, weights.count_classes(codes))


def join_target_surveys(parts: list[TargetSurvey]) -> TargetSurvey:
    filled = [part for part in parts if part.classes and any(map(len, part.classes))]
    classes, counts = [], []
    for output in range(parts[0].n_outputs if filled else 0):
        labels = np.concatenate([part.classes[output] for part in filled])
        codes, (distinct,) = targets.read_labels(targets.Outputs(labels[:, None]))
        classes.append(distinct)
        counts.append(np.bincount(codes[:, 0], np.concatenate([p.counts[output] for p in filled])))
    lengths = [n for part in parts for n in part.lengths]
    return parts[0]._replace(lengths=lengths, classes=classes, counts=counts)
