"""`train`: from the user's arguments to a run."""

import dataclasses
import inspect
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from boostcore._base.deadline import Deadline
from boostcore._base.parameters import KEPT_PARAMETERS, DefaultLoss, Parameters
from boostcore._base.threads import Threads
from boostcore._training.data import EvalSet, TrainingData, prepare
from boostcore._training.progress import ProgressBar
from boostcore._training.run import Callback, Run
from boostcore._training.suiting import suit_data
from boostcore._tuning.task import Task
from boostcore._tuning.thorough import tune_thoroughly
from boostcore._tuning.tune import tune
from boostcore.inputs import CLASSIFICATION, guess_task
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
    offset: Any = None,
    groups: Any = None,
    eval_set: Any = None,
    init_model: Model | None = None,
    callbacks: Iterable[Callback] | None = None,
    **keywords: Any,
) -> Model:
    """Train a boosted model. Unless `n_estimators` is given, it tunes the settings that are not.

    X: An array, a list of rows, a pandas, Polars or Arrow table, or a SciPy sparse matrix.
    y: Classes of any one type; or, in one column or several, values or labels of 0 and 1.
    sample_weight: A weight for each row. Rows of weight zero are left out.
    offset: A known part of each row's score, such as the log of its exposure. For two classes it is in
        log-odds, and for more it has a column for each.
    groups: Each row's group, such as its query or patient. Held-out rows never share one with training rows.
    eval_set: (X, y), (X, y, sample_weight) or a `boostcore.EvalSet`, measured each round; or several, in a
        list or by name in a dict. Early stopping follows the first.
    init_model: A model to add `n_estimators` more rounds to. Its loss and parameters become the defaults.
    callbacks: Functions called with a `boostcore.Progress` after each round; True stops training.
    """
    with _leaving_on_interrupt(init_model):
        if loss is not None:
            keywords["loss"] = loss
        if init_model is not None:
            keywords = _inherit(init_model, keywords)
        parameters = Parameters.from_keywords(keywords)
        deadline, callbacks = Deadline.after(parameters.time_limit), _check_callbacks(callbacks)
        is_named = parameters.loss is not None
        chosen = parameters.loss if is_named else parameters.default_loss(guess_task(y))
        loss, origin = resolve_loss(chosen, parameters.loss_params)
        if init_model is not None:
            _check_same_loss(init_model, loss, origin)
        if isinstance(chosen, DefaultLoss):
            parameters = dataclasses.replace(parameters, loss=chosen)
        if parameters.random_state is None:
            parameters = dataclasses.replace(parameters, random_state=secrets.randbits(32))
        task = loss.task if is_named or loss.task != CLASSIFICATION else None
        data = prepare(EvalSet(X, y, sample_weight, offset, groups), eval_set, parameters, task, init_model)
        model = train_prepared(data, loss, origin, parameters, init_model, callbacks, deadline)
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
    deadline: Deadline | None = None,
) -> Model:
    """`train` on data that is already encoded, which many fits can share."""
    deadline = deadline or Deadline.after(parameters.time_limit)
    with origin.blame("to start"):
        check_definition(type(loss))
    data = suit_data(data, loss, origin)
    with Threads(parameters.n_jobs), closing(ProgressBar(parameters.verbose)) as bar:
        if parameters.is_tuned(loss.tuning):
            tuner = tune_thoroughly if parameters.tuning == "thorough" else tune
            return tuner(Task(loss, origin, data, parameters, deadline), callbacks, bar)
        return Run(loss, origin, data, parameters, init_model, deadline=deadline).finish(callbacks, bar)


@contextmanager
def _leaving_on_interrupt(init_model: Model | None) -> Iterator[None]:
    """Ctrl-C always has a `model`, also before a run has one to give it."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        vars(interrupt).setdefault("model", init_model)
        interrupt.add_note("The model so far is this exception's `model`: sys.last_value.model")
        raise


def _inherit(init_model: Model, keywords: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(init_model, Model):
        raise TypeError(f"init_model must be a boostcore.Model, not {type(init_model).__name__}")
    if keywords.get("tuning") not in (None, "off"):
        raise ValueError(
            "tuning cannot continue init_model, whose settings are already chosen. Leave one of them out"
        )
    inherited = {name: init_model.params[name] for name in KEPT_PARAMETERS if name in init_model.params}
    inherited["class_weight"] = init_model.class_weight
    if keywords.get("loss") is None:
        keywords = {name: value for name, value in keywords.items() if name != "loss"}
        inherited["loss"] = init_model.get_loss()
    elif isinstance(keywords["loss"], str) and keywords["loss"] == init_model.origin.name:
        keywords = keywords | {"loss": init_model.get_loss()}
    return inherited | keywords | {"tuning": "off"}


def _check_same_loss(init_model: Model, loss: Loss, origin: Origin) -> None:
    # One class may be registered under several names, and an object does not say which was meant.
    if origin != init_model.origin and type(loss) is not type(init_model.loss_object):
        raise ValueError(f"init_model was trained with {init_model.origin}, not {origin}")
    n_outputs = loss.count_outputs(init_model.target.width)
    if n_outputs != len(init_model.start) or loss.link(n_outputs) != init_model.link:
        raise ValueError("loss_params would change the link or the outputs that init_model was trained with")


def _check_callbacks(callbacks: Any) -> list[Callback]:
    listed = list(callbacks) if isinstance(callbacks, Iterable) else [] if callbacks is None else [callbacks]
    if not all(map(callable, listed)):
        raise TypeError(f"callbacks must be a list of functions, not {callbacks!r}")
    return listed


def _document_parameters() -> None:
    """Show the parameters in help() and in editors' completions, without a second list of them."""
    fields = dataclasses.fields(Parameters)
    signature = inspect.signature(train)
    own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
    shared = [
        inspect.Parameter(f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default) for f in fields[1:]
    ]
    train.__signature__ = signature.replace(parameters=own + shared)  # type: ignore[attr-defined]
    lines = [inspect.getdoc(train) or "", *(f"{f.name}: {f.metadata['help']}" for f in fields)]
    train.__doc__ = "\n".join(lines)


_document_parameters()
