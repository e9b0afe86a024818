import dataclasses
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    estimator_checks_generator,
    parametrize_with_checks,
)

import boostcore
from boostcore._base.parameters import Parameters
from boostcore.sklearn import BoostClassifier, BoostRegressor

pytestmark = pytest.mark.usefixtures("brief_tuning")


@parametrize_with_checks([BoostClassifier(), BoostRegressor(), BoostRegressor("huber")])
def test_estimator_checks(estimator, check):
    if "sample_weight_equivalence" in check.func.__name__:
        # Weights are scaled to mean 1, so L2 counts for more against them than against repeated rows.
        # Tuning holds out rows, and can part a row from its repeats but not from its weight.
        estimator = clone(estimator).set_params(l2_regularization=0, tuning="off")
    check(estimator)


@pytest.mark.parametrize("kind", [BoostClassifier, BoostRegressor])
def test_feature_names_follow_scikit_learn(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind(n_estimators=3))


def test_the_checks_include_those_for_several_targets():
    names = {
        check.func.__name__
        for kind in (BoostClassifier, BoostRegressor)
        for _, check in estimator_checks_generator(kind())
    }
    assert {"check_regressor_multioutput", "check_classifier_multioutput"} < names
    assert "check_classifiers_multilabel_output_format_predict_proba" in names


def test_parameters_are_those_of_train():
    defaults = dataclasses.asdict(Parameters())
    assert BoostClassifier().get_params() == defaults
    del defaults["class_weight"]
    assert BoostRegressor().get_params() == defaults | {"loss": "squared-error"}
    assert all(field.metadata["help"] in BoostClassifier.__doc__ for field in dataclasses.fields(Parameters))
    assert repr(clone(BoostClassifier("mart", max_depth=2))) == "BoostClassifier(loss='mart', max_depth=2)"
    with pytest.raises(TypeError, match="num_leaves"):
        BoostClassifier(num_leaves=3)


def test_same_model_as_train(any_loss, three_classes, saved_bytes):
    X, y = three_classes
    X = pd.DataFrame({"a": np.where(X[:, 0] > 1, np.nan, X[:, 0]), "b": np.where(X[:, 1] > 0, "up", None)})
    X["c"] = pd.Categorical((y + np.arange(len(y)) % 2) % 3)
    extras = {"sample_weight": 1 + y, "eval_set": (X[:50], y[:50])}
    kind, wrong_kind = (BoostRegressor, BoostClassifier)[
        :: 1 if boostcore.get_loss(any_loss).is_regression else -1
    ]
    estimator = kind(any_loss, n_estimators=3).fit(X, y, **extras)
    model = boostcore.train(X, y, any_loss, n_estimators=3, **extras)
    assert saved_bytes(estimator.model_) == saved_bytes(model)
    assert np.array_equal(estimator.apply(X), model.apply(X))
    assert np.array_equal(estimator.feature_importances_, model.feature_importances_)
    with pytest.raises(ValueError, match=f"{any_loss}.*use {kind.__name__}"):
        wrong_kind(any_loss).fit(X, y)


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array, pd.DataFrame, pl.DataFrame])
def test_input_reaches_the_model_unconverted(container, three_classes, monkeypatch):
    X, y = container(three_classes[0]), three_classes[1]
    estimator = BoostClassifier(n_estimators=1).fit(X, y)
    monkeypatch.setattr(boostcore.Model, "predict", lambda self, X, offset: X)
    if container is pd.DataFrame:  # its columns are numbers, which are renamed without a copy
        assert np.shares_memory(estimator.predict(X).to_numpy(), X.to_numpy())
    else:
        assert estimator.predict(X) is X


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize("fitted", [list("abcde"), [4, 3, 2, 1, 0]])
def test_columns_without_text_names_go_by_position(fitted, three_classes):
    X, y = three_classes
    estimator = BoostClassifier(n_estimators=3).fit(pd.DataFrame(X, columns=fitted), y)
    for frame in (pd.DataFrame(X), pl.DataFrame(X, schema=list("abcde"))):
        assert np.array_equal(estimator.predict_proba(frame), estimator.predict_proba(X))


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function"])
def test_staged_methods(method, three_classes):
    X, y = three_classes
    estimator = BoostClassifier(n_estimators=3).fit(X, y)
    stages = list(getattr(estimator, f"staged_{method}")(X))
    assert len(stages) == estimator.n_iter_ == 3
    assert np.array_equal(stages[-1], getattr(estimator, method)(X))


def test_init_model_and_callbacks(three_classes, saved_bytes):
    X, y = pd.DataFrame(three_classes[0], columns=list("abcde")), three_classes[1]
    first = BoostClassifier(tuning="off").fit(X, y, callbacks=[lambda progress: progress.n_rounds == 2])
    whole = BoostClassifier(n_estimators=5).fit(X, y)
    for start in (first, first.model_):
        continued = BoostClassifier(n_estimators=3).fit(X, y, init_model=start)
        assert saved_bytes(continued.model_) == saved_bytes(whole.model_)
    with pytest.raises(ValueError, match="same order"):
        BoostClassifier().fit(X[list("edcba")], y, init_model=first)


def test_the_default_classifier_continues_a_tuned_model_with_its_loss(three_classes):
    first = BoostClassifier().fit(*three_classes)
    continued = BoostClassifier(n_estimators=2).fit(*three_classes, init_model=first)
    assert (continued.model_.origin.name, continued.n_iter_) == ("vector-logit", first.n_iter_ + 2)


def test_failed_fit_keeps_the_earlier_one(three_classes):
    X, y = three_classes
    estimator = BoostClassifier(n_estimators=2).fit(X, y)
    expected = estimator.predict(X)
    with pytest.raises(ValueError, match="one class"):
        estimator.fit(X[:, :2], y * 0)
    assert np.array_equal(estimator.predict(X), expected)


def test_random_state_may_be_a_generator(three_classes):
    X, y = three_classes
    estimator = BoostRegressor(n_estimators=2, subsample=0.5, random_state=np.random.RandomState(0))
    twin, first, second = (each.fit(X, y).predict(X) for each in (clone(estimator), estimator, estimator))
    assert np.array_equal(twin, first)
    assert not np.array_equal(first, second)


def test_pipeline_search_and_calibration(three_classes):
    X, y = three_classes
    pipeline = make_pipeline(StandardScaler(), BoostClassifier(n_estimators=20))
    grid = {"boostclassifier__learning_rate": [1e-6, 0.2]}
    search = GridSearchCV(pipeline, grid, n_jobs=2, cv=2, error_score="raise").fit(X, y)
    assert search.best_params_ == {"boostclassifier__learning_rate": 0.2}
    assert CalibratedClassifierCV(pipeline, cv=2).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.7


def test_a_grid_searches_one_parameter_of_the_loss(three_classes, saved_bytes):
    X, y = three_classes
    pipeline = make_pipeline(BoostClassifier(n_estimators=5))
    grid = {"boostclassifier__loss_params__max_step": [1e-6, 3.0]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", error_score="raise").fit(X, y)
    expected = boostcore.train(X, y, n_estimators=5, loss_params={"max_step": 3.0})
    assert saved_bytes(search.best_estimator_[0].model_) == saved_bytes(expected)


def test_setting_one_parameter_of_the_loss_leaves_the_rest_and_the_callers_dict():
    shared = {"gap": 2, "max_step": 1}
    for estimator in (
        BoostClassifier(loss_params=shared).set_params(loss_params__max_step=5),
        BoostClassifier().set_params(loss_params__max_step=5, loss_params=shared),
    ):
        assert clone(estimator).get_params()["loss_params"] == {"gap": 2, "max_step": 5}
    assert shared == {"gap": 2, "max_step": 1}


def test_wrong_names_for_a_parameter_of_the_loss(three_classes):
    with pytest.raises(ValueError, match="use 'loss_params__max_step'"):
        BoostClassifier().set_params(loss__max_step=5)
    with pytest.raises((TypeError, ValueError), match="max_stop"):
        BoostClassifier().set_params(loss_params__max_stop=5).fit(*three_classes)


def test_import_without_scikit_learn_says_what_to_install():
    code = "import sys; sys.modules['sklearn'] = None; import boostcore.sklearn"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install "boostcore[sklearn]"' in result.stderr


@pytest.mark.parametrize("kind", [BoostClassifier, BoostRegressor])
def test_a_pipeline_transforms_the_validation_rows(kind, three_classes, saved_bytes):
    X, y = three_classes[0] * 50 + 100, three_classes[1]
    validation = {"X_val": X[200:], "y_val": y[200:], "sample_weight_val": 1 + y[200:]}
    with config_context(enable_metadata_routing=True):
        estimator = kind(n_iter_no_change=3).set_fit_request(**dict.fromkeys(validation, True))
        pipeline = make_pipeline(StandardScaler(), estimator, transform_input=["X_val"])
        pipeline.fit(X[:200], y[:200], **validation)
    scaled = pipeline[0].transform(X)
    direct = kind(n_iter_no_change=3).fit(
        scaled[:200], y[:200], eval_set=(scaled[200:], y[200:], 1 + y[200:])
    )
    assert saved_bytes(estimator.model_) == saved_bytes(direct.model_)
    with pytest.raises(ValueError, match="both X_val and y_val"):
        kind().fit(X, y, X_val=X)
    with pytest.raises(ValueError, match="not both"):
        kind().fit(X, y, **validation, eval_set=(X, y))


def test_log_probabilities_follow_the_offset_and_may_be_infinite(three_classes):
    X, y = three_classes
    estimator, offset = BoostClassifier(n_estimators=3).fit(X, y), np.tile([0, 1, -1e4], (len(X), 1))
    logs = estimator.predict_log_proba(X, offset)
    np.testing.assert_allclose(np.exp(logs), estimator.predict_proba(X, offset))
    assert (logs[:, 2] < -700).all()
    assert estimator.score(X, y, offset=offset) == (logs.argmax(axis=1) == y).mean()


@pytest.fixture
def claims(three_classes):
    X, rng = three_classes[0], np.random.default_rng(1)
    extras = {"offset": rng.normal(size=len(X)), "groups": rng.integers(0, 40, len(X))}
    return X, rng.poisson(np.exp(extras["offset"] + X[:, 0] / 2)), extras


def test_offsets_and_groups_are_routed_to_each_fold(claims):
    X, y, extras = claims
    booster, folds = BoostRegressor("poisson", n_estimators=5, validation_fraction=0.3), GroupKFold(2)
    expected = []
    for fitted, tested in folds.split(X, y, extras["groups"]):
        fold = clone(booster).fit(X[fitted], y[fitted], **{k: v[fitted] for k, v in extras.items()})
        expected.append(r2_score(y[tested], fold.predict(X[tested], extras["offset"][tested])))
    with config_context(enable_metadata_routing=True):
        booster.set_fit_request(offset=True, groups=True).set_score_request(offset=True)
        pipeline = make_pipeline(StandardScaler(), booster.set_predict_request(offset=True))
        scores = cross_validate(pipeline, X, y, cv=folds, params=extras)["test_score"]
        search = GridSearchCV(pipeline, {"boostregressor__max_depth": [None]}, cv=folds).fit(X, y, **extras)
        predictions = search.best_estimator_.predict(X, offset=extras["offset"])
    np.testing.assert_allclose(scores, expected)
    np.testing.assert_allclose(search.best_score_, np.mean(expected))
    np.testing.assert_allclose(predictions, booster.fit(X, y, **extras).predict(X, extras["offset"]))


@pytest.mark.parametrize("scoring", [None, "neg_mean_poisson_deviance"])
def test_scoring_that_drops_the_offset_warns(claims, scoring):
    X, y, extras = claims
    with pytest.warns(UserWarning, match="predicts without one"):
        cross_validate(BoostRegressor("poisson", n_estimators=2), X, y, cv=2, scoring=scoring, params=extras)


def test_an_offset_is_refused_where_the_classes_have_two_orders(three_classes):
    X, y = three_classes
    y = pd.Categorical.from_codes(y.clip(0, 1), ["low", "high"], ordered=True)
    with pytest.raises(ValueError, match="offset is ambiguous"):
        BoostClassifier(n_estimators=1).fit(X, y, offset=X[:, 0])
    estimator = BoostClassifier(n_estimators=1).fit(X, y, offset=0)
    with pytest.raises(ValueError, match="offset is ambiguous"):
        estimator.predict(X, offset=pl.Series(X[:, 0]))


def test_a_constraint_must_name_its_class_where_the_classes_have_two_orders(three_classes):
    X, y = three_classes
    y = pd.Categorical.from_codes(y.clip(0, 1), ["low", "high"], ordered=True)
    for bare in {0: 1}, [1] + [0] * (X.shape[1] - 1):
        with pytest.raises(ValueError, match="monotonic_cst is ambiguous"):
            BoostClassifier(n_estimators=1, monotonic_cst=bare).fit(X, y)
    estimator = BoostClassifier(n_estimators=20, monotonic_cst={0: {"high": 1}}).fit(X, y)
    grid = X[:1].repeat(50, axis=0)
    grid[:, 0] = np.linspace(X[:, 0].min(), X[:, 0].max(), 50)
    assert estimator.classes_[0] == "high"
    assert (np.diff(estimator.predict_proba(grid)[:, 0]) >= 0).all()


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("levels", [["low", "high"], ["low", "middle", "high"]], ids=len)
def test_explanations_follow_the_sorted_classes(three_classes, levels, ordered):
    X, y = three_classes[0][:, : len(levels)], three_classes[1] % len(levels)  # as many features as classes
    estimator = BoostClassifier(n_estimators=4).fit(X, pd.Categorical.from_codes(y, levels, ordered))
    explanation, logs = estimator.explain(X), estimator.predict_log_proba(X)
    scores = logs[:, 1] - logs[:, 0] if len(levels) == 2 else estimator.decision_function(X)
    np.testing.assert_allclose(explanation.base_values + explanation.values.sum(axis=1), scores, atol=1e-9)
    assert explanation.output_names == (None if len(levels) == 2 else estimator.classes_.tolist())


def test_explanations_of_values_and_labels_add_up(claims):
    X, y, extras = claims
    offset = extras["offset"]
    regressor = BoostRegressor(n_estimators=3).fit(X, y, offset=offset)
    labeller = BoostClassifier(n_estimators=3).fit(X, np.column_stack([y > 0, y > 1]), offset=offset)
    for estimator, method in (regressor, regressor.predict), (labeller, labeller.decision_function):
        found = estimator.explain(X, offset)
        np.testing.assert_allclose(found.base_values + found.values.sum(axis=1), method(X, offset), atol=1e-9)
