"""What a model predicts: the kind of its y, and the scores that it has for that."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boostcore import limits
from boostcore.inputs._labels import has_fractions, match_labels
from boostcore.inputs._rows import count_rows
from boostcore.inputs._vectors import count_columns, read_columns

CLASSIFICATION, REGRESSION, MULTILABEL = TASKS = ("classification", "regression", "multi-label")


@dataclass(frozen=True, eq=False)
class Target:
    task: str
    n_outputs: int  # scores for each row
    classes: np.ndarray | None = None  # for classification alone
    n_columns: int = 1
    names: tuple[str, ...] | None = None  # of several columns
    has_offset: bool = False

    @classmethod
    def plain(cls, classes: np.ndarray | None) -> "Target":
        """One column, with a score for each class or a single one."""
        return cls(REGRESSION, 1) if classes is None else cls(CLASSIFICATION, len(classes), classes)

    @classmethod
    def of_numbers(cls, task: str, y: Any, n_rows: int) -> tuple["Target", np.ndarray]:
        """A target that is not classes, and its encoded y."""
        values, names = read_columns(y, n_rows, "y")
        target = cls(task, len(values), None, len(values), names)
        return target, target._check_numbers(values)

    def __str__(self) -> str:
        if self.classes is not None:
            return f"{len(self.classes):,} classes"
        if self.task == MULTILABEL:
            return f"{self.n_columns:,} labels"
        return "regression" + (f" on {self.n_columns:,} targets" if self.n_columns > 1 else "")

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @property
    def has_class_scores(self) -> bool:
        return self.n_outputs == self.n_classes

    @property
    def is_mirrored(self) -> bool:
        """Whether one tree serves two classes, adding to one score what it takes from the other."""
        return self.n_outputs == self.n_classes == 2

    @property
    def width(self) -> int:
        """The classes, or else the columns: a loss has this many scores unless it says otherwise."""
        return self.n_classes or self.n_columns

    @property
    def score_names(self) -> list[str]:
        """Those of the classes or columns, if they have any."""
        return list(map(str, (self.names or ()) if self.classes is None else self.classes.tolist()))

    @property
    def suits_standard_links(self) -> bool:
        """They give a result for each score."""
        return self.task == REGRESSION or self.n_outputs == self.width

    def encode(self, y: Any, n_rows: int, rows: np.ndarray | None = None) -> np.ndarray:
        """Further rows' y. Outside the mask `rows`, a label that is no class gets -1."""
        if self.classes is not None:
            return match_labels(y, self.classes, n_rows, rows)
        values, names = read_columns(y, n_rows, "y")
        if len(values) != self.n_columns:
            raise ValueError(f"y has {len(values)} column(s), but the training rows had {self.n_columns}")
        if names and self.names and names != self.names:
            if lacking := [name for name in self.names if name not in names]:
                raise ValueError(f"y lacks the column {lacking[0]!r}, which the training rows had")
            values = values[[names.index(name) for name in self.names]]
        return self._check_numbers(values)

    def _check_numbers(self, values: np.ndarray) -> np.ndarray:
        if self.task == MULTILABEL:
            if (is_other := (values != 0) & (values != 1)).any():
                row = is_other.any(axis=0).argmax()
                found = values[is_other[:, row].argmax(), row]
                raise ValueError(f"y must hold 0 or 1 for each label, but row {row} has {found:g}")
            values = values.astype(np.int32)
        return values[0] if len(values) == 1 else values

    def offset_scores(self, offset: np.ndarray, scores_are_alike: bool) -> np.ndarray:
        """An offset of shape (columns, rows) as the scores that it adds, which are returned as they are."""
        if len(offset) == self.n_outputs:
            return offset
        if len(offset) == 1 and self.is_mirrored:
            return np.concatenate([-offset, offset]) / 2  # it is in log-odds, the scores' difference
        if len(offset) == 1 and ((scores_are_alike and self.classes is None) or not offset.any()):
            return offset.repeat(self.n_outputs, axis=0)
        n_wanted = 1 if self.is_mirrored else self.n_outputs
        raise ValueError(f"offset has {len(offset)} column(s), but needs {n_wanted}, one for each score")

    def to_json(self) -> dict[str, Any]:
        """All but the classes and the number of scores, which a model file holds anyway."""
        names = self.names and list(self.names)
        return {"task": self.task, "n_columns": self.n_columns, "names": names, "has_offset": self.has_offset}

    @classmethod
    def from_json(cls, obj: Any, classes: np.ndarray | None, n_outputs: int) -> "Target":
        """Rebuild it from untrusted parsed JSON, or raise ValueError."""
        if type(obj) is not dict or obj.keys() != {"task", "n_columns", "names", "has_offset"}:
            raise ValueError("target must have just the fields task, n_columns, names and has_offset")
        task, n_columns, names = obj["task"], obj["n_columns"], obj["names"]
        if not (
            task in TASKS
            and (task == CLASSIFICATION) == (classes is not None)
            and type(n_columns) is int
            and 1 <= n_columns <= (limits.MAX_CLASSES if classes is None else 1)
            and (names is None or (type(names) is list and list(map(type, names)) == [str] * n_columns))
            and type(obj["has_offset"]) is bool
        ):
            raise ValueError("a field of target has the wrong type, or does not fit the classes")
        return cls(task, n_outputs, classes, n_columns, tuple(names) if names else None, obj["has_offset"])


def guess_task(y: Any) -> str:
    """For a caller who names no loss. Whether one column of whole numbers is classes is checked later."""
    if count_columns(y) == 1:
        return REGRESSION if has_fractions(y) else CLASSIFICATION
    values, _ = read_columns(y, count_rows(y), "y")
    if ((values == 0) | (values == 1)).all():
        return MULTILABEL
    if (np.floor(values) < values).any():
        return REGRESSION
    raise ValueError(
        f'y has {len(values)} columns of whole numbers. If they are quantities, name loss="squared-error" '
        '(in compare, task="regression"). '
        "If they are classes, train a model for each column: only labels of 0 and 1 can share one"
    )
