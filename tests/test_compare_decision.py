"""What helps a decision: the ranking measure and its test, the baseline, recall and the verdict."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import boostcore
from boostcore import CustomMetric, EvalSet, compare
from boostcore._base.parameters import Parameters
from boostcore._training.data import prepare
from boostcore.comparison._peer_models import PeerModel
from boostcore.comparison._peers import installed_peers

rng = np.random.default_rng(0)
X = rng.normal(size=(1600, 3))
RISK = X[:, 0] + X[:, 1] * X[:, 2] / 2 + 1.5 * rng.normal(size=1600)
RARE, THREE, WEIGHTS = 1 * (RISK > 2.7), np.digitize(RISK, [0, 2]), rng.uniform(1, 3, 1600)
LABELS = 1 * np.column_stack([RISK > 0, X[:, 1] + rng.normal(size=1600) > 0])
QUICK = {"n_estimators": 10, "max_leaf_nodes": 4, "n_jobs": 1}
TWO = ["mart", "samme"]


def halves(y, losses=TWO, weights=None, **keywords):
    return compare(X[:800], y[:800], losses, test_set=EvalSet(X[800:], y[800:], weights), **QUICK | keywords)


def gain(y_true, prediction, sample_weight=None):
    return np.average(prediction * (2 * y_true - 1), weights=sample_weight)


def trained(y, loss):
    return boostcore.train(X[:800], y[:800], loss, tuning="off", **QUICK)


@pytest.mark.parametrize(
    ("metric", "column", "reference", "method", "sign"),
    [
        ("auc", "auc", metrics.roc_auc_score, "predict_proba", -1),
        ("log_loss", "log_loss", metrics.log_loss, "predict_proba", 1),
        ("balanced_accuracy", "balanced_accuracy", metrics.balanced_accuracy_score, "predict", -1),
        (gain, "eval_gain", gain, "predict_proba", -1),
    ],
)
def test_the_first_metric_ranks_every_output(metric, column, reference, method, sign):
    y, weights, expected = 1 * (RISK > 1), WEIGHTS[800:], {}
    comparison = halves(y, weights=weights, eval_metric=[metric, "error"])
    for name in TWO:
        predicted = getattr(trained(y, name), method)(X[800:]).reshape(800, -1)[:, -1]
        expected[name] = reference(y[800:], predicted, sample_weight=weights)
    order = sorted(TWO, key=lambda name: sign * expected[name])
    document = json.loads(comparison.to_json())
    for rows in (document["results"], list(csv.DictReader(io.StringIO(comparison.to_csv())))):
        assert [row["loss"] for row in rows] == order
        assert [float(row[column]) for row in rows] == pytest.approx([expected[name] for name in order])
    assert document["ranked_by"] == column
    assert f"{order[0]} is best" in comparison.verdict
    assert comparison.p_value(*order) > 0.5 > comparison.p_value(*order[::-1])
    for text, start in ((repr(comparison), "\n"), (comparison._repr_html_(), '"row">')):
        assert text.index(f"{start}{order[0]}") < text.index(f"{start}{order[1]}")


def test_the_test_of_the_auc_agrees_with_delongs():
    def placements(loss):
        p, is_positive = trained(RARE, loss).predict_proba(X[800:])[:, 1], RARE[800:] == 1
        return (np.sign(p[is_positive, None] - p[~is_positive]) + 1) / 2

    gaps = placements("mart") - placements("samme")
    spread = np.sqrt(sum(stats.sem(gaps.mean(axis)) ** 2 for axis in (0, 1)))
    p_value = halves(RARE, eval_metric="auc").p_value("samme", "mart")
    assert stats.norm.isf(p_value) == pytest.approx(gaps.mean() / spread, rel=0.25)


def test_a_mean_over_rows_is_tested_row_by_row():
    names = ["squared-error", "absolute-error"]
    errors = [np.abs(trained(RISK, name).predict(X[800:]) - RISK[800:]) for name in names]
    comparison = halves(RISK, names, eval_metric="mae")
    assert comparison.p_value(*names) == pytest.approx(stats.ttest_rel(*errors, alternative="greater").pvalue)
    assert comparison.baseline.mae == pytest.approx(np.abs(RISK[800:] - np.median(RISK[:800])).mean(), 1e-3)


def test_copies_within_a_group_add_no_evidence():
    def evidence(n_copies, has_groups):
        rows = np.arange(800, 1600).repeat(n_copies)
        test_set = EvalSet(X[rows], RARE[rows], groups=rows if has_groups else None)
        comparison = compare(X[:800], RARE[:800], "mart", test_set=test_set, eval_metric="auc", **QUICK)
        return stats.norm.isf(comparison.p_value(comparison.baseline, "mart"))

    assert evidence(9, True) == pytest.approx(evidence(1, False), rel=0.25)
    assert evidence(9, False) > 1.5 * evidence(1, False)
    one_group = EvalSet(X, RARE, groups=0 * RARE)
    assert (
        "no P-values" in compare(X, RARE, TWO, test_set=one_group, eval_metric="auc", **QUICK)._repr_html_()
    )


def test_one_row_of_a_class_allows_no_test_and_none_no_auc():
    def tested_on(n_positives):
        test_set = X[:50], 1 * (np.arange(50) < n_positives)
        return compare(X, RARE, TWO, test_set=test_set, eval_metric="auc", **QUICK)

    assert "no test against chance" in json.loads(tested_on(1).to_json())["verdict"]
    assert " ".join(repr(tested_on(0)).split()).count("AUC needs two classes") == 1


@pytest.mark.parametrize(("y", "loss"), [(THREE, "mart"), (LABELS, "multilabel")])
def test_auc_and_recall_are_scikit_learns(y, loss):
    comparison, model = halves(y, loss, WEIGHTS[800:], eval_metric="balanced_accuracy"), trained(y, loss)
    known, found, weighted = y[800:], model.predict(X[800:]), {"sample_weight": WEIGHTS[800:]}
    area = metrics.roc_auc_score(known, model.predict_proba(X[800:]), multi_class="ovr", **weighted)
    columns = zip(np.atleast_2d(known.T), np.atleast_2d(found.T), strict=True)
    balanced = np.mean([metrics.balanced_accuracy_score(*column, **weighted) for column in columns])
    assert (comparison[loss].auc, comparison[loss].score) == pytest.approx((area, balanced))
    assert comparison[loss].recall == pytest.approx(
        metrics.recall_score(known, found, average=None, **weighted)
    )


def test_the_baseline_is_the_training_shares_whatever_the_class_weights():
    baseline = halves(RARE, class_weight="balanced").baseline
    assert baseline.log_loss == pytest.approx(metrics.log_loss(RARE[800:], np.full(800, RARE[:800].mean())))
    assert (baseline.errors, baseline.auc, baseline.recall.tolist()) == (RARE[800:].sum(), 0.5, [1, 0])


def test_the_verdict_points_away_from_the_error_rate_on_imbalanced_data():
    by_error, by_auc = halves(RARE), halves(RARE, ["mart", "robust-logit"], eval_metric="auc")
    assert by_error.verdict.startswith("By error rate, no model")
    assert "eval_metric" in by_error.verdict
    assert "beats the constant baseline's 0.5000;" in by_auc.verdict
    assert by_auc.verdict.endswith(f"cannot be told apart from {by_auc.ranked()[0].name}.")
    assert " ".join(repr(by_error).split()).startswith(by_error.verdict)
    assert "eval_metric" not in halves(rng.permutation(RISK > 0)).verdict
    assert "baseline in none" in halves(RARE, max_leaf_nodes=[2, 3]).verdict


def test_losses_that_coincide_are_shown_once_and_stay_results():
    names = ["abc-logit", "abc-mart", "mart", "robust-logit", "vector-logit"]
    comparison = halves(RARE, names, eval_metric="log_loss")
    assert [result.same_as for result in comparison] == ["robust-logit", "mart", None, None, "robust-logit"]
    assert sorted(row["loss"] for row in comparison.to_records()) == names
    assert sorted(result.name for result in comparison.ranked()) == names
    assert comparison.p_value("abc-logit", "robust-logit") == 1
    assert "\n= abc-logit\n= vector-logit\n" in repr(comparison)
    assert repr(comparison).count("abc-logit") == 1
    assert not any(result.same_as for result in halves(THREE, names))


def test_a_metrics_name_stays_text():
    metric = CustomMetric(metrics.brier_score_loss, name="<script>$\\x$\x1b[bold]")
    comparison = halves(RARE, eval_metric=metric)
    assert "<script" not in comparison.to_html()
    assert "\x1b" not in repr(comparison) + comparison.to_csv()


@pytest.mark.usefixtures("brief_tuning")
def test_peers_with_their_own_defaults_keep_the_constraints():
    keywords = {"peers": "lightgbm", "tuning": "quick", "monotonic_cst": [-1], "n_jobs": 1}
    assert compare(X[:200, :1], X[:200, 0], "huber", **keywords)["lightgbm"].rmse > 0.7


@pytest.mark.parametrize("name", installed_peers())
def test_a_peer_keeps_the_constraints_or_says_that_it_cannot(name):
    frame = pd.DataFrame(X[:200], columns=list("abc")).assign(kind=np.where(RISK[:200] > 0, "x", "y"))
    y = X[:200].prod(axis=1) + X[:200, 0]

    def scores(frame, shifts, **constraint):
        parameters = Parameters(tuning="off", n_estimators=10, n_jobs=1, **constraint)
        data = prepare(EvalSet(frame, y), None, parameters, "regression")
        peer = PeerModel(name, data, parameters)
        moved = (data.training.X + shift for shift in np.array(shifts))
        return [next(peer.outputs_at(matrix, [peer.n_rounds], None))[0] for matrix in moved]

    if name == "catboost":
        with pytest.raises(ValueError, match="cannot follow interaction_cst"):
            scores(frame, [], interaction_cst="pairwise")
        with pytest.raises(ValueError, match="cannot follow monotonic_cst"):
            scores(frame, [], monotonic_cst={"a": -1})
        return
    if name == "scikit-learn":
        with pytest.raises(ValueError, match="category columns come first"):
            scores(frame, [], interaction_cst=[["a", "b"]])
    low, high = scores(frame, [[0, 0, 0, 0], [1, 0, 0, 0]], monotonic_cst={"a": -1})
    assert (high <= low + 1e-6).all()
    for sets in ("no_interactions", [["a", "b"], ["b", "c"]]):
        corners = [[0, 0, 0], [1, 0, 0], [0, 0, 1], [1, 0, 1]]
        neither, first, second, both = scores(frame[list("abc")], corners, interaction_cst=sets)
        assert both - second == pytest.approx(first - neither, abs=1e-4)
        assert (first != neither).any()


def test_a_loss_refuses_test_rows_that_it_would_not_train_on():
    y = np.exp(RISK)
    y[805] = -1
    comparison = halves(y, ["poisson", "squared-error"])
    assert comparison["poisson"].failure.startswith("in the test set: for loss 'poisson'")
    assert "row 5 has -1" in comparison["poisson"].failure
    assert comparison["squared-error"].failure is None
    held_out = compare(X, y, "poisson", test_fraction=0.99, **QUICK)["poisson"].failure
    assert held_out.startswith("for loss 'poisson'")
    assert "row 805 has -1" in held_out


def test_a_loss_does_not_measure_scores_that_mean_something_else():
    quantile = type(boostcore.get_loss("quantile"))

    class Logarithms(quantile):
        def link(self, n_outputs):
            return boostcore.plugin.Link("exp")

    kinds = {"first": quantile, "same": quantile, "other": Logarithms}
    comparison = halves(RISK, {name: kind(quantiles=[0.1, 0.9]) for name, kind in kinds.items()})
    assert comparison["same"].failure is None
    assert "another link" in comparison["other"].failure
