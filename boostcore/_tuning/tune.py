"""Race some settings on held-out rows, and fit the winner on all rows."""

import dataclasses
import math
import sys
from collections.abc import Sequence
from typing import Any

from boostcore._base.parameters import Parameters
from boostcore._modelfile.tuning import Tuning
from boostcore._training.booster import NO_DESCENT
from boostcore._training.metrics import resolve_metrics
from boostcore._training.progress import ProgressBar
from boostcore._training.run import CALLBACK, INTERRUPTED, Callback, Run
from boostcore._training.validation import validation_history
from boostcore._tuning.judge import Calibration, Judge, match_total
from boostcore._tuning.race import Trial, leader, race
from boostcore._tuning.settings import affordable_rounds, describe, list_settings, readable
from boostcore._tuning.task import Task
from boostcore.model import Model

_LOWEST_RATE, _HIGHEST_RATE = 0.025, 0.5
_HANDFUL, _CAUTIOUS_ROUNDS = 30, 20
_MORE_ROUNDS = 1.15  # for the rows that the trial did not have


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
    model = Run(task.loss, task.origin, task.data, parameters).finish(callbacks, bar)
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
        self._n_affordable = task.parameters.n_estimators or affordable_rounds(task)
        # How many times as far as its trial the final fit may go, if that was still gaining. Scores that
        # need calibrating grow overconfident on the way, where others only level off.
        self._reach = 1.5 if task.loss.calibrates_by in ("scale", "shift") else 3.0

    def tune(self, callbacks: Sequence[Callback]) -> Model:
        try:
            race(self._trials, *self._lengths(), self._n_folds, self._n_affordable, self._bar)
            winner = leader(self._trials)
            final = self._final_parameters(winner)
            fallback = self._best_so_far()
        except KeyboardInterrupt as interrupt:
            vars(interrupt)["model"] = self._best_so_far()
            raise
        winner.release()
        try:
            run = Run(self._task.loss, self._task.origin, self._task.data, final, None, self._presorted)
            return self._finished(run.finish(callbacks, self._bar), final, winner.best.calibration)
        except KeyboardInterrupt as interrupt:
            # Until the final fit has come as far as the trial, the trial's model is the better.
            partial = vars(interrupt).get("model")
            distance = _distance(winner.parameters, winner.best_n_rounds)
            if partial and _distance(final, partial.n_rounds) >= distance:
                fallback = self._with_record(partial, final, winner.best.calibration)
            vars(interrupt)["model"] = fallback
            raise

    def _lengths(self) -> tuple[int, int]:
        """A trial's usual rounds, and its most."""
        given = self._task.parameters
        if given.n_estimators:
            return given.n_estimators, given.n_estimators
        if given.learning_rate:  # the rounds must make up for a low rate
            usual = min(20_000, max(self._n_affordable, math.ceil(100 / given.learning_rate)))
            return usual // 2, usual
        usual = round(self._n_affordable / self._reach / min(self._n_folds, 2))
        if self._task.loss.is_regression:
            return usual, usual
        most = 2 * self._n_affordable // self._n_folds
        return min(usual, most // 2), most

    def _final_parameters(self, winner: Trial) -> Parameters:
        """Go a little further than the trial's best round, in as many small steps as are affordable."""
        given, rate = self._task.parameters, winner.parameters.learning_rate or 0.0
        further = _MORE_ROUNDS if self._task.given_rows is None else 1.0
        if not winner.is_finished and not given.n_estimators:
            further = max(further, min(1 + 10 * winner.pace, self._reach))
        n_rounds = winner.best_n_rounds * further
        if given.n_iter_no_change:  # which ends the fit, and counts rounds at the trial's rate
            n_final = given.n_estimators or max(math.ceil(n_rounds), self._lengths()[1])
        elif given.learning_rate:
            n_final = given.n_estimators or math.ceil(n_rounds)
        else:
            distance = n_rounds * rate
            wanted = max(
                min(distance / _LOWEST_RATE, self._n_affordable),
                distance / _HIGHEST_RATE,
                winner.best_n_rounds,
            )
            n_final = given.n_estimators or math.ceil(wanted)
            rate = readable(min(distance / n_final, _HIGHEST_RATE))
        return dataclasses.replace(winner.parameters, n_estimators=n_final, learning_rate=rate)

    def _finished(self, model: Model, final: Parameters, calibration: Calibration) -> Model:
        data, given_rows = self._task.data, self._task.given_rows
        if model.n_rounds and not model.forest.values.any():  # a random fit keeps hoping for a better draw
            model = dataclasses.replace(model.truncated(0), stop_reason=NO_DESCENT)
        if self._task.loss.calibrates_by == "total":
            calibration = match_total(self._task, model)
        elif given_rows is not None:  # they are still unseen, so they can calibrate this very model
            scores = model.score_matrix(given_rows.X)
            calibration = self._judge.judge(
                model, [model.get_loss()], [scores], calibration.scale
            ).calibration
        elif model.stop_reason == CALLBACK:  # it was found for the whole length
            calibration = Calibration()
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
                "value": min(judge.value_of(trial.best), sys.float_info.max),  # a file cannot hold infinity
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
