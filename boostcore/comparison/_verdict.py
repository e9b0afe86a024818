"""What a comparison found, in one sentence."""

from collections import Counter

from boostcore.comparison._result import Result, Results

SIGNIFICANT = 0.05
_MOST_NAMED = 4
_IMBALANCED = 0.25  # the most that a constant answer gets wrong, for the classes to count as imbalanced


def verdict(comparison: Results) -> str:
    criterion, parts = comparison.criterion, [part.distinct() for part in comparison.by_setting()]
    if not (winners := Counter(best.name for part in parts for best in part.ranked()[:1])):
        return "Every model failed."
    if len(parts) > 1:
        counts = _join([f"{name} in {count}" for name, count in winners.most_common()])
        n_beating = sum(_beats_baseline(part, best) for part in parts for best in part.ranked()[:1])
        ending = f", and a model beats the constant baseline in {n_beating or 'none'}"
        ending = "" if comparison.baseline.failure else ending + ("" if n_beating else _advice(comparison))
        return f"Of the {len(parts)} settings, the best by {criterion.label} is {counts}{ending}."
    best, *others = parts[0].ranked()
    lead = f"{best.name} {'is best with' if others else 'has'} {criterion.format(best.score)}"
    rivals = "" if comparison.tests else ", with no test against chance"
    if others and comparison.tests:
        tied = [other.name for other in others if comparison.p_value(other, best) >= SIGNIFICANT]
        if len(tied) > _MOST_NAMED:
            tied[_MOST_NAMED - 1 :] = [f"{len(tied) - _MOST_NAMED + 1} more"]
        rivals = (
            f"; {_join(tied)} cannot be told apart from {best.name}"
            if tied
            else "; the other models are clearly behind"
        )
    if (baseline := comparison.baseline).failure:
        return f"By {criterion.label}, {lead}{rivals}."
    constant = f"the constant baseline's {criterion.format(baseline.score)}"
    if _beats_baseline(comparison, best):
        return f"By {criterion.label}, {lead} and beats {constant}{rivals}."
    beats = "clearly beats" if comparison.cost(best) < comparison.cost(baseline) else "beats"
    return f"By {criterion.label}, no model {beats} {constant} ({lead}{rivals}){_advice(comparison)}."


def _beats_baseline(part: Results, result: Result) -> bool:
    if part.baseline.failure or part.cost(result) >= part.cost(part.baseline):
        return False
    return not part.tests or part.p_value(part.baseline, result) < SIGNIFICANT


def _advice(comparison: Results) -> str:
    if comparison.criterion.column != "error_rate" or not 0 < comparison.baseline.error <= _IMBALANCED:
        return ""
    return ': on data this imbalanced the error rate says little, so rank by eval_metric="auc" or "log_loss"'


def _join(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
