"""What criteria share.

For most, the gain is a sum of one convex *score* over the children and components, and factories
build their callbacks around it. A score is an inlined helper:

    score(rules, mean, weight, excess, total, rough) -> float

It is the loss that rows of this `weight` and `excess` save by having their own mean, in place of
the node's. `total` is the weighted sum of their targets, if the criterion keeps totals. A `rough`
score may be quicker and higher, but never lower.

additive       the gain, and all else that needs only the score
classes        the leaf value and bound for class labels
means          the same for real targets whose leaves predict their mean
class_lanes    the random splitter's shortcut for class labels
branchless     squared error's shortcut to the best gain of each list
all_subsets    shortcuts to the best subset of a few levels
many_outputs   shortcuts for several outputs

`running_quantile` serves those that do not add up.
"""
