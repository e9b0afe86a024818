"""Losses see boostcore only through `boostcore.plugin`, and the core does not see them at all."""

import ast
import sys
from pathlib import Path

import pytest

import boostcore.plugin
from boostcore.parameters import Parameters
from boostcore.registry import BUILT_IN, registered_losses

ROOT = Path(__file__).parents[1]
PLUGIN_FILES = sorted(
    [*ROOT.glob("plugins/boostcore_losses/**/*.py"), *ROOT.glob("plugins/example/*_example/*.py")]
)
ENGINE_FILES = sorted(
    path
    for pattern in ("_core/**/*", "training/*", "plugin/*", "storage/*")
    for path in (ROOT / "boostcore").glob(pattern)
    if path.suffix in (".py", ".pyx", ".pxd", ".pxi")
) + [
    ROOT / "boostcore" / f"{name}.py"
    for name in ("forest", "link", "model", "parameters", "registry", "trees")
]


def imported_names(node):
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom) and not node.level:
        return [f"{node.module}.{alias.name}" for alias in node.names]
    return []


def private_uses(source, package):
    """Imports beyond the contract, and underscore attributes that the file does not itself define."""
    nodes = list(ast.walk(ast.parse(source)))
    public = {f"boostcore.plugin.{name}" for name in boostcore.plugin.__all__}
    free = {package, "numpy", *sys.stdlib_module_names} - {"importlib", "sys"}
    imports = [name for node in nodes for name in imported_names(node)]
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    attributes = [node.attr for node in nodes if isinstance(node, ast.Attribute)]
    attributes += [n.value for n in nodes if isinstance(n, ast.Constant) and str(n.value).isidentifier()]
    return [name for name in imports if name not in public and name.split(".")[0] not in free] + [
        name
        for name in map(str, attributes)
        # A named tuple's methods are public despite their underscore; `grown` is the core's own record.
        if (name.startswith("_") or name == "grown") and name not in {*own, "_replace", "__post_init__"}
    ]


@pytest.mark.parametrize("path", PLUGIN_FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_plugins_use_only_public_names(path):
    assert private_uses(path.read_text(), path.parent.name) == []


def test_both_packages_are_covered():
    assert {path.parent.name for path in PLUGIN_FILES} == {"boostcore_losses", "boostcore_example"}


@pytest.mark.parametrize(
    "source",
    [
        "import boostcore",
        "from boostcore._core import arithmetic",
        "from boostcore.plugin.fit import Fit",
        "from boostcore.plugin import fit",
        "from boostcore_losses.mart import Mart",
        "def round(fit): return fit._grower",
        "def round(fit): return getattr(fit, '_grower')",
    ],
)
def test_the_check_sees_a_private_use(source):
    assert private_uses(source, "boostcore_example")


def test_the_engine_knows_no_loss_by_name():
    names = [origin.name for origin in registered_losses().values() if origin.distribution == BUILT_IN]
    needles = ["boostcore_losses", *(f'"{name}"' for name in names)]
    found = [(path.name, needle) for path in ENGINE_FILES for needle in needles if needle in path.read_text()]
    assert found == [("parameters.py", f'"{Parameters.loss}"')]  # the default has to be named somewhere
