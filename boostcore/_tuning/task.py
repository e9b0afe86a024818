"""What is being tuned, and the rows that settings are tried on."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from boostcore._base.parameters import Parameters
from boostcore._base.threads import current_team
from boostcore._core.dataset import Dataset
from boostcore._training.data import Rows, TrainingData, shuffle_by_class
from boostcore._trees.grower import presort
from boostcore._tuning.copies import find_originals, hash_rows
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

    @property
    def n_rows(self) -> int:
        return len(self.data.training.y)

    def evidence(self, y: np.ndarray) -> int:
        """How many rows these targets are worth. Where one class has nearly all, the others' rows decide."""
        if self.data.classes is None or not len(y):
            return len(y)
        return min(len(y), _ROWS_IN_A_RARE_ONE * max(1, int(len(y) - np.bincount(y).max())))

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
        return self.given_rows is not None or self._evidence_of_folds >= _LEAST_EVIDENCE

    @cached_property
    def _words(self) -> np.ndarray:
        return hash_rows(self.data.training)

    @cached_property
    def _originals(self) -> np.ndarray:
        rows = self.data.training
        return find_originals(
            rows, self._words, np.zeros(self.n_rows, int) if self.data.classes is None else rows.y
        )

    @cached_property
    def _order(self) -> np.ndarray:
        """The originals that may be held out, shuffled by class. A class's only one always trains."""
        labels = None if self.data.classes is None else self.data.training.y
        is_original = self._originals == np.arange(self.n_rows)
        order, strata = shuffle_by_class(is_original, labels, self.parameters.random_state)
        return order[np.bincount(strata)[strata] > 1]

    @property
    def _evidence_of_folds(self) -> int:
        return self.evidence(self.data.training.y[self._order])

    def make_folds(self) -> list[Fold]:
        """The caller's validation rows, or enough fifths of the training rows."""
        bare = dataclasses.replace(self.data, validation=None)
        if self.given_rows is not None:
            return [Fold(bare, self.given_rows, self.parameters.max_bins)]
        rows = bare.training
        folds = []
        for part in range(min(N_PARTS, max(1, round(N_PARTS * _ENOUGH_EVIDENCE / self._evidence_of_folds)))):
            is_held_out = np.zeros(self.n_rows, bool)
            is_held_out[self._order[part::N_PARTS]] = True
            is_held_out = is_held_out[self._originals]
            kept, held_out = (
                Rows.select(rows.X, rows.y, rows.weights, m) for m in (~is_held_out, is_held_out)
            )
            folds.append(Fold(dataclasses.replace(bare, training=kept), held_out, self.parameters.max_bins))
        return folds
