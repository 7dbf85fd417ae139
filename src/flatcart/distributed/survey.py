"""The first look at the partitions: their lengths, and the columns and classes of them all."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from flatcart._inputs import features, targets
from flatcart._inputs.columns import LABELLED, category_column, count_labels, infer_column
from flatcart._inputs.limits import check_limit
from flatcart._inputs.matrices import is_sparse
from flatcart._inputs.sources import array_source, common_kind
from flatcart._inputs.tables import open_table
from flatcart.schema import NUMBER, Column, Schema


class Sighting(NamedTuple):
    """What some partitions hold in one column."""

    kinds: set[str]
    time_zone: str | None
    counts: Counter[Any]  # of the labels, where the column may be categorical


class FeatureSurvey(NamedTuple):
    lengths: list[int]
    layout: Schema  # the columns' number and names
    sightings: dict[int, Sighting]


class TargetSurvey(NamedTuple):
    lengths: list[int]
    names: tuple[str, ...] | None
    n_outputs: int
    classes: list[np.ndarray]  # by output; empty for regression, or without rows
    counts: list[np.ndarray]


def survey_features(X: Any, categorical_features: Any) -> FeatureSurvey:
    if is_sparse(X):
        raise TypeError("Sparse partitions are not supported in fit: make them dense.")
    table = open_table(X)
    layout, sightings = Schema(table.shape[1], table.names), {}
    declared = features.declared_features(categorical_features, table.names, layout.n_features)
    for feature in range(layout.n_features) if table.shape[0] else ():
        source = table.source(feature, layout.describe(feature))
        counted = source.kind in LABELLED or feature in (declared or ())
        counts = Counter(count_labels(source) if counted else ())
        kinds = {source.kind} - {"empty"}
        sightings[feature] = Sighting(kinds, source.time_zone, counts)
    return FeatureSurvey([table.shape[0]], layout, sightings)


def join_feature_surveys(parts: list[FeatureSurvey]) -> FeatureSurvey:
    layout, joined = parts[0].layout, dict[int, Sighting]()
    for part in parts:
        if part.layout != layout:
            raise ValueError("The partitions of X differ in their columns.")
        for feature, new in part.sightings.items():
            kinds, time_zone, counts = joined.get(feature) or (set(), None, Counter())
            counts.update(new.counts)
            check_limit(len(counts), "levels", layout.describe(feature))
            joined[feature] = Sighting(kinds | new.kinds, time_zone or new.time_zone, counts)
    return FeatureSurvey([n for part in parts for n in part.lengths], layout, joined)


def decide_schema(
    survey: FeatureSurvey, categorical_features: Any, output_names: tuple[str, ...] | None
) -> Schema:
    schema = Schema(survey.layout.n_features, survey.layout.names, {}, output_names)
    declared = features.declared_features(categorical_features, schema.names, schema.n_features)
    for feature, sighting in survey.sightings.items():
        is_declared = None if declared is None else feature in declared
        column = _decide_column(schema.describe(feature), sighting, is_declared)
        if column != NUMBER:
            schema.encoded[feature] = column
    return schema


def _decide_column(title: str, sighting: Sighting, declared: bool | None) -> Column:
    kinds, time_zone, counts = sighting
    labelled, plain = kinds & set(LABELLED), kinds - set(LABELLED)
    if declared or (declared is None and not plain):
        return category_column(title, counts, declared is None and "text" in kinds)
    if not plain:
        return infer_column(array_source(np.fromiter(counts, object), title), declared)
    if labelled and counts:
        raise ValueError(
            f"{title} holds {min(labelled)} values in some partitions and {min(plain)} values in "
            "others. Give it one dtype."
        )
    return Column(common_kind(plain, title), time_zone=time_zone)  # type: ignore[arg-type]


def survey_targets(y: Any, classifies: bool) -> TargetSurvey:
    outputs = targets.open_outputs(y, len(y))
    columns = outputs.columns
    n_outputs = len(columns) if isinstance(columns, list) else columns.shape[1]
    if not (classifies and len(y)):
        return TargetSurvey([len(y)], outputs.names, n_outputs, [], [])
    codes, classes = targets.read_labels(outputs)
    return TargetSurvey(
        [len(y)], outputs.names, n_outputs, classes, list(map(np.bincount, codes.T))
    )


def join_target_surveys(parts: list[TargetSurvey]) -> TargetSurvey:
    filled = [part for part in parts if part.classes]
    classes, counts = [], []
    for output in range(parts[0].n_outputs if filled else 0):
        labels = np.concatenate([part.classes[output] for part in filled])
        codes, (distinct,) = targets.read_labels(targets.Outputs(labels[:, None]))
        classes.append(distinct)
        counts.append(np.bincount(codes[:, 0], np.concatenate([p.counts[output] for p in filled])))
    lengths = [n for part in parts for n in part.lengths]
    return parts[0]._replace(lengths=lengths, classes=classes, counts=counts)
