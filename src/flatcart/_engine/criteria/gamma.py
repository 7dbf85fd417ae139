"""Half the gamma deviance, for positive amounts whose spread grows with their size."""

from flatcart._engine.criteria.tweedie import Tweedie
from flatcart._engine.problem import Settings


class Gamma(Tweedie):
    """A unit of weight scores `r - 1 - log r`, which is Tweedie's limit at a power of 2."""

    title = "gamma"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings._replace(tweedie_power=2.0))
