"""The tree as one SQL expression."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from flatcart._engine import LEAF
from flatcart.export.arguments import check_count
from flatcart.export.dialects import DIALECTS, Dialect
from flatcart.export.outputs import Output, choose_output, model_outputs
from flatcart.export.sql_columns import SqlColumns
from flatcart.export.variables import Variables
from flatcart.export.walk import walk


def export_sql(
    model: Any,
    dialect: str = "sqlite",
    *,
    probability_of: Any = None,
    leaf: bool = False,
    output: int | str | None = None,
    feature_names: Iterable[Any] | None = None,
    duration_unit: str | None = None,
    max_leaves: int | None = None,
) -> str:
    """Write one SQL expression that gives the model's prediction for each row.

    Numbers are compared as doubles. NULL, NaN and unseen levels take the missing side. A value
    that the database would misread makes the query fail, naming the column.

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
    duration_unit : {"s", "ms", "us", "ns"}, optional
        What the integers count that stand for durations in SQLite. Required there.
    max_leaves : int, optional
        Refuse a larger tree. By default, what the database compiles in reasonable time.

    Returns
    -------
    str
        For use as in `f"SELECT {expression} FROM passengers"`.
    """
    if dialect not in DIALECTS:
        raise ValueError(f"dialect must be one of {list(DIALECTS)}, got {dialect!r}.")
    if leaf and probability_of is not None:
        raise ValueError("Ask for either probability_of or leaf, not both.")
    language = DIALECTS[dialect](duration_unit)
    variables = Variables(model, feature_names, unnamed="x{}")
    leaves = np.flatnonzero(variables.tree.left == LEAF)
    check_count("max_leaves", max_leaves, least=1)
    if len(leaves) > (limit := max_leaves or language.max_leaves):
        raise ValueError(
            f"The tree has {len(leaves):,} leaves, and beyond {limit:,} {dialect} is very slow "
            "to compile it. Prune it, use export_onnx, or raise max_leaves"
            + (" and run SET jit = off first." if dialect == "postgres" else ".")
        )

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
    columns = SqlColumns(variables, language)

    lines = []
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
                test = columns[condition.variable].test(condition)
                test = f"{guard} AND {test}" if guard else test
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
    checks = [f"  WHEN {column.check} THEN NULL" for column in columns.values() if column.check]
    return "\n".join(["CASE", *checks, *lines])
