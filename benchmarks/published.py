"""Published test errors, at 20 leaves (6 for poker25k) and a learning rate of 0.1.

The four losses are from Li (2010); AOSO-LogitBoost is from Sun, Reid and Zhou (2012).
"""

import math

LOSSES = ("mart", "abc-mart", "robust-logit", "abc-logit")
AOSO = "AOSO-LogitBoost"
ERRORS = {
    split: dict(zip((*LOSSES, AOSO), counts, strict=True))
    for split, counts in {
        "letter2k": (2482, 2220, 2309, 2034, 1862),
        "letter4k": (1370, 1149, 1252, 1055, 991),
        "letter15k": (155, 125, 139, 109, 116),
        "mnist10k": (2815, 2440, 2381, 2102, 1948),
        "poker25k": (42935, 34326, 48199, 36914, 31645),
    }.items()
}


def most_errors_allowed(published: int) -> int:
    """A result holds if it exceeds the published count by no more than 6% or three standard deviations."""
    return math.floor(published + max(0.06 * published, 3 * math.sqrt(published)))
