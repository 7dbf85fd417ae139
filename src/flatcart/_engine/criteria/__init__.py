"""One file a criterion. `families/` builds the callbacks of those that add up, around their score.

To add one, write a `Criterion` in a new file and name it here.
"""

from flatcart._engine.criteria.entropy import Entropy
from flatcart._engine.criteria.gamma import Gamma
from flatcart._engine.criteria.gini import Gini
from flatcart._engine.criteria.poisson import Poisson
from flatcart._engine.criteria.quantile import AbsoluteError, Quantile
from flatcart._engine.criteria.squared_error import SquaredError
from flatcart._engine.criteria.tweedie import Tweedie
from flatcart._engine.problem import Settings
from flatcart._engine.rules.criterion import Criterion

CRITERIA: dict[str, type[Criterion]] = {
    "gini": Gini,
    "entropy": Entropy,
    "squared_error": SquaredError,
    "absolute_error": AbsoluteError,
    "quantile": Quantile,
    "poisson": Poisson,
    "gamma": Gamma,
    "tweedie": Tweedie,
}


def make_criterion(settings: Settings) -> Criterion:
    if settings.criterion not in CRITERIA:
        raise ValueError(f"The criterion {settings.criterion!r} is not one of {list(CRITERIA)}.")
    return CRITERIA[settings.criterion](settings)
