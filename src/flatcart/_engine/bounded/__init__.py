"""The bounded search: exact splits of large nodes from histograms.

Bins are only used to prove where the best cut cannot be. Cuts between bins give a *floor*. A bin
whose *bound* reaches the floor becomes a *window*, and is looked into: its cells are *fetched* and
scanned in order, or, if they are many, it is *refined* into finer bins that are bounded again.

The rows are touched in three ways only: `histograms`, `probing` and `routing`. A `Shard` does
those for rows in memory. The `frontier` driver, `screening` and `settling` see nothing but their
results, which add up over shards, so they serve a cluster as well.
"""
