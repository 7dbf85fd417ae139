"""Convert fitted trees and forests from and to scikit-learn, from version 1.6."""

from flatcart.interop.reading import from_sklearn
from flatcart.interop.writing import to_sklearn

__all__ = ["from_sklearn", "to_sklearn"]
