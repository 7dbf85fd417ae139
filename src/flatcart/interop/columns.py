"""Columns and their levels, from and to scikit-learn's encoder."""

from typing import Any

import numpy as np

from flatcart._inputs.values import plain_labels
from flatcart._optional import needs_extra
from flatcart.interop.nodes import BITSET_LEVELS
from flatcart.schema import Column, Schema


def read_schema(estimator: Any) -> Schema:
    names = getattr(estimator, "feature_names_in_", None)
    schema = Schema(int(estimator.n_features_in_), None if names is None else tuple(names))
    if getattr(estimator, "is_categorical_", None) is None:
        return schema
    encoder = estimator._categorical_encoder
    for position, feature in enumerate(np.flatnonzero(estimator.is_categorical_).tolist()):
        count = int(estimator._categorical_counts[feature])
        # A forest's trees have no encoder: they are given codes.
        labels = np.arange(count) if encoder is None else encoder.categories_[position][:count]
        levels = tuple(plain_labels(labels))
        if None in levels:
            raise ValueError(
                f"scikit-learn took None in {schema.describe(feature)} for a level apart from NaN, "
                "and flatcart takes both for missing. Fit it with NaN in place of None."
            )
        if levels:
            schema.encoded[feature] = Column("category", levels, matching="label")  # as it does
    return schema


def check_representable(schema: Schema, knows_categories: bool) -> None:
    for feature, column in schema.encoded.items():
        if column.kind == "boolean":
            continue
        if column.kind == "ordered":
            raise ValueError(
                f"scikit-learn cannot represent {schema.describe(feature)}: it has no ordered "
                "levels. Fit again on their codes, or list the column in categorical_features."
            )
        if column.kind != "category":
            reason = f"it takes no {column.kind}s"
        elif not knows_categories:
            reason = "it has categorical splits only from version 1.10"
        elif (count := len(column.code_of)) > BITSET_LEVELS:
            reason = f"it takes {BITSET_LEVELS} levels at most, and there are {count}"
        elif len({isinstance(level, str) for level in column.levels}) > 1:
            reason = "its levels must be all text or all numbers"
        else:
            continue
        raise ValueError(
            f"scikit-learn cannot represent {schema.describe(feature)}: {reason}. "
            "Turn the column into numbers and fit again."
        )


def write_encoder(result: Any, schema: Schema) -> dict[int, list[int]]:
    """Fit scikit-learn's encoder to each spelling. Returns our code for each of its codes."""
    by_subset = schema.count_levels() > 0
    mask = by_subset if by_subset.any() else None
    result.is_categorical_ = mask
    result.categorical_features = None if mask is None else np.flatnonzero(mask).tolist()
    result._categorical_encoder = result._preprocessor = result._categorical_counts = None
    if mask is None:
        return {}
    n_rows = max(len(column.code_of) for column in schema.encoded.values())
    rows: Any = np.zeros((n_rows, schema.n_features), object)
    for feature in result.categorical_features:
        rows[:, feature] = np.resize(np.array([*schema.column(feature).code_of], object), n_rows)
    if schema.names:  # the encoder warns about names that it was not fitted with
        with needs_extra("pandas"):
            import pandas as pd
        rows = pd.DataFrame(rows, columns=schema.names)
    result._preprocess_X(rows, reset=True)
    encoder = result._categorical_encoder
    encoder.categories_ = [  # it looks numbers up only in a numeric array
        np.array(labels.tolist()) if isinstance(labels[0], int | float) else labels
        for labels in encoder.categories_
    ]
    theirs = zip(result.categorical_features, encoder.categories_, strict=True)
    return {
        feature: [schema.column(feature).code_of[label] for label in plain_labels(labels)]
        for feature, labels in theirs
    }
