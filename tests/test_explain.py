"""`Model.explain` against the definition of Shapley values."""

import dataclasses
import datetime
import math
import os
import pickle
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import scipy.sparse
from conftest import suited

import boostcore
from boostcore import limits
from boostcore._core.records import SPLIT, TREE
from boostcore._trees.forest import Forest
from boostcore.inspection import link_nodes


def expected_leaf(tree, X, is_known):
    """For each set of known features and each row. At a split on an unknown feature, a row goes both ways."""
    nodes = link_nodes(tree)

    def below(node):
        if nodes.leaf[node] >= 0:
            return tree.values[nodes.leaf[node]]
        index = nodes.split[node]
        split = tree.splits[index]
        x = X[:, split["feature"]]
        right = np.isin(x, tree.levels[index]) if split["is_categorical"] else x > split["threshold"]
        right |= np.isnan(x) & (split["missing_left"] == 0)
        by_weight = nodes.weight[nodes.right[node]] / nodes.weight[node]
        share = np.where(is_known[:, [split["feature"]]], right, by_weight)[:, :, None]
        return (1 - share) * below(nodes.left[node]) + share * below(nodes.right[node])

    return below(0)


def brute_force(model, X):
    """The values and base values of `decision_function`, from every set of features."""
    X = model.schema.encode(X)
    n_rows, n = X.shape
    is_known = (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(bool)
    scores = np.zeros((2**n, n_rows, 1)) + model.start
    for tree in model.forest.trees(len(model.start)):
        scores += expected_leaf(tree, X, is_known)
    worth = np.array([model.decisions_from(each.T) for each in scores])
    values = np.zeros((n, *worth.shape[1:]))
    for subset, feature in zip(*np.nonzero(~is_known), strict=True):
        weight = 1 / (n * math.comb(n - 1, is_known[subset].sum()))
        values[feature] += weight * (worth[subset | 1 << feature] - worth[subset])
    return values.swapaxes(0, 1), worth[0]


def assert_is_shapley(model, X):
    explanation, factor = model.explain(X), model.log_odds_factor or 1
    for found, expected in zip(
        (explanation.values, explanation.base_values), brute_force(model, X), strict=True
    ):
        np.testing.assert_allclose(found, factor * expected, rtol=0, atol=1e-11, strict=True)


def total(explanation):
    return explanation.base_values + explanation.values.sum(axis=1)


def mixed_data(n_classes, n_rows=600):
    """Numbers, a category in column 3, and gaps."""
    rng = np.random.default_rng(n_classes)
    X = np.column_stack([rng.normal(size=(n_rows, 3)).round(1), rng.integers(0, 9, n_rows)])
    y = (X[:, 0] + X[:, 1] * X[:, 2] + X[:, 3]).round() % n_classes
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, y, {"categorical_features": [3], "sample_weight": rng.uniform(0.5, 2, n_rows)}


def with_tree(n_features, features, leaves, thresholds, weights, rng):
    """A regression model of one tree, with these splits and random leaves."""
    splits = np.zeros(len(features), SPLIT)
    splits["feature"], splits["leaf"], splits["threshold"] = features, leaves, thresholds
    shapes, values = np.array([(len(weights), 1, 0, -1)], TREE), rng.normal(size=len(weights))
    forest = Forest(
        np.ones(1, np.int32), shapes, splits, np.empty(0, np.int32), np.empty(0, np.uint16), values, weights
    )
    model = boostcore.train(np.eye(2, n_features), [0.5, 1.5], n_estimators=1)
    return dataclasses.replace(model, forest=forest)


def chain(depth, n_features, weights, rng):
    """Each split sends the values above a falling threshold to a leaf, and the rest on."""
    thresholds = np.linspace(3.5, 2, depth)
    return with_tree(n_features, np.arange(depth) % n_features, 0, thresholds, weights, rng)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_values_equal_brute_force_for_every_loss(every_loss, n_classes):
    X, y, keywords = mixed_data(n_classes)
    model = boostcore.train(
        X, suited(every_loss, y), every_loss, n_estimators=3, max_leaf_nodes=12, **keywords
    )
    X[0, 3] = 77  # an unseen level
    assert_is_shapley(model, X[:71])


def test_the_losses_cover_every_kind_of_tree():
    X, y, keywords = mixed_data(3)
    pairs, vectors = (
        boostcore.train(X, y, loss, n_estimators=3, **keywords).forest
        for loss in ("abc-logit", "vector-logit")
    )
    assert (pairs.shapes["base"] >= 0).any()
    assert (vectors.shapes["width"] == 3).all()
    assert set(pairs.splits["is_categorical"]) == set(pairs.splits["missing_left"]) == {0, 1}


@pytest.mark.parametrize("n_features", range(1, 12))
def test_values_equal_brute_force_on_random_trees(n_features):
    """Thresholds are in no order, so some leaves cannot be reached."""
    rng = np.random.default_rng(n_features)
    leaves = np.maximum(np.arange(30) - rng.integers(0, 2, 30), 0)
    features = np.r_[np.arange(n_features), rng.integers(0, n_features, 30 - n_features)]
    model = with_tree(n_features, features, leaves, rng.normal(-1, 1, 30), rng.lognormal(0, 2, 31), rng)
    assert_is_shapley(model, rng.normal(size=(9, n_features)))


@pytest.mark.parametrize("n_rounds", [0, 1])
def test_without_splits_all_is_in_the_base_values(three_classes, n_rounds):
    X, y = three_classes
    model = boostcore.train(X, y, n_estimators=1, min_samples_leaf=1000, subsample=0.5).truncated(n_rounds)
    assert bool(model.n_trees) == bool(n_rounds)
    assert not model.explain(X).values.any()
    assert_is_shapley(model, X[:3])


@pytest.mark.parametrize("n_features", [1, 7, 200])
@pytest.mark.parametrize("weights", ["even", "halving", "doubling", "wild"])
def test_values_add_up_on_a_tree_200_deep(n_features, weights):
    rng, place = np.random.default_rng(n_features), np.r_[200, :200]
    exponents = {"even": 0 * place, "halving": -place, "doubling": place, "wild": rng.uniform(-60, 60, 201)}
    model = chain(200, n_features, 2.0 ** exponents[weights], rng)
    X = rng.normal(size=(300, n_features)) + np.linspace(-2, 3, 300)[:, None]
    assert model.trees_table()["depth"].max() == 200
    assert {0, 1} <= set(model.apply(X)[:, 0])  # the deepest leaf and the shallowest
    np.testing.assert_allclose(total(model.explain(X)), model.predict(X), rtol=0, atol=1e-12)
    if n_features < 10:
        assert_is_shapley(model, X[::30])


def test_200_features_that_matter_alike_get_equal_shares():
    model = chain(200, 200, 0.99 ** np.r_[200, :200] * np.r_[1, [0.01] * 200], np.random.default_rng(0))
    model.forest.values[:] = np.arange(201) == 0
    np.testing.assert_allclose(model.explain(np.zeros((1, 200))).values, (1 - 0.99**200) / 200, rtol=1e-11)


def test_two_classes_are_explained_in_log_odds_where_trees_add_up_to_them(classification_loss):
    X, y, keywords = mixed_data(2)
    model = boostcore.train(X, y, classification_loss, n_estimators=3, **keywords)
    explanation, p = model.explain(X), model.predict_proba(X)
    if explanation.units == "log-odds":
        np.testing.assert_allclose(1 / (1 + np.exp(-total(explanation))), p[:, 1], atol=1e-12)
    else:
        assert model.link is None or model.link.kind != "softmax"
        np.testing.assert_allclose(total(explanation), model.decision_function(X), atol=1e-12)
    assert explanation.output_names is None


def test_an_offset_goes_into_the_base_values(three_classes):
    X, y = three_classes
    model = boostcore.train(X, y > 0, n_estimators=3, offset=X[:, 0])
    with_offset, without = model.explain(X, offset=X[:, 0]), model.explain(X, offset=0)
    np.testing.assert_array_equal(with_offset.values, without.values)
    np.testing.assert_allclose(with_offset.base_values - without.base_values, X[:, 0], atol=1e-12)
    with pytest.warns(UserWarning, match="trained with an offset"):
        model.explain(X)


def test_the_first_rounds_can_be_explained(three_classes):
    X, y = three_classes
    model = boostcore.train(X, y, n_estimators=5)
    np.testing.assert_allclose(total(model.explain(X, 2)), model.decision_function(X, 2), atol=1e-12)
    with pytest.raises(ValueError, match="n_rounds"):
        model.explain(X, 6)


@pytest.mark.parametrize("loss", ["abc-logit", "vector-logit", "squared-error"])
def test_a_row_gets_the_same_bits_however_it_arrives(three_classes, loss):
    X, y = three_classes
    X = np.where(np.abs(X) < 0.5, 0, X).astype(np.float32)
    X[::9, 0] = np.nan
    model = boostcore.train(X, y, loss, n_estimators=20, min_samples_leaf=2, n_jobs=1)
    expected = model.explain(X).values
    for form in (np.float64, np.asfortranarray, scipy.sparse.csr_array, scipy.sparse.csc_matrix):
        np.testing.assert_array_equal(model.explain(form(X)).values, expected)
    for n_rows in (1, 2, 3, 5, 17, 65):
        np.testing.assert_array_equal(model.explain(X[7:][:n_rows]).values, expected[7:][:n_rows])
    for model.n_jobs in (2, 3, 8):
        np.testing.assert_array_equal(model.explain(X).values, expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).explain(X).values, expected)


def test_the_baseline_instructions_give_the_same_bits_and_shap_is_not_imported(three_classes, tmp_path):
    X, y = three_classes
    model = boostcore.train(X, y, n_estimators=5)
    (tmp_path / "case").write_bytes(pickle.dumps((model, X, model.explain(X).values)))
    script = (
        "import pickle, sys; model, X, values = pickle.load(open(sys.argv[1], 'rb'));"
        "assert (model.explain(X).values == values).all() and 'shap' not in sys.modules"
    )
    environment = os.environ | {"BOOSTCORE_VECTOR_LEVEL": "baseline"}
    subprocess.run([sys.executable, "-c", script, tmp_path / "case"], check=True, env=environment)


def test_too_many_values_are_refused():
    X = scipy.sparse.eye_array(40_000, format="csr")
    model = boostcore.train(X[:10], np.arange(10) / 3, n_estimators=1)
    with pytest.raises(ValueError, match=f"too many SHAP values.*{limits.MAX_SHAP_VALUES:,}"):
        model.explain(X)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_long_explanation(n_jobs):
    model = chain(400, 400, np.ones(401), np.random.default_rng(0))
    model = dataclasses.replace(model, forest=Forest.join([model.forest] * 300), n_jobs=n_jobs)
    X = np.zeros((20_000, 400))  # minutes of work
    model.explain(X[:1])
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model.explain(X)


@pytest.fixture(scope="module")
def orders():
    """Columns of Python values, and a model of them."""
    pd = pytest.importorskip("pandas")
    rng = np.random.default_rng(0)
    price, band, day = rng.normal(size=200), rng.integers(0, 4, 200), rng.integers(0, 900, 200)
    band[0], day[0] = 0, 9
    columns = {
        "$ in $s": price.tolist(),
        "band": [["A100", "$1^^$2", "B", None][code] for code in band],
        "day": [datetime.date(2020, 1, 1) + datetime.timedelta(int(days)) for days in day],
        "unused": ["same"] * 200,
    }
    y = (price > 0).astype(int) + (band == 0) + (day > 400)
    return columns, boostcore.train(pd.DataFrame(columns), y, n_estimators=5)


@pytest.mark.parametrize("form", ["pandas", "polars", "pyarrow", "array"])
def test_data_holds_the_values_as_they_were_given(orders, form):
    columns, model = orders
    columns = columns | {"band": ["unseen", *columns["band"][1:]]}
    expected = np.array(list(columns.values()), object).T
    shuffled = {"extra": [0] * 200} | dict(reversed(columns.items()))
    if form == "array":
        X = expected
    else:
        library = pytest.importorskip(form)
        make = library.table if form == "pyarrow" else library.DataFrame
        X = make(shuffled, dtype=object) if form == "pandas" else make(shuffled)
    explanation = model.explain(X)
    assert explanation.data.tolist() == expected.tolist()
    assert (explanation.feature_names, explanation.output_names) == (list(columns), ["0", "1", "2", "3"])


def test_records_keep_their_values_and_are_explained_like_rows(orders):
    columns, model = orders
    row = [cells[0] for cells in columns.values()]
    record = dict(zip(columns, row, strict=True)) | {"day": "2020-01-10", "extra": 1}
    for X in (record, [record, dict(reversed(record.items()))]):
        explanation = model.explain(X)
        assert explanation.data[-1].tolist() == [row[0], "A100", "2020-01-10", "same"]
        np.testing.assert_array_equal(explanation.values[-1], model.explain([row]).values[0])


def test_the_plots_of_shap_show_the_names_and_values_as_they_were_given(orders):
    shap, pyplot = pytest.importorskip("shap"), pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("Agg")
    columns, model = orders
    X = np.array(list(columns.values()), object).T

    def labels(plot, explanation):
        plot(explanation, show=False)
        figure = pyplot.gcf()
        figure.canvas.draw()  # which fails on text that is taken for a formula
        pyplot.close(figure)
        ticks = [tick for axes in figure.axes for tick in axes.get_xticklabels() + axes.get_yticklabels()]
        return {" ".join(tick.get_text().replace(r"\$", "$").split()) for tick in ticks}

    every_row, one_row = (model.explain(rows).to_shap()[:, :, "2"] for rows in (X, X[:1]))
    assert {"A100 = band", "2020-01-10 = day", "same = unused"} <= labels(shap.plots.waterfall, every_row[0])
    assert {"A100 = band", "2020-01-10 = day"} <= labels(shap.plots.bar, one_row[0])
    assert set(columns) <= labels(shap.plots.beeswarm, every_row)
    assert {"A100", "$1^^$2", "B", "(missing)"} <= labels(shap.plots.scatter, every_row[:, "band"])
    assert "2021.0" in labels(shap.plots.scatter, every_row[:, "day"])


def test_shap_finds_the_same_values_in_the_exported_trees(three_classes):
    shap = pytest.importorskip("shap")
    X, y = three_classes
    model = boostcore.train(X, y > 0, n_estimators=5)
    theirs = shap.TreeExplainer(boostcore.export.to_shap(model))(X)
    ours = model.explain(scipy.sparse.csr_array(X)).to_shap()
    for name in ("values", "base_values", "data"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-12, strict=True)
