"""Refusing rows that a shuffle would put out of step.

A join, `set_index`, `sort_values` or `shuffle` promises no order: each run of it may give another.
Rows are matched by position, so X, y and the weights must all come from one run.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from dask.core import get_dependencies

from flatcart._lazy import is_lazy
from flatcart.distributed.workers import Workers

# Dask's names for the tasks that hand out shuffled rows.
_SHUFFLE = re.compile(r"((disk|p2p|task|simple)shuffle|hashjoinp2p|broadcastjoin)-")
_OPERATIONS = "merge, set_index, sort_values or shuffle"


def find_shuffles(graph: Mapping[Any, Any]) -> set[str]:
    """The names of the shuffles in a task graph, apart from those whose rows are already held."""
    named = filter(_is_shuffle, graph)
    # Persisted partitions keep the name, but depend on nothing else.
    return {key[0] for key in named if not all(map(_is_shuffle, get_dependencies(graph, key)))}


def _is_shuffle(key: Any) -> bool:
    return isinstance(key, tuple) and bool(_SHUFFLE.search(str(key[0])))


def check_one_run(runs: Mapping[str, set[Any]]) -> None:
    """`runs` holds, for X and what goes with it, the runs of shuffles that its rows pass."""
    for name, its_runs in runs.items():
        if its_runs != runs["X"]:
            raise ValueError(
                f"The rows of X and {name} may not be in the same order: a {_OPERATIONS} gives "
                "another order each time it runs, and they do not come from one run. Call "
                f"frame = frame.persist() after it, and take both X and {name} from that frame."
            )


def check_repeatable(array: Any) -> None:
    """An array has no index, so only their order ties predictions to its rows."""
    if find_shuffles(array.__dask_graph__()):
        raise ValueError(
            f"X is an array that comes from a {_OPERATIONS}, which gives another order each time "
            "it runs, so the predictions could not be matched to their rows. Pass the dataframe "
            "itself, or call frame = frame.persist() before making the array."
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
    if find_shuffles(values.__dask_graph__()):
        return True
    # Only the scheduler still knows how persisted partitions were made.
    held = [future.key for future in futures_of(values)]
    return any(map(_is_shuffle, client.run_on_scheduler(_lineage_finder(), held)))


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
