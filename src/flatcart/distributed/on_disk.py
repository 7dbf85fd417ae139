"""Keeping a block on its worker's disk, for data that the cluster's memory cannot hold.

Dask's own spilling would read and rewrite every block whole in every round. A mapped file is
written once, and a round reads only the pages that it touches.
"""

import mmap
import pickle
import tempfile
import weakref
from typing import IO, Any

_ALIGNMENT = 64


class OnDisk:
    """A value whose arrays move into a file when a task first uses it on a worker."""

    def __init__(self, value: Any) -> None:
        self._value = value
        self._file: IO[bytes] | None = None
        self._spans: list[slice] = []

    def open(self) -> Any:
        """The value, read-only. It takes memory only for as long as the caller holds it."""
        if self._file is None:
            self._write()
        return self._map()

    def _write(self) -> None:
        from distributed import get_worker

        # Without a name, the file goes even if the worker is killed.
        file = tempfile.TemporaryFile(dir=get_worker().local_directory)  # noqa: SIM115
        weakref.finalize(self, file.close)
        arrays: list[memoryview] = []

        def stays_in_pickle(array: pickle.PickleBuffer) -> bool:
            """Empty arrays are passed on to results, where they would keep the file mapped."""
            if len(cells := array.raw()):
                arrays.append(cells)
            return not len(cells)

        rest, spans = pickle.dumps(self._value, 5, buffer_callback=stays_in_pickle), []
        for frame in memoryview(rest), *arrays:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            spans.append(slice(file.tell(), file.tell() + len(frame)))
            file.write(frame)
        file.flush()
        self._spans, self._file, self._value = spans, file, None

    def _map(self) -> Any:
        value = self._value  # read first, since another thread may be writing the file
        if self._file is None:
            return value
        contents = memoryview(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ))
        rest, *arrays = (contents[span] for span in self._spans)
        return pickle.loads(rest, buffers=arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        return OnDisk, (self._map(),)  # another worker makes a file of its own
