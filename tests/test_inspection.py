import numpy as np
import pandas as pd
import pytest

import boostcore
from boostcore._core.records import SPLIT
from boostcore._trees.forest import Tree
from boostcore.inspection import link_nodes


@pytest.fixture
def frame(three_classes):
    X, y = three_classes
    rng = np.random.default_rng(1)
    table = pd.DataFrame(np.where(rng.random(X.shape) < 0.1, np.nan, X), columns=list("abcde"))
    table["kind"] = rng.choice([None, *"uvwxyz"], len(y))
    return table, np.where(table["kind"].isin(["u", "x"]), 1, y)


def walk(nodes, row):
    node = nodes[0]
    while node["leaf"] < 0:
        cell = row[node["name"]]
        if pd.isna(cell):
            goes_left = node["missing_left"]
        else:
            goes_left = cell <= node["threshold"] if node["levels"] is None else cell not in node["levels"]
        node = nodes[node["left" if goes_left else "right"]]
    return node


def add_leaf(leaf, scores):
    if leaf["class"] < 0:
        scores += [leaf[f"value_{k}"] for k in range(len(scores))]
        return
    scores[leaf["class"]] += leaf["value"]
    if leaf["base"] >= 0:
        scores[leaf["base"]] -= leaf["value"]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_walking_the_table_gives_the_model(any_loss, n_classes, frame):
    X, y = frame
    model = boostcore.train(X, y % n_classes, any_loss, n_estimators=3, max_leaf_nodes=6)
    table = pd.DataFrame(model.trees_table())
    assert table["levels"].notna().any()
    rows = X[:60].to_dict("records")
    scores, leaves = np.tile(model.start, (60, 1)), model.apply(X[:60])
    for tree, nodes in table.groupby("tree"):
        assert nodes["node"].tolist() == list(range(len(nodes)))
        records = nodes.to_dict("records")
        for index, row in enumerate(rows):
            leaf = walk(records, row)
            assert leaf["leaf"] == leaves[index, tree]
            add_leaf(leaf, scores[index])
    np.testing.assert_allclose(model.decisions_from(scores.T), model.decision_function(X[:60]), atol=1e-12)


def test_link_nodes():
    splits = np.zeros(3, SPLIT)
    splits["leaf"] = 0, 1, 0
    nodes = link_nodes(Tree(splits, {}, np.zeros((4, 1)), np.array([1.0, 2.0, 4.0, 8.0])))
    assert {name: array.tolist() for name, array in nodes._asdict().items()} == {
        "left": [1, 5, 3, -1, -1, -1, -1],
        "right": [2, 6, 4, -1, -1, -1, -1],
        "split": [0, 2, 1, -1, -1, -1, -1],
        "leaf": [-1, -1, -1, 1, 2, 0, 3],
        "depth": [0, 1, 1, 2, 2, 2, 2],
        "weight": [15, 9, 6, 2, 4, 1, 8],
    }


def test_rounds_depths_and_weights(three_classes):
    X, y = three_classes
    model = boostcore.train(X, y, "mart", n_estimators=2, max_depth=3)
    table = pd.DataFrame(model.trees_table())
    assert table["round"].equals(table["tree"] // 3)
    assert table["depth"].max() == 3
    assert table["name"].isna().all()
    assert (table.query("node == 0")["weight"] == len(y)).all()
    leaves = table.query("tree == 4 and leaf >= 0").sort_values("leaf")
    assert leaves["weight"].tolist() == np.bincount(model.apply(X)[:, 4]).tolist()


def test_importances_are_shares_of_gain(any_loss, frame):
    X, y = frame
    model = boostcore.train(X.assign(constant=1), y, any_loss, n_estimators=3)
    gains = pd.DataFrame(model.trees_table()).groupby("feature")["gain"].sum().reindex(range(7), fill_value=0)
    np.testing.assert_allclose(model.feature_importances_, gains / gains.sum())
    assert model.feature_importances_[6] == 0 < model.feature_importances_[5]


def test_first_rounds_are_the_shorter_model(any_loss, frame):
    X, y = frame
    long, short = (boostcore.train(X, y, any_loss, n_estimators=n) for n in (4, 2))
    assert np.array_equal(long.decision_function(X, n_rounds=2), short.decision_function(X))
    assert np.array_equal(list(long.staged_predict(X))[1], long.predict(X, n_rounds=2))
    with pytest.raises(ValueError, match="n_rounds"):
        long.predict(X, n_rounds=5)


def test_model_without_trees(three_classes):
    model = boostcore.train(np.zeros((20, 2)), np.arange(20) % 2, tuning="off")
    table = pd.DataFrame(model.trees_table())
    assert table.empty
    assert list(table) == list(boostcore.train(*three_classes, n_estimators=1).trees_table())
    assert model.feature_importances_.tolist() == [0, 0]
