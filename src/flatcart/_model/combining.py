"""A forest made of the trees of others: for a warm start, and for an edited `estimators_`."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from flatcart._model.calibration import PILOT_TREES
from flatcart._model.fitted import Fitted
from flatcart._model.forest import Forest
from flatcart._model.growing import Problem
from flatcart._model.growing_forests import grow_members
from flatcart._model.planning import Plan
from flatcart._model.record import UNKNOWN, Record


class Member(NamedTuple):
    """One tree of a fitted model."""

    source: Fitted
    number: int


def members_of(fitted: Fitted) -> list[Member]:
    return [Member(fitted, number) for number in range(len(fitted.trees))]


def difference(fitted: Fitted, other: Fitted | Problem) -> str | None:
    """Why trees of the two could not be in one forest, or None if they can."""
    ours, theirs = fitted.schema, other.schema
    if ours.n_features != theirs.n_features:
        return f"there are {theirs.n_features} columns in place of {ours.n_features}"
    for name, new in zip(ours.names or (), theirs.names or (), strict=False):
        if name != new:
            return f"column {new!r} is where {name!r} was"
    for feature in sorted(ours.encoded.keys() | theirs.encoded.keys()):
        column, changed = ours.column(feature), theirs.column(feature)
        if (column.kind, bool(column.time_zone)) != (changed.kind, bool(changed.time_zone)):
            return f"{ours.describe(feature)} has another type"
        if column.levels != changed.levels:
            odd = sorted(map(repr, set(column.levels) ^ set(changed.levels)))
            detail = f", such as {odd[0]}" if odd else " in their order"
            return f"the levels of {ours.describe(feature)} differ{detail}"
    n_outputs = other.data.y.shape[1] if isinstance(other, Problem) else other.trees[0].n_outputs
    if n_outputs != fitted.trees[0].n_outputs:
        return f"there are {n_outputs} outputs in place of {fitted.trees[0].n_outputs}"
    if (fitted.classes is None) != (other.classes is None):
        return "only one of them is a classifier"
    for classes, labels in zip(fitted.classes or (), other.classes or (), strict=True):
        if classes.tolist() != labels.tolist():
            return f"the classes are {labels} in place of {classes}"
    return None


def combine(members: Sequence[Member], like: Fitted, criterion: str) -> Fitted:
    """A forest of `members`, with the columns, training rows and calibration of `like`.

    It has no out-of-bag results.
    """
    rows = like.record or Record.unknown(0)
    forests, seeds, schema = [], [], like.schema
    n_draws: list[int] = []
    for _, run in groupby(members, lambda member: id(member.source)):
        sources, numbers = zip(*run, strict=True)
        trees, record = sources[0].trees, sources[0].record or Record.unknown(1)
        if isinstance(trees, Forest) and numbers == tuple(range(len(trees))):
            forests.append(trees)
        else:
            forests.append(Forest.of_trees((trees[number] for number in numbers), criterion))
        schema = schema.with_twin_cuts(sources[0].schema.twin_cuts - schema.twin_cuts)
        seeds += record.seeds.take(numbers).tolist()
        is_known = _have_the_same_rows(record, rows)
        n_draws += record.n_draws.take(numbers).tolist() if is_known else [UNKNOWN] * len(numbers)
    record = rows._replace(seeds=np.array(seeds, np.int64), n_draws=np.array(n_draws, np.int64))
    record = record._replace(oob_score=None, oob_values=None, oob_importances=None)
    return like._replace(trees=Forest.join(forests), schema=schema, record=record)


def extend(earlier: Fitted, problem: Problem, plan: Plan, verbose: bool) -> Fitted:
    """`earlier` and the planned trees. Its calibration stays if one fit would find the same."""
    members, record, old = members_of(earlier), plan.record(problem.data), earlier.record
    if len(plan.seeds):
        members += members_of(grow_members(problem, plan, verbose))
    if old is not None and len(old.seeds) > PILOT_TREES and _have_the_same_rows(old, record):
        record = old
    like = earlier._replace(max_features=problem.settings.max_features, record=record)
    return combine(members, like, problem.settings.criterion)


def _have_the_same_rows(first: Record, second: Record) -> bool:
    """As far as can be told: the same number, with the same chances."""
    if first.chances is None or second.chances is None:
        return first.n_rows == second.n_rows and first.chances is second.chances
    return np.array_equal(first.chances, second.chances)
