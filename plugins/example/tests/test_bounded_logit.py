import numpy as np
import pytest

import boostcore
from boostcore.testing import check_loss

NAMES = ["bounded-logit", "abc-bounded-logit"]


def sectors(rng, n_rows, n_classes):
    X = rng.normal(size=(n_rows, 5))
    return X, (np.arctan2(X[:, 0], X[:, 1]) / (2 * np.pi) % 1 * n_classes).astype(int)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("q", [0.1, 0.7, 1])
def test_keeps_the_contract(name, q):
    check_loss(boostcore.get_loss(name, q=q))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_resists_wrong_labels(name, n_classes):
    rng = np.random.default_rng(0)
    (X, y), (X_test, y_test) = sectors(rng, 2000, n_classes), sectors(rng, 4000, n_classes)
    is_flipped = rng.random(len(y)) < 0.2
    noisy = (y + is_flipped * rng.integers(1, n_classes, len(y))) % n_classes
    bounded, plain = (boostcore.train(X, noisy, loss, n_estimators=200) for loss in (name, "robust-logit"))

    def error(model):
        return np.mean(model.predict(X_test) != y_test)

    def wrong_labels_learnt(model):
        return np.mean((model.predict(X) == noisy)[is_flipped])

    assert error(bounded) < 0.75 * error(plain)
    assert wrong_labels_learnt(bounded) < 0.5 * wrong_labels_learnt(plain)


def test_the_abc_form_grows_one_tree_fewer_each_round():
    X, y = sectors(np.random.default_rng(0), 300, 4)
    model = boostcore.train(X, y, "abc-bounded-logit", n_estimators=5, loss_params={"search": "all"})
    assert model.n_trees == 5 * 3
    assert set(model.history["base_class"]) <= {0, 1, 2, 3}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("q", [0, 1.5, "high"])
def test_a_bad_q_is_refused(name, q):
    with pytest.raises(ValueError, match="q must be"):
        boostcore.get_loss(name, q=q)
