"""What both searches share, so that a split never depends on which of them found it.

records      the rules of a fit, and its nodes and cuts
components   where each output's classes lie
criterion    what a criterion must provide
buckets      summing rows
choice       which cuts are legal, and which wins
draws        random numbers
growth       when a node stops growing, and what its children inherit
levels       a categorical feature in one node
subsets      its best split, and `discount` for one of many levels
"""
