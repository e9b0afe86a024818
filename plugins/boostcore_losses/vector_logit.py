"""The softmax log loss with vector leaves: one tree a round for all classes."""

from dataclasses import dataclass

from boostcore.plugin import VectorLeaves
from boostcore_losses.robust_logit import RobustLogit


@dataclass(kw_only=True)
class VectorLogit(VectorLeaves, RobustLogit):
    """robust-logit with one tree a round, whose leaves take a full Newton step in all classes."""
