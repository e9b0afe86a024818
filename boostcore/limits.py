"""The sizes past which boostcore refuses, each checked before the work it would cost."""

MAX_ROWS = 2_000_000_000
MAX_FEATURES = 5_000_000
MAX_CLASSES = 10_000
MAX_LEAVES = 32_768
MAX_ROUNDS = 10_000_000
MAX_THREADS = 1024
MAX_SCORE_CELLS = 2**33  # rows times classes: 64 GiB for each array of scores
MAX_SHAP_VALUES = 2**30  # rows times features times outputs: 8 GiB
MAX_MODEL_BYTES = 2**32
MAX_FOREST_BYTES = MAX_MODEL_BYTES * 3 // 4  # training stops here, leaving room to save the rest of the model

# Not a refusal: a column's rarer levels are treated as missing.
MAX_LEVELS = 16_000


def check_limit(what: str, size: int, limit: int) -> None:
    """Raise ValueError if `size` is above `limit`; `what` is a plural such as "rows"."""
    if size > limit:
        raise ValueError(f"too many {what}: {size:,}, and the limit is {limit:,}")
