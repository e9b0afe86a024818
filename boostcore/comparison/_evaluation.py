"""Train one candidate on one split, and keep only what the comparison needs. This is what a worker runs."""

import dataclasses
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from boostcore import diagnostics
from boostcore._base.numerics import Floats
from boostcore._base.parameters import TUNED_PARAMETERS, Parameters
from boostcore._base.signals import is_from_signal_handler
from boostcore._train import train_prepared
from boostcore.comparison._candidates import Candidate
from boostcore.comparison._measures import Measure, Stage
from boostcore.comparison._peer_models import PeerModel, import_peer
from boostcore.comparison._splits import Split
from boostcore.inputs import REGRESSION, Matrix, Rows, Schema, Target
from boostcore.inputs._columns import Columns
from boostcore.model import Model
from boostcore.plugin._loss import has_state
from boostcore.plugin._registry import PluginError, resolve_loss

CURVE_POINTS = 30
_CURVE_STEP = 1.2  # from one recorded round to the next, where the rounds are not given
MARGIN_SHARES = np.linspace(0, 1, 501)


class Fitted(Protocol):
    """What our models and the peers' have in common."""

    @property
    def n_rounds(self) -> int: ...
    @property
    def n_trees(self) -> int: ...
    def outputs_at(self, matrix: Matrix, stops: Iterable[int], offset: Floats | None) -> Iterator[Stage]: ...


class Curves(NamedTuple):
    """For classes, the error rate and the log loss; for regression, both are the RMSE."""

    rounds: np.ndarray
    test_error: Floats
    train_loss: Floats


@dataclass(frozen=True)
class Evaluation:
    mistakes: np.ndarray  # by test row, as `Measure` gives them
    mean_loss: float  # the log loss, or the absolute error
    settings: dict[str, Any]  # the learning rate, the leaves and, for a loss, the rest that tuning may choose
    n_rounds: int
    n_trees: int
    train_seconds: float
    predict_seconds: float
    note: str | None
    curves: Curves | None = None
    margins: Floats | None = None  # quantiles at MARGIN_SHARES


def evaluate(
    candidate: Candidate, split: Split, parameters: Parameters, yardstick: Candidate | None, curves: bool
) -> Evaluation | str:
    """Return the measures, or why the candidate failed."""
    try:
        return candidate.failure or _evaluate(candidate, split, parameters, yardstick, curves)
    except Exception as error:
        if is_from_signal_handler(error):
            raise
        return str(error) if type(error) in (PluginError, ValueError) else f"{type(error).__name__}: {error}"


def _evaluate(
    candidate: Candidate, split: Split, parameters: Parameters, yardstick: Candidate | None, curves: bool
) -> Evaluation:
    if candidate.loss is None and parameters.is_tuned():  # the peer keeps its library's defaults
        split = split.whole or split
        parameters = Parameters(
            tuning="quick", random_state=parameters.random_state, n_jobs=parameters.n_jobs
        )
    model, settings, note, train_seconds = _train(candidate, split, parameters)
    measure, test = _choose_measure(model, split, yardstick), split.test
    started = time.perf_counter()
    [stage] = model.outputs_at(test.X, [model.n_rounds], test.offset)
    predict_seconds = time.perf_counter() - started
    mistakes = measure.mistakes(stage, test)
    mean_loss = float(np.average(measure.losses(stage, test), weights=test.weights))
    if not (np.isfinite(mean_loss) and np.isfinite(mistakes).all()):
        raise PluginError("its predictions or their errors are not finite")
    evaluation = Evaluation(
        mistakes, mean_loss, settings, model.n_rounds, model.n_trees, train_seconds, predict_seconds, note
    )
    if not curves:
        return evaluation
    traced = _trace(model, split, measure, parameters)
    return dataclasses.replace(evaluation, curves=traced, margins=_margin_quantiles(model, test))


def _choose_measure(model: Fitted, split: Split, yardstick: Candidate | None) -> Measure:
    target = split.data.target
    if yardstick is None:
        return Measure(target)
    loss, origin = resolve_loss(yardstick.loss, yardstick.loss_params)
    if has_state(loss):  # which only a model of that loss has
        if not isinstance(model, Model) or model.origin != origin:
            raise ValueError(f"it cannot be measured by {origin}, which learns a state of its own")
        loss = model.get_loss()
    return Measure(dataclasses.replace(target, n_outputs=loss.count_outputs(target.width)), loss)


def _train(
    candidate: Candidate, split: Split, parameters: Parameters
) -> tuple[Fitted, dict[str, Any], str | None, float]:
    """The model, its settings, a note for the reader, and the seconds spent apart from imports."""
    if candidate.loss is None:
        import_peer(candidate.name)
        started = time.perf_counter()
        peer = PeerModel(candidate.name, split.data, parameters)
        return peer, peer.settings(), peer.note, time.perf_counter() - started
    loss, origin = resolve_loss(candidate.loss, candidate.loss_params)
    started = time.perf_counter()
    model = train_prepared(split.data, loss, origin, parameters)
    seconds = time.perf_counter() - started
    return model, {name: model.params[name] for name in TUNED_PARAMETERS}, _note(model, parameters), seconds


def _note(model: Model, parameters: Parameters) -> str | None:
    if model.tuning and not model.tuning.trials:
        return "had too few rows to tune on, and kept its fixed defaults"
    chosen = model.tuning.chosen if model.tuning else {}
    is_short = model.n_rounds < (parameters.n_estimators or chosen["n_estimators"])
    return f"has {model.n_rounds:,} rounds: {model.stop_reason}" if is_short else None


def _trace(model: Fitted, split: Split, measure: Measure, parameters: Parameters) -> Curves:
    """Mean mistakes and losses, still squared for regression. A model that stopped early stays level."""
    if parameters.n_estimators:
        spaced = (
            np.linspace(1, np.sqrt(parameters.n_estimators), CURVE_POINTS) ** 2
        )  # denser where curves bend
    else:  # folds of any lengths share these rounds until each ends
        last = max(model.n_rounds, 1)
        spaced = np.append(_CURVE_STEP ** np.arange(np.log(last) / np.log(_CURVE_STEP)), last)
    rounds = np.unique(np.rint(spaced).astype(int))
    stops, stop_of_round = np.unique(np.minimum(rounds, model.n_rounds), return_inverse=True)

    def follow(rows: Rows, by_row: Callable[[Stage, Rows], np.ndarray]) -> Floats:
        stages = model.outputs_at(rows.X, stops.tolist(), rows.offset)
        means = [np.average(by_row(stage, rows), weights=rows.weights) for stage in stages]
        return np.array(means)[stop_of_round]

    train_measure = measure.mistakes if measure.target.task == REGRESSION else measure.losses
    return Curves(rounds, follow(split.test, measure.mistakes), follow(split.data.training, train_measure))


def _margin_quantiles(model: Fitted, rows: Rows) -> Floats | None:
    if not isinstance(model, Model) or not model.target.has_class_scores:
        return None
    # The rows are encoded already, so the model must take plain numbers and class numbers.
    plain = Schema(Columns(model.n_features_in_))
    model = dataclasses.replace(model, schema=plain, target=Target.plain(np.arange(len(model.start))))
    margins = diagnostics.margins(
        model, rows.X, rows.y, offset=None if rows.offset is None else rows.offset.T
    )
    return np.quantile(margins, MARGIN_SHARES, method="inverted_cdf", weights=rows.weights)
