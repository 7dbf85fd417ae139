"""How kernels are compiled, cached and handed their data."""
