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
from boostcore._training.run import OUT_OF_TIME
from boostcore._training.suiting import suit_rows
from boostcore.comparison._baseline import Baseline
from boostcore.comparison._candidates import Candidate
from boostcore.comparison._criterion import Criterion
from boostcore.comparison._measures import Measure, Stage
from boostcore.comparison._peer_models import PeerModel, import_peer
from boostcore.comparison._splits import Split
from boostcore.inputs import REGRESSION, Matrix, Rows, Schema, Target
from boostcore.inputs._columns import Columns
from boostcore.model import Model
from boostcore.plugin._loss import has_state
from boostcore.plugin._registry import PluginError, load_loss, resolve_loss

CURVE_POINTS = 30
_CURVE_STEP = 1.2  # from one recorded round to the next, where the rounds are not given
MARGIN_SHARES = np.linspace(0, 1, 501)
_KEPT_BY_DEFAULT_PEERS = ("random_state", "n_jobs", "monotonic_cst", "interaction_cst")


class Fitted(Protocol):
    """What our models and the peers' have in common."""

    @property
    def n_rounds(self) -> int: ...
    @property
    def n_trees(self) -> int: ...
    def outputs_at(self, matrix: Matrix, stops: Iterable[int], offset: Floats | None) -> Iterator[Stage]: ...


class Curves(NamedTuple):
    """For classes, the error rate and the log loss; for regression, all are the RMSE."""

    rounds: np.ndarray
    test_error: Floats
    train_loss: Floats
    test_loss: Floats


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
    auc: float | None
    recall_parts: Floats | None  # as `Measure` gives them
    metric: float | None  # the criterion, unless it is one of the means above
    terms: np.ndarray | None  # what the paired test takes, unless that is `mistakes`
    curves: Curves | None
    margins: Floats | None  # quantiles at MARGIN_SHARES


class Judging(NamedTuple):
    """How every candidate is measured."""

    yardstick: Candidate | None
    criterion: Criterion
    curves: bool


def evaluate(
    candidate: Candidate, split: Split, parameters: Parameters, judging: Judging
) -> Evaluation | str:
    """Return the measures, or why the candidate failed."""
    try:
        return candidate.failure or _evaluate(candidate, split, parameters, judging)
    except Exception as error:
        if is_from_signal_handler(error):
            raise
        return str(error) if type(error) in (PluginError, ValueError) else f"{type(error).__name__}: {error}"


def _evaluate(candidate: Candidate, split: Split, parameters: Parameters, judging: Judging) -> Evaluation:
    if candidate.loss is None and parameters.is_tuned():  # the peer keeps its library's defaults
        split = split.whole or split
        kept = {name: getattr(parameters, name) for name in _KEPT_BY_DEFAULT_PEERS}
        parameters = Parameters(tuning="quick", **kept)
    measure, split = _choose_measure(split, judging.yardstick)
    criterion, test = judging.criterion, split.test
    if criterion.metric in ("auc", "average_precision") and not np.ptp(test.y, axis=-1).any():
        raise ValueError(f"{criterion.label} needs two classes among each split's test rows: test on more")
    if candidate.is_baseline:
        model: Fitted = Baseline(split.untested, measure, takes_median=criterion.column == "mae")
        settings, note, train_seconds = {"learning_rate": 0, "max_leaf_nodes": 1}, None, 0.0
    else:
        model, settings, note, train_seconds = _train(candidate, split, parameters)
    measure = _bind_yardstick(measure, model, judging.yardstick)
    started = time.perf_counter()
    [stage] = model.outputs_at(test.X, [model.n_rounds], test.offset)
    predict_seconds = time.perf_counter() - started
    mistakes, losses = measure.mistakes(stage, test), measure.losses(stage, test)
    mean_loss = float(np.average(losses, weights=test.weights))
    if not (np.isfinite(mean_loss) and np.isfinite(mistakes).all()):
        raise PluginError("its predictions or their errors are not finite")
    metric, terms = None, losses if criterion.column in ("log_loss", "mae") else None
    if criterion.metric is not None:
        metric, terms = criterion.jackknife(stage, test, measure.target, parameters.random_state)
    has_curves = judging.curves and not candidate.is_baseline
    return Evaluation(
        *(mistakes, mean_loss, settings, model.n_rounds, model.n_trees, train_seconds, predict_seconds, note),
        auc=measure.auc(stage, test),
        recall_parts=measure.recall_parts(stage, test),
        metric=metric,
        terms=terms,
        curves=_trace(model, split, measure, parameters) if has_curves else None,
        margins=_margin_quantiles(model, test) if has_curves else None,
    )


def _choose_measure(split: Split, yardstick: Candidate | None) -> tuple[Measure, Split]:
    """A yardstick must accept the rows that it measures, as it does those that it trains on."""
    if yardstick is None:
        return Measure(split.data.target), split
    loss, origin = resolve_loss(yardstick.loss, yardstick.loss_params)
    target = dataclasses.replace(split.data.target, n_outputs=loss.count_outputs(split.data.target.width))
    untested = suit_rows(split.untested, target, loss, origin, None)
    suit_rows(split.test, target, loss, origin, split.test_name)
    return Measure(target, loss), dataclasses.replace(split, untested=untested)


def _bind_yardstick(measure: Measure, model: Fitted, yardstick: Candidate | None) -> Measure:
    """Give the yardstick the model's state, and refuse scores that mean something else to it."""
    if not (yardstick and (loss := measure.yardstick)):
        return measure
    origin = load_loss(yardstick.loss)[1]
    if has_state(loss):
        if not isinstance(model, Model) or model.origin != origin:  # only a model of that loss has the state
            raise ValueError(f"it cannot be measured by {origin}, which learns a state of its own")
        return dataclasses.replace(measure, yardstick=model.get_loss())
    n_scores = measure.target.n_outputs
    is_measured = isinstance(model, Model) and len(model.start) == n_scores  # the measure refuses others
    if is_measured and loss.depends_on == "row" and getattr(model, "link", None) != loss.link(n_scores):
        raise ValueError(f"it cannot be measured by {origin}, whose scores go through another link")
    return measure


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
    tested = dataclasses.replace(split.test, offset=None)
    suit_rows(tested, split.data.target, loss, origin, split.test_name)
    started = time.perf_counter()
    model = train_prepared(split.data, loss, origin, parameters)
    seconds = time.perf_counter() - started
    shown = model.tuning.members[0] if model.tuning and model.tuning.members else model.params
    return model, {name: shown[name] for name in TUNED_PARAMETERS}, _note(model, parameters), seconds


def _note(model: Model, parameters: Parameters) -> str | None:
    if model.tuning and not model.tuning.trials:
        return "had too few rows to tune on, and kept its fixed defaults"
    if model.tuning and model.tuning.members and model.stop_reason != OUT_OF_TIME:
        return "is an average of several models, and the settings shown are those of the heaviest"
    chosen = model.tuning.chosen if model.tuning else {}
    wanted = parameters.n_estimators or chosen.get("n_estimators", 0)
    is_short = model.n_rounds < wanted or model.stop_reason == OUT_OF_TIME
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

    def follow(rows: Rows, *measures: Callable[[Stage, Rows], np.ndarray]) -> Floats:
        stages = model.outputs_at(rows.X, stops.tolist(), rows.offset)
        means = [[np.average(m(stage, rows), weights=rows.weights) for m in measures] for stage in stages]
        return np.array(means)[stop_of_round].T

    losses = measure.mistakes if measure.target.task == REGRESSION else measure.losses
    test_error, test_loss = follow(split.test, measure.mistakes, losses)
    return Curves(rounds, test_error, follow(split.data.training, losses)[0], test_loss)


def _margin_quantiles(model: Fitted, rows: Rows) -> Floats | None:
    if not isinstance(model, Model) or not model.target.has_class_scores:
        return None
    # The rows are encoded already, so the model must take plain numbers and class numbers.
    X, plain = model.schema.derived.append_to(rows.X), Schema(Columns(model.schema.n_split_features))
    model = dataclasses.replace(model, schema=plain, target=Target.plain(np.arange(len(model.start))))
    margins = diagnostics.margins(model, X, rows.y, offset=None if rows.offset is None else rows.offset.T)
    return np.quantile(margins, MARGIN_SHARES, method="inverted_cdf", weights=rows.weights)
