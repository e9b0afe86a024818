"""How the AdaBoosts stop, continue and keep their history."""

import dataclasses

import numpy as np
import pytest
from variants import make_data

import boostcore

ADABOOSTS = ["adaboost", "real-adaboost", "gentle-adaboost", "samme", "samme-r"]
LINE = np.arange(60.0)[:, None]
XOR = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (10, 1)), np.tile([0, 1, 1, 0], 10)


@pytest.mark.parametrize("subsample", [1, 0.5])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("loss", ADABOOSTS)
def test_the_normalisers_multiply_to_the_loss(loss, n_classes, subsample):
    X, y, w = make_data(n_classes)
    settings = {"sample_weight": w, "eval_set": (X, y, w), "subsample": subsample, "learning_rate": 0.8}
    history = boostcore.train(X, y, loss, n_estimators=30, **settings).history
    products = history["normaliser"].reshape(30, -1).cumprod(axis=0).sum(axis=1)
    np.testing.assert_allclose(products, history["train_loss"])
    np.testing.assert_allclose(history["eval_loss"], history["train_loss"])
    assert (history["normaliser"] < 1 + 1e-12).all()
    if n_classes == 2 or not loss.startswith("samme"):
        assert (history["eval_error"] <= history["error_bound"].reshape(30, -1).sum(axis=1)).all()


@pytest.mark.parametrize(("loss", "vote"), [("adaboost", np.log(119) / 2), ("samme", np.log(119))])
def test_a_perfect_tree_is_the_last(loss, vote):
    model = boostcore.train(LINE, LINE[:, 0] > 20, loss)
    assert model.history["vote"] == pytest.approx([vote])
    assert model.stop_reason == "a tree made no errors"


@pytest.mark.parametrize("loss", ["adaboost", "samme"])
@pytest.mark.parametrize("settings", [{"learning_rate": 5}, {"subsample": 0.05}])
def test_errors_on_light_or_unsampled_rows_still_count(loss, settings):
    X, y, _ = make_data(2)
    model = boostcore.train(X, y, loss, n_estimators=200, **settings)
    assert (model.history["weighted_error"] > 0).all()
    assert "no errors" not in model.stop_reason


@pytest.mark.parametrize("loss", ADABOOSTS)
def test_a_tree_at_chance_ends_training_unless_it_was_drawn_at_random(loss):
    X, y = XOR
    model = boostcore.train(X, y, loss)
    assert (model.n_rounds, model.stop_reason) == (0, "the best tree is no better than chance")
    X = np.column_stack([X, y])
    for seed in range(5):
        assert (boostcore.train(X, y, loss, max_features=1, random_state=seed).predict(X) == y).all()


def test_each_class_ends_by_itself_also_across_a_continuation():
    y = np.repeat([0, 1, 2], 20)  # a stump isolates either end, but not the middle
    model = boostcore.train(LINE, y, "adaboost", n_estimators=8)
    assert model.forest.round_sizes.tolist() == [3] + [1] * 7
    assert np.isnan(model.history["weighted_error"][1:, [0, 2]]).all()
    np.testing.assert_allclose(model.history["error_bound"].sum(axis=1), model.history["train_loss"])
    first = boostcore.train(LINE, y, "adaboost", n_estimators=3)
    np.testing.assert_equal(boostcore.train(LINE, y, init_model=first, n_estimators=5).history, model.history)


@pytest.mark.parametrize("n_rounds", [1, 3])
def test_a_model_without_state_continues_exactly(n_rounds):
    """As one from a file of format 1 does."""
    y = np.repeat([0, 1, 2], 20)
    whole = boostcore.train(LINE, y, "adaboost", n_estimators=8)
    first = dataclasses.replace(whole.truncated(n_rounds), state=None)
    continued = boostcore.train(LINE, y, init_model=first, n_estimators=8 - n_rounds)
    np.testing.assert_equal(continued.history, whole.history)


def test_a_finished_class_trains_again_on_other_rows():
    first, y = boostcore.train(LINE, LINE[:, 0] > 20, "adaboost"), LINE[:, 0] > 40
    assert (boostcore.train(LINE, y, init_model=first).predict(LINE) == y).all()


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("loss", ADABOOSTS[:3])
def test_separable_data_is_fitted_and_training_ends(loss, n_classes):
    y = np.repeat(np.arange(6) % n_classes, 10)
    model = boostcore.train(LINE, y, loss, n_estimators=5000, max_leaf_nodes=3)
    assert model.n_rounds < 5000
    assert "converged" in model.stop_reason
    assert (model.predict_proba(LINE)[np.arange(60), y] > 0.99).all()


@pytest.mark.parametrize(("loss", "n_rounds"), [("samme", 1500), ("samme-r", 1000)])
def test_the_weights_stay_useful_after_the_loss_underflows(loss, n_rounds):
    X, y, _ = make_data(8)
    model = boostcore.train(X, y, loss, n_estimators=n_rounds, max_leaf_nodes=30)
    assert model.history["train_loss"][-1] < 1e-300
    assert model.n_rounds == n_rounds
    assert model.history["weighted_error"][-100:].std() > 1e-3
    assert boostcore.diagnostics.row_weights(model, X, y).max() > 2 / len(y)


def test_samme_r_repeats_a_perfect_tree_until_it_is_certain():
    y = np.repeat([0, 1, 2], 20)
    model = boostcore.train(LINE, y, "samme-r", max_leaf_nodes=3, learning_rate=0.5)
    assert model.stop_reason == "a tree made no errors"
    np.testing.assert_allclose(model.predict_proba(LINE), np.eye(3)[y], atol=1e-12)


@pytest.mark.parametrize("loss", ["adaboost", "samme"])
def test_a_bad_criterion_is_named(loss):
    with pytest.raises(ValueError, match="criterion"):
        boostcore.train(*XOR, loss, loss_params={"criterion": "entropy"})
