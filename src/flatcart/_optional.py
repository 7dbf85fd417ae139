"""Optional packages are imported on use."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Say which extra installs what the block fails to import.

    The block holds plain import statements, since tools that bundle a program look for those.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        raise ImportError(
            f"This needs {package}, which could not be imported ({error}). "
            f"Install it with: pip install 'flatcart[{extra}]'",
            name=error.name,
        ) from error
