"""All compiled code. It knows NumPy and Numba only."""

from flatcart._engine.thresholds import as_printed, float32_thresholds

__all__ = ["as_printed", "float32_thresholds"]
