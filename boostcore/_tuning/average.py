"""Weigh models by their held-out scores, and merge them into one."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from boostcore import limits
from boostcore._base.numerics import Floats, total
from boostcore._modelfile.state import State
from boostcore._trees.forest import Forest
from boostcore._tuning.judge import Judge, Verdict
from boostcore._tuning.members import Member
from boostcore.inputs import Derived, Formula, Schema
from boostcore.model import Model

_N_SHARES = 10
_DOUBT = 10  # what it costs to give one member all the weight, in log loss summed over the rows
_LEAST_GAIN = 2  # from derived features, in the same units


def weigh(judge: Judge, members: Sequence[Member], is_regression: bool) -> tuple[Floats, Verdict]:
    """Derived features rule out some exports, so the average has them only if they clearly help it."""
    weights, verdict = _hand_out_shares(judge, members, is_regression)
    is_plain = np.array([member.candidate.features == "columns" for member in members])
    if not weights[~is_plain].any():
        return weights, verdict
    plain_weights, plain = _hand_out_shares(judge, list(itertools.compress(members, is_plain)), is_regression)
    if verdict.loss + _LEAST_GAIN * _unit_of_evidence(judge, verdict, is_regression) < plain.loss:
        return weights, verdict
    weights[~is_plain], weights[is_plain] = 0, plain_weights
    return weights, plain


def _unit_of_evidence(judge: Judge, verdict: Verdict, is_regression: bool) -> float:
    """The change in the mean loss that is worth 1 in log loss summed over the rows."""
    return (2 * abs(verdict.loss) if is_regression else 1) / judge.n_effective_rows


def _hand_out_shares(judge: Judge, members: Sequence[Member], is_regression: bool) -> tuple[Floats, Verdict]:
    """Hand out equal shares, each to the member that improves the average most (Caruana et al. 2004).

    The loss hands out every other share even under a caller's metric, which may be too noisy to do it alone.
    """
    first = members[0].models
    losses, shares, verdict = (
        [model.get_loss() for model in first],
        np.zeros(len(members)),
        Verdict(0, 0),
    )
    sums = [np.zeros(scores.shape) for scores in members[0].scores]
    for n_given in range(1, _N_SHARES + 1):
        options = []
        for index, member in enumerate(members):
            mean = [(summed + scores) / n_given for summed, scores in zip(sums, member.scores, strict=True)]
            found = judge.judge(first[0], losses, mean, verdict.calibration.scale)
            weights = (shares + (np.arange(len(members)) == index)) / n_given
            doubt = _DOUBT * total(weights * weights)
            cost = found.loss + doubt * _unit_of_evidence(judge, found, is_regression)
            options.append(
                (found.followed if judge.has_fine_metric and n_given % 2 else cost, cost, index, found)
            )
        *_, best, verdict = min(options)
        shares[best] += 1
        sums = [summed + scores for summed, scores in zip(sums, members[best].scores, strict=True)]
    return shares / _N_SHARES, verdict


def merge(base: Model, schema: Schema, parts: Sequence[tuple[float, Model]]) -> Model:
    """A model like `base` whose scores are the weighted sum of the parts', and which has no history yet.

    The parts advance together, so that the first rounds of the result are an average of their first rounds.
    """
    n_bytes = sum(model.forest.n_bytes for _, model in parts)
    limits.check_limit("bytes of trees in the average", n_bytes, limits.MAX_FOREST_BYTES)
    n_rounds, start = max(model.n_rounds for _, model in parts), np.zeros(len(base.start))
    forests, rounds = [], []
    formulas: list[Formula] = []
    for weight, model in parts:
        splits = model.forest.splits.copy()
        splits["feature"][splits["feature"] >= schema.n_features] += len(formulas)
        splits["gain"] *= weight
        forests.append(dataclasses.replace(model.forest, splits=splits, values=model.forest.values * weight))
        rounds.append(np.repeat(_stretch(model.n_rounds, n_rounds), model.forest.round_sizes))
        formulas += model.schema.derived.formulas
        start += weight * model.start
    state = base.state
    if state is not None:  # no prediction depends on it
        stages = np.append(_stretch(n_rounds, base.n_rounds), base.n_rounds)
        state = State({name: values[stages] for name, values in state.by_round.items()})
    return dataclasses.replace(
        base,
        forest=Forest.join(forests).regrouped(np.concatenate(rounds)),
        start=start,
        schema=Schema(schema.columns, Derived(formulas)),
        history={"train_loss": np.full(n_rounds, np.nan)},
        state=state,
    )


def _stretch(count: int, length: int) -> np.ndarray:
    """So many positions, evenly spread from the start of this length."""
    return np.arange(count) * length // max(1, count)
