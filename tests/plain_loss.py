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
