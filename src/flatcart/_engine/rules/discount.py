"""Discounting the gain of a categorical feature with many levels, whose best subset fits noise.

An analysis of variance tells how much of the spread between the levels is real. With `K` levels and
`n` rows in the node, `B` the squared error (or Gini) that a leaf for each level would remove, and
`L` that of the node,

    F = (B / (K - 1)) / ((L - B) / (n - K))

is near 1 for noise. The gain times `1 - 2 / F` estimates the gain on new rows.

Where most rows are alone in their level, the feature is as good as an ID and gains nothing. F would
rest on a few pairs of rows there, which agree by chance somewhere down nearly every branch.
"""

from flatcart._engine.jit.decorators import helper, inlined
from flatcart._engine.jit.views import Floats, Floats2
from flatcart._engine.rules.records import COUNT, SUMS, WEIGHT, Rules

_NEGLIGIBLE = 1e-9  # F is often exactly 2 on few rows, and rounding must not decide those


@inlined
def is_discounted(rules: Rules, feature: int) -> bool:
    return rules.n_levels[feature] > rules.discount_levels_above


@inlined
def _squares_around(rules: Rules, bucket: Floats, component: int, mean: float) -> float:
    total = bucket[SUMS + component]
    return bucket[rules.squares_at + component] - mean * (2.0 * total - mean * bucket[WEIGHT])


@helper
def discount_of(rules: Rules, levels: Floats2) -> float:
    """The share of a gain that counts, from 0 to 1, given a bucket for each level in the node."""
    n_rows = weight = n_lone_rows = 0.0
    for level in range(len(levels)):
        n_rows += levels[level, COUNT]
        weight += levels[level, WEIGHT]
        if levels[level, COUNT] == 1.0:
            n_lone_rows += 1.0
    if n_lone_rows > 0.5 * n_rows:
        return 0.0

    between = loss = noise = even_noise = 0.0
    for component in range(rules.n_components):
        total = 0.0
        for level in range(len(levels)):
            total += levels[level, SUMS + component]
        mean = total / weight
        for level in range(len(levels)):
            bucket = levels[level]
            excess = bucket[SUMS + component] - mean * bucket[WEIGHT]
            between += excess * (excess / bucket[WEIGHT])
            squares = _squares_around(rules, bucket, component, mean)
            loss += squares
            if rules.echo_at:
                # What noise adds to `between`: with these weights, and if a level's were even.
                echo = bucket[rules.echo_at :]
                noise += _squares_around(rules, echo, component, mean) / bucket[WEIGHT]
                even_noise += squares / bucket[COUNT]

    # A few heavy rows move a level's mean as fewer rows would, as if there were more levels.
    freedom_between = (len(levels) - 1) * (noise / even_noise if noise > 0.0 < even_noise else 1.0)
    freedom_within = n_rows - 1.0 - freedom_between
    if freedom_within <= 0.0 or between <= 0.0:
        return 0.0
    within = loss - between if loss > between else 0.0
    discount = 1.0 - 2.0 * (within / between) * (freedom_between / freedom_within)
    return discount if discount > _NEGLIGIBLE else 0.0
