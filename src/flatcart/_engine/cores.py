"""How many threads the engine may use."""

import numba
from numba.np.ufunc import parallel


def allowed_threads() -> int:
    """`NUMBA_NUM_THREADS`, or what this thread gave to `numba.set_num_threads`."""
    # `numba.get_num_threads` would start the threading layer, and takes a lock that forks share.
    if parallel._is_initialized:
        return parallel._get_num_threads()  # type: ignore[attr-defined]
    return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
