"""The parts of a model that its file holds."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from boostcore._base.link import Link
from boostcore._base.numerics import Floats
from boostcore._modelfile.state import State
from boostcore._modelfile.tuning import Tuning
from boostcore._trees.forest import Forest
from boostcore.inputs import Derived, Formula, Notation, Schema, Target
from boostcore.plugin._registry import Origin


@dataclass(frozen=True)
class Unsaved:
    """In a loaded model, stands for a loss parameter that a file cannot hold, such as a function."""

    type_name: str


@dataclass(eq=False, repr=False)
class Parts:
    forest: Forest
    start: Floats  # one score for each output
    schema: Schema
    target: Target
    link: Link | None  # None if only the loss can apply it
    centres_scores: bool
    origin: Origin
    loss_params: dict[str, Any]
    params: dict[str, Any]  # the other parameters that shaped the trees, with defaults filled in
    history: dict[str, np.ndarray]  # one entry for each round
    stop_reason: str
    notation: Notation | None = None  # set by `boostcore train`
    tuning: Tuning | None = None
    state: State | None = None  # the loss's, if it has any

    def __post_init__(self) -> None:
        if self.schema.derived:
            self._keep_used_formulas()
        # Levels are the user's data, which must not travel with a model that has no use for them.
        if self.schema.columns.non_numbers:
            used = np.union1d(self.forest.splits["feature"], self.schema.derived.columns)
            self.schema = self.schema.keep_levels_of(set(used.tolist()))

    def _keep_used_formulas(self) -> None:
        """Drop the derived features that no tree splits on, and merge those that are equal."""
        formulas, first = self.schema.derived.formulas, self.schema.n_features
        is_derived = self.forest.splits["feature"] >= first
        used, which = np.unique(self.forest.splits["feature"][is_derived] - first, return_inverse=True)
        kept: dict[Formula, int] = {}
        places = np.array([kept.setdefault(formulas[index], len(kept)) for index in used.tolist()], np.int32)
        if len(kept) < len(formulas):
            splits = self.forest.splits.copy()
            splits["feature"][is_derived] = first + places[which]
            self.forest = replace(self.forest, splits=splits)
            self.schema = Schema(self.schema.columns, Derived(kept))
