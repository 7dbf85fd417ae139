"""Telling Dask collections from data in memory, without importing Dask."""

from typing import Any

import numpy as np

from flatcart._optional import needs_extra


def is_lazy(values: Any) -> bool:
    return type(values) is not np.ndarray and type(values).__module__.startswith("dask.")


def on_dask() -> Any:
    """The package that fits, predicts and scores on them."""
    with needs_extra("dask"):
        from flatcart import distributed
    return distributed
