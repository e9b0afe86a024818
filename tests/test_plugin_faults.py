"""A loss that breaks the contract gets an error that names it, the round and the cause."""

import numpy as np
import pytest
from fake_distributions import site_fixture  # noqa: F401
from plain_loss import Plain, variant, with_derivatives

import boostcore
from boostcore import PluginError
from boostcore.plugin import BaseClassSearch, Link, Step, Stop

FAILS_IN_ROUND_3 = """
import numpy as np
from boostcore.plugin import BaseClassSearch
from plain_loss import Plain

class Mine({bases}):
    def round(self, fit):
        _, gradient, hessian, coupling = fit.statistics
        if fit.round_index == 2:
            {fault}
        fit.statistics = fit.statistics._replace(gradient=gradient, hessian=hessian, coupling=coupling)
        return super().round(fit)
"""


@pytest.mark.parametrize("bases", ["Plain", "BaseClassSearch, Plain"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("gradient = gradient.T", r"the gradient has shape \(400, 3\); .*\(classes, rows\) = \(3, 400\)"),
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
    (variant(probabilities=lambda _, scores: scores.T), "in its link: the result has shape"),
    (variant(probabilities=lambda _, scores: scores * np.nan), "in its link: the result is NaN"),
    (variant(learning_rate=None), "learning_rate must be"),
    (variant(max_leaf_nodes=None), "max_leaf_nodes must be"),
    (variant(split_by="row"), "split_by must be one of"),
]


@pytest.mark.parametrize(("loss", "cause"), CARELESS, ids=[cause for _, cause in CARELESS])
def test_a_careless_loss_is_told_what_is_wrong(three_classes, loss, cause):
    X, y = three_classes
    with pytest.raises(PluginError, match=f"loss 'Variant' failed .*{cause}"):
        boostcore.train(X, y, loss, n_estimators=2).predict(X)


@pytest.mark.parametrize("mixins", [(), (BaseClassSearch,)])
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


def test_a_stop_before_any_round_leaves_a_usable_model(three_classes):
    X, y = three_classes
    model = boostcore.train(X, y, variant(round=lambda *_: Stop("nothing to do")))
    assert (model.n_rounds, model.stop_reason) == (0, "nothing to do")
    assert np.allclose(model.predict_proba(X), np.bincount(y) / len(y))
