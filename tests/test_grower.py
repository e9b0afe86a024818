"""Seeded property tests of the compiled grower against brute force."""

import numpy as np
import oracle
import pytest
import scipy.sparse

from boostcore._core.dataset import Dataset
from boostcore._core.grower import Grower
from boostcore._core.team import Team
from boostcore._trees.grower import TreeGrower


def random_column(rng, n):
    kinds = [
        lambda: rng.normal(size=n),
        lambda: rng.integers(0, rng.integers(2, 9), n).astype(float),
        lambda: rng.normal(size=n).round(1),
        lambda: rng.normal(size=n) * (rng.random(n) < rng.choice([0.04, 0.2, 0.6])),
        lambda: np.where(rng.random(n) < 0.4, 3.0, rng.exponential(3, n)),
        lambda: rng.choice([-np.inf, -1e308, -0.0, 0.0, 5e-324, 1, np.nextafter(1, 2), np.inf], n),
        lambda: 1 + rng.integers(0, 200, n) * 2.0**-52,
        lambda: np.full(n, rng.choice([0.0, 7.0])),
    ]
    column = kinds[rng.integers(len(kinds))]()
    column[rng.random(n) < rng.choice([0, 0, 0.02, 0.3])] = np.nan
    return column


def random_problem(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([2, 9, 65, 250, 700]))
    X = np.column_stack([random_column(rng, n) for _ in range(rng.integers(1, 6))])
    settings = {
        "sample_weight": rng.uniform(0.1, 3, n) if rng.random() < 0.5 else None,
        "max_leaf_nodes": int(rng.integers(2, 12)),
        "min_samples_leaf": int(rng.choice([1, 1, 3, 10])),
        "max_depth": rng.choice([None, None, 2, 3]),
    }
    return rng, X, settings


def goes_right(X, split):
    x = X[:, split["feature"]]
    return np.where(np.isnan(x), not split["missing_left"], x > split["threshold"])


def check_tree(X, statistics, score, trees, settings, in_sample=None):
    """Replay the splits: each must be the best of all leaves, and none may be left that should be made."""
    in_sample = np.ones(len(X), bool) if in_sample is None else in_sample
    if settings["sample_weight"] is not None:
        statistics = statistics * settings["sample_weight"][:, None]
    min_rows, max_depth = settings["min_samples_leaf"], settings["max_depth"] or np.inf
    leaves, depths, splits = np.zeros(len(X), int), {0: 0}, trees.splits(0)

    def best_gain(leaf):
        rows = in_sample & (leaves == leaf)
        problem = X[rows], statistics[rows], score, min_rows
        if depths[leaf] >= max_depth:
            return -np.inf
        return oracle.best_split(*problem)[0] if len(X) < 1000 else oracle.best_gain_by_sorting(*problem)

    best = {0: best_gain(0)}
    tolerance = 1e-9 * np.abs(score(np.abs(statistics).sum(axis=0)))
    for new, split in enumerate(splits, 1):
        leaf, right = int(split["leaf"]), goes_right(X, split)
        rows = in_sample & (leaves == leaf)
        gain = oracle.gains(right[rows], statistics[rows], score)[0]
        assert gain == pytest.approx(max(best.values()), abs=tolerance)
        assert split["gain"] == pytest.approx(gain, abs=tolerance, rel=1e-7)
        assert min(right[rows].sum(), (~right[rows]).sum()) >= min_rows
        leaves[(leaves == leaf) & right] = new
        depths[leaf] = depths[new] = depths[leaf] + 1
        assert depths[leaf] <= max_depth
        best |= {leaf: best_gain(leaf), new: best_gain(new)}
    assert len(splits) == settings["max_leaf_nodes"] - 1 or max(best.values()) <= tolerance
    np.testing.assert_array_equal(trees.leaf_of_row(0), leaves)
    return leaves


def make_grower(X, **settings):
    return TreeGrower(X, np.zeros(X.shape[1]), Team(2), **settings)


@pytest.mark.parametrize("seed", range(250))
def test_least_squares_splits_are_the_best_and_come_best_first(seed):
    rng, X, settings = random_problem(seed)
    n, l2 = len(X), rng.choice([0, 0, 2.5])
    has_ties = rng.random() < 0.3
    g = rng.integers(-1, 2, n) * 1.0 if has_ties else rng.normal(rng.choice([0, 1]), 1, n)
    h = np.ones(n) if has_ties else rng.uniform(0.01, 1, n) ** 2
    split_by = rng.choice(["hessian", "rows"])
    grower = make_grower(scipy.sparse.csr_array(X) if seed % 3 == 0 else X, l2_regularization=l2, **settings)
    in_sample = np.ones(n, bool)
    if seed % 4 == 0:
        in_sample[1:] = rng.random(n - 1) < 0.6
        grower.sample(in_sample)
    trees = grower.grow(g[None], h[None], [0], split_by=split_by)

    statistics = np.column_stack([g, h if split_by == "hessian" else np.ones(n)])
    leaves = check_tree(X, statistics, oracle.squares(l2), trees, settings, in_sample)
    weights = in_sample * (1.0 if settings["sample_weight"] is None else settings["sample_weight"])
    for sums, values in [
        (trees.gradient, g),
        (trees.hessian, h),
        (trees.absolute_gradient, abs(g)),
        (trees.weight, 1),
    ]:
        np.testing.assert_allclose(sums[0], np.bincount(leaves, weights * values, sums.shape[1]), atol=1e-9)


@pytest.mark.parametrize("seed", range(60))
def test_error_splits_are_the_best(seed):
    rng, X, settings = random_problem(seed)
    g = rng.normal(size=len(X))
    trees = make_grower(X, **settings).grow(g[None], abs(g)[None], [0], criterion="error")
    check_tree(X, g[:, None], oracle.sign_error, trees, settings)


@pytest.mark.parametrize("criterion", ["gini", "error"])
@pytest.mark.parametrize("seed", range(60))
def test_class_splits_are_the_best(seed, criterion):
    rng, X, settings = random_problem(seed)
    n_classes = int(rng.integers(2, 11))
    y, w = rng.integers(0, n_classes, len(X)), rng.uniform(0.1, 2, len(X))
    trees = make_grower(X, **settings).grow_on_classes(y, n_classes, w, criterion=criterion)
    statistics = np.eye(n_classes)[y] * w[:, None]
    leaves = check_tree(
        X, statistics, oracle.gini if criterion == "gini" else oracle.class_error, trees, settings
    )
    if settings["sample_weight"] is None:
        np.testing.assert_allclose(trees.class_weights(n_classes)[0, 0], statistics[leaves == 0].sum(axis=0))


@pytest.mark.parametrize("criterion", ["squares", "sign error", "gini", "error"])
@pytest.mark.parametrize("seed", range(5))
def test_blocks_of_many_stretches_hide_no_better_split(seed, criterion):
    rng, n = np.random.default_rng(seed), 30_000
    X = rng.normal(size=(n, 3))
    X[:, 1] = X[:, 1].round(3)
    X[rng.random(n) < 0.2, 2] = np.nan
    settings = {
        "sample_weight": None,
        "max_leaf_nodes": 7,
        "min_samples_leaf": 1 + 9 * seed,
        "max_depth": None,
    }
    grower, w = make_grower(X, **settings), rng.uniform(0.1, 2, n)
    signal = np.sin(2 * np.nan_to_num(X)).sum(axis=1) / (1 + 3 * seed) + rng.normal(size=n)
    if criterion == "squares":
        trees = grower.grow(signal[None], w[None], [0])
        check_tree(X, np.column_stack([signal, w]), oracle.squares(), trees, settings)
    elif criterion == "sign error":
        trees = grower.grow(signal[None], w[None], [0], criterion="error")
        check_tree(X, signal[:, None], oracle.sign_error, trees, settings)
    else:
        y = np.digitize(signal, [-0.5, 0.5])
        score = oracle.gini if criterion == "gini" else oracle.class_error
        trees = grower.grow_on_classes(y, 3, w, criterion=criterion)
        check_tree(X, np.eye(3)[y] * w[:, None], score, trees, settings)


@pytest.mark.parametrize("seed", range(3))
def test_large_trees_with_packed_features_and_several_chunks_are_exact(seed):
    rng, n = np.random.default_rng(seed), 40_000
    one_hot = rng.integers(0, 12, n)[:, None] == np.arange(12)
    rare = rng.normal(size=(n, 3)) * (rng.random((n, 3)) < 0.02)
    X = np.column_stack([rng.normal(size=(n, 5)), rng.integers(1, 6, (n, 4)), one_hot, rare]).astype(
        np.float32
    )
    g, h = rng.normal(size=n) + 0.05 * (X @ rng.normal(size=X.shape[1])), rng.uniform(0.1, 1, n)
    settings = {"sample_weight": None, "max_leaf_nodes": 10, "min_samples_leaf": 1, "max_depth": None}
    trees = make_grower(X, **settings).grow(g[None], h[None], [0])
    check_tree(X.astype(float), np.column_stack([g, h]), oracle.squares(), trees, settings)


@pytest.mark.parametrize("n_features", range(1, 15))
def test_groups_of_every_width_are_exact(n_features):
    rng = np.random.default_rng(n_features)
    X, g = rng.normal(size=(150, n_features)), rng.normal(size=150)
    settings = {"sample_weight": None, "max_leaf_nodes": 25, "min_samples_leaf": 1, "max_depth": None}
    trees = make_grower(X, **settings).grow(g[None], np.ones((1, 150)), [0])
    check_tree(X, np.column_stack([g, np.ones(150)]), oracle.squares(), trees, settings)


@pytest.fixture(scope="module")
def too_large_for_the_cache():
    rng = np.random.default_rng(0)
    X = rng.integers(1, 150, (16, 620_000), np.uint8).astype(np.float32).T
    return X, rng.normal(size=len(X))


@pytest.mark.parametrize("n_features", range(13, 17))
def test_the_widest_groups_are_exact(too_large_for_the_cache, n_features):
    X, g = too_large_for_the_cache
    X, leaves = X[:, :n_features], np.zeros(len(X), int)
    g = g + (X[:, -1] > 100) * (1 + (X[:, -2] > 30))

    def best_gain(rows):
        codes = X[rows].T.astype(np.intp)
        left = np.cumsum([[np.bincount(x, weights) for weights in (g[rows], None)] for x in codes], axis=2)
        left, total, score = left[:, :, 1:-1].transpose(0, 2, 1), left[0, :, -1], oracle.squares(1)
        return (score(left) + score(total - left) - score(total)).max()

    grower = make_grower(X, max_leaf_nodes=3, l2_regularization=1)
    for new, split in enumerate(grower.grow([g], [np.ones(len(g))], [0]).splits(0), 1):
        assert split["gain"] == pytest.approx(best_gain(leaves == split["leaf"]))
        leaves[(leaves == split["leaf"]) & goes_right(X, split)] = new
    assert new == 2


@pytest.mark.parametrize("seed", range(20))
def test_leaves_whose_rows_all_want_nearly_the_same_step_are_exact(seed):
    """As in a separated class, where a row's gradient is p and its hessian p(1 - p)."""
    rng, n = np.random.default_rng(seed), 1500
    X = rng.normal(size=(n, 4))
    p = 10 ** rng.uniform(-rng.choice([3, 8, 18]), -1, n)
    g, h = np.where(X[:, 0] > 1, -p, p), p * (1 - p)
    settings = {"sample_weight": None, "max_leaf_nodes": 12, "min_samples_leaf": 20, "max_depth": None}
    trees = make_grower(X, **settings).grow([g], [h], [0])
    assert trees.n_leaves[0] == 12
    check_tree(X, np.column_stack([g, h]), oracle.squares(), trees, settings)


@pytest.mark.parametrize("seed", range(4))
def test_trees_of_hundreds_of_leaves_are_exact(seed):
    rng, n = np.random.default_rng(seed), 3000
    X = np.column_stack([rng.normal(size=n), rng.normal(size=n).round(1), rng.integers(0, 9, n)])
    X[rng.random(n) < 0.1, 0] = np.nan
    g, h, l2 = rng.normal(size=n) + np.sin(X[:, 1]), rng.uniform(0.1, 1, n), seed % 2
    settings = {"sample_weight": None, "max_leaf_nodes": 300, "min_samples_leaf": 1 + seed, "max_depth": None}
    trees = make_grower(X, l2_regularization=l2, **settings).grow(g[None], h[None], [0])
    assert trees.n_leaves[0] == 300
    check_tree(X, np.column_stack([g, h]), oracle.squares(l2), trees, settings)


@pytest.mark.parametrize("seed", range(40))
def test_binned_splits_are_the_best_between_bins(seed):
    rng, X, settings = random_problem(seed)
    max_bins, (g, h) = int(rng.integers(3, 20)), rng.uniform(0.1, 1, (2, len(X)))
    g -= 0.5
    # A tree that may split without end shows where a feature's bins are.
    ranks = X.copy()
    for x, rank in zip(X.T, ranks.T, strict=True):
        order = np.unique(x, return_inverse=True)[1]
        probe = make_grower(x[:, None], max_leaf_nodes=100, max_bins=max_bins).grow([order], [h * 0 + 1], [0])
        edges = np.setdiff1d(probe.splits(0)["threshold"], [np.inf])
        assert len(edges) < max_bins
        rank[:] = np.where(np.isnan(x), np.nan, np.searchsorted(edges, x))
    binned = make_grower(X, max_bins=max_bins, **settings).grow([g], [h], [0])
    exact = make_grower(ranks, **settings).grow([g], [h], [0])
    leaves = check_tree(ranks, np.column_stack([g, h]), oracle.squares(), exact, settings)
    np.testing.assert_array_equal(binned.leaf_of_row(0), leaves)


def test_a_pair_tree_is_the_tree_of_the_combined_statistics():
    rng = np.random.default_rng(0)
    X, g, h, c = (
        rng.normal(size=(300, 4)),
        rng.normal(size=(3, 300)),
        rng.random((3, 300)),
        rng.random((3, 300)),
    )
    grower = make_grower(X, max_leaf_nodes=8)
    pair = grower.grow(g, h, [2], bases=[0], coupling=c)
    plain = grower.grow([g[2] - g[0]], [h[2] + h[0] + 2 * c[2] * c[0]], [0])
    np.testing.assert_array_equal(pair.splits(0), plain.splits(0))


def test_trees_refuse_an_index_or_a_class_that_they_lack():
    g = np.random.default_rng(0).normal(size=(2, 50))
    trees = make_grower(g.T, max_leaf_nodes=4).grow(g, np.ones((2, 50)), [1, 0])
    assert trees.take([-1, 0]).outputs.tolist() == [0, 1]
    np.testing.assert_array_equal(trees.take([1]).leaf_of_row(0), trees.leaf_of_row(-1))
    for read in (trees.leaf_of_row, trees.splits, lambda index: trees.take([index])):
        with pytest.raises(IndexError, match="no tree 2 among 2"):
            read(2)
    with pytest.raises(ValueError, match="not grown on 3 classes"):
        trees.class_weights(3)
    with pytest.raises(ValueError, match="read-only"):
        trees.leaf_of_row(0)[0] = 9


def test_newton_steps_are_zero_past_the_last_leaf_and_shared_without_a_base():
    g, h = np.array([[1.0, 1, -2, -2], [0, 0, 0, 0]]), np.ones((2, 4))
    trees = make_grower(np.arange(4.0)[:, None], max_leaf_nodes=3).grow(g, h, [0, 0], bases=[-1, 1])
    assert trees.newton_steps(0, 0.5).tolist() == [[-0.5, 1, 0], [-0.5, 1, 0]]
    assert trees.newton_steps(2).tolist() == [[-0.5, 1, 0], [-1 / 3, 2 / 3, 0]]


def test_ties_go_to_the_lower_feature_and_then_the_lower_threshold():
    x = np.arange(400.0)
    g = np.where((x < 7) | (x >= 393), 1.0, 0.0)
    split = (
        make_grower(np.column_stack([x * 0, -x, x]), max_leaf_nodes=2)
        .grow([g], [x * 0 + 1], [0])
        .splits(0)[0]
    )
    assert (split["feature"], split["threshold"]) == (1, -392.5)


def test_a_threshold_is_midway_between_the_values_in_the_node():
    X = np.array([[0, 0], [0, 10], [1, 3], [1, 4.0]])
    splits = make_grower(X, max_leaf_nodes=3).grow([[1, -1, 9, 9]], [[1, 1, 1, 1]], [0]).splits(0)
    assert splits["threshold"].tolist() == [0.5, 5]


@pytest.mark.parametrize("seed", range(6))
def test_leaves_that_keep_their_members_split_as_others_do(seed):
    """A sampled tree keeps no members, so a sample of all rows is the reference."""
    rng, n = np.random.default_rng(seed), 20_000
    X = np.column_stack([rng.normal(size=(n, 3)), rng.integers(0, 9, (n, 2))])
    X[:, [1, 2, 4]] *= rng.random((n, 3)) < [0.5, 0.05, 0.05]  # the last two are too thin for a column
    X[rng.random(X.shape) < 0.005] = np.nan
    g = rng.normal(size=(1, n)) + 3 * np.sin(np.nan_to_num(X).sum(axis=1))
    settings = {"max_leaf_nodes": 400, "random_thresholds": seed % 2, "sample_weight": rng.uniform(1, 2, n)}
    grower = TreeGrower(X, np.arange(5) > 2, Team(1 + seed % 3), **settings)
    trees = [grower.grow(g, np.ones((1, n)), [0], split_by="rows")]
    grower.sample(np.ones(n, bool))
    trees.append(grower.grow(g, np.ones((1, n)), [0], split_by="rows"))
    for read in (lambda t: t.splits(0), lambda t: t.leaf_of_row(0), lambda t: t.hessian, lambda t: t.weight):
        np.testing.assert_array_equal(*map(read, trees))


@pytest.mark.parametrize("n_threads", [1, 2])
def test_many_large_trees_at_once_on_rows_that_barely_reach_a_last_chunk(n_threads):
    rng, n = np.random.default_rng(0), 9 * 8192 + 1
    X, g = rng.integers(0, 30, (n, 3)) * 1.0, rng.normal(size=(4, n))
    grower = TreeGrower(X, [False] * 3, Team(n_threads), max_leaf_nodes=200)
    together = grower.grow(g, np.ones((4, n)), range(4))
    grower.sample(np.ones(n, bool))
    for tree in range(4):
        alone = grower.grow(g, np.ones((4, n)), [tree])
        np.testing.assert_array_equal(alone.splits(0), together.splits(tree))


@pytest.mark.parametrize("features_per_node", [0, 3])
def test_a_full_histogram_pool_changes_nothing(features_per_node):
    rng = np.random.default_rng(0)
    X, g, h = rng.normal(size=(3000, 6)), rng.normal(size=(1, 3000)), rng.random((1, 3000))
    team = Team(1)
    dataset = Dataset(X, np.zeros(6, np.uint8), None, team)
    settings = {"max_leaves": 60, "max_depth": 60, "min_rows": 20, "l2": 0}

    def splits(**pool):
        grower = Grower(
            dataset,
            team,
            None,
            features_per_node=features_per_node,
            random_thresholds=False,
            **settings,
            **pool,
        )
        return grower.grow(g, h, None, [0], [-1], "squares", False, 0).splits(0)

    np.testing.assert_array_equal(splits(pool_bytes=0), splits())


@pytest.mark.parametrize("scale", [1e-250, 1e250])
def test_the_scale_of_the_statistics_does_not_matter(scale):
    rng = np.random.default_rng(0)
    X, g, h = rng.normal(size=(300, 3)), rng.normal(size=(1, 300)), rng.random((1, 300))
    grower = make_grower(X, max_leaf_nodes=8, min_samples_leaf=10)
    scaled, plain = grower.grow(g * scale, h * scale, [0]), grower.grow(g, h, [0])
    np.testing.assert_array_equal(scaled.leaf_of_row(0), plain.leaf_of_row(0))


@pytest.mark.parametrize(
    ("gradient", "hessian", "message"),
    [(np.nan, 1, "gradient is NaN"), (1, np.inf, "hessian is infinite"), (1, -1e-9, "hessian is negative")],
)
def test_bad_statistics_are_named(gradient, hessian, message):
    g, h = np.ones((1, 10)), np.ones((1, 10))
    g[0, 7], h[0, 7] = gradient, hessian
    with pytest.raises(ValueError, match=f"{message} at row 7"):
        make_grower(np.arange(10.0)[:, None], max_leaf_nodes=2).grow(g, h, [0])
