import numpy as np
import pytest

import boostcore
from boostcore._tuning import settings

EVERY_LOSS = boostcore.available_losses()
CLASSIFICATION_LOSSES = [name for name in EVERY_LOSS if boostcore.get_loss(name).task == "classification"]
# Those that take class numbers as their y. The others need `suited`.
LOSSES = [name for name in EVERY_LOSS if name not in ("gamma", "multilabel")]


def suited(loss, y):
    """Class numbers as a y that the loss takes."""
    y = np.asarray(y)
    return y + 1 if loss == "gamma" else np.column_stack([y % 2, y > 0]) if loss == "multilabel" else y


@pytest.fixture(params=EVERY_LOSS)
def every_loss(request):
    return request.param


@pytest.fixture(params=LOSSES)
def any_loss(request):
    return request.param


@pytest.fixture(params=CLASSIFICATION_LOSSES)
def classification_loss(request):
    return request.param


@pytest.fixture
def brief_tuning(monkeypatch):
    """Tuning takes all its usual steps, with a twentieth of the rounds."""
    monkeypatch.setattr(settings, "_MOST_ROUNDS", 60)
    monkeypatch.setattr(settings, "_FEWEST_ROUNDS", 60)


@pytest.fixture
def three_classes():
    """A small noisy problem. The labels also serve as a regression target."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 5))
    return X, (2 * X @ rng.normal(size=(5, 3)) + rng.gumbel(size=(400, 3))).argmax(axis=1)


@pytest.fixture
def saved_bytes(tmp_path):
    def save(model):
        model.save(tmp_path / "model")
        return (tmp_path / "model").read_bytes()

    return save
