"""Save and load models. docs/model-file.md describes the format."""

import os
import warnings

from boostcore.model import Model
from boostcore.storage import container, contents
from boostcore.storage.atomic import open_atomically
from boostcore.storage.container import ModelFileError

__all__ = ["ModelFileError", "load", "save"]


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a model to a file. A failed save leaves any old file whole."""
    header, arrays = contents.describe(model)
    chunks = container.pack(header, arrays)
    with open_atomically(path) as file:
        file.writelines(chunks)
    if names := contents.unsaved_parameters(header):
        warnings.warn(
            f"the model is saved, but a file cannot hold its loss parameters {names}: "
            "after loading, set them in model.loss_params before the loss is used",
            stacklevel=3,
        )


def load(path: str | os.PathLike[str]) -> Model:
    """Read a saved model, or raise ModelFileError. It runs no code and imports no plugin."""
    with open(os.fspath(path), "rb", buffering=0) as file:
        try:
            return contents.rebuild(*container.unpack(file))
        except ModelFileError as error:
            raise ModelFileError(f"{path} {error}") from None
        # The last three are how JSON, NumPy and the parameter checks refuse values of the wrong kind.
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise ModelFileError(f"{path} is not a valid model: {error}") from error
