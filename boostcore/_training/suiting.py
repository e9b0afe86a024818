"""Refuse data that a loss cannot take, and give the rest the scores that the loss declares."""

from dataclasses import replace

from boostcore import limits
from boostcore._base.checks import RowError, check_integer
from boostcore._training.data import TrainingData, describe_set
from boostcore.inputs import Rows, Target
from boostcore.plugin._fit import read_only
from boostcore.plugin._loss import Loss
from boostcore.plugin._registry import Origin


def suit_data(data: TrainingData, loss: Loss, origin: Origin) -> TrainingData:
    target = data.target
    with origin.blame("to start"):
        n_outputs = check_integer("count_outputs()", loss.count_outputs(target.width), 1, limits.MAX_CLASSES)
        n_trees = loss.count_trees_grown(n_outputs)
    n_rows, target = len(data.training), replace(target, n_outputs=n_outputs)
    limits.check_limit("scores (rows times outputs)", n_outputs * n_rows, limits.MAX_SCORE_CELLS)
    limits.check_limit(
        "class pairs times rows (use a smaller search)", n_trees * n_rows, limits.MAX_SCORE_CELLS
    )
    training = suit_rows(data.training, target, loss, origin, None)
    # Rows that were held out of the training rows have their places among those.
    places = {
        name: where if (where := describe_set(name)) in data.unseen else None for name in data.eval_sets
    }
    sets = {
        name: suit_rows(rows, target, loss, origin, places[name]) for name, rows in data.eval_sets.items()
    }
    return replace(data, target=target, training=training, eval_sets=sets)


def suit_rows(rows: Rows, target: Target, loss: Loss, origin: Origin, where: str | None) -> Rows:
    """`where` names rows other than the training rows."""
    prefix = f"in {where}: " if where else ""
    if loss.n_targets not in (None, target.n_columns):
        raise ValueError(f"{origin} takes {loss.n_targets} column(s) of y, but y has {target.n_columns}")
    if loss.depends_on == "group" and rows.groups is None:
        how = "boostcore.EvalSet(X, y, groups=...)" if where else "groups=..."
        raise ValueError(f"{prefix}{origin} compares the rows within each group, so it needs {how}")
    refusal = None
    with origin.blame("to check the targets"):
        has_standard_link = loss.link(target.n_outputs) is not None
        try:
            if loss.check_targets(read_only(rows.y)) is not None:  # type: ignore[func-returns-value]
                raise ValueError("check_targets() must return nothing. To refuse rows, call check_rows")
        except RowError as error:
            refusal = error
    if refusal:
        row = refusal.row if rows.positions is None else rows.positions[refusal.row]
        found = (
            rows.y[..., refusal.row] if target.classes is None else target.classes[rows.y[[refusal.row]]][0]
        )
        raise ValueError(f"{prefix}for {origin}, {refusal.requirement}, but row {row} has {found}")
    if rows.offset is None:
        return rows
    try:
        return replace(rows, offset=target.offset_scores(rows.offset, has_standard_link))
    except ValueError as error:
        raise ValueError(f"{prefix}{error}") from None
