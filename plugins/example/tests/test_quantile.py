from dataclasses import dataclass

import numpy as np
import pytest
from boostcore_example.quantile import Quantile

import boostcore
from boostcore.testing import check_loss


def fanning_out(seed, n_rows):
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 1))
    return X, 5 * X[:, 0] + (0.5 + 2 * X[:, 0]) * rng.normal(size=n_rows)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_keeps_the_contract(quantile):
    check_loss(Quantile(quantile=quantile))


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("subsample", [1.0, 0.5])
def test_covers_its_share_of_new_rows_in_each_region(quantile, subsample):
    settings = {"max_leaf_nodes": 4, "min_samples_leaf": 100, "subsample": subsample}
    model = boostcore.train(*fanning_out(0, 4000), "quantile", loss_params={"quantile": quantile}, **settings)
    X, y = fanning_out(1, 20000)
    is_covered = y <= model.predict(X)
    for region in (X[:, 0] < 0.5, X[:, 0] >= 0.5):
        assert is_covered[region].mean() == pytest.approx(quantile, abs=0.03)


def test_leaves_are_weighted_medians():
    X, y = np.repeat([[0], [1]], 3, axis=0), [1, 2, 3, 11, 12, 13]
    settings = {"n_estimators": 1, "learning_rate": 1, "min_samples_leaf": 1}
    model = boostcore.train(X, y, "quantile", sample_weight=[5, 1, 1, 1, 1, 6], **settings)
    assert model.predict([[0], [1]]).tolist() == [1, 13]


def test_leaves_come_from_the_sampled_rows_alone():
    samples = []

    @dataclass(kw_only=True)
    class Watched(Quantile):
        def round(self, fit):
            samples.append(fit.in_sample)
            return super().round(fit)

    X, y = fanning_out(0, 400)
    model = boostcore.train(X, y, Watched(), n_estimators=1, learning_rate=1, max_leaf_nodes=3, subsample=0.5)
    leaves, predictions = model.apply(X)[:, 0], model.predict(X)
    for leaf in range(3):
        median = np.quantile(y[samples[0] & (leaves == leaf)], 0.5, method="inverted_cdf")
        assert predictions[leaves == leaf] == pytest.approx(median)


@pytest.mark.parametrize("quantile", [0, 1, 90])
def test_a_bad_quantile_is_refused(quantile):
    with pytest.raises(ValueError, match="quantile must be"):
        boostcore.get_loss("quantile", quantile=quantile)
