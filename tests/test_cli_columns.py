"""Several targets, offsets, groups, kept columns and constraints on the command line."""

import datetime
import decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fake_distributions import site_fixture  # noqa: F401
from test_cli import run, table  # noqa: F401

import boostcore

# ruff: noqa: F811
EXAMPLE = Path(__file__).parents[1] / "plugins" / "example" / "boostcore_example"
FIT = "--n-estimators 4 --output model"


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 120))
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "=y,1": a + noise,
            "y2": b - noise,
            "count": rng.poisson(np.exp(a)),
            "up": a + noise > 0,
            "on": (b > noise).astype(int),
            "grade": np.array(["low", "mid", "top"])[np.digitize(a + noise, [-0.5, 0.5])],
            "base": noise / 4,
            "shop": [f"shop {row % 10}" for row in range(120)],
        }
    )


def save(frame, *columns, name="data.csv"):
    part = frame[["a", "b", *columns]]
    part.to_parquet(name) if name.endswith(".parquet") else part.to_csv(name, index=False)
    return frame[["a", "b"]]


def install(site, name):
    site.install(f"{name}-loss", name, source=(EXAMPLE / f"{name}.py").read_text(), target=name.title())


def numbers(captured):
    header, *rows = table(captured)
    return header, np.array(rows, float)


@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
def test_several_targets(run, frame, name):
    X = save(frame, "=y,1", "y2", name=name)
    summary = run(f"train {name} --target y2 --target =y,1 --eval-file {name} {FIT}").out
    assert "2 features (0 categorical), regression on 2 targets" in summary
    header, values = numbers(run(f"predict model {name}"))
    assert header == ["prediction_y2", "prediction_=y,1"]
    expected = boostcore.train(X, frame[["y2", "=y,1"]], n_estimators=4).predict(X)
    np.testing.assert_array_equal(values, expected)
    assert "one column each time" in run(f"train {name} --target a,y2 {FIT}", 1).err
    assert "--target names it again" in run(f"train {name} --target y2 --target -1 {FIT}", 1).err


@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
def test_labels(run, frame, name):
    X = save(frame, "up", "on", name=name)
    assert "multilabel" in run(f"train {name} --target up --target on --eval-file {name} {FIT}").out
    run(f"predict model {name} --probabilities --output out.parquet")
    written, model = pd.read_parquet("out.parquet"), boostcore.train(X, frame[["up", "on"]], n_estimators=4)
    assert list(written) == ["prediction_up", "prediction_on", "probability_up", "probability_on"]
    np.testing.assert_array_equal(written, np.hstack([model.predict(X), model.predict_proba(X)]))
    assert {cell for row in table(run(f"predict model {name}"))[1:] for cell in row} == {"0", "1"}


def test_quantiles_are_headed_by_their_levels(run, frame):
    X = save(frame, "y2")
    run(f"train data.csv --target y2 --loss quantile --loss-params quantiles=0.1,0.5,0.9 {FIT}")
    header, values = numbers(run("predict model data.csv"))
    assert header == ["prediction_0.1", "prediction_0.5", "prediction_0.9"]
    np.testing.assert_array_equal(values, boostcore.load("model").predict(X))
    assert boostcore.load("model").explain(X).output_names == ["0.1", "0.5", "0.9"]


def test_a_plugins_own_outputs_and_targets(run, frame, site):
    install(site, "normal")
    X = save(frame, "y2", "base")
    run(f"train data.csv --target y2 --loss normal --offset base --offset base {FIT}")
    header, values = numbers(run("predict model data.csv"))
    assert header == ["prediction_0", "prediction_1"]
    np.testing.assert_array_equal(
        values, boostcore.load("model").predict(X, offset=frame[["base"] * 2].values)
    )
    install(site, "cox")
    save(frame, "count", "up")
    run(f"train data.csv --target count --target up --loss cox {FIT}")
    header, values = numbers(run("predict model data.csv"))
    expected = boostcore.train(X, frame[["count", "up"]], "cox", n_estimators=4).predict(X)
    assert (header, values[:, 0].tolist()) == (["prediction"], expected.tolist())


def test_an_ordered_target_keeps_its_order(run, frame, site):
    install(site, "ordinal")
    frame["grade"] = pd.Categorical(frame["grade"].replace("top", "high"), ["low", "mid", "high"], True)
    X = save(frame, "grade", name="data.parquet")
    frame[["a", "b", "grade"]].to_parquet("data.parquet", row_group_size=7)
    save(frame, "grade")
    run(f"train data.parquet --target grade --loss ordinal --eval-file data.csv {FIT}")
    header, *rows = table(run("predict model data.csv --probabilities"))
    assert header == ["prediction", "probability_low", "probability_mid", "probability_high"]
    expected = boostcore.train(X, frame["grade"], "ordinal", n_estimators=4).predict(X)
    assert [row[0] for row in rows] == expected.tolist()


def test_an_offset_is_remembered(run, frame, monkeypatch):
    monkeypatch.setattr("boostcore._cli.predict._CELLS_PER_WRITE", 21)
    monkeypatch.setattr("boostcore.files._sources.BLOCK_CHARACTERS", 2000)
    X = save(frame, "base", "count")
    assert "2 features" in run(f"train data.csv --target count --loss poisson --offset 3 {FIT}").out
    run(f"train data.csv --target count --init-model model --eval-file data.csv {FIT}")
    model = boostcore.train(X, frame["count"], "poisson", offset=frame["base"], n_estimators=8)
    frame.rename(columns={"base": "other"}).to_csv("new.csv", index=False)
    for arguments, offset in [
        ("data.csv", frame["base"]),
        ("new.csv --offset other", frame["base"]),
        ("new.csv --no-offset", 0),
    ]:
        values = numbers(run(f"predict model {arguments}"))[1][:, 0]
        np.testing.assert_array_equal(values, model.predict(X, offset=offset))
    for command in ("predict model new.csv", f"train new.csv --target count --init-model model {FIT}"):
        refusal = run(command, 1)
        assert not refusal.out
        assert all(part in refusal.err for part in ("'base'", "--offset COLUMN", "--no-offset"))
    model.save("model")
    assert "no column's name" in run("predict model data.csv", 1).err


@pytest.mark.parametrize(("cell", "cause"), [("", "missing"), ("inf", "infinite"), ("x", "not a number")])
def test_a_faulty_offset_is_refused_by_row(run, frame, cell, cause):
    save(frame, "base", "y2")
    run(f"train data.csv --target y2 --offset base {FIT}")
    Path("new.csv").write_text(f"a,b,base\n1,2,3\n1,2,{cell}\n")
    message = run("predict model new.csv", 1).err
    assert "data row 2, column 'base'" in message
    assert cause in message


@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
@pytest.mark.parametrize("are_numbers", [False, True])
def test_groups_are_held_out_whole(run, frame, name, are_numbers):
    groups = frame["shop"] = np.arange(120) % 12 if are_numbers else frame["shop"]
    X = save(frame, "shop", "y2", name=name)
    run(f"train {name} --target y2 --groups shop --n-iter-no-change 9 --validation-fraction 0.3 {FIT}")
    settings = {"n_estimators": 4, "n_iter_no_change": 9, "validation_fraction": 0.3}
    model = boostcore.train(X, frame["y2"], groups=groups, **settings)
    assert boostcore.load("model").history["eval_loss"].tolist() == model.history["eval_loss"].tolist()


def test_compare_takes_every_role(run, frame):
    X = save(frame, "up", "on", "base", "shop")
    command = "compare data.csv --target up --target on --offset base --groups shop --n-estimators 3"
    rows = {"X": X, "y": frame[["up", "on"]], "offset": frame["base"], "groups": frame["shop"]}
    for option, held_out in {
        "--folds 2": {"folds": 2},
        "--test data.csv": {"test_set": boostcore.EvalSet(**rows)},
    }.items():
        run(f"{command} {option} --csv out.csv")
        boostcore.compare(**rows, **held_out, n_estimators=3).to_csv("expected.csv")
        found, expected = (pd.read_csv(name).filter(regex="loss") for name in ("out.csv", "expected.csv"))
        assert found.select_dtypes(float).size
        pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize(
    ("words", "scores"),
    [
        ("--target count --loss poisson", [""]),
        ("--target up", ["_True"]),
        ("--target y2 --target =y,1", ["_y2", "_=y,1"]),
        ("--target y2 --loss quantile --loss-params quantiles=0.1,0.9", ["_0.1", "_0.9"]),
        ("--target up --loss ordinal", [""]),
        ("--target y2 --loss normal --offset base", ["_0", "_1"]),
        ("--target grade --offset base --offset y2", ["_low", "_mid", "_top"]),
    ],
)
def test_explanations_are_the_models(run, frame, site, monkeypatch, words, scores):
    monkeypatch.setattr("boostcore._cli.predict._CELLS_PER_WRITE", 500)
    install(site, "normal")
    install(site, "ordinal")
    frame["day"] = pd.date_range("2024-01-01", periods=120)
    save(
        frame, "shop", "day", *(name for name in frame.columns[2:] if name in words.split() or name == "base")
    )
    run(f"train data.csv --offset base {words} {FIT}")
    model = boostcore.load("model")
    expected = model.explain(frame, offset=frame[list(model.notation.offsets)].values)
    assert not run("predict model data.csv --explain --output out.parquet").err
    written = pd.read_parquet("out.parquet")
    for index, score in enumerate(scores):
        names = [f"contribution_{name}{score and '_to'}{score}" for name in ("a", "b", "shop", "day")]
        np.testing.assert_array_equal(written[names], expected.values.reshape(120, 4, -1)[..., index])
        base_values = expected.base_values.reshape(120, -1)[:, index]
        np.testing.assert_array_equal(written["base_value" + score], base_values)
    Path("empty.csv").write_text(Path("data.csv").read_text().split("\n")[0])
    assert table(run("predict model empty.csv --explain")) == [list(written)]


def test_explanations_of_sparse_rows_add_up_and_have_a_limit(run):
    Path("data.svm").write_text("0.5 1:1\n1.5 2:2\n" * 30)
    run(f"train data.svm {FIT}")
    header, values = numbers(run("predict model data.svm --explain"))
    assert header == ["prediction", "base_value", "contribution_0", "contribution_1", "contribution_2"]
    np.testing.assert_allclose(values[:, 1:].sum(axis=1), values[:, 0])
    Path("data.svm").write_text("0.5 1:1\n1.5 20000:2\n" * 30)
    run(f"train data.svm {FIT}")
    assert "20,000" in run("predict model data.svm --explain", 1).err


def test_a_refused_target_is_located_in_its_file(run, frame):
    save(frame, "count")
    frame.loc[40, "count"] = -7
    save(frame, "count", name="bad.csv")
    for command in (
        f"train bad.csv --loss poisson --n-iter-no-change 2 {FIT}",
        "train bad.csv --loss poisson --output model",
        f"train data.csv --loss poisson --eval-file data.csv --eval-file bad.csv {FIT}",
        "compare bad.csv --losses poisson --folds 3",
    ):
        assert "data row 41 of bad.csv has -7" in " ".join(
            "".join(run(f"{command} --target count", 1)).split()
        )


def test_refusals_speak_of_options_and_files(run, frame):
    save(frame, "grade")
    assert "NAME:CLASS=1" in run(f"train data.csv --target grade --monotonic-cst a=1 {FIT}", 1).err
    assert "several targets must be numbers" in run(f"train data.csv --target grade --target a {FIT}", 1).err
    save(frame, "up", "on")
    frame.loc[9, "on"] = 2
    save(frame, "up", "on", name="bad.csv")
    assert "--loss squared-error" in run(f"train bad.csv --target up --target on {FIT}", 1).err
    assert "data row 10 of bad.csv" in run("compare data.csv --target up --target on --test bad.csv", 1).err


def test_libsvm_refuses_columns(run):
    Path("data.svm").write_text("0 1:1\n1 1:2\n" * 30)
    run(f"train data.svm --monotonic-cst 1=1 --interaction-cst 0,1 {FIT}")
    for option in ("--target 1 --target 2", "--offset 1", "--groups 1", "--weight 1"):
        assert "LIBSVM" in run(f"train data.svm {option} {FIT}", 1).err
    for option in ("--keep 1", "--offset 1"):
        assert "LIBSVM" in run(f"predict model data.svm {option}", 1).err


def test_kept_cells_are_as_written(run, frame, monkeypatch):
    monkeypatch.setattr("boostcore._cli.predict._CELLS_PER_WRITE", 4)
    monkeypatch.setattr("boostcore.files._sources.BLOCK_CHARACTERS", 60)
    save(frame, "y2")
    run(f"train data.csv --target y2 {FIT}")
    cells = ["007", "9" * 30, "01/02/2024", "", "NA", "-5", 'a,"b"', "c\nd", "e\u0301", "=1+1"]
    pd.DataFrame({"@id": cells, "b": "1.50", "a": 1}).to_csv("new.csv", index=False)
    command = "predict model new.csv --keep @id --keep b"
    header, *rows = table(run(f"{command} --verbatim"))
    assert header == ["@id", "b", "prediction"]
    assert [row[:2] for row in rows] == [[cell, "1.50"] for cell in cells]
    assert [row[0] for row in table(run(command))] == ["'@id", *cells[:-1], "'=1+1"]
    run(f"{command} --output out.parquet")
    assert pq.read_table("out.parquet")["@id"].to_pylist() == [cell or None for cell in cells]
    Path("new.csv").write_text("a,b,prediction\n")
    assert run("predict model new.csv --keep b").out == "b,prediction\n"
    assert "2 columns named 'prediction'" in run("predict model new.csv --keep prediction", 1).err


def test_kept_parquet_columns_keep_their_types(run, frame):
    save(frame, "y2")
    run(f"train data.csv --target y2 {FIT}")
    kept = pa.table(
        {
            "a": pa.array([1, None], pa.int8()),
            "id": pa.array([2**64 - 1, None], pa.uint64()),
            "day": [datetime.date(2024, 2, 1), None],
            "price": [decimal.Decimal("-1.50"), None],
            "kind": pa.array(["=x", None]).dictionary_encode(),
            "list": [[1], None],
        }
    )
    pq.write_table(kept.append_column("b", [[1.0, 2.0]]), "new.parquet")
    command = "predict model new.parquet --keep a --keep id --keep day --keep price --keep kind"
    run(f"{command} --keep list --output out.parquet")
    assert pq.read_table("out.parquet").drop_columns("prediction").equals(kept)
    expected = [["1", str(2**64 - 1), "2024-02-01", "-1.50", "'=x"], [""] * 5]
    assert [row[:5] for row in table(run(command))[1:]] == expected
    assert "--output FILE.parquet" in run(f"{command} --keep list", 1).err


@pytest.mark.parametrize(
    ("targets", "options", "keywords"),
    [
        (["y2"], "--monotonic-cst A=-1 --monotonic-cst b=+1", {"monotonic_cst": {"a": -1, "b": 1}}),
        (["y2"], "--monotonic-cst a=-1,b=1", {"monotonic_cst": {"a": -1, "b": 1}}),
        (["grade"], "--monotonic-cst b:low=1", {"monotonic_cst": {"b": {"low": 1}}}),
        (["on"], "--monotonic-cst a:0=1 --monotonic-cst a:1=-1", {"monotonic_cst": {"a": {0: 1, 1: -1}}}),
        (["up", "on"], "--monotonic-cst a:up=-1", {"monotonic_cst": {"a": {"up": -1}}}),
        (["y2"], "--interaction-cst a --interaction-cst b", {"interaction_cst": [["a"], ["b"]]}),
        (["y2"], "--interaction-cst a,b", {"interaction_cst": [["a", "b"]]}),
        (["y2"], "--interaction-cst no_interactions", {"interaction_cst": "no_interactions"}),
    ],
)
def test_constraints(run, frame, targets, options, keywords):
    X = save(frame, *targets)
    target = " ".join(f"--target {name}" for name in targets)
    run(f"train data.csv {target} {options} {FIT}")
    expected = boostcore.train(X, frame[targets].squeeze(), n_estimators=4, **keywords)
    np.testing.assert_array_equal(boostcore.load("model").raw_scores(X), expected.raw_scores(X))
    run(f"compare data.csv {target} {options} --n-estimators 1")
