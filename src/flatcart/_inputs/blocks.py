"""Many columns of plain numbers, read at once, since to read one has a fixed cost.

In fit a block holds no text, and booleans only if that is its dtype: both have kinds of their own.
"""

from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from flatcart._inputs.objects import is_number, joined, read_objects

MOST_ROWS_ACROSS = 100  # of objects that lie by column; more are read sooner in their own order


class Block(NamedTuple):
    places: Sequence[int]  # among the columns that were asked for, in order
    values: np.ndarray  # (rows, places)


def no_blocks(positions: Sequence[int]) -> list[Block]:
    return []


def object_blocks(objects: np.ndarray, fitting: bool, positions: Sequence[int]) -> list[Block]:
    lies_by_column = objects.dtype == object and objects.flags.f_contiguous
    if not len(objects) or (lies_by_column and len(objects) > MOST_ROWS_ACROSS):
        return []
    places, picked = _candidates(objects[0], positions, fitting)
    if not places:
        return []
    columns = slice(None) if picked == range(objects.shape[1]) else np.array(picked)
    values = read_objects(
        lambda rows: objects[rows, columns].ravel().tolist(), len(objects), len(places)
    )
    return [] if values is None else [Block(places, values)]


def record_blocks(
    records: list[Mapping[Any, Any]], keys: list[Any], fitting: bool, positions: Sequence[int]
) -> list[Block]:
    """Every record must have all the keys."""
    places, picked = _candidates(records[0], [keys[position] for position in positions], fitting)
    if len(places) < 2:  # `itemgetter` would give no tuple
        return []
    pick = itemgetter(*picked)
    values = read_objects(lambda rows: joined(map(pick, records[rows])), len(records), len(places))
    return [] if values is None else [Block(places, values)]


def _candidates(
    first_row: Any, keys: Sequence[Any], fitting: bool
) -> tuple[Sequence[int], Sequence[Any]]:
    """The places and keys of the cells that may head a column of numbers. After fit, all must."""
    if not fitting:
        return range(len(keys)), keys
    places = [place for place, key in enumerate(keys) if is_number(first_row[key])]
    return places, keys if len(places) == len(keys) else [keys[place] for place in places]
