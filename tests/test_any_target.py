"""Offsets, groups, several columns, ordered classes and a loss's state, through every interface."""

import pickle
import uuid
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from conftest import suited
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit
from sklearn import metrics

import boostcore
from boostcore import EvalSet, compare
from boostcore._training.holdout import Shuffle
from boostcore.inputs import encode_groups
from boostcore.plugin import RegressionLoss, Statistics, Step
from boostcore.sklearn import BoostClassifier, BoostRegressor
from boostcore.testing import check_loss

pytestmark = pytest.mark.usefixtures("brief_tuning")

SquaredError = type(boostcore.get_loss("squared-error"))
rng = np.random.default_rng(0)
X = rng.normal(size=(600, 3))
VALUES = X[:, 0] + X[:, 1] ** 2 + rng.normal(size=600) / 2
COLUMNS = np.column_stack([VALUES, X[:, 2] + rng.normal(size=600)])
OFFSET, GROUPS, WEIGHTS = rng.normal(size=600), rng.integers(0, 60, 600), rng.integers(0, 3, 600)


@pytest.mark.parametrize("loss", ["squared-error", "absolute-error", "huber", "quantile"])
@pytest.mark.parametrize(
    "keywords", [{"n_estimators": 9, "subsample": 0.7}, {"n_iter_no_change": 3}, {"groups": GROUPS}], ids=len
)
def test_an_offset_acts_as_if_taken_from_the_targets(loss, keywords):
    y, offset = np.round(VALUES * 2**20) / 2**20, np.round(OFFSET * 8)  # whose sums are exact
    keywords = keywords | {"sample_weight": WEIGHTS * (1 + X[:, 0] ** 2)}
    moved = boostcore.train(X, y + offset, loss, offset=offset, **keywords)
    plain = boostcore.train(X, y, loss, **keywords)
    assert (
        np.abs(moved.predict(X, offset=offset) - offset - y).mean()
        < 1.1 * np.abs(plain.predict(X) - y).mean()
    )
    if loss in ("squared-error", "huber"):  # where no rounding can turn a sign
        assert_allclose(moved.predict(X, offset=offset), plain.predict(X) + offset, atol=1e-6)


def test_every_loss_takes_an_offset_and_continues_with_it(every_loss, three_classes, saved_bytes):
    X, y = three_classes[0], suited(every_loss, three_classes[1])
    n_outputs = len(boostcore.train(X, y, every_loss, n_estimators=1).start)
    offset = np.random.default_rng(1).normal(size=(400, n_outputs)) / 4
    keywords = {"offset": offset, "eval_set": EvalSet(X, y, offset=offset)}
    whole, half = (boostcore.train(X, y, every_loss, n_estimators=n, **keywords) for n in (6, 3))
    assert saved_bytes(boostcore.train(X, y, init_model=half, n_estimators=3, **keywords)) == saved_bytes(
        whole
    )
    assert_allclose(whole.history["eval_loss"], whole.history["train_loss"])
    assert_allclose(whole.raw_scores(X, offset=offset), whole.raw_scores(X, offset=0) + offset.T)
    assert_array_equal(list(whole.staged_predict(X, offset=offset))[2], half.predict(X, offset=offset))


def test_the_offset_of_two_classes_is_in_log_odds_and_is_not_calibrated():
    model = boostcore.train(X, VALUES + 3 * OFFSET > 1, offset=5 * OFFSET)
    moved, plain = (logit(model.predict_proba(X, offset=offset)[:, 1]) for offset in (OFFSET, 0))
    assert model.tuning.scale != 1
    assert_allclose(moved - plain, OFFSET, atol=1e-6)


def test_an_offset_is_never_forgotten_silently(tmp_path):
    boostcore.train(X, VALUES, offset=OFFSET, n_estimators=2).save(tmp_path / "model")
    model = boostcore.load(tmp_path / "model")
    with pytest.warns(UserWarning, match="trained with an offset") as caught:
        assert_array_equal(model.predict(X), model.predict(X, offset=0))
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.raises(ValueError, match="init_model was trained with an offset"):
        boostcore.train(X, VALUES, init_model=model)
    with pytest.raises(ValueError, match="eval_set needs an offset"):
        boostcore.train(X, VALUES, offset=OFFSET, eval_set=(X, VALUES))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"offset": OFFSET[1:]}, "offset has 599 rows"),
        ({"offset": np.where(np.arange(600) == 7, np.nan, 0)}, "offset must be finite, but row 7"),
        ({"offset": COLUMNS}, "offset has 2 column.s., but needs 1"),
        ({"y": GROUPS % 3, "offset": OFFSET}, "offset has 1 column.s., but needs 3"),
        ({"groups": [300, 300]}, "not the groups' sizes"),
        ({"groups": ["a", None] * 300}, "row 1 is missing"),
        ({"groups": np.zeros(600), "validation_fraction": 0.3}, "1 groups leaves none"),
        ({"y": COLUMNS, "loss": "huber"}, "takes 1 column.s. of y, but y has 2"),
        ({"y": COLUMNS > 0, "loss": "mart"}, "2 columns.*multilabel"),
        ({"y": np.round(COLUMNS)}, "2 columns of whole numbers"),
        ({"y": [[1.5, 2.0]] * 599 + [[1.0]]}, "same number of values in every row"),
        ({"y": pd.DataFrame({"a": VALUES, "b": np.nan})}, "column 'b' of y must be finite"),
        ({"y": COLUMNS, "eval_set": (X, VALUES)}, "in eval_set: y has 1 column"),
        ({"y": COLUMNS > 0, "class_weight": "balanced"}, "class_weight does not apply to a multi-label"),
        ({"loss": "quantile", "loss_params": {"quantiles": [0.1, 0.9]}, "eval_metric": "mae"}, "makes 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(keywords, message):
    with pytest.raises(ValueError, match=message):
        boostcore.train(**{"X": X, "y": VALUES} | keywords)


@pytest.mark.parametrize("seed", range(30))
def test_held_out_rows_are_whole_groups_and_leave_every_class(seed):
    rng = np.random.default_rng(seed)
    groups = rng.zipf(1.3, 300) % rng.integers(3, 80)
    labels, is_used = rng.zipf(2, 300) % 12, rng.random(300) < 0.9
    shuffle = Shuffle(is_used, labels, groups, seed)
    folds = [shuffle.fold(index, 3) for index in range(3)]
    assert np.sum(folds, axis=0).max() <= 1
    for is_out in [*folds, shuffle.share(0.5)]:
        assert not (is_out & ~is_used).any()
        assert set(groups[is_out]).isdisjoint(groups[is_used & ~is_out])
        assert set(labels[is_used & ~is_out]) == set(labels[is_used])


def test_groups_keep_every_kind_of_validation_honest():
    """Each group has its own noise as its target, and a feature that gives the group away."""
    X, y = np.column_stack([GROUPS, OFFSET]), np.random.default_rng(1).normal(size=60)[GROUPS]
    for groups, holds in ((None, np.less), (GROUPS, np.greater)):
        stopped = boostcore.train(X, y, groups=groups, n_estimators=50, validation_fraction=0.3)
        tuned = boostcore.train(X, y, groups=groups)
        folds = compare(X, y, "squared-error", groups=groups, folds=3)["squared-error"]
        losses = [stopped.history["eval_loss"][-1], tuned.tuning.trials[0]["value"], folds.rmse**2 / 2]
        assert holds(losses, y.var() / 4).all()


def test_the_names_of_groups_do_not_matter(saved_bytes):
    names = [GROUPS, pd.Series(-GROUPS).astype(str), pl.Series(GROUPS * 1.5), GROUPS.astype("datetime64[D]")]
    assert len({saved_bytes(boostcore.train(X, VALUES, groups=groups)) for groups in names}) == 1


def test_a_single_group_trains_with_the_fixed_defaults():
    assert boostcore.train(X, VALUES, groups=np.zeros(600)).n_rounds == 100


@pytest.mark.parametrize(
    "container", [np.asarray, np.ndarray.tolist, pd.DataFrame, pl.DataFrame, scipy.sparse.csr_array]
)
@pytest.mark.parametrize(("Y", "loss"), [(COLUMNS, "squared-error"), (1 * (COLUMNS > 0.5), "multilabel")])
def test_several_columns_in_any_container(container, Y, loss, tmp_path):
    boostcore.train(X, container(Y), sample_weight=WEIGHTS).save(tmp_path / "model")
    model = boostcore.load(tmp_path / "model")
    assert model.origin.name == loss
    assert_array_equal(
        model.decision_function(X), boostcore.train(X, Y, sample_weight=WEIGHTS).decision_function(X)
    )
    assert model.predict(X).shape == Y.shape


def test_columns_of_y_are_matched_by_name():
    Y = pd.DataFrame(COLUMNS, columns=["a", "b"])
    model = boostcore.train(X, Y, n_estimators=3, eval_set=(X, Y[["b", "a"]]))
    assert model.target.names == ("a", "b")
    assert_allclose(model.history["eval_loss"], model.history["train_loss"])
    with pytest.raises(ValueError, match="lacks the column 'b'"):
        boostcore.train(X, Y.rename(columns={"b": "c"}), init_model=model)


def test_metrics_are_means_over_the_columns():
    Y, w = COLUMNS > 0.5, WEIGHTS + 1
    names = ["log_loss", "auc", "average_precision", metrics.hamming_loss]
    model = boostcore.train(X[:300], Y[:300], n_estimators=4, eval_set=(X, Y, w), eval_metric=names)
    p, last = model.predict_proba(X), {name: values[-1] for name, values in model.history.items()}
    assert last["eval_auc"] == pytest.approx(metrics.roc_auc_score(Y, p, sample_weight=w))
    assert last["eval_average_precision"] == pytest.approx(
        metrics.average_precision_score(Y, p, sample_weight=w)
    )
    assert last["eval_log_loss"] == pytest.approx(last["eval_loss"] / 2)
    assert last["eval_error"] == pytest.approx(last["eval_hamming_loss"])
    names = ["rmse", "mae", metrics.r2_score]
    model = boostcore.train(X, COLUMNS, n_estimators=4, eval_set=(X, COLUMNS, w), eval_metric=names)
    for name, function in (("rmse", metrics.root_mean_squared_error), ("r2_score", metrics.r2_score)):
        assert model.history[f"eval_{name}"][-1] == pytest.approx(
            function(COLUMNS, model.predict(X), sample_weight=w)
        )


def test_a_metric_gets_the_groups_if_it_asks():
    def by_group(y, prediction, groups):
        return np.bincount(groups, np.abs(y - prediction)).max()

    assert boostcore.train(X, VALUES, groups=GROUPS, eval_metric=by_group).tuning.metric == "by_group"


LEVELS = ["low", "middle", "unused", "high"]
GRADES = np.array(["low", "middle", "high"])[np.digitize(VALUES, [0.3, 1.5])]
ORDERED = pd.Categorical(GRADES, LEVELS, ordered=True)


@pytest.mark.parametrize(
    "y",
    [
        ORDERED,
        pd.Series(ORDERED),
        pd.DataFrame({"y": ORDERED}),
        pl.Series(GRADES, dtype=pl.Enum(LEVELS)),
        pa.array(ORDERED),
    ],
    ids=lambda y: type(y).__name__,
)
def test_an_ordered_y_keeps_its_order(y, tmp_path):
    boostcore.train(X, y, n_estimators=30).save(tmp_path / "model")
    model = boostcore.load(tmp_path / "model")
    assert model.classes_.tolist() == ["low", "middle", "high"]
    assert (model.predict(X) == GRADES).mean() > 0.8
    assert compare(X, y, "mart", folds=2, n_estimators=30)["mart"].error_rate < 0.4


@pytest.mark.parametrize("y", [ORDERED, ORDERED[GRADES != "middle"]], ids=len)
def test_the_estimator_sorts_an_ordered_y_for_scikit_learns_scorers(y):
    rows = X if len(y) == len(X) else X[GRADES != "middle"]
    ordered, plain = (
        BoostClassifier("mart", n_estimators=5).fit(rows, labels) for labels in (y, np.asarray(y))
    )
    assert ordered.model_.classes_[0] == "low"
    assert_array_equal(ordered.classes_, plain.classes_)
    for method in ("predict_proba", "decision_function"):
        assert_allclose(getattr(ordered, method)(X), getattr(plain, method)(X), atol=1e-9)


def test_the_estimators_pass_on_offsets_and_groups():
    counts, extras = np.round(np.abs(VALUES)), {"offset": OFFSET, "groups": GROUPS}
    estimator, model = (
        BoostRegressor("poisson").fit(X, counts, **extras),
        boostcore.train(X, counts, "poisson", **extras),
    )
    assert_array_equal(estimator.predict(X, offset=OFFSET), model.predict(X, offset=OFFSET))


class Momentum(SquaredError):
    """Trees follow a running mean of the gradients, and predictions add the number of rounds."""

    halves_steps = False

    def start_state(self, fit):
        return {"velocity": np.zeros((fit.n_outputs, fit.n_rows)), "rounds": 0}

    def round(self, fit):
        velocity = (self.state["velocity"] + fit.statistics.gradient) / 2
        trees = fit.grow(velocity, fit.statistics.hessian)
        state = {"velocity": velocity, "rounds": self.state["rounds"] + 1}
        return Step(trees, self.leaf_values(fit, trees), state=state)

    def probabilities(self, scores):
        return scores + self.state["rounds"]


def reloaded(model, folder):
    model.save(folder / "model")
    return replace(boostcore.load(folder / "model"), loss_object=Momentum())


def test_state_is_saved_and_continuing_is_exact(tmp_path, saved_bytes):
    check_loss(Momentum)
    loss = Momentum()
    whole, half = (boostcore.train(X, VALUES, loss, n_estimators=n) for n in (8, 4))
    assert not loss.state
    for first in (half, reloaded(half, tmp_path), pickle.loads(pickle.dumps(half))):
        assert saved_bytes(boostcore.train(X, VALUES, init_model=first, n_estimators=4)) == saved_bytes(whole)


def test_a_model_of_fewer_rounds_has_the_state_of_those_rounds(tmp_path):
    model = reloaded(boostcore.train(X, VALUES, Momentum, n_estimators=5), tmp_path)
    for n, staged in enumerate(model.staged_predict(X), 1):
        expected = model.decision_function(X, n) + n
        for found in (staged, model.predict(X, n), model.truncated(n).predict(X)):
            assert_array_equal(found, expected)


def test_early_stopping_keeps_the_state_of_the_best_round():
    keywords = {"X": X[:300], "y": VALUES[:300], "learning_rate": 0.8}
    stopped = boostcore.train(
        **keywords, loss=Momentum, eval_set=(X[300:], VALUES[300:]), n_iter_no_change=5, tuning="off"
    )
    assert stopped.get_loss().state["rounds"] == stopped.n_rounds < 50
    continued = boostcore.train(**keywords, init_model=stopped, n_estimators=3, n_iter_no_change=None)
    whole = boostcore.train(**keywords, loss=Momentum, n_estimators=stopped.n_rounds + 3)
    assert_array_equal(continued.predict(X), whole.predict(X))


def test_state_by_row_starts_afresh_on_other_rows():
    first = boostcore.train(X[:300], VALUES[:300], Momentum, n_estimators=4)
    forgetful = replace(first, state=first.state.first_rounds(4))
    a, b = (
        boostcore.train(X[300:], VALUES[300:], init_model=model, n_estimators=2)
        for model in (first, forgetful)
    )
    assert_array_equal(a.predict(X), b.predict(X))


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"other": 1}, "start_state.. does not give"),
        ({"rounds": [1, 2]}, "has shape"),
        ({"rounds": np.nan}, "NaN"),
    ],
)
def test_a_wrong_state_is_refused(state, message):
    class Wrong(Momentum):
        def round(self, fit):
            return replace(super().round(fit), state=state)

    with pytest.raises(boostcore.PluginError, match=f"round 1: .*{message}"):
        boostcore.train(X, VALUES, Wrong, n_estimators=2)


class WithinGroups(RegressionLoss):
    """The squared error after taking out each group's mean residual."""

    depends_on, surrogates = "group", ("hessian",)

    def statistics(self, fit, scores):
        weights = np.ones(fit.n_rows) if fit.sample_weight is None else fit.sample_weight
        excess = scores[0] - fit.y
        excess -= (np.bincount(fit.groups, weights * excess) / np.bincount(fit.groups, weights))[fit.groups]
        return Statistics(excess**2 / 2, excess[None], np.ones(scores.shape))


def test_check_loss_respects_rows_that_depend_on_each_other():
    check_loss(WithinGroups)

    class Unweighted(WithinGroups):
        def statistics(self, fit, scores):
            excess = scores[0] - fit.y
            excess -= (np.bincount(fit.groups, excess) / np.bincount(fit.groups))[fit.groups]
            return Statistics(excess**2 / 2, excess[None], np.ones(scores.shape))

    class Leaky(WithinGroups):
        def statistics(self, fit, scores):
            return super().statistics(fit, scores * (1 + scores.mean()))

    with pytest.raises(AssertionError, match="with sample weights, the gradient"):
        check_loss(Unweighted)
    with pytest.raises(AssertionError, match="depend on that group alone"):
        check_loss(Leaky)


def test_a_loss_on_groups_needs_them_and_samples_them_whole():
    class Watched(WithinGroups):
        def round(self, fit):
            assert set(fit.groups[fit.in_sample]).isdisjoint(fit.groups[~fit.in_sample])
            return super().round(fit)

    assert boostcore.train(X, VALUES, Watched, groups=GROUPS, subsample=0.5, n_estimators=3).n_rounds == 3
    with pytest.raises(ValueError, match="needs groups="):
        boostcore.train(X, VALUES, WithinGroups)
    with pytest.raises(ValueError, match=r"in eval_set: .*EvalSet\(X, y, groups="):
        boostcore.train(X, VALUES, WithinGroups, groups=GROUPS, eval_set=(X, VALUES))


def test_compare_measures_all_by_a_loss_that_does_not_predict_y():
    y = VALUES + 9 * np.sin(GROUPS)
    test_set = EvalSet(X[300:], y[300:], groups=GROUPS[300:])
    losses = {"within": WithinGroups, "plain": "squared-error"}
    comparison = compare(
        X[:300], y[:300], losses, groups=GROUPS[:300], test_set=test_set, curves=True, peers="lightgbm"
    )
    model = boostcore.train(
        X[:300], y[:300], WithinGroups, groups=GROUPS[:300], eval_set=test_set, tuning="off"
    )
    assert comparison["within"].test_loss == pytest.approx(model.history["eval_loss"][-1])
    assert comparison.p_value("plain", "within") < 0.01
    assert comparison["lightgbm"].test_loss > comparison["within"].test_loss
    assert "group by group" in comparison.to_html()


def test_compare_has_no_p_values_if_all_rows_depend_on_each_other():
    loss = type("Centred", (SquaredError,), {"depends_on": "all"})
    comparison = compare(X, VALUES, {"a": loss, "b": "huber"}, n_estimators=3)
    assert "no P-values" in comparison.to_html()
    assert "p_paired" not in comparison.to_csv()


def test_compare_gives_the_yardstick_its_offset_and_its_own_baseline():
    loss, y = type("Centred", (SquaredError,), {"depends_on": "all"}), VALUES + OFFSET
    test_set = EvalSet(X[300:], y[300:], offset=OFFSET[300:])
    keywords = {"offset": OFFSET[:300], "n_estimators": 3}
    comparison = compare(X[:300], y[:300], [loss], test_set=test_set, **keywords)
    model = boostcore.train(X[:300], y[:300], loss, eval_set=test_set, tuning="off", **keywords)
    assert comparison["Centred"].test_loss == pytest.approx(model.history["eval_loss"][-1])
    assert comparison.baseline.test_loss == pytest.approx(
        np.mean((VALUES[300:] - VALUES[:300].mean()) ** 2) / 2
    )
    by_metric = compare(X[:300], y[:300], [loss], test_set=test_set, eval_metric="mae", **keywords)
    assert by_metric.to_records()[0]["p_baseline"] < 0.05


def test_compare_takes_offsets_and_several_columns():
    counts = np.random.default_rng(1).poisson(np.exp(OFFSET + X[:, 0]))
    comparison = compare(X, counts, task="regression", offset=OFFSET, folds=2, curves=True, n_estimators=20)
    assert "gamma" not in [result.name for result in comparison]  # some counts are zero
    assert comparison.ranked()[0].name in ("poisson", "tweedie")
    for Y, name in ((COLUMNS, "squared-error"), (COLUMNS > 0.5, "multilabel")):
        [result] = comparison = compare(X[:300], Y[:300], test_set=(X[300:], Y[300:]), curves=True)
        errors = boostcore.train(X[:300], Y[:300], tuning="off").predict(X[300:]) - Y[300:]
        assert result.name == name
        assert result.error ** (1 + (name == "squared-error")) == pytest.approx(np.square(errors).mean())
        assert name in comparison.to_html()


def test_compare_measures_two_scores_with_one_prediction_as_any_other():
    class Halves(SquaredError):
        def count_outputs(self, width):
            return 2

        def probabilities(self, scores):
            return scores.mean(axis=0, keepdims=True)

    comparison = compare(X, VALUES, {"halves": Halves, "whole": "squared-error"}, n_estimators=5)
    assert comparison["halves"].rmse == pytest.approx(comparison["whole"].rmse)


def test_a_loss_that_defines_only_statistics_still_has_its_loss_and_derivatives():
    loss, y, scores = boostcore.get_loss("poisson"), np.array([0.0, 2.0]), np.log([[3.0, 2.0]])
    assert_allclose(loss.loss(y, scores), [3, 0], atol=1e-12)
    assert_allclose(loss.derivatives(y, scores), [[[3, 0]], [[3, 2]]], atol=1e-12)


def test_validation_rows_have_their_share_of_each_rare_label():
    labels = np.column_stack([np.arange(600) % 60 == 0, np.arange(600) % 60 == 1])
    for seed in range(5):
        keywords = {"validation_fraction": 0.2, "n_estimators": 1, "random_state": seed}
        assert_allclose(boostcore.train(X, labels, **keywords).start, logit(1 / 60))


def test_early_stopping_holds_out_one_of_a_few_groups():
    model = boostcore.train(X, VALUES, groups=GROUPS % 3, n_estimators=5, n_iter_no_change=2)
    assert len(model.history["eval_loss"]) == model.n_rounds


def test_one_huge_group_beside_tiny_ones_is_fitted_in_full():
    assert boostcore.train(X, VALUES, groups=np.maximum(np.arange(600), 595)).n_rounds == 100


@pytest.mark.parametrize(
    "names",
    [
        [uuid.UUID(int=number) for number in GROUPS.tolist()],
        pd.period_range("2020-01", periods=60, freq="M")[GROUPS],
        pd.cut(GROUPS, 60),
    ],
    ids=["uuid", "period", "interval"],
)
def test_groups_may_have_names_of_any_type(names):
    assert_array_equal(encode_groups(names, 600), encode_groups(GROUPS, 600))
    with pytest.raises(ValueError, match="row 599 is missing"):
        encode_groups([*names[:599], np.nan], 600)


def test_the_intervals_of_an_array_are_ordered_classes():
    y = pd.cut(VALUES, [-9, -1, 2, 99])
    assert boostcore.train(X, y, n_estimators=1).classes_.tolist() == list(map(str, y.categories))


@pytest.mark.parametrize("argument", ["X", "y", "offset"])
def test_a_repeated_column_name_is_named(argument):
    for table in pd.DataFrame(COLUMNS, columns=["a", "a"]), pa.table(list(COLUMNS.T), names=["a", "a"]):
        with pytest.raises(ValueError, match="'a' is repeated"):
            boostcore.train(**{"X": X, "y": COLUMNS, argument: table})


def test_an_offset_with_the_targets_in_another_order_is_refused():
    y = pd.DataFrame(COLUMNS, columns=["a", "b"])
    model = boostcore.train(X, y, offset=y, n_estimators=1)
    assert not model.start.any()
    with pytest.raises(ValueError, match=r"needs the order \['a', 'b'\]"):
        model.predict(X, offset=y[["b", "a"]])
    with pytest.raises(ValueError, match=r"needs the order \['a', 'b'\]"):
        boostcore.train(X, y, offset=y[["b", "a"]])


def test_an_offset_may_be_an_array_of_no_dimensions():
    model = boostcore.train(X, VALUES, offset=np.array(2.0), n_estimators=1)
    assert_array_equal(model.predict(X, offset=np.array(2.0)), model.predict(X, offset=2))


def test_score_says_why_it_cannot_measure_several_quantiles():
    estimator = BoostRegressor("quantile", loss_params={"quantiles": [0.1, 0.9]}, n_estimators=1)
    with pytest.raises(ValueError, match="a scorer of your own"):
        estimator.fit(X, VALUES).score(X, VALUES)


def test_rows_of_no_weight_do_not_change_which_groups_are_held_out():
    def scores(rows):
        extras = {"sample_weight": WEIGHTS[rows], "groups": GROUPS[rows], "validation_fraction": 0.2}
        return boostcore.train(X[rows], VALUES[rows], n_estimators=3, **extras).predict(X)

    assert_array_equal(scores(WEIGHTS >= 0), scores(WEIGHTS > 0))
