"""Measure a model on validation sets, round by round, and find its best round."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from boostcore._base.checks import check_choice
from boostcore._base.metrics import error, weighted_mean
from boostcore._base.numerics import Floats
from boostcore._base.threads import current_team
from boostcore._training.data import Rows
from boostcore._training.metrics import Metric
from boostcore._trees.forest import Forest
from boostcore.model import Model
from boostcore.plugin._fit import check_shapes, read_only
from boostcore.plugin._loss import Loss


def validation_history(
    model: Model, sets: Mapping[str, Rows], metrics: Sequence[Metric]
) -> dict[str, Floats]:
    """What a run with these sets and metrics would have recorded, on the threads of the running call."""
    columns: dict[str, Floats] = {}
    for gauge in _make_gauges(model, sets, metrics):
        table = np.array(list(gauge.replay())).reshape(model.n_rounds, len(gauge.names))
        columns |= dict(zip(gauge.names, table.T.copy(), strict=True))
    return columns


class Validation:
    """Follows a run. Early stopping looks at the first set, and at the first metric or else the loss."""

    def __init__(
        self, first: Model, sets: Mapping[str, Rows], metrics: Sequence[Metric], seeks_best: bool
    ) -> None:
        """`first` is the model that the run adds to. With `seeks_best`, its own rounds may prove the best."""
        self._first, self._seeks_best, self._n_rounds = first, seeks_best, first.n_rounds
        self._gauges = _make_gauges(first, sets, metrics)
        self._names = [name for gauge in self._gauges for name in gauge.names]
        # The layouts in which a few trees at a time are quickest to apply.
        self._tables = [
            np.asfortranarray(rows.X) if isinstance(rows.X, np.ndarray) else rows.X.tocsr()
            for rows in sets.values()
        ]
        self._scores = [first.score_matrix(rows.X) for rows in sets.values()]
        followed = metrics[0].name if metrics else _default_measure(first)
        self._followed = self._names.index(f"{next(iter(sets))}_{followed}")
        self._sign = -1 if metrics and metrics[0].higher_is_better else 1
        self._curve: list[float] = []  # what early stopping minimises, after each round
        if seeks_best and first.n_rounds:
            # The history will not do: it may have been measured on other rows, or on none.
            self._curve = [self._sign * values[self._followed] for values in self._gauges[0].replay()]
        # Patience starts afresh, since on new rows a run may need long to beat an early round of `first`.
        self._recent_best = self._curve[-1] if self._curve else math.inf
        self.rounds_without_gain = 0

    def best_n_rounds(self, n_finished: int) -> int:
        """A round that was measured and then interrupted is not among the finished."""
        return int(np.argmin(self._curve[:n_finished])) + 1 if n_finished else 0

    def add_round(self, forest: Forest) -> dict[str, float]:
        """The round's entries of the history."""
        predictor = forest.compile(self._first.n_features_in_, len(self._first.start))
        self._n_rounds += 1
        values = []
        for gauge, table, scores in zip(self._gauges, self._tables, self._scores, strict=True):
            predictor.add_scores(table, scores, current_team())
            values += gauge.measure(scores, self._n_rounds)
        followed = self._sign * values[self._followed]
        if self._seeks_best and min(followed, self._recent_best) == math.inf:
            with self._first.origin.blame(f"in round {self._n_rounds}"):
                raise ValueError("the validation loss is infinite, so early stopping cannot compare rounds")
        self._curve.append(followed)
        self.rounds_without_gain = 0 if followed < self._recent_best else self.rounds_without_gain + 1
        self._recent_best = min(followed, self._recent_best)
        return dict(zip(self._names, values, strict=True))


class _Gauge:
    """Measures scores on one set: the loss, for classes the error, and then the other metrics."""

    def __init__(self, model: Model, name: str, rows: Rows, metrics: Sequence[Metric]) -> None:
        self._model, self._loss, self._rows = model, model.get_loss(), rows
        self._metrics = [metric for metric in metrics if metric.compute is not error]
        always = ["loss"] if model.classes_ is None else ["loss", "error"]
        self.names = [f"{name}_{measure}" for measure in always + [metric.name for metric in self._metrics]]

    def replay(self) -> Iterator[list[float]]:
        """The measures after each of the model's rounds."""
        model, X = self._model, self._rows.X
        predictor = model.forest.compile(model.n_features_in_, len(model.start))
        n_trees = np.cumsum(model.forest.round_sizes).tolist()
        stages = predictor.add_in_stages(X, model.score_matrix(X, 0), current_team(), n_trees, False)
        return (self.measure(scores, n_rounds) for n_rounds, scores in enumerate(stages, 1))

    def measure(self, scores: Floats, n_rounds: int) -> list[float]:
        rows, has_classes = self._rows, self._model.classes_ is not None
        has_own_link = self._model.link is None
        with self._model.origin.blame(f"in round {n_rounds}"):
            values = [mean_loss(self._loss, rows, scores)]
            linked = (
                link_scores(self._model, scores)
                if self._metrics or (has_classes and has_own_link)
                else scores
            )
        # The standard links keep the order of the classes, but a loss's own need not.
        ranking = linked if has_own_link else scores
        if has_classes:
            values.append(error(rows.y, ranking, rows.weights))
        return values + [metric(rows, linked, ranking) for metric in self._metrics]


def mean_loss(loss: Loss, rows: Rows, scores: Floats) -> float:
    losses = loss.loss(rows.y, read_only(scores))
    check_shapes(rows.y.shape, **{"validation loss": losses})
    mean = weighted_mean(losses, rows.weights)
    if not mean > -math.inf:
        raise ValueError(f"the validation loss is {'NaN' if math.isnan(mean) else 'minus infinity'}")
    return mean


def link_scores(model: Model, scores: Floats) -> Floats:
    if model.link is not None:
        return model.link(scores)
    linked = model.get_loss().probabilities(scores.copy())
    check_shapes(scores.shape, **{"result of probabilities()": linked})
    if np.isnan(linked).any():
        raise ValueError("the result of probabilities() is NaN")
    return np.asarray(linked, np.float64)


def _default_measure(model: Model) -> str:
    choices = ["eval_loss"] if model.classes_ is None else ["eval_loss", "eval_error"]
    with model.origin.blame("before round 1"):
        return check_choice("stops_on", model.get_loss().stops_on, choices).removeprefix("eval_")


def _make_gauges(model: Model, sets: Mapping[str, Rows], metrics: Sequence[Metric]) -> list[_Gauge]:
    gauges = [_Gauge(model, name, rows, metrics) for name, rows in sets.items()]
    counts = Counter(["train_loss", *(name for gauge in gauges for name in gauge.names)])
    refuse_repeated_names({name for name, count in counts.items() if count > 1})
    return gauges


def refuse_repeated_names(names: set[str]) -> None:
    if names:
        raise ValueError(
            f"the history would have two entries called {min(names)!r}. Rename the set in eval_set, "
            "or the metric with boostcore.CustomMetric(function, name=...)"
        )
