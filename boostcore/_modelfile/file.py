"""Write and read a whole model file."""

import os
import warnings

from boostcore._base.atomic import open_atomically
from boostcore._modelfile import container, contents, migration
from boostcore._modelfile.container import ModelFileError
from boostcore._modelfile.parts import Parts


def save(model: Parts, path: str | os.PathLike[str]) -> None:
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


def read(path: str | os.PathLike[str]) -> Parts:
    with open(os.fspath(path), "rb", buffering=0) as file:
        try:
            version, header, arrays = container.unpack(file)
            model = contents.rebuild(header, arrays)
            return migration.from_format_1(model) if version == 1 else model
        except ModelFileError as error:
            raise ModelFileError(f"{path} {error}") from None
        # The last three are how JSON, NumPy and the parameter checks refuse values of the wrong kind.
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise ModelFileError(f"{path} is not a valid model: {error}") from error
