"""One tree, drawn from left to right so that each leaf has a row of its own."""

from datetime import datetime, timedelta
from itertools import islice
from textwrap import wrap
from typing import Any

import numpy as np

from boostcore._base.checks import check_integer
from boostcore._trees.forest import Tree
from boostcore.inputs import Column
from boostcore.inspection import Nodes, link_nodes
from boostcore.model import Model
from boostcore.plots._drawing import GREY, LITERAL, LONGEST_FORMULA, open_axes, shorten
from boostcore.plots._reading import as_model, name_outputs

_LINE = 28  # characters
_COLUMN, _ROW, _FONT = 2.7, 0.72, 8.5  # inches for each box, at this size of font
_ADDS, _SUBTRACTS, _NEITHER = "#d5e5fa", "#fde3c4", "#e6e8eb"


def tree(model: Any, index: int = 0, *, max_depth: int = 3, node: int = 0, ax: Any = None) -> Any:
    """Tree `index`, from `node` down through at most `max_depth` splits, numbered as in `trees_table`."""
    model, max_depth = as_model(model), check_integer("max_depth", max_depth, 1, 6)
    if not model.n_trees:
        raise ValueError(f"the model has no trees ({model.stop_reason})")
    index = check_integer("index", index, 0, model.n_trees - 1)
    grown = next(islice(model.forest.trees(len(model.start)), index, None))
    nodes, (_, width, output, _) = link_nodes(grown), model.forest.shapes[index].tolist()
    values = grown.values if width > 1 else grown.values[:, [output]]
    node, places = check_integer("node", node, 0, len(nodes.left) - 1), dict[int, tuple[int, float]]()
    n_rows = _place(grown, nodes, node, 0, 0, max_depth, places)
    names = [*name_outputs(model, len(model.start)).values()]
    n_columns = max(column for column, _ in places.values()) + 1

    ax = open_axes(ax, (max(_COLUMN * n_columns, 6), _ROW * n_rows + 0.7))
    ax.set(xlim=(-0.42, n_columns - 0.58), ylim=(n_rows - 0.5, -0.5))
    ax.set_axis_off()
    room = ax.get_position().size * ax.figure.bbox.size / ax.figure.dpi / 0.775  # the layout may yet widen it
    font = {"size": _FONT * min(1, *room / (_COLUMN * n_columns, _ROW * n_rows)), **LITERAL}
    for at, (x, y) in places.items():
        if nodes.left[at] in places:
            text, fill = _question(model, grown, nodes.split[at]), "white"
            missing = nodes.left[at] if grown.splits["missing_left"][nodes.split[at]] else nodes.right[at]
            for child, answer in zip(_yes_and_no(grown, nodes, at), ("yes", "no"), strict=True):
                end, thickness = places[child][1], 0.8 + 5 * nodes.weight[child] / nodes.weight[node]
                ax.plot([x, x, x + 1], [y, end, end], color=GREY, linewidth=thickness)
                label = answer + " or missing" * bool(child == missing)
                shift, side = (-0.07, "bottom") if end < y else (0.1, "top")  # away from the parent's box
                ax.text(x + 0.03, end + shift, label, va=side, color="#555555", gid=f"to-{child}", **font)
        else:
            text, fill = _outcome(names, values[_leaves_under(nodes, at)], at)
        weight = nodes.weight[at]
        text += f"\nweight {weight:,.{0 if weight >= 10 else 2}f} ({weight / nodes.weight[0]:.1%})"
        box = {"boxstyle": "round,pad=0.3", "facecolor": fill, "edgecolor": "#888888", "linewidth": 0.7}
        ax.text(x, y, text, ha="center", va="center", bbox=box, gid=f"node-{at}", **font)
    ax.set_title(_title(model, index, names), loc="left", size=font["size"] * 1.2, **LITERAL)
    return ax


def _yes_and_no(grown: Tree, nodes: Nodes, at: int) -> tuple[int, int]:
    left, right = int(nodes.left[at]), int(nodes.right[at])
    return (right, left) if nodes.split[at] in grown.levels else (left, right)


def _place(grown: Tree, nodes: Nodes, at: int, column: int, row: int, last: int, places: Any) -> int:
    """Give `at` and the nodes under it a column and a row, from `row` on. Return the next free row."""
    if nodes.left[at] < 0 or column == last:
        places[at] = column, row
        return row + 1
    yes, no = _yes_and_no(grown, nodes, at)
    for child in (yes, no):
        row = _place(grown, nodes, child, column + 1, row, last, places)
    places[at] = column, (places[yes][1] + places[no][1]) / 2
    return row


def _leaves_under(nodes: Nodes, at: int) -> np.ndarray:
    under = [at]
    for each in under:
        under += [nodes.left[each], nodes.right[each]] if nodes.left[each] >= 0 else []
    return nodes.leaf[under][nodes.leaf[under] >= 0]


def _question(model: Model, grown: Tree, split: int) -> str:
    feature, threshold = grown.splits[["feature", "threshold"]][split].tolist()
    name = model.schema.feature_name(feature)
    if feature < model.n_features_in_:
        column, name = model.schema.columns[feature], shorten(name, _LINE)
    else:
        column, name = Column(None), "\n".join(wrap(shorten(name, LONGEST_FORMULA), _LINE))
    if split in grown.levels:
        return f"{name}\n{_list_levels([column.levels[code] for code in grown.levels[split]])}"
    if threshold == np.inf:
        return f"{name}\nhas a value"
    if column.kind == "datetime" and -6e10 < threshold < 2.5e11:  # the years that Python has
        return f"{name}\n≤ {datetime(1970, 1, 1) + timedelta(seconds=threshold)}"
    if column.kind == "duration" and abs(threshold) < 1e13:
        return f"{name}\n≤ {'-' * (threshold < 0)}{timedelta(seconds=abs(threshold))}"
    return f"{name}\n≤ {threshold:.{7 if abs(threshold) < 1e4 else 12}g}"


def _list_levels(levels: list[Any]) -> str:
    """As many as fit in a line, and the number of the others."""
    if len(levels) == 1:
        return f"is {shorten(levels[0], _LINE - 2)}"
    shown = [shorten(level, 18) for level in levels[:_LINE]]
    while len(shown) > 1 and len(", ".join(shown)) > _LINE - (3 if len(shown) == len(levels) else 10):
        shown.pop()
    n_more = len(levels) - len(shown)
    return "in {" + ", ".join(shown) + f", {n_more:,} more" * bool(n_more) + "}"


def _outcome(names: list[str], values: np.ndarray, at: int) -> tuple[str, str]:
    """The text and colour of a box that ends a branch, from the values of the leaves under it."""
    if len(values) > 1:
        return f"node {at}: {len(values):,} leaves\n{values.min():+.3g} to {values.max():+.3g}", _NEITHER
    if values.size == 1:
        return f"{values.item():+.4g}", _ADDS if values.item() >= 0 else _SUBTRACTS
    ends = values.argmax(), values.argmin()
    return "\n".join(f"{shorten(names[end], 18)}: {values[0, end]:+.3g}" for end in ends), _ADDS


def _title(model: Model, index: int, names: list[str]) -> str:
    _, width, output, base = model.forest.shapes[index].tolist()
    effect = "the score" + f" of {shorten(names[output], _LINE)}" * (len(names) > 1)
    effect += f"\nand take as much from the score of {shorten(names[base], _LINE)}" * (base >= 0)
    effect = f"{width:,} scores,\nand show the highest and lowest of these values" if width > 1 else effect
    in_round = np.searchsorted(np.cumsum(model.forest.round_sizes), index, "right")
    return f"Tree {index:,}, of round {in_round:,}. Leaves add to {effect}"
