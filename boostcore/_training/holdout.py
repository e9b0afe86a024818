"""Draw the rows to hold out: class by class, and in whole groups."""

import numpy as np
from numpy.typing import NDArray

from boostcore._base.numerics import random_words
from boostcore.inputs import CLASSIFICATION, MULTILABEL
from boostcore.inputs._vectors import renumber

Mask = NDArray[np.bool_]
_ROWS_OF_A_STRATUM = 2  # a stratum's only row is never held out


class Shuffle:
    """The units that may be held out, in a random order within each class. A unit is a group, or else a row.

    Whatever is held out, every class keeps a row to train on.
    """

    def __init__(
        self, is_used: Mask, labels: np.ndarray | None, groups: np.ndarray | None, seed: int | None
    ) -> None:
        self._n_rows, self._rows = len(is_used), np.flatnonzero(is_used)
        self.unit, n_used = "row" if groups is None else "group", len(self._rows)
        self._labels = np.zeros(n_used, np.intp) if labels is None else labels[self._rows]
        self._unit_of_row, strata, sizes = np.arange(n_used), self._labels, np.ones(n_used, np.intp)
        if groups is not None:
            self._unit_of_row = renumber(groups[self._rows])
            sizes = np.bincount(self._unit_of_row)
            strata = _rarest_classes(self._labels, self._unit_of_row, len(sizes))
        order = random_words(seed or 0, -1, len(sizes)).argsort()
        # Groups of like sizes are dealt out together, which evens the parts.
        self._order = order[np.lexsort((np.frexp(sizes[order])[1], strata[order]))]
        self._strata = strata[self._order]
        # A class's only unit always trains, and so does a group that is most of the rows.
        self._is_spare = (np.bincount(self._strata)[self._strata] > 1) & (sizes[self._order] <= 0.6 * n_used)

    def __str__(self) -> str:
        return f"{len(self._order)} {self.unit}s"

    @property
    def n_spare_units(self) -> int:
        return int(self._is_spare.sum())

    def spare_rows(self) -> Mask:
        """Those that some fold holds out."""
        return self._as_mask(self._are_in(self._order[self._is_spare]))

    def share(self, fraction: float) -> Mask:
        is_drawn = np.diff(np.floor(np.arange(len(self._order) + 1) * fraction + 0.5)) > 0
        may_be_drawn = self._is_spare & (np.diff(self._strata, prepend=-1) == 0)
        units = self._order[is_drawn & may_be_drawn]
        if self.unit == "group" and not len(units):  # the groups are few, though their rows may be many
            units = self._order[self._is_spare][:1]
        return self._hold_out(units)

    def fold(self, index: int, n_folds: int) -> Mask:
        return self._hold_out(self._order[self._is_spare][index::n_folds])

    def _hold_out(self, units: np.ndarray) -> Mask:
        is_out = self._are_in(units)
        # Groups that were drawn for other classes may have taken all of a class with them.
        for label in np.flatnonzero(np.bincount(self._labels, ~is_out) < np.sign(np.bincount(self._labels))):
            if is_out[has_label := self._labels == label].all():
                is_out &= self._unit_of_row != self._unit_of_row[has_label.argmax()]
        return self._as_mask(is_out)

    def _are_in(self, units: np.ndarray) -> Mask:
        is_listed = np.zeros(len(self._order), bool)
        is_listed[units] = True
        return is_listed[self._unit_of_row]

    def _as_mask(self, of_used: Mask) -> Mask:
        mask = np.zeros(self._n_rows, bool)
        mask[self._rows] = of_used
        return mask


def find_strata(y: np.ndarray, task: str) -> np.ndarray | None:
    """The kinds of row that each held-out part should have its share of, numbered from 0."""
    if task != MULTILABEL:
        return y if task == CLASSIFICATION else None
    strata = np.zeros(y.shape[-1], np.intp)  # a row counts as the rarest of its labels
    labels = np.atleast_2d(y)
    for rank, label in enumerate(np.argsort(-labels.sum(axis=1), kind="stable"), 1):
        if labels[label].sum() >= _ROWS_OF_A_STRATUM:
            strata[labels[label] == 1] = rank
    return strata


def _rarest_classes(labels: np.ndarray, unit_of_row: np.ndarray, n_units: int) -> np.ndarray:
    """Each unit counts as the class, among those of its rows, that the fewest rows have."""
    by_rarity = np.argsort(np.bincount(labels), kind="stable")
    ranks = np.full(n_units, len(by_rarity))
    np.minimum.at(ranks, unit_of_row, by_rarity.argsort()[labels])
    return by_rarity[ranks]
