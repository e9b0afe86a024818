"""What is being tuned, and the rows that settings are tried on."""

import dataclasses
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from boostcore._base.deadline import Deadline
from boostcore._base.link import Link
from boostcore._base.parameters import Parameters
from boostcore._base.threads import current_team
from boostcore._core.dataset import Dataset
from boostcore._training.data import TrainingData
from boostcore._training.holdout import Shuffle, find_strata
from boostcore._trees.grower import presort
from boostcore._tuning.copies import find_originals, hash_rows
from boostcore.inputs import Rows
from boostcore.plugin._loss import Loss
from boostcore.plugin._registry import Origin

N_PARTS = 5  # each fold holds one of them out
_LEAST_EVIDENCE = 10  # that anything is held out of
_ENOUGH_EVIDENCE = 300
_MOSTLY = 0.9
_ROWS_IN_A_RARE_ONE = 5


@dataclass(frozen=True)
class Fold:
    data: TrainingData  # with no validation set
    held_out: Rows
    max_bins: int | None
    seed: int = 0  # is added to random_state

    @cached_property
    def presorted(self) -> Dataset:
        """One for all the settings."""
        return presort(
            self.data.training.X, self.data.schema.level_counts >= 0, self.max_bins, current_team()
        )


@dataclass(frozen=True)
class Task:
    loss: Loss
    origin: Origin
    data: TrainingData
    parameters: Parameters  # as the caller gave them
    deadline: Deadline = field(default_factory=Deadline)

    @property
    def n_rows(self) -> int:
        return len(self.data.training)

    def evidence(self, y: np.ndarray) -> int:
        """How many rows these targets are worth. Where one kind has nearly all, the others' rows decide."""
        strata, n_rows = self.strata(y), y.shape[-1]
        if strata is None or not n_rows:
            return n_rows
        return min(n_rows, _ROWS_IN_A_RARE_ONE * max(1, int(n_rows - np.bincount(strata).max())))

    def strata(self, y: np.ndarray) -> np.ndarray | None:
        """Under a log link, rare targets above zero are like a rare class."""
        if self.predicts_amounts and 2 * np.count_nonzero(y) < len(y):
            return (y != 0).astype(np.intp)
        return find_strata(y, self.data.target.task)

    @property
    def predicts_amounts(self) -> bool:
        """Whether y is one column, and the score its logarithm."""
        target = self.data.target
        return target.n_outputs == target.n_columns == 1 and self.loss.link(1) == Link("exp")

    @cached_property
    def given_rows(self) -> Rows | None:
        """The first of the caller's validation sets that is neither tiny nor the training rows again."""
        for rows in self.data.eval_sets.values():
            if (
                self.evidence(rows.y) >= _LEAST_EVIDENCE
                and np.isin(hash_rows(rows), self._words).mean() < _MOSTLY
            ):
                return rows
        return None

    @property
    def can_hold_out(self) -> bool:
        return self.given_rows is not None or (
            self._evidence_of_folds >= _LEAST_EVIDENCE and bool(self._masks(_ENOUGH_EVIDENCE))
        )

    @property
    def lacks_only_groups(self) -> bool:
        rows = self.data.training
        return rows.groups is not None and self.evidence(rows.y) >= _LEAST_EVIDENCE

    @cached_property
    def _words(self) -> np.ndarray:
        return hash_rows(self.data.training)

    @cached_property
    def _originals(self) -> np.ndarray | None:
        """Copies of a row are held out together, unless the caller's groups say what belongs together."""
        rows = self.data.training
        strata = np.zeros(self.n_rows, int) if self.data.target.classes is None else rows.y
        return find_originals(rows, self._words, strata) if rows.groups is None else None

    @cached_property
    def _shuffle(self) -> Shuffle:
        rows = self.data.training
        groups = self._originals if rows.groups is None else rows.groups
        return Shuffle(np.ones(self.n_rows, bool), self.strata(rows.y), groups, self.parameters.random_state)

    @cached_property
    def _evidence_of_folds(self) -> int:
        is_counted = self._shuffle.spare_rows()
        if self._originals is not None:
            is_counted &= self._originals == np.arange(self.n_rows)
        return self.evidence(self.data.training.y[..., is_counted])

    def _masks(self, enough: int) -> list[np.ndarray]:
        """The rows that each fold holds out: enough fifths."""
        n_folds = min(N_PARTS, max(1, round(N_PARTS * enough / self._evidence_of_folds)))
        return [mask for part in range(n_folds) if (mask := self._shuffle.fold(part, N_PARTS)).any()]

    def make_folds(self, enough: int = _ENOUGH_EVIDENCE) -> list[Fold]:
        """The caller's validation rows, or parts of the training rows that are worth `enough` together."""
        bare, rows, max_bins = (
            dataclasses.replace(self.data, eval_sets={}),
            self.data.training,
            self.parameters.max_bins,
        )
        if self.given_rows is not None:
            return [Fold(bare, self.given_rows, max_bins)]
        return [
            Fold(dataclasses.replace(bare, training=rows.select(~mask)), rows.select(mask), max_bins)
            for mask in self._masks(enough)
        ]
