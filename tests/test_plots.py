"""The plots of one model show the numbers that independent calculations give."""

import io
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import suited
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy import sparse, stats
from sklearn.calibration import calibration_curve
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss, roc_auc_score

import boostcore
from boostcore import plots
from boostcore.sklearn import BoostClassifier

pyplot.switch_backend("agg")
N = 600


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def table():
    """A frame with every kind of column, a quantity that depends on all of them, and three classes."""
    rng = np.random.default_rng(0)
    days = rng.integers(0, 700, (2, N))
    X = pd.DataFrame(
        {
            "size": np.where(rng.random(N) < 0.15, np.nan, rng.integers(0, 300, N) / 4),
            "soil": rng.choice(np.array(["clay", "sand", "peat", "silt", None]), N),
            "sown": pd.Timestamp("2024-01-01") + pd.to_timedelta(days[0], unit="D"),
            "wait": pd.to_timedelta(days[1], unit="h"),
        }
    )
    y = X["size"].fillna(90) / 25 + 2 * X["soil"].isin(["clay", "peat"]) + days.sum(axis=0) / 250
    y = y.to_numpy() + rng.normal(size=N)
    return X, y, np.array(["low", "mid", "top"])[np.digitize(y, [4.5, 6.5])]


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "plugins" / "example")
    return lambda module, name: getattr(__import__(f"boostcore_example.{module}", fromlist=[name]), name)()


def train(X, y, loss=None, **options):
    return boostcore.train(X, y, loss, **{"n_estimators": 8, "learning_rate": 0.3} | options)


def texts(labels):
    return [label.get_text() for label in labels]


def curve(ax):
    """Of a calibration plot: the bins' predictions, their outcomes, and the ends of their intervals."""
    return *ax.lines[1].get_data(), np.array([ends[:, 1] for ends in ax.collections[0].get_segments()])


def heights(strip):
    return [bar.get_height() for bar in strip.patches]


def test_learning_curves_show_each_set_in_one_colour(three_classes):
    X, y = three_classes[0], three_classes[1] > 0
    sets = {"valid": (X[200:], y[200:]), "valid_late": (X[300:], y[300:])}
    model = train(X[:200], y[:200], "robust-logit", eval_set=sets, eval_metric=["auc", "log_loss"])
    by_loss, by_auc = plots.learning_curves(model), plots.learning_curves(model, "auc")
    names = [text.split(",")[0] for text in texts(by_loss.get_legend().get_texts())]
    assert sorted(names) == ["train_loss", "valid_late_loss", "valid_loss"]
    for name, (X_set, y_set) in sets.items():
        place, stages = names.index(f"{name}_loss"), [p[:, 1] for p in model.staged_predict_proba(X_set)]
        loss, auc = by_loss.lines[place], by_auc.lines[place - 1]
        assert loss.get_xdata().tolist() == list(range(1, 9))
        assert loss.get_ydata() == pytest.approx([log_loss(y_set, p) for p in stages])
        assert auc.get_ydata() == pytest.approx([roc_auc_score(y_set, p) for p in stages])
        assert loss.get_color() == auc.get_color()
    assert len(plots.learning_curves(model, "valid_auc").lines) == 1
    with pytest.raises(ValueError, match=r"no curve for 'f1', only .*valid_auc"):
        plots.learning_curves(model, "f1")


def test_importances_are_the_largest_shares_of_the_gain(table):
    model = train(*table[:2])
    gains = pd.DataFrame(model.trees_table()).groupby("name")["gain"].sum().sort_values(ascending=False)
    shares, ax = gains / gains.sum(), plots.importances(model, max_features=3)
    assert texts(ax.get_yticklabels()) == shares.index[:3].tolist()
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(shares[:3].tolist())
    assert f"1 of 4 features, with {shares.iloc[3]:.1%}" in ax.get_xlabel()


def follow_drawing(ax, row):
    """The box that a reader reaches with a row, from nothing but the words in the picture."""
    words = {text.get_gid(): text for text in ax.texts}
    branches = [line.get_xydata() for line in ax.lines]
    boxes = {text.get_position(): gid[5:] for gid, text in words.items() if gid.startswith("node")}
    at = "0"
    while children := [boxes[tuple(b[-1])] for b in branches if boxes[tuple(b[0])] == at]:
        name, question, _ = words[f"node-{at}"].get_text().split("\n")
        value, (sign, operand) = row[name], question.split(" ", 1)
        if pd.isna(value):
            answer = "missing"
        elif sign == "≤":
            answer = "yes" if value <= type(value)(operand) else "no"
        else:
            answer = "yes" if sign == "has" or value in operand.strip("{}").split(", ") else "no"
        (at,) = [child for child in children if answer in words[f"to-{child}"].get_text()]
    return words[f"node-{at}"].get_text()


@pytest.mark.parametrize("loss", ["squared-error", "abc-logit", "vector-logit"])
def test_a_reader_of_the_tree_reaches_what_the_model_adds(table, loss):
    X, y = table[0], table[1 if loss == "squared-error" else 2]
    model = train(X, y, loss, n_estimators=1, max_leaf_nodes=24, max_depth=6)
    added = model.raw_scores(X) - model.start[:, None]
    ax = plots.tree(model, 0, max_depth=6)
    assert {text.split("\n")[0] for text in texts(ax.texts)} >= set(X)
    boxes = [follow_drawing(ax, row) for row in X.to_dict("records")]
    for box, scores in zip(boxes, added.T, strict=True):
        *values, weight = box.split("\n")
        assert float(weight.split()[1]) == boxes.count(box)
        if loss == "vector-logit":
            assert values == [
                f"{model.classes_[k]}: {scores[k]:+.3g}" for k in (scores.argmax(), scores.argmin())
            ]
        else:
            named = re.findall(r"score of (\w+)", ax.get_title("left"))
            gainer = model.classes_.tolist().index(named[0]) if named else 0
            assert float(values[0]) == pytest.approx(scores[gainer], rel=1e-3)
    if loss == "abc-logit":
        assert named[1] == model.classes_[model.trees_table()["base"][0]]


def test_a_cut_branch_says_what_it_holds_and_can_be_opened(table):
    model = train(*table[:2], n_estimators=1, max_leaf_nodes=40)
    first = model.trees_table()
    cut = {text.get_gid(): text.get_text() for text in plots.tree(model, max_depth=1).texts}["node-1"]
    under = [1]
    for node in under:
        under += [child for child in (first["left"][node], first["right"][node]) if child >= 0]
    values = first["value"][under][first["leaf"][under] >= 0]
    assert cut.startswith(f"node 1: {len(values)} leaves\n{values.min():+.3g} to {values.max():+.3g}")
    opened = {text.get_gid() for text in plots.tree(model, node=1, max_depth=1).texts}
    assert {gid for gid in opened if "node" in gid} == {f"node-{node}" for node in under[:3]}


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
@pytest.mark.parametrize("case", ["two", "chosen", "top", "label"])
def test_calibration_matches_scikit_learn(table, case, strategy):
    X, quantity, classes = table
    labels = pd.DataFrame({"large": quantity > 6, "small": quantity < 4})
    y, output = {
        "two": (classes == "top", None),
        "chosen": (classes, "mid"),
        "top": (classes, None),
        "label": (labels, "small"),
    }[case]
    model = train(X, y)
    p = model.predict_proba(X)
    happened = {"two": y, "chosen": classes == "mid", "label": labels["small"]}.get(case)
    happened, p = (model.predict(X) == y, p.max(axis=1)) if case == "top" else (happened, p[:, 1])
    ax = plots.calibration(model, X, y, output=output, bins=7, strategy=strategy)
    share, predicted = calibration_curve(happened, p, n_bins=7, strategy=strategy)
    x, observed, intervals = curve(ax)
    assert x == pytest.approx(predicted)
    assert observed == pytest.approx(share)
    if strategy == "uniform":
        counts = np.histogram(p, 7, (0, 1))[0]
        assert heights(ax.child_axes[0]) == counts.tolist()
        tests = [stats.binomtest(round(s * n), n) for s, n in zip(share, counts[counts > 0], strict=True)]
        assert intervals == pytest.approx(
            np.array([t.proportion_ci(method="wilson") for t in tests]), abs=1e-6
        )


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_weights_in_calibration_act_as_repeats_but_add_no_certainty(table, scale):
    X, y = table[0], table[2] == "top"
    model, weights = train(X, y), np.arange(N) % 4
    rows = np.arange(N).repeat(weights)
    weighted = curve(plots.calibration(model, X, y, sample_weight=weights * scale, ax=Figure().subplots()))
    repeated = curve(plots.calibration(model, X.iloc[rows], y[rows], ax=Figure().subplots()))
    assert np.array(weighted[:2]) == pytest.approx(np.array(repeated[:2]))
    assert (np.diff(weighted[2]) > np.diff(repeated[2])).all()


def test_calibration_of_values_is_the_mean_target_with_the_offset(table):
    X, offset = table[0], np.linspace(-1, 1, N)
    y = np.random.default_rng(1).poisson(np.abs(table[1]) * np.exp(offset))
    model = train(X, y, "poisson", offset=offset)
    rows = pd.DataFrame({"p": model.predict(X, offset=offset), "y": y})
    groups = rows.groupby(pd.qcut(rows["p"], 10), observed=True)
    x, observed, intervals = curve(plots.calibration(model, X, y, offset=offset))
    assert np.column_stack([x, observed]) == pytest.approx(groups.mean().to_numpy())
    assert intervals[:, 1] - observed == pytest.approx(stats.norm.ppf(0.975) * groups["y"].sem().to_numpy())


@pytest.mark.parametrize("loss", ["quantile", type("Own", (type(boostcore.get_loss("quantile")),), {})])
def test_calibration_of_a_quantile_is_its_coverage(table, loss):
    X, y, _ = table
    model = train(X, y, loss, loss_params={"quantiles": [0.1, 0.9]})
    ax = plots.calibration(model, X, y, output=0.9, bins=1)
    assert curve(ax)[1] == pytest.approx([np.mean(y <= model.predict(X)[:, 1])])
    assert list(ax.lines[0].get_ydata()) == [0.9, 0.9]


@pytest.mark.parametrize("feature", ["size", "sown", "wait"])
def test_partial_dependence_matches_brute_force(table, feature):
    X, _, y = table
    model, weights = train(X, y), np.arange(N) % 3
    ax = plots.partial_dependence(model, X, feature, output=["top", "low"], sample_weight=weights)

    def brute(value):
        return np.average(model.predict_proba(X.assign(**{feature: value})), axis=0, weights=weights)[[2, 0]]

    grid = ax.lines[0].get_xdata()
    grid = pd.to_timedelta(grid, unit="D").round("s") if feature == "wait" else grid
    drawn = np.column_stack([line.get_ydata() for line in ax.lines])
    assert drawn[::5] == pytest.approx(np.array([brute(value) for value in grid[::5]]))
    assert np.ptp(drawn, axis=0).min() > 0.05
    assert texts(ax.get_legend().get_texts()) == ["top", "low"]
    assert 0.95 < sum(heights(ax.child_axes[0])) / X[feature][weights > 0].count() <= 1
    assert len(ax.child_axes) == 1 + (feature == "size")
    if feature == "size":
        assert ax.child_axes[1].collections[0].get_offsets()[:, 1].tolist() == pytest.approx(brute(np.nan))


def test_partial_dependence_of_levels_with_an_offset(table):
    X, y, offset = table[0], np.abs(table[1]), np.linspace(-1, 1, N)
    model = train(X, y, "poisson", offset=offset)
    ax = plots.partial_dependence(model, X, "soil", offset=offset)
    *levels, last = texts(ax.get_yticklabels())
    assert "missing" in last
    expected = [model.predict(X.assign(soil=level), offset=offset).mean() for level in [*levels, None]]
    assert ax.lines[0].get_xdata() == pytest.approx(expected)
    counts = [*X["soil"].value_counts()[levels], X["soil"].isna().sum()]
    assert texts(ax.child_axes[0].get_yticklabels()) == list(map(str, counts))


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_matrix])
def test_sparse_input_stays_sparse_and_unchanged(layout):
    rng = np.random.default_rng(0)
    dense = rng.integers(-2, 3, (400, 3)) * (rng.random((400, 3)) < 0.6) * 1.0
    X = layout(sparse.hstack([sparse.csr_array(dense), sparse.csr_array((400, 50_000))]))
    model, before = train(X, dense[:, 0] * dense[:, 1] + dense[:, 1] + 0.5), X.copy()
    ax = Figure().subplots()
    tracemalloc.start()
    plots.partial_dependence(model, X, 1, ax=ax)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * 50_000 * 8 / 10
    assert (before != X).nnz == 0
    assert ax.lines[0].get_xdata().tolist() == [-2, -1, 0, 1, 2]
    for value, mean in ax.lines[0].get_xydata():
        changed = X.tolil()
        changed[:, [1]] = value
        assert mean == pytest.approx(model.predict(changed.tocsr()).mean())


def test_partial_dependence_predicts_a_bounded_sample_and_leaves_the_input(three_classes, monkeypatch):
    X, y = three_classes
    model, before, sizes, original = train(X, y), X.copy(), set(), boostcore.Model.outputs_at
    monkeypatch.setattr(
        boostcore.Model, "outputs_at", lambda m, X, *rest: sizes.add(len(X)) or original(m, X, *rest)
    )
    plots.partial_dependence(model, X, 0, max_rows=50, ax=Figure().subplots())
    assert sizes == {50}
    assert (before == X).all()


def test_many_classes_and_levels_are_cut_to_those_that_matter():
    rng = np.random.default_rng(0)
    codes = np.r_[rng.integers(0, 25, 1500), np.arange(25, 1025).repeat(2)]
    X = pd.DataFrame({"shop": [f"s{code}" for code in codes]})
    model = train(X, codes % 30, "vector-logit", n_estimators=2)
    ax = plots.partial_dependence(model, X, "shop")
    levels = [text for text in texts(ax.get_yticklabels()) if "missing" not in text]
    assert set(levels) == {f"s{code}" for code in range(25)}
    moves = np.ptp(model.predict_proba(pd.DataFrame({"shop": levels})), axis=0)
    assert texts(ax.get_legend().get_texts()) == list(map(str, sorted(np.argsort(-moves)[:8])))
    assert re.search(r"\d+ more}", " ".join(texts(plots.tree(model).texts)))


def test_placeholder_dates_and_huge_numbers_are_left_off_the_axis():
    dates = np.array(["2020-01-01", "2021-01-01", "9999-12-31"], "datetime64[s]")
    X = pd.DataFrame({"ends": dates.repeat(20), "x": np.tile([-1.7e308, 0, 1, np.inf], 15)})
    model = train(X, np.arange(60) / 7)
    for feature in X:
        ax = plots.partial_dependence(model, X, feature)
        ax.figure.canvas.draw()
        assert len(ax.lines[0].get_xdata()) == 2


def draw_all(model, X, y, **options):
    return [
        plots.learning_curves(model, **options),
        plots.importances(model, **options),
        plots.tree(model, **options),
        plots.calibration(model, X, y, **options),
        plots.partial_dependence(model, X, 0, **options),
    ]


def test_every_loss_is_drawn_alike_after_loading(every_loss, three_classes, tmp_path):
    X, y = three_classes[0].round(), suited(every_loss, three_classes[1])
    model = train(X, y, every_loss, n_estimators=3)
    model.save(tmp_path / "model")
    drawn = []
    for each in (model, boostcore.load(tmp_path / "model")):
        ax = Figure().subplots()
        assert draw_all(each, X, y, ax=ax) == [ax] * 5
        drawn.append((texts(ax.texts), [line.get_xydata().tolist() for line in ax.lines]))
    assert drawn[0] == drawn[1]


def test_plugins_with_their_own_outputs(table, example):
    X, y, classes = table
    ordinal = train(X, classes, example("ordinal", "Ordinal"))
    ax = plots.partial_dependence(ordinal, X, "size", output="mid")
    size, mean = ax.lines[0].get_xydata()[0]
    assert mean == pytest.approx(ordinal.predict_proba(X.assign(size=size))[:, 1].mean())
    assert plots.tree(ordinal).get_title("left").endswith("add to the score")

    normal = train(X, y, example("normal", "Normal"))
    with pytest.raises(ValueError, match=r"2 prediction.* for 1 column"):
        plots.calibration(normal, X, y)
    x, observed, _ = curve(plots.calibration(normal, X, y, output=0, bins=1))
    assert [*x, *observed] == pytest.approx([normal.predict(X)[:, 0].mean(), y.mean()])

    survival = np.column_stack([np.abs(y), np.arange(N) % 2])
    with pytest.raises(ValueError, match="only ranks rows"):
        plots.calibration(train(X, survival, example("cox", "Cox")), X, survival)


def test_a_target_is_chosen_by_name(table):
    X, y = table[0], pd.DataFrame({"a": table[1], "b": -2 * table[1]})
    model = train(X, y)
    x, observed, _ = curve(plots.calibration(model, X, y[["b", "a"]], output="b", bins=1))
    assert [*x, *observed] == pytest.approx([model.predict(X)[:, 1].mean(), y["b"].mean()])


def test_a_model_without_trees(table):
    X, _, y = table
    model = train(X, y).truncated(0)
    for plot, cause in [
        (plots.learning_curves, "rounds"),
        (plots.importances, "split"),
        (plots.tree, "trees"),
    ]:
        with pytest.raises(ValueError, match=f"the model has no {cause}"):
            plot(model)
    prior = model.predict_proba(X)[0]
    assert curve(plots.calibration(model, X, y, output="low"))[0] == pytest.approx(prior[:1])
    assert plots.partial_dependence(model, X, "size", output="low").lines[0].get_ydata() == pytest.approx(
        prior[0]
    )


@pytest.mark.filterwarnings("error")  # matplotlib warns when the layout collapses
def test_names_stay_text_and_long_ones_leave_room(table):
    bad = r"_$\oops$"
    X = pd.DataFrame({bad + "W" * 300: table[0]["soil"].fillna("none").map(lambda level: bad + level * 80)})
    X[bad] = table[1]
    y = np.char.add(bad, np.char.multiply(table[2], 50))
    y[X.iloc[:, 0].str.endswith("clay")] = y[0]
    model = train(X, y, eval_set={bad * 30: (X, y)})
    drawn = [*draw_all(model, X, y), plots.partial_dependence(model, X, bad)]
    for ax in [*drawn, plots.calibration(model, X, y, output=y[0])]:
        ax.figure.savefig(io.BytesIO(), format="raw", dpi=30)  # as mathematics, the names would raise
        assert ax.get_position().width > 0.25
    for ax in (drawn[0], *drawn[-2:]):
        assert texts(ax.get_legend().get_texts())[-1].startswith(bad)


def test_estimators_and_wrong_arguments(table):
    X, _, y = table
    with pytest.raises(NotFittedError):
        plots.tree(BoostClassifier())
    fitted = BoostClassifier(n_estimators=2).fit(X, y)
    assert texts(plots.tree(fitted).texts) == texts(plots.tree(fitted.model_).texts)
    with pytest.raises(TypeError, match="Model or estimator, not DataFrame"):
        plots.importances(X)
    for call, cause in [
        (lambda: plots.tree(fitted, 99), "index"),
        (lambda: plots.tree(fitted, max_depth=7), "max_depth"),
        (lambda: plots.calibration(fitted, X, y, output=1), "no output 1. The choices are: 'low'"),
        (lambda: plots.calibration(fitted, X, y[1:]), "599"),
        (lambda: plots.partial_dependence(fitted, X, "Size"), "no feature 'Size'"),
        (lambda: plots.partial_dependence(fitted, X, "size", output=[]), "from 1 to 8"),
        (lambda: plots.partial_dependence(fitted, X.assign(size=np.nan), "size"), "'size' has no value"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()


def test_a_caller_s_logarithmic_axes_stay_so(table):
    model, ax = train(*table[:2]), Figure().subplots(subplot_kw={"xscale": "log", "yscale": "log"})
    plots.learning_curves(model, ax=ax)
    plots.partial_dependence(model, table[0], "size", ax=ax)
    assert (ax.get_xscale(), ax.get_yscale(), len(ax.lines)) == ("log", "log", 2)


def test_matplotlib_is_imported_late():
    script = "import sys, boostcore.plots; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
