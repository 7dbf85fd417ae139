"""Refusing rows that a shuffle would put out of step.

A join, `groupby`, `set_index`, `sort_values` or `shuffle` promises no order. It depends on timing,
and on how many files Dask reads into a partition, which depends on the columns asked for.
Rows are matched by position, so X, y and the weights must all come from one run.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from dask.core import get_dependencies

from flatcart._lazy import is_lazy
from flatcart.distributed.workers import Workers

Graph = Mapping[Any, Any]

# Dask's names for the tasks that hand out the rows of a shuffle or a join, and of an aggregation.
_SHUFFLE = re.compile(r"((disk|p2p|task|simple)shuffle|hashjoinp2p|broadcastjoin|blockwisemerge)-")
_AGGREGATION = re.compile(r"-tree-")
# These shuffles differ even when the same tasks run again: rows stay in their order of arrival.
_UNREPEATABLE = re.compile(r"(diskshuffle|p2pshuffle|hashjoinp2p)-")
_OPERATIONS = "merge, groupby, set_index, sort_values or shuffle"


def find_shuffles(graph: Graph, first_partition: Any) -> set[str]:
    """The names of the steps in a task graph that put the rows in an order of their own."""
    names = _find(_SHUFFLE, graph)
    if _is_aggregate(graph, first_partition):
        names |= _find(_AGGREGATION, graph)
    return names


def find_shuffles_of_array(array: Any) -> set[str]:
    return find_shuffles(array.__dask_graph__(), (array.name, *[0] * array.ndim))


def _find(pattern: re.Pattern[str], graph: Graph) -> set[str]:
    names = set()
    for key, task in graph.items():
        if _runs(pattern, graph, key):
            names.add(key[0])
        names.update(inner[0] for inner in _fused_keys(task) if _is_named(pattern, inner))
    return names


def _is_named(pattern: re.Pattern[str], key: Any) -> bool:
    return isinstance(key, tuple) and bool(pattern.search(str(key[0])))


def _runs(pattern: re.Pattern[str], graph: Graph, key: Any) -> bool:
    """A persisted partition keeps the name of its step, as does the alias that refers to it."""
    if not _is_named(pattern, key):
        return False
    sources = get_dependencies(graph, key)
    return len(sources) > 1 or any(not _is_named(pattern, source) for source in sources)


def _fused_keys(task: Any) -> Iterator[Any]:
    """The keys of the tasks that Dask has fused into this one."""
    for argument in getattr(task, "args", ())[:1]:
        if isinstance(argument, dict):
            for key, inner in argument.items():
                yield key
                yield from _fused_keys(inner)


def _is_aggregate(graph: Graph, partition: Any) -> bool:
    """Whether all of it comes out of an aggregation, and not just, say, a mean that fills gaps."""
    seen, pending = {partition}, [partition]
    while pending:
        key = pending.pop()
        if not _runs(_AGGREGATION, graph, key):
            sources = get_dependencies(graph, key) - {key}
            if not sources:
                return False
            pending.extend(sources - seen)
            seen |= sources
    return True


def check_one_run(runs: Mapping[str, set[Any]]) -> None:
    """`runs` holds, for X and what goes with it, the runs of shuffles that its rows pass."""
    for name, its_runs in runs.items():
        if its_runs != runs["X"]:
            raise ValueError(
                f"The rows of X and {name} may not be in the same order: a {_OPERATIONS} may "
                "give another order each time it runs, and they do not come from one run. Call "
                f"frame = frame.persist() after it, and take both X and {name} from that frame."
            )


def check_repeatable(array: Any) -> None:
    """An array has no index, so only their order ties predictions to its rows."""
    if find_shuffles_of_array(array):
        raise ValueError(
            f"X is an array that comes from a {_OPERATIONS}, which may give another order each "
            "time it runs, so the predictions could not be matched to their rows. Pass the "
            "dataframe itself, or call frame = frame.persist() before making the array."
        )


@contextmanager
def no_second_run(*inputs: Any) -> Iterator[None]:
    """Fail if a worker is lost within the block, and Dask may have shuffled its rows anew."""
    client = Workers().client
    earlier = _last_loss(client)
    yield
    if _last_loss(client) > earlier and any(_is_shuffled(values, client) for values in inputs):
        raise RuntimeError(
            f"A worker was lost, and the rows come from a {_OPERATIONS}, which gives another "
            "order when Dask repeats it. Try again, or write the frame to Parquet and read it back."
        )


def _last_loss(client: Any) -> float:
    """When a worker last took results with it. One that retires hands them on first."""
    events = client.get_events("all") if client else ()
    return max((time for time, event in events if event.get("lost-computed-tasks")), default=0)


def _is_shuffled(values: Any, client: Any) -> bool:
    from distributed import futures_of

    if not is_lazy(values):
        return False
    if _find(_UNREPEATABLE, values.__dask_graph__()):
        return True
    # Only the scheduler still knows how persisted partitions were made.
    held = [future.key for future in futures_of(values)]
    lineage = client.run_on_scheduler(_lineage_finder(), held)
    return any(_is_named(_UNREPEATABLE, key) for key in lineage)


def _lineage_finder() -> Any:
    """A local function is sent by value, so the scheduler needs no flatcart to run it."""

    def find(keys: list[Any], dask_scheduler: Any) -> list[Any]:
        found, pending = set(keys), list(keys)
        while pending:
            sources = {task.key for task in dask_scheduler.tasks[pending.pop()].dependencies}
            pending.extend(sources - found)
            found |= sources
        return list(found)

    return find
