"""What a model remembers of its training table, so that numbers can be read back as values."""

from collections.abc import Set
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

Kind = Literal["number", "boolean", "category", "ordered", "date", "datetime", "duration"]
Matching = Literal["meaning", "spelling", "label"]


@dataclass(frozen=True)
class Column:
    """How one column maps to the numbers that the tree compares.

    A boolean is 0 or 1. A level is its position in `levels`: a "category" is split by subset,
    and an "ordered" column by threshold. Dates and datetimes are microseconds since 1970-01-01
    (in UTC where there is a `time_zone`), and durations are microseconds. Missing values and
    unknown levels are NaN.

    Attributes
    ----------
    respellings : tuple of (label, int)
        Each other spelling that training saw, and the position of its level.
    matching : {"meaning", "spelling", "label"}
        Which text is taken for a text level. `fit` gives "meaning". Converted models and older
        files have "label", the very same text, or "spelling", which adds its respellings unless
        a categorical dtype holds them.
    """

    kind: Kind = "number"
    levels: tuple[Any, ...] = ()
    time_zone: str | None = None
    respellings: tuple[tuple[Any, int], ...] = ()
    matching: Matching = "meaning"

    @property
    def has_levels(self) -> bool:
        return self.kind in ("category", "ordered")

    @cached_property
    def code_of(self) -> dict[Any, int]:
        """The position of each level, under every spelling that training saw."""
        code_of = {level: code for code, level in enumerate(self.levels)}
        code_of.update(self.respellings)
        return code_of

    @cached_property
    def cache(self) -> dict[str, Any]:
        """Room for what the readers of a column work out once."""
        return {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Column, tuple(getattr(self, entry.name) for entry in fields(self))  # no caches


NUMBER = Column()


@dataclass(frozen=True)
class Schema:
    """The columns of the training table. Only those that are not plain numbers are listed."""

    n_features: int
    names: tuple[str, ...] | None = None
    encoded: dict[int, Column] = field(default_factory=dict)
    output_names: tuple[str, ...] | None = None
    # Models saved or pickled without this entry read a float32 bit for bit, not as it prints.
    widens_float32: bool = False
    # For exports, and no prediction: the columns that had no fraction in training, and the rows of
    # each level in a sample of it. Either may leave out any column.
    whole: frozenset[int] = field(default=frozenset(), compare=False, repr=False)
    level_counts: dict[int, np.ndarray] = field(default_factory=dict, compare=False, repr=False)
    # For conversions to float32: the feature and threshold of each split that parts two values
    # which differ only by rounding errors. It may list splits that were pruned since.
    twin_cuts: frozenset[tuple[int, float]] = field(default=frozenset(), compare=False, repr=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"widens_float32": True, "level_counts": {}} | state)

    def with_twin_cuts(self, cuts: Set[tuple[int, float]] | None) -> "Schema":
        return replace(self, twin_cuts=self.twin_cuts | cuts) if cuts else self

    def column(self, feature: int) -> Column:
        return self.encoded.get(feature, NUMBER)

    def count_levels(self) -> np.ndarray:
        """The levels of each feature that is split by subset, and 0 for the others."""
        n_levels = np.zeros(self.n_features, np.int64)
        for feature, column in self.encoded.items():
            if column.kind == "category":
                n_levels[feature] = len(column.levels)
        return n_levels

    def describe(self, feature: int) -> str:
        """The feature as a message names it."""
        return f"column {self.names[feature]!r}" if self.names else f"column {feature}"
