"""Decide what is compared: the task, the losses and peers that fit it, and the grid of settings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from boostcore import inputs
from boostcore._base.checks import check_choice
from boostcore._base.parameters import Parameters
from boostcore._training.suiting import suit_rows
from boostcore.comparison._measures import estimates_y
from boostcore.comparison._peers import PEERS, installed_peers
from boostcore.inputs import Rows, Target
from boostcore.inputs._cells import is_text
from boostcore.plugin._loss import REQUIRED, Loss, parameter_defaults
from boostcore.plugin._registry import PluginError, available_losses, class_of, load_loss, resolve_loss


class Setting(NamedTuple):
    """One cell of the grid. None stands for each loss's own value, which may be tuned."""

    max_leaf_nodes: int | None
    learning_rate: float | None

    def __str__(self) -> str:
        rate = "each loss's own rate" if self.learning_rate is None else f"rate {self.learning_rate:g}"
        if self.max_leaf_nodes is None:
            return "each loss's own leaves" + (f", {rate}" if self.learning_rate else " and rate")
        return f"{self.max_leaf_nodes} leaves, {rate}"


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    loss: Any = None  # as given, so that a worker loads a registered loss for itself; None for a peer
    loss_params: dict[str, Any] = field(default_factory=dict)
    task: str | None = None  # None if it did not load
    failure: str | None = None
    n_parameters: int = 0  # of losses that coincide, the one with the fewest is shown
    is_baseline: bool = False


BASELINE = Candidate("(baseline)", is_baseline=True)


def make_grid(max_leaf_nodes: Any, learning_rate: Any, is_tuned: bool) -> list[Setting]:
    default = None if is_tuned else Loss.max_leaf_nodes
    leaves = [n or default for n in grid_values("max_leaf_nodes", max_leaf_nodes)]
    return [Setting(n, rate) for n in leaves for rate in grid_values("learning_rate", learning_rate)]


def grid_values(name: str, given: Any) -> list[Any]:
    values = [getattr(Parameters(**{name: value}), name) for value in _listed(given)]
    if not values:
        raise ValueError(f"{name} is an empty list")
    return list(dict.fromkeys(values))


def choose_candidates(
    y: Any, losses: Any, task: str | None, loss_params: Mapping[str, Any], peers: Any
) -> tuple[list[Candidate], str]:
    """Return the candidates and the task."""
    loaded = [_load(name, loss, loss_params) for name, loss in _name_losses(losses).items()]
    task = stated_task(losses, task) or _guess_task(y)
    fitting = [candidate for candidate in loaded if candidate.task in (None, task)]
    if losses is not None and len(fitting) < len(loaded):
        misfit = next(candidate for candidate in loaded if candidate not in fitting)
        raise ValueError(f"{misfit.name!r} is no loss for {task}")
    for name in loss_params:
        if not any(name in candidate.loss_params for candidate in fitting):
            raise ValueError(f"loss_params has {name!r}, which none of the compared losses takes")
    return fitting + [Candidate(name) for name in _name_peers(peers)], task


def stated_task(losses: Any, task: str | None) -> str | None:
    """The task, if the caller gave it or named only losses for one."""
    if task is not None or losses is None:
        return task and check_choice("task", task, inputs.TASKS)
    tasks = {_load(name, loss, {}).task for name, loss in _name_losses(losses).items()} - {None}
    return tasks.pop() if len(tasks) == 1 else None


def suits(candidate: Candidate, target: Target, rows: Rows) -> bool:
    """Whether a loss that the caller did not name belongs in the comparison. A broken one does."""
    if candidate.loss is None or candidate.failure:
        return True
    loss, origin = resolve_loss(candidate.loss, candidate.loss_params)
    try:
        suit_rows(replace(rows, offset=None), target, loss, origin, None)
    except ValueError as error:
        return isinstance(error, PluginError)
    return not needs_own_measure(candidate, target)


def needs_own_measure(candidate: Candidate, target: Target) -> bool:
    if candidate.loss is None or candidate.failure:
        return False
    return not estimates_y(resolve_loss(candidate.loss, candidate.loss_params)[0], target)


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not is_text(given) else [given]


def _name_losses(losses: Any) -> dict[str, Any]:
    if isinstance(losses, Mapping):
        named = {str(name): loss for name, loss in losses.items()}
    else:
        named = {}
        for loss in available_losses() if losses is None else _listed(losses):
            name = loss if isinstance(loss, str) else _name_of_object(loss)
            if name in named:
                raise ValueError(f"losses has {name!r} twice. To compare variants, name each in a dict")
            named[name] = loss
    if not named:
        raise ValueError("losses is empty")
    return named


def _name_of_object(loss: Any) -> str:
    try:
        return load_loss(loss)[1].name
    except PluginError:  # its row will say why
        return getattr(loss, "__name__", type(loss).__name__)


def _load(name: str, given: Any, loss_params: Mapping[str, Any]) -> Candidate:
    """A loss that is broken gets a failed row. A wrong name or parameter is the caller's error."""
    try:
        loss = load_loss(given)[0]
    except PluginError as error:
        return Candidate(name, given, failure=str(error))
    defaults = parameter_defaults(class_of(loss))
    own = {key: value for key, value in loss_params.items() if key in defaults}
    try:
        loss = resolve_loss(given, {key: own[key] for key in own if defaults[key] is REQUIRED})[0]
    except PluginError as error:
        return Candidate(name, given, own, loss.task, str(error))
    resolve_loss(loss, own)
    return Candidate(name, given, own, loss.task, n_parameters=len(defaults))


def _name_peers(peers: Any) -> list[str]:
    if peers is None or isinstance(peers, (bool, np.bool_)):
        if peers and not installed_peers():
            raise ValueError("no peer is installed: pip install lightgbm xgboost catboost scikit-learn")
        return installed_peers() if peers else []
    return [check_choice("a peer", name, PEERS) for name in dict.fromkeys(_listed(peers))]


def _guess_task(y: Any) -> str:
    if y is None:
        raise ValueError("y is missing: give both X and y, or neither for the Letter data")
    if inputs.count_columns(y) > 1:
        return inputs.guess_task(y)
    kind, n_values = inputs.kind_of_target(y)
    if kind != "unclear":
        return inputs.REGRESSION if kind == "quantity" else inputs.CLASSIFICATION
    raise ValueError(
        f"the target holds {n_values:,} different whole numbers, which may be classes or a quantity. "
        'Give task="classification" or task="regression"'
    )
