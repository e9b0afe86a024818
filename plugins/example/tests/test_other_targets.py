"""The losses for distributions, survival, ranking and ordered classes."""

import numpy as np
import pytest

import boostcore
from boostcore.testing import check_loss

rng = np.random.default_rng(0)
N_ROWS, TRAIN, TEST = 5000, slice(2000), slice(2000, None)
X = rng.normal(size=(N_ROWS, 3))
SIGNAL, SCALE = X[:, 0] + (X[:, 1] > 0), np.exp(X[:, 2] / 2)
EVENTS, DROPOUTS = rng.exponential(np.exp(-SIGNAL)), rng.exponential(2, N_ROWS)
TARGETS = {
    "normal": 1000 * (SIGNAL + SCALE * rng.normal(size=N_ROWS)),
    "cox": np.column_stack([np.minimum(EVENTS, DROPOUTS).round(1), EVENTS < DROPOUTS]),  # with many ties
    "lambdarank": np.digitize(SIGNAL + rng.normal(size=N_ROWS) / 2, [0, 1, 2]),
    "ordinal": np.digitize(SIGNAL + rng.logistic(size=N_ROWS), [-1, 0.5, 3]),
}


def train(loss, **keywords):
    groups = np.arange(2000) % 100 if loss == "lambdarank" else None
    return boostcore.train(X[TRAIN], TARGETS[loss][TRAIN], loss, groups=groups, **keywords)


@pytest.mark.parametrize("loss", TARGETS)
def test_the_contract_holds(loss):
    def times_and_events(numbers):
        return np.column_stack([np.exp(numbers).round(1), np.arange(len(numbers)) % 3 > 0])

    check_loss(loss, targets=times_and_events if loss == "cox" else None)


@pytest.mark.parametrize("loss", TARGETS)
def test_a_saved_model_continues_exactly(loss, tmp_path):
    train(loss, n_estimators=5).save(tmp_path / "model")
    continued = train(loss, init_model=boostcore.load(tmp_path / "model"), n_estimators=5)
    np.testing.assert_array_equal(continued.predict(X), train(loss, n_estimators=10).predict(X))


def test_tuned_normal_finds_the_mean_and_the_scale():
    mean, scale = train("normal").predict(X[TEST]).T
    assert np.std((TARGETS["normal"][TEST] - mean) / scale) == pytest.approx(1, abs=0.08)
    assert np.corrcoef(scale, SCALE[TEST])[0, 1] > 0.9
    assert np.abs(mean / 1000 - SIGNAL[TEST]).mean() < 0.2


@pytest.mark.parametrize("unit", [1e-90, 1e90])
def test_normal_takes_targets_in_any_units(unit):
    y = TARGETS["normal"][:300]
    plain, scaled = (
        boostcore.train(X[:300], t, "normal", n_estimators=10, max_leaf_nodes=3) for t in (y, y * unit)
    )
    np.testing.assert_allclose(scaled.predict(X) / unit, plain.predict(X), rtol=1e-6)


def test_normal_takes_a_constant_target():
    predicted = boostcore.train(X[:50], np.full(50, 3.0), "normal", n_estimators=5).predict(X[:1])
    np.testing.assert_allclose(predicted, [[3, 0]], atol=1e-100)


def test_a_wild_target_moves_most_of_normals_means_little():
    y = np.r_[1e9, TARGETS["normal"][1:2000]]
    mean = boostcore.train(X[TRAIN], y, "normal", n_estimators=30).predict(X[TEST])[:, 0]
    assert np.median(np.abs(mean / 1000 - SIGNAL[TEST])) < 5  # it moves the mean of y by 500


def test_tuned_cox_finds_the_hazards():
    assert np.corrcoef(np.log(train("cox").predict(X[TEST])), SIGNAL[TEST])[0, 1] > 0.97


def test_cox_gives_breslows_likelihood():
    (time, event), scores = TARGETS["cox"][:200].T, SIGNAL[:200]
    expected = event * (np.log((time >= time[:, None]) @ np.exp(scores)) - scores)
    np.testing.assert_allclose(
        boostcore.get_loss("cox").loss(np.stack([time, event]), scores[None]), expected
    )


def test_tuned_lambdarank_ranks_new_rows():
    assert np.corrcoef(train("lambdarank").predict(X[TEST]), SIGNAL[TEST])[0, 1] > 0.9


def test_tuned_ordinal_learns_its_cut_points():
    model = train("ordinal")
    np.testing.assert_allclose(np.diff(model.get_loss().state["cuts"]), [1.5, 2.5], atol=0.25)
    shares = np.bincount(TARGETS["ordinal"][TEST]) / 3000
    np.testing.assert_allclose(model.predict_proba(X[TEST]).mean(axis=0), shares, atol=0.03)
