"""Multi-class boosting with exact splits at histogram speed, and losses as plugins."""

import importlib
from typing import TYPE_CHECKING, Any

from boostcore._train import train
from boostcore._training.data import EvalSet
from boostcore._training.metrics import CustomMetric
from boostcore._training.run import Progress
from boostcore._version import __version__
from boostcore.model import Model
from boostcore.plugin._registry import PluginError, available_losses, get_loss

if TYPE_CHECKING:
    from boostcore._trees.stumps import StumpSearcher
    from boostcore.comparison import compare
    from boostcore.storage import load

__all__ = [
    "CustomMetric",
    "EvalSet",
    "Model",
    "PluginError",
    "Progress",
    "StumpSearcher",
    "__version__",
    "available_losses",
    "compare",
    "get_loss",
    "load",
    "train",
]

# Imported on first use, which keeps `import boostcore` quick and the optional dependencies optional.
_LAZY_MODULES = (
    *("comparison", "datasets", "diagnostics", "explanation", "export", "files", "inputs", "inspection"),
    *("limits", "model", "plots", "plugin", "sklearn", "storage", "testing"),
)
_LAZY_NAMES = {"compare": "comparison", "load": "storage", "StumpSearcher": "_trees.stumps"}


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return importlib.import_module(f"boostcore.{name}")
    if name in _LAZY_NAMES:
        return getattr(importlib.import_module(f"boostcore.{_LAZY_NAMES[name]}"), name)
    raise AttributeError(f"module 'boostcore' has no attribute {name!r}")
