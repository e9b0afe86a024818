"""Category columns from end to end: what becomes one, how levels match, and what a model keeps of them."""

import contextlib
import io
import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import boostcore
from boostcore.export import to_onnx
from boostcore.files import ReadOptions, read_training

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
LIBRARIES = [pd.DataFrame, lambda data: pd.DataFrame(data, dtype=object), pl.DataFrame, pa.table]


def fit(X, y=None, **keywords):
    return boostcore.train(X, np.arange(len(X)) % 2 if y is None else y, **{"n_estimators": 3} | keywords)


def colours(values):
    return pd.DataFrame({"colour": values})


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("n_rows", [40, 400])
@pytest.mark.parametrize("stray", ["?", "", "1.2.x", "unknown"])
def test_a_number_column_with_a_stray_cell_is_refused(library, n_rows, stray):
    X = library({"age": [*map(str, range(n_rows - 1)), stray]})
    with pytest.raises(ValueError, match=rf"column 'age' .*{stray!r}.*na_values".replace("?", r"\?")):
        fit(X)
    assert fit(X, categorical_features=["age"]).schema.columns[0].kind == "category"


@pytest.mark.parametrize(
    ("cells", "is_numbers"),
    [
        (["1.5", "2", " 3.25 "], True),
        (["1,5", "2,25", "3"], True),
        (["$5", "$7", "$12"], True),
        (["1", "2", "3+"], True),
        (["1", "?", "?", "?", "2"], True),
        (["1.5", "\u2013", "\u2014", "---"], True),
        (["01234", "90210", "?"], False),
        (["a1", "b2", "3"], False),
        (["low", "high", "5", "?"], False),
    ],
)
def test_frames_and_files_agree_on_what_is_numbers(cells, is_numbers, tmp_path):
    X = pd.DataFrame({"x": cells * 12})
    with pytest.raises(ValueError, match="column 'x'") if is_numbers else contextlib.nullcontext():
        fit(X)
    X.assign(y=np.arange(len(X)) % 2).to_csv(tmp_path / "rows.csv", sep="\t", index=False)
    try:
        with pytest.warns(match="leading zeros") if "01234" in cells else contextlib.nullcontext():
            assert pa.types.is_floating(read_training(tmp_path / "rows.csv", "y")[0]["x"].type) == is_numbers
    except ValueError:
        assert is_numbers
    declared = read_training(tmp_path / "rows.csv", "y", ReadOptions(text=("x",)))
    assert fit(*declared).schema.columns[0].kind == "category"


@pytest.mark.parametrize("repeats", [10, 100])
def test_declared_categories_and_codes_stay_categories(repeats):
    cells = ["1", "2", "3+"] * repeats
    for X in (
        pd.DataFrame({"x": pd.Categorical(cells)}),
        pl.DataFrame({"x": pl.Series(cells, dtype=pl.Categorical)}),
        pa.table({"x": pa.array(cells).dictionary_encode()}),
        pd.DataFrame({"x": ["90210", "10115", "-1"] * repeats}),
        pd.DataFrame({"x": ["31.01.2024", "01.02.2024"] * repeats}),
        pd.DataFrame({"x": ["a1", "\ud800"] * repeats}, dtype=object),
    ):
        assert fit(X).schema.columns[0].kind == "category"


def test_a_stray_cell_from_read_csv_is_refused_also_if_it_is_held_out():
    X = pd.read_csv(io.StringIO("x\n?\n" + "\n".join(map(str, range(99)))))
    with pytest.raises(ValueError, match="column 'x'"):
        fit(X, sample_weight=np.arange(100) > 0)


@pytest.mark.parametrize("n_rows", [1, 4, 500])
def test_changed_levels_give_one_warning(n_rows):
    model = fit(colours(["red", "green"] * 100))
    with pytest.warns(UserWarning, match="column 'colour' .*'Red'.* 100%") as caught:
        model.predict(colours((["Red", "Green"] * n_rows)[:n_rows]))
    assert [warning.filename for warning in caught] == [__file__]
    model.predict(colours(["red"] * 199 + ["blue"] + [None] * 500))


def test_a_long_tail_gives_no_warning_until_its_share_is_far_higher():
    values = [f"shop {n}" for n in np.random.default_rng(0).zipf(1.3, 4000)]
    model = fit(colours(values[:2000]), [value == "shop 1" for value in values[:2000]])
    unknown = np.isnan(model.schema.encode(colours(values[2000:]))).mean()
    assert unknown > 0.1
    assert model.schema.columns[0].unseen_share == pytest.approx(unknown, rel=0.15)
    for n_rows in (1, 2, 5):
        for start in range(2000, 2200, n_rows):
            model.predict(colours(values[start : start + n_rows]))
    with pytest.warns(UserWarning, match="column 'colour'"):
        model.predict(colours(values[2000:2100] + ["other"] * 100))


def test_only_columns_that_are_split_on_warn_in_prediction_and_in_eval_set():
    X, y = colours(["red", "green"] * 100).assign(note="a"), np.arange(200) % 2
    fit(X, eval_set=(X.assign(note="b"), y)).predict(X.assign(note="b"))
    with pytest.warns(UserWarning, match="column 'colour' of eval_set") as caught:
        fit(X, eval_set=(X.assign(colour="Red", note="b"), y))
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.warns(UserWarning, match="column 'colour' of the test set"):
        boostcore.compare(X, y, losses=["mart"], test_set=(X.assign(colour="Red"), y), n_estimators=2)


def test_many_batches_can_share_one_warning():
    schema, unseen = fit(colours(["red", "green"] * 100)).schema, boostcore.inputs.UnseenLevels()
    for value in ("Red", "red", "red", "Green"):
        schema.encode(colours([value] * 50), unseen)
    with pytest.warns(UserWarning, match=r"50% of its values \(100 of 200\)") as caught:
        unseen.warn(schema.columns)
    assert len(caught) == 1


SPELLINGS = {
    "float64": lambda v: np.array(v)[:, None],
    "float32": lambda v: np.array(v, np.float32)[:, None],
    "float16": lambda v: np.array(v, np.float16)[:, None],
    "widened": lambda v: np.array(v, np.float32).astype(float)[:, None],
    "scalars": lambda v: [[np.float32(x)] for x in v],
    "decimal": lambda v: [[Decimal(str(x))] for x in v],
    "fraction": lambda v: [[Fraction(x).limit_denominator(100)] for x in v],
    "pandas": lambda v: pd.DataFrame({"x": pd.Categorical(np.array(v, np.float32))}),
    "polars": lambda v: pl.DataFrame({"x": pl.Series(v, dtype=pl.Float32)}),
    "arrow": lambda v: pa.table({"x": pa.array(v, pa.float32()).dictionary_encode()}),
}


@pytest.mark.parametrize("trained", SPELLINGS)
def test_levels_match_in_any_type(trained):
    values, y = [0.1, 0.2, 1 / 3, 2.5, 7.0] * 20, np.arange(100) % 5
    model = fit(SPELLINGS[trained](values), y, categorical_features=[0], n_estimators=10)
    for spell in SPELLINGS.values():
        assert_array_equal(model.predict(spell(values)), y)


def test_close_values_stay_different_levels():
    levels = [0.1, 0.5, 20_000_000.0, 0.3, 0.1 + 0.2]
    schema, matrix = boostcore.inputs.Schema.infer(np.array(levels * 2)[:, None], [0])
    assert len(np.unique(matrix)) == 5
    close = [[0.1 + 1e-12], [0.5 + 1e-9], [20_000_001.0], [np.float32(0.3)], [1e300]]
    assert np.isnan(schema.encode(close, boostcore.inputs.UnseenLevels())).all()


def test_continuing_learns_new_levels():
    old, new = colours(list("ab") * 100), colours(list("dcba") * 100)
    first = fit(old, old["colour"] == "a", n_estimators=5)
    second = fit(new, new["colour"].isin(["a", "c"]), init_model=first, n_estimators=20)
    assert_array_equal(second.predict(new), new["colour"].isin(["a", "c"]))
    assert_array_equal(second.raw_scores(old, n_rounds=5), first.raw_scores(old))
    assert (first.schema.columns[0].levels, second.schema.columns[0].levels) == (tuple("ab"), tuple("abcd"))
    with pytest.raises(ValueError, match="held text"):
        fit(colours([1, 2] * 50), np.arange(100) % 2 > 0, init_model=first)


@pytest.mark.parametrize("keywords", [{}, {"validation_fraction": 0.2, "max_features": 0.9}])
def test_continuing_on_the_same_rows_is_one_longer_run(keywords, saved_bytes, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.zipf(1.5, 900), "b": rng.choice(list("xyz"), 900), "c": "same"})
    y = 4.0 * (X["a"] == 1) + (X["b"] == "y")
    keywords = keywords | {"loss": "squared-error", "categorical_features": ["a"], "max_leaf_nodes": 2}
    fit(X, y, **keywords).save(tmp_path / "first")
    first, whole = boostcore.load(tmp_path / "first"), fit(X, y, n_estimators=40, **keywords)
    assert (len(first.schema.columns[1].levels), len(whole.schema.columns[1].levels)) == (0, 3)
    assert saved_bytes(fit(X, y, init_model=first, n_estimators=37)) == saved_bytes(whole)


def test_a_model_holds_no_unused_column_and_no_value_of_one_row(saved_bytes):
    X = pd.DataFrame(
        {
            "town": ["ayr", "bath"] * 198 + [f"secret {n}" for n in range(4)],
            "mail": [f"secret{n}@example.org" for n in range(400)],
            "firm": "secret ltd",
        }
    )
    models = []

    def interrupt(progress):
        models.append(progress.get_model())
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        fit(X, callbacks=[interrupt])
    for model in (*models, caught.value.model, fit(X), fit(X, init_model=fit(X))):
        for content in (saved_bytes(model), pickle.dumps(model), to_onnx(model).SerializeToString()):
            assert b"bath" in content
            assert b"secret" not in content
