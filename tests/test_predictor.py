"""The compiled predictor against a plain replay of the splits."""

import pickle

import numpy as np
import pytest
import scipy.sparse

import boostcore


def replay(model, X):
    leaves, scores = [], np.tile(model.start, (len(X), 1))
    for tree in model.forest.trees(len(model.start)):
        leaf = np.zeros(len(X), int)
        for index, split in enumerate(tree.splits):
            x = X[:, split["feature"]]
            right = np.isin(x, tree.levels[index]) if split["is_categorical"] else x > split["threshold"]
            right |= np.isnan(x) & (split["missing_left"] == 0)
            leaf[(leaf == split["leaf"]) & right] = index + 1
        leaves.append(leaf)
        scores += tree.values[leaf]
    return np.transpose(leaves), scores.T


@pytest.mark.filterwarnings("ignore:column 3 holds levels")
@pytest.mark.parametrize("n_rows", [1, 2, 5, 17, 128, 700])
def test_leaves_and_scores_match_a_plain_replay(any_loss, n_rows):
    rng = np.random.default_rng(n_rows)
    X = np.column_stack([rng.normal(size=(1500, 3)).round(1), rng.integers(0, 90, 1500)])
    y = (X[:, 0] + X[:, 1] + X[:, 3]).round() % 3
    X[rng.random(X.shape) < 0.05] = np.nan
    model = boostcore.train(X, y, any_loss, n_estimators=6, max_leaf_nodes=9, categorical_features=[3])
    thresholds = np.r_[model.forest.splits["threshold"], -np.inf, np.inf, np.nan]
    queries = np.column_stack([rng.choice(thresholds, (n_rows, 3)), rng.integers(0, 100, n_rows)])
    leaves, scores = replay(model, model.schema.encode(queries))
    np.testing.assert_array_equal(model.apply(queries), leaves)
    np.testing.assert_array_equal(model.raw_scores(queries), scores)


@pytest.mark.parametrize("n_rows", [1, 3, 257])
@pytest.mark.parametrize("loss", ["robust-logit", "abc-logit", "samme-r"])
def test_a_few_rows_descend_large_trees_to_the_same_leaves(loss, n_rows):
    rng = np.random.default_rng(n_rows)
    X = np.column_stack([rng.normal(size=(3000, 3)).round(1), rng.integers(0, 90, 3000)])
    X[rng.random(X.shape) < 0.05] = np.nan
    y, keywords = rng.integers(0, 3, 3000), {"categorical_features": [3]}
    model = None
    for min_rows in (1, 2000, 2):  # 2,000 allows no split
        keywords |= {"min_samples_leaf": min_rows, "init_model": model}
        model = boostcore.train(X, y, loss, n_estimators=3, max_leaf_nodes=200, subsample=0.9, **keywords)
    assert {1, 200} <= set(model.forest.shapes["n_leaves"])
    for start in range(0, 600, 20):
        queries = X[start : start + n_rows]
        leaves, scores = replay(model, model.schema.encode(queries))
        np.testing.assert_array_equal(model.apply(queries), leaves)
        np.testing.assert_array_equal(model.raw_scores(queries), scores)
    np.testing.assert_array_equal(
        [*model.staged_decision_function(queries)][-1], model.decision_function(queries)
    )


@pytest.mark.parametrize("n_leaves", [255, 256, 257, 258, 1500])
@pytest.mark.parametrize("categorical", [[], [3]])
def test_rows_descend_below_the_replayed_splits_to_the_same_leaves(n_leaves, categorical):
    rng = np.random.default_rng(n_leaves)
    X = np.column_stack([rng.normal(size=(6000, 2)), rng.standard_cauchy(6000), rng.integers(0, 90, 6000)])
    y = rng.normal(size=6000) + X[:, 3] % 3
    X[rng.random(X.shape) < 0.05] = np.nan
    keywords = {"max_leaf_nodes": n_leaves, "min_samples_leaf": 1, "categorical_features": categorical}
    model = boostcore.train(X, y, "squared-error", n_estimators=3, **keywords)
    assert set(model.forest.shapes["n_leaves"]) == {n_leaves}
    leaves, scores = replay(model, model.schema.encode(X[:1100]))
    for n_rows in (1, 100, 129, 256, 257, 511, 512, 513, 1100):
        np.testing.assert_array_equal(model.apply(X[:n_rows]), leaves[:n_rows])
        np.testing.assert_array_equal(model.raw_scores(X[:n_rows]), scores[:, :n_rows])
    np.testing.assert_array_equal([*model.staged_predict(X[:1100])][-1], scores[0])


@pytest.mark.parametrize("n_classes", [3, 4, 5, 9])
def test_vector_leaves_are_added_in_the_order_of_the_trees(n_classes):
    rng = np.random.default_rng(n_classes)
    X, y = rng.normal(size=(600, 3)), rng.integers(0, n_classes, 600)
    model = boostcore.train(X, y, "vector-logit", n_estimators=35, max_leaf_nodes=7)
    scores = replay(model, X)[1]
    for n_rows in (1, 2, 7, 599):
        assert model.raw_scores(X[:n_rows]).tobytes() == scores[:, :n_rows].tobytes()


@pytest.mark.parametrize(
    "thresholds",
    [
        [0.0],
        [0.0, 5e-324],
        [-1.7e308, *range(40), 1.7e308],
        [-np.inf, *range(40), np.inf],
        np.geomspace(1e-300, 1e300, 100),
        1 + np.arange(64) * 2.0**-52,
        np.arange(63),
    ],
)
def test_values_beside_any_thresholds_are_ranked_exactly(thresholds):
    rng = np.random.default_rng(0)
    model = boostcore.train(
        rng.normal(size=(300, 1)), rng.normal(size=300), n_estimators=200, max_leaf_nodes=2
    )
    splits = model.forest.splits.copy()
    splits["threshold"], splits["missing_left"] = np.resize(thresholds, 200), rng.integers(0, 2, 200)
    model.forest = type(model.forest)(**vars(model.forest) | {"splits": splits})
    at = splits["threshold"]
    X = np.r_[np.nan, np.inf, -np.inf, at, np.nextafter(at, np.inf), np.nextafter(at, -np.inf)][:, None]
    for n_rows in (1, 3, len(X)):
        np.testing.assert_array_equal(model.apply(X[:n_rows]), replay(model, X[:n_rows])[0])


@pytest.mark.parametrize("n_rows", [1, 300])
def test_sparse_rows_predict_as_dense_ones(three_classes, n_rows):
    X, y = three_classes
    X[np.abs(X) < 0.7], X[::9, 0] = 0, np.nan
    model = boostcore.train(X, y, n_estimators=10)
    np.testing.assert_array_equal(model.apply(scipy.sparse.csc_array(X[:n_rows])), model.apply(X[:n_rows]))


def test_a_feature_may_have_more_thresholds_than_sixteen_bits_can_rank():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(150_000, 1)), rng.integers(0, 2, 150_000)
    keywords = {"max_leaf_nodes": 2000, "min_samples_leaf": 1, "splitter": "random", "max_bins": 4096}
    model = boostcore.train(X[:9000], y[:9000], "mart", n_estimators=60, **keywords)
    splits = model.forest.splits.copy()
    splits["threshold"] = X[: len(splits), 0]
    model.forest = type(model.forest)(**vars(model.forest) | {"splits": splits})
    assert len(splits) > 2**16
    np.testing.assert_array_equal(model.apply(X[:40]), replay(model, X[:40])[0])
    np.testing.assert_array_equal(model.apply(X[:300])[:40], model.apply(X[:40]))


@pytest.mark.parametrize("n_leaves", [2, 20, 300])
@pytest.mark.parametrize("categorical", [[], [3]])
def test_batches_of_every_size_match_a_plain_replay(n_leaves, categorical):
    rng = np.random.default_rng(n_leaves)
    X = np.column_stack([rng.normal(size=(2000, 3)), rng.integers(0, 20, 2000)])
    y = rng.normal(size=2000) + X[:, 3] % 3
    X[rng.random(X.shape) < 0.05] = np.nan
    keywords = {"max_leaf_nodes": n_leaves, "min_samples_leaf": 1, "categorical_features": categorical}
    model = boostcore.train(X, y, "squared-error", n_estimators=40, **keywords)
    leaves, scores = replay(model, model.schema.encode(X[:600]))
    for n_rows in (*range(1, 135), 300, 513, 600):
        np.testing.assert_array_equal(model.apply(X[:n_rows]), leaves[:n_rows])
        np.testing.assert_array_equal(model.raw_scores(X[:n_rows]), scores[:, :n_rows])


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("scale", [1, 0.83])
def test_probabilities_have_the_bits_of_the_link(n_classes, scale):
    rng = np.random.default_rng(n_classes)
    X, y = rng.normal(size=(1300, 3)), rng.integers(0, n_classes, 1300)
    model = boostcore.train(X, y, "robust-logit", n_estimators=5)
    model.link = type(model.link)("softmax", scale)
    expected = model.link(model.raw_scores(X)).T
    for n_rows in (1, 7, 1300):
        assert model.predict_proba(X[:n_rows]).tobytes() == expected[:n_rows].tobytes()


def test_calls_that_stop_at_different_rounds_match_the_stages(three_classes):
    X, y = three_classes
    X[np.abs(X) < 0.7] = 0
    model = boostcore.train(X, y, n_estimators=5)
    stages = list(model.staged_predict_proba(scipy.sparse.csr_array(np.tile(X, (3, 1)))))
    for n_rounds in (2, 2, 4, 2, 5):
        np.testing.assert_array_equal(model.predict_proba(X, n_rounds), stages[n_rounds - 1][-len(X) :])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X, 2), stages[1][: len(X)])
