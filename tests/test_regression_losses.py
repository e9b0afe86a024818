"""The losses for values and labels against plain transcriptions, and their compiled leaf rules."""

import numpy as np
import oracle
import pytest
from boostcore_losses.squared_error import SquaredError
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn import metrics

import boostcore
from boostcore._base.threads import Threads
from boostcore._core import centres

LEAVES, MIN_ROWS, RATE, ROUNDS, N_ROWS = 4, 8, 0.4, 5, 160
SETTINGS = {
    "max_leaf_nodes": LEAVES,
    "min_samples_leaf": MIN_ROWS,
    "learning_rate": RATE,
    "n_estimators": ROUNDS,
}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(N_ROWS, 3)), rng.uniform(0.5, 2, N_ROWS)
    return X, X[:, 0] / 2 + (X[:, 1] > 0), weights / weights.mean(), rng.normal(size=N_ROWS) / 3, rng


def quantile(values, weights, level):
    order = np.argsort(values)
    return values[order][np.searchsorted(np.cumsum(weights[order]), level * weights.sum())]


def boost(X, weights, scores, l2, derivatives, best_step):
    """`best_step(rows, scores)` is the constant that lowers the loss of those rows most."""
    for _ in range(ROUNDS):
        statistics = np.column_stack(np.broadcast_arrays(*derivatives(scores))) * weights[:, None]
        leaves = oracle.grow(X, statistics, oracle.squares(l2), LEAVES, MIN_ROWS)
        scores = (
            scores + RATE * np.array([best_step(leaves == leaf, scores) for leaf in range(LEAVES)])[leaves]
        )
    return scores


def train(table, y, loss, l2, **loss_params):
    X, _, weights, offset, _ = table
    keywords = {
        "sample_weight": weights,
        "offset": offset,
        "l2_regularization": l2,
        "loss_params": loss_params,
    }
    model = boostcore.train(X, y, loss, **keywords, **SETTINGS)
    return model, model.predict(X, offset=offset)


@pytest.mark.parametrize("l2", [0, 2])
@pytest.mark.parametrize("levels", [None, [0.8], [0.1, 0.5, 0.9]])
def test_quantiles_and_the_absolute_error(table, levels, l2):
    X, signal, w, offset, rng = table
    y = signal + offset + rng.standard_t(2, N_ROWS)

    def transcribe(level):
        return boost(
            X,
            w,
            offset + quantile(y - offset, w, level),
            l2,
            lambda F: ((1 - level) * (y < F) - level * (y > F), 1),
            lambda rows, F: quantile((y - F)[rows], w[rows], level),
        )

    expected = np.sort([transcribe(level) for level in levels or [0.5]], axis=0)
    loss, params = ("quantile", {"quantiles": levels}) if levels else ("absolute-error", {})
    assert_allclose(train(table, y, loss, l2, **params)[1], expected.T.squeeze(), atol=1e-9, strict=True)


@pytest.mark.parametrize("l2", [0, 2])
@pytest.mark.parametrize("delta", [None, 0.3])
def test_huber(table, delta, l2):
    X, signal, w, offset, rng = table
    y = signal + offset + rng.standard_t(2, N_ROWS)
    start = offset + quantile(y - offset, w, 0.5)
    d = delta or quantile(np.abs(y - start), w, 0.5)

    def best_step(rows, F):
        return brentq(lambda c: w[rows] @ np.clip((y - F)[rows] - c, -d, d) - l2 * c, -99, 99, xtol=1e-13)

    expected = boost(X, w, start, l2, lambda F: (np.clip(F - y, -d, d), 1), best_step)
    model, found = train(table, y, "huber", l2, delta=delta)
    assert_allclose(found, expected, atol=1e-8)
    size = np.abs(y - expected)
    losses = np.where(size <= d, size**2 / 2, d * (size - d / 2))
    assert model.history["train_loss"][-1] == pytest.approx(np.average(losses, weights=w))


@pytest.mark.parametrize("l2", [0, 2])
@pytest.mark.parametrize(("loss", "p"), [("poisson", 1), ("tweedie", 1.3), ("gamma", 2)])
def test_the_log_link_losses(table, loss, p, l2):
    X, signal, w, offset, rng = table
    counts = rng.poisson(np.exp(signal + offset + 1))
    y = {1: counts, 1.3: rng.gamma(counts), 2: rng.gamma(2, np.exp(signal + offset))}[p]

    def best_step(rows, F, l2=l2):
        mu = np.exp(F[rows])
        return np.log((w[rows] @ (y[rows] * mu ** (1 - p)) + l2) / (w[rows] @ mu ** (2 - p) + l2))

    def derivatives(F):
        return (np.exp(F) - y) * np.exp((1 - p) * F), np.exp((2 - p) * F)

    expected = np.exp(boost(X, w, offset + best_step(slice(None), offset, 0), l2, derivatives, best_step))
    model, found = train(table, y, loss, l2, max_step=None, **({"power": p} if loss == "tweedie" else {}))
    assert_allclose(found, expected, rtol=1e-9)
    deviance = metrics.mean_tweedie_deviance(y, expected, sample_weight=w, power=p)
    assert model.history["train_loss"][-1] == pytest.approx(deviance / 2)


@pytest.mark.parametrize("n_labels", [1, 2, 3])
def test_multilabel(table, n_labels):
    X, signal, w, _, rng = table
    Y = signal[:, None] + rng.logistic(size=(N_ROWS, n_labels)) > np.arange(n_labels)

    def transcribe(y):
        def derivatives(F):
            return expit(F) - y, expit(F) * expit(-F)

        def newton(rows, F):
            gradient, hessian = (w[rows] @ values[rows] for values in derivatives(F))
            return -gradient / (hessian + 1)

        return expit(boost(X, w, np.full(N_ROWS, logit(np.average(y, weights=w))), 1, derivatives, newton))

    expected = np.column_stack([transcribe(y) for y in Y.T])
    model = boostcore.train(X, Y, "multilabel", sample_weight=w, **SETTINGS)
    assert_allclose(model.predict_proba(X), expected, rtol=1e-9, strict=True)
    assert_array_equal(model.predict(X), (expected > 0.5).astype(int), strict=True)


@pytest.mark.parametrize("n_targets", [2, 3])
def test_several_targets_get_the_models_that_each_would_alone(table, n_targets):
    X, signal, w, _, rng = table
    Y = (signal[:, None] + rng.normal(size=(N_ROWS, n_targets))) * 100.0 ** np.arange(n_targets)
    alone = [boostcore.train(X, y, sample_weight=w, **SETTINGS).predict(X) for y in Y.T]
    assert_array_equal(boostcore.train(X, Y, sample_weight=w, **SETTINGS).predict(X), np.column_stack(alone))


@pytest.mark.parametrize(
    ("loss", "bad", "message"),
    [
        ("poisson", -1, "at least 0"),
        ("tweedie", -0.5, "at least 0"),
        ("gamma", 0, "above 0"),
        ("multilabel", 2, "0 or 1"),
    ],
)
def test_a_target_out_of_range_is_refused_by_its_row(table, loss, bad, message):
    X, y, weights = table[0], np.ones(N_ROWS), np.arange(N_ROWS) % 4
    y[37] = bad
    for keywords in ({}, {"sample_weight": weights}, {"validation_fraction": 0.9}):
        with pytest.raises(ValueError, match=f"{message}.* row 37 has {bad}"):
            boostcore.train(X, y, loss, **keywords)
    with pytest.raises(ValueError, match=f"in eval_set: .*{message}.* row 37 "):
        boostcore.train(X, np.ones(N_ROWS), loss, eval_set=(X, y, weights))


@pytest.mark.parametrize(
    ("loss", "params"),
    [
        ("quantile", {"quantiles": [[0.1, 0.9]]}),
        *(("quantile", {"quantiles": q}) for q in (0, 1, [], [0.9, 0.1], [0.5, 0.5], "median", [np.nan])),
        *(("tweedie", {"power": p}) for p in (1, 2, "1.5")),
        ("huber", {"delta": 0}),
    ],
    ids=str,
)
def test_bad_parameters_are_named(table, loss, params):
    with pytest.raises(ValueError, match=next(iter(params))):
        boostcore.train(table[0], np.ones(N_ROWS), loss, loss_params=params)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
@pytest.mark.parametrize("loss", ["absolute-error", "huber", "quantile", "gamma"])
def test_the_targets_units_do_not_matter(table, loss, scale):
    X, signal, w, _, rng = table
    y = rng.gamma(2, np.exp(signal))
    plain, scaled = (
        boostcore.train(X, y * s, loss, sample_weight=w, **SETTINGS).predict(X) for s in (1, scale)
    )
    assert_allclose(scaled / scale, plain, rtol=1e-8)


@pytest.mark.parametrize("loss", ["poisson", "tweedie", "huber", "quantile", "multilabel"])
def test_targets_that_are_all_zero(table, loss):
    assert np.abs(boostcore.train(table[0], np.zeros(N_ROWS), loss).predict(table[0])).max() < 1e-8


@pytest.mark.parametrize("seed", range(40))
def test_the_compiled_leaf_rules(seed):
    """Ties, rows of no weight, empty leaves, and enough rows for several threads."""
    rng = np.random.default_rng(seed)
    n_rows, n_leaves, level = (
        rng.choice([1, 2, 9, 400, 30_000]),
        rng.integers(1, 9),
        rng.choice([0.5, 0.25, 0.9]),
    )
    values = rng.standard_t(2, n_rows).round(rng.choice([0, 9]))
    repeats = rng.integers(0, 4, n_rows) if seed % 2 else np.ones(n_rows, int)
    weights, leaves = repeats / 3 if seed % 2 else None, rng.integers(0, n_leaves, n_rows).astype(np.uint16)
    quantiles, means = np.empty((2, n_leaves))
    with Threads(3) as team:
        centres.find_quantiles(team, leaves, weights, values, level, quantiles)
        centres.find_clipped_means(team, leaves, weights, values, 0.2, seed % 3, means)
    for leaf in range(n_leaves):
        own = np.repeat(values, repeats * (leaves == leaf))
        assert quantiles[leaf] == pytest.approx(
            np.quantile(own, level, method="averaged_inverted_cdf") if len(own) else 0
        )
        pull = np.clip(own - means[leaf], -0.2, 0.2).sum() / (3 if seed % 2 else 1)
        assert pull == pytest.approx(seed % 3 * means[leaf], abs=1e-9 * (1 + len(own)))


def test_leaf_rules_see_only_the_sampled_rows(table):
    class Watched(type(boostcore.get_loss("absolute-error"))):
        def leaf_values(self, fit, trees):
            values, leaves = super().leaf_values(fit, trees), trees.leaf_of_row(0)
            for leaf in range(trees.n_leaves[0]):
                assert values[0, leaf] == pytest.approx(
                    np.median((fit.y - fit.scores[0])[fit.in_sample & (leaves == leaf)])
                )
            return values

    assert boostcore.train(table[0], table[1], Watched, subsample=0.5, **SETTINGS).n_rounds == ROUNDS


def test_tuned_quantiles_cover_new_rows_and_never_cross(brief_tuning):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(24_000, 6))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(size=len(X)) * np.exp(X[:, 3] / 2) / 3
    model = boostcore.train(X[:4000], y[:4000], "quantile", loss_params={"quantiles": [0.1, 0.5, 0.9]})
    predicted = model.predict(X[4000:])
    assert (np.diff(predicted) >= 0).all()
    levels = np.array([0.1, 0.5, 0.9])
    standard_errors = np.sqrt(levels * (1 - levels) / model.tuning.n_held_out)
    assert (np.abs((y[4000:, None] <= predicted).mean(axis=0) - levels) < 2.5 * standard_errors).all()
    assert len(model.tuning.shift) == 3


def rare_claims(n_rows):
    rng = np.random.default_rng(0)
    X, offset = rng.normal(size=(n_rows, 3)), np.log(rng.uniform(0.2, 1, n_rows))
    counts = rng.poisson(0.05 * np.exp(X[:, 0] + offset))
    return X, rng.gamma(counts), offset, rng.uniform(0.5, 2, n_rows)


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_targets_in_small_units_are_learned(loss):
    X, y, *_ = rare_claims(1000)
    small, tiny = (boostcore.train(X, y * s, loss, **SETTINGS).predict(X) / s for s in (1e-2, 1e-12))
    assert_allclose(tiny, small, rtol=1e-6)
    assert np.corrcoef(np.log(tiny), X[:, 0])[0, 1] > 0.4


@pytest.mark.parametrize("loss", ["poisson", "tweedie", "gamma"])
def test_tuned_amounts_add_up_to_the_targets(loss, brief_tuning):
    X, y, offset, w = rare_claims(2000)
    y += 0.01 * (loss == "gamma")
    model = boostcore.train(X, y, loss, offset=offset, sample_weight=w)
    assert w @ model.predict(X, offset=offset) == pytest.approx(w @ y)
    again = boostcore.train(X, y, loss, offset=offset, sample_weight=w, **model.tuning.chosen)
    assert_allclose(again.start + model.tuning.shift, model.start)
    assert boostcore.train(X, y, loss, eval_metric="mae").tuning.shift == []


@pytest.mark.parametrize("loss", ["poisson", "multilabel"])
def test_rare_events_are_all_held_out_in_turn(loss, brief_tuning):
    X, y, *_ = rare_claims(1000)
    assert boostcore.train(X, y > 0, loss).tuning.n_held_out == len(X)
    assert boostcore.train(X, np.arange(len(X)) % 2, loss).tuning.n_held_out < len(X) / 2


def test_a_few_zeros_are_no_rare_event(table, brief_tuning):
    X, signal, *_ = table
    assert boostcore.train(X, np.exp(signal) * (np.arange(N_ROWS) > 0), "tweedie").tuning.trials


def test_tuning_gives_targets_of_any_units_the_same_say(brief_tuning):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    Y = np.column_stack([rng.normal(size=2000), np.sin(2 * X[:, 0]) + X[:, 1], np.full(2000, 0.1)])
    plain, unlike = (boostcore.train(X, Y * [s, 1, 1]).predict(X)[:, 1] for s in (1, 2.0**20))
    assert_allclose(unlike, plain)


def test_a_subclass_of_squared_error_may_both_override_derivatives_and_wrap_statistics():
    class Doubled(SquaredError):
        def derivatives(self, y, scores):
            return scores - y, np.full(scores.shape, 2.0)

    class Wrapped(Doubled):
        def statistics(self, fit, scores):
            return super().statistics(fit, scores)

    X = np.random.default_rng(0).normal(size=(100, 2))
    plain, doubled, wrapped = (
        boostcore.train(X, X[:, 0], loss(), n_estimators=3).predict(X)
        for loss in (SquaredError, Doubled, Wrapped)
    )
    np.testing.assert_array_equal(wrapped, doubled)
    assert not np.allclose(wrapped, plain)
