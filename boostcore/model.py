"""A trained model."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from boostcore._base.checks import check_integer
from boostcore._base.numerics import Floats, argmax, sum_classes
from boostcore._base.threads import Threads, current_team
from boostcore._core.predictor import Predictor
from boostcore._modelfile.parts import Parts, Unsaved
from boostcore.inputs import Matrix
from boostcore.inspection import trees_table
from boostcore.plugin._fit import check_shapes
from boostcore.plugin._loss import Loss
from boostcore.plugin._registry import PluginError, registered_losses, resolve_loss

__all__ = ["Model", "Unsaved"]


@dataclass(eq=False, repr=False)
class Model(Parts):
    """What `train` returns. A row's scores are `start` plus its leaf in every tree."""

    n_jobs: int | None = None  # threads for prediction; not saved
    loss_object: Loss | None = field(default=None, compare=False)  # not saved

    def __repr__(self) -> str:
        target = "regression" if self.classes_ is None else f"{len(self.classes_)} classes"
        return f"<boostcore.Model {self.origin.name}: {target}, {self.n_rounds} rounds, {self.n_trees} trees>"

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "_predictor"}
        # A registered loss is found again by name, and the model then unpickles without its plugin.
        return state | {"loss_object": None} if self.origin.distribution else state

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
        """Each feature's share of the gain of all splits."""
        gains = np.minimum(self.forest.splits["gain"], 1e290)
        totals = np.bincount(self.forest.splits["feature"], gains, self.n_features_in_).astype(float)
        return totals / (totals.sum() or 1)

    def predict(self, X: Any, n_rounds: int | None = None) -> np.ndarray:
        """The most probable labels, or for regression the values; optionally from the first rounds alone."""
        with Threads(self.n_jobs):
            return self._predictions(self.score_matrix(self.schema.encode(X), n_rounds))

    def predict_proba(self, X: Any, n_rounds: int | None = None) -> Floats:
        """Probabilities of shape (rows, classes), in the order of `classes_`."""
        self._require_classes()
        with Threads(self.n_jobs):
            return self._linked(self.score_matrix(self.schema.encode(X), n_rounds)).T

    def decision_function(self, X: Any, n_rounds: int | None = None) -> Floats:
        """Scores of shape (rows, classes); for two classes and for regression, (rows,)."""
        return self.decisions_from(self.raw_scores(X, n_rounds))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        return self._staged(self.schema.encode(X), self._predictions)

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        self._require_classes()
        return self._staged(self.schema.encode(X), lambda scores: self._linked(scores).T)

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        return self._staged(self.schema.encode(X), self.decisions_from, copies=True)

    def apply(self, X: Any) -> np.ndarray:
        """Each row's leaf in each tree, of shape (rows, trees)."""
        with Threads(self.n_jobs) as team:
            return self._predictor.find_leaves(self.schema.encode(X), team)

    def trees_table(self) -> dict[str, np.ndarray]:
        """The trees as columns with a row for each node, which `pandas.DataFrame` takes."""
        return trees_table(self.forest, self.schema, len(self.start))

    def truncated(self, n_rounds: int) -> "Model":
        """A copy with only the first rounds, and their history."""
        n_rounds = check_integer("n_rounds", n_rounds, 0, self.n_rounds)
        return replace(
            self,
            forest=self.forest.first_rounds(n_rounds),
            loss_params=dict(self.loss_params),
            params=dict(self.params),
            history={name: column[:n_rounds].copy() for name, column in self.history.items()},
            stop_reason=self.stop_reason if n_rounds == self.n_rounds else "truncated",
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `boostcore.load`. A failed save leaves any old file whole."""
        from boostcore._modelfile.file import save

        save(self, path)

    def raw_scores(self, X: Any, n_rounds: int | None = None) -> Floats:
        """The scores as the loss sees them, of shape (classes, rows)."""
        with Threads(self.n_jobs):
            return self.score_matrix(self.schema.encode(X), n_rounds)

    def score_matrix(self, matrix: Matrix, n_rounds: int | None = None) -> Floats:
        """`raw_scores` of input that is already encoded, on the threads of the running call."""
        if n_rounds is None:
            predictor = self._predictor
        else:
            predictor = self._compile(check_integer("n_rounds", n_rounds, 0, self.n_rounds))
        scores = self._starting_scores(matrix)
        predictor.add_scores(matrix, scores, current_team())
        return scores

    def outputs_at(self, matrix: Matrix, stops: Iterable[int]) -> Iterator[tuple[Floats, Floats]]:
        """For encoded input after each rising number of rounds, two arrays of shape (outputs, rows).

        They are the probabilities or values, and what `predict` takes the argmax of.
        """

        def finish(scores: Floats) -> tuple[Floats, Floats]:
            linked = self._linked(scores)
            return linked, scores if self._scores_decide else linked

        return self._staged(matrix, finish, stops, copies=True)

    def decisions_from(self, scores: Floats) -> Floats:
        """The linear map from raw scores to `decision_function`, which applies to leaf values too."""
        if len(scores) == 1:
            return scores[0]
        if len(scores) == 2:
            return (scores[1] - scores[0]) / 2
        return (scores - sum_classes(scores) / len(scores) if self.centres_scores else scores).T

    def get_loss(self) -> Loss:
        """The loss that the model was trained with. A loaded model needs its plugin for this."""
        if self.loss_object is None:
            if self.origin.distribution is None:
                raise PluginError(
                    f"the model needs {self.origin}, which is not registered: set model.loss_object"
                )
            if self.origin not in registered_losses().values():
                raise PluginError(f"the model needs {self.origin}: install {self.origin.distribution!r}")
            if unsaved := [name for name, value in self.loss_params.items() if isinstance(value, Unsaved)]:
                raise PluginError(
                    f"the file could not hold {unsaved} of {self.origin}: set model.loss_params"
                )
            name = f"{self.origin.distribution}:{self.origin.name}"
            self.loss_object = resolve_loss(name, self.loss_params)[0]
        return self.loss_object

    @cached_property
    def _predictor(self) -> Predictor:
        return self._compile(self.n_rounds)

    @property
    def _scores_decide(self) -> bool:
        return self.link is not None and self.link.saturates

    def _compile(self, n_rounds: int) -> Predictor:
        return self.forest.first_rounds(n_rounds).compile(self.n_features_in_, len(self.start))

    def _starting_scores(self, matrix: Matrix) -> Floats:
        return self.start.repeat(matrix.shape[0]).reshape(len(self.start), -1)

    def _staged(
        self,
        matrix: Matrix,
        finish: Callable[[Floats], Any],
        stops: Iterable[int] | None = None,
        copies: bool = False,
    ) -> Iterator[Any]:
        """Without `copies`, `finish` gets the running scores, and must not keep them."""
        scores, threads = self._starting_scores(matrix), Threads(self.n_jobs)
        n_trees = np.cumsum([0, *self.forest.round_sizes])[slice(1, None) if stops is None else list(stops)]
        for stage in self._predictor.add_in_stages(matrix, scores, threads.team, n_trees.tolist(), copies):
            with threads:
                result = finish(stage)
            yield result

    def _linked(self, scores: Floats) -> Floats:
        if self.link is not None:
            return self.link(scores)
        loss = self.get_loss()
        with self.origin.blame("in its link"):
            linked = np.asarray(loss.probabilities(scores.copy()), np.float64)
            check_shapes(scores.shape, result=linked)
            if np.isnan(linked).any():
                raise ValueError("the result is NaN")
        return linked

    def _predictions(self, scores: Floats) -> np.ndarray:
        if self.classes_ is None:
            return self._linked(scores)[0].copy()
        return self.classes_[argmax(scores if self._scores_decide else self._linked(scores))]

    def _require_classes(self) -> None:
        if self.classes_ is None:
            raise ValueError(f"{self.origin} is a regression loss, so the model has no probabilities")
