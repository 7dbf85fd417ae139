"""Dask collections as lists of partitions, and lining those up by the position of their rows."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.base import collections_to_expr
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.optimization import cull

from flatcart._inputs.matrices import as_array, check_two_dimensional
from flatcart._lazy import is_lazy
from flatcart.distributed.shuffles import check_one_run, find_shuffles, find_shuffles_of_array
from flatcart.distributed.workers import Workers, constant, task

_LOCAL_ROWS = 1 << 18  # in a partition of a y or of weights that the client holds


class Partitions(NamedTuple):
    X: list[Delayed]
    y: list[Delayed]
    weight: list[Delayed]  # empty if there is none, or one number for all rows


def whole_rows(X: Any) -> Any:
    """`X` with all the columns of a row in one partition."""
    if not hasattr(type(X), "ndim"):
        raise TypeError(f"X must be a Dask array or dataframe, not a {type(X).__name__}.")
    if isinstance(X, da.Array):
        check_two_dimensional(X.shape)
    elif X.ndim != 2:
        raise ValueError(
            "X must be a 2D table of rows and features. Call X.to_frame() on a series."
        )
    return _join_columns(X)


def _join_columns(values: Any) -> Any:
    return values.rechunk({1: -1}) if isinstance(values, da.Array) and values.ndim == 2 else values


def hold(X: Any, y: Any, weight: Any, workers: Workers) -> Partitions:
    """Compute the collections together, so that a source which they share is read once."""
    if y is None:
        raise ValueError("A tree requires y to be passed, but the target y is None.")
    given = {"X": whole_rows(X), "y": _check_axes(y, "y", 2)}
    if weight is not None and not np.isscalar(weight):
        given["sample_weight"] = _check_axes(weight, "sample_weight", 1)
    arrays = {name: values for name, values in given.items() if isinstance(values, da.Array)}
    frames = {name: v for name, v in given.items() if is_lazy(v) and name not in arrays}
    frame_parts = _plan_frames(frames)

    # The arrays are computed apart from the frames, so a shuffle that both name runs twice.
    runs: dict[str, set[tuple[str, str]]] = {name: set() for name in given}
    for name, array in arrays.items():
        runs[name] = {("arrays", shuffle) for shuffle in find_shuffles_of_array(array)}
    for name, parts in frame_parts.items():
        graph, _ = cull(parts[0].dask, [part.key for part in parts])
        runs[name] = {("frames", shuffle) for shuffle in find_shuffles(graph, parts[0].key)}
    check_one_run(runs)

    held = {name: _send(values, workers) for name, values in given.items() if not is_lazy(values)}
    for name, array in dask.persist(arrays)[0].items():
        held[name] = array.to_delayed(optimize_graph=False).ravel().tolist()
    held.update(dask.persist(frame_parts, optimize_graph=False)[0])
    return Partitions(held["X"], held["y"], held.get("sample_weight", []))


def _check_axes(values: Any, name: str, most: int) -> Any:
    if not hasattr(type(values), "ndim"):
        if is_lazy(values):
            raise TypeError(f"{name} must be an array or series, not a {type(values).__name__}.")
        values = as_array(values, name)
    if not 1 <= values.ndim <= most:
        shapes = "(rows,) or (rows, outputs)" if most > 1 else "(rows,)"
        raise ValueError(f"{name} must have shape {shapes}, but has {values.ndim} axes.")
    return _join_columns(values)


def _plan_frames(frames: dict[str, Any]) -> dict[str, list[Delayed]]:
    """Optimising may join partitions, which `dask.persist` of several frames does not allow for."""
    if not frames:
        return {}
    plan = collections_to_expr(list(frames.values())).optimize()
    layer = f"flatcart-read-{os.urandom(16).hex()}"
    graph = HighLevelGraph.from_collections(layer, plan.__dask_graph__())
    return {
        name: [Delayed(key, graph, layer=layer) for key in keys]
        for name, keys in zip(frames, plan.__dask_keys__(), strict=True)
    }


def _send(values: Any, workers: Workers) -> list[Delayed]:
    """In small messages, which the scheduler keeps in case a worker is lost."""
    starts = range(0, max(len(values), 1), _LOCAL_ROWS)
    pieces = [_cut(values, slice(start, start + _LOCAL_ROWS)) for start in starts]
    return [workers.keep([constant(piece)])[0] for piece in pieces]


def line_up(
    parts: list[Delayed], lengths: Sequence[int], wanted: Sequence[int], name: str
) -> list[list[Delayed]]:
    """For each of the `wanted` lengths in turn, the pieces of `parts` that hold those rows."""
    if not parts:
        return [[] for _ in wanted]
    if sum(lengths) != sum(wanted):
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: X has {sum(wanted)} rows, "
            f"{name} has {sum(lengths)}."
        )
    lined_up, turn, used = [], 0, 0
    for missing in wanted:
        pieces = []
        while missing:
            while used == lengths[turn]:
                turn, used = turn + 1, 0
            n_rows = min(missing, lengths[turn] - used)
            whole = n_rows == lengths[turn]
            rows = slice(used, used + n_rows)
            pieces.append(parts[turn] if whole else task(_cut, parts[turn], rows=rows))
            used, missing = used + n_rows, missing - n_rows
        lined_up.append(pieces)
    return lined_up


def _cut(part: Any, rows: slice) -> Any:
    return getattr(part, "iloc", part)[rows]
