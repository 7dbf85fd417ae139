"""Optional packages are imported on use."""

from importlib import import_module
from typing import Any


def require(module_name: str, extra: str) -> Any:
    """Import `module_name`, or say which extra installs it."""
    try:
        return import_module(module_name)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This needs {module_name.partition('.')[0]}, which could not be imported ({error}). "
            f"Install it with: pip install 'flatcart[{extra}]'",
            name=module_name,
        ) from error
