import math

import numpy as np
import pandas as pd
import pytest
from boostcore_losses.mart import Mart
from conftest import CLASSIFICATION_LOSSES
from fake_distributions import site_fixture  # noqa: F401
from scipy import sparse, stats

import boostcore
from boostcore import compare
from boostcore._base.link import Link
from boostcore.comparison import binomial_p_value, mcnemar_p_value
from boostcore.comparison._peers import installed_peers, make_peer
from boostcore.comparison._significance import paired_p_value

X = np.random.default_rng(0).normal(size=(400, 4))
VALUES = X[:, 0] + X[:, 1] * X[:, 2] + np.random.default_rng(1).normal(size=400) / 3
LABELS = np.array(list("abc"))[np.digitize(VALUES, [-0.5, 0.5])]
TWO = ["mart", "abc-logit"]
QUICK = {"n_estimators": 8, "n_jobs": 1}


def given_split(X, y):
    return {"X": X[:300], "y": y[:300], "test_set": (X[300:], y[300:])}


@pytest.mark.parametrize(
    ("errors", "others", "printed"),
    [(1370, 1149, 2e-6), (1370, 1252, 0.008), (1149, 1055, 0.019), (1252, 1055, 1e-5)],
)
def test_the_papers_p_values(errors, others, printed):
    last_digit = min(0.001, 10 ** math.floor(math.log10(printed)))
    # The paper truncates, but for the third: 0.01899 is printed as 0.019.
    assert printed * 0.999 <= binomial_p_value(errors, others, 16000) < printed + last_digit


def test_paired_tests_agree_with_scipy():
    for first, second in [(9, 2), (0, 4), (4, 0), (700, 500)]:
        expected = stats.binomtest(first, first + second, alternative="greater").pvalue
        assert mcnemar_p_value(first, second) == pytest.approx(expected)
    a, b = X[:12, :2].T ** 2
    assert paired_p_value(a, b, None) == pytest.approx(stats.ttest_rel(a, b, alternative="greater").pvalue)
    assert paired_p_value(a, b, np.full(12, 0.3)) == pytest.approx(paired_p_value(a, b, None))
    assert mcnemar_p_value(0, 0) == binomial_p_value(0, 0, 9) == paired_p_value(a, a, None) == 1


@pytest.mark.parametrize("y", [LABELS, VALUES])
def test_every_fitting_loss_gives_trains_results(y):
    is_regression = y is VALUES
    comparison = compare(**given_split(X, y), curves=True, subsample=0.8, **QUICK)
    # Some of the values are negative, which leaves out the losses with a log link.
    fitting = (
        ["absolute-error", "huber", "quantile", "squared-error"] if is_regression else CLASSIFICATION_LOSSES
    )
    assert [result.name for result in comparison] == fitting != []
    for result in comparison:
        model = boostcore.train(X[:300], y[:300], result.name, max_leaf_nodes=20, subsample=0.8, **QUICK)
        staged = np.array(list(model.staged_predict(X[300:])))
        errors = (
            np.sqrt(np.mean((staged - y[300:]) ** 2, 1)) if is_regression else np.mean(staged != y[300:], 1)
        )
        assert (result.error, result.n_trees) == (pytest.approx(errors[-1]), model.n_trees)
        assert result.curves.test_error[: len(errors)] == pytest.approx(errors)
        if not is_regression:
            own = model.predict_proba(X[300:])[y[300:, None] == model.classes_]
            assert result.log_loss == pytest.approx(-np.log(own.clip(1e-15)).mean())
            assert result.margins[0] == boostcore.diagnostics.margins(model, X[300:], y[300:]).min()


def test_tested_rows_never_train():
    noise = np.random.default_rng(2).integers(2, size=400)
    for split in ({"folds": 3}, {"test_fraction": 0.5}):
        assert compare(X, noise, "samme", max_leaf_nodes=200, **split, **QUICK)["samme"].error_rate > 0.4


def test_folds_test_every_row_but_a_classs_only_one():
    comparison = compare(X, ["only", "pair", "pair", *LABELS[3:]], TWO, folds=4, curves=True, **QUICK)
    assert comparison.n_tested == len(comparison["mart"].mistakes) == 399
    assert comparison["mart"].curves.test_error[-1] == pytest.approx(comparison["mart"].errors / 399)


def test_weights():
    weights = np.r_[np.zeros(50), np.arange(350) % 3 + 1]
    whole = compare(X, LABELS, TWO, sample_weight=weights, folds=2, curves=True, **QUICK)
    rest = compare(X[50:], LABELS[50:], TWO, sample_weight=weights[50:] * 1e12, folds=2, **QUICK)
    assert whole["mart"].error_rate == pytest.approx(rest["mart"].error_rate)
    assert whole["mart"].error_rate == pytest.approx(whole["mart"].curves.test_error[-1])
    assert whole["mart"].error_rate != whole["mart"].errors / 350
    assert compare(X, LABELS, TWO, class_weight={"a": 0}, **QUICK).classes.tolist() == ["b", "c"]


def test_a_grid_shows_every_cell():
    grid = compare(X, LABELS, TWO, max_leaf_nodes=[2, 6], learning_rate=[0.1, 0.5], **QUICK)
    alone = compare(X, LABELS, TWO, max_leaf_nodes=6, learning_rate=0.5, **QUICK)
    assert len({record["log_loss"] for record in grid.to_records()}) == 8
    assert grid.at(6, 0.5)["mart"].log_loss == alone["mart"].log_loss
    with pytest.raises(ValueError, match="choose a cell"):
        grid.ranked()


def test_failing_plugins_get_failed_rows(site):
    class Breaks(Mart):
        def round(self, fit):
            raise SystemExit("gave up")

    site.install("faulty", "absent", source="import no_such_module")
    comparison = compare(X, LABELS, **QUICK)
    assert [result.name for result in comparison if result.failure] == ["absent"]
    assert "no_such_module" in repr(comparison)
    comparison = compare(X, LABELS, [Breaks, "mart"], **QUICK)
    assert "gave up" in comparison["Breaks"].failure
    assert comparison.ranked() == [comparison["mart"]]


def test_loss_params_go_to_the_losses_that_take_them():
    plain, changed = (compare(X, LABELS, TWO, loss_params=p, **QUICK) for p in (None, {"search": 1}))
    assert plain["mart"].log_loss == changed["mart"].log_loss
    assert plain["abc-logit"].log_loss != changed["abc-logit"].log_loss


def test_whole_numbers_as_a_target():
    assert compare(X, np.arange(400) % 5, n_estimators=1).task == "classification"
    assert compare(X, np.rint(VALUES * 100), n_estimators=1).task == "regression"
    with pytest.raises(ValueError, match="classes or a quantity"):
        compare(X, np.rint(VALUES * 6))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"losses": ["mrat"]}, "Did you mean 'mart'"),
        ({"losses": ["mart", "squared-error"]}, "no loss for classification"),
        ({"folds": 3, "test_fraction": 0.2}, "only one"),
        ({"folds": 401}, "more than the 400 rows"),
        ({"test_set": (X[:1], ["z"])}, "in the test set.*'z'"),
        ({"loss_params": {"nothing": 1}}, "none of the compared"),
        ({"learning_rate": [0.1, -1]}, "learning_rate"),
    ],
)
def test_mistakes_are_named(keywords, message):
    with pytest.raises(ValueError, match=message):
        compare(X, LABELS, **keywords)


def test_sparse_input_gives_the_dense_results():
    dense, stored = (compare(data, LABELS, TWO, curves=True, **QUICK) for data in (X, sparse.csr_array(X)))
    assert dense["mart"].log_loss == stored["mart"].log_loss


@pytest.mark.parametrize("name", installed_peers())
@pytest.mark.parametrize("y", [LABELS, LABELS == "a", VALUES])
def test_peers_give_their_own_results(name, y):
    result = compare(**given_split(X, y), losses=None, peers=name, curves=True, **QUICK)[name]
    settings = {"learning_rate": 0.1, "max_leaf_nodes": 20, "min_samples_leaf": 10}
    settings["l2_regularization" if name == "scikit-learn" else "reg_lambda"] = 1
    peer = make_peer(name, regression=y is VALUES, **settings, **QUICK)
    with pytest.importorskip("threadpoolctl").threadpool_limits(1):
        if y is VALUES:
            expected = np.sqrt(np.mean((peer.fit(X[:300], y[:300]).predict(X[300:]) - y[300:]) ** 2))
        else:
            codes = np.unique(y, return_inverse=True)[1]
            own = peer.fit(X[:300], codes[:300]).predict_proba(X[300:])[range(100), codes[300:]]
            expected = -np.log(own).mean()
    assert (result.rmse or result.log_loss) == pytest.approx(expected, rel=1e-5)
    assert result.curves.test_error[-1] == pytest.approx(result.error, rel=1e-5)


def test_peers_take_categories_natively():
    levels = np.arange(2400) % 12
    frame = pd.DataFrame({"level": [f"{n:02}" for n in levels], "many": [str(n // 8) for n in range(2400)]})
    # One split tells odd from even only if the levels are unordered.
    comparison = compare(frame, levels % 2, "mart", peers=True, max_leaf_nodes=2, n_estimators=1, n_jobs=1)
    assert [result.errors for result in comparison] == [0] * (1 + len(installed_peers()))


def test_peers_follow_the_other_parameters():
    keywords = {"n_iter_no_change": 2, "max_depth": 4, "subsample": 0.8, "max_features": 3, "max_bins": 32}
    comparison = compare(X, LABELS, "mart", peers=True, learning_rate=0.7, n_jobs=1, curves=True, **keywords)
    assert all(result.n_rounds < 30 and result.error < 0.45 for result in comparison)
    assert "subsample" in comparison["scikit-learn"].note


def test_every_peer_follows_the_weights():
    y = np.r_[X[:, 0] > 0, X[:, 0] < 0]  # each row twice, with opposite labels
    weights = np.repeat([1.0, 9.0], len(X))
    keywords = {"sample_weight": weights, "test_set": (X, X[:, 0] < 0), "peers": True}
    assert all(result.error < 0.05 for result in compare(np.r_[X, X], y, "mart", **keywords, **QUICK))


@pytest.mark.skipif("catboost" not in installed_peers(), reason="needs CatBoost")
class TestCatBoost:
    def result(self, X, y=LABELS, **keywords):
        loss = "squared-error" if y.dtype == float else "mart"
        result = compare(X, y, loss, peers="catboost", curves=True, **QUICK | keywords)["catboost"]
        assert not result.failure
        return result

    @pytest.mark.parametrize("store", [sparse.csr_array, sparse.csc_matrix])
    def test_sparse_input_gives_the_dense_results(self, store):
        dense = np.maximum(X, 0)
        assert self.result(store(dense)).log_loss == pytest.approx(self.result(dense).log_loss)

    @pytest.mark.parametrize("value", [1.5, "text"])
    def test_gaps_are_learned(self, value):
        frame = pd.DataFrame({"column": [value if label == "a" else None for label in LABELS]})
        assert self.result(frame, LABELS == "a").errors == 0

    @pytest.mark.parametrize("y", [LABELS, VALUES + 100])
    def test_a_curve_passes_through_the_shorter_fit(self, y):
        curves = self.result(X, y).curves
        shorter = self.result(X, y, n_estimators=3)
        assert curves.test_error[curves.rounds == 3] == pytest.approx([shorter.error])

    def test_it_has_one_tree_a_round_and_names_what_it_cannot_follow(self):
        result = self.result(X, splitter="random")
        assert result.n_trees == result.n_rounds == 8
        assert "splitter='random'" in result.note
        assert "min_samples_leaf=10" in result.note
        assert not self.result(X, min_samples_leaf=1).note

    def test_it_writes_and_prints_nothing(self, tmp_path, monkeypatch, capfd):
        monkeypatch.chdir(tmp_path)
        self.result(X, learning_rate=1.5, n_iter_no_change=2)  # it warns of rates above 1
        assert capfd.readouterr() == ("", "")
        assert not list(tmp_path.iterdir())


def test_errors_are_those_of_predict_where_probabilities_tie():
    class Saturated(Mart):
        def link(self, n_classes):
            return Link("one-vs-rest")

        def start(self, fit):
            return np.array([100.0, 200.0, 300.0])

    [result] = compare(**given_split(X, LABELS), losses=[Saturated()], curves=True, **QUICK)
    model = boostcore.train(X[:300], LABELS[:300], loss=Saturated(), **QUICK)
    assert np.ptp(model.predict_proba(X)) == 0
    assert result.errors == (model.predict(X[300:]) != LABELS[300:]).sum() != (LABELS[300:] != "a").sum()
    assert result.curves.test_error[-1] == result.error_rate
