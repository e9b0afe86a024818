"""Losses see boostcore only through `boostcore.plugin`, and the core does not see them at all."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import boostcore.plugin
from boostcore.plugin._registry import BUILT_IN, registered_losses

ROOT = Path(__file__).parents[1]
PLUGIN_FILES = sorted(
    [*ROOT.glob("plugins/boostcore_losses/**/*.py"), *ROOT.glob("plugins/example/*_example/*.py")]
)
ENGINE_FILES = sorted(
    path
    for package in ("_base", "_core", "_modelfile", "_training", "_trees", "_tuning", "plugin")
    for path in (ROOT / "boostcore" / package).rglob("*")
    if path.suffix in (".py", ".pyx", ".pxd", ".pxi")
)
ENGINE_FILES.append(ROOT / "boostcore" / "model.py")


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
        "from boostcore.plugin._fit import Fit",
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
    assert found == [
        ("parameters.py", f'"{name}"')
        for name in ("abc-logit", "multilabel", "robust-logit", "squared-error", "vector-logit")
    ]  # the defaults


def test_every_module_is_public_by_name_or_visibly_private():
    paths = [path.relative_to(ROOT / "boostcore") for path in (ROOT / "boostcore").rglob("*.py")]
    names = [path.with_suffix("").parts for path in paths]
    names = [parts[:-1] if parts[-1] == "__init__" else parts for parts in names]
    public = {".".join(parts) for parts in names if parts and not any(p.startswith("_") for p in parts)}
    assert public == set(boostcore._LAZY_MODULES)


def test_every_public_module_is_there_after_a_plain_import():
    script = f"import boostcore; [getattr(boostcore, name) for name in {boostcore._LAZY_MODULES}]"
    subprocess.run([sys.executable, "-c", script], check=True)
