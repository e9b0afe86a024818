"""scikit-learn estimators, thin over `boostcore.train`."""

import copy
import dataclasses
import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Self

import numpy as np

from boostcore._base.numerics import Floats
from boostcore._base.parameters import REGRESSION_LOSS, Parameters
from boostcore._train import train
from boostcore._training.run import Callback
from boostcore.explanation import Explanation
from boostcore.inputs import CLASSIFICATION, MULTILABEL, REGRESSION, are_records, count_columns
from boostcore.inputs._rows import as_narwhals
from boostcore.inputs._series import declared_order
from boostcore.model import Model
from boostcore.plugin._loss import Loss, MultiLabelLoss
from boostcore.plugin._registry import load_loss, resolve_loss

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_regressor
    from sklearn.exceptions import DataConversionWarning
    from sklearn.metrics import accuracy_score, r2_score
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        'boostcore.sklearn needs scikit-learn 1.7 or later: pip install "boostcore[sklearn]"'
    ) from error

__all__ = ["BoostClassifier", "BoostRegressor"]

_LOSS_PREFIX = "loss_params__"


class _Booster(BaseEstimator):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        """Takes the parameters that `_add_parameters` lists in each subclass's signature."""

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. `loss_params__name` sets one entry of `loss_params`, and keeps the others."""
        entries = {
            name.removeprefix(_LOSS_PREFIX): params.pop(name)
            for name in list(params)
            if name.startswith(_LOSS_PREFIX)
        }
        for name in params:
            if name.startswith("loss__"):
                right = _LOSS_PREFIX + name.removeprefix("loss__")
                raise ValueError(f"there is no parameter {name!r}: use {right!r}")
        if entries:
            known = Parameters(loss_params=params.get("loss_params", self.loss_params)).loss_params
            params["loss_params"] = {**(known or {}), **entries}  # a new dict, as others may hold the old one
        return super().set_params(**params)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        eval_set: Any = None,
        init_model: "Model | _Booster | None" = None,
        callbacks: Iterable[Callback] | None = None,
    ) -> Self:
        """Train as `boostcore.train` does. `init_model` may also be a fitted estimator.

        `X_val`, `y_val` and `sample_weight_val` are one `eval_set`, in a form that a Pipeline can transform.
        """
        if not (X_val is None and y_val is None and sample_weight_val is None):
            if X_val is None or y_val is None:
                raise ValueError("validation rows need both X_val and y_val")
            if eval_set is not None:
                raise ValueError("give either X_val and y_val or eval_set, not both")
            eval_set = X_val, y_val, sample_weight_val
        if isinstance(init_model, _Booster):
            init_model = init_model._fitted_model()
        self._check_training_input(X, y, init_model)
        if not is_regressor(self):
            _check_class_order(declared_order(y), offset, getattr(self, "monotonic_cst", None))
        self.model_ = train(
            X,
            y,
            sample_weight=sample_weight,
            offset=offset,
            groups=groups,
            eval_set=eval_set,
            init_model=init_model,
            callbacks=callbacks,
            **self._training_parameters(y, init_model),
        )
        validate_data(self, X, skip_check_array=True)
        self.n_features_in_ = self.model_.n_features_in_
        if are_records(X):
            self.feature_names_in_ = np.array(self.model_.schema.names, object)
        is_typed = self.model_.target.task == MULTILABEL and isinstance(getattr(y, "dtype", None), np.dtype)
        self._label_dtype = y.dtype if is_typed else None
        return self

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The most probable classes, 0 or 1 for each label, or for regression the values."""
        return self._as_y(self._ask(Model.predict, X, offset))

    def staged_predict(self, X: Any, offset: Any = None) -> Iterator[np.ndarray]:
        """`predict` after each round."""
        return map(self._as_y, self._ask(Model.staged_predict, X, offset))

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The accuracy, or for regression R², of `predict`."""
        metric = r2_score if is_regressor(self) else accuracy_score
        predictions = self.predict(X, offset)
        if count_columns(predictions) != self.model_.target.n_columns:
            raise ValueError(
                f"score cannot measure {self.model_.origin}, which does not give one prediction for each "
                "target. In a search or a cross-validation, give a scorer of your own as `scoring`"
            )
        return metric(y, predictions, sample_weight=sample_weight)

    def explain(self, X: Any, offset: Any = None) -> Explanation:
        """SHAP values, as from `Model.explain`."""
        return self._ask(Model.explain, X, offset)

    def apply(self, X: Any) -> np.ndarray:
        """Each row's leaf in each tree, of shape (rows, trees)."""
        return self._fitted_model().apply(self._by_position(X))

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the gain of all splits. That of a derived feature goes to its columns."""
        return self._fitted_model().feature_importances_

    @property
    def n_iter_(self) -> int:
        """The rounds that the model kept."""
        return self._fitted_model().n_rounds

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.multi_output = self._traits().n_targets != 1
        return tags

    def _traits(self) -> type[Loss] | Loss:
        """Tags must not fail, so a loss that does is left for `fit` to report."""
        with suppress(ValueError, TypeError):
            return MultiLabelLoss if self.loss is None else load_loss(self.loss)[0]
        return Loss

    def _as_y(self, predictions: np.ndarray) -> np.ndarray:
        dtype = getattr(self, "_label_dtype", None)
        return predictions if dtype is None else predictions.astype(dtype)

    def _training_parameters(self, y: Any, init_model: Model | None) -> dict[str, Any]:
        # Not get_params, which in a user's subclass may hold others.
        names = (field.name for field in dataclasses.fields(Parameters))
        keywords = {name: getattr(self, name) for name in names if hasattr(self, name)}
        if isinstance(self.random_state, np.random.RandomState):
            keywords["random_state"] = int(self.random_state.randint(2**31 - 1))
        parameters = Parameters(**keywords)
        if parameters.loss is None and isinstance(init_model, Model):
            keywords["loss"] = init_model.get_loss()
        elif parameters.loss is None:  # named, since the estimator's class says what y is
            task = CLASSIFICATION if count_columns(y) == 1 else MULTILABEL
            keywords["loss"] = parameters.default_loss(REGRESSION if is_regressor(self) else task)
        loss, origin = resolve_loss(keywords["loss"], parameters.loss_params)
        if loss.is_regression != is_regressor(self):
            other = "Regressor" if loss.is_regression else "Classifier"
            raise ValueError(f"{origin} is for {loss.task}: use Boost{other}, not {type(self).__name__}")
        return keywords

    def _check_training_input(self, X: Any, y: Any, init_model: Model | None) -> None:
        probe = copy.copy(self)  # so that a failed fit leaves the estimator as it was
        validate_data(probe, X, y, skip_check_array=True)
        names = getattr(probe, "feature_names_in_", None)
        known = init_model.schema.names if isinstance(init_model, Model) else None
        if names is not None and known not in (None, tuple(names)):
            raise ValueError("X must have the columns that init_model was trained on, in the same order")
        if getattr(y, "shape", ())[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected"
            warnings.warn(message, DataConversionWarning, stacklevel=3)

    def _fitted_model(self) -> Model:
        if not hasattr(self, "model_"):  # the check itself takes longer than a row's prediction
            check_is_fitted(self, "model_")
        self.model_.n_jobs = self.n_jobs  # set_params may have changed it
        return self.model_

    def _ask(self, method: Callable[..., Any], X: Any, offset: Any) -> Any:
        model = self._fitted_model()
        if offset is not None and model.classes_ is not None:
            _check_class_order(model.classes_.tolist(), offset)
        return method(model, self._by_position(X), offset=offset)

    def _by_position(self, X: Any) -> Any:
        """Apply scikit-learn's rule: names that are text must match in order, and any others are ignored."""
        if self._is_as_in_training(X) or are_records(X):  # the keys of records have no order
            return X
        # The model explains an X that is not a table better than the count of features would.
        is_table = len(getattr(X, "shape", ())) == 2
        validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=is_table)
        names, frame = self.model_.schema.names, as_narwhals(X)
        if names is None or frame is None or not is_table or tuple(frame.columns) == names:
            return X
        return frame.rename(dict(zip(frame.columns, names, strict=True))).to_native()

    def _is_as_in_training(self, X: Any) -> bool:
        """scikit-learn's check of such an X would find nothing, and take most of a short call's time."""
        names = getattr(self, "feature_names_in_", None)
        if names is None:
            return type(X) is np.ndarray and X.shape[1:] == (self.model_.n_features_in_,)
        columns: Any = getattr(X, "column_names" if hasattr(type(X), "column_names") else "columns", None)
        columns = columns.tolist() if hasattr(columns, "tolist") else columns
        return type(columns) is list and tuple(columns) == tuple(names.tolist()) == self.model_.schema.names


def _check_class_order(classes: list[Any], offset: Any, monotonic_cst: Any = None) -> None:
    """The model would read an offset or a bare direction in y's order, and the user in that of `classes_`."""
    if classes == sorted(classes):
        return
    cause = f"is ambiguous: y orders the classes as {classes}, but classes_ is sorted"
    if offset is not None and np.asarray(offset).any():
        raise ValueError(f"offset {cause}. Pass y without an order, or use boostcore.train")
    entries = monotonic_cst.values() if isinstance(monotonic_cst, Mapping) else np.ravel(monotonic_cst)
    if len(classes) == 2 and any(entry and not isinstance(entry, Mapping) for entry in entries):
        raise ValueError(f"monotonic_cst {cause}. Name the class, as in {{column: {{{classes[1]!r}: 1}}}}")


def _add_parameters(estimator: Any, default_loss: str | None, leave_out: tuple[str, ...] = ()) -> None:
    """Give a class the constructor and help of `Parameters`. scikit-learn reads the signature."""
    fields = [field for field in dataclasses.fields(Parameters) if field.name not in leave_out]
    Parameter = inspect.Parameter
    signature = inspect.Signature(
        [
            Parameter("self", Parameter.POSITIONAL_OR_KEYWORD),
            Parameter("loss", Parameter.POSITIONAL_OR_KEYWORD, default=default_loss),
            *(
                Parameter(f.name, Parameter.KEYWORD_ONLY, default=f.default)
                for f in fields
                if f.name != "loss"
            ),
        ]
    )

    def __init__(self: Any, *arguments: Any, **keywords: Any) -> None:
        bound = signature.bind(self, *arguments, **keywords)
        bound.apply_defaults()
        for field in fields:
            setattr(self, field.name, bound.arguments[field.name])

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    estimator.__init__ = __init__
    entries = (
        f"{f.name} : default={signature.parameters[f.name].default!r}\n    {f.metadata['help']}"
        for f in fields
    )
    estimator.__doc__ = "\n".join([inspect.getdoc(estimator) or "", "", "Parameters", "----------", *entries])


class BoostClassifier(ClassifierMixin, _Booster):
    """Boosted trees for classification. After `fit`, `model_` is the `boostcore.Model`."""

    score = _Booster.score  # the mixin's takes no offset

    @property
    def classes_(self) -> np.ndarray:
        """The classes, or the labels' positions, in the order of the columns of `predict_proba`."""
        model = self._fitted_model()
        return np.arange(model.target.n_columns) if model.classes_ is None else np.sort(model.classes_)

    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        """Probabilities of shape (rows, classes) or (rows, labels)."""
        return self._sorted(self._ask(Model.predict_proba, X, offset))

    def predict_log_proba(self, X: Any, offset: Any = None) -> Floats:
        """The logarithm of `predict_proba`."""
        probabilities = self.predict_proba(X, offset)
        with np.errstate(divide="ignore"):
            return np.log(probabilities)

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """Scores of shape (rows, classes) or (rows, labels); for two classes, (rows,)."""
        return self._sorted(self._ask(Model.decision_function, X, offset))

    def staged_predict_proba(self, X: Any, offset: Any = None) -> Iterator[Floats]:
        """`predict_proba` after each round."""
        return map(self._sorted, self._ask(Model.staged_predict_proba, X, offset))

    def staged_decision_function(self, X: Any, offset: Any = None) -> Iterator[Floats]:
        """`decision_function` after each round."""
        return map(self._sorted, self._ask(Model.staged_decision_function, X, offset))

    def explain(self, X: Any, offset: Any = None) -> Explanation:
        """SHAP values, as from `Model.explain`, but in the order of `classes_`."""
        found = super().explain(X, offset)
        values, names = found.values, found.output_names
        if names is not None and len(names) == len(self.classes_):
            names = self._sorted(np.array([names], object))[0].tolist()
        values = self._sorted(values.reshape(-1, *values.shape[2:])).reshape(values.shape)
        return dataclasses.replace(
            found, values=values, base_values=self._sorted(found.base_values), output_names=names
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output
        return tags

    def _sorted(self, by_class: Floats) -> Floats:
        """The model keeps an ordered y's order, but scikit-learn's scorers assume sorted classes."""
        classes = self.model_.classes_
        if classes is None or (classes[:-1] < classes[1:]).all():
            return by_class
        if by_class.shape[1:] == classes.shape:
            return by_class[:, classes.argsort()]
        return -by_class if len(classes) == 2 else by_class


class BoostRegressor(RegressorMixin, _Booster):
    """Boosted trees for regression. After `fit`, `model_` is the `boostcore.Model`."""

    score = _Booster.score


_add_parameters(BoostClassifier, None)
_add_parameters(BoostRegressor, REGRESSION_LOSS, leave_out=("class_weight",))
