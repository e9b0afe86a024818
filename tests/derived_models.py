"""Models that split on given derived features, made without tuning."""

from dataclasses import replace

import boostcore
from boostcore.inputs import Derived, Formula, Schema

# For four columns of numbers. The last also needs a category after them.
FORMULAS = [
    Formula.of("sum", [0, 1], weight=[1, -1]),
    Formula.of("product", [1, 2], centre=[0.5, -2], low=-3, high=3),
    Formula.of("ratio", [2, 3], weight=[0.1, 1]),
    Formula.of("sum", range(4), weight=[0.1, 0.2, -0.3, 0.7], centre=1 / 3, low=-4, high=4, fill=0.25),
    Formula.of("sum", [0, 3, 4, 4, 4], level=[-1, -1, 0, 1, 2], weight=[0.1, 0.3, 1, -1, 0.6], fill=0.3),
]


def train_on_derived(X, y, formulas, categorical_features=None, **parameters):
    """The model that takes X, the same trees as a plain model of the widened matrix, and that matrix."""
    derived, (schema, matrix) = Derived(formulas), Schema.infer(X, categorical_features)
    wide = derived.append_to(matrix)
    for index in schema.columns.non_numbers:  # a plain model would take the codes for numbers
        wide[:, index] = 0
    plain = boostcore.train(wide, y, n_jobs=1, **{"n_estimators": 12, "min_samples_leaf": 3} | parameters)
    return replace(plain, schema=Schema(schema.columns, derived)), plain, wide
