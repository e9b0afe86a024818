"""A training run: its rounds, when they stop, and the model that they make."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from boostcore import limits
from boostcore._base.link import Link
from boostcore._base.numerics import as_floats, random_words
from boostcore._base.parameters import KEPT_PARAMETERS, Parameters
from boostcore._base.threads import current_team
from boostcore._training import history
from boostcore._training.booster import Booster
from boostcore._training.data import TrainingData
from boostcore._training.progress import ProgressBar
from boostcore._training.validation import Validation
from boostcore._trees.forest import Forest
from boostcore._trees.grower import TreeGrower
from boostcore._trees.update import Stop
from boostcore.model import Model
from boostcore.plugin._fit import Fit
from boostcore.plugin._loss import Loss
from boostcore.plugin._registry import Origin

FINISHED = "reached n_estimators"
EARLY_STOPPING = "early stopping: validation stopped improving"
CALLBACK = "stopped by a callback"
INTERRUPTED = "interrupted"
TOO_LARGE = "the model reached its size limit"


@dataclasses.dataclass(frozen=True)
class Progress:
    """What a callback is given after each round. The callback stops training by returning True."""

    n_rounds: int  # finished so far
    record: dict[str, Any]  # this round's row of the history
    get_model: Callable[[], Model]  # the model as it stands when called


Callback = Callable[[Progress], Any]


class Run:
    def __init__(
        self, loss: Loss, origin: Origin, data: TrainingData, parameters: Parameters, init_model: Model | None
    ) -> None:
        """`parameters` has the loss's defaults and the seed filled in."""
        self._origin, self._parameters = origin, parameters
        self._grower, self._schema = _presort(data, parameters), data.schema
        rows = data.training
        self._fit = Fit(
            loss,
            self._grower,
            rows.y,
            data.n_outputs,
            rows.weights,
            parameters.learning_rate or loss.learning_rate,
            parameters.l2_regularization or 0.0,
            parameters.random_state or 0,
        )
        with origin.blame("before round 1"):
            self._first = dataclasses.replace(
                init_model or _empty_model(loss, origin, data, self._fit),
                params=_kept_parameters(parameters),
                n_jobs=parameters.n_jobs,
                loss_object=loss,
                loss_params=loss.get_params(),
            )
        self._fit.history = history.to_records(self._first.history)
        self._forests: list[Forest] = []
        self._n_bytes = self._first.forest.n_bytes
        self._validation = None
        scores = self._first.score_matrix(rows.X)
        with origin.blame(f"in round {self._fit.round_index + 1}"):
            self._booster = Booster(loss, self._fit, scores, parameters.is_randomised)
            if data.validation is not None:
                scores = self._first.score_matrix(data.validation.X)
                self._validation = Validation(loss, data.validation, scores, self._first.n_rounds)

    def finish(self, callbacks: Sequence[Callback]) -> Model:
        bar = ProgressBar(self._origin.name, self._parameters.n_estimators, self._parameters.verbose)
        try:
            stop_reason = self._run_rounds(callbacks, bar)
        except KeyboardInterrupt as interrupt:
            interrupt.model = self._model(INTERRUPTED)  # type: ignore[attr-defined]
            interrupt.add_note("The finished rounds are in this exception's `model`: sys.last_value.model")
            raise
        finally:
            bar.close()
        if self._validation is not None and self._parameters.n_iter_no_change is not None:
            del self._fit.history[self._validation.best_n_rounds :]
        return self._model(stop_reason)

    def _run_rounds(self, callbacks: Sequence[Callback], bar: ProgressBar) -> str:
        patience = self._parameters.n_iter_no_change
        for n_done in range(1, self._parameters.n_estimators + 1):
            self._draw_rows()
            with self._origin.blame(f"in round {self._fit.round_index + 1}"):
                result = self._booster.run_round()
                if isinstance(result, Stop):
                    return str(result.reason)
                forest, record, stop_reason = result
                self._n_bytes += forest.n_bytes
                if self._n_bytes > limits.MAX_FOREST_BYTES:
                    return TOO_LARGE
                if self._validation is not None:
                    record |= self._validation.add_round(forest)
            # A round counts once it is in the history, so an interrupt here leaves no half round.
            self._forests.append(forest)
            self._fit.history.append(record)
            bar.update(n_done, record)
            answers = [
                callback(Progress(self._fit.round_index, dict(record), lambda: self._model("still training")))
                for callback in callbacks
            ]
            if stop_reason:
                return str(stop_reason)
            if any(isinstance(answer, (bool, np.bool_)) and answer for answer in answers):
                return CALLBACK
            if patience and self._validation and self._validation.rounds_since_best >= patience:
                return EARLY_STOPPING
        return FINISHED

    def _draw_rows(self) -> None:
        if self._parameters.subsample < 1:
            draws = random_words(self._parameters.random_state or 0, self._fit.round_index, self._fit.n_rows)
            self._fit.in_sample = draws <= max(int(self._parameters.subsample * 2**64), draws.min())
            self._grower.sample(self._fit.in_sample)

    def _model(self, stop_reason: str) -> Model:
        new_forests = self._forests[: self._fit.round_index - self._first.n_rounds]
        with self._origin.blame("in its notes"):
            columns = history.to_columns(self._fit.history)
        forest = Forest.join([self._first.forest, *new_forests])
        return dataclasses.replace(
            self._first, forest=forest, schema=self._schema, history=columns, stop_reason=stop_reason
        )


def _presort(data: TrainingData, parameters: Parameters) -> TreeGrower:
    assert parameters.max_leaf_nodes
    assert parameters.min_samples_leaf
    return TreeGrower(
        data.training.X,
        data.schema.level_counts >= 0,
        current_team(),
        sample_weight=data.training.weights,
        max_leaf_nodes=parameters.max_leaf_nodes,
        min_samples_leaf=parameters.min_samples_leaf,
        max_depth=parameters.max_depth,
        l2_regularization=parameters.l2_regularization or 0.0,
        max_bins=parameters.max_bins,
        max_features=parameters.max_features,
        random_thresholds=parameters.splitter == "random",
    )


def _kept_parameters(parameters: Parameters) -> dict[str, Any]:
    kept = {name: getattr(parameters, name) for name in KEPT_PARAMETERS}
    weights = parameters.class_weight
    if weights is not None and not isinstance(weights, str):  # as pairs, since JSON's keys are all text
        weights = sorted([np.asarray(label).item(), float(weight)] for label, weight in weights.items())
    return kept | {"class_weight": weights}


def _empty_model(loss: Loss, origin: Origin, data: TrainingData, fit: Fit) -> Model:
    start = as_floats(loss.start(fit)).copy()
    if start.shape != (data.n_outputs,) or not np.isfinite(start).all():
        raise ValueError(f"start() must return {data.n_outputs} finite scores, not {start}")
    link = loss.link(data.n_outputs)
    if link is not None and type(link) is not Link:  # a subclass would not survive saving
        raise ValueError(f"link() must return a Link or None, not {link!r}")
    return Model(
        forest=Forest.empty(),
        start=start,
        schema=data.schema,
        classes_=data.classes,
        link=link,
        centres_scores=bool(loss.centres_scores),
        origin=origin,
        loss_params={},
        params={},
        history=history.to_columns([]),
        stop_reason="",
    )
