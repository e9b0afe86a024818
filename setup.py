"""Build the Cython extensions; everything else is in pyproject.toml."""

import os
import platform
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

CORE = Path("boostcore/_core")
# A fused multiply-add rounds differently, and models must have the same bits on every processor.
FLAGS = [
    "-O3",
    "-g0",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-pthread",
    "-Wno-psabi",
    "-Wno-unused-function",
]
FLAGS += ["-fno-tree-slp-vectorize"]  # it packs the kernels' scalar loops into slower vector code
LEVEL_FLAGS = {"avx2": ["-mavx2", "-mbmi", "-mpopcnt"]}
IS_X86 = platform.machine() == "x86_64"
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
}


def extension(source: Path) -> Extension:
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        include_dirs=[str(CORE), str(CORE / "kernels")],
        depends=list(map(str, CORE.rglob("*.h"))),
        extra_compile_args=FLAGS + LEVEL_FLAGS.get(source.stem, []),
        extra_link_args=["-pthread"],
    )


sources = [source for source in sorted(CORE.rglob("*.pyx")) if IS_X86 or source.stem not in LEVEL_FLAGS]
setup(
    ext_modules=cythonize(list(map(extension, sources)), build_dir="build", compiler_directives=DIRECTIVES),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
