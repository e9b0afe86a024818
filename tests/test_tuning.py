"""The tuned call: what it chooses, what it leaves alone, and how it ends."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from plain_loss import OwnLink, log_loss

import boostcore
from boostcore._cli.main import main
from boostcore._training.run import Run
from boostcore._tuning import task
from boostcore.plugin import cross_entropy
from boostcore.sklearn import BoostClassifier, BoostRegressor


def noisy(n_rows, n_classes=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, (1.5 * X[:, :n_classes] + rng.gumbel(size=(n_rows, n_classes))).argmax(axis=1)


@pytest.mark.parametrize(
    ("keywords", "loss", "is_tuned"),
    [
        ({}, "vector-logit", True),
        ({"loss": "mart"}, "mart", True),
        ({"n_estimators": 5}, "abc-logit", False),
        ({"tuning": "off"}, "abc-logit", False),
        ({"loss": "samme"}, "samme", False),
        ({"loss": "samme", "tuning": "quick"}, "samme", True),
        ({"n_estimators": 5, "tuning": "quick"}, "vector-logit", True),
        ({"loss_params": {"search": 1}}, "abc-logit", True),
    ],
)
def test_who_is_tuned_and_with_which_loss(keywords, loss, is_tuned):
    X, y = noisy(150)
    for model in boostcore.train(X, y, **keywords), BoostClassifier(**keywords).fit(X, y).model_:
        assert (model.origin.name, model.tuning is not None) == (loss, is_tuned)


def test_a_target_with_fractions_is_a_regression():
    X, _ = noisy(300)
    y = X[:, 0] + X[:, 1] ** 2
    model = boostcore.train(X, y)
    assert model.origin.name == "squared-error"
    np.testing.assert_array_equal(model.predict(X), BoostRegressor().fit(X, y).predict(X))
    with pytest.raises(ValueError, match="continuous"):
        BoostClassifier().fit(X, y)


@pytest.mark.parametrize(
    "loss", [None, "abc-logit", "gentleboost-c", "samme-r", pytest.param(OwnLink(), id="own link")]
)
def test_tuning_gives_any_loss_better_probabilities(loss):
    tuned, fixed = (boostcore.train(*noisy(600), loss, tuning=tuning) for tuning in ("quick", "off"))
    assert log_loss(tuned, *noisy(5000, seed=1)) < 0.97 * log_loss(fixed, *noisy(5000, seed=1))


def test_the_race_finds_the_setting_that_suits_the_target():
    X, y = noisy(1500, 2)
    sharp = (X[:, 0] > 0.3) ^ (X[:, 1] > -0.7)
    for labels, splitter in (y, "random"), (sharp, "best"):
        tuning = boostcore.train(X, labels).tuning
        assert tuning.chosen["splitter"] == tuning.trials[0]["splitter"] == splitter
        assert len(tuning.trials) == 3
    assert all(loser["n_rounds"] < tuning.trials[0]["n_rounds"] / 2 for loser in tuning.trials[1:])


def test_the_model_is_the_chosen_fit_on_all_rows_times_the_scale():
    X, y = noisy(400)
    model = boostcore.train(X, y)
    plain = boostcore.train(X, y, model.origin.name, **model.tuning.chosen)
    assert model.tuning.scale != 1
    np.testing.assert_array_equal(model.forest.splits, plain.forest.splits)
    np.testing.assert_allclose(model.raw_scores(X), model.tuning.scale * plain.raw_scores(X), atol=1e-12)


def test_the_scale_is_the_best_for_many_rows_and_near_one_for_few():
    X, y = noisy(300)
    overfit = {"tuning": "quick", "n_estimators": 60, "learning_rate": 0.3, "l2_regularization": 0.1}
    X_valid, y_valid = noisy(20_000, seed=1)
    model = boostcore.train(X, y, eval_set=(X_valid, y_valid), **overfit)
    losses = [cross_entropy(y_valid, factor * model.raw_scores(X_valid)).mean() for factor in (0.98, 1, 1.02)]
    assert np.argmin(losses) == 1
    few = boostcore.train(X, y, eval_set=(X_valid[:12], y_valid[:12]), **overfit)
    assert model.tuning.scale < 0.7 < few.tuning.scale


def test_a_fit_of_given_rounds_and_rate_is_calibrated_for_its_last_round():
    overfit = {"n_estimators": 150, "learning_rate": 0.3}
    model = boostcore.train(*noisy(5000), tuning="quick", **overfit)
    assert model.tuning.trials[0]["best_n_rounds"] == 150
    X, y = noisy(20_000, seed=1)
    assert (
        np.argmin([cross_entropy(y, factor * model.raw_scores(X)).mean() for factor in (0.8, 1, 1.25)]) == 1
    )


@pytest.mark.parametrize(
    "given",
    [
        {"learning_rate": 0.07},
        {"max_leaf_nodes": 5, "min_samples_leaf": 7, "l2_regularization": 0},
        {"splitter": "best", "max_features": 1.0, "subsample": 0.8, "max_depth": 3, "max_bins": 16},
        {"n_estimators": 13},
        {"n_estimators": 13, "learning_rate": 0.9},
    ],
    ids=str,
)
def test_what_the_caller_set_stays(given):
    model = boostcore.train(*noisy(300), tuning="quick", **given)
    used = model.params | {"n_estimators": model.n_rounds}
    assert {name: used[name] for name in given} == given
    assert not given.keys() & model.tuning.chosen.keys()
    assert all(
        trial.get(name, value) == value for trial in model.tuning.trials for name, value in given.items()
    )


def test_an_eval_set_takes_the_place_of_held_out_rows():
    (X, y), (X_valid, y_valid) = noisy(300), noisy(700, seed=1)
    model = boostcore.train(X, y, eval_set={"valid": (X_valid, y_valid), "seen": (X, y)})
    assert model.tuning.n_held_out == 700
    assert model.history["valid_loss"][-1] == pytest.approx(log_loss(model, X_valid, y_valid))
    assert model.history["seen_loss"][-1] == pytest.approx(log_loss(model, X, y))


def test_rows_that_the_caller_holds_out_stay_out_and_patience_holds():
    X, y = noisy(500)
    model = boostcore.train(X, y, n_iter_no_change=5, validation_fraction=0.3)
    n_held_out = model.tuning.n_held_out
    assert n_held_out == pytest.approx(150, abs=3)
    assert model.forest.leaf_weights[: model.forest.shapes["n_leaves"][0]].sum() == 500 - n_held_out
    assert model.stop_reason.startswith("early stopping")


def test_a_tiny_eval_set_or_the_training_rows_as_one_do_not_decide():
    (X, y), (X_valid, y_valid) = noisy(300), noisy(700, seed=1)
    expected = boostcore.train(X, y).predict_proba(X_valid)
    for eval_set in (X_valid[:3], y_valid[:3]), (X[::-1].astype(float), y[::-1]):
        model = boostcore.train(X, y, eval_set=eval_set)
        np.testing.assert_array_equal(model.predict_proba(X_valid), expected)
        assert model.history["eval_loss"][-1] == pytest.approx(log_loss(model, *eval_set))
    assert boostcore.train(X, y, eval_set=[(X, y), (X_valid, y_valid)]).tuning.n_held_out == 700


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("how", ["thrice", "bootstrap", "one class"])
def test_copies_of_a_row_are_held_out_with_it(how, form):
    X, y = noisy(300)
    rows = {
        "thrice": np.tile(np.arange(300), 3),
        "bootstrap": np.random.default_rng(0).integers(0, 300, 300),
        "one class": np.repeat(np.arange(300), 1 + 3 * (np.arange(300) < 60) * (y == 0)),
    }[how]
    model = boostcore.train(form(X[rows]), y[rows])
    assert model.tuning.trials[0]["value"] > 0.6
    assert log_loss(model, *noisy(5000, seed=1)) < 0.9


def test_rows_that_repeat_by_chance_are_held_out_apart():
    X = np.random.default_rng(0).integers(0, 2, (400, 4))
    y = X.sum(axis=1) % 2
    np.testing.assert_array_equal(boostcore.train(X, y).predict(X), y)


@pytest.mark.parametrize("seed", range(3))
def test_settings_of_given_rounds_and_rate_all_run_to_the_end(seed):
    X, _ = noisy(200, seed=seed)
    y = X[:, 0] + 3 * np.random.default_rng(9).normal(size=200)
    trials = boostcore.train(X, y, n_estimators=100, learning_rate=0.3, tuning="quick").tuning.trials
    assert [trial["best_n_rounds"] for trial in trials] == [100] * 3


def test_tuning_follows_the_first_metric():
    def nearness_to_chance(y, p):
        return np.abs(p - 0.5).mean()

    X, y = noisy(600, 2)
    timid = boostcore.train(
        X, y, eval_metric=boostcore.CustomMetric(nearness_to_chance, higher_is_better=False)
    )
    by_auc = boostcore.train(X, y, eval_metric=["auc", "error"])
    assert (timid.tuning.metric, by_auc.tuning.metric) == ("nearness_to_chance", "auc")
    assert timid.tuning.trials[0]["best_n_rounds"] == 4
    values = [trial["value"] for trial in by_auc.tuning.trials]
    assert 0.8 < values[0] == max(values)


@pytest.mark.parametrize("n_rows", [300, 1000, 10_000])
def test_rare_positives_get_safe_probabilities(n_rows):
    X, _ = noisy(n_rows + 50_000)
    y = (X[:, 0] + np.random.default_rng(1).logistic(size=len(X)) > 6.3).astype(int)
    y[:n_rows] = np.argsort(np.argsort(-y[:n_rows], kind="stable")) < round(0.003 * n_rows)
    model = boostcore.train(X[:n_rows], y[:n_rows], eval_metric="auc" if n_rows == 1000 else None)
    share = y[n_rows:].mean()
    constant = -(share * np.log(share) + (1 - share) * np.log(1 - share))
    assert log_loss(model, X[n_rows:], y[n_rows:]) < 1.1 * constant


def test_tiny_tables_and_classes_of_one_row_train():
    tiny = boostcore.train([[0], [1], [2], [3]], ["a", "a", "b", "b"])
    assert (tiny.predict([[0], [3]]).tolist(), tiny.tuning.trials) == (["a", "b"], [])
    X, y = noisy(200)
    y[:3] = 3, 4, 4
    assert boostcore.train(X, y).predict_proba(X).shape == (200, 5)


def test_labels_of_pure_noise_get_the_priors():
    X, _ = noisy(1000)
    model = boostcore.train(X, np.random.default_rng(1).integers(0, 2, 1000))
    assert np.abs(model.predict_proba(noisy(1000, seed=2)[0]) - 0.5).mean() < 0.04


def test_threads_change_no_byte_and_the_record_survives(saved_bytes, tmp_path):
    X, y = noisy(12_000)
    frame = pd.DataFrame(X).assign(town=np.array(list("abcdefgh"))[y + (X[:, 3] > 0) * 3])
    frame.loc[::7, 0] = frame.loc[::2, "town"] = None
    keywords = {"sample_weight": 1 + np.arange(len(y)) % 3, "class_weight": "balanced", "learning_rate": 0.4}
    models = [boostcore.train(frame, y, n_jobs=n_jobs, **keywords) for n_jobs in (1, 2, 3)]
    assert len(set(map(saved_bytes, models))) == 1
    assert boostcore.load(tmp_path / "model").tuning == pickle.loads(pickle.dumps(models[0])).tuning


def test_sparse_input_and_rows_of_weight_zero_change_nothing(saved_bytes):
    X, y = noisy(300)
    X[np.abs(X) < 0.7] = 0
    weights = np.arange(300) % 3 > 0
    expected = saved_bytes(boostcore.train(X[weights], y[weights]))
    assert saved_bytes(boostcore.train(scipy.sparse.csr_array(X), y, sample_weight=weights)) == expected


def test_the_settings_share_their_presort(monkeypatch):
    calls, presort = [], task.presort
    monkeypatch.setattr(task, "presort", lambda *arguments: calls.append(1) or presort(*arguments))
    assert (len(boostcore.train(*noisy(1500)).tuning.trials), len(calls)) == (3, 1)


def test_a_tuned_model_continues_untuned():
    X, y = noisy(200)
    model = boostcore.train(X, y)
    longer = boostcore.train(X, y, init_model=model)
    assert longer.n_rounds == model.n_rounds + 100
    np.testing.assert_array_equal(longer.raw_scores(X, model.n_rounds), model.raw_scores(X))
    with pytest.raises(ValueError, match="tuning cannot continue init_model"):
        boostcore.train(X, y, init_model=model, tuning="quick")


def test_callbacks_see_the_final_fit_alone():
    seen = []
    model = boostcore.train(*noisy(200), callbacks=[lambda progress: seen.append(progress.n_rounds)])
    assert seen == list(range(1, model.n_rounds + 1))


@pytest.mark.parametrize("when", ["at once", "in the race", "early in the final fit", "late in it"])
def test_ctrl_c_leaves_the_best_model_so_far(when, monkeypatch):
    X, y = noisy(1500)
    whole, advance = boostcore.train(X, y), Run.advance
    last_round = {"early in the final fit": 3, "late in it": whole.n_rounds - 1}.get(when)

    def advance_until(run, *arguments):
        if when == "at once" or (when == "in the race" and run.n_rounds > 20):
            raise KeyboardInterrupt
        return advance(run, *arguments)

    def press(progress):
        if progress.n_rounds == last_round:
            raise KeyboardInterrupt

    monkeypatch.setattr(Run, "advance", advance_until)
    with pytest.raises(KeyboardInterrupt) as caught:
        boostcore.train(X, y, callbacks=[press])
    model = caught.value.model
    if when == "at once":
        assert model is None
        return
    assert model.stop_reason == "interrupted"
    assert model.n_rounds == (last_round if when == "late in it" else model.tuning.trials[0]["best_n_rounds"])
    assert log_loss(model, *noisy(5000, seed=1)) < 1.1 * log_loss(whole, *noisy(5000, seed=1))


def test_one_bar_covers_the_whole_call(capsys):
    model = boostcore.train(*noisy(1500), verbose=True)
    n_rounds = model.n_rounds + sum(trial["n_rounds"] for trial in model.tuning.trials)
    [line] = capsys.readouterr().err.strip().split("\n")
    assert "tuning" in line
    assert f"{n_rounds}/{n_rounds}" in line.split("\r")[-1]


def test_the_commands_summary_repeats_the_fit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = noisy(300)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("rows.csv", index=False)
    command = ["train", "rows.csv", "--target", "y", "--output"]
    assert main([*command, "tuned"]) == 0
    [chosen] = [
        line.split()[1:] for line in capsys.readouterr().out.splitlines() if line.startswith("chosen")
    ]
    assert main([*command, "again", *chosen]) == 0
    np.testing.assert_array_equal(
        boostcore.load("again").forest.splits, boostcore.load("tuned").forest.splits
    )


@pytest.mark.parametrize(
    "change", [{"scale": -1.0}, {"chosen": {"loss": "x"}}, {"trials": [{}]}, {"metric": 3}]
)
def test_a_faulty_record_is_refused(change, tmp_path):
    model = boostcore.train(*noisy(60))
    dataclasses.replace(model, tuning=dataclasses.replace(model.tuning, **change)).save(tmp_path / "model")
    with pytest.raises(boostcore.storage.ModelFileError, match="tuning"):
        boostcore.load(tmp_path / "model")
