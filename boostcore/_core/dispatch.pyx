"""Choose the kernels' vector level at import."""

import importlib
import os

from cpython.pycapsule cimport PyCapsule_GetPointer


cdef extern from *:
    """
    #ifdef __x86_64__
    #define HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi"))
    #else
    #define HAS_AVX2 0
    #endif
    """
    const bint HAS_AVX2


VECTOR_LEVELS = ("baseline", "avx2") if HAS_AVX2 else ("baseline",)
VECTOR_LEVEL = os.environ.get("BOOSTCORE_VECTOR_LEVEL") or VECTOR_LEVELS[len(VECTOR_LEVELS) - 1]
if VECTOR_LEVEL not in VECTOR_LEVELS:
    raise ImportError(f"BOOSTCORE_VECTOR_LEVEL is {VECTOR_LEVEL!r}, but this processor has {VECTOR_LEVELS}")

cdef const Kernels* chosen = <Kernels*>PyCapsule_GetPointer(
    importlib.import_module(f"boostcore._core.kernels.{VECTOR_LEVEL}").KERNELS, NULL
)


cdef const Kernels* kernels() noexcept nogil:
    return chosen
