"""Each export, run by its own runtime, against the model that it came from."""

import dataclasses
import json
import pickle
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse
import scipy.special
import shap
import treelite
from conftest import suited
from numpy.testing import assert_allclose, assert_array_equal

import boostcore
from boostcore.export import ExportError, encode, to_onnx, to_shap, to_treelite
from boostcore.plugin import Link, RegressionLoss, Step, softmax

LARGEST = np.finfo(float).max
RobustLogit = type(boostcore.get_loss("robust-logit"))


class Squares(RegressionLoss):
    def loss(self, y, scores):
        return (scores[0] - y) ** 2 / 2

    def derivatives(self, y, scores):
        return scores - y, np.ones_like(scores)


class VectorLeaves(RobustLogit):
    """Leaves that change every class, and do not sum to zero."""

    halves_steps = False

    def round(self, fit):
        trees = fit.grow_on_classes(fit.statistics.loss)
        return Step(trees, np.log1p(trees.class_weights(fit.n_outputs)))


class Shared(boostcore.plugin.VectorLeaves, type(boostcore.get_loss("squared-error"))):
    """One tree for all targets."""


class Centred(RobustLogit):
    centres_scores = True


class OwnLink(RobustLogit):
    def probabilities(self, scores):
        return softmax(np.tanh(scores))


def make_data(n_classes):
    """Classes (or with 0, values) that depend on every column, and on whether one is missing."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    signal = X.sum(axis=1) + rng.normal(size=300)
    X[rng.random(X.shape) < 0.15] = np.nan
    signal += 4 * np.isnan(X[:, 2])
    X[:5, 0], X[5:10, 0] = np.inf, -np.inf
    return X, signal.argsort().argsort() * n_classes // 300 if n_classes else signal


def fit(loss="abc-logit", n_classes=4, **params):
    X, y = make_data(n_classes)
    y = np.exp(y / 3) if loss in ("poisson", "gamma", "tweedie") else suited(loss, y)
    return boostcore.train(X, y, loss, **{"n_estimators": 4, "max_leaf_nodes": 6} | params), X


def with_edges(model, X):
    """X, and rows of it with a value moved onto a threshold, next to one or to an extreme."""
    rng, rows = np.random.default_rng(1), [X]
    for feature in range(X.shape[1]):
        cuts = np.unique(model.forest.splits["threshold"][model.forest.splits["feature"] == feature])
        with np.errstate(over="ignore"):
            near = [*cuts, *np.nextafter(cuts, np.inf), *np.nextafter(cuts, -np.inf)]
        values = np.repeat([*near, np.inf, -np.inf, np.nan, LARGEST, -LARGEST, 0.0, -0.0], 4)
        rows.append(X[rng.integers(len(X), size=len(values))])
        rows[-1][:, feature] = values
    return np.concatenate(rows)


def run_onnx(exported, matrix, **inputs):
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {"X": matrix, **inputs}), strict=True))


def run_treelite(exported, matrix, **options):
    loaded = treelite.Model.deserialize_bytes(exported.serialize_bytes())
    result = treelite.gtil.predict(loaded, matrix, nthread=1, **options).reshape(len(matrix), -1)
    return result[:, 0] if result.shape[1] == 1 else result


def assert_scores(found, model, X):
    assert_allclose(found, model.decision_function(X), rtol=1e-13, atol=1e-9, equal_nan=False, strict=True)


def check_onnx(model, X):
    if model.link is None:
        with pytest.raises(ExportError, match='only="scores"'):
            to_onnx(model)
        assert_scores(run_onnx(to_onnx(model, only="scores"), encode(model, X))["scores"], model, X)
        return
    outputs = run_onnx(to_onnx(model), encode(model, X))
    assert_scores(outputs["scores"], model, X)
    if model.target.task == "multi-label":
        assert_allclose(outputs["probabilities"], model.predict_proba(X), rtol=0, atol=1e-9, strict=True)
        assert_array_equal(outputs["label"], model.predict(X), strict=True)
        return
    if model.classes_ is None:
        assert_allclose(outputs["prediction"], model.predict(X), rtol=0, atol=1e-9, strict=True)
        return
    probabilities = model.predict_proba(X)
    assert_allclose(outputs["probabilities"], probabilities, rtol=0, atol=1e-9, equal_nan=False, strict=True)
    gaps = np.diff(np.sort(probabilities)[:, -2:]).ravel()
    assert_array_equal(outputs["label"][gaps > 1e-12], model.predict(X)[gaps > 1e-12])


def check_treelite(model, X):
    """Return the value of `only` that gave predictions, or "scores" if treelite refused the link."""
    matrix = encode(model, X)
    assert_scores(run_treelite(to_treelite(model, only="scores"), matrix), model, X)
    for only in (None, "predictions"):
        try:
            exported = to_treelite(model, only=only)
        except ExportError:
            continue
        expected = model.predict(X) if model.target.task == "regression" else model.predict_proba(X)
        expected = expected[:, 1] if model.target.is_mirrored else expected
        assert_allclose(run_treelite(exported, matrix), expected, rtol=0, atol=1e-6, equal_nan=False)
        if only is None:
            assert_scores(run_treelite(exported, matrix, pred_margin=True), model, X)
        return only
    return "scores"


def shap_totals(exported, matrix, background=None):
    explanation = shap.TreeExplainer(exported, background)(matrix, check_additivity=False)
    return explanation.base_values + explanation.values.sum(axis=1)


def check_shap(model, X):
    assert_scores(shap_totals(to_shap(model, only="scores"), encode(model, X)), model, X)


def check_all(model, X):
    check_onnx(model, X)
    check_shap(model, X)
    only = check_treelite(model, X)
    assert only is None or model.link not in map(Link, ("softmax", "identity", "exp", "sigmoid"))


def loss_cases():
    for loss in [*boostcore.available_losses(), Squares(), VectorLeaves(), Centred(), OwnLink()]:
        is_name = isinstance(loss, str)
        for n_classes in [0] if (boostcore.get_loss(loss) if is_name else loss).is_regression else [2, 4]:
            yield pytest.param(loss, n_classes, id=f"{loss if is_name else type(loss).__name__}-{n_classes}")


@pytest.mark.parametrize(("loss", "n_classes"), list(loss_cases()))
def test_every_loss(loss, n_classes):
    model, X = fit(loss, n_classes)
    assert len(model.forest.splits)
    check_all(model, with_edges(model, X))


@pytest.mark.parametrize("n_outputs", [2, 3])
@pytest.mark.parametrize("loss", ["squared-error", "quantile", "multilabel", Shared])
def test_several_outputs(loss, n_outputs):
    X, y = make_data(0)
    Y = y[:, None] + np.random.default_rng(1).normal(scale=2, size=(300, n_outputs))
    params = {"quantiles": [0.45, 0.5, 0.55][:n_outputs]} if loss == "quantile" else None
    y = y if params else Y > 0 if loss == "multilabel" else Y
    model = boostcore.train(X, y, loss, loss_params=params, n_estimators=20)
    assert not params or (np.diff(model.decision_function(X)) < 0).any()  # so the link has to sort
    check_all(model, with_edges(model, X))


@pytest.mark.parametrize(("loss", "n_classes", "width"), [("poisson", 5, 1), ("mart", 2, 1), ("mart", 3, 3)])
def test_an_offset_is_a_second_input(loss, n_classes, width):
    offset = np.random.default_rng(1).normal(size=(300, width))
    model, X = fit(loss, n_classes, offset=offset)
    outputs = run_onnx(to_onnx(model), encode(model, X), offset=offset)
    method, name = (
        (model.predict, "prediction") if loss == "poisson" else (model.predict_proba, "probabilities")
    )
    assert_allclose(outputs[name], method(X, offset=offset), strict=True)
    assert_allclose(outputs["scores"], model.decision_function(X, offset=offset), strict=True)
    with pytest.raises(ExportError, match="cannot take an offset"):
        to_treelite(model)


@pytest.mark.parametrize(("loss", "n_classes"), [("abc-logit", 2), ("abc-logit", 4), (Squares(), 0)])
def test_no_rounds(loss, n_classes):
    model, X = fit(loss, n_classes, sample_weight=np.arange(1, 301))
    check_all(dataclasses.replace(model, forest=model.forest.first_rounds(0)), X)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("width", "base"), [(1, -1), (1, 1), (2, -1)])
def test_single_leaf_trees(n_classes, width, base):
    model, X = fit(n_classes=n_classes)
    empty = model.forest.empty()
    leaf = dataclasses.replace(
        empty,
        round_sizes=np.ones(1, np.int32),
        shapes=np.array([(1, width, 0, base)], empty.shapes.dtype),
        values=np.array([0.3, 0.8][:width]),
        leaf_weights=np.ones(1),
    )
    for forests in ([leaf], [leaf, model.forest, leaf]):
        check_all(dataclasses.replace(model, forest=empty.join(forests)), X)


@pytest.mark.parametrize(
    "pair",
    [
        (1.0, np.nextafter(1.0, 2)),
        (0.0, 5e-324),
        (np.nextafter(LARGEST, 0), LARGEST),
        (LARGEST, np.inf),
        (-np.inf, -LARGEST),
        (1.0, np.nan),
        (np.inf, np.nan),
    ],
    ids=str,
)
def test_hard_pairs_stay_apart(pair):
    X, y = np.repeat(pair, 20)[:, None], np.repeat([0, 1], 20)
    model = boostcore.train(X, y, n_estimators=3)
    assert_array_equal(model.predict(X), y)
    check_all(model, with_edges(model, X))


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("kind", ["softmax", "one-vs-rest", "coherence"])
@pytest.mark.parametrize("scale", [1, 0.3, 500])
@pytest.mark.parametrize("shift", [0, -2000, 2000])
def test_standard_links_at_any_size(n_classes, kind, scale, shift):
    model, X = fit("robust-logit", n_classes)
    model = dataclasses.replace(model, link=Link(kind, scale), start=model.start + shift)
    check_onnx(model, X)
    if kind == "softmax":
        expected = None if n_classes == 2 or scale == 1 else "predictions"
    else:
        expected = None if (kind, n_classes, shift) == ("one-vs-rest", 2, 0) else "scores"
    assert check_treelite(model, X) == expected


def test_scaled_regression_link():
    model, X = fit(Squares(), 0)
    model = dataclasses.replace(model, link=Link("identity", 3))
    check_onnx(model, X)
    assert check_treelite(model, X) == "predictions"


@pytest.mark.parametrize(
    ("link", "advice"),
    [(None, "scores"), (Link("one-vs-rest"), "scores"), (Link("softmax", 2), "predictions")],
)
def test_treelite_refusals_name_what_works(link, advice):
    with pytest.raises(ExportError, match=f'only="{advice}"'):
        to_treelite(dataclasses.replace(fit()[0], link=link))


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    codes, size = rng.integers(0, [90, 5], (3000, 2)), rng.normal(size=3000)
    X = pd.DataFrame({"town": [f"t{code}" for code in codes[:, 0]], "größe": size, "kind": codes[:, 1]})
    X.loc[::9, "town"] = None
    y = np.array(["ä", "b", "c"])[(codes.sum(axis=1) + (size > 1)) % 3]
    return boostcore.train(X, y, n_estimators=5, categorical_features=["kind"]), X, y


@pytest.mark.filterwarnings("ignore:.*levels that the model does not know")
def test_categories_with_missing_and_unseen_levels(frame):
    model, X, _ = frame
    assert model.forest.levels.max() > 64
    X = X[["kind", "größe", "town"]].copy()
    X.loc[::7, "town"], X.loc[::5, "kind"] = "unseen", 99
    check_onnx(model, X)
    assert check_treelite(model, X) is None


def test_shap_refuses_categories_with_advice_that_works(frame):
    model, X, y = frame
    with pytest.raises(ExportError, match=r"categorical splits.*'(town|kind)'.*encode\(model, X\)"):
        to_shap(model)
    check_shap(boostcore.train(encode(model, X), y, n_estimators=2), encode(model, X)[:50])


def test_metadata_is_enough_to_encode_a_frame(frame):
    model, X, _ = frame
    metadata = {entry.key: json.loads(entry.value) for entry in to_onnx(model).metadata_props}
    assert metadata == to_treelite(model).attributes
    assert metadata["classes"] == model.classes_.tolist()
    table = X[metadata["columns"]["names"]].copy()
    for column in metadata["columns"]["non_numbers"]:
        name = table.columns[column["index"]]
        table[name] = table[name].map({level: code for code, level in enumerate(column["levels"])})
    assert_array_equal(table.to_numpy(float), encode(model, X))


@pytest.mark.parametrize("labels", [[False, True], [-1, 7], [1.0, 2.0], ["no", "sí"], np.uint8([3, 200])])
def test_onnx_labels_keep_their_type(labels):
    X, y = make_data(2)
    model = boostcore.train(X, np.array(labels)[y], n_estimators=3)
    found = run_onnx(to_onnx(model), X)["label"]
    assert_array_equal(found, model.predict(X))
    assert found.dtype == (object if isinstance(labels[0], str) else model.classes_.dtype)


@pytest.mark.parametrize("convert", [scipy.sparse.csr_matrix, np.float32, np.asfortranarray])
def test_encode_gives_what_the_runtimes_read(convert):
    model, X = fit()
    check_all(model, convert(np.where(np.abs(X) < 0.5, 0, X)))


@pytest.mark.parametrize(
    ("loss", "n_classes", "onnx_copies", "treelite_copies"),
    [("mart", 20, 1, 1), ("mart", 2, 1, 1), ("abc-logit", 20, 2, 2), (Centred(), 20, 1, 1)],
)
def test_trees_are_not_repeated_for_every_class(loss, n_classes, onnx_copies, treelite_copies):
    model, _ = fit(loss, n_classes)
    roots = onnx.helper.get_node_attr_value(to_onnx(model).graph.node[0], "tree_roots")
    assert len(roots) == onnx_copies * model.n_trees
    assert to_treelite(model).num_tree == treelite_copies * model.n_trees


def test_shap_baseline_is_the_mean_training_score_even_after_a_background_set():
    model, X = fit()
    exported = to_shap(model)
    explanation = shap.TreeExplainer(exported, X[:40])(X)
    totals = explanation.base_values + explanation.values.sum(axis=1)
    assert_allclose(totals, model.decision_function(X), atol=1e-5)
    assert_allclose(shap.TreeExplainer(exported).expected_value, model.decision_function(X).mean(axis=0))


@pytest.mark.parametrize(("loss", "n_classes"), list(loss_cases()))
def test_shap_explains_log_odds_with_two_classes_and_otherwise_the_scores(loss, n_classes):
    model, X = fit(loss, n_classes)
    if not model.target.is_mirrored:
        assert_scores(shap_totals(to_shap(model), X), model, X)
    elif model.link is None or model.link.kind == "coherence":
        with pytest.raises(ExportError, match=r'log-odds.*only="scores"'):
            to_shap(model)
    else:
        probabilities = scipy.special.expit(shap_totals(to_shap(model), X))
        assert_allclose(probabilities, model.predict_proba(X)[:, 1], atol=1e-12)


def fit_chain(n_features, n_steps=1):
    """One tree that parts a row at a time from the rest, which is the worst shape for shap's rounding."""
    rare = [np.eye(n_features) * (step + 1) for step in range(n_steps)]
    X = np.vstack([*rare, np.zeros((2000, n_features))])
    y = (X > 0).sum(axis=1) * 3 ** X.sum(axis=1) * np.random.default_rng(0).uniform(1, 2, len(X))
    shape = {"max_leaf_nodes": n_features * n_steps + 1, "min_samples_leaf": 1, "l2_regularization": 0}
    return boostcore.train(X, y / y.max(), Squares(), n_estimators=1, learning_rate=1, **shape), X[:-1990]


@pytest.mark.parametrize(("n_features", "n_steps"), [(36, 1), (36, 4), (8, 10)])
def test_shap_adds_up_on_the_deepest_trees_that_it_is_given(n_features, n_steps):
    model, X = fit_chain(n_features, n_steps)
    assert model.trees_table()["depth"].max() >= 36
    assert_allclose(shap_totals(to_shap(model), X), model.predict(X), atol=1e-6)


def test_shap_refuses_paths_on_which_it_would_not_add_up():
    with pytest.raises(ExportError, match=r"62 different features.*max_depth=36"):
        to_shap(fit_chain(62)[0])
    model, X = fit_chain(31)
    exported = to_shap(model)
    with pytest.raises(ExportError, match=r"background set.*max_depth=30"):
        shap.TreeExplainer(exported, X)


def test_shap_adds_up_on_the_longest_path_that_it_is_given_with_a_background_set():
    model, rows = fit_chain(30)[0], np.tri(30)
    assert_allclose(shap_totals(to_shap(model), rows, 1 - rows), model.predict(rows), atol=1e-5)


def fit_rounded(convert):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4))
    y = X.sum(axis=1) + rng.normal(size=400)
    X = convert(X)
    return boostcore.train(X[:200], y[:200], Squares(), n_estimators=30, min_samples_leaf=2), X.astype(float)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("digits", "shift"), [(0, 0), (1, 0), (1, 1000), (2, 0)])
def test_shap_adds_up_with_a_background_set_on_rounded_data(digits, shift, dtype):
    model, X = fit_rounded(lambda X: (X + shift).round(digits).astype(dtype))
    exported = pickle.loads(pickle.dumps(to_shap(model)))
    assert_allclose(shap_totals(exported, X, X[:20]), model.predict(X), atol=1e-5)
    edges = with_edges(model, X)[::20]
    assert_scores(shap_totals(exported, edges), model, edges)


def test_shap_adds_up_with_a_background_set_on_the_rows_that_it_is_shown():
    model, X = fit_rounded(lambda X: (10 * X).round() / 255)
    assert_allclose(shap_totals(to_shap(model, rows=X), X, X[:20]), model.predict(X), atol=1e-5)


@pytest.mark.parametrize("shows_rows", [False, True])
def test_shap_refuses_a_background_set_where_float32_cannot_separate_values(shows_rows):
    model, X = fit_rounded(lambda X: (100 * X).round() + 1.7e9)
    exported = to_shap(model, rows=X if shows_rows else None)
    with pytest.raises(ExportError, match=r"float32.*column \d.*Leave the background set out"):
        shap.TreeExplainer(exported, X[:20])
    assert_scores(shap_totals(exported, X), model, X)


def test_shap_will_not_explain_probabilities():
    model, X = fit()
    with pytest.raises(Exception, match="known objective"):
        shap.TreeExplainer(to_shap(model), X[:10], model_output="probability")


@pytest.mark.parametrize("target", ["onnx", "treelite", "shap"])
def test_missing_dependency_says_what_to_install(target, monkeypatch):
    monkeypatch.setitem(sys.modules, target, None)
    with pytest.raises(ImportError, match=rf"pip install 'boostcore\[{target}\]'"):
        getattr(boostcore.export, f"to_{target}")(fit()[0])


def test_wrong_arguments():
    with pytest.raises(TypeError, match=r"needs a boostcore\.Model"):
        to_shap("model.bcm")
    with pytest.raises(ValueError, match="only must be one of 'scores'"):
        to_onnx(fit()[0], only="raw")


def test_no_onnx_root_has_two_children_of_one_number():
    """onnxruntime before 1.24 gives wrong scores for such a tree."""
    node = to_onnx(fit("adaboost", 2)[0]).graph.node[0]
    names = "tree_roots", "nodes_truenodeids", "nodes_falsenodeids"
    roots, left, right = (onnx.helper.get_node_attr_value(node, name) for name in names)
    assert all(left[root] != right[root] for root in roots)
