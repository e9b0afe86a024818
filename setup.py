"""Build the Cython extensions; everything else is in pyproject.toml."""

import os
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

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
AVX2_MODULE = "boostcore._core.kernels.avx2"
AVX2_FLAGS = ["-mavx2", "-mbmi", "-mpopcnt"]
# A universal2 build compiles for two processors in one command, and these reach only its Intel half.
INTEL_HALF_FLAGS = [word for flag in AVX2_FLAGS for word in ("-Xarch_x86_64", flag)]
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
        extra_compile_args=FLAGS,
        extra_link_args=["-pthread"],
    )


class BuildKernels(build_ext):
    """Builds the AVX2 kernels if the compiler targets x86-64, which is when dispatch.pyx looks for them.

    The machine's name does not tell: it varies by system, and a compiler may target another processor.
    """

    def build_extensions(self) -> None:
        (avx2,) = (module for module in self.extensions if module.name == AVX2_MODULE)
        if self.holds_on_every_target("defined(__x86_64__)"):
            avx2.extra_compile_args = FLAGS + AVX2_FLAGS
        elif self.holds_on_every_target("!defined(__x86_64__)"):
            self.extensions.remove(avx2)
        else:
            avx2.extra_compile_args = FLAGS + INTEL_HALF_FLAGS
        super().build_extensions()

    def holds_on_every_target(self, condition: str) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text(
                f'#if !({condition})\n#error "harmless: this only asks for the target"\n#endif\n'
            )
            try:
                self.compiler.compile([str(probe)], folder)
            except CompileError:
                return False
        return True


extensions = list(map(extension, sorted(CORE.rglob("*.pyx"))))
setup(
    ext_modules=cythonize(extensions, build_dir="build", compiler_directives=DIRECTIVES),
    cmdclass={"build_ext": BuildKernels},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
