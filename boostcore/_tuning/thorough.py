"""Tune quickly, then try unlike members on folds, and average those that help."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np

from boostcore._modelfile.tuning import Tuning
from boostcore._training.metrics import resolve_metrics
from boostcore._training.progress import ProgressBar
from boostcore._training.run import FINISHED, INTERRUPTED, OUT_OF_TIME, Callback
from boostcore._training.validation import summed_loss, validation_history
from boostcore._tuning.average import merge, weigh
from boostcore._tuning.judge import Calibration, Judge
from boostcore._tuning.members import (
    ENOUGH_EVIDENCE,
    Candidate,
    Member,
    list_candidates,
    refit,
    try_out,
    with_second_loss,
)
from boostcore._tuning.settings import affordable_rounds, reseeded
from boostcore._tuning.task import N_PARTS, Task
from boostcore._tuning.tune import tune
from boostcore._tuning.workers import share_out
from boostcore.model import Model
from boostcore.plugin._fit import Fit
from boostcore.plugin._loss import has_state

_N_REFITS = 4  # of all members together; one fewer if the folds' models join them
_FOLDS_WORTH_KEEPING = 3
_MOST_HEDGE, _SMALL_GAIN = 0.3, 0.06  # the share that quick tuning's model keeps; none at twice this gain
_SHARE_FOR_FITS = 0.9  # of the time limit; the rest is for weighing and merging


def tune_thoroughly(task: Task, callbacks: Sequence[Callback], bar: ProgressBar) -> Model:
    if callbacks:
        raise ValueError(
            'callbacks follow the rounds of one fit, but tuning="thorough" averages many. '
            "To bound its time, give time_limit"
        )
    if has_state(task.loss) and task.loss.link(task.data.target.n_outputs) is None:
        raise ValueError(
            f'tuning="thorough" averages the scores of many fits, but {task.origin} has a link of its own '
            'and a state, so that each fit\'s scores may mean something else. Use tuning="quick"'
        )
    quick = tune(task, (), bar)
    if not (quick.tuning and quick.tuning.trials and quick.n_rounds) or quick.stop_reason == OUT_OF_TIME:
        return quick
    return _Average(task, quick, quick.tuning, bar).build()


class _Average:
    def __init__(self, task: Task, quick: Model, record: Tuning, bar: ProgressBar) -> None:
        self._task = dataclasses.replace(task, deadline=task.deadline.share(_SHARE_FOR_FITS))
        self._quick, self._record, self._bar = quick, record, bar
        self._members: list[Member] = []
        self._refits: list[list[Model]] = []  # for each member
        self._weights, self._hedge, self._calibration = np.empty(0), 0.0, Calibration()

    def build(self) -> Model:
        try:
            self._judge = Judge(self._task, [f.held_out for f in self._task.make_folds(ENOUGH_EVIDENCE)])
            self._try_out()
            if not self._members:
                return dataclasses.replace(self._quick, stop_reason=OUT_OF_TIME)
            self._weigh()
            self._refit()
            return self._finished(OUT_OF_TIME if self._task.deadline.has_passed else FINISHED)
        except KeyboardInterrupt as interrupt:
            self._task.deadline.cancel()
            model = self._calibrated(self._merged(), self._calibration) if len(self._weights) else self._quick
            vars(interrupt)["model"] = dataclasses.replace(model, stop_reason=INTERRUPTED)
            raise
        finally:
            self._task.deadline.cancel()

    def _try_out(self) -> None:
        first, *others = self._try_each(list_candidates(self._task, self._record.trials))
        if first is None:  # without quick tuning's winner, nothing shows that the others are any good
            return
        members = [first, *filter(None, others)]
        if candidate := with_second_loss(self._task, members):
            members += filter(None, self._try_each([candidate]))
        undoing = Calibration(1 / self._record.scale, tuple(-shift for shift in self._record.shift))
        self._members, self._refits = members, [[undoing.of_model(self._quick)], *([] for _ in members[1:])]

    def _try_each(self, candidates: Sequence[Candidate]) -> Iterator[Member | None]:
        # The workers report no single rounds.
        n_rounds = self._task.parameters.n_estimators or affordable_rounds(self._task)
        self._bar.expect("trying members", (len(candidates) + _N_REFITS // 2) * n_rounds)
        for member in share_out(try_out, self._task, [(candidate,) for candidate in candidates]):
            self._bar.count_round({}, n_rounds)
            yield member

    def _weigh(self) -> None:
        weights, verdict = weigh(self._judge, self._members, self._task.loss.is_regression)
        # Held-out rows chose the weights, so a small gain on them may be luck.
        winner = self._members[0].verdict
        is_measurable = 0 < abs(winner.loss) < math.inf
        gain = (winner.loss - verdict.loss) / abs(winner.loss) if is_measurable else 0
        self._hedge = round(_MOST_HEDGE * min(max(0, 2 - gain / _SMALL_GAIN), 1), 1)
        self._calibration, self._weights = verdict.calibration, weights * (1 - self._hedge)

    @property
    def _keeps_folds(self) -> bool:
        """Several folds' models are as good as one of all rows. A fit that stops early cannot be repeated."""
        return len(self._members[0].models) >= _FOLDS_WORTH_KEEPING or bool(
            self._task.parameters.n_iter_no_change
        )

    def _refit(self) -> None:
        if self._task.parameters.n_iter_no_change:
            return
        wanted = np.ceil(self._weights / (1 - self._hedge) * (_N_REFITS - self._keeps_folds) - 0.3)
        turns = [
            (index, reseeded(self._members[index].final, N_PARTS + turn))
            for turn in range(_N_REFITS)
            for index in np.argsort(-self._weights, kind="stable").tolist()
            if len(self._refits[index]) <= turn < max(wanted[index], self._weights[index] > 0)
        ]
        self._bar.expect("refitting", sum(parameters.n_estimators or 0 for _, parameters in turns))
        jobs = [(self._members[index].candidate, parameters) for index, parameters in turns]
        for (index, parameters), model in zip(turns, share_out(refit, self._task, jobs), strict=True):
            self._bar.count_round({}, parameters.n_estimators or 0)
            self._refits[index] += [model] if model else []

    def _merged(self) -> Model:
        parts = []
        for weight, member, refits in zip(self._weights.tolist(), self._members, self._refits, strict=True):
            folds = member.models if self._keeps_folds or not refits else []
            groups = [group for group in (refits, folds) if group and weight]
            factor = weight * member.verdict.calibration.scale
            parts += [(factor / len(groups) / len(group), model) for group in groups for model in group]
        if self._hedge:
            quick = self._refits[0][0]
            factor = self._hedge * self._record.scale / self._calibration.scale
            others = [part for part in parts if part[1] is not quick]
            parts = [(factor + sum(share for share, model in parts if model is quick), quick), *others]
        return merge(self._quick, self._task.data.schema, parts)

    def _finished(self, stop_reason: str) -> Model:
        task, model, calibration = self._task, self._merged(), self._calibration
        calibration = self._judge.recalibrate(model, calibration)
        model = dataclasses.replace(self._calibrated(model, calibration), stop_reason=stop_reason)
        if stop_reason != OUT_OF_TIME:
            rows = task.data.training
            scores = model.score_matrix(rows.X, None, rows.offset)
            summed = summed_loss(Fit(model.get_loss(), rows, model.target), scores)
            model.history["train_loss"][-1:] = summed / len(rows)
        metrics = resolve_metrics(task.parameters.eval_metric, task.data.target, task.data.eval_sets)
        model.history |= validation_history(model, task.data.eval_sets, metrics)
        return model

    def _calibrated(self, model: Model, calibration: Calibration) -> Model:
        members = [
            member.candidate.describe()
            | {
                "n_rounds": member.n_rounds,
                "value": self._judge.value_of(member.verdict),
                "weight": round(weight + self._hedge * (member is self._members[0]), 2),
            }
            for weight, member in zip(self._weights.tolist(), self._members, strict=True)
        ]
        members.sort(key=lambda member: -member["weight"])
        (scale, shift), trials = calibration, self._record.trials
        record = Tuning({}, scale, list(shift), self._record.metric, len(self._judge.rows), trials, members)
        return dataclasses.replace(calibration.of_model(model), tuning=record)
