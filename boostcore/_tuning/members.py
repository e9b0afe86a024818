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
from boostcore._tuning.scout import Scout, widen, widen_rows
from boostcore._tuning.settings import Setting, affordable_rounds, describe, fill_in, reseeded
from boostcore._tuning.task import Fold, Task
from boostcore.inputs import Derived, Schema
from boostcore.model import Model
from boostcore.plugin._loss import Loss
from boostcore.plugin._registry import Origin, resolve_loss

ENOUGH_EVIDENCE = 3000  # to weigh the members by
_PROPOSERS = {"pairs": propose_pairs, "linear": propose_scores}
_MOST_CLASSES_FOR_TWO_LOSSES = 30  # the second grows a tree for each class


@dataclass(frozen=True)
class Candidate:
    loss: Loss
    origin: Origin
    parameters: Parameters
    features: str  # "columns", or what is added to them: a key of _PROPOSERS

    def describe(self) -> dict[str, Any]:
        return {"loss": self.origin.name, "features": self.features} | describe(self.parameters)


@dataclass(frozen=True, eq=False)
class Member:
    """A candidate after its trial."""

    candidate: Candidate
    models: list[Model]  # one for each fold, not calibrated
    scores: list[Floats]  # each model's on its held-out rows, without the offset
    verdict: Verdict
    n_rounds: int
    final: Parameters  # for its fits on all rows


def list_candidates(task: Task, ranked: Sequence[Mapping[str, Any]]) -> list[Candidate]:
    """`ranked` holds the settings of quick tuning's race, the winner first. So is the first candidate."""
    given = _by_column(task.parameters, task.data.schema)
    first, *others = ({name: trial[name] for name in TUNED_PARAMETERS} for trial in ranked)
    plans = [("columns", first), *(("columns", other) for other in others[:1])]
    if given.interaction_cst is None:  # a derived feature would combine columns behind the constraint's back
        plans += [("pairs", first | {"max_features": 0.4}), ("linear", first | {"max_features": 0.25})]
    candidates = [
        Candidate(task.loss, task.origin, reseeded(fill_in(given, values.values()), 100 * index), features)
        for index, (features, values) in enumerate(plans, 1)
    ]
    if isinstance(given.loss, DefaultLoss) and 2 < task.data.target.n_classes <= _MOST_CLASSES_FOR_TWO_LOSSES:
        parameters = reseeded(fill_in(given, (0.1, 20, 2, 0.0, 0.15, "random")), 1000)
        candidates.append(Candidate(*resolve_loss(*DefaultLoss.second), parameters, plans[-1][0]))
    return candidates


def try_out(task: Task, candidate: Candidate) -> Member | None:
    """None if the time ran out, or there are no features of its kind."""
    folds, narrow, derived = [], task.make_folds(ENOUGH_EVIDENCE), []
    for index, fold in enumerate(narrow):
        if task.deadline.has_passed:
            return None
        derived.append(_derive(task, fold.data, candidate, reseeded(candidate.parameters, index)))
        if not derived[0] and candidate.features != "columns":
            return None
        folds.append(
            Fold(widen(fold.data, derived[-1]), widen_rows(fold.held_out, derived[-1]), fold.max_bins, index)
        )
    own = dataclasses.replace(task, loss=candidate.loss, origin=candidate.origin)
    judge = Judge(task, [fold.held_out for fold in folds])
    trial = Trial(own, Setting(candidate.parameters, 0), folds, judge)
    n_folds = min(2, len(folds))
    race([trial], *trial_lengths(own, n_folds), len(folds), 0, ProgressBar(False), task.deadline)
    if task.deadline.has_passed:
        return None
    models = [_narrowed(trial.model(FINISHED, index), task, each) for index, each in enumerate(derived)]
    scores = [model.score_matrix(fold.held_out.X) for model, fold in zip(models, narrow, strict=True)]
    final = final_parameters(task, trial, n_folds, affordable_rounds(own) / 2)
    return Member(candidate, models, scores, trial.best, trial.best_n_rounds, final)


def refit(task: Task, candidate: Candidate, parameters: Parameters) -> Model | None:
    """On all rows, with features of its own. None if the time ran out."""
    if task.deadline.has_passed:
        return None
    derived = _derive(task, task.data, candidate, parameters)
    plain = dataclasses.replace(parameters, eval_metric=None)
    run = Run(candidate.loss, candidate.origin, widen(task.data, derived), plain, deadline=task.deadline)
    model = run.finish((), ProgressBar(False))
    return None if model.stop_reason == OUT_OF_TIME else _narrowed(model, task, derived)


def _derive(task: Task, data: TrainingData, candidate: Candidate, parameters: Parameters) -> Derived:
    propose = _PROPOSERS.get(candidate.features)
    return propose(Scout(task, data, parameters.random_state or 0)) if propose else Derived()


def _by_column(parameters: Parameters, schema: Schema) -> Parameters:
    """A list of directions has no entries for derived features."""
    if not isinstance(parameters.monotonic_cst, list):
        return parameters
    keys = schema.names or range(schema.n_features)
    return dataclasses.replace(
        parameters, monotonic_cst=dict(zip(keys, parameters.monotonic_cst, strict=True))
    )


def _narrowed(model: Model, task: Task, derived: Derived) -> Model:
    return dataclasses.replace(model, schema=Schema(task.data.schema.columns, derived))
