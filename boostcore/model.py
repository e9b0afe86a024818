"""A trained model."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from boostcore import limits
from boostcore._base.checks import check_integer, warn_caller
from boostcore._base.numerics import Floats, argmax, sum_classes
from boostcore._base.threads import Threads, current_team
from boostcore._core.explainer import Explainer
from boostcore._core.predictor import ROWS_IN_A_TILE, Predictor, repeat_scores
from boostcore._modelfile.parts import Parts, Unsaved
from boostcore.explanation import Explanation, given_values
from boostcore.inputs import MULTILABEL, REGRESSION, Matrix, read_offset
from boostcore.inspection import derived_table, gain_shares, trees_table
from boostcore.plugin._loss import Loss, apply_own_link, with_state
from boostcore.plugin._registry import PluginError, registered_losses, resolve_loss

__all__ = ["Model", "Unsaved"]


@dataclass(eq=False, repr=False)
class Model(Parts):
    """What `train` returns. A row's scores are `start` plus its leaf in every tree."""

    n_jobs: int | None = None  # threads for prediction; not saved
    loss_object: Loss | None = field(default=None, compare=False)  # not saved

    def __repr__(self) -> str:
        size = f"{self.n_rounds} rounds, {self.n_trees} trees"
        return f"<boostcore.Model {self.origin.name}: {self.target}, {size}>"

    def __getstate__(self) -> dict[str, Any]:
        compiled = ("_predictor", "_shortened", "_explainer")
        state = {name: value for name, value in vars(self).items() if name not in compiled}
        # A registered loss is found again by name, and the model then unpickles without its plugin.
        return state | {"loss_object": None} if self.origin.distribution else state

    @property
    def classes_(self) -> np.ndarray | None:
        """None unless the target is classes."""
        return self.target.classes

    @property
    def n_rounds(self) -> int:
        return self.forest.n_rounds

    @property
    def n_trees(self) -> int:
        return len(self.forest.shapes)

    @property
    def n_features_in_(self) -> int:
        return self.schema.n_features

    @property
    def class_weight(self) -> Any:
        """As `train` takes it. `params` holds a dict as pairs, since JSON's keys are all text."""
        kept = self.params.get("class_weight")
        return dict(kept) if isinstance(kept, list) else kept

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the gain of all splits. That of a derived feature goes to its columns."""
        shares, derived = np.split(gain_shares(self.forest, self.schema), [self.n_features_in_])
        for share, formula in zip(derived, self.schema.derived.formulas, strict=True):
            columns, parts = formula.column_shares()
            shares[columns] += share * parts
        return shares

    def importances(self) -> dict[str, float]:
        """By name, the share of the gain of each column and derived feature that has any, largest first."""
        shares = gain_shares(self.forest, self.schema)
        order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        return {self.schema.feature_name(index): float(shares[index]) for index in order.tolist()}

    def predict(self, X: Any, n_rounds: int | None = None, *, offset: Any = None) -> np.ndarray:
        """The most probable classes, the values, or 0 or 1 for each label; optionally from the first rounds.

        Several values or labels have shape (rows, columns). `offset` is as in `train`.
        """
        compute = self.score_matrix if self._scores_decide else self._link_matrix
        return self._decide(self._compute(compute, X, n_rounds, offset))

    def predict_proba(self, X: Any, n_rounds: int | None = None, *, offset: Any = None) -> Floats:
        """Probabilities of shape (rows, classes), in the order of `classes_`, or (rows, labels)."""
        self._require_probabilities()
        return self._compute(self._link_matrix, X, n_rounds, offset).T

    def decision_function(self, X: Any, n_rounds: int | None = None, *, offset: Any = None) -> Floats:
        """Scores of shape (rows, outputs); for two classes or a single output, (rows,)."""
        return self.decisions_from(self._compute(self.score_matrix, X, n_rounds, offset))

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        return self._staged(*self._encode(X, offset), self._predictions)

    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        self._require_probabilities()
        return self._staged(*self._encode(X, offset), lambda scores, n: self._linked(scores, n).T)

    def staged_decision_function(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        return self._staged(
            *self._encode(X, offset), lambda scores, _: self.decisions_from(scores), copies=True
        )

    def apply(self, X: Any) -> np.ndarray:
        """Each row's leaf in each tree, of shape (rows, trees)."""
        with Threads(self.n_jobs) as team:
            return self._predictor.find_leaves(self.schema.derived.append_to(self.schema.encode(X)), team)

    def explain(self, X: Any, n_rounds: int | None = None, *, offset: Any = None) -> Explanation:
        """Exact SHAP values: how far each feature moves each row's score from the mean score in training.

        They add up to the log-odds if `log_odds_factor` is a number, and otherwise to `decision_function`.
        An offset goes into the base values. Derived features have values of their own, after the columns'.
        """
        matrix, offset = self._encode(X, offset)
        n_rows, n_features = matrix.shape[0], self.schema.n_split_features
        size = n_rows * n_features * (1 if self.target.is_mirrored else len(self.start))
        limits.check_limit("SHAP values (rows x features x outputs)", size, limits.MAX_SHAP_VALUES)
        explainer = self._explainer if n_rounds is None else self._widened().truncated(n_rounds)._explainer
        factor = self.log_odds_factor or 1.0
        # Blending two classes' scores in the core spares two more arrays of the result's size.
        blend = factor * self.decisions_from(np.eye(2)) if self.target.is_mirrored else None
        with Threads(self.n_jobs) as team:
            matrix = self.schema.derived.append_to(matrix)
            parts = explainer.contributions(matrix, blend, team).reshape(-1, n_features * n_rows)
            values = self.decisions_from(parts)
            means = self.decisions_from(self._starting_scores(matrix, offset) + explainer.means[:, None])
        return Explanation(
            values.reshape(n_features, n_rows, *values.shape[1:]).swapaxes(0, 1),
            factor * means,
            "log-odds" if self.log_odds_factor else "scores",
            given_values(X, self.schema, matrix),
            self._output_names(len(self.start)) if values.ndim > 1 else None,
            matrix,
            self.schema,
        )

    @cached_property
    def log_odds_factor(self) -> float | None:
        """With two classes, the multiple of `decision_function` that is the log-odds, if there is one."""
        if self.link is None or not self.target.is_mirrored:
            return None
        if self.link.kind == "one-vs-rest":
            # The two sigmoids sum to one only if the scores sum to zero, but for rounding.
            drift = sum(np.abs(tree.values.sum(axis=1)).max() for tree in self.forest.trees(2))
            return self.link.scale if abs(self.start.sum()) + drift < 1e-12 else None
        return 2 * self.link.scale if self.link.kind == "softmax" else None

    def trees_table(self) -> dict[str, np.ndarray]:
        """The trees as columns with a row for each node, which `pandas.DataFrame` takes."""
        return trees_table(self.forest, self.schema, len(self.start))

    def derived_table(self) -> dict[str, np.ndarray]:
        """The derived features as columns with a row for each term, which `pandas.DataFrame` takes."""
        return derived_table(self.schema)

    def truncated(self, n_rounds: int) -> "Model":
        """A copy with only the first rounds, and their history."""
        n_rounds = check_integer("n_rounds", n_rounds, 0, self.n_rounds)
        is_whole = n_rounds == self.n_rounds
        return replace(
            self,
            forest=self.forest.first_rounds(n_rounds),
            loss_params=dict(self.loss_params),
            params=dict(self.params),
            history={name: column[:n_rounds].copy() for name, column in self.history.items()},
            stop_reason=self.stop_reason if is_whole else "truncated",
            state=self.state if is_whole or self.state is None else self.state.first_rounds(n_rounds),
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `boostcore.load`. A failed save leaves any old file whole."""
        from boostcore._modelfile.file import save

        save(self, path)

    def raw_scores(self, X: Any, n_rounds: int | None = None, *, offset: Any = None) -> Floats:
        """The scores as the loss sees them, of shape (outputs, rows)."""
        return self._compute(self.score_matrix, X, n_rounds, offset)

    def score_matrix(
        self,
        matrix: Matrix,
        n_rounds: int | None = None,
        offset: Floats | None = None,
        softmax_scale: float = 0,
    ) -> Floats:
        """`raw_scores` of input that is already encoded, on the threads of the running call.

        Given a scale, it returns the softmax of their multiples instead.
        """
        predictor = self._predictor if n_rounds is None else self._predictor_of(n_rounds)
        scores = self._starting_scores(matrix, offset)
        if not self.schema.derived.formulas:
            predictor.add_scores(matrix, scores, current_team(), softmax_scale)
            return scores
        for rows, wide in self.schema.derived.batches(matrix):
            batch = np.ascontiguousarray(scores[:, rows])
            predictor.add_scores(wide, batch, current_team(), softmax_scale)
            scores[:, rows] = batch
        return scores

    def outputs_at(
        self, matrix: Matrix, stops: Iterable[int], offset: Floats | None = None
    ) -> Iterator[tuple[Floats, Floats]]:
        """For encoded input after each rising number of rounds, two arrays of shape (outputs, rows).

        They are the probabilities or values, and what ranks the classes; without classes, the scores.
        """

        def finish(scores: Floats, n_rounds: int) -> tuple[Floats, Floats]:
            linked = self._linked(scores, n_rounds)
            return linked, scores if self._scores_decide or self.classes_ is None else linked

        if (stops := list(stops)) == [self.n_rounds]:  # which need not keep every row's derived features
            with Threads(self.n_jobs):
                return iter([finish(self.score_matrix(matrix, None, offset), self.n_rounds)])
        return self._staged(matrix, offset, finish, stops, copies=True)

    def decisions_from(self, scores: Floats) -> Floats:
        """The linear map from raw scores to `decision_function`, which applies to leaf values too."""
        if len(scores) == 1 and self.target.task != MULTILABEL:
            return scores[0]
        if self.target.is_mirrored:
            return (scores[1] - scores[0]) / 2
        return (scores - sum_classes(scores) / len(scores) if self.centres_scores else scores).T

    def get_loss(self, n_rounds: int | None = None) -> Loss:
        """The loss that the model was trained with, in its state after the last round or after `n_rounds`.

        A loaded model needs its plugin for this.
        """
        if self.loss_object is None:
            self.loss_object = self._load_loss()
        if self.state is None:
            return self.loss_object
        n_rounds = (
            self.n_rounds if n_rounds is None else check_integer("n_rounds", n_rounds, 0, self.n_rounds)
        )
        return with_state(self.loss_object, self.state.after(n_rounds))

    def _load_loss(self) -> Loss:
        if self.origin.distribution is None:
            raise PluginError(
                f"the model needs {self.origin}, which is not registered: set model.loss_object"
            )
        if self.origin not in registered_losses().values():
            raise PluginError(f"the model needs {self.origin}: install {self.origin.distribution!r}")
        if unsaved := [name for name, value in self.loss_params.items() if isinstance(value, Unsaved)]:
            raise PluginError(f"the file could not hold {unsaved} of {self.origin}: set model.loss_params")
        return resolve_loss(f"{self.origin.distribution}:{self.origin.name}", self.loss_params)[0]

    @cached_property
    def _predictor(self) -> Predictor:
        return self._compile(self.n_rounds)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._predictor, np.ascontiguousarray(self.forest.leaf_weights))

    @property
    def _scores_decide(self) -> bool:
        return self.link is not None and self.link.saturates and self.target.classes is not None

    def _predictor_of(self, n_rounds: int) -> Predictor:
        """The last one is kept, for callers who stop at the same round in call after call."""
        n_rounds, kept = check_integer("n_rounds", n_rounds, 0, self.n_rounds), vars(self).get("_shortened")
        if kept is None or kept[0] != n_rounds or kept[1] is not self.forest:
            kept = vars(self)["_shortened"] = n_rounds, self.forest, self._compile(n_rounds)
        return kept[2]

    def _compile(self, n_rounds: int) -> Predictor:
        forest, n_features = self.forest.first_rounds(n_rounds), self.schema.n_split_features
        if forest.splits["feature"].max(initial=0) >= n_features:
            raise ValueError("the trees split on a feature that the model's schema lacks")
        return forest.compile(n_features, len(self.start))

    def _widened(self) -> "Model":
        """The same trees, taking the derived features as further columns."""
        derived = self.schema.derived
        return replace(self, schema=self.schema.widened(len(derived))) if derived else self

    def _output_keys(self, count: int) -> list[Any] | None:
        """What tells `count` outputs apart: classes, targets, or the loss's only list of that length."""
        named: list[Any] = [self.target.names if self.classes_ is None else self.classes_.tolist()]
        # A link of the loss's own may give results of different kinds, which no parameter lists.
        if named == [None] and self.target.n_columns == 1 and self.link is not None:
            named = [np.array(value, object).tolist() for value in self.loss_params.values()]
        lists = [list(keys) for keys in named if isinstance(keys, (list, tuple))]
        fitting = [keys for keys in lists if len(keys) == len(set(map(str, keys))) == count]
        return fitting[0] if len(fitting) == 1 else None

    def _output_names(self, count: int) -> list[str]:
        return list(map(str, self._output_keys(count) or range(count)))

    def _encode(self, X: Any, offset: Any) -> tuple[Matrix, Floats | None]:
        matrix = self.schema.encode(X)
        if offset is None and self.target.has_offset:
            warn_caller(
                "the model was trained with an offset, and predicts without one. "
                "Pass offset=..., or offset=0 if that is meant"
            )
        if offset is None:
            return matrix, None
        return matrix, read_offset(offset, matrix.shape[0], self.target.score_names)

    def _compute(self, compute: Callable[..., Floats], X: Any, n_rounds: int | None, offset: Any) -> Floats:
        matrix, offset = self._encode(X, offset)
        if matrix.shape[0] <= ROWS_IN_A_TILE:  # threads share only whole tiles
            return compute(matrix, n_rounds, offset)
        with Threads(self.n_jobs):
            return compute(matrix, n_rounds, offset)

    def _link_matrix(self, matrix: Matrix, n_rounds: int | None, offset: Floats | None) -> Floats:
        if (link := self.link) is not None and link.kind == "softmax":  # which needs no second array
            return self.score_matrix(matrix, n_rounds, offset, link.scale)
        return self._linked(self.score_matrix(matrix, n_rounds, offset), n_rounds)

    def _starting_scores(self, matrix: Matrix, offset: Floats | None) -> Floats:
        scores = repeat_scores(self.start, matrix.shape[0])
        if offset is not None:
            scores += self.target.offset_scores(offset, self.link is not None)
        return scores

    def _staged(
        self,
        matrix: Matrix,
        offset: Floats | None,
        finish: Callable[[Floats, int], Any],
        stops: Iterable[int] | None = None,
        copies: bool = False,
    ) -> Iterator[Any]:
        """Without `copies`, `finish` gets the running scores, and must not keep them."""
        scores, threads = self._starting_scores(matrix, offset), Threads(self.n_jobs)
        stops = list(range(1, self.n_rounds + 1) if stops is None else stops)
        n_trees = np.cumsum([0, *self.forest.round_sizes])[stops].tolist()
        with threads:
            matrix = self.schema.derived.append_to(matrix)
        stages = self._predictor.add_in_stages(matrix, scores, threads.team, n_trees, copies)
        for n_rounds, stage in zip(stops, stages, strict=True):
            with threads:
                result = finish(stage, n_rounds)
            yield result

    def _linked(self, scores: Floats, n_rounds: int | None) -> Floats:
        if self.link is not None:
            return self.link(scores)
        loss = self.get_loss(n_rounds)
        with self.origin.blame("in its link"):
            return apply_own_link(loss, self.target, scores)

    def _predictions(self, scores: Floats, n_rounds: int) -> np.ndarray:
        return self._decide(scores if self._scores_decide else self._linked(scores, n_rounds))

    def _decide(self, linked: Floats) -> np.ndarray:
        """Takes the scores themselves if `_scores_decide`."""
        if (classes := self.target.classes) is not None:
            return classes.take(argmax(linked))
        if self.target.task == MULTILABEL:
            return (linked.T > 0.5).astype(np.int64)
        return (linked[0] if len(linked) == 1 else linked.T).copy()

    def _require_probabilities(self) -> None:
        if self.target.task == REGRESSION:
            raise ValueError(f"{self.origin} is a regression loss, so the model has no probabilities")
