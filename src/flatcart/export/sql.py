"""The tree as one SQL expression."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from flatcart._engine.problem import LEAF
from flatcart.export.conditions import Condition
from flatcart.export.dialects import DIALECTS, Dialect
from flatcart.export.outputs import Output, choose_output, model_outputs
from flatcart.export.variables import Variable, Variables
from flatcart.export.walk import walk


def export_sql(
    model: Any,
    dialect: str = "sqlite",
    *,
    probability_of: Any = None,
    leaf: bool = False,
    output: int | str | None = None,
    feature_names: Iterable[Any] | None = None,
) -> str:
    """Write one SQL expression that gives the model's prediction for each row.

    Numbers are compared as doubles. NULL, NaN and unseen levels take the missing side.

    Parameters
    ----------
    model : fitted flatcart estimator
    dialect : {"sqlite", "duckdb", "postgres"}, default="sqlite"
    probability_of : label, optional
        Give this class's probability instead.
    leaf : bool, default=False
        Give the leaf's node instead, as `apply` does.
    output : str or int, optional
        The name or position of the output, for a model with several.
    feature_names : list of str, optional
        The table's columns. By default the training frame's, or `x0`, `x1`...

    Returns
    -------
    str
        For use as in `f"SELECT {expression} FROM passengers"`.
    """
    if dialect not in DIALECTS:
        raise ValueError(f"dialect must be one of {list(DIALECTS)}, got {dialect!r}.")
    if leaf and probability_of is not None:
        raise ValueError("Ask for either probability_of or leaf, not both.")
    language = DIALECTS[dialect]
    variables = Variables(model, feature_names, unnamed="x{}")
    leaves = np.flatnonzero(variables.tree.left == LEAF)

    if leaf:
        results, is_double = list(map(str, leaves.tolist())), False
    else:
        target = choose_output(model_outputs(model), output)
        results = _leaf_literals(target, leaves, probability_of, language)
        is_double = target.classes is None or probability_of is not None
        is_double = is_double or target.predictions([0]).dtype.kind == "f"
    expression = _cases(variables, language, dict(zip(leaves.tolist(), results, strict=True)))
    return f"CAST({expression} AS {language.double})" if is_double else expression


def _leaf_literals(
    output: Output, leaves: np.ndarray, probability_of: Any, language: Dialect
) -> list[str]:
    values = output.values[leaves]
    if output.classes is None:
        if probability_of is not None:
            raise ValueError("probability_of needs a classifier.")
        return list(map(language.number, values[:, 0].tolist()))
    if probability_of is None:
        literals = list(map(language.literal, output.classes))
        return [literals[code] for code in values.argmax(axis=1).tolist()]
    classes = list(output.classes)
    if probability_of not in classes:
        raise ValueError(
            f"probability_of={probability_of!r} is not among the classes {output.classes.tolist()}."
        )
    return list(map(language.number, values[:, classes.index(probability_of)].tolist()))


def _plan(tree: Any) -> tuple[list[bool], int]:
    """Which child of each node gets a CASE of its own, and how deep those then nest.

    The other child adds its WHENs to its parent's CASE. Choosing the child that nests less makes
    the nesting the tree's Strahler number: at most log2 of the leaves, however deep the tree.
    """
    nesting = [0] * tree.node_count
    right_first = [False] * tree.node_count
    splits = np.flatnonzero(tree.left != LEAF)[::-1]
    for node, right in zip(splits.tolist(), tree.right[splits].tolist(), strict=True):
        on_left, on_right = nesting[node + 1], nesting[right]
        right_first[node] = on_right < on_left
        nesting[node] = on_left + 1 if on_left == on_right else max(on_left, on_right)
    return right_first, nesting[0]


def _cases(variables: Variables, language: Dialect, results: dict[int, str]) -> str:
    right_first, nesting = _plan(variables.tree)
    if nesting == 0:
        return results[0]
    # Where even that is too deep, the top levels are joined by AND in place of nesting.
    joined_levels = nesting - language.max_nesting
    tests = _Tests(variables, language)

    lines = ["CASE"]
    # For each split on the path: its level of nesting, the tests that all its WHENs must repeat,
    # and whether its first child has been written.
    path: list[tuple[int, str, bool]] = []
    for node, depth, condition, split in walk(variables, right_first=right_first, rephrase=False):
        level, guard = 0, ""
        if condition is not None:
            level, guard, second = path[depth - 1]
            margin = "  " * (1 + level - min(level, max(joined_levels, 0)))
            if not second:
                path[depth - 1] = level, guard, True
                test = f"{guard} AND {tests.sql(condition)}" if guard else tests.sql(condition)
                if split is None:
                    lines.append(f"{margin}WHEN {test} THEN {results[node]}")
                elif level < joined_levels:
                    level, guard = level + 1, test
                else:
                    lines.append(f"{margin}WHEN {test} THEN CASE")
                    level, guard = level + 1, ""
            elif split is None and guard:
                lines.append(f"{margin}WHEN {guard} THEN {results[node]}")
            elif split is None:
                lines.append(f"{margin}ELSE {results[node]}\n{margin[2:]}END")
        if split is not None:
            path[depth:] = [(level, guard, False)]
    return "\n".join(lines)


class _Operand(NamedTuple):
    """A column as the tree reads it."""

    value: str
    without_nan: str
    around_threshold: tuple[str, str]
    literals: list[str]  # of its levels


class _Tests:
    """Conditions as SQL tests, which are true for exactly the values that meet them."""

    def __init__(self, variables: Variables, language: Dialect) -> None:
        self.language = language
        self.operands: dict[Variable, _Operand] = {}
        self.n_splits = variables.tree.node_count // 2
        self.name_counts = Counter(self._folded(str(name)) for name in variables.names or ())

    def sql(self, condition: Condition) -> str:
        variable, missing, lower, upper, codes, _ = condition
        read = self.operands.get(variable) or self._read(variable)
        operand, without_nan, (before, after), literals = read
        # Write the test of the side that missing values do not take, which they never pass.
        if codes is not None:
            test = f"{operand} IN ({', '.join([literals[code] for code in sorted(codes)])})"
        else:
            is_left = lower == -math.inf
            threshold = upper if is_left else lower
            if threshold == math.inf and is_left != missing:
                return f"{without_nan} IS NULL" if missing else f"{without_nan} IS NOT NULL"
            bound = f"{before}{self.language.number(threshold)}{after}"
            test = f"{operand} <= {bound}" if is_left != missing else f"{without_nan} > {bound}"
        return f"({test}) {self.language.not_true}" if missing else test

    def _read(self, variable: Variable) -> _Operand:
        language = self.language
        if not variable.name or self.name_counts[self._folded(variable.name)] > 1:
            raise ValueError(
                f"{language.name} cannot tell the column {variable.name!r} from another, or from "
                "none. Pass the table's own names as feature_names."
            )
        column = language.identifier(variable.name)
        if variable.kind == "category":
            operand, literals = language.level_test(column, variable.levels)
            if len(set(literals)) < len(literals):
                raise ValueError(f"The column {variable.name!r} has levels that SQL writes alike.")
        else:
            operand, literals = language.as_double(column, variable.kind), []
        without_nan = language.nan_as_null(operand) if variable.kind == "number" else operand
        around = language.threshold_form(column, self.n_splits)
        self.operands[variable] = _Operand(operand, without_nan, around, literals)
        return self.operands[variable]

    def _folded(self, name: str) -> bytes:
        raw = name.encode()
        return raw.lower() if self.language.ignores_case else raw  # ASCII letters only, as they do
