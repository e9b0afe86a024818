"""mart, robust-logit and their abc forms against a plain transcription of Li's algorithms."""

import numpy as np
import oracle
import pytest

import boostcore

LEAVES, MIN_ROWS, RATE, ROUNDS = 5, 6, 0.3, 6


def make_data(n_classes):
    rng = np.random.default_rng(n_classes)
    X = rng.normal(size=(150, 4))
    y = (X @ rng.normal(size=(4, n_classes)) + rng.gumbel(size=(150, n_classes))).argmax(axis=1)
    weights = rng.uniform(0.5, 2, 150)
    return X, y, weights / weights.mean()


def newton_tree(X, g, h, w, by_hessian, factor):
    statistics = np.column_stack([w * g, w * h if by_hessian else w])
    leaves = oracle.grow(X, statistics, oracle.squares(), LEAVES, MIN_ROWS)
    return RATE * np.clip(factor * oracle.leaf_ratios(leaves, w * g, w * h), -4, 4)


def plain_round(X, r, w, F, by_hessian):
    p, K = oracle.softmax(F), r.shape[1]
    steps = [newton_tree(X, (r - p)[:, k], (p * (1 - p))[:, k], w, by_hessian, (K - 1) / K) for k in range(K)]
    return F + np.column_stack(steps)


def abc_round(X, r, w, F, by_hessian, base):
    p, G = oracle.softmax(F), F.copy()
    for k in set(range(r.shape[1])) - {base}:
        g = (r - p)[:, k] - (r - p)[:, base]
        h = p[:, k] * (1 - p[:, k]) + p[:, base] * (1 - p[:, base]) + 2 * p[:, k] * p[:, base]
        step = newton_tree(X, g, h, w, by_hessian, 1)
        G[:, k] += step
        G[:, base] -= step
    return G


def loss_by_class(r, w, F):
    return -(w[:, None] * r * np.log(oracle.softmax(F))).sum(axis=0)


def fit(X, y, w, loss, **loss_params):
    settings = {"max_leaf_nodes": LEAVES, "min_samples_leaf": MIN_ROWS, "learning_rate": RATE}
    return boostcore.train(
        X,
        y,
        loss,
        sample_weight=w,
        n_estimators=ROUNDS,
        loss_params=loss_params,
        l2_regularization=0,
        **settings,
    )


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("init", ["zero", "prior"])
@pytest.mark.parametrize("loss", ["mart", "robust-logit"])
def test_plain_variants_match_their_transcription(loss, init, n_classes):
    X, y, w = make_data(n_classes)
    r = np.eye(n_classes)[y]
    logs = np.log(w @ r) * (init == "prior")
    F = np.tile(logs - logs.mean(), (len(X), 1))
    model = fit(X, y, w, loss, init=init)
    for scores, reported in zip(model.staged_decision_function(X), model.history["train_loss"], strict=True):
        F = plain_round(X, r, w, F, loss == "robust-logit")
        np.testing.assert_allclose(scores, F[:, 1] if n_classes == 2 else F, atol=1e-8)
        assert reported == pytest.approx(loss_by_class(r, w, F).sum() / len(X))
    np.testing.assert_allclose(model.predict_proba(X), oracle.softmax(F), atol=1e-8)
    assert model.n_trees == ROUNDS * (1 if n_classes == 2 else n_classes)


@pytest.mark.parametrize(
    ("search", "gap", "warmup"),
    [("all", 0, 0), ("auto", 0, 0), (1, 0, 0), (2, 2, 1), ("auto", 1, 2), (99, 0, 0)],
)
@pytest.mark.parametrize("loss", ["abc-mart", "abc-logit"])
def test_abc_variants_match_their_transcription(loss, search, gap, warmup):
    K = 5
    X, y, w = make_data(K)
    r, F, by_hessian = np.eye(K)[y], np.zeros((len(X), K)), loss == "abc-logit"
    model = fit(X, y, w, loss, init="zero", search=search, gap=gap, warmup=warmup)
    base, n_searches = np.nan, 0
    for index, scores in enumerate(model.staged_decision_function(X)):
        if index < warmup:
            F = plain_round(X, r, w, F, by_hessian)
        else:
            candidates = [base]
            if (index - warmup) % (gap + 1) == 0:
                worst = list(np.argsort(-loss_by_class(r, w, F)))
                candidates = {"all": worst, "auto": [*worst[:2], n_searches % K]}.get(search) or worst[
                    :search
                ]
                n_searches += 1
            trials = {b: abc_round(X, r, w, F, by_hessian, b) for b in candidates}
            base = min(trials, key=lambda b: loss_by_class(r, w, trials[b]).sum())
            F = trials[base]
        np.testing.assert_allclose(scores, F, atol=1e-8)
        np.testing.assert_equal(model.history["base_class"][index], base)
    assert model.n_trees == ROUNDS * (K - 1) + warmup


def test_with_two_classes_abc_is_the_plain_loss():
    X, y, w = make_data(2)
    abc, plain = fit(X, y, w, "abc-logit"), fit(X, y, w, "robust-logit")
    np.testing.assert_array_equal(abc.decision_function(X), plain.decision_function(X))


@pytest.mark.parametrize(("search", "n_pairs"), [("all", 10), (2, 7), (1, 4)])
def test_each_class_pair_is_grown_once(monkeypatch, search, n_pairs):
    batches, grow = [], boostcore.plugin.Fit.grow

    def spy(self, gradient, hessian, outputs, bases, **keywords):
        batches.append([frozenset(pair) for pair in zip(outputs, bases, strict=True)])
        return grow(self, gradient, hessian, outputs, bases=bases, **keywords)

    monkeypatch.setattr(boostcore.plugin.Fit, "grow", spy)
    fit(*make_data(5), "abc-logit", search=search)
    assert [(len(pairs), len(set(pairs))) for pairs in batches] == [(n_pairs, n_pairs)] * ROUNDS


def test_with_very_many_classes_the_default_is_no_worse_than_the_plain_loss():
    rng, y = np.random.default_rng(0), np.arange(2400) % 80
    X = 2 * rng.normal(size=(80, 6))[y] + rng.normal(size=(2400, 6))
    abc, plain = (
        boostcore.train(X[:1200], y[:1200], loss, n_estimators=10, eval_set=(X[1200:], y[1200:])).history
        for loss in ("abc-logit", "robust-logit")
    )
    assert abc["eval_loss"][-1] <= 1.05 * plain["eval_loss"][-1]
