"""Monotone and interaction constraints: the search against brute force, and models against dense grids."""

import itertools

import numpy as np
import oracle
import pandas as pd
import pytest
import scipy.sparse
from conftest import CLASSIFICATION_LOSSES, suited
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

import boostcore
from boostcore._base.threads import Threads
from boostcore._trees.constraints import Constraints, Interactions, Monotone
from boostcore._trees.grower import TreeGrower
from boostcore._trees.update import Step, make_update
from boostcore.inputs import Target
from boostcore.plugin import Loss, softmax
from boostcore.sklearn import BoostClassifier, BoostRegressor

pytestmark = pytest.mark.usefixtures("brief_tuning")


def held(sums, interval, l2):
    """The best value within the interval, and what it gains over zero."""
    gradient, weight = sums[..., 0], sums[..., 1] + l2
    value = np.clip(-gradient / weight, *interval)
    return value, -value * (2 * gradient + weight * value)


def best_allowed_gain(X, statistics, directions, features, interval, l2, min_rows):
    best = -np.inf
    for feature in features:
        x = X[:, feature]
        masks = oracle.every_split(x)
        masks = masks[(masks.sum(axis=1) >= min_rows) & ((~masks).sum(axis=1) >= min_rows)]
        (left, left_gain), (right, right_gain) = (
            held(side @ statistics, interval, l2) for side in (~masks, masks)
        )
        is_allowed = (directions[feature] * (right - left) >= 0) | (masks == np.isnan(x)).all(axis=1)
        best = max(best, (left_gain + right_gain)[is_allowed].max(initial=-np.inf))
    return best - held(statistics.sum(axis=0), interval, l2)[1]


def grow_at_random(seed):
    rng = np.random.default_rng(seed)
    n_rows, l2, min_rows = rng.choice([60, 400, 1500]), rng.choice([0, 0.5, 20]), rng.choice([1, 5])
    X = rng.normal(size=(n_rows, 4))
    gradient = np.sin(2 * X) @ rng.normal(size=4) + X[:, 0] * X[:, 1] + rng.normal(size=n_rows) + rng.normal()
    X[:, 2], X[:, 3] = X[:, 2].round(1), X[:, 3] * (rng.random(n_rows) < 0.2)
    X[(rng.random(X.shape) < 0.1) & (rng.random(4) < 0.5)] = np.nan
    statistics = np.column_stack([gradient + np.isnan(X) @ rng.normal(size=4), rng.uniform(0.1, 2, n_rows)])
    directions = rng.integers(-1, 2, 4).astype(np.int8)
    interactions = [None, Interactions([[0, 1], [1, 2], [3]]), Interactions(None, 2)][seed % 3]
    constraints = Constraints(Monotone(np.arange(4, dtype=np.int32), directions[None]), interactions)
    with Threads(1 + seed % 2) as team:
        settings = {"min_samples_leaf": min_rows, "l2_regularization": l2, "constraints": constraints}
        grower = TreeGrower(X, [False] * 4, team, max_leaf_nodes=12, **settings)
        trees = grower.grow(statistics.T[:1], statistics.T[1:], [0])
    return X, statistics, directions, interactions, l2, min_rows, trees


def goes_right(x, split):
    return np.where(np.isnan(x), not split["missing_left"], x > split["threshold"])


@pytest.mark.parametrize("seed", [*range(60), 126, 185])  # the last two have an empty side and no L2
def test_every_split_is_the_best_of_those_allowed(seed):
    X, statistics, directions, interactions, l2, min_rows, trees = grow_at_random(seed)

    def describe(rows, interval, path):
        features = [f for f in range(4) if not interactions or interactions.allows(path | {f})]
        gain = best_allowed_gain(X[rows], statistics[rows], directions, features, interval, l2, min_rows)
        return rows, interval, path, gain

    leaves = [describe(np.arange(len(X)), (-np.inf, np.inf), set())]
    for split in trees.splits(0):
        (rows, interval, path, _), feature = leaves[split["leaf"]], split["feature"]
        sides = rows[~goes_right(X[rows, feature], split)], rows[goes_right(X[rows, feature], split)]
        values, gains = held(np.array([statistics[side].sum(axis=0) for side in sides]), interval, l2)
        gain = gains.sum() - held(statistics[rows].sum(axis=0), interval, l2)[1]
        assert (
            gain == pytest.approx(max(leaf[-1] for leaf in leaves), rel=1e-8) == pytest.approx(split["gain"])
        )
        direction = directions[feature] * (split["threshold"] < np.inf)
        assert direction * (values[1] - values[0]) >= 0
        assert not interactions or interactions.allows(path | {feature})
        halves = (
            [(interval[0], values.mean()), (values.mean(), interval[1])][::direction]
            if direction
            else [interval] * 2
        )
        leaves[split["leaf"]] = describe(sides[0], halves[0], path | {feature})
        leaves.append(describe(sides[1], halves[1], path | {feature}))
    assert len(leaves) == 12 or max(leaf[-1] for leaf in leaves) < 1e-9


@pytest.mark.parametrize("seed", range(12))
def test_any_leaf_values_are_moved_as_little_as_possible(seed):
    *_, directions, _, _, _, trees = grow_at_random(seed)
    n_leaves, given = trees.n_leaves[0], np.random.default_rng(seed).normal(size=(1, 12))
    below, pairs = [[leaf] for leaf in range(n_leaves)], []
    for right, split in reversed(list(enumerate(trees.splits(0), 1))):
        if direction := directions[split["feature"]] * (split["threshold"] < np.inf):
            pairs += itertools.product(*(below[split["leaf"]], below[right])[::direction])
        below[split["leaf"]] += below[right]
    rises = np.array(
        [np.eye(n_leaves)[high] - np.eye(n_leaves)[low] for low, high in pairs] or [np.zeros(n_leaves)]
    )
    weights, wanted = trees.hessian[0, :n_leaves] / trees.hessian.max(), given[0, :n_leaves]
    ordered = {"type": "ineq", "fun": lambda values: rises @ values, "jac": lambda _: rises}
    best = minimize(
        lambda values: weights @ (values - wanted) ** 2, 0 * wanted, constraints=ordered, tol=1e-13
    )
    found = make_update(Step(trees, given), Target.plain(None), None, 1).values
    assert (rises @ found >= 0).all()
    assert weights @ (found - wanted) ** 2 <= best.fun + 1e-7


def make_table(seed, n_classes):
    """No feature's true effect is monotone. Column 3 is a category, and every column has gaps."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(700, 3)), rng.integers(0, 8, 700)])
    signal = (
        X[:, 0]
        - X[:, 1]
        + np.sin(3 * X[:, :3]).sum(axis=1)
        + X[:, 0] * (X[:, 3] % 3 - 1)
        + rng.normal(size=700)
    )
    X[rng.random(X.shape) < 0.1] = np.nan
    return X, signal.argsort().argsort() * n_classes // 700


def changes_along(predict, X, feature):
    """Between neighbours on a dense grid of the feature, for many rows."""
    grid = np.r_[-np.inf, np.linspace(-3, 3, 120), np.inf]
    rows = X[:50].repeat(len(grid), axis=0)
    rows[:, feature] = np.tile(grid, 50)
    return np.diff(predict(rows).reshape(50, len(grid), -1), axis=1)


def assert_rises(changes):
    assert changes.min() >= -1e-14
    assert changes.max() > 1e-4


VARIANTS = [
    {"n_estimators": 25, "max_leaf_nodes": 12},
    {
        "n_estimators": 25,
        "subsample": 0.6,
        "splitter": "random",
        "max_features": 2,
        "sample_weight": np.arange(700) % 5,
    },
    {"tuning": "quick", "max_bins": 16},
]


@pytest.mark.parametrize("variant", range(3))
def test_every_loss_is_monotone(every_loss, variant):
    X, y = make_table(variant, 2 if every_loss in CLASSIFICATION_LOSSES else 6)
    keywords = {"monotonic_cst": [1, -1, 0, 0], "categorical_features": [3], **VARIANTS[variant]}
    params = {"quantiles": [0.2, 0.3, 0.8]} if every_loss == "quantile" else None
    model = boostcore.train(X, suited(every_loss, y), every_loss, loss_params=params, **keywords)
    predict = model.predict if model.target.task == "regression" else model.predict_proba
    columns = slice(1, 2) if model.target.n_classes else slice(None)
    assert_rises(changes_along(predict, X, 0)[..., columns])
    assert_rises(-changes_along(predict, X, 1)[..., columns])
    assert changes_along(predict, X, 2).min() < 0 < changes_along(predict, X, 2).max()


@pytest.mark.parametrize("variant", range(3))
def test_the_probability_of_one_of_many_classes_is_monotone(classification_loss, variant):
    X, y = make_table(variant, 4)
    keywords = {
        "monotonic_cst": {0: {3: 1, 0: -1}, 1: {1: 1}},
        "categorical_features": [3],
        **VARIANTS[variant],
    }
    if classification_loss in ("samme", "samme-r", "gentleboost-c"):
        with pytest.raises(
            ValueError, match=f"{classification_loss}.*monotonic_cst|monotonic_cst.*{classification_loss}"
        ):
            boostcore.train(X, y, classification_loss, **keywords)
        return
    model = boostcore.train(X, y, classification_loss, **keywords)
    assert_rises(changes_along(model.predict_proba, X, 0)[..., 3])
    assert_rises(-changes_along(model.predict_proba, X, 0)[..., 0])
    assert changes_along(model.predict_proba, X, 1)[..., 1].min() >= -1e-14


def test_a_leaf_rule_in_other_units_is_not_held_back():
    X, y = make_table(0, 700)
    free, held = (
        np.abs(
            boostcore.train(X, 1e6 * y, "absolute-error", n_estimators=60, monotonic_cst=given).predict(X)
            - 1e6 * y
        ).mean()
        for given in (None, {2: 1})
    )
    assert free < held < 1.3 * free


def test_missing_values_may_lie_on_either_side():
    X, y = np.repeat([0, 1, np.nan], 20)[:, None], np.repeat([1.5, 2.5, -3.5], 20)
    assert_allclose(boostcore.train(X, y, monotonic_cst=[1], n_estimators=200).predict(X), y, atol=1e-4)


def test_one_of_several_targets():
    X, y = make_table(0, 700)
    Y = pd.DataFrame({"a": y + 0.5, "b": y + 0.5})
    changes = changes_along(boostcore.train(X, Y, monotonic_cst={0: {"b": 1}}, n_estimators=20).predict, X, 0)
    assert_rises(changes[..., 1])
    assert changes[..., 0].min() < 0


def combined_features(model):
    for tree in model.forest.trees(len(model.start)):
        paths = [frozenset()]
        for leaf, feature in tree.splits[["leaf", "feature"]].tolist():
            paths[leaf] |= {feature}
            paths.append(paths[leaf])
        yield from paths


@pytest.mark.parametrize("variant", range(3))
def test_every_loss_keeps_to_the_interactions(every_loss, variant):
    X, y = make_table(variant, 3)
    keywords = {"max_leaf_nodes": 8, "categorical_features": [3], **VARIANTS[variant]}
    model = boostcore.train(
        X, suited(every_loss, y), every_loss, interaction_cst=[{0, 3}, (0, 1)], **keywords
    )
    paths = set(combined_features(model))
    assert all(path <= {0, 3} or path <= {0, 1} or path == {2} for path in paths)
    assert max(map(len, paths)) == 2


@pytest.mark.parametrize(("name", "most"), [("no_interactions", 1), ("pairwise", 2)])
def test_the_named_interactions_are_their_lists(name, most):
    X, y = make_table(0, 3)
    named, listed = (
        boostcore.train(X, y, interaction_cst=given, n_estimators=9, max_features=2)
        for given in (name, list(itertools.combinations(range(4), most)))
    )
    assert max(map(len, combined_features(named))) == most
    assert_array_equal(named.forest.splits, listed.forest.splits)


def test_every_spelling_and_container_gives_one_model():
    X, y = make_table(0, 2)
    frame, quick = pd.DataFrame(X, columns=list("abcd")), {"n_estimators": 5}
    models = [
        boostcore.train(
            X, y, monotonic_cst=np.array([1, -1, 0, 0]), interaction_cst=np.array([[0, 1]]), **quick
        ),
        boostcore.train(
            frame, y, monotonic_cst={"b": {0: 1}, 0: 1}, interaction_cst=[["c", "d"]], n_jobs=3, **quick
        ),
        boostcore.train(
            scipy.sparse.csr_array(X), y, monotonic_cst=(1, -1, 0, 0), interaction_cst=[{2, 3}], **quick
        ),
        BoostClassifier(monotonic_cst={"a": 1, "b": -1}, interaction_cst=[["a", "b"]], **quick)
        .fit(frame, y)
        .model_,
    ]
    for model in models:
        assert_array_equal(model.predict_proba(X), models[0].predict_proba(X))
    assert_rises(changes_along(BoostRegressor(monotonic_cst={0: 1}).fit(X, y).predict, X, 0))


def test_continuing_inherits_the_constraints_and_refuses_new_ones(tmp_path, saved_bytes):
    X, y = make_table(0, 3)
    constraints = {"monotonic_cst": {0: {2: 1}}, "interaction_cst": [[0, 1]]}
    boostcore.train(X, y, n_estimators=3, **constraints).save(tmp_path / "first")
    first = boostcore.load(tmp_path / "first")
    continued = boostcore.train(X, y, init_model=first, n_estimators=3)
    assert saved_bytes(continued) == saved_bytes(boostcore.train(X, y, n_estimators=6, **constraints))
    with pytest.raises(ValueError, match="column 1, which init_model uses without it"):
        boostcore.train(X, y, init_model=first, monotonic_cst={1: {2: 1}})
    with pytest.raises(ValueError, match="a tree of init_model combines column"):
        boostcore.train(X, y, init_model=first, interaction_cst="no_interactions")


class OwnLink(type(boostcore.get_loss("robust-logit")), Loss):
    def probabilities(self, scores):
        return softmax(np.tanh(scores))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"monotonic_cst": {"agee": 1}}, "Did you mean 'age'"),
        ({"monotonic_cst": {"age": 2}}, "-1, 0 or 1"),
        ({"monotonic_cst": "age"}, "a dict by column"),
        ({"monotonic_cst": [1]}, "1 entries, but X has 2 columns"),
        ({"monotonic_cst": {"age": {"a": 1}, 0: {"a": 1}}}, "a column twice"),
        ({"monotonic_cst": {"age": 1}}, "must name the class"),
        ({"monotonic_cst": {"age": {"z": 1}}}, "'z', which is not one of the classes"),
        ({"monotonic_cst": {"age": {"a": 1, "b": 1}}}, "only one class can rise"),
        ({"monotonic_cst": {"town": {"a": 1}}}, "categories have no order"),
        ({"monotonic_cst": {"age": {"a": 1}}, "loss": OwnLink}, "link of its own"),
        ({"interaction_cst": ["age", "town"]}, "lists of columns"),
        ({"interaction_cst": [["age", 2]]}, "position from 0 to 1"),
        ({"interaction_cst": "pairs"}, "pairwise"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(keywords, message):
    frame = pd.DataFrame({"age": np.arange(60), "town": ["x", "y"] * 30})
    with pytest.raises((ValueError, TypeError), match=message):
        boostcore.train(frame, list("abc") * 20, **keywords)


def test_a_number_that_is_both_a_name_and_a_position_is_refused():
    X, y = make_table(0, 2)
    frame = pd.DataFrame(X, columns=[1, 2, 3, 4])
    for keywords in ({"monotonic_cst": {1: 1}}, {"interaction_cst": [[0, 1]]}):
        with pytest.raises(ValueError, match="Give the name as text: '1' or '2'"):
            boostcore.train(frame, y, **keywords)
    model = boostcore.train(frame, y, monotonic_cst={"1": 1, 4: 0}, n_estimators=5)
    assert_rises(changes_along(model.decision_function, X, 0))
