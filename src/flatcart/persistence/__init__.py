"""Save and load fitted models, in a format of arrays and JSON that runs no code."""

import os
from pathlib import Path
from typing import IO, Any

from flatcart._files import write_whole
from flatcart._model.wrappers import refuse_wrapper
from flatcart.persistence import container, streams
from flatcart.persistence.state import model_from, state_of
from flatcart.persistence.values import Decoder, Encoder

__all__ = ["load", "save"]

# What reading a well-formed document of the wrong shape raises.
_MALFORMED = (TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def save(model: Any, path: str | os.PathLike[str] | IO[bytes]) -> None:
    """Write a fitted model to a file that this and every later flatcart can load.

    At a path, the file appears whole or not at all: a failure leaves an earlier file as it was.

    Parameters
    ----------
    model : fitted flatcart estimator
    path : str, path-like or binary file object
        The file to write. `.flatcart` is the usual suffix; none is added. A file object is
        written from its position, and left open.

    Raises
    ------
    TypeError
        If a label, category or parameter has a type that the format cannot hold.
    """
    if streams.is_path(model) or hasattr(model, "write"):
        raise TypeError("save takes the model first: save(model, path).")
    refuse_wrapper(model)
    encoder = Encoder()
    document = encoder.encode_document(state_of(model))
    parts = container.pack(document, encoder.blocks)
    if streams.is_path(path):
        write_whole(_target(path), parts)
    else:
        streams.write_all(streams.writable(path), parts)


def _target(path: str | os.PathLike[str]) -> Path:
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot save to {target}: it is not a regular file.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {target}: its folder does not exist.")
    return target


def load(path: str | os.PathLike[str] | IO[bytes], *, max_bytes: int = 2**32) -> Any:
    """Read a model that `save` wrote.

    Parameters
    ----------
    path : str, path-like or binary file object
        A file object is read from its position to the end of the model, and left open.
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
    if streams.is_path(path):
        with open(name := os.fspath(path), "rb", buffering=0) as file:
            return _load(file, name, max_bytes, os.fstat(file.fileno()).st_size)
    return _load(streams.readable(path), "the file", max_bytes)


def _load(file: IO[bytes], name: str, max_bytes: int, size: int | None = None) -> Any:
    try:
        document, data = container.read(file, max_bytes, size)
        return model_from(Decoder(data, max_bytes).decode_document(document))
    except ValueError as error:
        raise ValueError(f"Cannot load {name}: {str(error).rstrip('.')}.") from error
    except _MALFORMED as error:
        raise ValueError(f"Cannot load {name}: its contents are invalid ({error!r}).") from error
