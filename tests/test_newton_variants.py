"""logitboost, gentleboost-c and squared-error against plain transcriptions of their algorithms."""

import numpy as np
import oracle
import pytest
from variants import make_data

import boostcore

LEAVES, MIN_ROWS, RATE = 4, 8, 0.4
SETTINGS = {"max_leaf_nodes": LEAVES, "min_samples_leaf": MIN_ROWS, "learning_rate": RATE, "n_estimators": 6}
SETTINGS |= {"l2_regularization": 0}  # as published


def least_squares_fit(X, z, w):
    leaves = oracle.grow(X, np.column_stack([w * z, w]), oracle.squares(), LEAVES, MIN_ROWS)
    return oracle.leaf_ratios(leaves, w * z, w)


def centred_round(X, z, w):
    K = z.shape[1]
    f = np.column_stack([least_squares_fit(X, z[:, k], w[:, k]) for k in range(K)])
    return RATE * (K - 1) / K * (f - f.mean(axis=1, keepdims=True))


@pytest.mark.parametrize("z_max", [4, 1.5, 0.5])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_logitboost_matches_its_transcription(n_classes, z_max):
    X, y, w = make_data(n_classes)
    r, F, n_clipped = np.eye(n_classes)[y], np.zeros((len(X), n_classes)), 0
    loss_params = {"init": "zero", "z_max": z_max}
    model = boostcore.train(X, y, "logitboost", sample_weight=w, loss_params=loss_params, **SETTINGS)
    for scores in model.staged_decision_function(X):
        p = oracle.softmax(F)
        z = (r - p) / (p * (1 - p))
        n_clipped += (np.abs(z) > z_max).sum()
        F += centred_round(X, z.clip(-z_max, z_max), w[:, None] * p * (1 - p))
        np.testing.assert_allclose(scores, F[:, 1] if n_classes == 2 else F, atol=1e-8)
    np.testing.assert_allclose(model.predict_proba(X), oracle.softmax(F), atol=1e-8)
    assert n_clipped


@pytest.mark.parametrize("T", [1, 0.7, 3])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_gentleboost_c_matches_its_transcription(n_classes, T):
    X, y, w = make_data(n_classes)
    r, F = np.eye(n_classes)[y], np.zeros((len(X), n_classes))
    loss_params = {"temperature": T, "max_step": None}
    model = boostcore.train(X, y, "gentleboost-c", sample_weight=w, loss_params=loss_params, **SETTINGS)

    def terms():
        return np.where(r, 1, np.exp((1 + F - (r * F).sum(axis=1, keepdims=True)) / T))

    for scores, reported in zip(model.staged_decision_function(X), model.history["train_loss"], strict=True):
        beta = terms() / terms().sum(axis=1, keepdims=True)
        F += centred_round(X, T * (r - beta) / (beta * (1 - beta)), w[:, None] * beta * (1 - beta))
        np.testing.assert_allclose(scores, F[:, 1] if n_classes == 2 else F, atol=1e-8)
        assert reported == pytest.approx(np.mean(w * T * np.log(terms().sum(axis=1))))
    assert model.n_rounds == 6


@pytest.mark.parametrize("T", [1, 0.5])
def test_gentleboost_c_recovers_the_true_probabilities(T):
    y = np.repeat([0, 1, 2], [70, 20, 10])
    model = boostcore.train(
        np.zeros((100, 1)), y, "gentleboost-c", loss_params={"temperature": T}, tuning="off"
    )
    np.testing.assert_allclose(model.predict_proba([[0]]), [[0.7, 0.2, 0.1]], atol=1e-5)


@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
def test_squared_error_matches_its_transcription_in_any_unit(unit):
    X, _, w = make_data(2)
    y = unit * (50 + 10 * np.sin(X[:, 0]) + X[:, 1] * X[:, 2])
    model = boostcore.train(X, y, "squared-error", sample_weight=w, **SETTINGS)
    F = np.full(len(y), np.average(y, weights=w))
    for predictions, reported in zip(model.staged_predict(X), model.history["train_loss"], strict=True):
        F += RATE * least_squares_fit(X, y - F, w)
        np.testing.assert_allclose(predictions, F, rtol=1e-9)
        assert reported == pytest.approx(np.mean(w * (y - F) ** 2) / 2, rel=1e-9, abs=0)
    assert model.n_rounds == 6


@pytest.mark.parametrize("value", [0, -1, np.nan, "1"])
@pytest.mark.parametrize(("loss", "name"), [("logitboost", "z_max"), ("gentleboost-c", "temperature")])
def test_a_bad_parameter_is_named(loss, name, value):
    X, y, _ = make_data(2)
    with pytest.raises((TypeError, ValueError), match=name):
        boostcore.train(X, y, loss, loss_params={name: value})
