"""Brings a model that was read from an older format up to date, leaving its predictions as they were."""

from dataclasses import replace

from boostcore._base.numerics import total
from boostcore._modelfile.parts import Parts


def from_format_1(model: Parts) -> Parts:
    """Format 1 has no `unseen_share`, so take the most that it can be: one rare row for each level."""
    if not model.forest.n_rounds:
        return model
    n_rows = total(model.forest.leaf_weights[: model.forest.shapes["n_leaves"][0]])
    schema = model.schema.with_categories(
        lambda _, column: replace(column, unseen_share=min(len(column.levels) / n_rows, 1.0))
    )
    return replace(model, schema=schema)
