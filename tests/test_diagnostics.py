import numpy as np
import pandas as pd
import pytest
from variants import make_data

import boostcore
from boostcore.diagnostics import chosen_features, margins, row_weights


@pytest.mark.parametrize("n_classes", [2, 4])
def test_margins_are_in_range_and_positive_where_right(classification_loss, n_classes):
    X, y, _ = make_data(n_classes)
    model = boostcore.train(X, y, classification_loss, n_estimators=10)
    found = margins(model, X, y)
    assert 0 < np.abs(found).max() <= 1
    scores, is_own = model.raw_scores(X).T, np.eye(n_classes, dtype=bool)[y]
    leads = scores[is_own] - np.where(is_own, -np.inf, scores).max(axis=1)
    np.testing.assert_allclose(found / found.max(), leads / leads.max())  # so nothing was clipped
    np.testing.assert_array_equal((found > 0)[found != 0], (model.predict(X) == y)[found != 0])
    assert np.isfinite(margins(model, X, y, n_rounds=0)).all()


@pytest.mark.parametrize("n_rounds", [1, 7, None])
def test_margins_of_the_voting_losses_are_shares_of_the_vote(n_rounds):
    X, y, _ = make_data(2)
    model = boostcore.train(X, y, "adaboost", n_estimators=20)
    expected = (2 * y - 1) * model.decision_function(X, n_rounds) / model.history["vote"][:n_rounds].sum()
    np.testing.assert_allclose(margins(model, X, y, n_rounds), expected)

    X, y, _ = make_data(4)
    model = boostcore.train(X, y, "samme", n_estimators=20)
    shares = model.decision_function(X, n_rounds) / model.history["vote"][:n_rounds].sum()
    is_own = np.eye(4, dtype=bool)[y]
    expected = shares[is_own] - np.where(is_own, 0, shares).max(axis=1)
    np.testing.assert_allclose(margins(model, X, y, n_rounds), expected, atol=1e-12)


def test_regression_has_row_weights_but_no_margins():
    X, _, y = make_data(2)
    model = boostcore.train(X, y, "squared-error", n_estimators=3)
    squares = (y - model.predict(X)) ** 2
    np.testing.assert_allclose(row_weights(model, X, y), squares / squares.sum())
    with pytest.raises(ValueError, match="regression"):
        margins(model, X, y)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3}])
@pytest.mark.parametrize(("loss", "n_classes"), [("adaboost", 2), ("samme", 4)])
def test_row_weights_are_those_of_the_next_round(loss, n_classes, class_weight):
    X, y, w = make_data(n_classes)
    short, longer = (
        boostcore.train(X, y, loss, sample_weight=w, class_weight=class_weight, n_estimators=n)
        for n in (9, 10)
    )
    last_says = (longer.raw_scores(X) - short.raw_scores(X)).argmax(axis=0)
    error = row_weights(short, X, y, w)[last_says != y].sum()
    assert error == pytest.approx(longer.history["weighted_error"][-1])


def test_a_tenth_of_the_labels_flipped_ends_with_about_two_fifths_of_the_weight():
    rng = np.random.default_rng(0)
    labels, is_flipped = rng.random(2000) < 0.5, rng.random(2000) < 0.1
    X, y = rng.normal(size=(2000, 20)) + labels[:, None], labels ^ is_flipped  # the classes barely overlap
    weights = row_weights(boostcore.train(X, y, "adaboost", n_estimators=400), X, y)
    assert 0.33 < weights[is_flipped].sum() < 0.47
    assert is_flipped[np.argsort(-weights)[:50]].mean() > 0.9


def test_chosen_features_come_in_order_of_first_use():
    X = np.random.default_rng(0).normal(size=(500, 3)) * [1, 0, 3]
    y = X.sum(axis=1) > 0
    assert chosen_features(boostcore.train(X, y, "adaboost")) == [2, 0]
    assert chosen_features(boostcore.train(pd.DataFrame(X, columns=list("abc")), y, "adaboost")) == ["c", "a"]
