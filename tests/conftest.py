import numpy as np
import pytest

import boostcore
from boostcore._tuning import settings

LOSSES = boostcore.available_losses()
CLASSIFICATION_LOSSES = [name for name in LOSSES if not boostcore.get_loss(name).is_regression]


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
