"""The unlike models that an average may hold, and the fits that workers make of them."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from boostcore._base.numerics import Floats
from boostcore._base.parameters import TUNED_PARAMETERS, DefaultLoss, Parameters
from boostcore._training.data import TrainingData
from boostcore._training.progress import ProgressBar
from boostcore._training.run import FINISHED, OUT_OF_TIME, Run
from boostcore._tuning.judge import Judge, Verdict
from boostcore._tuning.lengths import final_parameters, trial_lengths
from boostcore._tuning.linear import propose_scores
from boostcore._tuning.pairs import propose_pairs
from boostcore._tuning.race import Trial, race
from boostcore._tuning.scout import Correction, Scout, widen
from boostcore._tuning.settings import (
    Setting,
    affordable_rounds,
    describe,
    fill_in,
    for_linear_scores,
    for_second_loss,
    reseeded,
)
from boostcore._tuning.task import Fold, Task
from boostcore.inputs import Derived, Formula, Schema
from boostcore.model import Model
from boostcore.plugin._loss import Loss
from boostcore.plugin._registry import Origin, resolve_loss

ENOUGH_EVIDENCE = 3000  # to weigh the members by
_CLEAR_LEAD = 20  # in log loss summed over the held-out rows
_SEEDS_APART = 100
_PROPOSERS = {"columns": (), "pairs": (propose_pairs,), "linear": (propose_pairs, propose_scores)}
_MOST_CLASSES_FOR_TWO_LOSSES = 30  # the second grows a tree for each class


@dataclass(frozen=True)
class Candidate:
    loss: Loss
    origin: Origin
    parameters: Parameters
    features: str  # a key of _PROPOSERS

    def describe(self) -> dict[str, Any]:
        return {"loss": self.origin.name, "features": self.features} | describe(self.parameters)


@dataclass(frozen=True, eq=False)
class Member:
    """A candidate after its trial."""

    candidate: Candidate
    models: list[Model]  # one for each fold, not calibrated
    scores: list[Floats]  # each model's on its held-out rows, times the verdict's scale, without any offset
    verdict: Verdict
    n_rounds: int
    final: Parameters  # for its fits on all rows


def list_candidates(task: Task, ranked: Sequence[Mapping[str, Any]]) -> list[Candidate]:
    """`ranked` holds the settings of quick tuning's race, the winner first. So is the first candidate."""
    leaders = [{name: trial[name] for name in TUNED_PARAMETERS} for trial in ranked[:2]]
    plans = [(tuple(setting.values()), "columns") for setting in leaders]
    if task.parameters.interaction_cst is None:  # a derived feature combines columns whatever the trees do
        plans += [(tuple((setting | {"max_features": 0.4}).values()), "pairs") for setting in leaders]
        plans.append((for_linear_scores(task), "linear"))
    return [
        Candidate(task.loss, task.origin, _complete(task, values, number), features)
        for number, (values, features) in enumerate(plans, 1)
    ]


def with_second_loss(task: Task, members: Sequence[Member]) -> Candidate | None:
    """It takes linear scores, unless another kind of features has clearly done better."""
    is_open = isinstance(task.parameters.loss, DefaultLoss)
    if not (is_open and 2 < task.data.target.n_classes <= _MOST_CLASSES_FOR_TWO_LOSSES):
        return None
    lead = {"linear": _CLEAR_LEAD / sum(scores.shape[1] for scores in members[0].scores)}
    best = min(members, key=lambda member: member.verdict.loss - lead.get(member.candidate.features, 0))
    features = best.candidate.features
    values = for_second_loss(task, 0.1 if features == "linear" else 0.3)
    return Candidate(*resolve_loss(*DefaultLoss.second), _complete(task, values, 0), features)


def _complete(task: Task, values: tuple[Any, ...], number: int) -> Parameters:
    """Each candidate has seeds of its own, and directions by column: a list has none for derived features."""
    given, schema = reseeded(task.parameters, _SEEDS_APART * (number + 1)), task.data.schema
    if isinstance(given.monotonic_cst, list):
        by_column = zip(schema.names or range(schema.n_features), given.monotonic_cst, strict=True)
        given = dataclasses.replace(given, monotonic_cst=dict(by_column))
    return fill_in(given, values)


def try_out(task: Task, candidate: Candidate) -> Member | None:
    """None if the time ran out, or there are no features of its kind."""
    folds, narrow, derived = [], task.make_folds(ENOUGH_EVIDENCE), []
    for index, fold in enumerate(narrow):
        if task.deadline.has_passed:
            return None
        data, features = _derive(task, fold.data, candidate, reseeded(candidate.parameters, index))
        if not (index or features or candidate.features == "columns"):
            return None
        held_out = dataclasses.replace(fold.held_out, X=features.append_to(fold.held_out.X))
        folds.append(Fold(data, held_out, fold.max_bins, index))
        derived.append(features)
    own = dataclasses.replace(task, loss=candidate.loss, origin=candidate.origin)
    judge = Judge(task, [fold.held_out for fold in folds])
    trial = Trial(own, Setting(candidate.parameters, 0), folds, judge)
    # The folds' own models may join the average, so they cannot be cut as short as those of a race.
    # The second loss has no L2, and where it helps at all, it gains until the training rows are fitted.
    is_second = candidate.origin != task.origin
    fewest = task.parameters.n_estimators or affordable_rounds(task) // (1 if is_second else 3)
    usual, most = (max(fewest, n_rounds) for n_rounds in trial_lengths(own, len(folds)))
    race([trial], usual, most, len(folds), 0, ProgressBar(False), task.deadline)
    if task.deadline.has_passed:
        return None
    if not (judge.has_fine_metric or trial.is_fixed):
        trial.best_n_rounds = trial.n_rounds_of_least_loss
    models = [_narrowed(trial.model(FINISHED, index), task, each) for index, each in enumerate(derived)]
    scores = [model.score_matrix(fold.held_out.X) for model, fold in zip(models, narrow, strict=True)]
    scores = [trial.best.calibration.scale * each for each in scores]
    # Averaging smooths as small steps do, so these fits take fewer than a single one would.
    final = final_parameters(task, trial, len(folds), affordable_rounds(own) / 2)
    return Member(candidate, models, scores, trial.best, trial.best_n_rounds, final)


def refit(task: Task, candidate: Candidate, parameters: Parameters) -> Model | None:
    """On all rows, with features of its own. None if the time ran out."""
    if task.deadline.has_passed:
        return None
    data, derived = _derive(task, task.data, candidate, parameters)
    plain = dataclasses.replace(parameters, eval_metric=None)
    run = Run(candidate.loss, candidate.origin, data, plain, deadline=task.deadline)
    model = run.finish((), ProgressBar(False))
    return None if model.stop_reason == OUT_OF_TIME else _narrowed(model, task, derived)


def _derive(
    task: Task, data: TrainingData, candidate: Candidate, parameters: Parameters
) -> tuple[TrainingData, Derived]:
    features: dict[Formula, Correction] = {}
    if proposers := _PROPOSERS[candidate.features]:
        scout = Scout(task, data, parameters.random_state or 0)
        for propose in proposers:
            features |= propose(scout)
    return widen(data, features), Derived(features)


def _narrowed(model: Model, task: Task, derived: Derived) -> Model:
    return dataclasses.replace(model, schema=Schema(task.data.schema.columns, derived))
