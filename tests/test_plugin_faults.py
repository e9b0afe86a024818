"""A loss that breaks the contract gets an error that names it, the round and the cause."""

import functools
import signal
import sys
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from boostcore_losses.abc import AbcLogit
from boostcore_losses.gentleboost_c import GentleBoostC
from boostcore_losses.robust_logit import RobustLogit
from boostcore_losses.samme import Samme, SammeR
from boostcore_losses.squared_error import SquaredError
from fake_distributions import site_fixture  # noqa: F401
from plain_loss import Plain, variant, with_derivatives

import boostcore
from boostcore import PluginError
from boostcore.plugin import BaseClassSearch, Link, RegressionLoss, Step, Stop, VectorLeaves, exp, softmax
from boostcore.testing import check_loss

FAILS_IN_ROUND_3 = """
import numpy as np
from boostcore.plugin import BaseClassSearch, VectorLeaves
from plain_loss import Plain

class Mine({bases}):
    def round(self, fit):
        _, gradient, hessian, coupling = fit.statistics
        if fit.round_index == 2:
            {fault}
        fit.statistics = fit.statistics._replace(gradient=gradient, hessian=hessian, coupling=coupling)
        return super().round(fit)
"""


@pytest.mark.parametrize("bases", ["Plain", "BaseClassSearch, Plain", "VectorLeaves, Plain"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("gradient = gradient.T", r"the gradient has shape \(400, 3\); .*\(outputs, rows\) = \(3, 400\)"),
        ("hessian = hessian[0]", r"the hessian has shape \(400,\)"),
        ("gradient[1, 7] = np.nan", "the gradient is NaN at row 7"),
        ("hessian[2, 8] = np.inf", "the hessian is infinite at row 8"),
        ("hessian[:, 9] = -1", "the hessian is negative at row 9"),
        ("1 / 0", "ZeroDivisionError"),
    ],
)
def test_the_error_names_plugin_distribution_and_round(site, three_classes, bases, fault, cause):
    site.install("fake-a", "mine", source=FAILS_IN_ROUND_3.format(bases=bases, fault=fault))
    with pytest.raises(PluginError, match=f"loss 'mine' from 'fake-a' failed in round 3: {cause}"):
        boostcore.train(*three_classes, "mine", tuning="off")
    # A trial has only some of the rows.
    with pytest.raises(
        PluginError, match=f"'mine' from 'fake-a' failed in round 3: {cause.replace('400', '320')}"
    ):
        boostcore.train(*three_classes, "mine")
    assert boostcore.train(*three_classes, "mine", n_estimators=2).n_rounds == 2


def with_round(make_step):
    def round(self, fit):
        step = Plain.round(self, fit)
        return make_step(step.trees, step.values)

    return variant(round=round)


def overwrite(array):
    array[:] = 0


CARELESS = [
    (variant(loss=lambda *_: None), "the loss is missing"),
    (variant(loss=lambda *_: 0.5), r"the loss has shape \(\)"),
    (variant(loss=lambda _, y, scores: np.full(len(y), np.nan)), "the loss is NaN"),
    (variant(loss=lambda _, y, scores: overwrite(scores)), "read-only"),
    (variant(loss=lambda _, y, scores: overwrite(y)), "read-only"),
    (variant(round=lambda _, fit: overwrite(fit.scores)), "read-only"),
    (variant(leaf_values=lambda _, fit, trees: overwrite(trees.leaf_of_row(0))), "read-only"),
    (variant(boostcore.plugin.Loss), r"must define loss\(y, scores\)"),
    (with_derivatives(lambda g, h, c: None), r"must return \(gradient, hessian\)"),
    (with_derivatives(lambda g, h, c: g), r"must return \(gradient, hessian\)"),
    (with_derivatives(lambda g, h, c: (g, None)), "the hessian is missing"),
    (with_derivatives(lambda g, h, c: (g, 1.0)), r"the hessian has shape \(\)"),
    (variant(statistics=lambda *_: None), "must return a Statistics, not NoneType"),
    (variant(leaf_values=lambda *_: None), "the leaf values are None"),
    (with_round(lambda trees, values: None), "must return a Step or a Stop, not NoneType"),
    (with_round(lambda trees, values: (trees, values)), "must return a Step or a Stop, not tuple"),
    (with_round(lambda trees, values: Step(values, trees)), "first takes the Trees"),
    (with_round(lambda trees, values: Step(trees, values.T)), r"not \(trees, leaves\)"),
    (with_round(lambda trees, values: Step(trees, values * np.nan)), "a leaf value is NaN"),
    (with_round(lambda trees, values: Step(trees.take([]), values[:0])), "no trees"),
    (with_round(lambda trees, values: Step(trees, values, "done")), "notes must be a dict"),
    (with_round(lambda trees, values: Step(trees, values, {"a": "b"})), "note 'a' must be a number"),
    (variant(round=lambda _, fit: fit.grow(fit.scores, fit.scores**2, [9])), "no tree can have output 9"),
    (variant(start=lambda *_: None), r"start\(\) must return 3 finite scores"),
    (variant(link=lambda *_: "softmax"), "must return a Link or None, not 'softmax'"),
    (variant(link=Link("softmax")), "link must be a method"),
    (variant(link=lambda *_: None), "must define probabilities"),
    (variant(probabilities=lambda _, scores: scores.T), "in its link: the result of .* has shape"),
    (variant(probabilities=lambda _, scores: scores * np.nan), "in its link: the result of .* is NaN"),
    (variant(learning_rate=None), "learning_rate must be"),
    (variant(max_leaf_nodes=None), "max_leaf_nodes must be"),
    (variant(split_by="row"), "split_by must be one of"),
]


@pytest.mark.parametrize(("loss", "cause"), CARELESS, ids=[cause for _, cause in CARELESS])
def test_a_careless_loss_is_told_what_is_wrong(three_classes, loss, cause):
    X, y = three_classes
    with pytest.raises(PluginError, match=f"loss 'Variant' failed .*{cause}"):
        boostcore.train(X, y, loss, n_estimators=2).predict(X)


@pytest.mark.parametrize("mixins", [(), (BaseClassSearch,), (VectorLeaves,)])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("convert", [np.ndarray.tolist, np.asfortranarray, lambda a: a.astype(np.float32)])
def test_lists_and_other_layouts_and_types_train(three_classes, convert, is_weighted, mixins):
    X, y = three_classes
    converted = with_derivatives(
        lambda *arrays: [convert(array) for array in arrays],
        loss=lambda _, y, scores: convert(Plain().loss(y, scores)),
    )
    weights = 1 + X[:, 0] ** 2 if is_weighted else None
    settings = {"n_estimators": 3, "max_leaf_nodes": 3, "sample_weight": weights, "eval_set": (X, y)}
    models = [
        boostcore.train(X, y, type("L", (*mixins, base), {}), **settings) for base in (converted, Plain)
    ]
    assert np.allclose(models[0].raw_scores(X), models[1].raw_scores(X), atol=1e-5)


def test_trees_kept_from_another_fit_are_refused(three_classes):
    X, y = three_classes
    kept = []
    loss = with_round(lambda trees, values: kept.append(Step(trees, values)) or kept[0])
    boostcore.train(X[:50], y[:50], loss, n_estimators=1)
    with pytest.raises(PluginError, match="grown on other rows"):
        boostcore.train(X, y, loss)


def test_the_traceback_leads_to_the_authors_line(three_classes):
    with pytest.raises(PluginError) as caught:
        boostcore.train(*three_classes, variant(loss=lambda *_: {}["typo"]))
    assert isinstance(caught.value.__cause__, KeyError)


@pytest.mark.parametrize(("tuning", "tolerance"), [("off", 1e-8), ("quick", 1e-3)])
def test_a_stop_before_any_round_leaves_a_usable_model(three_classes, tuning, tolerance):
    X, y = three_classes
    model = boostcore.train(X, y, variant(round=lambda *_: Stop("nothing to do")), tuning=tuning)
    assert (model.n_rounds, model.stop_reason) == (0, "nothing to do")
    assert np.allclose(model.predict_proba(X), np.bincount(y) / len(y), atol=tolerance)


@pytest.mark.parametrize("base", [RobustLogit, AbcLogit, GentleBoostC])
def test_overriding_a_built_ins_derivatives_or_loss_takes_effect(three_classes, base):
    X, y = three_classes

    def stiffer(self, y, scores):
        gradient, hessian = RobustLogit.derivatives(self, y, scores)
        return gradient, 8 * hessian

    plain, stiff, doubled = (
        boostcore.train(X, y, loss, n_estimators=1)
        for loss in (
            base,
            variant(base, derivatives=stiffer),
            variant(base, loss=lambda self, y, scores: 2 * base.loss(self, y, scores)),
        )
    )
    assert np.abs(stiff.forest.values).max() < np.abs(plain.forest.values).max() / 2
    assert doubled.history["train_loss"] == 2 * plain.history["train_loss"]


def test_a_subclass_that_also_overrides_statistics_gets_the_built_ins_own(three_classes):
    class Doubled(RobustLogit):
        def loss(self, y, scores):
            return 2 * super().loss(y, scores)

        def statistics(self, fit, scores):
            loss, gradient, hessian, _ = super().statistics(fit, scores)
            return boostcore.plugin.Statistics(2 * loss, 2 * gradient, 2 * hessian)

    check_loss(Doubled)


class Undecorated(RobustLogit):
    max_step: float = 0.5


@dataclass(kw_only=True)
class Unannotated(RobustLogit):
    init = "zero"


IN_VAIN = [
    (variant(leaf_value=lambda self, fit, trees: 0), "Did you mean 'leaf_values'"),
    (variant(laef_values=lambda self, fit, trees: 0), "defines 'laef_values'"),
    (variant(probability=lambda self, scores: scores), "Did you mean 'probabilities'"),
    (variant(max_steps=1.0), "Did you mean 'max_step'"),
    (variant(AbcLogit, candidate=lambda self, fit: [0]), "Did you mean 'candidates'"),
    (Undecorated, "sets max_step = 0.5, but the constructor's default 4.0 hides it"),
    (Unannotated, "Give it a type annotation"),
    (variant(RobustLogit, __post_init__=lambda self: None), "never called: put @dataclass on Variant"),
    (variant(SammeR, derivatives=Plain.derivatives), r"would not follow derivatives\(\)"),
    (variant(Samme, loss=lambda self, y, scores: Samme.loss(self, y, scores)), r"would not follow loss\(\)"),
]


@pytest.mark.parametrize(("loss", "cause"), IN_VAIN, ids=[cause for _, cause in IN_VAIN])
def test_a_member_that_would_be_ignored_is_refused(three_classes, loss, cause):
    with pytest.raises(PluginError, match=cause):
        boostcore.train(*three_classes, loss)
    with pytest.raises(AssertionError, match=cause):
        check_loss(loss)


def test_helpers_with_names_like_the_contracts_are_allowed(three_classes):
    class Helped(Plain):
        def set_params(self): ...

        def losses(self, y, scores):
            return Plain.loss(self, y, scores)

    class Helping(Helped):
        def loss(self, y, scores):
            return self.losses(y, scores)

    assert boostcore.train(*three_classes, Helping, n_estimators=1).n_rounds == 1


def rounds_of(loss):
    return loss.rounds


def logged(method):
    return lambda *arguments: method(*arguments)


@pytest.mark.parametrize(
    "members",
    [
        {"l1_regularization": 0.1},
        {"learning_rate_decay": 0.9},
        {"leaf_value_cap": 2.0},
        {"rounds": 3, "describe": lambda self: rounds_of(self)},
        {"rounds": 3, "describe": logged(lambda self: self.rounds)},
        {"rounds": 3, "describe": lambda self: getattr(self, "rounds", 1)},
    ],
)
def test_members_that_are_meant_or_used_indirectly_are_allowed(three_classes, members):
    assert boostcore.train(*three_classes, variant(**members), n_estimators=1).n_rounds == 1


def test_the_trait_that_was_renamed_gets_a_warning(three_classes):
    with pytest.warns(FutureWarning, match="Rename it to l2_regularization"):
        assert boostcore.train(*three_classes, variant(l2_with_categories=3.0), n_estimators=1).n_rounds == 1
    renamed = boostcore.train(*three_classes, variant(l2_regularization=3), n_estimators=1)
    assert renamed.params["l2_regularization"] == 3


def test_eval_error_is_the_error_of_predict(three_classes):
    X, y = three_classes
    loss = variant(
        init="zero",
        loss=lambda _, y, scores: Plain().loss(y, -scores),
        derivatives=lambda _, y, s: (-Plain().derivatives(y, -s)[0], Plain().derivatives(y, -s)[1]),
        probabilities=lambda _, scores: softmax(-scores),
    )
    model = boostcore.train(X, y, loss, n_estimators=5, eval_set=(X, y))
    assert model.history["eval_error"][-1] == np.mean(model.predict(X) != y) < 0.3


class Momentum(Plain):
    def round(self, fit):
        velocity = fit.buffer("velocity")
        velocity[:] = fit.statistics.gradient + (0.5 * velocity if fit.round_index else 0)
        trees = fit.grow(velocity, fit.statistics.hessian)
        return Step(trees, self.leaf_values(fit, trees))


def test_state_in_a_buffer_cannot_be_continued(three_classes):
    first = boostcore.train(*three_classes, Momentum, n_estimators=3)
    with pytest.raises(PluginError, match=r"in round 4: .* keeps state in fit.buffer cannot continue"):
        boostcore.train(*three_classes, init_model=first)
    with pytest.raises(AssertionError, match="cannot continue"):
        check_loss(Momentum)


@pytest.mark.parametrize(
    ("value", "round", "cause"), [(np.nan, 1, "NaN"), (np.nan, 3, "NaN"), (np.inf, 1, "inf")]
)
def test_a_validation_loss_that_ranks_no_round_is_an_error(three_classes, value, round, cause):
    X, y = three_classes
    calls = []

    def loss(self, y, scores):
        calls.extend([len(y)] * (len(y) == 7))
        return Plain.loss(self, y, scores) + (value if len(y) == 7 and len(calls) >= round else 0)

    with pytest.raises(PluginError, match=f"in round {round}: the validation loss is {cause}"):
        boostcore.train(X, y, variant(loss=loss), eval_set=(X[:7], y[:7]), n_iter_no_change=5)


@pytest.mark.parametrize("later", [1.0, [1.0], [1.0, 2.0, 3.0]])
def test_a_note_that_changes_shape_is_an_error_at_that_round(three_classes, later):
    def round(self, fit):
        step = Plain.round(self, fit)
        return Step(step.trees, step.values, {"a": later if fit.round_index >= 2 else [1, 2]})

    first = boostcore.train(*three_classes, variant(round=round), n_estimators=2)
    for keywords in ({"loss": first.get_loss()}, {"init_model": first}):
        with pytest.raises(PluginError, match="in round 3: the note 'a' has shape"):
            boostcore.train(*three_classes, **keywords)


@pytest.mark.parametrize("keywords", [{}, {"subsample": 0.5}, {"l2_regularization": 0}])
@pytest.mark.parametrize(
    "loss",
    [
        with_derivatives(lambda g, h, c: (-g, h)),
        with_derivatives(lambda g, h, c: (-g, h), halves_steps=False),
        variant(SquaredError, derivatives=lambda _, y, scores: (y - scores, np.ones_like(scores))),
    ],
)
def test_a_gradient_of_the_wrong_sign_is_named(three_classes, loss, keywords):
    with pytest.raises(PluginError, match="in round 1: the gradient has the wrong sign"):
        boostcore.train(*three_classes, loss, **keywords)


def test_leaves_of_the_wrong_sign_are_named(three_classes):
    with pytest.raises(PluginError, match="in round 1: the leaf values have the wrong sign"):
        boostcore.train(*three_classes, with_round(lambda trees, values: Step(trees, -values)))


def test_a_zero_hessian_is_named(three_classes):
    cause = "the hessian is zero on every row"
    with pytest.warns(UserWarning, match=cause):  # clipped steps still lower the loss
        boostcore.train(*three_classes, with_derivatives(lambda g, h, c: (g, 0 * h)), n_estimators=2)
    flat = variant(SquaredError, derivatives=lambda _, y, scores: (scores - y, 0 * scores))
    with pytest.raises(PluginError, match=f"in round 1: {cause}"), pytest.warns(UserWarning, match=cause):
        boostcore.train(*three_classes, flat, l2_regularization=0)


class Poisson(RegressionLoss):
    def loss(self, y, scores):
        return exp(scores[0]) - y * scores[0]

    def derivatives(self, y, scores):
        return exp(scores) - y, exp(scores)

    def probabilities(self, scores):
        return exp(scores)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_the_default_start_minimises_a_loss_on_the_log_scale(unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(301, 2))
    y = unit * rng.poisson(100 * np.exp(X[:, 0] / 5))

    def start(loss):
        return boostcore.train(X, y, variant(SquaredError, loss=loss), n_estimators=1).start[0]

    model = boostcore.train(X, y, Poisson, n_estimators=3)
    assert model.predict(X, n_rounds=0)[0] == pytest.approx(y.mean(), rel=1e-4, abs=0)
    assert model.predict(X).max() < y.max()
    assert start(lambda _, y, s: (np.log(y) - s[0]) ** 2) == pytest.approx(np.log(y).mean(), abs=1e-4)


def pinball(quantile, of_target, of_score):
    def loss(self, y, scores):
        residuals = of_target(y) - of_score(scores[0])
        return np.maximum(quantile * residuals, (quantile - 1) * residuals)

    def derivatives(self, y, scores):
        return (of_target(y) <= of_score(scores)) - quantile, np.ones_like(scores)

    return variant(RegressionLoss, loss=loss, derivatives=derivatives)


@pytest.mark.parametrize("quantile", [0.02, 0.2, 0.5, 0.9])
@pytest.mark.parametrize("scales", [(np.asarray, np.asarray), (np.log1p, np.asarray), (np.asarray, exp)])
def test_a_quantile_loss_does_not_start_where_rows_tie(quantile, scales):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 2))
    for y in (rng.poisson(np.exp(X[:, 0])), np.clip(np.round(3 + X[:, 0]), 1, 5)):
        model = boostcore.train(X, y, pinball(quantile, *scales), n_estimators=10)
        assert model.n_rounds == 10
        assert model.start[0] == pytest.approx(y.mean())


def test_a_quantile_of_large_counts_starts_at_the_mean_unless_its_link_is_the_log():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(301, 2)), rng.poisson(100, 301)
    plain, logged = (
        boostcore.train(X, y, pinball(0.9, np.asarray, link), n_estimators=1) for link in (np.asarray, exp)
    )
    assert plain.start[0] == pytest.approx(y.mean())
    assert np.exp(logged.start[0]) == pytest.approx(np.quantile(y, 0.9))


@pytest.mark.parametrize("mixins", [(), (VectorLeaves,)])
@pytest.mark.parametrize("unit", [1, 1e-6, 1e-12])
def test_rounds_with_no_split_fit_scores_of_any_scale(unit, mixins):
    def derivatives(self, y, scores):
        gradient, hessian, coupling = Plain().derivatives(y, scores / unit)
        return gradient / unit, hessian / unit**2, coupling / unit

    scaled = variant(
        init="zero",
        loss=lambda _, y, scores: Plain().loss(y, scores / unit),
        derivatives=derivatives,
        probabilities=lambda _, scores: softmax(scores / unit),
    )
    X, y = np.zeros((100, 1)), np.repeat([0, 1, 2], [10, 30, 60])
    model = boostcore.train(X, y, type("L", (*mixins, scaled), {}), n_estimators=40, learning_rate=0.5)
    assert model.predict_proba(X)[0] == pytest.approx([0.1, 0.3, 0.6], abs=1e-5)


def test_a_trees_leaves_do_not_depend_on_the_other_trees_bases(three_classes):
    values = []

    def round(self, fit):
        _, gradient, hessian, coupling = fit.statistics
        for outputs, bases in (([0, 1], [-1, 2]), ([1, 0], [2, -1])):
            trees = fit.grow(gradient, hessian, outputs, bases=bases, coupling=coupling)
            values.append(self.leaf_values(fit, trees))
        return Stop("done")

    boostcore.train(*three_classes, variant(round=round))
    np.testing.assert_array_equal(values[0], values[1][::-1])


def time_out(number, frame):
    del number, frame
    raise TimeoutError


def time_out_once(number, frame, error=TimeoutError):
    signal.signal(number, signal.SIG_IGN)
    raise error


@pytest.mark.parametrize("call", [boostcore.train, boostcore.compare, lambda X, y, loss: check_loss(loss)])
@pytest.mark.parametrize(
    ("handler", "error"),
    [
        (lambda *_: sys.exit(3), SystemExit),
        (time_out, TimeoutError),
        (time_out_once, TimeoutError),
        (functools.partial(time_out_once, error=ValueError), ValueError),
    ],
)
def test_what_a_signal_handler_raises_passes_through(three_classes, call, handler, error):
    before = signal.signal(signal.SIGTERM, handler)
    try:
        with pytest.raises(error) as caught:
            call(*three_classes, variant(round=lambda *_: signal.raise_signal(signal.SIGTERM)))
    finally:
        signal.signal(signal.SIGTERM, before)
    assert type(caught.value) is error


def test_cached_tells_apart_functions_that_differ_in_a_number():
    calls = []

    def shifted(fit, by):
        calls.append(by)
        return fit.y + by

    def statistics(self, fit, scores):
        for k in (1, 2):
            for function in (
                lambda fit: shifted(fit, k),  # noqa: B023
                lambda fit, k=k: shifted(fit, k),
                partial(shifted, by=k),
            ):
                np.testing.assert_array_equal(fit.cached(function), fit.y + k)
        return Plain.statistics(self, fit, scores)

    boostcore.train(
        np.arange(40.0)[:, None], np.arange(40) // 20, variant(statistics=statistics), n_estimators=3
    )
    assert calls == [1, 1, 1, 2, 2, 2]


def test_trees_that_another_fit_grew_are_refused():
    kept = []

    class Hoarder(SquaredError):
        def round(self, fit):
            kept.append(super().round(fit))
            return kept[0]

    wide = np.random.default_rng(0).normal(size=(60, 9))
    boostcore.train(wide, wide[:, 8], Hoarder(), n_estimators=1)
    with pytest.raises(boostcore.PluginError, match="grown on other rows"):
        boostcore.train(wide[:, :2], wide[:, 8], Hoarder(), n_estimators=1)
