"""How long a trial runs, and how long the fit that follows it."""

import dataclasses
import math

from boostcore._base.parameters import Parameters
from boostcore._tuning.race import Trial
from boostcore._tuning.settings import affordable_rounds, readable
from boostcore._tuning.task import Task

_LOWEST_RATE, _HIGHEST_RATE = 0.025, 0.5
_MORE_ROUNDS = 1.15  # for the rows that the trial did not have


def trial_lengths(task: Task, n_folds: int) -> tuple[int, int]:
    """A trial's usual rounds, and its most."""
    given, n_affordable = task.parameters, affordable_rounds(task)
    if given.n_estimators:
        return given.n_estimators, given.n_estimators
    if given.learning_rate:  # the rounds must make up for a low rate
        usual = min(20_000, max(n_affordable, math.ceil(100 / given.learning_rate)))
        return usual // 2, usual
    usual = round(n_affordable / _reach(task) / min(n_folds, 2))
    if task.loss.is_regression:
        return usual, usual
    most = 2 * n_affordable // n_folds
    return min(usual, most // 2), most


def final_parameters(task: Task, trial: Trial, n_folds: int, n_affordable: float) -> Parameters:
    """Go a little further than the trial's best round, in as many small steps as are affordable."""
    given, rate = task.parameters, trial.parameters.learning_rate or 0.0
    further = _MORE_ROUNDS if task.given_rows is None else 1.0
    if not trial.is_finished and not given.n_estimators:
        further = max(further, min(1 + 10 * trial.pace, _reach(task)))
    n_rounds = trial.best_n_rounds * further
    if given.n_iter_no_change:  # which ends the fit, and counts rounds at the trial's rate
        n_final = given.n_estimators or max(math.ceil(n_rounds), trial_lengths(task, n_folds)[1])
    elif given.learning_rate:
        n_final = given.n_estimators or math.ceil(n_rounds)
    else:
        distance = n_rounds * rate
        wanted = max(
            min(distance / _LOWEST_RATE, n_affordable), distance / _HIGHEST_RATE, trial.best_n_rounds
        )
        n_final = given.n_estimators or math.ceil(wanted)
        rate = readable(min(distance / n_final, _HIGHEST_RATE))
    return dataclasses.replace(trial.parameters, n_estimators=n_final, learning_rate=rate)


def _reach(task: Task) -> float:
    """How many times as far as its trial the final fit may go, if that was still gaining.

    Scores that need calibrating grow overconfident on the way, where others only level off.
    """
    return 1.5 if task.loss.calibrates_by in ("scale", "shift") else 3.0
