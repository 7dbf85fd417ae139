"""Files of format version 2 open, and give the answers that were stored beside them.

Never write the files in `version_2` again: every later version must open these bytes.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from flatcart import load

FOLDER = Path(__file__).with_name("version_2")
NAMES = [
    "many_classes",
    "random_classifier",
    "random_regressor",
    "extra_classifier",
    "extra_regressor",
]
FIGURES = ["value", "impurity", "n_node_samples", "weighted_n_node_samples", "missing_seen"]


def stored(name):
    return json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))


def answers(model, rows):
    """What a user can see of a model, by name."""
    found = {"predict": model.predict(rows), "apply": model.apply(rows)}
    if hasattr(model, "predict_proba"):
        fractions = model.predict_proba(rows)
        found["predict_proba"] = np.hstack(fractions) if type(fractions) is list else fractions
    if hasattr(model, "predict_quantiles"):
        found["predict_quantiles"] = model.predict_quantiles(rows, [0.2, 0.8])
    for name in (
        "feature_importances_",
        "estimators_samples_",
        "oob_score_",
        "oob_decision_function_",
        "oob_prediction_",
        "oob_importances_",
    ):
        if hasattr(model, name):
            found[name] = getattr(model, name)
    last = getattr(model, "estimators_", [model])[-1].tree_
    return found | {name: getattr(last, name)[:9] for name in FIGURES}


@pytest.mark.parametrize("name", NAMES)
def test_the_second_format_still_opens(name):
    model, expected = load(FOLDER / f"{name}.flatcart"), stored(name)
    assert type(model).__name__ == expected["estimator"]
    assert expected["parameters"].items() <= model.get_params().items()
    found = answers(model, pd.DataFrame(stored("rows")))
    for key, answer in expected["answers"].items():
        if np.asarray(answer).dtype.kind == "f":
            np.testing.assert_allclose(found[key], answer, 1e-9, 1e-12, err_msg=key)
        else:
            np.testing.assert_array_equal(found[key], answer, key)
