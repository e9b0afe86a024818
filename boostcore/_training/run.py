"""A training run: its rounds, when they stop, and the model that they make."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from boostcore import limits
from boostcore._base.deadline import Deadline
from boostcore._base.link import Link
from boostcore._base.numerics import Floats, as_floats, random_words
from boostcore._base.parameters import DEFAULT_ROUNDS, KEPT_PARAMETERS, Parameters
from boostcore._base.threads import current_team
from boostcore._core.dataset import Dataset
from boostcore._training import history
from boostcore._training.booster import Booster
from boostcore._training.constraints import check_continuing, resolve_constraints
from boostcore._training.data import TrainingData
from boostcore._training.metrics import resolve_metrics
from boostcore._training.progress import ProgressBar
from boostcore._training.state import StateLog
from boostcore._training.validation import Validation, refuse_repeated_names
from boostcore._trees.constraints import Constraints
from boostcore._trees.forest import Forest
from boostcore._trees.grower import TreeGrower
from boostcore._trees.update import Stop
from boostcore.model import Model
from boostcore.plugin._fit import Fit
from boostcore.plugin._loss import Loss, has_state, with_state
from boostcore.plugin._registry import Origin

FINISHED = "reached n_estimators"
EARLY_STOPPING = "early stopping: validation stopped improving"
CALLBACK = "stopped by a callback"
INTERRUPTED = "interrupted"
OUT_OF_TIME = "reached time_limit"
TOO_LARGE = "the model reached its size limit"

_LOST_STATE = (
    "A loss that keeps state in fit.buffer cannot continue a model, since its buffers start as NaN. "
    "Use start_state"
)


@dataclasses.dataclass(frozen=True)
class Progress:
    """What a callback is given after each round. The callback stops training by returning True."""

    n_rounds: int  # finished so far
    record: dict[str, Any]  # this round's row of the history
    get_model: Callable[[], Model]  # the model as it stands when called


Callback = Callable[[Progress], Any]


class Run:
    def __init__(
        self,
        loss: Loss,
        origin: Origin,
        data: TrainingData,
        parameters: Parameters,
        init_model: Model | None = None,
        presorted: Dataset | None = None,
        deadline: Deadline | None = None,
    ) -> None:
        """Runs on the same rows may share them `presorted`."""
        with origin.blame("to start"):
            parameters = _fill_in_defaults(parameters, loss, data)
        self.loss = with_state(loss, {}) if has_state(loss) else loss  # its state follows the rounds
        self._origin, self._data, self._parameters = origin, data, parameters
        self._deadline = deadline or Deadline()
        self._metrics = resolve_metrics(parameters.eval_metric, data.target, data.eval_sets)
        constraints = resolve_constraints(parameters, data, loss, origin)
        if init_model:
            check_continuing(constraints, init_model)
        # Put off until there is a model for Ctrl-C to leave.
        self._get_grower = functools.cache(
            functools.partial(_make_grower, data, parameters, constraints, presorted)
        )
        self._fit = Fit(
            self.loss,
            data.training,
            data.target,
            self._get_grower,
            learning_rate=parameters.learning_rate or loss.learning_rate,
            l2_regularization=parameters.l2_regularization or 0.0,
            seed=parameters.random_state or 0,
            history=history.to_records(init_model.history) if init_model else [],
        )
        with origin.blame("before round 1"):
            earlier = init_model.state if init_model else None
            self._states = StateLog(self.loss, self._fit, earlier) if has_state(loss) else None
            self._first = dataclasses.replace(
                init_model or _empty_model(self.loss, origin, data, self._fit),
                target=data.target,
                params=_kept_parameters(parameters),
                n_jobs=parameters.n_jobs,
                loss_object=loss,
                loss_params=loss.get_params(),
                state=self._states.after(self.n_rounds) if self._states else None,
            )
        self._forests: list[Forest] = []
        self._n_bytes = self._first.forest.n_bytes
        self._note_shapes = {name: column.shape[1:] for name, column in self._first.history.items()}
        self._validation: Validation | None = None
        self._booster: Booster | None = None

    @property
    def n_rounds(self) -> int:
        return self._fit.round_index

    def finish(self, callbacks: Sequence[Callback], bar: ProgressBar) -> Model:
        n_rounds = self._parameters.n_estimators or DEFAULT_ROUNDS
        measures = [*(metric.name for metric in self._metrics), "loss"]
        shown = [f"{name}_{measure}" for name in self._data.eval_sets for measure in measures]
        bar.expect(self._origin.name, n_rounds, ["train_loss", *shown])
        try:
            return self._final_model(self.advance(n_rounds, callbacks, bar) or FINISHED)
        except KeyboardInterrupt as interrupt:
            interrupt.model = self._final_model(INTERRUPTED)  # type: ignore[attr-defined]
            raise

    def rounds_after(self, n_rounds: int) -> Forest:
        """The trees of this run's own rounds, but for its first `n_rounds`."""
        return Forest.join(self._forests[n_rounds:])

    def _begin(self) -> Booster:
        data, parameters = self._data, self._parameters
        self._get_grower()
        scores = self._first.score_matrix(data.training.X, None, data.training.offset)
        with self._blame():
            booster = Booster(self.loss, self._fit, scores, parameters.is_randomised(data.schema.n_features))
        if data.validation is not None:
            seeks_best = parameters.n_iter_no_change is not None
            self._validation = Validation(self._first, data.eval_sets, self._metrics, seeks_best)
        return booster

    def advance(self, n_rounds: int, callbacks: Sequence[Callback], bar: ProgressBar) -> str | None:
        """Run so many more rounds. If the run ends on the way, return why."""
        booster = self._booster = self._booster or self._begin()
        patience = self._parameters.n_iter_no_change
        for _ in range(n_rounds):
            if self._forests and self._deadline.has_passed:
                return OUT_OF_TIME
            self._draw_rows()
            try:
                result = booster.run_round()
                if isinstance(result, Stop):
                    return str(result.reason)
                forest, record, stop_reason = result
                self._n_bytes += forest.n_bytes
                if self._n_bytes > limits.MAX_FOREST_BYTES:
                    return TOO_LARGE
                history.check_shapes_stay(record, self._note_shapes)
            except BaseException:
                with self._blame():  # around every round, it would take a tenth of a small table's time
                    raise
            if self._validation is not None:
                measures = self._validation.add_round(forest, self.loss.state if self._states else None)
                refuse_repeated_names(measures.keys() & record.keys())
                record |= measures
            # A round counts once it is in the history, so an interrupt here leaves no half round.
            self._forests.append(forest)
            if self._states:
                self._states.record(
                    self.n_rounds + 1, self._validation.best_so_far if self._validation else 0
                )
            self._fit.history.append(record)
            bar.count_round(record)
            answers = [
                callback(Progress(self._fit.round_index, dict(record), lambda: self.model("still training")))
                for callback in callbacks
            ]
            if stop_reason:
                return str(stop_reason)
            if any(isinstance(answer, (bool, np.bool_)) and answer for answer in answers):
                return CALLBACK
            if patience and self._validation and self._validation.rounds_without_gain >= patience:
                return EARLY_STOPPING
        return None

    @contextmanager
    def _blame(self) -> Iterator[None]:
        with self._origin.blame(f"in round {self._fit.round_index + 1}"):
            try:
                yield
            except ValueError as error:
                if self._first.n_rounds and "NaN" in str(error):
                    raise ValueError(f"{error}. {_LOST_STATE}") from error
                raise

    def _draw_rows(self) -> None:
        if self._parameters.subsample < 1:
            draws = random_words(self._parameters.random_state or 0, self._fit.round_index, self._fit.n_rows)
            if self.loss.depends_on == "group":
                draws = draws[self._fit.groups]
            self._fit.in_sample = draws <= max(int(self._parameters.subsample * 2**64), draws.min())
            self._get_grower().sample(self._fit.in_sample)

    def _final_model(self, stop_reason: str) -> Model:
        """With early stopping, the model as it was at its best round, however the run ended."""
        if self._validation is None or self._parameters.n_iter_no_change is None:
            return self.model(stop_reason)
        return self.model(stop_reason, self._validation.best_n_rounds(self._fit.round_index))

    def model(self, stop_reason: str, n_rounds: int | None = None) -> Model:
        records = self._fit.history[:n_rounds]
        columns = history.to_columns(records)
        new_forests = self._forests[: max(0, len(records) - self._first.n_rounds)]
        forest = Forest.join([self._first.forest.first_rounds(len(records)), *new_forests])
        return dataclasses.replace(
            self._first,
            forest=forest,
            schema=self._data.schema,
            history=columns,
            stop_reason=stop_reason,
            state=self._states.after(len(records)) if self._states else None,
        )


def _fill_in_defaults(parameters: Parameters, loss: Loss, data: TrainingData) -> Parameters:
    l2 = parameters.l2_regularization
    return dataclasses.replace(
        parameters,
        l2_regularization=float(loss.l2_regularization) if l2 is None else l2,
        learning_rate=parameters.learning_rate or loss.learning_rate,
        max_leaf_nodes=parameters.max_leaf_nodes or loss.max_leaf_nodes,
        min_samples_leaf=parameters.rows_per_leaf(loss.min_samples_leaf, len(data.training)),
        splitter=parameters.splitter or "best",
    )


def _make_grower(
    data: TrainingData, parameters: Parameters, constraints: Constraints, presorted: Dataset | None
) -> TreeGrower:
    assert parameters.max_leaf_nodes
    assert parameters.min_samples_leaf
    return TreeGrower(
        presorted or data.training.X,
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
        constraints=constraints,
    )


def _kept_parameters(parameters: Parameters) -> dict[str, Any]:
    kept = {name: getattr(parameters, name) for name in KEPT_PARAMETERS}
    kept = {name: value for name, value in kept.items() if value is not None or not name.endswith("_cst")}
    if names := [metric for metric in kept.pop("eval_metric") or () if isinstance(metric, str)]:
        kept["eval_metric"] = names  # a file cannot hold a function
    weights = parameters.class_weight
    if weights is not None and not isinstance(weights, str):  # as pairs, since JSON's keys are all text
        weights = sorted([np.asarray(label).item(), float(weight)] for label, weight in weights.items())
    return kept | {"class_weight": weights}


def checked_start(loss: Loss, fit: Fit) -> Floats:
    start = as_floats(loss.start(fit)).copy()
    if start.shape != (fit.n_outputs,) or not np.isfinite(start).all():
        raise ValueError(f"start() must return {fit.n_outputs} finite scores, not {start}")
    return start


def _empty_model(loss: Loss, origin: Origin, data: TrainingData, fit: Fit) -> Model:
    start, link = checked_start(loss, fit), loss.link(fit.n_outputs)
    if link is not None and type(link) is not Link:  # a subclass would not survive saving
        raise ValueError(f"link() must return a Link or None, not {link!r}")
    if link is not None and not data.target.suits_standard_links:
        raise ValueError(f"{link} needs a score for each class or label. Define probabilities(scores)")
    return Model(
        forest=Forest.empty(),
        start=start,
        schema=data.schema,
        target=data.target,
        link=link,
        centres_scores=bool(loss.centres_scores),
        origin=origin,
        loss_params={},
        params={},
        history=history.to_columns([]),
        stop_reason="",
    )
