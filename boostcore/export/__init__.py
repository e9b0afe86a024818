"""Models for other runtimes. docs/deploying.md says what each target can express."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from boostcore._base.checks import check_choice
from boostcore._base.numerics import Floats, as_floats
from boostcore.export._ensemble import ExportError
from boostcore.model import Model

if TYPE_CHECKING:
    import onnx
    import treelite

__all__ = ["ExportError", "encode", "to_onnx", "to_shap", "to_treelite"]


def encode(model: Model, X: Any) -> Floats:
    """X as every export reads it: `model.schema.encode(X)`, made dense and float64."""
    matrix = model.schema.encode(X)
    return as_floats(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())


def to_onnx(model: Model, *, only: Literal["scores"] | None = None) -> "onnx.ModelProto":
    """An ONNX model with the input "X", from `encode`, and "offset" if the model was trained with one.

    Its outputs are "label", "probabilities" and "scores", or for regression "prediction" and "scores".
    The scores are `decision_function`. only="scores" leaves out the rest, and works with any link.
    """
    _check_request("onnx", model, only, "scores")
    from boostcore.export._onnx_graph import build

    return build(model, with_link=only is None)


def to_treelite(model: Model, *, only: Literal["scores", "predictions"] | None = None) -> "treelite.Model":
    """A treelite model whose margin is `decision_function` and whose prediction is `predict_proba`.

    With two classes it predicts the second one's probability, and for regression `predict`.
    only="scores" leaves out the link. only="predictions" lets the margin be a multiple of the scores.
    """
    _check_request("treelite", model, only, "scores", "predictions")
    from boostcore.export._treelite_model import build

    return build(model, only)


def to_shap(model: Model, *, only: Literal["scores"] | None = None, rows: Any = None) -> dict[str, Any]:
    """The argument for `shap.TreeExplainer`.

    Its values add up to the log-odds with two classes, and otherwise to `decision_function`.
    only="scores" explains `decision_function` with two classes too, and works with any link.
    rows: The rows to explain and the background set, if there is one. shap then holds thresholds in
        float32, and they are rounded so that these rows keep their branches.
    """
    _check_request("shap", model, only, "scores")
    from boostcore.export._shap_trees import build

    return build(model, only, None if rows is None else encode(model, rows))


def _check_request(target: str, model: Model, only: str | None, *choices: str) -> None:
    if not isinstance(model, Model):
        raise TypeError(
            f"to_{target} needs a boostcore.Model, such as a fitted estimator's model_, "
            f"not {type(model).__name__}"
        )
    if only is not None:
        check_choice("only", only, choices)
    if model.schema.derived and target != "onnx":
        instead = "model.explain(X)" if target == "shap" else "to_onnx"
        raise ExportError(
            f"{target} cannot compute derived features, and the model splits on some, such as "
            f'{model.schema.derived_names[0]!r}. Use {instead}, or train with tuning="quick"'
        )
    if find_spec(target) is None:
        raise ImportError(f"to_{target} needs {target}: pip install 'boostcore[{target}]'", name=target)
