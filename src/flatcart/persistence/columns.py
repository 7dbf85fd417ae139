"""The columns as a file lists them, and back with checks."""

import dataclasses
from typing import Any, get_args

import numpy as np

from flatcart._inputs.levels import stem
from flatcart.schema import Column, Kind, Matching, Schema

_MOST_CHECKED = 1000


def column_entry(column: Column) -> list[Any]:
    entry = [column.kind, list(column.levels), column.time_zone]
    if column.has_levels:  # a reader that would match the levels otherwise refuses these items
        entry += [list(map(list, column.respellings)), column.matching]
    return entry


def column_from(entry: list[Any], by_dtype: bool) -> Column:
    """`by_dtype` is whether the model's `categorical_features` is "from_dtype"."""
    kind, levels, time_zone, *rest = entry
    if not rest:
        is_checked = kind == "category" and by_dtype and _refused_respellings(levels)
        rest = [[], "spelling" if is_checked else "label" if kind == "category" else "meaning"]
    pairs, matching = rest
    respellings = tuple((label, code) for label, code in pairs)
    column = Column(kind, tuple(levels), time_zone, respellings, matching)
    if not (
        kind in get_args(Kind)
        and matching in get_args(Matching)
        and isinstance(time_zone, str | None)
        and type(levels) is list
        and all(type(code) is int for _, code in respellings)
        and len(column.code_of) == len(levels) + len(respellings)
    ):
        raise ValueError("its 'columns' entry is invalid")
    return column


def optional_entries(schema: Schema) -> dict[str, Any]:
    entries = {
        "whole": sorted(schema.whole),
        "level_counts": schema.level_counts,
        "twin_cuts": sorted(map(list, schema.twin_cuts)),
    }
    return {name: entry for name, entry in entries.items() if entry}


def with_optional_entries(schema: Schema, state: dict[str, Any]) -> Schema:
    whole, counts = frozenset(state.get("whole", ())), state.get("level_counts", {})
    if not all(at in range(schema.n_features) and at not in schema.encoded for at in whole):
        raise ValueError("its 'whole' entry is invalid")
    for feature, rows in counts.items():
        shape = (len(schema.column(feature).levels),)
        if not (type(rows) is np.ndarray and rows.dtype.kind == "i" and rows.shape == shape):
            raise ValueError("its 'level_counts' entry is invalid")
    cuts = frozenset(map(tuple, state.get("twin_cuts", ())))
    if not all(type(at) is int and type(threshold) is float for at, threshold in cuts):
        raise ValueError("its 'twin_cuts' entry is invalid")
    return dataclasses.replace(schema, whole=whole, level_counts=counts, twin_cuts=cuts)


def _refused_respellings(levels: list[Any]) -> bool:
    """Whether the release that wrote no `matching` refused another spelling of these levels.

    Otherwise it took one for an unseen level, and the model must go on doing so.
    """
    if len(levels) > _MOST_CHECKED:
        return False
    stems = list(map(stem, levels))
    symbols = "".join(text for text in stems if len(text) <= 2 and len(set(text.lower())) == 1)
    case_counts = symbols not in (symbols.lower(), symbols.upper())
    return not case_counts and len(set(map(str.casefold, stems))) == len(stems)
