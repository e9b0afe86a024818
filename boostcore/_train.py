"""`train`: from the user's arguments to a run."""

import dataclasses
import inspect
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from boostcore import limits
from boostcore._base.parameters import KEPT_PARAMETERS, Parameters
from boostcore._base.threads import Threads
from boostcore._training.data import TrainingData, prepare
from boostcore._training.run import Callback, Run
from boostcore.model import Model
from boostcore.plugin._definition import check_definition
from boostcore.plugin._loss import Loss
from boostcore.plugin._registry import Origin, resolve_loss


def train(
    X: Any,
    y: Any,
    loss: Any = None,
    *,
    sample_weight: Any = None,
    eval_set: Any = None,
    init_model: Model | None = None,
    callbacks: Iterable[Callback] | None = None,
    **keywords: Any,
) -> Model:
    """Train a boosted model.

    X: An array, a list of rows, a pandas, Polars or Arrow table, or a SciPy sparse matrix.
    y: Labels of any one type, or values for a regression loss.
    sample_weight: A weight for each row. Rows of weight zero are left out.
    eval_set: (X, y) or (X, y, sample_weight), measured each round; or several, in a list or by name in a
        dict. Early stopping follows the first.
    init_model: A model to add `n_estimators` more rounds to. Its loss and parameters become the defaults.
    callbacks: Functions called with a `boostcore.Progress` after each round; True stops training.
    """
    with _leaving_on_interrupt(init_model):
        if loss is not None:
            keywords["loss"] = loss
        if init_model is not None:
            keywords = _inherit(init_model, keywords)
        parameters = Parameters.from_keywords(keywords)
        callbacks = _check_callbacks(callbacks)
        loss, origin = resolve_loss(parameters.loss, parameters.loss_params)
        if init_model is not None:
            _check_same_loss(init_model, loss, origin)
        if parameters.random_state is None:
            parameters = dataclasses.replace(parameters, random_state=secrets.randbits(32))
        is_regression = loss.is_regression if "loss" in keywords else None
        data = prepare(X, y, sample_weight, eval_set, parameters, is_regression, init_model)
        model = train_prepared(data, loss, origin, parameters, init_model, callbacks)
    for where, unseen in data.unseen.items():
        unseen.warn(model.schema.columns, where)
    return model


def train_prepared(
    data: TrainingData,
    loss: Loss,
    origin: Origin,
    parameters: Parameters,
    init_model: Model | None = None,
    callbacks: Sequence[Callback] = (),
) -> Model:
    """`train` on data that is already encoded, which many fits can share."""
    with origin.blame("to start"):
        check_definition(type(loss))
        parameters = _fill_in_defaults(parameters, loss, data)
        n_cells = loss.count_trees_grown(data.n_outputs) * len(data.training.y)
    limits.check_limit("class pairs times rows (use a smaller search)", n_cells, limits.MAX_SCORE_CELLS)
    with Threads(parameters.n_jobs):
        return Run(loss, origin, data, parameters, init_model).finish(callbacks)


@contextmanager
def _leaving_on_interrupt(init_model: Model | None) -> Iterator[None]:
    """Ctrl-C always has a `model`, also before a run has one to give it."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        vars(interrupt).setdefault("model", init_model)
        raise


def _inherit(init_model: Model, keywords: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(init_model, Model):
        raise TypeError(f"init_model must be a boostcore.Model, not {type(init_model).__name__}")
    inherited = {name: init_model.params[name] for name in KEPT_PARAMETERS if name in init_model.params}
    inherited["class_weight"] = init_model.class_weight
    if "loss" not in keywords:
        inherited["loss"] = init_model.get_loss()
    elif isinstance(keywords["loss"], str) and keywords["loss"] == init_model.origin.name:
        keywords = keywords | {"loss": init_model.get_loss()}
    return inherited | keywords


def _check_same_loss(init_model: Model, loss: Loss, origin: Origin) -> None:
    # One class may be registered under several names, and an object does not say which was meant.
    if origin != init_model.origin and type(loss) is not type(init_model.loss_object):
        raise ValueError(f"init_model was trained with {init_model.origin}, not {origin}")
    if loss.link(len(init_model.start)) != init_model.link:
        raise ValueError("loss_params would change the link that init_model was trained with")


def _check_callbacks(callbacks: Any) -> list[Callback]:
    listed = list(callbacks) if isinstance(callbacks, Iterable) else [] if callbacks is None else [callbacks]
    if not all(map(callable, listed)):
        raise TypeError(f"callbacks must be a list of functions, not {callbacks!r}")
    return listed


def _fill_in_defaults(parameters: Parameters, loss: Loss, data: TrainingData) -> Parameters:
    l2 = parameters.l2_regularization
    return dataclasses.replace(
        parameters,
        l2_regularization=float(loss.l2_regularization) if l2 is None else l2,
        learning_rate=parameters.learning_rate or loss.learning_rate,
        max_leaf_nodes=parameters.max_leaf_nodes or loss.max_leaf_nodes,
        min_samples_leaf=parameters.rows_per_leaf(loss.min_samples_leaf, len(data.training.y)),
    )


def _document_parameters() -> None:
    """Show the parameters in help() and in editors' completions, without a second list of them."""
    fields = dataclasses.fields(Parameters)
    signature = inspect.signature(train)
    own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
    own[2] = own[2].replace(default=Parameters.loss)
    shared = [
        inspect.Parameter(f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default) for f in fields[1:]
    ]
    train.__signature__ = signature.replace(parameters=own + shared)  # type: ignore[attr-defined]
    lines = [inspect.getdoc(train) or "", *(f"{f.name}: {f.metadata['help']}" for f in fields)]
    train.__doc__ = "\n".join(lines)


_document_parameters()
