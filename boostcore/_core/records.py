"""The records in which the grower writes trees and the predictor reads them."""

import numpy as np

FLAT = 2  # as a direction beside -1, 0 and 1: a tree may neither rise nor fall with the feature

# Split i of a tree sends some of the rows of `leaf` right, to the new leaf i + 1; the others stay.
# An ordered split sends right the values above its threshold, a categorical split its listed levels.
SPLIT = np.dtype(
    [
        ("threshold", "<f8"),
        ("gain", "<f8"),
        ("feature", "<i4"),
        ("leaf", "<u2"),
        ("missing_left", "u1"),
        ("is_categorical", "u1"),
    ]
)

# A leaf holds `width` values, added to the scores from `output` on. A leaf of one value is also
# subtracted from the score `base`, unless that is -1.
TREE = np.dtype([("n_leaves", "<i4"), ("width", "<i4"), ("output", "<i4"), ("base", "<i4")])
