"""Telling Dask collections from data in memory, without importing Dask."""

from typing import Any


def is_lazy(values: Any) -> bool:
    return type(values).__module__.startswith("dask.")
