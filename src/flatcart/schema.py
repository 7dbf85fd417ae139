"""What a model remembers of its training table, so that numbers can be read back as values."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

Kind = Literal["number", "boolean", "category", "date", "datetime", "duration"]


@dataclass(frozen=True)
class Column:
    """How one column maps to the numbers that the tree compares.

    A boolean is 0 or 1. A category is its position in `levels`. Dates and datetimes are
    microseconds since 1970-01-01 (in UTC where there is a `time_zone`), and durations are
    microseconds. Missing values and unknown levels are NaN.
    """

    kind: Kind = "number"
    levels: tuple[Any, ...] = ()
    time_zone: str | None = None

    @cached_property
    def code_of(self) -> dict[Any, int]:
        """The position of each level."""
        return {level: code for code, level in enumerate(self.levels)}

    def __reduce__(self) -> tuple[Any, ...]:
        return Column, (self.kind, self.levels, self.time_zone)  # without the cache


NUMBER = Column()


@dataclass(frozen=True)
class Schema:
    """The columns of the training table. Only those that are not plain numbers are listed."""

    n_features: int
    names: tuple[str, ...] | None = None
    encoded: dict[int, Column] = field(default_factory=dict)
    output_names: tuple[str, ...] | None = None
    # Models from files without this entry read a float32 bit for bit, not as it prints.
    widens_float32: bool = False

    def column(self, feature: int) -> Column:
        return self.encoded.get(feature, NUMBER)

    def describe(self, feature: int) -> str:
        """The feature as a message names it."""
        return f"column {self.names[feature]!r}" if self.names else f"column {feature}"
