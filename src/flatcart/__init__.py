"""Exact CART decision trees, faster than approximate ones."""

__version__ = "0.1.0"
