"""The history by round, as training keeps it, and by name, as a model does."""

from typing import Any

import numpy as np


def to_columns(records: list[dict[str, Any]]) -> dict[str, np.ndarray]:
    """A round that lacks an entry gets NaN."""
    shapes = {name: np.shape(value) for record in records for name, value in record.items()}
    columns = {name: np.full((len(records), *shape), np.nan) for name, shape in sorted(shapes.items())}
    for index, record in enumerate(records):
        for name, value in record.items():
            columns[name][index] = value
    return {"train_loss": np.empty(0)} | columns


def check_shapes_stay(record: dict[str, Any], shapes: dict[str, tuple[int, ...]]) -> None:
    """`shapes` holds those of the earlier rounds' entries, and gains those of new ones."""
    for name, value in record.items():
        shape = getattr(value, "shape", ())
        if shapes.setdefault(name, shape) != shape:
            raise ValueError(f"the note {name!r} has shape {shape}, but had {shapes[name]} in earlier rounds")


def to_records(columns: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
