"""A slow, obvious CART: try every split of every node, and compare what the tree did."""

import itertools

import numpy as np

from flatcart._engine import UNLIMITED

TOLERANCE = 1e-9  # of a node's loss
Exact = np.longdouble


def weighted_quantile(y, w, quantile):
    order = np.argsort(y)
    y, below = y[order], np.cumsum(w[order])
    low = y[np.argmax(below >= below[-1] * quantile * (1 - 1e-11))]
    high = y[np.argmax(below > below[-1] * quantile * (1 + 1e-11))]
    return (low + high) / 2


def half_deviance(y, mean, residual, power):
    """Of the Tweedie family. Where its terms cancel, their series stands in."""
    u, a = residual / mean, 2 - Exact(power)
    with np.errstate(all="ignore"):
        if power == 1:
            unit = np.where(y > 0, y / mean * np.log(y / mean), 0) - u
        elif power == 2:
            unit = u - np.log(y / mean)
        else:
            unit = ((y / mean) ** a - 1 - a * u) / (a * (a - 1))
    term = series = u**2 / 2
    for k in range(8):
        term = term * -u * (power + k) / (k + 3)
        series = series + term
    return mean**a * np.where(abs(u) < 1e-2, series, unit)


def value_and_loss(settings, y, w, n_classes):
    """Of one output."""
    criterion, total = settings.criterion, w.sum()
    if n_classes:
        sums = np.array([w[y == label].sum() for label in range(n_classes)])
        others = np.array([w[y != label].sum() for label in range(n_classes)])
        if criterion == "gini":
            return sums / total, (sums * others).sum() / total
        seen = sums > 0
        return sums / total, (sums[seen] * np.log1p(others[seen] / sums[seen])).sum() / np.log(2)
    y = y.astype(Exact)
    if criterion == "absolute_error":
        median = weighted_quantile(y, w, 0.5)
        return np.array([median]), (w * abs(y - median)).sum()
    if criterion == "quantile":
        value, q = weighted_quantile(y, w, settings.quantile), Exact(settings.quantile)
        return np.array([value]), (w * np.maximum(q * (y - value), (1 - q) * (value - y))).sum()
    pivot = y[w.argmax()]
    offset = (w * (y - pivot)).sum() / total
    mean, residual = pivot + offset, y - pivot - offset
    if criterion == "squared_error":
        return np.array([mean]), (w * residual**2).sum()
    mean = (w * y).sum() / total
    if mean == 0:
        return np.array([mean]), 0.0
    power = {"poisson": 1, "gamma": 2, "tweedie": settings.tweedie_power}[criterion]
    return np.array([mean]), (w * half_deviance(y, mean, residual, power)).sum()


class Oracle:
    def __init__(self, data, settings, X=None):
        self.X = np.asarray(data.X if X is None else X, float)
        self.data, self.settings = data, settings
        self.w = (np.ones(len(data.y)) if data.weight is None else data.weight).astype(Exact)
        self.n_classes = 0 if data.n_classes is None else int(data.n_classes.max())

    def describe(self, rows):
        """The value, and the loss averaged over outputs."""
        parts = [
            value_and_loss(self.settings, y, self.w[rows], self.n_classes)
            for y in self.data.y[rows].T
        ]
        return np.array([value for value, _ in parts]), np.mean([loss for _, loss in parts])

    def splits(self, rows, feature):
        """Every way to send rows left."""
        x = self.X[rows, feature]
        missing = np.isnan(x)
        values = np.unique(x[~missing])
        if self.data.n_levels[feature]:
            for size in range(1, len(values) + 1):
                for subset in itertools.combinations(values, size):
                    yield np.isin(x, subset)
            return
        for value in values:
            yield x <= value
            if missing.any() and value < values[-1]:
                yield (x <= value) | missing

    def children_loss(self, rows, feature, goes_left, bounds, slack):
        """Infinite if the split is illegal by more than `slack`."""
        settings, loss, values = self.settings, 0, []
        least_weight = settings.min_weight_fraction_leaf * self.w.sum() * (1 - slack)
        for side in rows[goes_left], rows[~goes_left]:
            if len(side) < settings.min_samples_leaf or self.w[side].sum() < least_weight:
                return np.inf
            if settings.criterion in ("poisson", "tweedie"):
                emptied = self.data.y[rows].any(axis=0) & ~self.data.y[side].any(axis=0)
                if emptied.any():
                    return np.inf
            value, side_loss = self.describe(side)
            loss += side_loss
            values.append(value[0, -1])
        if settings.monotonic is not None and settings.monotonic[feature]:
            margin = slack * (abs(values[0]) + abs(values[1]))
            if settings.monotonic[feature] * (values[1] - values[0]) < -margin:
                return np.inf
            if min(values) < bounds[0] - margin or max(values) > bounds[1] + margin:
                return np.inf
        return loss

    def discount(self, rows, feature):
        """The share of a feature's gain that counts, by an analysis of variance of its levels."""
        if self.data.n_levels[feature] <= self.settings.discount_levels_above:
            return 1
        y, w = self.data.y[rows], self.w[rows]
        if self.n_classes:
            y = np.eye(self.n_classes)[y].reshape(len(rows), -1)
        y = y.astype(Exact) - y[w.argmax()]
        residual = y - w @ y / w.sum()
        squares, codes = (residual**2).sum(axis=1), np.nan_to_num(self.X[rows, feature], nan=-1)
        levels = [codes == code for code in np.unique(codes)]
        between = sum(((w[k] @ residual[k]) ** 2).sum() / w[k].sum() for k in levels)
        n_lone_rows = sum(k.sum() == 1 for k in levels)
        if len(levels) == 1 or n_lone_rows > len(rows) / 2 or between == 0:
            return 0
        noise = sum(w[k] ** 2 @ squares[k] / w[k].sum() for k in levels)
        freedom = (len(levels) - 1) * noise / sum(w[k] @ squares[k] / k.sum() for k in levels)
        if freedom >= len(rows) - 1:
            return 0
        one_over_f = (w @ squares - between) / (len(rows) - 1 - freedom) / (between / freedom)
        return 1 - 2 * one_over_f if 1 - 2 * one_over_f > 1e-9 else 0

    def ranked_loss(self, rows, feature, children_loss):
        """What the children would lose if only the discounted gain were made."""
        discount = self.discount(rows, feature)
        if discount == 1 or children_loss == np.inf:
            return children_loss
        loss = self.describe(rows)[1]
        return loss - discount * (loss - children_loss) if discount else np.inf

    def least_loss(self, rows, bounds, features):
        """Discounted."""
        least = np.inf
        for feature in features:
            losses = [
                self.children_loss(rows, feature, goes_left, bounds, -1e-13)
                for goes_left in self.splits(rows, feature)
            ]
            least = min(least, self.ranked_loss(rows, feature, min(losses, default=np.inf)))
        return least

    def goes_left(self, tree, node, rows):
        x = self.X[rows, tree.feature[node]]
        if np.isnan(tree.threshold[node]):
            listed = tree.levels[tree.level_offsets[node] : tree.level_offsets[node + 1]]
            return np.isin(x, listed) != bool(tree.missing_go_to_left[node])
        return np.where(np.isnan(x), tree.missing_go_to_left[node] == 1, x <= tree.threshold[node])

    def exact_features(self):
        """Those on which the engine promises the best split."""
        heuristic = self.settings.criterion in ("absolute_error", "quantile")
        return [f for f, n in enumerate(self.data.n_levels) if not (n and heuristic) and n <= 12]

    def check(self, tree):
        """Assert that each node is described rightly, and split best or left alone rightly."""
        settings = self.settings
        pending = [(0, np.flatnonzero(self.w), 0, (-np.inf, np.inf))]
        n_visited = 0
        while pending:
            node, rows, depth, bounds = pending.pop()
            assert node == n_visited, "nodes are numbered in preorder"
            n_visited += 1
            loss = self.check_description(tree, node, rows, bounds)
            tolerance, needed = TOLERANCE * loss, settings.min_impurity_decrease * self.w.sum()
            impurity = loss / self.w[rows].sum()
            may_split = depth < settings.max_depth and len(rows) >= settings.min_samples_split
            if tree.left[node] < 0:
                must_try = may_split and impurity > settings.min_impurity_split * (1 + TOLERANCE)
                if must_try and not settings.random_splits and settings.max_leaf_nodes == UNLIMITED:
                    least = self.least_loss(rows, bounds, self.exact_features())
                    drew_few = settings.max_features < self.X.shape[1] and needed
                    assert (
                        drew_few
                        or loss - least < needed + (tolerance if needed else -np.inf)
                        or (least == np.inf)
                    ), f"node {node} stopped early"
                continue
            assert may_split and impurity > settings.min_impurity_split
            feature, goes_left = tree.feature[node], self.goes_left(tree, node, rows)
            reached = self.children_loss(rows, feature, goes_left, bounds, TOLERANCE)
            assert loss - reached >= needed - tolerance, (
                f"node {node} is illegal or gains too little"
            )
            reached = self.ranked_loss(rows, feature, reached)
            assert reached < np.inf, f"node {node} splits a feature that is all noise"
            if not settings.random_splits:
                rivals = self.exact_features()
                if settings.max_features < self.X.shape[1]:
                    rivals = set(rivals) & {feature}
                least = self.least_loss(rows, bounds, rivals)
                assert reached <= least + tolerance, (
                    f"node {node} missed {(reached - least) / loss}"
                )
            self.check_routes(tree, node, rows, goes_left)
            left, right = rows[goes_left], rows[~goes_left]
            left_bounds, right_bounds = self.child_bounds(feature, left, right, bounds)
            pending.append((tree.right[node], right, depth + 1, right_bounds))
            pending.append((tree.left[node], left, depth + 1, left_bounds))
        assert n_visited == len(tree.left)

    def check_description(self, tree, node, rows, bounds):
        value, loss = self.describe(rows)
        weight = self.w[rows].sum()
        assert tree.n_node_samples[node] == len(rows)
        assert abs(tree.weighted_n_node_samples[node] - weight) <= 1e-12 * weight
        assert abs(tree.impurity[node] * weight - loss) <= 1e-7 * loss
        if self.settings.monotonic is not None:
            value[0, -1] = np.clip(value[0, -1], *bounds)
            value[0, :-1] = 1 - value[0, -1]
        scale = 1 if self.n_classes else abs(self.data.y[rows]).max(axis=0)[:, None]
        assert (abs(tree.value[node] - value) <= 1e-12 * (scale + abs(value))).all()
        return loss

    def check_routes(self, tree, node, rows, goes_left):
        x = self.X[rows, tree.feature[node]]
        missing = np.isnan(x)
        assert tree.missing_seen[node] == missing.any()
        if not missing.any():
            way = goes_left == bool(tree.missing_go_to_left[node])
            assert self.w[rows][way].sum() >= self.w[rows][~way].sum() * (1 - TOLERANCE)
        if not np.isnan(tree.threshold[node]) and not self.settings.random_splits:
            below = x[goes_left & ~missing].max()
            above = x[~goes_left & ~missing].min(initial=np.inf)
            middle, rounding = below / 2 + above / 2, 2.0**-52 * max(abs(below), abs(above))
            raised = min(2.0**29 * rounding, (above / 2 - below / 2) / 100)
            if tree.threshold[node] != middle:
                assert -rounding <= tree.threshold[node] - middle <= max(raised, rounding)
            assert tree.threshold[node] > below or np.nextafter(below, np.inf) >= above

    def child_bounds(self, feature, left, right, bounds):
        if self.settings.monotonic is None or not self.settings.monotonic[feature]:
            return bounds, bounds
        middle = (self.describe(left)[0][0, -1] + self.describe(right)[0][0, -1]) / 2
        halves = (bounds[0], middle), (middle, bounds[1])
        return halves if self.settings.monotonic[feature] > 0 else halves[::-1]
