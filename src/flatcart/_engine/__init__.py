"""All compiled code. It knows NumPy and Numba only."""
