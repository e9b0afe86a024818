"""A correct loss in plain NumPy, for tests to break."""

import numpy as np

from boostcore.plugin import Loss, cross_entropy, softmax


class Plain(Loss):
    def loss(self, y, scores):
        return cross_entropy(y, scores)

    def derivatives(self, y, scores):
        p = softmax(scores)
        return p - np.eye(len(p))[:, y], p * (1 - p), p


def variant(base=Plain, /, **members):
    return type("Variant", (base,), members)


def with_derivatives(change, **members):
    """Plain, with change(gradient, hessian, coupling) as its derivatives."""
    return variant(derivatives=lambda self, y, scores: change(*Plain().derivatives(y, scores)), **members)


def log_loss(model, X, y):
    return -np.log(model.predict_proba(X)[np.arange(len(y)), y]).mean()


class OwnLink(Loss):
    def loss(self, y, scores):
        return cross_entropy(y, 2 * scores)

    def derivatives(self, y, scores):
        p = softmax(2 * scores)
        return 2 * (p - (np.arange(len(p))[:, None] == y)), 4 * p * (1 - p)

    def probabilities(self, scores):
        return softmax(2 * scores)
