"""The search over a category's levels: against brute force, and on signal and noise with many levels."""

import itertools

import numpy as np
import oracle
import pytest

import boostcore
from boostcore._core.team import Team
from boostcore._trees.forest import Forest
from boostcore._trees.grower import TreeGrower
from boostcore._trees.update import Step, make_update
from boostcore.inputs import Target


def listed_levels(trees):
    update = make_update(Step(trees, trees.gradient), Target.plain(None), None, 1)
    return next(Forest(*update.pack()).trees(1)).levels


def best_level_split(x, g, h, l2, min_rows):
    """The largest gain of any cut in the levels' order, from docs/architecture.md's formulas."""
    levels = np.unique(x, return_inverse=True)[1]  # NaN is one of them
    G, H, rows = (np.bincount(levels, values) for values in (g, h, None))
    n_levels, mean, damping = len(G), g.sum() / h.sum(), 30 * h.mean()
    if n_levels < 2:
        return -np.inf
    prior = 0
    if n_levels > 5:
        within = ((g - (G / rows)[levels]) ** 2).sum() + 5 * n_levels * g.var()
        noise = within / (len(g) + 4 * n_levels) / h.mean() * (n_levels - 5) / (n_levels - 1)
        freedom = H / (H + damping) * (1 - H / h.sum())
        by_chance = noise * (freedom.sum() + np.sqrt(2 * freedom.sum()))
        evidence = ((G - H * mean) ** 2 / (H + damping)).sum() - by_chance
        prior = noise * (freedom * H).sum() / evidence if evidence > 0 else np.inf
        if rows.mean() >= 20:
            prior = min(prior, 4 * h.sum() / np.sqrt(n_levels))
        if prior == np.inf:
            return -np.inf
    centre = np.average(G / H, weights=H / (H + prior / 4)) if prior else mean
    order = np.argsort((G - H * centre) / (H + max(prior, damping)))
    shrunk = np.column_stack([H * (G + prior / 4 * centre) / (H + prior / 4), H])[order]
    cuts = np.arange(n_levels) >= np.arange(1, n_levels)[:, None]
    cuts = cuts[np.minimum(cuts @ rows[order], ~cuts @ rows[order]) >= min_rows]
    return oracle.gains(cuts, shrunk, oracle.squares(l2)).max(initial=-np.inf)


@pytest.mark.parametrize("seed", range(60))
def test_every_split_is_the_best_of_all_leaves_and_columns(seed):
    rng = np.random.default_rng(seed)
    n, l2, min_rows = int(rng.choice([40, 300, 900])), rng.choice([0, 3]), int(rng.choice([1, 5]))
    codes = np.minimum(rng.geometric(rng.choice([0.5, 0.1, 0.01], 3), (n, 3)) - 1, 199)
    effects = rng.normal(size=(200, 3)) * rng.choice([0, 0.3, 2], 3)
    X = np.column_stack([codes, rng.normal(size=n).round(1)])
    g = effects[codes, [0, 1, 2]].sum(axis=1) + 0.5 * X[:, 3] + rng.normal(rng.choice([0, 2]), size=n)
    X[rng.random(n) < 0.2, seed % 3] = np.nan
    h = rng.uniform(0.2, 1, n)
    settings = {"max_leaf_nodes": 9, "min_samples_leaf": min_rows, "l2_regularization": l2}
    trees = TreeGrower(X, [1, 1, 1, 0], Team(2), **settings).grow([g], [h], [0])

    def best_gains(rows):
        ordered = oracle.best_split(X[rows, 3:], np.column_stack([g, h])[rows], oracle.squares(l2), min_rows)
        return [*(best_level_split(x, g[rows], h[rows], l2, min_rows) for x in X[rows, :3].T), ordered[0]]

    leaves = np.zeros(n, int)
    for new, split in enumerate(trees.splits(0), 1):
        gains = np.array([best_gains(leaves == leaf) for leaf in range(new)])
        assert split["gain"] == pytest.approx(gains.max()) == gains[split["leaf"], split["feature"]]
        x = X[:, split["feature"]]
        listed = listed_levels(trees).get(new - 1, [])
        goes_right = np.isin(x, listed) if split["is_categorical"] else x > split["threshold"]
        leaves[(leaves == split["leaf"]) & goes_right] = new
    np.testing.assert_array_equal(trees.leaf_of_row(0), leaves)
    assert leaves.max() == 8 or max(max(best_gains(leaves == leaf)) for leaf in set(leaves)) < 1e-9


@pytest.mark.parametrize("seed", range(20))
def test_a_few_common_levels_get_the_best_of_all_subsets(seed):
    rng = np.random.default_rng(seed)
    n_levels = int(rng.integers(2, 6))
    codes = np.arange(600) % n_levels
    g = 2 * rng.normal(size=n_levels)[codes] + rng.normal(size=600)
    trees = TreeGrower(codes[:, None] * 1.0, [True], Team(1), max_leaf_nodes=2).grow([g], [g * 0 + 1], [0])
    subsets = np.array(list(itertools.product([0, 1], repeat=n_levels)))[1:-1]
    statistics = np.column_stack([g, np.ones(600)])
    [gain] = oracle.gains(trees.leaf_of_row(0), statistics, oracle.squares())
    assert gain == pytest.approx(oracle.gains(subsets[:, codes], statistics, oracle.squares()).max())


@pytest.mark.parametrize("seed", range(30))
def test_two_way_and_many_way_categories_are_parted_as_reported(seed):
    rng = np.random.default_rng(seed)
    n, n_levels = 2000, int(rng.integers(2, 70))
    codes = rng.integers(0, n_levels, n).astype(float)
    is_high = rng.permutation(n_levels) % 2
    g = is_high[codes.astype(int)] - 0.5
    is_missing = rng.random(n) < 0.1 * (seed % 2)
    codes[is_missing], g[is_missing] = np.nan, 0.5
    grower = TreeGrower(codes[:, None], [True], Team(1), max_leaf_nodes=2)
    if seed % 3:
        trees = grower.grow([g], [np.ones(n)], [0], criterion="squares" if seed % 3 == 1 else "error")
    else:
        trees = grower.grow_on_classes(g > 0, 3, np.ones(n))
    listed = listed_levels(trees)[0]
    np.testing.assert_array_equal(trees.leaf_of_row(0), np.isin(codes, listed))
    assert all(np.ptp(g[trees.leaf_of_row(0) == leaf]) == 0 for leaf in (0, 1))


@pytest.mark.parametrize("criterion", ["squares", "error"])
def test_levels_of_pure_noise_do_not_crowd_out_a_weak_signal(criterion):
    rng, n = np.random.default_rng(0), 20_000
    X = np.column_stack([rng.integers(0, 500, n), rng.integers(0, 2, n)]).astype(float)
    g = rng.normal(size=n) + 0.15 * (X[:, 1] - 0.5)
    grower = TreeGrower(X, [True, False], Team(1), max_leaf_nodes=2)
    trees = grower.grow([g], [np.ones(n)], [0], criterion=criterion)
    assert trees.splits(0)["feature"].tolist() == [1]


def test_a_thousand_rare_levels_are_learned():
    levels = np.random.default_rng(0).integers(0, 1000, (10_000, 1))
    y = levels[:, 0] % 20
    model = boostcore.train(levels[:8000], y[:8000], categorical_features=[0], n_estimators=30)
    assert np.mean(model.predict(levels[8000:]) != y[8000:]) < 0.02


@pytest.mark.parametrize("rarity", [0, 3])
def test_a_thousand_levels_of_noise_cost_nothing(rarity):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(28_000, 3)), rng.integers(0, 1000, 28_000)])
    y = (X[:, 0] + X[:, 1] * X[:, 2] + rng.logistic(size=len(X)) > rarity).astype(int)

    def log_loss(X, **keywords):
        model = boostcore.train(X[:8000], y[:8000], n_estimators=100, **keywords)
        return -np.log(model.predict_proba(X[8000:])[np.arange(20_000), y[8000:]]).mean()

    assert log_loss(X, categorical_features=[3]) < 1.01 * log_loss(X[:, :3])


def test_one_strong_level_among_many_is_learned():
    levels = np.random.default_rng(0).integers(0, 300, (6000, 1))
    model = boostcore.train(levels, levels[:, 0] == 7, categorical_features=[0], n_estimators=60)
    assert model.predict_proba([[7]])[0, 1] > 0.8


@pytest.mark.parametrize("seed", range(4))
def test_levels_that_matter_only_together_are_learned(seed):
    X = np.random.default_rng(seed).integers(0, 20, (3000, 2))
    y = X.sum(axis=1) % 2
    model = boostcore.train(X[:2000], y[:2000], categorical_features=[0, 1], n_estimators=100)
    assert np.mean(model.predict(X[2000:]) != y[2000:]) < 0.02
