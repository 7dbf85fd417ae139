"""Fitting and predicting on Dask collections. The estimators come here when X is one.

`partitions` holds the collections on the workers, `survey` finds their columns and classes, and
`reading` encodes them, a few partitions to a *block* (`grouping`). `growing` hands those to the
engine's driver, which runs on the client, over a `store` whose passes are tasks on the blocks.
Nodes that become small are gathered and finished on one worker (`subtrees`). Blocks that would not
fit in memory lie `on_disk`. `forests` grows many trees on the same blocks, each on a
`bootstrap`, and calibrates their quantiles by `sampling`.

No task changes its input, so Dask can repeat any of them when a worker is lost. Only a shuffle
comes out differently each time; `shuffles` guards against that.
"""

from flatcart.distributed.forests import fit_forest
from flatcart.distributed.growing import fit
from flatcart.distributed.predicting import predict
from flatcart.distributed.scoring import score
from flatcart.distributed.shuffles import no_second_run

__all__ = ["fit", "fit_forest", "no_second_run", "predict", "score"]
