"""A model whose trees split on derived features, through every interface."""

import csv
import dataclasses
import pickle
import tracemalloc

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse
from derived_models import FORMULAS, train_on_derived
from fuzz_model_file import derived_arrays, put_together, take_apart
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import boostcore
from boostcore import export, plots
from boostcore._base.threads import Threads
from boostcore._cli.main import main
from boostcore.diagnostics import chosen_features
from boostcore.export._onnx_derived import append_derived
from boostcore.export._onnx_nodes import Graph
from boostcore.inputs import Column, Derived, Formula, Schema, _derived
from boostcore.sklearn import BoostClassifier
from boostcore.storage import ModelFileError

NAMES = ["a - b", "(b - 0.5) * (`c-$1$` + 2)", "0.1*`c-$1$` / d", "linear score 1", "linear score 2"]
HARD_VALUES = [0, -0.0, 1, -1, 3, 0.1, 5e-324, 1.7e308, -1.7e308, np.inf, -np.inf, np.nan]


@pytest.fixture(scope="module")
def table():
    """Whole numbers, so that many derived values tie, with gaps, zeros and infinities."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(-3, 4, (400, 4)).astype(float), columns=["a", "b", "c-$1$", "d"])
    X = X.mask(rng.random(X.shape) < 0.05).mask(rng.random(X.shape) < 0.01, np.inf)
    X["soil"] = rng.choice(["clay", "sand", "peat", None], 400)
    return X, np.array(["ash", "birch", "cedar"])[rng.integers(3, size=400)]


@pytest.fixture(scope="module")
def trained(table):
    return train_on_derived(*table, FORMULAS)


@pytest.fixture
def model(trained):
    return trained[0]


def hard_rows():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.choice(HARD_VALUES, (400, 4)), rng.normal(size=(300, 4))])
    return np.column_stack([X, rng.choice([0, 1, 2, 3, np.nan], len(X))])


def by_definition(formula, X):
    values = []
    for column, level, low, high, fill, centre, weight in formula.terms.tolist():
        x = X[:, column] if level < 0 else (X[:, column] == level) * 1.0
        values.append((np.where(np.isnan(X[:, column]), fill, x.clip(low, high)) - centre) * weight)
    if formula.kind == "ratio":
        return np.where(values[1] == 0, np.nan, values[0] / values[1])
    return values[0] * values[1] if formula.kind == "product" else sum(values)


@pytest.mark.parametrize(
    "form", [np.array, np.asfortranarray, scipy.sparse.csr_array, scipy.sparse.csc_matrix]
)
def test_values_follow_the_definition_to_the_bit(form):
    X, derived = hard_rows(), Derived(FORMULAS)
    with np.errstate(all="ignore"):
        expected = np.column_stack([by_definition(formula, X) for formula in FORMULAS])
    with Threads(2):
        wide = derived.append_to(form(X))
    assert type(wide) is type(form(X))
    assert_array_equal(wide if isinstance(wide, np.ndarray) else wide.toarray(), np.hstack([X, expected]))
    assert_array_equal(derived.values(form(X)), expected)


def test_the_model_takes_the_tables_own_columns(table, trained):
    (X, _), (model, plain, wide) = table, trained
    expected = plain.predict_proba(wide)
    assert (model.n_features_in_, len(model.schema.derived)) == (5, 5)
    assert_array_equal(model.predict_proba(X[X.columns[::-1]]), expected)
    assert_array_equal(model.predict_proba(X[:3].to_dict("records")), expected[:3])
    assert_array_equal(list(model.staged_predict_proba(X))[4], plain.predict_proba(wide, n_rounds=5))
    assert_array_equal(model.apply(X), plain.apply(wide))


@pytest.mark.parametrize("form", [np.float32, scipy.sparse.csc_array])
def test_many_rows_are_predicted_in_bounded_memory(form, monkeypatch):
    monkeypatch.setattr(_derived, "_CELLS_AT_ONCE", 1)
    rng = np.random.default_rng(0)
    X = rng.integers(-9, 9, (30_000, 2)).astype(float)
    formulas = [Formula.of("sum", [0, 1], weight=[1, slope]) for slope in rng.normal(size=60)]
    model, plain, _ = train_on_derived(X[:300], rng.normal(size=300), formulas, max_features=0.1)
    wide, given = Derived(formulas).append_to(X), form(X)
    tracemalloc.start()
    [(staged, _)], found = model.outputs_at(model.schema.encode(given), [12]), model.predict(given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(model.schema.derived) > 40
    assert peak < wide.nbytes / 2
    assert_array_equal([found, staged[0]], [plain.predict(wide)] * 2)


def test_unused_and_repeated_formulas_are_dropped(table, trained):
    X, y = table
    model, plain, wide = train_on_derived(X, y, FORMULAS[:2] * 3, max_features=0.3)
    assert model.schema.derived == Derived(FORMULAS[:2])
    assert model.schema.columns[4].levels == ()
    assert_array_equal(model.predict_proba(X), plain.predict_proba(wide))
    stumps, plain, wide = train_on_derived(X, y, FORMULAS, max_leaf_nodes=2)
    assert len(stumps.truncated(1).schema.derived) < len(stumps.schema.derived)
    assert_array_equal(stumps.truncated(1).predict_proba(X), plain.predict_proba(wide, n_rounds=1))
    assert stumps.explain(X, n_rounds=1).values.shape == stumps.explain(X).values.shape


def test_trees_that_lost_their_derived_features_are_refused(table, model):
    with pytest.raises(ValueError, match="a feature that the model's schema lacks"):
        dataclasses.replace(model, schema=Schema(model.schema.columns)).predict(table[0])


def test_saving_and_pickling(table, model, saved_bytes, tmp_path):
    content = saved_bytes(model)
    for copy in (boostcore.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.schema == model.schema
        assert_array_equal(copy.predict_proba(table[0]), model.predict_proba(table[0]))
        assert saved_bytes(copy) == content


@pytest.mark.parametrize(
    ("array", "field", "value", "cause"),
    [
        ("heads", "kind", 3, "kind is unknown"),
        ("heads", "kind", 1, "product or ratio of two"),
        ("heads", "n_terms", 6, "do not match"),
        ("terms", "column", 5, "column that is out of range"),
        ("terms", "column", -1, "column that is out of range"),
        ("terms", "level", 3, "level that its column lacks"),
        ("terms", "level", -1, "level that its column lacks"),
        ("terms", "low", np.nan, "bounds"),
        ("terms", "fill", np.inf, "infinite fill"),
        ("terms", "weight", np.nan, "not finite"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(model, saved_bytes, tmp_path, array, field, value, cause):
    header, data = take_apart(saved_bytes(model))
    derived_arrays(header, data)[array][field][-1] = value
    (tmp_path / "model").write_bytes(put_together(header, data))
    with pytest.raises(ModelFileError, match=cause):
        boostcore.load(tmp_path / "model")


def test_what_cannot_be_expressed_is_refused(table, model):
    for to_other in (export.to_treelite, export.to_shap):
        with pytest.raises(export.ExportError, match=r"cannot compute derived features.*'a - b'"):
            to_other(model)
    with pytest.raises(ValueError, match="cannot continue a model that splits on derived features"):
        boostcore.train(*table, init_model=model, n_estimators=1)


def run_onnx(exported, X):
    onnx.checker.check_model(exported, full_check=True)
    return onnxruntime.InferenceSession(exported.SerializeToString()).run(None, {"X": X})


def test_onnx_computes_the_same_bits():
    X, graph = hard_rows(), Graph()
    others = [Formula.of("sum", [2], centre=0.1), Formula.of("sum", [3, 2, 1], weight=0.1), FORMULAS[0]]
    derived = Derived([*FORMULAS, *others, Formula.of("product", [0, 4], level=[-1, 2])])
    graph.output("wide", append_derived(graph, graph.input("X", 5), derived), 5 + len(derived))
    whole = onnx.helper.make_graph(graph.nodes, "derived", graph.inputs, graph.outputs, graph.constants)
    exported = onnx.helper.make_model_gen_version(whole, opset_imports=[onnx.helper.make_opsetid("", 21)])
    for rows in (X, X[:1]):
        assert_array_equal(run_onnx(exported, rows)[0], derived.append_to(rows))


def test_onnx_predicts_from_the_tables_own_columns(table, model):
    labels, probabilities, _ = run_onnx(export.to_onnx(model), export.encode(model, table[0]))
    assert_array_equal(labels, model.predict(table[0]))
    assert_allclose(probabilities, model.predict_proba(table[0]), atol=1e-12)


@pytest.mark.parametrize(
    ("formulas", "names"),
    [
        ([Formula.of("sum", [0, 1], weight=[-0.5, 2], centre=[2, 1000])], ["-0.5*x + 2*x - y - 1999"]),
        ([Formula.of("ratio", [0, 2], level=[-1, 0], weight=[1, 0])], ["nan*x / [soil = =1+1]"]),
        ([Formula.of("sum", [0, 0], weight=[1, 1], high=h) for h in (1, 2)], ["x + x #2", "x + x #3"]),
    ],
)
def test_names_are_readable_and_distinct(formulas, names):
    columns = [Column("x"), Column("x - y"), Column("soil", "category", ("=1+1",)), Column("x + x")]
    found = Schema(columns, Derived(formulas)).derived_names
    assert [name.replace("`", "") for name in found] == names


def test_importances(trained):
    model, plain, _ = trained
    shares, by_name = plain.feature_importances_, model.importances()
    assert [by_name[name] for name in NAMES] == shares[5:].tolist()
    assert list(by_name.values()) == sorted(shares[shares > 0], reverse=True)
    # Column b is in two pairs, and has 0.2 of the weights of 1.3 in the first linear score.
    assert model.feature_importances_[1] == pytest.approx(shares @ [0, 1, 0, 0, 0, 0.5, 0.5, 0, 2 / 13, 0])
    assert (model.feature_importances_.shape, model.feature_importances_.sum()) == ((5,), pytest.approx(1))
    assert sorted(chosen_features(model)) == sorted(model.schema.names)


def test_tables(model):
    nodes, terms = pd.DataFrame(model.trees_table()), pd.DataFrame(model.derived_table())
    for found in (nodes[nodes["feature"] >= 5], terms):
        assert dict(zip(found["feature"], found["name"], strict=True)) == dict(enumerate(NAMES, 5))
    last = terms[terms["name"] == "linear score 2"]
    assert last["column_name"].tolist() == ["a", "d", "soil", "soil", "soil"]
    assert last["level"].tolist()[2:] == list(model.schema.columns[4].levels)
    assert last["weight"].tolist() == [0.1, 0.3, 1, -1, 0.6]
    assert len(pd.DataFrame(model.truncated(0).derived_table())) == 0


def test_explanations(table, trained):
    (X, _), (model, plain, wide) = table, trained
    explanation = model.explain(X[:20])
    assert explanation.feature_names == [*X.columns, *NAMES]
    assert_array_equal(explanation.values, plain.explain(wide[:20]).values)
    assert_array_equal(explanation.data[:, 5:].astype(float), wide[:20, 5:])
    assert explanation.data[0, 4] == X["soil"][0]
    assert explanation.to_shap()[:, "a - b", "ash"].shape == (20,)


def test_plots(table, trained):
    (X, _), (model, plain, wide) = table, trained

    def draw(plot, *arguments, **options):
        return plot(*arguments, ax=Figure().subplots(), **options)

    assert {label.get_text() for label in draw(plots.importances, model).get_yticklabels()} >= set(NAMES)
    nodes = pd.DataFrame(model.trees_table()).query("feature == 5").iloc[0]
    tree = draw(plots.tree, model, nodes["tree"], node=nodes["node"])
    assert any(text.get_text().startswith("a - b\n") for text in tree.texts)
    effect, expected = (
        draw(plots.partial_dependence, model, X, "a - b"),
        draw(plots.partial_dependence, plain, wide, 5),
    )
    assert effect.get_xlabel() == "a - b"
    assert_array_equal(effect.lines[0].get_xydata(), expected.lines[0].get_xydata())
    # A column's effect includes that of the features derived from it.
    value, mean = draw(plots.partial_dependence, model, X, "a").lines[0].get_xydata()[0]
    assert mean == pytest.approx(model.predict_proba(X.assign(a=value))[:, 0].mean())


def test_an_estimator_keeps_the_tables_width(table, model):
    estimator = BoostClassifier(n_estimators=1, n_jobs=1).fit(*table)
    estimator.model_ = model
    assert len(estimator.feature_importances_) == estimator.n_features_in_ == 5
    assert_array_equal(estimator.predict(table[0]), model.predict(table[0]))


def test_the_command_predicts_and_explains(table, model, tmp_path, capsys):
    X = table[0][:20]
    X.to_csv(tmp_path / "rows.csv", index=False)
    model.save(tmp_path / "model")
    assert main(["predict", str(tmp_path / "model"), str(tmp_path / "rows.csv"), "--explain"]) == 0
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert [row["prediction"] for row in rows] == model.predict(X).tolist()
    assert_allclose(
        [float(row["contribution_a - b_to_ash"]) for row in rows], model.explain(X).values[:, 5, 0]
    )
