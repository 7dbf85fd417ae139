"""Sends rows down a fitted tree.

predictor    chooses a walk, and the threads
plain        the textbook walk, for small batches
sparse       the same for sparse rows
blocked      the fast walk, on the `layout` that `packing` builds
tiles        a faster one, for float32 rows of few columns
picks        the vector instructions of the tiles
level_sets   the levels of categorical splits, as bits
threads      the `prange` loop, and when it is safe
paths        the nodes on the way to a leaf
faults       checks all that the walks trust in a tree
forest       all of that for many trees at once
"""
