"""A loss's state, as a model keeps it."""

from dataclasses import dataclass, field

from boostcore._base.numerics import Floats


@dataclass(frozen=True, eq=False)
class State:
    by_round: dict[str, Floats]  # numbers and flat arrays, before the first round and after each
    # Arrays shaped like the training scores are too large for that, so only the last round's are kept.
    by_row: dict[str, Floats] = field(default_factory=dict)
    rows_digest: int = 0  # of the targets that `by_row` belongs to

    def after(self, n_rounds: int) -> dict[str, Floats]:
        return {name: values[n_rounds] for name, values in self.by_round.items()}

    def first_rounds(self, n_rounds: int) -> "State":
        return State({name: values[: n_rounds + 1].copy() for name, values in self.by_round.items()})
