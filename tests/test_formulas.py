"""`Fit.compute` gives NumPy's results, and says what a formula may not do."""

import numpy as np
import pytest

from boostcore._base.threads import Threads
from boostcore.inputs import REGRESSION, Rows, Target
from boostcore.plugin import Fit, RegressionLoss, exp, log


def make_fit(n_rows, n_outputs=1):
    return Fit(RegressionLoss(), Rows(None, np.zeros(n_rows)), Target(REGRESSION, n_outputs))


def everything(a, b, scale, exp=np.exp, log=np.log):
    held = np.minimum(np.maximum(a, b), scale)
    return held, np.minimum(a, b), np.sign(a) * -b, abs(a - 2) / (1 + b), exp(a * scale), log(b), a, 3


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("n_rows", [1, 127, 2049, 50_001])
def test_results_have_numpys_bits(n_rows, n_threads):
    rng = np.random.default_rng(n_rows)
    a, b = rng.normal(size=(2, 2, n_rows))
    for array in (a, b):
        odd = rng.random(array.shape) < 0.2
        array[odd] = rng.choice([0, np.nan, np.inf, -np.inf, 1e308], odd.sum())
    with Threads(n_threads):
        found = make_fit(n_rows, 2).compute(everything, a, b, scale=0.5)
    with np.errstate(all="ignore"):
        expected = everything(a, b, 0.5, exp, log)
    for result, wanted in zip(found, expected, strict=True):
        np.testing.assert_array_equal(result, np.broadcast_to(wanted, a.shape))


def test_other_numbers_give_other_results_and_other_formulas_keep_theirs():
    fit, values = make_fit(3), [1, 2, 3]

    def scaled(values, by):
        return values * by

    (negated,) = fit.compute(np.negative, values)
    assert [fit.compute(scaled, values, by=by)[0].tolist() for by in (2, 3)] == [[[2, 4, 6]], [[3, 6, 9]]]
    assert negated.tolist() == [[-1, -2, -3]]


def add_in_place(values):
    values += 1
    return values


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (np.sin, "not this use of sin"),
        (add_in_place, "none in place"),
        (exp, "may use only numbers, its arguments and NumPy's add"),
        (lambda values: values + np.ones(3), "not a ndarray from elsewhere"),
        (lambda values: 1 if values else 0, "cannot branch"),
        (lambda values: sum([values] * 70), "at most 64 terms"),
    ],
)
def test_what_cannot_be_compiled_is_refused(formula, message):
    with pytest.raises(ValueError, match=message):
        make_fit(3).compute(formula, np.ones(3))


def test_arrays_are_broadcast_to_the_scores_shape():
    fit = make_fit(3, 2)
    assert fit.compute(np.add, [1, 2, 3], [[10], [20]])[0].tolist() == [[11, 12, 13], [21, 22, 23]]
    with pytest.raises(ValueError, match="broadcast"):
        fit.compute(np.negative, np.ones((3, 2)))
