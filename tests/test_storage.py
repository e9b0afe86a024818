"""What survives saving, pickling and copying, and how the file is written."""

import copy
import dataclasses
import json
import os
import pickle
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import boostcore
from boostcore.inputs import Notation
from boostcore.model import Unsaved
from boostcore.plugin._registry import Origin

FIXTURES = Path(__file__).parent / "fixtures"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def model(three_classes):
    return boostcore.train(*three_classes, n_estimators=3)


@pytest.fixture
def reload(tmp_path):
    def save_and_load(model):
        model.save(tmp_path / "model")
        return boostcore.load(tmp_path / "model")

    return save_and_load


def test_loaded_model_is_the_same(any_loss, three_classes, reload, saved_bytes):
    X, y = three_classes
    model = boostcore.train(X, y, any_loss, n_estimators=4, validation_fraction=0.2)
    loaded = reload(model)
    assert np.array_equal(loaded.decision_function(X), model.decision_function(X))
    assert np.array_equal(loaded.predict(X), model.predict(X))
    for name in ("origin", "link", "schema", "loss_params", "params", "stop_reason", "centres_scores"):
        assert getattr(loaded, name) == getattr(model, name)
    np.testing.assert_equal(loaded.history, model.history)
    assert saved_bytes(loaded) == saved_bytes(model)


def test_loaded_model_continues_like_the_original(any_loss, three_classes, reload, saved_bytes):
    weights = None if any_loss not in ("mart", "samme") else {np.int64(1): 2.5}
    model = boostcore.train(*three_classes, any_loss, n_estimators=3, subsample=0.7, class_weight=weights)
    first, second = (
        boostcore.train(*three_classes, init_model=m, n_estimators=3) for m in (model, reload(model))
    )
    assert first.n_rounds > model.n_rounds
    assert saved_bytes(first) == saved_bytes(second)


@pytest.mark.parametrize(
    "labels",
    [np.array([-1, 1], np.int8), np.array([False, True]), np.array([2.0, 7.0]), np.array(["é", "\ud800"])],
)
def test_classes_keep_their_type(labels, three_classes, reload):
    X, y = three_classes
    loaded = reload(boostcore.train(X, labels[y % 2], n_estimators=1))
    np.testing.assert_array_equal(loaded.classes_, labels, strict=True)


@pytest.mark.parametrize("scale", [0, 1e-300, 1e140])
def test_extreme_targets_and_weights_load(scale, three_classes, reload):
    X, y = three_classes
    weights = 10.0 ** np.linspace(-150, 150, len(y))
    model = boostcore.train(X, y * scale, "squared-error", sample_weight=weights, n_estimators=3)
    assert np.array_equal(reload(model).predict(X), model.predict(X))


def test_bytes_do_not_depend_on_threads_or_verbosity(three_classes, saved_bytes):
    one = boostcore.train(*three_classes, n_estimators=3, n_jobs=1, verbose=False)
    three = boostcore.train(*three_classes, n_estimators=3, n_jobs=3, verbose=True)
    assert saved_bytes(one) == saved_bytes(three)


@pytest.mark.parametrize(
    "value",
    [
        *[None, True, 2**70, "inf", -0.0, float("inf"), float("-inf"), float("nan")],
        *[np.float32(0.1), np.float64("inf"), np.int8(3), np.True_, np.str_("a")],
        *[np.array(1.5), np.empty((0, 2)), np.eye(3, dtype=np.float32)[::2].T, np.array(["a", "bc"])],
        *[(1, [2.0, (np.inf,)]), {3: "a", (1, 2): {"unsaved": "no"}}, {"a"}, frozenset([1, 2])],
    ],
    ids=repr,
)
def test_loss_parameters_keep_value_and_type(value, model, reload):
    model.loss_params = {"value": value}
    assert repr(reload(model).loss_params["value"]) == repr(value)


def test_a_parameter_that_cannot_be_stored_does_not_lose_the_model(three_classes, reload, saved_bytes):
    X, y = three_classes
    model = boostcore.train(X, y, "mart", n_estimators=3)
    step, loop = model.loss_params["max_step"], []
    loop += [loop, loop]
    with pytest.warns(UserWarning, match="max_step.*init"):
        loaded = reload(dataclasses.replace(model, loss_params={"max_step": lambda: step, "init": loop}))
    assert loaded.loss_params == {"max_step": Unsaved("function"), "init": Unsaved("list")}
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    with pytest.raises(boostcore.PluginError, match=r"max_step.*set model\.loss_params"):
        boostcore.train(X, y, init_model=loaded)
    loaded.loss_params = model.loss_params
    assert boostcore.train(X, y, init_model=loaded, n_estimators=1).n_rounds == 4


def test_model_without_its_plugin(model, three_classes, reload):
    X, _ = three_classes
    foreign = dataclasses.replace(model, origin=Origin("focal", "boost-focal"))
    assert np.array_equal(reload(foreign).predict_proba(X), model.predict_proba(X))
    with pytest.raises(boostcore.PluginError, match="install 'boost-focal'"):
        reload(dataclasses.replace(foreign, link=None)).predict(X)


def test_loading_imports_no_plugin():
    code = "import sys, boostcore; boostcore.load(sys.argv[1]); sys.exit('boostcore_losses' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, FIXTURES / "format-1.model"], check=True)


@pytest.mark.filterwarnings("error")
def test_format_1_still_loads(reload):
    rows = pd.read_csv(FIXTURES / "format-1.csv", parse_dates=["seen"])
    loaded = boostcore.load(FIXTURES / "format-1.model")
    for model in (loaded, reload(loaded)):
        assert model.predict(rows).tolist() == rows["prediction"].tolist()
        np.testing.assert_allclose(model.predict_proba(rows), rows[model.classes_], rtol=1e-12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["regression", "vector-leaves", "rare-levels", "notation"])
def test_each_kind_of_format_1_model_predicts_as_it_did(kind, reload, saved_bytes):
    """Version 0.1.0 wrote the models and their scores."""
    path = FIXTURES / "format-1" / f"{kind}.model"
    recorded = json.loads(path.with_name("predictions.json").read_text())
    rows, loaded = pd.DataFrame(recorded["rows"]), boostcore.load(path)
    assert (path.read_bytes()[12], saved_bytes(loaded)[12]) == (1, 2)
    for model in (loaded, reload(loaded)):
        assert model.raw_scores(rows).tolist() == recorded[kind]["scores"]
        assert model.predict(rows).tolist() == recorded[kind]["predictions"]
        assert model.notation == (Notation(";", ",", None, ("k.A.",)) if kind == "notation" else None)


def test_a_format_1_model_gains_what_format_2_stores(saved_bytes):
    path = FIXTURES / "format-1" / "rare-levels.model"
    model = boostcore.load(path)
    assert b"@example" in path.read_bytes()
    assert b"@example" not in saved_bytes(model)
    with pytest.warns(UserWarning, match="column 'town'.* 100%"):
        model.predict(pd.DataFrame({"size": 0.0, "town": ["Ayr"] * 20, "mail": "x"}))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_models_pickle_and_copy(duplicate, any_loss, three_classes, reload, saved_bytes):
    X, y = three_classes
    trained = boostcore.train(X, y, any_loss, n_estimators=3)
    for model in (reload(trained), trained):
        before = duplicate(model)
        expected = model.predict(X), model.predict(X, n_rounds=1)
        for twin in (before, duplicate(model)):
            np.testing.assert_equal((twin.predict(X), twin.predict(X, n_rounds=1)), expected)
            assert saved_bytes(twin) == saved_bytes(model)


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_failed_save_leaves_the_old_file_alone(step, failure, model, tmp_path, monkeypatch):
    def fail(*arguments):
        raise failure

    path = tmp_path / "model"
    path.write_text("old")
    monkeypatch.setattr(os, step, fail)
    with pytest.raises(type(failure)):
        model.save(path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_errors_name_the_path_given(model, tmp_path):
    with pytest.raises(FileNotFoundError, match="mine"):
        model.save(tmp_path / "absent" / "mine")
    with pytest.raises(OSError, match=tmp_path.name):
        model.save(tmp_path)
    assert not list(tmp_path.iterdir())


@posix_only
def test_permissions_and_symlinks(model, tmp_path):
    path, link, plain = tmp_path / ("m" * 255), tmp_path / "link", tmp_path / "plain"
    plain.touch()
    link.symlink_to(path)
    model.save(link)
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    model.save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(model, tmp_path, saved_bytes):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        model.save(pipe)
        assert reader.read() == saved_bytes(model)
    assert pipe.is_fifo()


def test_write_protected_file_is_refused(model, tmp_path, monkeypatch):
    path = tmp_path / "model"
    path.write_text("old")
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # no mode would keep root out
    with pytest.raises(PermissionError):
        model.save(path)
    assert path.read_text() == "old"
