"""Train settings side by side, and drop each once it cannot catch up."""

import dataclasses
import math
import time
from collections.abc import Sequence

from boostcore._base.deadline import Deadline
from boostcore._base.threads import current_team
from boostcore._training.progress import ProgressBar
from boostcore._training.run import Run
from boostcore._tuning.judge import Judge, Verdict
from boostcore._tuning.settings import Setting, reseeded
from boostcore._tuning.task import Fold, Task
from boostcore.model import Model

_FEWEST_ROUNDS = 20  # before a setting is dropped, and after its best round
_LEAST_DISTANCE = 2.5  # in rounds times rate
_QUICK_PACE = 0.04
_NEGLIGIBLE_LOG_LOSS = 0.02  # or separable classes, whose loss halves for ever, would seem to gain quickly


class Trial:
    """One setting, trained on every fold in step, and judged on all their held-out rows together."""

    def __init__(self, task: Task, setting: Setting, folds: Sequence[Fold], judge: Judge) -> None:
        self.parameters, self._judge = setting.parameters, judge
        # A metric's scale is unknown, and the caller asked for it alone.
        self._handicap = 0.0 if task.parameters.eval_metric else setting.handicap
        self._negligible = 0.0 if task.loss.is_regression else _NEGLIGIBLE_LOG_LOSS
        given = task.parameters
        # If the caller has set both the rounds and the rate, only the last round counts.
        self.is_fixed = bool(given.n_estimators and given.learning_rate and not given.n_iter_no_change)
        self.verdicts: dict[int, Verdict] = {}  # by the number of rounds
        self.n_rounds = self.best_n_rounds = 0
        self.seconds_per_round = 0.0  # of one fold, lately
        plain = dataclasses.replace(setting.parameters, eval_metric=None)
        self._runs = [
            Run(task.loss, task.origin, f.data, reseeded(plain, f.seed), None, f.presorted, task.deadline)
            for f in folds
        ]
        self._unfinished = list(range(len(folds)))
        self._tables = [fold.held_out.X for fold in folds]
        starts = [run.model("") for run in self._runs]
        self._scores = [start.score_matrix(X) for start, X in zip(starts, self._tables, strict=True)]
        self._start = starts[0]

    @property
    def best(self) -> Verdict:
        return self.verdicts[self.best_n_rounds]

    @property
    def standing(self) -> tuple[float, float]:
        """The smaller, the further ahead."""
        return self.best.followed + self._handicap * abs(self.best.followed), self.best.loss

    @property
    def n_rounds_of_least_loss(self) -> int:
        return min(self.verdicts, key=lambda n_rounds: self.verdicts[n_rounds].loss)

    @property
    def is_finished(self) -> bool:
        """Whether its runs have ended, or it is well past its best round."""
        # The loss is smoother than a metric such as the error, which may yet improve while the loss does.
        latest = max(self.best_n_rounds, self.n_rounds_of_least_loss)
        patience = self.parameters.n_iter_no_change or 0.3 * latest + _FEWEST_ROUNDS
        return not self._unfinished or (self.n_rounds >= latest + patience and not self.is_fixed)

    @property
    def halfway(self) -> Verdict:
        """The best of the first half of its rounds."""
        earlier = (verdict for n_rounds, verdict in self.verdicts.items() if 2 * n_rounds <= self.n_rounds)
        return min(earlier, default=Verdict(math.inf, math.inf))

    @property
    def recent_gain(self) -> float:
        return self.halfway.followed - self.best.followed

    @property
    def pace(self) -> float:
        """The share of its loss that the second half of its rounds has removed."""
        return (self.halfway.loss - self.verdicts[self.n_rounds].loss) / (
            abs(self.best.loss) + self._negligible or 1
        )

    def advance_to(self, n_rounds: int, bar: ProgressBar) -> None:
        started, n_to_run = time.perf_counter(), (n_rounds - self.n_rounds) * len(self._unfinished)
        for index in self._unfinished.copy():
            run, X, scores = self._runs[index], self._tables[index], self._scores[index]
            if run.advance(n_rounds - self.n_rounds, (), bar):
                self._unfinished.remove(index)
            predictor = run.rounds_after(self.n_rounds).compile(X.shape[1], len(scores))
            predictor.add_scores(X, scores, current_team())
        self.seconds_per_round = (time.perf_counter() - started) / max(1, n_to_run)
        near = self.verdicts[self.n_rounds].calibration.scale if self.verdicts else 1.0
        losses = [run.loss for run in self._runs]
        self.verdicts[n_rounds] = self._judge.judge(self._start, losses, self._scores, near)
        self.n_rounds = n_rounds
        self.best_n_rounds = n_rounds if self.is_fixed else min(self.verdicts, key=self.verdicts.__getitem__)

    def model(self, stop_reason: str, fold: int = 0) -> Model:
        """One fold's, at the best round, and not yet calibrated."""
        return self._runs[fold].model(stop_reason, self.best_n_rounds)

    @property
    def may_be_dropped(self) -> bool:
        """The first steps show only which setting starts fastest, and a fixed fit is judged at its end."""
        distance = self.n_rounds * (self.parameters.learning_rate or 0.0)
        return not self.is_fixed and self.n_rounds >= _FEWEST_ROUNDS and distance >= _LEAST_DISTANCE

    def release(self) -> None:
        """Free the memory of a trial that will not go on."""
        self._runs, self._scores, self._unfinished = [], [], []


def leader(trials: Sequence[Trial]) -> Trial:
    return min((trial for trial in trials if trial.best_n_rounds), key=lambda trial: trial.standing)


def race(
    trials: Sequence[Trial],
    usual: int,
    most: int,
    n_folds: int,
    n_final: int,
    bar: ProgressBar,
    end: Deadline,
) -> None:
    """A trial goes past the `usual` rounds only while it gains quickly, and never past the `most`."""
    running, n_rounds = list(trials), 0
    while running:
        n_rounds = min(n_rounds + 4 + n_rounds // 8, usual if n_rounds < usual else most)
        bar.expect("tuning", n_folds * len(running) * (max(usual, n_rounds) - running[0].n_rounds) + n_final)
        for trial in running:
            trial.advance_to(n_rounds, bar)
            if end.has_passed:
                return
        first = leader(trials)
        running = [trial for trial in running if n_rounds < most and _goes_on(trial, first, usual)]
        for trial in trials:
            if trial is not first and trial not in running and not trial.is_fixed:
                trial.release()


def _goes_on(trial: Trial, first: Trial, usual: int) -> bool:
    if trial.is_finished or (trial.n_rounds >= usual and trial.pace < _QUICK_PACE):
        return False
    if trial is first or not trial.may_be_dropped:
        return True
    # Early gains say little, so the leader's count in full only late in the race.
    still_to_gain = 0 if first.is_finished else first.recent_gain * min(1, trial.n_rounds / usual)
    return trial.standing[0] - trial.recent_gain < first.standing[0] - still_to_gain
