"""Measure a model on validation sets, round by round, and find its best round."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from boostcore._base.checks import check_choice
from boostcore._base.numerics import Floats
from boostcore._base.threads import current_team
from boostcore._training.metrics import Metric, resolve_metrics
from boostcore._trees.forest import Forest
from boostcore.inputs import REGRESSION, Rows
from boostcore.model import Model
from boostcore.plugin._fit import Fit, check_shapes
from boostcore.plugin._loss import Loss, apply_own_link, set_state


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
        self._scores = [first.score_matrix(rows.X, None, rows.offset) for rows in sets.values()]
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

    @property
    def best_so_far(self) -> int:
        """The rounds up to the best of this run's own."""
        return self._n_rounds - self.rounds_without_gain

    def best_n_rounds(self, n_finished: int) -> int:
        """A round that was measured and then interrupted is not among the finished."""
        return int(np.argmin(self._curve[:n_finished])) + 1 if n_finished else 0

    def add_round(self, forest: Forest, state: Mapping[str, Any] | None) -> dict[str, float]:
        """The round's entries of the history."""
        predictor = forest.compile(self._first.n_features_in_, len(self._first.start))
        self._n_rounds += 1
        values = []
        for gauge, table, scores in zip(self._gauges, self._tables, self._scores, strict=True):
            predictor.add_scores(table, scores, current_team())
            values += gauge.measure(scores, self._n_rounds, state)
        followed = self._sign * values[self._followed]
        if self._seeks_best and min(followed, self._recent_best) == math.inf:
            with self._first.origin.blame(f"in round {self._n_rounds}"):
                raise ValueError("the validation loss is infinite, so early stopping cannot compare rounds")
        self._curve.append(followed)
        self.rounds_without_gain = 0 if followed < self._recent_best else self.rounds_without_gain + 1
        self._recent_best = min(followed, self._recent_best)
        return dict(zip(self._names, values, strict=True))


class _Gauge:
    """Measures scores on one set: the loss, for classes and labels the error, and then the other metrics."""

    def __init__(self, model: Model, name: str, rows: Rows, metrics: Sequence[Metric]) -> None:
        self._model, self._loss, self._rows = model, model.get_loss(), rows
        self._fit = Fit(self._loss, rows, model.target)
        always = [] if model.target.task == REGRESSION else resolve_metrics("error", model.target, {})
        self._metrics = [*always, *(metric for metric in metrics if metric not in always)]
        self.names = [f"{name}_{measure}" for measure in ["loss", *(metric.name for metric in self._metrics)]]
        # The standard links keep the order of the classes, but a loss's own need not.
        self._scores_rank = model.link is not None and model.classes_ is not None
        self._needs_link = any(not (metric.takes_ranking and self._scores_rank) for metric in self._metrics)

    def replay(self) -> Iterator[list[float]]:
        """The measures after each of the model's rounds."""
        model, X = self._model, self._rows.X
        predictor = model.forest.compile(model.schema.n_split_features, len(model.start))
        n_trees, start = (
            np.cumsum(model.forest.round_sizes).tolist(),
            model.score_matrix(X, 0, self._rows.offset),
        )
        for n_rounds, scores in enumerate(
            predictor.add_in_stages(model.schema.derived.append_to(X), start, current_team(), n_trees, False),
            1,
        ):
            yield self.measure(scores, n_rounds, model.state.after(n_rounds) if model.state else None)

    def measure(self, scores: Floats, n_rounds: int, state: Mapping[str, Any] | None) -> list[float]:
        if state is not None:
            set_state(self._loss, state)
        with self._model.origin.blame(f"in round {n_rounds}"):
            loss = summed_loss(self._fit, scores) / self._fit.n_rows
            linked = link_scores(self._model, self._loss, scores) if self._needs_link else scores
        ranking = scores if self._scores_rank else linked
        return [loss, *(metric(self._rows, linked, ranking) for metric in self._metrics)]


def summed_loss(fit: Fit, scores: Floats) -> float:
    losses = fit._losses(scores)
    check_shapes((fit.n_rows,), **{"validation loss": losses})
    summed = fit.total(losses)
    if not summed > -math.inf:
        raise ValueError(f"the validation loss is {'NaN' if math.isnan(summed) else 'minus infinity'}")
    return summed


def link_scores(model: Model, loss: Loss, scores: Floats) -> Floats:
    return apply_own_link(loss, model.target, scores) if model.link is None else model.link(scores)


def _default_measure(model: Model) -> str:
    choices = ["eval_loss"] if model.target.task == REGRESSION else ["eval_loss", "eval_error"]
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
