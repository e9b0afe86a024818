"""A model as a treelite model in float64."""

import numpy as np
import treelite
from treelite.model_builder import Metadata, ModelBuilder, PostProcessorFunc, TreeAnnotation

from boostcore._base.numerics import Floats
from boostcore._trees.forest import Tree
from boostcore.export._ensemble import (
    ExportError,
    decision_start,
    decision_trees,
    describe,
    standard_link,
)
from boostcore.inputs import MULTILABEL
from boostcore.inspection import Nodes, link_nodes
from boostcore.model import Model

_ALL_CLASSES = -1
_ELEMENTWISE = {"identity": "identity", "exp": "exponential", "sigmoid": "sigmoid"}
_FLOATS_PER_LEAF = 16  # roughly what a leaf and its split take in treelite, before any vector


def build(model: Model, only: str | None) -> treelite.Model:
    postprocessor, scale = (PostProcessorFunc("identity"), 1.0) if only == "scores" else _match_link(model)
    if scale != 1 and only is None:
        raise ExportError(
            f"the link of {model.origin} multiplies the scores by {scale:g}, which treelite can do only in "
            'the leaves, so one model cannot give both. Pass only="predictions" or only="scores"'
        )
    start, classes = decision_start(model), _assign_classes(model)
    class_ids = [output for outputs in classes for output in outputs]
    has_vectors, target = class_ids[0] == _ALL_CLASSES, model.target
    # treelite's scores are by target and class. Ours are one target's classes, or else targets of one class.
    shape, ids = (1, len(start)), ([0] * len(class_ids), class_ids)
    if not target.has_class_scores:
        shape, ids = shape[::-1], ids[::-1]
    is_binary = target.is_mirrored or target.task == MULTILABEL
    builder = ModelBuilder(
        threshold_type="float64",
        leaf_output_type="float64",
        metadata=Metadata(
            num_feature=model.n_features_in_,
            task_type="kBinaryClf" if is_binary else "kMultiClf" if target.has_class_scores else "kRegressor",
            average_tree_output=False,
            num_target=shape[0],
            num_class=[shape[1]] * shape[0],
            leaf_vector_shape=shape if has_vectors else (1, 1),
        ),
        tree_annotation=TreeAnnotation(len(class_ids), *ids),
        postprocessor=postprocessor,
        base_scores=(scale * start).tolist(),
        attributes=describe(model),
    )
    for tree, outputs in zip(decision_trees(model), classes, strict=True):
        nodes = link_nodes(tree)
        for output in outputs:
            _add_tree(builder, tree, nodes, scale * (tree.values if has_vectors else tree.values[:, output]))
    return builder.commit()


def _match_link(model: Model) -> tuple[PostProcessorFunc, float]:
    """The postprocessor that equals the link, and the factor by which it needs the scores multiplied."""
    link, n_outputs = standard_link(model, "treelite"), len(model.start)
    if model.target.has_offset:
        raise ExportError(
            'treelite cannot take an offset. Pass only="scores" for the scores without it, or use to_onnx'
        )
    if link.kind in _ELEMENTWISE and model.classes_ is None:
        return PostProcessorFunc(_ELEMENTWISE[link.kind]), link.scale
    if link.kind == "softmax" and model.target.n_classes > 2:
        return PostProcessorFunc("softmax"), link.scale
    if factor := model.log_odds_factor:
        return PostProcessorFunc("sigmoid", sigmoid_alpha=factor), 1.0
    raise ExportError(
        f"treelite has no {link.kind} link for {model.origin} with {n_outputs} scores. "
        'Pass only="scores" to export the raw scores, or use to_onnx, which has every standard link'
    )


def _assign_classes(model: Model) -> list[list[int]]:
    """For each tree, the classes that get a copy of it.

    treelite cannot mix scalar and vector leaves, so the form that is smaller for the whole model is used.
    """
    changed = [np.flatnonzero(tree.values.any(axis=0)).tolist() or [0] for tree in decision_trees(model)]
    scalar_size = _FLOATS_PER_LEAF * sum(map(len, changed))
    vector_size = (_FLOATS_PER_LEAF + len(model.start)) * len(changed)
    return changed if scalar_size <= vector_size else [[_ALL_CLASSES]] * len(changed)


def _add_tree(builder: ModelBuilder, tree: Tree, nodes: Nodes, values: Floats) -> None:
    tests, leaf_values = tree.splits[["feature", "threshold", "missing_left"]].tolist(), values.tolist()
    links = np.column_stack([nodes.split, nodes.leaf, nodes.left, nodes.right]).tolist()
    builder.start_tree()
    for node, (split, leaf, left, right) in enumerate(links):
        builder.start_node(node)
        if split < 0:
            builder.leaf(leaf_values[leaf])
        else:
            feature, threshold, missing_left = tests[split]
            sides = {"default_left": missing_left, "left_child_key": left, "right_child_key": right}
            if split in tree.levels:
                codes = tree.levels[split].tolist()
                builder.categorical_test(
                    feature, category_list=codes, category_list_right_child=True, **sides
                )
            else:
                builder.numerical_test(feature, threshold, opname="<=", **sides)
        builder.end_node()
    builder.end_tree()
