"""Vector leaves against dense linear algebra, and their splits against the brute-force grower."""

import tracemalloc

import numpy as np
import oracle
import pytest
from plain_loss import Plain, variant, with_derivatives

import boostcore
from boostcore import PluginError
from boostcore.plugin import Step, Stop, VectorLeaves, softmax
from boostcore.testing import check_loss


def make_data(n_classes, n_rows):
    rng = np.random.default_rng(n_classes)
    X = rng.normal(size=(n_rows, 3))
    ranks = (X[:, 0] + 0.3 * rng.normal(size=n_rows)).argsort().argsort()
    return X, ranks * n_classes // n_rows, rng.uniform(0.2, 3, n_rows)


def vector_form(loss, **members):
    return type("Vector", (VectorLeaves, loss), members)


def one_round(X, y, is_coupled=True, **settings):
    """A round at random scores: the derivatives as (rows, classes), and what it made of them."""
    seen = []

    def round(self, fit):
        scores = np.random.default_rng(0).normal(size=fit.scores.shape)
        g, h, p = self.derivatives(fit.y, scores)
        fit.statistics = fit.statistics._replace(gradient=g, hessian=h, coupling=p if is_coupled else None)
        step = VectorLeaves.round(self, fit)
        weights = np.ones(fit.n_rows) * (1 if fit.sample_weight is None else fit.sample_weight)
        weights *= 1 if fit.in_sample is None else fit.in_sample
        leaves = step.trees.leaf_of_row(0).copy()
        seen.extend([g.T, p.T, weights, self.direction(fit), leaves, step.values[0]])
        return Stop("seen")

    boostcore.train(X, y, vector_form(Plain, round=round), n_estimators=1, max_leaf_nodes=5, **settings)
    return seen


@pytest.mark.parametrize("n_classes", [3, 4, 5, 11, 31, 32, 33, 40, 127, 300])
@pytest.mark.parametrize("case", ["plain", "weights", "subsample", "both", "no l2", "no coupling"])
def test_leaves_solve_the_newton_equations(n_classes, case):
    X, y, weights = make_data(n_classes, 601 + 10 * n_classes)
    l2 = 0.0 if case == "no l2" else 0.7
    g, p, weights, _, leaves, values = one_round(
        X,
        y,
        is_coupled=case != "no coupling",
        sample_weight=weights if case in ("weights", "both") else None,
        subsample=0.6 if case in ("subsample", "both") else 1.0,
        l2_regularization=l2,
    )
    assert leaves.max() == 4
    for leaf, step in enumerate(values):
        w = weights * (leaves == leaf)
        hessian = np.diag(w @ p) - (p.T * w) @ p + l2 * np.eye(n_classes)
        if case == "no coupling":
            hessian = np.diag(np.diag(hessian))
        # Without L2 a constant may be added to the step. The ones pick the solution that sums to zero.
        expected = np.linalg.solve(hessian + (l2 == 0), -w @ g)
        assert np.abs(step).max() < 2 * np.abs(expected).max()
        error = step - (l2 == 0) * step.mean() - expected
        assert np.linalg.norm(error) < (1e-6 if n_classes <= 32 else 2e-2) * np.linalg.norm(expected)
        assert np.linalg.norm(hessian @ error) < 2e-3 * np.linalg.norm(w @ g)


@pytest.mark.parametrize("n_classes", [3, 6, 41])
@pytest.mark.parametrize("is_coupled", [True, False])
def test_splits_are_the_best_along_the_direction(n_classes, is_coupled):
    X, y, weights = make_data(n_classes, 530)
    g, p, weights, v, leaves, _ = one_round(X, y, is_coupled, sample_weight=weights, min_samples_leaf=7)
    assert (v.sum(), v @ v, (v > 0).sum()) == pytest.approx((0, 1, n_classes // 2))
    curvature = p @ v**2 - (p @ v) ** 2 if is_coupled else (p * (1 - p)) @ v**2
    statistics = np.column_stack([g @ v, curvature]) * weights[:, None]
    np.testing.assert_array_equal(leaves, oracle.grow(X, statistics, oracle.squares(1.0), 5, 7))


def test_draws_depend_on_the_seed_and_the_round_alone(three_classes):
    def round(self, fit):
        step = Plain.round(self, fit)
        return Step(step.trees, step.values, {"draws": fit.draw(500)})

    X, y = three_classes
    first, fewer_rows, other_seed = (
        boostcore.train(X[:n], y[:n], variant(round=round), n_estimators=2, random_state=s).history["draws"]
        for n, s in ((400, 1), (100, 1), (400, 2))
    )
    np.testing.assert_array_equal(first, fewer_rows)
    assert len(np.unique([first, other_seed])) == 2000
    assert np.histogram(first, 4, (0, 1))[0] == pytest.approx([250] * 4, abs=50)


def test_two_classes_give_robust_logit():
    X, y, _ = make_data(2, 200)
    vector, plain = (boostcore.train(X, y, loss, n_estimators=5) for loss in ("vector-logit", "robust-logit"))
    np.testing.assert_array_equal(vector.raw_scores(X), plain.raw_scores(X))


def test_a_loss_from_two_methods_gets_a_vector_form(three_classes):
    X, y = three_classes
    mine, built_in = (boostcore.train(X, y, s, n_estimators=4) for s in (vector_form(Plain), "vector-logit"))
    assert mine.n_trees == 4
    np.testing.assert_allclose(mine.raw_scores(X), built_in.raw_scores(X), atol=1e-6)
    check_loss(vector_form(Plain))
    check_loss(vector_form(with_derivatives(lambda g, h, c: (g, h))))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda g, h, c: (g, None), "5 classes: the hessian is missing"),
        (lambda g, h, c: (g, h, 2 * c), r"coupling\[1\] is .* off by a factor of 4"),
    ],
)
def test_check_loss_checks_what_the_vector_round_needs(change, cause):
    with pytest.raises(AssertionError, match=cause):
        check_loss(vector_form(with_derivatives(change)), n_classes=[5])


def spoil(array, value):
    array[1, 7] = value
    return array


@pytest.mark.parametrize(
    ("change", "members", "cause"),
    [
        (lambda g, h, c: (g, h, c.T), {}, r"the coupling has shape \(400, 3\)"),
        (lambda g, h, c: (g, h, c[0]), {}, r"the coupling has shape \(400,\)"),
        (lambda g, h, c: (g, h, spoil(c, np.nan)), {}, "the .* is NaN at row 7"),
        (lambda g, h, c: (g, spoil(h, np.nan), c), {}, "the hessian is NaN at row 7"),
        (lambda g, h, c: (g, spoil(h, -1e-3), c), {}, "the hessian is negative at row 7"),
        (lambda g, h, c: (-g, h, c), {}, "the gradient has the wrong sign"),
        (lambda g, h, c: (g, 0 * h), {"l2_regularization": 0}, "the hessian is zero on every row"),
        (
            lambda *same: same,
            {"direction": lambda *_: [1, -1]},
            "a direction needs a number for each of the 3",
        ),
        (lambda *same: same, {"direction": lambda *_: [1, np.nan, 0]}, "the direction is NaN"),
    ],
)
def test_a_fault_is_named_with_its_plugin(three_classes, change, members, cause):
    with pytest.raises(PluginError, match=f"loss 'Vector' failed in round 1: {cause}"):
        boostcore.train(*three_classes, vector_form(with_derivatives(change), **members), n_estimators=2)


@pytest.mark.parametrize("n_classes", [4, 6, 8])
@pytest.mark.parametrize("seed", range(6))
def test_a_direction_that_sees_no_split_does_not_end_training(n_classes, seed):
    y = np.arange(600) % n_classes
    X = (y < 2)[:, None]
    model = boostcore.train(X, y, "vector-logit", n_estimators=60, random_state=seed)
    assert model.predict_proba(X[:1])[0, :2].sum() > 0.95


def test_separable_classes_without_l2_converge():
    y = np.arange(400) % 40
    model = boostcore.train(y[:, None], y, "vector-logit", n_estimators=150, l2_regularization=0)
    assert (model.predict(y[:, None]) == y).all()
    assert model.history["train_loss"][-1] < 1e-3


def test_memory_grows_with_the_classes_and_not_with_their_square():
    peaks = []
    for n_classes in (500, 2000):
        X, y, _ = make_data(n_classes, 4000)
        tracemalloc.start()
        model = boostcore.train(X, y, "vector-logit", n_estimators=2)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert model.n_trees == 2
        assert model.history["train_loss"][-1] < np.log(n_classes) - 0.1
    assert peaks[1] < 4.2 * peaks[0]


@pytest.mark.parametrize("n_classes", [5, 50])
def test_a_saved_model_predicts_and_continues_on_any_threads(n_classes, tmp_path, saved_bytes):
    X, y, _ = make_data(n_classes, 5000)
    whole = boostcore.train(X, y, "vector-logit", n_estimators=4, n_jobs=1)
    assert saved_bytes(whole) == saved_bytes(boostcore.train(X, y, "vector-logit", n_estimators=4, n_jobs=2))
    boostcore.train(X, y, "vector-logit", n_estimators=2).save(tmp_path / "half")
    continued = boostcore.train(X, y, init_model=boostcore.load(tmp_path / "half"), n_estimators=2)
    np.testing.assert_array_equal(continued.predict_proba(X), softmax(whole.raw_scores(X)).T)
