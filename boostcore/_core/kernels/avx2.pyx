"""The kernels for x86-64 with AVX2. setup.py gives this module its compiler flags."""

include "level.pxi"
