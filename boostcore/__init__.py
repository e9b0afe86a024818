"""Multi-class boosting with exact splits at histogram speed, and losses as plugins."""

import importlib
from typing import TYPE_CHECKING, Any

from boostcore._version import __version__
from boostcore.model import Model
from boostcore.registry import PluginError, available_losses, get_loss
from boostcore.training.run import Progress
from boostcore.training.train import train

if TYPE_CHECKING:
    from boostcore.comparison import compare
    from boostcore.storage import load
    from boostcore.stumps import StumpSearcher

__all__ = [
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
_LAZY_MODULES = ("datasets", "diagnostics", "export", "plots", "sklearn", "testing")
_LAZY_NAMES = {"compare": "comparison", "load": "storage", "StumpSearcher": "stumps"}


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return importlib.import_module(f"boostcore.{name}")
    if name in _LAZY_NAMES:
        return getattr(importlib.import_module(f"boostcore.{_LAZY_NAMES[name]}"), name)
    raise AttributeError(f"module 'boostcore' has no attribute {name!r}")
