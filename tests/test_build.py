"""setup.py gives the AVX2 flags to the compiler's x86-64 target, and to no other.

It builds a few lines of C here in place of the kernels, with a compiler that plays each kind of target.
"""

import os
import platform
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs a compiler for x86-64")

SETUP = """
import platform, runpy, sys, types

sys.modules["Cython"] = None  # or setuptools would call it

def cythonize(modules, **options):
    for module in modules:
        module.sources = [source.replace(".pyx", ".c") for source in module.sources]
    return modules

sys.modules["Cython.Build"] = types.SimpleNamespace(cythonize=cythonize)
platform.machine = lambda name=sys.argv.pop(): name
runpy.run_path(sys.argv.pop())
"""
# As Apple's compiler does, it compiles once for each target, and -Xarch_x86_64 keeps a flag from the others.
COMPILER = """
import subprocess, sys

for target in sys.argv[1].split("+"):
    command, words = [], iter(sys.argv[2:])
    for word in words:
        if word == "-Xarch_x86_64":
            command += [next(words)][: target == "x86_64"]
        else:
            command.append(word)
    if target == "arm64" and "-mavx2" in command:
        sys.exit("unsupported option '-mavx2' for target 'arm64'")
    subprocess.run(command + ["-U__x86_64__"] * (target == "arm64"), check=True)
"""
KERNELS = {
    "avx2": "#if defined(__x86_64__) && !defined(__AVX2__)\n#error\n#endif\n",
    "baseline": "",
}


@pytest.mark.parametrize(
    ("machine", "targets"),
    [("amd64", "x86_64"), ("x86_64", "x86_64+arm64"), ("arm64", "x86_64+arm64"), ("x86_64", "arm64")],
)
def test_the_compilers_target_decides_on_avx2(machine, targets, tmp_path):
    kernels = tmp_path / "boostcore" / "_core" / "kernels"
    kernels.mkdir(parents=True)
    for name, code in KERNELS.items():
        (kernels / f"{name}.pyx").touch()
        (kernels / f"{name}.c").write_text(code)
    (tmp_path / "compiler.py").write_text(COMPILER)
    compiler = f"{shlex.quote(sys.executable)} -S compiler.py {targets} {sysconfig.get_config_var('CC')}"
    setup = Path(__file__).parents[1] / "setup.py"
    command = [sys.executable, "-c", SETUP, "build_ext", "--inplace", setup, machine]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"CC": compiler}, check=True)
    built = {module.name.partition(".")[0] for module in kernels.glob("*.so")}
    assert built == ({"avx2", "baseline"} if "x86_64" in targets else {"baseline"})
