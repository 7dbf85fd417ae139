"""Writing a file so that it appears whole or not at all."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path


def write_whole(target: Path, parts: Iterable[bytes | memoryview]) -> None:
    """A failure leaves an earlier file as it was, and success keeps its permissions."""
    draft = target.with_name(f".flatcart-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
