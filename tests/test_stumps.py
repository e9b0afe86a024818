import numpy as np
import oracle
import pandas as pd
import pytest
from scipy import sparse
from variants import make_data

from boostcore import StumpSearcher


def with_gaps(X):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(("method", "score"), [("gini", oracle.gini), ("least_error", oracle.class_error)])
def test_class_stumps_are_the_best_under_each_new_weighting(method, score, n_classes):
    X, y, _ = make_data(n_classes)
    X, rng = with_gaps(X), np.random.default_rng(1)
    searcher = StumpSearcher(X, min_samples_leaf=5)
    for kept_share in (1, 0.5, 1):
        w = rng.exponential(size=len(y)) * (rng.random(len(y)) < kept_share)
        stump, kept = getattr(searcher, method)(y, 1e9 * w), w > 0
        statistics = (w / w.sum())[kept, None] * np.eye(n_classes)[y[kept]]
        gain, goes_right = oracle.best_split(X[kept], statistics, score, 5)
        assert stump.gain == pytest.approx(gain)
        np.testing.assert_array_equal(stump.goes_right(X[kept]), goes_right)
        assert [stump.left, stump.right] == [
            statistics[side].sum(0).argmax() for side in (~goes_right, goes_right)
        ]
        assert stump.error == pytest.approx(np.average(stump.predict(X) != y, weights=w))
        x = X[:, stump.feature]
        described = np.where(np.isnan(x), not stump.missing_left, x > stump.threshold)
        np.testing.assert_array_equal(described, stump.goes_right(X))


@pytest.mark.parametrize("offset", [0, 1e9])
def test_least_squares_is_the_best(offset):
    X, _, w = make_data(2)
    y = X[:, 2] ** 3 + X[:, 1]
    stump = StumpSearcher(X).least_squares(y + offset, w)
    gain, goes_right = oracle.best_split(X, np.column_stack([w * y, w]) / len(y), oracle.squares())
    fitted = oracle.leaf_ratios(goes_right.astype(int), w * y, w)
    np.testing.assert_allclose(stump.predict(X) - offset, fitted, atol=1e-5)
    assert (stump.gain, stump.error) == pytest.approx((gain, np.mean(w * (y - fitted) ** 2)), rel=1e-5)


@pytest.mark.parametrize("labels", [(-1, 1), (1, -1)])
def test_a_two_class_error_stump_votes_both_ways(labels):
    searcher, y = StumpSearcher(np.arange(9)[:, None]), np.array(labels)[[0, 0, 0, 0, 0, 1, 1, 0, 0]]
    stump = searcher.least_error(y)
    assert (stump.left, stump.right, stump.threshold, stump.error) == (*labels, 4.5, pytest.approx(2 / 9))


def test_a_frame_gives_names_levels_and_labels():
    X = pd.DataFrame({"size": np.arange(90) % 7, "colour": ["red", "green", "blue"] * 30})
    y = np.where(X["colour"] == "green", "go", "stop")
    stump = StumpSearcher(X).gini(y)
    assert (stump.feature, stump.name, stump.threshold, stump.error) == (1, "colour", None, 0)
    assert set(stump.levels) == set(X["colour"][y == stump.right])
    np.testing.assert_array_equal(stump.predict(X[["colour", "size"]]), y)


def test_sparse_input_gives_the_dense_stump():
    X, y, w = make_data(3)
    X = np.where(X > 0.3, X, 0)
    dense, stored = StumpSearcher(X).gini(y, w), StumpSearcher(sparse.csr_array(X)).gini(y, w)
    assert (stored.feature, stored.threshold) == (dense.feature, dense.threshold)
    np.testing.assert_array_equal(stored.predict(sparse.csr_array(X)), dense.predict(X))


@pytest.mark.parametrize(("method", "constant"), [("gini", 1), ("least_error", 1), ("least_squares", 0.75)])
def test_with_nothing_to_split_on_the_stump_is_constant(method, constant):
    stump = getattr(StumpSearcher(np.ones((4, 2))), method)([0, 1, 1, 1])
    assert (stump.feature, stump.gain) == (None, 0)
    assert stump.predict([[5, 5]]).tolist() == [constant]


@pytest.mark.parametrize("weights", [[1, 1], [1, -1, 1], [0, 0, 0], [1, np.nan, 1]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="weight"):
        StumpSearcher([[1], [2], [3]]).gini([0, 1, 1], weights)
