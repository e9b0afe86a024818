"""The adaptive-base-class forms of MART and robust logit (Li 2009, 2010)."""

from dataclasses import dataclass

from boostcore.plugin import BaseClassSearch
from boostcore_losses.mart import Mart
from boostcore_losses.robust_logit import RobustLogit


@dataclass(kw_only=True)
class AbcMart(BaseClassSearch, Mart):
    """mart against a base class that is chosen each round."""


@dataclass(kw_only=True)
class AbcLogit(BaseClassSearch, RobustLogit):
    """robust-logit against a base class that is chosen each round."""
