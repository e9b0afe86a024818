"""Save and load models. docs/model-file.md describes the format."""

import os

from boostcore._modelfile.container import ModelFileError
from boostcore._modelfile.file import read, save
from boostcore.model import Model

__all__ = ["ModelFileError", "load", "save"]


def load(path: str | os.PathLike[str]) -> Model:
    """Read a saved model, or raise ModelFileError. It runs no code and imports no plugin."""
    return Model(**vars(read(path)))
