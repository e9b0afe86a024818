"""plugins/example, installed with pip as a user would, into an environment of its own."""

import csv
import json
import shutil
import site
import subprocess
import sysconfig
import tomllib
import venv
from pathlib import Path

import numpy as np
import pytest

EXAMPLE = Path(__file__).parents[1] / "plugins" / "example"
CLASSIFIERS = ["bounded-logit", "abc-bounded-logit", "ordinal"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("example")


@pytest.fixture(scope="module")
def python(folder):
    """Runs the Python of a new environment that has the example installed and borrows all else from ours."""
    root = folder / "environment"
    venv.create(root, symlinks=True)
    paths = sysconfig.get_paths("venv", vars={"base": root, "platbase": root})
    borrowed = [f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages()]
    Path(paths["purelib"], "borrowed.pth").write_text("".join(borrowed))

    def run(*arguments):
        command = [Path(paths["scripts"], "python"), "-I", *arguments]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    # From a copy, because a build writes beside the source.
    source = shutil.copytree(EXAMPLE, folder / "source", ignore=shutil.ignore_patterns("build", "*.egg-info"))
    run(
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--ignore-installed",
        source,
    )
    shutil.rmtree(source / "boostcore_example")
    return run


def test_each_classifier_trains_by_name(python):
    script = """
import json, numpy as np, boostcore
X = np.random.default_rng(0).normal(size=(300, 2))
y = np.digitize(X[:, 0], [-0.5, 0.5])
models = {name: boostcore.train(X, y, name, tuning="off") for name in NAMES}
print(json.dumps({name: np.abs(model.predict(X) - y).mean() for name, model in models.items()}))
"""
    errors = json.loads(python("-c", script.replace("NAMES", repr(CLASSIFIERS))))
    assert list(errors) == CLASSIFIERS
    assert max(errors.values()) < 0.01


def test_its_own_tests_pass(python):
    assert " passed" in python("-m", "pytest", "-q", "source")


def test_compare_takes_in_its_classification_losses(python, folder):
    X = np.random.default_rng(0).normal(size=(150, 2))
    table = np.column_stack([X, np.digitize(X[:, 0], [-0.5, 0.5])])
    np.savetxt(folder / "small.csv", table, "%g", ",", header="a,b,label", comments="")
    options = ["--target", "label", "--n-estimators", "3", "--csv", "results.csv"]
    assert set(CLASSIFIERS) <= set(python("-m", "boostcore", "compare", "small.csv", *options).split())
    results = {row["loss"]: row for row in csv.DictReader((folder / "results.csv").read_text().splitlines())}
    assert [results[name]["failure"] for name in CLASSIFIERS] == ["", "", ""]
    assert "normal" not in results


def test_installing_never_asks_an_index_for_boostcore():
    settings = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())
    project = settings["project"]
    groups = [project["dependencies"], settings["build-system"]["requires"]]
    groups += project.get("optional-dependencies", {}).values()
    assert not [name for group in groups for name in group if "boostcore" in name.lower()]
