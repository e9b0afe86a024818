"""Our constraints as each peer spells them. A peer that cannot keep one fails, rather than train without."""

import json
from itertools import combinations
from typing import Any

import numpy as np

from boostcore._base.parameters import Parameters
from boostcore._training.constraints import resolve_constraints
from boostcore._training.data import TrainingData
from boostcore.plugin._loss import RegressionLoss
from boostcore.plugin._registry import Origin

_MOST_PAIRED_COLUMNS = 300  # the peers need every pair listed


def peer_constraints(name: str, data: TrainingData, parameters: Parameters) -> dict[str, Any]:
    # The loss is there for its link, and the identity allows every constraint.
    constraints = resolve_constraints(parameters, data, RegressionLoss(), Origin(name, None))
    keywords: dict[str, Any] = {}
    is_sklearn, n_features = name == "scikit-learn", data.schema.n_features
    if monotone := constraints.monotone:
        if data.target.n_classes > 2:
            raise ValueError("it cannot follow monotonic_cst with more than two classes")
        if name == "catboost" and not parameters.is_tuned():
            raise ValueError("it cannot follow monotonic_cst in trees that are grown leaf by leaf")
        signs = np.where(monotone.slots >= 0, monotone.directions[-1, monotone.slots], 0).tolist()
        keywords["monotonic_cst" if is_sklearn else "monotone_constraints"] = (
            tuple(signs) if name == "xgboost" else signs
        )
    if interactions := constraints.interactions:
        is_category = data.schema.level_counts >= 0
        if name == "catboost":
            raise ValueError("it cannot follow interaction_cst")
        # It moves those columns to the front, but not their places in the sets.
        if is_sklearn and interactions.sets and (is_category[1:] > is_category[:-1]).any():
            raise ValueError("it cannot follow interaction_cst unless the category columns come first")
        if interactions.most_on_path > 1 and n_features > _MOST_PAIRED_COLUMNS:
            raise ValueError(
                f"it cannot follow interaction_cst='pairwise' on over {_MOST_PAIRED_COLUMNS} columns"
            )
        sets = interactions.sets or combinations(range(n_features), interactions.most_on_path)
        listed = [list(members) for members in sets if members]
        keywords["interaction_cst" if is_sklearn else "interaction_constraints"] = (
            json.dumps(listed) if name == "xgboost" else listed
        )
    return keywords
