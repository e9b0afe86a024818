"""MART (Friedman 2001): robust logit's leaves, on trees that fit the gradient by plain least squares."""

from boostcore_losses.robust_logit import RobustLogit


class Mart(RobustLogit):
    """Newton steps on the softmax log loss; splits by G^2/n."""

    split_by = "rows"
