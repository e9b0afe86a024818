"""Data that ships with the package."""

from importlib.resources import files

import numpy as np


def load_letter() -> tuple[np.ndarray, np.ndarray]:
    """UCI Letter Recognition: X of 20,000 rows and 16 features, and y with the letters "A" to "Z".

    By David J. Slate (1991), under CC BY 4.0; see LETTER.md beside this file. The customary split trains on
    the first 15,000 rows.
    """
    with (files(__name__) / "letter.npz").open("rb") as file, np.load(file) as archive:
        return archive["X"].astype(np.float64), np.array(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"))[archive["y"]]
