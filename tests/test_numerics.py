import numpy as np
import oracle
import pytest

from boostcore._base.threads import Threads
from boostcore.plugin import Link, argmax, cross_entropy, exp, log, softmax, total


def test_exp_is_accurate_and_never_zero_or_infinite():
    x = np.random.default_rng(0).uniform(-700, 700, 100_003)
    np.testing.assert_allclose(exp(x), np.exp(x), rtol=7e-16)
    low, one, high, nan = exp([-np.inf, 0, np.inf, np.nan])
    assert 0 < low < 1e-300 < one == 1 < 1e300 < high < np.inf
    assert np.isnan(nan)


@pytest.mark.parametrize("n_rows", [1, 2, 3, 4, 255, 1030])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_softmax_terms_match_numpy(n_classes, n_rows):
    rng = np.random.default_rng(n_rows)
    scores, y = rng.integers(-6, 6, (n_classes, n_rows)) / 2, rng.integers(0, n_classes, n_rows)
    gradient, hessian, p = np.empty((3, n_classes, n_rows))
    losses = cross_entropy(y, scores, gradient=gradient, hessian=hessian, probabilities=p)
    expected = oracle.softmax(scores.T).T
    np.testing.assert_allclose(p, expected, rtol=1e-14)
    np.testing.assert_array_equal(p, softmax(scores))
    np.testing.assert_allclose(losses, -np.log(expected[y, np.arange(n_rows)]), rtol=1e-13)
    np.testing.assert_allclose(gradient, expected - np.eye(n_classes)[y].T, rtol=1e-13)
    np.testing.assert_allclose(hessian, expected * (1 - expected), rtol=1e-13)
    np.testing.assert_array_equal(argmax(scores), scores.argmax(axis=0))


@pytest.mark.parametrize("scores", [[np.nan, 0], [0, np.nan], [0, np.nan, 0]])
def test_a_nan_score_gives_no_probability(scores):
    assert np.isnan(softmax(np.array(scores)[:, None])).all()


def test_confident_rows_keep_their_relative_precision():
    margins = np.arange(1.0, 300)
    scores, tail = np.stack([margins, 0 * margins]), 1 / (1 + np.exp(margins))
    gradient, hessian = np.empty((2, *scores.shape))
    losses = cross_entropy(np.zeros(len(margins)), scores, gradient=gradient, hessian=hessian)
    np.testing.assert_allclose(losses, np.log1p(np.exp(-margins)), rtol=1e-14)
    np.testing.assert_allclose(gradient, [-tail, tail], rtol=1e-14)
    np.testing.assert_allclose(hessian[0], tail * (1 - tail), rtol=1e-14)


@pytest.mark.parametrize("labels", [[0, 2], [0, -1], [0]])
def test_labels_that_do_not_fit_the_scores_are_refused(labels):
    with pytest.raises(ValueError, match="label"):
        cross_entropy(labels, np.zeros((2, 2)))


@pytest.mark.parametrize("kind", ["softmax", "one-vs-rest", "coherence"])
def test_links_follow_their_formula_and_survive_extreme_scores(kind):
    scores = np.random.default_rng(0).normal(size=(4, 50))
    q = oracle.softmax(2 * scores.T).T
    unnormalised = {
        "softmax": q,
        "one-vs-rest": 1 / (1 + np.exp(-2 * scores)),
        "coherence": q * (1 - q + q * np.exp(-2)),
    }[kind]
    np.testing.assert_allclose(Link(kind, 2)(scores), unnormalised / unnormalised.sum(axis=0))
    extreme = Link(kind, 2)(np.array([[-2000.0, 2000], [-1000, -2000], [-3000, -2000]]))
    np.testing.assert_allclose(extreme, [[0, 1], [1, 0], [0, 0]], atol=1e-12)


def test_log_is_accurate_over_the_whole_range_and_never_infinite():
    values = np.concatenate([np.geomspace(1e-307, 1e308, 5001), 1 + np.linspace(-1e-3, 1e-3, 101)])
    np.testing.assert_allclose(log(values), np.log(values), rtol=1e-15)
    assert np.isfinite(log([0, 5e-324, np.inf])).all()
    assert np.isnan(log(np.nan))


@pytest.mark.parametrize("shape", [(0,), (3,), (35_001,), (4, 7, 300), (0, 5), (5, 0)])
def test_total_sums_the_trailing_axes(shape):
    values = np.random.default_rng(0).random(shape)
    for keep in range(len(shape)):
        np.testing.assert_allclose(
            total(values, keep), values.sum(tuple(range(keep, len(shape)))), rtol=1e-14
        )


@pytest.mark.parametrize("count", [19_999, 20_000, 1_000_003])
def test_a_shared_total_has_the_bits_of_a_row_total(count):
    values = np.random.default_rng(count).normal(size=count)
    with Threads(3):
        assert total(values) == total(values[None], keep=1)[0]
