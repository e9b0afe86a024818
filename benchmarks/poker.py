"""Poker hands in the layout of UCI Poker Hand: (suit 1-4, rank 1-13) for each of five cards."""

import numpy as np

# The class of a hand with repeated ranks, by its number of equal pairs of cards: one pair, two pairs,
# three of a kind, full house, four of a kind. Five equal pairs cannot occur.
CLASS_BY_PAIRS = np.array([0, 1, 2, 3, 6, -1, 7])
STRAIGHT, FLUSH, STRAIGHT_FLUSH, ROYAL_FLUSH = 4, 5, 8, 9


def deal(n_hands: int, seed: int) -> np.ndarray:
    decks = np.broadcast_to(np.arange(52, dtype=np.uint8), (n_hands, 52)).copy()
    suits, ranks = np.divmod(np.random.default_rng(seed).permuted(decks, axis=1)[:, :5], 13)
    return np.dstack([suits, ranks]).reshape(n_hands, 10) + 1


def classify(hands: np.ndarray) -> np.ndarray:
    """From 0 for nothing to 9 for a royal flush."""
    suits, ranks = hands[:, ::2], np.sort(hands[:, 1::2])
    first, second = np.triu_indices(5, 1)
    classes = CLASS_BY_PAIRS[(ranks[:, first] == ranks[:, second]).sum(axis=1)]
    ten_to_ace = (ranks == (1, 10, 11, 12, 13)).all(axis=1)
    straight = (np.diff(ranks) == 1).all(axis=1) | ten_to_ace
    flush = np.ptp(suits, axis=1) == 0
    classes[straight] = STRAIGHT
    classes[flush] = FLUSH
    classes[flush & straight] = STRAIGHT_FLUSH
    classes[flush & ten_to_ace] = ROYAL_FLUSH
    return classes


def features(hands: np.ndarray) -> np.ndarray:
    """The five ranks, then four indicators of each card's suit."""
    indicators = np.eye(4)[hands[:, ::2] - 1]
    return np.hstack([hands[:, 1::2], indicators.reshape(-1, 20)])
