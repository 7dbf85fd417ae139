"""Save and load fitted models, in a format of arrays and JSON that runs no code."""

import os
from typing import Any

from flatcart.persistence import container
from flatcart.persistence.state import model_from, state_of
from flatcart.persistence.values import Decoder, Encoder

__all__ = ["load", "save"]

# What reading a well-formed document of the wrong shape raises.
_MALFORMED = (TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file that this and every later flatcart can load.

    The file appears whole or not at all: a failure leaves an earlier file as it was.

    Parameters
    ----------
    model : fitted flatcart estimator
    path : str or path-like
        The file to write. `.flatcart` is the usual suffix; none is added.

    Raises
    ------
    TypeError
        If a label, category or parameter has a type that the format cannot hold.
    """
    encoder = Encoder()
    document = {name: encoder.encode(value) for name, value in state_of(model).items()}
    container.write(path, document, encoder.blocks)


def load(path: str | os.PathLike[str], *, max_bytes: int = 2**32) -> Any:
    """Read a model that `save` wrote.

    Parameters
    ----------
    path : str or path-like
    max_bytes : int, default=4 GiB
        A file that claims to be larger is refused before it is read, as is one whose compressed
        arrays claim more.

    Returns
    -------
    fitted flatcart estimator

    Raises
    ------
    ValueError
        If the file is damaged, too large, of a newer format or not a model at all.
    """
    path = os.fspath(path)
    try:
        document, data = container.read(path, max_bytes)
        decoder = Decoder(data, max_bytes)
        return model_from({name: decoder.decode_entry(entry) for name, entry in document.items()})
    except ValueError as error:
        raise ValueError(f"Cannot load {path}: {str(error).rstrip('.')}.") from error
    except _MALFORMED as error:
        raise ValueError(f"Cannot load {path}: its contents are invalid ({error!r}).") from error
