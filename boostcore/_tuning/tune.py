"""Race some settings on held-out rows, and fit the winner on all rows."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from boostcore._base.parameters import Parameters
from boostcore._modelfile.tuning import Tuning
from boostcore._training.booster import NO_DESCENT
from boostcore._training.metrics import resolve_metrics
from boostcore._training.progress import ProgressBar
from boostcore._training.run import CALLBACK, FINISHED, INTERRUPTED, OUT_OF_TIME, Callback, Run
from boostcore._training.validation import validation_history
from boostcore._tuning.judge import Calibration, Judge
from boostcore._tuning.lengths import final_parameters, trial_lengths
from boostcore._tuning.race import Trial, leader, race
from boostcore._tuning.settings import affordable_rounds, describe, list_settings
from boostcore._tuning.task import Task
from boostcore.model import Model

_HANDFUL, _CAUTIOUS_ROUNDS = 30, 20
_RACE_SHARE, _FINAL_SHARE = 0.5, 0.6  # of the time that is left; a final round has more rows than a trial's


def tune(task: Task, callbacks: Sequence[Callback], bar: ProgressBar) -> Model:
    # Whatever is wrong with the metrics is refused before the race, and not after it.
    resolve_metrics(task.parameters.eval_metric, task.data.target, task.data.eval_sets)
    if not task.can_hold_out:
        return _fit_untested(task, callbacks, bar)
    return _Tuner(task, bar).tune(callbacks)


def _fit_untested(task: Task, callbacks: Sequence[Callback], bar: ProgressBar) -> Model:
    """A handful of rows, or of groups, is simply fitted. Otherwise classes are too rare to learn."""
    is_cut_short = task.n_rows > _HANDFUL and not task.parameters.n_estimators and not task.lacks_only_groups
    chosen: dict[str, Any] = {"n_estimators": _CAUTIOUS_ROUNDS} if is_cut_short else {}
    parameters = dataclasses.replace(task.parameters, **chosen)
    model = Run(task.loss, task.origin, task.data, parameters, deadline=task.deadline).finish(callbacks, bar)
    return dataclasses.replace(model, tuning=Tuning(chosen, 1.0, [], None, 0, []))


class _Tuner:
    def __init__(self, task: Task, bar: ProgressBar) -> None:
        folds = task.make_folds()
        self._task, self._n_folds, self._bar = task, len(folds), bar
        # With the caller's validation rows, the trials train on the same rows as the final fit.
        self._presorted = None if task.given_rows is None else folds[0].presorted
        self._judge = Judge(task, [fold.held_out for fold in folds])
        settings = list_settings(task, task.evidence(self._judge.rows.y))
        self._trials = [Trial(task, setting, folds, self._judge) for setting in settings]

    def tune(self, callbacks: Sequence[Callback]) -> Model:
        task, end_of_race = self._task, self._task.deadline.share(_RACE_SHARE)
        n_affordable = task.parameters.n_estimators or affordable_rounds(task)
        try:
            lengths = trial_lengths(task, self._n_folds)
            race(self._trials, *lengths, self._n_folds, n_affordable, self._bar, end_of_race)
            was_hurried, winner = end_of_race.has_passed, leader(self._trials)
            n_in_time = _FINAL_SHARE * task.deadline.seconds_left / max(winner.seconds_per_round, 1e-9)
            final = final_parameters(task, winner, self._n_folds, min(n_affordable, n_in_time))
            fallback = self._best_so_far()
        except KeyboardInterrupt as interrupt:
            vars(interrupt)["model"] = self._best_so_far()
            raise
        winner.release()

        def has_caught_up(model: Model) -> bool:
            """Until the final fit has come as far as the trial, the trial's model is the better."""
            return _distance(final, model.n_rounds) >= _distance(winner.parameters, winner.best_n_rounds)

        try:
            run = Run(task.loss, task.origin, task.data, final, None, self._presorted, task.deadline)
            model = run.finish(callbacks, self._bar)
            if fallback and model.stop_reason == OUT_OF_TIME and not has_caught_up(model):
                return dataclasses.replace(fallback, stop_reason=OUT_OF_TIME)
            if was_hurried and model.stop_reason == FINISHED:
                model = dataclasses.replace(model, stop_reason=OUT_OF_TIME)
            return self._finished(model, final, winner.best.calibration)
        except KeyboardInterrupt as interrupt:
            if (partial := vars(interrupt).get("model")) and has_caught_up(partial):
                fallback = self._with_record(partial, final, winner.best.calibration)
            vars(interrupt)["model"] = fallback
            raise

    def _finished(self, model: Model, final: Parameters, calibration: Calibration) -> Model:
        data, given_rows = self._task.data, self._task.given_rows
        if model.n_rounds and not model.forest.values.any():  # a random fit keeps hoping for a better draw
            model = dataclasses.replace(model.truncated(0), stop_reason=NO_DESCENT)
        if model.stop_reason == CALLBACK and given_rows is None:  # it was found for the whole length
            calibration = Calibration()
        calibration = self._judge.recalibrate(model, calibration)
        model = self._with_record(model, final, calibration)
        if calibration != Calibration() and data.eval_sets:
            metrics = resolve_metrics(final.eval_metric, data.target, data.eval_sets)
            model.history |= validation_history(model, data.eval_sets, metrics)
        return model

    def _best_so_far(self) -> Model | None:
        if not (judged := [trial for trial in self._trials if trial.best_n_rounds]):
            return None
        first = leader(judged)
        parameters = dataclasses.replace(first.parameters, n_estimators=first.best_n_rounds)
        return self._with_record(first.model(INTERRUPTED), parameters, first.best.calibration)

    def _with_record(self, model: Model, parameters: Parameters, calibration: Calibration) -> Model:
        judge, judged = self._judge, (trial for trial in self._trials if trial.best_n_rounds)
        trials = [
            describe(trial.parameters)
            | {
                "n_rounds": trial.n_rounds,
                "best_n_rounds": trial.best_n_rounds,
                "value": judge.value_of(trial.best),
            }
            for trial in sorted(judged, key=lambda trial: trial.standing)
        ]
        chosen, (scale, shift) = _chosen(self._task, parameters), calibration
        record = Tuning(chosen, scale, list(shift), judge.metric_name, len(judge.rows), trials)
        return dataclasses.replace(calibration.of_model(model), tuning=record)


def _distance(parameters: Parameters, n_rounds: int) -> float:
    return n_rounds * (parameters.learning_rate or 0.0)


def _chosen(task: Task, final: Parameters) -> dict[str, Any]:
    values = {"n_estimators": final.n_estimators} | describe(final)
    return {name: value for name, value in values.items() if getattr(task.parameters, name) is None}
