"""What both searches share: scoring, legality, ties, stopping and random draws.

Glossary
--------
bucket
    The sums of a set of rows, as floats: `COUNT`, `WEIGHT`, and from `SUMS` one for each column.
    Regression adds the squares of each column, and Poisson the number of positive targets.
column
    An output, or one class of an output. Regression sums are taken around the node's mean.
summary
    A node's own bucket, followed by the mean of each column.
loss
    A node's impurity times its weight, summed over outputs.
gain
    The loss that a split removes.
excess
    How far the sum of some rows lies above what the node's mean predicts for them.
site
    A node that is still open: its place in the tree and the state of its search.
cut
    The best way found so far to split a node on one feature.
"""
