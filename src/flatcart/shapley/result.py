"""What `shap_values` returns."""

from functools import cached_property
from typing import Any

import numpy as np

from flatcart._inputs.values import as_text
from flatcart._optional import needs_extra
from flatcart.shapley.table import Rows


class ShapValues:
    """Shapley values in the shapes of the shap package.

    Attributes
    ----------
    values : ndarray of shape (rows, features), or (rows, features, classes or outputs)
        A row's values and its base value add up to its prediction.
    base_values : ndarray of shape (rows,), or (rows, classes or outputs)
        The weighted mean of the leaves, which is the same for every row.
    output_names : list of str or None
        The classes or outputs, if the values have that axis.
    """

    def __init__(
        self,
        values: np.ndarray,
        base_values: np.ndarray,
        classes: list[np.ndarray] | None,
        rows: Rows,
    ) -> None:
        self.values, self.base_values = values, base_values
        self._classes, self._rows = classes, rows

    def __repr__(self) -> str:
        return f"<ShapValues of shape {self.values.shape}>"

    @cached_property
    def feature_names(self) -> list[str]:
        schema = self._rows.schema
        return list(schema.names or (f"x[{feature}]" for feature in range(schema.n_features)))

    @cached_property
    def output_names(self) -> list[str] | None:
        classes = self._classes
        if classes is None and self.values.ndim == 2:
            return None
        if classes is not None and len(classes) == 1:
            return list(map(as_text, classes[0]))
        n_outputs = self.values.shape[2] if classes is None else len(classes)
        outputs = self._rows.schema.output_names or [f"y[{at}]" for at in range(n_outputs)]
        if classes is None:
            return list(outputs)
        pairs = zip(outputs, classes, strict=True)
        return [f"{output} = {as_text(label)}" for output, labels in pairs for label in labels]

    @cached_property
    def data(self) -> np.ndarray:
        """The rows, of shape (rows, features): objects, unless every column holds numbers."""
        return self._rows.readable()

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for `shap.plots`."""
        with needs_extra("shap"):
            from shap import Explanation

        positions, labels = self._rows.for_plots(self.data)
        return Explanation(
            self.values,
            self.base_values,
            data=positions,
            display_data=labels,
            feature_names=self.feature_names,
            output_names=self.output_names,
        )
