"""Which estimator of scikit-learn's stands for which of flatcart's."""

import copy
from typing import Any

from flatcart._model.wrappers import refuse_wrapper
from flatcart._optional import needs_extra
from flatcart.estimators import FORESTS, TREES


def _theirs(ours: type) -> Any:
    with needs_extra("sklearn"):
        from sklearn import tree
    if ours in TREES:
        return getattr(tree, ours.__name__)
    from sklearn import ensemble  # which is slow to import

    return getattr(ensemble, ours.__name__)


def our_counterpart(model: Any) -> Any:
    """An unfitted flatcart estimator with the parameters of scikit-learn's `model`."""
    for ours in (*TREES, *FORESTS):
        if isinstance(model, _theirs(ours)):
            return _with_parameters(ours(), model)
    raise TypeError(
        "from_sklearn takes a scikit-learn decision tree, random forest or extra trees, "
        f"not {type(model)}."
    )


def their_counterpart(model: Any) -> Any:
    """An unfitted scikit-learn estimator with the parameters of flatcart's `model`."""
    for ours in (*TREES, *FORESTS):
        if isinstance(model, ours):
            return _with_parameters(_theirs(ours)(), model)
    refuse_wrapper(model)
    raise TypeError(f"to_sklearn takes a flatcart model, not {type(model)}.")


def _with_parameters(target: Any, source: Any) -> Any:
    given = source.get_params(deep=False)
    shared = given.keys() & target.get_params().keys()
    return target.set_params(**{name: copy.deepcopy(given[name]) for name in shared})
