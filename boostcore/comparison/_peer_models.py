"""Train a peer on our encoded data, and read its predictions round by round."""

import dataclasses
import importlib
import inspect
import io
import json
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import islice, pairwise
from typing import Any

import numpy as np

from boostcore._base.numerics import Floats, softmax
from boostcore._base.parameters import DEFAULT_ROUNDS, Parameters
from boostcore._base.threads import count_threads
from boostcore._training.data import TrainingData
from boostcore.comparison._peer_constraints import peer_constraints
from boostcore.comparison._peers import PEERS, default_peer, make_peer
from boostcore.inputs import MULTILABEL, Matrix, Rows
from boostcore.plugin._loss import Loss

_SKLEARN_BINS = 255

# Our parameters as each peer spells them. Only those that the user changed are passed on.
_SPELLINGS: dict[str, dict[str, str]] = {
    "max_depth": dict.fromkeys(PEERS, "max_depth"),
    "l2_regularization": {
        "lightgbm": "reg_lambda",
        "xgboost": "reg_lambda",
        "catboost": "reg_lambda",
        "scikit-learn": "l2_regularization",
    },
    "max_bins": {
        "lightgbm": "max_bin",
        "xgboost": "max_bin",
        "catboost": "max_bin",
        "scikit-learn": "max_bins",
    },
    "subsample": {"lightgbm": "subsample", "xgboost": "subsample", "catboost": "subsample"},
    "max_features": {
        "lightgbm": "feature_fraction_bynode",
        "xgboost": "colsample_bynode",
        "catboost": "colsample_bylevel",
        "scikit-learn": "max_features",
    },
    "splitter": {"lightgbm": "extra_trees"},
    "eval_metric": {},
    "n_iter_no_change": {
        "lightgbm": "early_stopping_round",
        "xgboost": "early_stopping_rounds",
        "catboost": "early_stopping_rounds",
        "scikit-learn": "n_iter_no_change",
    },
}


def import_peer(name: str) -> None:
    """Call it before starting a clock."""
    importlib.import_module("sklearn.ensemble" if name == "scikit-learn" else PEERS[name])


class PeerModel:
    """Trains when it is made: with our parameters, or beside tuned losses with its library's defaults."""

    n_rounds: int

    def __init__(self, name: str, data: TrainingData, parameters: Parameters) -> None:
        if data.target.n_columns > 1 or data.target.task == MULTILABEL or data.target.has_offset:
            raise ValueError("peers are compared only on one column of classes or values, without an offset")
        self._name, self._n_outputs = name, data.target.n_outputs
        self._n_threads = count_threads(parameters.n_jobs)
        self._levels = data.schema.level_counts
        seed, notes = (parameters.random_state or 0) % 2**31, list[str]()
        if parameters.is_tuned():
            self._estimator = default_peer(name, self._n_threads, data.target.classes is None, seed)
        else:
            self._estimator, notes = _matched_peer(name, data, parameters, self._n_threads, seed)
        self._estimator.set_params(**peer_constraints(name, data, parameters))
        self._parameters = parameters
        self._has_too_many_levels = name == "scikit-learn" and self._levels.max() > _SKLEARN_BINS
        if self._has_too_many_levels:
            notes.append(f"takes all but a column's {_SKLEARN_BINS} commonest categories as missing")
        self.note = "; ".join(notes) or None
        fit, self._scores_at = {
            "lightgbm": (self._fit_lightgbm, self._lightgbm_scores),
            "xgboost": (self._fit_xgboost, self._xgboost_scores),
            "catboost": (self._fit_catboost, self._catboost_scores),
            "scikit-learn": (self._fit_sklearn, self._sklearn_scores),
        }[name]
        with self._thread_limit():
            fit(data.training, data.validation if parameters.n_iter_no_change else None)

    @property
    def n_trees(self) -> int:
        has_tree_per_class = self._n_outputs > 2 and self._name != "catboost"
        return self.n_rounds * (self._n_outputs if has_tree_per_class else 1)

    def settings(self) -> dict[str, Any]:
        """The rate, and the most leaves that a tree may have."""
        given, peer = self._parameters, self._estimator
        if not given.is_tuned():
            rate, leaves = given.learning_rate or Loss.learning_rate, given.max_leaf_nodes
        elif self._name == "xgboost":
            trees = json.loads(peer.get_booster().save_config())["learner"]["gradient_booster"][
                "tree_train_param"
            ]
            rate, leaves = float(trees["eta"]), 2 ** int(trees["max_depth"])
        elif self._name == "catboost":
            rate, leaves = peer.learning_rate_, 2 ** peer.get_all_params()["depth"]
        else:
            rate = peer.learning_rate
            leaves = peer.num_leaves if self._name == "lightgbm" else peer.max_leaf_nodes
        # Two of the libraries keep their own rates in single precision.
        return {"learning_rate": float(f"{rate:.6g}") if given.is_tuned() else rate, "max_leaf_nodes": leaves}

    def outputs_at(
        self, matrix: Matrix, stops: Iterable[int], offset: Floats | None
    ) -> Iterator[tuple[Floats, Floats]]:
        """As `Model.outputs_at`."""
        with self._thread_limit():
            for raw in self._scores_at(matrix, list(stops)):
                scores = np.array(raw.reshape(matrix.shape[0], -1).T, float, order="C")
                if self._n_outputs == 2:  # the peers keep only the log odds
                    scores = np.vstack([np.zeros_like(scores), scores])
                outputs = scores if self._n_outputs == 1 else softmax(scores)
                yield outputs, outputs

    def _fit_lightgbm(self, rows: Rows, validation: Rows | None) -> None:
        options: dict[str, Any] = {"categorical_feature": np.flatnonzero(self._levels >= 0).tolist()}
        if validation:
            import lightgbm

            is_recent = "eval_X" in inspect.signature(lightgbm.LGBMModel.fit).parameters
            pair = validation.X, validation.y
            options |= {"eval_X": pair[0], "eval_y": pair[1]} if is_recent else {"eval_set": [pair]}
            options["eval_sample_weight"] = [validation.weights]
        booster = self._estimator.fit(rows.X, rows.y, sample_weight=rows.weights, **options).booster_
        self.n_rounds = booster.best_iteration or booster.current_iteration()

    def _fit_xgboost(self, rows: Rows, validation: Rows | None) -> None:
        self._estimator.set_params(feature_types=["c" if n >= 0 else "q" for n in self._levels])
        options: dict[str, Any] = {"verbose": False}
        if validation:
            options["eval_set"] = [(validation.X, validation.y)]
            options["sample_weight_eval_set"] = [validation.weights]
        booster = self._estimator.fit(rows.X, rows.y, sample_weight=rows.weights, **options).get_booster()
        self.n_rounds = booster.best_iteration + 1 if validation else booster.num_boosted_rounds()

    def _fit_catboost(self, rows: Rows, validation: Rows | None) -> None:
        pool = self._catboost_pool(rows.X, rows.y, rows.weights)
        watched = self._catboost_pool(validation.X, validation.y, validation.weights) if validation else None
        # Some of its warnings ignore the logging level.
        self._estimator.fit(pool, eval_set=watched, log_cerr=io.StringIO())
        self.n_rounds = self._estimator.tree_count_

    def _fit_sklearn(self, rows: Rows, validation: Rows | None) -> None:
        self._estimator.set_params(categorical_features=self._levels >= 0)
        options = {}
        if validation:
            self._estimator.set_params(early_stopping=True)
            X = self._common_levels(validation.X)
            options = {"X_val": X, "y_val": validation.y, "sample_weight_val": validation.weights}
        self._estimator.fit(self._common_levels(rows.X), rows.y, sample_weight=rows.weights, **options)
        # It keeps the rounds after its best one, which the others drop.
        best = int(np.argmax(self._estimator.validation_score_[1:])) + 1 if validation else None
        self.n_rounds = best or self._estimator.n_iter_

    def _lightgbm_scores(self, matrix: Matrix, stops: list[int]) -> Iterator[np.ndarray]:
        scores: Any = 0
        for start, stop in pairwise([0, *stops]):
            scores = scores + self._estimator.booster_.predict(
                matrix, start, stop - start, raw_score=True, num_threads=self._n_threads
            )
            yield scores

    def _xgboost_scores(self, matrix: Matrix, stops: list[int]) -> Iterator[np.ndarray]:
        scores = None
        for span in pairwise([0, *stops]):
            scores = self._estimator.predict(
                matrix, output_margin=True, base_margin=scores, iteration_range=span
            )
            yield scores

    def _catboost_scores(self, matrix: Matrix, stops: list[int]) -> Iterator[np.ndarray]:
        pool = self._catboost_pool(matrix)
        scores: Any = 0
        for start, stop in pairwise([0, *stops]):
            scores = scores + self._estimator.predict(
                pool, "RawFormulaVal", ntree_start=start, ntree_end=stop, thread_count=self._n_threads
            )
            yield scores

    def _sklearn_scores(self, matrix: Matrix, stops: list[int]) -> Iterator[np.ndarray]:
        method = "predict" if self._n_outputs == 1 else "decision_function"
        matrix = self._common_levels(matrix)
        if stops == [self._estimator.n_iter_]:
            return iter([getattr(self._estimator, method)(matrix)])
        stages = islice(getattr(self._estimator, f"staged_{method}")(matrix), stops[-1])
        return (scores for n_rounds, scores in enumerate(stages, 1) if n_rounds in stops)

    def _catboost_pool(self, X: Any, y: np.ndarray | None = None, weights: Floats | None = None) -> Any:
        """CatBoost refuses SciPy's sparse arrays, and categories that are floats or missing."""
        import catboost
        import pandas as pd  # comes with CatBoost
        from scipy import sparse

        categorical = np.flatnonzero(self._levels >= 0).tolist()
        if sparse.issparse(X):
            X = sparse.csc_matrix(X)
        elif categorical:
            X = pd.DataFrame(X).fillna(dict.fromkeys(categorical, -1)).astype(dict.fromkeys(categorical, int))
        return catboost.Pool(X, y, cat_features=categorical, weight=weights, thread_count=self._n_threads)

    def _common_levels(self, matrix: Matrix) -> Matrix:
        """scikit-learn refuses more levels than bins. Our codes start with the commonest."""
        if not self._has_too_many_levels:
            return matrix
        return np.where((self._levels >= 0) & (matrix >= _SKLEARN_BINS), np.nan, matrix)

    def _thread_limit(self) -> Any:
        if self._name != "scikit-learn":
            return nullcontext()
        from threadpoolctl import threadpool_limits  # comes with scikit-learn

        return threadpool_limits(self._n_threads, user_api="openmp")


def _matched_peer(
    name: str, data: TrainingData, parameters: Parameters, n_threads: int, seed: int
) -> tuple[Any, list[str]]:
    """The estimator with our parameters, and notes on those that it cannot follow."""
    if parameters.l2_regularization is None:  # the peers' own defaults differ from ours and each other's
        parameters = dataclasses.replace(parameters, l2_regularization=Loss.l2_regularization)
    overrides, notes = _translate(name, parameters, data.schema.n_features)
    rows_per_leaf = parameters.rows_per_leaf(Loss.min_samples_leaf, len(data.training))
    if name == "catboost" and rows_per_leaf > 1:
        notes.append(f"cannot follow min_samples_leaf={rows_per_leaf}, but splits no smaller node")
    estimator = make_peer(
        name,
        n_estimators=parameters.n_estimators or DEFAULT_ROUNDS,
        learning_rate=parameters.learning_rate or Loss.learning_rate,
        max_leaf_nodes=parameters.max_leaf_nodes or Loss.max_leaf_nodes,
        min_samples_leaf=rows_per_leaf,
        n_jobs=n_threads,
        regression=data.target.classes is None,
        random_state=seed,
        **overrides,
    )
    return estimator, notes


def _translate(name: str, parameters: Parameters, n_features: int) -> tuple[dict[str, Any], list[str]]:
    """The peer's keywords, and a note for each parameter that it cannot follow."""
    overrides: dict[str, Any] = {}
    converted = {"max_features": parameters.feature_share(n_features), "splitter": True}
    if name == "catboost" and parameters.max_bins:
        converted["max_bins"] = parameters.max_bins - 1  # it counts the borders between bins
    notes = []
    for ours, spellings in _SPELLINGS.items():
        value = getattr(parameters, ours)
        if value == getattr(Parameters, ours) or (ours, value) == ("splitter", "best"):
            continue
        if ours == "eval_metric" and not parameters.n_iter_no_change:  # it then only ranks the results
            continue
        if name not in spellings or (ours == "max_bins" and name == "scikit-learn" and value > _SKLEARN_BINS):
            notes.append(f"cannot follow {ours}={value!r}")
        else:
            overrides[spellings[name]] = converted.get(ours, value)
    if name == "lightgbm" and parameters.subsample < 1:
        overrides["subsample_freq"] = 1  # or it ignores subsample
    if name == "catboost" and parameters.subsample < 1:
        overrides["bootstrap_type"] = "Bernoulli"
    return overrides, notes
