"""The AdaBoosts against plain transcriptions of their algorithms, and against scikit-learn."""

import numpy as np
import oracle
import pytest
from sklearn.ensemble import AdaBoostClassifier
from variants import make_data

import boostcore

ROUNDS, MIN_ROWS = 6, 4


def fit(X, y, w, loss, n_leaves, rate, **loss_params):
    settings = {"max_leaf_nodes": n_leaves, "min_samples_leaf": MIN_ROWS, "learning_rate": rate}
    return boostcore.train(
        X, y, loss, sample_weight=w, n_estimators=ROUNDS, loss_params=loss_params, **settings
    )


def class_weights_in_leaf(X, r, w, n_leaves, score=oracle.gini):
    """For each row, its leaf's weight of every class."""
    leaves = oracle.grow(X, w[:, None] * r, score, n_leaves, MIN_ROWS)
    return (leaves[:, None] == leaves) @ (w[:, None] * r)


def least_error_stump(X, signs, w):
    masks = np.vstack([oracle.every_split(x) for x in X.T])
    stumps = 2 * masks[np.minimum(masks.sum(axis=1), (~masks).sum(axis=1)) >= MIN_ROWS] - 1
    stumps = np.vstack([stumps, -stumps])
    return stumps[np.argmin((stumps != signs) @ w)]


def two_class_step(loss, criterion, X, signs, w, n_leaves):
    """The unshrunk step and the weighted error, for weights that sum to 1."""
    score = oracle.class_error if criterion == "error" else oracle.gini
    negative, positive = class_weights_in_leaf(
        X, np.column_stack([signs < 0, signs > 0]), w, n_leaves, score
    ).T
    is_stump = criterion == "error" and n_leaves == 2
    h = least_error_stump(X, signs, w) if is_stump else np.sign(positive - negative)
    error, smoothing = w[h != signs].sum(), w.mean() / 2
    steps = {
        "adaboost": h * np.log((1 - error) / error) / 2,
        "real-adaboost": np.log((positive + smoothing) / (negative + smoothing)) / 2,
        "gentle-adaboost": (positive - negative) / (positive + negative),
    }
    return steps[loss], error


@pytest.mark.parametrize(("n_leaves", "rate"), [(2, 1), (4, 0.6)])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("loss", "criterion"),
    [("adaboost", "error"), ("adaboost", "gini"), ("real-adaboost", None), ("gentle-adaboost", None)],
)
def test_two_class_variants_match_their_transcription(loss, criterion, n_classes, n_leaves, rate):
    X, y, sample_weight = make_data(n_classes)
    model = fit(X, y, sample_weight, loss, n_leaves, rate, **({"criterion": criterion} if criterion else {}))
    history = {name: values.reshape(ROUNDS, -1) for name, values in model.history.items()}
    stages = np.array(list(model.staged_decision_function(X))).reshape(ROUNDS, len(X), -1)
    for column, k in enumerate([1] if n_classes == 2 else range(n_classes)):
        signs, w, F, bound = np.where(y == k, 1, -1), sample_weight / len(X), 0, 1
        for index in range(ROUNDS):
            step, error = two_class_step(loss, criterion, X, signs, w, n_leaves)
            F, w = F + rate * step, w * np.exp(-signs * rate * step)
            normaliser = w.sum()
            w, bound = w / normaliser, bound * normaliser
            np.testing.assert_allclose(stages[index, :, column], F, atol=1e-8)
            expected = {"weighted_error": error, "normaliser": normaliser, "error_bound": bound}
            expected |= {"vote": abs(rate * step[0])} if loss == "adaboost" else {}
            assert {name: history[name][index, column] for name in expected} == pytest.approx(expected)
    np.testing.assert_allclose(history["error_bound"].sum(axis=1), model.history["train_loss"])
    p = 1 / (1 + np.exp(-2 * stages[-1]))
    p = np.hstack([1 - p, p]) if n_classes == 2 else p / p.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict_proba(X), p, atol=1e-8)


@pytest.mark.parametrize(("n_leaves", "rate"), [(2, 1), (4, 0.6)])
@pytest.mark.parametrize("K", [2, 5])
@pytest.mark.parametrize("criterion", ["gini", "error"])
def test_samme_matches_its_transcription(criterion, K, n_leaves, rate):
    X, y, w = make_data(K)
    model = fit(X, y, w, "samme", n_leaves, rate, criterion=criterion)
    F, score = np.zeros((len(X), K)), oracle.gini if criterion == "gini" else oracle.class_error
    for index, scores in enumerate(model.staged_decision_function(X)):
        h = class_weights_in_leaf(X, np.eye(K)[y], w, n_leaves, score).argmax(axis=1)
        error = w[h != y].sum() / w.sum()
        vote = rate * (np.log((1 - error) / error) + np.log(K - 1))
        F, w = F + vote * np.eye(K)[h], w * np.exp(vote * (h != y))
        np.testing.assert_allclose(scores, (F[:, 1] - F[:, 0]) / 2 if K == 2 else F, atol=1e-8)
        assert model.history["weighted_error"][index] == pytest.approx(error)
        assert model.history["vote"][index] == pytest.approx(vote)
    np.testing.assert_allclose(model.predict_proba(X), oracle.softmax(F), atol=1e-8)
    assert model.n_rounds == ROUNDS


@pytest.mark.parametrize(("n_leaves", "rate"), [(2, 1), (4, 0.6)])
@pytest.mark.parametrize("K", [2, 5])
def test_samme_r_matches_its_transcription(K, n_leaves, rate):
    X, y, w = make_data(K)
    model = fit(X, y, w, "samme-r", n_leaves, rate)
    r, F = np.eye(K)[y], 0
    for scores in model.staged_decision_function(X):
        logs = np.log(class_weights_in_leaf(X, r, w, n_leaves) + w.mean() / 2)
        F = F + rate * (K - 1) * (logs - logs.mean(axis=1, keepdims=True))
        w = w * np.exp(-rate * (K - 1) / K * (np.where(r, 1, -1 / (K - 1)) * logs).sum(axis=1))
        np.testing.assert_allclose(scores, F[:, 1] if K == 2 else F, atol=1e-8)
    np.testing.assert_allclose(model.predict_proba(X), oracle.softmax(F / (K - 1)), atol=1e-8)
    assert model.n_rounds == ROUNDS


@pytest.mark.parametrize("n_classes", [2, 4])
def test_samme_agrees_with_scikit_learn_round_by_round(n_classes):
    X, y, w = make_data(n_classes, 400)
    X = X.astype(np.float32)  # as scikit-learn's trees read it
    ours = boostcore.train(X, y, "samme", sample_weight=w, n_estimators=40)
    theirs = AdaBoostClassifier(n_estimators=40, random_state=0).fit(X, y, w)
    np.testing.assert_allclose(ours.history["weighted_error"], theirs.estimator_errors_)
    np.testing.assert_allclose(ours.history["vote"], theirs.estimator_weights_)
    np.testing.assert_array_equal(list(ours.staged_predict(X)), list(theirs.staged_predict(X)))
