"""All the memory that one thread needs to grow subtrees."""

from typing import Annotated, NamedTuple

import numpy as np

from flatcart._engine.data import Matrix, Targets
from flatcart._engine.jit.structs import Record, struct
from flatcart._engine.jit.views import Bytes, Floats, Floats2, Indices, Indices2, Ints, Ints2
from flatcart._engine.rules.levels import Levels
from flatcart._engine.rules.records import Cuts, Nodes, Rules, Sites
from flatcart._engine.sorting import Sorter

FIRST_ROW, BEGIN, END = range(3)  # a site's span: where its rows start, and where its lines lie
UNLISTED = -1  # as the end of a node's lines: they have not been written


class State(Record):
    n_open: int
    n_nodes: int
    n_levels: int
    n_roots: int
    first_row: int  # of the node in hand
    last_mark: int
    n_slots: int  # its classes
    # The sweep in hand:
    feature: int
    backward: bool
    n_missing_left: int
    least: int  # rows on the left of a cut
    most: int
    least_near: int
    weight_limit: float  # of the near side


@struct
class Plugs(NamedTuple):
    """Addresses of the kernels that differ between fits; 0 where there is nothing to do."""

    describe: int
    prepare: int
    sweep: int
    skim: int
    search_levels: int = 0
    send_levels: int = 0
    key_levels: int = 0
    search_at_random: int = 0
    search_drawn: int = 0
    list_features: int = 0


@struct
class Tallies(NamedTuple):
    """What a criterion's `prepare` leaves for its sweeps."""

    residual: Floats  # by row
    slot: Indices2  # by output and row: the class, or the rank of the target
    by_count: Floats  # by rows on the near side
    table: Floats
    sums: Floats2
    counts: Ints2


@struct
class Columns(NamedTuple):
    """The cells of a sparse X that are not zero, by feature."""

    starts: Ints
    rows: Indices
    values: Floats


@struct
class Workspace(NamedTuple):
    rules: Rules
    plugs: Plugs
    X: Matrix
    columns: Columns
    source_rows: Indices  # the row of X for each row here
    targets: Targets
    rows: Indices  # each open node's rows lie together
    # A node of another size keeps no lines, and sorts each feature as it searches it:
    least_listed_rows: int
    most_listed_rows: int
    stop: Bytes  # another thread may set this; the result is then thrown away
    leaders: Floats
    state: Annotated[np.ndarray, State.view()]
    # The stack of open nodes:
    sites: Sites
    spans: Ints2
    summaries: Floats2
    lines: Ints
    # The result:
    nodes: Nodes
    values: Floats2
    listed_levels: Indices
    # By feature:
    cuts: Cuts
    line_starts: Ints
    searched: Indices
    deck: Indices
    is_distinct: Bytes  # whether the root's line has no ties
    # Scratch:
    goes_left: Bytes
    marks: Ints
    spare_rows: Indices
    spare_lines: Ints2
    sorter: Sorter
    tallies: Tallies
    levels: Levels
