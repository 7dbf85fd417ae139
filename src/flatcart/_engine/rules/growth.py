"""When a node stops growing, and what its children inherit.

Best-first growth needs no order of its own. It takes the splits whose `reach` is highest, so
`leaders`, a min-heap of the highest reaches so far, tells which splits can still be among them.
Without a leaf limit the heap is empty.
"""

from flatcart._engine.jit.intrinsics import larger, smaller
from flatcart._engine.jit.kernels import helper, inlined
from flatcart._engine.jit.views import Floats
from flatcart._engine.rules.choice import CHILD, TIE, draw, outweighs
from flatcart._engine.rules.records import COUNT, WEIGHT, Node, Rules, Seed, Site

NO_FLOOR = -1e308  # below every legal gain, above the -inf of an illegal one


@inlined
def is_worthwhile(rules: Rules, site: Site, gain: float, leaders: Floats) -> bool:
    gain += TIE * site.loss
    return gain >= rules.min_gain and not (len(leaders) and smaller(gain, site.reach) < leaders[0])


@helper
def may_split(rules: Rules, site: Site, leaders: Floats) -> bool:
    return (
        (site.depth < rules.max_depth)
        & (site.count >= rules.min_split_rows)
        & (site.weight >= 2.0 * rules.min_leaf_weight)
        & (site.loss > rules.min_mean_loss * site.weight)
        & is_worthwhile(rules, site, site.loss, leaders)
    )


@helper
def open_node(rules: Rules, site: Site, summary: Floats, node: Node, value: Floats) -> None:
    """Record a described site as a leaf, and ready it for a search."""
    node.count = site.count = int(summary[COUNT])
    node.weight = site.weight = summary[WEIGHT]
    node.loss, node.left = site.loss, -1
    site.floor = NO_FLOOR
    for column in range(rules.n_columns):
        value[column] = summary[rules.width + column]
    last = rules.n_columns - 1
    if not site.lower <= value[last] <= site.upper:
        value[last] = smaller(larger(value[last], site.lower), site.upper)
        if rules.classifies:
            value[0] = 1.0 - value[last]


@helper
def hand_down(
    rules: Rules,
    node: Node,
    left: Site,
    right: Site,
    left_summary: Floats,
    right_summary: Floats,
    leaders: Floats,
) -> None:
    """Turn two copies of a split node's site into its children's."""
    if not (node.missing_seen or node.n_levels):
        node.missing_left = outweighs(left_summary[WEIGHT], right_summary[WEIGHT])
    key = left.key
    left.key, right.key = draw(key, CHILD, 0), draw(key, CHILD, 1)
    left.node, right.node = node.left, node.left + 1
    left.depth = right.depth = left.depth + 1
    left.reach = right.reach = reach = smaller(left.reach, node.gain)
    if len(rules.monotonic) and rules.monotonic[node.feature]:
        last = rules.width + rules.n_columns - 1
        middle = (left_summary[last] + right_summary[last]) / 2.0
        low, high = (left, right) if rules.monotonic[node.feature] > 0 else (right, left)
        low.upper = high.lower = smaller(larger(middle, left.lower), left.upper)
    if len(leaders) and reach > leaders[0]:
        place, child = 0, 1
        while child < len(leaders):
            child += child + 1 < len(leaders) and leaders[child + 1] < leaders[child]
            if leaders[child] >= reach:
                break
            leaders[place] = leaders[child]
            place, child = child, 2 * child + 1
        leaders[place] = reach


def root_site(random_seed: int, count: int) -> Seed:
    return Seed(node=0, depth=0, key=random_seed, count=count)
